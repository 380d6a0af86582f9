"""Give a humanoid that lacks a hand or a foot a bone there, with no skin."""

from dataclasses import replace

import numpy as np

from ..core.names import distinct
from ..geometry import rotations
from ..geometry.arrays import Array, length, unit
from ..model import edits
from ..model.avatar import Avatar
from ..model.components.humanoid_map import HumanoidMap
from ..model.mesh import Skin
from .recognition.by_shape import Tree, says
from .recognition.recognise import recognise
from .roles import LIMBS

_LONG = 0.55  # of the bone above: a forearm or a shin is longer, and a hand or a foot seldom is
_TIP = 0.8


def completed(avatar: Avatar) -> Avatar:
    """The same avatar, unless it is a humanoid only with such bones. They are named after their roles."""
    if len(avatar.skeleton) < len(LIMBS) - 2 or recognise(avatar):
        return avatar
    tree, heads, parents = Tree(avatar), avatar.skeleton.heads, avatar.skeleton.parents
    leaves = [
        bone
        for bone in np.flatnonzero(tree.live & (tree.next < 0) & (parents >= 0)).tolist()
        if len(tree.children(parents[bone])) == 1
    ]
    tips = {bone: _tip(avatar, tree, bone) for bone in leaves}
    named = [bone for bone in leaves if says(tree, bone, "LowerArm") or says(tree, bone, "LowerLeg")]
    long = [
        bone for bone in leaves if length(tips[bone] - heads[bone]) > _LONG * length(heads[bone] - heads[parents[bone]])
    ]
    for bones in filter(None, (named, long)):
        trial = _with_tips(avatar, {bone: tips[bone] for bone in bones}, skinned=True)
        roles = humanoid.names if (humanoid := recognise(trial)) else {}
        added = {role: name for role, name in roles.items() if name not in avatar.skeleton.names}
        ends = {role: name for role, name in added.items() if role.endswith(("Hand", "Foot"))}
        if ends and not added.keys() & {*LIMBS, "head"} - ends.keys():
            above = [
                avatar.skeleton.names.index(roles[role.replace("Hand", "LowerArm").replace("Foot", "LowerLeg")])
                for role in ends
            ]
            if set(above) <= tips.keys():
                names = distinct(list(ends), avatar.skeleton.names)
                own = {role: name for role, name in roles.items() if role not in added} | dict(
                    zip(ends, names, strict=True)
                )
                return _with_tips(avatar, {bone: tips[bone] for bone in above}, names).with_components(HumanoidMap(own))
    return avatar


def _tip(avatar: Avatar, tree: Tree, bone: int) -> Array:
    """Near the far end of a bone's skin; without skin, its tail."""
    head = avatar.skeleton.heads[bone]
    points = np.concatenate(
        [
            [tree.centres[bone]],
            *(m.positions[(m.skin.bones[:, 0] == bone) & (m.skin.weights[:, 0] > 0)] for m in avatar.meshes),
        ]
    )
    way = unit(tree.centres[bone] - head)
    return np.asarray(head + way * ((points - head) @ way).max() * (0.9 if len(points) > 1 else 1))


def _with_tips(
    avatar: Avatar, tips: dict[int, Array], names: list[str] | None = None, *, skinned: bool = False
) -> Avatar:
    """`skinned` gives them the skin beside them, without which recognition passes a bone over."""
    skeleton, meshes = avatar.skeleton, list(avatar.meshes)
    for index, mesh in enumerate(meshes if skinned else ()):
        bones = mesh.skin.bones.copy()
        for number, (bone, tip) in enumerate(tips.items(), len(skeleton)):
            span = tip - skeleton.heads[bone]
            beyond = (mesh.positions - skeleton.heads[bone]) @ span > _TIP * span @ span
            bones[beyond & (bones[:, 0] == bone), 0] = number
        meshes[index] = replace(mesh, skin=Skin(bones, mesh.skin.weights))
    above = np.array(list(tips))
    rest = rotations.affine(skeleton.rest[above, :3, :3], np.array(list(tips.values())))
    return edits.add_bones(
        replace(avatar, meshes=tuple(meshes)), names or ["End"] * len(tips), above, rest, 0.2 * skeleton.lengths[above]
    )
