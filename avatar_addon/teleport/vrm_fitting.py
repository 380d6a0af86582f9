"""Make any humanoid what a VRM or a VRM animation must be. Its bones and keys keep their names."""

from dataclasses import replace

import numpy as np

from ..core.names import distinct, free_name
from ..core.report import Report
from ..geometry.arrays import unit
from ..humanoid.completing import completed
from ..humanoid.face.expressions import expressions_of, gaze_of
from ..humanoid.face.making import with_working_face
from ..humanoid.recognition.recognise import require_humanoid
from ..humanoid.role_axes import aim_of
from ..humanoid.roles import PARENTS, SIDES, VRM_BONES, parent_among
from ..model import edits
from ..model.avatar import Avatar
from ..model.components.conventions import Conventions
from ..model.components.expressions import Expressions
from ..model.components.vrm_origin import VrmOrigin
from ..model.material import Material
from ..model.mesh import Mesh
from .worlds import definitions
from .worlds.carrying import carry

_LEVEL_ARM = np.cos(np.radians(30))
_USUAL_HIPS_M = (0.2, 0.95, 3.0)  # the least, the usual and the most


def as_vrm(avatar: Avatar, version: int, report: Report) -> Avatar:
    """It has no clips afterwards."""
    avatar = completed(replace(avatar, clips=()))
    humanoid, rows = require_humanoid(avatar), report.findings.setdefault("VRM", {})
    stands = _stands_as_a_vrm(avatar)
    if not stands or not humanoid.roles.keys() >= set(VRM_BONES[version]):
        avatar = _posed(avatar, VRM_BONES[version], "own" if stands else "exact", report, keeps_other_bones=True)
        rows |= {} if stands else {"Rest pose": "changed to VRM's T-pose"}
    if not avatar.has(VrmOrigin):
        avatar, made = with_working_face(require_humanoid(_with_resting_keys_applied(avatar)))
        avatar = avatar.with_components(expressions_of(avatar), gaze_of(require_humanoid(avatar)))
        rows |= {"Made from": ", ".join(dict.fromkeys(made.values()))} if made else {}
        lacking = {"aa", "blink"} - {each.name for each in avatar.component(Expressions).items}
        rows |= {"Presets lacking": ", ".join(sorted(lacking))} if lacking else {}
    return _with_material_on_every_face(avatar)


def as_vrm_animation(avatar: Avatar) -> Avatar:
    """Only the humanoid's bones are left. Players scale travel by the hips' height, so any unit does."""
    pose = "own" if _stands_as_a_vrm(avatar) else "exact"
    # Many avatars have no upper chest, and three-vrm then drops its turn instead of passing it on.
    avatar = _posed(
        avatar, VRM_BONES[1], pose, Report(), keeps_other_bones=False, without="upperChest" * (pose != "own")
    )
    (least, usual, most), height = (
        _USUAL_HIPS_M,
        avatar.skeleton.heads[avatar.skeleton.names.index(avatar.roles["hips"]), 2],
    )
    return (
        avatar
        if least < height < most or height <= 0
        else edits.transform(avatar, np.eye(3), usual / height, np.zeros(3), metre=1)
    )


def _stands_as_a_vrm(avatar: Avatar) -> bool:
    """One that came as a VRM does, unless it has been given another pose or hierarchy since."""
    humanoid = require_humanoid(avatar)
    roles, skeleton = humanoid.roles, avatar.skeleton
    arms = [
        unit(skeleton.heads[roles[side + "Hand"]] - skeleton.heads[roles[side + "UpperArm"]]) @ aim_of(side)
        for side in SIDES
    ]
    hangs = (
        roles[above] in skeleton.ancestors(bone) for role, bone in roles.items() if (above := parent_among(role, roles))
    )
    return avatar.has(VrmOrigin) and avatar.roles == humanoid.names and min(arms) > _LEVEL_ARM and all(hangs)


def _posed(
    avatar: Avatar, required: tuple[str, ...], pose: str, report: Report, *, keeps_other_bones: bool, without: str = ""
) -> Avatar:
    own = require_humanoid(avatar).names
    others = [role for role in PARENTS if role not in own]
    names = own | dict(zip(others, distinct(others, avatar.skeleton.names), strict=True))
    world = replace(
        definitions.load("vrm-humanoid"),
        title="VRM",
        bones={role: name for role, name in names.items() if role != without},
        required=tuple(role for role in PARENTS if role in required),
        rest_pose=pose,
        keeps_other_bones=keeps_other_bones,
        face={},
        files=avatar.component(Conventions),
    )
    return carry(avatar, world, (), Report(warnings=report.warnings)).avatar


def _with_resting_keys_applied(avatar: Avatar) -> Avatar:
    """VRM apps start every key at zero."""

    def applied(mesh: Mesh) -> Mesh:
        keys = (replace(k, value=0.0, offsets=k.offsets * (1 - k.value * (not k.muted))) for k in mesh.shape_keys)
        return replace(mesh, positions=mesh.shaped(), shape_keys=tuple(keys))

    return replace(avatar, meshes=tuple(map(applied, avatar.meshes)))


def _with_material_on_every_face(avatar: Avatar) -> Avatar:
    """Some apps refuse a mesh without one."""
    if all((mesh.face_materials >= 0).all() for mesh in avatar.meshes):
        return avatar
    plain = Material(free_name("Plain", (each.name for each in avatar.materials)), (0.8, 0.8, 0.8))
    return edits.remap_materials(avatar, (*avatar.materials, plain), np.arange(len(avatar.materials) + 1))
