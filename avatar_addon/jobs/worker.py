"""Run jobs in another Blender, so that a crash or a hang costs one job and this one's scene is left alone.

Requests and replies are lines of JSON on the child's standard input and output.
"""

import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from ..core import errors, network, steps
from ..core.errors import AvaportError
from ..core.options import Settings
from ..core.report import Report
from ..core.steps import Status
from . import catalogue, process

_MARK = "avaport>"
"""Tells a reply from what Blender prints."""
_PATH_KEY = "$path"
"""In a request, a path is a table with this one key."""
_START = (
    "import importlib, json, os, sys; name, *folders = json.loads(os.environ['AVAPORT_WORKER']); "
    "sys.path.insert(0, folders[0]); sys.path.extend(folders[1:]); "
    "importlib.import_module(name + '.jobs.{module}').serve()"
)
_POLL_SECONDS = 0.1
_SECONDS_TO_TIDY_UP = 1
_OWN_GROUP_ON_WINDOWS = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
_STDIN = 0
_STDOUT = 1
_STDERR = 2


class Worker:
    """Starts its process when it is first needed, and again after that has died."""

    def __init__(self, *, is_sheltered: bool = False) -> None:
        """A sheltered one does not get the terminal's Ctrl+C, so that this is not taken for a crash."""
        self._is_sheltered = is_sheltered
        self._process: subprocess.Popen[str] | None = None
        self._replies: queue.Queue[dict[str, Any] | None] = queue.Queue()
        self._temporary = ""
        self.peak_bytes = 0
        """The most memory that the process has used so far, where the system tells."""

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def run(
        self,
        job: str,
        settings: Settings,
        arguments: dict[str, Any],
        watch: Callable[[Status], None] | None = None,
        timeout: float | None = None,
    ) -> Report:
        """`watch` is called several times a second, and may raise to stop the job."""
        request = {"job": job, "settings": asdict(settings), "arguments": arguments, "folder": str(Path.cwd())}
        try:
            self._send(json.dumps(request, default=_path_as_table))
            reply = self._wait(watch, timeout)
        except BaseException:
            self.close()
            raise
        self.peak_bytes = reply["peak_bytes"]
        if "error" in reply:
            raise _error_in(reply)
        return Report.from_dict(reply["report"])

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def _send(self, line: str) -> None:
        if not self._process or self._process.poll() is not None:
            self._restart()
        assert self._process and self._process.stdin
        try:
            print(line, file=self._process.stdin, flush=True)
        except OSError as error:
            raise AvaportError("A second Blender could not be started; check the installation.") from error

    def _restart(self) -> None:
        self.close()
        self._temporary = tempfile.mkdtemp(prefix="avaport-")  # a Blender that is killed cannot tidy up
        self._process = launch("worker", self._temporary, self._is_sheltered)
        self._replies = queue.Queue()
        threading.Thread(target=_listen, args=(self._process.stdout, self._replies), daemon=True).start()

    def _wait(self, watch: Callable[[Status], None] | None, timeout: float | None) -> dict[str, Any]:
        status = Status("Starting")
        began = time.monotonic()
        while timeout is None or time.monotonic() - began < timeout:
            if watch:
                watch(status)
            try:
                reply = self._replies.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if reply is None:
                raise AvaportError(
                    f"Blender crashed at this step: {status.label}. The file may be damaged; save it again."
                )
            if "status" not in reply:
                return reply
            status = Status(*reply["status"])
        raise AvaportError(
            f"It took over {timeout:g} seconds, and was stopped at this step: {status.label}. Raise --timeout."
        )

    def close(self) -> None:
        child = self._process
        if not child:
            return
        self._process = None
        if child.stdin:
            with suppress(OSError):  # the end of its input stops it on every system, which no signal does
                child.stdin.close()
        try:
            child.wait(_SECONDS_TO_TIDY_UP)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
        shutil.rmtree(self._temporary, ignore_errors=True)


def _path_as_table(path: os.PathLike[str]) -> dict[str, str]:
    return {_PATH_KEY: os.fspath(path)}


