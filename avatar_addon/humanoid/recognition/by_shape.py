"""Find limbs by shape: two pairs of like chains, of which one points away from the other.

Sibling chains of about the same length form pairs, and every two pairs are scored as legs and arms. In each chain of
the winners, the three joints are those with the least cost against a usual limb. Names count as hints throughout.
"""

import re
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from ...geometry.arrays import Array, length, unit
from ..roles import ARM, LEG, SIDES
from .by_name import side_of
from .tree import Tree

_WORDS = {
    "UpperArm": "up(per)?.?arm|shldr|bicep",
    "LowerArm": "(low(er)?|fore).?arm|elbow",
    "Hand": "hand|wrist",
    "UpperLeg": "up(per)?.?leg|thigh",
    "LowerLeg": "low(er)?.?leg|shin|calf|knee",
    "Foot": "foot|ankle",
}
_NO_LIMB = re.compile(r"hair|skirt|tail|wing|cape|coat|dress|ribbon|pole|(?-i:IK)", re.IGNORECASE)
_NO_LIMB_DISCOUNT = 0.3

_MOST_PAIRS = 12  # these two bound the searches, which try all combinations
_LONGEST_CHAIN = 14
_LEAST_REACH_RATIO = 0.6  # between the two chains of a pair
_FIRST_BONE_TOLERANCE = 0.15  # their first bones may differ by this share of the longer,
_FIRST_BONE_SLACK = 0.05  # and by this share of the reach
_LEAST_DOWN_COSINE = 0.6  # between the legs and the trunk
_ARMS_PER_LEGS = (0.3, 3.5)
_SIDE_BY_SIDE_SCORE = 1.1  # less the cosine between the trunk and the line from one leg to the other

# The costs of a choice of joints are squared deviations over their tolerances. Lengths are shares of the limb's.
_SHORTEST_BONE = 0.02  # of the pair's size
_USUAL_UPPER_PER_LOWER = 1.08
_PROPORTION_TOLERANCE = 0.25  # of that ratio's logarithm
_PROPORTION_WEIGHT = 2
_SKIPPED_JOINT_COST = 0.8
_KINK_TOLERANCE = 0.06
_USUAL_BEYOND = 0.3  # the length of the chain after the last joint
_USUAL_BEFORE = {ARM: 0.45, LEG: 0.2}  # and before the first
_EXCESS_TOLERANCE = 0.12
_USUAL_HALF_WIDTH = {ARM: 0.2, LEG: 0.06}  # from the first joint to the middle of the body
_LEAST_HALF_WIDTH = 0.01
_NARROWNESS_TOLERANCE = 0.5  # of its logarithm
_LEAST_FINGERS = 3
_IN_FINGER_COST = 3  # for each bone beyond the one from which the fingers fan out
_NAMED_BONUS = 6

_WRIST_BONE = 0.1  # of the forearm
_LOOSE_END_CLEARANCE = 0.4  # from the chain's own joints; these three are in lengths of its upper bone
_LOOSE_END_REACH = 0.7
_NO_SKIN_COST = 0.3
_USUAL_AHEAD = np.array([0, -1e-6, 0])  # it decides where the feet point nowhere


@dataclass(frozen=True)
class _Pair:
    chains: tuple[list[int], list[int]]
    start: Array
    """(3,) between the two chains."""
    end: Array
    size: float


def find_limbs(tree: Tree) -> dict[str, int] | None:
    """The bones of the twelve roles of the limbs."""
    best = None
    best_score = 0.0
    for legs, arms in permutations(_pairs(tree), 2):
        score = _score(tree, legs, arms)
        if score > best_score:
            best = legs, arms
            best_score = score
    if not best:
        return None
    legs, arms = best
    leg_joints = [_joints(tree, chain, LEG, legs) for chain in legs.chains]
    arm_joints = [_joints(tree, chain, ARM, arms) for chain in arms.chains]
    if not all([*leg_joints, *arm_joints]):
        return None

    left = _left(tree, leg_joints, arm_joints, up=unit(arms.start - legs.start))
    roles: dict[str, int] = {}
    for limbs, parts in ((leg_joints, LEG), (arm_joints, ARM)):
        left_first = sorted(limbs, key=lambda limb: -tree.heads[limb[0]] @ left)
        for side, limb in zip(SIDES, left_first, strict=True):
            roles |= {side + part: bone for part, bone in zip(parts, limb, strict=True)}
    return roles


