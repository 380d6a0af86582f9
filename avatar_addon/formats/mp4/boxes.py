"""Write and walk the boxes of an ISO base media file."""

import struct
from collections.abc import Iterator
from typing import Any

from ...core.errors import DamagedFileError, require


def box(kind: str, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return struct.pack(">I4s", 8 + len(body), kind.encode()) + body


def full_box(kind: str, *parts: bytes, version: int = 0, flags: int = 0) -> bytes:
    return box(kind, struct.pack(">I", version << 24 | flags), *parts)


def children(body: memoryview) -> Iterator[tuple[str, memoryview]]:
    """The type and body of each box."""
    reader = Reader(body)
    while reader.left:
        size, kind = reader.take(">I4s")
        size = reader.number(8) - 16 if size == 1 else size - 8 if size else reader.left
        require(0 <= size <= reader.left, "it is cut short")
        yield kind.decode("latin-1"), reader.slice(size)


def child(body: memoryview | None, *path: str) -> memoryview | None:
    for wanted in path:
        body = None if body is None else next((inner for kind, inner in children(body) if kind == wanted), None)
    return body


class Reader:
    def __init__(self, body: memoryview | None) -> None:
        if body is None:
            raise DamagedFileError("a box is missing")
        self._body, self._place = body, 0

    @property
    def left(self) -> int:
        return len(self._body) - self._place

    def slice(self, size: int) -> memoryview:
        require(size <= self.left, "it is cut short")
        self._place += size
        return self._body[self._place - size : self._place]

    def rest(self) -> memoryview:
        return self.slice(self.left)

    def take(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.slice(struct.calcsize(layout)))

    def number(self, size: int) -> int:
        return int.from_bytes(self.slice(size), "big")

    def version(self) -> int:
        """Read a full box's header."""
        return self.number(4) >> 24
