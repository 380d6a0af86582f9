"""Join vertices that can never part, such as those that glTF doubles along seams."""

import numpy as np

from ..geometry.arrays import Array, number_by_first_use, number_rows, pair_keys, pairs_of, sum_by
from .mesh import Mesh


def weld(mesh: Mesh) -> Mesh:
    """Merge vertices that agree in position, weights and every shape key, unless that would spoil a face."""
    count = len(mesh.positions)
    labels, _ = number_rows(np.column_stack([mesh.positions, mesh.skin.bones, mesh.skin.weights.round(6)]))
    fresh = count
    for key in mesh.shape_keys:
        kinds, first = number_rows(np.column_stack([labels[key.vertices], key.offsets]))
        labels[key.vertices] = fresh + kinds
        fresh += len(first)
    return with_sound_faces(mesh, labels)


def with_sound_faces(mesh: Mesh, labels: Array | None = None) -> Mesh:
    """Give a face vertices of its own where Blender would not accept it. Vertices with one label are merged."""
    count = len(mesh.positions)
    labels = np.arange(count) if labels is None else labels
    fresh = int(labels.max(initial=0)) + 1
    corners = labels[mesh.corners]
    corners = np.where(_spoilt(mesh, corners), fresh + mesh.corners, corners)
    corners = np.where(_spoilt(mesh, corners), fresh + count + np.arange(len(corners)), corners)
    in_no_face = np.setdiff1d(np.arange(count), mesh.corners)
    old = np.concatenate([mesh.corners, mesh.loose_edges.ravel(), in_no_face])
    new, first = number_by_first_use(np.concatenate([corners, labels[old[len(corners) :]]]))
    edges = new[len(corners) : len(corners) + mesh.loose_edges.size].reshape(-1, 2)
    return mesh.with_vertices(old[first], new[: len(corners)], edges[edges[:, 0] != edges[:, 1]])


def _spoilt(mesh: Mesh, corners: Array) -> Array:
    """The corners of faces that use a vertex twice, or repeat an earlier face. Blender accepts neither."""
    faces = mesh.polygons.faces
    spoilt = np.zeros(len(mesh.sizes), bool)
    keys = np.sort(pair_keys(faces, corners))
    repeating_faces, _ = pairs_of(keys[1:][keys[1:] == keys[:-1]])
    spoilt[repeating_faces] = True
    kinds, first = number_by_first_use(fingerprints(faces, corners, len(mesh.sizes)))
    return (spoilt | (first[kinds] != np.arange(len(kinds))))[faces]


def fingerprints(faces: Array, corners: Array, count: int) -> Array:
    """A number per face that depends on its vertices and not on their order."""
    mixed = (corners.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    halves = np.stack([mixed >> np.uint64(34), mixed >> np.uint64(4) & np.uint64(2**30 - 1)], axis=1)
    high, low = sum_by(faces, halves.astype(np.int64), count).T
    return pair_keys(high % 2**31, low % 2**31)
