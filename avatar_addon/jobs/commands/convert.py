"""Convert one file to another."""

from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver


def convert(report: Report, settings: Settings, source: Path, target: Path) -> Steps[None]:
    """Blender's open scene is discarded."""
    destination = check_target(target, [source], settings)
    avatar = yield from open_source(source, settings, report)
    report.source_bytes = source.stat().st_size
    yield from deliver(avatar, destination, settings, report, discard_scene=True)
