"""Open any input as an avatar."""

import importlib.util
import sys
from dataclasses import replace
from pathlib import Path

from ..formats import avatar_file, files, sidecar
from ..model import limits
from ..model.avatar import Avatar, Change
from ..model.errors import AvaportError, SettingsError
from ..model.report import Report, listed
from ..model.settings import Settings
from ..model.steps import Status, Steps, offload

OWN_SUFFIXES = (".mp4", ".x3d")
"""Avaport reads and writes these without Blender."""
SUFFIXES = (".blend", ".glb", ".gltf", ".vrm", ".fbx", ".bvh", ".dae", *OWN_SUFFIXES)


def need_blender() -> None:
    if "bpy" in sys.modules:
        return
    if not importlib.util.find_spec("bpy"):
        raise AvaportError("This needs Blender: install Avaport with its [blender] extra, or run it inside Blender.")
    try:
        importlib.import_module("bpy")
    except ImportError as error:
        raise AvaportError(
            f"Blender's module cannot start ({error}); install the libraries that the README lists."
        ) from error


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
        from ..formats import hanim_reading

        avatar = yield from offload("Reading", lambda _: hanim_reading.read(path, report))
        return _with_chosen_clips(avatar, settings)
    need_blender()
    from ..scene import cast, loading, reading

    yield Status(f"Opening {path.name}")
    loading.load(path, report, run_scripts=settings.run_scripts)
    return (yield from reading.read_avatar(cast.in_open_scene(settings.object), settings, report))


def open_mp4(path: Path) -> Steps[avatar_file.Opened]:
    data = files.read_bytes(path)
    return (yield from offload("Decoding", lambda progress: avatar_file.unpack(data, str(path), progress)))


def _with_sidecar(avatar: Avatar, path: Path) -> Avatar:
    beside = sidecar.path_beside(path)
    others = (
        other for other in sorted(path.parent.glob("*.[xX][mM][lL]")) if other.name.lower() == beside.name.lower()
    )
    found = beside if beside.exists() else next(others, None)
    if not found:
        return avatar
    return replace(avatar, characteristics=sidecar.decode(files.read_bytes(found, limits.XML_BYTES), str(found)))


def _with_chosen_clips(avatar: Avatar, settings: Settings) -> Avatar:
    names = [clip.name for clip in avatar.clips]
    if settings.clips is None:
        return avatar
    if unknown := [name for name in settings.clips if name not in names]:
        raise SettingsError(f"The avatar has no clip named {listed(unknown)}; it has {listed(names, 12) or 'none'}.")
    clips = tuple(clip for clip in avatar.clips if clip.name in settings.clips)
    return replace(avatar, clips=clips, changes=(*avatar.changes, Change("clips", len(names), len(clips))))
