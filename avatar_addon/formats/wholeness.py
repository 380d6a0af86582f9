"""Whether a file that Blender wrote is all there. It reports no failure in a file's last bytes."""

import struct
import zlib

from ..core.errors import AvaportError, DamagedFileError
from .mp4 import container

_SEEK_TABLE_END = b"\xb1\xea\x92\x8f"
_SEEK_HEADER_BYTES = 8
_SEEK_ENTRY = struct.Struct("<II")
"""A frame's bytes, compressed and plain."""
_SEEK_FOOTER = struct.Struct("<I5x")
"""It begins with the count of frames."""
_RIFF_HEADER_BYTES = 8
_PNG_SIGNATURE_BYTES = 8
_PNG_FIELD_BYTES = 4
"""Of a chunk's length, of its name and of its checksum."""


def require_whole(is_whole: bool, what: str) -> None:
    if not is_whole:
        raise AvaportError(
            f"Blender could not write all of {what}, so nothing was replaced; "
            "free some space on its disk and on that of the temporary folder."
        )


def blend_is_whole(data: bytes) -> bool:
    """A compressed one ends in Zstandard's seek table, which gives the length of each frame before it."""
    if len(data) < _SEEK_FOOTER.size or not data.endswith(_SEEK_TABLE_END):
        return False
    table_end = len(data) - _SEEK_FOOTER.size
    (frame_count,) = _SEEK_FOOTER.unpack_from(data, table_end)
    table_start = table_end - frame_count * _SEEK_ENTRY.size
    if table_start < 0:
        return False
    frame_bytes = sum(compressed for compressed, _ in _SEEK_ENTRY.iter_unpack(data[table_start:table_end]))
    return bool(frame_bytes + _SEEK_HEADER_BYTES == table_start)


def video_is_whole(data: bytes, frames: int) -> bool:
    try:
        return container.video_frames(data) == frames
    except DamagedFileError:
        return False


def picture_is_whole(data: bytes) -> bool:
    """For a PNG, JPEG or WebP file."""
    if data.startswith(b"RIFF"):
        body_bytes = int.from_bytes(data[4:_RIFF_HEADER_BYTES], "little")
        return body_bytes > 0 and _RIFF_HEADER_BYTES + body_bytes == len(data)
    if data.startswith(b"\xff\xd8"):
        return data.endswith(b"\xff\xd9")
    return _png_is_whole(data)


def _png_is_whole(data: bytes) -> bool:
    """Every chunk passes its checksum, and the last is the one that ends a file."""
    place = _PNG_SIGNATURE_BYTES
    name_and_body = b""
    while place < len(data):
        name_start = place + _PNG_FIELD_BYTES
        body_bytes = int.from_bytes(data[place:name_start], "big")
        checksum_start = name_start + _PNG_FIELD_BYTES + body_bytes
        place = checksum_start + _PNG_FIELD_BYTES
        name_and_body = data[name_start:checksum_start]
        if zlib.crc32(name_and_body).to_bytes(_PNG_FIELD_BYTES, "big") != data[checksum_start:place]:
            return False
    return name_and_body == b"IEND"
