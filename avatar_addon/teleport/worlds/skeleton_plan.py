"""Plan a world's skeleton for a humanoid: which bones it has, what they are called, and where they hang.

A draft starts as the avatar's own bones. It gains those that the world needs, its roles are hung from each other as the
world has them, and the bones that the world has no place for are then merged into those above.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core.names import distinct
from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...humanoid.body import Body
from ...humanoid.role_axes import BACK, UP, aim_of
from ...humanoid.roles import FINGERS, PARENTS, SIDES, is_finger, parent_among
from ...model.edits import Arrangement, arrange_bones
from .definitions import ExtraBone, World

_SPINE = ("spine", "chest", "upperChest")
_NO_BONE = -1
_BONE_AXIS = np.array([0.0, 1.0, 0.0])
"""A bone runs along its own Y."""

# The sizes of created bones, in leg lengths.
_ROOT_LENGTH = 0.2
_PELVIS_LENGTH = 0.1
_TOES_LENGTH = 0.07
_TOES_ABOVE_BALL = 0.02
_SHORTEST_BONE = 0.01
_PALM_LENGTH = 0.1
_PHALANX_LENGTH = 0.03
_THUMB_START = 0.03
_KNUCKLE_SPACING = 0.005  # so close that they hardly change the hand's direction, which the knuckles tell

# Where a created bone starts, as a share of the way from the joint before it to the one after.
_SHOULDER_START = 0.2
_SPINE_START = 0.3
_CHEST_START = 0.5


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
    """The avatar's own; empty for a created bone."""
    parent: int
    rest: Array
    """(4, 4) in the world."""
    length: float
    leader: int


@dataclass
class _Draft:
    bones: list[_Bone]
    """The avatar's own, and then the created ones."""
    roles: dict[str, int]
    world_names: dict[int, str]
    """For the bones that the world has a name for."""

    def add(self, bone: _Bone) -> int:
        self.bones.append(bone)
        return len(self.bones) - 1

    def head_of(self, role: str) -> Array:
        """(3,) in the world."""
        return self.bones[self.roles[role]].rest[:3, 3]


def plan(body: Body, world: World, pin: tuple[str, ...]) -> Plan:
    """Bones in `pin` are kept, whatever the world allows."""
    old = body.skeleton
    bones = [
        _Bone(name, int(body.carriers[index]), old.rest[index], float(old.lengths[index]), leader=index)
        for index, name in enumerate(old.names)
    ]
    draft = _Draft(bones, _roles_for(body, world), world_names={})
    for role in world.required:
        if role not in draft.roles:
            draft.roles[role] = draft.add(_created_bone(body, draft, role))
    draft.world_names = {bone: world.bones[role] for role, bone in draft.roles.items()}

    own_bones = world.own_bones
    known = {bone: name for bone, name in enumerate(old.names) if name in own_bones and bone not in draft.world_names}
    _hang_roles(draft, set(known))
    above_hips = old.ancestors(draft.roles["hips"])
    if world.pelvis:
        _add_pelvis(body, draft, world.pelvis)
    top = _add_root(body, draft, world.root, above_hips) if world.root else draft.roles["hips"]
    for bone, name in known.items():
        draft.world_names.setdefault(bone, name)
    _add_extras(draft, world, top)

    kept = set(draft.world_names) | {bone for bone, name in enumerate(old.names) if name in pin}
    if world.keeps_other_bones:
        idle = {bone for bone in above_hips if not body.tree.mass[bone]}
        kept |= set(range(len(draft.bones))) - idle
    return _finished(body, world, draft, top, kept)


def _finished(body: Body, world: World, draft: _Draft, top: int, kept: set[int]) -> Plan:
    """The plan for a draft's `kept` bones, all of which hang from `top`."""
    old = body.skeleton
    bones = draft.bones
    others = sorted(kept - draft.world_names.keys())
    other_names = distinct([bones[bone].name for bone in others], draft.world_names.values())
    names = draft.world_names | dict(zip(others, other_names, strict=True))
    parents = np.array([bone.parent if bone.parent >= 0 else top for bone in bones])
    parents[top] = _NO_BONE
    skeleton = replace(
        old,
        names=tuple(names.get(bone, "") for bone in range(len(bones))),
        parents=parents,
        rest=np.array([bone.rest for bone in bones]),
        lengths=np.array([bone.length for bone in bones]),
    )
    arrangement = arrange_bones(skeleton, np.isin(np.arange(len(bones)), list(kept)))
    return Plan(
        arrangement=arrangement,
        roles={role: world.bones[role] for role in PARENTS if role in draft.roles},
        leaders=np.array([bones[bone].leader for bone in arrangement.sources]),
        created=[name for bone, name in draft.world_names.items() if bone >= len(old)],
        merged=[name for bone, name in enumerate(old.names) if bone not in kept and body.tree.mass[bone] > 0],
        new_names={old.names[bone]: name for bone, name in names.items() if bone < len(old)},
    )


