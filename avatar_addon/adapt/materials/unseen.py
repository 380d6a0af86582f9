"""Make the parts of an image that the avatar never shows cheap to code: unread channels, and unused texels."""

import numpy as np

from ...geometry import raster
from ...geometry.arrays import Array
from ...model import pictures
from ...model.material import Image
from ...model.pictures import JPEG
from .quality import Use

_OPAQUE_WORD = pictures.as_words(np.array([0, 0, 0, 255], np.uint8))
_TEXELS_A_MARGIN_TEXEL = 512
_LEAST_MARGIN_TEXELS = 2
_MOST_SEEN_SHARE_TO_FILL = 0.95
_FILL_SHRINK = 4
_MOST_FILL_SIDE = 256
_PNG_FILL_SIDE = 32
_TRIAL_QUALITY = 65
_TRIAL_BAND_ROWS = 16
"""The height of a JPEG's blocks."""
_MOST_TRIAL_BANDS = 32


def with_unread_channels_blank(image: Image, use: Use) -> Array:
    """(H, W, 4) a channel that nothing reads repeats one that is read, which costs least."""
    pixels = pictures.shared_pixels(image)
    if use.channels >= set("rgb"):
        if "a" in use.channels or image.mime == JPEG:
            return pixels
        return np.asarray((pictures.as_words(pixels) | _OPAQUE_WORD).view(np.uint8).reshape(pixels.shape))
    pixels = pixels.copy()
    if "a" not in use.channels:
        pixels[..., 3] = 255
    read = [column for column, letter in enumerate("rgb") if letter in use.channels]
    for column in range(3):
        if column not in read:
            pixels[..., column] = pixels[..., read[0]] if read else 255
    return pixels


def filled_if_cheaper(pixels: Array, used: Array, use: Use) -> Array:
    """(H, W, 4) an image that its artist left blank between the islands costs more with a fill than without."""
    filled = with_unseen_filled(pixels, used, use)
    if filled is pixels or "a" in use.channels:  # the trial does not see alpha
        return filled
    return min(filled, pixels, key=_trial_bytes)


def _trial_bytes(pixels: Array) -> int:
    """Of some bands of rows as a JPEG, which is quick and ranks images as the other codings do."""
    bands = np.arange(len(pixels)) // _TRIAL_BAND_ROWS
    band_step = 1 + bands[-1] // _MOST_TRIAL_BANDS
    return len(pictures.encode(pixels[bands % band_step == 0], JPEG, _TRIAL_QUALITY))


def with_unseen_filled(pixels: Array, used: Array, use: Use, *, in_steps: bool = False) -> Array:
    """(H, W, 4) with a smooth fill wherever nothing is seen, beyond a margin round the (H, W) used texels.

    A fill `in_steps` is made of flat squares, which cost a PNG far less.
    """
    height, width = used.shape
    margin = max(_LEAST_MARGIN_TEXELS, max(used.shape) // _TEXELS_A_MARGIN_TEXEL)
    is_cut_out = "a" in use.channels and not use.shows_all
    is_seen = raster.grown(used, margin)
    if is_cut_out:
        has_opacity = pixels[..., 3] > 0
        is_seen = raster.grown(used & has_opacity, margin) | (is_seen & has_opacity)
    if is_seen.mean() > _MOST_SEEN_SHARE_TO_FILL:
        return pixels
    shrink = max(_FILL_SHRINK, max(used.shape) // _MOST_FILL_SIDE)
    small = raster.filled(pixels[::shrink, ::shrink].astype(np.float32), is_seen[::shrink, ::shrink])
    small = (small + 0.5).astype(np.uint8)
    if is_cut_out:
        small[..., 3] = 0
    if in_steps:
        rows, columns = (np.arange(side) // _PNG_FILL_SIDE * _PNG_FILL_SIDE // shrink for side in used.shape)
        filled = small.take(rows, axis=0).take(columns, axis=1)
    else:
        filled = pictures.resized(small, width, height)
    np.copyto(pictures.as_words(filled), pictures.as_words(pixels), where=is_seen)
    return filled
