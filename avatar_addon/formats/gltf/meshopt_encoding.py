"""Code buffer views for EXT_meshopt_compression, with meshoptimizer's own encoder.

Its makers publish that as WebAssembly. The build takes it from their package, and wasmtime runs it.
"""

import atexit
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ...geometry.arrays import Array
from ...kernel import gathering, host

if TYPE_CHECKING:
    import wasmtime

_BINARY = gathering.FOLDER / "meshopt_encoder.wasm"
_ATTRIBUTES_VERSION = 0
"""The later one belongs to KHR_meshopt_compression, which fewer programs open."""
_INDICES_VERSION = 1
_LEVEL = 2


def is_available() -> bool:
    return _BINARY.exists()


@cache
def _compiled() -> tuple["wasmtime.Engine", "wasmtime.Module"]:
    import wasmtime

    engine = host.engine()
    atexit.register(_compiled.cache_clear)  # later, wasmtime could no longer free it, and would say so
    return engine, wasmtime.Module(engine, _BINARY.read_bytes())


class Encoder:
    def __init__(self) -> None:
        import wasmtime

        engine, module = _compiled()
        self._store = wasmtime.Store(engine)
        self._exports: Any = wasmtime.Instance(self._store, module, []).exports(self._store)
        self._call("__wasm_call_ctors")
        self._call("meshopt_encodeIndexVersion", _INDICES_VERSION)

    def encode(self, data: bytes, stride: int, mode: str) -> bytes:
        """`mode` is the extension's, and `data` has elements of `stride` bytes."""
        count = len(data) // stride
        if mode == "ATTRIBUTES":
            bound = self._call("meshopt_encodeVertexBufferBound", count, stride)
            return self._coded(
                "meshopt_encodeVertexBufferLevel", bound, data, count, stride, _LEVEL, _ATTRIBUTES_VERSION
            )
        indices = np.frombuffer(data, f"<u{stride}").astype("<u4")
        function = "meshopt_encodeIndexBuffer" if mode == "TRIANGLES" else "meshopt_encodeIndexSequence"
        bound = self._call(f"{function}Bound", count, int(indices.max()) + 1)
        return self._coded(function, bound, indices.tobytes(), count)

    def in_strips(self, indices: Array) -> Array:
        """(I,) the same triangles, in the order that codes smallest."""
        data = indices.astype("<u4").tobytes()
        place = self._put(data)
        self._call("meshopt_optimizeVertexCacheStrip", place, place, len(indices), int(indices.max()) + 1)
        return np.frombuffer(self._take(place, len(data)), "<u4").astype(np.int64)

    def _coded(self, function: str, bound: int, data: bytes, *arguments: int) -> bytes:
        target = self._call("sbrk", bound)
        size = self._call(function, target, bound, self._put(data), *arguments)
        return self._take(target, size)

    def _put(self, data: bytes) -> int:
        place = self._call("sbrk", len(data))
        self._exports["memory"].write(self._store, data, place)
        return place

    def _take(self, place: int, size: int) -> bytes:
        """Also frees all memory from there on."""
        data = bytes(self._exports["memory"].read(self._store, place, place + size))
        self._call("sbrk", place - self._call("sbrk", 0))
        return data

    def _call(self, function: str, *arguments: int) -> int:
        result: int = self._exports[function](self._store, *arguments)
        return result
