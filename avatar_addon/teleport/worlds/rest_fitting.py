"""Refit skin that has a new rest pose, so that the clips put it where they did.

Blending is linear in a vertex's resting place, and in its weights. So each is fitted by least squares in turn, to
moments of the clips and to the new rest pose itself.
"""

from dataclasses import replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, spread
from ...model.avatar import Avatar
from ...model.mesh import Mesh, Skin
from ...model.posing import blended, skinning_matrices
from ...model.reweighting import fit_weights

_REST_SHARE = 0.4  # the rest pose is seen less than the clips
_MOMENTS, _ROUNDS, _REWEIGHINGS = 60, 2, 4


def refitted(before: Avatar, after: Avatar, pose: Array) -> Avatar:
    """`after` is `before`, reshaped by the (B, 4, 4) `pose`."""
    if not before.clips:
        return after
    most = max(2, _MOMENTS // len(before.clips))
    clips = [before.clips[index] for index in spread(len(before.clips), _MOMENTS // 2)]
    old = np.concatenate([skinning_matrices(before.skeleton, c.take(spread(len(c.frames), most))) for c in clips])
    old = np.concatenate([old, pose[None]])
    pairs = zip(before.meshes, after.meshes, strict=True)
    return replace(after, meshes=tuple(_refitted(a, b, old, pose, before.mm) for a, b in pairs))


def _refitted(before: Mesh, after: Mesh, old: Array, pose: Array, mm: float) -> Mesh:
    differences = np.abs(pose[before.skin.bones] - pose[before.skin.bones[:, :1]]).max(axis=(2, 3))
    rows = np.flatnonzero((differences * before.skin.weights).max(axis=1, initial=0) > 1e-6)
    if not len(rows):
        return after
    new, skin, points = old @ np.linalg.inv(pose), before.skin.take(rows), after.positions[rows]
    wanted = np.stack([rotations.transform(blended(skin, each), before.positions[rows]) for each in old], axis=1)
    in_mm = rotations.affine(new[..., :3, :3], new[..., :3, 3] / mm)
    same = np.broadcast_to(np.eye(3), (len(rows), len(new), 3, 3))
    for turn in range(_ROUNDS):
        matrices = np.stack([blended(skin, each) for each in new], axis=1)
        points = _least_worst(matrices, points, wanted)
        if turn < _ROUNDS - 1:
            gaps = wanted - rotations.transform(matrices, points[:, None])
            skin = fit_weights(skin, points / mm, in_mm, gaps / mm, same[:, 0], same)
    (vertices, bones, weights), own = after.skin.entries(), skin.entries()
    others = ~np.isin(vertices, rows)
    entries = zip((vertices, bones, weights), (rows[own[0]], *own[1:]), strict=True)
    positions = after.positions.copy()
    positions[rows] = points
    whole = Skin.from_entries(len(positions), *(np.concatenate([kept[others], fit]) for kept, fit in entries))
    return replace(after, positions=positions, skin=whole)


def _least_worst(matrices: Array, points: Array, wanted: Array) -> Array:
    """Lawson's iteration: the moments that are furthest off count for more each time."""
    linear, shares = matrices[..., :3], np.ones(wanted.shape[:2])
    squares = linear.swapaxes(2, 3) @ linear
    for _ in range(_REWEIGHINGS):
        gaps = wanted - rotations.transform(matrices, points[:, None])
        curvature = np.einsum("nf,nfij->nij", shares, squares) + 1e-3 * np.eye(3)
        slope = np.einsum("nfki,nfk->ni", linear, gaps * shares[..., None])
        points = points + np.linalg.solve(curvature, slope[..., None])[..., 0]
        shares = shares * (length(wanted - rotations.transform(matrices, points[:, None])) + 1e-12)
        shares[:, -1] *= _REST_SHARE
        shares /= shares.mean(axis=1, keepdims=True)
    return points
