"""Adapt an avatar and write it in the format that the target's name asks for."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ...adapt import devices
from ...adapt.materials import textures
from ...adapt.materials.repainting import without_toon
from ...animation import finishing
from ...core import files
from ...core.errors import AvaportError
from ...core.options import TOLERANCE_RANGE_MM, Settings
from ...core.report import Budget, Report
from ...core.steps import Status, Steps
from ...formats.mpegv import sidecar
from ...formats.vrm import licence
from ...model.avatar import Avatar
from . import features, registry, sidecars
from .adapting import adapt, warn_if_over
from .writers import Delivery


def check_target(target: Path, inputs: Iterable[Path], settings: Settings) -> None:
    """Refuse before the work, not after it."""
    has_sidecar = registry.target_format(target).is_avatar_file
    registry.refuse_inapplicable(settings, [target], as_input=False)
    if settings.profile:
        devices.load(settings.profile)
    paths = level_paths(target, settings.lods)
    check_replaceable([*paths, *(sidecar.path_beside(path) for path in paths if has_sidecar)], inputs, settings)


def check_replaceable(paths: list[Path], inputs: Iterable[Path], settings: Settings) -> None:
    sources = [path for path in inputs if path.exists()]
    avatar_files = [path for path in sources if registry.format_of(path) is registry.AVATAR_FILE]
    sources += filter(None, map(sidecars.find_beside, avatar_files))
    for path in (path for path in paths if path.exists()):
        files.check_is_no_other_thing(path)
        if not settings.force and any(path.samefile(source) for source in sources):
            raise AvaportError(f'"{path}" is an input; choose another name, or replace it with --force.')
        if not settings.force and (found := registry.format_of(path)) and found.holds_work:
            raise AvaportError(f'"{path}" exists; choose another name, or replace it with --force.')


def level_paths(target: Path, count: int) -> list[Path]:
    return [target, *(target.with_name(f"{target.stem}_lod{level}{target.suffix}") for level in range(1, count))]


def deliver(
    avatar: Avatar, target: Path, settings: Settings, report: Report, *, discard_scene: bool
) -> Steps[tuple[Avatar, Avatar]]:
    """`discard_scene` lets it empty Blender's open scene. Returns the avatar before and after adapting."""
    written, profile = registry.target_format(target), devices.load(settings.profile) if settings.profile else None
    assert written.write
    if settings.tolerance is None and avatar.tolerance_mm and not written.is_avatar_file:
        # Opening a fine file must not coarsen it.
        settings = replace(
            settings, tolerance=min(settings.tolerance_mm, max(avatar.tolerance_mm, TOLERANCE_RANGE_MM[0]))
        )
    avatar, bar = finishing.finished(avatar, settings, report), licence.bar_to_changes(avatar.credits)
    with files.writing(target.parent, report.files) as drafts:
        if written.is_avatar_file:
            yield Status("Describing the avatar")
            avatar = sidecars.described(avatar)  # while it has all its detail; the labels follow each edit
        else:
            avatar = textures.as_png(avatar, "image/avif")
        if written.prepare:
            avatar = yield from written.prepare(avatar, settings, report)
        level, compared = settings, (avatar, avatar)
        for path in level_paths(target, settings.lods):
            level_report = report if path == target else Report(warnings=report.warnings)
            adapted = yield from adapt(avatar, level, level_report)
            if settings.textures == "auto" and not written.is_avatar_file:
                adapted = textures.as_lossy_as(adapted, avatar)
            compared = compared if path != target else (avatar, adapted)
            written.warn_of_losses(adapted, level_report)
            adapted = adapted if features.TOON in written.carries else without_toon(adapted)
            result = yield from written.write(adapted, Delivery(path, drafts, level, level_report, discard_scene))
            _warn_if_changes_are_barred(result, bar, level_report)
            result.summarise(level_report)
            level = replace(settings, triangles=max(1, result.triangle_count // 2))
    if profile and devices.DOWNLOAD in profile.limits:
        size = round(target.stat().st_size / 2**20, 3)
        report.budgets.append(Budget(devices.DOWNLOAD, size, profile.limits[devices.DOWNLOAD], size))
        warn_if_over(report.budgets[-1], profile, report)
    return compared


def _warn_if_changes_are_barred(avatar: Avatar, term: str | None, report: Report) -> None:
    """Converting is no change, and clips are no part of a VRM."""
    changed = any(change.kind not in {"clips", "frames"} for change in avatar.changes)
    if changed and term:
        report.warn(
            f'"{avatar.name}" was changed, and its licence says "{term}". Ask its author before you use or share it.'
        )
