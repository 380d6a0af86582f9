"""Who does a batch's work: Blenders on this machine, or on the workers of a Dask cluster."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from ...core import network, paths
from ...core.errors import AvaportError, Cancelled, sentence_for
from ...core.options import Settings
from ...core.report import Report
from ..worker import Worker

EXTRAS = "Batch item"
"""The findings under which a worker hands back what is no part of a report."""
THUMBNAIL_KEY = ""
"""Among those findings. Every other key is the path of a file that the source refers to."""
_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10
_BYTES_PER_MB = 2**20


@dataclass(frozen=True)
class Task:
    source: Path
    target: Path
    home: Path
    """The folder of results."""
    settings: Settings
    verify: bool
    timeout: float | None


@dataclass(frozen=True)
class Outcome:
    report: Report
    seconds: float = 0.0
    thumbnail: str = ""
    """A PNG in base 64."""
    needs: list[str] = field(default_factory=list)
    """The other files that the source refers to."""
    traceback: str = ""
    """Of a failure that nobody foresaw."""

    def shareable(self, folder: Path, target: Path) -> "Outcome":
        """With paths from the batch's two folders in place of whole ones, which tell of the user and the machine."""

        def plain(messages: list[str]) -> list[str]:
            return [paths.without_folders(message, (folder, target)) for message in messages]

        report = replace(
            self.report,
            files={_relative(name, target): size for name, size in self.report.files.items()},
            warnings=plain(self.report.warnings),
            failures=plain(self.report.failures),
        )
        return replace(self, report=report, needs=[_relative(name, folder) for name in self.needs])


def _relative(path: str, folder: Path) -> str:
    try:
        return Path(os.path.relpath(paths.plain_text(path), paths.plain_text(str(folder)))).as_posix()
    except ValueError:  # it is on another drive
        return path


class _Blenders:
    """Those of one batch in one process. They are reused from file to file."""

    def __init__(self, most_bytes: int = 0) -> None:
        """`most_bytes` is the memory that each may use, or 0 for no limit."""
        self._most_bytes = most_bytes
        self._is_stopping = False
        self._changed = threading.Condition()
        self._idle: list[Worker] = []
        self._busy_count = 0

    def run(self, task: Task) -> Outcome:
        arguments = {"source": task.source, "target": task.target, "home": task.home, "verify": task.verify}
        with self._borrowed_worker() as worker:
            began = time.monotonic()
            try:
                self._watch(worker)
                report = worker.run(
                    "batch.batch_item", task.settings, arguments, lambda _: self._watch(worker), task.timeout
                )
            except (AvaportError, OSError) as error:
                failed = Report(ok=False, failures=[sentence_for(error)])
                notes = getattr(error, "__notes__", ())
                return Outcome(failed, _seconds_since(began), traceback="".join(notes))
        extras = report.findings.pop(EXTRAS, {})
        thumbnail = extras.pop(THUMBNAIL_KEY, "")
        return Outcome(report, _seconds_since(began), thumbnail, needs=list(extras))

    @contextmanager
    def _borrowed_worker(self) -> Iterator[Worker]:
        with self._changed:
            worker = self._idle.pop() if self._idle else Worker()
            self._busy_count += 1
        try:
            yield worker
        finally:
            with self._changed:
                self._idle.append(worker)
                self._busy_count -= 1
                self._changed.notify_all()

    def _watch(self, worker: Worker) -> None:
        if self._is_stopping:
            raise Cancelled
        if self._most_bytes and worker.pid:
            import psutil  # it comes with Dask, which counts only its own process

            with suppress(psutil.Error):
                if psutil.Process(worker.pid).memory_info().rss > self._most_bytes:
                    most_mb = self._most_bytes / _BYTES_PER_MB
                    raise AvaportError(
                        f"It needs more than the {most_mb:.0f} MB that its Dask worker may use; "
                        "raise the worker's --memory-limit."
                    )

    def stop(self) -> None:
        with self._changed:
            self._is_stopping = True
            self._changed.wait_for(lambda: not self._busy_count)
            while self._idle:
                self._idle.pop().close()


def _seconds_since(began: float) -> float:
    return round(time.monotonic() - began, 2)


_by_batch: dict[str, _Blenders] = {}
"""In a Dask worker. A batch's entry stays, so that a task which starts late finds it stopped."""


def _run_on_cluster(batch: str, task: Task) -> Outcome | None:
    from distributed import get_worker

    most_bytes = get_worker().memory_manager.memory_limit or 0
    blenders = _by_batch.setdefault(batch, _Blenders(most_bytes))
    with suppress(Cancelled):
        return blenders.run(task)
    return None


def _stop_on_cluster(batch: str) -> None:
    _by_batch.setdefault(batch, _Blenders()).stop()


@dataclass(frozen=True)
class Pool:
    submit: Callable[[Task], Any]
    """Gives a future."""

    def work(self, tasks: dict[Path, Task]) -> Iterator[list[tuple[Path, Outcome]]]:
        """What has finished, several times a second."""
        done: SimpleQueue[Path] = SimpleQueue()
        futures = {name: self.submit(task) for name, task in tasks.items()}
        for name, future in futures.items():
            future.add_done_callback(lambda _, name=name: done.put(name))
        while futures:
            try:
                name = done.get(timeout=_POLL_SECONDS)
            except Empty:
                yield []
                continue
            try:
                outcome = futures.pop(name).result()
            except Exception as error:
                outcome = Outcome(Report(ok=False, failures=[f"Its worker failed ({error!r}); run the batch again."]))
            yield [(name, outcome)]


@contextmanager
def pool_for(count: int, scheduler: str | None) -> Iterator[Pool]:
    """For `count` files at a time. Where there is nothing to do, the scheduler is not asked."""
    chosen = _cluster(scheduler) if scheduler and count else _local(max(1, count))
    with chosen as pool:
        yield pool


@contextmanager
def _local(count: int) -> Iterator[Pool]:
    blenders = _Blenders()
    threads = ThreadPoolExecutor(count)
    try:
        yield Pool(lambda task: threads.submit(blenders.run, task))
    finally:
        blenders.stop()
        threads.shutdown(cancel_futures=True)


def client_of(address: str) -> Any:
    network.require_access("A scheduler")
    try:
        from distributed import Client
    except ImportError as error:
        raise AvaportError("A scheduler needs Dask: install Avaport with its [cluster] extra.") from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AvaportError(f'No Dask scheduler answers at "{address}"; start one, or check the address.') from error


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    """Dask gives the files of a worker that dies to another. It cannot stop a task, so the workers are told to."""
    client = client_of(address)
    batch = uuid.uuid4().hex
    with client:
        try:
            yield Pool(lambda task: client.submit(_run_on_cluster, batch, task, pure=False))
        finally:
            with suppress(OSError):  # the scheduler may be gone
                client.run(_stop_on_cluster, batch, on_error="ignore")
