"""Assemble a GLB file."""

import json
from typing import Any, TypeAlias

import numpy as np

from ...core.errors import AvaportError
from ...geometry.arrays import Array
from . import glb
from .terms import COMPONENT_TYPES, WIDTHS

Json: TypeAlias = dict[str, Any]
_COMPONENT_CODES = {np.dtype(kind): code for code, kind in COMPONENT_TYPES.items()}
_TYPE_NAMES = {width: name for name, width in WIDTHS.items()}
_DENSE_FRACTION = 0.8
"""With this fraction of its rows in use, a sparse accessor spends on indices about what it saves on zeros."""
_SIGNIFICANT_DIGITS = 8
_DECIMALS = 10


class Builder:
    """Equal entries and equal data are stored once."""

    def __init__(self) -> None:
        self.root: Json = {"asset": {"version": "2.0", "generator": "Avaport"}}
        self._buffer_parts: list[bytes] = []
        self._buffer_bytes = 0
        self._entry_indices: dict[tuple[str, str], int] = {}
        self._view_indices: dict[tuple[int | None, bytes], int] = {}
        self._pools: dict[str, tuple[int, bytearray]] = {}
        """The buffer view and the data of each pool, by its name."""
        self._pool_offsets: dict[tuple[str, bytes], int] = {}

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

    def add_view(self, data: bytes, target: int | None = None) -> int:
        """Returns the index of a buffer view that holds `data`."""
        key = target, data
        if key not in self._view_indices:
            view = self._append_to_buffer(data)
            if target:
                view["target"] = target
            self._view_indices[key] = self.add("bufferViews", view)
        return self._view_indices[key]

    def add_accessor(
        self, values: Array, target: int | None = None, *, bounded: bool = False, sparse: bool = False
    ) -> int:
        """Returns the index of an accessor for (N,) or (N, W) `values`. Floats become single precision.

        `bounded` states the least and the greatest value. `sparse` leaves out the rows of zeros where that saves bytes.
        """
        if values.dtype.kind == "f":
            values = values.astype("<f4") + 0  # adding zero turns -0.0 into 0.0
        values = values.reshape(len(values), -1)
        count, width = values.shape
        entry: Json = {"componentType": _COMPONENT_CODES[values.dtype], "count": count, "type": _TYPE_NAMES[width]}
        if bounded:
            entry["min"] = values.min(axis=0).tolist()
            entry["max"] = values.max(axis=0).tolist()
        used_rows = np.flatnonzero(values.any(axis=1)) if sparse else np.arange(count)
        if len(used_rows) < _DENSE_FRACTION * count:
            entry["sparse"] = self._add_sparse(values, used_rows)
        elif target:
            entry["bufferView"] = self.add_view(values.tobytes(), target)
        else:
            pool = "matrices" if width == WIDTHS["MAT4"] else "keys"
            entry |= self._add_to_pool(pool, values.tobytes())
        return self.add_once("accessors", entry)

    def finish(self) -> bytes:
        """The whole file."""
        for view, pooled in self._pools.values():
            self.root["bufferViews"][view] = self._append_to_buffer(bytes(pooled))
        binary = b"".join(self._buffer_parts)
        root = dict(self.root)
        if binary:
            root["buffers"] = [{"byteLength": len(binary)}]
        extensions = _extensions_in(root)
        if extensions:
            root["extensionsUsed"] = sorted(extensions)
        try:
            text = json.dumps(root, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
        except ValueError as error:
            raise AvaportError("The avatar has a number that is too large for glTF; check its transforms.") from error
        return glb.encode(text.encode(errors="replace"), binary)

    def _add_sparse(self, values: Array, rows: Array) -> Json:
        """Store (R,) `rows` of (N, W) `values`. Returns the accessor's "sparse" object."""
        if not len(rows):
            rows = np.zeros(1)  # glTF needs at least one
        rows = rows.astype("<u2" if len(values) <= np.iinfo(np.uint16).max else "<u4")
        indices = self._add_to_pool("rows", rows.tobytes())
        indices["componentType"] = _COMPONENT_CODES[rows.dtype]
        changes = self._add_to_pool("changes", values[rows].tobytes())
        return {"count": len(rows), "indices": indices, "values": changes}

    def _add_to_pool(self, pool: str, data: bytes) -> Json:
        """Small arrays share a buffer view, since each view costs more JSON than they do bytes."""
        if pool not in self._pools:
            self._pools[pool] = self.add("bufferViews", {}), bytearray()  # `finish` fills the view in
        view, pooled = self._pools[pool]
        if (pool, data) not in self._pool_offsets:
            self._pool_offsets[pool, data] = len(pooled)
            pooled.extend(glb.padded(data))
        return {"bufferView": view, "byteOffset": self._pool_offsets[pool, data]}

    def _append_to_buffer(self, data: bytes) -> Json:
        """Returns the buffer view."""
        view = {"buffer": 0, "byteOffset": self._buffer_bytes, "byteLength": len(data)}
        aligned = glb.padded(data)
        self._buffer_parts.append(aligned)
        self._buffer_bytes += len(aligned)
        return view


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
