"""Give each role a frame that does not depend on the rig's bone axes or rest pose.

Every frame is the identity for a body in a T-pose that faces -Y, with its palms down and its feet flat.
Frames are (..., 3, 3), directions (..., 3), and angles radians. An `aim` is a (3,) axis of the frames themselves.
"""

from itertools import zip_longest

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, dot, length, unit
from ..geometry.signals import fade
from .recognition.recognise import Humanoid
from .roles import ARM, FINGERS, LEG, SIDES

LEFT, BACK, UP = np.eye(3)

# The degrees at which a hinge's plane is not trusted, and at which it is fully.
_STRAIGHT_FADE = (12, 30)
_FOLDED_FADE = (175, 160)
_ROLL_FADE = (85, 55)

_LEAST_FINGERTIP_COSINE = 0.5  # between a last finger bone's skin and the bone before
_LEAST_FOOT_LENGTH = 0.06  # in leg lengths
_LEAST_FOOT_COSINE = 0.6  # with straight ahead


def aim_of(role: str) -> Array:
    """Where a limb or a finger points in the T-pose."""
    if "Leg" in role:
        return -UP
    return LEFT if role.startswith("left") else -LEFT


def bend_of(role: str) -> Array:
    """Where an elbow or a knee takes the part below it."""
    return BACK if "Leg" in role and "Front" not in role else -BACK


def swung(frames: Array, aim: Array, directions: Array) -> Array:
    """Turned the shortest way, until their own axis `aim` has these directions."""
    return rotations.to_matrix(rotations.between(frames @ aim, directions)) @ frames


def rolled(frames: Array, aim: Array, angles: Array | float) -> Array:
    """Turned about their own axis `aim`."""
    return frames @ rotations.to_matrix(rotations.from_vector(np.multiply.outer(angles, aim)))


def roll_towards(frames: Array, aim: Array, axis: Array, directions: Array) -> Array:
    """The angles about `aim` that turn the frames' axis `axis` towards these directions."""
    return np.arctan2(dot(frames @ np.cross(aim, axis), directions), dot(frames @ axis, directions))


def twist_between(above: Array, below: Array, aim: Array) -> Array:
    """The part of the turn from one frame to another that is about `aim`, from -pi to pi."""
    turn = rotations.from_matrix(above.swapaxes(-1, -2) @ below)
    return 2 * np.arctan2(turn[..., 1:] @ aim, turn[..., 0])


def hinge_roll(upper: Array, role: str, lower_directions: Array) -> tuple[Array, Array]:
    """The roll that puts a limb's bend in its hinge's plane, and how far to trust it: not when nearly straight."""
    aim = aim_of(role)
    roll = roll_towards(upper, aim, bend_of(role), lower_directions)
    bend = np.degrees(np.arccos(np.clip(dot(upper @ aim, unit(lower_directions)), -1, 1)))
    bentness = fade(bend, *_STRAIGHT_FADE) * fade(bend, *_FOLDED_FADE)
    return roll, bentness * fade(np.degrees(np.abs(roll)), *_ROLL_FADE)


def stance_frames(humanoid: Humanoid, centres: Array) -> dict[str, Array]:
    """(3, 3) for each role, in the body's axes. `centres` (B, 3) are the middles of the bones' skin at rest."""
    joints = {role: humanoid.at(role) @ humanoid.axes for role in humanoid.roles}
    posed_centres = rotations.transform(humanoid.stance, centres) @ humanoid.axes
    skin_centres = {role: posed_centres[bone] for role, bone in humanoid.roles.items()}
    frames = dict.fromkeys(humanoid.roles, np.eye(3))
    for side in SIDES:
        for parts in (ARM, LEG):
            frames |= _limb_frames([side + part for part in parts], joints)
        hand = _hand_frame(side, joints, frames[side + "LowerArm"])
        frames[side + "Hand"] = hand
        for finger, finger_parts in FINGERS.items():
            roles = [side + finger + part for part in finger_parts]
            frames |= _finger_frames([role for role in roles if role in joints], joints, skin_centres, hand)
        if side + "Toes" in joints:
            foot = _foot_frame(joints[side + "Toes"] - joints[side + "Foot"], humanoid.limb_length(LEG))
            frames[side + "Foot"] = foot
            frames[side + "Toes"] = foot
    return frames


def _limb_frames(roles: list[str], joints: dict[str, Array]) -> dict[str, Array]:
    """Of its upper and its lower bone."""
    upper, lower, end = roles
    aim = aim_of(upper)
    along_lower = joints[end] - joints[lower]
    frame = swung(np.eye(3), aim, joints[lower] - joints[upper])
    roll, trust = hinge_roll(frame, upper, along_lower)
    frame = rolled(frame, aim, roll * trust)
    return {upper: frame, lower: swung(frame, aim, along_lower)}


def _hand_frame(side: str, joints: dict[str, Array], forearm: Array) -> Array:
    """The knuckles tell its direction and the palm's plane. A hand without them continues the forearm."""
    aim = aim_of(side)
    roles = [side + finger + "Proximal" for finger in FINGERS if finger != "Thumb"]
    knuckles = [joints[role] for role in roles if role in joints]
    if len(knuckles) < 2:
        return forearm
    frame = swung(forearm, aim, np.mean(knuckles, axis=0) - joints[side + "Hand"])
    return rolled(frame, aim, roll_towards(frame, aim, BACK, knuckles[-1] - knuckles[0]))


def _finger_frames(
    roles: list[str], joints: dict[str, Array], skin_centres: dict[str, Array], hand: Array
) -> dict[str, Array]:
    """Each bone points at the next. The last points at its skin, unless that lies far off the finger's line."""
    frames = {}
    frame = hand
    for role, following in zip_longest(roles, roles[1:]):
        target = joints[following] if following else skin_centres[role]
        direction = unit(target - joints[role])
        is_sound = following or direction @ frame @ aim_of(role) > _LEAST_FINGERTIP_COSINE
        if direction.any() and is_sound:
            frame = swung(frame, aim_of(role), direction)
        frames[role] = frame
    return frames


def _foot_frame(to_toes: Array, leg_length: float) -> Array:
    """Level, and turned towards the toes where they lie clearly ahead."""
    ahead = to_toes * (1 - UP)
    is_clear = length(ahead) > _LEAST_FOOT_LENGTH * leg_length and unit(ahead) @ -BACK > _LEAST_FOOT_COSINE
    return swung(np.eye(3), -BACK, ahead) if is_clear else np.eye(3)
