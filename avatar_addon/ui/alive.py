"""List and edit the expressions and springs that an avatar keeps for VRM and for the viewer."""

import re
from dataclasses import replace
from typing import NamedTuple, TypeVar, get_args

import numpy as np
from bpy import types
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ..blender import components
from ..blender.read.selection import rig_of
from ..core.errors import AvaportError
from ..core.report import Report
from ..core.steps import Steps
from ..model.components.component import Component
from ..model.components.expressions import PRESETS, Expression, Expressions, KeyBind, Override
from ..model.components.springs import Chain, Joint, Springs
from . import overview
from .files import hidden
from .options import listed_in
from .running import JobOperator
from .sidecar_editor import lead_of

_Kind = TypeVar("_Kind", bound=Component)
_OVERRIDES = {"override_mouth": "Mouth", "override_blink": "Blinking", "override_look_at": "Gaze"}
_PLAIN_FIELDS = ("name", "binary", *_OVERRIDES)
"""Those of an `Expression` that the dialog shows as they are."""
_WEIGHT = re.compile(r"0?\.\d+|[01](\.0*)?")
"""From 0 to 1."""
_DIALOG_WIDTH_PIXELS = 420
_NEW = -1
"""As the index of an entry."""


class _JointSetting(NamedTuple):
    label: str
    help: str
    slider_end: float
    most: float = np.inf


_JOINT_SETTINGS = {
    "stiffness": _JointSetting("Stiffness", "How quickly it returns to rest", 4.0),
    "drag": _JointSetting("Drag", "How quickly it stops swinging", 1.0, most=1.0),
    "gravity": _JointSetting("Gravity", "How strongly it hangs down", 2.0),
    "radius": _JointSetting("Radius", "How far it stays from colliders", 0.5),
}


def _meshes(context: types.Context) -> list[types.Object]:
    """Hidden ones too, so that an edit keeps what names them."""
    lead = lead_of(context)
    armature = lead if lead.pose else None
    return [obj for obj in context.scene.objects if obj.type == "MESH" and rig_of(obj) == armature]


def component_of(context: types.Context, kind: type[_Kind]) -> _Kind:
    found = components.stored(lead_of(context), _meshes(context), Report())
    return next((each for each in found if isinstance(each, kind)), kind())


def _save(context: types.Context, changed: Component) -> None:
    lead = lead_of(context)
    meshes = _meshes(context)
    others = [each for each in components.stored(lead, meshes, Report()) if type(each) is not type(changed)]
    components.store(lead, meshes, [*others, changed])


class _Edit(JobOperator):
    """Of one entry of a list, or of a new one."""

    bl_options = {"UNDO", "INTERNAL"}

    @classmethod
    def obstacle(cls, _context: types.Context) -> str:
        return overview.missing_avatar()

    def require_entry(self, count: int) -> None:
        if not _NEW <= self.index < count:
            raise AvaportError(f"There is no entry {self.index}; choose one of the {count} that the panel lists.")


_ENTRY = {"index": hidden(IntProperty, default=_NEW), "remove": hidden(BoolProperty)}


def _override_property(label: str) -> object:
    items = [(value, "Allow" if value == "none" else value.title(), "") for value in get_args(Override)]
    return EnumProperty(name=label, description=f"What it does to the automatic {label.lower()}", items=items)


class EditExpression(_Edit):
    """Change or remove this expression, or add one from the shape keys as they are set now"""

    bl_idname = "avaport.edit_expression"
    bl_label = "Expression"
    __annotations__ = _ENTRY | {
        "name": StringProperty(
            name="Name", description="A preset, or a name of your own", search=lambda _self, _context, _typed: PRESETS
        ),
        "shape_keys": StringProperty(name="Shape Keys", description="Such as: Smile=1, Squint=0.4"),
        "binary": BoolProperty(name="On or Off", description="Nothing between"),
        **{name: _override_property(label) for name, label in _OVERRIDES.items()},
    }

    def invoke(self, context: types.Context, _event: types.Event) -> set[str]:
        if self.remove:
            return self.execute(context)
        if self.index == _NEW:
            binds = tuple(KeyBind(mesh, key.name, key.value) for mesh, key in _shape_keys(context) if key.value)
            expression = Expression("", binds)
        else:
            expression = component_of(context, Expressions).items[self.index]
        self.shape_keys = _text_of(expression.keys)
        for name in _PLAIN_FIELDS:
            setattr(self.properties, name, getattr(expression, name))
        return set(context.window_manager.invoke_props_dialog(self, width=_DIALOG_WIDTH_PIXELS))

    def job(self, context: types.Context, _report: Report) -> Steps[None]:
        yield from ()
        items = list(component_of(context, Expressions).items)
        self.require_entry(len(items))
        if self.index == _NEW:
            place = len(items)
            expression = Expression("")
        else:
            place = self.index
            expression = items.pop(place)
        if not self.remove:
            taken_names = {each.name for each in items}
            items.insert(place, self._edited(context, expression, taken_names))
        _save(context, Expressions(tuple(items)))

    def _edited(self, context: types.Context, before: Expression, taken_names: set[str]) -> Expression:
        is_given = self.properties.is_property_set
        edited = replace(before, **{name: getattr(self.properties, name) for name in _PLAIN_FIELDS if is_given(name)})
        if not edited.name.strip() or edited.name in taken_names:
            raise AvaportError(f'An expression needs a name of its own; "{edited.name}" is empty or taken.')
        if edited.name != before.name:
            edited = replace(edited, label="")
        # The text rounds the weights and names no meshes, so it is read back only if it was changed.
        if is_given("shape_keys") and self.shape_keys != _text_of(before.keys):
            edited = replace(edited, keys=_binds_in(context, self.shape_keys))
        return edited


