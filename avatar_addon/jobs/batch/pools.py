"""Who does a batch's work: Blenders on this machine, or on the workers of a Dask cluster."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from ...core.errors import AvaportError, Cancelled, sentence_for
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Status
from ..worker import Worker

EXTRAS = "Batch item"
"""The findings under which a worker hands back what is no part of a report."""
_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Task:
    source: Path
    target: Path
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


class _Workers(threading.local):
    """One Blender for each thread, reused from file to file."""

    def __init__(self, every: list[Worker]) -> None:
        self.worker = Worker()
        every.append(self.worker)


_on_cluster = _Workers([])


def run_task(task: Task, worker: Worker | None = None, watch: Callable[[Status], None] | None = None) -> Outcome:
    began, arguments = time.monotonic(), {"source": task.source, "target": task.target, "verify": task.verify}
    try:
        report = (worker or _on_cluster.worker).run("batch.batch_item", task.settings, arguments, watch, task.timeout)
    except (AvaportError, OSError) as error:
        failed = Report(ok=False, failures=[sentence_for(error)])
        return Outcome(failed, round(time.monotonic() - began, 2), traceback="".join(getattr(error, "__notes__", ())))
    extras = report.findings.pop(EXTRAS, {})
    return Outcome(report, round(time.monotonic() - began, 2), extras.pop("", ""), list(extras))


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
    with _cluster(scheduler) if scheduler and count else _local(max(1, count)) as pool:
        yield pool


@contextmanager
def _local(count: int) -> Iterator[Pool]:
    every: list[Worker] = []
    workers, stopping, threads = _Workers(every), threading.Event(), ThreadPoolExecutor(count)

    def watch(_status: Status) -> None:
        if stopping.is_set():
            raise Cancelled

    try:
        yield Pool(lambda task: threads.submit(lambda: run_task(task, workers.worker, watch)))
    finally:
        stopping.set()
        threads.shutdown(cancel_futures=True)
        for worker in every:
            worker.close()


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    """Dask gives the files of a worker that dies to another."""
    try:
        from distributed import Client
    except ImportError as error:
        raise AvaportError("A scheduler needs Dask: install Avaport with its [cluster] extra.") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AvaportError(f'No Dask scheduler answers at "{address}"; start one, or check the address.') from error
    with client:
        yield Pool(lambda task: client.submit(run_task, task, pure=False))
