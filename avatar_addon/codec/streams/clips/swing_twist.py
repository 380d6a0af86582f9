"""A rotation as three angles: a twist about an axis, and then a swing of that axis.

A twist moves what lies along a limb far less than a swing does, so the two can be rounded differently.
"""

from functools import lru_cache

import numpy as np

from ....geometry import rotations
from ....geometry.arrays import Array, length

_Y = np.array([0.0, 1.0, 0.0])
_LARGE_TWIST = np.pi / 2
_LARGE_SWING = 0.75 * np.pi
"""A clip whose angles stay below these is taken not to pass half a turn."""


def to_rotations(angles: Array, axis: Array) -> Array:
    """(N, 4) quaternions from (N, 3) radians: swing about X, twist about Y and swing about Z.

    The angles are in the frame whose Y is the (3,) integer `axis`.
    """
    x, y, z = angles.T / 2
    half_swing = np.hypot(x, z)
    swing_cos = np.cos(half_swing)
    swing_sinc = np.sinc(half_swing / np.pi)
    cos = np.cos(y)
    sin = np.sin(y)
    quaternions = np.column_stack(
        [swing_cos * cos, swing_sinc * (x * cos - z * sin), swing_cos * sin, swing_sinc * (z * cos + x * sin)]
    )
    quaternions[:, 1:] = quaternions[:, 1:] @ _frame(*axis).T
    return quaternions


def to_angles(quaternions: Array, axis: Array, starts: Array) -> Array:
    """The inverse of `to_rotations`, with no jumps of a whole turn except at `starts`, where each clip begins."""
    local = np.column_stack([quaternions[:, 0], quaternions[:, 1:] @ _frame(*axis)])
    signs = np.where(local[:, 0] < 0, -1, 1)
    twists = 2 * np.arctan2(local[:, 2] * signs, np.abs(local[:, 0]))
    swings = rotations.multiply(local, rotations.from_vector(-twists[:, None] * _Y))
    angles = rotations.to_vector(swings)
    for start, end in zip(starts, [*starts[1:], len(local)], strict=True):
        if np.abs(twists[start:end]).max() > _LARGE_TWIST:
            twists[start:end] = np.unwrap(twists[start:end])
        if length(angles[start:end]).max() > _LARGE_SWING:
            _unwrap_swings(angles[start:end])
    angles[:, 1] = twists
    return angles


def _unwrap_swings(swings: Array) -> None:
    """Let a somersault's (N, 3) vectors pass half a turn. They return to the short way before the long degenerates."""
    sizes = length(swings)
    long_way = swings * (1 - 2 * np.pi / np.maximum(sizes, 1e-9))[:, None]
    for row in np.flatnonzero(sizes[1:] > np.pi / 2) + 1:
        if length(long_way[row] - swings[row - 1]) < length(swings[row] - swings[row - 1]):
            swings[row] = long_way[row]


@lru_cache(1024)
def _frame(*axis: int) -> Array:
    """(3, 3) the shortest rotation from Y to the axis."""
    return rotations.to_matrix(rotations.between(_Y, np.array(axis, float)))
