"""Export, import and convert: from a file or the open scene, to a file or the open scene."""

from pathlib import Path

from ..formats import files
from ..model.errors import AvaportError
from ..model.report import Report
from ..model.settings import Settings
from ..model.steps import Steps
from .sources import OWN_SUFFIXES, check_source, need_blender, open_mp4, open_source
from .targets import check_target, deliver, needed_keys


def convert(report: Report, settings: Settings, source: Path, target: Path) -> Steps[None]:
    """Blender's open scene is discarded."""
    check_target(target, [source], settings)
    avatar = yield from open_source(source, settings, report)
    yield from deliver(avatar, target, settings, report, alone=True)


def export_scene(report: Report, settings: Settings, target: Path, collection: str = "") -> Steps[None]:
    need_blender()
    from ..scene import cast, loading, reading

    check_target(target, loading.open_files(), settings)
    chosen = cast.in_open_scene(settings.object, by_selection=True, collection=collection)
    avatar = yield from reading.read_avatar(chosen, settings, report)
    yield from deliver(avatar, target, settings, report, alone=False)


def import_file(report: Report, settings: Settings, source: Path) -> Steps[None]:
    check_source(source)
    if source.suffix.lower() not in OWN_SUFFIXES:
        raise AvaportError(f'"{source}" is not an .mp4 or .x3d avatar; use Blender\'s own importer for it.')
    need_blender()
    from ..scene import building

    avatar = yield from open_source(source, settings, report)
    keys = yield from needed_keys(avatar, Settings(tolerance=0.01), Report())
    yield from building.add_to_open_scene(avatar, keys)
    report.describe(avatar)


def info(report: Report, _settings: Settings, source: Path) -> Steps[None]:
    files.check_readable(source)
    opened = yield from open_mp4(source)
    report.describe(opened.avatar)
    report.parts, report.files = opened.parts, {str(source): sum(opened.parts.values())}
    report.tolerance_mm, report.error_mm = opened.tolerance_mm, opened.avatar.error_mm
    report.errors_mm = {"at_export_mm": opened.avatar.error_mm}
