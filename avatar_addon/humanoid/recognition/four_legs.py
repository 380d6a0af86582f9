"""Recognise a four-legged animal in a rig: by a stated table, by bones that are named as their roles, or by shape.

By shape, it stands on exactly two pairs of legs. Names then only help to tell its ends and its joints apart.
"""

import numpy as np

from ...geometry.arrays import Array, length, unit
from ...model.avatar import Avatar
from ...model.skeleton import Skeleton
from ..plans import BACK_LEGS, FOUR_LEGS, FOUR_LIMBS, FRONT_LEGS, TAIL
from ..roles import LEG
from .by_name import plain, words_of
from .figure import Figure, snapped
from .leg_finding import Stand, find_stand
from .tree import Tree

_UP = np.array([0.0, 0, 1])
_USUAL_AHEAD = np.array([0.0, -1, 0])
_UP_SNAP_COSINE = float(np.cos(np.radians(40)))  # wide, since legs may rest in the middle of a stride

_FRONT_WORDS = {"front", "fore", "foreleg", "arm", "forearm", "hand", "elbow", "head", "neck", "jaw"}
_BACK_WORDS = {"hind", "hindleg", "rear", "tail", "hock"}
_GIRDLE_WORDS = {"scapula", "scap", "clavicle", "collar", "collarbone", "pelvis"}
_TWIST_WORDS = {"twist", "roll"}
_JAW_WORDS = ({"jaw"}, {"mandible"}, {"chin"}, {"mouth", "lower"})
_NAMES_VOTE = 4
_USUAL_AHEAD_VOTE = 0.5
"""On which end is the front. Each of three signs in the shape has a vote of 1."""

# In heights of a leg.
_LEAST_TRUNK = 0.3
_PAW_HEIGHT = 0.08
_SAME_JOINT = 0.02
_MIDLINE = 0.1

_GIRDLE_INSET = 0.85  # of the next joint's distance from the mirror
_CENTRAL = 0.25  # of the paw's distance from it
_GIRDLE_DESCENT = 0.75  # the sine of its slope
_HIGHEST_HIPS_PLACE = 0.6  # of the way from the hind legs to the front ones
_LOWEST_HIPS = 0.4  # of a leg's height; a lower bone is a root
_LEAST_HEAD_LOAD = 0.3  # of the most skin that any bone of the neck and the head bears


class Quadruped(Figure):
    plan = FOUR_LEGS

    def _left_and_up(self) -> tuple[Array, Array]:
        girdles = ("FrontUpperLeg", "BackUpperLeg")
        left = np.sum([self.at("left" + part) - self.at("right" + part) for part in girdles], axis=0)
        up = np.sum([self.at(leg + "UpperLeg") - self.at(leg + "Foot") for leg in self.plan.legs], axis=0)
        return left, snapped(up, _UP_SNAP_COSINE)


def recognise_quadruped(avatar: Avatar) -> Quadruped | None:
    """What the avatar states outranks what is found."""
    skeleton = avatar.skeleton
    if len(skeleton) < len(FOUR_LEGS.essential):
        return None
    bones = {name: bone for bone, name in enumerate(skeleton.names)}
    stated = {role: bones[name] for role, name in avatar.roles.items() if role in FOUR_LEGS.parents and name in bones}
    found = {} if stated.keys() >= FOUR_LEGS.essential else named_roles(skeleton) or _roles_by_shape(avatar)
    absent = {role for role, name in avatar.roles.items() if not name} - FOUR_LEGS.essential
    roles = {role: bone for role, bone in found.items() if bone not in stated.values() and role not in absent} | stated
    if not roles.keys() >= FOUR_LEGS.essential:
        return None
    return Quadruped(avatar, roles, np.tile(np.eye(4), (len(skeleton), 1, 1)))


def named_roles(skeleton: Skeleton) -> dict[str, int]:
    """The bones that are named as their roles, if all that are essential are."""
    bones = {plain(name): bone for bone, name in enumerate(skeleton.names)}
    roles = {role: bones[role.lower()] for role in FOUR_LEGS.parents if role.lower() in bones}
    return roles if roles.keys() >= FOUR_LEGS.essential else {}


