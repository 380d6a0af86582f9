"""Which corners share a value. An attribute is cut along some edges; between cuts, a vertex's corners are one wedge."""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array, components, number_by_first_use
from ....geometry.polygons import Polygons
from ..entropy import Coder, Flags
from .connectivity import Topology


@dataclass(frozen=True, eq=False)
class Wedges:
    polygons: Polygons
    """The faces that have the attribute, over wedges in place of vertices."""
    corners: Array
    """The topology's corner behind each corner of `polygons`."""
    firsts: Array
    """(W,) the topology's first corner in each wedge."""
    twins: Array
    """(W,) an earlier wedge that mirrors this one, or -1."""
    cut: Array
    """(C,) whether the half-edge that leaves each of the topology's corners is cut."""


def code_wedges(coder: Coder, topology: Topology, faces: Array, hints: Array, labels: Array | None = None) -> Wedges:
    """`faces` (F,) says which have the attribute. `hints` (C,), from 0 to 15, say something about each half-edge.

    The encoder passes a (C,) label for each corner's value.
    """
    polygons = topology.polygons
    across, ahead = polygons.opposite, polygons.following
    has = faces[polygons.faces]
    here = np.flatnonzero((across > np.arange(len(across))) & has & has[across])
    there = across[here]
    cut = np.zeros(len(across), np.int64)
    if labels is not None:
        cut[here] = (labels[here] != labels[ahead[there]]) | (labels[ahead[here]] != labels[there])
    if coder.raw(1, int(cut.any())):
        cut[here] = _code_cuts(coder, topology, here, hints, cut[here].tolist())
        cut[there] = cut[here]
    here, there = here[cut[here] == 0], there[cut[here] == 0]
    fans = components(len(across), np.concatenate([here, ahead[here]]), np.concatenate([ahead[there], there]))
    corners = np.flatnonzero(has)
    numbers, first = number_by_first_use(fans[corners])
    wedge_of = np.full(len(across) + 1, -1)
    wedge_of[corners] = numbers
    twins = np.full(len(first), len(first))
    copies = corners[wedge_of[topology.corner_twins[corners]] >= 0]
    a, b = wedge_of[copies], wedge_of[topology.corner_twins[copies]]
    np.minimum.at(twins, np.maximum(a, b), np.minimum(a, b))
    twins[twins >= np.arange(len(first))] = -1
    return Wedges(Polygons(polygons.sizes[faces], numbers), corners, corners[first], twins, cut)


def _code_cuts(coder: Coder, topology: Topology, edges: Array, hints: Array, cuts: list[int]) -> list[int]:
    """Seams run in lines, so an edge is likely cut when it is the last at a vertex that has one cut."""
    polygons = topology.polygons
    starts, ends = polygons.corners[edges], polygons.corners[polygons.following[edges]]
    left = np.bincount(np.concatenate([starts, ends]), minlength=topology.vertex_count).tolist()
    seams = [0] * topology.vertex_count
    for vertex in np.unique(polygons.corners[polygons.opposite < 0]).tolist():
        seams[vertex] = 3
    place = np.full(len(polygons.corners) + 1, -1)
    place[edges] = place[polygons.opposite[edges]] = np.arange(len(edges))
    images = np.maximum(
        *(place[topology.corner_twins[polygons.following[side]]] for side in (edges, polygons.opposite[edges]))
    )
    images[images >= np.arange(len(edges))] = -1
    flags, flag = Flags(), coder.flag
    rows = zip(starts.tolist(), ends.tolist(), images.tolist(), hints[edges].tolist(), strict=True)
    for edge, (a, b, image, hint) in enumerate(rows):
        left[a], left[b] = left[a] - 1, left[b] - 1
        at_a, at_b = seams[a] * 3 + min(left[a], 2), seams[b] * 3 + min(left[b], 2)
        if image >= 0:
            context = -1 - ((seams[a] * 4 + seams[b]) * 2 + cuts[image])
        else:
            context = (at_a * 12 + at_b if at_a < at_b else at_b * 12 + at_a) * 16 + hint
        cuts[edge] = flag(flags[context], cuts[edge])
        if cuts[edge]:
            seams[a], seams[b] = seams[a] + (seams[a] < 2), seams[b] + (seams[b] < 2)
    return cuts
