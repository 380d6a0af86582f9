"""Re-import a file and compare it with its source, as Blender evaluates both."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...animation.keys import choose_keys
from ...core.errors import AvaportError
from ...core.option_kinds import Scope
from ...core.options import DEFAULT_TOLERANCE_MM, Settings
from ...core.report import Change, Report
from ...core.steps import Steps
from ...model.avatar import Avatar
from ..packed_scenes import holds_scene, verify_scene
from ..pipeline import features, registry
from ..pipeline.blender_access import need_blender
from ..pipeline.sources import check_sources, open_mp4, open_source
from ..scene.open_scene import open_elsewhere
from .outside_reading import load_in_stock_blender

if TYPE_CHECKING:
    from ...blender.comparing import Deviation

_SINGLE_PRECISION_MM = 0.005
"""Allowed on top of the tolerance, since Blender evaluates in single precision."""


def verify(report: Report, settings: Settings, source: Path | None, file: Path) -> Steps[None]:
    """Against the open scene if there is no `source`. The tolerance is the file's own unless one is given."""
    if source and holds_scene(file):
        return (yield from verify_scene(report, settings, source, file))
    check_sources([source] if source else [], settings)
    file_format = registry.format_of(file) or registry.AVATAR_FILE
    stored = yield from _open_result(file, file_format, keeps_scene=not source)
    original = None
    if source and registry.source_format(source).read:
        original = yield from open_source(source, Settings(object=settings.object), Report())
    avatar = replace(stored, changes=_changes_since(original.changes if original else (), stored.changes))
    if any(change.kind in {"teleport", "look"} for change in avatar.changes):
        raise AvaportError(f'"{file}" was teleported, so it is meant to differ from its source; verify a plain export.')
    if any(change.kind == "frozen_shape_keys" for change in avatar.changes):
        raise AvaportError(
            f'"{file}" has frozen keys, so it is meant to differ from its source; verify a plain export.'
        )

    need_blender()
    report.used_options.add("object")
    tolerance_mm = settings.tolerance or stored.tolerance_mm or DEFAULT_TOLERANCE_MM
    measure = partial(_measure, source, original, avatar, file_format, settings)
    deviation = yield from measure(report, as_viewers_play=True)
    if deviation.worst_mm > tolerance_mm and _is_gltf(source) and file_format.is_avatar_file and not avatar.changes:
        # A stored file may have been made from its source's turns as Blender blends them.
        in_blender = yield from measure(report.aside(), as_viewers_play=False)
        if in_blender.worst_mm <= tolerance_mm:
            gap = f"Between keys it is up to {deviation.worst_mm:.2f} mm from how a glTF viewer plays it."
            report.warn(f'"{file.name}" matches its source as Blender plays it. {gap}')
            deviation = in_blender

    stored.summarise(report)
    report.changes = [replace(change, is_earlier=True) for change in report.changes]  # they are in what was measured
    report.tolerance_mm = tolerance_mm
    report.error_mm = round(deviation.worst_mm, 4)
    report.errors_mm = {name: round(mm, 4) for name, mm in asdict(deviation).items()}
    _judge(file, deviation.worst_mm, report.tolerance_mm, avatar.changes, report)


def _measure(
    source: Path | None,
    original: Avatar | None,
    avatar: Avatar,
    file_format: registry.Format,
    settings: Settings,
    report: Report,
    *,
    as_viewers_play: bool,
) -> Steps["Deviation"]:
    """`original` is the source as Avaport reads it, for where Blender cannot."""
    from ...blender import comparing, gltf_playback
    from ...blender.read import selection

    object_name = settings.object
    if source and (obstacle := (yield from load_in_stock_blender(source, settings, report.aside()))):
        assert original
        report.warn(f'{obstacle}, so "{source.name}" was opened by Avaport\'s own reader, which is left unchecked.')
        yield from _build_in_empty_scene(original)
        object_name = None
    elif as_viewers_play and _is_gltf(source):
        gltf_playback.play_as_viewers_do()
    armature_name = avatar.skeleton.name if len(avatar.skeleton) else ""
    object_name = object_name or selection.named_in_open_scene(armature_name)
    chosen = selection.in_open_scene(object_name, by_selection=not source)
    expected = comparing.Expected(
        meshes=features.MESHES in file_format.carries,
        every_clip=_should_have_every_clip(avatar, file_format),
        every_key=not settings.drop_keys and all(change.kind != "dropped_shape_keys" for change in avatar.changes),
    )
    return (yield from comparing.compare(chosen, avatar, expected, report))


def _is_gltf(source: Path | None) -> bool:
    return source is not None and registry.source_format(source).is_read_as_gltf


def _open_result(file: Path, file_format: registry.Format, *, keeps_scene: bool) -> Steps[Avatar]:
    if file_format.is_avatar_file:
        opened = yield from open_mp4(file)
        return replace(opened.avatar, tolerance_mm=opened.tolerance_mm)
    if keeps_scene:
        return replace((yield from open_elsewhere(file)), tolerance_mm=None)
    return (yield from open_source(file, Settings(), Report()))


def _should_have_every_clip(avatar: Avatar, file_format: registry.Format) -> bool:
    holds_several = features.MORE_CLIPS in file_format.carries and not file_format.has(Scope.VRM_OUTPUT)
    return holds_several and not any(change.kind == "clips" for change in avatar.changes)


def _build_in_empty_scene(avatar: Avatar) -> Steps[None]:
    from ...blender import loading
    from ...blender.build import building

    loading.empty_scene()
    exact_keys, _error = choose_keys(avatar, 0)
    yield from building.add_to_open_scene(avatar, exact_keys)


def _judge(file: Path, worst_mm: float, tolerance_mm: float, changes: tuple[Change, ...], report: Report) -> None:
    adapted_mm = sum(change.error_mm for change in changes)
    allowed = f"the tolerance of {tolerance_mm:g} mm"
    if adapted_mm:
        allowed += f" and the {adapted_mm:.2f} mm that adapting recorded"
    if worst_mm > tolerance_mm + adapted_mm + _SINGLE_PRECISION_MM:
        fault = f'"{file.name}" is up to {worst_mm:.2f} mm from its source, which is over {allowed}.'
        states_tolerance = registry.format_of(file) in {registry.AVATAR_FILE, None}
        report.fail(fault if states_tolerance else f"{fault} If it was written with more, give that as --tolerance.")
    if report.ok:
        report.findings["Verified"] = {"Within": allowed}


def _changes_since(inherited: tuple[Change, ...], changes: tuple[Change, ...]) -> tuple[Change, ...]:
    """Those that the source already had are no difference from it."""
    count = len(inherited)
    is_continuation = _without_errors(changes[:count]) == _without_errors(inherited)
    return changes[count:] if is_continuation else changes


def _without_errors(changes: tuple[Change, ...]) -> list[tuple[str, int, int]]:
    return [(change.kind, change.before, change.after) for change in changes]
