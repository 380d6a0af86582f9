"""Run the whole service until it is interrupted."""

import socket
import threading
from contextlib import ExitStack, closing, suppress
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
from .crew import Crew
from .store import Store, new_id

_CHARACTERS = {"Ada": "16", "Ben": "2", "Noor": "13"}
_BACKGROUNDS = {"Night": "39465c", "Sunset": "b5583f", "Forest": "2f6150", "Rose": "a8607e", "Sand": "b79d74"}
_TITLES = {"Yes": "Nod", "No": "Shake head", "ThumbsUp": "Thumbs up"}


def serve(
    report: Report,
    _settings: Settings,
    folder: Path,
    port: int = 8000,
    host: str = "127.0.0.1",
    scheduler: str | None = None,
) -> Steps[None]:
    if not 0 <= port <= 65535:
        raise SettingsError(f"The port must be from 0 to 65535, not {port}.")
    need_extra("serve", "The service")
    require_player()
    import uvicorn

    from .routes import application

    with ExitStack() as stack, suppress(KeyboardInterrupt), process.unwinding():
        try:
            listener = stack.enter_context(
                socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
            )
        except OSError as error:
            raise AvaportError(f"Port {port} of {host} cannot be used ({error.strerror}); choose another.") from error
        store, cluster = Store(folder), stack.enter_context(client_of(scheduler)) if scheduler else None
        if not store.items():
            _add_starters(store)
        app = application(
            store, stack.enter_context(closing(Crew(store, cluster))), is_private=host in {"127.0.0.1", "localhost"}
        )
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        shown = socket.gethostname() if host in {"0.0.0.0", "::"} else f"[{host}]" if ":" in host else host
        address = f"http://{shown}:{listener.getsockname()[1]}/"
        report.findings["Service"] = {"Address": address}
        yield Status(
            f"Compose at {address} and manage at {address}library#{store.token()} until Ctrl+C.", announce=True
        )
        while thread.is_alive():
            thread.join(1)


def _add_starters(store: Store) -> None:
    """One character comes first, so that there is soon something to compose with."""
    first, *others = (("avatar", name, seed) for name, seed in _CHARACTERS.items())
    clips = [("clip", _TITLES.get(name, name), name) for name in gestures() if name not in BEATS]
    backgrounds = [("background", name, colour) for name, colour in _BACKGROUNDS.items()]
    for kind, name, source in (rows := [first, *clips, *backgrounds, *others]):
        store.add(new_id(), kind, name, source, len(rows) + 1_000)
