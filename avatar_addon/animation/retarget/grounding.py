"""The last word on the floor, for a body of any plan: hair, tails and held things turn out of it, and the whole body
rises by whatever of it is still below.

`outline` is the outermost points of each bone's skin. `skinning` is changed in place.
"""

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, unit
from ...geometry.signals import envelope
from ...humanoid.loose_parts import held_bones, swinging_bones
from ...humanoid.role_axes import BACK, UP
from ...humanoid.skin_points import SkinPoints
from ...humanoid.walker import Walker
from .. import limbs
from ..floor import HORIZONTAL
from .motion import Motion

_TILTS = np.radians(np.arange(0, 91, 3))
_DEPTH_COST = 15.0
"""Of a depth of one leg's length. A radian of tilt costs 1, so a short bone that could gain little stays."""
_BACKWARD_BIAS = 0.25
"""How much of the body's back is mixed into a bone's direction. It gives one that hangs straight down a way out."""
_SLACK = 0.008
"""The depth that is let be. It is under half a percent of the height."""
_EASE_SECONDS = 0.1


def keep_above_floor(body: Walker, outline: SkinPoints, skinning: Array, motion: Motion) -> None:
    """What a socket holds never lifts the body, nor does skin beside it, such as a stand on the root."""
    is_held = held_bones(body)
    is_loose = is_held | swinging_bones(body)
    for bone in body.order:
        if is_loose[bone]:
            turns = tilt_clear(body, bone, outline.take(outline.bones[:, 0] == bone), skinning, motion)
            # The rest of a tail keeps its direction, so that it comes to lie on the floor and does not rear up.
            for child in np.flatnonzero((body.carriers == bone) & ~is_held).tolist():
                joints = rotations.transform(skinning[:, child], body.skeleton.heads[child])
                limbs.turn_about(skinning, body.carried_from(child), joints, -turns)
    depths = motion.floor - outline.on(body.figure.region(*body.roles) & ~is_held).lowest(skinning, UP)
    rise = envelope(motion.times, (depths - _SLACK).clip(0), _EASE_SECONDS)
    skinning[:, body.carried, 2, 3] += rise[:, None]


def tilt_clear(body: Walker, bone: int, skin: SkinPoints, skinning: Array, motion: Motion) -> Array:
    """Swing a bone up, with all that it carries, until some skin that goes with it is out of the floor.

    Returns the (F, 3) axes times radians by which it has turned.
    """
    rows = np.flatnonzero(motion.floor - skin.lowest(skinning, UP) > _SLACK / 2)
    if not len(rows):
        return np.zeros((len(skinning), 3))
    pivots = rotations.transform(skinning[:, bone], body.skeleton.heads[bone])
    direction = unit(rotations.transform(skinning[:, bone], skin.points.mean(axis=0)) - pivots)
    hips = body.roles["hips"]
    back = unit(skinning[:, hips, :3, :3] @ body.upright[hips] @ BACK)
    outwards = unit((direction + _BACKWARD_BIAS * back * np.abs(direction[:, 2:])) * HORIZONTAL)

    levers = skin.posed(skinning[rows]) - pivots[rows, None]
    reaches = np.einsum("rnc,rc->rn", levers, outwards[rows])
    clearances = (pivots[:, 2] - motion.floor)[rows]
    costs = []
    for tilt in _TILTS:
        lowest = (levers[..., 2] * np.cos(tilt) + reaches * np.sin(tilt)).min(axis=1)
        costs.append(tilt + _DEPTH_COST * (-clearances - lowest).clip(0))
    tilts = np.zeros(len(skinning))
    tilts[rows] = _TILTS[np.argmin(costs, axis=0)]
    turns: Array = np.cross(outwards, UP) * envelope(motion.times, tilts, _EASE_SECONDS)[:, None]
    limbs.turn_about(skinning, body.carried_from(bone), pivots, turns)
    return turns
