"""An avatar whose bones have roles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...model.avatar import Avatar
from ..roles import PARENTS, SIDES

# A body's axis that is so near to one of the world's becomes that one.
_UP_SNAP_COSINE = float(np.cos(np.radians(20)))
_LEFT_SNAP_COSINE = 0.995  # about 6 degrees


@dataclass(frozen=True, eq=False)
class Humanoid:
    """Places are in the world, in the stance."""

    avatar: Avatar
    roles: dict[str, int]
    stance: Array
    """(B, 4, 4) skinning matrices of a standing pose: the rest pose, unless that is a heap as in some captures."""

    @property
    def names(self) -> dict[str, str]:
        return {role: self.avatar.skeleton.names[self.roles[role]] for role in PARENTS if role in self.roles}

    @cached_property
    def heads(self) -> Array:
        """(B, 3)"""
        return rotations.transform(self.stance, self.avatar.skeleton.heads)

    def at(self, role: str) -> Array:
        """(3,) its joint."""
        return self.heads[self.roles[role]]

    def between(self, part: str) -> Array:
        """(3,) the middle of the left and the right joint."""
        return (self.at("left" + part) + self.at("right" + part)) / 2

    def limb_length(self, parts: tuple[str, ...]) -> float:
        """From the first joint to the last, as the mean of both sides."""
        joints = np.array([[self.at(side + part) for part in parts] for side in SIDES])
        return float(length(np.diff(joints, axis=1)).sum() / len(SIDES))

    @cached_property
    def axes(self) -> Array:
        """(3, 3) whose columns are the body's left, back and up. Blender's convention is the identity."""
        up = _snapped(self.between("UpperArm") - self.between("Foot"), _UP_SNAP_COSINE)
        left = sum(self.at("left" + part) - self.at("right" + part) for part in ("UpperLeg", "UpperArm"))
        left = _snapped(left - (left @ up) * up, _LEFT_SNAP_COSINE)
        left = unit(left - (left @ up) * up)
        axes = np.column_stack([left, np.cross(up, left), up])
        is_rotation = np.linalg.det(axes) > 0.5  # it is 0 where a wrong bone map leaves no left and right
        return axes if is_rotation else np.eye(3)

    def region(self, *roles: str) -> Array:
        """(B,) the bones that have one of these roles, or hang from one with no other role between."""
        owners = np.full(len(self.heads) + 1, -1)  # the last stands for the parent of a root
        owners[list(self.roles.values())] = list(self.roles.values())
        for bone, parent in enumerate(self.avatar.skeleton.parents.tolist()):
            if owners[bone] < 0:
                owners[bone] = owners[parent]
        return np.isin(owners[:-1], [self.roles[role] for role in roles if role in self.roles])


def _snapped(vector: Array, cosine: float) -> Array:
    direction = unit(vector)
    is_near_axis = np.abs(direction) > cosine
    return np.sign(direction) * is_near_axis if is_near_axis.any() else direction
