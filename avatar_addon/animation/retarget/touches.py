"""What a clip's source touches beside the floor under its feet: the ground, its other hand, and its own body."""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import fade, speeds, trend
from ...humanoid.roles import ARM, SIDES
from ...humanoid.volumes import PARTS, Volumes
from .clearance import arm_depth, leg_overlap
from .crossing import Crossing, find_crossing
from .motion import Motion

_SKIN_HEIGHT_FADE = (0.05, 0.02)
_BARE_HEIGHT_FADE = (0.13, 0.07)
"""For a part to be grounded. A capture's joints tell little of its skin, so they get more room."""
_PLANTED_SPEED_FADE = (0.9, 0.4)
_CLAP_GAP_FADE = (0.22, 0.03)

_TOUCHED_HULLS = ("waist", "chest", "head")
_TOUCH_GAP_FADE = (0.07, 0.02)
_TOUCH_SPEED_FADE = (0.5, 0.2)
_BENT_ELBOW_FADE = (0.85, 0.65)
"""Of the cosine of the elbow's bend. A hand on a hanging arm only brushes past the body."""
_SMOOTH_SECONDS = 0.1


@dataclass(frozen=True)
class BodyTouch:
    """One hand on one of the body's hulls."""

    weight: Array
    """(F,)"""
    in_box: Array
    """(F, 3) where the palm is in the hull's box, whose sides are at -1 and 1."""
    gap: Array
    """(F,) between the hand's skin and the hull."""


@dataclass(frozen=True)
class Touches:
    """Weights are (F,), from 0 to 1."""

    places: dict[str, Array]
    """(F, 3) for each of `PARTS`."""
    heights: dict[str, Array]
    """(F,) of each part's lowest point."""
    grounded: dict[str, Array]
    """How much each part is on the floor."""
    planted: dict[str, Array]
    """Grounded, and still."""
    clap: Array
    """How much the hands meet."""
    thickness: float
    """Of both hands together."""
    on_body: dict[str, dict[str, BodyTouch]]
    """By side, and then by hull."""
    arm_depths: dict[str, Array]
    leg_overlap: Array
    """(F,) how far the source's own limbs intersect. The target may do as much, since the clip's maker allowed it."""
    crossing: Crossing


def hand_thickness(volumes: Volumes, side: str) -> float:
    """From the middle of a palm to its skin, for which the forearm's radius stands in."""
    return volumes.radii[side + "LowerArm"]


def thickness_of_hands(volumes: Volumes) -> float:
    """Between the middles of two palms that touch."""
    return hand_thickness(volumes, "left") + hand_thickness(volumes, "right")


def find_touches(volumes: Volumes, skinning: Array, motion: Motion) -> Touches:
    """`volumes` and `skinning` are the source's."""
    times = motion.times
    is_skinned = volumes.body.skinned
    places = {part: volumes.at(skinning, part) for part in PARTS}
    heights = {}
    grounded = {}
    planted = {}
    for part in PARTS:
        height = volumes.lowest(skinning, part)
        heights[part] = height.clip(0)
        if is_skinned:
            grounded[part] = fade(height, *_SKIN_HEIGHT_FADE)
        else:
            grounded[part] = fade(height, *_BARE_HEIGHT_FADE)
            heights[part] *= 1 - grounded[part]
        planted[part] = grounded[part] * fade(speeds(times, places[part][:, :2]), *_PLANTED_SPEED_FADE)

    thickness = thickness_of_hands(volumes)
    clap = fade(length(places["leftHand"] - places["rightHand"]) - thickness, *_CLAP_GAP_FADE)
    on_body = {side: _body_touches(volumes, skinning, times, side, clap) for side in SIDES}
    if is_skinned:
        arm_depths = {side: arm_depth(volumes, skinning, side) for side in SIDES}
        overlap = leg_overlap(volumes, skinning)
    else:
        arm_depths = dict.fromkeys(SIDES, np.zeros_like(times))
        overlap = np.zeros(len(times))
    crossing = find_crossing(volumes, skinning, times)
    return Touches(places, heights, grounded, planted, clap, thickness, on_body, arm_depths, overlap, crossing)


def _body_touches(volumes: Volumes, skinning: Array, times: Array, side: str, clap: Array) -> dict[str, BodyTouch]:
    """By hull: where a hand is near it, still against it, and on a bent arm. The (F,) weight of a clap goes first."""
    body = volumes.body
    shoulder, elbow, wrist = (body.joint(skinning, side + part) for part in ARM)
    bent = fade(dot(unit(elbow - shoulder), unit(wrist - elbow)), *_BENT_ELBOW_FADE)
    palm = volumes.at(skinning, side + "Hand")
    touches = {}
    for name in _TOUCHED_HULLS:
        hull = volumes.hulls[name]
        local = hull.local(skinning, palm)
        gap = hull.distance(local) / body.leg - hand_thickness(volumes, side)
        still = fade(speeds(times, local) / body.leg, *_TOUCH_SPEED_FADE)
        weight = fade(gap, *_TOUCH_GAP_FADE) * bent * still
        if not weight.any():
            continue
        weight = weight * (1 - clap)
        if len(times) > 1:
            weight = trend(times, weight[:, None], _SMOOTH_SECONDS)[:, 0].clip(0, 1)
        in_box = (local - hull.centre) @ np.linalg.inv(hull.axes).T
        touches[name] = BodyTouch(weight, in_box, gap if body.skinned else gap.clip(0))
    return touches
