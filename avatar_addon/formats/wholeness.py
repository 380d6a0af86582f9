"""Whether a file that Blender wrote is all there. It reports no failure in a file's last bytes."""

import struct
import zlib

from ..core.errors import AvaportError, DamagedFileError
from .mp4 import container

_SEEK_TABLE_END = b"\xb1\xea\x92\x8f"
_SEEK_FOOTER, _SEEK_HEADER, _SEEK_ENTRY = 9, 8, 8


def require_whole(is_whole: bool, what: str) -> None:
    if not is_whole:
        raise AvaportError(
            f"Blender could not write all of {what}, so nothing was replaced; "
            "free some space on its disk and on that of the temporary folder."
        )


def blend_is_whole(data: bytes) -> bool:
    """A compressed one ends in Zstandard's seek table, which gives the length of each frame before it."""
    if len(data) < _SEEK_FOOTER or not data.endswith(_SEEK_TABLE_END):
        return False
    entries = _SEEK_ENTRY * struct.unpack_from("<I", data, len(data) - _SEEK_FOOTER)[0]
    table = data[-_SEEK_FOOTER - entries : -_SEEK_FOOTER]
    frames = sum(size for size, _ in struct.iter_unpack("<II", table)) if len(table) == entries else 0
    return bool(frames + _SEEK_HEADER + entries + _SEEK_FOOTER == len(data))


def video_is_whole(data: bytes, frames: int) -> bool:
    try:
        return container.video_frames(data) == frames
    except DamagedFileError:
        return False


def picture_is_whole(data: bytes) -> bool:
    """For a PNG, JPEG or WebP file."""
    if data.startswith(b"RIFF"):
        return int.from_bytes(data[4:8], "little") + 8 == len(data) > 8
    if data.startswith(b"\xff\xd8"):
        return data.endswith(b"\xff\xd9")
    place, chunk = 8, b""
    while place < len(data):
        end = place + 8 + int.from_bytes(data[place : place + 4], "big")
        chunk = data[place + 4 : end]
        if zlib.crc32(chunk).to_bytes(4, "big") != data[end : (place := end + 4)]:
            return False
    return chunk == b"IEND"
