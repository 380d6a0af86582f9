"""Fit skin weights to where vertices should be in many poses.

A skinned position is linear in the vertex's weights, so the squared error over all poses is a quadratic in them:
w'Hw - 2g'w. Each vertex has its own small problem, with the weights held to add up to 1 and kept positive.

Shapes: N vertices, W weights for each, K poses, B bones.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..geometry.arrays import Array, dot
from .mesh import Mesh, Skin

_VERTICES_AT_ONCE = 2048
_LEAST_WEIGHT = 0.002
"""A bone that is fitted with less is dropped."""
_RELATIVE_RIDGE = 1e-4
"""Of the Hessian's trace. It keeps the equations solvable where two bones move alike."""
_SLIDING_PENALTY = 0.1
_RIDGE_MM = 1.7
"""These two keep weights from fitting a few poses too closely: one resists any move, and the other any change."""


def with_fewer_weights(mesh: Mesh, poses: Array, most: int) -> Mesh:
    """With at most `most` bones for a vertex, moving as nearly as before under (K, B, 4, 4) skinning matrices."""
    weights = mesh.skin.weights.copy()
    points = mesh.shaped()
    crowded = np.flatnonzero(np.count_nonzero(weights, axis=1) > most)
    for rows in _batches(crowded):
        weights[rows] = _limited_weights(mesh.skin.take(rows), points[rows], poses, most)
    return replace(mesh, skin=Skin.from_rows(mesh.skin.bones, weights))


def fit_weights(skin: Skin, points: Array, poses: Array, pulls: Array, metrics: Array, turns: Array) -> Skin:
    """Take one damped least-squares step. Each vertex keeps to the bones that it has. Lengths are in millimetres.

    points: (N, 3) at rest.
    poses: (K, B, 4, 4) skinning matrices.
    pulls: (N, K, 3) the residual in each pose times the metric, in the axes of the rest pose.
    metrics: (N, 3, 3) how much an error counts in each direction, in the same axes.
    turns: (N, K, 3, 3) from those axes to each pose.
    """
    weights = skin.weights.copy()
    shared = np.flatnonzero(np.count_nonzero(weights, axis=1) > 1)
    for rows in _batches(shared):
        part = skin.take(rows)
        posed_offsets = _offsets_by_bone(part, points[rows], poses)
        offsets = (posed_offsets.swapaxes(1, 2) @ turns[rows]).swapaxes(1, 2)
        jacobian = offsets.reshape(*part.weights.shape, -1)
        transposed = jacobian.swapaxes(1, 2)
        hessian = (offsets @ metrics[rows, None]).reshape(jacobian.shape) @ transposed
        ridge = _RIDGE_MM**2 * len(poses) * np.eye(jacobian.shape[1])
        hessian += _SLIDING_PENALTY * jacobian @ transposed + ridge
        pull_by_bone = dot(jacobian, pulls[rows].reshape(len(rows), 1, -1))
        linear_term = pull_by_bone + np.einsum("nij,nj->ni", hessian, part.weights)
        weights[rows] = _best_weights(hessian, linear_term, part.weights > 0)
    return Skin.from_rows(skin.bones, weights)


def _batches(vertices: Array) -> Iterator[Array]:
    for first in range(0, len(vertices), _VERTICES_AT_ONCE):
        yield vertices[first : first + _VERTICES_AT_ONCE]


def _limited_weights(skin: Skin, points: Array, poses: Array, most: int) -> Array:
    """(N, W) drop one bone at a time: the one whose weight the others can best make up for."""
    width = skin.weights.shape[1]
    jacobian = _offsets_by_bone(skin, points, poses).reshape(*skin.weights.shape, -1)
    hessian = jacobian @ jacobian.swapaxes(1, 2)
    ridge = _RELATIVE_RIDGE * np.trace(hessian, axis1=1, axis2=2) + 1e-18
    hessian += ridge[:, None, None] * np.eye(width)
    linear_term = np.einsum("nij,nj->ni", hessian, skin.weights)
    weights = skin.weights
    while True:
        has_too_many = np.count_nonzero(weights, axis=1) > most
        if not has_too_many.any():
            return weights
        in_use = weights > 0
        # Holding a weight at 0 and refitting the others adds its square over its entry on the inverse's diagonal.
        inverse = np.linalg.inv(_constrained_system(hessian, in_use))
        diagonal = np.abs(np.einsum("nii->ni", inverse)[:, :-1]).clip(1e-30)
        added_errors = np.where(in_use, weights**2 / diagonal, np.inf)
        is_cheapest = np.arange(width) == added_errors.argmin(axis=1)[:, None]
        is_dropped = has_too_many[:, None] & is_cheapest
        weights = _best_weights(hessian, linear_term, in_use & ~is_dropped)


def _offsets_by_bone(skin: Skin, points: Array, poses: Array) -> Array:
    """(N, W, K, 3) where each of a vertex's bones alone would take it, from where it is in each pose."""
    rows_by_bone = poses[:, :, :3].swapaxes(0, 1).reshape(poses.shape[1], -1, 4)  # (B, 3K, 4)
    rows = rows_by_bone[skin.bones]
    positions = (dot(rows[..., :3], points[:, None, None]) + rows[..., 3]).reshape(*skin.bones.shape, -1, 3)
    skinned = np.einsum("nw,nwkd->nkd", skin.weights, positions)
    return positions - skinned[:, None]


def _constrained_system(hessian: Array, allowed: Array) -> Array:
    """(N, W + 1, W + 1) the (N, W, W) Hessian over its trace, with a Lagrange multiplier's row and column.

    They make the weights add up to 1. Weights outside the (N, W) mask are held at 0.
    """
    count, width = allowed.shape
    trace = np.trace(hessian, axis1=1, axis2=2)[:, None, None]
    both_allowed = allowed[:, :, None] & allowed[:, None]
    system = np.zeros((count, width + 1, width + 1))
    system[:, :-1, :-1] = np.where(both_allowed, hessian / trace, np.eye(width))
    system[:, -1, :-1] = allowed
    system[:, :-1, -1] = allowed
    return system


def _best_weights(hessian: Array, linear_term: Array, allowed: Array) -> Array:
    """(N, W) minimise w'Hw - 2g'w over the allowed weights, and drop the lowest until none is too low."""
    linear_term = linear_term / np.trace(hessian, axis1=1, axis2=2)[:, None]
    while True:
        targets = np.column_stack([linear_term * allowed, np.ones(len(linear_term))])
        weights = np.linalg.solve(_constrained_system(hessian, allowed), targets[..., None])[:, :-1, 0]
        candidates = np.where(allowed, weights, np.inf)
        is_lowest = np.arange(allowed.shape[1]) == candidates.argmin(axis=1)[:, None]
        is_dropped = is_lowest & (candidates < _LEAST_WEIGHT)
        if not is_dropped.any():
            return weights * allowed
        allowed = allowed & ~is_dropped
