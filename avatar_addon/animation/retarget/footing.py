"""Keep planted feet where they are, with their soles on the floor.

Copied directions leave a foot a little off where the proportions differ. While it is planted it follows the
source's foot, and in the air it eases back. The hips take up the difference in height, so that knees keep their
bend, and two-bone IK does the rest. Compare Kovar, Schreiner and Gleicher, "Footskate cleanup for motion capture
editing" (2002); here contact is a weight and not a switch, and no leg is stretched.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry import rotations, two_bones
from ...geometry.arrays import TINY, Array, dot, length, unit
from ...geometry.signals import fade, relaxed, speeds, trend
from ...humanoid.role_axes import BACK, UP, swung
from ...humanoid.roles import SIDES
from ...humanoid.walker import Walker
from ..floor import as_complex, as_vectors
from .motion import Foot, Motion, skinned_foot

_CONTACT_HEIGHT_FADE = (0.12, 0.03)
_STILL_SPEED_FADE = (1.2, 0.5)
_DOWN_HEIGHT_FADE = (0.03, 0.01)
_DOWN_SPEED_FADE = (7, 4)
"""A foot that is this low is held although it moves, as in a walk on the spot, unless it is this fast."""
_GALLOP_SPEED_FADE = (20, 14)
"""The same for four legs, which run more leg lengths a second."""
_HEEL_SPEED_FADE = (0.1, 0.4)
_HEEL_LEAD_FADE = (0, 0.15)
"""A foot pivots on its ball once the ankle moves this fast, and by this much faster than the ball."""
_ON_SKIN_HEIGHT_FADE = (0.06, 0.03)
"""A foot that is this low is held by the skin that bears it, and not by a joint."""
_LOCKED_SPEED_FADE = (0.7, 0.4)
_LOCKED_TURN_FADE = (1.6, 0.8)
"""What a planted foot does more slowly, in leg lengths and in radians a second, is a capture's noise and is stopped."""
_STILL_ANKLE_FADE = (0.45, 0.2)
_MOST_LOCKED = 0.15
"""A foot that slides further than this is meant to."""
_TREADMILL_SPEED = 0.2
"""In a clip on the spot, the lowest foot usually goes faster than this."""
_HELD_SECONDS = 8.0
_FREE_SECONDS = 0.04
"""How long a foot's correction takes to give way while it is held, and while it is not."""

_STANDING_TILT_FADE = (1.7, 1.0)
_TOES_TILT_FADE = (2.0, 1.4)
"""Of a foot's radians from level: for it to be calmed, and for a capture's toes to be kept out of the floor."""
_FLATTENED_HEIGHT_FADE = (0.3, 0.02)
_TOE_LENGTH = 0.15
_TOE_FORWARD_BIAS = 0.2
"""Toes that are raised are also pushed forwards by this share, so that those pointing straight down have a way out."""

_SWAY_SECONDS = 0.05
_HIPS_SECONDS = 0.02
"""How long the hips take to follow the feet: along the floor, and in height."""
_DROP_SECONDS = 0.08
"""Over which the hips' drop for a leg that would not reach is smoothed."""
_AIRBORNE_WEIGHT = 0.002
"""The pull of the hips towards their copied height, which is all that is left while no leg stands."""
_BEARING_STEEPNESS_FADE = (0.3, 0.65)
_LIMITING_STEEPNESS_FADE = (0.15, 0.35)
"""Of the sine of a leg's slope: for it to set the hips' height, and for its length to limit that."""
_LEAST_SQUARED_STEEPNESS = 0.05

_KNEE_SECONDS = 0.06
_JITTER_SECONDS = 0.04
"""Over which a leg's correction is smoothed: in general, and for a still foot, which must follow more closely."""
_SPARE = 0.005
"""How far an ankle may miss its goal, so that the knee stays smooth."""
_STRAIGHTEST = 0.9995
"""The longest span of a leg, as a share of its two bones."""
_KNEE_BIAS = 0.03
_STRAIGHT_KNEE_FADE = (0.04, 0.015)
"""A knee that is this near to the line from hip to ankle is taken to be so much further forwards."""


