"""The nearest points on a triangle mesh, for many queries at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kernel.host import Answer, Kernel
from .arrays import Array, Groups, dot, length, pair_keys, pairs_of, starts_of, sum_by, unit

_QUERIES_AT_ONCE = 16_384
_SPACED_BITS = (np.arange(1024)[:, None] >> np.arange(10) & 1) @ 8 ** np.arange(10)


@dataclass(frozen=True)
class Spots:
    """Points on a mesh."""

    triangles: Array
    """(S,)"""
    shares: Array
    """(S, 3) barycentric."""

    @staticmethod
    def of(answer: Answer) -> "Spots":
        return Spots(answer["triangles"], answer["shares"].reshape(-1, 3))

    def take(self, rows: Array) -> "Spots":
        return Spots(self.triangles[rows], self.shares[rows])

    def joined(self, other: "Spots") -> "Spots":
        return Spots(np.concatenate([self.triangles, other.triangles]), np.concatenate([self.shares, other.shares]))

    def blend(self, corners: Array, values: Array) -> Array:
        """(S, C) interpolate the rows of `values` that (T, 3) `corners` name."""
        return np.einsum("sc,scd->sd", self.shares, values.take(corners.take(self.triangles, axis=0), axis=0))


def nearest_on_triangles(points: Array, corners: Array) -> tuple[Array, Array]:
    """For (N, 3) points and their own (N, 3, 3) triangles: barycentric shares, and squared distances."""
    first, second, spoke = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], points - corners[:, 0]
    a, b, c, d, e = dot(first, first), dot(first, second), dot(second, second), dot(first, spoke), dot(second, spoke)
    area = np.maximum(a * c - b * b, 1e-30)
    u, v = (c * d - b * e) / area, (a * e - b * d) / area
    best = np.where((u >= 0) & (v >= 0) & (u + v <= 1), -(u * d + v * e), np.inf)
    across = ((a - b - d + e) / np.maximum(a - 2 * b + c, 1e-30)).clip(0, 1)
    for s, t in (((d / (a + 1e-30)).clip(0, 1), 0.0), (0.0, (e / (c + 1e-30)).clip(0, 1)), (1 - across, across)):
        cost = s * (s * a + 2 * (t * b - d)) + t * (t * c - 2 * e)
        better = cost < best
        u, v, best = np.where(better, s, u), np.where(better, t, v), np.minimum(best, cost)
    gaps = spoke - u[:, None] * first - v[:, None] * second
    return np.stack([1 - u - v, u, v], axis=1), dot(gaps, gaps)


def area_normals(corners: Array) -> Array:
    """Of (T, 3, 3) triangles; each as long as its area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


