"""Run the kernel in wasmtime. It has no imports, so a damaged file can reach nothing but the kernel's own memory."""

import atexit
import ctypes
import struct
import sys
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
_TYPES = (np.uint8, np.int32, np.float64, np.float32)
_GROWTH_RESERVE_BYTES = 64 << 20
_SMALL_GUARD_BYTES = 64 << 10


def require_built() -> None:
    """A checkout builds it when its source has changed."""
    if not building.is_current():
        if not find_spec("ziglang"):
            raise AvaportError(
                'The kernel of this copy of Avaport is not built; run "python build.py demo" in its folder.'
            )
        building.build()


@cache
def compiled() -> tuple["wasmtime.Engine", "wasmtime.Module"]:
    import wasmtime  # it takes a tenth of a second, which many commands need not spend

    require_built()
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
    engine = wasmtime.Engine(config)
    atexit.register(compiled.cache_clear)  # later, wasmtime could no longer free them, and would say so
    return engine, wasmtime.Module(engine, building.BINARY.read_bytes())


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
        self.version, self._store = version, wasmtime.Store(engine)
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
            words, count = fault["words"].tobytes().decode(), int(fault["count"][0])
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
        sizes = [array.size * (1 if array.dtype == np.uint8 else 8) for array in arrays.values()]
        total = sum(_HEADER.size + size + -size % 8 for size in sizes)
        if total >= 1 << 31:
            raise MemoryError
        at, memory = self._exports["inbox"](self._store, total) & 0xFFFFFFFF, self._memory()
        for (name, array), size in zip(arrays.items(), sizes, strict=True):
            kind = 0 if array.dtype == np.uint8 else 2
            _HEADER.pack_into(memory.data, at, name.encode(), kind, size)
            at += _HEADER.size
            memory[at : at + size].view(_TYPES[kind]).reshape(array.shape)[...] = array
            at += size + -size % 8

    def _read(self, at: int) -> Answer:
        memory, answer, at = self._memory(), {}, at & 0xFFFFFFFF
        while (header := _HEADER.unpack_from(memory.data, at))[0][0]:
            (name, kind, size), at = header, at + _HEADER.size
            values = memory[at : at + size].view(_TYPES[kind])
            answer[name.rstrip(b"\0").decode()] = values.astype(np.int64 if kind == 1 else values.dtype)
            at += size + -size % 8
        return answer
