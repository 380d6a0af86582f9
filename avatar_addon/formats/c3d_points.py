"""The labelled points of a C3D file, in Intel's, DEC's or SGI's number format.

A file is made of blocks: a header, the parameters, and the frames. The header repeats some parameters. Writers disagree
on much, so only what places the points is read, and nothing else is checked.
"""

import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from ..core import limits
from ..core.errors import require
from ..geometry.arrays import Array

_BLOCK_BYTES = 512
_MAGIC = b"P"
"""A file's second byte."""
_PROCESSOR_PLACE = 3
_FIRST_RECORD_PLACE = 4
"""Bytes into the parameters."""
_INTEL = 84
_DEC = 85
_SGI = 86
_DEC_EXCESS = 4
"""With its halves swapped, a DEC real reads as an IEEE real that is this many times too large."""
_TEXT = -1
_WORD = 2
_REAL = 4
"""The types of a parameter. Without its sign, each is the size of one value in bytes."""
_WORD_VALUES = 1 << 16
_NUMBERS_PER_POINT = 4
"""Three coordinates and a residual."""
_METRES_PER_UNIT = {"mm": 0.001, "cm": 0.01, "dm": 0.1, "m": 1.0, "in": 0.0254, "ft": 0.3048}
_LEAST_FPS = 1
_MOST_FPS = 10_000
_LARGEST_COORDINATE = 1e9
_COMPUTED_KINDS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")
"""These parameters list the points that hold a model's results, and are no places."""


class Capture(NamedTuple):
    labels: list[str]
    points: Array
    """(F, M, 3) metres in the file's axes, with NaN where a marker was not seen."""
    fps: float


class _Header(NamedTuple):
    point_count: int
    analog_count: int
    """Of the numbers that follow the points in each frame."""
    first_frame: int
    last_frame: int
    scale: float
    """From a stored word to the file's unit. If it is negative, the frames hold reals, which need none."""
    data_block: int
    """Counted from 1."""
    analog_samples: int
    """Of each channel in each frame."""
    fps: float


class _Parameter(NamedTuple):
    kind: int
    shape: tuple[int, ...]
    """The first dimension runs fastest."""
    data: bytes


def read_capture(data: bytes, name: str) -> Capture:
    """`name` is how a message calls the file."""
    file = _File(data)
    header = file.header()
    if not header.point_count:
        return Capture([], np.zeros((0, 0, 3)), header.fps)
    require(_LEAST_FPS <= header.fps <= _MOST_FPS, f"its frame rate is {header.fps:g}")
    labels = file.texts("POINT:LABELS")[: header.point_count]
    labels += [""] * (header.point_count - len(labels))
    computed = {label for kind in _COMPUTED_KINDS for label in file.texts(f"POINT:{kind}") if label}
    markers = [index for index, label in enumerate(labels) if label not in computed]
    rows = _point_rows(file, header, markers, name)

    positions = rows[..., :3] * (header.scale if header.scale > 0 else 1)
    residuals = rows[..., 3]  # negative for a marker that was not seen; some files put it at the origin instead
    is_seen = (residuals >= 0) & positions.any(axis=2) & (np.abs(positions) < _LARGEST_COORDINATE).all(axis=2)
    unit = "".join(file.texts("POINT:UNITS")[:1]).lower()
    metres = _METRES_PER_UNIT.get(unit, _METRES_PER_UNIT["mm"])
    points = np.where(is_seen[..., None], positions, np.nan) * metres
    return Capture([labels[index] or f"#{index + 1}" for index in markers], points, header.fps)


