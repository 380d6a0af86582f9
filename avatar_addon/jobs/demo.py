"""Show the main job on the sample avatar: save it, export it, bring it back and compare."""

from pathlib import Path

from ..model.report import Report
from ..model.settings import Settings
from ..model.steps import Steps
from ..sample import sample_avatar
from .convert import convert
from .targets import check_target, deliver
from .verify import verify


def demo(report: Report, settings: Settings, folder: Path) -> Steps[None]:
    source, exported, imported = (folder / name for name in ("sample.blend", "sample.mp4", "sample_imported.blend"))
    for target in (source, imported):
        check_target(target, [], settings)
    beside = Report(files=report.files, warnings=report.warnings)
    yield from deliver(sample_avatar(), source, Settings(tolerance=0.01), beside, alone=True)
    yield from convert(report, settings, source, exported)
    yield from convert(beside, settings, exported, imported)
    yield from verify(report, settings, source, exported)
