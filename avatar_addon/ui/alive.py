"""List and edit the expressions and springs that an avatar keeps for VRM and for the viewer."""

import re
from dataclasses import replace
from typing import TypeVar, get_args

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
_SETTINGS = {
    "stiffness": ("Stiffness", "How quickly it returns to rest", 4.0),
    "drag": ("Drag", "How quickly it stops swinging", 1.0),
    "gravity": ("Gravity", "How strongly it hangs down", 2.0),
    "radius": ("Radius", "How far it stays from colliders", 0.5),
}
_NEW = -1


def _meshes(context: types.Context) -> list[types.Object]:
    """Hidden ones too, so that an edit keeps what names them."""
    lead = lead_of(context)
    return [obj for obj in context.scene.objects if obj.type == "MESH" and rig_of(obj) == (lead if lead.pose else None)]


def component_of(context: types.Context, kind: type[_Kind]) -> _Kind:
    found = components.stored(lead_of(context), _meshes(context), Report())
    return next((each for each in found if isinstance(each, kind)), kind())


def _save(context: types.Context, changed: Component) -> None:
    others = (
        each
        for each in components.stored(lead_of(context), _meshes(context), Report())
        if type(each) is not type(changed)
    )
    components.store(lead_of(context), _meshes(context), [*others, changed])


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


class EditExpression(_Edit):
    """Change or remove this expression, or add one from the shape keys as they are set now"""

    bl_idname, bl_label = "avaport.edit_expression", "Expression"
    __annotations__ = _ENTRY | {
        "name": StringProperty(
            name="Name", description="A preset, or a name of your own", search=lambda _self, _context, _typed: PRESETS
        ),
        "shape_keys": StringProperty(name="Shape Keys", description="Such as: Smile=1, Squint=0.4"),
        "binary": BoolProperty(name="On or Off", description="Nothing between"),
        **{
            name: EnumProperty(
                name=label,
                description=f"What it does to the automatic {label.lower()}",
                items=[(each, each.replace("none", "allow").title(), "") for each in get_args(Override)],
            )
            for name, label in _OVERRIDES.items()
        },
    }

    def invoke(self, context: types.Context, _event: types.Event) -> set[str]:
        if self.remove:
            return self.execute(context)
        shown = tuple(KeyBind(mesh, block.name, block.value) for mesh, block in _keys(context) if block.value)
        now = Expression("", shown) if self.index == _NEW else component_of(context, Expressions).items[self.index]
        self.shape_keys = _typed(now.keys)
        for name in ("name", "binary", *_OVERRIDES):
            setattr(self.properties, name, getattr(now, name))
        return set(context.window_manager.invoke_props_dialog(self, width=420))

    def job(self, context: types.Context, _report: Report) -> Steps[None]:
        yield from ()
        items = list(component_of(context, Expressions).items)
        self.require_entry(len(items))
        place, now = (len(items), Expression("")) if self.index == _NEW else (self.index, items.pop(self.index))
        if not self.remove:
            given = {
                n: getattr(self.properties, n)
                for n in ("name", "binary", *_OVERRIDES)
                if self.properties.is_property_set(n)
            }
            now = replace(now, **given, label=now.label * (given.get("name", now.name) == now.name))
            if not now.name.strip() or now.name in {each.name for each in items}:
                raise AvaportError(f'An expression needs a name of its own; "{now.name}" is empty or taken.')
            retyped = self.properties.is_property_set("shape_keys") and self.shape_keys != _typed(now.keys)
            items.insert(place, replace(now, keys=_binds(context, self.shape_keys)) if retyped else now)
        _save(context, Expressions(tuple(items)))


def _keys(context: types.Context) -> list[tuple[str, types.ShapeKey]]:
    return [
        (obj.name, block)
        for obj in _meshes(context)
        if obj.data.shape_keys
        for block in obj.data.shape_keys.key_blocks[1:]
    ]


def _typed(binds: tuple[KeyBind, ...]) -> str:
    return ", ".join(dict.fromkeys(f"{bind.key}={bind.weight:.3g}" for bind in binds))


def _binds(context: types.Context, text: str) -> tuple[KeyBind, ...]:
    binds, keys = [], _keys(context)
    for entry in listed_in(text):
        name, weight = (part.strip() for part in entry.rsplit("=", 1)) if "=" in entry else (entry, "1")
        meshes = [mesh for mesh, block in keys if block.name == name]
        if not meshes or not re.fullmatch(r"0?\.\d+|[01]\.?0*", weight):
            raise AvaportError(
                f'"{entry}" is no shape key of the avatar with a weight from 0 to 1; type it as Smile=0.5.'
            )
        binds += [KeyBind(mesh, name, float(weight)) for mesh in meshes]
    return tuple(binds)


class EditSpring(_Edit):
    """Change or remove this spring, or make the selected bones and those below them swing"""

    bl_idname, bl_label = "avaport.edit_spring", "Spring"
    __annotations__ = _ENTRY | {
        name: FloatProperty(name=label, description=help_text, default=getattr(Joint, name), min=0, soft_max=most)
        for name, (label, help_text, most) in _SETTINGS.items()
    }

    def invoke(self, context: types.Context, _event: types.Event) -> set[str]:
        if self.remove:
            return self.execute(context)
        for name in _SETTINGS if self.index != _NEW else ():
            setattr(self.properties, name, _mean(component_of(context, Springs).chains[self.index], name))
        return set(context.window_manager.invoke_props_dialog(self))

    def job(self, context: types.Context, _report: Report) -> Steps[None]:
        yield from ()
        springs = component_of(context, Springs)
        self.require_entry(len(chains := list(springs.chains)))
        if self.index == _NEW:
            chains += map(self._set, _new_chains(context, springs))
        else:
            chains[self.index : self.index + 1] = [] if self.remove else [self._set(chains[self.index])]
        _save(context, replace(springs, chains=tuple(chains)))

    def _set(self, chain: Chain) -> Chain:
        """Joints that differ keep their proportions."""
        joints = chain.joints
        for name in filter(self.properties.is_property_set, _SETTINGS):
            wanted, mean = getattr(self.properties, name), _mean(chain, name)
            most = 1.0 if name == "drag" else np.inf
            joints = tuple(
                replace(j, **{name: min(most, getattr(j, name) * wanted / mean if mean else wanted)}) for j in joints
            )
        return replace(chain, joints=joints)


def _mean(chain: Chain, name: str) -> float:
    return float(np.mean([getattr(joint, name) for joint in chain.joints]))


def _new_chains(context: types.Context, springs: Springs) -> list[Chain]:
    """Each goes down through first children, and bumps into every collider."""
    lead, chains = lead_of(context), []
    taken = {name for chain in springs.chains for name in (chain.tail, *(joint.bone for joint in chain.joints))}
    chosen = {bone.name for bone in context.selected_pose_bones or () if bone.id_data == lead}
    for bone in (
        bone
        for bone in (lead.data.bones if chosen else ())
        if chosen & {b.name for b in (bone, *bone.parent_recursive)}
    ):
        line = [] if bone.name in taken else [bone]
        while line and line[-1].children and line[-1].children[0].name not in taken:
            line.append(line[-1].children[0])
        taken.update(each.name for each in line)
        if line:
            joints = tuple(Joint(each.name) for each in line)
            chains.append(
                Chain(bone.name, joints, tip=(0.0, line[-1].length, 0.0), groups=tuple(range(len(springs.groups))))
            )
    if not chains:
        raise AvaportError(
            "No bone is selected that does not swing yet; select the roots of hair or a tail in Pose Mode."
        )
    return chains
