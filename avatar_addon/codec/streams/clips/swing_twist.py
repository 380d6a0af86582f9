"""A rotation as three angles: a twist about an axis, and then a swing of that axis.

A twist moves what lies along a limb far less than a swing does, so the two can be rounded differently.
"""

from functools import lru_cache

import numpy as np

from ....geometry import rotations
from ....geometry.arrays import Array, length

_Y = np.array([0.0, 1.0, 0.0])


def to_rotations(angles: Array, axis: Array) -> Array:
    """From (N, 3) radians: swing about X, twist about Y and swing about Z, in the frame whose Y is `axis`."""
    x, y, z = angles.T / 2
    swing, cos, sin = np.hypot(x, z), np.cos(y), np.sin(y)
    w, share = np.cos(swing), np.sinc(swing / np.pi)
    turns = np.column_stack([w * cos, share * (x * cos - z * sin), w * sin, share * (z * cos + x * sin)])
    turns[:, 1:] = turns[:, 1:] @ _frame(*axis).T
    return turns


def to_angles(turns: Array, axis: Array, starts: Array) -> Array:
    """Without jumps of a whole turn, except at `starts`, where each clip begins afresh."""
    turns = np.column_stack([turns[:, 0], turns[:, 1:] @ _frame(*axis)])
    twists = 2 * np.arctan2(turns[:, 2] * np.where(turns[:, 0] < 0, -1, 1), np.abs(turns[:, 0]))
    angles = rotations.to_vector(rotations.multiply(turns, rotations.from_vector(-twists[:, None] * _Y)))
    for start, end in zip(starts, [*starts[1:], len(turns)], strict=True):
        if np.abs(twists[start:end]).max() > np.pi / 2:
            twists[start:end] = np.unwrap(twists[start:end])
        if length(angles[start:end]).max() > 0.75 * np.pi:
            _swing_on(angles[start:end])
    angles[:, 1] = twists
    return angles


def _swing_on(swings: Array) -> None:
    """Let a somersault pass half a turn. It returns to the short way before the long one degenerates."""
    sizes = length(swings)
    others = swings * (1 - 2 * np.pi / np.maximum(sizes, 1e-9))[:, None]
    for row in np.flatnonzero(sizes[1:] > np.pi / 2) + 1:
        if length(others[row] - swings[row - 1]) < length(swings[row] - swings[row - 1]):
            swings[row] = others[row]


@lru_cache(1024)
def _frame(*axis: int) -> Array:
    return rotations.to_matrix(rotations.between(_Y, np.array(axis, float)))
