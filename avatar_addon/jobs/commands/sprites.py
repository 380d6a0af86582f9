"""`avaport sprites`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import Settings, options_of_stages
from ...core.report import Report
from ...core.steps import Steps
from ..command import Command, flag, output, positional
from ..video.sprite_sheets import write_sprite_sheet


@dataclass(frozen=True, kw_only=True)
class SpritesCommand(Command):
    """Render a clip into a sheet with a JSON index."""

    source: Path = positional("IN")
    target: Path = output("SHEET.png")
    clip: str | None = flag("--clip", "NAME", "a name or a shared label (default: Walk, else the first)", default=None)
    directions: int = flag("--directions", "4|8", "default: 8", default=8, choices=(4, 8))
    size: int = flag("--size", "PX", "a sprite's side (default: 128)", default=128)
    count: int = flag("--count", "N", "sprites in each direction (default: 8)", default=8)

    manual = "videos.md"
    options = options_of_stages("reading") | {"force"}

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        return write_sprite_sheet(
            report,
            settings,
            self.source,
            self.target,
            clip=self.clip,
            directions=self.directions,
            size=self.size,
            count=self.count,
        )