def _table_or_path(table: dict[str, Any]) -> dict[str, Any] | Path:
    return Path(table[_PATH_KEY]) if _PATH_KEY in table else table


def _error_in(reply: dict[str, Any]) -> Exception:
    """Of the kind that the child raised, if that is one of ours."""
    kind: type[Exception] = getattr(errors, reply["kind"], AvaportError)
    error = kind(reply["error"])
    if reply["traceback"]:
        error.add_note(reply["traceback"])
    return error


def launch(module: str, temporary: str, is_sheltered: bool = False) -> "subprocess.Popen[str]":
    """Another Blender, which calls `serve` in a module of this package."""
    package = Path(__file__).parents[1]
    import_folders = [str(package.parent), *filter(None, sys.path)]  # ours, and those where the wheels are
    variables = {
        "AVAPORT_WORKER": json.dumps([package.name, *import_folders]),
        "OPENBLAS_NUM_THREADS": "1",
        **process.temporary_variables(Path(temporary)),
    }
    return subprocess.Popen(
        [*_python_command(), _START.format(module=module)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="ascii",
        start_new_session=is_sheltered,
        creationflags=_OWN_GROUP_ON_WINDOWS if is_sheltered else 0,
        errors="replace",
        env=os.environ | variables,
    )


def _python_command() -> list[str]:
    """It runs the code that follows it: in Blender if this is Blender, and else in this Python."""
    app = getattr(sys.modules.get("bpy"), "app", None)
    blender = getattr(app, "binary_path", "")
    if not blender:
        return [sys.executable, "-c"]
    access = "--online-mode" if network.is_allowed() else "--offline-mode"
    return [blender, "--background", "--factory-startup", access, "--python-expr"]


def _listen(output: IO[str], replies: "queue.Queue[dict[str, Any] | None]") -> None:
    """None follows the last reply. A line without its end was cut off by a crash."""
    with output:
        for line in output:
            if _MARK in line and line.endswith("\n"):
                replies.put(json.loads(line.partition(_MARK)[2]))
    replies.put(None)


def serve() -> None:
    """The child's side. It ends when its input closes, so it does not outlive its parent."""
    replies = os.fdopen(os.dup(_STDOUT), "w", encoding="ascii")
    os.dup2(_STDERR, _STDOUT)  # so that nothing which a job prints gets among the replies
    process.begin()
    last_status_time = 0.0

    def reply(**values: Any) -> None:
        print(_MARK + json.dumps(values), file=replies, flush=True)

    def watch(status: Status) -> None:
        """The start of each stage is passed on, and its progress no more often than the parent looks."""
        nonlocal last_status_time
        if not status.done or time.monotonic() - last_status_time > _POLL_SECONDS:
            last_status_time = time.monotonic()
            reply(status=[status.label, status.done])

    requests = _requests()
    try:
        while True:
            result = _attempt(requests.get(), watch)
            reply(**result, peak_bytes=_peak_bytes())
    finally:
        process.stop()


def _requests() -> "queue.SimpleQueue[dict[str, Any]]":
    """They are read on a thread, which stops the process when they end, also in the middle of a job."""
    requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    # On Windows, loading a library hangs while a thread waits on the standard input itself.
    lines = os.fdopen(os.dup(_STDIN), encoding="ascii")
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), _STDIN)

    def read() -> None:
        try:
            for line in lines:
                requests.put(json.loads(line, object_hook=_table_or_path))
        finally:
            process.stop()

    threading.Thread(target=read, daemon=True).start()
    return requests


def _attempt(request: dict[str, Any], watch: Callable[[Status], None]) -> dict[str, Any]:
    report = Report()
    try:
        os.chdir(request["folder"])
        settings = Settings.from_options(request["settings"])
        job = catalogue.start(request["job"], report, settings, request["arguments"])
        steps.run(job, watch)
    except Exception as error:
        trace = "" if isinstance(error, AvaportError) else traceback.format_exc()
        return {"error": errors.sentence_for(error), "kind": type(error).__name__, "traceback": trace}
    return {"report": report.as_dict()}


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit
