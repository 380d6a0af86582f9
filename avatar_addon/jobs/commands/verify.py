"""Re-import a file and compare it with its source, as Blender evaluates both."""

from dataclasses import asdict
from pathlib import Path

from ...animation.keys import choose_keys
from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Status, Steps
from ..pipeline.blender_access import need_blender
from ..pipeline.sources import OWN_SUFFIXES, check_source, open_mp4, open_source

_SINGLE_PRECISION_MM = 0.005


def verify(
    report: Report, settings: Settings, source: Path | None, file: Path, tolerance: float | None = None
) -> Steps[None]:
    """Against the open scene if there is no `source`. The tolerance is the file's own unless one is given."""
    if source:
        check_source(source)
    opened = yield from open_mp4(file)
    avatar = opened.avatar
    if any(change.kind == "teleport" for change in avatar.changes):
        raise AvaportError(f'"{file}" was teleported, so it is meant to differ from its source; verify a plain export.')
    need_blender()
    from ...blender import comparing, loading
    from ...blender.build import building
    from ...blender.read import selection

    if source and source.suffix.lower() in OWN_SUFFIXES:
        original = yield from open_source(source, Settings(), Report())
        loading.empty_scene()
        yield from building.add_to_open_scene(original, choose_keys(original, 0)[0])
    elif source:
        yield Status(f"Opening {source.name}")
        loading.load(source, Report(), run_scripts=settings.run_scripts)
    name = settings.object or selection.named_in_open_scene(avatar.skeleton.name if len(avatar.skeleton) else "")
    deviation = yield from comparing.compare(selection.in_open_scene(name, by_selection=not source), avatar, report)
    avatar.summarise(report)
    report.tolerance_mm, report.error_mm = tolerance or opened.tolerance_mm, round(deviation.worst_mm, 4)
    report.errors_mm = {name: round(mm, 4) for name, mm in asdict(deviation).items()}
    adapted = sum(change.error_mm for change in avatar.changes)
    allowed = f"the tolerance of {report.tolerance_mm:g} mm"
    allowed += f" and the {adapted:.2f} mm that adapting recorded" if adapted else ""
    if deviation.worst_mm > report.tolerance_mm + adapted + _SINGLE_PRECISION_MM:
        report.fail(f'"{file.name}" is up to {deviation.worst_mm:.2f} mm from its source, which is over {allowed}.')
    if report.ok:
        report.findings["Verified"] = {"Within": allowed}
