"""`avaport info`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from .. import packed_scenes
from ..command import Command, positional
from ..pipeline.sources import open_mp4


@dataclass(frozen=True, kw_only=True)
class InfoCommand(Command):
    """Tell the contents and the bytes per part; needs no Blender."""

    source: Path = positional("FILE.mp4")

    @property
    def discards_scene(self) -> bool:
        return False

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        if packed_scenes.holds_scene(self.source):
            scene = yield from packed_scenes.open_scene_file(self.source)
            packed_scenes.summarise(scene, self.source.name, report)
        else:
            opened = yield from open_mp4(self.source)
            opened.avatar.summarise(report)
            report.parts = opened.parts
            report.tolerance_mm = opened.tolerance_mm
            report.error_mm = opened.avatar.error_mm
            report.errors_mm = {"at_export_mm": opened.avatar.error_mm}
        report.files = {str(self.source): sum(report.parts.values())}
