"""Workers that take what waits in the store: in processes of this machine, or on a Dask cluster.

Each thread of the pool claims one entry at a time, has a worker process convert or render it, and records the outcome.
"""

import logging
import os
import shutil
import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..core.errors import Cancelled, sentence_for
from ..core.extras import has_extra
from ..core.options import Settings
from ..core.paths import without_folders
from ..core.steps import Status
from ..jobs.worker import Worker
from . import drafts
from .forecast import Forecast
from .store import Entry, Store

TIMEOUT_SECONDS = 600
MEMORY_BYTES = 4 * 2**30
_POLL_SECONDS = 0.2
_IDLE_SECONDS = 2
"""Between looks at an empty queue. A new entry does not wait for that, since it wakes a thread."""
_DATABASE_RETRY_SECONDS = 1
_SWEEP_SECONDS = 60
_MOST_LOCAL_WORKERS = 4
_FEWEST_CLUSTER_JOBS = 2

_log = logging.getLogger(__name__)
_spare_workers: list[Worker] = []
"""On a machine of a cluster: the processes that are between two jobs, with Blender and the voice loaded."""


class WorkerPool:
    def __init__(self, store: Store, cluster: Any = None) -> None:
        """`cluster` is a Dask client."""
        self.progress: dict[str, Status] = {}
        """By id, of the entries that are under way."""
        self._store = store
        self._cluster = cluster
        self._stopping = threading.Event()
        self._arrivals = threading.Semaphore(0)
        self._start_times: dict[str, float] = {}
        self._unwanted: set[str] = set()
        count = _thread_count(cluster)
        self._forecast = Forecast(count)
        self._threads = [threading.Thread(target=self._run_jobs, daemon=True) for _ in range(count)]
        self._threads.append(threading.Thread(target=self._sweep, daemon=True))
        store.recover()
        for thread in self._threads:
            thread.start()

    def wake(self) -> None:
        """Call it when an entry has been added."""
        self._arrivals.release()

    def discard(self, entry_id: str) -> None:
        """Delete a message in any state. A cluster cannot be interrupted, so there its job runs to the end first."""
        self._store.expire(entry_id)
        entry = self._store.get(entry_id)
        if entry and entry.state == "working" and not self._cluster:
            self._unwanted.add(entry_id)
        self._store.remove_expired()

    def seconds_left(self, entry_id: str, unfinished: list[Entry]) -> float:
        now = time.monotonic()
        elapsed = {started_id: now - start for started_id, start in self._start_times.copy().items()}
        return self._forecast.seconds_left(entry_id, unfinished, elapsed)

    def close(self) -> None:
        """What is under way goes back into the queue."""
        self._stopping.set()
        self._arrivals.release(len(self._threads))
        for thread in self._threads:
            thread.join()
        if self._cluster:
            with suppress(OSError, RuntimeError):  # a cluster that has gone has taken its processes with it
                self._cluster.run(_close_spare_workers)

    def _run_jobs(self) -> None:
        with Worker(is_sheltered=True) as worker:
            while not self._stopping.is_set():
                entry = self._persist(self._store.claim)
                if entry:
                    self._settle(entry, worker)
                else:
                    self._arrivals.acquire(timeout=_IDLE_SECONDS)

    def _sweep(self) -> None:
        while not self._stopping.is_set():
            self._persist(self._store.remove_expired)
            self._stopping.wait(_SWEEP_SECONDS)

    def _persist(self, use_store: Callable[[], Entry | None]) -> Entry | None:
        """Try until the database works again, as after a lock or a full disk, or until the service stops."""
        is_logged = False
        while True:
            try:
                return use_store()
            except sqlite3.Error as error:
                if not is_logged:
                    _log.warning("The library's database cannot be used (%s); work goes on when it can.", error)
                is_logged = True
            if self._stopping.wait(_DATABASE_RETRY_SECONDS):
                return None

    def _settle(self, entry: Entry, worker: Worker) -> None:
        """Do an entry's job, and record how it ended."""
        start = time.monotonic()
        self._start_times[entry.id] = start
        state, notes = self._outcome(entry, worker)
        if state == "ready":
            self._forecast.learn(entry, time.monotonic() - start)
        note = "\n".join(_note_for_users(note, entry) for note in notes)
        self._persist(lambda: self._store.finish(entry.id, state, note))
        self._persist(self._store.remove_expired)
        self.progress.pop(entry.id, None)
        self._start_times.pop(entry.id, None)
        self._unwanted.discard(entry.id)

    def _outcome(self, entry: Entry, worker: Worker) -> tuple[str, list[str]]:
        """Do an entry's job. Returns its next state, with its warnings or the reason why it failed."""
        try:
            return "ready", self._run_job(entry, worker)
        except Cancelled:
            return "queued", []
        except sqlite3.Error:  # no fault of this entry's
            self._stopping.wait(_DATABASE_RETRY_SECONDS)
            return "queued", []
        except Exception as error:
            shutil.rmtree(self._store.folder_of(entry.id), ignore_errors=True)
            return "failed", [sentence_for(error)]

    def _run_job(self, entry: Entry, worker: Worker) -> list[str]:
        """Returns the warnings."""

        def watch(status: Status) -> None:
            self.progress[entry.id] = status
            if self._stopping.is_set() or entry.id in self._unwanted:
                raise Cancelled

        arguments = _job_arguments(entry, self._store) | {"most_bytes": MEMORY_BYTES}
        if self._cluster:
            return _run_on_cluster(self._cluster, arguments, watch)
        return _run_in_process(worker, arguments, watch)


