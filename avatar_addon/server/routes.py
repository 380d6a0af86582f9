"""The service's pages and its JSON interface. docs/service.md lists the routes."""

import json
import mimetypes
import secrets
import shutil
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ..core.errors import AvaportError
from ..core.extras import has_extra
from ..core.report import Report
from ..core.steps import Status
from ..jobs.outputs.destination import Destination
from ..jobs.viewer.site import MEDIA_TYPES, PLAYER
from . import drafts
from .crew import Crew
from .store import Entry, Store, new_id

MOST_WAITING, UPLOAD_BYTES, _JSON_BYTES, _NAME_LETTERS = 100, 50_000_000, 200_000, 60
ENDINGS = {
    "avatar": (".glb", ".vrm", ".mp4"),
    "clip": (".bvh", ".vrma", ".glb", ".c3d", ".mp4"),
    "background": (".png", ".jpg", ".jpeg", ".webp"),
}
"""Only formats that Avaport reads itself: Blender's importers follow paths inside a file."""
_PUBLIC_FILES = ("icon.webp", "light.webp", "light.mp4", "light.mpegv.xml")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval'; "
    "img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class _Routes:
    def __init__(self, store: Store, crew: Crew) -> None:
        self.store, self.crew, self.token, self.can_speak = store, crew, store.token(), has_extra("speech")

    def _require_token(self, request: Request) -> None:
        if not secrets.compare_digest(
            request.headers.get("Authorization", "").encode(), f"Bearer {self.token}".encode()
        ):
            raise HTTPException(401, "Managing the library takes its token, which the service prints when it starts.")

    def _entry(self, request: Request, *, is_message: bool) -> Entry:
        entry = self.store.get(request.path_params["id"])
        if not entry or (entry.kind == "message") != is_message or self._is_gone(entry):
            raise HTTPException(404, "There is no such message." if is_message else "There is no such item.")
        return entry

    def _is_gone(self, entry: Entry) -> bool:
        return (entry.kind, entry.state) == ("message", "ready") and not (
            self.store.folder_of(entry.id) / "video.mp4"
        ).exists()

    def _enqueue(self, entry_id: str, kind: str, name: str, source: str) -> Response:
        if not self.store.add(entry_id, kind, name, source, MOST_WAITING):
            shutil.rmtree(self.store.folder_of(entry_id), ignore_errors=True)
            raise HTTPException(503, f"{MOST_WAITING} jobs are waiting; try again in a minute.", {"Retry-After": "60"})
        return JSONResponse({"id": entry_id}, 202)

    def library(self, _request: Request) -> Response:
        entries = self.store.items()
        items = [
            {
                "id": e.id,
                "kind": e.kind,
                "name": e.name,
                "gesture": e.source if e.kind == "clip" and not e.is_upload else "",
            }
            for e in entries
            if e.state == "ready"
        ]
        coming = sum(entry.state in {"queued", "working"} for entry in entries)
        return JSONResponse({"items": items, "coming": coming, "speech": self.can_speak, "limits": drafts.LIMITS})

    def items(self, request: Request) -> Response:
        self._require_token(request)
        fields = ("id", "kind", "name", "state", "note")
        return JSONResponse(
            {"items": [{name: getattr(e, name) for name in fields} for e in self.store.items()], "endings": ENDINGS}
        )

    async def upload(self, request: Request) -> Response:
        self._require_token(request)
        kind, file = request.query_params.get("kind", ""), Path(request.query_params.get("file", ""))
        if kind not in ENDINGS:
            raise AvaportError(f"The kind must be one of {', '.join(ENDINGS)}.")
        if file.suffix.lower() not in ENDINGS[kind]:
            raise HTTPException(415, f'"{file.name}" is none of {", ".join(ENDINGS[kind])}; convert it with Avaport.')
        name, data, entry_id = _name(file.stem[:_NAME_LETTERS]), await _body(request, UPLOAD_BYTES), new_id()

        def keep() -> Response:
            path = self.store.folder_of(entry_id) / f"upload{file.suffix.lower()}"
            with Destination(path).writing(Report()) as outputs:
                outputs.write(path, data)
            return self._enqueue(entry_id, kind, name, file.suffix.lower())

        return await run_in_threadpool(keep)

    async def rename(self, request: Request) -> Response:
        self._require_token(request)
        name = _name(drafts.parse(await _body(request, _JSON_BYTES)).get("name"))
        await run_in_threadpool(lambda: self.store.rename(self._entry(request, is_message=False).id, name))
        return JSONResponse({})

    def delete(self, request: Request) -> Response:
        self._require_token(request)
        if not self.store.remove(entry_id := self._entry(request, is_message=False).id):
            raise HTTPException(409, "It is in use just now; try again when the queue has passed.")
        shutil.rmtree(self.store.folder_of(entry_id), ignore_errors=True)
        return JSONResponse({})

    def item_file(self, request: Request) -> Response:
        entry, name = self._entry(request, is_message=False), request.path_params["file"]
        if name not in _PUBLIC_FILES or not (path := self.store.folder_of(entry.id) / name).is_file():
            raise HTTPException(404, "There is no such file.")
        return FileResponse(path, headers=_HEADERS | {"Cache-Control": "max-age=31536000, immutable"})

    async def send(self, request: Request) -> Response:
        if not request.headers.get("Content-Type", "").startswith("application/json"):  # as no other site's form can
            raise HTTPException(415, "A message is sent as application/json.")
        draft = drafts.parse(await _body(request, _JSON_BYTES))
        await run_in_threadpool(drafts.message_of, draft, self.store, can_speak=self.can_speak)
        return await run_in_threadpool(self._enqueue, new_id(), "message", "", json.dumps(draft))

    def message(self, request: Request) -> Response:
        entry = self._entry(request, is_message=True)
        status, ahead = (
            self.crew.progress.get(entry.id, Status("")),
            self.store.ahead_of(entry) * (entry.state == "queued"),
        )
        return JSONResponse(
            {"state": entry.state, "note": entry.note, "ahead": ahead, "step": status.label, "done": status.done}
        )

    def video(self, request: Request) -> Response:
        if (entry := self._entry(request, is_message=True)).state != "ready":
            raise HTTPException(404, "The video is not ready.")
        return FileResponse(self.store.folder_of(entry.id) / "video.mp4", headers=_HEADERS)


