"""Convert one file to another, and tell what a file holds."""

from pathlib import Path

from ..formats import files
from ..model.report import Report
from ..model.settings import Settings
from ..model.steps import Steps
from .sources import open_mp4, open_source
from .targets import check_target, deliver


def convert(report: Report, settings: Settings, source: Path, target: Path) -> Steps[None]:
    """Blender's open scene is discarded."""
    check_target(target, [source], settings)
    avatar = yield from open_source(source, settings, report)
    yield from deliver(avatar, target, settings, report, alone=True)


def info(report: Report, _settings: Settings, source: Path) -> Steps[None]:
    files.check_readable(source)
    opened = yield from open_mp4(source)
    report.describe(opened.avatar)
    report.parts, report.files = opened.parts, {str(source): sum(opened.parts.values())}
    report.tolerance_mm, report.error_mm = opened.tolerance_mm, opened.avatar.error_mm
    report.errors_mm = {"at_export_mm": opened.avatar.error_mm}
