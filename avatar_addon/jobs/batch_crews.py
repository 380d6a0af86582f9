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

from ..model.errors import AvaportError, Cancelled, sentence_for
from ..model.report import Report
from ..model.settings import Settings
from ..model.steps import Status
from .worker import Worker

EXTRAS = "Batch item"
"""The findings under which a worker hands back what is no part of a report."""
_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Order:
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


class _Workers(threading.local):
    """One Blender for each thread, reused from file to file."""

    def __init__(self, every: list[Worker]) -> None:
        self.own = Worker()
        every.append(self.own)


_on_cluster = _Workers([])


def carry_out(order: Order, worker: Worker | None = None, watch: Callable[[Status], None] | None = None) -> Outcome:
    began, arguments = time.monotonic(), {"source": order.source, "target": order.target, "verify": order.verify}
    try:
        report = (worker or _on_cluster.own).run("batch_item", order.settings, arguments, watch, order.timeout)
    except (AvaportError, OSError) as error:
        report = Report(ok=False, failures=[sentence_for(error)])
    extras = report.findings.pop(EXTRAS, {})
    return Outcome(report, round(time.monotonic() - began, 2), extras.pop("", ""), list(extras))


@dataclass(frozen=True)
class Crew:
    submit: Callable[[Order], Any]
    """Gives a future."""

    def work(self, orders: dict[Path, Order]) -> Iterator[list[tuple[Path, Outcome]]]:
        """What has finished, several times a second."""
        done: SimpleQueue[Path] = SimpleQueue()
        futures = {name: self.submit(order) for name, order in orders.items()}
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
def crew_for(count: int, scheduler: str | None) -> Iterator[Crew]:
    with _cluster(scheduler) if scheduler and count else _local(max(1, count)) as crew:
        yield crew


@contextmanager
def _local(count: int) -> Iterator[Crew]:
    every: list[Worker] = []
    workers, stopping, pool = _Workers(every), threading.Event(), ThreadPoolExecutor(count)

    def watch(_status: Status) -> None:
        if stopping.is_set():
            raise Cancelled

    try:
        yield Crew(lambda order: pool.submit(lambda: carry_out(order, workers.own, watch)))
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
        for worker in every:
            worker.close()


@contextmanager
def _cluster(address: str) -> Iterator[Crew]:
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
        yield Crew(lambda order: client.submit(carry_out, order, pure=False))
