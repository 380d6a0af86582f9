"""Swing a chain as VRM's specification advises, for many settings at once."""

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length, unit

STEP_SECONDS = 1 / 60


def swing(points: Array, settings: Array, pulls: Array, carrier: Array) -> Array:
    """(F, N, J + 1, 3) where the joints and the tip are on each step. Colliders are left out.

    `points` (J + 1, 3) are those at rest. `settings` (N, J, 3) hold stiffness, drag and gravity, `pulls` (J, 3) are
    gravity's directions, and `carrier` (F, 4, 4) moves the bone that the chain hangs from.
    """
    ways, count = np.diff(points, axis=0), len(settings)
    now = np.tile(rotations.transform(carrier[0], points), (count, 1, 1))
    before, played = now.copy(), []
    for matrix in carrier:
        new, turn = np.empty_like(now), np.tile(matrix[:3, :3], (count, 1, 1))
        new[:, 0] = rotations.transform(matrix, points[0])
        for joint, way in enumerate(ways):
            (stiffness, drag, gravity), tail = settings[:, joint].T[..., None], now[:, joint + 1]
            resting = turn @ unit(way)
            tail = (
                tail
                + (tail - before[:, joint + 1]) * (1 - drag)
                + STEP_SECONDS * (stiffness * resting + gravity * pulls[joint])
            )
            aim = unit(tail - new[:, joint])
            new[:, joint + 1] = new[:, joint] + aim * length(way)
            half = unit(resting + aim)  # two reflections make the shortest turn
            for normal in (resting, half):
                turn = turn - 2 * normal[:, :, None] * (normal[:, None] @ turn)
        before, now = now, new
        played.append(new)
    return np.array(played)


def shaken(centre: Array, reach: float, steps: int) -> Array:
    """(F, 4, 4) a body that turns about its upright through `centre`, nods, and sways by `reach`."""
    seconds = np.arange(steps)[:, None] * STEP_SECONDS
    turns = rotations.to_matrix(rotations.from_vector(np.sin(seconds * (4.1, 3.3, 6.0)) * (0.25, 0.15, 0.7)))
    return rotations.affine(turns, centre - turns @ centre + reach * np.sin(seconds * (5.0, 3.7, 9.0)) * (1, 1, 0.3))
