"""The service's pages and its JSON interface. docs/service.md lists the routes."""

import asyncio
import hashlib
import json
import math
import mimetypes
import secrets
import shutil
import sqlite3
import threading
from html import escape
from http import HTTPStatus
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route

from ..core.errors import AvaportError
from ..core.extras import has_extra
from ..core.paths import without_folders
from ..core.report import Report
from ..core.steps import Status
from ..jobs.outputs.destination import Destination
from ..jobs.viewer.site import MEDIA_TYPES, PLAYER
from . import drafts, forecast
from .admission import MOST_WAITING, RETRY_SECONDS, Admission, Visitor, network_of, require_space
from .code_files import CodeFiles
from .store import Entry, Store, new_id
from .worker_pool import WorkerPool

UPLOAD_BYTES = 50_000_000
_JSON_BYTES = 200_000
_NAME_LETTERS = 60
_BROWSER_COOKIE = "avaport-browser"
_NO_MESSAGE = "There is no such message. It may have expired, or its sender may have deleted it."
_CACHE_SECONDS = 365 * 24 * 60 * 60
"""An item's files never change, since another upload gets another id."""
_CODE_FOLDERS = ("composer", "decoder", "loader", "vendor")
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
_REFUSAL_PAGE = (
    '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Avaport</title><p>{}</p>'
)


