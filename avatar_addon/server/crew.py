"""Workers that take what waits in the store: in processes of this machine, or on a Dask cluster."""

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
_POLL_SECONDS, _MOST_LOCAL = 0.2, 4


def _work(
    arguments: dict[str, Any], watch: Callable[[Status], None] | None = None, kept: Worker | None = None
) -> list[str]:
    """Returns the warnings."""
    with Worker(is_sheltered=True) as fresh:
        return (kept or fresh).run("service.chore", Settings(), arguments, watch, TIMEOUT_SECONDS).warnings


class Crew:
    def __init__(self, store: Store, cluster: Any = None) -> None:
        """`cluster` is a Dask client."""
        self._store, self._cluster, self._stopping = store, cluster, threading.Event()
        self.progress: dict[str, Status] = {}
        count = max(2, sum(cluster.nthreads().values())) if cluster else min(_MOST_LOCAL, os.cpu_count() or 1)
        self._threads = [threading.Thread(target=self._toil, daemon=True) for _ in range(count)]
        store.recover()
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _toil(self) -> None:
        with Worker(is_sheltered=True) as worker:
            while not self._stopping.is_set():
                if not (entry := self._store.claim()):
                    self._stopping.wait(_POLL_SECONDS)
                    continue
                try:
                    state, note = "ready", " ".join(self._do(entry, worker))
                except Cancelled:
                    state, note = "queued", ""
                except Exception as error:
                    state, note = "failed", sentence_for(error)
                    shutil.rmtree(self._store.folder_of(entry.id), ignore_errors=True)
                self._store.finish(entry.id, state, self._for_users(note, entry))
                self.progress.pop(entry.id, None)

    def _do(self, entry: Entry, worker: Worker) -> list[str]:
        def watch(status: Status) -> None:
            self.progress[entry.id] = status
            if self._stopping.is_set():
                raise Cancelled

        folder = self._store.folder_of(entry.id)
        if entry.kind == "message":
            message = drafts.message_of(drafts.parse(entry.source), self._store, can_speak=has_extra("speech"))
            arguments = {"target": folder / "video.mp4", "message": message}
        else:
            starter, upload = ("", folder / f"upload{entry.source}") if entry.is_upload else (entry.source, None)
            arguments = {"target": folder, "item": {"kind": entry.kind, "starter": starter, "upload": upload}}
        if not self._cluster:  # a stranger's file gets a process that does nothing else
            return _work(arguments, watch, None if entry.is_upload else worker)
        future = self._cluster.submit(_work, arguments, pure=False)
        while True:
            watch(Status("Rendering"))
            with suppress(TimeoutError):
                return list(future.result(_POLL_SECONDS))

    def _for_users(self, note: str, entry: Entry) -> str:
        """Without the server's folders, or the command line's flags."""
        note = without_folders(note).replace(" Raise --timeout.", "")
        return note.replace(f'"upload{entry.source}"', f'"{entry.name}"').replace('"upload"', f'"{entry.name}"')
