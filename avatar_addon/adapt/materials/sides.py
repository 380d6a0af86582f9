"""Let one-sided materials stand for two-sided ones: find the faces whose backs can be seen, and double those."""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry import framing
from ...geometry.arrays import Array, components, dot, length, sum_by, unit
from ...geometry.surface import area_normals
from ...model.avatar import Avatar
from ...model.joining import concatenate
from ...model.mesh import Mesh
from ...model.posing import pose
from ...rendering import rasteriser
from ..poses import judging_poses

BACK_GAP_MM = 0.2
"""Between a face and its back. Where they coincide, a renderer that culls nothing shows black speckles."""
_VIEWS = 40
_GOLDEN_ANGLE_DEGREES = 137.508
_PICTURE_SIDE = 512
_BACK_BIAS_PIXELS = 1e-3
"""In depth, so that a face which has a back already is hidden by that."""
_LEAST_EXPOSURE = 0.01
"""Of what would show of a back with nothing in the way. Less is seen through the gap at a doubled face's rim."""
_POSES = 4
_NEEDED_SHARE = 0.95
"""Of all that shows of backs. The rest are glimpses through cracks, spread over many faces."""
_UNNOTICED_SHARE = 5e-4
"""Of all that shows of the avatar."""
_FLAT_FULLNESS = 0.05
"""A piece with less, whatever the sign, is a sheet and has no inside."""


@dataclass(frozen=True)
class Backs:
    """The N two-sided faces whose backs can be seen, those that show the most first."""

    faces: Array
    """(N,) counted through all meshes."""
    shares: Array
    """(N,) of all that shows of the avatar, from all sides."""
    triangles: Array
    """(N,) of each face."""

    @property
    def needed_triangles(self) -> int:
        """Of the first faces, without which holes would be noticed."""
        left_out = np.cumsum(self.shares[::-1])[::-1]
        allowed = max((1 - _NEEDED_SHARE) * self.shares.sum(), _UNNOTICED_SHARE)
        return int(self.triangles[left_out > allowed].sum())

    def within(self, triangles: float) -> Array:
        """The first faces, as many as have at most so many triangles."""
        return np.asarray(self.faces[np.cumsum(self.triangles) <= triangles])


def has_inside_out_parts(avatar: Avatar, material: int) -> bool:
    """Such as an outline's shell, which hides what it surrounds unless it is culled."""
    for mesh in avatar.meshes:
        part = mesh.with_faces(np.flatnonzero(mesh.face_materials == material))
        if len(part.sizes) and (_fullness(part) < -_FLAT_FULLNESS).any():
            return True
    return False


def seen_backs(avatar: Avatar) -> Backs:
    """By drawing it from all sides, at rest and in some poses."""
    none = np.zeros(0, np.int64)
    if not avatar.triangle_count:
        return Backs(none, none, none)
    whole = concatenate(avatar.meshes)
    corners, faces = whole.polygons.triangles(whole.positions)
    triangles = whole.corners[corners]
    materials = whole.face_materials[faces]
    is_two_sided = np.array([*(not material.culled for material in avatar.materials), True])[materials]
    if not is_two_sided.any():
        return Backs(none, none, none)
    posed = [whole.shaped()]
    if len(avatar.skeleton):
        posed = [pose(whole, matrices) for matrices in judging_poses(avatar, _POSES)]

    back_pixels = np.zeros(len(whole.sizes))
    unhindered_pixels = np.zeros(len(whole.sizes))
    all_pixels = 0
    for view in range(_VIEWS):
        pitch = np.degrees(np.arcsin((2 * view + 1) / _VIEWS - 1))
        axes = framing.looking(np.eye(3), view * _GOLDEN_ANGLE_DEGREES, pitch)
        in_view = (posed[view % len(posed)] @ axes)[triangles]
        extent = np.ptp(in_view[..., :2], axis=(0, 1)).max() or 1
        in_pixels = (in_view - in_view.min(axis=(0, 1))) * (1, 1, -1) * _PICTURE_SIDE / extent
        back_areas = (-area_normals(in_pixels)[:, 2]).clip(0)
        is_back = back_areas > 0
        shown = _nearest_triangles(in_pixels, is_two_sided | ~is_back, is_back)
        unhindered_pixels += np.bincount(faces, back_areas, len(back_pixels))
        back_pixels += np.bincount(faces[shown], is_back[shown], len(back_pixels))
        all_pixels += len(shown)
    back_pixels[back_pixels < _LEAST_EXPOSURE * unhindered_pixels] = 0
    seen = np.argsort(-back_pixels, kind="stable")[: np.count_nonzero(back_pixels)]
    return Backs(seen, back_pixels[seen] / max(1, all_pixels), whole.sizes[seen] - 2)


