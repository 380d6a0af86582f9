"""Remove the faces that clothes hide in every pose."""

from dataclasses import replace

import numpy as np

from ..core.steps import Progress, unwatched
from ..geometry.arrays import Array, length, number_rows, unit
from ..geometry.rotations import between, to_matrix, transform
from ..geometry.surface import Spots, Surface
from ..model import edits
from ..model.avatar import Avatar
from ..model.joining import concatenate
from ..model.posing import blended
from .poses import judging_poses

_REACH_MM, _MOST_DRIFT_MM, _KEYED_MM = 90.0, 25.0, 5.0
_POSES = 12
_RAYS = unit(np.array([(0, 0, 1), *((np.cos(turn), np.sin(turn), 0.7) for turn in np.arange(5) * 2 * np.pi / 5)]))


def without_hidden_faces(avatar: Avatar, head: tuple[int, ...], progress: Progress = unwatched) -> Avatar:
    """A vertex is hidden if a cone of rays from it meets solid cloth that stays over it. Nothing goes from the head."""
    if not avatar.triangle_count:
        return avatar
    whole = concatenate(avatar.meshes)
    points, (corners, faces) = whole.shaped(), whole.polygons.triangles(whole.positions)
    keyed = np.zeros(len(points), bool)
    for key in whole.shape_keys:  # it may take the cloth off
        keyed[key.vertices] |= length(key.offsets) > _KEYED_MM * avatar.mm
    is_solid = np.array([*(m.alpha_mode == "opaque" for m in avatar.materials), True])[whole.face_materials[faces]]
    covering = whole.corners[corners[is_solid & ~keyed[whole.corners[corners]].any(axis=1)]]
    hidden = np.flatnonzero(whole.skin.share_on(head) < 0.1)
    if not len(covering):
        return avatar
    places = number_rows((points / avatar.mm * 100).round())[0]
    cloth, normals = Surface(points, covering), np.zeros_like(points)
    normals[whole.corners] = whole.polygons.smooth_normals(points, places[whole.corners])
    turns = to_matrix(between(_RAYS[0], normals + 1e-9))
    posed = [transform(blended(whole.skin, pose), points) for pose in judging_poses(avatar, _POSES)]
    for index, ray in enumerate(_RAYS):
        progress(index / len(_RAYS))
        ways = turns[hidden] @ ray
        rows, spots, _ = cloth.cast(points[hidden] + 0.05 * avatar.mm * ways, _REACH_MM * avatar.mm * ways)
        from_behind = np.einsum("ni,ni->n", cloth.normals[spots.triangles], ways[rows]) > 0
        hidden = np.unique(hidden[rows][from_behind & _stays(posed, hidden[rows], spots, covering, avatar.mm)])
    is_seen = np.bincount(places, ~np.isin(np.arange(len(points)), hidden))[places] > 0
    for _ in range(2):  # a rim of faces stays, to be seen into a cuff
        going = np.bincount(whole.polygons.faces, is_seen[whole.corners]) == 0
        is_seen = np.bincount(places[whole.corners], ~going[whole.polygons.faces], len(points))[places] > 0
    masks = np.split(going, np.cumsum([len(mesh.sizes) for mesh in avatar.meshes])[:-1])
    meshes = [
        mesh.with_faces(np.flatnonzero(~mask)).without_loose_vertices()
        for mesh, mask in zip(avatar.meshes, masks, strict=True)
        if not mask.all() or not len(mask)
    ]
    result = edits.remap_meshes(avatar, meshes, {mesh.name: mesh.name for mesh in meshes})
    return replace(result, source_size=avatar.size)


def _stays(posed: list[Array], vertices: Array, spots: Spots, triangles: Array, mm: float) -> Array:
    gaps = np.array([length(spots.blend(triangles, points) - points[vertices]) for points in posed])
    return (gaps - gaps[0]).max(axis=0) < _MOST_DRIFT_MM * mm
