"""A smooth warp of space that takes some points to others: the biharmonic spline, whose kernel in 3D is the distance.

See Bookstein, "Principal warps" (1989). Each point has its own slack, so that sure ones are met and others approached.
"""

from dataclasses import dataclass

import numpy as np

from .arrays import Array

_AFFINE_SLACK = 1e-6  # so that points in one plane still give a solution


@dataclass(frozen=True)
class Warp:
    centres: Array
    """(K, 3)"""
    weights: Array
    """(K + 4, 3) of each centre's kernel, and then of the affine part."""

    @staticmethod
    def between(sources: Array, targets: Array, slack: Array) -> "Warp":
        """From (K, 3) points to (K, 3) others. `slack` (K,) is a length: 0 meets a target exactly."""
        count = len(sources)
        system = np.zeros((count + 4, count + 4))
        system[:count] = _basis(sources, sources)
        system[count:, :count] = system[:count, count:].T
        system[np.diag_indices(count + 4)] += np.append(-slack, np.full(4, _AFFINE_SLACK))
        moves = np.vstack([targets - sources, np.zeros((4, 3))])
        return Warp(sources, np.linalg.solve(system, moves))

    def __call__(self, points: Array) -> Array:
        """(N, 3) where it takes (N, 3) points."""
        return points + _basis(points, self.centres) @ self.weights


def _basis(points: Array, centres: Array) -> Array:
    """(N, K + 4)"""
    squares = (points**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * points @ centres.T
    return np.column_stack([np.sqrt(squares.clip(0)), points, np.ones(len(points))])
