"""Reduce an image to few colours, so that a PNG of it takes at most a byte for each texel.

The colours are found by k-means, from a start that is spread out by taking the farthest sample again and again. Nothing
is dithered: that lowers the PSNR, and its noise does not deflate.
"""

import numpy as np

from ...geometry.arrays import Array
from ...model import pictures

MOST_COLOURS = 256
_ROUNDS = 5
_ROWS_AT_ONCE = 8192
_NEARLY_SOLID_LEVELS = 3
"""An alpha so near to 0 or 255 becomes that, so that what was hidden or solid stays so."""


def palette_for(samples: Array, count: int, metric: Array) -> Array:
    """At most (count, 4) bytes for (N, 4) texels. Distances count after the (4, 4) matrix `metric`."""
    places = samples.astype(np.float32) @ metric
    squares = (places**2).sum(axis=1)
    gaps = np.full(len(samples), np.inf, np.float32)
    seeds = [0]
    while len(seeds) < count:
        gaps = np.minimum(gaps, squares + squares[seeds[-1]] - 2 * places @ places[seeds[-1]])
        seeds.append(int(gaps.argmax()))

    palette = samples[np.unique(seeds)].astype(np.float32)
    for _ in range(_ROUNDS):
        labels = nearest_entries(samples, palette, metric)
        members = np.bincount(labels)
        sums = np.column_stack([np.bincount(labels, channel) for channel in samples.T])
        palette = sums[members > 0] / members[members > 0, None]
    alphas = palette[:, 3]
    alphas[alphas <= _NEARLY_SOLID_LEVELS] = 0
    alphas[alphas >= 255 - _NEARLY_SOLID_LEVELS] = 255
    # In order of brightness, neighbouring texels get similar indices.
    return np.asarray(palette[np.argsort(palette.sum(axis=1), kind="stable")].round().astype(np.uint8))


def nearest_entries(texels: Array, palette: Array, metric: Array) -> Array:
    """(N,) bytes: the index in a (P, 4) palette for each of (N, 4) texels."""
    centres = palette.astype(np.float32) @ metric
    halved_squares = (centres**2).sum(axis=1) / 2
    directions = metric @ centres.T
    entries = np.empty(len(texels), np.uint8)
    for first in range(0, len(texels), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        scores = texels[rows].astype(np.float32) @ directions
        scores -= halved_squares
        entries[rows] = scores.argmax(axis=1)
    return entries


def indexed(pixels: Array, palette: Array, metric: Array) -> Array:
    """(H, W) indices for (H, W, 4) bytes. Each run of equal texels is looked up once."""
    texels = np.ascontiguousarray(pixels).reshape(-1, 4)
    words = pictures.as_words(texels)
    starts = np.flatnonzero(np.concatenate([[True], words[1:] != words[:-1]]))
    entries = nearest_entries(texels[starts], palette, metric)
    return np.repeat(entries, np.diff(starts, append=len(words))).reshape(pixels.shape[:2])
