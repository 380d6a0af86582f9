"""Plan a world's skeleton for a humanoid: which bones it has, what they are called, and where they hang."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.names import distinct
from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...humanoid.body import Body
from ...humanoid.role_axes import BACK, UP
from ...humanoid.roles import PARENTS, SIDES, TRUNK, parent_among
from ...model.edits import Arrangement, arrange_bones
from .definitions import World


@dataclass(frozen=True)
class Plan:
    arrangement: Arrangement
    """Its skeleton is still in the avatar's own rest pose."""
    roles: dict[str, str]
    leaders: Array
    """(B,) for each new bone, the old one whose motion it has; -1 for none."""
    created: list[str]
    merged: list[str]
    """Old bones whose skin went to another."""
    new_names: dict[str, str]
    """Of the old bones that are kept."""


@dataclass
class _Bone:
    name: str
    parent: int
    rest: Array
    length: float
    leader: int


def plan(body: Body, world: World, pin: tuple[str, ...]) -> Plan:
    old, roles = body.skeleton, _roles_for(body, world)
    bones = [
        _Bone(name, int(body.carriers[index]), old.rest[index], float(old.lengths[index]), index)
        for index, name in enumerate(old.names)
    ]
    for role in (role for role in world.required if role not in roles):
        bones.append(_created(body, role, roles, bones))
        roles[role] = len(bones) - 1
    named = {bone: world.bones[role] for role, bone in roles.items()}
    known = {bone: name for bone, name in enumerate(old.names) if name in world.own_bones and bone not in named}
    for role, bone in roles.items():
        above, carrier = roles.get(parent_among(role, roles) or "", -1), bones[bone].parent
        while carrier in known:
            carrier = bones[carrier].parent
        bones[bone].parent = bones[bone].parent if carrier == above >= 0 else above
    top, above_hips = roles["hips"], old.ancestors(roles["hips"])
    if world.pelvis:
        pelvis = _pelvis(body, bones, named)
        named[pelvis], bones[pelvis].parent = world.pelvis, top
        for side in SIDES:
            bones[roles[side + "UpperLeg"]].parent = pelvis
    if world.root:
        top = next((bone for bone in above_hips[::-1] if bone not in named), len(bones))
        bones += [_Bone("", -1, np.eye(4), 0.2 * body.leg, -1)] if top == len(bones) else []
        named[top], bones[top].parent, bones[roles["hips"]].parent = world.root, -1, top
    named |= {bone: name for bone, name in known.items() if bone not in named}
    _add_extras(world, roles, bones, named, top)
    idle = {bone for bone in above_hips if not body.tree.mass[bone]}
    kept = {bone for bone in range(len(bones)) if bone in named or (world.keeps_other_bones and bone not in idle)}
    kept |= {bone for bone, name in enumerate(old.names) if name in pin}
    others = sorted(kept - named.keys())
    names = named | dict(zip(others, distinct([bones[bone].name for bone in others], named.values()), strict=True))
    draft = replace(
        old,
        names=tuple(names.get(bone, "") for bone in range(len(bones))),
        parents=np.array([-1 if index == top else top if b.parent < 0 else b.parent for index, b in enumerate(bones)]),
        rest=np.array([bone.rest for bone in bones]),
        lengths=np.array([bone.length for bone in bones]),
    )
    arrangement = arrange_bones(draft, np.isin(np.arange(len(bones)), list(kept)))
    return Plan(
        arrangement,
        {role: world.bones[role] for role in PARENTS if role in roles},
        np.array([bones[bone].leader for bone in arrangement.sources]),
        [name for bone, name in named.items() if bone >= len(old)],
        [name for bone, name in enumerate(old.names) if bone not in kept and body.tree.mass[bone] > 0],
        {old.names[bone]: name for bone, name in names.items() if bone < len(old)},
    )


