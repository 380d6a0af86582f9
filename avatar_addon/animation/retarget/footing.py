"""Keep planted feet where they are, with their soles on the floor.

Copied directions leave a foot a little off where the proportions differ. While it is planted it follows the
source's foot, and in the air it eases back. The hips take up the difference in height, so that knees keep their
bend, and two-bone IK does the rest. Compare Kovar, Schreiner and Gleicher, "Footskate cleanup for motion capture
editing" (2002); here contact is a weight and not a switch, and no leg is stretched.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry import rotations, two_bones
from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import fade, relaxed, speeds, trend
from ...humanoid.role_axes import BACK, UP, swung
from .motion import Foot, Motion

_HELD_SECONDS, _FREE_SECONDS, _HIPS_SECONDS, _SWAY_SECONDS = 8.0, 0.04, 0.02, 0.05
_KNEE_SECONDS, _JITTER_SECONDS = 0.06, 0.04
_TOE_LENGTH, _SPARE = 0.15, 0.005  # in leg lengths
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


def calmed_feet(motion: Motion, side: str, size: float) -> dict[str, Array]:
    """The foot's and the toes' frames for a foot that measures `size` leg lengths from its ankle to its ball.

    A larger foot than the source's turns less on the floor. Otherwise its heel or its toes would have to slide.
    """
    foot, frames = motion.feet[side], motion.frames[side + "Foot"]
    excess = 1 - min(1.0, float(np.median(length(foot.ball - foot.ankle))) / max(size, 1e-9))
    tilt = rotations.to_vector(rotations.between(UP, frames @ UP))
    standing = excess * fade(length(tilt), 1.7, 1.0)
    level = rotations.to_matrix(rotations.from_vector(-tilt)) @ frames
    heading, hold = np.unwrap(np.arctan2(level[:, 1, 0], level[:, 0, 0])), _hold(motion, foot)
    yaw = _eased(motion, -np.diff(heading) * standing[1:], hold)
    turn = rotations.to_matrix(rotations.from_vector(np.outer(yaw, UP)))
    back = rotations.to_matrix(rotations.from_vector(-tilt * (standing * fade(foot.height, 0.3, 0.02))[:, None]))
    calmed = {side + "Foot": turn @ back @ frames}
    if (toes := motion.frames.get(side + "Toes")) is not None:
        # A capture's toes have no length, so nothing has kept them from pointing into the floor.
        ahead, weight = toes @ -BACK, standing if motion.authored else fade(length(tilt), 2.0, 1.4)
        dip = np.minimum(ahead[:, 2] + foot.height.clip(0) / _TOE_LENGTH, 0) * weight
        calmed[side + "Toes"] = turn @ swung(
            toes, -BACK, ahead - np.outer(dip, UP) - 0.2 * dip[:, None] * (level @ -BACK)
        )
    return calmed


def place_feet(motion: Motion, legs: dict[str, Leg], apart: Array) -> tuple[Array, dict[str, Array]]:
    """(F, 3) how far to move the hips, and for each side where the ankle should be.

    `apart` (F,) is how much further the left foot should be from the right, as x + iy.
    """
    goals, contacts = {}, {}
    for side, leg in legs.items():
        foot = motion.feet[side]
        aside = apart * (0.5 if side == "left" else -0.5)
        shift = _eased(motion, _slips(motion, foot, leg), _hold(motion, foot), aside)
        goals[side] = leg.ankle + np.column_stack([shift.real, shift.imag, foot.height - leg.sole])
        contacts[side] = contact(motion, side)
    sway = _sway(motion, legs, goals)
    lift = _lift(motion, legs, {side: goal - sway for side, goal in goals.items()}, contacts)
    for side, leg in legs.items():
        free = leg.ankle[:, 2] + np.maximum(lift, np.minimum(motion.feet[side].height, 0) - leg.sole)
        rise = free + contacts[side] * (goals[side][:, 2] - free) - leg.ankle[:, 2] - lift
        smooth, close = (trend(motion.times, rise[:, None], span)[:, 0] for span in (_KNEE_SECONDS, _JITTER_SECONDS))
        rise = smooth + _stillness(motion, motion.feet[side]) * (close - smooth)
        deepest = np.minimum(motion.feet[side].height, 0) - leg.sole - 2 * _SPARE
        goals[side][:, 2] = leg.ankle[:, 2] + np.maximum(lift + rise, deepest)
    return sway + np.outer(lift, UP), goals


def contact(motion: Motion, side: str) -> Array:
    """(F,) from 0 to 1: how much a foot is down, or rests on something."""
    return np.maximum(fade(np.abs(motion.feet[side].height), 0.12, 0.03), _stillness(motion, motion.feet[side]))


def _sway(motion: Motion, legs: dict[str, Leg], goals: dict[str, Array]) -> Array:
    """(F, 3) the hips go along with what both feet need, smoothly."""
    shifts = np.mean([(goals[side] - leg.ankle)[:, :2] @ (1, 1j) for side, leg in legs.items()], axis=0)
    steady = np.zeros(len(motion.times) - 1)
    sway = relaxed(motion.times, shifts, np.ones(len(shifts)), steady, steady + _SWAY_SECONDS, cyclic=motion.cyclic)
    return np.column_stack([sway.real, sway.imag, 0 * sway.real])


def _stillness(motion: Motion, foot: Foot, at: Array | None = None) -> Array:
    return fade(np.minimum(speeds(motion.times, foot.ankle, at), speeds(motion.times, foot.ball, at)), 1.2, 0.5)


def _hold(motion: Motion, foot: Foot) -> Array:
    """(F - 1,) how firmly a foot is held between frames: when slow, or on the floor as in a walk on the spot."""
    between, down = (motion.times[1:] + motion.times[:-1]) / 2, fade(np.abs(foot.height), 0.03, 0.01)
    down = np.minimum(down[1:], down[:-1]) * fade(speeds(motion.times, foot.ankle, between), 7, 4)
    return np.maximum(_stillness(motion, foot, between), down)


def _slips(motion: Motion, foot: Foot, leg: Leg) -> Array:
    """(F - 1,) what the foot's steps lack of the source's, as x + iy. It pivots on its ball once the ankle moves."""
    ankle_speed, ball_speed = (speeds(motion.times, points[:, :2]) for points in (foot.ankle, foot.ball))
    on_ball = fade(ankle_speed, 0.1, 0.4) * fade(ankle_speed - ball_speed, 0, 0.15)
    ankle, ball = (np.diff((a - b)[:, :2] @ (1, 1j)) for a, b in ((foot.ankle, leg.ankle), (foot.ball, leg.ball)))
    return ankle + (on_ball[1:] + on_ball[:-1]) / 2 * (ball - ankle)


def _eased(motion: Motion, steps: Array, hold: Array, free: Array | float = 0.0) -> Array:
    """(F,) a correction that takes these steps while it is held, and returns to `free` when it is not."""
    count, stiffness = len(motion.times), _FREE_SECONDS * (_HELD_SECONDS / _FREE_SECONDS) ** hold
    return relaxed(motion.times, np.zeros(count) + free, np.ones(count), hold * steps, stiffness, cyclic=motion.cyclic)


def _lift(motion: Motion, legs: dict[str, Leg], goals: dict[str, Array], contacts: dict[str, Array]) -> Array:
    """The height at which the standing legs keep their bend, or less if one would not reach."""
    count = len(motion.times)
    weights, sums, limits = np.full(count, 0.002), np.zeros(count), []
    for side, leg in legs.items():
        span, away = length(leg.ankle - leg.hip), length((goals[side] - leg.hip)[:, :2])
        longest = np.maximum(span, _STRAIGHTEST * (length(leg.knee - leg.hip) + length(leg.ankle - leg.knee)))
        steepness = (leg.hip - leg.ankle)[:, 2] / np.maximum(span, 1e-9)
        standing = contacts[side] * fade(steepness, 0.3, 0.65)
        kept, most = (
            (goals[side] - leg.hip)[:, 2] + np.sqrt(np.maximum(reach**2 - away**2, 0.05 * reach**2))
            for reach in (span, longest)
        )
        weights, sums = weights + standing, sums + standing * kept
        limits.append((most, contacts[side] * fade(steepness, 0.15, 0.35)))
    steady = np.zeros(count - 1)
    lift = relaxed(motion.times, sums / weights, weights, steady, steady + _HIPS_SECONDS, cyclic=motion.cyclic)
    excess = np.max([np.maximum(lift - most, 0) * standing for most, standing in limits], axis=0)
    return lift - np.maximum(excess, trend(motion.times, excess[:, None], 0.08)[:, 0])


def reach(times: Array, leg: Leg, upper: Array, lower: Array, goal: Array) -> tuple[Array, Array]:
    """The thigh's and the shin's (F, 3, 3) frames, turned so that the ankle comes as near to `goal` as it can."""
    thigh, shin, line = length(leg.knee - leg.hip), length(leg.ankle - leg.knee), unit(leg.ankle - leg.hip)
    bulge = leg.knee - leg.hip - line * dot(leg.knee - leg.hip, line)[:, None]
    bulge -= upper @ BACK * 0.03 * fade(length(bulge), 0.04, 0.015)[:, None]  # a straight leg bends forwards
    way = unit(goal - leg.hip)
    bulge = bulge - (line + way) * (dot(bulge, way) / np.maximum(1 + dot(line, way), 1e-6))[:, None]
    bulge = unit(bulge - way * dot(bulge, way)[:, None])
    copied, exact = (two_bones.bend_for(thigh, shin, length(end - leg.hip)) for end in (leg.ankle, goal))
    # A nearly straight knee would snap for the last millimetre, so its bend is smoothed as far as the foot can spare.
    smooth = np.maximum(copied + trend(times, (exact - copied)[:, None], _KNEE_SECONDS)[:, 0], 0)
    span, eased = (two_bones.span_for(thigh, shin, bend) for bend in (exact, smooth))
    span = np.minimum(span + _SPARE * np.tanh((eased - span) / _SPARE), thigh + shin)
    along, outwards = two_bones.middle_joint(thigh, shin, span)
    knee = way * along[:, None] + bulge * outwards[:, None]
    return swung(upper, -UP, knee), swung(lower, -UP, way * span[:, None] - knee)
