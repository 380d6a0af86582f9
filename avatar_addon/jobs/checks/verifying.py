"""Re-import a file and compare it with its source, as Blender evaluates both."""

from dataclasses import asdict, replace
from pathlib import Path

from ...animation.keys import choose_keys
from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Change, Report
from ...core.steps import Steps
from ..packed_scenes import holds_scene, verify_scene
from ..pipeline import registry
from ..pipeline.blender_access import need_blender
from ..pipeline.sources import check_sources, load_source, open_mp4, open_source

_SINGLE_PRECISION_MM = 0.005


def verify(report: Report, settings: Settings, source: Path | None, file: Path) -> Steps[None]:
    """Against the open scene if there is no `source`. The tolerance is the file's own unless one is given."""
    if source and holds_scene(file):
        return (yield from verify_scene(report, settings, source, file))
    check_sources([source] if source else [], settings)
    opened = yield from open_mp4(file)
    is_direct = source and registry.source_format(source).read and not settings.object
    original = (yield from open_source(source, Settings(), Report())) if source and is_direct else None
    avatar = replace(opened.avatar, changes=_changes_since(original.changes if original else (), opened.avatar.changes))
    if any(change.kind in {"teleport", "look"} for change in avatar.changes):
        raise AvaportError(f'"{file}" was teleported, so it is meant to differ from its source; verify a plain export.')
    need_blender()
    from ...blender import comparing, loading
    from ...blender.build import building
    from ...blender.read import selection

    if original:
        loading.empty_scene()
        yield from building.add_to_open_scene(original, choose_keys(original, 0)[0])
    elif source:
        yield from load_source(source, settings, report.aside())
    report.used_options.add("object")
    name = settings.object or selection.named_in_open_scene(avatar.skeleton.name if len(avatar.skeleton) else "")
    deviation = yield from comparing.compare(selection.in_open_scene(name, by_selection=not source), avatar, report)
    opened.avatar.summarise(report)
    report.tolerance_mm, report.error_mm = settings.tolerance or opened.tolerance_mm, round(deviation.worst_mm, 4)
    report.errors_mm = {name: round(mm, 4) for name, mm in asdict(deviation).items()}
    adapted = sum(change.error_mm for change in avatar.changes)
    allowed = f"the tolerance of {report.tolerance_mm:g} mm"
    allowed += f" and the {adapted:.2f} mm that adapting recorded" if adapted else ""
    if deviation.worst_mm > report.tolerance_mm + adapted + _SINGLE_PRECISION_MM:
        report.fail(f'"{file.name}" is up to {deviation.worst_mm:.2f} mm from its source, which is over {allowed}.')
    if report.ok:
        report.findings["Verified"] = {"Within": allowed}


def _changes_since(inherited: tuple[Change, ...], changes: tuple[Change, ...]) -> tuple[Change, ...]:
    """Those that the source already had are no difference from it."""
    steps = [[(change.kind, change.before, change.after) for change in each] for each in (inherited, changes)]
    return changes[len(inherited) :] if steps[1][: len(inherited)] == steps[0] else changes
