"""Put each joint in the same one of a vertex's four columns wherever it can be, so that neighbours predict each other.

Sorted by weight, two joints swap columns along the line where they are equally heavy, and both attributes jump there.
Here each joint gets a column of its own choice: the one that least of the joints it shares vertices with have taken.
"""

import numpy as np

from ...geometry.arrays import Array


def in_steady_columns(joints: Array, weights: Array) -> tuple[Array, Array]:
    """Both are (V, W) whole numbers, with the heaviest first. A column that is not used has joint 0 and weight 0."""
    preferred = _preferred_columns(joints, weights > 0)
    rows = np.arange(len(joints))
    new_joints = np.zeros_like(joints)
    new_weights = np.zeros_like(weights)
    homeless = np.zeros(joints.shape, bool)
    for column in range(joints.shape[1]):
        wanted = preferred[joints[:, column]]
        is_used = weights[:, column] > 0
        is_free = is_used & (new_weights[rows, wanted] == 0)
        homeless[:, column] = is_used & ~is_free
        new_joints[rows[is_free], wanted[is_free]] = joints[is_free, column]
        new_weights[rows[is_free], wanted[is_free]] = weights[is_free, column]
    for column in range(joints.shape[1]):
        waiting = rows[homeless[:, column]]
        first_free = (new_weights[waiting] == 0).argmax(axis=1)
        new_joints[waiting, first_free] = joints[waiting, column]
        new_weights[waiting, first_free] = weights[waiting, column]
    return new_joints, new_weights


def _preferred_columns(joints: Array, is_used: Array) -> Array:
    """(J,) by greedy colouring, with the joints that move most vertices first."""
    count = int(joints.max()) + 1
    width = joints.shape[1]
    shared = np.zeros((count, count), np.int32)
    for first in range(width):
        for second in range(width):
            both = is_used[:, first] & is_used[:, second]
            np.add.at(shared, (joints[both, first], joints[both, second]), 1)
    preferred = np.zeros(count, np.int64)
    clashes = np.zeros((count, width), np.int64)
    for joint in np.argsort(-shared.diagonal(), kind="stable").tolist():
        preferred[joint] = clashes[joint].argmin()
        clashes[:, preferred[joint]] += shared[joint]
    return preferred
