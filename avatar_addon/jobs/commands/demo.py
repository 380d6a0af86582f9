"""Show the main job on the sample avatar: save it, export it, bring it back and compare."""

from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...create.sample import sample_avatar
from ..outputs.destination import Destination
from ..pipeline import sidecars
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver
from .verify import verify

_FAITHFUL = Settings(tolerance=0.01)


def demo(report: Report, settings: Settings, folder: Path) -> Steps[None]:
    source, exported, imported = (
        check_target(folder / name, [], settings, home=folder)
        for name in ("sample.blend", "sample.mp4", "sample_imported.blend")
    )
    sidecars.typed_entries(exported.path, settings)  # one that cannot be read stops the demo before it writes
    beside = Report(files=report.files, warnings=report.warnings)
    yield from deliver(sample_avatar(), source, _FAITHFUL, beside, discard_scene=True)
    yield from _convert(source.path, exported, settings, report)
    yield from _convert(exported.path, imported, settings, beside)
    yield from verify(report, settings, source.path, exported.path)
    report.source_bytes = source.path.stat().st_size
    report.files = {
        name: report.files[name] for name in sorted(report.files, key=lambda name: not name.endswith(".mp4"))
    }


def _convert(source: Path, destination: Destination, settings: Settings, report: Report) -> Steps[None]:
    avatar = yield from open_source(source, settings, report)
    yield from deliver(avatar, destination, settings, report, discard_scene=True)
