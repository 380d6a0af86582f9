"""What the user sees: the report on standard output, and progress and warnings on standard error."""

import json
import os
import sys
import time
from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from typing import TextIO

from ..core.report import Report
from ..core.steps import Status

_BAR = 20
_USUAL_COLUMNS = 80
_REDRAW_SECONDS = 0.1


class Terminal(ExitStack):
    """While it is open, whatever Blender prints is dropped, or sent to standard error when verbose."""

    def __init__(self, *, as_json: bool, verbose: bool, last: bool) -> None:
        super().__init__()
        self.as_json, self.verbose = as_json, verbose
        self.output, self._errors = self._take(sys.stdout, 1, last), self._take(sys.stderr, 2, last)
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(2 if verbose else nowhere.fileno(), 1)
            os.dup2(1, 2)
        if sys.platform == "win32":  # there a console's streams raise once their descriptors point elsewhere
            self.enter_context(redirect_stdout(self._reopened(1)))
            self.enter_context(redirect_stderr(self._reopened(2)))
        self._label = ""
        self._drawn_at = 0.0
        self._drawn_letters = 0
        self._warned = 0

    def _reopened(self, number: int) -> TextIO:
        stream = os.fdopen(number, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)
        self.callback(_close, stream)
        return stream

    def _take(self, stream: TextIO, number: int, last: bool) -> TextIO:
        stream.flush()
        # Windows gives a pipe or a file its old code page, which has no letters of most scripts.
        encoding = "utf-8" if sys.platform == "win32" else stream.encoding
        duplicate = os.fdopen(os.dup(number), "w", encoding=encoding, errors="backslashreplace")
        self.callback(_close, duplicate)
        if not last:
            self.callback(os.dup2, duplicate.fileno(), number)
        self.callback(stream.flush)
        return duplicate

    def show(self, status: Status, report: Report) -> None:
        self._warn(report)
        if status.announce:
            self._line(status.label)
        elif self._errors.isatty() and (
            status.label != self._label or time.monotonic() - self._drawn_at > _REDRAW_SECONDS
        ):
            filled = round(_BAR * status.done)
            text = f"[{'#' * filled}{'.' * (_BAR - filled)}] {_printable(status.label)}"
            self._draw(text[: self._columns() - 1])
            self._label = status.label
            self._drawn_at = time.monotonic()

    def _columns(self) -> int:
        try:
            return os.get_terminal_size(self._errors.fileno()).columns or _USUAL_COLUMNS
        except OSError:  # Windows calls its null device a terminal
            return _USUAL_COLUMNS

    def _draw(self, text: str) -> None:
        """Over the last line. Windows' old console would print an escape code as it is, so spaces wipe it."""
        wipe = " " * min(self._drawn_letters, self._columns() - 1)
        print(f"\r{wipe}\r{text}", end="", file=self._errors, flush=True)
        self._drawn_letters = 2 * len(text)  # some scripts' letters are twice as wide

    def finish(self, report: Report) -> None:
        self._warn(report)
        self._clear()
        if self.as_json:
            print(json.dumps(report.as_dict(), indent=2), file=self.output)
        else:
            if report.verdict:
                print(_printable(report.verdict), file=self.output)
            for title, rows in report.sections():
                width = min(32, max(len(label) for label, _ in rows))
                lines = [title, *(f"  {label:<{width}}  {value}" for label, value in rows)]
                print(*map(_printable, lines), sep="\n", file=self.output)
        self.output.flush()
        for failure in report.failures:
            self._line(f"error: {failure}")

    def _warn(self, report: Report) -> None:
        for warning in report.warnings[self._warned :]:
            self._line(f"warning: {warning}")
        self._warned = len(report.warnings)

    def _line(self, text: str) -> None:
        self._clear()
        print(_printable(text), file=self._errors, flush=True)

    def _clear(self) -> None:
        if self._label:
            self._draw("")
            self._label = ""


def _printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(ascii(letter)[1:-1] if letter < " " or "\x7f" <= letter < "\xa0" else letter for letter in text)


def _close(stream: TextIO) -> None:
    with suppress(OSError):
        stream.close()
