"""Find limbs by shape: two pairs of like chains, of which one points away from the other."""

import re
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from ...geometry.arrays import Array, length, unit
from ...model.avatar import Avatar
from ..roles import ARM, LEG, SIDES
from .by_name import side_of

_WORDS = {
    "UpperArm": "up(per)?.?arm|shldr|bicep",
    "LowerArm": "(low(er)?|fore).?arm|elbow",
    "Hand": "hand|wrist",
    "UpperLeg": "up(per)?.?leg|thigh",
    "LowerLeg": "low(er)?.?leg|shin|calf|knee",
    "Foot": "foot|ankle",
}
_NO_LIMB = re.compile(r"hair|skirt|tail|wing|cape|coat|dress|ribbon|pole|(?-i:IK)", re.IGNORECASE)
_STRAY = 0.5  # a bone with less weight than this, over all vertices, has no skin to speak of
_MOST_PAIRS = 12
_LONGEST_CHAIN = 14


class Tree:
    """A skeleton with what recognition needs to know of it. Bones that move no skin count for little."""

    def __init__(self, avatar: Avatar) -> None:
        self.skeleton = skeleton = avatar.skeleton
        self.heads, self.mass, sums = skeleton.heads, np.zeros(len(skeleton)), np.zeros((len(skeleton), 3))
        for mesh in avatar.meshes:
            vertices, bones, weights = mesh.skin.entries()
            np.add.at(self.mass, bones, weights)
            np.add.at(sums, bones, weights[:, None] * mesh.positions[vertices])
        self.centres = np.where(
            self.mass[:, None] > _STRAY, sums / np.maximum(self.mass, 1e-9)[:, None], skeleton.tails
        )
        """Of each bone's skin, or its tail if it has none."""
        self.live = self.mass > 0 if self.mass.any() else np.ones(len(skeleton), bool)
        steps = length(self.heads - self.heads[skeleton.parents])
        self.reach, self.next = np.minimum(length(self.centres - self.heads), steps), np.full(len(skeleton), -1)
        for bone, parent in reversed(list(enumerate(skeleton.parents.tolist()))):
            reach = self.reach[bone] + steps[bone]
            if parent >= 0 and self.live[bone]:
                self.live[parent] = True
                if self.next[parent] < 0 or reach > self.reach[parent]:
                    self.reach[parent], self.next[parent] = reach, bone

    def chain(self, bone: int) -> list[int]:
        """Down the longest way."""
        found = [bone]
        while self.next[found[-1]] >= 0:
            found.append(int(self.next[found[-1]]))
        return found

    def children(self, bone: int) -> list[int]:
        every = self.skeleton.children[bone] if bone >= 0 else np.flatnonzero(self.skeleton.parents < 0).tolist()
        return [child for child in every if self.live[child]]

    def fork(self, *bones: int) -> int:
        """The lowest bone above all of these, or -1."""
        first, *others = (self.skeleton.ancestors(bone) for bone in bones)
        return next((bone for bone in first if all(bone in line for line in others)), -1)


@dataclass(frozen=True)
class _Pair:
    chains: tuple[list[int], list[int]]
    start: Array
    end: Array
    size: float


def find_limbs(tree: Tree) -> dict[str, int] | None:
    best, best_score = None, 0.0
    for legs, arms in permutations(_pairs(tree), 2):
        lines = [[chain[0], *tree.skeleton.ancestors(chain[0])] for pair in (legs, arms) for chain in pair.chains]
        if any(a[0] in b for a, b in permutations(lines, 2)):
            continue
        down = float(unit(legs.end - legs.start) @ unit(legs.start - arms.start))
        aside = abs(unit(legs.start - arms.start) @ unit(np.diff(tree.heads[[c[1] for c in legs.chains]], axis=0))[0])
        score = (1.1 - aside) * down * legs.size * arms.size * _named(tree, legs, LEG) * _named(tree, arms, ARM)
        if down > 0.6 and score > best_score and 0.3 < arms.size / legs.size < 3.5:
            best, best_score = (legs, arms), score
    if not best:
        return None
    legs, arms = best
    joints = [
        [_joints(tree, chain, parts, pair) for chain in pair.chains] for pair, parts in ((legs, LEG), (arms, ARM))
    ]
    if not all(limb for pair in joints for limb in pair):
        return None
    left = _left(tree, joints, unit(arms.start - legs.start))
    roles: dict[str, int] = {}
    for pair, parts in zip(joints, (LEG, ARM), strict=True):
        for side, limb in zip(SIDES, sorted(pair, key=lambda limb: -tree.heads[limb[0]] @ left), strict=True):
            roles |= {side + part: bone for part, bone in zip(parts, limb, strict=True)}
    return roles


def _pairs(tree: Tree) -> list[_Pair]:
    pairs = []
    for parent in range(-1, len(tree.skeleton)):
        long = sorted((child for child in tree.children(parent) if tree.next[child] >= 0), key=lambda c: -tree.reach[c])
        for a, b in combinations(long[:_MOST_PAIRS], 2):
            chains, sizes = (tree.chain(a), tree.chain(b)), tree.reach[[a, b]]
            spans = np.array([length(tree.heads[chain[1]] - tree.heads[chain[0]]) for chain in chains])
            if sizes.min() > 0.6 * sizes.max() and np.ptp(spans) <= 0.15 * spans.max() + 0.05 * sizes.min():
                ends = tree.centres[[chain[-1] for chain in chains]]
                size = max(sizes.min(), 2 * spans.min()) * (0.3 if _NO_LIMB.search(tree.skeleton.names[a]) else 1)
                pairs.append(_Pair(chains, tree.heads[[a, b]].mean(axis=0), ends.mean(axis=0), float(size)))
    return sorted(pairs, key=lambda pair: -pair.size)[:_MOST_PAIRS]


