"""Shrink, convert or drop images."""

import math
from dataclasses import replace

import numpy as np

from ...core.steps import Progress, unwatched
from ...geometry import raster
from ...geometry.arrays import Array, unit
from ...model import pictures
from ...model.avatar import Avatar
from ...model.components.thumbnail import Thumbnail
from ...model.components.unity_settings import UnitySettings
from ...model.material import BYTES_TO_LINEAR, COLOUR_ROLES, Image, to_bytes, to_srgb
from .quality import use_of

LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)
"""The brightness of linear red, green and blue, as Rec. 709 has it."""
_ROWS_AT_ONCE = 32
_MOST_ROWS_UNCUT = 2048
_MOST_STRIPS = 64
_LEAST_TEXEL_WEIGHT = 0.02
"""Of unused and transparent texels. It is not 0, so that a region of only such texels keeps its colour."""
THUMBNAIL_QUALITY = 88
_LEAST_THUMBNAIL_SIDE = 128
_REPAINTED_JPEG_QUALITY = 90
_LEAST_JPEG_GAIN = 2
"""How many times smaller a JPEG must be, to be worth its loss."""
_POWER_OF_TWO_SLACK = 1.05
_LINEAR_STEPS = 65535
_LINEAR_TO_BYTES = to_bytes(to_srgb(np.arange(_LINEAR_STEPS + 1) / _LINEAR_STEPS))

# The channels that `_resampled` filters. Colour and alpha are each multiplied by their weight, and later divided by it.
_COLOUR = slice(0, 3)
_COLOUR_WEIGHT = 3
_ALPHA = 4
_ALPHA_WEIGHT = 5


def without_textures(avatar: Avatar) -> Avatar:
    """A factor that only scaled a map of metal or of glow would now show at full strength, so it goes too."""
    materials = [
        replace(
            material,
            maps={},
            metallic=0.0 if "metallic" in material.maps else material.metallic,
            emission=(0.0, 0.0, 0.0) if "emission" in material.maps else material.emission,
        )
        for material in avatar.materials
    ]
    settings = avatar.component(UnitySettings).without_maps()
    return replace(avatar, materials=tuple(materials), images=()).with_components(Thumbnail(), settings)


