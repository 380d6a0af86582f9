"""Swing a chain as VRM's specification advises, for many settings at once.

It is Verlet integration, joint by joint from the top. A tail keeps its velocity less the drag, is pulled towards its
resting direction and by gravity, and is then put back at the bone's length from its head.
"""

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length, unit

STEP_SECONDS = 1 / 60

# The shake is a sine for each of X, Y and Z. No two rates are alike, so that the motions meet in many combinations.
_TURN_RADIANS_PER_SECOND = (4.1, 3.3, 6.0)
_TURN_AMPLITUDES = (0.25, 0.15, 0.7)
_SWAY_RADIANS_PER_SECOND = (5.0, 3.7, 9.0)
_SWAY_SHARES = (1, 1, 0.3)


def swing(points: Array, settings: Array, pulls: Array, carrier: Array) -> Array:
    """(F, N, J + 1, 3) where the joints and the tip are in the world on each step. Colliders are left out.

    `points` (J + 1, 3) are those at rest. `settings` (N, J, 3) hold stiffness, drag and gravity, `pulls` (J, 3) are
    gravity's directions, and `carrier` (F, 4, 4) moves the bone that the chain hangs from.
    """
    bones = np.diff(points, axis=0)
    current = np.tile(rotations.transform(carrier[0], points), (len(settings), 1, 1))
    previous = current.copy()
    steps = []
    for matrix in carrier:
        following = np.empty_like(current)
        following[:, 0] = rotations.transform(matrix, points[0])
        parent_turn = np.tile(matrix[:3, :3], (len(settings), 1, 1))
        for joint, bone in enumerate(bones):
            stiffness, drag, gravity = settings[:, joint].T[..., None]
            resting = parent_turn @ unit(bone)
            head = following[:, joint]
            tail = current[:, joint + 1]
            inertia = (tail - previous[:, joint + 1]) * (1 - drag)
            pull = STEP_SECONDS * (stiffness * resting + gravity * pulls[joint])
            direction = unit(tail + inertia + pull - head)
            following[:, joint + 1] = head + direction * length(bone)
            parent_turn = _turned(parent_turn, resting, direction)
        steps.append(following)
        previous = current
        current = following
    return np.array(steps)


def _turned(matrices: Array, start: Array, end: Array) -> Array:
    """(N, 3, 3) matrices after the shortest turn between (N, 3) unit vectors, which two reflections make."""
    for normal in (start, unit(start + end)):
        matrices = matrices - 2 * normal[:, :, None] * (normal[:, None] @ matrices)
    return matrices


def shaken(centre: Array, reach: float, steps: int) -> Array:
    """(steps, 4, 4) a body that turns about its upright through the (3,) `centre`, nods, and sways by `reach`."""
    seconds = np.arange(steps)[:, None] * STEP_SECONDS
    turns = np.sin(seconds * _TURN_RADIANS_PER_SECOND) * _TURN_AMPLITUDES
    linear = rotations.to_matrix(rotations.from_vector(turns))
    sway = reach * np.sin(seconds * _SWAY_RADIANS_PER_SECOND) * _SWAY_SHARES
    return rotations.affine(linear, centre - linear @ centre + sway)