def _add_extras(world: World, roles: dict[str, int], bones: list[_Bone], named: dict[int, str], top: int) -> None:
    """They have no skin. One that the avatar has already is only hung in its place."""
    numbers = {name: bone for bone, name in named.items()}
    for extra in world.extra_bones:
        if extra.parent not in numbers or (extra.towards and extra.towards not in roles):
            continue
        if extra.name not in numbers:
            model = bones[roles[extra.at] if extra.at else top]
            rest = model.rest.copy()
            rest[:3, 3] += extra.share * (bones[roles[extra.towards]].rest - rest)[:3, 3] if extra.towards else 0
            numbers[extra.name], named[len(bones)] = len(bones), extra.name
            bones.append(_Bone("", -1, rest, model.length / 2, model.leader))
        bones[numbers[extra.name]].parent = numbers[extra.parent]
        if extra.carries:
            bones[roles[extra.towards]].parent = numbers[extra.name]


def _roles_for(body: Body, world: World) -> dict[str, int]:
    """A world's highest spine bone carries the arms, so that is what a longer spine's highest bone becomes."""
    roles = {role: bone for role, bone in body.roles.items() if role in world.bones}
    line = {body.skeleton.names[bone]: bone for bone in body.spine[0][1:]}
    own = {role: line.get(world.bones[role], -1) for role in TRUNK[1:4] if role in world.bones}
    if own and min(own.values()) >= 0 and list(own.values())[-1] == body.spine[0][-1]:  # it is from this world
        return {role: bone for role, bone in roles.items() if role not in TRUNK[1:4]} | own
    spine = [body.roles[role] for role in TRUNK[1:4] if role in body.roles]
    wanted = [role for role in TRUNK[1:4] if role in world.bones]
    spare = [bone for bone in body.spine[0][1:] if bone not in body.roles.values()]
    if len(spine) < len(needed := [role for role in wanted if role in world.required]):
        spine = sorted([*spine, *spare[: len(needed) - len(spine)]])
    if len(spine) > len(wanted):
        spine = [*spine[: len(wanted) - 1], spine[-1]]
    elif 1 < len(spine) < len(needed):  # the bone that is lacking goes below the highest
        wanted = [*wanted[: len(spine) - 1], needed[-1]]
    return {role: b for role, b in roles.items() if role not in TRUNK[1:4]} | dict(zip(wanted, spine, strict=False))


def _created(body: Body, role: str, roles: dict[str, int], bones: list[_Bone]) -> _Bone:
    """It has no skin, and moves with the bone above it."""

    def at(name: str) -> Array:
        return bones[roles[name]].rest[:3, 3]

    above = parent_among(role, roles) or "hips"
    side = next((side for side in SIDES if role.startswith(side)), "")
    shoulders = (at("leftUpperArm") + at("rightUpperArm")) / 2
    if role.endswith("Toes"):
        frame = body.frames[side + "Foot"]
        head = at(above) + frame @ (body.ball(side) + 0.02 * body.leg * UP)
        tail = head - 0.07 * body.leg * frame @ BACK
    elif role.endswith("Shoulder"):
        tail = at(side + "UpperArm")
        head = shoulders + 0.2 * (tail - shoulders)
    elif role == "neck":
        head, tail = (shoulders + at("head")) / 2, at("head")
    else:
        tail = next((at(name) for name in TRUNK[TRUNK.index(role) : 4] if name in roles), shoulders)
        head = at(above) + (tail - at(above)) * (0.5 if role != "spine" else 0.3)
    return _spanning(body, head, tail, bones[roles[above]].leader)


def _pelvis(body: Body, bones: list[_Bone], named: dict[int, str]) -> int:
    if body.pelvis not in named:
        return body.pelvis
    head = body.between_hips
    bones.append(_spanning(body, head, head - 0.1 * body.leg * body.frames["hips"] @ UP, body.pelvis))
    return len(bones) - 1


def _spanning(body: Body, head: Array, tail: Array, leader: int) -> _Bone:
    span = float(length(tail - head))
    way = tail - head if span > 0.01 * body.leg else body.frames["hips"] @ UP
    axes = body.skeleton.stretch @ rotations.to_matrix(rotations.between(np.array([0.0, 1.0, 0.0]), way))
    return _Bone("", -1, rotations.affine(axes, head), max(span, 0.01 * body.leg), leader)
