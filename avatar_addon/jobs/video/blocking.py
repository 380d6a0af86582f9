"""Where the actors of a conversation stand, and who looks at whom. It is all plain numbers, in metres and degrees.

They stand in a row on one floor. As on a stage, they turn to each other by less than they would in life, so that the
camera still sees their faces.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import atan2, degrees

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array

# Between neighbours, as shares of the tallest one's height.
_LEAST_SPACING = 0.5
_LEAST_GAP = 0.12

_TURNED_IN_DEGREES = 25.0
"""How far a body is turned towards the middle of the row."""
_FACING_DEGREES = 50.0
"""How far from the camera a gaze is turned towards a partner. The head does most of what the body has not done."""
_MOST_PITCH_DEGREES = 22.0


@dataclass(frozen=True)
class Place:
    x: float
    """To the viewer's right of the middle of the row."""
    yaw: float
    """To the actor's own left, from facing the viewer."""

    @property
    def rotation(self) -> Array:
        """(3, 3)"""
        return rotations.to_matrix(rotations.from_vector(np.radians([0, 0, self.yaw])))


def places_for(half_widths: Sequence[float], tallest: float) -> list[Place]:
    """For actors from left to right, who reach so far to their sides."""
    spacings = [max(_LEAST_SPACING * tallest, sum(pair) + _LEAST_GAP * tallest) for pair in pairwise(half_widths)]
    xs = [0.0, *accumulate(spacings)]
    return [Place(x - xs[-1] / 2, _body_yaw(actor, len(xs))) for actor, x in enumerate(xs)]


def _body_yaw(actor: int, count: int) -> float:
    middle = (count - 1) / 2
    if actor == middle:
        return 0.0
    return _TURNED_IN_DEGREES if actor < middle else -_TURNED_IN_DEGREES


def addressees(actors: Sequence[int]) -> list[int | None]:
    """Whom each turn is meant for, given who acts in each: whoever else acted last, or else whoever acts next."""
    found = []
    for turn, actor in enumerate(actors):
        earlier_then_later = [*reversed(actors[:turn]), *actors[turn:]]
        found.append(next((other for other in earlier_then_later if other != actor), None))
    return found


def look_at(partner: int, actor: int, eye_heights: Sequence[float]) -> tuple[float, float]:
    """The degrees to its left and down, from the way in which its body stands, at which an actor sees a partner."""
    facing = _FACING_DEGREES if partner > actor else -_FACING_DEGREES
    distance = abs(partner - actor) * max(eye_heights)
    pitch = degrees(atan2(eye_heights[actor] - eye_heights[partner], distance))
    return facing - _body_yaw(actor, len(eye_heights)), max(-_MOST_PITCH_DEGREES, min(pitch, _MOST_PITCH_DEGREES))
