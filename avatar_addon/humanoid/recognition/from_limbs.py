"""Given the limbs, find the other roles: the trunk, the shoulders, the toes, the eyes, the jaw and the fingers.

The hips are where the four limbs meet, and the spine is the way from there to the head. Roles that names gave are kept
where they are sound.
"""

import re

import numpy as np

from ...geometry.arrays import Array, length, spread, unit
from ..roles import ESSENTIAL, FINGERS, LEG, PARENTS, SIDE_SIGNS, SIDES, parent_among
from .by_name import side_of
from .humanoid import Humanoid
from .tree import Tree

_SPINE = ("spine", "chest", "upperChest")
_PELVIS = re.compile("hip|pelvis", re.IGNORECASE)
_HEAD = re.compile("head|skull", re.IGNORECASE)
_EYE = re.compile("eye(?!.?(lid|brow|lash|blink))", re.IGNORECASE)
_JAW = re.compile("jaw", re.IGNORECASE)
_FINGER_WORDS = {
    "Thumb": "thumb",
    "Index": "index|point",
    "Middle": "mid",
    "Ring": "ring",
    "Little": "little|pink|small",
}

# In leg lengths, from between the shoulders.
_NECK_ABOVE_SHOULDERS = 0.02
_HEAD_MOST_ASIDE = 0.1
_HEAD_MOST_BELOW = 0.15

_HEIGHT_TIE_BREAK = 1e-3  # per leg length, against 1 for each bone that a candidate for the neck carries
_MOST_BONES_TO_HEAD = 4
_HEAD_JOINT = 0.4  # of the way from the shoulders to the crown

_LEAST_FINGERS = 2
_LEAST_UNNAMED_ROW = 3  # fewer fingers can be told apart only by their names
_THUMB_AHEAD_WEIGHT = 0.5  # a thumb's tip is the nearest to the elbow, and the furthest forward
_FINGER_BONES = 3
_PALM_BONE_START = 0.8  # these two are how far from the wrist it starts, in its own lengths
_AT_WRIST = 0.1
_PALM_BONE_PER_NEXT = 1.35


def all_roles(tree: Tree, limbs: Humanoid) -> dict[str, int] | None:
    """None if no trunk with a head joins the limbs."""
    skeleton = tree.skeleton
    roles = dict(limbs.roles)
    legs = [roles[side + "UpperLeg"] for side in SIDES]
    arms = [roles[side + "UpperArm"] for side in SIDES]
    limbs_fork = tree.fork(*legs, *arms)
    if limbs_fork < 0:
        return None
    if roles.get("hips") not in {limbs_fork, *skeleton.ancestors(limbs_fork)}:
        roles["hips"] = _hips(tree, limbs, limbs_fork)
    if "head" not in roles:
        on_limbs = {bone for limb in (*legs, *arms) for bone in (*skeleton.subtree(limb), *skeleton.ancestors(limb))}
        roles["head"] = _head(tree, limbs, [bone for bone in skeleton.subtree(limbs_fork) if bone not in on_limbs])
    to_head = skeleton.ancestors(roles["head"])[::-1] if roles["head"] >= 0 else []
    if roles["hips"] not in to_head:
        return None

    arms_fork = tree.fork(*arms)
    roles = _with_spine(tree, limbs, roles, to_head[to_head.index(roles["hips"]) + 1 :], arms_fork)
    for side in SIDES:
        roles = _lesser_roles(tree, limbs, roles, side, arms_fork) | roles
    jaws = _named_in_head(tree, roles, _JAW)
    if jaws:
        roles.setdefault("jaw", jaws[0])
    return {role: roles[role] for role in PARENTS if role in roles and _is_sound(tree, roles, role)}


def _hips(tree: Tree, limbs: Humanoid, fork: int) -> int:
    """The bone at which the limbs fork, or its parent if that has skin and is nearer to the hip joints."""
    parents_with_skin = [bone for bone in tree.skeleton.ancestors(fork)[:1] if tree.mass[bone] > 0]
    return min([fork, *parents_with_skin], key=lambda bone: length(limbs.heads[bone] - limbs.between("UpperLeg")))


