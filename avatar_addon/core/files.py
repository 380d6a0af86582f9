"""Read files with a clear error, and write them whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import limits
from .errors import AvaportError

DRAFTS_PREFIX = ".avaport-"


def check_readable(path: Path) -> None:
    if path.is_dir():
        raise AvaportError(f'"{path}" is a folder; name a file, or use batch for a whole folder.')
    with _reading(path), path.open("rb") as file:
        if not file.read(1):
            raise AvaportError(f'"{path}" is empty; save or copy it again.')


def read_bytes(path: Path, limit: limits.Limit = limits.FILE_BYTES) -> bytes:
    check_readable(path)
    with _reading(path):
        limit.check(path.stat().st_size, f'"{path}"')
        return path.read_bytes()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise AvaportError(f'"{path}" does not exist; check the path.') from error
    except OSError as error:
        raise AvaportError(
            f'"{path}" cannot be read ({error.strerror}); check the path and its permissions.'
        ) from error


class Drafts:
    """Files of one folder that are not yet in place."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.paths: dict[Path, Path] = {}

    def path_for(self, target: Path) -> Path:
        """Where another program can write the file. It has the target's name, which some formats record."""
        return self.paths.setdefault(target, self._scratch / target.name)

    def write(self, target: Path, data: bytes) -> None:
        self.path_for(target).write_bytes(data)


@contextmanager
def writing(folder: Path, sizes: dict[str, int]) -> Iterator[Drafts]:
    """All drafts replace their targets at the end, or none does. `sizes` gets their paths and lengths."""
    made = [above for above in (folder, *folder.parents) if not os.path.lexists(above)]
    scratch = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=DRAFTS_PREFIX, dir=folder))
        drafts = Drafts(scratch)
        yield drafts
        for target, draft in drafts.paths.items():
            if target.is_dir():
                raise AvaportError(f'"{target}" is a folder; choose another name.')
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        _put_in_place(drafts.paths)
        sizes.update({str(target): target.stat().st_size for target in drafts.paths})
        made = []
    except OSError as error:
        raise AvaportError(f'Nothing can be written to "{folder}" ({error.strerror}); choose another place.') from error
    finally:
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        for empty in (path for path in made if os.path.isdir(path) and not any(path.iterdir())):  # noqa: PTH112
            empty.rmdir()


def _put_in_place(paths: dict[Path, Path]) -> None:
    try:
        for target, draft in paths.items():
            draft.replace(target)
    except KeyboardInterrupt:  # too late to stop: an avatar and its sidecar must match
        _put_in_place({target: draft for target, draft in paths.items() if draft.exists()})
        raise
