"""Run the whole service until it is interrupted."""

import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ..animation.gestures.score import BEATS, gestures
from ..core.errors import AvaportError, SettingsError
from ..core.extras import need_extra
from ..core.options import Settings
from ..core.report import Report
from ..core.steps import Status, Steps
from ..jobs import process
from ..jobs.batch.pools import client_of
from ..jobs.viewer.site import require_player
from .forecast import ITEM_WORK
from .store import Store, new_id
from .worker_pool import WorkerPool

_CHARACTER_SEEDS = {"Ada": "16", "Ben": "2", "Noor": "13"}
_BACKGROUND_COLOURS = {"Night": "39465c", "Sunset": "b5583f", "Forest": "2f6150", "Rose": "a8607e", "Sand": "b79d74"}
_TITLES = {"Yes": "Nod", "No": "Shake head", "ThumbsUp": "Thumbs up"}
"""Of the gestures whose own names do not serve."""
_HIGHEST_PORT = 65535
_SHUTDOWN_SECONDS = 2
"""For requests that are under way."""
_STARTER_QUEUE_ROOM = 1_000
"""Beyond the starters themselves, so that a queue of waiting messages refuses none of them."""


def serve(
    report: Report,
    _settings: Settings,
    folder: Path,
    port: int = 8000,
    host: str = "127.0.0.1",
    scheduler: str | None = None,
) -> Steps[None]:
    if not 0 <= port <= _HIGHEST_PORT:
        raise SettingsError(f"The port must be from 0 to {_HIGHEST_PORT}, not {port}.")
    need_extra("serve", "The service")
    require_player()

    with ExitStack() as stack, suppress(KeyboardInterrupt), process.unwinding():
        listener = stack.enter_context(_listen(host, port))
        store = Store(folder)
        cluster = stack.enter_context(client_of(scheduler)) if scheduler else None
        if not store.items():
            _add_starters(store)
        pool = stack.enter_context(closing(WorkerPool(store, cluster)))
        is_private = host in {"127.0.0.1", "localhost"}
        thread = stack.enter_context(_web_server(listener, store, pool, is_private=is_private))

        address = f"http://{_host_in_address(host)}:{listener.getsockname()[1]}/"
        report.findings["Service"] = {"Address": address}
        news = f"Compose at {address} and manage at {address}library#{store.token()} until Ctrl+C."
        yield Status(news, announce=True)
        while thread.is_alive():
            thread.join(1)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise AvaportError(f"Port {port} of {host} cannot be used ({error.strerror}); choose another.") from error


@contextmanager
def _web_server(
    listener: socket.socket, store: Store, pool: WorkerPool, *, is_private: bool
) -> Iterator[threading.Thread]:
    """Answers requests on a thread of its own, until the block is left."""
    # These need the extra "serve".
    import uvicorn

    from .routes import application

    app = application(store, pool, is_private=is_private)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=_SHUTDOWN_SECONDS))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join()


def _host_in_address(host: str) -> str:
    if host in {"0.0.0.0", "::"}:  # every interface, which is no address to visit
        return socket.gethostname()
    if ":" in host:
        return f"[{host}]"
    return host


def _add_starters(store: Store) -> None:
    """One character comes first, so that there is soon something to compose with."""
    characters = [("avatar", name, seed) for name, seed in _CHARACTER_SEEDS.items()]
    clips = [("clip", _TITLES.get(name, name), name) for name in gestures() if name not in BEATS]
    backgrounds = [("background", name, colour) for name, colour in _BACKGROUND_COLOURS.items()]
    starters = [characters[0], *clips, *backgrounds, *characters[1:]]
    for kind, name, source in starters:
        store.add(new_id(), kind, name, source, most_waiting=len(starters) + _STARTER_QUEUE_ROOM, work=ITEM_WORK[kind])
