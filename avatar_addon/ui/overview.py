"""What the open scene's avatar holds, counted cheaply enough for every redraw."""

from dataclasses import dataclass
from typing import Any

import bpy
from bpy import types

from ..adapt import devices
from ..blender.read import inventory, selection
from ..blender.read.takes import NLA_MIX, find_takes
from ..core.errors import AvaportError
from ..core.report import Report


@dataclass(frozen=True)
class Overview:
    name: str = ""
    """Of the avatar's leading object; empty if there is none."""
    figures: dict[str, float] | None = None
    clips: tuple[str, ...] = ()


class _Cache:
    overview: Overview | None = None
    clips: tuple[str, ...] = ()
    clips_key: object = None
    """The state of the scene that `clips` were found in."""


def current() -> Overview:
    if _Cache.overview is None:
        try:
            chosen = selection.in_open_scene(by_selection=True, drawing=True)
        except AvaportError:
            return Overview()
        clips = _clips_of(chosen)
        figures, texels = inventory.count(chosen)
        memory = {"texture_memory_mb": devices.memory_mb(texels)}
        _Cache.overview = Overview(chosen.lead.name, figures | memory, clips)
    return _Cache.overview


def _clips_of(chosen: selection.AvatarObjects) -> tuple[str, ...]:
    """Finding them reads every curve, so they are kept for longer than the rest."""
    actions = [(action.session_uid, action.name, action.users) for action in bpy.data.actions]
    key = (chosen.lead.session_uid, len(chosen.meshes), actions)
    if _Cache.clips_key != key:
        _Cache.clips = tuple(take.name for take in find_takes(chosen, bpy.context.scene, Report()))
        _Cache.clips_key = key
    return _Cache.clips


@bpy.app.handlers.persistent
def forget(*_arguments: Any) -> None:
    _Cache.overview = None


def missing_avatar() -> str:
    in_scene = any(obj.type in {"ARMATURE", "MESH"} for obj in bpy.context.scene.objects)
    if current().name or (in_scene and bpy.app.background):
        return ""
    return "There is no avatar in the scene; add or unhide an armature or a mesh"


def ticked_clips(scene: types.Scene, *, nla: bool) -> tuple[str, ...] | None:
    """None stands for all."""
    bpy.context.view_layer.update()
    forget()
    clips = current().clips
    ticked = tuple(name for name in clips if name not in scene.avaport.skipped)
    if ticked == clips:
        return None
    return (*ticked, NLA_MIX) if nla else ticked
