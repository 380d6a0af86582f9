"""Corner attributes during simplification, after Hoppe's "New quadric metric for simplifying meshes" (1999).

A wedge is a set of corners at one vertex that agree. It remembers the area-weighted mean of the linear functions
that gave the attribute on its source triangles, and merging two wedges costs the variance between their means.
Unlike in the paper, each kind of attribute has wedges of its own, so a UV seam does not split the normals.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, components, dot, pair_keys, sum_by
from ...geometry.surface import Surface

_LEAST_BLUR_MM2 = 1e-4
"""It keeps the slopes on slivers finite."""


@dataclass
class Wedges:
    corners: Array
    """(T, 3) the wedge of each corner of the triangles that are left."""
    areas: Array
    """(W,) the source's area that each stands for."""
    functions: Array
    """(W, 4, C) from a homogeneous position to the attribute, in millimetres of equal error."""
    merged_into: Array
    """(W,) the wedge that each was merged into."""

    @staticmethod
    def of(surface: Surface, corners: Array, values: Array, areas: Array, blur: float = 0.0) -> tuple["Wedges", Array]:
        """From the (T, 3) wedges and (T, 3, C) values of corners, and the (T,) weighted areas of triangles.

        Also gives each vertex's (N, 4, 4) quadric of the variance within its wedges. Slopes are flattened on triangles
        narrower than `blur` millimetres, where they say little about the neighbourhood.
        """
        count = int(corners.max()) + 1
        functions = _linear_functions(surface, values, blur)
        wedge_areas = np.bincount(corners.ravel(), areas.repeat(3) / 3, count) + 1e-30
        weighted = functions * areas[:, None, None] / 3
        means = sum(sum_by(column, weighted, count) for column in corners.T) / wedge_areas[:, None, None]

        # The variance is the mean of the squares, less the square of the mean.
        vertex_count = len(surface.points)
        wedge_vertices = np.zeros(count, np.int64)
        wedge_vertices[corners] = surface.triangles
        squares = functions @ functions.swapaxes(1, 2) * (areas / 3)[:, None, None]
        variances = sum(sum_by(column, squares, vertex_count) for column in surface.triangles.T)
        squared_means = means @ means.swapaxes(1, 2) * wedge_areas[:, None, None]
        variances -= sum_by(wedge_vertices, squared_means, vertex_count)
        return Wedges(corners.copy(), wedge_areas, means, np.arange(count)), variances

    def pairs(self, edges: Array, low_corners: Array, high_corners: Array) -> tuple[Array, Array, Array]:
        """Find the wedges that meet when edges collapse.

        The arguments are (S,), for each triangle along each edge: the edge, and the corners at its two ends. Returns,
        once for each pair of wedges: the edge, the wedge that is kept, and the one that is lost.
        """
        kept = self.corners.ravel()[low_corners]
        lost = self.corners.ravel()[high_corners]
        _, firsts = np.unique(pair_keys(kept, lost), return_index=True)
        firsts = np.sort(firsts)
        return edges[firsts], kept[firsts], lost[firsts]

    def quadrics(self, kept: Array, lost: Array) -> Array:
        """(P, 4, 4) the cost of merging each of (P,) pairs, as a function of where they end up."""
        differences = self.functions.take(kept, 0) - self.functions.take(lost, 0)
        kept_areas = self.areas[kept]
        lost_areas = self.areas[lost]
        weights = kept_areas * lost_areas / (kept_areas + lost_areas)
        return differences @ differences.swapaxes(1, 2) * weights[:, None, None]

    def merge(self, kept: Array, lost: Array) -> None:
        """Merge (P,) pairs. A wedge may be in several, so each connected group goes into its lowest member."""
        members, numbers = np.unique(np.concatenate([kept, lost]), return_inverse=True)
        lowest = components(len(members), numbers[: len(kept)], numbers[len(kept) :])
        lowest, groups = np.unique(lowest, return_inverse=True)
        survivors = members[lowest]
        areas = np.bincount(groups, self.areas[members])
        weighted = self.functions[members] * (self.areas[members] / areas[groups])[:, None, None]
        self.functions[survivors] = sum_by(groups, weighted, len(survivors))
        self.areas[survivors] = areas
        self.merged_into[members] = survivors[groups]
        self.corners = self.merged_into[self.corners]


def _linear_functions(surface: Surface, values: Array, blur: float) -> Array:
    """(T, 4, C) for each triangle, the gradient and the offset that give its (T, 3, C) values from a position."""
    opposite_sides = np.roll(surface.corners, 1, axis=1) - np.roll(surface.corners, -1, axis=1)
    double_areas = 2 * surface.areas[:, None]
    damping = (blur**2 + _LEAST_BLUR_MM2) * dot(opposite_sides, opposite_sides)
    inverse_double_areas = double_areas / (double_areas**2 + damping + 1e-30)
    barycentric_gradients = np.cross(surface.normals[:, None], opposite_sides) * inverse_double_areas[..., None]
    gradients = barycentric_gradients.swapaxes(1, 2) @ (values - values.mean(axis=1, keepdims=True))
    offsets = values.mean(axis=1) - np.einsum("td,tdc->tc", surface.corners.mean(axis=1), gradients)
    return np.concatenate([gradients, offsets[:, None]], axis=1)


def final_survivors(merged_into: Array) -> Array:
    """(N,) follow each chain of merges to its end."""
    while True:
        further = merged_into[merged_into]
        if np.array_equal(further, merged_into):
            return merged_into
        merged_into = further
