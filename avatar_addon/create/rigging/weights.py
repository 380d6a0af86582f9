"""Skin weights from the volume, after Dionne and de Lasa's geodesic voxel binding (2013).

Each voxel goes to the bone that is nearest through the solid. Those labels are then blurred, but never from one limb
into another that only touches it. The vertices interpolate the voxels' weights, and tears in the surface are smoothed.
"""

import numpy as np

from ...geometry.arrays import Array, components, length, spread_along, sum_by
from ...geometry.smoothing import blurred, neighbours_of
from ...model.skeleton import Skeleton
from .volume import Volume

_BLUR_RADII = 0.9  # how far the blur reaches, in a limb's radii
_ROUNDS_PER_SQUARE_CELL = 3  # a blur's reach grows with the root of its rounds
_BLUR_ROUNDS = (2, 60)  # the least and the most
_FACE_NEIGHBOUR_CELLS = 1.1
_BELOW_SURFACE_CELLS = 0.8
_FALLBACK_WEIGHT = 1e-3  # of the voxel under a vertex, for when none of the eight around it counts

_SEEDED_PART = (0.04, 0.96)  # of a bone; its ends are shared with its neighbours
_HEAD_START = 0.35  # of a seed's depth, so that a thick bone reaches further
_COLLAR_HEAD_START = 0.1  # less, since it lies deep in the chest
_JAW_SLOPE = 0.35  # the chin hangs lower than the head's joint
_SKULL_HALF_WIDTH = 0.6  # of the head bone's length

_TEAR_JUMP = 0.9  # the change of weights along a short edge, of at most 2
_LONG_EDGE_CELLS = 3  # an edge of this length may have twice the jump
_MENDING_REACH_CELLS = 6
_MENDING_ROUNDS_PER_SQUARE_CELL = 16
_MENDING_ROUNDS = (2, 60)

_RIGID_PIECE_WEIGHT = 0.55  # the mean weight of a piece on its main bone
_LEAST_RIGID_BONES = 12
_LEAST_RIGID_VERTICES = 0.75


def volume_weights(volume: Volume, skeleton: Skeleton, points: Array, normals: Array, edges: Array) -> Array:
    """(V, B) float32 weights for (V, 3) points and normals on the volume's surface, which the (E, 2) edges join."""
    labels, radii = _nearest_bones(volume, skeleton)
    related = _related_bones(skeleton)
    voxel_weights = _blurred_labels(volume, labels, radii, related)
    under = _voxels_under(volume, points, normals)
    weights = _interpolated(volume, voxel_weights, points, under, labels, related)
    return _mend_tears(weights, edges, points, volume.step)


def _nearest_bones(volume: Volume, skeleton: Skeleton) -> tuple[Array, Array]:
    """(N,) each voxel's bone, and (B,) the radius of the solid round each bone."""
    starts = np.full(len(volume.points), np.inf)
    seed_bones = np.zeros(len(volume.points), np.int64)
    radii = []
    for bone, name in enumerate(skeleton.names):
        seeds = _voxels_on_bone(volume, skeleton, bone)
        head_start = _COLLAR_HEAD_START if name.endswith("Shoulder") else _HEAD_START
        starts[seeds] = -head_start * volume.depths[seeds]
        seed_bones[seeds] = bone
        radii.append(np.median(volume.depths[seeds]))

    head = skeleton.names.index("head")
    neck = skeleton.parents[head]
    radii[head] = radii[neck]  # it blends only at the neck
    x, y, z = (volume.points - skeleton.heads[head]).T
    is_above_jaw = z - _JAW_SLOPE * y.clip(max=0) > 0
    is_above_neck = z > skeleton.heads[neck, 2] - skeleton.heads[head, 2]
    in_skull = is_above_jaw & is_above_neck & (np.abs(x) < _SKULL_HALF_WIDTH * skeleton.lengths[head])
    starts[in_skull] = 0
    seed_bones[in_skull] = head

    _, nearest_seeds = volume.distances(starts)
    return seed_bones[nearest_seeds], np.array(radii)


def _voxels_on_bone(volume: Volume, skeleton: Skeleton, bone: int) -> Array:
    """Those that it passes through, or else the one nearest to its middle."""
    head = skeleton.heads[bone]
    first, last = _SEEDED_PART
    shares = np.linspace(first, last, 2 + int(skeleton.lengths[bone] / volume.step))
    samples = head + np.outer(shares, skeleton.tails[bone] - head)
    voxels = volume.voxels_at(samples)
    if (voxels >= 0).any():
        return voxels[voxels >= 0]
    return np.atleast_1d(length(volume.points - samples.mean(axis=0)).argmin())


