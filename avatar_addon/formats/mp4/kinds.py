"""Tell apart the things that end in .mp4, from the heads of their boxes alone."""

import struct
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import BinaryIO

from .boxes import box

AVATAR_MIME = "model/x.avaport"
SCENE_MIME = "model/x.avaport-scene"
FIRST_BOXES = {b"ftyp", b"moov", b"mdat", b"wide", b"free"}
_MESSAGE_MARK = b"Avaport message"
_OTHER_VIDEOS = (b"\x1a\x45\xdf\xa3", b"RIFF", b"FLV", b"OggS", b"\x30\x26\xb2\x75", b"\0\0\1\xba", b"G@", b"GIF8")
"""How Matroska, AVI, Flash video, Ogg, ASF, MPEG's two streams and GIF begin. All are found misnamed as .mp4."""
_BOX_HEAD = struct.Struct(">I4s")
_MOST_BOXES = 64
_BYTES_READ_OF_A_BOX = 1 << 20


class Kind(Enum):
    AVATAR = "an avatar"
    PACKED_SCENE = "a packed scene"
    MESSAGE = "a rendered message"
    VIDEO = "a video that Avaport did not make"


def marked_as_message(video: bytes) -> bytes:
    """Players pass over a `free` box, and editors drop it."""
    return video + box("free", _MESSAGE_MARK)


def kind_of(path: Path) -> Kind | None:
    """None for a file that is no media at all."""
    with path.open("rb") as file:
        head = file.read(_BOX_HEAD.size)
        if head[4:] not in FIRST_BOXES:
            return Kind.VIDEO if head.startswith(_OTHER_VIDEOS) else None
        for name, body in _telling_boxes(file):
            if name == b"meta" and SCENE_MIME.encode() in body:
                return Kind.PACKED_SCENE
            if name == b"meta" and AVATAR_MIME.encode() in body:
                return Kind.AVATAR
            if name == b"free" and body == _MESSAGE_MARK:
                return Kind.MESSAGE
    return Kind.VIDEO


def _telling_boxes(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """The name and the body of each `meta` and `free` box at the top. The file may be cut short."""
    file_bytes = file.seek(0, 2)
    start = 0
    for _ in range(_MOST_BOXES):
        if start + _BOX_HEAD.size > file_bytes:
            return
        file.seek(start)
        size, name = _BOX_HEAD.unpack(file.read(_BOX_HEAD.size))
        if size == 1:  # the size follows, in 64 bits
            size = int.from_bytes(file.read(8), "big")
        if size < _BOX_HEAD.size:
            return
        if name in {b"meta", b"free"}:
            yield name, file.read(min(size - _BOX_HEAD.size, _BYTES_READ_OF_A_BOX))
        start += size
