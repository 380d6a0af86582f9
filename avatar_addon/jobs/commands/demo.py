"""`avaport demo`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...create.sample import sample_avatar
from ..checks.verifying import verify
from ..command import Command, output
from ..outputs.destination import Destination
from ..pipeline import sidecars
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver

_FAITHFUL = Settings(tolerance=0.01)
_USUAL_FOLDER = Path("demo")


@dataclass(frozen=True, kw_only=True)
class DemoCommand(Command):
    """Build the sample avatar, export it, import it again and verify it."""

    folder: Path = output("FOLDER", default=_USUAL_FOLDER)

    options = frozenset({"force"})
    is_in_api = False

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        source = self._destination("sample.blend", settings)
        exported = self._destination("sample.mp4", settings)
        imported = self._destination("sample_imported.blend", settings)
        sidecars.typed_entries(exported.path, settings)  # one that cannot be read stops the demo before it writes

        side_report = Report(warnings=report.warnings)  # the figures are the export's
        yield from deliver(sample_avatar(), source, _FAITHFUL, side_report, discard_scene=True)
        yield from _convert(source.path, exported, settings, report)
        yield from _convert(exported.path, imported, settings, side_report)
        yield from verify(report, settings, source.path, exported.path)
        report.source_bytes = source.path.stat().st_size
        report.files |= side_report.files

    def _destination(self, name: str, settings: Settings) -> Destination:
        return check_target(self.folder / name, [], settings, home=self.folder)


def _convert(source: Path, destination: Destination, settings: Settings, report: Report) -> Steps[None]:
    avatar = yield from open_source(source, settings, report)
    yield from deliver(avatar, destination, settings, report, discard_scene=True)
