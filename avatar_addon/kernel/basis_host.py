"""Run Basis Universal's WebAssembly build in wasmtime, in place of the JavaScript that it was made for.

It is bound with Emscripten's embind. At its start it announces each function, constructor and method, with an invoker
in its table. It sees byte arrays as handles, of which it only asks the length and calls `set`. Its other imports, such
as those for files, do nothing, so a damaged image can reach nothing but the instance's own memory.
"""

import atexit
import json
import struct
import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.errors import AvaportError, DamagedFileError
from . import gathering, host

if TYPE_CHECKING:
    import wasmtime

_PAGE_BYTES = 1 << 16
_ADDRESS_MASK = 0xFFFFFFFF
"""Wasmtime gives an address as a signed number."""
_RESERVED_HANDLES = 10
"""Emscripten keeps them for constants such as `undefined`."""
_LONGEST_NAME_BYTES = 128
_METHOD_CALL = 1
"""As a kind of invoker. The only other kind in use converts a value."""
_FAILING_IMPORTS = ("abort_js", "cxa_throw", "emscripten_throw_longjmp", "invoke_")

_LOADING = threading.Lock()
_RUNNING: ContextVar["Basis"] = ContextVar("running")
"""The imports are defined once for all threads. This tells them whose call they serve."""


class _Binding(NamedTuple):
    invoker: int
    """A place in the table."""
    target: int
    """Its first argument."""


class _Span(NamedTuple):
    """Of the instance's memory, in bytes."""

    size: int
    start: int


@cache
def _compiled() -> tuple["wasmtime.Linker", "wasmtime.Module"]:
    import wasmtime

    if not gathering.BINARY.exists():
        raise AvaportError(
            'This copy of Avaport lacks the coder for KTX2; install npm, and run "python build.py demo" in its folder.'
        )
    engine = host.engine()
    module = wasmtime.Module(engine, gathering.BINARY.read_bytes())
    names = json.loads(gathering.IMPORT_NAMES.read_text("ascii"))
    linker = wasmtime.Linker(engine)
    for wanted in module.imports:
        kind = wanted.type
        assert wanted.name and isinstance(kind, wasmtime.FuncType)
        linker.define_func(wanted.module, wanted.name, kind, _import_for(names[wanted.name], kind))
    atexit.register(_compiled.cache_clear)  # later, wasmtime could no longer free them, and would say so
    return linker, module


def _import_for(name: str, kind: "wasmtime.FuncType") -> Callable[..., Any]:
    method = getattr(Basis, f"_{name}", None)
    if method:
        return lambda *arguments: method(_RUNNING.get(), *arguments)
    if name.startswith(_FAILING_IMPORTS):
        return _fail
    zeros = [0.0 if str(result) == "f64" else 0 for result in kind.results]
    return lambda *_: zeros[0] if zeros else None


def _fail(*_: int) -> None:
    raise DamagedFileError("it is damaged")


