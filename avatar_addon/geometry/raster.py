"""Filters for pixels."""

import numpy as np

from .arrays import Array, components

_LEAST_COVERAGE = 0.05
"""A halved texel counts as known if more of it than this is. Dividing by less would magnify rounding errors."""
_FILL_STRIDE = 4
"""`bled` fills at one texel in this many along each side, which trades smoothness far from any edge for time."""


def grown(mask: Array, texels: int) -> Array:
    """Dilate an (H, W) mask by a square that reaches `texels` each way, with the image repeating."""
    for axis in (0, 1):
        for _ in range(texels):
            mask = mask | np.roll(mask, 1, axis) | np.roll(mask, -1, axis)
    return mask


def blobs(mask: Array) -> Array:
    """(H, W) a label for each group of an (H, W) mask's pixels that touch along their sides; -1 elsewhere."""
    numbers = np.cumsum(mask, dtype=np.int64).reshape(mask.shape) - 1
    beside = mask[:, :-1] & mask[:, 1:]
    above = mask[:-1] & mask[1:]
    first = np.concatenate([numbers[:, :-1][beside], numbers[:-1][above]])
    second = np.concatenate([numbers[:, 1:][beside], numbers[1:][above]])
    labels = np.full(mask.shape, -1, np.int64)
    labels[mask] = components(int(mask.sum()), first, second)
    return labels


def resized(pixels: Array, width: int, height: int) -> Array:
    """(height, width, C) reals from (H, W, C), by a box filter along an axis that shrinks, and linearly otherwise."""
    for axis, size in enumerate((height, width)):
        if size != pixels.shape[axis]:
            pixels = _resized_along(pixels, axis, size)
    return pixels


def _resized_along(pixels: Array, axis: int, size: int) -> Array:
    old_size = pixels.shape[axis]
    taps = _linear_taps(old_size, size) if size > old_size else _box_taps(old_size, size)
    weight_shape = (-1, 1, 1) if axis == 0 else (-1, 1)
    total = np.float32(0)
    for texels, weights in taps:
        total += pixels.take(texels, axis, mode="clip") * weights.astype(np.float32).reshape(weight_shape)
    return np.asarray(total)


def _texel_edges(old: int, new: int) -> Array:
    """(new + 1,) where the new texels begin and end, measured in old texels."""
    return np.arange(new + 1) * old / new


def _linear_taps(old: int, new: int) -> list[tuple[Array, Array]]:
    """The old texel on either side of each new texel's centre (new,), with its weight (new,)."""
    edges = _texel_edges(old, new)
    centres = (edges[1:] + edges[:-1] - 1) / 2  # counted from the centre of the first old texel
    whole, fraction = np.divmod(centres, 1)
    before = whole.astype(np.int64)
    return [(before, 1 - fraction), (before + 1, fraction)]


def _box_taps(old: int, new: int) -> list[tuple[Array, Array]]:
    """The first, second, ... old texel that each new texel covers (new,), with its weight (new,)."""
    edges = _texel_edges(old, new)
    starts = edges[:-1]
    ends = edges[1:]
    count, remainder = divmod(old, new)
    if remainder:  # a new texel may cover part of an old one at each end
        count += 2
    taps = []
    for step in range(count):
        texels = starts.astype(np.int64) + step
        overlaps = (np.minimum(texels + 1, ends) - np.maximum(texels, starts)).clip(0)
        taps.append((texels, overlaps * new / old))
    return taps


def filled(pixels: Array, known: Array) -> Array:
    """Continue (H, W, C) reals smoothly beyond the (H, W) mask of those that are known.

    This is pull-push: halve the known texels, fill that image likewise, and enlarge it again into the gaps.
    """
    if known.all() or not known.any():
        return pixels
    height, width = known.shape
    premultiplied = np.dstack([pixels * known[..., None], known])
    halved = resized(premultiplied, (width + 1) // 2, (height + 1) // 2)
    coverage = halved[..., -1]
    means = halved[..., :-1] / np.maximum(coverage[..., None], _LEAST_COVERAGE)
    coarse = filled(means, coverage > _LEAST_COVERAGE)
    return np.where(known[..., None], pixels, resized(coarse, width, height))


def bled(pixels: Array, known: Array, texels: int = 3) -> Array:
    """Copy the (H, W, C) bytes under an (H, W) mask outwards for some texels, and continue them smoothly beyond."""
    pixels = pixels.copy()
    known = known.copy()
    for _ in range(texels):
        for down, right in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            _bleed_once(pixels, known, down, right)
    sparse = np.s_[::_FILL_STRIDE, ::_FILL_STRIDE]
    coarse = filled(pixels[sparse].astype(np.float32), known[sparse]).round().astype(np.uint8)
    height, width = known.shape
    background = coarse.repeat(_FILL_STRIDE, 0).repeat(_FILL_STRIDE, 1)[:height, :width]
    return np.where(known[..., None], pixels, background)


def _bleed_once(pixels: Array, known: Array, down: int, right: int) -> None:
    """Copy known texels to their unknown neighbours in one direction, and mark those as known, both in place."""
    height, width = known.shape
    rows, columns = np.nonzero(np.roll(known, (down, right), (0, 1)) & ~known)
    pixels[rows, columns] = pixels[(rows - down) % height, (columns - right) % width]
    known[rows, columns] = True


def sample(pixels: Array, uvs: Array) -> Array:
    """(N, ...) the texels of (H, W, ...) pixels under (N, 2) UVs, with the image repeating. Row 0 is at V = 0."""
    height, width = pixels.shape[:2]
    columns, rows = np.floor(uvs * (width, height)).astype(np.int64).T
    return pixels[rows % height, columns % width]
