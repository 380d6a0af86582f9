"""Write files whole or not at all.

Each file is first a draft in a hidden folder beside its place. At the end all drafts are moved into place, and if one
of them cannot be, those before it are put back. Whether a file may be replaced is for `jobs/outputs` to say.
"""

import os
import secrets
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from . import paths
from .errors import AvaportError

_SCRATCH_PREFIX = ".avaport-"
_LOCK_NAME = ".lock"
_BACKUP_PREFIX = ".before-"
_SCRATCH_MODE = 0o777 if sys.platform == "win32" else 0o700
"""On Windows a private folder would pass its rights on to the drafts, which keep them when they are moved."""
_PAUSES_SECONDS = (0.05, 0.15, 0.4) if sys.platform == "win32" else ()
"""There a virus scanner or an indexer often holds a file for a moment."""

_under_way: set["Drafts"] = set()
_touching_disk = threading.RLock()


class Drafts:
    """Files that are not yet in place."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._scratches: dict[Path, Path] = {}
        self._places: dict[Path, Path] = {}

    def prepare(self, folder: Path) -> Path:
        """Make the hidden folder for a folder's drafts. The folders above it go again if they stay empty."""
        with _touching_disk, _blaming(folder):
            folder = paths.whole(folder)
            missing = [each for each in (folder, *folder.parents) if not each.exists()]
            self._cleanup.callback(_remove_if_empty, missing)
            folder.mkdir(parents=True, exist_ok=True)
            known = next((each for each in self._scratches if each.samefile(folder)), folder)
            if known not in self._scratches:
                self._scratches[known] = self._cleanup.enter_context(_scratch(folder))
            return self._scratches[known]

    def write(self, target: Path, data: bytes, *, again: bool = False) -> None:
        """A symbolic link is written through. `again` allows for a file that has a draft already."""
        paths.check_name(target)
        place = paths.whole(target.resolve() if target.is_symlink() else target)
        draft = paths.usable(self.prepare(place.parent) / place.name)
        with _touching_disk, _blaming(target.parent):
            if draft.exists() and not again:
                raise AvaportError(
                    f'Two files would be "{target}", since this disk does not tell capitals from small letters; '
                    "write to one that does, or rename one of them in the source."
                )
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        self._places[draft] = place

    def _put_in_place(self) -> None:
        # The last to go needs no backup, so that is the one whose backup would be largest.
        drafts = sorted(self._places, key=lambda draft: _size_of(self._places[draft]))
        backups = self._back_up_targets(drafts)
        try:
            for draft in drafts:
                with _blaming_holder(self._places[draft]):
                    _replace(draft, self._places[draft])
        except BaseException:
            moved = [draft for draft in drafts if not draft.exists()]
            if len(moved) < len(drafts):
                self._put_back(moved, backups)
            raise

    def _back_up_targets(self, drafts: list[Path]) -> dict[Path, Path]:
        """Returns the backup for each draft that needs one. The drafts also take their targets' modes."""
        backups = {}
        for number, draft in enumerate(drafts):
            place = self._places[draft]
            check_is_plain_file(place)
            if not place.exists():
                continue
            with _blaming_holder(place):
                if sys.platform != "win32":  # there the only mode is "read only", and that is not replaced
                    shutil.copymode(place, draft)
                if draft != drafts[-1]:
                    backups[draft] = draft.with_name(f"{_BACKUP_PREFIX}{number}")
                    shutil.copy2(place, backups[draft])
        return backups

    def _put_back(self, moved: list[Path], backups: dict[Path, Path]) -> None:
        for draft in moved:
            if draft in backups:
                _replace(backups[draft], self._places[draft])
            else:
                self._places[draft].unlink()


@contextmanager
def writing(folder: Path) -> Iterator[Drafts]:
    """All drafts replace their targets at the end, or none does. A target keeps its mode."""
    drafts = Drafts()
    _under_way.add(drafts)
    try:
        paths.check_name(folder)
        drafts.prepare(folder)  # to fail before the work, not after it
        yield drafts
        with _touching_disk:
            drafts._put_in_place()
    finally:
        with _touching_disk:
            drafts._cleanup.close()
            _under_way.discard(drafts)


def abandon_all() -> None:
    """For a process that is about to end at once. No other thread can write a draft afterwards."""
    _touching_disk.acquire()
    for drafts in list(_under_way):
        drafts._cleanup.close()


def check_is_plain_file(target: Path) -> None:
    """Or nothing at all."""
    if target.exists() and not target.is_file():
        kind = "a folder" if target.is_dir() else "no plain file"
        raise AvaportError(f'"{target}" is {kind}; choose another name.')


def find_scratches(folder: Path) -> list[Path]:
    return list(folder.rglob(f"{_SCRATCH_PREFIX}*"))


def remove_if_abandoned(scratch: Path) -> None:
    """For one that `find_scratches` gave a while ago. A run that is alive holds its lock."""
    with suppress(OSError):
        with _locked(scratch / _LOCK_NAME):
            pass
        (scratch / _LOCK_NAME).unlink()  # Windows refuses this while the file is open
        shutil.rmtree(scratch)


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    scratch = paths.usable(folder / f"{_SCRATCH_PREFIX}{secrets.token_hex(4)}")
    scratch.mkdir(_SCRATCH_MODE)
    try:
        with _locked(scratch / _LOCK_NAME):
            yield scratch
    finally:
        shutil.rmtree(paths.unlimited(scratch), ignore_errors=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Raises BlockingIOError if another holds it. A disk that has no locks counts as free."""
    with path.open("ab") as file:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise
            except OSError:
                pass
        yield


def _replace(draft: Path, place: Path) -> None:
    for pause in _PAUSES_SECONDS:
        with suppress(PermissionError):
            draft.replace(place)
            return
        time.sleep(pause)
    draft.replace(place)


def _size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else -1


@contextmanager
def _blaming(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AvaportError(f'Nothing can be written to "{folder}" ({error.strerror}); choose another place.') from error


@contextmanager
def _blaming_holder(place: Path) -> Iterator[None]:
    with _blaming(place.parent):
        try:
            yield
        except PermissionError as error:
            raise AvaportError(
                f'"{place}" cannot be replaced, so nothing was. Close the program that has it open, '
                "and check that it is not read-only."
            ) from error


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
