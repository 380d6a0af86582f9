"""A humanoid skeleton from the places of its joints."""

from collections.abc import Mapping

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length
from ..model.skeleton import Skeleton
from .roles import PARENTS, parent_among

_BONE_AXIS = np.array([0.0, 1, 0])
_LAST_BONE_LENGTH = 0.5  # of the way from its parent
_SHORTEST_BONE = 1e-3  # of the skeleton's size
_TINY = 1e-12  # it gives a direction to a bone with no length


def skeleton_of(joints: Mapping[str, Array]) -> Skeleton:
    """From (3,) places by role. Bones are named as their roles."""
    roles = [role for role in PARENTS if role in joints]
    parents = {role: parent_among(role, joints) for role in roles}
    heads = np.array([joints[role] for role in roles])
    spans = np.array([_tail(role, joints, parents) for role in roles]) - heads
    lengths = length(spans).clip(_SHORTEST_BONE * np.ptp(heads, axis=0).max())
    axes = rotations.to_matrix(rotations.between(_BONE_AXIS, spans + _TINY))
    parent_bones = np.array([roles.index(parent) if parent else -1 for parent in parents.values()])
    return Skeleton("Armature", tuple(roles), parent_bones, rotations.affine(axes, heads), lengths)


def _tail(role: str, joints: Mapping[str, Array], parents: dict[str, str | None]) -> Array:
    """At "headEnd" or the like, if that is given; or at its first child; or else straight on from its parent."""
    if role + "End" in joints:
        return joints[role + "End"]
    for child, parent in parents.items():
        if parent == role:
            return joints[child]
    head = joints[role]
    return head + _LAST_BONE_LENGTH * (head - joints[parents[role] or role])
