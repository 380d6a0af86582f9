"""Test an avatar against a world's conventions."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from ...core.report import listed
from ...geometry import rotations
from ...geometry.arrays import length, unit
from ...humanoid.body import Body
from ...humanoid.key_movement import moves
from ...humanoid.labels import RESTING
from ...humanoid.recognition.recognise import require_humanoid
from ...humanoid.role_axes import aim_of
from ...humanoid.roles import ARM, LEG, SIDES, parent_among, spoken
from ...model.avatar import Avatar
from ...model.components.humanoid_map import HumanoidMap
from .axes import ROOT, differ_by_more, wanted_axes
from .definitions import FACINGS, World
from .full_face import needed_keys
from .sizing import size_faults

Faults: TypeAlias = Iterator[tuple[str, str]]
"""Each is a topic, and what is wrong."""

_AXIS_SLACK_DEGREES = 15
_LIMB_SLACK_DEGREES = 2.5
"""A clip that is stated from the T-pose then plays within 3 degrees, with room for its own rounding."""
_FACING_COSINE = 0.95
_ANY_ARMS_DEGREES = 90
"""A world with this slack poses the limbs itself."""
_SHORTEST_LEG_M = 0.03
_SHORTEST_BVH_LEG_M = 0.12
"""For Second Life's BVH, whose lengths are read as inches."""
_LONGEST_LEG_M = 5.0
_INCH_M = 0.0254
_LEAST_TURN = 1e-3
"""Of the vector part of a quaternion."""


def faults_of(avatar: Avatar, world: World, *, has_axes: bool, is_bvh: bool) -> Faults:
    """Some formats hold no axes of bones, and in a BVH only a world's own rules hold."""
    names = avatar.skeleton.names
    extras = [bone.name for bone in world.extra_bones if not bone.towards or world.bones[bone.towards] in names]
    if lacking := [name for name in (*world.needed_bones, *extras) if name not in names]:
        yield "Bones", f"it lacks {listed(lacking)}"
        return
    roles = {role: name for role, name in world.bones.items() if name in names}
    body = Body(require_humanoid(avatar.with_components(HumanoidMap()).with_components(HumanoidMap(roles))))
    yield from _hierarchy_faults(body, world)
    yield from _stance_faults(body, world, is_second_life_bvh=is_bvh and world.files.bvh_for_second_life)
    yield from size_faults(body, world)
    if world.rest_pose == "strict" and world.arm_slack_degrees < _ANY_ARMS_DEGREES:
        yield from limb_faults(body)
    if has_axes:
        yield from _axis_faults(body, world)
    yield from _mesh_faults(avatar, world)


def lacking_face_keys(avatar: Avatar, world: World) -> list[str]:
    """The world's face keys that the avatar lacks, or that move nothing."""
    moving = {key.name for mesh in avatar.meshes for key in mesh.shape_keys if moves(avatar, key)}
    resting = {name for term, name in world.face.items() if term in RESTING}
    wanted = dict.fromkeys([*world.face.values(), *needed_keys(world)])
    return [name for name in wanted if name not in moving and name not in resting]


def limb_faults(body: Body) -> Faults:
    """The limb that is furthest from the T-pose, if that is too far. A .vrma is off by as much in every frame."""
    humanoid = body.humanoid
    degrees = {}
    for side in SIDES:
        for upper, lower in (*pairwise(ARM), *pairwise(LEG)):
            direction = unit(humanoid.at(side + lower) - humanoid.at(side + upper)) @ body.clip_axes
            degrees[side + upper] = float(np.degrees(np.arccos(np.clip(direction @ aim_of(side + upper), -1, 1))))
    worst = max(degrees, key=lambda role: degrees[role])
    if degrees[worst] > _LIMB_SLACK_DEGREES:
        yield "T-pose", f"its {spoken(worst)} rests {degrees[worst]:.0f} degrees off"


def lacking_dance_keys(avatar: Avatar, world: World) -> list[str]:
    """Dance worlds look for them on the face's mesh alone."""
    meshes = [mesh for mesh in avatar.meshes if mesh.name == world.face_mesh or not world.face_mesh]
    moving = {key.name for mesh in meshes for key in mesh.shape_keys if moves(avatar, key)}
    return [name for name in world.dance_keys if name not in moving]


def _hierarchy_faults(body: Body, world: World) -> Faults:
    names = body.skeleton.names
    parent_of = {
        name: names[parent] if parent >= 0 else "" for name, parent in zip(names, body.skeleton.parents, strict=True)
    }
    misplaced = [names[bone] for role, bone in body.roles.items() if not _hangs_rightly(body, world, role)]
    misplaced += [bone.name for bone in world.extra_bones if parent_of.get(bone.name, bone.parent) != bone.parent]
    if misplaced:
        yield "Hierarchy", f"{listed(misplaced)} hang from other bones than they should"
    roots = [name for name, parent in parent_of.items() if not parent]
    if len(roots) > 1:
        yield "Root", f"there are several: {listed(roots)}"
    allowed = {*world.bones.values(), *world.own_bones, world.root, world.pelvis}
    foreign = [name for name in names if name not in allowed]
    if foreign and not world.keeps_other_bones:
        yield "Other bones", f"it has no place for {listed(foreign)}"


