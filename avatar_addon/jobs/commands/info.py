"""Tell what an avatar file holds."""

from pathlib import Path

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ..pipeline.sources import open_mp4
from .pack import holds_scene, open_scene_file, summarise


def info(report: Report, _settings: Settings, source: Path) -> Steps[None]:
    if holds_scene(source):
        summarise((yield from open_scene_file(source)), source.name, report)
        report.files = {str(source): sum(report.parts.values())}
        return
    opened = yield from open_mp4(source)
    opened.avatar.summarise(report)
    report.parts, report.files = opened.parts, {str(source): sum(opened.parts.values())}
    report.tolerance_mm, report.error_mm = opened.tolerance_mm, opened.avatar.error_mm
    report.errors_mm = {"at_export_mm": opened.avatar.error_mm}
