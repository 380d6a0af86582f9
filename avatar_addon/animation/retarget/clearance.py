"""Keep limbs out of the trunk, the head and each other.

An arm can give way in two ways only: by swinging out towards the side, and by opening its elbow. A grid of both is
tried on the frames where the arm is inside the body. More of either is hardly ever worse, so the least that clears
each frame can be smoothed over time without falling back inside.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import envelope, fade
from ...humanoid.role_axes import LEFT, UP, aim_of
from ...humanoid.roles import ARM
from ...humanoid.volumes import Volumes
from .. import limbs
from ..floor import HORIZONTAL

_ARM_POINTS = range(4)
_ELBOW, _FOREARM, _WRIST, _PALM = _ARM_POINTS
_SKIN_SHARE = 0.6
"""The share of an arm's radius that must stay outside the body. Flesh and cloth give."""
_A_POSE = np.radians(35)
"""From hanging."""
_LEAST_DEPTH = 1e-3

_SWINGS = np.radians([0, 2, 4.5, 7.5, 11, 16, 22, 29, 37, 46, 57, 70, 85])
_OPENINGS = np.array([0, 0.4, 0.8])
"""Shares of the elbow's bend."""
_DEPTH_COST = 25.0
_OPENING_COST = 0.8
"""Of a depth of one arm's length, and of a radian of opening. A radian of swing costs 1."""
_SEARCHES_PER_SECOND = 20
_EASE_SECONDS = 0.12
"""Longer than the time between two searches, so that it bridges the frames between them."""
_SHORTEST_AXIS = 0.4
"""A shorter axis of swing is not scaled up to length 1: an arm that already points aside has nowhere to go."""

_OVERLAP_FADE = (0, 0.4)
_UNCROSSED_FADE = (-0.8, -0.2)
"""Of the sideways distance that two spheres need, and of the one that they have, over the sum of their radii."""


@dataclass(frozen=True)
class _Arm:
    side: str
    shoulder: Array
    """(F, 3)"""
    points: Array
    """(F, 4, 3) the elbow, the middle of the forearm, the wrist and the palm."""


@dataclass(frozen=True)
class _Freedoms:
    """How an arm can give way on each frame."""

    swing_axes: Array
    """(F, 3) through the shoulder."""
    bends: Array
    """(F,) the elbow's radians from straight."""
    straightening: Array
    """(F, 3) the axis times the angle that would straighten the elbow."""


def _posed_arm(volumes: Volumes, skinning: Array, side: str) -> _Arm:
    shoulder, elbow, wrist = (volumes.body.joint(skinning, side + part) for part in ARM)
    palm = volumes.at(skinning, side + "Hand")
    return _Arm(side, shoulder, np.stack([elbow, (elbow + wrist) / 2, wrist, palm], axis=1))


def _depth(volumes: Volumes, skinning: Array, points: Array, side: str) -> Array:
    """(F, ...) how far the deepest of an arm's (F, ..., 4, 3) points is inside the body; 0 if all are clear."""
    distances = np.min([hull.distance(hull.local(skinning, points)) for hull in volumes.hulls.values()], axis=0)
    margins = np.full(len(_ARM_POINTS), _SKIN_SHARE * volumes.radii[side + "LowerArm"])
    margins[_ELBOW] = min(margins[_ELBOW], _elbow_margin(volumes, side))
    return np.max(margins - distances / volumes.body.leg, axis=-1).clip(0)


def _elbow_margin(volumes: Volumes, side: str) -> float:
    """How far outside the body an elbow is in a low A-pose. A short upper arm on a broad trunk may never be clear."""
    body = volumes.body
    shoulder = body.skeleton.heads[body.roles[side + "UpperArm"]]
    resting_elbow = body.skeleton.heads[body.roles[side + "LowerArm"]]
    spine_bones, _ = body.spine
    direction = body.upright[spine_bones[-1]] @ (np.sin(_A_POSE) * aim_of(side) - np.cos(_A_POSE) * UP)
    elbow = shoulder + direction * length(resting_elbow - shoulder)
    return min(float(hull.distance(elbow)) for hull in volumes.hulls.values()) / body.leg


def arm_depth(volumes: Volumes, skinning: Array, side: str) -> Array:
    """(F,) how far an arm is inside the body."""
    return _depth(volumes, skinning, _posed_arm(volumes, skinning, side).points, side)


def clear_arm(volumes: Volumes, skinning: Array, times: Array, side: str, allowed: Array) -> None:
    """Take an arm out of the body, as far as to the (F,) `allowed` depths. Changes `skinning` in place."""
    body = volumes.body
    arm = _posed_arm(volumes, skinning, side)
    rows = _deepest_frames(times, _depth(volumes, skinning, arm.points, side) - allowed)
    if not len(rows):
        return
    freedoms = _freedoms_of(volumes, skinning, arm)
    swings = np.zeros(len(times))
    openings = np.zeros(len(times))
    swings[rows], openings[rows] = _cheapest_escape(volumes, skinning, arm, freedoms, allowed, rows)
    swings = envelope(times, swings, _EASE_SECONDS)
    openings = envelope(times, openings, _EASE_SECONDS)
    elbow = arm.points[:, _ELBOW]
    limbs.turn_about(skinning, body.carried_by(side + "LowerArm"), elbow, freedoms.straightening * openings[:, None])
    limbs.turn_about(skinning, body.carried_by(side + "UpperArm"), arm.shoulder, freedoms.swing_axes * swings[:, None])


