"""An avatar whose bones have the roles of a body plan."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, unit
from ...model.avatar import Avatar
from ..plans import BodyPlan

_LEFT_SNAP_COSINE = 0.995  # about 6 degrees


@dataclass(frozen=True, eq=False)
class Figure(ABC):
    """Places are in the world, in the stance."""

    plan: ClassVar[BodyPlan]

    avatar: Avatar
    roles: dict[str, int]
    stance: Array
    """(B, 4, 4) skinning matrices of a standing pose: the rest pose, unless that is a heap as in some captures."""

    @property
    def names(self) -> dict[str, str]:
        names = self.avatar.skeleton.names
        return {role: names[self.roles[role]] for role in self.plan.parents if role in self.roles}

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

    @cached_property
    def axes(self) -> Array:
        """(3, 3) whose columns are the body's left, back and up. Blender's convention is the identity."""
        left, up = self._left_and_up()
        left = snapped(left - (left @ up) * up, _LEFT_SNAP_COSINE)
        left = unit(left - (left @ up) * up)
        axes = np.column_stack([left, np.cross(up, left), up])
        is_rotation = np.linalg.det(axes) > 0.5  # it is 0 where a wrong bone map leaves no left and right
        return axes if is_rotation else np.eye(3)

    @abstractmethod
    def _left_and_up(self) -> tuple[Array, Array]:
        """(3,) roughly to the left, and the (3,) unit vector up."""

    def region(self, *roles: str) -> Array:
        """(B,) the bones that have one of these roles, or hang from one with no other role between."""
        owners = np.full(len(self.heads) + 1, -1)  # the last stands for the parent of a root
        owners[list(self.roles.values())] = list(self.roles.values())
        for bone, parent in enumerate(self.avatar.skeleton.parents.tolist()):
            if owners[bone] < 0:
                owners[bone] = owners[parent]
        return np.isin(owners[:-1], [self.roles[role] for role in roles if role in self.roles])


def snapped(vector: Array, cosine: float) -> Array:
    """(3,) its direction, or the world's axis if their cosine is above this."""
    direction = unit(vector)
    is_near_axis = np.abs(direction) > cosine
    return np.sign(direction) * is_near_axis if is_near_axis.any() else direction
