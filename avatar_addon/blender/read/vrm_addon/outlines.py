"""The add-on previews an outline as a second shell, which `Toon.outline` stands for."""

from ...rollback import Rollback
from ..selection import AvatarObjects

_OUTLINE_GROUP = "VRM Add-on MToon 1.0 Outline Geometry"


def hide_outlines(objects: AvatarObjects, rollback: Rollback) -> None:
    for obj in (*objects.meshes, *objects.others):
        for modifier in obj.modifiers:
            group = getattr(modifier, "node_group", None)
            if group and group.name.startswith(_OUTLINE_GROUP):
                rollback.set(modifier, "show_viewport", False)
                rollback.set(modifier, "show_render", False)
