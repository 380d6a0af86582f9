"""Keep a gesture's hands out of a face that is large for its arms.

Retargeting keeps a hand out of the head, but not out of the way of someone who looks at it. So before that, a hand that
would hide such a face is moved: outwards if it is beside the body, and down if it is before the chest. A usual body
keeps the gestures as they are, since some are meant to touch its head.

Lengths are in arm lengths from the shoulder, as in gestures.toml.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, length, unit
from ...geometry.signals import fade
from ...humanoid.body import Body
from ...humanoid.completing import completed
from ...humanoid.loose_parts import held_bones
from ...humanoid.recognition.recognise import require_humanoid
from ...humanoid.roles import ARM, SIDES
from ...humanoid.volumes import Volumes
from ...model.avatar import Avatar
from .score import FINGERS_AIM, WRIST, Poses

_OUT, _FORWARDS, _UP = range(3)
_HAND_LENGTHS = (0.33, 0.7)
"""That of a usual hand, and the most. What reaches further is a thing that the hand holds."""
_HAND_HALF_WIDTH = 0.35
"""With the fingers spread, as a share of its length."""
_LOWEST_CHIN = 0.08
"""Below the head's joint. What hangs lower from a head is hair."""
_SLANT = 0.35
"""The tangent of the angle from the front at which a face is usually seen. A hand far ahead of it hides more."""
_CHIN_FADE = 0.15
"""A hand that rises starts to give way so far below the chin."""
_MARGIN = 0.12
_LARGE_HEAD_FADE = (0.15, 0.35)
"""Of how much further out than the puppet's the side of a head is."""
_BEFORE_CHEST_FADE = (0.05, -0.15)
"""Of how far outwards the wrist is."""
_LONGEST_REACH = 0.97
_WIDEST_REACH = 0.88


@dataclass(frozen=True)
class Build:
    cheek: float
    """How far outwards the side of the head is. On most people it is negative."""
    chin: float
    """How far up the bottom of the head is."""
    hand_length: float


def build_of(avatar: Avatar) -> Build:
    body = Body(require_humanoid(completed(avatar)))
    volumes = Volumes(body)
    head = volumes.hulls["head"]
    arm = body.humanoid.limb_length(ARM)
    half_width, _, half_height = length(head.axes.T)
    left, right = (body.skeleton.heads[body.roles[side + "UpperArm"]] for side in SIDES)
    heads_joint = body.skeleton.heads[body.roles["head"]]
    middle, joint = (np.array([head.centre, heads_joint]) - (left + right) / 2) @ unit(head.axes[:, _UP]) / arm
    wrist = body.roles["rightHand"]
    is_hand = np.isin(np.arange(len(body.skeleton)), body.carried_by("rightHand")) & ~held_bones(body)
    hand_length = length(volumes.outline.on(is_hand).points - body.skeleton.heads[wrist]).max(initial=0)
    return Build(
        cheek=float(half_width - length(left - right) / 2) / arm,
        chin=float(max(middle - half_height / arm, joint - _LOWEST_CHIN)),
        hand_length=float(np.clip(hand_length / arm, *_HAND_LENGTHS)),
    )


def fit_hands(poses: Poses, build: Build, usual: Build) -> None:
    """Move the wrists of poses that were made for the `usual` build, in place."""
    largeness = fade(build.cheek - usual.cheek, *_LARGE_HEAD_FADE)
    for side in SIDES:
        hand = poses[side]
        outwards, downwards = largeness * _ways_out(hand, build)
        wrists = hand[:, WRIST]
        reach = np.maximum(length(wrists), _LONGEST_REACH)
        before_chest = fade(wrists[:, _OUT], *_BEFORE_CHEST_FADE)
        widest = np.maximum(wrists[:, _OUT], _WIDEST_REACH)
        wrists[:, _OUT] = np.minimum(wrists[:, _OUT] + (1 - before_chest) * outwards, widest)
        wrists[:, _UP] -= before_chest * downwards

        # An arm that is stretched already can only go further out by going less far up and forwards.
        left_over = np.sqrt((reach**2 - wrists[:, _OUT] ** 2).clip(0))
        wrists[:, _FORWARDS:] *= np.minimum(left_over / length(wrists[:, _FORWARDS:]).clip(1e-9), 1)[:, None]


def _ways_out(hand: Array, build: Build) -> Array:
    """(2, F) how far an (F, 4, 3) hand must go outwards, or else down, to be clear of the face."""
    wrists = hand[:, WRIST]
    aims = unit(hand[:, FINGERS_AIM])
    ends = np.array([wrists, wrists + build.hand_length * aims])
    # Fingers that point at the head, as in a salute, may come up to it.
    room = (_HAND_HALF_WIDTH * build.hand_length + _MARGIN) * (1 + aims[:, _OUT].clip(max=0)) ** 2
    clear_side = build.cheek + room + _SLANT * ends[..., _FORWARDS].clip(0)
    above_chin = ends[..., _UP] - build.chin
    outwards = (clear_side - ends[..., _OUT]).clip(0) * fade(above_chin, -_CHIN_FADE, 0)
    return np.array([outwards.max(axis=0), above_chin.clip(0).max(axis=0)])
