"""Refit skin that has a new rest pose, so that the clips put it where they did.

Blending is linear in a vertex's resting place, and in its weights. So each is fitted by least squares in turn, to
P poses: moments of the clips, and last the new rest pose itself.
"""

from dataclasses import replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, spread
from ...model.avatar import Avatar
from ...model.mesh import Mesh, Skin
from ...model.posing import blended, skinning_matrices
from ...model.reweighting import fit_weights

_MOST_POSES = 60
_LEAST_POSES_PER_CLIP = 2
_REST_POSE_WEIGHT = 0.4
"""A factor on its weight in each step, since the rest pose is seen less than the clips."""
_LAWSON_STEPS = 4
_DAMPING = 1e-3
"""Keeps a vertex in place along a direction that the poses say nothing about."""
_LEAST_DISAGREEMENT = 1e-6
"""A vertex whose bones all move alike to the new rest pose, within this, is exact already."""


def refitted(before: Avatar, after: Avatar, pose: Array) -> Avatar:
    """`after` with its skin refitted. It is `before`, reshaped by the (B, 4, 4) skinning matrices `pose`."""
    if not before.clips:
        return after
    old_poses = np.concatenate([*_sampled_poses(before), pose[None]])
    meshes = tuple(
        _refitted_mesh(old_mesh, new_mesh, old_poses, pose, before.mm)
        for old_mesh, new_mesh in zip(before.meshes, after.meshes, strict=True)
    )
    return replace(after, meshes=meshes)


def _sampled_poses(avatar: Avatar) -> list[Array]:
    """(F, B, 4, 4) skinning matrices on a few frames, for each of a spread of its clips."""
    poses_per_clip = max(_LEAST_POSES_PER_CLIP, _MOST_POSES // len(avatar.clips))
    poses = []
    for index in spread(len(avatar.clips), _MOST_POSES // _LEAST_POSES_PER_CLIP):
        clip = avatar.clips[index]
        poses.append(skinning_matrices(avatar.skeleton, clip.take(spread(len(clip.frames), poses_per_clip))))
    return poses


def _refitted_mesh(before: Mesh, after: Mesh, old_poses: Array, rest_pose: Array, mm: float) -> Mesh:
    """Fit the places, then the weights, and then the places again.

    `old_poses` (P, B, 4, 4) and `rest_pose` (B, 4, 4) are skinning matrices from the old rest pose. `mm` is the length
    of a millimetre.
    """
    rows = _inexact_vertices(before.skin, rest_pose)
    if not len(rows):
        return after
    new_poses = old_poses @ np.linalg.inv(rest_pose)
    skin = before.skin.take(rows)
    old_points = before.positions[rows]
    targets = np.stack([rotations.transform(blended(skin, pose), old_points) for pose in old_poses], axis=1)

    matrices = _vertex_matrices(skin, new_poses)
    points = _fitted_points(matrices, after.positions[rows], targets)
    residuals = targets - rotations.transform(matrices, points[:, None])
    poses_in_mm = rotations.affine(new_poses[..., :3, :3], new_poses[..., :3, 3] / mm)
    identities = np.broadcast_to(np.eye(3), (len(rows), len(new_poses), 3, 3))
    skin = fit_weights(skin, points / mm, poses_in_mm, residuals / mm, identities[:, 0], identities)
    points = _fitted_points(_vertex_matrices(skin, new_poses), points, targets)

    positions = after.positions.copy()
    positions[rows] = points
    return replace(after, positions=positions, skin=_with_rows(after.skin, rows, skin))


def _inexact_vertices(skin: Skin, rest_pose: Array) -> Array:
    """(N,) the vertices that are shared between bones which the (B, 4, 4) matrices move differently."""
    against_heaviest = rest_pose[skin.bones] - rest_pose[skin.bones[:, :1]]
    disagreement = np.abs(against_heaviest).max(axis=(2, 3)) * skin.weights
    return np.flatnonzero(disagreement.max(axis=1, initial=0) > _LEAST_DISAGREEMENT)


def _vertex_matrices(skin: Skin, poses: Array) -> Array:
    """(N, P, 3, 4) each vertex's blended matrix in (P, B, 4, 4) poses."""
    return np.stack([blended(skin, pose) for pose in poses], axis=1)


def _fitted_points(matrices: Array, points: Array, targets: Array) -> Array:
    """(N, 3) points, starting from these, that (N, P, 3, 4) matrices take near to (N, P, 3) targets.

    It lowers the worst error by Lawson's iteration: least squares, in which the poses that are furthest off count for
    more each time.
    """
    linear = matrices[..., :3]
    squares = linear.swapaxes(2, 3) @ linear
    weights = np.ones(targets.shape[:2])
    for _ in range(_LAWSON_STEPS):
        residuals = targets - rotations.transform(matrices, points[:, None])
        normal_matrices = np.einsum("nf,nfij->nij", weights, squares) + _DAMPING * np.eye(3)
        right_sides = np.einsum("nfki,nfk->ni", linear, residuals * weights[..., None])
        points = points + np.linalg.solve(normal_matrices, right_sides[..., None])[..., 0]
        errors = length(targets - rotations.transform(matrices, points[:, None]))
        weights = weights * (errors + 1e-12)
        weights[:, -1] *= _REST_POSE_WEIGHT
        weights /= weights.mean(axis=1, keepdims=True)
    return points


def _with_rows(whole: Skin, rows: Array, part: Skin) -> Skin:
    """The skin in which the (N,) vertices `rows` have the weights of the N vertices of `part`."""
    vertices, bones, weights = whole.entries()
    part_vertices, part_bones, part_weights = part.entries()
    kept = ~np.isin(vertices, rows)
    return Skin.from_entries(
        len(whole.weights),
        np.concatenate([vertices[kept], rows[part_vertices]]),
        np.concatenate([bones[kept], part_bones]),
        np.concatenate([weights[kept], part_weights]),
    )
