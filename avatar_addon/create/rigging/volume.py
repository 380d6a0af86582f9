"""The solid that a heap of triangles stands for, as voxels. Holes, inner faces and separate pieces do no harm.

The triangles are sampled into a shell of cells, and what the shell encloses along the axes is filled. Limbs are found
as in a Reeb graph: the level sets of the distance from a source fall into rings, and the rings form a tree.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.arrays import TINY, Array, Groups, components, least_by, length, ranges, spread_along, sum_by

_MARGIN_CELLS = 3
"""Empty cells round the solid, so that neighbours can be looked up and `dilated` does not wrap around."""
_SAMPLE_SPACING_CELLS = 0.7
"""Under one cell, so that the shell has no holes."""
_LAYER_DEPTH_CELLS = 0.85
"""What one round of erosion takes off. It is under one cell where the surface is slanted."""
_RING_THICKNESS_CELLS = 2
_SEEDED_PART = (0.04, 0.96)
"""Of a bone. Its ends are shared with its neighbours."""
_LEAST_BRANCH_RINGS = 3
_NEIGHBOUR_OFFSETS = np.array([cell for cell in np.ndindex(3, 3, 3) if cell > (1, 1, 1) and 1 in cell]) - 1
"""(9, 3) to the cells that share a face or an edge; one of each opposite pair."""


def sample_triangles(corners: Array, spacing: float) -> Array:
    """(N, 3) points about `spacing` apart on (T, 3, 3) triangles, in rows along each one's longest side."""
    sides = length(corners - np.roll(corners, -1, axis=1))
    longest_first = (sides.argmax(axis=1)[:, None] + np.arange(3)) % 3
    a, b, apex = np.take_along_axis(corners, longest_first[..., None], axis=1).swapaxes(0, 1)
    altitudes = length(np.cross(b - a, apex - a)) / (sides.max(axis=1) + TINY)

    triangles, rises = _subdivide(altitudes, spacing)
    starts = a[triangles] + (apex - a)[triangles] * rises[:, None]
    ends = b[triangles] + (apex - b)[triangles] * rises[:, None]

    rows, along = _subdivide(length(ends - starts), spacing)
    return starts[rows] + (ends - starts)[rows] * along[:, None]


def _subdivide(lengths: Array, spacing: float) -> tuple[Array, Array]:
    """Even samples on segments of (S,) lengths: (N,) each one's segment, and (N,) its place there from 0 to 1."""
    counts = np.ceil(lengths / spacing).astype(np.int64) + 1
    segments = np.repeat(np.arange(len(counts)), counts)
    ranks = ranges(np.zeros_like(counts), counts)
    return segments, ranks / np.repeat((counts - 1).clip(1), counts)


def dilated(cells: Array) -> Array:
    """An (X, Y, Z) mask, with the cells that share a face with it."""
    shifted = [np.roll(cells, step, axis) for axis in range(3) for step in (1, -1)]
    return np.logical_or.reduce([cells, *shifted])


def _enclosed_along(shell: Array, axis: int) -> Array:
    """(X, Y, Z) the cells that have some of the shell on both sides of them."""
    after_first = np.logical_or.accumulate(shell, axis)
    before_last = np.flip(np.logical_or.accumulate(np.flip(shell, axis), axis), axis)
    return after_first & before_last


@dataclass(frozen=True, eq=False)
class Branch:
    """A limb or a finger, from where it leaves the rest to its tip."""

    line: Array
    """(R, 3) the middles of its rings."""
    radii: Array
    """(R,) of its rings."""
    voxels: Array
    """Indices into the volume's `points`, ring by ring."""
    spreads: Array
    """(R,) the RMS distance of each ring's voxels from its middle."""
    counts: Array
    """(R,) of each ring's voxels."""

    def from_ring(self, start: int) -> "Branch":
        voxels = self.voxels[self.counts[:start].sum() :]
        return Branch(self.line[start:], self.radii[start:], voxels, self.spreads[start:], self.counts[start:])

    @property
    def length(self) -> float:
        return float(length(np.diff(self.line, axis=0)).sum())


