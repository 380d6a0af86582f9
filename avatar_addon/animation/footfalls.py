"""Where a body's feet stand, and how they get from one clip's places to the next one's without sliding.

Everything is in floor space (see `floor`), so lengths are in leg lengths. `skinning` is (F, B, 4, 4) matrices from the
rest pose into that space, on evenly spaced frames. An axis of length L holds the legs, as `Walker.legs`.
A constant that ends in `_FADE` is the range of a `fade`: from none to full.
"""

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length
from ..geometry.signals import envelope, fade
from ..humanoid.role_axes import UP
from ..humanoid.walker import Walker
from ..model.clip import Clip
from ..model.posing import skinning_matrices
from . import limbs
from .floor import HORIZONTAL

STRIDE_SECONDS = 1.2
"""How long after a seam a standing foot may wait for the new clip to swing it."""

_HIGHEST_FLOOR = 0.12
"""A lower foot that is higher than this is in the air, and does not tell where the floor is."""
_STANDING_HEIGHT_FADE = (0.035, 0.01)
_FASTEST_SUPPORT = 0.6
"""In leg lengths a second."""

_SHORTEST_SWING_SECONDS = 0.08
"""A foot that is off the floor for less than this takes no step in which it could catch up."""
_CATCH_UP_SECONDS = 0.3
"""Of time in the air."""
_STEP_FADE = (0.05, 0.95)
"""The part of the blend in which an added step moves along the floor. The foot lifts before it, and lands after."""
_NEW_HEIGHT_FADE = (0, 0.3)
"""The part of the blend in which a standing foot takes the new clip's height."""
_HIGHEST_STEP = 0.1
_STEP_HEIGHT_PER_LENGTH = 0.5

_MOST_SHORTFALL = 0.15
"""The most of a leg's shortfall that the hips make up for."""
_DROP_PER_SHORTFALL = 1.2
"""More than 1, since a slanting leg gains less reach than the hips come down."""
_DROP_EASE_SECONDS = 0.08


def posed(body: Walker, clip: Clip) -> Array:
    """(F, B, 4, 4) the clip's skinning matrices into floor space."""
    return np.asarray(body.to_floor @ skinning_matrices(body.skeleton, clip))


def as_clip(clip: Clip, body: Walker, skinning: Array) -> Clip:
    """The inverse of `posed`: the clip with its bones' tracks taken from `skinning`."""
    return limbs.as_clip(clip, body, np.linalg.inv(body.to_floor) @ skinning)


def ankles(body: Walker, skinning: Array) -> Array:
    """(L, F, 3) the ankles' positions."""
    return np.array([body.joint(skinning, side + "Foot") for side in body.legs])


def sole_heights(body: Walker, skinning: Array) -> Array:
    """(L, F) the height of each sole's lowest point."""
    return np.array([body.sole(side).lowest(skinning, UP) for side in body.legs])


def standing(body: Walker, skinning: Array) -> Array:
    """(L, F) how much each foot stands, from 0 to 1. The lowest foot gives the floor, since a capture's may be off."""
    soles = sole_heights(body, skinning)
    floor = soles.min(axis=0).clip(None, _HIGHEST_FLOOR)
    return fade(soles - floor, *_STANDING_HEIGHT_FADE)


def supporting_side(body: Walker, skinning: Array, fps: float) -> int | None:
    """The index of the side whose foot stands still on the last frame, if any does."""
    last_steps = np.diff(ankles(body, skinning[-2:]), axis=1)
    speeds = length(last_steps).max(axis=1, initial=0) * fps
    is_lifted = standing(body, skinning[-1:])[:, 0] < 0.5
    speeds[is_lifted] = np.inf
    return int(speeds.argmin()) if speeds.min() < _FASTEST_SUPPORT else None


def step_over(body: Walker, last: Array, incoming: Array, faded: Array, blend: Array, fps: float) -> None:
    """Take the sliding out of a cross-fade, by changing `faded` in place.

    `last` (B, 4, 4) is the pose before the seam, and `incoming` (F, B, 4, 4) the new clip after it. `faded` is their
    mix, in which the new clip has the (F,) weights `blend`.

    A foot that stands on both sides of the seam stays, and catches up when the new clip next swings it. If the clip
    never does, the foot takes a step of its own. Any other foot is lifted while it crosses.
    """
    stood = standing(body, last[None])[:, 0] > 0.5
    stands = standing(body, incoming)
    incoming_ankles = ankles(body, incoming)
    gaps = (ankles(body, last[None])[:, 0] - incoming_ankles[:, 0]) * HORIZONTAL
    goals = ankles(body, faded)
    for side, (goal, ankle, gap) in enumerate(zip(goals, incoming_ankles, gaps, strict=True)):
        arc = np.sin(np.pi * blend) * min(_HIGHEST_STEP, _STEP_HEIGHT_PER_LENGTH * float(length(gap)))
        if not (stood[side] and stands[side, 0] > 0.5):
            goal[:, 2] += np.sqrt(arc * arc.max())  # as high as the arc, but it rises sooner
            continue
        rise = (ankle[:, 2] - goal[:, 2]) * fade(blend, *_NEW_HEIGHT_FADE)
        seconds_in_air = np.cumsum(1 - stands[side]) / fps
        if seconds_in_air[-1] > _SHORTEST_SWING_SECONDS:
            caught_up = fade(seconds_in_air, 0, min(seconds_in_air[-1], _CATCH_UP_SECONDS))
        else:
            caught_up = fade(blend, *_STEP_FADE)
            rise += arc
        goal[:, :2] = (ankle + gap * (1 - caught_up)[:, None])[:, :2]
        goal[:, 2] += rise

    # No sole may go deeper into the floor than the new clip has it.
    soles = sole_heights(body, faded) + (goals - ankles(body, faded))[..., 2]
    deepest = np.minimum(sole_heights(body, incoming), 0)
    goals[..., 2] += (deepest - soles).clip(0)
    plant(body, faded, goals, np.arange(len(faded)) / fps)


def plant(body: Walker, skinning: Array, goals: Array, times: Array) -> None:
    """Bring the ankles to (L, F, 3) goals at (F,) seconds, in place. The hips come down where a leg would not reach."""
    feet = [side + "Foot" for side in body.legs]
    shortfalls = [limbs.reach(body, skinning.copy(), foot, goal) for foot, goal in zip(feet, goals, strict=True)]
    shortfall = np.max(shortfalls * standing(body, skinning), axis=0).clip(0, _MOST_SHORTFALL)
    drop = envelope(times, _DROP_PER_SHORTFALL * shortfall, _DROP_EASE_SECONDS)
    move(skinning, body.carried, np.zeros(len(times)), -np.outer(drop, UP))
    for foot, goal in zip(feet, goals, strict=True):
        limbs.reach(body, skinning, foot, goal)


def move(skinning: Array, bones: Array, yaws: Array, shifts: Array) -> None:
    """Apply a `placement` to some bones, in place. `bones` is a mask or indices."""
    skinning[:, bones] = placement(yaws, shifts)[:, None] @ skinning[:, bones]


def placement(yaws: Array, shifts: Array) -> Array:
    """(F, 4, 4) matrices that turn by (F,) radians about Z, and then move by (F, 3) shifts."""
    quaternions = rotations.from_vector(np.multiply.outer(yaws, UP))
    return rotations.affine(rotations.to_matrix(quaternions), shifts)