def _roles_for(body: Body, world: World) -> dict[str, int]:
    """The avatar's bone for each of the world's roles that it has one for."""
    others = {role: bone for role, bone in body.roles.items() if role in world.bones and role not in _SPINE}
    return others | _spine_roles(body, world)


def _spine_roles(body: Body, world: World) -> dict[str, int]:
    """A world's highest spine bone carries the arms, so that is what a longer spine's highest bone becomes."""
    spine_bones, _ = body.spine
    above_hips = spine_bones[1:]
    wanted = [role for role in _SPINE if role in world.bones]
    bone_called = {body.skeleton.names[bone]: bone for bone in above_hips}
    by_name = [bone_called.get(world.bones[role], _NO_BONE) for role in wanted]
    is_from_this_world = bool(wanted) and _NO_BONE not in by_name and by_name[-1] == spine_bones[-1]
    if is_from_this_world:
        return dict(zip(wanted, by_name, strict=True))

    needed = [role for role in wanted if role in world.required]
    bones = [body.roles[role] for role in _SPINE if role in body.roles]
    if len(bones) < len(needed):
        spare = [bone for bone in above_hips if bone not in body.roles.values()]
        bones = sorted([*bones, *spare[: len(needed) - len(bones)]])
    if len(bones) > len(wanted):
        bones = [*bones[: len(wanted) - 1], bones[-1]]
    elif 1 < len(bones) < len(needed):  # the bone that is lacking goes below the highest
        wanted = [*wanted[: len(bones) - 1], needed[-1]]
    return dict(zip(wanted, bones, strict=False))


def _hang_roles(draft: _Draft, known: set[int]) -> None:
    """Hang each role from the role above it. Bones that the world knows may stay between the two."""
    for role, bone in draft.roles.items():
        role_above = parent_among(role, draft.roles)
        above = draft.roles[role_above] if role_above else _NO_BONE
        carrier = draft.bones[bone].parent
        while carrier in known:
            carrier = draft.bones[carrier].parent
        if above == _NO_BONE or carrier != above:
            draft.bones[bone].parent = above


def _add_pelvis(body: Body, draft: _Draft, name: str) -> None:
    """Put a bone between the hips and the legs: the avatar's own, if it has one to spare."""
    pelvis = body.pelvis
    if pelvis in draft.world_names:
        head = body.between_hips
        tail = head - _PELVIS_LENGTH * body.leg * body.frames["hips"] @ UP
        pelvis = draft.add(_bone_between(body, head, tail, leader=body.pelvis))
    draft.world_names[pelvis] = name
    draft.bones[pelvis].parent = draft.roles["hips"]
    for side in SIDES:
        draft.bones[draft.roles[side + "UpperLeg"]].parent = pelvis


def _add_root(body: Body, draft: _Draft, name: str, above_hips: list[int]) -> int:
    """Put a bone above the hips, and return it: the highest free one of their ancestors, or else a new one."""
    root = next((bone for bone in reversed(above_hips) if bone not in draft.world_names), None)
    if root is None:
        root = draft.add(_Bone("", _NO_BONE, np.eye(4), _ROOT_LENGTH * body.leg, leader=_NO_BONE))
    draft.world_names[root] = name
    draft.bones[root].parent = _NO_BONE
    draft.bones[draft.roles["hips"]].parent = root
    return root


def _add_extras(draft: _Draft, world: World, top: int) -> None:
    """Add the world's extra bones, which have no skin. One that the avatar has already is only hung in its place."""
    bone_called = {name: bone for bone, name in draft.world_names.items()}
    for extra in world.extra_bones:
        if extra.parent not in bone_called or (extra.towards and extra.towards not in draft.roles):
            continue
        if extra.name not in bone_called:
            added = draft.add(_extra_bone(draft, extra, top))
            draft.world_names[added] = extra.name
            bone_called[extra.name] = added
        bone = bone_called[extra.name]
        draft.bones[bone].parent = bone_called[extra.parent]
        if extra.carries:
            draft.bones[draft.roles[extra.towards]].parent = bone


