"""Recognise the humanoid in a rig: by a stated table, by a known family's names, or by shape.

Names and shape each give guesses for the limbs. The first guess wins whose limbs hang together, can stand upright, and
are joined by a trunk with a head. What the avatar states outranks it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...core.errors import AvaportError
from ...geometry import rotations
from ...geometry.arrays import Array, length, spread, unit
from ...model.avatar import Avatar
from ...model.components.humanoid_map import HumanoidMap
from ...model.posing import skinning_matrices, world_matrices
from ..plans import FOUR_LEGS, plan_of
from ..roles import ARM, ESSENTIAL, LEG, LIMBS, PARENTS, SIDES, opposite, parent_among, spoken
from . import by_name
from .by_shape import find_limbs
from .figure import Figure
from .four_legs import named_roles, recognise_quadruped
from .from_limbs import all_roles
from .humanoid import Humanoid
from .tree import Tree

_UNLIKE_SIDES = 1.4  # as the ratio of two bones' lengths
_CLEAR_TOES = 0.03  # in leg lengths

# A capture's rest pose may be a heap, so a rig with no meshes is also tried in poses from its clips.
_LIMB_FRAMES = 4
_STANCE_CLIPS = 8
_STANCE_FRAMES = 200
_STANDING_COSINE = 0.8  # between the legs and the trunk, for the rest pose to serve
_SQUARE_COSINE = 0.9  # and between the shoulders and the hips
_UPRIGHT_COSINE = 0.6  # between the legs and the trunk, in the best pose


def recognise(avatar: Avatar) -> Humanoid | None:
    skeleton = avatar.skeleton
    if len(skeleton) < len(LIMBS):
        return None
    bones = {name: bone for bone, name in enumerate(skeleton.names)}
    stated = {role: bones[name] for role, name in avatar.roles.items() if role in PARENTS and name in bones}
    if stated.keys() >= ESSENTIAL:
        stance, _ = _stance(avatar, stated)
        return Humanoid(avatar, stated, stance)

    if plan_of(avatar.roles) is FOUR_LEGS or named_roles(skeleton):
        return None
    guess = _guess(avatar)
    if not guess:
        return None
    absent = {role for role, name in avatar.roles.items() if not name} - ESSENTIAL
    guessed = {role: bone for role, bone in guess.roles.items() if bone not in stated.values() and role not in absent}
    roles = guessed | stated
    return replace(guess, roles=roles) if roles.keys() >= ESSENTIAL else None


def require_humanoid(avatar: Avatar, source: str = "") -> Humanoid:
    """`source` names it in messages."""
    name = source or avatar.name
    humanoid = recognise(avatar)
    if humanoid:
        if avatar.roles:
            check_order(humanoid, name)
        return humanoid
    if recognise_quadruped(avatar):
        raise AvaportError(
            f'"{name}" is no humanoid but a four-legged animal. It can still be exported, take the clips of other '
            "such animals, and be mixed and filmed."
        )
    unmapped = recognise(avatar.with_components(HumanoidMap())) if avatar.roles else None
    if unmapped:
        stated = avatar.roles
        lost = [spoken(role) for role, bone in unmapped.names.items() if bone in stated.values() and role not in stated]
        raise AvaportError(
            f'The bone map of "{name}" leaves no bone for its {" or ".join(lost) or "limbs"}. Correct the map.'
        )
    raise AvaportError(
        f'"{name}" is no humanoid: it has no upright trunk with two arms and two legs. It can '
        "still be exported. If it is one, name its bones in Blender under Description and Bones, or with --bone-map."
    )


def check_order(figure: Figure, name: str) -> None:
    """Only a stated map can be out of order."""
    skeleton = figure.avatar.skeleton
    roles = figure.roles
    plan = figure.plan
    limbs = [role for role in plan.parents if role in plan.essential - {"hips", "head"}]
    for role in (*limbs, "head"):
        above = "hips" if role == "head" else parent_among(role, roles, plan.parents) or "hips"
        if roles[role] in skeleton.ancestors(roles[above]):
            bone = skeleton.names[roles[role]]
            lower = skeleton.names[roles[above]]
            raise AvaportError(
                f'The bone map of "{name}" has "{bone}" as its {spoken(role)} and "{lower}" as its {spoken(above)}, '
                "but the second hangs from the first. Correct the map."
            )


def _guess(avatar: Avatar) -> Humanoid | None:
    """From names and shape alone."""
    tree = Tree(avatar)
    for limb_roles in filter(None, _limb_guesses(tree, avatar)):
        if not _limbs_hang_together(tree, limb_roles):
            continue
        stance, is_upright = _stance(avatar, limb_roles)
        if not is_upright:
            continue
        roles = all_roles(tree, Humanoid(avatar, limb_roles, stance))
        if not roles:
            continue
        if _feet_point_back(tree, Humanoid(avatar, roles, stance)):
            roles = {opposite(role): bone for role, bone in roles.items()}
        return Humanoid(avatar, roles, stance)
    return None


def _limb_guesses(tree: Tree, avatar: Avatar) -> Iterator[dict[str, int] | None]:
    yield from by_name.matches(avatar.skeleton.names)
    at_rest = find_limbs(tree)
    if at_rest and _sides_agree(tree, at_rest):
        yield at_rest
    if avatar.clips and not avatar.meshes:
        clip = avatar.clips[0]
        for pose in world_matrices(avatar.skeleton, clip.take(spread(len(clip.frames), _LIMB_FRAMES)).bases()):
            posed = replace(avatar, skeleton=replace(avatar.skeleton, rest=pose))
            yield find_limbs(Tree(posed))


def _bone_lengths(tree: Tree, roles: dict[str, int], side: str) -> Array:
    """(4,) of the upper and the lower bone of an arm and of a leg."""
    joints = tree.heads[[[roles[side + part] for part in parts] for parts in (ARM, LEG)]]
    return length(np.diff(joints, axis=1)).ravel()


def _sides_agree(tree: Tree, roles: dict[str, int]) -> bool:
    """Where one limb lacks a bone, the three that it has are not the other side's three."""
    left, right = (_bone_lengths(tree, roles, side) for side in SIDES)
    return not (np.maximum(left, right) > _UNLIKE_SIDES * np.minimum(left, right)).any()


