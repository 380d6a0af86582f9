"""Pair triangles into quads. Most triangle meshes were modelled in quads, whose regularity is cheap to code.

Only the encoder pairs. The stream says where to cut each quad again, so the triangles come back as they were.
"""

import numpy as np

from ...geometry.arrays import Array, dot, ranges, starts_of, unit
from ...geometry.polygons import Polygons
from ...kernel.host import Kernel

_WORST_SKEW = 3.2
"""A quad that is further from a flat rectangle stays two triangles."""
_SKEW_DECIMALS = 4
"""Quads that differ by less are taken in the order of their faces."""
_CONSECUTIVE_BONUS = 1.0
"""Taken off the skew of two triangles that follow each other, in a mesh where most pairs do."""


def pair_triangles(polygons: Polygons, positions: Array, labels: list[Array]) -> tuple[Array, Array, Array]:
    """Returns the old corner of each new corner, the new sizes, and which new faces are pairs.

    Triangles pair only where every (C,) array in `labels` agrees across their edge. A pair is cut from corner 0
    to corner 2. `positions` are (V, 3).
    """
    quads = _possible_quads(polygons, labels)
    skews = _skews(positions[polygons.corners[quads]]).round(_SKEW_DECIMALS)
    first = polygons.faces[quads[:, 0]]
    second = polygons.faces[quads[:, 2]]
    face_count = len(polygons.sizes)
    chosen = _match(first, second, skews, face_count)
    is_consecutive = np.abs(first - second) == 1  # exporters write a quad's two halves one after the other
    if len(chosen) and is_consecutive[chosen].mean() > 0.5:
        chosen = _match(first, second, np.where(is_consecutive, skews - _CONSECUTIVE_BONUS, skews), face_count)

    is_single = np.ones(face_count, bool)
    is_single[first[chosen]] = False
    is_single[second[chosen]] = False
    singles = np.flatnonzero(is_single)
    corners = np.concatenate([ranges(polygons.starts[singles], polygons.sizes[singles]), quads[chosen].ravel()])
    sizes = np.concatenate([polygons.sizes[singles], np.full(len(chosen), 4)])
    # A pair takes the place of its first triangle.
    order = np.argsort(np.concatenate([singles, first[chosen]]))
    ordered_corners = corners[ranges(starts_of(sizes)[order], sizes[order])]
    return ordered_corners, sizes[order], order >= len(singles)


def _possible_quads(polygons: Polygons, labels: list[Array]) -> Array:
    """(Q, 4) corners, for each edge between two triangles that may pair. Corners 0 and 2 are its half-edges."""
    following = polygons.following
    preceding = polygons.preceding
    opposite = polygons.opposite
    in_triangle = polygons.sizes[polygons.faces] == 3
    here = np.flatnonzero((opposite > np.arange(len(opposite))) & in_triangle & in_triangle[opposite])
    there = opposite[here]
    may_pair = polygons.corners[preceding[here]] != polygons.corners[preceding[there]]
    for label in labels:
        may_pair &= (label[here] == label[following[there]]) & (label[following[here]] == label[there])
    return np.stack([here, preceding[there], there, preceding[here]], axis=1)[may_pair]


def _skews(points: Array) -> Array:
    """(Q,) how far (Q, 4, 3) quads are from flat rectangles: the cosines of their corners, plus their fold."""
    sides = unit(np.roll(points, -1, axis=1) - points)
    cosines = np.abs(dot(sides, np.roll(sides, 1, axis=1))).sum(axis=1)
    first_normals = unit(np.cross(sides[:, 0], sides[:, 1]))
    second_normals = unit(np.cross(sides[:, 2], sides[:, 3]))
    return cosines + (1 - dot(first_normals, second_normals))


def _match(first: Array, second: Array, costs: Array, face_count: int) -> Array:
    """The chosen ones, ascending, of (Q,) links between these faces."""
    usable = np.flatnonzero(costs < _WORST_SKEW)
    usable = usable[np.argsort(costs[usable], kind="stable")]
    ends = np.column_stack([first[usable], second[usable]])
    found = Kernel()("match_triangles", faces=face_count, ends=ends, costs=costs[usable], worst=_WORST_SKEW)
    chosen = usable[found["partners"][ends[:, 0]] == ends[:, 1]]
    _, cheapest = np.unique(first[chosen], return_index=True)  # two triangles may share several edges
    return np.sort(chosen[cheapest])
