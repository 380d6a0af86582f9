"""Everything that differs between the supported Blenders. Where it can, a test is for the feature."""

from collections.abc import Iterator
from typing import Any, TypeAlias, cast

import bpy
from bpy import types

from ..core.errors import AvaportError

# As text, since not every Blender has these types.
Slot: TypeAlias = "types.ActionSlot | None"
Strip: TypeAlias = "types.TextStrip | types.ImageStrip | types.SoundStrip | types.ColorStrip"
Curves: TypeAlias = "types.ActionFCurves | types.ActionChannelbagFCurves"
Items: TypeAlias = "types.bpy_prop_collection[Any]"
Player: TypeAlias = "types.AnimData | types.NlaStrip"
Animated: TypeAlias = "types.Object | types.Key | types.Armature | types.Material | types.NodeTree"
"""A data-block that can have animation data."""

HAS_SLOTS = "slots" in types.Action.bl_rna.properties
NODES_ARE_OPTIONAL = not getattr(types.Material.bl_rna.properties.get("use_nodes"), "is_deprecated", False)
CURVE_TO_MESH_TAKES_SCALE = bpy.app.version >= (4, 5)
"""Before, that node read the curve's radius itself. A node's sockets cannot be asked for without making one."""


def slots(action: types.Action) -> list[Slot]:
    """Without slots, an action has one nameless slot: None."""
    return list(action.slots) if HAS_SLOTS else [None]


def slot_curves(action: types.Action, slot: Slot) -> list[types.FCurve]:
    if not HAS_SLOTS:
        return list(action.fcurves)
    if not slot:
        return []
    curves: list[types.FCurve] = []
    for layer in action.layers:
        for strip in layer.strips:
            if bag := cast("types.ActionKeyframeStrip", strip).channelbag(slot):
                curves.extend(bag.fcurves)
    return curves


def slot_name(slot: Slot) -> str:
    return slot.name_display if slot else ""


def slot_of(player: Player) -> Slot:
    """The slot that animation data, or an NLA strip, plays."""
    return player.action_slot if HAS_SLOTS else None


def assign(player: Player, action: types.Action, slot: Slot) -> None:
    player.action = action
    if HAS_SLOTS and action:
        player.action_slot = slot


def assignment(animation: types.AnimData) -> Iterator[tuple[str, Any]]:
    """The properties that say what plays, in the order in which to set them."""
    yield "action", animation.action
    if HAS_SLOTS:
        if animation.action:
            yield "action_slot", animation.action_slot
        yield "last_slot_identifier", animation.last_slot_identifier


def channels(action: types.Action, owner: Animated) -> tuple[Slot, Curves]:
    """The slot for `owner` in `action`, and the collection to which its curves are added."""
    if not HAS_SLOTS:
        action.id_root = owner.id_type
        return None, action.fcurves
    layer = action.layers[0] if action.layers else action.layers.new("Layer")
    strip = layer.strips[0] if layer.strips else layer.strips.new(type="KEYFRAME")
    fitting = (slot for slot in action.slots if (slot.target_id_type, slot.name_display) == (owner.id_type, owner.name))
    slot = next(fitting, None) or action.slots.new(owner.id_type, owner.name)
    return slot, cast("types.ActionKeyframeStrip", strip).channelbag(slot, ensure=True).fcurves


def new_curve(curves: Curves, path: str, index: int, group: str = "") -> types.FCurve:
    """`curves` comes from `channels`."""
    if not HAS_SLOTS:
        return cast(types.ActionFCurves, curves).new(path, index=index, action_group=group)
    curve = curves.new(path, index=index)
    groups = curves.data.groups
    if group:
        curve.group = groups.get(group) or groups.new(group)
    return curve


def node_tree(owner: types.Material | types.World, *, create: bool = False) -> types.ShaderNodeTree | None:
    """The nodes that a material or world renders with, or None."""
    if NODES_ARE_OPTIONAL and not owner.use_nodes:
        if not create:
            return None
        owner.use_nodes = True
    return owner.node_tree


def pixels(image: types.Image) -> "types.bpy_prop_array[float]":
    """The stubs take them for one number."""
    return cast("types.bpy_prop_array[float]", image.pixels)


def import_collada(path: str) -> None:
    if "collada_import" not in dir(bpy.ops.wm):
        raise AvaportError(f'This Blender cannot read COLLADA, so use Blender 4.5 for "{path}", or save it as .glb.')
    getattr(bpy.ops.wm, "collada_import")(filepath=path)  # noqa: B009 - absent from newer stubs


def call(operator: Any, **options: Any) -> Any:
    """Run one of Blender's importers or exporters with those of the options that this version has."""
    known = operator.get_rna_type().properties
    return operator(**{name: value for name, value in options.items() if name in known})


def write_video(settings: types.ImageFormatSettings) -> None:
    if hasattr(settings, "media_type"):
        settings.media_type = "VIDEO"
    settings.file_format = "FFMPEG"


def strips(scene: types.Scene) -> Any:
    editor = scene.sequence_editor_create()
    return editor.strips if hasattr(editor, "strips") else editor.sequences


def new_effect(scene: types.Scene, name: str, kind: str, channel: int, start: int, frames: int) -> Strip:
    """A strip that needs no file, such as a colour or a text."""
    collection = strips(scene)
    if "length" in collection.bl_rna.functions["new_effect"].parameters:
        return collection.new_effect(name, kind, channel, start, length=frames)
    return collection.new_effect(name, kind, channel, start, frame_end=start + frames)


def strip_frames(strip: "types.Strip") -> int:
    return getattr(strip, _duration(strip))


def set_strip_frames(strip: "types.Strip", frames: int) -> None:
    setattr(strip, _duration(strip), frames)


def _duration(strip: "types.Strip") -> str:
    return "duration" if hasattr(strip, "duration") else "frame_final_duration"


def anchor_text_at_bottom(strip: Any) -> None:
    """Centre a text strip on its location, and let it grow upwards."""
    if hasattr(strip, "anchor_y"):
        strip.alignment_x = "CENTER"
        strip.anchor_x = "CENTER"
        strip.anchor_y = "BOTTOM"
    else:
        strip.align_x = "CENTER"
        strip.align_y = "BOTTOM"


def metres_per_unit(scene: types.Scene) -> float:
    units = scene.unit_settings
    if units.system == "NONE":
        return 1.0
    return float(f"{units.scale_length:.6g}")  # in single precision, 0.01 is 0.0099999998