def _extra_bone(draft: _Draft, extra: ExtraBone, top: int) -> _Bone:
    """A copy of the bone that it is at, or of `top`, at half the length."""
    model = draft.bones[draft.roles[extra.at] if extra.at else top]
    rest = model.rest.copy()
    if extra.towards:
        rest[:3, 3] += extra.share * (draft.head_of(extra.towards) - rest[:3, 3])
    return _Bone("", _NO_BONE, rest, model.length / 2, model.leader)


def _created_bone(body: Body, draft: _Draft, role: str) -> _Bone:
    """For a role that the avatar lacks. It has no skin, and moves with the bone above it."""
    above = parent_among(role, draft.roles) or "hips"
    side = next((side for side in SIDES if role.startswith(side)), "")
    shoulders = (draft.head_of("leftUpperArm") + draft.head_of("rightUpperArm")) / 2
    if is_finger(role):
        head, tail = _finger_span(body, draft, role, side)
    elif role.endswith("Toes"):
        frame = body.frames[side + "Foot"]
        head = draft.head_of(above) + frame @ (body.ball(side) + _TOES_ABOVE_BALL * body.leg * UP)
        tail = head - _TOES_LENGTH * body.leg * frame @ BACK
    elif role.endswith("Shoulder"):
        tail = draft.head_of(side + "UpperArm")
        head = shoulders + _SHOULDER_START * (tail - shoulders)
    elif role == "neck":
        tail = draft.head_of("head")
        head = (shoulders + tail) / 2
    else:
        following = [other for other in _SPINE[_SPINE.index(role) :] if other in draft.roles]
        tail = draft.head_of(following[0]) if following else shoulders
        start = _SPINE_START if role == "spine" else _CHEST_START
        head = draft.head_of(above) + (tail - draft.head_of(above)) * start
    return _bone_between(body, head, tail, leader=draft.bones[draft.roles[above]].leader)


def _finger_span(body: Body, draft: _Draft, role: str, side: str) -> tuple[Array, Array]:
    """The (3,) head and tail of a finger's bone that the avatar lacks."""
    finger = next(finger for finger in FINGERS if finger in role)
    line = [side + finger + part for part in FINGERS[finger]]
    above = parent_among(role, draft.roles) or "hips"
    below = [other for other in line[line.index(role) :] if other in draft.roles]
    if below:
        tail = draft.head_of(below[0])
        return (draft.head_of(above) + tail) / 2, tail
    hand = body.frames[side + "Hand"]
    direction = hand @ unit(aim_of(side) - BACK if finger == "Thumb" else aim_of(side))
    own = [other for other in line if other in body.roles]
    if own:
        direction = body.frames[own[-1]] @ aim_of(side)
    if above in line:
        head = draft.head_of(above) + _PHALANX_LENGTH * body.leg * direction
    elif finger == "Thumb":
        head = draft.head_of(above) + _THUMB_START * body.leg * direction
    else:
        head = _knuckle(body, draft, role, side)
    return head, head + _PHALANX_LENGTH * body.leg * direction


def _knuckle(body: Body, draft: _Draft, role: str, side: str) -> Array:
    """(3,) in a row with the nearest knuckle that the hand has, or else straight ahead of the wrist."""
    hand = body.frames[side + "Hand"]
    row = [side + finger + "Proximal" for finger in FINGERS if finger != "Thumb"]
    place = row.index(role)
    step = _KNUCKLE_SPACING * body.leg * hand @ BACK
    present = [index for index, other in enumerate(row) if other in draft.roles]
    if present:
        nearest = min(present, key=lambda index: abs(index - place))
        return np.asarray(draft.head_of(row[nearest]) + (place - nearest) * step)
    middle = draft.head_of(side + "Hand") + _PALM_LENGTH * body.leg * hand @ aim_of(side)
    return np.asarray(middle + (place - (len(row) - 1) / 2) * step)


def _bone_between(body: Body, head: Array, tail: Array, leader: int) -> _Bone:
    """From one (3,) point of the world to another. If they are too near, it points up."""
    span = float(length(tail - head))
    shortest = _SHORTEST_BONE * body.leg
    direction = tail - head if span > shortest else body.frames["hips"] @ UP
    axes = body.skeleton.stretch @ rotations.to_matrix(rotations.between(_BONE_AXIS, direction))
    return _Bone("", _NO_BONE, rotations.affine(axes, head), max(span, shortest), leader)
