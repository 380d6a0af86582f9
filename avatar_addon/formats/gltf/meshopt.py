"""Decode a buffer view of EXT_ or KHR_meshopt_compression. It is written from the specifications.

meshoptimizer has no Python binding of its makers, nor an established one with wheels for the extension to ship.

There are three codecs. ATTRIBUTES stores each byte of a vertex as its difference from that of the vertex before, and
may be followed by a filter. TRIANGLES describes each triangle by the edges and vertices of recent ones. INDICES stores
any other list of indices as differences. The KHR extension adds version 1 of ATTRIBUTES, and the filter COLOR.
"""

import math
from collections import deque

import numpy as np

from ...core import limits
from ...core.errors import DamagedFileError, require
from ...geometry.arrays import Array, dot, unit
from .entries import Entry

_MOST_EXPANSION = 1024
"""Decoded bytes for each stored one. At best, two bits stand for one byte of each of a block's 256 vertices."""

_ATTRIBUTES_VERSIONS = {b"\xa0": 0, b"\xa1": 1}
"""By the header."""
_LONGEST_VERTEX_BYTES = 256
_MOST_BLOCK_VERTICES = 256
_MOST_BLOCK_BYTES = 8192
_LEAST_TAIL_BYTES = (32, 24)
"""By the version."""
_GROUP_SIZE = 16
_VERSION_0_GROUP_BITS = (0, 2, 4, 8)
"""The width of each of a group's differences, for the two bits that the group has in its header."""
_CONTROLLED_GROUP_BITS = ((0, 1, 2, 4), (1, 2, 4, 8))
"""The same in version 1, by the two bits of control that each byte of the vertex has in a block."""
_ALL_ZERO = 2
_LITERAL = 3
"""The other values of a control. Such bytes have no header."""
_CHANNEL_BYTES = 4
"""Version 1 chooses a kind of difference for each channel of the vertex."""
_DIFFERENCE_TYPES = {0: "u1", 1: "<u2"}
"""By a channel's mode."""
_XOR_MODE = 2
"""In the lower half of a channel's mode. The upper half is then a rotation."""
_FILTERS = ("NONE", "OCTAHEDRAL", "QUATERNION", "EXPONENTIAL", "COLOR")
_GROUPS_PER_HEADER_BYTE = 4
_LARGEST_FLOAT32 = 3e38

_TRIANGLES_HEADER = b"\xe1"
_FIFO_LENGTH = 16
_CODE_TABLE_BYTES = 16
_FIRST_CODE_WITHOUT_EDGE = 0xF0
_FIRST_CODE_WITHOUT_TABLE = 0xFE
_CODE_WITH_EXPLICIT_FIRST = 0xFF
# Four bits tell where a triangle's vertex comes from. Values without a name are places among the recent vertices.
_NEW = 0
_LAST_MINUS_ONE = 13
_LAST_PLUS_ONE = 14
_EXPLICIT = 15
_VARINT_SHIFTS = range(0, 35, 7)
"""Each of up to five bytes gives seven bits. Its top bit says that another follows."""


def _unpacking_table(bits: int) -> Array:
    """(256, 8 / bits) the fields of each byte, from its top down. Single bits go from the bottom up."""
    shifts = np.arange(8) if bits == 1 else np.arange(8 - bits, -1, -bits)
    return ((np.arange(256)[:, None] >> shifts) % (1 << bits)).astype(np.uint8)


def _escape_of(bits: int) -> int:
    """A field of all ones says that the difference follows its group, as a whole byte."""
    return (1 << bits) - 1


_FIELDS = {bits: _unpacking_table(bits) for bits in (1, 2, 4)}
_ESCAPE_COUNTS = {bits: bytes((fields == _escape_of(bits)).sum(axis=1).tolist()) for bits, fields in _FIELDS.items()}
"""How many escapes each byte holds, as a table for `bytes.translate`."""