def says(tree: Tree, bone: int, part: str) -> bool:
    return bool(re.search(_WORDS[part], tree.skeleton.names[bone], re.IGNORECASE))


def _named(tree: Tree, pair: _Pair, parts: tuple[str, ...]) -> float:
    return 1 + sum(any(says(tree, bone, part) for bone in chain) for part in parts for chain in pair.chains)


def _joints(tree: Tree, chain: list[int], parts: tuple[str, ...], pair: _Pair) -> list[int]:
    """The three joints that cut a chain most like a limb. Each term grows as they depart from the usual."""
    chain = chain[:_LONGEST_CHAIN]
    chain += _loose_end(tree, chain)
    if len(chain) < 3:
        return []
    points, other = tree.heads[chain], tree.heads[pair.chains[chain[0] == pair.chains[0][0]]]
    widths = length(points[:, None] - other).min(axis=1) / 2
    named = [_place_named(tree, chain, part) for part in parts]
    fan = max((place for place, bone in enumerate(chain) if len(digits(tree, bone)) > 2), default=None)

    def oddness(places: tuple[int, ...]) -> float:
        first, middle, last = places
        upper, lower = length(np.diff(points[list(places)], axis=0))
        if min(upper, lower) < 0.02 * pair.size:
            return np.inf
        skipped = [
            (p, first, middle) if p < middle else (p, middle, last) for p in range(first, last) if p not in places
        ]
        kinks = [length(np.cross(points[p] - points[a], unit(points[b] - points[a]))) for p, a, b in skipped]
        beyond, before = length(points[[-1, 0]] - points[[last, first]]) / (upper + lower)
        narrow = np.log(min(1, (widths[first] / (upper + lower) + 0.01) / (0.2 if parts is ARM else 0.06)))
        return float(
            2 * np.log1p((np.log(upper / lower / 1.08) / 0.25) ** 2)
            + sum(0.8 + (kink / (0.06 * (upper + lower))) ** 2 for kink in kinks)
            + (max(0, beyond - 0.3) / 0.12) ** 2
            + (max(0, before - (0.45 if parts is ARM else 0.2)) / 0.12) ** 2
            + (narrow / 0.5) ** 2
            + 3 * (fan is not None and last > fan) * (last - (fan or 0))
            - 6 * sum(a == b for a, b in zip(named, places, strict=True))
        )

    return [chain[place] for place in min(combinations(range(len(chain)), 3), key=oddness)]


def _place_named(tree: Tree, chain: list[int], part: str) -> int:
    """The first bone that is called so. Where a wrist and a hand follow each other, the wrist only twists."""
    places = [place for place, bone in enumerate(chain) if says(tree, bone, part)]
    if len(places) > 1 and "hand" not in tree.skeleton.names[chain[places[0]]].lower() and part == "Hand":
        elbow, wrist, hand = tree.heads[[chain[max(0, places[0] - 1)], chain[places[0]], chain[places[1]]]]
        return places[int(length(hand - wrist) > 0.1 * length(wrist - elbow))]
    return next(iter(places), -1)


def _loose_end(tree: Tree, chain: list[int]) -> list[int]:
    """The hand or foot of a chain of two: one without skin, or one that hangs from the root as in rigs for IK."""
    if len(chain) != 2:
        return []
    upper, lower = tree.heads[chain]
    span = length(upper - lower)
    guesses = np.array([tree.skeleton.tails[chain[1]], 2 * tree.centres[chain[1]] - lower, 2 * lower - upper])
    gaps = length(tree.heads[:, None] - guesses).min(axis=1)
    gaps[(length(tree.heads - lower) < 0.4 * span) | (length(tree.heads - upper) < 0.4 * span)] = np.inf
    nearest = int((gaps + 0.3 * span * ~tree.live).argmin())
    return [nearest] if gaps[nearest] < 0.7 * span else []


def digits(tree: Tree, bone: int) -> list[list[int]]:
    """The unbranched chains of two or more bones in which a bone's subtree ends."""
    chains = []
    for tip in (tip for tip in tree.skeleton.subtree(bone)[1:] if tree.live[tip] and tree.next[tip] < 0):
        chain = [tip]
        while (above := int(tree.skeleton.parents[chain[0]])) != bone and len(tree.children(above)) == 1:
            chain.insert(0, above)
        chains += [chain] if len(chain) > 1 else []
    return chains


def _left(tree: Tree, joints: list[list[list[int]]], up: Array) -> Array:
    """By the bones' names if they tell, and otherwise by the way the feet point."""
    limbs = [limb for pair in joints for limb in pair]
    centre = tree.heads[[limb[0] for limb in limbs]].mean(axis=0)
    bones = [bone for limb in limbs for bone in limb]
    named = np.array([side_of(tree.skeleton.names[bone]) for bone in bones]) @ (tree.heads[bones] - centre)
    if length(named) > 0:
        return unit(named)
    ahead = sum(tree.centres[tree.chain(foot)[-1]] - tree.heads[foot] for _, _, foot in joints[0])
    across = unit(tree.heads[joints[0][0][0]] - tree.heads[joints[0][1][0]])
    return across * (1 if np.cross(up, ahead + np.array([0, -1e-6, 0])) @ across > 0 else -1)
