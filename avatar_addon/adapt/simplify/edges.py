"""The edges of a triangle mesh, and what lies round each."""

import numpy as np

from ...geometry.arrays import Array, Groups, edge_keys, pair_keys, pairs_of


class Edges:
    """Each of E edges once. A side is one triangle's use of an edge, and has the number of the corner it starts at."""

    def __init__(self, triangles: Array, vertex_count: int) -> None:
        vertices = triangles.ravel()
        start_corners = np.arange(triangles.size)
        end_corners = np.roll(start_corners.reshape(-1, 3), -1, axis=1).ravel()
        is_rising = vertices < vertices[end_corners]
        self.low_corners = np.where(is_rising, start_corners, end_corners)
        self.high_corners = np.where(is_rising, end_corners, start_corners)
        """(3T,) each side's corners at its lower and at its higher vertex."""
        self.apexes = np.roll(triangles, 1, axis=1).ravel()
        """(3T,) the vertex opposite each side."""

        side_keys = pair_keys(vertices[self.low_corners], vertices[self.high_corners])
        self._keys, side_edges = np.unique(side_keys, return_inverse=True)
        self.ends = np.stack(pairs_of(self._keys), axis=1)
        """(E, 2) vertices, the lower first."""
        self.sides = Groups(side_edges, len(self))
        self._spokes = Groups(self.ends.ravel(), vertex_count)
        self.valences = self._spokes.sizes
        """(N,) how many edges each vertex has."""

        any_apex = np.zeros(len(self), np.int64)
        any_apex[side_edges] = self.apexes
        self.is_border = np.bincount(side_edges, self.apexes != any_apex[side_edges], len(self)) == 0
        """(E,) whether all its sides have one apex, as also at the rim of a two-sided card."""
        self.is_on_border = np.bincount(self.ends[self.is_border].ravel(), minlength=vertex_count) > 0
        """(N,) for each vertex."""

    def __len__(self) -> int:
        return len(self._keys)

    def between(self, ends: Array, other_ends: Array) -> Array:
        """(P,) the edge that joins each of (P,) pairs of vertices, or -1."""
        keys = edge_keys(ends, other_ends)
        edges = np.minimum(np.searchsorted(self._keys, keys), len(self) - 1)
        return np.where(self._keys[edges] == keys, edges, -1)

    def at(self, vertices: Array) -> Array:
        """The edges of all these vertices, with repeats."""
        _, ends = self._spokes.gather(vertices)
        return ends // 2

    def neighbours(self, vertices: Array) -> tuple[Array, Array]:
        """For each neighbour of each of these vertices: that vertex's place in `vertices`, and the neighbour."""
        owners, ends = self._spokes.gather(vertices)
        other_ends = ends ^ 1
        return owners, self.ends.ravel()[other_ends]
