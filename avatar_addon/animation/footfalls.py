"""Where a humanoid's feet stand, and how they get from one clip's places to the next one's without sliding.

Matrices lead into the space of a `Motion`, and frames are evenly spaced.
"""

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length
from ..geometry.signals import envelope, fade
from ..humanoid.body import Body
from ..humanoid.role_axes import UP
from ..humanoid.roles import SIDES
from ..model.clip import Clip
from ..model.posing import skinning_matrices
from . import limbs

STRIDE_SECONDS = 1.2
_SHORTEST_SWING_SECONDS, _STEP_HEIGHT = 0.08, 0.1


def posed(body: Body, clip: Clip) -> Array:
    """(F, B, 4, 4)"""
    return np.asarray(body.to_floor @ skinning_matrices(body.skeleton, clip))


def as_clip(clip: Clip, body: Body, skinning: Array) -> Clip:
    return limbs.as_clip(clip, body, np.linalg.inv(body.to_floor) @ skinning)


def ankles(body: Body, skinning: Array) -> Array:
    """(2, F, 3)"""
    return np.array([body.joint(skinning, side + "Foot") for side in SIDES])


def heights(body: Body, skinning: Array) -> Array:
    """(2, F) of the soles."""
    return np.array([body.sole(side).lowest(skinning, UP) for side in SIDES])


def standing(body: Body, skinning: Array) -> Array:
    """(2, F) from 0 to 1. The lower foot says where the floor is, since a capture's may be off."""
    soles = heights(body, skinning)
    return fade(soles - soles.min(axis=0).clip(None, 0.12), 0.035, 0.01)


def support(body: Body, skinning: Array, fps: float) -> int | None:
    """The side whose foot stands still at the end, if any does."""
    speeds = length(np.diff(ankles(body, skinning[-2:]), axis=1)).max(axis=1, initial=0) * fps
    speeds[standing(body, skinning[-1:])[:, 0] < 0.5] = np.inf
    return int(speeds.argmin()) if speeds.min() < 0.6 else None


def step_over(body: Body, last: Array, coming: Array, faded: Array, blend: Array, fps: float) -> None:
    """Changes `faded`, in which the `coming` frames have faded in over the `last` one by (F,) shares.

    A foot that stood stays, and makes up its way when the new clip next swings it. If that never does, it steps.
    """
    stood, stands, aims = standing(body, last[None])[:, 0] > 0.5, standing(body, coming), ankles(body, coming)
    goals, gaps = ankles(body, faded), (ankles(body, last[None]) - aims[:, :1])[:, 0] * (1 - UP)
    for side, aim in enumerate(aims):
        swing = np.cumsum(1 - stands[side]) / fps
        swings = swing[-1] > _SHORTEST_SWING_SECONDS
        arc = np.sin(np.pi * blend) * min(_STEP_HEIGHT, 0.5 * float(length(gaps[side])))
        if stood[side] and stands[side, 0] > 0.5:
            share = fade(swing, 0, min(swing[-1], 0.3)) if swings else fade(blend, 0.05, 0.95)
            goals[side, :, :2] = (aim + gaps[side] * (1 - share)[:, None])[:, :2]
            goals[side, :, 2] += (aim[:, 2] - goals[side, :, 2]) * fade(blend, 0, 0.3) + arc * (not swings)
        else:
            goals[side, :, 2] += np.sqrt(arc * arc.max())
    soles = heights(body, faded) + (goals - ankles(body, faded))[..., 2]
    goals[..., 2] += (np.minimum(heights(body, coming), 0) - soles).clip(0)
    plant(body, faded, goals, np.arange(len(faded)) / fps)


def plant(body: Body, skinning: Array, goals: Array, times: Array) -> None:
    """Bring the ankles to (2, F, 3) goals. The hips come down where a leg would not reach."""
    gaps = [limbs.reach(body, skinning.copy(), side + "Foot", goal) for side, goal in zip(SIDES, goals, strict=True)]
    drop = envelope(times, 1.2 * np.max(gaps * standing(body, skinning), axis=0).clip(0, 0.15), 0.08)
    move(skinning, body.carried, np.zeros(len(times)), -np.outer(drop, UP))
    for side, goal in zip(SIDES, goals, strict=True):
        limbs.reach(body, skinning, side + "Foot", goal)


def move(skinning: Array, bones: Array, turns: Array, shifts: Array) -> None:
    """Turn by (F,) angles about Z, and then shift."""
    skinning[:, bones] = placement(turns, shifts)[:, None] @ skinning[:, bones]


def placement(turns: Array, shifts: Array) -> Array:
    return rotations.affine(rotations.to_matrix(rotations.from_vector(np.multiply.outer(turns, UP))), shifts)
