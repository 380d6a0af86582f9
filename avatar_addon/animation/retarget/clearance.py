"""Keep limbs out of the trunk, the head and each other. Matrices lead into the space of a `Motion`.

An arm can give way in two ways only: by swinging out towards the side, and by opening its elbow. More of either
is hardly ever worse, so the least that clears each frame can be smoothed over time without falling back inside.
"""

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import envelope, fade
from ...humanoid.role_axes import LEFT, UP, aim_of
from ...humanoid.roles import ARM, SIDES
from ...humanoid.volumes import Volumes
from .. import limbs

_SWINGS = np.radians([0, 2, 4.5, 7.5, 11, 16, 22, 29, 37, 46, 57, 70, 85])
_OPENINGS = np.array([0, 0.4, 0.8])
_SKIN_SHARE = 0.6  # of an arm's radius; flesh and cloth give
_DEPTH_COST, _OPENING_COST = 25.0, 0.8  # for a depth of the arm's length, and for a radian, against a radian of swing
_A_POSE = np.radians(35)  # from hanging
_JUDGED_RATE, _EASE_SECONDS = 20, 0.12


def _arm_points(volumes: Volumes, skinning: Array, side: str) -> tuple[Array, Array]:
    """(F, 3) the shoulder, and (F, 4, 3) the elbow, the middle of the forearm, the wrist and the palm."""
    top, elbow, wrist = (volumes.body.joint(skinning, side + part) for part in ARM)
    return top, np.stack([elbow, (elbow + wrist) / 2, wrist, volumes.at(skinning, side + "Hand")], axis=1)


def _depth(volumes: Volumes, skinning: Array, points: Array, side: str) -> Array:
    """(F, ...) of the deepest of (F, ..., 4, 3) points, the first of which is the elbow."""
    distances = np.min([hull.distance(hull.local(skinning, points)) for hull in volumes.hulls.values()], axis=0)
    room = np.full(4, _SKIN_SHARE * volumes.radii[side + "LowerArm"])
    room[0] = min(room[0], _elbow_room(volumes, side))
    return np.max(room - distances / volumes.body.leg, axis=-1).clip(0)


def _elbow_room(volumes: Volumes, side: str) -> float:
    """How far outside the body an elbow is in a low A-pose. A short upper arm on a broad trunk may never be clear."""
    body = volumes.body
    top, elbow = (body.skeleton.heads[body.roles[side + part]] for part in ARM[:2])
    way = body.upright[body.spine[0][-1]] @ (np.sin(_A_POSE) * aim_of(side) - np.cos(_A_POSE) * UP)
    return min(float(hull.distance(top + way * length(elbow - top))) for hull in volumes.hulls.values()) / body.leg


def arm_depth(volumes: Volumes, skinning: Array, side: str) -> Array:
    """(F,) how far an arm is inside the body."""
    return _depth(volumes, skinning, _arm_points(volumes, skinning, side)[1], side)


def clear_arm(volumes: Volumes, skinning: Array, times: Array, side: str, allowed: Array) -> None:
    body, depths = volumes.body, arm_depth(volumes, skinning, side) - allowed
    if not len(inside := np.flatnonzero(depths > 1e-3)):
        return
    order = np.lexsort((-depths[inside], (times[inside] * _JUDGED_RATE).astype(int)))
    rows = inside[order][np.unique((times[inside][order] * _JUDGED_RATE).astype(int), return_index=True)[1]]
    top, points = _arm_points(volumes, skinning, side)
    chest = body.spine[0][-1]
    aside = unit(skinning[:, chest, :3, :3] @ body.upright[chest] @ aim_of(side))
    axis: Array = np.cross(unit(points[:, 0] - top) + unit(points[:, 1] - top), aside)
    axis = axis / np.maximum(length(axis), 0.4)[:, None]  # an arm that already points aside has nowhere to go
    bend = np.arccos(dot(unit(points[:, 0] - top), unit(points[:, 2] - points[:, 0])).clip(-1, 1))
    opening = -limbs.hinge(body, skinning, side + "Hand") * bend[:, None]

    def turned(vectors: Array, amounts: Array, spokes: Array) -> Array:
        matrices = rotations.to_matrix(rotations.from_vector(vectors[rows, None] * amounts[:, None]))
        return np.asarray(spokes.reshape(len(rows), 1, -1, 3) @ matrices.swapaxes(2, 3))

    opened = turned(opening, _OPENINGS, (points - points[:, :1])[rows]) + (points[:, 0] - top)[rows, None, None]
    options = turned(axis, _SWINGS, opened).reshape(len(rows), len(_SWINGS), len(_OPENINGS), -1, 3)
    left = (
        _depth(volumes, skinning[rows], options + top[rows, None, None, None], side) - allowed[rows, None, None]
    ).clip(0)
    costs = (
        _DEPTH_COST * left * body.leg / body.humanoid.limb_length(ARM)
        + _SWINGS[:, None]
        + _OPENING_COST * bend[rows, None, None] * _OPENINGS
    )
    swings, openings = np.zeros((2, len(times)))
    best = np.unravel_index(costs.reshape(len(rows), -1).argmin(axis=1), costs.shape[1:])
    swings[rows], openings[rows] = _SWINGS[best[0]], _OPENINGS[best[1]]
    swings, openings = (envelope(times, each, _EASE_SECONDS)[:, None] for each in (swings, openings))
    limbs.turn_about(skinning, body.carried_by(side + "LowerArm"), points[:, 0], opening * openings)
    limbs.turn_about(skinning, body.carried_by(side + "UpperArm"), top, axis * swings)


def across_hips(volumes: Volumes, skinning: Array) -> Array:
    """(F, 3) to the body's left, along the floor. It is short while the body lies on its side."""
    hips = volumes.body.roles["hips"]
    return unit(skinning[:, hips, :3, :3] @ volumes.body.upright[hips] @ LEFT) * (1, 1, 0)


def leg_overlap(volumes: Volumes, skinning: Array) -> Array:
    """(F,) how much further apart the legs must be, sideways. Legs that cross on purpose are let be."""
    body, balls, radii = volumes.body, [], []
    for side in SIDES:
        knee, ankle, foot = (
            body.joint(skinning, side + "LowerLeg"),
            body.joint(skinning, side + "Foot"),
            body.roles[side + "Foot"],
        )
        ball = ankle + skinning[:, foot, :3, :3] @ (body.frames[side + "Foot"] @ body.ball(side))
        balls.append(np.stack([(knee + ankle) / 2, ankle, (ankle + ball) / 2, ball], axis=1))
        radii.append(np.array([volumes.radii[side + "LowerLeg"], *[volumes.radii[side + "Foot"]] * 3]))
    gaps, room = balls[0][:, :, None] - balls[1][:, None], radii[0][:, None] + radii[1]
    sideways = dot(gaps, unit(across_hips(volumes, skinning))[:, None, None])
    needed = np.sqrt((room**2 - dot(gaps, gaps) + sideways**2).clip(0))
    return np.max(
        (needed - sideways).clip(0) * fade(needed / room, 0, 0.4) * fade(sideways / room, -0.8, -0.2), axis=(1, 2)
    )
