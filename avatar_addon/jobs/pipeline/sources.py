"""Open any input as an avatar."""

import sys
from dataclasses import replace
from pathlib import Path

from ...core import files, limits
from ...core.errors import AvaportError, SettingsError
from ...core.options import Settings
from ...core.report import Change, Report, listed
from ...core.steps import Status, Steps, offload
from ...formats import references
from ...formats.mp4 import avatar_file
from ...formats.mpegv import sidecar
from ...humanoid import bone_map
from ...humanoid.recognition.recognise import require_humanoid
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics
from ...teleport.look import describing
from .blender_access import need_blender

OWN_SUFFIXES = (".mp4", ".x3d")
"""Avaport reads and writes these without Blender."""
SUFFIXES = (".blend", ".glb", ".gltf", ".vrm", ".fbx", ".bvh", ".dae", *OWN_SUFFIXES)


def check_source(path: Path) -> None:
    files.check_readable(path)
    if path.suffix.lower() not in SUFFIXES:
        raise AvaportError(f'"{path}" is of no type that Avaport reads; give one of {", ".join(SUFFIXES)}.')


def open_source(path: Path, settings: Settings, report: Report) -> Steps[Avatar]:
    """Types other than `OWN_SUFFIXES` replace Blender's open scene."""
    check_source(path)
    if path.suffix.lower() == ".mp4":
        opened = yield from open_mp4(path)
        return _with_chosen_clips(_with_sidecar(opened.avatar, path), settings)
    if path.suffix.lower() == ".x3d":
        from ...formats.x3d import hanim_reading

        avatar = yield from offload("Reading", lambda _: hanim_reading.read(path, report))
        return _with_chosen_clips(avatar, settings)
    need_blender()
    from ...blender import loading
    from ...blender.read import reading, selection

    yield Status(f"Opening {path.name}")
    loading.load(path, report, run_scripts=settings.run_scripts)
    return (yield from reading.read_avatar(selection.in_open_scene(settings.object), settings, report))


def files_behind(source: Path) -> list[Path]:
    """The other files that the source, which has just been opened, was made from."""
    found = [*references.of(source), *filter(None, [sidecar_of(source)])]
    if source.suffix.lower() in OWN_SUFFIXES:
        return found
    from ...blender import loading

    return [*found, *loading.linked_files()]


def open_humanoid(path: Path, settings: Settings, report: Report, map_path: Path | None = None) -> Steps[Avatar]:
    """`open_source` for a job that needs a humanoid, with the bone map in the given file."""
    roles = bone_map.read(map_path) if map_path else {}
    avatar = bone_map.applied((yield from open_source(path, settings, report)), roles, str(map_path))
    require_humanoid(avatar, str(path))
    return avatar


def open_mp4(path: Path) -> Steps[avatar_file.Opened]:
    if path.suffix.lower() in SUFFIXES and path.suffix.lower() != ".mp4":
        raise AvaportError(f'"{path}" is not an .mp4 avatar, which is needed here; convert it to one first.')
    data = files.read_bytes(path)
    return (yield from offload("Decoding", lambda progress: avatar_file.unpack(data, str(path), progress)))


def sidecar_of(path: Path) -> Path | None:
    """The sidecar beside an avatar file, in whatever case its name is."""
    beside = sidecar.path_beside(path)
    others = (
        other for other in sorted(path.parent.glob("*.[xX][mM][lL]")) if other.name.lower() == beside.name.lower()
    )
    return beside if beside.exists() else next(others, None)


def read_sidecar(path: Path) -> Characteristics:
    return sidecar.decode(files.read_bytes(path, limits.XML_BYTES), str(path))


def _with_sidecar(avatar: Avatar, path: Path) -> Avatar:
    """Only what someone has stated is kept, so that what was measured follows the avatar when it is edited."""
    found = sidecar_of(path)
    if not found:
        return avatar
    avatar, codec = describing.with_stated_roles(replace(avatar, characteristics=read_sidecar(found))), None
    if avatar.images and "bpy" in sys.modules:
        from ...blender.images import BlenderCodec

        codec = BlenderCodec()
    return replace(avatar, characteristics=describing.stated_only(avatar, codec))


def _with_chosen_clips(avatar: Avatar, settings: Settings) -> Avatar:
    names = [clip.name for clip in avatar.clips]
    if settings.clips is None:
        return avatar
    if unknown := [name for name in settings.clips if name not in names]:
        raise SettingsError(f"The avatar has no clip named {listed(unknown)}; it has {listed(names, 12) or 'none'}.")
    clips = tuple(clip for clip in avatar.clips if clip.name in settings.clips)
    return replace(avatar, clips=clips, changes=(*avatar.changes, Change("clips", len(names), len(clips))))
