"""Run the kernel in wasmtime. It has no imports, so a damaged file can reach nothing but the kernel's own memory."""

import atexit
import ctypes
import struct
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..core import limits
from ..core.errors import AvaportError, DamagedFileError
from . import building

if TYPE_CHECKING:
    import wasmtime

Answer = dict[str, NDArray[Any]]
_HEADER = struct.Struct("<24sII")
"""An entry's name, the kind of its numbers, and their size in bytes."""
_BYTES, _INTEGERS, _DOUBLES, _FLOATS = range(4)
_TYPES: dict[int, np.dtype[Any]] = {
    _BYTES: np.dtype(np.uint8),
    _INTEGERS: np.dtype(np.int32),
    _DOUBLES: np.dtype(np.float64),
    _FLOATS: np.dtype(np.float32),
}
_ALIGNMENT_BYTES = 8
_MESSAGE_BYTES_LIMIT = 1 << 31
"""The kernel allocates no block that large."""
_GROWTH_RESERVE_BYTES = 64 << 20
_SMALL_GUARD_BYTES = 64 << 10
_BUILDING = threading.Lock()


def require_built() -> None:
    """A checkout builds it when its source has changed."""
    if not building.is_current():
        if not find_spec("ziglang"):
            raise AvaportError(
                'The kernel of this copy of Avaport is not built; run "python build.py demo" in its folder.'
            )
        building.build()


@cache
def engine() -> "wasmtime.Engine":
    import wasmtime  # it takes a tenth of a second, which many commands need not spend

    config = wasmtime.Config()
    config.memory_init_cow = False  # it would write a file, which a limit on their size can forbid
    config.macos_use_mach_ports = False  # they do not survive a fork
    if _is_address_space_limited():
        # An instance would reserve over 4 GB, to be spared checking its accesses.
        config.memory_reservation = 0
        config.memory_reservation_for_growth = _GROWTH_RESERVE_BYTES
        config.memory_guard_size = _SMALL_GUARD_BYTES
    with suppress(wasmtime.WasmtimeError):  # with no folder to keep it in, it is compiled each time
        config.cache = True
    atexit.register(engine.cache_clear)  # later, wasmtime could no longer free it, and would say so
    return wasmtime.Engine(config)


@cache
def compiled() -> tuple["wasmtime.Engine", "wasmtime.Module"]:
    import wasmtime

    with _BUILDING:  # the threads that code images all come here at once
        require_built()
    atexit.register(compiled.cache_clear)
    own_engine = engine()
    return own_engine, wasmtime.Module(own_engine, building.BINARY.read_bytes())


def _is_address_space_limited() -> bool:
    """As by `ulimit -v`, which clusters set."""
    if sys.platform == "win32":
        return False
    import resource

    return resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY


class Kernel:
    """One instance. It remembers the mesh or the clips that it has coded, and is of no use after a fault."""

    def __init__(self, version: int = 0) -> None:
        import wasmtime

        engine, module = compiled()
        self.version = version
        self._store = wasmtime.Store(engine)
        self._exports: Any = wasmtime.Instance(self._store, module, []).exports(self._store)

    def __call__(self, function: str, /, **given: Any) -> Answer:
        """Takes bytes, numbers and arrays, and gives flat arrays. base/host.h describes the messages."""
        import wasmtime

        arrays = {
            name: np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)
            for name, value in given.items()
        }
        try:
            self._write(arrays)
            return self._read(self._exports[function](self._store))
        except wasmtime.Trap as trap:
            fault = self._read(self._exports["fault"](self._store))
            words = fault["words"].tobytes().decode()
            count = int(fault["count"][0])
            for limit in vars(limits).values():
                if isinstance(limit, limits.Limit) and limit.what == words:
                    limit.check(count)
            raise (MemoryError() if words == "memory" else DamagedFileError(words)) from trap

    def encode(self, function: str, /, **given: Any) -> Answer:
        return self(function, encoding=1, version=self.version, **given)

    def decode(self, function: str, stream: bytes, /, **given: Any) -> Answer:
        return self(function, encoding=0, version=self.version, stream=stream, **given)

    def _memory(self) -> NDArray[np.uint8]:
        """Until the next call, since memory can move as it grows."""
        memory = self._exports["memory"]
        start = ctypes.addressof(memory.data_ptr(self._store).contents)
        return np.frombuffer((ctypes.c_ubyte * memory.data_len(self._store)).from_address(start), np.uint8)

    def _write(self, arrays: Answer) -> None:
        """Bytes go as they are, and all other numbers as doubles."""
        kinds = [_BYTES if array.dtype == np.uint8 else _DOUBLES for array in arrays.values()]
        sizes = [array.size * _TYPES[kind].itemsize for array, kind in zip(arrays.values(), kinds, strict=True)]
        total = sum(_HEADER.size + _padded(size) for size in sizes)
        if total >= _MESSAGE_BYTES_LIMIT:
            raise MemoryError
        address = _unsigned(self._exports["inbox"](self._store, total))
        memory = self._memory()
        for (name, array), kind, size in zip(arrays.items(), kinds, sizes, strict=True):
            _HEADER.pack_into(memory.data, address, name.encode(), kind, size)
            address += _HEADER.size
            memory[address : address + size].view(_TYPES[kind]).reshape(array.shape)[...] = array
            address += _padded(size)

    def _read(self, address: int) -> Answer:
        """Copies of the arrays of the message there. Integers become int64."""
        memory = self._memory()
        address = _unsigned(address)
        answer: Answer = {}
        while True:
            padded_name, kind, size = _HEADER.unpack_from(memory.data, address)
            name = padded_name.rstrip(b"\0").decode()
            if not name:
                return answer
            address += _HEADER.size
            values = memory[address : address + size].view(_TYPES[kind])
            answer[name] = values.astype(np.int64 if kind == _INTEGERS else values.dtype)
            address += _padded(size)


def _padded(size: int) -> int:
    return size + -size % _ALIGNMENT_BYTES


def _unsigned(address: int) -> int:
    """WebAssembly returns addresses as signed 32-bit integers."""
    return address & 0xFFFFFFFF
