"""Keep planted feet where they are, with their soles on the floor.

Copied directions leave a foot a little off where the proportions differ. While it is planted it follows the
source's foot, and in the air it eases back. The hips take up the difference in height, so that knees keep their
bend, and two-bone IK does the rest. Compare Kovar, Schreiner and Gleicher, "Footskate cleanup for motion capture
editing" (2002); here contact is a weight and not a switch, and no leg is stretched.
"""

from dataclasses import dataclass

import numpy as np

from ..model.arrays import Array, dot, length, unit
from .frames import BACK, UP, swung
from .motion import Foot, Motion
from .signals import fade, relaxed, speeds, trend

_HELD_SECONDS, _FREE_SECONDS, _HIPS_SECONDS = 8.0, 0.04, 0.02
_STRAIGHTEST = 0.9995


@dataclass(frozen=True)
class Leg:
    """The target's leg with the source's directions, in the space of a `Motion`. Joints are (F, 3)."""

    hip: Array
    knee: Array
    ankle: Array
    ball: Array
    sole: Array
    """(F,) the height of its lowest point."""


def place_feet(motion: Motion, legs: dict[str, Leg]) -> tuple[Array, dict[str, Array]]:
    """(F,) how far to raise the hips, and for each side (F, 3) where the ankle should be."""
    times, goals, contacts = motion.times, {}, {}
    for side, leg in legs.items():
        foot = motion.feet[side]
        still = fade(np.minimum(speeds(times, foot.ankle), speeds(times, foot.ball)), 1.2, 0.5)
        shift = _held(motion, foot, leg, np.maximum(still, fade(foot.height, 0.03, 0.01)))
        goals[side] = leg.ankle + np.column_stack([shift.real, shift.imag, foot.height - leg.sole])
        contacts[side] = np.maximum(fade(foot.height, 0.12, 0.03), still)
    lift = _lift(motion, legs, goals, contacts)
    for side, leg in legs.items():
        free = leg.ankle[:, 2] + np.maximum(lift, -leg.sole)
        goals[side][:, 2] = free + contacts[side] * (goals[side][:, 2] - free)
    return lift, goals


def _held(motion: Motion, foot: Foot, leg: Leg, hold: Array) -> Array:
    """(F,) the foot's shift along the floor, as x + iy. It pivots on its ball once the source's ankle moves."""
    ankle_speed, ball_speed = (speeds(motion.times, points[:, :2]) for points in (foot.ankle, foot.ball))
    on_ball = fade(ankle_speed, 0.1, 0.4) * fade(ankle_speed - ball_speed, 0, 0.15)
    slips = [np.diff((a - b)[:, :2] @ (1, 1j)) for a, b in ((foot.ankle, leg.ankle), (foot.ball, leg.ball))]
    share, hold = (on_ball[1:] + on_ball[:-1]) / 2, np.minimum(hold[1:], hold[:-1])
    steps = hold * (slips[0] + share * (slips[1] - slips[0]))
    stiffness = _FREE_SECONDS * (_HELD_SECONDS / _FREE_SECONDS) ** hold
    count = len(motion.times)
    return relaxed(motion.times, np.zeros(count, complex), np.ones(count), steps, stiffness, cyclic=motion.cyclic)


def _lift(motion: Motion, legs: dict[str, Leg], goals: dict[str, Array], contacts: dict[str, Array]) -> Array:
    """The height at which the standing legs keep their bend, or less if one would not reach."""
    count = len(motion.times)
    weights, sums, limits = np.full(count, 0.002), np.zeros(count), []
    for side, leg in legs.items():
        span, away = length(leg.ankle - leg.hip), length((goals[side] - leg.hip)[:, :2])
        longest = np.maximum(span, _STRAIGHTEST * (length(leg.knee - leg.hip) + length(leg.ankle - leg.knee)))
        standing = contacts[side] * fade((leg.hip - leg.ankle)[:, 2] / np.maximum(span, 1e-9), 0.3, 0.65)
        kept, most = (
            (goals[side] - leg.hip)[:, 2] + np.sqrt(np.maximum(reach**2 - away**2, 0.05 * reach**2))
            for reach in (span, longest)
        )
        weights, sums = weights + standing, sums + standing * kept
        limits.append((most, standing))
    steady = np.zeros(count - 1)
    lift = relaxed(motion.times, sums / weights, weights, steady, steady + _HIPS_SECONDS, cyclic=motion.cyclic)
    excess = np.max([np.maximum(lift - most, 0) * standing for most, standing in limits], axis=0)
    return lift - np.maximum(excess, trend(motion.times, excess[:, None], 0.08)[:, 0])


def reach(leg: Leg, upper: Array, lower: Array, goal: Array) -> tuple[Array, Array]:
    """The thigh's and the shin's (F, 3, 3) frames, turned so that the ankle comes as near to `goal` as it can."""
    thigh, shin, line = length(leg.knee - leg.hip), length(leg.ankle - leg.knee), unit(leg.ankle - leg.hip)
    bulge = leg.knee - leg.hip - line * dot(leg.knee - leg.hip, line)[:, None]
    bulge -= upper @ BACK * 0.03 * fade(length(bulge), 0.04, 0.015)[:, None]  # a straight leg bends forwards
    way = unit(goal - leg.hip)
    bulge = bulge - (line + way) * (dot(bulge, way) / np.maximum(1 + dot(line, way), 1e-6))[:, None]
    bulge = unit(bulge - way * dot(bulge, way)[:, None])
    span = np.clip(length(goal - leg.hip), np.abs(thigh - shin) + 1e-6, thigh + shin)
    along = (thigh**2 - shin**2 + span**2) / (2 * span)
    knee = way * along[:, None] + bulge * np.sqrt(np.maximum(thigh**2 - along**2, 0))[:, None]
    return swung(upper, -UP, knee), swung(lower, -UP, way * span[:, None] - knee)