class _Routes:
    def __init__(self, store: Store, pool: WorkerPool) -> None:
        self.store = store
        self.pool = pool
        self.token = store.token()
        self.can_speak = has_extra("speech")
        self._admission = Admission()
        self._adding = threading.Lock()
        """Held from checking a request to adding its entry, so that requests which come together are counted."""
        self._preview_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def _turn_of(self, request: Request) -> asyncio.Lock:
        """An address has one plan or caption made at a time, so that its pile takes no more than one thread."""
        return self._preview_turns.setdefault(_visitor_of(request).address, asyncio.Lock())

    def _require_token(self, request: Request) -> None:
        if not _bears(request, self.token):
            raise HTTPException(
                HTTPStatus.UNAUTHORIZED,
                "Managing the library takes its token, which the service prints when it starts.",
            )

    def _entry(self, request: Request, *, is_message: bool) -> Entry:
        entry = self.store.get(request.path_params["id"])
        if not entry or (entry.kind == "message") != is_message or self._is_gone(entry):
            raise HTTPException(HTTPStatus.NOT_FOUND, _NO_MESSAGE if is_message else "There is no such item.")
        return entry

    def _is_gone(self, entry: Entry) -> bool:
        """Whether it is a message that has expired, or whose video has been deleted."""
        if entry.is_expired:
            return True
        if entry.kind != "message" or entry.state != "ready":
            return False
        return not self._video_of(entry).exists()

    def _video_of(self, entry: Entry) -> Path:
        return self.store.folder_of(entry.id) / "video.mp4"

    def _enqueue(
        self, entry_id: str, kind: str, name: str, source: str, *, work: float, delay: float, request: str | None
    ) -> Entry:
        if not self.store.add(entry_id, kind, name, source, MOST_WAITING, work=work, delay=delay, request=request):
            advice = f"{MOST_WAITING} jobs are waiting; try again in a minute."
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, advice, {"Retry-After": str(RETRY_SECONDS)})
        entry = self.store.get(entry_id)
        assert entry
        self.pool.wake()
        return entry

    def library(self, request: Request) -> Response:
        entries = self.store.items()
        items = [_for_composers(entry) for entry in entries if entry.state == "ready"]
        coming = sum(entry.state in {"queued", "working"} for entry in entries)
        response = JSONResponse({"items": items, "coming": coming, "speech": self.can_speak, "limits": drafts.LIMITS})
        if _BROWSER_COOKIE not in request.cookies:
            # Without a path it holds for this folder of routes, under whatever prefix a proxy gives that.
            response.set_cookie(_BROWSER_COOKIE, new_id(), path=None, httponly=True, samesite="strict")
        return response

    def items(self, request: Request) -> Response:
        self._require_token(request)
        items = [_for_managers(entry) for entry in self.store.items()]
        return JSONResponse({"items": items, "endings": ENDINGS, "most_bytes": UPLOAD_BYTES})

    async def upload(self, request: Request) -> Response:
        self._require_token(request)
        kind = request.query_params.get("kind", "")
        file = Path(request.query_params.get("file", ""))
        ending = file.suffix.lower()
        if kind not in ENDINGS:
            raise AvaportError(f"The kind must be one of {', '.join(ENDINGS)}.")
        if ending not in ENDINGS[kind]:
            advice = f'"{file.name}" is none of {", ".join(ENDINGS[kind])}; convert it with Avaport.'
            raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, advice)
        name = _checked_name(file.stem[:_NAME_LETTERS])
        data = await _read_body(request, UPLOAD_BYTES)
        entry = await run_in_threadpool(self._keep_upload, request, kind, name, ending, data)
        return JSONResponse({"id": entry.id}, HTTPStatus.ACCEPTED)

    def _keep_upload(self, request: Request, kind: str, name: str, ending: str, data: bytes) -> Entry:
        fingerprint = _fingerprint(request, data)
        with self._adding:
            if earlier := self.store.added_by(fingerprint):
                return earlier
            require_space(self.store.folder, len(data))
            entry_id = new_id()
            path = self.store.folder_of(entry_id) / f"upload{ending}"
            work = forecast.ITEM_WORK[kind]
            try:
                with Destination(path).writing(Report()) as outputs:
                    outputs.write(path, data)
                return self._enqueue(entry_id, kind, name, ending, work=work, delay=0, request=fingerprint)
            except Exception:
                shutil.rmtree(path.parent, ignore_errors=True)
                raise

    async def rename(self, request: Request) -> Response:
        self._require_token(request)
        changes = drafts.parse(await _read_body(request, _JSON_BYTES))
        name = _checked_name(changes.get("name"))
        entry = await run_in_threadpool(self._entry, request, is_message=False)
        await run_in_threadpool(self.store.rename, entry.id, name)
        return JSONResponse({})

    def delete(self, request: Request) -> Response:
        self._require_token(request)
        entry_id = self._entry(request, is_message=False).id
        if not self.store.remove(entry_id):
            raise HTTPException(HTTPStatus.CONFLICT, "It is in use just now; try again when the queue has passed.")
        shutil.rmtree(self.store.folder_of(entry_id), ignore_errors=True)
        return JSONResponse({})

    def item_file(self, request: Request) -> Response:
        entry = self._entry(request, is_message=False)
        name = request.path_params["file"]
        path = self.store.folder_of(entry.id) / name
        if name not in _PUBLIC_FILES or not path.is_file():
            raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such file.")
        return FileResponse(path, headers=_HEADERS | {"Cache-Control": f"max-age={_CACHE_SECONDS}, immutable"})

    async def plan(self, request: Request) -> Response:
        draft = drafts.parse(await _read_body(request, _JSON_BYTES))
        async with self._turn_of(request):
            plan = await run_in_threadpool(drafts.preview_of, draft, self.store, can_speak=self.can_speak)
        return JSONResponse(plan)

    async def caption(self, request: Request) -> Response:
        caption = drafts.parse(await _read_body(request, _JSON_BYTES))
        async with self._turn_of(request):
            picture = await run_in_threadpool(drafts.caption_picture, caption)
        return JSONResponse({"picture": picture})

    async def send(self, request: Request) -> Response:
        if not request.headers.get("Content-Type", "").startswith("application/json"):  # as no other site's form can
            raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "A message is sent as application/json.")
        data = await _read_body(request, _JSON_BYTES)
        entry = await run_in_threadpool(self._keep_message, request, data)
        answer = {"id": entry.id, "delete_token": entry.delete_token, "expires": entry.expires}
        return JSONResponse(answer, HTTPStatus.ACCEPTED)

    def _keep_message(self, request: Request, data: bytes) -> Entry:
        fingerprint = _fingerprint(request, data)
        visitor = _visitor_of(request)
        draft = drafts.parse(data)
        if earlier := self.store.added_by(fingerprint):  # also if its avatar has left the library since
            return earlier
        # The message is made only to refuse a bad draft at once. The worker makes it again.
        drafts.message_of(draft, self.store, can_speak=self.can_speak)
        with self._adding:
            if earlier := self.store.added_by(fingerprint):  # a repeat has come at the same time
                return earlier
            require_space(self.store.folder)
            work = forecast.work_of(draft)
            unfinished = {entry.id: entry.work for entry in self.store.unfinished()}
            delay = self._admission.admit(visitor, work, unfinished)
            source = json.dumps(draft)
            entry = self._enqueue(new_id(), "message", "", source, work=work, delay=delay, request=fingerprint)
            self._admission.record(visitor, entry.id)
            return entry

    def message(self, request: Request) -> Response:
        entry = self._entry(request, is_message=True)
        status = self.pool.progress.get(entry.id, Status(""))
        unfinished = self.store.unfinished() if entry.state in {"queued", "working"} else []
        waiting = [other.id for other in unfinished if other.state == "queued"]
        place = waiting.index(entry.id) + 1 if entry.id in waiting else 0
        answer = {
            "state": entry.state,
            "note": entry.note.replace("\n", " "),
            "warnings": entry.note.splitlines() if entry.state == "ready" else [],
            "place": place,
            "ahead": max(0, place - 1),
            "seconds_left": math.ceil(self.pool.seconds_left(entry.id, unfinished)),
            "step": status.label,
            "done": status.done,
            "expires": entry.expires,
        }
        return JSONResponse(answer)

    def delete_message(self, request: Request) -> Response:
        entry = self._entry(request, is_message=True)
        if not _bears(request, entry.delete_token) and not _bears(request, self.token):
            raise HTTPException(HTTPStatus.FORBIDDEN, "Only its sender, or whoever runs the service, can delete it.")
        self.pool.discard(entry.id)
        return JSONResponse({})

    def video(self, request: Request) -> Response:
        entry = self._entry(request, is_message=True)
        if entry.state != "ready":
            raise HTTPException(HTTPStatus.NOT_FOUND, "The video is not ready.")
        # A cache must ask each time, or it would go on showing a video that has been deleted.
        return FileResponse(self._video_of(entry), headers=_HEADERS | {"Cache-Control": "private, no-cache"})


