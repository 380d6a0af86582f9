"""Keep what a garment covers from showing through it: remove what cannot be seen, and lift the cloth off the rest.

A spot of the body is covered if cloth lies on its normal. It is hidden if that is opaque, if no slanting ray gets
out, as one would through a cuff, and if in no pose the cloth slides as far as the nearest spot that is seen.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, dot, least_by, length, number_rows, starts_of, sum_by, unit
from ...geometry.smoothing import blurred
from ...geometry.surface import Spots, Surface
from ...humanoid.measuring import HANDS, HEAD, MOSTLY, height_of, share_in
from ...humanoid.recognition.recognise import Humanoid
from ...model import edits
from ...model.avatar import Avatar
from ...model.joining import concatenate
from ...model.mesh import Mesh
from ...model.posing import blended
from ..springs.naming import hair_faces
from .layering import faces_inwards
from .opacity import shown_and_solid
from .wearer import GAP, Cloth

# In the wearer's heights.
_COVER_REACH = 0.07
_POKE_REACH = 0.015  # what is no further outside the cloth has come through it
_SIGHT = 0.2
_LARGE_TRIANGLE = 0.012  # its side
_RAY_START = 1e-4
_SLIDE_SLACK = 0.01
_MOST_SLIDE = 0.06
_MOST_KEY_MOVE = 0.003  # a key of the garment's own that moves cloth further may take it off
_MOST_LIFT = 0.012
_WELDS_PER_HEIGHT = 1e5

_SLANTS = np.radians([40, 70])  # from the normal
_AZIMUTHS = np.arange(6) * np.pi / 3
_RAYS = [
    np.array([np.sin(slant) * np.cos(azimuth), np.sin(slant) * np.sin(azimuth), np.cos(slant)])
    for slant in _SLANTS
    for azimuth in _AZIMUTHS
]
"""For a normal along Z."""
_INNER_SHARES = (np.eye(3) * 3 + 1) / 6
"""Three spots within a triangle."""
_LEAST_HEAD_WEIGHT = 0.1
_LIFTING_ROUNDS = 3
_LIFT_BLUR_ROUNDS = 2


@dataclass(frozen=True)
class _Layer:
    """Meshes end to end."""

    mesh: Mesh
    surface: Surface
    faces: Array
    """(T,) the face of each triangle."""
    is_shown: Array
    is_solid: Array
    is_hair: Array
    """(T,) each."""

    @staticmethod
    def of(avatar: Avatar, meshes: tuple[Mesh, ...]) -> "_Layer":
        mesh = concatenate(meshes)
        corners, faces = mesh.polygons.triangles(mesh.positions)
        is_shown, is_solid = np.hstack([shown_and_solid(avatar, each) for each in meshes])
        is_hair = np.concatenate([hair_faces(avatar, each) for each in meshes])
        surface = Surface(mesh.shaped(), mesh.corners[corners])
        return _Layer(mesh, surface, faces, is_shown[faces], is_solid[faces], is_hair[faces])

    def posed(self, skinning: Array) -> Array:
        """(V, 3)"""
        return rotations.transform(blended(self.mesh.skin, skinning), self.surface.points)


def covered(dressed: Humanoid, added: int, poses: Array) -> Avatar:
    """Its last `added` meshes are the garment. `poses` are (K, B, 4, 4) skinning matrices."""
    avatar = dressed.avatar
    under = avatar.meshes[:-added]
    if not any(len(mesh.sizes) for mesh in under):
        return avatar
    height = height_of(avatar, dressed)
    body = _Layer.of(avatar, under)
    garment = _Layer.of(avatar, avatar.meshes[-added:])
    cover = Surface(garment.surface.points, garment.surface.triangles[garment.is_shown])
    if not len(cover.triangles):
        return avatar

    spots, owners = _probes(body, cover, height)
    normals = _normals(body.surface, spots, height)
    points = body.surface.at(spots)
    rows, covers, gaps = _covers(cover, points, normals, height)
    slides = np.zeros(len(rows))
    for pose in poses:
        on_body = spots.take(rows).blend(body.surface.triangles, body.posed(pose))
        slides = np.maximum(slides, length(covers.blend(cover.triangles, garment.posed(pose)) - on_body) - np.abs(gaps))

    # The head stays whole, for its shape keys. Hair goes only under what the head carries too.
    head = dressed.region(*HEAD)
    is_hair = body.is_hair[spots.triangles]
    is_spared = is_hair | (share_in(body.mesh, head)[body.surface.vertices_near(spots)] > _LEAST_HEAD_WEIGHT)
    is_under_hat = share_in(garment.mesh, head)[cover.vertices_near(covers)] > MOSTLY
    is_spared[rows[is_hair[rows] & is_under_hat]] = False
    is_opaque = _stays_on(garment, body, height)[garment.is_shown]
    may_go = ~is_spared[rows] & is_opaque[covers.triangles]
    is_hidden = np.zeros(len(points), bool)
    is_hidden[rows[may_go & (gaps < 0)]] = True
    beneath = rows[may_go & (gaps >= 0)]
    if len(beneath):
        screen = Surface(cover.points, cover.triangles[is_opaque])
        is_hidden[beneath] = _is_out_of_sight(body, screen, points[beneath], normals[beneath], height)
    is_gone = _all_hidden(body, owners, is_hidden)
    seen = Surface(body.surface.points, body.surface.triangles[~is_gone & body.is_shown])
    if len(seen.triangles):
        to_seen = length(seen.at(seen.nearest(points[rows])) - points[rows])
        is_hidden[rows] &= slides < np.minimum(to_seen + _SLIDE_SLACK * height, _MOST_SLIDE * height)
    is_face_kept = np.bincount(body.faces, ~_all_hidden(body, owners, is_hidden), len(body.mesh.sizes)) > 0

    is_watched = np.bincount(owners[:, 1], is_face_kept[body.faces[owners[:, 0]]] & body.is_shown[owners[:, 0]]) > 0
    is_hand = share_in(body.mesh, dressed.region(*HANDS))[body.surface.vertices_near(spots)] > MOSTLY
    is_passing = (is_hand[rows] & (slides > _MOST_SLIDE * height)) | (is_hair[rows] & ~is_under_hat)
    bones = body.mesh.skin.bones[body.surface.vertices_near(spots), 0]
    is_lining = faces_inwards(points, normals, bones, dressed)
    watched = rows[is_watched[rows] & ~is_passing & ~is_lining[rows]]
    rest = np.broadcast_to(np.eye(4), (1, *poses.shape[1:]))
    lifts = _lifts(body, garment, spots.take(watched), np.concatenate([rest, poses]), height)
    return _rebuilt(avatar, added, is_face_kept, lifts)


def _stays_on(garment: _Layer, body: _Layer, height: float) -> Array:
    """(T,) its triangles that are opaque, and that no shape key takes away. The body's keys move both alike."""
    body_keys = {key.name for key in body.mesh.shape_keys}
    is_keyed = np.zeros(len(garment.mesh.positions), bool)
    for key in garment.mesh.shape_keys:
        if key.name not in body_keys:
            is_keyed[key.vertices] |= length(key.offsets) > _MOST_KEY_MOVE * height
    return np.asarray(garment.is_solid & ~is_keyed[garment.surface.triangles].any(axis=1))


