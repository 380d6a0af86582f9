"""Serve the viewer from another process, since Blender lets no thread outlive its script."""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ...core.errors import AvaportError
from .. import process, worker
from .serving import Viewer

_MARK = "avaport>"
"""Tells the reply from what Blender prints."""


class ViewerProcess:
    """It ends when it is closed, or when this process does."""

    def __init__(self, source: Path) -> None:
        self._child = worker.launch("viewer.child", tempfile.gettempdir())
        assert self._child.stdin and self._child.stdout
        print(json.dumps(str(source.resolve())), file=self._child.stdin, flush=True)
        replies = (json.loads(line.partition(_MARK)[2]) for line in self._child.stdout if _MARK in line)
        reply = next(replies, {"error": "The viewer's server could not be started; check the installation."})
        if "error" in reply:
            self.close()
            raise AvaportError(reply["error"])
        self.url: str = reply["url"]

    def close(self) -> None:
        with suppress(OSError), self._child:  # closes its input, and waits
            pass


def serve() -> None:
    """The child's side: it reads a path, and replies with an address or an error."""
    process.begin()
    try:
        source = Path(json.loads(sys.stdin.readline()))
        try:
            reply = {"url": Viewer(source).url}
        except AvaportError as error:
            reply = {"error": str(error)}
        print(_MARK + json.dumps(reply), flush=True)
        sys.stdin.read()  # until the parent closes it
    finally:
        process.end(0)