class _File:
    def __init__(self, data: bytes) -> None:
        require(data, "it is empty")
        require(data[1:2] == _MAGIC, "it does not begin as one")
        self.data = data
        start = (data[0] - 1) * _BLOCK_BYTES
        require(0 < start < len(data) - _FIRST_RECORD_PLACE, "it has no parameters")
        self._processor = data[start + _PROCESSOR_PLACE]
        require(self._processor in {_INTEL, _DEC, _SGI}, "its number format is unknown")
        self._order = ">" if self._processor == _SGI else "<"
        self._parameters = self._read_parameters(start + _FIRST_RECORD_PLACE)
        """By names such as POINT:LABELS."""

    def decoded(self, stored: Array, kind: int) -> Array:
        """(..., N) reals or signed words from (..., N * kind) bytes."""
        stored = np.ascontiguousarray(stored)
        if kind == _WORD:
            return stored.view(f"{self._order}i2").astype(float)
        if self._processor != _DEC:
            return stored.view(f"{self._order}f4").astype(float)
        bits = stored.view("<u4")
        swapped = (bits << np.uint32(16)) | (bits >> np.uint32(16))
        return swapped.view(np.float32).astype(float) / _DEC_EXCESS

    def _number_at(self, place: int, kind: int) -> float:
        return float(self.decoded(np.frombuffer(self.data, np.uint8, kind, place), kind)[0])

    def _count_at(self, place: int) -> int:
        return int(self._number_at(place, _WORD)) % _WORD_VALUES

    def header(self) -> _Header:
        return _Header(
            point_count=self._count_at(2),
            analog_count=self._count_at(4),
            first_frame=self._count_at(6),
            last_frame=self._count_at(8),
            scale=self._number_at(12, _REAL),
            data_block=self._count_at(16),
            analog_samples=self._count_at(18),
            fps=self._number_at(20, _REAL),
        )

    def _records(self, place: int) -> Iterator[tuple[int, str, int]]:
        """Each one's group number, which is negative for a group itself, its name, and where its body starts."""
        while place + 2 <= len(self.data):
            name_length, group = np.frombuffer(self.data, np.int8, 2, place).tolist()
            link = place + 2 + abs(name_length)  # a negative length marks it as locked
            if not name_length or link + _WORD > len(self.data):
                return
            yield group, self.data[place + 2 : link].decode("latin-1").upper(), link + _WORD
            step = self._count_at(link)
            if not step:
                return
            place = link + step

    def _read_parameters(self, start: int) -> dict[str, _Parameter]:
        # The last link may lead on into the frames, so the first record of a name counts, and the walk ends there.
        frames_start = (self.header().data_block - 1) * _BLOCK_BYTES
        groups: dict[int, str] = {}
        bodies: dict[tuple[int, str], int] = {}
        for group, name, body in self._records(start):
            if start < frames_start < body:
                break
            if group < 0:
                groups.setdefault(-group, name)
            else:
                bodies.setdefault((group, name), body)
        return {
            f"{groups[group]}:{name}": self._parameter_at(body)
            for (group, name), body in bodies.items()
            if groups.get(group) in {"POINT", "ANALOG", "TRIAL"}
        }

    def _parameter_at(self, place: int) -> _Parameter:
        require(place + 2 <= len(self.data), "it ends in its parameters")
        kind = int.from_bytes(self.data[place : place + 1], "little", signed=True)
        values_start = place + 2 + self.data[place + 1]
        shape = tuple(self.data[place + 2 : values_start])
        size = min(abs(kind) * math.prod(shape), _WORD_VALUES)  # a record's link reaches no further
        return _Parameter(kind, shape, self.data[values_start : values_start + size])

    def texts(self, name: str) -> list[str]:
        """A parameter holds at most 255, so those of LABELS go on in LABELS2, LABELS3 and so on."""
        texts = []
        for number in count(1):
            parameter = self._parameters.get(name if number == 1 else f"{name}{number}")
            if parameter is None or parameter.kind != _TEXT:
                break
            width = max(parameter.shape[0], 1) if parameter.shape else 1
            for start in range(0, len(parameter.data), width):
                texts.append(parameter.data[start : start + width].decode(errors="replace").strip("\0 "))
        return texts

    def whole_number(self, name: str) -> int | None:
        """A real, or one or two unsigned words with the low one first. None if the file does not state it."""
        parameter = self._parameters.get(name)
        if parameter is None or parameter.kind not in {_WORD, _REAL}:
            return None
        if not parameter.data or len(parameter.data) % parameter.kind:
            return None
        values = self.decoded(np.frombuffer(parameter.data, np.uint8), parameter.kind)
        if parameter.kind == _REAL:
            return int(values[0]) if np.isfinite(values[0]) else None
        return sum(int(word) % _WORD_VALUES * _WORD_VALUES**rank for rank, word in enumerate(values[:2]))


def _point_rows(file: _File, header: _Header, chosen: list[int], name: str) -> Array:
    """(F, len(chosen), 4) the stored numbers of some points."""
    require(math.isfinite(header.scale) and header.scale, "its points have no scale")
    kind = _REAL if header.scale < 0 else _WORD
    point_bytes = _NUMBERS_PER_POINT * kind
    frame_bytes = header.point_count * point_bytes + _analog_count(file, header) * kind
    start = (header.data_block - 1) * _BLOCK_BYTES
    require(0 < start <= len(file.data), "it ends before its first frame")
    room = (len(file.data) - start) // frame_bytes
    frame_count = _frame_count(file, header, room)
    require(frame_count > 0, "it has no frames")
    require(frame_count <= room, f"it ends after {room} of its {frame_count} frames")
    limits.FRAMES.check(frame_count, name)
    limits.NUMBERS.check(frame_count * len(chosen) * _NUMBERS_PER_POINT, name)
    frames = np.frombuffer(file.data, np.uint8, frame_count * frame_bytes, start).reshape(frame_count, frame_bytes)
    points = frames[:, : header.point_count * point_bytes].reshape(frame_count, header.point_count, point_bytes)
    return file.decoded(points[:, chosen], kind)


def _analog_count(file: _File, header: _Header) -> int:
    """How many numbers follow the points in each frame. Some headers count the channels, and not their samples."""
    if header.analog_count == file.whole_number("ANALOG:USED"):
        return header.analog_count * max(header.analog_samples, 1)
    return header.analog_count


def _frame_count(file: _File, header: _Header, room: int) -> int:
    """The header counts only to 65,535, and makers state more in three ways. `room` frames would fit into the file."""
    in_header = header.last_frame - header.first_frame + 1
    stated = [file.whole_number("POINT:LONG_FRAMES"), file.whole_number("POINT:FRAMES")]
    first = file.whole_number("TRIAL:ACTUAL_START_FIELD")
    last = file.whole_number("TRIAL:ACTUAL_END_FIELD")
    is_full = header.last_frame == _WORD_VALUES - 1
    if first is not None and last is not None and last >= _WORD_VALUES:
        stated.append(last - first + 1)
    counts = [each for each in stated if each]
    if is_full:
        return max([in_header, *counts])
    # A header may have wrapped round, or count from frame 0 to one past the end.
    longer = [each for each in counts if each >= _WORD_VALUES or in_header <= 0]
    if longer:
        return max(longer)
    if header.first_frame == 0 and (in_header - 1 in counts or in_header - 1 == room):
        return in_header - 1
    return in_header