@dataclass(frozen=True, eq=False)
class Volume:
    """A grid, whose N filled cells are its voxels. Lengths are in the units of the triangles."""

    cells: Array
    """(X, Y, Z) a mask, with an empty margin."""
    origin: Array
    """(3,) the middle of the first cell."""
    step: float
    """The side of a cell."""

    @staticmethod
    def of(corners: Array, step: float, *, is_closed: bool = False) -> "Volume":
        """Voxelise (T, 3, 3) triangles.

        A cell is inside if the surface encloses it along y and along one more axis; with `is_closed`, along all three.
        """
        points = sample_triangles(corners, _SAMPLE_SPACING_CELLS * step)
        origin = points.min(axis=0) - _MARGIN_CELLS * step
        places = ((points - origin) / step).round().astype(np.int64)
        shell = np.zeros(places.max(axis=0) + _MARGIN_CELLS + 1, bool)
        shell[tuple(places.T)] = True
        along_x, along_y, along_z = (_enclosed_along(shell, axis) for axis in range(3))
        across = along_x & along_z if is_closed else along_x | along_z
        return Volume(along_y & across, origin, step)

    @property
    def ring_thickness(self) -> float:
        return _RING_THICKNESS_CELLS * self.step

    @cached_property
    def places(self) -> Array:
        """(N, 3) each voxel's cell."""
        return np.argwhere(self.cells)

    @cached_property
    def points(self) -> Array:
        """(N, 3) each voxel's middle."""
        return self.origin + self.step * self.places

    @cached_property
    def numbers(self) -> Array:
        """(X, Y, Z) each cell's place among `points`, or -1."""
        numbers = np.full(self.cells.shape, -1)
        numbers[self.cells] = np.arange(len(self.places))
        return numbers

    @cached_property
    def depths(self) -> Array:
        """(N,) about how far inside each voxel is, by the rounds of erosion that it survives."""
        layers = np.zeros(len(self.places))
        inner = self.cells
        while inner.any():
            layers = layers + inner[self.cells]
            inner = ~dilated(~inner)
        return _LAYER_DEPTH_CELLS * self.step * layers

    @cached_property
    def edges(self) -> Array:
        """(E, 2) voxels that share a face or an edge; and a bridge from each loose piece to the rest."""
        neighbours = np.stack([self.numbers[tuple((self.places + offset).T)] for offset in _NEIGHBOUR_OFFSETS])
        exists = neighbours >= 0
        edges = np.column_stack([np.nonzero(exists)[1], neighbours[exists]])
        while True:
            labels = components(len(self.places), *edges.T)
            pieces = np.unique(labels)
            if len(pieces) <= 1:
                return edges
            edges = np.vstack([edges, self._bridges(labels, pieces)])

    def _bridges(self, labels: Array, pieces: Array) -> Array:
        """(E, 2) from the largest piece to those nearest to it. Others wait, since they may hang from these."""
        gaps, nearest = self._nearest_in(labels == np.bincount(labels).argmax())
        ends = least_by(labels, gaps, len(labels))[pieces]
        is_close = (gaps[ends] > 0) & (gaps[ends] <= _longest_bridge(gaps[gaps > 0].min()))
        return np.column_stack([ends[is_close], nearest[ends[is_close]]])

    def _nearest_in(self, chosen: Array) -> tuple[Array, Array]:
        """For an (N,) mask: (N,) how many steps each voxel is from a chosen one, and (N,) that one.

        The chosen voxels spread through the grid, and stop when no bridge could be that long.
        """
        owners = np.where(np.append(chosen, False)[self.numbers], self.numbers, -1).astype(np.int32)
        unreached = 3 * max(self.cells.shape)
        gaps = np.where(chosen, 0, unreached)
        for count in range(1, unreached):
            for axis in range(3):
                slices = np.moveaxis(owners, axis, 0)
                for target, source in ((slices[:-1], slices[1:]), (slices[1:], slices[:-1])):
                    target[...] = np.where(target < 0, source, target)
            reached = owners[self.cells] >= 0
            gaps = np.where(reached, np.minimum(gaps, count), gaps)
            if reached.all() or count > _longest_bridge(gaps[~chosen].min()):
                break
        return gaps, owners[self.cells]

    def distances(self, starts: Array) -> tuple[Array, Array]:
        """From the voxels whose (N,) start is finite: (N,) distances through the solid, and (N,) the nearest one."""
        first, second = self.points[self.edges.T]
        return spread_along(self.edges, length(first - second), starts)

    def voxels_at(self, points: Array) -> Array:
        """(P,) the voxel at each of (P, 3) points, or -1."""
        places = ((points - self.origin) / self.step).round().astype(np.int64)
        places = places.clip(0, np.array(self.cells.shape) - 1)
        return self.numbers[tuple(places.T)]

    def voxels_along(self, head: Array, tail: Array) -> Array:
        """Those that a bone with these (3,) ends passes through, or else the one nearest to its middle."""
        shares = np.linspace(*_SEEDED_PART, 2 + int(length(tail - head) / self.step))
        samples = head + np.outer(shares, tail - head)
        voxels = self.voxels_at(samples)
        if (voxels >= 0).any():
            return voxels[voxels >= 0]
        return np.atleast_1d(length(self.points - samples.mean(axis=0)).argmin())

    def without(self, voxels: Array) -> "Volume":
        cells = self.cells.copy()
        cells[tuple(self.places[voxels].T)] = False
        return Volume(cells, self.origin, self.step)

    def branches(self, source: Array) -> list[Branch]:
        """The tree of rings that grows from the voxels of an (N,) mask. At each fork the longest way goes on."""
        distances, _ = self.distances(np.where(source, 0, np.inf))
        levels = (distances / self.ring_thickness).astype(np.int64)
        rings, parents = self._ring_tree(levels)
        count = len(parents)
        weights = self.depths[:, None]
        middles = sum_by(rings, self.points * weights, count) / sum_by(rings, weights, count)
        radii = self.step * np.sqrt(np.bincount(rings) / (_RING_THICKNESS_CELLS * np.pi))
        spreads = np.sqrt(np.bincount(rings, length(self.points - middles[rings]) ** 2) / np.bincount(rings))
        ring_levels = np.zeros(count, np.int64)
        ring_levels[rings] = levels

        members = Groups(rings, count)
        is_taken = np.zeros(count, bool)
        found = []
        for ring in np.argsort(-ring_levels, kind="stable").tolist():
            from_tip = []
            while ring >= 0 and not is_taken[ring]:
                from_tip.append(ring)
                is_taken[ring] = True
                ring = parents[ring]
            if len(from_tip) >= _LEAST_BRANCH_RINGS:
                path = np.array(from_tip[::-1])
                _, voxels = members.gather(path)
                found.append(Branch(middles[path], radii[path], voxels, spreads[path], members.sizes[path]))
        return found

    def _ring_tree(self, levels: Array) -> tuple[Array, Array]:
        """From (N,) levels: (N,) each voxel's ring, and (R,) the largest lower ring that each touches, or -1."""
        first, second = self.edges.T
        is_level = levels[first] == levels[second]
        labels = components(len(levels), first[is_level], second[is_level])
        _, rings = np.unique(labels, return_inverse=True)
        sizes = np.bincount(rings)
        rising = np.where(levels[first] < levels[second], [first, second], [second, first])
        lower, upper = rising[:, ~is_level]
        links = least_by(rings[upper], -sizes[rings[lower]], len(sizes))
        padded = np.append(lower, 0)  # so that -1 can be looked up, even with no links
        return rings, np.where(links >= 0, rings[padded[links]], -1)


def _longest_bridge(shortest: int) -> int:
    """In cells: the gaps that count as about as narrow as the narrowest."""
    return 2 * shortest + 2