@dataclass(frozen=True)
class Leg:
    """The target's leg with the source's directions. Joints are (F, 3)."""

    hip: Array
    knee: Array
    ankle: Array
    ball: Array
    sole: Array
    """(F,) the height of its lowest point."""
    creep: Array
    """(F - 1,) as a `Foot` has it."""


def leg_of(body: Walker, side: str, skinning: Array) -> Leg:
    foot = skinned_foot(body, side, skinning)
    hip, knee = (body.joint(skinning, side + part) for part in ("UpperLeg", "LowerLeg"))
    return Leg(hip, knee, foot.ankle, foot.ball, foot.height, foot.creep)


def calmed_feet(motion: Motion, side: str, size: float) -> dict[str, Array]:
    """The (F, 3, 3) frames of the foot and the toes by role, for a foot that measures `size` from ankle to ball.

    A larger foot than the source's turns less on the floor. Otherwise its heel or its toes would have to slide.
    """
    foot = motion.feet[side]
    frames = motion.frames[side + "Foot"]
    source_size = float(np.median(length(foot.ball - foot.ankle)))
    excess = 1 - min(1.0, source_size / max(size, 1e-9))
    tilt = rotations.to_vector(rotations.between(UP, frames @ UP))
    damping = excess * fade(length(tilt), *_STANDING_TILT_FADE)

    level = _matrices(-tilt) @ frames
    heading = np.unwrap(np.arctan2(level[:, 1, 0], level[:, 0, 0]))
    turn_speeds = speeds(motion.times, heading[:, None], _between(motion.times))
    locked = _locked(motion, foot) * fade(turn_speeds, *_LOCKED_TURN_FADE)
    yaw = _correction(motion, -np.diff(heading) * np.maximum(damping[1:], locked), _hold(motion, foot))
    less_yaw = _matrices(np.outer(yaw, UP))
    wanted_tilt = as_complex(tilt) * (1 - damping * fade(foot.height, *_FLATTENED_HEIGHT_FADE))
    if not motion.authored:
        # A foot cannot rock on the floor under an ankle that stays.
        ankle_speeds = speeds(motion.times, foot.ankle, _between(motion.times))
        rocking = np.diff(wanted_tilt) * _locked(motion, foot) * fade(ankle_speeds, *_STILL_ANKLE_FADE)
        wanted_tilt = wanted_tilt + _correction(motion, -rocking, _hold(motion, foot))
    tilted = _matrices(as_vectors(wanted_tilt)) @ level
    calmed = {side + "Foot": less_yaw @ tilted}

    toes = motion.frames.get(side + "Toes")
    if toes is not None:
        if not motion.authored:  # they are a capture's noisiest part, so on the floor they go by the foot
            calm_toes = rotations.slerp(
                rotations.from_matrix(toes), rotations.from_matrix(tilted), planted(motion, side)
            )
            toes = rotations.to_matrix(calm_toes)
        # A capture's toes have no length, so nothing has kept them from pointing into the floor.
        weights = damping if motion.authored else fade(length(tilt), *_TOES_TILT_FADE)
        calmed[side + "Toes"] = less_yaw @ _raised_toes(toes, foot.height, level @ -BACK, weights)
    return calmed


def _matrices(turns: Array) -> Array:
    """(F, 3, 3) from (F, 3) axes times radians."""
    return rotations.to_matrix(rotations.from_vector(turns))


def _raised_toes(frames: Array, heights: Array, ahead: Array, weights: Array) -> Array:
    """(F, 3, 3) toes turned out of the floor by (F,) weights, on a foot of (F,) heights that heads (F, 3) `ahead`."""
    direction = frames @ -BACK
    dip = np.minimum(direction[:, 2] + heights.clip(0) / _TOE_LENGTH, 0) * weights
    return swung(frames, -BACK, direction - np.outer(dip, UP) - _TOE_FORWARD_BIAS * dip[:, None] * ahead)


