"""Skin weights from the volume, after Dionne and de Lasa's geodesic voxel binding (2013).

Each voxel goes to the bone that is nearest through the solid. Those labels are then blurred, but never from one limb
into another that only touches it.
"""

import numpy as np

from ...geometry.arrays import Array, components, length, spread_along, sum_by
from ...geometry.smoothing import blurred, neighbours_of
from ...model.skeleton import Skeleton
from .volume import Volume

_BLUR = 0.9  # of a limb's radius
_MOST_ROUNDS, _MENDING_ROUNDS = 60, 60


def volume_weights(volume: Volume, skeleton: Skeleton, points: Array, normals: Array, edges: Array) -> Array:
    """(V, B) for points on the volume's surface, which the (E, 2) edges join."""
    labels, radii = _labels(volume, skeleton)
    related = np.eye(len(skeleton), dtype=bool)
    related[np.arange(1, len(skeleton)), skeleton.parents[1:]] = True
    for arm in (bone for bone, name in enumerate(skeleton.names) if name.endswith("UpperArm")):
        related[arm, skeleton.ancestors(arm)[:2]] = True
    links = volume.edges[(related | related.T)[tuple(labels[volume.edges.T])]]
    links = links[length(np.subtract(*volume.places[links.T])) < 1.1]
    rounds = (3 * (_BLUR * np.maximum(radii[labels], volume.step) / volume.step) ** 2).clip(2, _MOST_ROUNDS)
    weights = np.eye(len(skeleton), dtype=np.float32)[labels]
    weights = blurred(weights, neighbours_of(links, len(labels)), int(rounds.max()), rounds / rounds.max())
    inner = volume.voxels_at(points - 0.8 * volume.step * normals)
    inner = np.where(inner >= 0, inner, volume.voxels_at(points))
    own = _between_voxels(volume, weights, points, np.where(inner >= 0, inner, 0), labels, related | related.T)
    return _mended(own, edges, points, volume.step)


def _labels(volume: Volume, skeleton: Skeleton) -> tuple[Array, Array]:
    """A thick bone reaches further. Also each bone's radius."""
    starts, owners, radii = np.full(len(volume.points), np.inf), np.zeros(len(volume.points), np.int64), []
    for bone, (head, tail) in enumerate(zip(skeleton.heads, skeleton.tails, strict=True)):
        spots = head + np.outer(np.linspace(0.04, 0.96, 2 + int(skeleton.lengths[bone] / volume.step)), tail - head)
        voxels = volume.voxels_at(spots)
        voxels = (
            voxels[voxels >= 0]
            if (voxels >= 0).any()
            else np.atleast_1d(length(volume.points - spots.mean(axis=0)).argmin())
        )
        is_collar = skeleton.names[bone].endswith("Shoulder")
        starts[voxels], owners[voxels] = -(0.1 if is_collar else 0.35) * volume.depths[voxels], bone
        radii.append(np.median(volume.depths[voxels]))
    head, neck = skeleton.names.index("head"), skeleton.parents[skeleton.names.index("head")]
    local, radii[head] = volume.points - skeleton.heads[head], radii[neck]
    skull = (local[:, 2] - 0.35 * local[:, 1].clip(max=0) > 0) & (np.abs(local[:, 0]) < 0.6 * skeleton.lengths[head])
    skull &= local[:, 2] > skeleton.heads[neck, 2] - skeleton.heads[head, 2]  # the chin hangs lower than the joint
    starts[skull], owners[skull] = 0, head
    return owners[volume.distances(starts)[1]], np.array(radii)


def _between_voxels(
    volume: Volume, weights: Array, points: Array, inner: Array, labels: Array, related: Array
) -> Array:
    total = 1e-3 * weights[inner]
    first, share = np.divmod((points - volume.origin) / volume.step, 1)
    for step in np.ndindex(2, 2, 2):
        voxels = volume.numbers[tuple((first.astype(np.int64) + step).T)]
        counts = (voxels >= 0) & related[labels[voxels], labels[inner]]
        total += weights[voxels] * (np.where(step, share, 1 - share).prod(axis=1) * counts)[:, None]
    return total / total.sum(axis=1, keepdims=True)


def _mended(weights: Array, edges: Array, points: Array, step: float) -> Array:
    """Where one surface spans two limbs, as a skirt does, it is blended along itself."""
    jumps = np.abs(np.subtract(*weights[edges.T])).sum(axis=1) / (
        1 + length(np.subtract(*points[edges.T])) / (3 * step)
    )
    torn = np.bincount(edges[jumps > 0.9].ravel(), minlength=len(points)) > 0
    if not torn.any():
        return weights
    gaps = spread_along(edges, length(np.subtract(*points[edges.T])), np.where(torn, 0, np.inf))[0]
    near = edges[(gaps[edges] < 6 * step).any(axis=1)]
    rows, near = np.unique(near, return_inverse=True)
    spacing = np.median(length(np.subtract(*points[rows][near.reshape(-1, 2).T])))
    rounds = int(np.clip(8 * (step / spacing) ** 2 * 2, 2, _MENDING_ROUNDS))
    weights[rows] = blurred(
        weights[rows], neighbours_of(near.reshape(-1, 2), len(rows)), rounds, (1 - gaps[rows] / (6 * step)).clip(0)
    )
    return weights


def rigid_where_jointed(weights: Array, edges: Array) -> Array:
    """A figure that is mostly made of one piece for each bone is a robot or a puppet, whose pieces do not bend."""
    pieces = np.unique(components(len(weights), *edges.T), return_inverse=True)[1]
    means = sum_by(pieces, weights, pieces.max() + 1) / np.bincount(pieces)[:, None]
    is_rigid = (means.max(axis=1) > 0.55)[pieces]
    if len(np.unique(means.argmax(axis=1)[pieces[is_rigid]])) < 12 or is_rigid.mean() < 0.75:
        return weights
    return np.where(
        is_rigid[:, None], np.eye(weights.shape[1], dtype=weights.dtype)[means.argmax(axis=1)[pieces]], weights
    )
