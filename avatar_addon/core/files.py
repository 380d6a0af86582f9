"""Read files with a clear error, and write them whole or not at all."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from . import limits
from .errors import AvaportError

_DRAFTS_PREFIX, _LOCK = ".avaport-", ".lock"


def check_readable(path: Path) -> None:
    with _reading(path):
        if path.is_dir():
            raise AvaportError(f'"{path}" is a folder; name a file, or use batch for a whole folder.')
        with path.open("rb") as file:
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
    """Files that are not yet in place. Each lies in a hidden folder beside the file that it will replace."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup, self._scratches = cleanup, dict[Path, Path]()
        self.paths: dict[Path, Path] = {}

    def scratch_in(self, folder: Path) -> Path:
        """It is made with the folders above it, and they go again if they stay empty."""
        folder = Path(os.path.realpath(folder))
        if folder not in self._scratches:
            with _blaming(folder):
                self._cleanup.callback(_remove_if_empty, [p for p in (folder, *folder.parents) if not p.exists()])
                folder.mkdir(parents=True, exist_ok=True)
                self._scratches[folder] = self._cleanup.enter_context(_scratch(folder))
        return self._scratches[folder]

    def path_for(self, target: Path) -> Path:
        """Where another program can write the file. It has the target's name, which some formats record."""
        return self.paths.setdefault(target, self.scratch_in(Path(os.path.realpath(target)).parent) / target.name)

    def write(self, target: Path, data: bytes) -> None:
        draft = self.path_for(target)
        with _blaming(target.parent):
            draft.write_bytes(data)


@contextmanager
def writing(folder: Path, sizes: dict[str, int]) -> Iterator[Drafts]:
    """All drafts replace their targets at the end, or none does. `sizes` gets their paths and lengths.

    A target keeps its mode, and a symbolic link is written through.
    """
    with ExitStack() as cleanup:
        drafts = Drafts(cleanup)
        drafts.scratch_in(folder)  # to fail before the work, not after it
        yield drafts
        places = {draft: Path(os.path.realpath(target)) for target, draft in drafts.paths.items()}
        with _blaming(folder):
            for draft, place in places.items():
                check_is_no_other_thing(place)
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
                if place.exists():
                    shutil.copymode(place, draft)
            _put_in_place(places)
        sizes.update({str(target): target.stat().st_size for target in drafts.paths})


def check_is_no_other_thing(target: Path) -> None:
    if target.exists() and not target.is_file():
        raise AvaportError(f'"{target}" is {"a folder" if target.is_dir() else "no plain file"}; choose another name.')


def find_drafts(folder: Path) -> list[Path]:
    return list(folder.rglob(f"{_DRAFTS_PREFIX}*"))


def remove_if_abandoned(scratch: Path) -> None:
    """For one that `find_drafts` gave a while ago. A run that is alive holds its lock."""
    with suppress(OSError):
        with _locked(scratch / _LOCK):
            pass
        (scratch / _LOCK).unlink()  # Windows refuses this while the file is open
        shutil.rmtree(scratch)


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    scratch = Path(tempfile.mkdtemp(prefix=_DRAFTS_PREFIX, dir=folder))
    try:
        with _locked(scratch / _LOCK):
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Raises BlockingIOError if another holds it. A disk that has no locks counts as free."""
    with path.open("ab") as file:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if isinstance(error, BlockingIOError):
                    raise
        yield


@contextmanager
def _blaming(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AvaportError(f'Nothing can be written to "{folder}" ({error.strerror}); choose another place.') from error


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def _put_in_place(places: dict[Path, Path]) -> None:
    try:
        for draft, place in places.items():
            draft.replace(place)
    except KeyboardInterrupt:  # too late to stop: an avatar and its sidecar must match
        _put_in_place({draft: place for draft, place in places.items() if draft.exists()})
        raise
