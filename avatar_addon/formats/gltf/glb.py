"""The GLB container: a header, a chunk of JSON, and perhaps a chunk of binary data."""

import json
import struct
from typing import Any

from ...core.errors import require

MAGIC = b"glTF"
HEADER = struct.Struct("<4sII")
"""The magic, the version, and the file's length."""
CHUNK_HEADER = struct.Struct("<I4s")
"""The length of the chunk's data, and its type."""
_VERSION = 2
_JSON = b"JSON"
_BINARY = b"BIN\0"
_KINDS_OF_CHUNK = 2
_ALIGNMENT_BYTES = 4


def padded(data: bytes, filler: bytes = b"\0") -> bytes:
    """Lengthened to a multiple of four bytes, as chunks and accessors must be aligned."""
    return data + filler * (-len(data) % _ALIGNMENT_BYTES)


def encode(text: bytes, binary: bytes) -> bytes:
    """From the JSON and the buffer. An empty buffer gets no chunk."""
    chunks = {_JSON: padded(text, b" "), _BINARY: padded(binary)}
    body = b"".join(CHUNK_HEADER.pack(len(data), kind) + data for kind, data in chunks.items() if data)
    return HEADER.pack(MAGIC, _VERSION, HEADER.size + len(body)) + body


def decode(data: bytes) -> tuple[bytes, memoryview]:
    """The JSON and the buffer. Either is empty if the file lacks it."""
    require(len(data) >= HEADER.size + CHUNK_HEADER.size, "it is cut short")
    _, _, file_bytes = HEADER.unpack_from(data)
    require(file_bytes <= len(data), "it is cut short")
    chunks: dict[bytes, memoryview] = {}
    end = HEADER.size
    while end + CHUNK_HEADER.size <= len(data) and len(chunks) < _KINDS_OF_CHUNK:
        size, kind = CHUNK_HEADER.unpack_from(data, end)
        start = end + CHUNK_HEADER.size
        end = start + size
        require(end <= len(data), "it is cut short")
        chunks[kind] = memoryview(data)[start:end]
    text = bytes(chunks.get(_JSON, b""))
    return text.rstrip(b"\0"), chunks.get(_BINARY, memoryview(b""))


def root_of(data: bytes) -> dict[str, Any]:
    """The JSON of a .glb or a .gltf that is known to be sound."""
    text = decode(data)[0] if data.startswith(MAGIC) else data
    root: dict[str, Any] = json.loads(text.decode("utf-8-sig", errors="replace"))
    return root
