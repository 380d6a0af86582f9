"""Binary FBX files: take folder names out of those that Blender writes, and read what engines go by.

A file is a header, a list of nodes and a footer. A node is a header, a name, its values, and then a list of nodes.
A header of zeros ends a list. Each node states where it ends in the file.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from mmap import mmap
from typing import Any, NamedTuple

from ..core.errors import require

_SIGNATURE = b"Kaydara FBX Binary"
_HEADER = struct.Struct("<23xI")
"""It ends in the version."""
_NODE = struct.Struct("<IIIB")
"""Where the node ends, how many values it has, their bytes, and the bytes of its name."""
_WIDE_NODE = struct.Struct("<QQQB")
_FIRST_WIDE_VERSION = 7500
_ARRAY = struct.Struct("<BIII")
"""Its type code, its count, whether it is deflated, and its stored bytes."""
_ARRAY_ITEM_BYTES = {ord("b"): 1, ord("c"): 1, ord("i"): 4, ord("f"): 4, ord("l"): 8, ord("d"): 8}
_TEXT_CODE = ord("S")
_TEXT = struct.Struct("<BI")
"""Its type code and its length."""
_NUMBERS = {
    ord("I"): struct.Struct("<xi"),
    ord("L"): struct.Struct("<xq"),
    ord("D"): struct.Struct("<xd"),
    ord("F"): struct.Struct("<xf"),
}
"""By the type code with which each begins."""
_PATH_NODES = {b"Filename", b"FileName", b"RelativeFilename"}
_PATH_PROPERTIES = {b"Path", b"RelPath", b"Original|ApplicationNativeFile"}
_PROPERTY_HEAD_VALUES = 4
"""A property's name, two types and flags come before its value."""
_FOOTER_START_BYTES = 20
_FOOTER_ALIGNMENT_BYTES = 16
_FOOTER_END_BYTES = 140
"""Between the footer's start and its end lie at least one zero, and as many as align the end."""
_SCENE_ROOT = 0
_NEGLIGIBLE_TRANSFORM = 1e-3
"""In degrees, or as a scale's difference from 1."""
_UNIT_DECIMALS = 5


class _Span(NamedTuple):
    """Where a list of nodes lies in the file."""

    start: int
    stop: int


class _Node(NamedTuple):
    values: list[Any]
    children: _Span


@dataclass(frozen=True)
class StatedArray:
    node: bytes
    is_of_shape_key: bool
    count: int
    plain_bytes: int
    stored_bytes: int
    is_deflated: bool


@dataclass(frozen=True)
class Outline:
    centimetres_a_unit: float
    up: str
    top_nodes: dict[str, bool]
    """Whether each is turned or scaled."""
    has_smoothing: bool


def without_folders(data: bytes) -> bytes:
    """Its images are embedded, so only their names matter."""
    output = bytearray(data[: _HEADER.size])
    end = _copy_nodes(data, _HEADER.size, len(data), output)
    output += data[end : end + _FOOTER_START_BYTES]
    output += bytes(_FOOTER_ALIGNMENT_BYTES - len(output) % _FOOTER_ALIGNMENT_BYTES)
    output += data[-_FOOTER_END_BYTES:]
    return bytes(output)


def arrays(data: bytes | mmap) -> Iterator[StatedArray]:
    """What each node that holds an array says of it. A file that is not binary has none."""
    if data[: len(_SIGNATURE)] != _SIGNATURE or len(data) < _HEADER.size:
        return
    header = _node_header(data)
    stack = [(_Span(_HEADER.size, len(data)), False)]
    while stack:
        (place, stop), is_of_shape_key = stack.pop()
        while place + header.size <= stop:
            end, value_count, value_bytes, name_bytes = header.unpack_from(data, place)
            if not end:
                break
            values_start = place + header.size + name_bytes
            values_end = values_start + value_bytes
            require(values_end <= end <= stop, "it is cut short")
            require(value_count <= value_bytes, f"it states {value_count:,} values where it has bytes for fewer")
            name = data[place + header.size : values_start]
            if value_bytes >= _ARRAY.size and data[values_start] in _ARRAY_ITEM_BYTES:
                code, count, is_deflated, stored_bytes = _ARRAY.unpack_from(data, values_start)
                require(stored_bytes < value_bytes, "it is cut short")
                plain_bytes = count * _ARRAY_ITEM_BYTES[code]
                yield StatedArray(name, is_of_shape_key, count, plain_bytes, stored_bytes, bool(is_deflated))
            is_shape = name == b"Shape" or (name == b"Geometry" and data[values_start:values_end].endswith(b"Shape"))
            stack.append((_Span(values_end, end), is_of_shape_key or is_shape))
            place = end


