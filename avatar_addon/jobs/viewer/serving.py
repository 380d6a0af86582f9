"""Serve the viewer and one avatar on loopback."""

import sys
import threading
import time
import webbrowser
from contextlib import closing, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from typing import Any

from ...core.errors import AvaportError, SettingsError
from ...core.report import Report
from ...core.steps import Status, Steps
from .. import process
from .site import MEDIA_TYPES, PAGE, site_for

_HOST = "127.0.0.1"
_HIGHEST_PORT = 65535
_SHUTDOWN_POLL_SECONDS = 0.05


def serve_until_stopped(source: Path, port: int, report: Report, *, opens_browser: bool) -> Steps[None]:
    with closing(Viewer(source, port)) as viewer, suppress(KeyboardInterrupt), process.unwinding():
        report.findings["Viewer"] = {"Address": viewer.url}
        yield Status(f"Playing {source.name} at {viewer.url} until you press Ctrl+C.", announce=True)
        if opens_browser:  # on a thread, because some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=(viewer.url,), daemon=True).start()
        while True:
            time.sleep(1)


class Viewer:
    """Serves the page and one avatar at `url` from a thread of its own, until it is closed."""

    def __init__(self, source: Path, port: int = 0) -> None:
        if not 0 <= port <= _HIGHEST_PORT:
            raise SettingsError(f"The port must be from 0 to {_HIGHEST_PORT}, not {port}.")
        site = site_for(source)
        try:
            self._server = _Server(port, site)
        except OSError as error:
            raise AvaportError(f"Port {port} cannot be used ({error.strerror}); choose another with --port.") from error
        self.url = f"http://{_HOST}:{self._server.server_address[1]}/"
        threading.Thread(target=self._server.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    allow_reuse_address = sys.platform != "win32"  # there it would share a port that is taken

    def __init__(self, port: int, site: dict[str, bytes]) -> None:
        super().__init__((_HOST, port), _Handler)
        self.site = site


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            self.wfile.write(self._send_headers())

    def do_HEAD(self) -> None:
        self._send_headers()

    def _send_headers(self) -> bytes:
        """Returns the body that they announce."""
        name = self.path.partition("?")[0].removeprefix("/") or PAGE
        status = self._status_for(name)
        body = self.server.site[name] if status == HTTPStatus.OK else b""
        self.send_response(status)
        self.send_header("Content-Type", MEDIA_TYPES.get(PurePosixPath(name).suffix, "text/plain"))
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-cache")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        return body

    def _status_for(self, name: str) -> HTTPStatus:
        host = self.headers.get("Host", _HOST).partition(":")[0].lower()
        # Any other name for this host would be a web site's that has pointed itself here.
        if host not in {_HOST, "localhost"}:
            return HTTPStatus.FORBIDDEN
        return HTTPStatus.OK if name in self.server.site else HTTPStatus.NOT_FOUND

    def log_message(self, *_arguments: Any) -> None:
        """Requests are no news."""