def _bears(request: Request, token: str) -> bool:
    given = request.headers.get("Authorization", "")
    return bool(token) and secrets.compare_digest(given.encode(), f"Bearer {token}".encode())


def _visitor_of(request: Request) -> Visitor:
    """uvicorn has taken the address from X-Forwarded-For, if a proxy that it trusts gave one."""
    host = request.client.host if request.client else ""
    return Visitor(network_of(host), request.cookies.get(_BROWSER_COOKIE, ""))


def _fingerprint(request: Request, body: bytes) -> str | None:
    """The same for each repeat of a request that has an idempotency key.

    The content counts too, so a key that two people happen to share gives neither the other's message.
    """
    key = request.headers.get("Idempotency-Key")
    if not key:
        return None
    head = json.dumps([key, request.url.path, request.url.query])
    return hashlib.sha256(head.encode() + body).hexdigest()


def _for_composers(item: Entry) -> dict[str, str]:
    is_starter_clip = item.kind == "clip" and not item.is_upload
    gesture = item.source if is_starter_clip else ""
    return {"id": item.id, "kind": item.kind, "name": item.name, "gesture": gesture}


def _for_managers(item: Entry) -> dict[str, str]:
    return {"id": item.id, "kind": item.kind, "name": item.name, "state": item.state, "note": item.note}


def _checked_name(text: Any) -> str:
    if not isinstance(text, str) or not 0 < len(text.strip()) <= _NAME_LETTERS:
        raise AvaportError(f"A name has from 1 to {_NAME_LETTERS} letters.")
    return text.strip()


async def _read_body(request: Request, most_bytes: int) -> bytes:
    advice = f"It is larger than the limit of {most_bytes / 1e6:g} MB."
    refusal = HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, advice)
    if int(request.headers.get("Content-Length", 0)) > most_bytes:
        raise refusal
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > most_bytes:  # a chunked body states no length
            raise refusal
    return bytes(data)


def _refusal(request: Request, error: Exception) -> Response:
    """A browser that has followed a link gets a page, and a program JSON."""
    refusal = _as_http(error)
    if request.headers.get("Accept", "").startswith("text/html"):
        return HTMLResponse(_REFUSAL_PAGE.format(escape(refusal.detail)), refusal.status_code, _HEADERS)
    return JSONResponse({"error": refusal.detail}, refusal.status_code, refusal.headers)


def _as_http(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, sqlite3.Error):
        advice = f"The service cannot use its database just now ({error}); try again in a minute."
        return HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, advice, {"Retry-After": str(RETRY_SECONDS)})
    if isinstance(error, AvaportError | ClientDisconnect):
        return HTTPException(HTTPStatus.BAD_REQUEST, without_folders(str(error)))
    return HTTPException(HTTPStatus.INTERNAL_SERVER_ERROR, "The service failed unexpectedly; try again.")


def _page(path: str, name: str) -> Route:
    return Route(path, lambda _request: FileResponse(PLAYER / "composer" / name, headers=_HEADERS))


def application(store: Store, pool: WorkerPool, *, is_private: bool) -> Starlette:
    """A private one answers to no other name for this host, which would be a web site's that points here."""
    for ending, media_type in MEDIA_TYPES.items():
        mimetypes.add_type(media_type, ending)
    own = _Routes(store, pool)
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
        Route("/api/plans", own.plan, methods=["POST"]),
        Route("/api/captions", own.caption, methods=["POST"]),
        Route("/api/messages", own.send, methods=["POST"]),
        Route("/api/messages/{id}", own.message),
        Route("/api/messages/{id}", own.delete_message, methods=["DELETE"]),
    ]
    code = [Mount(f"/{name}", CodeFiles(directory=PLAYER / name)) for name in _CODE_FOLDERS]
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"] if is_private else ["*"])
    return Starlette(
        routes=[*routes, *code],
        middleware=[hosts],
        exception_handlers=dict.fromkeys(
            (HTTPException, AvaportError, sqlite3.Error, ClientDisconnect, Exception), _refusal
        ),
    )
