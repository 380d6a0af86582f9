"""Check the counts that a file states against its bytes and our limits, before Blender's importers believe them.

They allocate what a header asks for, and crash or run for minutes where it is false. These checks read only headers,
and leave every other fault to the importer.
"""

import mmap
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core import files, limits
from ..core.errors import AvaportError, DamagedFileError, require
from . import fbx

_PLY_HEADER_BYTES = 1 << 20
_PLY_TYPE_BYTES = {
    **dict.fromkeys((b"short", b"ushort", b"int16", b"uint16"), 2),
    **dict.fromkeys((b"int", b"uint", b"float", b"int32", b"uint32", b"float32"), 4),
    **dict.fromkeys((b"double", b"float64"), 8),
}
_PLY_TEXT_BYTES = 2  # a digit and a space
_STL_HEADER = struct.Struct("<80xI")
_STL_TRIANGLE_BYTES = 50
_MOST_DEFLATE_RATIO = 1032
_FBX_TOTALS = {b"PolygonVertexIndex": limits.CORNERS, b"KeyValueFloat": limits.Limit("keys", 9 * limits.POSES.most)}
_Check = Callable[[mmap.mmap, str], None]


def check_mesh(path: Path) -> None:
    """An OBJ, PLY or STL file."""
    checks: dict[str, _Check] = {".obj": _check_obj, ".ply": _check_ply, ".stl": _check_stl}
    with _mapped(path) as data:
        checks[path.suffix.lower()](data, f'"{path}"')


def check_fbx(path: Path) -> None:
    with _mapped(path) as data:
        totals = dict.fromkeys(_FBX_TOTALS, 0)
        vertices = 0
        for array in fbx.arrays(data):
            room = array.stored_bytes * (_MOST_DEFLATE_RATIO if array.is_deflated else 1)
            require(array.plain_bytes <= room, f"it states {array.count:,} numbers where it has bytes for fewer")
            if array.node in totals:
                totals[array.node] = _FBX_TOTALS[array.node].check(totals[array.node] + array.count, f'"{path}"')
            elif array.node == b"Vertices" and not array.is_of_shape_key:
                vertices = limits.VERTICES.check(vertices + array.count // 3, f'"{path}"')
            limits.NUMBERS.check(array.count, f'"{path}"')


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
    header, is_ended, _ = data[:_PLY_HEADER_BYTES].partition(b"end_header")
    require(is_ended, "its header has no end")
    is_text = b"format ascii" in header
    room = len(data) - len(header)
    for element in re.split(rb"[\r\n]\s*element\s+", header)[1:]:
        stated = re.match(rb"(\S+)\s+\+?([0-9]{1,18})(?!\S)", element)
        if not stated:
            raise DamagedFileError("an element of its header has no count")
        name, count = stated[1].decode(errors="replace")[:40], int(stated[2])
        # A list takes at least the bytes of its length, whose type comes first.
        types = re.findall(rb"[\r\n]\s*property\s+(?:list\s+)?(\S+)", element)
        row_bytes = sum(_PLY_TEXT_BYTES if is_text else _PLY_TYPE_BYTES.get(each, 1) for each in types)
        room -= count * max(1, row_bytes)
        require(room >= 0, f'it states a count of {count:,} for "{name}", and has only {len(data):,} bytes')
        if name == "vertex":
            limits.VERTICES.check(count, owner)
        elif name == "face":
            limits.CORNERS.check(3 * count, owner)


def _check_stl(data: mmap.mmap, owner: str) -> None:
    start = data[: 4 * _STL_HEADER.size]
    if b"\0" not in start and start.lstrip().lower().startswith(b"solid"):  # binary ones may begin with this word too
        limits.CORNERS.check(sum(1 for _ in re.finditer(b"vertex", data)), owner)
        return
    require(len(data) >= _STL_HEADER.size, "it is cut short")
    (count,) = _STL_HEADER.unpack_from(data)
    has_room = _STL_HEADER.size + count * _STL_TRIANGLE_BYTES <= len(data)
    require(has_room, f"it states {count:,} triangles, and has only {len(data):,} bytes")
    limits.CORNERS.check(3 * count, owner)