def _hangs_rightly(body: Body, world: World, role: str) -> bool:
    """Whether a role's bone hangs from that of the role above. The world's other bones may lie between them."""
    between = {*world.own_bones, world.pelvis}
    ancestors = (body.skeleton.names[bone] for bone in body.skeleton.ancestors(body.roles[role]))
    parent = next((name for name in ancestors if name not in between), "")
    role_above = parent_among(role, body.roles) or ""
    return parent == world.bones.get(role_above, world.root)


def _stance_faults(body: Body, world: World, *, is_second_life_bvh: bool) -> Faults:
    humanoid = body.humanoid
    _, back, up = humanoid.axes.T
    facing = FACINGS["-Y"] if is_second_life_bvh else world.facing
    if -back @ facing < _FACING_COSINE or up[2] < _FACING_COSINE:
        facing_name = next(name for name, direction in FACINGS.items() if direction == facing)
        yield "Facing", f"it does not stand facing {facing_name}"

    leg_m = body.leg * _INCH_M if is_second_life_bvh else body.leg
    shortest_m = _SHORTEST_BVH_LEG_M if is_second_life_bvh else _SHORTEST_LEG_M
    if not shortest_m < leg_m < _LONGEST_LEG_M:
        yield "Units", f"its legs would be {leg_m:.3g} m long"

    arms = np.array([unit(humanoid.at(side + "Hand") - humanoid.at(side + "UpperArm")) for side in SIDES])
    degrees_down = np.degrees(np.arcsin(-arms @ up))
    if world.rest_pose != "own" and np.abs(degrees_down - world.arm_degrees).max() > world.arm_slack_degrees:
        yield "Rest pose", f"the arms are {degrees_down.mean():.0f} degrees down, and not {world.arm_degrees:g}"

    if is_second_life_bvh and length(body.avatar.clips[0].rotations[0, :, 1:]).max() > _LEAST_TURN:
        yield "Reference frame", "the first frame is not the rest pose"


def _axis_faults(body: Body, world: World) -> Faults:
    names = body.skeleton.names
    own = rotations.nearest_rotation(body.skeleton.rest[:, :3, :3])
    turned = []
    for role, wanted in wanted_axes(body, world.axes).items():
        if role == ROOT and not world.root:
            continue
        if role.endswith("Distal"):  # where a fingertip points is only a guess from its skin
            continue
        bone = names.index(world.root) if role == ROOT else body.roles[role]
        if differ_by_more(wanted, own[bone], _AXIS_SLACK_DEGREES):
            turned.append(names[bone])
    if turned:
        yield "Bone axes", f"those of {listed(turned)} are turned"


def _mesh_faults(avatar: Avatar, world: World) -> Faults:
    if absent := [name for name in needed_keys(world) if name not in avatar.shape_key_names]:
        yield "Shape keys", f"it does not start without {listed(absent)}"
    resting = [key.name for mesh in avatar.meshes for key in mesh.shape_keys if key.value and not key.muted]
    if world.full_face and resting:
        yield "Resting keys", f"it would set {listed(dict.fromkeys(resting))} to zero"
    influences = max((mesh.skin.most_influences for mesh in avatar.meshes), default=0)
    if 0 < world.influences < influences:
        yield "Weights", f"a vertex has {influences}, and it takes {world.influences}"
    if not world.keeps_shape_keys and avatar.shape_key_names:
        yield "Shape keys", f"it takes none, and there are {listed(avatar.shape_key_names)}"
    if world.face_mesh and avatar.meshes:
        face_keys = world.face.values()
        with_face = [mesh.name for mesh in avatar.meshes if any(key.name in face_keys for key in mesh.shape_keys)]
        if set(with_face) - {world.face_mesh}:
            yield "Face", f'its keys are on {listed(with_face)}, and not all on "{world.face_mesh}"'
        elif all(mesh.name != world.face_mesh for mesh in avatar.meshes):
            yield "Face", f'no mesh is called "{world.face_mesh}"'
    odd_sized = [image.name for image in avatar.images if not all(map(_is_power_of_two, image.size))]
    if world.files.power_of_two and odd_sized:
        yield "Textures", f"the sides of {listed(odd_sized)} are no powers of two"


def _is_power_of_two(number: int) -> bool:
    return number & (number - 1) == 0