def decode(data: bytes, view: Entry) -> bytes:
    """`view` is the extension's object in a buffer view."""
    count = view.size("count")
    stride = view.size("byteStride")
    limits.FILE_BYTES.check(count * stride, view.place)
    mode = view.choice("mode", ("ATTRIBUTES", "TRIANGLES", "INDICES"), "")
    allowed_strides = range(4, _LONGEST_VERTEX_BYTES + 1, 4) if mode == "ATTRIBUTES" else (2, 4)
    is_possible = stride in allowed_strides and 0 < count * stride <= _MOST_EXPANSION * len(data)
    require(is_possible, f"{view.place} has an impossible size")
    try:
        if mode == "ATTRIBUTES":
            kind = view.choice("filter", _FILTERS, "NONE")
            return _unfiltered(_decode_attributes(data, count, stride), kind).tobytes()
        indices = _decode_triangles(data, count // 3) if mode == "TRIANGLES" else _decode_indices(data, count)
        return np.array(indices, np.int64).astype(f"<u{stride}").tobytes()
    except (IndexError, ValueError, OverflowError) as error:
        raise DamagedFileError(f"{view.place} is damaged") from error


def _decode_attributes(data: bytes, count: int, stride: int) -> Array:
    """(count, stride) uint8. The data ends with the vertex that the differences start from, and the channels' modes."""
    require(data[:1] in _ATTRIBUTES_VERSIONS, "a compressed buffer view has an unknown header")
    version = _ATTRIBUTES_VERSIONS[data[:1]]
    channel_count = stride // _CHANNEL_BYTES
    tail_bytes = stride + channel_count if version else stride
    groups_by_bits, end = _find_groups(data, count, stride, version)
    is_whole = end + max(_LEAST_TAIL_BYTES[version], tail_bytes) == len(data)
    require(is_whole, "a compressed buffer view has the wrong length")

    stored = np.frombuffer(data, np.uint8)
    columns = np.zeros((stride, math.ceil(count / _GROUP_SIZE), _GROUP_SIZE), np.uint8)
    for bits, found in groups_by_bits.items():
        column_numbers, groups, starts = np.array(found, np.int64).reshape(-1, 3).T
        columns[column_numbers, groups] = _unpack_groups(stored, starts, bits)
    differences = columns.reshape(channel_count, _CHANNEL_BYTES, -1)[..., :count].swapaxes(1, 2)
    baselines = stored[-tail_bytes:][:stride].reshape(channel_count, _CHANNEL_BYTES)
    modes = data[-channel_count:] if version else bytes(channel_count)
    return np.hstack([_accumulated(*channel) for channel in zip(differences, baselines, modes, strict=True)])


def _accumulated(differences: Array, baseline: Array, mode: int) -> Array:
    """(N, 4) the bytes of one channel, from the (N, 4) bytes of its differences and the (4,) that they start from."""
    differences = np.ascontiguousarray(differences)
    rotation, kind = divmod(mode, 16)
    if kind == _XOR_MODE:
        words = differences.view("<u4")
        unrotated = (words >> rotation) | (words << (-rotation % 32))
        return (np.bitwise_xor.accumulate(unrotated) ^ baseline.view("<u4")).view(np.uint8)
    require(mode in _DIFFERENCE_TYPES, "a compressed buffer view has an unknown kind of difference")
    zigzags = differences.view(_DIFFERENCE_TYPES[mode])
    steps = (zigzags >> 1) ^ -(zigzags & 1)
    return (steps.cumsum(axis=0, dtype=steps.dtype) + baseline.view(steps.dtype)).view(np.uint8)


def _find_groups(data: bytes, count: int, stride: int, version: int) -> tuple[dict[int, list[int]], int]:
    """Walk the data, so that all groups of one width can then be unpacked at once.

    Vertices come in blocks. In a block, each byte of the vertex has a header and then its groups of 16 differences.
    Returns, by the width in bits, three numbers for each group: its byte of the vertex, its number along the vertices,
    and where it starts. Also returns where the blocks end.
    """
    block_size = min(_MOST_BLOCK_VERTICES, _MOST_BLOCK_BYTES // stride // _GROUP_SIZE * _GROUP_SIZE)
    control_bytes = stride // _CHANNEL_BYTES if version else 0
    widths_by_control = _CONTROLLED_GROUP_BITS if version else (_VERSION_0_GROUP_BITS,)
    found: dict[int, list[int]] = {bits: [] for bits in (*_FIELDS, 8)}
    place = 1  # after the header
    for first_vertex in range(0, count, block_size):
        vertex_count = min(block_size, count - first_vertex)
        groups = range(first_vertex // _GROUP_SIZE, math.ceil((first_vertex + vertex_count) / _GROUP_SIZE))
        header_bytes = math.ceil(len(groups) / _GROUPS_PER_HEADER_BYTE)
        controls = int.from_bytes(data[place : place + control_bytes], "little")
        place += control_bytes
        for column in range(stride):
            control = (controls >> 2 * column) & 0b11
            if control == _ALL_ZERO:
                continue
            if control == _LITERAL:
                for number, group in enumerate(groups):
                    found[8] += column, group, place + number * _GROUP_SIZE
                place += vertex_count  # the last group is not padded
                continue
            widths = widths_by_control[control]
            header = int.from_bytes(data[place : place + header_bytes], "little")
            place += header_bytes
            for group in groups:
                bits = widths[header & 0b11]
                header >>= 2
                if not bits:
                    continue
                found[bits] += column, group, place
                end = place + _GROUP_SIZE * bits // 8
                escapes = sum(data[place:end].translate(_ESCAPE_COUNTS[bits])) if bits < 8 else 0
                place = end + escapes
        if place > len(data):
            break
    return found, place


def _unpack_groups(stored: Array, starts: Array, bits: int) -> Array:
    """(G, 16) the coded differences of groups of one width, which begin at (G,) places in the `stored` bytes."""
    packed_bytes = _GROUP_SIZE * bits // 8
    packed = stored[starts[:, None] + np.arange(packed_bytes)]
    if bits == 8:
        return packed
    fields = _FIELDS[bits][packed].reshape(-1, _GROUP_SIZE)
    is_escape = fields == _escape_of(bits)
    escape_places = starts[:, None] + packed_bytes + is_escape.cumsum(axis=1) - 1
    return np.where(is_escape, stored[escape_places], fields)


def _unfiltered(rows: Array, kind: str) -> Array:
    """From (N, stride) uint8 to the accessor's own values, in as many bytes."""
    if kind == "NONE":
        return rows
    if kind == "EXPONENTIAL":
        return _from_exponential(rows.view("<i4"))
    values = rows.view("i1" if rows.shape[1] == 4 else "<i2")
    if kind == "COLOR":
        return _from_luma_and_chroma(values)
    return _from_octahedral(values) if kind == "OCTAHEDRAL" else _from_smallest_three(values)


def _from_exponential(words: Array) -> Array:
    """(N, W) float32 from int32 that each hold an exponent of 8 bits over a mantissa of 24, both signed."""
    mantissas = (words << 8) >> 8
    exponents = words >> 24
    values = np.ldexp(mantissas.astype(np.float64), exponents)
    return values.clip(-_LARGEST_FLOAT32, _LARGEST_FLOAT32).astype("<f4")


def _from_octahedral(values: Array) -> Array:
    """(N, 4) normalised unit vectors, from rows of: x and y on an octahedron, what stands for 1, and a free value."""
    x, y, one, _ = values.T.astype(float)
    z = one - np.abs(x) - np.abs(y)
    fold = np.minimum(z, 0)  # the lower half is folded out over the corners
    x = x + fold * np.where(x >= 0, 1, -1)
    y = y + fold * np.where(y >= 0, 1, -1)
    result = values.copy()
    result[:, :3] = (unit(np.column_stack([x, y, z])) * np.iinfo(values.dtype).max).round()
    return result


def _from_luma_and_chroma(values: Array) -> Array:
    """(N, 4) normalised unsigned RGBA, from rows of Y, Co, Cg and alpha in signed integers of that size.

    Y and alpha are meant as unsigned. Alpha's highest set bit is no part of it, and tells how many bits the others use.
    """
    unsigned = values.view(f"<u{values.itemsize}")
    luma, _, _, marked_alpha = unsigned.T.astype(np.int32)
    _, orange, green, _ = values.T.astype(np.int32)
    _, bits = np.frexp(np.maximum(marked_alpha, 1))
    one = (1 << bits) - 1
    alpha = marked_alpha & (one >> 1)
    widened_alpha = (alpha << 1) | (alpha & 1)
    colours = np.column_stack([luma + orange - green, luma + green, luma - orange - green, widened_alpha])
    largest = np.iinfo(unsigned.dtype).max
    return (colours * (largest / one[:, None])).round().clip(0, largest).astype(unsigned.dtype)


def _from_smallest_three(values: Array) -> Array:
    """(N, 4) normalised int16 quaternions, from rows of their three smallest components and a fourth number.

    Its lowest two bits say which component is left out. With those bits set, it is what stands for 1 / sqrt(2).
    """
    fourth = values[:, 3:]
    smallest = values[:, :3] / (fourth | 0b11) / np.sqrt(2)
    largest = np.sqrt((1 - dot(smallest, smallest)).clip(0))
    largest_first = np.column_stack([largest, smallest])
    quaternions = np.take_along_axis(largest_first, (np.arange(4) - fourth) % 4, axis=1)
    return (quaternions.clip(-1, 1) * np.iinfo(np.int16).max).round().astype("<i2")


class _ByteReader:
    def __init__(self, data: bytes, place: int) -> None:
        self._data = data
        self._place = place

    def byte(self) -> int:
        value = self._data[self._place]
        self._place += 1
        return value

    def varint(self) -> int:
        value = 0
        for shift in _VARINT_SHIFTS:
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if not byte & 0x80:
                break
        return value


def _from_zigzag(value: int) -> int:
    return (value >> 1) ^ -(value & 1)


def _decode_indices(data: bytes, count: int) -> list[int]:
    """Each index is a step from one of two earlier ones, which its lowest bit chooses."""
    reader = _ByteReader(data, 1)
    baselines = [0, 0]
    indices = []
    for _ in range(count):
        value = reader.varint()
        chosen = value & 1
        baselines[chosen] += _from_zigzag(value >> 1)
        indices.append(baselines[chosen])
    return indices


def _decode_triangles(data: bytes, count: int) -> list[tuple[int, int, int]]:
    """The data is a header, a code for each triangle, the bytes that some codes need, and a table."""
    codes_end = len(_TRIANGLES_HEADER) + count
    is_whole = data.startswith(_TRIANGLES_HEADER) and len(data) >= codes_end + _CODE_TABLE_BYTES
    require(is_whole, "a compressed buffer view has an unknown header")
    decoder = _TriangleDecoder(_ByteReader(data, codes_end), data[-_CODE_TABLE_BYTES:])
    return [
        decoder.decode_on_edge(code) if code < _FIRST_CODE_WITHOUT_EDGE else decoder.decode_apart(code)
        for code in data[len(_TRIANGLES_HEADER) : codes_end]
    ]


class _TriangleDecoder:
    """A triangle lies on a recent edge or on none. Its other vertices are new, recent or spelt out."""

    def __init__(self, reader: _ByteReader, table: bytes) -> None:
        self._reader = reader
        self._table = table
        self._recent_edges = deque[tuple[int, int]](maxlen=_FIFO_LENGTH)
        self._recent_vertices = deque[int](maxlen=_FIFO_LENGTH)
        self._next_new = 0
        self._last_explicit = 0

    def decode_on_edge(self, code: int) -> tuple[int, int, int]:
        """The code's upper half is the edge's place, and its lower half the source of the third vertex."""
        a, b = self._recent_edges[code >> 4]
        source = code & 0xF
        if _NEW < source < _LAST_MINUS_ONE:
            c = self._recent_vertices[source]
        else:
            if source == _NEW:
                c = self._take_new()
            elif source == _EXPLICIT:
                c = self._take_explicit(_from_zigzag(self._reader.varint()))
            else:
                c = self._take_explicit(1 if source == _LAST_PLUS_ONE else -1)
            self._recent_vertices.appendleft(c)
        self._recent_edges.extendleft([(c, b), (a, c)])
        return a, b, c

    def decode_apart(self, code: int) -> tuple[int, int, int]:
        """The halves of one more byte, from the table or from the data, are the sources of the last two vertices."""
        if code < _FIRST_CODE_WITHOUT_TABLE:
            pair = self._table[code & 0xF]
        else:
            pair = self._reader.byte()
            if not pair:  # the numbering starts again
                self._next_new = 0
        sources = (_EXPLICIT if code == _CODE_WITH_EXPLICIT_FIRST else _NEW, pair >> 4, pair & 0xF)
        corners = []
        unseen = []
        for source in sources:
            if source == _NEW:
                vertex = self._take_new()
                unseen.append(vertex)
            elif source == _EXPLICIT:
                vertex = self._take_explicit(_from_zigzag(self._reader.varint()))
                unseen.append(vertex)
            else:
                vertex = self._recent_vertices[source - 1]
            corners.append(vertex)
        self._recent_vertices.extendleft(unseen)
        a, b, c = corners
        self._recent_edges.extendleft([(b, a), (c, b), (a, c)])
        return a, b, c

    def _take_new(self) -> int:
        vertex = self._next_new
        self._next_new += 1
        return vertex

    def _take_explicit(self, step: int) -> int:
        self._last_explicit += step
        return self._last_explicit
