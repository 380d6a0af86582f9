"""Lines of straight segments: lengths along them, points on them, and offsets from them."""

import numpy as np

from .arrays import TINY, Array, dot, length
from .signals import sampled


def arc_lengths(line: Array) -> Array:
    """(N,) how far along an (N, 3) polyline each of its points is."""
    return np.append(0, np.cumsum(length(np.diff(line, axis=0))))


def points_along(line: Array, shares: Array) -> Array:
    """(S, 3) the points at (S,) shares of an (N, 3) polyline's length."""
    along = arc_lengths(line)
    return sampled(shares * along[-1], along, line)


def points_at_levels(line: Array, levels: Array) -> Array:
    """(S, 3) the points at (S,) values of z, on an (N, 3) polyline that runs downwards. Beyond it, its ends."""
    rising = line[::-1]
    return sampled(levels, rising[:, 2], rising)


def from_segments(points: Array, starts: Array, ends: Array) -> Array:
    """(..., 3) to each point from the nearest spot of its segment. All three are (..., 3)."""
    spans = ends - starts
    offsets = points - starts
    along = (dot(offsets, spans) / (dot(spans, spans) + TINY)).clip(0, 1)
    return np.asarray(offsets - along[..., None] * spans)
