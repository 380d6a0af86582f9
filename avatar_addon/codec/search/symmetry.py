"""Find which faces and vertices mirror one another.

Faces whose centres mirror each other are seeds. The match then spreads through the topology, so it also holds
where an artist has since sculpted the two sides apart.
"""

from itertools import product

import numpy as np

from ...geometry.arrays import Array, find, least_by, length, spread, sum_by
from ...geometry.polygons import Polygons
from ...geometry.symmetry import Symmetry, reflect
from ...kernel.host import Kernel


def find_symmetry(polygons: Polygons, positions: Array) -> Symmetry:
    if not len(polygons.sizes):
        return Symmetry(0, 0.0, np.full(len(positions), -1), np.zeros(0, np.int64))
    points = positions[polygons.corners]
    centres = sum_by(polygons.faces, points, len(polygons.sizes)) / polygons.sizes[:, None]
    radii = sum_by(polygons.faces, length(points - centres[polygons.faces]), len(centres)) / polygons.sizes
    cell, sample = float(np.median(radii)) / 2 or 1.0, spread(len(centres), 512)
    middles = (positions.min(axis=0) + positions.max(axis=0)) / 2, np.median(positions, axis=0)
    planes = [(axis, float(plane)) for axis in range(3) for plane in (0, *(middle[axis] for middle in middles))]
    grid = _Grid(centres, cell)

    def likeness(option: tuple[int, float]) -> float:
        gaps = grid.nearest(reflect(centres[sample], *option))[1]
        return float(np.sum(1 / (1 + (gaps / (0.02 * cell)) ** 2))) * (1.02 if option[1] == 0 else 1)

    axis, plane = max(planes, key=likeness)
    others, gaps = grid.nearest(reflect(centres, axis, plane))
    seeds = np.flatnonzero((gaps < radii / 3) & (polygons.sizes == polygons.sizes[others]))
    seeds = seeds[np.argsort((gaps[seeds] / radii[seeds]).round(2), kind="stable")]
    images = reflect(points[polygons.starts[seeds]], axis, plane)
    sizes = polygons.sizes[seeds]
    owners = np.repeat(np.arange(len(seeds)), sizes)
    options = np.repeat(polygons.starts[others[seeds]] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    matches = options[least_by(owners, length(points[options] - images[owners]), len(seeds))]
    pairs = np.column_stack([polygons.starts[seeds], matches])
    found = Kernel()(
        "spread_symmetry", sizes=polygons.sizes, corners=polygons.corners, vertices=len(positions), seeds=pairs
    )
    return Symmetry(axis, plane, found["vertices"], found["faces"])


class _Grid:
    """Finds a point near each query, among the first few in the eight cells around it."""

    def __init__(self, points: Array, cell: float) -> None:
        self.points, self.cell = points, cell
        keys = self._keys(np.floor(points / cell))
        self.order = np.argsort(keys, kind="stable")
        self.keys, self.starts, self.sizes = np.unique(keys[self.order], return_index=True, return_counts=True)

    @staticmethod
    def _keys(cells: Array) -> Array:
        return (cells % 2**20).astype(np.int64) @ np.array([1 << 40, 1 << 20, 1])

    def nearest(self, queries: Array) -> tuple[Array, Array]:
        best, gaps = np.zeros(len(queries), np.int64), np.full(len(queries), np.inf)
        for shift in product((-0.5, 0.5), repeat=3):
            cells = find(self.keys, self._keys(np.floor(queries / self.cell + shift)))
            rows = np.flatnonzero(cells >= 0)
            for rank in range(48):
                rows = rows[self.sizes[cells[rows]] > rank]
                if not len(rows):
                    break
                found = self.order[self.starts[cells[rows]] + rank]
                distances = length(self.points[found] - queries[rows])
                closer = distances < gaps[rows]
                best[rows[closer]], gaps[rows[closer]] = found[closer], distances[closer]
        return best, gaps
