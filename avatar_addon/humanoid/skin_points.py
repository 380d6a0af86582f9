"""Some vertices of an avatar's meshes, with their bones and weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry.arrays import Array, pair_keys, unit
from ..model.mesh import Mesh

_ALL_ROUND = unit(np.array([cell for cell in np.ndindex(5, 5, 5) if 0 in cell or 4 in cell]) - 2.0)
"""From the middle of a cube of cells to those on its surface."""
_BLENDINGS = (0.7, 0.9)  # of the heaviest weight
_FRAMES_AT_ONCE = 512


@dataclass(frozen=True)
class SkinPoints:
    points: Array
    """(N, 3) in the world, at rest."""
    bones: Array
    """(N, K)"""
    weights: Array
    """(N, K)"""

    @staticmethod
    def of(meshes: Sequence[Mesh], masks: Sequence[Array]) -> "SkinPoints":
        """The vertices of a (V,) mask for each mesh."""
        width = max((mesh.skin.bones.shape[1] for mesh in meshes), default=1)
        points = [np.zeros((0, 3))]
        bones = [np.zeros((0, width), np.int64)]
        weights = [np.zeros((0, width))]
        for mesh, mask in zip(meshes, masks, strict=True):
            padding = (0, 0), (0, width - mesh.skin.bones.shape[1])
            points.append(mesh.shaped()[mask])
            bones.append(np.pad(mesh.skin.bones[mask], padding))
            weights.append(np.pad(mesh.skin.weights[mask], padding))
        return SkinPoints(np.concatenate(points), np.concatenate(bones), np.concatenate(weights))

    def take(self, rows: Array) -> "SkinPoints":
        return SkinPoints(self.points[rows], self.bones[rows], self.weights[rows])

    def on(self, bones: Array) -> "SkinPoints":
        """Those whose heaviest bone is in a (B,) mask."""
        return self.take(bones[self.bones[:, 0]])

    def outermost(self, directions: Array = _ALL_ROUND, *, with_joints: bool = False) -> "SkinPoints":
        """For each heaviest bone, its points that are furthest in (D, 3) directions.

        `with_joints` takes them from each degree of blending too, since a kneecap stands out only once it bends.
        """
        blending = np.digitize(self.weights[:, 0], _BLENDINGS) * with_joints
        groups = pair_keys(self.bones[:, 0], blending)
        rows = [np.zeros(0, np.int64)]
        for group in np.unique(groups):
            own = np.flatnonzero(groups == group)
            rows.append(own[(self.points[own] @ directions.T).argmax(axis=0)])
        return self.take(np.unique(np.concatenate(rows)))

    @cached_property
    def _levers(self) -> tuple[Array, Array]:
        """The (U,) bones in use, and (N, 4 U) each point, homogeneous and weighted, in the columns of its bones.

        Skinning is linear, so these times one row of each bone's matrix give that coordinate of the posed points.
        """
        used, columns = np.unique(self.bones, return_inverse=True)
        homogeneous = np.column_stack([self.points, np.ones(len(self.points))])
        levers = np.zeros((len(self.points), len(used), 4))
        rows = np.arange(len(self.points))[:, None]
        np.add.at(levers, (rows, columns.reshape(self.bones.shape)), self.weights[..., None] * homogeneous[:, None])
        return used, levers.reshape(len(self.points), 4 * len(used))

    def along(self, skinning: Array, direction: Array) -> Array:
        """(F, N) the points' places along a (3,) direction, under (F, B, 4, 4) skinning matrices."""
        used, levers = self._levers
        rows = direction @ skinning[:, used, :3]
        return rows.reshape(len(skinning), levers.shape[1]) @ levers.T

    def posed(self, skinning: Array) -> Array:
        """(F, N, 3) under (F, B, 4, 4) skinning matrices."""
        return np.stack([self.along(skinning, axis) for axis in np.eye(3)], axis=2)

    def lowest(self, skinning: Array, up: Array) -> Array:
        """(F,) the least height along a (3,) direction, under (F, B, 4, 4) matrices. Infinite with no points."""
        batches = np.array_split(skinning, 1 + len(skinning) // _FRAMES_AT_ONCE)
        return np.concatenate([self.along(batch, up).min(axis=1, initial=np.inf) for batch in batches])
