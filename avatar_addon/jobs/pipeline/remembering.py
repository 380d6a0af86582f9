"""Keep opened avatars between jobs, for a process that is given the same few files again and again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from ...core.report import Report
from ...core.steps import Steps
from ...model.avatar import Avatar

_MOST_KEPT = 8

_is_on = ContextVar("is_on", default=False)
_kept: dict[Path, tuple[Avatar, list[str]]] = {}
"""With the warnings that opening gave. The one that was used longest ago comes first."""


@contextmanager
def unchanging_files() -> Iterator[None]:
    """The caller promises that what is opened meanwhile never changes, nor does its sidecar."""
    before = _is_on.set(True)
    try:
        yield
    finally:
        _is_on.reset(before)


def remembered(path: Path, report: Report, read: Callable[[Report], Steps[Avatar]]) -> Steps[Avatar]:
    """What `read` gives. Inside `unchanging_files`, it is not called for a file that is still kept."""
    if not _is_on.get():
        return (yield from read(report))
    kept = _kept.pop(path, None)
    if kept is None:
        own_report = Report()
        kept = (yield from read(own_report)), own_report.warnings
    _kept[path] = kept
    if len(_kept) > _MOST_KEPT:
        del _kept[next(iter(_kept))]
    avatar, warnings = kept
    for warning in warnings:
        report.warn(warning)
    return avatar
