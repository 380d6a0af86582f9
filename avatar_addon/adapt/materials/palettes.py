"""Reduce an image to few colours, so that a PNG of it takes at most a byte for each texel.

The colours are found by k-means, from the start of k-means++ (Arthur and Vassilvitskii, 2007). Nothing is
dithered: that lowers the PSNR, and its noise does not deflate.
"""

import numpy as np

from ...geometry.arrays import Array
from ...model import pictures

_MOST_COLOURS = 256
"""Fewer often reach the same goal, but band a face or an eye for all to see."""
_ROUNDS = 5
_ROWS_AT_ONCE = 8192
_NEARLY_SOLID_LEVELS = 3
"""An alpha so near to 0 or 255 becomes that, so that what was hidden or solid stays so."""


def palette_for(samples: Array, metric: Array) -> Array:
    """At most (256, 4) bytes for (N, 4) texels. Distances count after the (4, 4) matrix `metric`."""
    places = samples.astype(np.float32) @ metric
    gaps = np.full(len(samples), np.inf)
    seeds = [0]
    for share in np.random.default_rng(0).random(_MOST_COLOURS - 1):
        offsets = places - places[seeds[-1]]
        gaps = np.minimum(gaps, np.einsum("nc,nc->n", offsets, offsets))
        running_gaps = gaps.cumsum()
        seeds.append(int(np.searchsorted(running_gaps, share * running_gaps[-1])))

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
