"""Keep the two arms out of each other.

Each forearm and hand is a row of spheres. Where they intersect, they part in the direction in which the source's lie
apart, so that the arm which is above or in front stays so.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import envelope, fade, trend
from ...humanoid.roles import SIDES
from ...humanoid.volumes import Volumes
from .. import limbs

_FOREARM_PLACES = np.linspace(0, 1, 6)[:, None]
_RADII = np.array([1, 1, 1, 1, 0.9, 0.8, 0.6])
"""Of the spheres from the elbow to the wrist and in the palm, as shares of the forearm's."""
_NEAREST_RANGE = 0.02
"""Pairs of spheres within about this of the nearest share in the direction."""
_OVERLAP_FADE = (0, 0.3)
"""Of two spheres' depth in each other, over the sum of their radii."""
_OUTER_FADE = (-0.6, 0.6)
"""Of the cosine between the left arm's way out and the way from the chest. The inner arm has no room to give."""
_EASE_SECONDS = 0.1
_ROUNDS = 3
"""An elbow goes less far than its wrist, which leaves some of the depth to another round."""
_LEAST_PUSH = 2e-3


@dataclass(frozen=True)
class Crossing:
    """How the source's arms lie to each other."""

    apart: Array
    """(F, 3) unit vectors from the right arm to the left, where they are nearest."""
    depth: Array
    """(F,) in each other. The target may go as deep, since the clip's maker allowed it."""


def _spheres(volumes: Volumes, skinning: Array, side: str) -> Array:
    """(F, 7, 3) their centres."""
    elbow, wrist = (volumes.body.joint(skinning, side + part)[:, None] for part in ("LowerArm", "Hand"))
    palm = volumes.at(skinning, side + "Hand")[:, None]
    return np.concatenate([elbow + _FOREARM_PLACES * (wrist - elbow), palm], axis=1)


def _pairs(volumes: Volumes, skinning: Array) -> tuple[Array, Array]:
    """(F, P, 3) from each right sphere to each left one, and the (P,) distances at which they touch."""
    left, right = (_spheres(volumes, skinning, side) for side in SIDES)
    left_radii, right_radii = (_RADII * volumes.radii[side + "LowerArm"] for side in SIDES)
    offsets = left[:, :, None] - right[:, None]
    return offsets.reshape(len(skinning), -1, 3), (left_radii[:, None] + right_radii).ravel()


def depth(volumes: Volumes, skinning: Array) -> Array:
    """(F,) how far the arms are in each other."""
    offsets, touching = _pairs(volumes, skinning)
    return np.max(touching - length(offsets), axis=1).clip(0)


def find_crossing(volumes: Volumes, skinning: Array, times: Array) -> Crossing:
    """`volumes` and `skinning` are the source's."""
    offsets, _ = _pairs(volumes, skinning)
    distances = length(offsets)
    weights = np.exp((distances.min(axis=1, keepdims=True) - distances) / _NEAREST_RANGE)
    apart = unit((weights[..., None] * offsets).sum(axis=1))
    if len(times) > 1:
        apart = unit(trend(times, apart, _EASE_SECONDS))
    return Crossing(apart, depth(volumes, skinning) * volumes.body.skinned)


def part_arms(volumes: Volumes, skinning: Array, times: Array, source: Crossing) -> None:
    """Changes `skinning` in place."""
    body = volumes.body
    for _ in range(_ROUNDS):
        offsets, touching = _pairs(volumes, skinning)
        allowed = (touching - source.depth[:, None]).clip(0)
        along = dot(offsets, source.apart[:, None])
        needed = np.sqrt((allowed**2 - dot(offsets, offsets) + along**2).clip(0))
        overlapping = fade((allowed - length(offsets)) / touching, *_OVERLAP_FADE)
        push = np.max((needed - along) * (needed > 0), axis=1).clip(0) * overlapping.max(axis=1)
        if push.max() < _LEAST_PUSH:
            return
        push = envelope(times, push, _EASE_SECONDS)
        wrists = [body.joint(skinning, side + "Hand") for side in SIDES]
        outwards = unit(np.mean(wrists, axis=0) - volumes.at(skinning, "chest"))
        left_share = fade(dot(source.apart, outwards), *_OUTER_FADE)
        for side, wrist, share in zip(SIDES, wrists, (left_share, left_share - 1), strict=True):
            limbs.reach(body, skinning, side + "Hand", wrist + source.apart * (push * share)[:, None])
