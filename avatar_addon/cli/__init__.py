"""The command line: arguments in, report out."""

import sys
import traceback
from contextlib import suppress

from ..core import steps
from ..core.errors import SettingsError, sentence_for
from ..core.report import Report
from ..jobs import process
from .terminal import Terminal

_FAILED = 1
_WRONG_CALL = 2


def main(arguments: list[str], *, last: bool = False) -> int:
    """Returns the exit code. `last` says that the process ends afterwards, so Blender stays silenced."""
    report = Report()
    terminal = Terminal(as_json="--json" in arguments, verbose="--verbose" in arguments, last=last)

    def say_stopped() -> None:
        _finish(terminal, _failure(report, "Stopped. No file was left half written."))

    with terminal:
        try:
            with process.last_words(say_stopped):
                _run_command(arguments, terminal, report)
        except SystemExit:  # after --help
            return 0
        except KeyboardInterrupt:
            say_stopped()
            return process.INTERRUPTED
        except Exception as error:
            if terminal.verbose:
                traceback.print_exc()
            _finish(terminal, _failure(report, sentence_for(error)))
            return _WRONG_CALL if isinstance(error, SettingsError) else _FAILED
        _finish(terminal, report)
    return 0 if report.ok else _FAILED


def run(arguments: list[str] | None = None) -> None:
    """Run as a program."""
    process.begin()
    process.end(main(sys.argv[1:] if arguments is None else arguments, last=True))


def _run_command(arguments: list[str], terminal: Terminal, report: Report) -> None:
    # These take half a second to load, in which Ctrl+C must already work.
    from ..jobs import catalogue
    from .arguments import parse

    command, settings = parse(arguments, terminal.output)
    work = catalogue.start_command(command, settings, report)
    steps.run(work, lambda status: terminal.show(status, report))


def _failure(unfinished: Report, reason: str) -> Report:
    report = Report(warnings=list(unfinished.warnings))
    report.fail(reason)
    return report


def _finish(terminal: Terminal, report: Report) -> None:
    with suppress(OSError):  # the pipe or the terminal may be gone
        terminal.finish(report)
