"""Corner attributes during simplification, after Hoppe's "New quadric metric for simplifying meshes" (1999).

A wedge is a set of corners at one vertex that agree. It remembers the area-weighted mean of the linear functions
that gave the attribute on its source triangles, and merging two wedges costs the variance between their means.
Unlike in the paper, each kind of attribute has wedges of its own, so a UV seam does not split the normals.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, components, dot, pair_keys, sum_by
from ...geometry.surface import Surface


@dataclass
class Wedges:
    corners: Array
    """(T, 3) the wedge of each corner of the triangles that are left."""
    areas: Array
    functions: Array
    """(W, 4, C) from a homogeneous position to the attribute, in millimetres of equal harm."""
    merged_into: Array
    """(W,) the wedge that each was merged into."""

    @staticmethod
    def of(surface: Surface, corners: Array, values: Array, areas: Array, blur: float = 0.0) -> tuple["Wedges", Array]:
        """From (T, 3, C) values. Also gives each vertex's (N, 4, 4) quadric of the variance within its wedges.

        Slopes are flattened on triangles narrower than `blur`, where they say little about the neighbourhood.
        """
        sides = np.roll(surface.corners, 1, axis=1) - np.roll(surface.corners, -1, axis=1)
        double = 2 * surface.areas[:, None]
        slopes = (
            np.cross(surface.normals[:, None], sides)
            * (double / (double**2 + (blur**2 + 1e-4) * dot(sides, sides) + 1e-30))[..., None]
        )
        gradients = slopes.swapaxes(1, 2) @ (values - values.mean(axis=1, keepdims=True))
        offsets = values.mean(axis=1) - np.einsum("td,tdc->tc", surface.corners.mean(axis=1), gradients)
        face_functions, count = np.concatenate([gradients, offsets[:, None]], axis=1), int(corners.max()) + 1
        totals = np.bincount(corners.ravel(), areas.repeat(3) / 3, count) + 1e-30
        means = (
            sum(sum_by(column, face_functions * areas[:, None, None] / 3, count) for column in corners.T)
            / totals[:, None, None]
        )
        # The variance is the mean of the squares, less the square of the mean.
        squares = face_functions @ face_functions.swapaxes(1, 2) * (areas / 3)[:, None, None]
        vertices, places = np.zeros(count, np.int64), len(surface.points)
        vertices[corners] = surface.triangles
        spreads = sum(sum_by(column, squares, places) for column in surface.triangles.T)
        spreads -= sum_by(vertices, means @ means.swapaxes(1, 2) * totals[:, None, None], places)
        return Wedges(corners.copy(), totals, means, np.arange(count)), spreads

    def pairs(self, edges: Array, lows: Array, highs: Array) -> tuple[Array, Array, Array]:
        """The pairs of wedges that meet when edges collapse, from the corners at both ends in every triangle."""
        kept, lost = self.corners.ravel()[lows], self.corners.ravel()[highs]
        first = np.sort(np.unique(pair_keys(kept, lost), return_index=True)[1])
        return edges[first], kept[first], lost[first]

    def quadrics(self, kept: Array, lost: Array) -> Array:
        """(N, 4, 4) the cost of merging each pair."""
        gaps, a, b = self.functions.take(kept, 0) - self.functions.take(lost, 0), self.areas[kept], self.areas[lost]
        return gaps @ gaps.swapaxes(1, 2) * (a * b / (a + b))[:, None, None]

    def merge(self, kept: Array, lost: Array) -> None:
        members, numbers = np.unique(np.concatenate([kept, lost]), return_inverse=True)
        groups = components(len(members), numbers[: len(kept)], numbers[len(kept) :])
        heads, groups = np.unique(groups, return_inverse=True)
        areas = np.bincount(groups, self.areas[members])
        weighted = self.functions[members] * (self.areas[members] / areas[groups])[:, None, None]
        self.functions[members[heads]], self.areas[members[heads]] = sum_by(groups, weighted, len(heads)), areas
        self.merged_into[members] = members[heads][groups]
        self.corners = self.merged_into[self.corners]


def final_survivors(merged_into: Array) -> Array:
    while not np.array_equal(jumped := merged_into[merged_into], merged_into):
        merged_into = jumped
    return merged_into
