"""`avaport batch`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import EVERY_OPTION, Settings
from ...core.report import Report
from ...core.steps import Steps
from ..batch.converting import convert_tree
from ..command import Command, flag, output, positional
from ..pipeline import registry

_FORMATS = ", ".join(each.name for each in registry.WRITTEN.values())


@dataclass(frozen=True, kw_only=True)
class BatchCommand(Command):
    """Convert a whole tree of files."""

    folder: Path = positional("FOLDER")
    target: Path = output("FOLDER")
    format: str = flag("--format", "TYPE", f"one of {_FORMATS} (default: mp4)", default="mp4")
    jobs: int | None = flag("--jobs", "N", "Blender processes (default: one for each core, up to 8)", default=None)
    timeout: float | None = flag("--timeout", "SECONDS", "give up on a file after this long", default=None)
    verify: bool = flag("--verify", help="verify each .mp4 against its source", default=False)
    scheduler: str | None = flag("--scheduler", "ADDRESS", "run on a Dask cluster", default=None)

    manual = "#batches"
    options = EVERY_OPTION

    @property
    def discards_scene(self) -> bool:
        return False

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        return convert_tree(
            report,
            settings,
            self.folder,
            self.target,
            format=self.format,
            jobs=self.jobs,
            timeout=self.timeout,
            verify=self.verify,
            scheduler=self.scheduler,
        )