def _name(text: Any) -> str:
    if not isinstance(text, str) or not 0 < len(text.strip()) <= _NAME_LETTERS:
        raise AvaportError(f"A name has from 1 to {_NAME_LETTERS} letters.")
    return text.strip()


async def _body(request: Request, most: int) -> bytes:
    refusal, data = HTTPException(413, f"It is larger than the limit of {most / 1e6:g} MB."), bytearray()
    if int(request.headers.get("Content-Length", 0)) > most:
        raise refusal
    async for chunk in request.stream():
        data += chunk
        if len(data) > most:
            raise refusal
    return bytes(data)


def _refusal(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 400)


def _page(path: str, name: str) -> Route:
    return Route(path, lambda _request: FileResponse(PLAYER / "composer" / name, headers=_HEADERS))


def application(store: Store, crew: Crew, *, is_private: bool) -> Starlette:
    """A private one answers to no other name for this host, which would be a web site's that points here."""
    for ending, media_type in MEDIA_TYPES.items():
        mimetypes.add_type(media_type, ending)
    own = _Routes(store, crew)
    code = [Middleware(GZipMiddleware, compresslevel=5)]
    routes = [
        _page("/", "index.html"),
        _page("/library", "library.html"),
        _page("/m/{id}", "message.html"),
        Route("/m/{id}/video.mp4", own.video),
        Route("/items/{id}/{file}", own.item_file),
        Route("/api/library", own.library),
        Route("/api/items", own.items),
        Route("/api/items", own.upload, methods=["POST"]),
        Route("/api/items/{id}", own.rename, methods=["PATCH"]),
        Route("/api/items/{id}", own.delete, methods=["DELETE"]),
        Route("/api/messages", own.send, methods=["POST"]),
        Route("/api/messages/{id}", own.message),
        *(
            Mount(f"/{name}", StaticFiles(directory=PLAYER / name), middleware=code)
            for name in ("composer", "decoder", "loader", "vendor")
        ),
    ]
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"] if is_private else ["*"])
    return Starlette(
        routes=routes, middleware=[hosts], exception_handlers={HTTPException: _refusal, AvaportError: _refusal}
    )
