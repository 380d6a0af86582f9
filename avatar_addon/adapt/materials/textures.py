"""Shrink images, and choose each one's format and quality from how it is used.

Quality is a PSNR over the texels that the surface uses. What lies outside them is replaced by a smooth fill, which
costs almost no bytes and does not bleed.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core.report import Change, Report
from ...core.steps import Status, Steps
from ...geometry import raster
from ...geometry.arrays import Array, unit
from ...model.avatar import Avatar
from ...model.components.thumbnail import Thumbnail
from ...model.material import Image, ImageCodec, to_bytes, to_linear, to_srgb
from ...model.texture_use import uses_of

COLOUR_DB = 40.0
"""In YCbCr, with brightness counting six times as much as each of the other two."""
_DATA_DB_LESS = 2.0
_LOSSLESS, _EXACT_DB = 100, 99.0
_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32)
_MOST_TEXELS_JUDGED = 500_000
_LARGEST_WEBP = 16383
_ROWS_AT_ONCE = 32
_THUMBNAIL_QUALITY, _LEAST_THUMBNAIL = 88, 128
_TO_LINEAR = to_linear(np.arange(256) / 255).astype(np.float32)
_FROM_LINEAR = to_bytes(to_srgb(np.arange(65536) / 65535))


@dataclass(frozen=True)
class _Use:
    texels: Array
    channels: set[str]
    roles: set[str]
    nearest: bool
    shows_all: bool
    """Some material shows its colour also where its alpha is zero."""


def _use_of(avatar: Avatar, index: int) -> _Use:
    width, height = avatar.images[index].size
    uses, texels = list(uses_of(avatar, index)), np.zeros((height, width), bool)
    for _, texture, triangles in uses:
        beyond = texture.wrap != "repeat" and np.abs(triangles - 0.5).max(initial=0) > 0.5 + 1 / max(width, height)
        texels |= beyond or raster.coverage(triangles, width, height)
    channels = {channel for _, texture, _ in uses for channel in texture.channel} or set("rgba")
    nearest = any(texture.nearest for _, texture, _ in uses)
    shows_all = any(
        material.alpha_mode == "opaque" or material.maps.get("alpha") != replace(texture, channel="a")
        for material in avatar.materials
        for texture in material.maps.values()
        if texture.image == index and texture.channel != "a"
    )
    return _Use(texels if texels.any() else ~texels, channels, {role for role, _, _ in uses}, nearest, shows_all)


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


def compress(avatar: Avatar, mode: str, codec: ImageCodec, report: Report, goal_db: float = COLOUR_DB) -> Steps[Avatar]:
    """`mode` is auto, webp or jpeg. An image stays as it came where that is smallest, and the mode allows."""
    images = list(avatar.images)
    for index, image in enumerate(images):
        use, pixels = _use_of(avatar, index), codec.decode(image)
        if "a" not in use.channels:
            pixels[..., 3] = 255
        elif use.shows_all:
            pixels[..., 3] = np.maximum(pixels[..., 3], 1)  # WebP discards the colour of wholly clear texels
        mime = "image/jpeg" if mode == "jpeg" or max(image.size) > _LARGEST_WEBP else "image/webp"
        if mime == "image/jpeg" and pixels[..., 3].min() < 255:
            report.warn(f'The image "{image.name}" keeps its format, since JPEG cannot hold its transparency.')
            continue
        judge = _Judge(pixels, use, image.srgb)
        kept = raster.grown(use.texels, max(2, max(image.size) // 512))
        smooth = (
            pixels if kept.mean() > 0.9 else (raster.filled(pixels.astype(np.float32), kept) + 0.5).astype(np.uint8)
        )
        may_stay, goal = mode == "auto" or image.mime == mime, goal_db - _DATA_DB_LESS * (not image.srgb)
        original, options = (image.data, image.mime, _EXACT_DB), []
        low, high, quality = 0, _LOSSLESS, 80
        while high - low > max(1, (_LOSSLESS - high) // 6) and (mode == "jpeg" or not use.nearest):
            yield Status("Compressing the textures", index / len(images))
            data = codec.encode(smooth, mime, quality)
            reached = judge(codec.decode(replace(image, data=data, mime=mime)))
            if reached >= goal:
                options.append((data, mime, reached))
            if reached < goal and may_stay and len(data) >= len(image.data):
                break
            low, high = (low, quality) if reached >= goal else (quality, high)
            guess = _LOSSLESS - (_LOSSLESS - quality) * 1.2 ** float(np.clip(reached - goal, -12, 12))
            quality = int(np.clip(round(guess), low + 1 + (high - low) // 5, high - 1 - (high - low) // 5))
        smallest = min(len(option[0]) for option in (original, *options))
        flat_art = image.mime == "image/png" and smallest > len(image.data) / 4
        if (mime == "image/webp" and (flat_art or not options)) or not (options or may_stay):
            data = codec.encode(pixels, mime, _LOSSLESS)
            if (reached := judge(codec.decode(replace(image, data=data, mime=mime)))) >= goal or not may_stay:
                options.append((data, mime, reached))
        if mode == "webp" and mime != "image/webp":
            report.warn(f'The image "{image.name}" is too large for WebP, and became a JPEG.')
        data, mime, reached = min([*[original] * may_stay, *options], key=lambda option: len(option[0]))
        images[index] = replace(image, data=data, mime=mime)
        report.texture_psnr_db[image.name] = round(reached, 1)
    return _with_compressed_thumbnail(replace(avatar, images=tuple(images)), mode, codec)


def _with_compressed_thumbnail(avatar: Avatar, mode: str, codec: ImageCodec) -> Avatar:
    if not (image := avatar.component(Thumbnail).image) or image.mime != "image/png":
        return avatar
    pixels, mime = codec.decode(image), "image/jpeg" if mode == "jpeg" else "image/webp"
    if mime == "image/jpeg" and pixels[..., 3].min() < 255:
        return avatar
    packed = replace(image, data=codec.encode(pixels, mime, _THUMBNAIL_QUALITY), mime=mime)
    return avatar.with_components(Thumbnail(min(image, packed, key=lambda each: len(each.data))))


def with_smaller_thumbnail(avatar: Avatar, side: int, codec: ImageCodec) -> Avatar:
    if not (image := avatar.component(Thumbnail).image) or max(image.size) <= (side := max(side, _LEAST_THUMBNAIL)):
        return avatar
    width, height = (max(1, extent * side // max(image.size)) for extent in image.size)
    small = resample(codec.decode(image), np.ones(image.size[::-1], bool), width, height, srgb=True, is_normal=False)
    mime = "image/jpeg" if small[..., 3].min() == 255 else "image/png"
    return avatar.with_components(
        Thumbnail(Image(image.name, codec.encode(small, mime, _THUMBNAIL_QUALITY), mime, (width, height)))
    )


class _Judge:
    def __init__(self, pixels: Array, use: _Use, is_colour: bool) -> None:
        seen = use.texels & (pixels[..., 3] > 0)
        rows = np.flatnonzero(seen if seen.any() else use.texels)
        self.rows, self.is_colour = rows[:: 1 + 2 * (len(rows) // (2 * _MOST_TEXELS_JUDGED))], is_colour
        self.wanted = pixels.reshape(-1, 4)[self.rows, :3].astype(np.float32)
        self.channels = [index for index, channel in enumerate("rgb") if channel in use.channels]

    def __call__(self, pixels: Array) -> float:
        errors = pixels.reshape(-1, 4)[self.rows, :3] - self.wanted
        if self.is_colour:
            mean = float(((errors @ _YCBCR.T) ** 2).mean(axis=0) @ np.array([6, 1, 1]) / 8)
        else:
            mean = float((errors**2).mean(axis=0)[self.channels].max(initial=0))
        return min(_EXACT_DB, float(10 * np.log10(255**2 / max(mean, 1e-9))))


def as_png(avatar: Avatar, mime: str, codec: ImageCodec) -> Avatar:
    """Convert the images of one type, for programs that cannot read it."""

    def converted(image: Image) -> Image:
        if image.mime != mime:
            return image
        return replace(image, data=codec.encode(codec.decode(image), "image/png", _LOSSLESS), mime="image/png")

    thumbnail = avatar.component(Thumbnail).image
    return replace(avatar, images=tuple(map(converted, avatar.images))).with_components(
        Thumbnail(thumbnail and converted(thumbnail))
    )


def likeness_db(avatar: Avatar, other: Avatar, codec: ImageCodec) -> float:
    """The PSNR of all of `other`'s images together, at the sizes that `avatar` has them in."""
    errors = []
    for index, (image, twin) in enumerate(zip(avatar.images, other.images, strict=True)):
        judge = _Judge(codec.decode(image), _use_of(avatar, index), image.srgb)
        errors.append(10 ** (-judge(raster.resized(codec.decode(twin).astype(np.float32), *image.size)) / 10))
    return float(-10 * np.log10(np.average(errors, weights=[4 if image.srgb else 1 for image in avatar.images])))


