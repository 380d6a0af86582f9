"""`avaport pack`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import DEFAULT_TOLERANCE_MM, Settings
from ...core.report import Report
from ...core.steps import Steps
from ..command import Command, flag, output, positional
from ..packed_scenes import pack_scene


@dataclass(frozen=True, kw_only=True)
class PackCommand(Command):
    """Put any XML scene into an MP4; needs no Blender."""

    source: Path = positional("SCENE")
    target: Path = output("OUT.mp4")
    tolerance: float = flag("--tolerance", "MM", "0 keeps every value (default: 1)", default=DEFAULT_TOLERANCE_MM)

    manual = "packing.md"
    options = frozenset({"force"})

    @property
    def discards_scene(self) -> bool:
        return False

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        return pack_scene(report, settings, self.source, self.target, self.tolerance)