def _head(tree: Tree, limbs: Humanoid, bones: list[int]) -> int:
    """Of those on the middle line above the shoulders: the one so called, or where a skull joins the neck; or -1."""
    leg = limbs.limb_length(LEG)
    aside, _, heights = ((limbs.heads - limbs.between("UpperArm")) @ limbs.axes).T
    is_candidate = tree.live & (np.abs(aside) < _HEAD_MOST_ASIDE * leg) & (heights > -_HEAD_MOST_BELOW * leg)
    candidates = [bone for bone in bones if is_candidate[bone]]
    if not candidates:
        return -1
    named = [bone for bone in candidates if _HEAD.search(tree.skeleton.names[bone])]
    if named:
        return named[0]

    def neck_score(bone: int) -> float:
        return len(tree.skeleton.subtree(bone)) + _HEIGHT_TIE_BREAK * (limbs.heads[bone] @ limbs.axes[:, 2]) / leg

    neck = max(candidates, key=neck_score)
    line = [bone for bone in tree.chain(neck)[:_MOST_BONES_TO_HEAD] if bone in candidates]
    forks = [bone for bone in line if len(tree.children(bone)) > 1]
    if forks:
        return forks[0]
    crown = _crown_height(tree, limbs, neck)
    if crown <= 0:
        return line[-1]
    return min(line[1:] or line, key=lambda bone: abs(heights[bone] / crown - _HEAD_JOINT))


def _crown_height(tree: Tree, limbs: Humanoid, neck: int) -> float:
    """Of the skin that the neck carries, above the shoulders; 0 if it has none."""
    is_carried = np.isin(np.arange(len(tree.skeleton)), tree.skeleton.subtree(neck))
    tops = []
    for mesh in limbs.avatar.meshes:
        points = mesh.positions[is_carried[mesh.skin.bones[:, 0]] & (mesh.skin.weights[:, 0] > 0)]
        if len(points):
            tops.append(((points - limbs.between("UpperArm")) @ limbs.axes[:, 2]).max())
    return max(tops, default=0)


def _with_spine(tree: Tree, limbs: Humanoid, roles: dict[str, int], line: list[int], arms_fork: int) -> dict[str, int]:
    """With the neck too. `line` runs from above the hips to below the head."""
    heights = (limbs.heads - limbs.between("UpperArm")) @ limbs.axes[:, 2]
    neck_place = line.index(arms_fork) + 1 if arms_fork in line else len(line)
    has_no_neck = len(line) > 1 and neck_place == len(line)
    if has_no_neck and heights[line[-1]] > _NECK_ABOVE_SHOULDERS * limbs.limb_length(LEG):
        neck_place -= 1  # a Biped's collar bones hang from its neck
    neck = {"neck": line[neck_place]} if neck_place < len(line) else {}

    named = [roles[role] for role in (*_SPINE, "neck") if role in roles]
    are_named_in_order = named == [bone for bone in line if bone in named]
    if "spine" in roles and are_named_in_order:
        return roles if neck.get("neck") in named else neck | roles

    below_neck = line[:neck_place]
    bones = [bone for bone in below_neck if not _PELVIS.search(tree.skeleton.names[bone])] or below_neck
    spine = {role: bones[index] for role, index in zip(_SPINE, spread(len(bones), len(_SPINE)), strict=False)}
    others = {role: bone for role, bone in roles.items() if role not in (*_SPINE, "neck")}
    return others | neck | spine


