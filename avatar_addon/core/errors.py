"""Failures that are the user's to know about. Each message names the object and the remedy."""

import errno


class AvaportError(Exception):
    """The job cannot be done; the message says why."""


class SettingsError(AvaportError):
    """The call itself is wrong."""


class DamagedFileError(AvaportError):
    """Stored data contradicts the format. The message is a clause; the file's reader makes the sentence."""


class NewerFileError(AvaportError):
    """Its argument is the format version that a file states."""


class Cancelled(BaseException):
    """The user stopped the job."""


def sentence_for(error: Exception) -> str:
    """What to tell the user of any failure."""
    if isinstance(error, AvaportError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Memory ran out; close other programs, or export fewer clips or meshes."
    if isinstance(error, OSError) and error.filename:
        return f'"{error.filename}" cannot be used ({error.strerror}); check the path and its permissions.'
    if isinstance(error, OSError) and error.errno in {errno.ENOSPC, errno.EFBIG, errno.EDQUOT}:
        return f"A file could not be written ({error.strerror}), so nothing was replaced; free some space."
    return f"Avaport failed unexpectedly ({type(error).__name__}: {error}). Run it with --verbose, and report that."


def require(condition: object, fault: str) -> None:
    """Refuse stored data unless `condition` holds."""
    if not condition:
        raise DamagedFileError(fault)