class Basis:
    """One instance, for one thread and one image. Its objects are freed with it, and it is of no use after a fault."""

    def __init__(self) -> None:
        import wasmtime

        with _LOADING:
            linker, module = _compiled()
        self._store = wasmtime.Store(linker.engine)
        self._bindings: dict[tuple[int, str], _Binding] = {}
        """By the class's number, or 0, and the name. A constructor has none."""
        self._classes: dict[str, int] = {}
        self._view_types: set[int] = set()
        self._values: list[Any] = [None] * _RESERVED_HANDLES
        """By their handles."""
        self._invokers: list[tuple[int, int]] = []
        """The kind of each, and the type of its one argument."""
        exports = list(linker.instantiate(self._store, module).exports(self._store).values())
        self._memory = next(each for each in exports if isinstance(each, wasmtime.Memory))
        self._table = next(each for each in exports if isinstance(each, wasmtime.Table))
        run_constructors = next(each for each in exports if isinstance(each, wasmtime.Func))
        self._run(run_constructors)
        self._call(0, "initializeBasis")

    def new(self, class_name: str, *arguments: Any) -> Callable[..., Any]:
        """Returns the object, as a function from a method's name and arguments to its result.

        Arguments are numbers, bytes, or a bytearray that is to be filled.
        """
        kind = self._classes[class_name]
        address = self._call(kind, "", *arguments)
        return lambda method, *given: self._call(kind, method, address, *given)

    def _call(self, kind: int, name: str, *arguments: Any) -> Any:
        invoker, target = self._bindings[kind, name]
        wired = [self._handle(each) if isinstance(each, bytes | bytearray) else each for each in arguments]
        return self._run(self._table.get(self._store, invoker), target, *wired)

    def _run(self, function: Any, *arguments: Any) -> Any:
        import wasmtime

        token = _RUNNING.set(self)
        try:
            return function(self._store, *arguments)
        except wasmtime.Trap as trap:
            raise DamagedFileError("it is damaged") from trap
        finally:
            _RUNNING.reset(token)

    def _handle(self, value: Any) -> int:
        self._values.append(value)
        return len(self._values) - 1

    def _read(self, start: int, size: int) -> bytearray:
        start &= _ADDRESS_MASK
        return self._memory.read(self._store, start, start + size)

    def _text(self, start: int) -> str:
        return self._read(start, _LONGEST_NAME_BYTES).partition(b"\0")[0].decode()

    def _word(self, start: int) -> int:
        return int.from_bytes(self._read(start, 4), "little")

    def _argument(self, kind: int, start: int) -> Any:
        """A span of memory, or the value of a handle."""
        if kind in self._view_types:
            return _Span(*struct.unpack("<II", self._read(start, 8)))
        return self._values[self._word(start)]

    def _copy(self, source: Any, target: Any) -> None:
        """A typed array's `set`, into or out of the memory."""
        if isinstance(target, _Span):
            self._memory.write(self._store, source, target.start)
        else:
            target[: source.size] = self._read(source.start, source.size)

    # The imports, by Emscripten's names and with its arguments.

    def _embind_register_function(self, name: int, *rest: int) -> None:
        _count, _types, _signature, invoker, function, *_ = rest
        self._bindings[0, self._text(name)] = _Binding(invoker, function)

    def _embind_register_class(self, kind: int, *rest: int) -> None:
        *_, name, _destructor_signature, _destructor = rest
        self._classes[self._text(name)] = kind

    def _embind_register_class_constructor(self, kind: int, *rest: int) -> None:
        *_, invoker, constructor = rest
        self._bindings[kind, ""] = _Binding(invoker, constructor)

    def _embind_register_class_function(self, kind: int, name: int, *rest: int) -> None:
        _count, _types, _signature, invoker, method, *_ = rest
        self._bindings[kind, self._text(name)] = _Binding(invoker, method)

    def _embind_register_memory_view(self, kind: int, *_: int) -> None:
        self._view_types.add(kind)

    def _emval_new_cstring(self, text: int) -> int:
        return self._handle(self._text(text))

    def _emval_get_property(self, owner: int, name: int) -> int:
        assert self._values[name] in {"length", "byteLength"}
        return self._handle(len(self._values[owner]))

    def _emval_create_invoker(self, _count: int, types: int, invoker_kind: int) -> int:
        """`types` lists that of the result, and then that of the argument."""
        self._invokers.append((invoker_kind, self._word(types + 4)))
        return len(self._invokers) - 1

    def _emval_invoke(self, invoker: int, owner: int, _method: int, _destructors: int, arguments: int) -> float:
        invoker_kind, argument_type = self._invokers[invoker]
        value = self._argument(argument_type, arguments)
        if invoker_kind == _METHOD_CALL:
            self._copy(value, self._values[owner])
            return 0.0
        return float(self._handle(value) if isinstance(value, _Span) else value)

    def _emscripten_resize_heap(self, wanted_bytes: int) -> int:
        import wasmtime

        missing_bytes = (wanted_bytes & _ADDRESS_MASK) - self._memory.data_len(self._store)
        try:
            self._memory.grow(self._store, -(-missing_bytes // _PAGE_BYTES))
        except wasmtime.WasmtimeError as error:
            raise MemoryError from error
        return True
