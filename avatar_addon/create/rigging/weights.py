"""Skin weights from the volume, after Dionne and de Lasa's geodesic voxel binding (2013).

Each voxel goes to the bone that is nearest through the solid. Those labels are then blurred, but never from one limb
into another that only touches it. The vertices interpolate the voxels' weights, and tears in the surface are smoothed.
"""

import numpy as np

from ...geometry.arrays import Array, components, length, spread_along
from ...geometry.smoothing import blurred, neighbours_of
from ...humanoid.roles import ARM
from ...model.skeleton import Skeleton
from .bones import with_bones
from .chains import Chain
from .pieces import Pieces
from .volume import Volume

_BLUR_RADII = 1.2  # how far the blur reaches, in a limb's radii
_ROUNDS_PER_SQUARE_CELL = 3  # a blur's reach grows with the root of its rounds
_BLUR_ROUNDS = (2, 60)  # the least and the most
_FACE_NEIGHBOUR_CELLS = 1.1
_BELOW_SURFACE_CELLS = 0.8
_FALLBACK_WEIGHT = 1e-3  # of the voxel under a vertex, for when none of the eight around it counts

_ANIMALS_HEAD_START = 0.6  # their trunks are far thicker than their legs
_HEAD_START = 0.25  # of a seed's depth, so that a thick bone reaches further
_COLLAR_HEAD_START = 0.1  # less, since it lies deep in the chest
_JAW_SLOPE = 0.35  # the chin hangs lower than the head's joint
_SKULL_HALF_WIDTH = 0.6  # of the head bone's length

_TEAR_JUMP = 0.9  # the change of weights along a short edge, of at most 2
_LONG_EDGE_CELLS = 3  # an edge of this length may have twice the jump
_MENDING_REACH_CELLS = 6
_MENDING_ROUNDS_PER_SQUARE_CELL = 16
_MENDING_ROUNDS = (2, 60)


def volume_weights(volume: Volume, body: Skeleton, chains: list[Chain], pieces: Pieces) -> Array:
    """(P, B) float32 weights on the body's bones and then the chains', for the points on the volume's surface."""
    skeleton = with_bones(body, [bone for chain in chains for bone in chain.bones])
    labels, radii = _nearest_bones(volume, skeleton, chains)
    related = _related_bones(skeleton)
    voxel_weights = _blurred_labels(volume, labels, radii, related)
    under = _voxels_under(volume, pieces.points, pieces.normals)
    weights = _interpolated(volume, voxel_weights, pieces.points, under, labels, related)
    return _mend_tears(weights, pieces.edges, pieces.points, volume.step)


def _nearest_bones(volume: Volume, skeleton: Skeleton, chains: list[Chain]) -> tuple[Array, Array]:
    """(N,) each voxel's bone, and (B,) the radius of the solid round each bone."""
    starts = np.full(len(volume.points), np.inf)
    seed_bones = np.zeros(len(volume.points), np.int64)
    body_bones = len(skeleton) - sum(len(chain.bones) for chain in chains)
    is_animal = "leftFrontFoot" in skeleton.names
    usual_start = _ANIMALS_HEAD_START if is_animal else _HEAD_START
    radii = []
    for bone, name in enumerate(skeleton.names):
        seeds = volume.voxels_along(skeleton.heads[bone], skeleton.tails[bone])
        radii.append(np.median(volume.depths[seeds]))
        if bone < body_bones:
            head_start = _COLLAR_HEAD_START if name.endswith("Shoulder") else usual_start
            starts[seeds] = -head_start * volume.depths[seeds]
            seed_bones[seeds] = bone

    head = skeleton.names.index("head")
    radii[head] = radii[skeleton.parents[head]]  # it blends only at the neck
    if not is_animal:
        in_skull = _skull(volume, skeleton, head)
        starts[in_skull] = 0
        seed_bones[in_skull] = head

    _, nearest_seeds = volume.distances(starts)
    labels = seed_bones[nearest_seeds]
    for chain in chains:
        bones = np.array([skeleton.names.index(bone.name) for bone in chain.bones])
        middles = (skeleton.heads[bones] + skeleton.tails[bones]) / 2
        labels[chain.voxels] = bones[length(volume.points[chain.voxels, None] - middles).argmin(axis=1)]
    return labels, np.array(radii)


def _skull(volume: Volume, skeleton: Skeleton, head: int) -> Array:
    """(N,) all that hangs together above a person's jaw, however wide; but only its core if the arms reach up there."""
    neck = skeleton.parents[head]
    x, y, z = (volume.points - skeleton.heads[head]).T
    is_above = (z - _JAW_SLOPE * y.clip(max=0) > 0) & (z > skeleton.heads[neck, 2] - skeleton.heads[head, 2])
    core = is_above & (np.abs(x) < _SKULL_HALF_WIDTH * skeleton.lengths[head])
    labels = components(len(x), *volume.edges[is_above[volume.edges].all(axis=1)].T)
    whole = is_above & np.isin(labels, labels[core])
    arms = [bone for bone, name in enumerate(skeleton.names) if name.endswith(ARM)]
    on_arms = np.concatenate([volume.voxels_along(skeleton.heads[bone], skeleton.tails[bone]) for bone in arms])
    return core if whole[on_arms].any() else whole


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
        voxels = volume.voxels_at(volume.origin + (cells + corner) * volume.step)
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
