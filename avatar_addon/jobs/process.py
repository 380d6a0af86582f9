"""Begin and end a process of our own: the command line's, or a worker's."""

import gc
import os
import shutil
import signal
import sys
from pathlib import Path
from typing import NoReturn


def begin() -> None:
    """Every request to stop then unwinds the job, which removes its drafts. `nohup` is respected."""
    gc.set_threshold(100_000)  # jobs make many small objects, and few cycles
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def end(code: int) -> NoReturn:
    """At once, since Blender's module can crash while Python shuts down. So its own folder is ours to remove."""
    folder = Path(getattr(getattr(sys.modules.get("bpy"), "app", None), "tempdir", ""))
    if folder.name.startswith("blender_"):
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(code)