def says(tree: Tree, bone: int, part: str) -> bool:
    """Whether the bone's name has a usual word for that part of a limb."""
    return bool(re.search(_WORDS[part], tree.skeleton.names[bone], re.IGNORECASE))


def _pairs(tree: Tree) -> list[_Pair]:
    """The largest first."""
    pairs = []
    for parent in range(-1, len(tree.skeleton)):
        starts = [child for child in tree.children(parent) if tree.next[child] >= 0]
        starts.sort(key=lambda child: -tree.reach[child])
        for first, second in combinations(starts[:_MOST_PAIRS], 2):
            pair = _pair_of(tree, first, second)
            if pair:
                pairs.append(pair)
    return sorted(pairs, key=lambda pair: -pair.size)[:_MOST_PAIRS]


def _pair_of(tree: Tree, first: int, second: int) -> _Pair | None:
    """Of the chains from two siblings, if they are alike."""
    chains = tree.chain(first), tree.chain(second)
    reaches = tree.reach[[first, second]]
    first_bones = np.array([length(tree.heads[chain[1]] - tree.heads[chain[0]]) for chain in chains])
    tolerance = _FIRST_BONE_TOLERANCE * first_bones.max() + _FIRST_BONE_SLACK * reaches.min()
    are_alike = reaches.min() > _LEAST_REACH_RATIO * reaches.max() and np.ptp(first_bones) <= tolerance
    if not are_alike:
        return None
    size = max(reaches.min(), 2 * first_bones.min())  # a leg whose foot hangs elsewhere is still two bones long
    if _NO_LIMB.search(tree.skeleton.names[first]):
        size *= _NO_LIMB_DISCOUNT
    start = tree.heads[[first, second]].mean(axis=0)
    end = tree.centres[[chain[-1] for chain in chains]].mean(axis=0)
    return _Pair(chains, start, end, float(size))


def _score(tree: Tree, legs: _Pair, arms: _Pair) -> float:
    """0 if they cannot be these limbs."""
    roots = [chain[0] for chain in (*legs.chains, *arms.chains)]
    lines = [[root, *tree.skeleton.ancestors(root)] for root in roots]
    if any(line[0] in other for line, other in permutations(lines, 2)):
        return 0
    down = unit(legs.start - arms.start)
    down_cosine = float(unit(legs.end - legs.start) @ down)
    least, most = _ARMS_PER_LEGS
    if not (down_cosine > _LEAST_DOWN_COSINE and least < arms.size / legs.size < most):
        return 0
    one_leg, other_leg = tree.heads[[chain[1] for chain in legs.chains]]
    side_by_side = _SIDE_BY_SIDE_SCORE - abs(down @ unit(other_leg - one_leg))
    by_shape = side_by_side * down_cosine * legs.size * arms.size
    return float(by_shape * _name_factor(tree, legs, LEG) * _name_factor(tree, arms, ARM))


def _name_factor(tree: Tree, pair: _Pair, parts: tuple[str, ...]) -> float:
    """1, and 1 more for each part that a chain names."""
    factor = 1
    for chain in pair.chains:
        factor += sum(any(says(tree, bone, part) for bone in chain) for part in parts)
    return factor