def _related_bones(skeleton: Skeleton) -> Array:
    """(B, B) which bones may blend: parent and child, and an upper arm also with the chest."""
    related = np.eye(len(skeleton), dtype=bool)
    related[np.arange(1, len(skeleton)), skeleton.parents[1:]] = True
    for bone, name in enumerate(skeleton.names):
        if name.endswith("UpperArm"):
            related[bone, skeleton.ancestors(bone)[:2]] = True
    return related | related.T


def _blurred_labels(volume: Volume, labels: Array, radii: Array, related: Array) -> Array:
    """(N, B) weights from (N,) labels. Thick limbs are blurred further."""
    links = volume.edges[related[tuple(labels[volume.edges.T])]]
    first, second = volume.places[links.T]
    links = links[length(first - second) < _FACE_NEIGHBOUR_CELLS]
    reach_cells = _BLUR_RADII * np.maximum(radii[labels], volume.step) / volume.step
    rounds = (_ROUNDS_PER_SQUARE_CELL * reach_cells**2).clip(*_BLUR_ROUNDS)
    weights = np.eye(len(related), dtype=np.float32)[labels]
    return blurred(weights, neighbours_of(links, len(labels)), int(rounds.max()), rounds / rounds.max())


def _voxels_under(volume: Volume, points: Array, normals: Array) -> Array:
    """(V,) a voxel just under each point, so that one between two limbs gets its own limb's."""
    voxels = volume.voxels_at(points - _BELOW_SURFACE_CELLS * volume.step * normals)
    voxels = np.where(voxels >= 0, voxels, volume.voxels_at(points))
    return np.where(voxels >= 0, voxels, 0)


def _interpolated(volume: Volume, weights: Array, points: Array, under: Array, labels: Array, related: Array) -> Array:
    """(V, B) trilinearly from (N, B) weights, among the voxels whose bone is related to that `under` the point."""
    total = _FALLBACK_WEIGHT * weights[under]
    cells, fractions = np.divmod((points - volume.origin) / volume.step, 1)
    for corner in np.ndindex(2, 2, 2):
        voxels = volume.numbers[tuple((cells.astype(np.int64) + corner).T)]
        counts = (voxels >= 0) & related[labels[voxels], labels[under]]
        shares = np.where(corner, fractions, 1 - fractions).prod(axis=1)
        total += weights[voxels] * (shares * counts)[:, None]
    return total / total.sum(axis=1, keepdims=True)


def _mend_tears(weights: Array, edges: Array, points: Array, step: float) -> Array:
    """Where one surface spans two limbs, as a skirt does, blend the (V, B) weights along it, in place."""
    first, second = edges.T
    lengths = length(points[first] - points[second])
    jumps = np.abs(weights[first] - weights[second]).sum(axis=1) / (1 + lengths / (_LONG_EDGE_CELLS * step))
    is_torn = np.bincount(edges[jumps > _TEAR_JUMP].ravel(), minlength=len(points)) > 0
    if not is_torn.any():
        return weights

    reach = _MENDING_REACH_CELLS * step
    from_tear, _ = spread_along(edges, lengths, np.where(is_torn, 0, np.inf))
    is_near = (from_tear[edges] < reach).any(axis=1)
    vertices, near_edges = np.unique(edges[is_near], return_inverse=True)
    neighbours = neighbours_of(near_edges.reshape(-1, 2), len(vertices))
    edges_per_cell = step / np.median(lengths[is_near])
    rounds = int(np.clip(_MENDING_ROUNDS_PER_SQUARE_CELL * edges_per_cell**2, *_MENDING_ROUNDS))
    rates = (1 - from_tear[vertices] / reach).clip(0)
    weights[vertices] = blurred(weights[vertices], neighbours, rounds, rates)
    return weights


def rigid_where_jointed(weights: Array, edges: Array) -> Array:
    """A figure that is mostly made of one piece for each bone is a robot or a puppet, whose pieces do not bend.

    The weights are (V, B), and the (E, 2) edges tell the pieces.
    """
    _, pieces = np.unique(components(len(weights), *edges.T), return_inverse=True)
    means = sum_by(pieces, weights, pieces.max() + 1) / np.bincount(pieces)[:, None]
    main_bones = means.argmax(axis=1)[pieces]
    is_rigid = (means.max(axis=1) > _RIGID_PIECE_WEIGHT)[pieces]
    if len(np.unique(main_bones[is_rigid])) < _LEAST_RIGID_BONES or is_rigid.mean() < _LEAST_RIGID_VERTICES:
        return weights
    rigid = np.eye(weights.shape[1], dtype=weights.dtype)[main_bones]
    return np.where(is_rigid[:, None], rigid, weights)