def place_feet(motion: Motion, legs: dict[str, Leg], apart: Array) -> tuple[Array, dict[str, Array]]:
    """(F, 3) how far to move the hips, and for each side (F, 3) where the ankle should be.

    `apart` (F,) is how much further the left foot should be from the right, as x + iy.
    """
    goals = {}
    contacts = {}
    for side, leg in legs.items():
        foot = motion.feet[side]
        aside = apart * (0.5 if side.startswith("left") else -0.5)
        shift = _correction(motion, _slips(motion, foot, leg), _hold(motion, foot), aside)
        goals[side] = leg.ankle + np.column_stack([shift.real, shift.imag, foot.height - leg.sole])
        contacts[side] = contact(motion, side)
    sway = _sway(motion, legs, goals)
    lift = _lift(motion, legs, {side: goal - sway for side, goal in goals.items()}, contacts)
    for side, leg in legs.items():
        goals[side][:, 2] = _ankle_heights(motion, motion.feet[side], leg, goals[side][:, 2], contacts[side], lift)
    return sway + np.outer(lift, UP), goals


def leftover_shift(motion: Motion, side: str, leg: Leg) -> Array:
    """(F, 3) what a leg that has reached for its goal still needs along the floor.

    A knee is kept smooth at some cost to the ankle, and a sole may be partly bound to the shin.
    """
    foot = motion.feet[side]
    is_planted = _between(planted(motion, side))
    return as_vectors(_correction(motion, _slips(motion, foot, leg) * is_planted, _hold(motion, foot)))


def _ankle_heights(motion: Motion, foot: Foot, leg: Leg, on_floor: Array, contacts: Array, lift: Array) -> Array:
    """An ankle is at the heights `on_floor` by its `contacts`, and otherwise takes the hips' `lift`. All are (F,)."""
    copied = leg.ankle[:, 2]
    least_rise = np.minimum(foot.height, 0) - leg.sole
    in_air = copied + np.maximum(lift, least_rise)
    against_hips = in_air + contacts * (on_floor - in_air) - copied - lift
    smooth = _smoothed(motion.times, against_hips, _KNEE_SECONDS)
    close = _smoothed(motion.times, against_hips, _JITTER_SECONDS)
    against_hips = smooth + _stillness(motion, foot) * (close - smooth)
    return copied + np.maximum(lift + against_hips, least_rise - 2 * _SPARE)


def _smoothed(times: Array, values: Array, seconds: float) -> Array:
    """(F,) the `trend` of (F,) values."""
    return trend(times, values[:, None], seconds)[:, 0]


def contact(motion: Motion, side: str) -> Array:
    """(F,) from 0 to 1: how much a foot is down, or rests on something."""
    foot = motion.feet[side]
    return np.maximum(fade(np.abs(foot.height), *_CONTACT_HEIGHT_FADE), _stillness(motion, foot))


def planted(motion: Motion, side: str) -> Array:
    """(F,) from 0 to 1: how much a foot is both down and still."""
    foot = motion.feet[side]
    return fade(np.abs(foot.height), *_ON_SKIN_HEIGHT_FADE) * _stillness(motion, foot)


def _between(values: Array) -> Array:
    """(F - 1,) the means of neighbours among (F,) values."""
    return (values[1:] + values[:-1]) / 2


def _locked(motion: Motion, foot: Foot) -> Array:
    """(F - 1,) how much of a foot's own sliding is taken out. On the spot, its sliding is the clip's speed."""
    gaps = np.maximum(np.diff(motion.times), TINY)
    if not len(gaps):
        return gaps
    feet = motion.feet.values()
    lowest = np.argmin([_between(each.height) for each in feet], axis=0)
    velocities = np.array([each.creep for each in feet])[lowest, np.arange(len(gaps))] / gaps
    is_on_the_spot = np.hypot(np.median(velocities.real), np.median(velocities.imag)) > _TREADMILL_SPEED
    if is_on_the_spot and length(motion.hips[-1, :2] - motion.hips[0, :2]) < _TREADMILL_SPEED * gaps.sum():
        return np.zeros(len(gaps))
    path = as_vectors(np.append(0, np.cumsum(foot.creep)))
    slow = fade(speeds(motion.times, path, _between(motion.times)), *_LOCKED_SPEED_FADE)
    return slow * _between(fade(np.abs(foot.height), *_ON_SKIN_HEIGHT_FADE))


