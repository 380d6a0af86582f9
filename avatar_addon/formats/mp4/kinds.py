"""Tell apart the things that end in .mp4, from the heads of their boxes alone."""

import os
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import BinaryIO

from .boxes import HEADER, LARGE_SIZE_BYTES, SIZE_FOLLOWS, box

AVATAR_MIME = "model/x.avaport"
SCENE_MIME = "model/x.avaport-scene"
FIRST_BOXES = {b"ftyp", b"moov", b"mdat", b"wide", b"free"}
_MESSAGE_MARK = b"Avaport message"
_OTHER_VIDEOS = (b"\x1a\x45\xdf\xa3", b"RIFF", b"FLV", b"OggS", b"\x30\x26\xb2\x75", b"\0\0\1\xba", b"G@", b"GIF8")
"""How Matroska, AVI, Flash video, Ogg, ASF, MPEG's two streams and GIF begin. All are found misnamed as .mp4."""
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
        head = file.read(HEADER.size)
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
    file_bytes = file.seek(0, os.SEEK_END)
    start = 0
    for _ in range(_MOST_BOXES):
        if start + HEADER.size > file_bytes:
            return
        file.seek(start)
        size, name = HEADER.unpack(file.read(HEADER.size))
        if size == SIZE_FOLLOWS:
            size = int.from_bytes(file.read(LARGE_SIZE_BYTES), "big")
        if size < HEADER.size:
            return
        if name in {b"meta", b"free"}:
            yield name, file.read(min(size - HEADER.size, _BYTES_READ_OF_A_BOX))
        start += size
