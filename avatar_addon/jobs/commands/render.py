"""`avaport render`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import Settings, options_of_stages
from ...core.report import Report
from ...core.steps import Steps
from ..command import Command, flag, output, positional
from ..video.filming import render_message


@dataclass(frozen=True, kw_only=True)
class RenderCommand(Command):
    """Turn a message into a video, or a .blend."""

    message: Path = positional("MESSAGE.toml")
    target: Path = output("OUT.mp4")
    draft: bool = flag("--draft", help="small and quick", default=False)
    cycles: bool = flag("--cycles", help="slow, but with light that bounces", default=False)

    manual = "videos.md"
    options = (options_of_stages("reading") | {"force"}) - {"object"}

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        return render_message(report, settings, self.message, self.target, draft=self.draft, cycles=self.cycles)
