"""Long jobs are generators, so that one body serves scripts and a window that must stay alive.

A job yields `Status` between short spells of work that may touch Blender, and `Offload` for array work that
may run on another thread.
"""

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from .errors import Cancelled

T = TypeVar("T")
Progress: TypeAlias = Callable[[float], None]
"""Told how much of a task is done, from 0 to 1. It may raise `Cancelled`."""


@dataclass(frozen=True)
class Status:
    label: str
    done: float = 0.0
    announce: bool = False
    """The label is news in itself, and is shown also where progress is not."""


@dataclass(frozen=True)
class Offload:
    label: str
    work: Callable[[Progress], Any]


Steps: TypeAlias = Generator[Status | Offload, Any, T]


def unwatched(_done: float) -> None:
    """Progress that nobody follows."""


def part(progress: Progress, start: float, end: float) -> Progress:
    return lambda done: progress(start + (end - start) * done)


def offload(label: str, work: Callable[[Progress], T]) -> Steps[T]:
    result: T = yield Offload(label, work)
    return result


@contextmanager
def beside(work: Callable[[Progress], T]) -> Iterator[Future[T]]:
    """On another thread. If the block is left early, the work stops when it next tells its progress."""
    is_over = threading.Event()

    def progress(_done: float) -> None:
        if is_over.is_set():
            raise Cancelled

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(work, progress)
        finally:
            is_over.set()


def run(steps: Steps[T], watch: Callable[[Status], None] | None = None) -> T:
    """Do a whole job now, on this thread."""
    tell = watch or (lambda _status: None)
    with closing(steps):
        try:
            step = next(steps)
            while True:
                if isinstance(step, Status):
                    tell(step)
                    step = next(steps)
                    continue
                label = step.label
                tell(Status(label))
                try:
                    result = step.work(lambda done: tell(Status(label, done)))  # noqa: B023 - called at once
                except Exception as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(result)
        except StopIteration as end:
            return end.value
