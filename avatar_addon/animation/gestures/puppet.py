"""A plain person, on whose skeleton gestures become clips that any humanoid can take.

It stands in a T-pose on the origin and faces -Y. Lengths are in metres. Hands come in the terms of gestures.toml:
outwards, forwards and up, with the wrist in arm lengths from its shoulder.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, dot, length, unit
from ...humanoid.body import Body
from ...humanoid.recognition.recognise import require_humanoid
from ...humanoid.role_axes import BACK, LEFT, UP, aim_of, swung
from ...humanoid.roles import FINGERS, SIDES
from ...humanoid.skeletons import skeleton_of
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.humanoid_map import HumanoidMap
from .. import limbs
from . import fitting, score
from .score import CURLS, FINGERS_AIM, PALM, PITCH, ROLL, WRIST, YAW, Poses

FPS = 30.0
_SIGNS = {"left": 1, "right": -1}
"""Of X on each side."""

_TRUNK_HEIGHTS = {
    "hips": 0.96,
    "spine": 1.06,
    "chest": 1.19,
    "upperChest": 1.31,
    "neck": 1.49,
    "head": 1.59,
    "headEnd": 1.75,
}
_LEFT_JOINTS = {
    # left, back, up
    "Shoulder": (0.03, 0, 1.43),
    "UpperArm": (0.18, 0, 1.43),
    "LowerArm": (0.46, 0, 1.43),
    "Hand": (0.72, 0, 1.43),
    "HandEnd": (0.81, 0, 1.43),
    "UpperLeg": (0.09, 0, 0.92),
    "LowerLeg": (0.1, -0.02, 0.5),
    "Foot": (0.1, 0.01, 0.08),
    "Toes": (0.11, -0.12, 0.02),
    "ToesEnd": (0.11, -0.18, 0.02),
}
_THUMB_BASE = (0.745, -0.025, 1.42)
_THUMB_BONE = (0.024, -0.024, 0)
_FINGER_BONE = (0.03, 0, 0)
_KNUCKLE_SPACING = 0.02
_KNUCKLES_FRONT = -0.05
"""The Y at which the row of knuckles starts, one spacing before the index finger."""
_UPPER_ARM = 0.28
_FOREARM = 0.26
_ARM = _UPPER_ARM + _FOREARM

_TRUNK_SHARES = {"hips": 0.25, "spine": 0.55, "chest": 0.85, "upperChest": 1.0}
"""How much of the trunk's rotation is reached at each bone."""
_NECK_SHARE = 0.45
"""The same for the head's rotation."""
_HIPS_BACK_PER_DEGREE = 0.002
"""The hips go back as the trunk bends forwards, or a bow would topple the body."""
_HIPS_DROP = 0.6
"""Times the square of how far the hips go back: how far they sink, as on the arc of a straight leg."""
_WRIST_DISTANCES = (0.2, 0.995)
"""The least and the most from the shoulder, in arm lengths. An arm is never folded flat or quite straight."""
_ELBOW_POLE = np.array([0.55, -0.5, -0.7])
"""An elbow hangs down, and a little out and back."""
_FINGER_CURL_DEGREES = (75, 170, 225)
_THUMB_CURL_DEGREES = (15, 45, 80)
"""Each of the three bones' angle from the hand, when fully curled."""
_LEFT_THUMB_AXIS = np.array([0.6, 0.4, 0.7])
_CURL_COLUMNS = {"Thumb": 0, "Index": 1, "Middle": 2, "Ring": 2, "Little": 2}
_HANGING_WRIST = -0.9
"""The height from which a tracked hand starts to turn its palm to `_RAISED_PALM`, over one arm length."""
_RAISED_PALM = (0, 1, -0.3)


