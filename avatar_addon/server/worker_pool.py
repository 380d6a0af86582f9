"""Workers that take what waits in the store: in processes of this machine, or on a Dask cluster.

Each thread of the pool claims one entry at a time, has a worker process convert or render it, and records the outcome.
"""

import os
import shutil
import threading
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
from .store import Entry, Store

TIMEOUT_SECONDS = 600
_POLL_SECONDS = 0.2
_MOST_LOCAL_WORKERS = 4
_FEWEST_CLUSTER_JOBS = 2


class WorkerPool:
    def __init__(self, store: Store, cluster: Any = None) -> None:
        """`cluster` is a Dask client."""
        self.progress: dict[str, Status] = {}
        """By id, of the entries that are under way."""
        self._store = store
        self._cluster = cluster
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._run_jobs, daemon=True) for _ in range(_thread_count(cluster))]
        store.recover()
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """What is under way goes back into the queue."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _run_jobs(self) -> None:
        with Worker(is_sheltered=True) as worker:
            while not self._stopping.is_set():
                entry = self._store.claim()
                if entry:
                    self._settle(entry, worker)
                else:
                    self._stopping.wait(_POLL_SECONDS)

    def _settle(self, entry: Entry, worker: Worker) -> None:
        """Do an entry's job, and record how it ended."""
        try:
            note = " ".join(self._run_job(entry, worker))
            state = "ready"
        except Cancelled:
            note = ""
            state = "queued"
        except Exception as error:
            note = sentence_for(error)
            state = "failed"
            shutil.rmtree(self._store.folder_of(entry.id), ignore_errors=True)
        self._store.finish(entry.id, state, _note_for_users(note, entry))
        self.progress.pop(entry.id, None)

    def _run_job(self, entry: Entry, worker: Worker) -> list[str]:
        """Returns the warnings."""

        def watch(status: Status) -> None:
            self.progress[entry.id] = status
            if self._stopping.is_set():
                raise Cancelled

        arguments = _job_arguments(entry, self._store)
        if self._cluster:
            return _run_on_cluster(self._cluster, arguments, watch)
        if entry.is_upload:  # a stranger's file gets a process that does nothing else
            return _run_in_process(arguments, watch)
        return _run_in_process(arguments, watch, worker)


def _thread_count(cluster: Any) -> int:
    if cluster:
        cluster_threads: int = sum(cluster.nthreads().values())
        return max(_FEWEST_CLUSTER_JOBS, cluster_threads)
    return min(_MOST_LOCAL_WORKERS, os.cpu_count() or 1)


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
    arguments: dict[str, Any], watch: Callable[[Status], None] | None = None, worker: Worker | None = None
) -> list[str]:
    """In the worker's process, or else in a fresh one. Returns the warnings."""
    with Worker(is_sheltered=True) as fresh:
        report = (worker or fresh).run("service.chore", Settings(), arguments, watch, TIMEOUT_SECONDS)
        return report.warnings


def _run_on_cluster(cluster: Any, arguments: dict[str, Any], watch: Callable[[Status], None]) -> list[str]:
    """Returns the warnings. A cluster tells no progress, but `watch` is still called, so that it can cancel."""
    future = cluster.submit(_run_in_process, arguments, pure=False)
    while True:
        watch(Status("Rendering"))
        with suppress(TimeoutError):
            return list(future.result(_POLL_SECONDS))


def _note_for_users(note: str, entry: Entry) -> str:
    """Without the server's folders or the command line's flags, and with an upload under its own name."""
    note = without_folders(note)
    note = note.replace(" Raise --timeout.", "")
    for stored_name in (f"upload{entry.source}", "upload"):
        note = note.replace(f'"{stored_name}"', f'"{entry.name}"')
    return note
