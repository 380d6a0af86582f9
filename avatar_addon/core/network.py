"""Heed Blender's "Allow Online Access"."""

import sys

from .errors import AvaportError


def is_allowed() -> bool:
    """The preference holds inside Blender and for the add-on. A program that only loads bpy has none of its own."""
    bpy = sys.modules.get("bpy")
    if not bpy:
        return True
    is_in_blender = bpy.app.binary_path or hasattr(bpy.types.Scene, "avaport")
    return bool(bpy.app.online_access) if is_in_blender else True


def require_access(purpose: str) -> None:
    if not is_allowed():
        raise AvaportError(
            f'{purpose} needs the network, and Blender is offline. Switch on "Allow Online Access" in its System '
            "preferences, or start it with --online-mode."
        )
