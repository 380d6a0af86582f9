"""`avaport convert`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import EVERY_OPTION, Settings
from ...core.report import Report
from ...core.steps import Steps
from ..command import Command, output, positional
from ..pipeline.registry import holds_only_motion
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver


@dataclass(frozen=True, kw_only=True)
class ConvertCommand(Command):
    """Export, import and adapt; the endings choose the formats."""

    source: Path = positional("IN")
    target: Path = output()

    manual = "#formats"
    options = EVERY_OPTION

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        destination = check_target(self.target, [self.source], settings)
        avatar = yield from open_source(self.source, settings, report, motion_only=holds_only_motion(self.target))
        report.source_bytes = self.source.stat().st_size
        yield from deliver(avatar, destination, settings, report, discard_scene=True)
