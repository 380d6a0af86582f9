"""Image files and their pixels, which are (H, W, 4) uint8 with the bottom row first, as UVs count them."""

import struct
from importlib import import_module
from io import BytesIO
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..core import limits
from ..core.errors import AvaportError
from ..geometry.arrays import Array
from .material import Image

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_SIZE_OFFSET = 16
_JPEG_SIGNATURE = b"\xff\xd8"
_JPEG_FRAME_MARKERS = {0xC0, 0xC1, 0xC2}
"""Baseline, extended and progressive. Their segments hold the size."""
_JPEG_FILL_BYTE = 0xFF
_WEBP_SIDE_BITS = 14
PNG = "image/png"
JPEG = "image/jpeg"
WEBP = "image/webp"
AVIF = "image/avif"
_PLUGINS = {PNG: "Png", JPEG: "Jpeg", WEBP: "WebP", AVIF: "Avif"}
_PACKED_PNG_LEVEL = 8
"""Of zlib. The highest takes several times as long, to save a hundredth."""
LOSSLESS = 100
"""As a quality."""
_LOSSLESS_WEBP_EFFORT = 50
_16_BITS_PER_8 = 65535 // 255
_ROWS_AT_ONCE = 512
_MOST_TEXELS_KEPT = 4096**2
_DECODED: WeakKeyDictionary[Image, Array] = WeakKeyDictionary()


def describe(data: bytes) -> tuple[str, tuple[int, int]] | None:
    """The MIME type, width and height of a PNG, JPEG, WebP or AVIF file; None for anything else."""
    try:
        if data.startswith(_PNG_SIGNATURE):
            return "image/png", struct.unpack_from(">II", data, _PNG_SIZE_OFFSET)
        if data.startswith(_JPEG_SIGNATURE):
            return "image/jpeg", _jpeg_size(data)
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            return "image/webp", _webp_size(data)
        if data[4:12] == b"ftypavif":
            return "image/avif", _avif_size(data)
    except (struct.error, IndexError, ValueError):
        pass
    return None


def _jpeg_size(data: bytes) -> tuple[int, int]:
    """A segment is 0xFF, a marker and a length. The frame's goes on with a precision, the height and the width."""
    start = len(_JPEG_SIGNATURE)
    while data[start + 1] not in _JPEG_FRAME_MARKERS:
        if data[start + 1] == _JPEG_FILL_BYTE:
            start += 1
        else:
            (length,) = struct.unpack_from(">H", data, start + 2)
            start += 2 + length
    height, width = struct.unpack_from(">HH", data, start + 5)
    return width, height


def _avif_size(data: bytes) -> tuple[int, int]:
    """It is in the box "ispe", after four bytes of version and flags."""
    return struct.unpack_from(">II", data, data.index(b"ispe") + 8)


def _webp_size(data: bytes) -> tuple[int, int]:
    """From the first chunk, which is extended, lossless or lossy. The first two store each side less one."""
    chunk = data[12:16]
    mask = (1 << _WEBP_SIDE_BITS) - 1
    if chunk == b"VP8X":
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if chunk == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & mask) + 1, (bits >> _WEBP_SIDE_BITS & mask) + 1
    width, height = struct.unpack_from("<HH", data, 26)
    return width & mask, height & mask


def _plugin(mime: str) -> Any:
    """Pillow is imported only when pixels are needed, and then only for their format."""
    return import_module(f"PIL.{_PLUGINS[mime]}ImagePlugin")


def decode(image: Image) -> Array:
    try:
        reader = getattr(_plugin(image.mime), f"{_PLUGINS[image.mime]}ImageFile")
        picture = reader(BytesIO(image.data))
        if picture.size != image.size:
            raise ValueError("it is not of the size that it states")
        return pixels_of(picture)
    except (OSError, SyntaxError, ValueError, RuntimeError, EOFError) as error:
        raise AvaportError(f'The image "{image.name}" is damaged; replace it.') from error