def outline(data: bytes) -> Outline:
    """For a file that Blender has read."""
    whole = _Span(_HEADER.size, len(data))
    settings = _properties(data, _children(data, whole, b"GlobalSettings"))
    objects = _children(data, whole, b"Objects")
    connections = _children(data, whole, b"Connections")
    meshes = [node for node in _nodes(data, objects, b"Geometry") if node.values[2] == b"Mesh"]
    centimetres = settings.get(b"UnitScaleFactor", [1])[0]
    up_axis = settings.get(b"UpAxis", [1])[0]
    return Outline(
        centimetres_a_unit=round(centimetres, _UNIT_DECIMALS),
        up="XYZ"[up_axis],
        top_nodes=_top_nodes(data, objects, connections),
        has_smoothing=all(any(_nodes(data, mesh.children, b"LayerElementSmoothing")) for mesh in meshes),
    )


def _copy_nodes(data: bytes, place: int, stop: int, output: bytearray) -> int:
    """Without their folders, up to `stop` or to the end of their list. Returns where that is in `data`."""
    while place < stop:
        end, value_count, value_bytes, name_bytes = _NODE.unpack_from(data, place)
        values_start = place + _NODE.size + name_bytes
        values_end = values_start + value_bytes
        copy_start = len(output)
        output += data[place:values_start]
        if not end:
            return int(values_start)
        name = data[place + _NODE.size : values_start]
        values = _values_without_folder(name, data[values_start:values_end])
        output += values
        _copy_nodes(data, values_end, end, output)
        _NODE.pack_into(output, copy_start, len(output), value_count, len(values), name_bytes)
        place = end
    return place


def _values_without_folder(node_name: bytes, values: bytes) -> bytes:
    """Where a node has a path, it is the last of the texts with which its values begin."""
    is_property = node_name == b"P"
    if not is_property and node_name not in _PATH_NODES:
        return values
    texts = []
    place = 0
    while place < len(values) and values[place] == _TEXT_CODE:
        text, place = _read_text(values, place)
        texts.append(text)
    if not texts or (is_property and texts[0] not in _PATH_PROPERTIES):
        return values
    texts[-1] = re.split(rb"[/\\]", texts[-1])[-1]
    return b"".join(_TEXT.pack(_TEXT_CODE, len(text)) + text for text in texts) + values[place:]


def _read_text(values: bytes, place: int) -> tuple[bytes, int]:
    """Also the place after it."""
    _, size = _TEXT.unpack_from(values, place)
    start = place + _TEXT.size
    return values[start : start + size], start + size


def _node_header(data: bytes | mmap) -> struct.Struct:
    (version,) = _HEADER.unpack_from(data)
    return _WIDE_NODE if version >= _FIRST_WIDE_VERSION else _NODE


def _nodes(data: bytes, span: _Span, name: bytes) -> Iterator[_Node]:
    """Those of one list that have this name."""
    header = _node_header(data)
    place = span.start
    while place < span.stop:
        end, _, value_bytes, name_bytes = header.unpack_from(data, place)
        if not end:
            return
        values_start = place + header.size + name_bytes
        values_end = values_start + value_bytes
        if data[place + header.size : values_start] == name:
            yield _Node(_plain_values(data[values_start:values_end]), _Span(values_end, end))
        place = end


def _children(data: bytes, span: _Span, name: bytes) -> _Span:
    """Of the first node that has this name. Empty if there is none."""
    return next((node.children for node in _nodes(data, span, name)), _Span(0, 0))


def _properties(data: bytes, span: _Span) -> dict[bytes, list[Any]]:
    """The values of a node's properties, by their name. `span` is its children."""
    table = _children(data, span, b"Properties70")
    return {node.values[0]: node.values[_PROPERTY_HEAD_VALUES:] for node in _nodes(data, table, b"P")}


def _top_nodes(data: bytes, objects: _Span, connections: _Span) -> dict[str, bool]:
    """As `Outline.top_nodes`. Bones are left out."""
    at_the_top = set()
    for connection in _nodes(data, connections, b"C"):
        child, parent = connection.values[1:3]
        if parent == _SCENE_ROOT:
            at_the_top.add(child)
    top_nodes = {}
    for model in _nodes(data, objects, b"Model"):
        number, name_and_class, kind = model.values
        if number in at_the_top and kind != b"LimbNode":
            properties = _properties(data, model.children)
            degrees = properties.get(b"Lcl Rotation", [])
            growth = [scale - 1 for scale in properties.get(b"Lcl Scaling", [])]
            name = name_and_class.partition(b"\0")[0].decode(errors="replace")
            top_nodes[name] = any(abs(each) > _NEGLIGIBLE_TRANSFORM for each in degrees + growth)
    return top_nodes


def _plain_values(data: bytes) -> list[Any]:
    """Up to the first that is neither text nor one number."""
    values: list[Any] = []
    place = 0
    while place < len(data):
        code = data[place]
        if code == _TEXT_CODE:
            text, place = _read_text(data, place)
            values.append(text)
        elif code in _NUMBERS:
            values += _NUMBERS[code].unpack_from(data, place)
            place += _NUMBERS[code].size
        else:
            break
    return values
