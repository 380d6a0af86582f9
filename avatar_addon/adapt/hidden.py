"""Remove the faces that clothes hide in every pose.

A vertex is hidden if every ray of a cone round its normal meets solid cloth from behind, and that cloth stays over it
when the avatar moves. Faces go where all their vertices are hidden, apart from a rim.
"""

from dataclasses import replace

import numpy as np

from ..core.steps import Progress, unwatched
from ..geometry.arrays import Array, length, number_rows, unit
from ..geometry.rotations import between, to_matrix, transform
from ..geometry.surface import Spots, Surface
from ..model import edits
from ..model.avatar import Avatar
from ..model.joining import concatenate
from ..model.mesh import Mesh
from ..model.posing import blended
from .poses import judging_poses

_RAY_LENGTH_MM = 90.0
_RAY_START_MM = 0.05
"""Off the vertex, so that a ray does not meet its own faces."""
_SLANTED_RAYS = 5
_SLANTED_RAY_RISE = 0.7
"""For each unit sideways, which is 55 degrees from the normal."""
_RAY_AZIMUTHS = np.arange(_SLANTED_RAYS) * 2 * np.pi / _SLANTED_RAYS
_RAYS = unit(np.array([(0, 0, 1), *((np.cos(angle), np.sin(angle), _SLANTED_RAY_RISE) for angle in _RAY_AZIMUTHS)]))
"""For a normal along Z."""
_POSES = 12
_MOST_DRIFT_MM = 25.0
"""How much further from a vertex its cover may be in a pose than at rest."""
_MOST_KEY_MOVE_MM = 5.0
"""A shape key that moves cloth further may take it off."""
_LEAST_HEAD_WEIGHT = 0.1
_PLACES_A_MM = 100
_RIM_RINGS = 1
"""Of hidden faces that stay round the others, since one can look into a cuff."""


def without_hidden_faces(avatar: Avatar, head: tuple[int, ...], progress: Progress = unwatched) -> Avatar:
    """Nothing goes from what the bones of `head` move."""
    if not avatar.triangle_count:
        return avatar
    whole = concatenate(avatar.meshes)
    points = whole.shaped()
    covering = _covering_triangles(avatar, whole)
    if not len(covering):
        return avatar
    places, _ = number_rows((points / avatar.mm * _PLACES_A_MM).round())  # the same on both sides of a seam
    candidates = np.flatnonzero(whole.skin.share_on(head) < _LEAST_HEAD_WEIGHT)
    hidden = _hidden_vertices(avatar, whole, Surface(points, covering), places, candidates, progress)
    is_removed = _removed_faces(whole, places, hidden)

    meshes = []
    masks = np.split(is_removed, np.cumsum([len(mesh.sizes) for mesh in avatar.meshes])[:-1])
    for mesh, mask in zip(avatar.meshes, masks, strict=True):
        loses_every_face = len(mask) > 0 and mask.all()
        if not loses_every_face:
            meshes.append(mesh.with_faces(np.flatnonzero(~mask)).without_loose_vertices())
    result = edits.remap_meshes(avatar, meshes, {mesh.name: mesh.name for mesh in meshes})
    return replace(result, source_size=avatar.size)


def _covering_triangles(avatar: Avatar, whole: Mesh) -> Array:
    """(T, 3) the vertices of the triangles that are opaque, and that no shape key takes away."""
    is_keyed = np.zeros(len(whole.positions), bool)
    for key in whole.shape_keys:
        is_keyed[key.vertices] |= length(key.offsets) > _MOST_KEY_MOVE_MM * avatar.mm
    is_opaque = np.array([*(material.alpha_mode == "opaque" for material in avatar.materials), True])
    corners, faces = whole.polygons.triangles(whole.positions)
    triangles = whole.corners[corners]
    return triangles[is_opaque[whole.face_materials[faces]] & ~is_keyed[triangles].any(axis=1)]


def _hidden_vertices(
    avatar: Avatar, whole: Mesh, cloth: Surface, places: Array, candidates: Array, progress: Progress
) -> Array:
    """Those of the (N,) candidates whose rays all meet the cloth. (V,) `places` label the vertices that coincide."""
    points = cloth.points
    normals = np.zeros_like(points)
    normals[whole.corners] = whole.polygons.smooth_normals(points, places[whole.corners])
    to_normal = to_matrix(between(_RAYS[0], normals + 1e-9))
    posed = [transform(blended(whole.skin, pose), points) for pose in judging_poses(avatar, _POSES)]
    for index, ray in enumerate(_RAYS):
        progress(index / len(_RAYS))
        directions = to_normal[candidates] @ ray
        origins = points[candidates] + _RAY_START_MM * avatar.mm * directions
        rows, hits, _ = cloth.cast(origins, _RAY_LENGTH_MM * avatar.mm * directions)
        vertices = candidates[rows]
        is_from_behind = np.einsum("ni,ni->n", cloth.normals[hits.triangles], directions[rows]) > 0
        stays_covered = _drifts(posed, vertices, hits, cloth.triangles) < _MOST_DRIFT_MM * avatar.mm
        candidates = np.unique(vertices[is_from_behind & stays_covered])
    return candidates


def _drifts(posed: list[Array], vertices: Array, hits: Spots, triangles: Array) -> Array:
    """(N,) the most that each vertex parts from its hit, over (V, 3) points in each pose. The first pose is rest."""
    gaps = np.array([length(hits.blend(triangles, points) - points[vertices]) for points in posed])
    return np.asarray((gaps - gaps[0]).max(axis=0))


def _removed_faces(whole: Mesh, places: Array, hidden: Array) -> Array:
    """(F,) the faces that are neither at a vertex that is seen, nor in the rim round such faces."""
    corner_faces = whole.polygons.faces
    corner_places = places[whole.corners]
    is_vertex_seen = ~np.isin(np.arange(len(places)), hidden)
    is_place_kept = np.bincount(places, is_vertex_seen) > 0
    is_face_kept = np.bincount(corner_faces, is_place_kept[corner_places]) > 0
    for _ in range(_RIM_RINGS):
        is_place_kept = np.bincount(corner_places, is_face_kept[corner_faces]) > 0
        is_face_kept = np.bincount(corner_faces, is_place_kept[corner_places]) > 0
    return ~is_face_kept
