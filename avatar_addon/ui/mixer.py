"""The panel's mixer: rows of clips that play in turn or in layers, a path, and a point to reach."""

import math
from dataclasses import replace

from bpy import types
from bpy.props import CollectionProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ..animation import mix_plan
from ..animation.layers import ALWAYS, Layer
from ..core.report import Report
from ..core.steps import Steps
from ..humanoid.roles import SIDES, spoken
from ..jobs.scene import open_scene
from . import overview
from .copies import missing_armature, scene_settings
from .running import JobOperator

_IN_TURN = "in-turn"
_MOST_SECONDS = 3600
_PARTS = {
    "all": 1,
    "upper": 2,
    "lower": 3,
    "head": 4,
    "face": 5,
    "arms": 12,
    "leftArm": 6,
    "rightArm": 7,
    "hands": 13,
    "leftHand": 8,
    "rightHand": 9,
    "legs": 14,
    "leftLeg": 10,
    "rightLeg": 11,
}
"""In the menu's order. A .blend saves a choice as its number, so that never changes."""


def _seconds(name: str, description: str) -> object:
    return FloatProperty(name=name, description=description, min=0, max=_MOST_SECONDS, step=10, options=set())


def _part_items() -> list[tuple[str, str, str, int]]:
    layers = [(part, spoken(part).title(), "Laid over the rows above it", number) for part, number in _PARTS.items()]
    return [(_IN_TURN, "In Turn", "The whole body, after the clips above it", 0), *layers]


class MixRow(types.PropertyGroup):
    __annotations__ = {
        "clip": StringProperty(name="Clip", search=lambda _row, _context, _text: list(overview.current().clips)),
        "part": EnumProperty(name="Plays", items=_part_items(), options=set()),
        "weight": FloatProperty(name="Weight", default=1, min=0, max=1, subtype="FACTOR", options=set()),
        "start": _seconds("From", "The second at which the layer begins"),
        "seconds": _seconds("Seconds", "How long it plays. At 0 a clip plays once, and a layer to the end"),
    }


class MixSettings(types.PropertyGroup):
    __annotations__ = {
        "rows": CollectionProperty(type=MixRow),
        "path": StringProperty(name="Path", description="A curve to walk along"),
        "speed": FloatProperty(name="Speed", description="In metres a second; 0 keeps the clip's own", min=0, max=100),
        **{side: StringProperty(name=f"{side.title()} Hand", description="An object to reach for") for side in SIDES},
        "clip_name": StringProperty(name="Name", default="Mix"),
    }


class EditMix(types.Operator):
    """Add a clip to the mix, or take this one out"""

    bl_idname = "avaport.edit_mix"
    bl_label = "Add Clip"
    bl_options = {"UNDO", "INTERNAL"}
    __annotations__ = {"remove": IntProperty(default=-1, options={"SKIP_SAVE"})}

    def execute(self, context: types.Context) -> set[str]:
        rows = context.scene.avaport_mix.rows
        if self.remove >= 0:
            rows.remove(self.remove)
        else:
            rows.add().clip = next(iter(overview.current().clips), "")
        return {"FINISHED"}


class MakeMix(JobOperator):
    """Make a copy of this avatar with one more clip, mixed from its others"""

    bl_idname = "avaport.mix"
    bl_label = "Make Mix"
    bl_options = {"UNDO"}

    @classmethod
    def obstacle(cls, context: types.Context) -> str:
        if reason := missing_armature(context):
            return reason
        has_clip = any(row.clip for row in context.scene.avaport_mix.rows)
        return "" if has_clip else "Add a clip"

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        saved = context.scene.avaport_mix
        settings = replace(scene_settings(context), name=saved.clip_name or None)
        return open_scene.copy_with_mix(report, settings, _plan_of(saved))


def _plan_of(saved: MixSettings) -> mix_plan.MixPlan:
    rows = [row for row in saved.rows if row.clip]
    return mix_plan.MixPlan(
        play=[(row.clip, row.seconds or None) for row in rows if row.part == _IN_TURN],
        layers=[_layer_of(row) for row in rows if row.part != _IN_TURN],
        reaches=[mix_plan.Reach(side, getattr(saved, side), ALWAYS) for side in SIDES if getattr(saved, side)],
        along=saved.path or [],
        speed=saved.speed or None,
    )


def _layer_of(row: MixRow) -> Layer:
    end = row.start + row.seconds if row.seconds else math.inf
    return Layer(row.clip, (row.part,), row.weight, (row.start, end))


def draw(layout: types.UILayout, context: types.Context) -> None:
    saved = context.scene.avaport_mix
    for index, row in enumerate(saved.rows):
        column = layout.box().column(align=True)
        head = column.row(align=True)
        head.prop(row, "clip")
        head.operator(EditMix.bl_idname, text="", icon="X").remove = index
        column.prop(row, "part")
        if row.part != _IN_TURN:
            column.prop(row, "weight")
            column.prop(row, "start")
        column.prop(row, "seconds")
    layout.operator(EditMix.bl_idname, icon="ADD")
    for name in ("path", *SIDES):
        layout.prop_search(saved, name, context.scene, "objects")
    layout.prop(saved, "speed")
    layout.prop(saved, "clip_name")
    layout.operator(MakeMix.bl_idname, icon="NLA")
