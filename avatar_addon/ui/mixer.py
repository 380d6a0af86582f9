"""The panel's mixer: rows of clips that play in turn or in layers, a path, and a point to reach."""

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
    return FloatProperty(name=name, description=description, min=0, max=3600, step=10, options=set())


class MixRow(types.PropertyGroup):
    __annotations__ = {
        "clip": StringProperty(name="Clip", search=lambda _row, _context, _text: list(overview.current().clips)),
        "part": EnumProperty(
            name="Plays",
            items=[
                (_IN_TURN, "In Turn", "The whole body, after the clips above it", 0),
                *(
                    (part, spoken(part).title(), "Laid over the rows above it", number)
                    for part, number in _PARTS.items()
                ),
            ],
            options=set(),
        ),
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

    bl_idname, bl_label, bl_options = "avaport.edit_mix", "Add Clip", {"UNDO", "INTERNAL"}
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

    bl_idname, bl_label, bl_options = "avaport.mix", "Make Mix", {"UNDO"}

    @classmethod
    def obstacle(cls, context: types.Context) -> str:
        plays = any(row.clip for row in context.scene.avaport_mix.rows)
        return missing_armature(context) or ("" if plays else "Add a clip")

    def job(self, context: types.Context, report: Report) -> Steps[None]:
        saved = context.scene.avaport_mix
        rows, settings = [row for row in saved.rows if row.clip], scene_settings(context)
        recipe = mix_plan.MixPlan(
            [(row.clip, row.seconds or None) for row in rows if row.part == _IN_TURN],
            [
                Layer(row.clip, (row.part,), row.weight, (row.start, row.start + (row.seconds or float("inf"))))
                for row in rows
                if row.part != _IN_TURN
            ],
            [mix_plan.Reach(side, getattr(saved, side), ALWAYS) for side in SIDES if getattr(saved, side)],
            saved.path or [],
            saved.speed or None,
        )
        return open_scene.copy_with_mix(report, replace(settings, name=saved.clip_name or None), recipe)


def draw(layout: types.UILayout, context: types.Context) -> None:
    saved = context.scene.avaport_mix
    for index, row in enumerate(saved.rows):
        column = layout.box().column(align=True)
        head = column.row(align=True)
        head.prop(row, "clip")
        head.operator(EditMix.bl_idname, text="", icon="X").remove = index
        for name in ("part", *["weight", "start"] * (row.part != _IN_TURN), "seconds"):
            column.prop(row, name)
    layout.operator(EditMix.bl_idname, icon="ADD")
    for name in ("path", *SIDES):
        layout.prop_search(saved, name, context.scene, "objects")
    layout.prop(saved, "speed")
    layout.prop(saved, "clip_name")
    layout.operator(MakeMix.bl_idname, icon="NLA")
