"""`avaport verify`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ..checks.verifying import verify
from ..command import Command, positional


@dataclass(frozen=True, kw_only=True)
class VerifyCommand(Command):
    """Import a file into Blender, and compare it with its source as Blender evaluates both.

    In the API, None as the source stands for the open scene. `Report.ok` is the verdict.
    """

    source: Path | None = positional("SOURCE")
    file: Path = positional("FILE")

    options = frozenset({"tolerance", "object", "run_scripts"})

    @property
    def discards_scene(self) -> bool:
        return self.source is not None

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        return verify(report, settings, self.source, self.file)
