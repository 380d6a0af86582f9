"""What a standing body does all the time: it shifts its weight, its head drifts, and its eyes glance away.

Each is a function of the second and of a seed alone. So one part of a message goes on where the last has ended, and two
actors with different seeds do not move in step.
"""

import numpy as np

from ...geometry.arrays import Array
from ...geometry.signals import fade
from .score import ROLL, YAW, Poses

_STANCE_SECONDS = (3.0, 5.5)
"""From one shift of weight to the next."""
_SHIFT_SECONDS = 1.4
_LEAST_LEAN = 0.55
"""Of the full lean on one leg, which the next four give."""
_LEAN_METRES = 0.03
_LEAN_SINK_METRES = 0.004
"""The other leg could not reach the floor without it."""
_LEAN_TRUNK_DEGREES = -2.6
_LEAN_HEAD_DEGREES = 1.8
"""The trunk tilts back over the feet, and the head stays nearly level."""
_SWAY_RADIANS_PER_SECOND = 0.9
_SWAY_DEGREES = 1.2
"""The trunk turns to and fro, also between two shifts."""

_DRIFT_RADIANS_PER_SECOND = (1.1, 1.9, 0.7)
_DRIFT_DEGREES = (2.0, 1.0, 1.6)
"""The head drifts by a sine in each of yaw, pitch and roll."""

_GLANCE_GAPS_SECONDS = (2.4, 4.6)
_GLANCE_SECONDS = (0.5, 1.0)
_GLANCE_YAW_DEGREES = (8.0, 16.0)
_GLANCE_PITCH_DEGREES = (-4.0, 9.0)
"""Each is the least and the most. People glance down more often than up."""


def add_sway(poses: Poses, times: Array, seed: int) -> None:
    """Add the shifts of weight and the head's drift to the poses at (F,) seconds, in place."""
    lean = _lean(times, seed)
    poses["hips"] += np.column_stack([_LEAN_METRES * lean, -_LEAN_SINK_METRES * lean**2])
    poses["trunk"][:, ROLL] += _LEAN_TRUNK_DEGREES * lean
    poses["head"][:, ROLL] += _LEAN_HEAD_DEGREES * lean
    poses["trunk"][:, YAW] += _SWAY_DEGREES * np.sin(_SWAY_RADIANS_PER_SECOND * times + seed)
    poses["head"] += np.sin(times[:, None] * _DRIFT_RADIANS_PER_SECOND + seed) * _DRIFT_DEGREES


def _lean(times: Array, seed: int) -> Array:
    """(F,) at (F,) seconds: from -1 on the right leg to 1 on the left."""
    gaps, amounts = _draws(times[-1], seed, _STANCE_SECONDS, (_LEAST_LEAN, 1))
    starts = np.cumsum(gaps) - _STANCE_SECONDS[0]
    lean = np.zeros(len(times))
    for number, (start, amount) in enumerate(zip(starts, amounts, strict=True)):
        side = (-1) ** (number + seed)
        lean += fade(times, start, start + _SHIFT_SECONDS) * (side * amount - lean)
    return lean


def glances(until: float, seed: int) -> list[tuple[float, float, float]]:
    """From each second on: the degrees to the left and down by which the gaze is off its target."""
    ranges = (_GLANCE_SECONDS, _GLANCE_YAW_DEGREES, _GLANCE_PITCH_DEGREES, (-1, 1))
    gaps, durations, yaws, pitches, sides = _draws(until, seed, _GLANCE_GAPS_SECONDS, *ranges)
    changes = []
    for start, seconds, yaw, pitch in zip(np.cumsum(gaps), durations, np.copysign(yaws, sides), pitches, strict=True):
        changes += [(start, yaw, pitch), (start + seconds, 0.0, 0.0)]
    return changes


def _draws(until: float, seed: int, gaps: tuple[float, float], *ranges: tuple[float, float]) -> Array:
    """(1 + R, N) the seconds between N events that go on beyond `until`, and a number in each of R ranges for each.

    The first events are the same however many follow.
    """
    lows, highs = zip(gaps, *ranges, strict=True)
    count = int(until / gaps[0]) + 2
    return np.random.default_rng(seed).uniform(lows, highs, (count, len(lows))).T
