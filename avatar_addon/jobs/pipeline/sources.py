"""Open any input as an avatar."""

from collections.abc import Sequence
from pathlib import Path

from ...core import files, paths
from ...core.errors import AvaportError
from ...core.option_kinds import Scope
from ...core.options import OPTIONS, Settings, options_of_stages
from ...core.report import Report
from ...core.steps import Status, Steps
from ...formats.mp4 import avatar_file
from ...humanoid import bone_map
from ...humanoid.completing import completed
from ...humanoid.recognition.any_plan import require_figure
from ...humanoid.recognition.recognise import require_humanoid
from ...model import choosing
from ...model.avatar import Avatar
from ..steps.clips.choose_clips import ChooseClips
from ..steps.runner import run_steps
from . import registry
from .blender_access import need_blender
from .readers import decode_mp4

SCENE_OPTIONS = options_of_stages("reading") - {"run_scripts"}
"""Those that reading any scene uses. Only a .blend has scripts."""


def check_sources(paths: Sequence[Path], settings: Settings) -> None:
    """Refuse before the work, not after it."""
    for path in paths:
        registry.source_format(path)
    registry.refuse_inapplicable(settings, paths, as_input=True)


def open_source(path: Path, settings: Settings, report: Report, *, motion_only: bool = False) -> Steps[Avatar]:
    """Formats that are not read directly replace Blender's open scene. With `motion_only`, nothing is baked."""
    return with_bone_map(_open_unmapped(path, settings, report, motion_only=motion_only), settings, report)


def _open_unmapped(path: Path, settings: Settings, report: Report, *, motion_only: bool) -> Steps[Avatar]:
    check_sources([path], settings)
    found = registry.source_format(path)
    report.inputs.append(path)
    if found.read:
        report.used_options.update(name for name in options_of_stages("reading") if not _needs_a_scene(name))
        avatar = yield from found.read(path, settings, report)
        return (yield from _chosen_part(avatar, settings, report))
    yield from load_source(path, settings, report)
    from ...blender.read import reading, selection

    objects = selection.in_open_scene(settings.object)
    return (yield from reading.read_avatar(objects, settings, report, motion_only=motion_only))


def _chosen_part(avatar: Avatar, settings: Settings, report: Report) -> Steps[Avatar]:
    """What the options choose of a file that was read directly. A scene's reader does the same as it reads."""
    if settings.object:
        avatar = choosing.character_called(avatar, settings.object)
        report.used_options.add("object")
    if settings.protect:
        avatar = choosing.with_protected_bone(avatar, settings.protect)
    if settings.clips is not None:
        avatar = yield from run_steps(avatar, report, ChooseClips(settings.clips))
    return avatar


def load_source(path: Path, settings: Settings, report: Report) -> Steps[None]:
    """Make a file Blender's open scene."""
    load = registry.source_format(path).load
    assert load
    need_blender()
    yield Status(f"Opening {path.name}")
    load(path, settings, report)
    report.used_options.update(SCENE_OPTIONS)
    from ...blender import loading

    report.inputs += loading.linked_files()


def with_bone_map(opening: Steps[Avatar], settings: Settings, report: Report) -> Steps[Avatar]:
    """Open an avatar, and give it the bone map of the settings. Faults in the map's file are told first."""
    if not settings.bone_map:
        return (yield from opening)
    path = paths.usable(Path(settings.bone_map))
    roles = bone_map.read(path)
    avatar = yield from opening
    report.inputs.append(path)
    return bone_map.applied(avatar, roles, str(path))


def open_humanoid(path: Path, settings: Settings, report: Report, *, motion_only: bool = False) -> Steps[Avatar]:
    avatar = yield from open_source(path, settings, report, motion_only=motion_only)
    require_humanoid(completed(avatar), str(path))
    return avatar


def open_figure(path: Path, settings: Settings, report: Report, *, motion_only: bool = False) -> Steps[Avatar]:
    """An avatar of any known body plan."""
    avatar = yield from open_source(path, settings, report, motion_only=motion_only)
    require_figure(avatar, str(path))
    return avatar


def require_avatar_file(path: Path) -> None:
    """One with an ending of no format may still be one."""
    files.check_readable(path)
    found = registry.format_of(path)
    if found and not found.is_avatar_file:
        raise AvaportError(f'"{path}" is not an .mp4 avatar, which is needed here; convert it to one first.')


def open_mp4(path: Path) -> Steps[avatar_file.Opened]:
    require_avatar_file(path)
    return decode_mp4(path)


def _needs_a_scene(option: str) -> bool:
    return Scope.SCENE_INPUT in OPTIONS[option].scopes