def _roles_by_shape(avatar: Avatar) -> dict[str, int]:
    """Empty for any other kind of body."""
    tree = Tree(avatar)
    stand = find_stand(avatar, tree)
    if not stand or len(stand.pairs) != 2:
        return {}
    first_pair, second_pair = ([_leg_joints(stand, leg) for leg in pair] for pair in stand.pairs)
    legs = [*first_pair, *second_pair]
    if min(map(len, legs)) < len(LEG):
        return {}
    tops = tree.heads[[leg[0] for leg in legs]]
    height = float(tops[:, 2].mean()) - stand.floor
    lengthways = np.cross(_UP, stand.across)
    span = (tops[:2].mean(axis=0) - tops[2:].mean(axis=0)) @ lengthways
    if abs(span) < _LEAST_TRUNK * height:
        return {}

    ahead = _ahead(tree, stand, legs, lengthways, tops.mean(axis=0))
    front, back = (first_pair, second_pair) if span * (ahead @ lengthways) > 0 else (second_pair, first_pair)
    is_first_left = stand.across @ np.cross(_UP, ahead) > 0
    roles: dict[str, int] = {}
    for names, pair in ((FRONT_LEGS, front), (BACK_LEGS, back)):
        for name, joints in zip(names, pair if is_first_left else pair[::-1], strict=True):
            roles.update(zip((name + part for part in (*LEG, "Toes")), joints, strict=False))
    trunk = _trunk_roles(tree, stand, roles, ahead, height)
    return roles | trunk if trunk else {}


def _leg_joints(stand: Stand, leg: list[int]) -> list[int]:
    """The bones of a leg that start at its joints: without the girdle above it, and without those that only twist."""
    names = stand.skeleton.names
    heads = stand.skeleton.heads
    height = heads[leg, 2].max() - stand.floor
    joints = leg[:1]
    for bone in leg[1:]:
        above = joints[-1]
        is_segment = names[bone].startswith(names[above] + ".0")  # as Rigify numbers the halves of a bone
        is_twister = is_segment or words_of(names[bone]) & _TWIST_WORDS
        if not is_twister and length(heads[bone] - heads[above]) > _SAME_JOINT * height:
            joints.append(bone)

    while len(joints) > len(LEG):
        top, following = joints[:2]
        is_inset = abs(stand.aside[top]) < _GIRDLE_INSET * abs(stand.aside[following])
        is_slanted = unit(heads[top] - heads[following])[2] < _GIRDLE_DESCENT
        leaves_a_leg = (heads[joints[1:], 2] - stand.floor > _PAW_HEIGHT * height).sum() >= len(LEG)
        is_named = words_of(names[top]) & _GIRDLE_WORDS
        is_central = abs(stand.aside[top]) < _CENTRAL * abs(stand.aside[joints[-1]])
        is_like_girdle = is_central or (is_slanted and is_inset) or "shoulder" in words_of(names[top])
        if not is_named and not (is_like_girdle and leaves_a_leg):
            break
        joints = joints[1:]
    return joints


def _ahead(tree: Tree, stand: Stand, legs: list[list[int]], lengthways: Array, middle: Array) -> Array:
    """(3,) `lengthways` or its opposite, by a vote. `middle` is the (3,) centre of the legs' tops."""
    live = np.flatnonzero(tree.live)
    ends = np.sign((tree.heads[live] - middle) @ lengthways)
    words = [words_of(stand.skeleton.names[bone]) for bone in live]
    says_front = np.array([bool(each & _FRONT_WORDS) - bool(each & _BACK_WORDS) for each in words])
    votes = _NAMES_VOTE * np.sign(says_front @ ends) + _USUAL_AHEAD_VOTE * (_USUAL_AHEAD @ lengthways)

    # Paws point ahead. Beyond the legs, the head's end is the higher one, and has the more detailed skin.
    votes += np.sign(sum((tree.centres[leg[-1]] - tree.heads[leg[-1]]) @ lengthways for leg in legs))
    in_legs = [bone for leg in legs for bone in stand.skeleton.subtree(leg[0])]
    others = np.setdiff1d(live, in_legs)
    places = (tree.centres[others] - middle) @ lengthways
    reach = np.abs((tree.heads[[leg[0] for leg in legs]] - middle) @ lengthways).mean()
    beyond_first = others[places > reach]
    beyond_second = others[places < -reach]
    first_top, second_top = (tree.centres[end, 2].max(initial=stand.floor) for end in (beyond_first, beyond_second))
    votes += np.sign(first_top - second_top)
    votes += np.sign(tree.mass[beyond_first].sum() - tree.mass[beyond_second].sum())
    return lengthways if votes > 0 else -lengthways