@dataclass(frozen=True, eq=False)
class Surface:
    points: Array
    triangles: Array
    resting: "Surface | None" = None
    """The same triangles in another pose, whose search order is good enough for this one."""

    @cached_property
    def corners(self) -> Array:
        return self.points[self.triangles]

    @cached_property
    def areas(self) -> Array:
        return length(area_normals(self.corners))

    @cached_property
    def normals(self) -> Array:
        return unit(area_normals(self.corners))

    @cached_property
    def vertex_normals(self) -> Array:
        return unit(sum_by(self.triangles.ravel(), area_normals(self.corners).repeat(3, axis=0), len(self.points)))

    @cached_property
    def fans(self) -> Groups:
        return Groups(self.triangles.ravel(), len(self.points))

    def at(self, spots: Spots) -> Array:
        return spots.blend(self.triangles, self.points)

    def vertices_near(self, spots: Spots) -> Array:
        return self.triangles[spots.triangles, spots.shares.argmax(axis=1)]

    def scatter(self, counts: Array) -> tuple[Spots, Array]:
        """So many well-spread spots on each triangle, and the area that each stands for."""
        triangles = np.repeat(np.arange(len(counts)), counts)
        ranks = np.arange(len(triangles)) - starts_of(counts)[triangles]
        sector, size = ranks // 3, np.maximum(counts[triangles] // 3, 1)
        reach, turn = np.sqrt((sector + 0.5) / size) * 0.999, (0.5 + sector * 0.618034) % 1
        shares = (1 - reach[:, None]) / 3 + reach[:, None] * np.stack([turn, 1 - turn, 0 * turn], axis=1)
        shares = np.take_along_axis(shares, (np.arange(3) + ranks[:, None]) % 3, axis=1)
        shares[counts[triangles] == 1] = 1 / 3
        return Spots(triangles, shares), (self.areas / np.maximum(counts, 1))[triangles]

    def walk(self, queries: Array, starts: Array, facing: Array | None = None, steps: int = 4) -> Spots:
        """Descend along the surface from a vertex for each query, so as not to jump to a lip or a layer nearby.

        Triangles that look away from `facing` count as further off.
        """
        given = {"queries": queries, "starts": starts, "facing": () if facing is None else facing, "steps": steps}
        return Spots.of(Kernel()("walk", points=self.points, triangles=self.triangles, **given))

    @cached_property
    def _order(self) -> Array:
        """The triangles along a Z-order curve, on which neighbours are mostly near."""
        centres = self.corners.sum(axis=1)
        cells = ((centres - centres.min(axis=0)) / (np.ptp(centres, axis=0).max() or 1) * 1023).astype(np.int64)
        return np.argsort(_SPACED_BITS[cells] @ (1, 2, 4), kind="stable")

    def within(self, queries: Array, radii: Array) -> tuple[Array, Spots, Array]:
        """Each triangle within a query's radius: the query, ascending; the nearest spot; its squared distance."""
        found = []
        for rows, triangles in self._candidates("boxes_within", queries, radii=radii):
            shares, squares = nearest_on_triangles(queries[rows], self.points[self.triangles[triangles]])
            near = squares <= radii[rows] ** 2
            found.append((rows[near], triangles[near], shares[near], squares[near]))
        rows, triangles, shares, squares = map(np.concatenate, zip(*found, strict=True))
        return rows, Spots(triangles, shares), squares

    def nearest(self, queries: Array) -> Spots:
        """Anywhere on the surface."""
        order = (self.resting or self)._order
        found = Spots.of(Kernel()("nearest", points=self.points, triangles=self.triangles[order], queries=queries))
        return Spots(order[found.triangles], found.shares)

    def cast(self, origins: Array, steps: Array) -> tuple[Array, Spots, Array]:
        """Each crossing of segments from (N, 3) `origins` by `steps`: the segment, the spot, and how far along."""
        found = []
        inverse_steps = 1 / np.where(np.abs(steps) < 1e-30, 1e-30, steps)
        for candidates in self._candidates("boxes_crossed", origins, inverse_steps=inverse_steps):
            rows, triangles = pairs_of(np.sort(pair_keys(*candidates)))
            corners = self.corners[triangles] - origins[rows, None]
            volumes = dot(np.cross(np.roll(corners, -1, axis=1), np.roll(corners, 1, axis=1)), steps[rows, None])
            shares = volumes / np.where((total := volumes.sum(axis=1, keepdims=True)) == 0, -1, total)
            along = dot(np.einsum("nc,ncd->nd", shares, corners), steps[rows]) / (dot(steps, steps)[rows] + 1e-30)
            hit = (shares.min(axis=1) >= 0) & (total[:, 0] != 0) & (along >= 0) & (along <= 1)
            found.append((rows[hit], triangles[hit], shares[hit], along[hit]))
        rows, triangles, shares, along = map(np.concatenate, zip(*found, strict=True))
        return rows, Spots(triangles, shares), along

    def _candidates(self, search: str, queries: Array, **by_query: Array) -> Iterator[tuple[Array, Array]]:
        """Ask the kernel's tree of boxes for pairs of a query and a triangle, some queries at a time."""
        order = (self.resting or self)._order
        kernel = Kernel()
        for first in range(0, max(1, len(queries)), _QUERIES_AT_ONCE):
            rows = slice(first, first + _QUERIES_AT_ONCE)
            given = {name: values[rows] for name, values in by_query.items()}
            found = kernel(search, points=self.points, triangles=self.triangles[order], queries=queries[rows], **given)
            yield found["rows"] + first, order[found["triangles"]]
