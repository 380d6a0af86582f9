"""Join vertices that can never part, such as those that glTF doubles along seams."""

import numpy as np

from ..geometry.arrays import Array, number_by_first_use, number_rows, pair_keys, pairs_of, sum_by
from .mesh import Mesh

_WEIGHT_DECIMALS = 6
_FIRST_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SECOND_MIXER = np.uint64(0xBF58476D1CE4E5B9)
"""Two of SplitMix64's odd constants, which spread neighbouring numbers over all bits."""


def weld(mesh: Mesh) -> Mesh:
    """Merge vertices that agree in position, weights and every shape key, unless that would spoil a face."""
    weights = mesh.skin.weights.round(_WEIGHT_DECIMALS)
    labels, _ = number_rows(np.column_stack([mesh.positions, mesh.skin.bones, weights]))
    next_label = len(mesh.positions)
    for key in mesh.shape_keys:
        groups, firsts = number_rows(np.column_stack([labels[key.vertices], key.offsets]))
        labels[key.vertices] = next_label + groups
        next_label += len(firsts)
    return with_sound_faces(mesh, labels)


def with_sound_faces(mesh: Mesh, labels: Array | None = None) -> Mesh:
    """Give a face vertices of its own where Blender would not accept it. Vertices with one (V,) label are merged."""
    count = len(mesh.positions)
    if labels is None:
        labels = np.arange(count)
    next_label = int(labels.max(initial=0)) + 1
    corner_labels = labels[mesh.corners]
    # A face that merging would spoil keeps its old vertices. If it is still spoilt, each corner gets one of its own.
    by_old_vertex = next_label + mesh.corners
    corner_labels = np.where(_in_spoilt_face(mesh, corner_labels), by_old_vertex, corner_labels)
    by_corner = next_label + count + np.arange(len(mesh.corners))
    corner_labels = np.where(_in_spoilt_face(mesh, corner_labels), by_corner, corner_labels)

    in_no_face = np.setdiff1d(np.arange(count), mesh.corners)
    other_uses = np.concatenate([mesh.loose_edges.ravel(), in_no_face])
    old_vertices = np.concatenate([mesh.corners, other_uses])
    new_vertices, first_uses = number_by_first_use(np.concatenate([corner_labels, labels[other_uses]]))
    corners, others = np.split(new_vertices, [len(mesh.corners)])
    edges = others[: mesh.loose_edges.size].reshape(-1, 2)
    return mesh.with_vertices(old_vertices[first_uses], corners, edges[edges[:, 0] != edges[:, 1]])


def _in_spoilt_face(mesh: Mesh, corner_labels: Array) -> Array:
    """(C,) whether, with these (C,) vertices, a corner's face uses one twice or repeats an earlier face."""
    faces = mesh.polygons.faces
    keys = np.sort(pair_keys(faces, corner_labels))
    degenerate, _ = pairs_of(keys[1:][keys[1:] == keys[:-1]])
    kinds, firsts = number_by_first_use(_face_hashes(faces, corner_labels, len(mesh.sizes)))
    is_spoilt = firsts[kinds] != np.arange(len(kinds))
    is_spoilt[degenerate] = True
    return is_spoilt[faces]


def _face_hashes(faces: Array, vertices: Array, count: int) -> Array:
    """(F,) from each corner's (C,) face and vertex. Vertices are hashed and added, so their order does not count."""
    hashes = (vertices.astype(np.uint64) + np.uint64(1)) * _FIRST_MIXER
    hashes = (hashes ^ (hashes >> np.uint64(29))) * _SECOND_MIXER
    # Two parts of 30 bits, since `sum_by` adds in floating point.
    high = hashes >> np.uint64(34)
    low = hashes >> np.uint64(4) & np.uint64(2**30 - 1)
    high_sums, low_sums = sum_by(faces, np.stack([high, low], axis=1).astype(np.int64), count).T
    return pair_keys(high_sums % 2**31, low_sums % 2**31)
