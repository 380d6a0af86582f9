"""Assemble a GLB file."""

import json
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ...core.errors import AvaportError
from ...geometry.arrays import Array
from . import glb, meshopt_encoding, quantising
from .reader_profiles import MESHOPT, ReaderProfile
from .terms import ARRAY_BUFFER, COMPONENT_TYPES, WIDTHS

Json: TypeAlias = dict[str, Any]
_COMPONENT_CODES = {np.dtype(kind): code for code, kind in COMPONENT_TYPES.items()}
_TYPE_NAMES = {width: name for name, width in WIDTHS.items()}
_DENSE_FRACTION = 0.8
"""With this fraction of its rows in use, a sparse accessor spends on indices about what it saves on zeros."""
_SIGNIFICANT_DIGITS = 8
_DECIMALS = 10
_LARGEST_WRITTEN_WHOLE = 1e9
_ALIGNMENT = 4
_LEAST_CODED_BYTES = 256
"""The extension's JSON costs more than it saves on less."""
_MATRIX_BYTES = 64
"""Inverse bind matrices are too unlike each other for meshopt."""
_ANY_READER = ReaderProfile()


@dataclass
class _Pool:
    """Arrays that share a buffer view, since each view costs more JSON than a small array does bytes."""

    view: int
    target: int | None
    stride: int
    """The bytes of one element."""
    mode: str
    filter: str
    """This and the mode are meshopt's."""
    data: bytearray = field(default_factory=bytearray)
    offsets: dict[bytes, int] = field(default_factory=dict)
    """Of each array, so that an equal one is not stored again."""


