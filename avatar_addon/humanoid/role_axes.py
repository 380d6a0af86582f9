"""Give each role a frame that does not depend on the rig's bone axes or rest pose.

Every frame is the identity for a body in a T-pose that faces -Y, with its palms down and its feet flat.
"""

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, dot, length, unit
from ..geometry.signals import fade
from .recognition.recognise import Humanoid
from .roles import ARM, FINGERS, LEG, SIDES

LEFT, BACK, UP = np.eye(3)


def aim_of(role: str) -> Array:
    """Where a limb or a finger points in the T-pose."""
    return -UP if "Leg" in role else LEFT if role.startswith("left") else -LEFT


def bend_of(role: str) -> Array:
    """Where an elbow or a knee takes the part below it."""
    return BACK if "Leg" in role else -BACK


def swung(frames: Array, aim: Array, directions: Array) -> Array:
    """Turned the shortest way, until their own axis `aim` has these directions."""
    return rotations.to_matrix(rotations.between(frames @ aim, directions)) @ frames


def rolled(frames: Array, aim: Array, angles: Array | float) -> Array:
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
    return roll, fade(bend, 12, 30) * fade(bend, 175, 160) * fade(np.degrees(np.abs(roll)), 85, 55)


def stance_frames(humanoid: Humanoid, centres: Array) -> dict[str, Array]:
    """(3, 3) for each role, in the body's axes. `centres` (B, 3) are the middles of the bones' skin at rest."""
    at = {role: humanoid.at(role) @ humanoid.axes for role in humanoid.roles}
    middles = rotations.transform(humanoid.stance, centres) @ humanoid.axes
    frames = dict.fromkeys(humanoid.roles, np.eye(3))
    for side in SIDES:
        for parts in (ARM, LEG):
            upper, lower, end = (side + part for part in parts)
            aim = aim_of(upper)
            frame = swung(np.eye(3), aim, at[lower] - at[upper])
            roll, trust = hinge_roll(frame, upper, at[end] - at[lower])
            frames[upper] = rolled(frame, aim, roll * trust)
            frames[lower] = swung(frames[upper], aim, at[end] - at[lower])
        frames[side + "Hand"] = _hand(side, at, frames[side + "LowerArm"])
        for finger, joints in FINGERS.items():
            chain, frame = (
                [side + finger + part for part in joints if side + finger + part in at],
                frames[side + "Hand"],
            )
            for role, following in zip(chain, [*chain[1:], None], strict=False):
                way = unit((at[following] if following else middles[humanoid.roles[role]]) - at[role])
                sound = way.any() and (following or way @ frame @ aim_of(role) > 0.5)
                frames[role] = frame = swung(frame, aim_of(role), way) if sound else frame
        if side + "Toes" in at:
            ahead = (at[side + "Toes"] - at[side + "Foot"]) * (1 - UP)
            clear = length(ahead) > 0.06 * humanoid.limb_length(LEG) and unit(ahead) @ -BACK > 0.6
            frames[side + "Foot"] = frames[side + "Toes"] = swung(np.eye(3), -BACK, ahead) if clear else np.eye(3)
    return frames


def _hand(side: str, at: dict[str, Array], forearm: Array) -> Array:
    """The knuckles tell its direction and the palm's plane. A hand without them continues the forearm."""
    aim = aim_of(side)
    knuckles = [at[role] for finger in list(FINGERS)[1:] if (role := side + finger + "Proximal") in at]
    if len(knuckles) < 2:
        return forearm
    frame = swung(forearm, aim, np.mean(knuckles, axis=0) - at[side + "Hand"])
    return rolled(frame, aim, roll_towards(frame, aim, BACK, knuckles[-1] - knuckles[0]))
