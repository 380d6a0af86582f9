"""Plain poses of a humanoid, from a few angles. Garments and springs are tried in them."""

from dataclasses import dataclass

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array
from ..humanoid.body import Body
from ..humanoid.role_axes import BACK, LEFT, UP, aim_of
from ..humanoid.roles import SIDE_SIGNS


@dataclass(frozen=True)
class Angles:
    """In degrees: (F,) each, or one number for all F poses."""

    stride: Array | float = 0.0
    """The left leg and the right arm go forward, and the other two back."""
    crouch: Array | float = 0.0
    """Both thighs go forward, the knees bend, and the trunk leans."""
    arms: Array | float = -70.0
    """Above level."""
    look: Array | float = 0.0
    """The head turns to the left."""


_KNEE_PER_STRIDE = 1.3  # of the leg that is behind
_KNEE_PER_CROUCH = 1.3
_LEAN_PER_CROUCH = 0.3
_ARM_PER_STRIDE = 0.8
_ELBOW_DEGREES = 20


def posed(body: Body, angles: Angles) -> Array:
    """(F, B, 4, 4) skinning matrices. The hips stay where they are."""
    stride, crouch, arms, look = np.broadcast_arrays(angles.stride, angles.crouch, angles.arms, angles.look)
    axes = body.humanoid.axes

    def about(axis: Array, degrees: Array | float) -> Array:
        """(F, 3, 3) about one of the body's axes."""
        return rotations.to_matrix(rotations.from_vector(np.multiply.outer(np.radians(degrees), axes @ axis)))

    lean = about(LEFT, _LEAN_PER_CROUCH * crouch)
    turns = {"spine": lean, "head": lean @ about(UP, look)}
    for side, sign in SIDE_SIGNS.items():
        thigh = -sign * stride - crouch
        knee = _KNEE_PER_STRIDE * (-sign * stride).clip(0) + _KNEE_PER_CROUCH * crouch
        turns[side + "UpperLeg"] = about(LEFT, thigh)
        turns[side + "LowerLeg"] = about(LEFT, thigh + knee)
        resting_arm = body.frames[side + "UpperArm"] @ aim_of(side)
        to_level = rotations.to_matrix(rotations.between(resting_arm, axes @ aim_of(side)))
        arm = lean @ about(LEFT, sign * _ARM_PER_STRIDE * stride) @ about(BACK, -sign * arms)
        turns[side + "UpperArm"] = arm @ to_level
        turns[side + "LowerArm"] = arm @ about(UP, -sign * _ELBOW_DEGREES) @ to_level
    by_bone = {body.roles[role]: turn for role, turn in turns.items() if role in body.roles}
    return body.skinning(by_bone, np.tile(body.between_hips, (len(stride), 1)))
