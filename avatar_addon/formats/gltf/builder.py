"""Assemble a GLB file."""

import json
import struct
from typing import Any, TypeAlias

import numpy as np

from ...geometry.arrays import Array
from .document import COMPONENTS, WIDTHS

Json: TypeAlias = dict[str, Any]
VERTICES, INDICES = 34962, 34963
_CODES = {np.dtype(kind): code for code, kind in COMPONENTS.items()}
_TYPES = {width: name for name, width in WIDTHS.items()}
_DENSE_SHARE = 0.8


class Builder:
    """Equal entries and equal data are stored once."""

    def __init__(self) -> None:
        self.root: Json = {"asset": {"version": "2.0", "generator": "Avaport"}}
        self._binary = bytearray()
        self._known: dict[tuple[str, object], int] = {}
        self._pools: dict[str, tuple[int, bytearray]] = {}

    def add(self, kind: str, entry: Json) -> int:
        self.root.setdefault(kind, []).append(entry)
        return len(self.root[kind]) - 1

    def add_once(self, kind: str, entry: Json) -> int:
        key = kind, json.dumps(entry, sort_keys=True)
        if key not in self._known:
            self._known[key] = self.add(kind, entry)
        return self._known[key]

    def view(self, data: bytes, target: int | None = None) -> int:
        key = f"view {target}", data
        if key not in self._known:
            self._known[key] = self.add("bufferViews", self._placed(data) | ({"target": target} if target else {}))
        return self._known[key]

    def _placed(self, data: bytes) -> Json:
        self._binary += bytes(-len(self._binary) % 4) + data
        return {"buffer": 0, "byteOffset": len(self._binary) - len(data), "byteLength": len(data)}

    def _pooled(self, pool: str, data: bytes) -> Json:
        """Small arrays share a buffer view, since each view costs more JSON than they do bytes."""
        if pool not in self._pools:
            self._pools[pool] = self.add("bufferViews", {}), bytearray()
        view, stored = self._pools[pool]
        if (pool, data) not in self._known:
            self._known[pool, data] = len(stored)
            stored += data + bytes(-len(data) % 4)
        return {"bufferView": view, "byteOffset": self._known[pool, data]}

    def accessor(self, values: Array, target: int | None = None, *, bounded: bool = False, sparse: bool = False) -> int:
        """Floats become single precision. `sparse` leaves out the rows of zeros where that saves bytes."""
        values = (values.astype("<f4") + 0 if values.dtype.kind == "f" else values).reshape(len(values), -1)
        entry = {"componentType": _CODES[values.dtype], "count": len(values), "type": _TYPES[values.shape[1]]}
        if bounded:
            entry |= {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}
        rows = np.flatnonzero(values.any(axis=1)) if sparse else np.arange(len(values))
        if len(rows) < _DENSE_SHARE * len(values):
            rows = (rows if len(rows) else np.zeros(1)).astype("<u2" if len(values) < 65536 else "<u4")
            places = self._pooled("rows", rows.tobytes()) | {"componentType": _CODES[rows.dtype]}
            entry["sparse"] = {
                "count": len(rows),
                "indices": places,
                "values": self._pooled("changes", values[rows].tobytes()),
            }
        else:
            entry |= (
                {"bufferView": self.view(values.tobytes(), target)}
                if target
                else self._pooled("matrices" if values.shape[1] == 16 else "keys", values.tobytes())
            )
        return self.add_once("accessors", entry)

    def finish(self) -> bytes:
        for view, stored in self._pools.values():
            self.root["bufferViews"][view] = self._placed(bytes(stored))
        binary = bytes(self._binary) + bytes(-len(self._binary) % 4)
        root = self.root | ({"buffers": [{"byteLength": len(binary)}]} if binary else {})
        root |= {"extensionsUsed": used} if (used := sorted(_extensions_in(root))) else {}
        text = json.dumps(root, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode(errors="replace")
        chunks = {b"JSON": text + b" " * (-len(text) % 4), b"BIN\0": binary}
        body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks.items() if data)
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def _extensions_in(value: Any) -> set[str]:
    if isinstance(value, dict):
        return set(value.get("extensions", ())).union(*map(_extensions_in, value.values()))
    return set().union(*map(_extensions_in, value)) if isinstance(value, list) else set()


def stated(**values: Any) -> Json:
    """Without what is absent or empty, which glTF forbids. Numbers get single precision's digits."""
    return {name: rounded(value) for name, value in values.items() if not _is_empty(value)}


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def rounded(value: Any) -> Any:
    if isinstance(value, tuple | np.ndarray):
        return [rounded(float(each)) for each in value]
    return round(float(f"{value:.8g}"), 10) + 0.0 if isinstance(value, float) else value
