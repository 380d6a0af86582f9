"""The message service inside the test's own process, where its limits can be scaled down and its jobs held back."""

import threading
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from addon_tests.support.library import stick_figure_bytes
from addon_tests.support.service import Service
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.steps import Status
from avatar_addon.server import serving, worker_pool
from avatar_addon.server.store import Store


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Hosted(Service):
    """Its library has the avatar "ava", with only the file that a plan needs."""

    def __init__(self, folder):
        self.folder = folder
        self.store = Store(folder)
        self.token = self.store.token()
        self.url = "http://127.0.0.1:0"
        self.go = threading.Event()
        """Jobs wait for it."""
        self.warnings = []
        if not self.store.items():
            self.store.add("ava", "avatar", "Ava", "1", 1)
            self.store.finish("ava", "ready")
            self.store.folder_of("ava").mkdir(parents=True)
            (self.store.folder_of("ava") / "light.mp4").write_bytes(stick_figure_bytes())
        self._stack = ExitStack()

    def start(self):
        """At the same address as before."""
        listener = self._stack.enter_context(serving._listen("127.0.0.1", urlsplit(self.url).port))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.pool = self._stack.enter_context(closing(worker_pool.WorkerPool(self.store)))
        self._stack.enter_context(serving._web_server(listener, self.store, self.pool, is_private=True))

    def stop(self):
        self._stack.close()

    def send(self, text="Hi", browser="", address="", key=""):
        headers = {
            "Cookie": browser and f"avaport-browser={browser}",
            "X-Forwarded-For": address,
            "Idempotency-Key": key,
        }
        draft = {"parts": [{"avatar": "ava", "text": text}]}
        return self.ask("/api/messages", draft, **{name: value for name, value in headers.items() if value})

    def status(self, message):
        return self.ask(f"/api/messages/{message['id']}")[1]

    def pretend(self, _worker, arguments, watch):
        """Stands in for a worker's process. It refuses an upload that says "bad"."""
        while not self.go.wait(0.01):
            watch(Status("Rendering", 0.5))
        upload = arguments.get("item", {}).get("upload")
        if upload and upload.read_bytes() == b"bad":
            raise AvaportError("It is no picture.")
        if "message" in arguments:
            arguments["target"].parent.mkdir(parents=True, exist_ok=True)
            arguments["target"].write_bytes(b"video")
        return self.warnings


@pytest.fixture
def hosted(tmp_path, monkeypatch):
    """With one worker, whose jobs are pretended."""
    service = Hosted(tmp_path / "library")
    monkeypatch.setattr(worker_pool, "_MOST_LOCAL_WORKERS", 1)
    monkeypatch.setattr(worker_pool, "_run_in_process", service.pretend)
    service.start()
    yield service
    service.stop()