def _nearest_triangles(in_pixels: Array, is_drawn: Array, is_back: Array) -> Array:
    """(P,) the triangle in each covered pixel, for (T, 3, 3) corners in pixels and (T,) masks."""
    in_pixels = in_pixels.copy()
    in_pixels[is_back, :, 2] += _BACK_BIAS_PIXELS
    drawn = np.flatnonzero(is_drawn)
    nearest, _, _ = rasteriser.nearest_fragments(in_pixels[drawn], _PICTURE_SIDE, _PICTURE_SIDE)
    return np.asarray(drawn[nearest])


def with_backs(avatar: Avatar, faces: Array) -> Avatar:
    """These (N,) faces, counted through all meshes, get copies that face the other way."""
    meshes = []
    first_face = 0
    for mesh in avatar.meshes:
        own = np.sort(faces[(faces >= first_face) & (faces < first_face + len(mesh.sizes))]) - first_face
        first_face += len(mesh.sizes)
        if len(own):
            both = concatenate([mesh, _turned_over(mesh.with_faces(own), BACK_GAP_MM * avatar.mm)])
            mesh = replace(
                both,
                slots=mesh.slots,
                face_slots=both.face_slots % len(mesh.slots),
                uv_maps=dict(zip(mesh.uv_maps, both.uv_maps.values(), strict=True)),
                colours=dict(zip(mesh.colours, both.colours.values(), strict=True)),
            )
        meshes.append(mesh)
    return replace(avatar, meshes=tuple(meshes), source_size=avatar.size)


def _turned_over(mesh: Mesh, gap: float) -> Mesh:
    """Its faces the other way round and a little behind, with only the vertices that they use."""
    back = mesh.with_corners(mesh.polygons.backwards, mesh.sizes, np.arange(len(mesh.sizes)))
    vertices, corners = np.unique(back.corners, return_inverse=True)
    back = replace(back, normals=-back.normals).with_vertices(vertices, corners, mesh.loose_edges[:0])
    by_corner = unit(back.polygons.face_normals(back.positions))[back.polygons.faces]
    return replace(back, positions=back.positions + gap * unit(sum_by(back.corners, by_corner, len(vertices))))


def _fullness(mesh: Mesh) -> Array:
    """(V,) at each piece's lowest vertex: its volume over that of a sphere with its area; negative if inside out."""
    polygons = mesh.polygons
    count = len(mesh.positions)
    of_corners = components(count, mesh.corners, mesh.corners[polygons.following])[mesh.corners]
    of_faces = of_corners[polygons.starts]
    points = mesh.positions[mesh.corners]
    centres = sum_by(of_corners, points, count) / np.bincount(of_corners, minlength=count).clip(1)[:, None]

    face_normals = polygons.face_normals(mesh.positions) / 2
    pyramid_volumes = dot(face_normals, points[polygons.starts] - centres[of_faces]) / 3
    volumes = np.bincount(of_faces, pyramid_volumes, count)
    areas = np.bincount(of_faces, length(face_normals), count)
    sphere_volumes = areas**1.5 / (6 * np.sqrt(np.pi))
    return np.asarray(volumes / np.maximum(sphere_volumes, 1e-30))
