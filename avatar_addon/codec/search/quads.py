"""Pair triangles into quads. Most triangle meshes were modelled in quads, whose regularity is cheap to code.

Only the encoder pairs. The stream says where to cut each quad again, so the triangles come back as they were.
"""

import numpy as np

from ...geometry.arrays import Array, dot, ranges, unit
from ...geometry.polygons import Polygons
from ...kernel.host import Kernel

_WORST_SKEW = 3.2
_NEIGHBOUR_BONUS = 1.0


def pair_triangles(polygons: Polygons, positions: Array, labels: list[Array]) -> tuple[Array, Array, Array]:
    """Returns the old corner of each new corner, the new sizes, and which new faces are pairs.

    Triangles pair only where every (C,) array in `labels` agrees across their edge. A pair is cut from corner 0
    to corner 2.
    """
    faces, ahead, behind, across = polygons.faces, polygons.following, polygons.preceding, polygons.opposite
    is_triangle = polygons.sizes[faces] == 3
    here = np.flatnonzero((across > np.arange(len(across))) & is_triangle & is_triangle[across])
    there = across[here]
    fit = polygons.corners[behind[here]] != polygons.corners[behind[there]]
    for label in labels:
        fit &= (label[here] == label[ahead[there]]) & (label[ahead[here]] == label[there])
    here, there = here[fit], there[fit]
    quads = np.stack([here, behind[there], there, behind[here]], axis=1)
    sides = unit(np.roll(positions[polygons.corners[quads]], -1, axis=1) - positions[polygons.corners[quads]])
    skew = np.abs(dot(sides, np.roll(sides, 1, axis=1))).sum(axis=1)
    skew += 1 - dot(unit(np.cross(sides[:, 0], sides[:, 1])), unit(np.cross(sides[:, 2], sides[:, 3])))
    first, second = faces[here], faces[there]
    side_by_side = np.abs(first - second) == 1  # exporters write a quad's two halves one after the other
    chosen = _match(first, second, skew.round(4), len(polygons.sizes))
    if side_by_side[chosen].mean() > 0.5 if len(chosen) else False:
        chosen = _match(first, second, skew.round(4) - _NEIGHBOUR_BONUS * side_by_side, len(polygons.sizes))
    single = np.flatnonzero(np.bincount(np.r_[first[chosen], second[chosen]], minlength=len(polygons.sizes)) == 0)
    corners = np.concatenate([ranges(polygons.starts[single], polygons.sizes[single]), quads[chosen].ravel()])
    sizes = np.concatenate([polygons.sizes[single], np.full(len(chosen), 4)])
    order = np.argsort(np.concatenate([single, first[chosen]]))
    return corners[ranges(Polygons(sizes, corners).starts[order], sizes[order])], sizes[order], order >= len(single)


def _match(first: Array, second: Array, costs: Array, count: int) -> Array:
    """The chosen links between these faces."""
    usable = np.flatnonzero(costs < _WORST_SKEW)
    usable = usable[np.argsort(costs[usable], kind="stable")]
    ends = np.column_stack([first[usable], second[usable]])
    partners = Kernel()("match_triangles", faces=count, ends=ends, costs=costs[usable], worst=_WORST_SKEW)["partners"]
    chosen = usable[partners[ends[:, 0]] == ends[:, 1]]
    return np.sort(chosen[np.unique(first[chosen], return_index=True)[1]])