def _shape_keys(context: types.Context) -> list[tuple[str, types.ShapeKey]]:
    """Each after its mesh's name, and without the bases."""
    keys = []
    for obj in _meshes(context):
        if obj.data.shape_keys:
            keys += [(obj.name, key) for key in obj.data.shape_keys.key_blocks[1:]]
    return keys


def _text_of(binds: tuple[KeyBind, ...]) -> str:
    return ", ".join(dict.fromkeys(f"{bind.key}={bind.weight:.3g}" for bind in binds))


def _binds_in(context: types.Context, text: str) -> tuple[KeyBind, ...]:
    """A name stands for that shape key on every mesh."""
    keys = _shape_keys(context)
    binds = []
    for entry in listed_in(text):
        name, weight = _name_and_weight(entry)
        meshes = [mesh for mesh, key in keys if key.name == name]
        if not meshes or not _WEIGHT.fullmatch(weight):
            raise AvaportError(
                f'"{entry}" is no shape key of the avatar with a weight from 0 to 1; type it as Smile=0.5.'
            )
        binds += [KeyBind(mesh, name, float(weight)) for mesh in meshes]
    return tuple(binds)


def _name_and_weight(entry: str) -> tuple[str, str]:
    if "=" not in entry:
        return entry, "1"
    name, _, weight = entry.rpartition("=")
    return name.strip(), weight.strip()


class EditSpring(_Edit):
    """Change or remove this spring, or make the selected bones and those below them swing"""

    bl_idname = "avaport.edit_spring"
    bl_label = "Spring"
    __annotations__ = _ENTRY | {
        name: FloatProperty(
            name=setting.label,
            description=setting.help,
            default=getattr(Joint, name),
            min=0,
            soft_max=setting.slider_end,
        )
        for name, setting in _JOINT_SETTINGS.items()
    }

    def invoke(self, context: types.Context, _event: types.Event) -> set[str]:
        if self.remove:
            return self.execute(context)
        if self.index != _NEW:
            chain = component_of(context, Springs).chains[self.index]
            for name in _JOINT_SETTINGS:
                setattr(self.properties, name, _mean(chain, name))
        return set(context.window_manager.invoke_props_dialog(self))

    def job(self, context: types.Context, _report: Report) -> Steps[None]:
        yield from ()
        springs = component_of(context, Springs)
        chains = list(springs.chains)
        self.require_entry(len(chains))
        if self.index == _NEW:
            chains += [self._edited(chain) for chain in _new_chains(context, springs)]
        elif self.remove:
            del chains[self.index]
        else:
            chains[self.index] = self._edited(chains[self.index])
        _save(context, replace(springs, chains=tuple(chains)))

    def _edited(self, chain: Chain) -> Chain:
        for name in _JOINT_SETTINGS:
            if self.properties.is_property_set(name):
                chain = _with_mean(chain, name, getattr(self.properties, name))
        return chain


def _mean(chain: Chain, setting: str) -> float:
    return float(np.mean([getattr(joint, setting) for joint in chain.joints]))


def _with_mean(chain: Chain, setting: str, wanted: float) -> Chain:
    """Joints that differ keep their proportions."""
    mean = _mean(chain, setting)
    most = _JOINT_SETTINGS[setting].most
    joints = []
    for joint in chain.joints:
        value = getattr(joint, setting) * wanted / mean if mean else wanted
        joints.append(replace(joint, **{setting: min(most, value)}))
    return replace(chain, joints=tuple(joints))


def _new_chains(context: types.Context, springs: Springs) -> list[Chain]:
    """Each goes down through first children, and bumps into every collider."""
    swinging = set()
    for chain in springs.chains:
        swinging.add(chain.tail)
        swinging.update(joint.bone for joint in chain.joints)
    every_group = tuple(range(len(springs.groups)))
    chains = []
    for root in _selected_bones_and_below(context):
        if root.name in swinging:
            continue
        bones = [root]
        while bones[-1].children and bones[-1].children[0].name not in swinging:
            bones.append(bones[-1].children[0])
        swinging.update(bone.name for bone in bones)
        joints = tuple(Joint(bone.name) for bone in bones)
        chains.append(Chain(root.name, joints, tip=(0.0, bones[-1].length, 0.0), groups=every_group))
    if not chains:
        raise AvaportError(
            "No bone is selected that does not swing yet; select the roots of hair or a tail in Pose Mode."
        )
    return chains


def _selected_bones_and_below(context: types.Context) -> list[types.Bone]:
    """Of the avatar's armature, parents first."""
    lead = lead_of(context)
    selected = {bone.name for bone in context.selected_pose_bones or () if bone.id_data == lead}
    if not selected:
        return []
    return [bone for bone in lead.data.bones if any(each.name in selected for each in (bone, *bone.parent_recursive))]
