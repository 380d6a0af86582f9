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
_PATH = "$path"
_START = (
    "import importlib, json, os, sys; name, *folders = json.loads(os.environ['AVAPORT_WORKER']); "
    "sys.path.insert(0, folders[0]); sys.path.extend(folders[1:]); "
    "importlib.import_module(name + '.jobs.{module}').serve()"
)
_POLL_SECONDS = 0.1
_SECONDS_TO_TIDY_UP = 1
_OWN_GROUP_ON_WINDOWS = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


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
            self._send(json.dumps(request, default=lambda path: {_PATH: os.fspath(path)}))
            reply = self._wait(watch, timeout)
        except BaseException:
            self.close()
            raise
        self.peak_bytes = reply["peak_bytes"]
        if "error" in reply:
            failure = getattr(errors, reply["kind"], AvaportError)(reply["error"])
            if reply["traceback"]:
                failure.add_note(reply["traceback"])
            raise failure
        return Report.from_dict(reply["report"])

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def _send(self, line: str) -> None:
        if not self._process or self._process.poll() is not None:
            self.close()
            self._temporary = tempfile.mkdtemp(prefix="avaport-")  # a Blender that is killed cannot tidy up
            self._process, self._replies = launch("worker", self._temporary, self._is_sheltered), queue.Queue()
            threading.Thread(target=_listen, args=(self._process.stdout, self._replies), daemon=True).start()
        assert self._process.stdin
        try:
            print(line, file=self._process.stdin, flush=True)
        except OSError as error:
            raise AvaportError("A second Blender could not be started; check the installation.") from error

    def _wait(self, watch: Callable[[Status], None] | None, timeout: float | None) -> dict[str, Any]:
        status, began = Status("Starting"), time.monotonic()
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
        if child := self._process:
            self._process = None
            with suppress(OSError):  # the end of its input stops it on every system, which no signal does
                child.stdin and child.stdin.close()
            try:
                child.wait(_SECONDS_TO_TIDY_UP)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
            shutil.rmtree(self._temporary, ignore_errors=True)


def launch(module: str, temporary: str, is_sheltered: bool = False) -> "subprocess.Popen[str]":
    """Another Blender, which calls `serve` in a module of this package."""
    package = Path(__file__).parents[1]
    blender = getattr(getattr(sys.modules.get("bpy"), "app", None), "binary_path", "")
    command = [sys.executable, "-c"]
    if blender:
        access = "--online-mode" if network.is_allowed() else "--offline-mode"
        command = [blender, "--background", "--factory-startup", access, "--python-expr"]
    where = json.dumps([package.name, str(package.parent), *filter(None, sys.path)])  # where the wheels are
    variables = {"AVAPORT_WORKER": where, "OPENBLAS_NUM_THREADS": "1", **process.temporary_variables(Path(temporary))}
    return subprocess.Popen(
        [*command, _START.format(module=module)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="ascii",
        start_new_session=is_sheltered,
        creationflags=_OWN_GROUP_ON_WINDOWS if is_sheltered else 0,
        errors="replace",
        env=os.environ | variables,
    )


def _listen(output: IO[str], replies: "queue.Queue[dict[str, Any] | None]") -> None:
    with output:
        for line in output:
            if _MARK in line and line.endswith("\n"):
                replies.put(json.loads(line.partition(_MARK)[2]))
    replies.put(None)


def serve() -> None:
    """The child's side. It ends when its input closes, so it does not outlive its parent."""
    replies, told = os.fdopen(os.dup(1), "w", encoding="ascii"), [0.0]
    os.dup2(2, 1)
    process.begin()

    def reply(**values: Any) -> None:
        print(_MARK + json.dumps(values), file=replies, flush=True)

    def watch(status: Status) -> None:
        if not status.done or time.monotonic() - told[0] > _POLL_SECONDS:
            told[0] = time.monotonic()
            reply(status=[status.label, status.done])

    requests = _requests()
    try:
        while True:
            reply(**_attempt(requests.get(), watch), peak_bytes=_peak_bytes())
    finally:
        process.stop()


def _requests() -> "queue.SimpleQueue[dict[str, Any]]":
    """They are read on a thread, which stops the process when they end, also in the middle of a job."""
    requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    # On Windows, loading a library hangs while a thread waits on the standard input itself.
    lines = os.fdopen(os.dup(0), encoding="ascii")
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)

    def with_paths(table: dict[str, Any]) -> Any:
        return Path(table[_PATH]) if _PATH in table else table

    def read() -> None:
        try:
            for line in lines:
                requests.put(json.loads(line, object_hook=with_paths))
        finally:
            process.stop()

    threading.Thread(target=read, daemon=True).start()
    return requests


def _attempt(request: dict[str, Any], watch: Callable[[Status], None]) -> dict[str, Any]:
    report = Report()
    try:
        os.chdir(request["folder"])
        steps.run(
            catalogue.start(request["job"], report, Settings.from_options(request["settings"]), request["arguments"]),
            watch,
        )
    except Exception as error:
        trace = "" if isinstance(error, AvaportError) else traceback.format_exc()
        return {"error": errors.sentence_for(error), "kind": type(error).__name__, "traceback": trace}
    return {"report": report.as_dict()}


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
