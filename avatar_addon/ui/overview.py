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
    clips: tuple[object, tuple[str, ...]] = (None, ())


def current() -> Overview:
    if _Cache.overview is None:
        try:
            chosen = selection.in_open_scene(by_selection=True, drawing=True)
        except AvaportError:
            return Overview()
        key = chosen.lead.session_uid, len(chosen.meshes), [(a.session_uid, a.name, a.users) for a in bpy.data.actions]
        if _Cache.clips[0] != key:  # finding them reads every curve
            _Cache.clips = key, tuple(take.name for take in find_takes(chosen, bpy.context.scene, Report()))
        figures, texels = inventory.count(chosen)
        _Cache.overview = Overview(
            chosen.lead.name, figures | {"texture_memory_mb": devices.memory_mb(texels)}, _Cache.clips[1]
        )
    return _Cache.overview


@bpy.app.handlers.persistent
def forget(*_arguments: Any) -> None:
    _Cache.overview = None


def missing_avatar() -> str:
    in_scene = any(obj.type in {"ARMATURE", "MESH"} for obj in bpy.context.scene.objects)
    return (
        ""
        if current().name or (in_scene and bpy.app.background)
        else "There is no avatar in the scene; add or unhide an armature or a mesh"
    )


def ticked_clips(scene: types.Scene, *, nla: bool) -> tuple[str, ...] | None:
    """None stands for all."""
    bpy.context.view_layer.update()
    forget()
    clips = current().clips
    ticked = tuple(name for name in clips if name not in scene.avaport.skipped)
    return None if ticked == clips else (*ticked, *([NLA_MIX] if nla else []))