def _joints(tree: Tree, chain: list[int], parts: tuple[str, str, str], pair: _Pair) -> list[int]:
    """The three bones that cut a chain most like a limb, or none. A place is an index into the chain."""
    chain = chain[:_LONGEST_CHAIN]
    chain += _loose_end(tree, chain)
    if len(chain) < len(parts):
        return []
    points = tree.heads[chain]
    other_chain = pair.chains[1] if chain[0] == pair.chains[0][0] else pair.chains[0]
    half_widths = length(points[:, None] - tree.heads[other_chain]).min(axis=1) / 2
    named_places = [_place_named(tree, chain, part) for part in parts]
    fans = [place for place, bone in enumerate(chain) if len(tree.digits(bone)) >= _LEAST_FINGERS]

    def cost(places: tuple[int, int, int]) -> float:
        first, _, last = places
        upper, lower = length(np.diff(points[list(places)], axis=0))
        if min(upper, lower) < _SHORTEST_BONE * pair.size:
            return np.inf
        limb_length = upper + lower
        disproportion = np.log(upper / lower / _USUAL_UPPER_PER_LOWER) / _PROPORTION_TOLERANCE
        kinks = [kink / (_KINK_TOLERANCE * limb_length) for kink in _kinks(points, places)]
        beyond = length(points[-1] - points[last]) / limb_length
        before = length(points[0] - points[first]) / limb_length
        half_width = half_widths[first] / limb_length + _LEAST_HALF_WIDTH
        narrowness = np.log(min(1, half_width / _USUAL_HALF_WIDTH[parts]))
        bones_into_finger = max(0, last - fans[-1]) if fans else 0
        named_count = sum(named == place for named, place in zip(named_places, places, strict=True))
        return float(
            _PROPORTION_WEIGHT * np.log1p(disproportion**2)
            + sum(_SKIPPED_JOINT_COST + kink**2 for kink in kinks)
            + (max(0, beyond - _USUAL_BEYOND) / _EXCESS_TOLERANCE) ** 2
            + (max(0, before - _USUAL_BEFORE[parts]) / _EXCESS_TOLERANCE) ** 2
            + (narrowness / _NARROWNESS_TOLERANCE) ** 2
            + _IN_FINGER_COST * bones_into_finger
            - _NAMED_BONUS * named_count
        )

    return [chain[place] for place in min(combinations(range(len(chain)), 3), key=cost)]


def _kinks(points: Array, places: tuple[int, int, int]) -> list[Array]:
    """How far each joint between the chosen ones is from the line through them. A twist bone's lies on it."""
    first, middle, last = places
    kinks = []
    for start, end in ((first, middle), (middle, last)):
        for skipped in range(start + 1, end):
            direction = unit(points[end] - points[start])
            kinks.append(length(np.cross(points[skipped] - points[start], direction)))
    return kinks


def _place_named(tree: Tree, chain: list[int], part: str) -> int:
    """Of the first bone that is called so, or -1. Where a hand follows a wrist at a distance, the wrist only twists."""
    places = [place for place, bone in enumerate(chain) if says(tree, bone, part)]
    if not places:
        return -1
    first = places[0]
    if part != "Hand" or len(places) == 1 or "hand" in tree.skeleton.names[chain[first]].lower():
        return first
    second = places[1]
    elbow, wrist, hand = tree.heads[[chain[max(0, first - 1)], chain[first], chain[second]]]
    return second if length(hand - wrist) > _WRIST_BONE * length(wrist - elbow) else first


def _loose_end(tree: Tree, chain: list[int]) -> list[int]:
    """The hand or foot of a chain of two: one without skin, or one that hangs from the root as in rigs for IK."""
    if len(chain) != 2:
        return []
    _, lower_bone = chain
    upper, lower = tree.heads[chain]
    span = length(upper - lower)
    by_tail = tree.skeleton.tails[lower_bone]
    by_skin = 2 * tree.centres[lower_bone] - lower
    straight_on = 2 * lower - upper
    gaps = length(tree.heads[:, None] - np.array([by_tail, by_skin, straight_on])).min(axis=1)
    from_chain = np.minimum(length(tree.heads - lower), length(tree.heads - upper))
    gaps[from_chain < _LOOSE_END_CLEARANCE * span] = np.inf
    nearest = int(np.where(tree.live, gaps, gaps + _NO_SKIN_COST * span).argmin())
    return [nearest] if gaps[nearest] < _LOOSE_END_REACH * span else []


def _left(tree: Tree, legs: list[list[int]], arms: list[list[int]], up: Array) -> Array:
    """(3,) by the bones' names if they tell, and otherwise by the way the feet point."""
    limbs = [*legs, *arms]
    centre = tree.heads[[limb[0] for limb in limbs]].mean(axis=0)
    bones = [bone for limb in limbs for bone in limb]
    named_sides = np.array([side_of(tree.skeleton.names[bone]) for bone in bones])
    named_left = named_sides @ (tree.heads[bones] - centre)
    if length(named_left) > 0:
        return unit(named_left)
    ahead = sum(tree.centres[tree.chain(foot)[-1]] - tree.heads[foot] for _, _, foot in legs)
    one_hip, other_hip = tree.heads[[leg[0] for leg in legs]]
    across = unit(one_hip - other_hip)
    return across if np.cross(up, ahead + _USUAL_AHEAD) @ across > 0 else -across
