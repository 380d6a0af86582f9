"""Filters for pixels."""

import numpy as np

from .arrays import Array


def grown(mask: Array, texels: int) -> Array:
    for axis in (0, 1):
        for _ in range(texels):
            mask = mask | np.roll(mask, 1, axis) | np.roll(mask, -1, axis)
    return mask


def resized(pixels: Array, width: int, height: int) -> Array:
    """(H, W, C) reals. Each new texel is the mean of the area that it covers, or a blend when enlarging."""
    for axis, size in enumerate((height, width)):
        if size != pixels.shape[axis]:
            total = np.float32(0)
            for texels, shares in _taps(pixels.shape[axis], size):
                total += pixels.take(texels, axis, mode="clip") * shares.astype(np.float32).reshape(
                    -1, *[1] * (2 - axis)
                )
            pixels = np.asarray(total)
    return pixels


def _taps(old: int, new: int) -> list[tuple[Array, Array]]:
    """Along one axis: which old texels make up each new one, and their shares."""
    edges = np.arange(new + 1) * old / new
    if new > old:
        first, share = np.divmod((edges[1:] + edges[:-1] - 1) / 2, 1)
        return [(first.astype(np.int64), 1 - share), (first.astype(np.int64) + 1, share)]
    taps = [edges[:-1].astype(np.int64) + step for step in range(-(-old // new) + (old % new > 0))]
    return [(tap, (np.minimum(tap + 1, edges[1:]) - np.maximum(tap, edges[:-1])).clip(0) * new / old) for tap in taps]


def filled(pixels: Array, known: Array) -> Array:
    """(H, W, C) reals, continued smoothly beyond where they are known, by halving and enlarging again."""
    if known.all() or not known.any():
        return pixels
    height, width = known.shape
    halved = resized(np.dstack([pixels * known[..., None], known]), (width + 1) // 2, (height + 1) // 2)
    coarse = filled(halved[..., :-1] / np.maximum(halved[..., -1:], 0.05), halved[..., -1] > 0.05)
    return np.where(known[..., None], pixels, resized(coarse, width, height))


def bled(pixels: Array, known: Array, texels: int = 3) -> Array:
    """(H, W, C) bytes. What is known is copied outwards for some texels, and continued smoothly beyond."""
    pixels, known = pixels.copy(), known.copy()
    for step, axis in [(step, axis) for axis in (0, 1) for step in (1, -1)] * texels:
        rows, columns = np.nonzero(np.roll(known, step, axis) & ~known)
        sources = (rows - step * (1 - axis)) % known.shape[0], (columns - step * axis) % known.shape[1]
        pixels[rows, columns], known[rows, columns] = pixels[sources], True
    coarse = filled(pixels[::4, ::4].astype(np.float32), known[::4, ::4]).round().astype(np.uint8)
    return np.where(known[..., None], pixels, coarse.repeat(4, 0).repeat(4, 1)[: known.shape[0], : known.shape[1]])


def sample(pixels: Array, uvs: Array) -> Array:
    """The texels under (N, 2) UVs, with the image repeating."""
    height, width = pixels.shape[:2]
    columns, rows = np.floor(uvs * (width, height)).astype(np.int64).T
    return pixels[rows % height, columns % width]