def _stillness(motion: Motion, foot: Foot, at: Array | None = None) -> Array:
    """From 0 to 1: how still the ankle or the ball is, on each frame or `at` other times."""
    slower = np.minimum(speeds(motion.times, foot.ankle, at), speeds(motion.times, foot.ball, at))
    return fade(slower, *_STILL_SPEED_FADE)


def _hold(motion: Motion, foot: Foot) -> Array:
    """(F - 1,) how firmly a foot is held between frames: when slow, or on the floor as in a walk on the spot."""
    between = _between(motion.times)
    down = fade(np.abs(foot.height), *_DOWN_HEIGHT_FADE)
    stays_down = np.minimum(down[1:], down[:-1])
    speed_fade = _DOWN_SPEED_FADE if len(motion.feet) == len(SIDES) else _GALLOP_SPEED_FADE
    slow_enough = fade(speeds(motion.times, foot.ankle, between), *speed_fade)
    return np.maximum(_stillness(motion, foot, between), stays_down * slow_enough)


def _slips(motion: Motion, foot: Foot, leg: Leg) -> Array:
    """(F - 1,) what the foot's steps lack of the source's, as x + iy.

    On the floor, that goes for the skin that bears it. Above, it pivots on its ball once the ankle moves.
    """
    ankle_speed = speeds(motion.times, foot.ankle[:, :2])
    ball_speed = speeds(motion.times, foot.ball[:, :2])
    on_ball = fade(ankle_speed, *_HEEL_SPEED_FADE) * fade(ankle_speed - ball_speed, *_HEEL_LEAD_FADE)
    ankle_slips = np.diff(as_complex(foot.ankle - leg.ankle))
    ball_slips = np.diff(as_complex(foot.ball - leg.ball))
    joint_slips = ankle_slips + _between(on_ball) * (ball_slips - ankle_slips)

    locked = _locked(motion, foot)
    stopped = _correction(motion, foot.creep * locked, _hold(motion, foot))
    is_meant = _between(fade(np.abs(stopped), _MOST_LOCKED, 2 * _MOST_LOCKED))
    skin_slips = foot.creep * (1 - locked * (1 - is_meant)) - leg.creep
    on_skin = _between(fade(np.abs(foot.height), *_ON_SKIN_HEIGHT_FADE))
    return joint_slips + on_skin * (skin_slips - joint_slips)


def _correction(motion: Motion, steps: Array, hold: Array, free: Array | float = 0.0) -> Array:
    """(F,) a curve that takes the (F - 1,) steps by the (F - 1,) weights `hold`, and otherwise returns to `free`."""
    count = len(motion.times)
    stiffness = _FREE_SECONDS * (_HELD_SECONDS / _FREE_SECONDS) ** hold
    return relaxed(motion.times, np.zeros(count) + free, np.ones(count), hold * steps, stiffness, cyclic=motion.cyclic)


def _following(motion: Motion, wanted: Array, weights: Array, seconds: float) -> Array:
    """(F,) a curve that follows the (F,) wanted one by (F,) weights, and takes about `seconds` to do so."""
    gaps = len(motion.times) - 1
    return relaxed(motion.times, wanted, weights, np.zeros(gaps), np.full(gaps, seconds), cyclic=motion.cyclic)


def _sway(motion: Motion, legs: dict[str, Leg], goals: dict[str, Array]) -> Array:
    """(F, 3) the hips' shift along the floor: the mean of what takes the ankles to their (F, 3) goals, smoothed."""
    shifts = np.mean([as_complex(goals[side] - leg.ankle) for side, leg in legs.items()], axis=0)
    return as_vectors(_following(motion, shifts, np.ones(len(shifts)), _SWAY_SECONDS))


