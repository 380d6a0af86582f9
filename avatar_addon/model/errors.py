"""Failures that are the user's to know about. Each message names the object and the remedy."""


class AvaportError(Exception):
    """The job cannot be done; the message says why."""


class SettingsError(AvaportError):
    """The call itself is wrong."""


class DamagedFileError(AvaportError):
    """Stored data contradicts the format. The message is a clause; the file's reader makes the sentence."""


class Cancelled(BaseException):
    """The user stopped the job."""


def require(condition: object, fault: str) -> None:
    """Refuse stored data unless `condition` holds."""
    if not condition:
        raise DamagedFileError(fault)