def _trunk_roles(tree: Tree, stand: Stand, legs: dict[str, int], ahead: Array, height: float) -> dict[str, int]:
    """Those of the trunk, the neck, the head and the tail; empty without hips or a head. `height` is a leg's."""
    front_tops, back_tops = ([legs[leg + "UpperLeg"] for leg in pair] for pair in (FRONT_LEGS, BACK_LEGS))
    chest = tree.fork(*front_tops)
    pelvis = tree.fork(*back_tops)
    if min(chest, pelvis) < 0:
        return {}
    hind, fore = (tree.heads[tops].mean(axis=0) @ ahead for tops in (back_tops, front_tops))
    places = (tree.heads @ ahead - hind) / (fore - hind)
    skin_places = (tree.centres @ ahead - hind) / (fore - hind)

    # What is left beside the legs and the bones that carry them.
    is_free = tree.live.copy()
    for role in FOUR_LIMBS:
        is_free[stand.skeleton.subtree(legs[role])] = False
        is_free[stand.skeleton.ancestors(legs[role])] = False
    is_middle = np.abs(stand.aside) < _MIDLINE * height
    neck = _neck_and_head(tree, is_free, is_free & is_middle & (skin_places > 1), ahead)
    tail = _tail(tree, is_free, is_middle & (places < _HIGHEST_HIPS_PLACE), skin_places)
    if not neck:
        return {}

    top = tree.fork(*front_tops, *back_tops, *tail[:1])
    is_high = tree.heads[top, 2] - stand.floor > _LOWEST_HIPS * height
    hips = top if top >= 0 and is_high and places[top] < _HIGHEST_HIPS_PLACE else pelvis
    roles = {"hips": hips, "head": neck[-1], **dict(zip(TAIL, tail, strict=False))}
    if chest != hips:
        roles["chest"] = chest
    spine = [bone for bone in tree.skeleton.ancestors(chest) if hips in tree.skeleton.ancestors(bone)]
    if spine:
        roles["spine"] = spine[-1]
    if len(neck) > 1:
        roles["neck"] = neck[0]
    for bone in tree.skeleton.subtree(neck[-1])[1:]:
        if any(words <= words_of(tree.skeleton.names[bone]) for words in _JAW_WORDS):
            roles.setdefault("jaw", bone)
    return roles


def _neck_and_head(tree: Tree, is_free: Array, is_foremost: Array, ahead: Array) -> list[int]:
    """The bones from the trunk to the head. Both masks are (B,); the second has those in which the neck may end."""
    skeleton = tree.skeleton

    def line_to(end: int) -> list[int]:
        return [bone for bone in (*skeleton.ancestors(end)[::-1], end) if is_free[bone]]

    named = [bone for bone in np.flatnonzero(is_free).tolist() if "head" in words_of(skeleton.names[bone])]
    if named:
        return line_to(named[0])
    candidates = np.flatnonzero(is_foremost)
    if not len(candidates):
        return []
    line = line_to(int(candidates[(tree.centres[candidates] @ (ahead + _UP)).argmax()]))
    # The head is where the line branches into ears and a jaw, or else where it bears the most skin.
    masses = tree.mass if tree.mass.any() else np.ones(len(skeleton))
    below = np.array([masses[skeleton.subtree(bone)].sum() for bone in line])
    loads = below - np.append(below[1:], 0)
    for index, bone in enumerate(line):
        if len(tree.children(bone)) > 1 and loads[index] > _LEAST_HEAD_LOAD * loads.max():
            return line[: index + 1]
    return line[: len(line) - int(loads[::-1].argmax())]


def _tail(tree: Tree, is_free: Array, may_start: Array, skin_places: Array) -> list[int]:
    """The longest free chain that ends behind the hind legs. The arrays are (B,), and those legs are at place 0."""
    starts = np.flatnonzero(is_free & may_start & ~is_free[tree.skeleton.parents]).tolist()
    chains = [tree.chain(bone) for bone in starts]
    tails = [chain for chain in chains if skin_places[chain[-1]] < 0]
    return max(tails, key=lambda chain: tree.reach[chain[0]], default=[])
