"""The pages' scripts and styles. Each is compressed once, and not for each of a classroom's requests."""

import gzip
import os
from functools import lru_cache
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_GZIP_LEVEL = 6
_MOST_KEPT = 256
"""More than there are files."""


class CodeFiles(StaticFiles):
    def file_response(
        self, full_path: str | os.PathLike[str], stat_result: os.stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        response = super().file_response(full_path, stat_result, scope, status_code)
        response.headers["Cache-Control"] = "no-cache"  # or a browser would mix the modules of two releases
        response.headers["Vary"] = "Accept-Encoding"
        takes_gzip = "gzip" in Headers(scope=scope).get("Accept-Encoding", "")
        if not takes_gzip or not isinstance(response, FileResponse):
            return response
        headers = {name: response.headers[name] for name in ("Cache-Control", "Vary", "Content-Type", "ETag")}
        data = _compressed(Path(full_path), stat_result.st_mtime_ns)
        return Response(data, status_code, headers | {"Content-Encoding": "gzip"})


@lru_cache(_MOST_KEPT)
def _compressed(path: Path, _version: int) -> bytes:
    return gzip.compress(path.read_bytes(), _GZIP_LEVEL)
