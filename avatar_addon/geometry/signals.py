"""Filters for values that are sampled at uneven times. Times ascend, and are in seconds."""

import numpy as np

from .arrays import Array, length
from .solvers import solve_tridiagonal

_SPEED_REACH_SECONDS = 1 / 60
"""A speed is measured from so long before to so long after. More hides more jitter, and blurs a sudden stop."""
_GRID_SECONDS = 1 / 60
"""The spacing of the even samples on which a trend is found."""
_MOST_GRID_PER_FRAME = 10
_MOST_GRID_EXTRA = 600
"""These two bound the count of those samples, for a few frames that lie far apart."""
_LEAST_SPAN_SECONDS = 1e-9
_LEAST_GAP_SECONDS = 1e-6
"""These two keep equal times from dividing by zero."""
_CYCLES = 3
"""A cyclic curve is solved so many times in a row, so that the middle cycle has a neighbour on either side."""


def fade(values: Array | float, none: float, full: float) -> Array:
    """Smoothstep, in the shape of `values`: it eases from 0 at `none` to 1 at `full`, which may be the smaller."""
    fraction = np.clip((np.asarray(values) - none) / (full - none), 0, 1)
    return fraction * fraction * (3 - 2 * fraction)


def sampled(times: Array, known: Array, values: Array) -> Array:
    """(T, C) at (T,) times, linearly between (K, C) values at the (K,) known times. The ends hold."""
    return np.column_stack([np.interp(times, known, column) for column in values.T])


def speeds(times: Array, points: Array, at: Array | None = None) -> Array:
    """The speeds of (F, C) points at their (F,) times, or `at` (T,) others, in their unit per second.

    They are measured over a span that hides a capture's jitter.
    """
    if at is None:
        at = times
    early = np.clip(at - _SPEED_REACH_SECONDS, times[0], times[-1])
    late = np.clip(at + _SPEED_REACH_SECONDS, times[0], times[-1])
    distances = length(sampled(late, times, points) - sampled(early, times, points))
    return distances / np.maximum(late - early, _LEAST_SPAN_SECONDS)


def least_within(times: Array, values: Array, seconds: float) -> Array:
    """(F,) for each of (F,) times, the least of the (F,) values that are at most that long before or after."""
    starts = np.searchsorted(times, times - seconds)
    ends = np.searchsorted(times, times + seconds, "right")
    # `reduceat` also reduces from each end to the next start, and needs an element at the very end.
    bounds = np.column_stack([starts, ends]).ravel()
    return np.minimum.reduceat(np.append(values, np.inf), bounds)[::2]


def hann_filtered(values: Array, reach: int) -> Array:
    """Smooth (N, C) evenly spaced values with a Hann window that falls to zero `reach` samples away.

    Each end is continued by its reflection through the last point, which keeps both ends and any straight line.
    """
    window = np.hanning(2 * reach + 1)
    weights = window / window.sum()
    padded = np.pad(values, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return np.column_stack([np.convolve(column, weights, "valid") for column in padded.T])


def trend(times: Array, points: Array, seconds: float) -> Array:
    """(F, C) points at (F,) times without what is quicker than about `seconds`. Both ends stay, and steady travel."""
    duration = times[-1] - times[0]
    most_samples = _MOST_GRID_PER_FRAME * len(times) + _MOST_GRID_EXTRA
    sample_count = min(int(duration / _GRID_SECONDS) + 2, most_samples)
    grid = np.linspace(times[0], times[-1], sample_count)
    spacing = max(grid[1] - grid[0], _GRID_SECONDS / 2)
    reach = max(1, int(seconds / spacing))
    smooth = hann_filtered(sampled(grid, times, points), reach)
    return sampled(times, grid, smooth)


def envelope(times: Array, values: Array, seconds: float) -> Array:
    """(F,) a smooth curve that is nowhere below the (F,) values, and leaves them about `seconds` early."""
    if len(times) < 2:
        return values
    greatest_near = -least_within(times, -values, seconds)
    smooth = trend(times, greatest_near[:, None], seconds)[:, 0]
    return np.maximum(smooth, values)


def stretches(times: Array, mask: Array) -> list[tuple[float, float]]:
    """The first and last of the (F,) times in each run of a (F,) mask."""
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    starts, ends = changes.reshape(-1, 2).T
    return list(zip(times[starts].tolist(), times[ends - 1].tolist(), strict=True))


def relaxed(times: Array, wanted: Array, weights: Array, steps: Array, stiffness: Array, *, cyclic: bool) -> Array:
    """(F,) the curve that stays near (F,) `wanted` and changes by (F - 1,) `steps`, by least squares.

    `weights` (F,) say how near. `stiffness` (F - 1,) is in seconds: how long the curve takes to give way.
    Values may be complex, which solves two axes at once. A `cyclic` curve ends as it starts.
    """
    count = len(times)
    if count < 2:
        return wanted
    gaps = np.maximum(np.diff(times), _LEAST_GAP_SECONDS)
    if not cyclic:
        return _spring_chain(gaps, wanted, weights, steps, stiffness)
    cycles = _spring_chain(
        np.tile(gaps, _CYCLES),
        _repeated_frames(wanted),
        _repeated_frames(weights),
        np.tile(steps, _CYCLES),
        np.tile(stiffness, _CYCLES),
    )
    middle = cycles[count - 1 : 2 * count - 1]
    drift = middle[-1] - middle[0]
    return middle - drift * (times - times[0]) / (times[-1] - times[0])


def _repeated_frames(values: Array) -> Array:
    """The (F,) values of one cycle for all cycles. The last frame of one is the first of the next."""
    return np.append(np.tile(values[:-1], _CYCLES), values[-1])


def _spring_chain(gaps: Array, wanted: Array, weights: Array, steps: Array, stiffness: Array) -> Array:
    """`relaxed` with free ends, for frames that lie (F - 1,) `gaps` apart.

    It minimises the sum of `pulls * (curve - wanted)**2` and `springs * (diff(curve) - steps)**2`, whose normal
    equations are tridiagonal. Both terms are integrals over time, so the result does not depend on the frame rate.
    """
    pulls = weights * (np.append(gaps, 0) + np.append(0, gaps)) / 2
    springs = stiffness**2 / gaps
    diagonal = pulls + np.append(springs, 0) + np.append(0, springs)
    forces = springs * steps
    right_side = pulls * wanted - np.append(forces, 0) + np.append(0, forces)
    return solve_tridiagonal(diagonal, -springs, right_side)
