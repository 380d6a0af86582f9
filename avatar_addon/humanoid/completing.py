"""Give a humanoid that lacks a hand or a foot a bone there, with no skin.

Last bones that may be forearms or shins get a trial bone at their tips. If the rig is then recognised, with some of
those as its hands or feet, they are kept.
"""

from dataclasses import replace

import numpy as np

from ..core.names import distinct
from ..geometry import rotations
from ..geometry.arrays import Array, length, unit
from ..model import edits
from ..model.avatar import Avatar
from ..model.components.humanoid_map import HumanoidMap
from ..model.mesh import Mesh, Skin
from ..model.skeleton import Skeleton
from .recognition.by_shape import says
from .recognition.four_legs import recognise_quadruped
from .recognition.recognise import recognise
from .recognition.tree import Tree
from .roles import LIMBS, PARENTS

_LEAST_BONES = len(LIMBS) - 2
_LONG_BONE = 0.55  # of the bone above: a forearm or a shin is longer, and a hand or a foot seldom is
_TIP_IN_SKIN = 0.9  # of the way to the skin's far end
_TRIAL_SKIN_BEYOND = 0.8  # of the way to the tip
_NEW_BONE_LENGTH = 0.2  # of its parent's


def completed(avatar: Avatar) -> Avatar:
    """The same avatar, unless it is a humanoid only with such bones. They are named after their roles."""
    if len(avatar.skeleton) < _LEAST_BONES or recognise(avatar) or recognise_quadruped(avatar):
        return avatar
    tree = Tree(avatar)
    parents = avatar.skeleton.parents
    leaves = np.flatnonzero(tree.live & (tree.next < 0) & (parents >= 0)).tolist()
    tips = {bone: _tip(avatar, tree, bone) for bone in leaves if len(tree.children(parents[bone])) == 1}

    def is_long(bone: int) -> bool:
        head = tree.heads[bone]
        return bool(length(tips[bone] - head) > _LONG_BONE * length(head - tree.heads[parents[bone]]))

    named = [bone for bone in tips if says(tree, bone, "LowerArm") or says(tree, bone, "LowerLeg")]
    long = [bone for bone in tips if is_long(bone)]
    for bones in filter(None, (named, long)):
        result = _tried(avatar, tips, bones)
        if result:
            return result
    return avatar


def _tried(avatar: Avatar, tips: dict[int, Array], bones: list[int]) -> Avatar | None:
    """The completed avatar, if bones at the tips of these make it a humanoid."""
    old_names = avatar.skeleton.names
    trial_tips = {bone: tips[bone] for bone in bones}
    meshes = tuple(_with_skin_on_tips(mesh, avatar.skeleton, trial_tips) for mesh in avatar.meshes)
    humanoid = recognise(_with_tip_bones(replace(avatar, meshes=meshes), trial_tips, ["End"] * len(bones)))
    if not humanoid:
        return None
    names = humanoid.names
    added = [role for role, name in names.items() if name not in old_names]
    ends = [role for role in added if role.endswith(("Hand", "Foot"))]
    if not ends or any(role in (*LIMBS, "head") and role not in ends for role in added):
        return None
    parents = [old_names.index(names[PARENTS[role] or role]) for role in ends]
    if not set(parents) <= tips.keys():
        return None
    new_names = distinct(ends, old_names)
    bone_map = {role: name for role, name in names.items() if role not in added}
    bone_map.update(zip(ends, new_names, strict=True))
    result = _with_tip_bones(avatar, {bone: tips[bone] for bone in parents}, new_names)
    return result.with_components(HumanoidMap(bone_map))


def _tip(avatar: Avatar, tree: Tree, bone: int) -> Array:
    """(3,) near the far end of a bone's skin; without skin, its tail."""
    head = tree.heads[bone]
    skin = [mesh.positions[(mesh.skin.bones[:, 0] == bone) & (mesh.skin.weights[:, 0] > 0)] for mesh in avatar.meshes]
    points = np.concatenate([[tree.centres[bone]], *skin])
    direction = unit(tree.centres[bone] - head)
    furthest = ((points - head) @ direction).max()
    share = _TIP_IN_SKIN if len(points) > 1 else 1
    return np.asarray(head + direction * furthest * share)


def _with_skin_on_tips(mesh: Mesh, skeleton: Skeleton, tips: dict[int, Array]) -> Mesh:
    """The bones to come get the skin beside them, without which recognition passes a bone over."""
    bones = mesh.skin.bones.copy()
    for new_bone, (bone, tip) in enumerate(tips.items(), len(skeleton)):
        span = tip - skeleton.heads[bone]
        is_beyond = (mesh.positions - skeleton.heads[bone]) @ span > _TRIAL_SKIN_BEYOND * span @ span
        bones[is_beyond & (bones[:, 0] == bone), 0] = new_bone
    return replace(mesh, skin=Skin(bones, mesh.skin.weights))


def _with_tip_bones(avatar: Avatar, tips: dict[int, Array], names: list[str]) -> Avatar:
    """A child for each of these bones, at its (3,) tip."""
    skeleton = avatar.skeleton
    parents = np.array(list(tips))
    rest = rotations.affine(skeleton.rest[parents, :3, :3], np.array(list(tips.values())))
    return edits.add_bones(avatar, names, parents, rest, _NEW_BONE_LENGTH * skeleton.lengths[parents])
