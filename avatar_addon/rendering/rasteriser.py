"""Which pixels triangles cover. The kernel scans each triangle into runs of pixels, and these are spread out here."""

import numpy as np

from ..geometry.arrays import Array, ranges
from ..kernel.host import Kernel

_TRIANGLES_AT_ONCE = 4096
_MOST_REPEATS = 4
"""A triangle that runs over the image more often than this is taken to touch all of it."""


def fragments(triangles: Array, width: int, height: int) -> tuple[Array, Array, Array]:
    """Find the pixels whose centres lie in (T, 3, 2) triangles, which are given in pixels.

    Returns, for each of N such fragments: its triangle, its pixel as `row * width + column`, and its (N, 3) barycentric
    weights.
    """
    found = Kernel()("centre_spans", corners=triangles, width=width, height=height)
    rows, lefts, rights = found["spans"].reshape(-1, 3).T
    spans = np.repeat(np.arange(len(rows)), rights - lefts)
    columns = ranges(lefts, rights - lefts)
    owners = found["owners"][spans]
    weights_at_row_start = found["weights"].reshape(-1, 3)[spans]
    steps_right = found["steps"].reshape(-1, 3)[owners]
    weights = weights_at_row_start + steps_right * (columns[:, None] + 0.5)
    return owners, rows[spans] * width + columns, weights


def nearest_fragments(triangles: Array, width: int, height: int) -> tuple[Array, Array, Array]:
    """`fragments` of (T, 3, 3) triangles whose last coordinate is depth: only the least deep in each pixel."""
    owners, pixels, weights = fragments(triangles[..., :2], width, height)
    depths = (triangles[owners, :, 2] * weights).sum(axis=1)
    least_depths = np.full(width * height, np.inf)
    np.minimum.at(least_depths, pixels, depths)
    in_front = np.flatnonzero(depths == least_depths[pixels])
    winners = np.full(width * height, -1)  # of several that are equally near, the last
    winners[pixels[in_front]] = in_front
    winners = winners[winners >= 0]
    return owners[winners], pixels[winners], weights[winners]


def coverage(triangles: Array, width: int, height: int) -> Array:
    """(H, W) whether (T, 3, 2) triangles in UV space touch each texel at all. The image repeats."""
    kernel = Kernel()
    # Each run adds one where it opens and takes one where it closes, so a running sum along a row counts the runs.
    changes = np.zeros(height * (width + 1), np.int32)
    for first in range(0, len(triangles), _TRIANGLES_AT_ONCE):
        corners = triangles[first : first + _TRIANGLES_AT_ONCE] * (width, height)
        if (np.ptp(np.floor(corners[..., 1]), axis=1) > _MOST_REPEATS * height).any():
            return np.ones((height, width), bool)
        rows, lefts, rights = kernel("touched_spans", corners=corners)["spans"].reshape(-1, 3).T
        row_starts = rows % height * (width + 1)
        opens = lefts % width
        closes = opens + np.minimum(rights - lefts, width)
        wraps = closes > width
        np.add.at(changes, np.concatenate([row_starts + opens, row_starts[wraps]]), np.int32(1))
        ends = np.concatenate([row_starts + np.minimum(closes, width), (row_starts + closes - width)[wraps]])
        np.subtract.at(changes, ends, np.int32(1))
    by_row = changes.reshape(height, width + 1)
    return np.cumsum(by_row, axis=1, dtype=np.int32, out=by_row)[:, :width] > 0
