"""Show the main job on the sample avatar: save it, export it, bring it back and compare."""

from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...create.sample import sample_avatar
from ..pipeline.targets import check_target, deliver
from .convert import convert
from .verify import verify


def demo(report: Report, settings: Settings, folder: Path) -> Steps[None]:
    source, exported, imported = (folder / name for name in ("sample.blend", "sample.mp4", "sample_imported.blend"))
    for target in (source, imported):
        check_target(target, [], settings)
    beside = Report(files=report.files, warnings=report.warnings)
    yield from deliver(sample_avatar(), source, Settings(tolerance=0.01), beside, discard_scene=True)
    yield from convert(report, settings, source, exported)
    yield from convert(beside, settings, exported, imported)
    yield from verify(report, settings, source, exported)
