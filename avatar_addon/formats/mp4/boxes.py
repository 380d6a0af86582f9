"""Write and walk the boxes of an ISO base media file."""

import struct
from collections.abc import Iterator
from typing import Any

from ...core.errors import DamagedFileError, require

HEADER = struct.Struct(">I4s")
"""A box's size, with this header, and its type."""
SIZE_FOLLOWS = 1
"""In place of a size: the true one follows the header, in 64 bits."""
LARGE_SIZE_BYTES = 8
FULL_HEADER_BYTES = 4
"""The version and the flags with which the body of a full box begins."""
_TO_THE_END = 0
"""In place of a size: the box takes all that is left."""
_FLAG_BITS = 24
_MOST_TABLE_ENTRIES = 1 << 20


def box(kind: str, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return HEADER.pack(HEADER.size + len(body), kind.encode()) + body


def full_box(kind: str, *parts: bytes, version: int = 0, flags: int = 0) -> bytes:
    return box(kind, struct.pack(">I", version << _FLAG_BITS | flags), *parts)


def handler_box(kind: bytes) -> bytes:
    """It says what a track or a `meta` box holds. Its name is empty."""
    return full_box("hdlr", struct.pack(">4x4s13x", kind))


def children(body: memoryview) -> Iterator[tuple[str, memoryview]]:
    """The type and body of each box."""
    reader = Reader(body)
    while reader.left:
        size, kind = reader.take(HEADER.format)
        if size == SIZE_FOLLOWS:
            body_bytes = reader.number(LARGE_SIZE_BYTES) - HEADER.size - LARGE_SIZE_BYTES
        elif size == _TO_THE_END:
            body_bytes = reader.left
        else:
            body_bytes = size - HEADER.size
        require(0 <= body_bytes <= reader.left, "it is cut short")
        yield kind.decode("latin-1"), reader.slice(body_bytes)


def child(body: memoryview | None, *path: str) -> memoryview | None:
    """The body of the first box of each type, one inside the other. None if one is missing."""
    for wanted in path:
        if body is None:
            return None
        body = next((inner for kind, inner in children(body) if kind == wanted), None)
    return body


def required(body: memoryview | None) -> memoryview:
    if body is None:
        raise DamagedFileError("a box is missing")
    return body


class Reader:
    """Reads the fields of a box's body in turn, and never past its end. Numbers are big-endian."""

    def __init__(self, body: memoryview | None) -> None:
        self._body = required(body)
        self._place = 0

    @property
    def left(self) -> int:
        return len(self._body) - self._place

    def slice(self, size: int) -> memoryview:
        require(size <= self.left, "it is cut short")
        start = self._place
        self._place += size
        return self._body[start : self._place]

    def skip(self, size: int) -> None:
        self.slice(size)

    def rest(self) -> memoryview:
        return self.slice(self.left)

    def take(self, layout: str) -> tuple[Any, ...]:
        """`layout` is in the notation of `struct`."""
        return struct.unpack(layout, self.slice(struct.calcsize(layout)))

    def number(self, size: int) -> int:
        return int.from_bytes(self.slice(size), "big")

    def count(self, size: int = 4) -> int:
        """The length of a table."""
        count = self.number(size)
        require(count <= _MOST_TABLE_ENTRIES, "a table is too long")
        return count

    def version(self) -> int:
        """Read a full box's header."""
        return self.number(FULL_HEADER_BYTES) >> _FLAG_BITS
