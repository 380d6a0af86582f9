"""Test an avatar against a world's conventions."""

from collections.abc import Iterator

import numpy as np

from ...core.report import listed
from ...geometry import rotations
from ...geometry.arrays import length, unit
from ...humanoid.body import Body
from ...humanoid.face.mixes import RESTING, moves
from ...humanoid.recognition.recognise import require_humanoid
from ...humanoid.roles import SIDES, parent_among
from ...model.avatar import Avatar
from ...model.components.humanoid_map import HumanoidMap
from .axes import wanted_axes
from .definitions import FACINGS, World

_SLACK_DEGREES = 15
_USUAL_LEGS_M = 0.03, 5.0
_INCH = 0.0254


def faults_of(avatar: Avatar, world: World, *, has_axes: bool, is_bvh: bool) -> Iterator[tuple[str, str]]:
    """Each with its topic. Some formats hold no axes of bones, and in a BVH only a world's own rules hold."""
    names = avatar.skeleton.names
    extras = [bone.name for bone in world.extra_bones if not bone.towards or world.bones[bone.towards] in names]
    if lacking := [name for name in (*world.needed_bones, *extras) if name not in names]:
        yield "Bones", f"it lacks {listed(lacking)}"
        return
    roles = {role: name for role, name in world.bones.items() if name in names}
    body = Body(require_humanoid(avatar.with_components(HumanoidMap()).with_components(HumanoidMap(roles))))
    yield from _hierarchy(body, world)
    yield from _stance(body, world, is_bvh and world.files.bvh_for_second_life)
    if has_axes:
        wanted = wanted_axes(body, world.axes)
        bones = {role: body.roles[role] if role else names.index(world.root) for role in wanted if role or world.root}
        own = rotations.nearest_rotation(avatar.skeleton.rest[:, :3, :3])
        least = 1 + 2 * np.cos(np.radians(_SLACK_DEGREES))
        if turned := [names[bone] for role, bone in bones.items() if np.trace(wanted[role].T @ own[bone]) < least]:
            yield "Bone axes", f"those of {listed(turned)} are turned"
    yield from _meshes(avatar, world)


def lacking_face_keys(avatar: Avatar, world: World) -> list[str]:
    moving = {key.name for mesh in avatar.meshes for key in mesh.shape_keys if moves(avatar, key)}
    return [name for term, name in world.face.items() if name not in moving and term not in RESTING]


def _hierarchy(body: Body, world: World) -> Iterator[tuple[str, str]]:
    skeleton, wrong = body.skeleton, []
    for role, bone in body.roles.items():
        above = (skeleton.names[each] for each in skeleton.ancestors(bone))
        parent = next((name for name in above if name not in {*world.own_bones, world.pelvis}), "")
        if parent != world.bones.get(parent_among(role, body.roles) or "", world.root):
            wrong.append(skeleton.names[bone])
    parents = dict(zip(skeleton.names, np.array([*skeleton.names, ""])[skeleton.parents].tolist(), strict=True))
    wrong += [bone.name for bone in world.extra_bones if parents.get(bone.name, bone.parent) != bone.parent]
    if wrong:
        yield "Hierarchy", f"{listed(wrong)} hang from other bones than they should"
    if len(roots := [name for name, parent in parents.items() if not parent]) > 1:
        yield "Root", f"there are several: {listed(roots)}"
    allowed = {*world.bones.values(), *world.own_bones, world.root, world.pelvis}
    if not world.keeps_other_bones and (foreign := [name for name in skeleton.names if name not in allowed]):
        yield "Other bones", f"it has no place for {listed(foreign)}"


def _stance(body: Body, world: World, is_second_life_bvh: bool) -> Iterator[tuple[str, str]]:
    axes, avatar = body.humanoid.axes, body.avatar
    facing, unit_m = (FACINGS["-Y"], _INCH) if is_second_life_bvh else (world.facing, 1)
    if -axes[:, 1] @ facing < 0.95 or axes[2, 2] < 0.95:
        yield "Facing", f"it does not stand facing {next(name for name, way in FACINGS.items() if way == facing)}"
    least, most = _USUAL_LEGS_M
    if not least * (4 if is_second_life_bvh else 1) < body.leg * unit_m < most:
        yield "Units", f"its legs would be {body.leg * unit_m:.3g} m long"
    arms = [unit(body.humanoid.at(side + "Hand") - body.humanoid.at(side + "UpperArm")) for side in SIDES]
    degrees = np.degrees(np.arcsin(-np.array(arms) @ axes[:, 2]))
    if world.rest_pose != "own" and np.abs(degrees - world.arm_degrees).max() > _SLACK_DEGREES / 2:
        yield "Rest pose", f"the arms are {degrees.mean():.0f} degrees down, and not {world.arm_degrees:g}"
    if is_second_life_bvh and length(avatar.clips[0].rotations[0, :, 1:]).max() > 1e-3:
        yield "Reference frame", "the first frame is not the rest pose"


def _meshes(avatar: Avatar, world: World) -> Iterator[tuple[str, str]]:
    if not world.keeps_shape_keys and avatar.shape_key_names:
        yield "Shape keys", f"it takes none, and there are {listed(avatar.shape_key_names)}"
    speaking = [m.name for m in avatar.meshes if any(key.name in world.face.values() for key in m.shape_keys)]
    if world.face_mesh and avatar.meshes and set(speaking) - {world.face_mesh}:
        yield "Face", f'its keys are on {listed(speaking)}, and not all on "{world.face_mesh}"'
    elif world.face_mesh and avatar.meshes and all(mesh.name != world.face_mesh for mesh in avatar.meshes):
        yield "Face", f'no mesh is called "{world.face_mesh}"'
    odd = [image.name for image in avatar.images if any(side & (side - 1) for side in image.size)]
    if world.files.power_of_two and odd:
        yield "Textures", f"the sides of {listed(odd)} are no powers of two"
