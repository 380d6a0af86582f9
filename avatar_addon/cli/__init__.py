"""The command line: arguments in, report out."""

import sys
import traceback
from contextlib import suppress

from ..core import steps
from ..core.errors import SettingsError, sentence_for
from ..core.report import Report
from ..jobs import catalogue, process
from .arguments import parse
from .terminal import Terminal

_INTERRUPTED = 130


def main(arguments: list[str], *, last: bool = False) -> int:
    """Returns the exit code. `last` says that the process ends afterwards, so Blender stays silenced."""
    report, code = Report(), 0
    with Terminal(as_json="--json" in arguments, verbose="--verbose" in arguments, last=last) as terminal:
        try:
            job, settings, job_arguments = parse(arguments, terminal.output)
            if job == "serve":  # it gives jobs to others, and is none itself
                from ..server.serving import serve

                work = serve(report, settings, **job_arguments)
            else:
                work = catalogue.start(job, report, settings, job_arguments)
            steps.run(work, lambda status: terminal.show(status, report))
            code = int(not report.ok)
        except SystemExit:  # after --help
            return 0
        except KeyboardInterrupt:
            report.fail("Stopped. No file was left half written.")
            code = _INTERRUPTED
        except Exception as error:
            if terminal.verbose:
                traceback.print_exc()
            report = Report(warnings=report.warnings)
            report.fail(sentence_for(error))
            code = 2 if isinstance(error, SettingsError) else 1
        with suppress(OSError):  # the pipe or the terminal may be gone
            terminal.finish(report)
    return code


def run(arguments: list[str] | None = None) -> None:
    """Run as a program."""
    process.begin()
    process.end(main(sys.argv[1:] if arguments is None else arguments, last=True))
