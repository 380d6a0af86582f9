"""`avaport unpack`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ..command import Command, output, positional
from ..packed_scenes import unpack_scene


@dataclass(frozen=True, kw_only=True)
class UnpackCommand(Command):
    """Give a packed scene's document back; needs no Blender."""

    source: Path = positional("FILE.mp4")
    target: Path = output("SCENE")

    manual = "packing.md"
    options = frozenset({"force"})

    @property
    def discards_scene(self) -> bool:
        return False

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        return unpack_scene(report, settings, self.source, self.target)
