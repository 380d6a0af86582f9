"""One piece of the service's work, in a process whose memory is limited."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...core.tables import Table
from ...formats import message as messages
from ..outputs.destination import Destination
from ..video.filming import film_message
from .intake import intake

MOST_BYTES = 4 * 2**30
"""Of memory."""
LONGEST_SECONDS = 60
"""Of a message."""


def chore(
    report: Report,
    settings: Settings,
    target: Path,
    item: dict[str, Any] | None = None,
    message: dict[str, Any] | None = None,
) -> Steps[None]:
    """`item` has the arguments of `intake`, and `message` what a message's file would."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    if item:
        return intake(report, settings, folder=target, **item)
    table = Table(message or {}, target.with_name("message"))
    limited = replace(messages.from_table(table), longest=LONGEST_SECONDS)
    destination = Destination(target, force=True)  # the entry's folder is the service's own
    return film_message(report, settings, limited, destination)
