"""Some vertices of an avatar's meshes, with their bones and weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.arrays import Array
from ..model.mesh import Mesh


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

    def levers(self, columns: Array, count: int, dtype: type) -> Array:
        """(N, 4 count) each point, homogeneous and weighted, in the (N, K) columns that stand for its bones.

        Skinning is linear, so these times one row of each bone's matrix give that coordinate of the posed points.
        """
        homogeneous = np.column_stack([self.points, np.ones(len(self.points))])
        levers: Array = np.zeros((len(self.points), count, 4), dtype)
        rows = np.arange(len(self.points))[:, None]
        np.add.at(levers, (rows, columns), self.weights[..., None] * homogeneous[:, None])
        return levers.reshape(len(self.points), -1)

    def lowest(self, skinning: Array, up: Array) -> Array:
        """(F,) the least height along a (3,) direction, under (F, B, 4, 4) skinning matrices."""
        height_rows = up @ skinning[:, :, :3]
        levers = self.levers(self.bones, skinning.shape[1], float)
        return (height_rows.reshape(len(skinning), -1) @ levers.T).min(axis=1)
