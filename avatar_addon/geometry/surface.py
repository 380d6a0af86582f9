"""The nearest points on a triangle mesh, and what crosses it, for many queries at once.

Queries are in the space and the unit of the mesh's points. The kernel searches a tree of boxes, which it builds over
the triangles in the order of a Z-order curve.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kernel.host import Answer, Kernel
from .arrays import TINY, Array, Groups, dot, length, pair_keys, pairs_of, starts_of, sum_by, unit

_QUERIES_AT_ONCE = 16_384
"""Bounds the memory that the candidate triangles take."""
_CELL_BITS = 10
"""The Z-order curve's resolution along each axis. The codes of three axes fit 32 bits."""
_LAST_CELL = 2**_CELL_BITS - 1
_GOLDEN_FRACTION = 0.618034
"""Steps of the golden ratio cover an interval evenly, however many are taken."""
_MOST_REACH = 0.999
"""Of the way from a triangle's centre to its edge, so that a scattered spot is not on the edge itself."""


def _spaced_bits() -> Array:
    """Each cell's number with two zeros between its bits, so that three of them interleave to a Morton code."""
    places = np.arange(_CELL_BITS)
    bits = (np.arange(_LAST_CELL + 1)[:, None] >> places) & 1
    return bits @ 8**places


_SPACED_BITS = _spaced_bits()


@dataclass(frozen=True)
class Spots:
    """Points on a mesh."""

    triangles: Array
    """(S,) the triangle of each."""
    shares: Array
    """(S, 3) barycentric weights."""

    @staticmethod
    def of(answer: Answer) -> "Spots":
        return Spots(answer["triangles"], answer["shares"].reshape(-1, 3))

    def take(self, rows: Array) -> "Spots":
        return Spots(self.triangles[rows], self.shares[rows])

    def joined(self, other: "Spots") -> "Spots":
        return Spots(np.concatenate([self.triangles, other.triangles]), np.concatenate([self.shares, other.shares]))

    def blend(self, corners: Array, values: Array) -> Array:
        """(S, C) interpolate the rows of (N, C) `values` that (T, 3) `corners` name."""
        rows = corners.take(self.triangles, axis=0)
        return np.einsum("sc,scd->sd", self.shares, values.take(rows, axis=0))


def nearest_on_triangles(points: Array, corners: Array) -> tuple[Array, Array]:
    """The nearest spot to each of (N, 3) points on its own triangle of (N, 3, 3) corners.

    Returns barycentric weights (N, 3), and squared distances (N,).

    A spot is the first corner plus `u * first + v * second`, and its squared distance is a quadratic in u and v. The
    candidates are that quadratic's minimum, if it lies inside the triangle, and its minimum along each edge.
    """
    first = corners[:, 1] - corners[:, 0]
    second = corners[:, 2] - corners[:, 0]
    offset = points - corners[:, 0]
    # The cost a*u*u + 2*b*u*v + c*v*v - 2*d*u - 2*e*v is the squared distance, less that from the first corner.
    a = dot(first, first)
    b = dot(first, second)
    c = dot(second, second)
    d = dot(first, offset)
    e = dot(second, offset)

    determinant = np.maximum(a * c - b * b, TINY)
    u = (c * d - b * e) / determinant
    v = (a * e - b * d) / determinant
    is_inside = (u >= 0) & (v >= 0) & (u + v <= 1)
    least_cost = np.where(is_inside, -(u * d + v * e), np.inf)

    along_first = (d / (a + TINY)).clip(0, 1)
    along_second = (e / (c + TINY)).clip(0, 1)
    along_third = ((a - b - d + e) / np.maximum(a - 2 * b + c, TINY)).clip(0, 1)
    for edge_u, edge_v in ((along_first, 0.0), (0.0, along_second), (1 - along_third, along_third)):
        cost = edge_u * (edge_u * a + 2 * (edge_v * b - d)) + edge_v * (edge_v * c - 2 * e)
        is_nearer = cost < least_cost
        u = np.where(is_nearer, edge_u, u)
        v = np.where(is_nearer, edge_v, v)
        least_cost = np.minimum(least_cost, cost)

    gaps = offset - u[:, None] * first - v[:, None] * second
    return np.stack([1 - u - v, u, v], axis=1), dot(gaps, gaps)