def _probes(body: _Layer, cover: Surface, height: float) -> tuple[Spots, Array]:
    """Spots on the triangles near the cloth: one at each vertex, and three within each large triangle.

    Also (P, 2) pairs of a triangle and one of its spots.
    """
    surface = body.surface
    cloth = cover.corners.reshape(-1, 3)
    low = cloth.min(axis=0) - _COVER_REACH * height
    high = cloth.max(axis=0) + _COVER_REACH * height
    near = np.flatnonzero(((surface.corners.max(axis=1) > low) & (surface.corners.min(axis=1) < high)).all(axis=1))
    _, first_corners, spot_of_corner = np.unique(
        surface.triangles[near].ravel(), return_index=True, return_inverse=True
    )
    at_vertices = Spots(near[first_corners // 3], np.eye(3)[first_corners % 3])
    large = near[surface.areas[near] > (_LARGE_TRIANGLE * height) ** 2 / 2]
    within = Spots(large.repeat(3), np.tile(_INNER_SHARES, (len(large), 1)))
    spot_numbers = np.append(spot_of_corner, len(first_corners) + np.arange(3 * len(large)))
    return at_vertices.joined(within), np.column_stack([np.append(near, large).repeat(3), spot_numbers])


def _all_hidden(body: _Layer, owners: Array, is_hidden: Array) -> Array:
    """(T,) the triangles that have spots, all of them in an (S,) mask. `owners` is as `_probes` gives it."""
    triangles, spots = owners.T
    count = len(body.faces)
    return np.asarray(
        (np.bincount(triangles, minlength=count) > 0) & (np.bincount(triangles, ~is_hidden[spots], count) == 0)
    )


def _normals(surface: Surface, spots: Spots, height: float) -> Array:
    """(S, 3) smooth across seams. A sheet with two sides has none there, and gives its triangle's."""
    places, _ = number_rows((surface.points / height * _WELDS_PER_HEIGHT).round())
    by_place = sum_by(places, surface.vertex_normals, int(places.max()) + 1)
    smooth = spots.blend(surface.triangles, by_place[places])
    return unit(np.where(length(smooth)[:, None] > MOSTLY, smooth, surface.normals[spots.triangles]))


def _covers(cover: Surface, points: Array, normals: Array, height: float) -> tuple[Array, Spots, Array]:
    """Which of (S, 3) points have cloth on their normals (M,), where, and how far above them (M,).

    Cloth above a point counts before cloth below it, through which the point has come.
    """
    below = _POKE_REACH * height
    span = below + _COVER_REACH * height
    rows, spots, fractions = cover.cast(points - below * normals, span * normals)
    gaps = fractions * span - below
    best = least_by(rows, np.where(gaps < 0, span - gaps, gaps), len(points))
    best = best[best >= 0]
    return rows[best], spots.take(best), gaps[best]


def _is_out_of_sight(body: _Layer, cover: Surface, points: Array, normals: Array, height: float) -> Array:
    """(S,) whether all slanting rays from (S, 3) points meet the cloth, or the body nearby."""
    solid_body = Surface(body.surface.points, body.surface.triangles[body.is_solid & ~body.is_hair])
    frames = rotations.to_matrix(rotations.between(np.array([0.0, 0, 1]), normals))
    origins = points + _RAY_START * height * normals
    candidates = np.arange(len(points))
    for ray in _RAYS:
        directions = frames[candidates] @ ray
        is_stopped = np.zeros(len(candidates), bool)
        is_stopped[cover.cast(origins[candidates], _SIGHT * height * directions)[0]] = True
        free = np.flatnonzero(~is_stopped)
        if len(solid_body.triangles):
            rows, _, _ = solid_body.cast(origins[candidates[free]], _POKE_REACH * height * directions[free])
            is_stopped[free[rows]] = True
        candidates = candidates[is_stopped]
    return np.isin(np.arange(len(points)), candidates)


def _lifts(body: _Layer, garment: _Layer, spots: Spots, poses: Array, height: float) -> Array:
    """(V, 3) how far the garment's vertices must move at rest, for these spots to stay under it in every pose."""
    cloth = Cloth(garment.mesh, height)
    lifts = np.zeros_like(cloth.points)
    if not len(spots.triangles):
        return lifts[cloth.welded]
    triangles = cloth.triangles[garment.is_shown]
    skin = garment.mesh.skin.take(np.unique(cloth.welded, return_index=True)[1])
    posed_bodies = [Surface(body.posed(pose), body.surface.triangles) for pose in poses]
    probes = [
        (each.at(spots), _normals(each, spots, height), blended(skin, pose))
        for each, pose in zip(posed_bodies, poses, strict=True)
    ]
    gap = GAP * height
    for _ in range(_LIFTING_ROUNDS):
        for points, normals, matrices in probes:
            sheet = Surface(rotations.transform(matrices, cloth.points + lifts), triangles)
            rows, covers, gaps = _covers(sheet, points, normals, height)
            is_close = gaps < gap / 2
            corners = triangles[covers.triangles[is_close]].ravel()
            needs = np.zeros(len(lifts))
            np.maximum.at(needs, corners, (gap - gaps[is_close]).repeat(3))
            posed_ways = sum_by(corners, normals[rows[is_close]].repeat(3, axis=0), len(lifts))
            moves = needs[:, None] * unit(np.einsum("ni,nij->nj", posed_ways, matrices[:, :, :3]))
            softened = blurred(moves, cloth.neighbours, _LIFT_BLUR_ROUNDS)
            lifts += np.where((dot(moves, moves) > dot(softened, softened))[:, None], moves, softened)
            lifts = unit(lifts) * length(lifts).clip(0, _MOST_LIFT * height)[:, None]
    return lifts[cloth.welded]


def _rebuilt(avatar: Avatar, added: int, is_face_kept: Array, lifts: Array) -> Avatar:
    """With the (F,) kept faces of the wearer's meshes, and the garment's moved by (V, 3) lifts."""
    under = avatar.meshes[:-added]
    over = avatar.meshes[-added:]
    meshes = []
    face_starts = starts_of(np.array([len(mesh.sizes) for mesh in under]))
    for mesh, is_kept in zip(under, np.split(is_face_kept, face_starts[1:]), strict=True):
        if is_kept.all():
            meshes.append(mesh)
        elif is_kept.any():
            meshes.append(mesh.with_faces(np.flatnonzero(is_kept)).without_loose_vertices())
    vertex_starts = starts_of(np.array([len(mesh.positions) for mesh in over]))
    for mesh, own_lifts in zip(over, np.split(lifts, vertex_starts[1:]), strict=True):
        meshes.append(replace(mesh, positions=mesh.positions + own_lifts))
    return edits.remap_meshes(avatar, meshes, {mesh.name: mesh.name for mesh in meshes})