def decode_any(data: bytes, name: str) -> Array:
    """A file of any kind that Pillow reads; else it raises OSError. Our limit on sizes holds, and not Pillow's."""
    pillow: Any = import_module("PIL.Image")
    usual_limit = pillow.MAX_IMAGE_PIXELS
    pillow.MAX_IMAGE_PIXELS = None
    try:
        with pillow.open(BytesIO(data)) as picture:
            limits.IMAGE_SIDE.check(max(picture.size), f'The image "{name}"')
            return pixels_of(picture)
    finally:
        pillow.MAX_IMAGE_PIXELS = usual_limit


def pixels_of(picture: Any) -> Array:
    """(H, W, 4) bytes of a Pillow image, from the bottom row.

    Band by band, since each conversion copies what it is given, and the largest images have a gigabyte.
    """
    pixels = np.empty((picture.height, picture.width, 4), np.uint8)
    for top in range(0, picture.height, _ROWS_AT_ONCE):
        band = picture.crop((0, top, picture.width, min(top + _ROWS_AT_ONCE, picture.height)))
        if band.mode == "I;16":  # converting would clip it
            band = band.point(lambda value: value / _16_BITS_PER_8 + 0.5).convert("L")
        pixels[top : top + _ROWS_AT_ONCE] = np.asarray(band if band.mode == "RGBA" else band.convert("RGBA"))
    return pixels[::-1]


def shared_pixels(image: Image) -> Array:
    """Read-only, and kept for as long as the image is, since several steps of an export look at it."""
    if image not in _DECODED:
        pixels = decode(image)
        pixels.flags.writeable = False
        if image.texel_count > _MOST_TEXELS_KEPT:
            return pixels
        _DECODED[image] = pixels
    return _DECODED[image]


def encode(pixels: Array, mime: str, quality: int = LOSSLESS, **options: Any) -> bytes:
    """Alpha is left out when it is opaque throughout. `options` are Pillow's for the format."""
    picture = _plugin(mime).Image.fromarray(np.ascontiguousarray(pixels[::-1]))
    if mime == "image/jpeg" or is_opaque(pixels):
        picture = picture.convert("RGB")
    if mime == "image/webp" and quality == LOSSLESS:
        options = {"lossless": True, "exact": True, **options}
        quality = _LOSSLESS_WEBP_EFFORT
    file = BytesIO()
    picture.save(file, _PLUGINS[mime], quality=quality, **options)
    return file.getvalue()


def encode_png(pixels: Array) -> bytes:
    return encode(pixels, "image/png")


def encode_packed_png(pixels: Array) -> bytes:
    """Smaller and slower than `encode_png`. It is never grey, since engines read such files into one channel."""
    return encode(pixels, PNG, compress_level=_PACKED_PNG_LEVEL)


def encode_indexed_png(indices: Array, palette: Array) -> bytes:
    """From (H, W) bytes that index (P, 4) bytes."""
    picture = _plugin(PNG).Image.fromarray(np.ascontiguousarray(indices[::-1]))
    picture.putpalette(palette[:, :3].tobytes())
    options = {} if is_opaque(palette) else {"transparency": palette[:, 3].tobytes()}
    file = BytesIO()
    picture.save(file, _PLUGINS[PNG], compress_level=_PACKED_PNG_LEVEL, **options)
    return file.getvalue()


def as_words(pixels: Array) -> Array:
    """(H, W) a view of (H, W, 4) bytes with one number for each texel, which NumPy moves far more quickly."""
    if pixels.strides[-1] != 1:
        pixels = np.ascontiguousarray(pixels)
    return pixels.view(np.uint32)[..., 0]


def is_opaque(pixels: Array) -> bool:
    return bool(pixels[..., 3].min() == 255)


def resized(pixels: Array, width: int, height: int) -> Array:
    """Quickly, by a box or a bilinear filter on the bytes as they are."""
    pillow = import_module("PIL.Image")
    old_height, old_width = pixels.shape[:2]
    # As CMYK, the four channels are filtered apart. As RGBA, the colours would be weighted by alpha.
    picture = pillow.frombuffer("CMYK", (old_width, old_height), np.ascontiguousarray(pixels), "raw", "CMYK", 0, 1)
    if (2 * width, 2 * height) == (old_width, old_height):
        return np.array(picture.reduce(2))
    method = pillow.BOX if width < old_width else pillow.BILINEAR
    return np.array(picture.resize((width, height), method))
