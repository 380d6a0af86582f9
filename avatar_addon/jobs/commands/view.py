"""Play an avatar in a browser: from a server on loopback, or as a static site."""

import sys
import threading
import time
import webbrowser
from contextlib import closing, suppress
from html import escape
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from typing import Any

from ...core import files
from ...core.errors import AvaportError, SettingsError
from ...core.options import Settings
from ...core.paths import are_same, plain_text
from ...core.report import Report
from ...core.steps import Status, Steps, offload
from ...formats.image_metadata import without_private_data
from ...formats.mp4 import avatar_file
from ...formats.mpegv import sidecar
from ...kernel.host import require_built
from ...model.components.characteristics import Characteristics
from .. import process
from ..pipeline import sidecars
from ..pipeline.sidecars import read_sidecar
from ..pipeline.sources import open_mp4, require_avatar_file
from ..pipeline.targets import destination_for

PLAYER = Path(__file__).parents[2] / "player"
_PAGE, _AVATAR, _SIDECAR = "index.html", "avatar.mp4", "avatar" + sidecar.SUFFIX
_RECODING_MM = 0.05
_HOST = "127.0.0.1"
MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript",
    ".css": "text/css",
    ".wasm": "application/wasm",
    ".mp4": "video/mp4",
    ".webp": "image/webp",
    ".xml": "application/xml",
}
"""Python's own table is overruled by the registry on Windows, where scripts are often listed as plain text."""


def view(
    report: Report, settings: Settings, source: Path, port: int = 0, browser: bool = True, save: Path | None = None
) -> Steps[None]:
    """Serves until it is interrupted, unless it is to `save`."""
    site = _site(source)
    avatar = (yield from open_mp4(source)).avatar
    avatar.summarise(report)
    if save:
        bare = without_private_data(avatar)
        if (bare.images, bare.components) != (avatar.images, avatar.components):  # a site is for others to see
            site[_AVATAR] = yield from offload("Compressing", lambda _: avatar_file.pack(bare, _RECODING_MM).write())
        _save(site, save, source, settings, report)
        return
    with closing(Viewer(source, port)) as viewer, suppress(KeyboardInterrupt), process.unwinding():
        report.findings["Viewer"] = {"Address": viewer.url}
        yield Status(f"Playing {source.name} at {viewer.url} until you press Ctrl+C.", announce=True)
        if browser:  # on a thread, because some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=(viewer.url,), daemon=True).start()
        while True:
            time.sleep(1)


class Viewer:
    """Serves the page and one avatar at `url` from a thread of its own, until it is closed."""

    def __init__(self, source: Path, port: int = 0) -> None:
        if not 0 <= port <= 65535:
            raise SettingsError(f"The port must be from 0 to 65535, not {port}.")
        site = _site(source)
        try:
            self._server = _Server(port, site)
        except OSError as error:
            raise AvaportError(f"Port {port} cannot be used ({error.strerror}); choose another with --port.") from error
        self.url = f"http://{_HOST}:{self._server.server_address[1]}/"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def require_player() -> None:
    if not all((PLAYER / "vendor" / name).is_file() for name in ("three.js", "three-vrm.js")):
        raise AvaportError(
            "The viewer needs three.js and three-vrm, which this copy of Avaport was built without. "
            f'Install Node.js, and run "npm run vendor" in "{PLAYER}".'
        )
    require_built()


def _site(source: Path) -> dict[str, bytes]:
    """Every file by its path in the site. Nothing else is ever served."""
    require_avatar_file(source)
    require_player()
    folders = ("alive", "decoder", "loader", "viewer", "vendor")
    paths = [path for folder in folders for path in sorted((PLAYER / folder).rglob("[!.]*.*"))]
    site = {path.relative_to(PLAYER).as_posix(): path.read_bytes() for path in (*paths, PLAYER / "LICENSE")}
    site[_PAGE] = _named(site.pop(f"viewer/{_PAGE}"), source.name)
    return site | {_AVATAR: files.read_bytes(source), _SIDECAR: _labels(source)}


def _named(page: bytes, name: str) -> bytes:
    """The avatar is served under one fixed name, so the page is told the real one."""
    stated = f'data-file="{escape(name)}"'.encode(errors="replace")
    return page.replace(f'data-file="{_AVATAR}"'.encode(), stated)


def _labels(source: Path) -> bytes:
    """Written afresh, since the page reads only the strict form, and needs nothing else of a sidecar."""
    found = read_sidecar(beside) if (beside := sidecars.find_beside(source)) else Characteristics()
    return sidecar.encode(Characteristics(clips=found.clips, bones=found.bones, face=found.face), _AVATAR)


def _save(site: dict[str, bytes], folder: Path, source: Path, settings: Settings, report: Report) -> None:
    avatar = folder / _AVATAR
    if are_same(avatar, source):
        site = {name: data for name, data in site.items() if name not in {_AVATAR, _SIDECAR}}
    with destination_for(folder / _PAGE, [source], settings, home=folder).writing(Report()) as outputs:
        for name, data in site.items():
            outputs.write(folder / name, data)
    report.files[plain_text(str(folder))] = sum(outputs.sizes.values())


class _Server(ThreadingHTTPServer):
    allow_reuse_address = sys.platform != "win32"  # there it would share a port that is taken

    def __init__(self, port: int, site: dict[str, bytes]) -> None:
        super().__init__((_HOST, port), _Handler)
        self.site = site


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            self.wfile.write(self._begin())

    def do_HEAD(self) -> None:
        self._begin()

    def _begin(self) -> bytes:
        """Sends the headers, and returns the body."""
        name = self.path.partition("?")[0].removeprefix("/") or _PAGE
        # Any other name for this host would be a web site's that has pointed itself here.
        ours = self.headers.get("Host", _HOST).partition(":")[0].lower() in {_HOST, "localhost"}
        status = (
            HTTPStatus.FORBIDDEN if not ours else HTTPStatus.OK if name in self.server.site else HTTPStatus.NOT_FOUND
        )
        body = self.server.site[name] if status == HTTPStatus.OK else b""
        self.send_response(status)
        self.send_header("Content-Type", MEDIA_TYPES.get(PurePosixPath(name).suffix, "text/plain"))
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-cache")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        return body

    def log_message(self, *_arguments: Any) -> None:
        """Requests are no news."""