def _limbs_hang_together(tree: Tree, roles: dict[str, int]) -> bool:
    """No bone is without length, and each lower bone hangs from its upper. Hands and feet may hang elsewhere."""
    for side in SIDES:
        if not (_bone_lengths(tree, roles, side) > 0).all():
            return False
        for upper, lower, _ in (ARM, LEG):
            if roles[side + upper] not in tree.skeleton.ancestors(roles[side + lower]):
                return False
    return True


def _feet_point_back(tree: Tree, humanoid: Humanoid) -> bool:
    """They do when names put the left on the right, as in a mirrored rig."""
    for side in SIDES:
        foot = humanoid.roles[side + "Foot"]
        if side + "Toes" in humanoid.roles:
            tip = humanoid.at(side + "Toes")
        elif tree.mass[foot]:
            tip = rotations.transform(humanoid.stance[foot], tree.centres[foot])
        else:
            return False
        if (tip - humanoid.heads[foot]) @ humanoid.axes[:, 1] < _CLEAR_TOES * humanoid.limb_length(LEG):
            return False
    return True


def _stance(avatar: Avatar, roles: dict[str, int]) -> tuple[Array, bool]:
    """(B, 4, 4) skinning matrices of the pose in which it stands best, and whether its legs then continue its trunk.

    A four-legged animal's never do.
    """
    skeleton = avatar.skeleton
    at_rest = np.tile(np.eye(4), (1, len(skeleton), 1, 1))
    clips = () if avatar.meshes else avatar.clips[:_STANCE_CLIPS]
    played = [skinning_matrices(skeleton, clip.take(spread(len(clip.frames), _STANCE_FRAMES))) for clip in clips]
    poses = np.concatenate([at_rest, *played])

    def joints(part: str) -> Array:
        """(2, P, 3) for each side and pose."""
        bones = [roles[side + part] for side in SIDES]
        return np.stack([rotations.transform(poses[:, bone], skeleton.heads[bone]) for bone in bones])

    def cosines(first: Array, second: Array) -> Array:
        return (unit(first) * second).sum(axis=-1)

    shoulders, hips, knees, feet = (joints(part) for part in ("UpperArm", *LEG))
    up = unit((shoulders - hips).mean(axis=0))
    uprightness = cosines(hips - feet, up).min(axis=0)
    squareness = cosines(shoulders[0] - shoulders[1], unit(hips[0] - hips[1]))
    if uprightness[0] > _STANDING_COSINE and squareness[0] > _SQUARE_COSINE:
        return poses[0], True
    straightness = np.minimum(cosines(hips - knees, up), cosines(knees - feet, up)).min(axis=0)
    best = int(np.argmax(straightness + squareness + up[:, 2]))
    return poses[best], bool(uprightness[best] > _UPRIGHT_COSINE)
