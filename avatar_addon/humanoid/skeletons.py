"""A humanoid skeleton from the places of its joints."""

from collections.abc import Mapping

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length
from ..model.skeleton import Skeleton
from .roles import PARENTS, parent_among


def skeleton_of(joints: Mapping[str, Array]) -> Skeleton:
    """Bones are named as their roles. One points at "headEnd" or the like, if that is given, or else at its child."""
    roles = [role for role in PARENTS if role in joints]
    parents = [parent_among(role, set(roles)) for role in roles]
    heads = np.array([joints[role] for role in roles])
    ways = []
    for role, parent, head in zip(roles, parents, heads, strict=True):
        onwards = head + 0.5 * (head - joints[parent or role])
        child = next((joints[other] for other, above in zip(roles, parents, strict=True) if above == role), onwards)
        ways.append(joints.get(role + "End", child) - head)
    lengths = length(np.array(ways)).clip(1e-3 * np.ptp(heads, axis=0).max())
    axes = rotations.to_matrix(rotations.between(np.array([0.0, 1, 0]), np.array(ways) + 1e-12))
    numbers = np.array([roles.index(parent) if parent else -1 for parent in parents])
    return Skeleton("Armature", tuple(roles), numbers, rotations.affine(axes, heads), lengths)