def shrink(avatar: Avatar, side: int, codec: ImageCodec, *, square: bool = False) -> Steps[Avatar]:
    """No image is longer than `side` afterwards."""
    images, largest = list(avatar.images), max((max(image.size) for image in avatar.images), default=0)
    if largest <= side and not square:
        return avatar
    for index, image in enumerate(images):
        longest = max(image.size)
        width, height = (
            max(1, round((longest if square else extent) * min(1, side / longest))) for extent in image.size
        )
        if (width, height) != image.size:
            yield Status("Shrinking the textures", index / len(images))
            use, pixels = _use_of(avatar, index), codec.decode(image)
            small = resample(pixels, use.texels, width, height, srgb=image.srgb, is_normal="normal" in use.roles)
            if "a" not in use.channels:
                small[..., 3] = 255
            images[index] = Image(
                image.name, codec.encode(small, "image/png", 0), "image/png", (width, height), image.srgb
            )
    return replace(avatar, images=tuple(images), changes=(*avatar.changes, Change("texture_size", largest, side)))


def resample(pixels: Array, used: Array, width: int, height: int, *, srgb: bool, is_normal: bool) -> Array:
    """In linear light. Texels that are unused or transparent hardly count, so that they do not bleed in."""
    used, narrowed = raster.grown(used, 1), []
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
    values = _TO_LINEAR.take(pixels)
    values[..., 3] = pixels[..., 3] / np.float32(255)
    return values


def srgb_bytes(values: Array) -> Array:
    return _FROM_LINEAR[(values.clip(0, 1) * 65535 + 0.5).astype(np.uint16)]
