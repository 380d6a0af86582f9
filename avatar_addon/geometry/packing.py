"""Pack rectangles into a square.

This is skyline packing. The skyline is the upper outline of what has been placed, as a row of level segments. Each
rectangle, tallest first, is set on it where it lies lowest. If one does not fit, all start again in a larger square.
"""

import numpy as np

from .arrays import Array

_GROWTH = 1.03
"""From one side that is tried to the next. A finer step wastes less of the square, and needs more tries."""
_MOST_TRIES = 200
_SLACK = 1e-9
"""Lets an exact fit pass in spite of rounding."""


def pack(sizes: Array) -> tuple[Array, float]:
    """Place rectangles of (N, 2) widths and heights. Returns their (N, 2) lower left corners, and the square's side."""
    widths, heights = sizes.T
    area = sizes.prod(axis=1).sum()
    least_side = max(float(np.sqrt(area)), float(sizes.max(initial=0)))
    order = np.lexsort((-widths, -heights))
    for side in least_side * _GROWTH ** np.arange(_MOST_TRIES):
        origins = _on_skyline(sizes[order], side)
        if origins is not None:
            return origins[np.argsort(order)], float(side)
    raise AssertionError("a square hundreds of times too large holds everything")


def _on_skyline(sizes: Array, side: float) -> Array | None:
    """(N, 2) the origins of (N, 2) rectangles that are placed in this order, or None if the square is too small."""
    lefts = np.array([0.0])
    levels = np.array([0.0])
    origins = np.zeros((len(sizes), 2))
    for index, (width, height) in enumerate(sizes):
        floors, ends = _floors(lefts, levels, width)
        floors[lefts + width > side + _SLACK] = np.inf
        first = int(floors.argmin())
        top = floors[first] + height
        if top > side + _SLACK:
            return None
        origins[index] = (lefts[first], floors[first])
        # The segments below the rectangle give way to its top, and to the part of the last one that it leaves open.
        end = ends[first]
        lefts = np.concatenate([lefts[: first + 1], [lefts[first] + width], lefts[end:]])
        levels = np.concatenate([levels[:first], [top, levels[end - 1]], levels[end:]])
    return origins


def _floors(lefts: Array, levels: Array, width: float) -> tuple[Array, Array]:
    """Try a rectangle at the left end of each of the skyline's (S,) segments.

    Returns the level that it would rest on (S,), and the first segment that it would not cover (S,).
    """
    segments = np.arange(len(lefts))
    ends = np.maximum(np.searchsorted(lefts, lefts + width - _SLACK), segments + 1)
    # `reduceat` also reduces from each end to the next start, and needs an element at the very end.
    bounds = np.stack([segments, ends], axis=1).ravel()
    floors = np.maximum.reduceat(np.append(levels, 0), bounds)[::2]
    return floors, ends
