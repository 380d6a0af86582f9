"""Convert one file to another, and tell what a file holds."""

from dataclasses import replace
from pathlib import Path

from ...core import files
from ...core.options import TOLERANCE_RANGE_MM, Settings
from ...core.report import Report
from ...core.steps import Steps
from ...formats.mp4 import avatar_file
from ..pipeline.sources import open_mp4, open_source
from ..pipeline.targets import check_target, deliver


def convert(report: Report, settings: Settings, source: Path, target: Path) -> Steps[None]:
    """Blender's open scene is discarded."""
    check_target(target, [source], settings)
    avatar = yield from open_source(source, settings, report)
    if source.suffix.lower() == ".mp4" != target.suffix.lower() and settings.tolerance == Settings().tolerance:
        stated = avatar_file.tolerance_of(files.read_bytes(source))  # opening a fine file must not coarsen it
        settings = replace(settings, tolerance=min(settings.tolerance, max(stated, TOLERANCE_RANGE_MM[0])))
    yield from deliver(avatar, target, settings, report, discard_scene=True)


def info(report: Report, _settings: Settings, source: Path) -> Steps[None]:
    files.check_readable(source)
    opened = yield from open_mp4(source)
    opened.avatar.summarise(report)
    report.parts, report.files = opened.parts, {str(source): sum(opened.parts.values())}
    report.tolerance_mm, report.error_mm = opened.tolerance_mm, opened.avatar.error_mm
    report.errors_mm = {"at_export_mm": opened.avatar.error_mm}
