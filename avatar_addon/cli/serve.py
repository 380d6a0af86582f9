"""`avaport serve`. It is declared here because the service gives jobs to others, and so stands above `jobs`."""

from dataclasses import dataclass
from pathlib import Path

from ..core.options import Settings
from ..core.report import Report
from ..core.steps import Steps
from ..jobs.command import Command, flag, positional


@dataclass(frozen=True, kw_only=True)
class ServeCommand(Command):
    """Run the service in which people compose messages."""

    folder: Path = positional("LIBRARY")
    port: int = flag("--port", "N", "default: 8000; 0 takes any free one", default=8000)
    host: str = flag("--host", "ADDRESS", "default: only this machine", default="127.0.0.1")
    scheduler: str | None = flag(
        "--scheduler", "ADDRESS", "render on a Dask cluster that shares the folder", default=None
    )

    manual = "service.md"
    is_in_api = False

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        from ..server.serving import serve

        return serve(report, settings, self.folder, self.port, self.host, self.scheduler)
