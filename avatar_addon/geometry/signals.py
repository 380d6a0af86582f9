"""Filters for values that are sampled at uneven times, in seconds."""

import numpy as np

from .arrays import Array, length
from .solvers import solve_tridiagonal

_SPEED_SPAN = 1 / 60
_GRID = 1 / 60


def fade(values: Array | float, none: float, full: float) -> Array:
    """Eases from 0 at `none` to 1 at `full`, which may be the smaller."""
    share = np.clip((np.asarray(values) - none) / (full - none), 0, 1)
    return share * share * (3 - 2 * share)


def sampled(times: Array, known: Array, values: Array) -> Array:
    """(T, C) from (K, C) values at the known times."""
    return np.column_stack([np.interp(times, known, column) for column in values.T])


def speeds(times: Array, points: Array, at: Array | None = None) -> Array:
    """Of (F, C) points, on their frames or `at` other times, over a span that hides a capture's jitter."""
    at = times if at is None else at
    early, late = (np.clip(at + shift, times[0], times[-1]) for shift in (-_SPEED_SPAN, _SPEED_SPAN))
    return length(sampled(late, times, points) - sampled(early, times, points)) / np.maximum(late - early, 1e-9)


def least_within(times: Array, values: Array, seconds: float) -> Array:
    """(F,) the least value that is at most that long before or after."""
    starts, ends = np.searchsorted(times, times - seconds), np.searchsorted(times, times + seconds, "right")
    return np.minimum.reduceat(np.append(values, np.inf), np.column_stack([starts, ends]).ravel())[::2]


def trend(times: Array, points: Array, seconds: float) -> Array:
    """(F, C) without what is quicker than about `seconds`. It keeps both ends, and steady travel."""
    grid = np.linspace(times[0], times[-1], min(int((times[-1] - times[0]) / _GRID) + 2, 10 * len(times) + 600))
    reach = max(1, int(seconds / max(grid[1] - grid[0], _GRID / 2)))
    window = np.hanning(2 * reach + 1)
    padded = np.pad(sampled(grid, times, points), ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    smooth = np.column_stack([np.convolve(column, window / window.sum(), "valid") for column in padded.T])
    return sampled(times, grid, smooth)


def envelope(times: Array, values: Array, seconds: float) -> Array:
    """(F,) a smooth curve that is nowhere below the values, and leaves them about `seconds` early."""
    if len(times) < 2:
        return values
    widened = -least_within(times, -values, seconds)
    return np.maximum(trend(times, widened[:, None], seconds)[:, 0], values)


def stretches(times: Array, mask: Array) -> list[tuple[float, float]]:
    """The first and last time of each run of a (F,) mask."""
    starts, ends = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).T
    return list(zip(times[starts].tolist(), times[ends - 1].tolist(), strict=True))


def relaxed(times: Array, wanted: Array, weights: Array, steps: Array, stiffness: Array, *, cyclic: bool) -> Array:
    """(F,) the curve that stays near `wanted` and changes by `steps`, by least squares.

    `weights` (F,) say how near. `stiffness` (F - 1,) is in seconds: how long the curve takes to give way.
    Values may be complex, which solves two axes at once. A `cyclic` curve ends as it starts.
    """
    count, gaps = len(times), np.maximum(np.diff(times), 1e-6)
    if count < 2:
        return wanted
    if cyclic:  # the middle one of three turns
        wanted, weights = (np.append(np.tile(values[:-1], 3), values[-1]) for values in (wanted, weights))
        steps, stiffness, gaps = (np.tile(values, 3) for values in (steps, stiffness, gaps))
    pulls, springs = weights * (np.append(gaps, 0) + np.append(0, gaps)) / 2, stiffness**2 / gaps
    diagonal = pulls + np.append(springs, 0) + np.append(0, springs)
    values = pulls * wanted - np.append(springs * steps, 0) + np.append(0, springs * steps)
    curve = solve_tridiagonal(diagonal, -springs, values)
    if not cyclic:
        return curve
    turn = curve[count - 1 : 2 * count - 1]
    return turn - (turn[-1] - turn[0]) * (times - times[0]) / (times[-1] - times[0])
