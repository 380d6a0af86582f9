"""A plain person, on whose skeleton gestures become clips that any humanoid can take."""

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
from . import score
from .score import Poses, Stroke

FPS = 30.0
_TRUNK = {"hips": 0.96, "spine": 1.06, "chest": 1.19, "upperChest": 1.31, "neck": 1.49, "head": 1.59, "headEnd": 1.75}
_LEFT_SIDE = {
    "Shoulder": (0.03, 0, 1.43), "UpperArm": (0.18, 0, 1.43), "LowerArm": (0.46, 0, 1.43), "Hand": (0.72, 0, 1.43),
    "HandEnd": (0.81, 0, 1.43), "UpperLeg": (0.09, 0, 0.92), "LowerLeg": (0.1, -0.02, 0.5), "Foot": (0.1, 0.01, 0.08),
    "Toes": (0.11, -0.12, 0.02), "ToesEnd": (0.11, -0.18, 0.02),
}  # fmt: skip
_UPPER_ARM, _FOREARM = 0.28, 0.26
_TRUNK_SHARES = {"hips": 0.25, "spine": 0.55, "chest": 0.85, "upperChest": 1.0}
_CURL_DEGREES, _THUMB_DEGREES = (75, 170, 225), (15, 45, 80)


@cache
def puppet() -> Avatar:
    side_joints = {part: np.array(at, float) for part, at in _LEFT_SIDE.items()}
    for number, (finger, parts) in enumerate(FINGERS.items()):
        start, step = (
            ((0.81, 0.02 * number - 0.05, 1.43), (0.03, 0, 0))
            if number
            else ((0.745, -0.025, 1.42), (0.024, -0.024, 0))
        )
        side_joints |= {
            finger + part: start + index * np.array(step) for index, part in enumerate((*parts, "DistalEnd"))
        }
    joints = {role: height * UP for role, height in _TRUNK.items()}
    joints |= {
        side + part: at * (sign, 1, 1)
        for side, sign in zip(SIDES, (1, -1), strict=True)
        for part, at in side_joints.items()
    }
    skeleton = skeleton_of(joints)
    return Avatar("Gestures", skeleton, fps=FPS).with_components(HumanoidMap({name: name for name in skeleton.names}))


def times_for(seconds: float) -> Array:
    return np.arange(max(1, np.ceil(seconds * FPS - 1e-6)) + 1) / FPS


def starter(name: str) -> Avatar:
    """The puppet with one gesture as a clip, from rest to rest."""
    start, end = Stroke(name, 0).span
    times = times_for(end - start)
    return playing(score.performed([Stroke(name, -start)], times), name)


def moved_by_hand(rows: Array, name: str) -> Avatar:
    """From rows of a second, and the left and the right wrist as gestures.toml has them."""
    times = times_for(float(rows[-1, 0]))
    poses = score.performed([], times)
    for side, wrists in zip(SIDES, (rows[:, 1:4], rows[:, 4:7]), strict=True):
        hand = poses[side]
        hand[:, 0] = np.column_stack([np.interp(times, rows[:, 0], column) for column in wrists.T])
        raised = (hand[:, 0, 2:] + 0.9).clip(0, 1)
        hand[:, 1] = unit(hand[:, 0] - _elbows(hand[:, 0]) / (_UPPER_ARM + _FOREARM))
        hand[:, 2] += raised * ((0, 1, -0.3) - hand[:, 2])
    return playing(poses, name)


def playing(poses: Poses, name: str) -> Avatar:
    """The puppet with these poses as its one clip, a frame each."""
    avatar, count = puppet(), len(poses["head"])
    body = Body(require_humanoid(avatar))
    turns = {role: _turned(share * poses["trunk"]) for role, share in _TRUNK_SHARES.items()}
    chest = turns["upperChest"]
    turns |= {"neck": chest @ _turned(0.45 * poses["head"]), "head": chest @ _turned(poses["head"])}
    for side, sign in zip(SIDES, (1, -1), strict=True):
        turns |= {side + part: chest @ turn for part, turn in _arm(side, sign, poses[side]).items()}
        turns[side + "Shoulder"] = chest @ _about(-sign * BACK, poses["shoulders"])
        turns[side + "UpperLeg"] = np.tile(np.eye(3), (count, 1, 1))
    back = 0.002 * poses["trunk"][:, 1].clip(0)  # or a bow would topple it
    place = body.between_hips + np.column_stack([poses["hips"][:, 0], back, poses["hips"][:, 1] - 0.6 * back**2])
    skinning = body.skinning({body.roles[role]: turn for role, turn in turns.items()}, place)
    for foot in (side + "Foot" for side in SIDES):
        limbs.reach(body, skinning, foot, np.tile(body.humanoid.at(foot), (count, 1)))
    return replace(
        avatar, clips=(limbs.as_clip(Clip.still(name, np.arange(float(count)), len(avatar.skeleton)), body, skinning),)
    )


def _about(axis: Array, degrees: Array) -> Array:
    return rotations.to_matrix(rotations.from_vector(np.outer(np.radians(degrees), axis)))


def _turned(degrees: Array) -> Array:
    return _about(UP, degrees[:, 0]) @ _about(LEFT, degrees[:, 1]) @ _about(BACK, degrees[:, 2])


def _elbows(wrists: Array) -> Array:
    """(F, 3) in metres from the shoulder. An elbow hangs down, and a little out and back."""
    way, span = unit(wrists), length(wrists).clip(0.2, 0.995)[:, None] * (_UPPER_ARM + _FOREARM)
    along, pole = (span**2 + _UPPER_ARM**2 - _FOREARM**2) / (2 * span), np.array([0.55, -0.5, -0.7])
    return along * way + np.sqrt(_UPPER_ARM**2 - along**2) * unit(pole - dot(way, pole)[:, None] * way)


def _frames(own: tuple[Array, Array], first: Array, second: Array) -> Array:
    """(F, 3, 3) turns that take two axes of the T-pose to `first`, and as near to `second` as can be."""
    first = unit(first)
    second = unit(second - dot(first, second)[:, None] * first)
    return np.stack([first, second, np.cross(first, second)], axis=2) @ np.array([*own, np.cross(*own)])


def _arm(side: str, sign: int, hand: Array) -> dict[str, Array]:
    aim, elbows = aim_of(side), _elbows(hand[:, 0]) * (sign, -1, 1)
    wrists, fingers, palms = hand[:, :3].swapaxes(0, 1) * (sign, -1, 1)
    forearms = unit(wrists) * length(wrists).clip(0.2, 0.995)[:, None] * (_UPPER_ARM + _FOREARM) - elbows
    turns = {"UpperArm": _frames((aim, -BACK), elbows, forearms), "Hand": _frames((aim, -UP), fingers, palms)}
    turns["LowerArm"] = swung(turns["UpperArm"], aim, forearms)
    for number, (finger, parts) in enumerate(FINGERS.items()):
        axis, angles = (
            (sign * BACK, _CURL_DEGREES) if number else (unit(np.array([0.6, 0.4 * sign, 0.7 * sign])), _THUMB_DEGREES)
        )
        for part, degrees in zip(parts, angles, strict=True):
            turns[finger + part] = turns["Hand"] @ _about(axis, degrees * hand[:, 3, min(number, 2)])
    return turns
