"""Find the pairs of legs on which a rig stands, with the world's Z as up.

A leg is a branch that lies on one side of the body, comes down to the floor, and has a mirror image.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.arrays import Array, length, spread
from ...model.avatar import Avatar
from ...model.skeleton import Skeleton
from ..roles import LEG
from .by_name import words_of
from .tree import Tree

_COMPARED_JOINTS = 200
_OWNING_WEIGHT = 0.3  # a vertex with this much on a bone is part of that bone's skin
_MIDLINE = 0.01  # of the skeleton's size; a joint that is nearer to the mirror is on neither side
_NEAR_FLOOR = 0.2  # of the skeleton's height for an end, and of its own height for a leg
_LEAST_DROP = 0.4  # of a leg's length; a lizard's comes down by about half, and a fin by less
_MOST_MISMATCH = 0.5  # of a leg's height, between its ends and those of its mirror image
_NO_LEGS = {"wing", "fin", "tail", "ear"}


@dataclass(frozen=True)
class Stand:
    skeleton: Skeleton
    """With feet that hung from the root on their legs. Its parents need not come first."""
    across: Array
    """(3,) the unit normal of the body's mirror."""
    aside: Array
    """(B,) how far each joint lies along that from the mirror."""
    floor: float
    pairs: list[tuple[list[int], list[int]]]
    """Each leg's bones from the trunk to the floor. The first of a pair lies towards `across`."""


def find_stand(avatar: Avatar, tree: Tree) -> Stand | None:
    """None if no bone ends on either side."""
    heads = tree.heads
    across = _mirror_normal(heads[tree.live])
    aside = heads @ across - np.median(heads[tree.live] @ across)
    size = float(np.ptp(heads[tree.live], axis=0).max())
    ends = np.flatnonzero(tree.live & (tree.next < 0) & (np.abs(aside) > _MIDLINE * size))
    if not len(ends):
        return None
    bottoms = _bottoms(avatar, tree)
    floor = float(bottoms[ends].min())
    low_level = floor + _NEAR_FLOOR * (heads[tree.live, 2].max() - floor)
    skeleton = _with_feet_on_legs(tree, heads[:, 2] < low_level)

    legs = []
    for leg in _branches(skeleton, ends[bottoms[ends] < low_level].tolist(), aside):
        height = heads[leg, 2].max() - floor
        is_long = len(leg) >= len(LEG)
        comes_down = height > _LEAST_DROP * length(np.diff(heads[leg], axis=0)).sum()
        reaches_floor = bottoms[leg].min() - floor < _NEAR_FLOOR * height
        is_named_otherwise = any(words_of(skeleton.names[bone]) & _NO_LEGS for bone in leg[1:])
        if is_long and comes_down and reaches_floor and not is_named_otherwise:
            legs.append(leg)
    stand = Stand(skeleton, across, aside, floor, [])
    return replace(stand, pairs=_paired(stand, legs))


def _mirror_normal(joints: Array) -> Array:
    """(3,) the level direction in which (N, 3) joints are most nearly their own mirror image."""
    points = joints[spread(len(joints), _COMPARED_JOINTS)]
    level = joints[:, :2] - joints[:, :2].mean(axis=0)
    _, principal = np.linalg.eigh(level.T @ level)
    normals = np.pad(np.vstack([np.eye(2), principal.T]), ((0, 0), (0, 1)))
    gaps = []
    for normal in normals:
        mirrored = points - 2 * np.outer(points @ normal - np.median(joints @ normal), normal)
        gaps.append(length(mirrored[:, None] - joints).min(axis=1).mean())
    return normals[int(np.argmin(gaps))]


def _bottoms(avatar: Avatar, tree: Tree) -> Array:
    """(B,) the least height of each bone's joint and skin. A bare bone has its tail in place of skin."""
    bottoms = np.minimum(tree.heads[:, 2], np.where(tree.mass.any(), np.inf, tree.centres[:, 2]))
    for mesh in avatar.meshes:
        vertices, bones, weights = mesh.skin.entries()
        is_owned = weights > _OWNING_WEIGHT
        np.minimum.at(bottoms, bones[is_owned], mesh.positions[vertices[is_owned], 2])
    return bottoms


def _with_feet_on_legs(tree: Tree, is_low: Array) -> Skeleton:
    """Rigs that are made for IK hang their feet from the root. Each goes to the nearest end of the body.

    `is_low` (B,) tells the joints that are near the floor.
    """
    skeleton = tree.skeleton
    is_body = tree.live & ~is_low
    for bone, parent in enumerate(skeleton.parents.tolist()):
        if parent >= 0 and is_body[parent]:
            is_body[bone] = tree.live[bone]
    body_ends = np.flatnonzero(is_body & (tree.next < 0))
    if not tree.mass.any() or not len(body_ends):
        return skeleton
    parents = skeleton.parents.copy()
    for bone in np.flatnonzero((tree.mass > 0) & ~is_body).tolist():
        is_top = not tree.mass[skeleton.ancestors(bone)].any()
        if is_top and not is_body[skeleton.subtree(bone)].any():
            parents[bone] = body_ends[length(tree.centres[body_ends] - tree.heads[bone]).argmin()]
    return replace(skeleton, parents=parents)


def _branches(skeleton: Skeleton, ends: list[int], aside: Array) -> list[list[int]]:
    """For each branch that holds some of these ends on one side only: its bones, down to the end with most of them."""
    lines = {end: [end, *skeleton.ancestors(end)] for end in ends}
    branches: dict[int, list[int]] = {}
    for end, line in lines.items():
        shared = {bone for other in ends if aside[other] * aside[end] < 0 for bone in lines[other]}
        own = [bone for bone in reversed(line) if bone not in shared]
        if own and len(own) > len(branches.get(own[0], [])):
            branches[own[0]] = own
    return list(branches.values())


def _paired(stand: Stand, legs: list[list[int]]) -> list[tuple[list[int], list[int]]]:
    """The legs on opposite sides that are each other's nearest mirror image."""
    heads = stand.skeleton.heads
    mirrored = heads - 2 * np.outer(stand.aside, stand.across)
    firsts = [leg for leg in legs if stand.aside[leg[-1]] > 0]
    seconds = [leg for leg in legs if stand.aside[leg[-1]] < 0]

    def mismatch(first: list[int], second: list[int]) -> float:
        return float(length(heads[[first[0], first[-1]]] - mirrored[[second[0], second[-1]]]).mean())

    pairs = []
    for first in firsts if seconds else ():
        second = seconds[int(np.argmin([mismatch(first, each) for each in seconds]))]
        is_mutual = mismatch(first, second) <= min(mismatch(each, second) for each in firsts)
        height = heads[first, 2].max() - stand.floor
        if is_mutual and mismatch(first, second) < _MOST_MISMATCH * height:
            pairs.append((first, second))
    return pairs
