"""Tell what an avatar file holds."""

from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ..pipeline.sources import open_mp4


def info(report: Report, _settings: Settings, source: Path) -> Steps[None]:
    opened = yield from open_mp4(source)
    opened.avatar.summarise(report)
    report.parts, report.files = opened.parts, {str(source): sum(opened.parts.values())}
    report.tolerance_mm, report.error_mm = opened.tolerance_mm, opened.avatar.error_mm
    report.errors_mm = {"at_export_mm": opened.avatar.error_mm}