def _thread_count(cluster: Any) -> int:
    if cluster:
        cluster_threads: int = sum(cluster.nthreads().values())
        return max(_FEWEST_CLUSTER_JOBS, cluster_threads)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(_MOST_LOCAL_WORKERS, cores or 1)


def _job_arguments(entry: Entry, store: Store) -> dict[str, Any]:
    folder = store.folder_of(entry.id)
    if entry.kind == "message":
        draft = drafts.parse(entry.source)
        message = drafts.message_of(draft, store, can_speak=has_extra("speech"))
        return {"target": folder / "video.mp4", "message": message}
    if entry.is_upload:
        upload = folder / f"upload{entry.source}"
        return {"target": folder, "item": {"kind": entry.kind, "starter": "", "upload": upload}}
    return {"target": folder, "item": {"kind": entry.kind, "starter": entry.source, "upload": None}}


def _run_in_process(
    worker: Worker, arguments: dict[str, Any], watch: Callable[[Status], None] | None = None
) -> list[str]:
    """Returns the warnings. A stranger's file gets a fresh process that does nothing else, in place of the worker's."""
    is_upload = bool(arguments.get("item", {}).get("upload"))
    with Worker(is_sheltered=True) as fresh:
        chosen = fresh if is_upload else worker
        return chosen.run("service.chore", Settings(), arguments, watch, TIMEOUT_SECONDS).warnings


def _run_in_spare_process(arguments: dict[str, Any]) -> list[str]:
    """A cluster's side of a job."""
    try:
        worker = _spare_workers.pop()
    except IndexError:
        worker = Worker(is_sheltered=True)
    try:
        return _run_in_process(worker, arguments)
    finally:
        _spare_workers.append(worker)


def _close_spare_workers() -> None:
    while _spare_workers:
        _spare_workers.pop().close()


def _run_on_cluster(cluster: Any, arguments: dict[str, Any], watch: Callable[[Status], None]) -> list[str]:
    """Returns the warnings. A cluster tells no progress, but `watch` is still called, so that it can cancel."""
    future = cluster.submit(_run_in_spare_process, arguments, pure=False)
    while True:
        watch(Status("Rendering"))
        with suppress(TimeoutError):
            return list(future.result(_POLL_SECONDS))


def _note_for_users(note: str, entry: Entry) -> str:
    """Without the server's folders or the command line's flags, and with an upload under its own name."""
    note = without_folders(note).replace("\n", " ")
    note = note.replace("Raise --timeout.", "Make it shorter or simpler.")
    for stored_name in (f"upload{entry.source}", "upload"):
        note = note.replace(f'"{stored_name}"', f'"{entry.name}"')
    return note
