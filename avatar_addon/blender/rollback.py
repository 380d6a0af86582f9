"""Change the artist's data for a while, and put every change back."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

import bpy
import numpy as np
from bpy import types

from . import compat

_CUSTOM_PROPERTY = re.compile(r'(?P<holder>.*)\["(?P<name>(?:[^"\\]|\\.)*)"\]', re.DOTALL)
_ANIMATED_KINDS = (
    "objects",
    "shape_keys",
    "armatures",
    "meshes",
    "materials",
    "node_groups",
    "cameras",
    "lights",
    "worlds",
    "scenes",
    "curves",
    "lattices",
)


_Block = TypeVar("_Block", bound=types.ID)


class Rollback(ExitStack):
    """Undoes its changes, last first, when it closes."""

    def set(self, owner: object, name: str, value: Any) -> None:
        before = getattr(owner, name)
        if before != value:
            setattr(owner, name, value)
            self.callback(setattr, owner, name, before)

    def keep(self, items: compat.Items, name: str, width: int) -> None:
        """Restore one property of a whole collection, which has `width` floats for each item."""
        values = np.empty(len(items) * width, np.float32)
        items.foreach_get(name, values)
        self.callback(items.foreach_set, name, values)

    def temporary(self, collection: Any, block: _Block) -> _Block:
        """Remove a new data-block again."""
        self.callback(collection.remove, block)
        return block


def restorer(owner: compat.Animated, path: str) -> Callable[[], None] | None:
    """A function that gives a property its present value again; None if the path leads nowhere."""
    custom = _CUSTOM_PROPERTY.fullmatch(path)
    try:
        value = owner.path_resolve(path)
        if custom:
            holder_path = custom["holder"]
            name = bpy.utils.unescape_identifier(custom["name"])
        else:
            holder_path, _, name = path.rpartition(".")
        holder = owner.path_resolve(holder_path) if holder_path else owner
    except ValueError:
        return None
    kept = _snapshot(value)

    def restore() -> None:
        present = holder[name] if custom else getattr(holder, name)
        if _snapshot(present) == kept:
            return
        if custom:
            holder[name] = kept
            owner.update_tag()
        else:
            setattr(holder, name, kept)

    return restore


def _snapshot(value: Any) -> Any:
    """Blender's arrays are views of its data, so they are copied into tuples."""
    is_array = hasattr(value, "__len__") and not isinstance(value, str)
    return tuple(value) if is_array else value


def players(owner: types.ID) -> Iterator[compat.Player]:
    """The animation data of `owner` and its NLA strips, where they hold an action."""
    animation = getattr(owner, "animation_data", None)
    if not animation:
        return
    if animation.action:
        yield animation
    strips = [strip for track in animation.nla_tracks for strip in track.strips]
    for strip in strips:
        strips.extend(strip.strips)  # the loop goes on to those inside a meta strip
        if strip.action:
            yield strip


def keyed_curves(owner: types.ID) -> Iterator[types.FCurve]:
    """Those of its active action and of its NLA strips."""
    played = {(player.action, compat.slot_of(player)) for player in players(owner)}
    for action, slot in played:
        yield from compat.slot_curves(action, slot)


def animated_blocks() -> list[compat.Animated]:
    blocks = [block for kind in _ANIMATED_KINDS for block in getattr(bpy.data, kind)]
    blocks += [block.node_tree for block in blocks if getattr(block, "node_tree", None)]
    return [block for block in blocks if getattr(block, "animation_data", None)]


def keep_unkeyed_edits(rollback: Rollback) -> None:
    """A change of frame discards values that were set by hand over an animation, anywhere in the file."""
    for block in animated_blocks():
        for path in {curve.data_path for curve in keyed_curves(block)}:
            if restore := restorer(block, path):
                rollback.callback(restore)


def leave_edit_mode(rollback: Rollback) -> None:
    """Edits reach the data only when their mode ends."""
    active = bpy.context.view_layer.objects.active
    if active and active.mode not in {"OBJECT", "POSE"}:
        mode = active.mode
        bpy.ops.object.mode_set(mode="OBJECT")
        rollback.callback(lambda: bpy.ops.object.mode_set(mode=mode))
