"""The solid that a heap of triangles stands for, as voxels. Holes, inner faces and separate pieces do no harm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.arrays import Array, Groups, components, least_by, length, ranges, spread_along, sum_by

_MARGIN = 3
_STEPS = np.array([step for step in np.ndindex(3, 3, 3) if step > (1, 1, 1) and step.count(1) > 0]) - 1


def scattered(corners: Array, spacing: float) -> Array:
    """(N, 3) points on (T, 3, 3) triangles, about so far apart: in rows that run along each one's longest side."""
    sides = length(corners - np.roll(corners, -1, axis=1))
    order = (sides.argmax(axis=1)[:, None] + np.arange(3)) % 3
    a, b, c = np.take_along_axis(corners, order[..., None], axis=1).swapaxes(0, 1)
    rows = np.ceil(length(np.cross(b - a, c - a)) / (sides.max(axis=1) + 1e-30) / spacing).astype(np.int64) + 1
    owners, rises = np.repeat(np.arange(len(rows)), rows), ranges(0 * rows, rows) / np.repeat((rows - 1).clip(1), rows)
    starts, ends = (each[owners] + (c - each)[owners] * rises[:, None] for each in (a, b))
    counts = np.ceil(length(ends - starts) / spacing).astype(np.int64) + 1
    lines, along = (
        np.repeat(np.arange(len(counts)), counts),
        ranges(0 * counts, counts) / np.repeat((counts - 1).clip(1), counts),
    )
    return starts[lines] + (ends - starts)[lines] * along[:, None]


def grown(cells: Array) -> Array:
    return np.logical_or.reduce([cells, *(np.roll(cells, step, axis) for axis in range(3) for step in (1, -1))])


@dataclass(frozen=True, eq=False)
class Branch:
    """A limb or a finger, from where it leaves the rest to its tip."""

    line: Array
    """(N, 3) the middles of its rings."""
    radii: Array
    voxels: Array

    @property
    def length(self) -> float:
        return float(length(np.diff(self.line, axis=0)).sum())


@dataclass(frozen=True, eq=False)
class Volume:
    cells: Array
    """(X, Y, Z) a mask, with an empty margin."""
    origin: Array
    step: float

    @staticmethod
    def of(corners: Array, step: float, *, is_closed: bool = False) -> "Volume":
        """A cell is inside if it has surface before and behind it, and on both sides along one more axis, or both."""
        points = scattered(corners, 0.7 * step)
        origin = points.min(axis=0) - _MARGIN * step
        places = ((points - origin) / step).round().astype(np.int64)
        shell = np.zeros(places.max(axis=0) + _MARGIN + 1, bool)
        shell[tuple(places.T)] = True
        between = [
            np.logical_or.accumulate(shell, axis) & np.flip(np.logical_or.accumulate(np.flip(shell, axis), axis), axis)
            for axis in range(3)
        ]
        return Volume(between[1] & (between[0] & between[2] if is_closed else between[0] | between[2]), origin, step)

    @cached_property
    def places(self) -> Array:
        return np.argwhere(self.cells)

    @cached_property
    def points(self) -> Array:
        return self.origin + self.step * self.places

    @cached_property
    def numbers(self) -> Array:
        """(X, Y, Z) each cell's place among `points`, or -1."""
        numbers = np.full(self.cells.shape, -1)
        numbers[self.cells] = np.arange(len(self.places))
        return numbers

    @cached_property
    def depths(self) -> Array:
        """(N,) about how far inside each voxel is."""
        depths, inner = np.zeros(len(self.places)), self.cells
        while inner.any():
            depths, inner = depths + inner[self.cells], ~grown(~inner)
        return 0.85 * self.step * depths

    @cached_property
    def edges(self) -> Array:
        """(E, 2) voxels that share a face or an edge; and a bridge from each loose piece to the rest."""
        others = np.stack([self.numbers[tuple((self.places + step).T)] for step in _STEPS])
        edges = np.column_stack([np.nonzero(others >= 0)[1], others[others >= 0]])
        while len(pieces := np.unique(labels := components(len(self.places), *edges.T))) > 1:
            gaps, nearest = self._nearest_in(labels == np.bincount(labels).argmax())
            ends = least_by(labels, gaps, len(labels))[pieces]
            close = ends[(gaps[ends] > 0) & (gaps[ends] <= 2 * gaps[gaps > 0].min() + 2)]
            edges = np.vstack([edges, np.column_stack([close, nearest[close]])])
        return edges

    def _nearest_in(self, chosen: Array) -> tuple[Array, Array]:
        """(N,) for each voxel: how many steps it is to a chosen one, and that one."""
        owners = np.where(np.append(chosen, False)[self.numbers], self.numbers, -1).astype(np.int32)
        gaps = np.where(chosen, 0, max(self.cells.shape) * 3)
        for count in range(1, 3 * max(self.cells.shape)):
            for axis, step in np.ndindex(3, 2):
                ahead, behind = (
                    np.moveaxis(owners, axis, 0)[part] for part in (np.s_[1:], np.s_[:-1])[:: 2 * step - 1]
                )
                ahead[...] = np.where(ahead < 0, behind, ahead)
            reached = owners[self.cells] >= 0
            gaps = np.where(reached, np.minimum(gaps, count), gaps)
            if reached.all() or count > 2 * gaps[~chosen].min() + 2:
                break
        return gaps, owners[self.cells]

    def distances(self, starts: Array) -> tuple[Array, Array]:
        """Through the solid, from the voxels whose (N,) start is finite; and which of those is nearest."""
        return spread_along(self.edges, length(np.subtract(*self.points[self.edges.T])), starts)

    def voxels_at(self, points: Array) -> Array:
        """(N,) the voxel at each point, or -1."""
        places = ((points - self.origin) / self.step).round().astype(np.int64).clip(0, np.array(self.cells.shape) - 1)
        return self.numbers[tuple(places.T)]

    def branches(self, source: Array) -> list[Branch]:
        """Rings at one distance from the (N,) `source` voxels form a tree, whose longest way goes on at each fork."""
        distances = self.distances(np.where(source, 0, np.inf))[0]
        levels = (distances / (2 * self.step)).astype(np.int64)
        first, second = self.edges.T
        level = levels[first] == levels[second]
        rings = np.unique(components(len(levels), first[level], second[level]), return_inverse=True)[1]
        count, sizes = rings.max() + 1, np.bincount(rings)
        weights = self.depths[:, None]
        middles = sum_by(rings, self.points * weights, count) / sum_by(rings, weights, count)
        lower, upper = np.where(levels[first] < levels[second], [first, second], [second, first])[:, ~level]
        links = least_by(rings[upper], -sizes[rings[lower]], count)
        parents, ring_levels = np.where(links >= 0, rings[np.append(lower, 0)[links]], -1), np.zeros(count, np.int64)
        ring_levels[rings] = levels
        members, free, found = Groups(rings, count), np.ones(count + 1, bool), []
        free[-1] = False
        for tip in np.argsort(-ring_levels, kind="stable").tolist():
            path = []
            while free[tip]:
                path.append(tip)
                free[tip], tip = False, parents[tip]
            if len(path) > 2:
                own = np.array(path[::-1])
                found.append(
                    Branch(middles[own], self.step * np.sqrt(sizes[own] / (2 * np.pi)), members.gather(own)[1])
                )
        return found
