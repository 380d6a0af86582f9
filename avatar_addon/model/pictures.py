"""The little that can be done with image files without Blender: read their size, and write PNG."""

import struct
import zlib

import numpy as np

from ..geometry.arrays import Array

_PNG = b"\x89PNG\r\n\x1a\n"
_JPEG_FRAMES = {0xC0, 0xC1, 0xC2}


def describe(data: bytes) -> tuple[str, tuple[int, int]] | None:
    """The MIME type, width and height of a PNG, JPEG or WebP file; None for anything else."""
    try:
        if data.startswith(_PNG):
            return "image/png", struct.unpack_from(">II", data, 16)
        if data.startswith(b"\xff\xd8"):
            place = 2
            while data[place + 1] not in _JPEG_FRAMES:
                place += 1 if data[place + 1] == 0xFF else 2 + struct.unpack_from(">H", data, place + 2)[0]
            height, width = struct.unpack_from(">HH", data, place + 5)
            return "image/jpeg", (width, height)
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            return "image/webp", _webp_size(data)
    except (struct.error, IndexError):
        pass
    return None


def _webp_size(data: bytes) -> tuple[int, int]:
    if data[12:16] == b"VP8X":
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", data, 26)
    return width & 0x3FFF, height & 0x3FFF


def encode_png(pixels: Array) -> bytes:
    """From (H, W, 4) uint8, bottom row first. Alpha is left out when it is opaque throughout."""
    opaque = pixels[..., 3].min() == 255
    rows = pixels[::-1, :, : 3 if opaque else 4]
    height, width, _ = rows.shape
    differences = np.diff(rows, axis=0, prepend=np.zeros_like(rows[:1])).reshape(height, -1)
    filtered = np.concatenate([np.full((height, 1), 2, np.uint8), differences], axis=1)  # filter 2 is "up"
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 8, 2 if opaque else 6, 0, 0, 0),
        b"IDAT": zlib.compress(filtered.tobytes(), 6),
        b"IEND": b"",
    }
    return _PNG + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in chunks.items()
    )
