"""Vertex colours as 8-bit sRGB and alpha, one per wedge: a copy of the twin or a neighbour, or else predicted."""

import numpy as np

from ....core.errors import require
from ....geometry.arrays import Array
from ..entropy import Coder, Flags, Integers
from .connectivity import earlier_neighbours
from .seams import Wedges
from .stencils import code_weights, find_stencils


def code_colours(coder: Coder, wedges: Wedges, source: Array | None = None) -> Array:
    """(W, 4) integers from 0 to 255."""
    count = len(wedges.firsts)
    stencils = find_stencils(wedges.polygons, count)
    samples = None
    if source is not None:
        rows = np.flatnonzero((source != source[stencils.bases]).any(axis=1))
        samples = rows, stencils.differences(source, rows), source[rows] - source[stencils.bases[rows]]
    terms = stencils.terms(code_weights(coder, stencils.kinds, samples))
    colours = [[0] * 4] * count if source is None else source.tolist()
    twins, bases = wedges.twins.tolist(), stencils.bases.tolist()
    missed, mirrored, copied = [32] * count, [1] * count, [1] * count
    flags, model = Flags(), Integers()
    for wedge, ring in enumerate(earlier_neighbours(wedges.polygons, count)):
        colour, twin, base = colours[wedge], twins[wedge], bases[wedge]
        if twin >= 0:
            mirrored[wedge] = coder.flag(flags[-1 - mirrored[base]], colour == colours[twin])
            if mirrored[wedge]:
                colours[wedge] = colours[twin]
                continue
        if base >= 0:
            even = all(colours[other] == colours[base] for other in ring)
            copied[wedge] = coder.flag(
                flags[(min(len(ring), 2) * 2 + even) * 2 + copied[base]], colour == colours[base]
            )
            if copied[wedge]:
                colours[wedge] = colours[base]
                continue
        expected = sum(missed[other] for other in ring) // len(ring) if ring else 512
        result, previous = [], 0
        for channel in range(4):
            guess = (32 + sum(weight * colours[other][channel] for other, weight in terms[wedge])) >> 6
            led = min(255, max(0, guess + (previous if channel < 3 else 0)))
            result.append(led + coder.integer(model, channel, expected, colour[channel] - led))
            previous = result[-1] - min(255, max(0, guess))
            if not channel:
                missed[wedge] = (expected + 16 * abs(previous)) >> 1
        require(0 <= min(result) <= max(result) <= 255, "a colour is out of range")
        colours[wedge] = result
    return np.array(colours, np.int64).reshape(-1, 4)