def with_smaller_thumbnail(avatar: Avatar, side: int) -> Avatar:
    image = avatar.component(Thumbnail).image
    side = max(side, _LEAST_THUMBNAIL_SIDE)
    if not image or max(image.size) <= side:
        return avatar
    width, height = (max(1, extent * side // max(image.size)) for extent in image.size)
    all_texels = np.ones(image.size[::-1], bool)
    small = resample(pictures.decode(image), all_texels, width, height, srgb=True, is_normal=False)
    mime = "image/jpeg" if pictures.is_opaque(small) else "image/png"
    data = pictures.encode(small, mime, THUMBNAIL_QUALITY)
    return avatar.with_components(Thumbnail(Image(image.name, data, mime, (width, height))))


def as_png(avatar: Avatar, mime: str) -> Avatar:
    """Convert the images of one type, for programs that cannot read it."""

    def converted(image: Image) -> Image:
        if image.mime != mime:
            return image
        return replace(image, data=pictures.encode(pictures.decode(image), "image/png"), mime="image/png")

    thumbnail = avatar.component(Thumbnail).image
    result = replace(avatar, images=tuple(map(converted, avatar.images)))
    return result.with_components(Thumbnail(converted(thumbnail) if thumbnail else None))


def as_lossy_as(avatar: Avatar, source: Avatar) -> Avatar:
    """Newly painted images are PNG, and would outweigh a source's JPEG or WebP. Then the opaque ones become JPEG."""
    if all(image.mime == "image/png" for image in source.images):
        return avatar

    def lighter(image: Image) -> Image:
        if image in source.images or image.mime != "image/png":
            return image
        pixels = pictures.decode(image)
        if not pictures.is_opaque(pixels):
            return image
        data = pictures.encode(pixels, "image/jpeg", _REPAINTED_JPEG_QUALITY, subsampling=0)
        if _LEAST_JPEG_GAIN * len(data) >= len(image.data):
            return image
        return replace(image, data=data, mime="image/jpeg")

    return replace(avatar, images=tuple(map(lighter, avatar.images)))


def shrink(
    avatar: Avatar,
    side: int,
    *,
    square: bool = False,
    power_of_two: bool = False,
    spared: frozenset[int] = frozenset(),
    progress: Progress = unwatched,
) -> Avatar:
    """To `side`, or twice that if `spared`. Powers of two are the next lower, unless the higher is very near."""
    images = list(avatar.images)
    for index, image in enumerate(avatar.images):
        longest = max(image.size)
        most = 2 * side if index in spared else side
        scale = min(1, most / longest)
        extents = (longest, longest) if square else image.size
        width, height = (max(1, round(extent * scale)) for extent in extents)
        if power_of_two:
            width = _power_of_two_near(width, most)
            height = _power_of_two_near(height, most)
        if (width, height) != image.size:
            progress(index / len(images))
            images[index] = _resized_image(avatar, index, width, height)
    if images == list(avatar.images):
        return avatar
    return replace(avatar, images=tuple(images))


def _power_of_two_near(extent: int, most: int) -> int:
    ceiling = min(round(extent * _POWER_OF_TWO_SLACK), most)
    return 1 << (ceiling.bit_length() - 1)


def _resized_image(avatar: Avatar, index: int, width: int, height: int) -> Image:
    image = avatar.images[index]
    use = use_of(avatar, index)
    is_normal = "normal" in use.roles
    pixels = resample(pictures.decode(image), use.texels, width, height, srgb=image.srgb, is_normal=is_normal)
    if "a" not in use.channels:
        pixels[..., 3] = 255
    return Image(image.name, pictures.encode_png(pixels), "image/png", (width, height), image.srgb)


def resample(pixels: Array, used: Array, width: int, height: int, *, srgb: bool, is_normal: bool) -> Array:
    """(height, width, 4) bytes from (H, W, 4) bytes, filtered in linear light.

    Texels that are transparent, or outside the (H, W) mask `used`, hardly count, so that they do not bleed in.
    """
    used = raster.grown(used, 1)
    # A large image is cut where an old and a new row begin together, so that it is never held whole as reals.
    is_large = len(pixels) > max(height, _MOST_ROWS_UNCUT)
    count = math.gcd(len(pixels), height, _MOST_STRIPS) if is_large else 1
    strips = zip(np.split(pixels, count), np.split(used, count), strict=True)
    return np.concatenate([_resampled(*strip, width, height // count, srgb, is_normal) for strip in strips])


def _resampled(pixels: Array, used: Array, width: int, height: int, srgb: bool, is_normal: bool) -> Array:
    narrowed = []
    for first in range(0, len(pixels), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        band = _weighted(pixels[rows], used[rows], srgb)
        narrowed.append(raster.resized(band, width, len(band)))
    small = raster.resized(np.concatenate(narrowed), width, height)
    colours = small[..., _COLOUR] / small[..., _COLOUR_WEIGHT, None]
    if is_normal:
        colours = unit(2 * colours - 1) / 2 + 0.5
    elif srgb:
        colours = to_srgb(colours)
    return to_bytes(np.dstack([colours, small[..., _ALPHA] / small[..., _ALPHA_WEIGHT]]))


def _weighted(pixels: Array, used: Array, srgb: bool) -> Array:
    """(H, W, 6) float32. Alpha weighs on colours only; in an image of numbers it is just one more."""
    values = linear(pixels, srgb)
    alpha = values[..., 3]
    use_weights = np.where(used, 1, _LEAST_TEXEL_WEIGHT).astype(np.float32)
    colour_weights = use_weights * np.maximum(alpha, _LEAST_TEXEL_WEIGHT) if srgb else use_weights
    band = np.empty((*used.shape, _ALPHA_WEIGHT + 1), np.float32)
    for channel in range(3):  # quicker than broadcasting along so short an axis
        band[..., channel] = values[..., channel] * colour_weights
    band[..., _COLOUR_WEIGHT] = colour_weights
    band[..., _ALPHA] = alpha * use_weights
    band[..., _ALPHA_WEIGHT] = use_weights
    return band


def linear(pixels: Array, srgb: bool) -> Array:
    """(..., 4) float32 from 0 to 1, from (..., 4) bytes."""
    if not srgb:
        return pixels / np.float32(255)
    values = BYTES_TO_LINEAR.take(pixels)
    values[..., 3] = pixels[..., 3] / np.float32(255)
    return values


def srgb_bytes(values: Array) -> Array:
    """From linear values of any shape, by a table."""
    return _LINEAR_TO_BYTES[(values.clip(0, 1) * _LINEAR_STEPS + 0.5).astype(np.uint16)]


def role_bytes(role: str, values: Array) -> Array:
    """Linear values as the image of a map with this role holds them."""
    return srgb_bytes(values) if role in COLOUR_ROLES else to_bytes(values)
