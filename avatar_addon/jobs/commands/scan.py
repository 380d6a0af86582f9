"""`avaport scan`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import OPTIONS_OF_MADE_AVATARS, Settings
from ...core.report import Report
from ...core.steps import Steps
from ..command import Command, output, positional
from ..inputs.scans import avatar_from_scans
from ..pipeline.targets import check_target, deliver


@dataclass(frozen=True, kw_only=True)
class ScanCommand(Command):
    """Turn depth frames or point clouds into a rigged avatar."""

    folder: Path = positional("FOLDER")
    target: Path = output()

    manual = "making.md#scans"
    options = OPTIONS_OF_MADE_AVATARS

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        destination = check_target(self.target, [], settings)
        avatar = yield from avatar_from_scans(self.folder, report)
        yield from deliver(avatar, destination, settings, report, discard_scene=True)