def _lesser_roles(tree: Tree, limbs: Humanoid, roles: dict[str, int], side: str, arms_fork: int) -> dict[str, int]:
    """One side's shoulder, toes, eye and fingers."""
    skeleton = tree.skeleton
    found = {}
    collar = [bone for bone in skeleton.ancestors(roles[side + "UpperArm"]) if arms_fork in skeleton.ancestors(bone)]
    if collar:
        found["Shoulder"] = collar[-1]
    toes = int(tree.next[roles[side + "Foot"]])
    if toes >= 0:
        found["Toes"] = toes
    eyes = [bone for bone in _named_in_head(tree, roles, _EYE) if side_of(skeleton.names[bone]) == SIDE_SIGNS[side]]
    if eyes:
        found["Eye"] = eyes[0]
    if not any(side + finger + "Proximal" in roles for finger in FINGERS):
        fingers = _fingers(tree, roles[side + "Hand"], roles[side + "LowerArm"], back=limbs.axes[:, 1])
        for finger, chain in fingers.items():
            found |= {finger + part: bone for part, bone in zip(FINGERS[finger], chain, strict=False)}
    return {side + part: bone for part, bone in found.items()}


def _named_in_head(tree: Tree, roles: dict[str, int], pattern: re.Pattern[str]) -> list[int]:
    return [bone for bone in tree.skeleton.subtree(roles["head"])[1:] if pattern.search(tree.skeleton.names[bone])]


def _fingers(tree: Tree, hand: int, forearm: int, back: Array) -> dict[str, list[int]]:
    """Each finger's bones: by their names, or else in a row from the thumb."""
    chains = tree.digits(hand)
    if len(chains) < _LEAST_FINGERS and tree.skeleton.parents[hand] == forearm:
        chains = tree.digits(forearm)  # in some rigs they fan out from there
    if len(chains) < _LEAST_FINGERS:
        return {}
    chains = [[bone for bone in chain if bone != hand] for chain in chains]
    chains = [_without_palm_bone(tree, chain, hand) for chain in chains]

    fingers = {}
    for finger, words in _FINGER_WORDS.items():
        for chain in chains:
            if any(re.search(words, tree.skeleton.names[bone], re.IGNORECASE) for bone in chain):
                fingers[finger] = chain
    unnamed = [chain for chain in chains if chain not in fingers.values()]
    if len(chains) < _LEAST_UNNAMED_ROW or not unnamed:
        return fingers

    away_from_thumb = unit(tree.heads[hand] - tree.heads[forearm]) + _THUMB_AHEAD_WEIGHT * back
    tips = tree.heads[[chain[-1] for chain in unnamed]]
    thumb = fingers.get("Thumb") or unnamed[int((tips @ away_from_thumb).argmin())]
    unnamed.sort(key=lambda chain: (chain is not thumb, length(tree.heads[chain[0]] - tree.heads[thumb[-1]])))
    missing = [finger for finger in FINGERS if finger not in fingers]
    return fingers | dict(zip(missing, unnamed, strict=False))


def _without_palm_bone(tree: Tree, chain: list[int], hand: int) -> list[int]:
    """Such a first bone starts near the wrist, and is clearly longer than the next."""
    if len(chain) < _FINGER_BONES:
        return chain
    from_wrist, first, second, *_ = length(np.diff(tree.heads[[hand, *chain]], axis=0))
    lies_in_palm = from_wrist < _PALM_BONE_START * first and first > _PALM_BONE_PER_NEXT * second
    can_be_spared = len(chain) > _FINGER_BONES or from_wrist < _AT_WRIST * first
    return chain[1:] if lies_in_palm and can_be_spared else chain


def _is_sound(tree: Tree, roles: dict[str, int], role: str) -> bool:
    """A lesser role must have a bone of its own, below its parent's. A finger may also hang from the forearm."""
    parent = parent_among(role, roles)
    if role in ESSENTIAL or not parent:
        return True
    if list(roles.values()).count(roles[role]) > 1:
        return False
    if parent.endswith("Hand"):
        parent = parent_among(parent, roles) or parent
    return role.endswith("Shoulder") or roles[parent] in tree.skeleton.ancestors(roles[role])