def area_normals(corners: Array) -> Array:
    """(T, 3) the normals of triangles with (T, 3, 3) corners, each as long as its area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def _line_crossings(corners: Array, steps: Array) -> tuple[Array, Array, Array]:
    """Where segments from the origin by (N, 3) `steps` meet their own triangles of (N, 3, 3) corners.

    Returns whether each does (N,), its barycentric weights (N, 3), and the fraction of its step (N,).

    A corner's weight is in proportion to the signed volume that the step spans with the edge across from it.
    """
    edge_planes = np.cross(np.roll(corners, -1, axis=1), np.roll(corners, 1, axis=1))
    volumes = dot(edge_planes, steps[:, None])
    total = volumes.sum(axis=1, keepdims=True)
    is_parallel = total == 0
    weights = volumes / np.where(is_parallel, -1, total)
    crossings = np.einsum("nc,ncd->nd", weights, corners)
    along = dot(crossings, steps) / (dot(steps, steps) + TINY)
    is_hit = (weights.min(axis=1) >= 0) & ~is_parallel[:, 0] & (along >= 0) & (along <= 1)
    return is_hit, weights, along


@dataclass(frozen=True, eq=False)
class Surface:
    points: Array
    """(V, 3)"""
    triangles: Array
    """(T, 3) vertices."""
    resting: "Surface | None" = None
    """The same triangles in another pose, whose search order is good enough for this one."""

    @cached_property
    def corners(self) -> Array:
        """(T, 3, 3) the three points of each triangle."""
        return self.points[self.triangles]

    @cached_property
    def areas(self) -> Array:
        """(T,)"""
        return length(area_normals(self.corners))

    @cached_property
    def normals(self) -> Array:
        """(T, 3) unit vectors."""
        return unit(area_normals(self.corners))

    @cached_property
    def vertex_normals(self) -> Array:
        """(V, 3) unit vectors, weighted by area."""
        by_corner = area_normals(self.corners).repeat(3, axis=0)
        return unit(sum_by(self.triangles.ravel(), by_corner, len(self.points)))

    @cached_property
    def fans(self) -> Groups:
        """The corners at each vertex. Corner c belongs to triangle c // 3."""
        return Groups(self.triangles.ravel(), len(self.points))

    def at(self, spots: Spots) -> Array:
        """(S, 3) the spots' positions."""
        return spots.blend(self.triangles, self.points)

    def vertices_near(self, spots: Spots) -> Array:
        """(S,) the vertex that has most weight in each spot."""
        return self.triangles[spots.triangles, spots.shares.argmax(axis=1)]

    def scatter(self, counts: Array) -> tuple[Spots, Array]:
        """Spread (T,) `counts` of spots evenly over each triangle. Also returns the area (S,) that each stands for.

        The spots go in turn to the three sectors between a triangle's centre and its edges. Within a sector they move
        outwards by equal areas, and sideways by the golden ratio, as a sunflower's seeds do. Counts should be 1, which
        gives the centre, or multiples of 3: the spots that are left over otherwise lie beyond the edge.
        """
        triangles = np.repeat(np.arange(len(counts)), counts)
        ranks = np.arange(len(triangles)) - starts_of(counts)[triangles]
        rank_in_sector = ranks // 3
        sector_count = np.maximum(counts[triangles] // 3, 1)
        reach = (np.sqrt((rank_in_sector + 0.5) / sector_count) * _MOST_REACH)[:, None]
        sideways = (0.5 + rank_in_sector * _GOLDEN_FRACTION) % 1
        on_first_edge = np.stack([sideways, 1 - sideways, np.zeros_like(sideways)], axis=1)
        in_first_sector = (1 - reach) / 3 + reach * on_first_edge
        to_own_sector = (np.arange(3) + ranks[:, None]) % 3
        weights = np.take_along_axis(in_first_sector, to_own_sector, axis=1)
        weights[counts[triangles] == 1] = 1 / 3
        area_per_spot = self.areas / np.maximum(counts, 1)
        return Spots(triangles, weights), area_per_spot[triangles]

    def walk(self, queries: Array, starts: Array, facing: Array | None = None, steps: int = 4) -> Spots:
        """Descend along the surface towards (N, 3) queries, so as not to jump to a lip or a layer nearby.

        Each walk sets out from its vertex in (N,) `starts`, and looks round at most `steps` vertices. Triangles that
        look away from its direction in (N, 3) `facing` count as further off.
        """
        answer = Kernel()(
            "walk",
            points=self.points,
            triangles=self.triangles,
            queries=queries,
            starts=starts,
            facing=() if facing is None else facing,
            steps=steps,
        )
        return Spots.of(answer)

    @cached_property
    def _z_order(self) -> Array:
        """(T,) the triangles along a Z-order curve, on which neighbours are mostly near."""
        centres = self.corners.sum(axis=1)  # three times too large, which the order does not mind
        extent = np.ptp(centres, axis=0).max() or 1
        cells = ((centres - centres.min(axis=0)) / extent * _LAST_CELL).astype(np.int64)
        morton_codes = _SPACED_BITS[cells] @ (1, 2, 4)
        return np.argsort(morton_codes, kind="stable")

    @property
    def _search_order(self) -> Array:
        return (self.resting or self)._z_order

    def within(self, queries: Array, radii: Array) -> tuple[Array, Spots, Array]:
        """Find each triangle within the (N,) radius of one of (N, 3) queries.

        Returns for each such pair the query (M,), ascending; the triangle's nearest spot; its squared distance (M,).
        """
        batches = []
        for rows, triangles in self._candidates("boxes_within", queries, radii=radii):
            weights, squares = nearest_on_triangles(queries[rows], self.points[self.triangles[triangles]])
            is_near = squares <= radii[rows] ** 2
            batches.append((rows[is_near], triangles[is_near], weights[is_near], squares[is_near]))
        return _joined_batches(batches)

    def nearest(self, queries: Array) -> Spots:
        """The nearest spot to each of (N, 3) queries, anywhere on the surface."""
        order = self._search_order
        found = Spots.of(Kernel()("nearest", points=self.points, triangles=self.triangles[order], queries=queries))
        return Spots(order[found.triangles], found.shares)

    def cast(self, origins: Array, steps: Array) -> tuple[Array, Spots, Array]:
        """Find where the segments from (N, 3) `origins` by (N, 3) `steps` cross the surface, from either side.

        Returns for each crossing the segment (M,), ascending; the spot; the fraction of the step (M,).
        """
        inverse_steps = 1 / np.where(np.abs(steps) < TINY, TINY, steps)
        batches = []
        for candidates in self._candidates("boxes_crossed", origins, inverse_steps=inverse_steps):
            rows, triangles = pairs_of(np.sort(pair_keys(*candidates)))
            is_hit, weights, along = _line_crossings(self.corners[triangles] - origins[rows, None], steps[rows])
            batches.append((rows[is_hit], triangles[is_hit], weights[is_hit], along[is_hit]))
        return _joined_batches(batches)

    def _candidates(self, search: str, queries: Array, **by_query: Array) -> Iterator[tuple[Array, Array]]:
        """Ask the kernel's tree of boxes for pairs of a query (M,) and a triangle (M,), some queries at a time."""
        order = self._search_order
        kernel = Kernel()
        for first in range(0, max(1, len(queries)), _QUERIES_AT_ONCE):
            rows = slice(first, first + _QUERIES_AT_ONCE)
            given = {name: values[rows] for name, values in by_query.items()}
            found = kernel(search, points=self.points, triangles=self.triangles[order], queries=queries[rows], **given)
            yield found["rows"] + first, order[found["triangles"]]


def _joined_batches(batches: list[tuple[Array, Array, Array, Array]]) -> tuple[Array, Spots, Array]:
    """Each batch has queries (M,), triangles (M,), barycentric weights (M, 3), and one more value (M,) for each."""
    rows, triangles, weights, values = map(np.concatenate, zip(*batches, strict=True))
    return rows, Spots(triangles, weights), values
