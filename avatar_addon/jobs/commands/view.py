"""`avaport view`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ..command import Command, flag, positional
from ..pipeline.sources import open_mp4
from ..viewer.serving import serve_until_stopped
from ..viewer.site import save_site


@dataclass(frozen=True, kw_only=True)
class ViewCommand(Command):
    """Play an avatar in a browser."""

    source: Path = positional("FILE.mp4")
    port: int = flag("--port", "N", "default: any free one", default=0)
    browser: bool = flag("--no-browser", help="only print the address", default=True)
    save: Path | None = flag("--save", "FOLDER", "write a static site in place of serving", default=None)

    manual = "player.md"
    options = frozenset({"force"})
    is_in_api = False

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        opened = yield from open_mp4(self.source)
        opened.avatar.summarise(report)
        if self.save:
            yield from save_site(self.source, opened.avatar, self.save, settings, report)
        else:
            yield from serve_until_stopped(self.source, self.port, report, opens_browser=self.browser)