def _deepest_frames(times: Array, depths: Array) -> Array:
    """(R,) the frames to search: the deepest by the (F,) depths in each short interval in which the arm is inside."""
    inside = np.flatnonzero(depths > _LEAST_DEPTH)
    intervals = (times[inside] * _SEARCHES_PER_SECOND).astype(int)
    order = np.lexsort((-depths[inside], intervals))
    _, firsts = np.unique(intervals[order], return_index=True)
    return inside[order[firsts]]


def _freedoms_of(volumes: Volumes, skinning: Array, arm: _Arm) -> _Freedoms:
    body = volumes.body
    spine_bones, _ = body.spine
    chest = spine_bones[-1]
    outwards = unit(skinning[:, chest, :3, :3] @ body.upright[chest] @ aim_of(arm.side))
    to_elbow = unit(arm.points[:, _ELBOW] - arm.shoulder)
    to_forearm = unit(arm.points[:, _FOREARM] - arm.shoulder)
    axes: Array = np.cross(to_elbow + to_forearm, outwards)
    along_forearm = unit(arm.points[:, _WRIST] - arm.points[:, _ELBOW])
    bends = np.arccos(dot(to_elbow, along_forearm).clip(-1, 1))
    return _Freedoms(
        swing_axes=axes / np.maximum(length(axes), _SHORTEST_AXIS)[:, None],
        bends=bends,
        straightening=-limbs.hinge(body, skinning, arm.side + "Hand") * bends[:, None],
    )


def _cheapest_escape(
    volumes: Volumes, skinning: Array, arm: _Arm, freedoms: _Freedoms, allowed: Array, rows: Array
) -> tuple[Array, Array]:
    """(R,) the best of `_SWINGS` and (R,) the best of `_OPENINGS`, for the frames `rows`."""
    body = volumes.body
    shoulder = arm.shoulder[rows]
    points = arm.points[rows]
    elbow = points[:, _ELBOW]
    opened = _turned_by_each(points - elbow[:, None], freedoms.straightening[rows], _OPENINGS)
    opened = opened + (elbow - shoulder)[:, None, None]
    swung = _turned_by_each(opened.reshape(len(rows), -1, 3), freedoms.swing_axes[rows], _SWINGS)
    options = swung.reshape(len(rows), len(_SWINGS), len(_OPENINGS), -1, 3) + shoulder[:, None, None, None]

    depths = (_depth(volumes, skinning[rows], options, arm.side) - allowed[rows, None, None]).clip(0)
    depth_costs = _DEPTH_COST * depths * body.leg / body.humanoid.limb_length(ARM)
    opening_costs = _OPENING_COST * freedoms.bends[rows, None, None] * _OPENINGS
    costs = depth_costs + _SWINGS[:, None] + opening_costs
    best_swings, best_openings = np.unravel_index(costs.reshape(len(rows), -1).argmin(axis=1), costs.shape[1:])
    return _SWINGS[best_swings], _OPENINGS[best_openings]


def _turned_by_each(offsets: Array, turns: Array, factors: Array) -> Array:
    """(R, K, N, 3) from (R, N, 3) offsets, turned by each of (K,) multiples of (R, 3) axes times angles."""
    matrices = rotations.to_matrix(rotations.from_vector(turns[:, None] * factors[:, None]))
    return np.asarray(offsets[:, None] @ matrices.swapaxes(2, 3))


def across_hips(volumes: Volumes, skinning: Array) -> Array:
    """(F, 3) to the body's left, along the floor. It is short while the body lies on its side."""
    hips = volumes.body.roles["hips"]
    return unit(skinning[:, hips, :3, :3] @ volumes.body.upright[hips] @ LEFT) * HORIZONTAL


def leg_overlap(volumes: Volumes, skinning: Array) -> Array:
    """(F,) how much further apart the legs must be, sideways. Legs that cross on purpose are let be.

    Each lower leg is four spheres, and each sphere is tested against those of the other leg.
    """
    left_centres, left_radii = _leg_spheres(volumes, skinning, "left")
    right_centres, right_radii = _leg_spheres(volumes, skinning, "right")
    offsets = left_centres[:, :, None] - right_centres[:, None]
    touching = left_radii[:, None] + right_radii
    sideways = dot(offsets, unit(across_hips(volumes, skinning))[:, None, None])
    needed = np.sqrt((touching**2 - dot(offsets, offsets) + sideways**2).clip(0))
    overlapping = fade(needed / touching, *_OVERLAP_FADE)
    uncrossed = fade(sideways / touching, *_UNCROSSED_FADE)
    return np.max((needed - sideways).clip(0) * overlapping * uncrossed, axis=(1, 2))


def _leg_spheres(volumes: Volumes, skinning: Array, side: str) -> tuple[Array, Array]:
    """(F, 4, 3) centres and (4,) radii: the middle of the shin, the ankle, the middle of the foot, and its ball."""
    body = volumes.body
    shin = side + "LowerLeg"
    foot = side + "Foot"
    knee = body.joint(skinning, shin)
    ankle = body.joint(skinning, foot)
    ball = ankle + skinning[:, body.roles[foot], :3, :3] @ (body.frames[foot] @ body.ball(side))
    centres = np.stack([(knee + ankle) / 2, ankle, (ankle + ball) / 2, ball], axis=1)
    return centres, np.array([volumes.radii[role] for role in (shin, foot, foot, foot)])