def _lift(motion: Motion, legs: dict[str, Leg], goals: dict[str, Array], contacts: dict[str, Array]) -> Array:
    """(F,) the hips' rise at which the standing legs keep their bend, or less if one would not reach.

    By side, `goals` (F, 3) are the ankles' and `contacts` (F,) are the feet's.
    """
    total_weight = np.full(len(motion.times), _AIRBORNE_WEIGHT)
    weighted_lifts = np.zeros(len(motion.times))
    ceilings = []
    for side, leg in legs.items():
        to_goal = goals[side] - leg.hip
        span = length(leg.ankle - leg.hip)
        straight = _STRAIGHTEST * (length(leg.knee - leg.hip) + length(leg.ankle - leg.knee))
        steepness = (leg.hip - leg.ankle)[:, 2] / np.maximum(span, 1e-9)
        bearing = contacts[side] * fade(steepness, *_BEARING_STEEPNESS_FADE)
        total_weight += bearing
        weighted_lifts += bearing * _lift_for_span(to_goal, span)
        limiting = contacts[side] * fade(steepness, *_LIMITING_STEEPNESS_FADE)
        ceilings.append((_lift_for_span(to_goal, np.maximum(span, straight)), limiting))
    lift = _following(motion, weighted_lifts / total_weight, total_weight, _HIPS_SECONDS)
    excess = np.max([np.maximum(lift - ceiling, 0) * weight for ceiling, weight in ceilings], axis=0)
    return lift - np.maximum(excess, _smoothed(motion.times, excess, _DROP_SECONDS))


def _lift_for_span(to_goal: Array, span: Array) -> Array:
    """(F,) the rise of a hip that puts it (F,) `span` from a goal, which lies (F, 3) `to_goal` from it."""
    along_floor = length(to_goal[:, :2])
    return to_goal[:, 2] + np.sqrt(np.maximum(span**2 - along_floor**2, _LEAST_SQUARED_STEEPNESS * span**2))


def reaching_frames(times: Array, leg: Leg, upper: Array, lower: Array, goal: Array) -> tuple[Array, Array]:
    """The thigh's and the shin's (F, 3, 3) frames, turned to bring the ankle as near as can be to (F, 3) `goal`."""
    thigh = length(leg.knee - leg.hip)
    shin = length(leg.ankle - leg.knee)
    to_goal = unit(goal - leg.hip)
    span = _smooth_span(times, thigh, shin, length(leg.ankle - leg.hip), length(goal - leg.hip))
    along, outwards = two_bones.middle_joint(thigh, shin, span)
    knee = to_goal * along[:, None] + _knee_directions(leg, upper, to_goal) * outwards[:, None]
    return swung(upper, -UP, knee), swung(lower, -UP, to_goal * span[:, None] - knee)


def _knee_directions(leg: Leg, thigh_frames: Array, to_goal: Array) -> Array:
    """(F, 3) unit vectors from the leg's line to its knee, once that line has swung to the (F, 3) unit `to_goal`."""
    to_ankle = unit(leg.ankle - leg.hip)
    to_knee = leg.knee - leg.hip
    bulge = to_knee - to_ankle * dot(to_knee, to_ankle)[:, None]
    bulge -= thigh_frames @ BACK * _KNEE_BIAS * fade(length(bulge), *_STRAIGHT_KNEE_FADE)[:, None]
    # For a vector across the line, this reflection equals the shortest turn from the one direction to the other.
    reflected = dot(bulge, to_goal) / np.maximum(1 + dot(to_ankle, to_goal), 1e-6)
    bulge = bulge - (to_ankle + to_goal) * reflected[:, None]
    return unit(bulge - to_goal * dot(bulge, to_goal)[:, None])


def _smooth_span(times: Array, thigh: Array, shin: Array, copied_span: Array, wanted_span: Array) -> Array:
    """(F,) the distance from hip to ankle to solve for, from (F,) lengths.

    A nearly straight knee would snap for the last millimetre, so its bend is smoothed as far as the foot can spare.
    """
    copied_bend = two_bones.bend_for(thigh, shin, copied_span)
    exact_bend = two_bones.bend_for(thigh, shin, wanted_span)
    smooth_bend = np.maximum(copied_bend + _smoothed(times, exact_bend - copied_bend, _KNEE_SECONDS), 0)
    exact_span = two_bones.span_for(thigh, shin, exact_bend)
    smooth_span = two_bones.span_for(thigh, shin, smooth_bend)
    return np.minimum(exact_span + _SPARE * np.tanh((smooth_span - exact_span) / _SPARE), thigh + shin)
