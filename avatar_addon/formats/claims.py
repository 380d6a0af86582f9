"""Check the counts that a file states against its bytes and our limits, before Blender's importers believe them.

They allocate what a header asks for, and crash or run for minutes where it is false. These checks read only headers,
and leave every other fault to the importer.
"""

import mmap
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Literal

from ..core import files, limits
from ..core.errors import AvaportError, DamagedFileError, require
from . import fbx

_PLY_HEADER_BYTES = 1 << 20
_PLY_TYPE_BYTES = {
    **dict.fromkeys((b"short", b"ushort", b"int16", b"uint16"), 2),
    **dict.fromkeys((b"int", b"uint", b"float", b"int32", b"uint32", b"float32"), 4),
    **dict.fromkeys((b"double", b"float64"), 8),
}
"""Any other type has one byte."""
_STL_HEADER = struct.Struct("<80xI")
"""It ends in the count of triangles."""
_STL_TRIANGLE_BYTES = 50
_STL_PROBE_BYTES = 4 * _STL_HEADER.size
"""So much of a binary file is all but sure to hold a zero."""
_LONGEST_QUOTED_NAME = 40
_MOST_DEFLATE_RATIO = 1032
"""Deflate cannot compress anything further."""
_FBX_CURVES_PER_BONE = 9
_FBX_TOTALS = {
    b"PolygonVertexIndex": limits.CORNERS,
    b"KeyValueFloat": limits.Limit("keys", _FBX_CURVES_PER_BONE * limits.POSES.most),
}
"""The limit on all arrays of one name together."""
_Check = Callable[[mmap.mmap, str], None]


def check_mesh(path: Path) -> None:
    """An OBJ, PLY or STL file."""
    checks: dict[str, _Check] = {".obj": _check_obj, ".ply": _check_ply, ".stl": _check_stl}
    with _mapped(path) as data:
        checks[path.suffix.lower()](data, f'"{path}"')


def check_fbx(path: Path) -> None:
    owner = f'"{path}"'
    with _mapped(path) as data:
        totals = dict.fromkeys(_FBX_TOTALS, 0)
        vertices = 0
        for array in fbx.arrays(data):
            room = array.stored_bytes * (_MOST_DEFLATE_RATIO if array.is_deflated else 1)
            require(array.plain_bytes <= room, f"it states {array.count:,} numbers where it has bytes for fewer")
            if array.node in totals:
                totals[array.node] += array.count
                _FBX_TOTALS[array.node].check(totals[array.node], owner)
            elif array.node == b"Vertices" and not array.is_of_shape_key:
                vertices += array.count // 3
                limits.VERTICES.check(vertices, owner)
            limits.NUMBERS.check(array.count, owner)


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    files.check_readable(path)
    limits.FILE_BYTES.check(path.stat().st_size, f'"{path}"')
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data
    except DamagedFileError as error:
        raise AvaportError(f'"{path}" cannot be read, because {error}. Export it again.') from error


def _check_obj(data: mmap.mmap, owner: str) -> None:
    """It states no counts, so its lines are counted."""
    limits.VERTICES.check(sum(1 for _ in re.finditer(rb"\nv[ \t]", data)), owner)


def _check_ply(data: mmap.mmap, owner: str) -> None:
    end = re.search(rb"end_header[ \t]*\r?\n?", data[:_PLY_HEADER_BYTES])
    if not end:
        raise DamagedFileError("its header has no end")
    header = data[: end.start()]
    is_text = b"format ascii" in header
    order: Literal["big", "little"] = "big" if b"big_endian" in header else "little"
    place = end.end()
    for element in re.split(rb"[\r\n]\s*element\s+", header)[1:]:
        stated = re.match(rb"(\S+)\s+\+?([0-9]{1,18})(?!\S)", element)
        if not stated:
            raise DamagedFileError("an element of its header has no count")
        name = stated[1].decode(errors="replace")[:_LONGEST_QUOTED_NAME]
        count = int(stated[2])
        properties = re.findall(rb"[\r\n]\s*property\s+(?:list\s+(\S+)\s+)?(\S+)", element)
        fault = f'it states a count of {count:,} for "{name}", and has only {len(data):,} bytes'
        require(count <= len(data), fault)
        if name == "vertex":
            limits.VERTICES.check(count, owner)
        elif name == "face":
            limits.CORNERS.check(3 * count, owner)
        if is_text:
            place = _after_text_rows(data, place, count)
        else:
            place = _after_binary_rows(data, place, count, properties, order)
        require(place <= len(data), fault)


def _after_text_rows(data: mmap.mmap, place: int, count: int) -> int:
    """Where so many rows end; past the file's end if it has fewer."""
    if not count:
        return place
    rows = re.compile(rb"\S[^\r\n]*").finditer(data, place)
    last = next(islice(rows, count - 1, None), None)
    return last.end() if last else len(data) + 1


def _after_binary_rows(
    data: mmap.mmap, place: int, count: int, properties: list[tuple[bytes, bytes]], order: Literal["big", "little"]
) -> int:
    """Likewise. Each property is the type of its length, if it is a list, and the type of its values."""
    sizes = []
    for length_type, value_type in properties:
        length_bytes = _PLY_TYPE_BYTES.get(length_type, 1) if length_type else 0
        sizes.append((length_bytes, _PLY_TYPE_BYTES.get(value_type, 1)))
    if not any(length_bytes for length_bytes, _ in sizes):
        return place + count * sum(value_bytes for _, value_bytes in sizes)
    for _ in range(count):
        if place > len(data):
            break
        for length_bytes, value_bytes in sizes:
            values = int.from_bytes(data[place : place + length_bytes], order) if length_bytes else 1
            place += length_bytes + values * value_bytes
    return place


def _check_stl(data: mmap.mmap, owner: str) -> None:
    start = data[:_STL_PROBE_BYTES]
    if b"\0" not in start and b"solid" in start.lower():  # binary ones may begin with this word too
        limits.CORNERS.check(sum(1 for _ in re.finditer(b"vertex", data)), owner)
        return
    require(len(data) >= _STL_HEADER.size, "it is cut short")
    (count,) = _STL_HEADER.unpack_from(data)
    size = _STL_HEADER.size + count * _STL_TRIANGLE_BYTES
    require(size == len(data), f"it states {count:,} triangles, which take {size:,} bytes, and has {len(data):,}")
    limits.CORNERS.check(3 * count, owner)
