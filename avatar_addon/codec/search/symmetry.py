"""Find which faces and vertices mirror one another.

Faces whose centres mirror each other are seeds. The match then spreads through the topology, so it also holds
where an artist has since sculpted the two sides apart.
"""

from itertools import product

import numpy as np

from ...geometry.arrays import Array, find, least_by, length, ranges, spread, sum_by
from ...geometry.polygons import Polygons
from ...geometry.symmetry import Symmetry, reflect
from ...kernel.host import Kernel

_MOST_SAMPLED_FACES = 512
"""For choosing the plane."""
_CLOSE_GAP_CELLS = 0.02
"""A face whose image lies this far from another face counts as half a match."""
_ORIGIN_PREFERENCE = 1.02
"""A plane through the origin wins against one that fits this much better."""
_RADII_PER_SEED_GAP = 3
"""A seed's image lies within a third of its radius of the other face."""
_SEED_GAP_DECIMALS = 2
"""Seeds whose gaps differ by less of their radii are taken in the order of their faces."""
_MOST_POINTS_PER_CELL = 48
_CELL_KEY_BITS = 20


def find_symmetry(polygons: Polygons, positions: Array) -> Symmetry:
    """For (V, 3) positions. The plane is at right angles to an axis."""
    face_count = len(polygons.sizes)
    if not face_count:
        return Symmetry(0, 0.0, np.full(len(positions), -1), np.zeros(0, np.int64))
    points = positions[polygons.corners]
    centres = sum_by(polygons.faces, points, face_count) / polygons.sizes[:, None]
    radii = sum_by(polygons.faces, length(points - centres[polygons.faces]), face_count) / polygons.sizes
    grid = _Grid(centres, float(np.median(radii)) / 2 or 1.0)
    axis, plane = _best_plane(positions, grid)

    others, gaps = grid.nearest(reflect(centres, axis, plane))
    seeds = np.flatnonzero((gaps < radii / _RADII_PER_SEED_GAP) & (polygons.sizes == polygons.sizes[others]))
    relative_gaps = (gaps[seeds] / radii[seeds]).round(_SEED_GAP_DECIMALS)
    seeds = seeds[np.argsort(relative_gaps, kind="stable")]
    first_corners = polygons.starts[seeds]
    images = reflect(points[first_corners], axis, plane)
    pairs = np.column_stack([first_corners, _nearest_corners(polygons, points, others[seeds], images)])
    found = Kernel()(
        "spread_symmetry", sizes=polygons.sizes, corners=polygons.corners, vertices=len(positions), seeds=pairs
    )
    return Symmetry(axis, plane, found["vertices"], found["faces"])


def _best_plane(positions: Array, centres: "_Grid") -> tuple[int, float]:
    """An axis, and where the plane crosses it: at the origin, the bounding box's middle or the median."""
    box_middle = (positions.min(axis=0) + positions.max(axis=0)) / 2
    median = np.median(positions, axis=0)
    options = [(axis, float(plane)) for axis in range(3) for plane in (0, box_middle[axis], median[axis])]
    sample = centres.points[spread(len(centres.points), _MOST_SAMPLED_FACES)]

    def score(option: tuple[int, float]) -> float:
        axis, plane = option
        _, gaps = centres.nearest(reflect(sample, axis, plane))
        matches = float(np.sum(1 / (1 + (gaps / (_CLOSE_GAP_CELLS * centres.cell)) ** 2)))
        return matches * _ORIGIN_PREFERENCE if plane == 0 else matches

    return max(options, key=score)


def _nearest_corners(polygons: Polygons, points: Array, faces: Array, queries: Array) -> Array:
    """The corner of each of (N,) faces that is nearest to its (N, 3) query. `points` (C, 3) are the corners'."""
    sizes = polygons.sizes[faces]
    corners = ranges(polygons.starts[faces], sizes)
    owners = np.repeat(np.arange(len(faces)), sizes)
    return corners[least_by(owners, length(points[corners] - queries[owners]), len(faces))]


class _Grid:
    """Finds one of (N, 3) points near each query, among the first few in the eight cells around it."""

    def __init__(self, points: Array, cell: float) -> None:
        self.points = points
        self.cell = cell
        keys = self._keys_of(np.floor(points / cell))
        self._order = np.argsort(keys, kind="stable")
        self._keys, self._starts, self._sizes = np.unique(keys[self._order], return_index=True, return_counts=True)

    @staticmethod
    def _keys_of(cells: Array) -> Array:
        """One integer for each of (N, 3) cells. Cells that are very far apart may share one."""
        place_values = np.array([1 << 2 * _CELL_KEY_BITS, 1 << _CELL_KEY_BITS, 1], np.int64)
        return (cells % 2**_CELL_KEY_BITS).astype(np.int64) @ place_values

    def nearest(self, queries: Array) -> tuple[Array, Array]:
        """For (Q, 3) queries, each one's point and its distance, which is infinite if none is near."""
        best = np.zeros(len(queries), np.int64)
        gaps = np.full(len(queries), np.inf)
        for shift in product((-0.5, 0.5), repeat=3):
            cells = find(self._keys, self._keys_of(np.floor(queries / self.cell + shift)))
            rows = np.flatnonzero(cells >= 0)
            for rank in range(_MOST_POINTS_PER_CELL):
                rows = rows[self._sizes[cells[rows]] > rank]
                if not len(rows):
                    break
                found = self._order[self._starts[cells[rows]] + rank]
                distances = length(self.points[found] - queries[rows])
                is_closer = distances < gaps[rows]
                best[rows[is_closer]] = found[is_closer]
                gaps[rows[is_closer]] = distances[is_closer]
        return best, gaps
