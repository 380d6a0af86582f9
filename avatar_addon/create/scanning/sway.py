"""Take the person's sway out of aligned views, by bending each one smoothly towards what the others saw.

A view's bend is an offset at each node of a coarse lattice, interpolated trilinearly. It is found by least squares on
the distances along the normals, with a penalty on differences between neighbouring nodes.
"""

from dataclasses import replace

import numpy as np

from ...core.steps import Progress
from ...geometry.arrays import Array, dot, spread, unit
from .views import Index, View, joined

_LATTICE_NODES = (5, 3, 6)  # along x, y and z
_STIFFNESS = 1.2
_PULL_TO_REST = 0.1  # against 1 for each link between nodes
_REACHES_M = (0.04, 0.03, 0.02)  # how far apart points may pair, in each round
_SAMPLES = 1500
_NEIGHBOURS = 40  # many, since most are of the view itself
_PAIRING_COSINE = 0.7
_STEP_SHARE = 0.8  # under 1, since the other views move too


class _Lattice:
    """K nodes in the box round some points."""

    def __init__(self, points: Array) -> None:
        self._low = points.min(axis=0)
        self._size = np.ptp(points, axis=0)
        nodes = np.array(list(np.ndindex(*_LATTICE_NODES)))
        self.count = len(nodes)
        is_linked = np.abs(nodes[:, None] - nodes).sum(axis=2) == 1
        laplacian = np.diag(is_linked.sum(axis=1) + _PULL_TO_REST) - is_linked
        self.stiffness = np.kron(_STIFFNESS * laplacian, np.eye(3))
        """(3 K, 3 K)"""

    def weights(self, points: Array) -> Array:
        """(N, K) float32 for (N, 3) points."""
        shares = ((points - self._low) / self._size).clip(0, 1).astype(np.float32)
        by_axis = []
        for axis, count in enumerate(_LATTICE_NODES):
            from_nodes = shares[:, [axis]] * (count - 1) - np.arange(count, dtype=np.float32)
            by_axis.append((1 - np.abs(from_nodes)).clip(0))
        x, y, z = by_axis
        return (x[:, :, None, None] * y[:, None, :, None] * z[:, None, None, :]).reshape(len(points), -1)

    def bent(self, views: list[View], bends: Array) -> list[View]:
        """Each by its (K, 3) offsets."""
        return [
            replace(view, points=view.points + self.weights(view.points) @ bend)
            for view, bend in zip(views, bends, strict=True)
        ]


def without_sway(views: list[View], followers: list[View], progress: Progress) -> tuple[list[View], list[View]]:
    """Each view's follower is bent as it is."""
    lattice = _Lattice(joined(views).points)
    bends = np.zeros((len(views), lattice.count, 3))
    bent = views
    for done, reach in enumerate(_REACHES_M):
        progress(done / len(_REACHES_M))
        everything = joined(bent)
        owners = np.repeat(np.arange(len(bent)), [len(view.points) for view in bent])
        index = Index(everything.points)
        for number, view in enumerate(bent):
            samples = view.take(spread(len(view.points), _SAMPLES))
            rows, gaps = index.neighbours(samples.points, _NEIGHBOURS)
            is_near_other = (owners[rows] != number) & (gaps < reach)
            residuals, is_paired = _residuals(samples, everything.take(rows), is_near_other)
            bends[number] += _STEP_SHARE * _step(lattice, bends[number], samples, residuals, is_paired)
        bends -= bends.mean(axis=0)  # what all views share is no sway
        bent = lattice.bent(views, bends)
    return bent, lattice.bent(followers, bends)


def _residuals(samples: View, neighbours: View, may_pair: Array) -> tuple[Array, Array]:
    """(S,) each sample's mean distance to its (S, M) neighbours along their normals, and (S,) whether any pairs."""
    own_normals = samples.normals[:, None]
    is_paired = may_pair & (dot(neighbours.normals, own_normals) > _PAIRING_COSINE)
    distances = dot(neighbours.points - samples.points[:, None], unit(neighbours.normals + own_normals))
    means = (distances * is_paired).sum(axis=1) / is_paired.sum(axis=1).clip(1)
    return means, is_paired.any(axis=1)


def _step(lattice: _Lattice, bend: Array, samples: View, residuals: Array, is_paired: Array) -> Array:
    """(K, 3) the change of a view's bend that best takes away its (S,) residuals."""
    by_node = lattice.weights(samples.points)[..., None] * samples.normals[:, None]
    jacobian = (by_node * is_paired[:, None, None]).reshape(len(residuals), -1)
    forces = jacobian.T @ residuals - lattice.stiffness @ bend.ravel()
    return np.linalg.solve(jacobian.T @ jacobian + lattice.stiffness, forces).reshape(-1, 3)
