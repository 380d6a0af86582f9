"""Read files, with a clear error where that fails."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import limits, paths
from .errors import AvaportError


def check_readable(path: Path) -> None:
    paths.check_name(path)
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


def fingerprint(path: Path) -> str | None:
    """The SHA-256 of a file's contents. None if it is no plain file, or cannot be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def fingerprint_of(data: bytes) -> str:
    """What `fingerprint` gives for a file with these contents."""
    return hashlib.sha256(data).hexdigest()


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