@cache
def puppet() -> Avatar:
    joints = {role: height * UP for role, height in _TRUNK_HEIGHTS.items()}
    left_joints = _left_joints()
    for side, sign in _SIGNS.items():
        joints |= {side + part: point * (sign, 1, 1) for part, point in left_joints.items()}
    skeleton = skeleton_of(joints)
    roles = HumanoidMap({name: name for name in skeleton.names})
    return Avatar("Gestures", skeleton, fps=FPS).with_components(roles)


def _left_joints() -> dict[str, Array]:
    """(3,) for each joint of the left side, by its role without the side."""
    joints = {part: np.array(point, float) for part, point in _LEFT_JOINTS.items()}
    knuckles_x, _, knuckles_z = _LEFT_JOINTS["HandEnd"]
    for number, (finger, parts) in enumerate(FINGERS.items()):
        if finger == "Thumb":
            base = np.array(_THUMB_BASE)
            bone = np.array(_THUMB_BONE)
        else:
            base = np.array([knuckles_x, _KNUCKLES_FRONT + _KNUCKLE_SPACING * number, knuckles_z])
            bone = np.array(_FINGER_BONE)
        for index, part in enumerate((*parts, "DistalEnd")):
            joints[finger + part] = base + index * bone
    return joints


def times_for(seconds: float) -> Array:
    """(F,) the seconds of the puppet's frames, from 0 to the first that is not before `seconds`. At least two."""
    last_frame = max(1, np.ceil(seconds * FPS - 1e-6))
    return np.arange(last_frame + 1) / FPS


@cache
def _own_build() -> fitting.Build:
    return fitting.build_of(puppet())


def fit(poses: Poses, avatar: Avatar) -> None:
    """Change the poses in place, so that they suit the humanoid that is to take them."""
    fitting.fit_hands(poses, fitting.build_of(avatar), _own_build())


def starter(name: str, suiting: Avatar | None = None) -> Avatar:
    """The puppet with one gesture as a clip, from rest to rest."""
    (stroke,) = score.repeated(name)
    _, end = stroke.span
    poses = score.performed([stroke], times_for(end))
    if suiting:
        fit(poses, suiting)
    return playing(poses, name)


def moved_by_hand(rows: Array, name: str) -> Avatar:
    """The puppet following tracked wrists. Each of the (N, 7) rows holds a second, the left wrist and the right."""
    seconds = rows[:, 0]
    times = times_for(float(seconds[-1]))
    poses = score.performed([], times)
    for side, tracked in zip(SIDES, (rows[:, 1:4], rows[:, 4:7]), strict=True):
        wrists = np.column_stack([np.interp(times, seconds, column) for column in tracked.T])
        raised = (wrists[:, 2:] - _HANGING_WRIST).clip(0, 1)
        hand = poses[side]
        hand[:, WRIST] = wrists
        hand[:, FINGERS_AIM] = unit(wrists - _elbows(wrists) / _ARM)  # in line with the forearm
        hand[:, PALM] += raised * (_RAISED_PALM - hand[:, PALM])
    return playing(poses, name)


def playing(poses: Poses, name: str) -> Avatar:
    """The puppet with these poses as its one clip, a frame each. Its feet stay where they are."""
    avatar = puppet()
    body = Body(require_humanoid(avatar))
    count = len(poses["head"])
    turns = {body.roles[role]: turn for role, turn in _turns(poses).items()}
    skinning = body.skinning(turns, body.between_hips + _hip_shifts(poses))
    for side in SIDES:
        foot = side + "Foot"
        limbs.reach(body, skinning, foot, np.tile(body.humanoid.at(foot), (count, 1)))
    still = Clip.still(name, np.arange(float(count)), len(avatar.skeleton))
    return replace(avatar, clips=(limbs.as_clip(still, body, skinning),))


