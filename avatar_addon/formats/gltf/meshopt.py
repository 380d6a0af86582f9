"""Decode a buffer view of EXT_meshopt_compression. It is written from the specification.

meshoptimizer has no Python binding of its makers, nor an established one with wheels for the extension to ship.
"""

from collections import deque

import numpy as np

from ...core import limits
from ...core.errors import DamagedFileError, require
from ...geometry.arrays import Array, dot, unit
from .entries import Entry

_GROUP = 16
_UNPACKED = {bits: (np.arange(256)[:, None] >> np.arange(8 - bits, -1, -bits)) % (1 << bits) for bits in (2, 4)}
_ESCAPES = {bits: bytes((values == (1 << bits) - 1).sum(axis=1).tolist()) for bits, values in _UNPACKED.items()}
_DENSEST = 256  # decoded bytes for each stored one; the codecs cannot do better than a quarter of that


def decode(data: bytes, view: Entry) -> bytes:
    count, stride = view.size("count"), view.size("byteStride")
    limits.FILE_BYTES.check(count * stride, view.place)
    mode = view.choice("mode", ("ATTRIBUTES", "TRIANGLES", "INDICES"), "")
    require(
        data[:1] != b"\xa1", "it uses version 1 of meshopt's vertex codec; run gltfpack with -cc, and no -ce or -cz"
    )
    sound = 0 < stride <= 256 and stride % 4 == 0 if mode == "ATTRIBUTES" else stride in {2, 4}
    require(sound and 0 < count * stride <= _DENSEST * len(data), f"{view.place} has an impossible size")
    try:
        if mode == "ATTRIBUTES":
            kind = view.choice("filter", ("NONE", "OCTAHEDRAL", "QUATERNION", "EXPONENTIAL"), "NONE")
            return _filtered(_attributes(data, count, stride), kind).tobytes()
        indices = _triangles(data, count // 3) if mode == "TRIANGLES" else _sequence(data, count)
        return np.array(indices, np.int64).astype(f"<u{stride}").tobytes()
    except (IndexError, ValueError, OverflowError) as error:
        raise DamagedFileError(f"{view.place} is damaged") from error


def _attributes(data: bytes, count: int, stride: int) -> Array:
    """Blocks of vertices; in each, byte after byte, differences in groups of 16 with 0, 2, 4 or 8 bits each."""
    require(data[0] == 0xA0, "a compressed buffer view has an unknown header")
    block, place = min(256, 8192 // stride // _GROUP * _GROUP), 1
    found: dict[int, list[tuple[int, int, int]]] = {2: [], 4: [], 8: []}
    for first in range(0, count, block):
        groups = -(-min(block, count - first) // _GROUP)
        for byte in range(stride):
            header = int.from_bytes(data[place : (place := place + (groups + 3) // 4)], "little")
            for group in range(groups):
                if bits := (0, 2, 4, 8)[header >> 2 * group & 3]:
                    found[bits].append((byte, first // _GROUP + group, place))
                    packed = data[place : (place := place + 2 * bits)]
                    place += sum(packed.translate(_ESCAPES[bits])) if bits < 8 else 0
    require(place + max(32, stride) == len(data), "a compressed buffer view has the wrong length")
    stored, steps = np.frombuffer(data, np.uint8), np.zeros((stride, -(-count // _GROUP), _GROUP), np.uint8)
    for bits, rows in found.items():
        columns, groups_at, starts = np.array(rows, np.int64).reshape(-1, 3).T
        values = stored[starts[:, None] + np.arange(2 * bits)]
        if bits < 8:
            values = _UNPACKED[bits][values].reshape(-1, _GROUP)
            escaped = values == (1 << bits) - 1
            values = np.where(escaped, stored[starts[:, None] + 2 * bits + escaped.cumsum(axis=1) - 1], values)
        steps[columns, groups_at] = values
    signed = (steps >> 1 ^ (steps & 1) * np.uint8(255)).reshape(stride, -1)[:, :count].T
    return np.ascontiguousarray(signed.cumsum(axis=0, dtype=np.uint8) + stored[-stride:])


def _filtered(rows: Array, kind: str) -> Array:
    if kind == "EXPONENTIAL":
        words = rows.view("<i4")
        return np.ldexp((words << 8 >> 8).astype(np.float64), words >> 24).clip(-3e38, 3e38).astype("<f4")
    if kind == "NONE":
        return rows
    values = rows.view("i1" if rows.shape[1] == 4 else "<i2").copy()
    if kind == "OCTAHEDRAL":
        x, y, one, _ = values.T.astype(float)
        z = one - np.abs(x) - np.abs(y)
        x, y = (each + np.minimum(z, 0) * np.where(each >= 0, 1, -1) for each in (x, y))
        values[:, :3] = (unit(np.column_stack([x, y, z])) * np.iinfo(values.dtype).max).round()
        return values
    others = values[:, :3] / (values[:, 3:] | 3) / np.sqrt(2)
    whole = np.column_stack([np.sqrt((1 - dot(others, others)).clip(0)), others])
    return (
        (np.take_along_axis(whole, (np.arange(4) - values[:, 3:]) % 4, axis=1).clip(-1, 1) * 32767)
        .round()
        .astype("<i2")
    )


class _Bytes:
    def __init__(self, data: bytes, place: int) -> None:
        self._data, self._place = data, place

    def byte(self) -> int:
        self._place += 1
        return self._data[self._place - 1]

    def number(self) -> int:
        value = 0
        for shift in range(0, 35, 7):
            value |= ((byte := self.byte()) & 127) << shift
            if byte < 128:
                break
        return value


def _signed(value: int) -> int:
    return value >> 1 ^ -(value & 1)


def _sequence(data: bytes, count: int) -> list[int]:
    """Each index is a step from one of two earlier ones."""
    reader, last, indices = _Bytes(data, 1), [0, 0], []
    for _ in range(count):
        value = reader.number()
        last[value & 1] += _signed(value >> 1)
        indices.append(last[value & 1])
    return indices


def _triangles(data: bytes, count: int) -> list[tuple[int, int, int]]:
    """A code for each triangle names a recent edge or none; its other vertices are new, recent or spelt out."""
    require(data[0] == 0xE1 and len(data) >= 17 + count, "a compressed buffer view has an unknown header")
    reader, table, triangles = _Bytes(data, 1 + count), data[-16:], []
    edges, vertices, fresh, last = deque[tuple[int, int]](maxlen=16), deque[int](maxlen=16), 0, 0
    for code in data[1 : 1 + count]:
        if code < 0xF0:
            (a, b), way = edges[code >> 4], code & 15
            if 0 < way < 13:
                c = vertices[way]
            else:
                last += {0: 0, 13: -1, 14: 1}[way] if way < 15 else _signed(reader.number())
                c, fresh = (last, fresh) if way else (fresh, fresh + 1)
                vertices.appendleft(c)
        else:
            spelt = code >= 0xFE
            pair = reader.byte() if spelt else table[code & 15]
            fresh = 0 if spelt and not pair else fresh
            ways, corners = (15 if code == 0xFF else 0, pair >> 4, pair & 15), []
            for way in ways:
                last += _signed(reader.number()) if way == 15 else 0
                corners.append(last if way == 15 else vertices[way - 1] if way else fresh)
                fresh += not way
            vertices.extendleft(corner for corner, way in zip(corners, ways, strict=True) if way in {0, 15})
            a, b, c = corners
            edges.appendleft((b, a))
        edges.extendleft([(c, b), (a, c)])
        triangles.append((a, b, c))
    return triangles
