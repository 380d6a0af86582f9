"""What goes wrong inside Blender's operators."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import AvaportError

_ERROR_PREFIXES = re.compile(r"^(\w*Error: )+")


@contextmanager
def explained(failure: str, remedy: str) -> Iterator[None]:
    """An operator turns whatever is raised in it, Ctrl+C too, into text that may hold a whole traceback."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
        if any(line.startswith("KeyboardInterrupt") for line in lines):
            raise KeyboardInterrupt from error
        last_line = lines[-1] if lines else "no reason given"
        reason = _ERROR_PREFIXES.sub("", last_line).strip(". ")
        raise AvaportError(f"{failure} ({reason}); {remedy}.") from error