class Builder:
    """Equal entries and equal data are stored once, in the codings that `reader` opens."""

    def __init__(self, reader: ReaderProfile = _ANY_READER) -> None:
        self.reader = reader
        self.encoder = meshopt_encoding.Encoder() if reader.opens(MESHOPT) else None
        self.root: Json = {"asset": {"version": "2.0", "generator": "Avaport"}}
        self._buffer_parts: list[bytes] = []
        self._buffer_bytes = 0
        self._decoded_bytes = 0
        self._entry_indices: dict[tuple[str, str], int] = {}
        self._view_indices: dict[tuple[int | None, int | None, bytes], int] = {}
        self._pools: dict[tuple[object, ...], _Pool] = {}

    def require(self, extension: str) -> None:
        required = self.root.setdefault("extensionsRequired", [])
        if extension not in required:
            required.append(extension)

    def add(self, kind: str, entry: Json) -> int:
        """Append to one of the file's lists, such as "nodes". Returns the entry's index."""
        self.root.setdefault(kind, []).append(entry)
        return len(self.root[kind]) - 1

    def add_once(self, kind: str, entry: Json) -> int:
        """Like `add`, but an equal entry that was added in this way is used again."""
        key = kind, json.dumps(entry, sort_keys=True)
        if key not in self._entry_indices:
            self._entry_indices[key] = self.add(kind, entry)
        return self._entry_indices[key]

    def add_view(self, data: bytes, target: int | None = None, stride: int | None = None) -> int:
        """Returns the index of a buffer view that holds `data`."""
        key = target, stride, data
        if key not in self._view_indices:
            view = self._append_to_buffer(data) | json_object(byteStride=stride, target=target)
            self._view_indices[key] = self.add("bufferViews", view)
        return self._view_indices[key]

    def add_accessor(
        self,
        values: Array,
        target: int | None = None,
        *,
        bounded: bool = False,
        sparse: bool = False,
        normalised: bool = False,
        step: float = 0.0,
        filtered: tuple[str, Array] | None = None,
        role: str = "",
        mode: str = "ATTRIBUTES",
    ) -> int:
        """Returns the index of an accessor for (N,) or (N, W) `values`. Floats become single precision.

        `bounded` states the least and the greatest value. `sparse` leaves out the rows of zeros where that saves bytes.
        The rest steers meshopt: floats may be rounded to `step`, a power of two; `filtered` has a filter's name and
        its rows for these values; and arrays of one `role` are coded together.
        """
        values = values.reshape(len(values), -1)
        if self.encoder and step:
            values = quantising.on_grid(values, step)
            filtered = "EXPONENTIAL", quantising.as_exponential(values, step)
        if values.dtype.kind == "f":
            values = values.astype("<f4") + 0  # adding zero turns -0.0 into 0.0
        entry = _accessor_for(values, bounded=bounded, normalised=normalised)
        filter_name, stored = filtered if filtered and self.encoder else ("", values)
        used_rows = np.flatnonzero(values.any(axis=1)) if sparse else np.arange(len(values))
        if len(used_rows) < _DENSE_FRACTION * len(values):
            entry["sparse"] = self._add_sparse(stored, used_rows, role, filter_name)
            return self.add_once("accessors", entry)

        if target == ARRAY_BUFFER:
            stored = _with_aligned_rows(stored)
        if target and not self.encoder:
            stride = stored[0].nbytes if stored.shape != values.shape else None
            entry["bufferView"] = self.add_view(stored.tobytes(), target, stride)
        else:
            entry |= self._add_to_pool(stored, role, target, mode, filter_name)
        return self.add_once("accessors", entry)

    def add_empty_accessor(self, values: Array, *, bounded: bool = False, normalised: bool = False) -> int:
        """For (N,) or (N, W) values that an extension holds."""
        return self.add(
            "accessors", _accessor_for(values.reshape(len(values), -1), bounded=bounded, normalised=normalised)
        )

    def finish(self) -> bytes:
        """The whole file."""
        for pool in self._pools.values():
            self.root["bufferViews"][pool.view] = self._view_of(pool)
        binary = b"".join(self._buffer_parts)
        root = dict(self.root)
        if binary:
            root["buffers"] = [{"byteLength": len(binary)}]
        if self._decoded_bytes:
            root["buffers"].append({"byteLength": self._decoded_bytes, "extensions": {MESHOPT: {"fallback": True}}})
        extensions = _extensions_in(root) | set(root.get("extensionsRequired", ()))
        if extensions:
            root["extensionsUsed"] = sorted(extensions)
        try:
            text = json.dumps(root, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
        except ValueError as error:
            raise AvaportError("The avatar has a number that is too large for glTF; check its transforms.") from error
        return glb.encode(text.encode(errors="replace"), binary)

    def _add_sparse(self, values: Array, rows: Array, role: str, filter_name: str) -> Json:
        """Store (R,) `rows` of (N, W) `values`. Returns the accessor's "sparse" object."""
        if not len(rows):
            rows = np.zeros(1)  # glTF needs at least one
        rows = rows.astype("<u2" if len(values) <= np.iinfo(np.uint16).max else "<u4")
        indices = self._add_to_pool(rows[:, None], "rows", None, "INDICES", "")
        indices["componentType"] = _COMPONENT_CODES[rows.dtype]
        changes = self._add_to_pool(values[rows], f"sparse {role}", None, "ATTRIBUTES", filter_name)
        return {"count": len(rows), "indices": indices, "values": changes}

    def _add_to_pool(self, rows: Array, role: str, target: int | None, mode: str, filter_name: str) -> Json:
        """For (N, W) rows. Returns where they are."""
        stride = rows[0].nbytes
        key = role, target, stride, mode, filter_name
        if key not in self._pools:
            self._pools[key] = _Pool(self.add("bufferViews", {}), target, stride, mode, filter_name)  # see `finish`
        pool = self._pools[key]
        data = rows.tobytes()
        if data not in pool.offsets:
            pool.offsets[data] = len(pool.data)
            pool.data.extend(data)
        return json_object(bufferView=pool.view, byteOffset=pool.offsets[data] or None)

    def _view_of(self, pool: _Pool) -> Json:
        data = bytes(pool.data)
        stated = json_object(byteStride=pool.stride if pool.target == ARRAY_BUFFER else None, target=pool.target)
        is_worth_coding = len(data) >= _LEAST_CODED_BYTES and pool.stride != _MATRIX_BYTES
        if not self.encoder or not (pool.filter or is_worth_coding):
            return self._append_to_buffer(data) | stated
        self.require(MESHOPT)
        coded = self._append_to_buffer(self.encoder.encode(data, pool.stride, pool.mode))
        coded |= json_object(byteStride=pool.stride, count=len(data) // pool.stride, mode=pool.mode, filter=pool.filter)
        view = {"buffer": 1, "byteOffset": self._decoded_bytes, "byteLength": len(data)}
        self._decoded_bytes += len(glb.padded(data))
        return view | stated | {"extensions": {MESHOPT: coded}}

    def _append_to_buffer(self, data: bytes) -> Json:
        """Returns the buffer view."""
        view = {"buffer": 0, "byteOffset": self._buffer_bytes, "byteLength": len(data)}
        aligned = glb.padded(data)
        self._buffer_parts.append(aligned)
        self._buffer_bytes += len(aligned)
        return view


def _accessor_for(values: Array, *, bounded: bool, normalised: bool) -> Json:
    """For (N, W) values, without their place."""
    count, width = values.shape
    entry: Json = {"componentType": _COMPONENT_CODES[values.dtype], "count": count, "type": _TYPE_NAMES[width]}
    if normalised:
        entry["normalized"] = True
    if bounded:
        entry["min"] = _in_fewest_digits(values.min(axis=0))
        entry["max"] = _in_fewest_digits(values.max(axis=0))
    return entry


def _in_fewest_digits(values: Array) -> list[float | int]:
    """Such that they read back as the same numbers of single precision."""
    return [_short(float(str(value))) for value in values]


def _short(number: float) -> float | int:
    return int(number) if number.is_integer() and abs(number) < _LARGEST_WRITTEN_WHOLE else number


def _with_aligned_rows(values: Array) -> Array:
    """Each element of a vertex attribute must begin on a multiple of four bytes."""
    spare_columns = -values[0].nbytes % _ALIGNMENT // values.itemsize
    return np.pad(values, ((0, 0), (0, spare_columns))) if spare_columns else values


def _extensions_in(value: Any) -> set[str]:
    """The names of the extensions that a JSON value uses, at any depth."""
    names: set[str] = set()
    if isinstance(value, dict):
        names.update(value.get("extensions", ()))
        names.update(*map(_extensions_in, value.values()))
    elif isinstance(value, list):
        names.update(*map(_extensions_in, value))
    return names


def json_object(**values: Any) -> Json:
    """Without what is absent or empty, which glTF forbids. Numbers get single precision's digits."""
    return {name: rounded(value) for name, value in values.items() if not _is_empty(value)}


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def rounded(value: Any) -> Any:
    """A float, or a tuple or an (N,) array of numbers, with single precision's digits. Other values pass through."""
    if isinstance(value, tuple | np.ndarray):
        return [rounded(float(each)) for each in value]
    if not isinstance(value, float):
        return value
    shortened = float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
    return round(shortened, _DECIMALS) + 0.0  # adding zero turns -0.0 into 0.0
