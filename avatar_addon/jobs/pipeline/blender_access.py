"""Start Blender when a step needs it."""

import importlib.util
import sys

from ...core.errors import AvaportError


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
