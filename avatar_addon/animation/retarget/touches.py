"""What a clip's source touches beside the floor under its feet: the ground, its other hand, and its own body."""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import fade, speeds, trend
from ...humanoid.roles import ARM, SIDES
from ...humanoid.volumes import PARTS, Volumes
from .clearance import arm_depth, leg_overlap
from .motion import Motion

_SMOOTH_SECONDS = 0.1
TOUCHED_HULLS = ("waist", "chest", "head")


@dataclass(frozen=True)
class Touches:
    """In the space of a `Motion`. Weights are (F,), from 0 to 1."""

    places: dict[str, Array]
    heights: dict[str, Array]
    """Of each part's lowest point."""
    grounded: dict[str, Array]
    planted: dict[str, Array]
    """Grounded, and still."""
    clap: Array
    thickness: float
    """Of both hands together."""
    on_body: dict[tuple[str, str], tuple[Array, Array, Array]]
    """For a side and a hull: the weight, (F, 3) where the palm is in that hull's box, and how far from its surface."""
    arm_depths: dict[str, Array]
    leg_overlap: Array
    """What its maker let the source get away with is let be in the target."""


def find_touches(volumes: Volumes, skinning: Array, motion: Motion) -> Touches:
    """`skinning` leads into the motion's space."""
    times, skinned = motion.times, volumes.body.skinned
    places = {part: volumes.at(skinning, part) for part in PARTS}
    heights = {part: volumes.lowest(skinning, part) for part in PARTS}
    near = (0.05, 0.02) if skinned else (0.13, 0.07)  # a capture's joints tell little of its skin
    grounded = {part: fade(heights[part], *near) for part in PARTS}
    planted = {part: grounded[part] * fade(speeds(times, places[part][:, :2]), 0.9, 0.4) for part in PARTS}

    def smooth(weights: Array) -> Array:
        return trend(times, weights[:, None], _SMOOTH_SECONDS)[:, 0].clip(0, 1) if len(times) > 1 else weights

    thickness = sum(volumes.radii[side + "LowerArm"] for side in SIDES)
    clap = fade(length(places["leftHand"] - places["rightHand"]) - thickness, 0.22, 0.03)
    on_body = {}
    for side in SIDES:
        top, elbow, wrist = (volumes.body.joint(skinning, side + part) for part in ARM)
        is_bent = fade(dot(unit(elbow - top), unit(wrist - elbow)), 0.85, 0.65)  # a hanging hand only brushes past
        for name in TOUCHED_HULLS:
            hull = volumes.hulls[name]
            local = hull.local(skinning, places[side + "Hand"])
            gap = hull.distance(local) / volumes.body.leg - volumes.radii[side + "LowerArm"]
            weight = fade(gap, 0.07, 0.02) * is_bent * fade(speeds(times, local) / volumes.body.leg, 0.5, 0.2)
            if weight.any():
                in_box = (local - hull.centre) @ np.linalg.inv(hull.axes).T
                on_body[side, name] = smooth(weight * (1 - clap)), in_box, gap if skinned else gap.clip(0)
    return Touches(
        places,
        {part: heights[part].clip(0) * (1 if skinned else 1 - grounded[part]) for part in PARTS},
        grounded,
        planted,
        clap,
        thickness,
        on_body,
        {side: arm_depth(volumes, skinning, side) for side in SIDES} if skinned else dict.fromkeys(SIDES, 0 * times),
        leg_overlap(volumes, skinning) * skinned,
    )
