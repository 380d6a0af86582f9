"""Binary FBX files: take folder names out of those that Blender writes, and read what engines go by."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from mmap import mmap
from typing import Any

from ..core.errors import require

_HEADER, _NODE = 27, struct.Struct("<IIIB")
_SIGNATURE = b"Kaydara FBX Binary"
_WIDE_NODE = struct.Struct("<QQQB")
_FIRST_WIDE_VERSION = 7500
_ARRAY = struct.Struct("<BIII")
_ITEM_BYTES = {ord("b"): 1, ord("c"): 1, ord("i"): 4, ord("f"): 4, ord("l"): 8, ord("d"): 8}
_PATH_NODES = {b"Filename", b"FileName", b"RelativeFilename"}
_PATH_PROPERTIES = {b"Path", b"RelPath", b"Original|ApplicationNativeFile"}
_TEXT = ord("S")
_FOOTER_ID, _FOOTER_END = 20, 140


def without_folders(data: bytes) -> bytes:
    """Its images are embedded, so only their names matter."""
    output = bytearray(data[:_HEADER])
    end = _copy_nodes(data, _HEADER, len(data), output)
    output += data[end : end + _FOOTER_ID]
    return bytes(output + bytes(16 - len(output) % 16) + data[-_FOOTER_END:])


def _copy_nodes(data: bytes, place: int, stop: int, output: bytearray) -> int:
    """Up to `stop`, or to the empty node that ends a list. Each node states where it ends in the file."""
    while place < stop:
        end, count, size, name_size = _NODE.unpack_from(data, place)
        start, values_at = len(output), place + _NODE.size + name_size
        output += data[place:values_at]
        if not end:
            return int(values_at)
        values = _scrubbed(data[place + _NODE.size : values_at], data[values_at : values_at + size])
        output += values
        _copy_nodes(data, values_at + size, end, output)
        _NODE.pack_into(output, start, len(output), count, len(values), name_size)
        place = end
    return place


def _scrubbed(name: bytes, values: bytes) -> bytes:
    texts, place = list[bytes](), 0
    while name in {b"P", *_PATH_NODES} and place < len(values) and values[place] == _TEXT:
        end = place + 5 + struct.unpack_from("<I", values, place + 1)[0]
        texts.append(values[place + 5 : (place := end)])
    if not texts or (name == b"P" and texts[0] not in _PATH_PROPERTIES):
        return values
    texts[-1] = re.split(rb"[/\\]", texts[-1])[-1]
    return b"".join(struct.pack("<BI", _TEXT, len(text)) + text for text in texts) + values[place:]


@dataclass(frozen=True)
class StatedArray:
    node: bytes
    is_of_shape_key: bool
    count: int
    plain_bytes: int
    stored_bytes: int
    is_deflated: bool


def arrays(data: bytes | mmap) -> Iterator[StatedArray]:
    """What each node that holds an array says of it. A file that is not binary has none."""
    if data[: len(_SIGNATURE)] != _SIGNATURE or len(data) < _HEADER:
        return
    header = _node_header(data)
    spans = [(_HEADER, len(data), False)]
    while spans:
        place, stop, is_of_shape_key = spans.pop()
        while place + header.size <= stop and (head := header.unpack_from(data, place))[0]:
            end, value_count, value_bytes, name_bytes = head
            start = place + header.size + name_bytes
            require(start + value_bytes <= end <= stop, "it is cut short")
            require(value_count <= value_bytes, f"it states {value_count:,} values where it has bytes for fewer")
            name = data[place + header.size : start]
            if value_bytes >= _ARRAY.size and data[start] in _ITEM_BYTES:
                kind, count, coding, stored_bytes = _ARRAY.unpack_from(data, start)
                require(stored_bytes < value_bytes, "it is cut short")
                yield StatedArray(name, is_of_shape_key, count, count * _ITEM_BYTES[kind], stored_bytes, bool(coding))
            is_shape = name == b"Geometry" and data[start : start + value_bytes].endswith(b"Shape")
            spans.append((start + value_bytes, end, is_of_shape_key or is_shape or name == b"Shape"))
            place = end


def _node_header(data: bytes | mmap) -> struct.Struct:
    (version,) = struct.unpack_from("<I", data, _HEADER - 4)
    return _WIDE_NODE if version >= _FIRST_WIDE_VERSION else _NODE


@dataclass(frozen=True)
class Outline:
    centimetres_a_unit: float
    up: str
    top_nodes: dict[str, bool]
    """Whether each is turned or scaled."""
    has_smoothing: bool


def outline(data: bytes) -> Outline:
    """For a file that Blender has read."""
    header = _node_header(data)

    def nodes(span: tuple[int, int], wanted: bytes) -> Iterator[tuple[list[Any], tuple[int, int]]]:
        place, stop = span
        while place < stop and (head := header.unpack_from(data, place))[0]:
            start = place + header.size + head[3]
            if data[place + header.size : start] == wanted:
                yield _plain_values(data[start : start + head[2]]), (start + head[2], head[0])
            place = head[0]

    def inside(span: tuple[int, int], wanted: bytes) -> tuple[int, int]:
        return next((below for _, below in nodes(span, wanted)), (0, 0))

    def properties(span: tuple[int, int]) -> dict[bytes, list[Any]]:
        return {values[0]: values[4:] for values, _ in nodes(inside(span, b"Properties70"), b"P")}

    whole = _HEADER, len(data)
    settings, objects = properties(inside(whole, b"GlobalSettings")), inside(whole, b"Objects")
    tops, top_nodes = {link[1] for link, _ in nodes(inside(whole, b"Connections"), b"C") if link[2] == 0}, {}
    for (number, name, kind), below in nodes(objects, b"Model"):
        if number in tops and kind != b"LimbNode":
            own = properties(below)
            changes = [*own.get(b"Lcl Rotation", ()), *(scale - 1 for scale in own.get(b"Lcl Scaling", ()))]
            top_nodes[name.partition(b"\0")[0].decode(errors="replace")] = any(abs(each) > 1e-3 for each in changes)
    meshes = [below for values, below in nodes(objects, b"Geometry") if values[2] == b"Mesh"]
    smooth = all(inside(below, b"LayerElementSmoothing")[0] for below in meshes)
    return Outline(
        round(settings.get(b"UnitScaleFactor", [1])[0], 5), "XYZ"[settings.get(b"UpAxis", [1])[0]], top_nodes, smooth
    )


def _plain_values(data: bytes) -> list[Any]:
    """Up to the first that is neither text nor one number."""
    values, place = list[Any](), 0
    while place < len(data) and (code := {"S": "I", "I": "i", "L": "q", "D": "d", "F": "f"}.get(chr(data[place]))):
        (value,), start = struct.unpack_from(f"<{code}", data, place + 1), place + 1 + struct.calcsize(code)
        is_text = data[place] == _TEXT
        place = start + (value if is_text else 0)
        values.append(data[start:place] if is_text else value)
    return values