def _turns(poses: Poses) -> dict[str, Array]:
    """(F, 3, 3) by role: the rotations from the T-pose, in the world."""
    turns = {role: _from_angles(share * poses["trunk"]) for role, share in _TRUNK_SHARES.items()}
    chest = turns["upperChest"]
    turns["neck"] = chest @ _from_angles(_NECK_SHARE * poses["head"])
    turns["head"] = chest @ _from_angles(poses["head"])
    for side, sign in _SIGNS.items():
        for part, turn in _arm_turns(side, poses[side]).items():
            turns[side + part] = chest @ turn
        turns[side + "Shoulder"] = chest @ _about(-sign * BACK, poses["shoulders"])
        turns[side + "UpperLeg"] = np.tile(np.eye(3), (len(chest), 1, 1))
    return turns


def _hip_shifts(poses: Poses) -> Array:
    """(F, 3) from where the hips rest."""
    left, up = poses["hips"].T
    back = _HIPS_BACK_PER_DEGREE * poses["trunk"][:, PITCH].clip(0)
    return np.column_stack([left, back, up - _HIPS_DROP * back**2])


def _about(axis: Array, degrees: Array) -> Array:
    """(F, 3, 3) rotations by (F,) degrees about a (3,) unit axis."""
    return rotations.to_matrix(rotations.from_vector(np.outer(np.radians(degrees), axis)))


def _from_angles(degrees: Array) -> Array:
    """(F, 3, 3) rotations from (F, 3) degrees of yaw, pitch and roll."""
    return _about(UP, degrees[:, YAW]) @ _about(LEFT, degrees[:, PITCH]) @ _about(BACK, degrees[:, ROLL])


def _reachable(wrists: Array) -> Array:
    """(F, 1) the arm lengths from the shoulder to which the arm follows (F, 3) wrists."""
    return length(wrists).clip(*_WRIST_DISTANCES)[:, None]


def _elbows(wrists: Array) -> Array:
    """(F, 3) in metres from the shoulder, for (F, 3) wrists in arm lengths. Both are outwards, forwards and up."""
    direction = unit(wrists)
    span = _reachable(wrists) * _ARM
    along = (span**2 + _UPPER_ARM**2 - _FOREARM**2) / (2 * span)
    outwards = unit(_ELBOW_POLE - dot(direction, _ELBOW_POLE)[:, None] * direction)
    return along * direction + np.sqrt(_UPPER_ARM**2 - along**2) * outwards


def _aiming(own_axes: tuple[Array, Array], first: Array, second: Array) -> Array:
    """(F, 3, 3) rotations that take two axes of the T-pose to (F, 3) `first`, and as near to `second` as can be."""
    first = unit(first)
    second = unit(second - dot(first, second)[:, None] * first)
    wanted = np.stack([first, second, np.cross(first, second)], axis=2)
    return wanted @ np.array([*own_axes, np.cross(*own_axes)])


def _arm_turns(side: str, hand: Array) -> dict[str, Array]:
    """(F, 3, 3) rotations against the chest for the arm and its fingers, from the (F, 4, 3) channel of one hand."""
    sign = _SIGNS[side]
    to_world = (sign, -1, 1)
    aim = aim_of(side)
    elbows = _elbows(hand[:, WRIST]) * to_world
    wrists = hand[:, WRIST] * to_world
    forearms = unit(wrists) * _reachable(wrists) * _ARM - elbows
    upper_arm = _aiming((aim, -BACK), elbows, forearms)
    palm = _aiming((aim, -UP), hand[:, FINGERS_AIM] * to_world, hand[:, PALM] * to_world)
    turns = {"UpperArm": upper_arm, "LowerArm": swung(upper_arm, aim, forearms), "Hand": palm}
    for finger, parts in FINGERS.items():
        if finger == "Thumb":
            axis = unit(_LEFT_THUMB_AXIS * (1, sign, sign))
            full_degrees = _THUMB_CURL_DEGREES
        else:
            axis = sign * BACK
            full_degrees = _FINGER_CURL_DEGREES
        curls = hand[:, CURLS, _CURL_COLUMNS[finger]]
        for part, degrees in zip(parts, full_degrees, strict=True):
            turns[finger + part] = palm @ _about(axis, degrees * curls)
    return turns
