"""One piece of the service's work, in a process whose memory is limited."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...formats import message as messages
from ..outputs.destination import Destination
from ..pipeline.remembering import unchanging_files
from ..video.filming import film_message
from .intake import intake

LONGEST_SECONDS = 60
"""Of a message."""


def chore(
    report: Report,
    settings: Settings,
    target: Path,
    most_bytes: int,
    item: dict[str, Any] | None = None,
    message: dict[str, Any] | None = None,
) -> Steps[None]:
    """`most_bytes` is of memory. `item` has the arguments of `intake`, and `message` what a message's file would."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    try:
        if item:
            yield from intake(report, settings, folder=target, **item)
        else:
            yield from _film(report, settings, target, message or {})
    except MemoryError as error:
        limit = f"{most_bytes / 2**30:g} GB"
        raise AvaportError(f"It needs more than the {limit} of memory that a job may use; make it smaller.") from error


def _film(report: Report, settings: Settings, target: Path, message: dict[str, Any]) -> Steps[None]:
    limited = replace(messages.composed(message, target.with_name("message")), longest=LONGEST_SECONDS)
    destination = Destination(target, force=True)  # the entry's folder is the service's own
    with unchanging_files():  # another upload gets another folder
        yield from film_message(report, settings, limited, destination)
