"""Begin, stop and end a process of our own: the command line's, or a worker's.

Python acts on a signal only between its own instructions, so a job that is inside Blender, an image coder or the kernel
would go on for as long as that takes. An exception that is raised inside Blender is also lost, or crashes it. So a
thread waits for signals, removes what the job has left lying, and ends the process at once.
"""

import gc
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from ..core import drafts

INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # jobs make many small objects, and few cycles
_REMOVAL_ATTEMPTS = 3  # the job's thread may still be adding files

_ending = threading.Lock()
_is_unwinding = threading.Event()
_unwound = threading.Event()
_farewells: list[Callable[[], None]] = []
_temporary_folders: list[Path] = []


def begin() -> None:
    """Every request to stop then ends the process, and leaves no file behind. `nohup` is respected."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    alarm, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach())
    for number in _stop_signals():
        signal.signal(number, _unwind)
    with suppress(OSError):  # a job that needs one will say so
        _temporary_folders.append(Path(tempfile.mkdtemp(prefix="avaport-")))
        os.environ.update(temporary_variables(_temporary_folders[0]))
        tempfile.tempdir = None
    threading.Thread(target=_watch, args=(alarm,), daemon=True).start()


def temporary_variables(folder: Path) -> dict[str, str]:
    """They send the temporary files of Python and of Blender to this folder, on every system."""
    return dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder))


@contextmanager
def last_words(say: Callable[[], None]) -> Iterator[None]:
    """`say` is called if the process is stopped meanwhile."""
    _farewells.append(say)
    try:
        yield
    finally:
        _farewells.remove(say)


@contextmanager
def unwinding() -> Iterator[None]:
    """Meanwhile a request to stop raises KeyboardInterrupt. For a job that waits for others, and must tell them."""
    _is_unwinding.set()
    try:
        yield
    finally:
        _is_unwinding.clear()


def stop() -> NoReturn:
    """From any thread."""
    _ending.acquire()
    try:
        drafts.abandon_all()
        for say in _farewells:
            say()
    finally:
        _exit(INTERRUPTED)


def end(code: int) -> NoReturn:
    _ending.acquire()
    _exit(code)


def _stop_signals() -> list[int]:
    if sys.platform == "win32":
        return [signal.SIGINT, signal.SIGTERM, signal.SIGBREAK]
    is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM] if is_under_nohup else [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def _unwind(_number: int, _frame: object) -> None:
    if _is_unwinding.is_set():
        _unwound.set()
        raise KeyboardInterrupt


def _watch(alarm: socket.socket) -> None:
    alarm.recv(1)
    if _is_unwinding.is_set() or _unwound.is_set():
        alarm.recv(1)  # the job sees to the first request itself
    stop()


def _exit(code: int) -> NoReturn:
    """At once, since Blender's module can crash while Python shuts down. So its own folder is ours to remove."""
    folders = list(_temporary_folders)
    app = getattr(sys.modules.get("bpy"), "app", None)
    blenders_folder = Path(getattr(app, "tempdir", ""))
    if blenders_folder.name.startswith("blender_"):
        folders.append(blenders_folder)
    for _attempt in range(_REMOVAL_ATTEMPTS):
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
    os._exit(code)
