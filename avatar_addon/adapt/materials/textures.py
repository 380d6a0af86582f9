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
from ...model.material import BYTES_TO_LINEAR, Image, to_bytes, to_srgb
from .quality import use_of

_ROWS_AT_ONCE = 32
_MOST_ROWS_UNCUT = 2048
_MOST_STRIPS = 64
_THUMBNAIL_QUALITY, _LEAST_THUMBNAIL = 88, 128
_FROM_LINEAR = to_bytes(to_srgb(np.arange(65536) / 65535))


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
    return replace(avatar, materials=tuple(materials), images=()).with_components(Thumbnail())


def with_compressed_thumbnail(avatar: Avatar, mode: str) -> Avatar:
    if (
        not (image := avatar.component(Thumbnail).image)
        or image.mime == "image/webp"
        or (image.mime, mode) == ("image/jpeg", "jpeg")
    ):
        return avatar
    pixels, mime = pictures.decode(image), "image/jpeg" if mode == "jpeg" else "image/webp"
    if mime == "image/jpeg" and pixels[..., 3].min() < 255:
        return avatar
    packed = replace(image, data=pictures.encode(pixels, mime, _THUMBNAIL_QUALITY), mime=mime)
    return avatar.with_components(Thumbnail(min(image, packed, key=lambda each: len(each.data))))


def with_smaller_thumbnail(avatar: Avatar, side: int) -> Avatar:
    if not (image := avatar.component(Thumbnail).image) or max(image.size) <= (side := max(side, _LEAST_THUMBNAIL)):
        return avatar
    width, height = (max(1, extent * side // max(image.size)) for extent in image.size)
    small = resample(pictures.decode(image), np.ones(image.size[::-1], bool), width, height, srgb=True, is_normal=False)
    mime = "image/jpeg" if small[..., 3].min() == 255 else "image/png"
    return avatar.with_components(
        Thumbnail(Image(image.name, pictures.encode(small, mime, _THUMBNAIL_QUALITY), mime, (width, height)))
    )


def as_png(avatar: Avatar, mime: str) -> Avatar:
    """Convert the images of one type, for programs that cannot read it."""

    def converted(image: Image) -> Image:
        if image.mime != mime:
            return image
        return replace(image, data=pictures.encode(pictures.decode(image), "image/png"), mime="image/png")

    thumbnail = avatar.component(Thumbnail).image
    return replace(avatar, images=tuple(map(converted, avatar.images))).with_components(
        Thumbnail(thumbnail and converted(thumbnail))
    )


def as_lossy_as(avatar: Avatar, source: Avatar) -> Avatar:
    """Newly painted images are PNG, and would outweigh a source's JPEG or WebP. Then the opaque ones become JPEG."""
    if all(image.mime == "image/png" for image in source.images):
        return avatar

    def lighter(image: Image) -> Image:
        if (
            image in source.images
            or image.mime != "image/png"
            or (pixels := pictures.decode(image))[..., 3].min() < 255
        ):
            return image
        packed = replace(image, data=pictures.encode(pixels, "image/jpeg", 90, subsampling=0), mime="image/jpeg")
        return packed if 2 * len(packed.data) < len(image.data) else image

    return replace(avatar, images=tuple(map(lighter, avatar.images)))


def shrink(
    avatar: Avatar, side: int, *, square: bool = False, power_of_two: bool = False, progress: Progress = unwatched
) -> Avatar:
    """No image is longer than `side` afterwards. Powers of two are the next lower, unless the higher is very near."""
    images = list(avatar.images)
    for index, image in enumerate(images):
        longest = max(image.size)
        width, height = (
            max(1, round((longest if square else extent) * min(1, side / longest))) for extent in image.size
        )
        if power_of_two:
            width, height = (1 << min(round(extent * 1.05), side).bit_length() - 1 for extent in (width, height))
        if (width, height) != image.size:
            progress(index / len(images))
            use, pixels = use_of(avatar, index), pictures.decode(image)
            small = resample(pixels, use.texels, width, height, srgb=image.srgb, is_normal="normal" in use.roles)
            if "a" not in use.channels:
                small[..., 3] = 255
            images[index] = Image(image.name, pictures.encode_png(small), "image/png", (width, height), image.srgb)
    if images == list(avatar.images):
        return avatar
    return replace(avatar, images=tuple(images))


def resample(pixels: Array, used: Array, width: int, height: int, *, srgb: bool, is_normal: bool) -> Array:
    """In linear light. Texels that are unused or transparent hardly count, so that they do not bleed in."""
    used = raster.grown(used, 1)
    # A large image is cut where an old and a new row begin together, so that it is never held whole as reals.
    cuts = math.gcd(len(pixels), height, _MOST_STRIPS) if len(pixels) > max(height, _MOST_ROWS_UNCUT) else 1
    strips = zip(np.split(pixels, cuts), np.split(used, cuts), strict=True)
    return np.concatenate([_resampled(*strip, width, height // cuts, srgb, is_normal) for strip in strips])


def _resampled(pixels: Array, used: Array, width: int, height: int, srgb: bool, is_normal: bool) -> Array:
    narrowed = []
    for rows in (slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(pixels), _ROWS_AT_ONCE)):
        band = np.empty((*pixels[rows].shape[:2], 6), np.float32)
        band[..., :4], band[..., 5] = linear(pixels[rows], srgb), np.where(used[rows], 1, 0.02)
        band[..., 4] = band[..., 3] * band[..., 5]
        band[..., 3] = band[..., 5] * np.maximum(band[..., 3], 0.02) if srgb else band[..., 5]
        for channel in range(3):
            band[..., channel] *= band[..., 3]
        narrowed.append(raster.resized(band, width, len(band)))
    small = raster.resized(np.concatenate(narrowed), width, height)
    values = small[..., :3] / small[..., 3:4]
    values = unit(2 * values - 1) / 2 + 0.5 if is_normal else to_srgb(values) if srgb else values
    return to_bytes(np.dstack([values, small[..., 4] / small[..., 5]]))


def linear(pixels: Array, srgb: bool) -> Array:
    if not srgb:
        return pixels / np.float32(255)
    values = BYTES_TO_LINEAR.take(pixels)
    values[..., 3] = pixels[..., 3] / np.float32(255)
    return values


def srgb_bytes(values: Array) -> Array:
    return _FROM_LINEAR[(values.clip(0, 1) * 65535 + 0.5).astype(np.uint16)]
