"""Share a hand's twist along its arm, so that no forearm is wrung.

Blended skin shrinks by the cosine of half the twist between two bones, so that twist is limited. What elbow, twist
bones and wrist cannot take together, the hand gives up. A joint that no skin runs across takes all of it. Every bone
rolls about the forearm's own line, so no joint moves.
"""

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...humanoid.body import Body
from ...humanoid.role_axes import aim_of, swung, twist_between
from ...humanoid.roles import SIDES, is_finger
from .. import limbs
from .motion import Motion

_EASY_TWIST = np.radians(45)
"""What an elbow or a wrist takes before its skin pinches."""
_MOST_TWIST = np.radians(60)
"""Between two bones. The skin there keeps 87% of its width."""
_MOST_HAND_TWIST = np.radians(150)
"""From a T-pose. Beyond it, a twist is near to changing its sign."""
_MOST_STIFF_BEND = np.radians(20)
"""Of a hand that is one piece with its forearm."""


def unwring(body: Body, skinning: Array, motion: Motion) -> None:
    """Changes `skinning` in place."""
    for side in SIDES:
        _unwring_arm(body, skinning, motion, side)
        if _is_one_piece(body, side):
            _stiffen_wrist(body, skinning, side)


def _stiffen_wrist(body: Body, skinning: Array, side: str) -> None:
    forearm, hand = (body.leg * skinning[:, body.roles[side + part], :3, :3] for part in ("LowerArm", "Hand"))
    to_rest = rotations.to_vector(rotations.from_matrix(forearm @ hand.swapaxes(1, 2)))
    excess = (length(to_rest) - _MOST_STIFF_BEND).clip(0)
    wrist = body.joint(skinning, side + "Hand")
    limbs.turn_about(skinning, body.carried_by(side + "Hand"), wrist, unit(to_rest) * excess[:, None])


def _is_one_piece(body: Body, side: str) -> bool:
    """Whether it has no wrist: the forearm is a part of its own, and the fingers hang from that."""
    hand = body.roles[side + "Hand"]
    fingers = [bone for role, bone in body.roles.items() if is_finger(role) and role.startswith(side)]
    passes_the_hand = any(hand not in body.skeleton.ancestors(finger) for finger in fingers)
    return passes_the_hand and side + "LowerArm" in body.free_joints and side + "Hand" not in body.free_joints


def _unwring_arm(body: Body, skinning: Array, motion: Motion, side: str) -> None:
    aim = aim_of(side)
    forearm = side + "LowerArm"
    hand = side + "Hand"

    def frames(bone: int, role: str) -> Array:
        return np.asarray(body.leg * skinning[:, bone, :3, :3] @ body.frames[role])

    along = unit(frames(body.roles[forearm], forearm) @ aim)
    untwisted = swung(frames(body.roles[side + "UpperArm"], side + "UpperArm"), aim, along)

    def twist_of(bone: int, role: str) -> Array:
        return twist_between(untwisted, frames(bone, role), aim)

    def roll(bone: int, bones: Array, angles: Array) -> None:
        pivots = rotations.transform(skinning[:, bone], body.skeleton.heads[bone])
        limbs.turn_about(skinning, bones, pivots, along * angles[:, None])

    # The skin is untwisted as it was modelled, which need not be with the palms down.
    at_rest = twist_between(body.frames[forearm], body.frames[hand], aim)
    hand_twist = twist_of(body.roles[hand], hand)
    twist = _without_flips(motion.times, hand_twist) - at_rest
    if body.free_joints.isdisjoint({forearm, hand}):
        twist = twist.clip(-2 * _MOST_TWIST, 2 * _MOST_TWIST)
    hand_bones = body.carried_by(hand)
    roll(body.roles[hand], hand_bones, twist + at_rest - hand_twist)

    elbow_twist = twist_of(body.roles[forearm], forearm) if motion.authored else twist / 2
    for bone, share in _shares(body, side, twist, elbow_twist).items():
        roll(bone, np.setdiff1d(body.carried_from(bone), hand_bones), share - twist_of(bone, forearm))


def _without_flips(times: Array, twists: Array) -> Array:
    """(F,) radians within the most. Where they pass half a turn, they go back the long way in the same time."""
    is_within = np.abs(twists) <= _MOST_HAND_TWIST
    is_kept = is_within | np.append(is_within[1:], True) | np.append(True, is_within[:-1])
    return np.interp(times, times[is_kept], twists[is_kept].clip(-_MOST_HAND_TWIST, _MOST_HAND_TWIST))


def _shares(body: Body, side: str, twist: Array, elbow_twist: Array) -> dict[int, Array]:
    """The (F,) radians of the forearm and of its twist bones, parents first, of the hand's (F,) `twist`.

    Without twist bones, the elbow keeps as near to the (F,) `elbow_twist` as is easy on both joints.
    """
    forearm = body.roles[side + "LowerArm"]
    twisters = body.twisters(side)
    is_elbow_free = side + "LowerArm" in body.free_joints
    is_wrist_free = side + "Hand" in body.free_joints
    if is_elbow_free and not is_wrist_free:
        return dict.fromkeys([forearm, *twisters], twist)
    if twisters:
        widest_gap = np.diff([0, *sorted(twisters.values()), 1]).max()
        spread = twist.clip(-_MOST_TWIST / widest_gap, _MOST_TWIST / widest_gap)
        return {bone: twist - spread + share * spread for bone, share in ({forearm: 0.0} | twisters).items()}
    if is_wrist_free and not is_elbow_free:
        return {forearm: elbow_twist.clip(-_EASY_TWIST, _EASY_TWIST)}
    most = np.maximum(np.abs(twist) / 2, _EASY_TWIST)
    return {forearm: elbow_twist.clip(twist - most, twist + most).clip(-most, most)}
