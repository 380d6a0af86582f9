"""Which texels of an image triangles cover, and filters for pixels."""

import numpy as np

from .arrays import Array, ranges

_TRIANGLES_AT_ONCE = 4096


def coverage(triangles: Array, width: int, height: int) -> Array:
    """(H, W) every texel that (T, 3, 2) UV triangles touch, with the image repeating."""
    edges = np.zeros(height * (width + 1), np.int32)
    for first in range(0, len(triangles), _TRIANGLES_AT_ONCE):
        points = triangles[first : first + _TRIANGLES_AT_ONCE] * (width, height)
        low, high = (
            np.floor(ends).astype(np.int64) for ends in (points[..., 1].min(axis=1), points[..., 1].max(axis=1))
        )
        if (high - low > 4 * height).any():
            return np.ones((height, width), bool)
        rows, owners = ranges(low, high - low + 1), np.repeat(np.arange(len(low)), high - low + 1)
        start, end = points[owners], np.roll(points, 1, axis=1)[owners]
        rise, band = end[..., 1] - start[..., 1], rows[:, None] - start[..., 1]
        shares = np.stack([band, band + 1]) / np.where(np.abs(rise) < 1e-9, 1e-9, rise)
        crosses = (shares.max(axis=0) >= 0) & (shares.min(axis=0) <= 1)
        xs = start[..., 0] + shares.clip(0, 1) * (end[..., 0] - start[..., 0])
        xs = np.where(crosses, xs, xs[0, np.arange(len(rows)), crosses.argmax(axis=1), None])
        left = np.floor(xs.min(axis=(0, 2))).astype(np.int64)
        right = left % width + np.minimum(np.floor(xs.max(axis=(0, 2))).astype(np.int64) + 1 - left, width)
        lines = rows % height * (width + 1)
        opens = np.concatenate([lines + left % width, lines[right > width]])
        closes = np.concatenate([lines + np.minimum(right, width), (lines + right - width)[right > width]])
        np.add.at(edges, opens, np.int32(1))
        np.subtract.at(edges, closes, np.int32(1))
    lines = edges.reshape(height, -1)
    return np.cumsum(lines, axis=1, dtype=np.int32, out=lines)[:, :width] > 0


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


def fragments(triangles: Array, width: int, height: int) -> tuple[Array, Array, Array]:
    """The pixel centres in (T, 3, 2) triangles: each one's triangle, its `row * width + column`, and (N, 3) shares."""
    sides = np.roll(triangles, 1, axis=1) - np.roll(triangles, -1, axis=1)
    areas = sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0]
    is_flat = np.abs(areas) < 1e-12
    slopes = sides[..., ::-1] * (-1, 1) / np.where(is_flat, 1, areas)[:, None, None]
    bases = -(slopes * np.roll(triangles, 1, axis=1)).sum(axis=2)
    low, high = (np.ceil(ends - 0.5).clip(0, height).astype(np.int64) for ends in np.sort(triangles[..., 1]).T[::2])
    counts = np.where(is_flat, 0, high - low)
    rows, owners = ranges(low, counts), np.repeat(np.arange(len(low)), counts)
    across, at_zero = slopes[owners, :, 0], bases[owners] + slopes[owners, :, 1] * (rows[:, None] + 0.5)
    crossings = -(at_zero + 1e-9) / np.where(across == 0, 1, across)
    left, right = np.where(across > 0, crossings, 0).max(axis=1), np.where(across < 0, crossings, width).min(axis=1)
    left, right = (np.ceil(ends - 0.5).clip(0, width).astype(np.int64) for ends in (left, right))
    counts = (right - left).clip(0)
    columns, lines = ranges(left, counts), np.repeat(np.arange(len(rows)), counts)
    return owners[lines], rows[lines] * width + columns, at_zero[lines] + across[lines] * (columns[:, None] + 0.5)


def nearest_fragments(triangles: Array, width: int, height: int) -> tuple[Array, Array, Array]:
    """`fragments` of (T, 3, 3) triangles whose last coordinate is depth: only the least deep in each pixel."""
    owners, pixels, shares = fragments(triangles[..., :2], width, height)
    depths, least = (triangles[owners, :, 2] * shares).sum(axis=1), np.full(width * height, np.inf)
    np.minimum.at(least, pixels, depths)
    winners = np.full(width * height, -1)
    front = np.flatnonzero(depths == least[pixels])
    winners[pixels[front]] = front
    winners = winners[winners >= 0]
    return owners[winners], pixels[winners], shares[winners]
