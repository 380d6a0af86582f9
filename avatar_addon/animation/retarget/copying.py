"""Pose the target from a `Motion`: each part points as the source's does, and the legs then reach for the feet.

`frames` are the (F, 3, 3) frames of roles, as a `Motion` has them. `turns` are (F, 3, 3) rotations of bones from rest,
in the world, as `Body.skinning` takes them.
"""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array, length
from ...geometry.signals import envelope
from ...humanoid.body import Body
from ...humanoid.role_axes import UP, swung
from ...humanoid.roles import FINGERS, SIDES, TRUNK
from ...humanoid.volumes import Volumes
from ..floor import as_complex
from . import clearance, footing
from .motion import Motion, ankle_height_of
from .touches import Touches

_FINGER_ORDER = [finger for finger in FINGERS if finger != "Thumb"]
_LONG_HIPS = 0.4
"""A hips bone that spans more than this share of the trunk leans with the source's spine too."""
_WIDEN_SECONDS = 0.3


def copied_pose(motion: Motion, volumes: Volumes, touches: Touches | None) -> Array:
    """(F, B, 4, 4) skinning matrices into the world, with the source's directions and with the feet placed.

    With `touches`, legs that are thicker than the source's step wider.
    """
    body = volumes.body

    def turn_for(role: str, role_frames: Array) -> Array:
        return body.clip_axes @ role_frames @ body.frames[role].T

    frames = _role_frames(motion, body)
    turns = {body.roles[role]: turn_for(role, role_frames) for role, role_frames in frames.items()}
    turns |= _trunk_turns(motion, body)

    # Higher ankles raise a body that stands, and not one that lies on the floor.
    standing = motion.hips[:, 2].clip(0, 1)
    hips = motion.hips + np.outer(standing, UP) * (ankle_height_of(body) - motion.ankle_height)
    copied = body.to_floor @ _skinning(body, turns, hips)
    legs = {side: footing.leg_of(body, side, copied) for side in SIDES}
    apart = _widening(motion, volumes, touches, copied) if touches else np.zeros(len(hips))
    shift, goals = footing.place_feet(motion, legs, apart)

    def reaching() -> Array:
        for side, leg in legs.items():
            thigh = side + "UpperLeg"
            shin = side + "LowerLeg"
            upper, lower = footing.reaching_frames(motion.times, leg, frames[thigh], frames[shin], goals[side] - shift)
            turns[body.roles[thigh]] = turn_for(thigh, upper)
            turns[body.roles[shin]] = turn_for(shin, lower)
        return _skinning(body, turns, hips + shift)

    reached = body.to_floor @ reaching()
    for side in SIDES:
        goals[side] += footing.leftover_shift(motion, side, footing.leg_of(body, side, reached))
    return reaching()


def _skinning(body: Body, turns: dict[int, Array], hips: Array) -> Array:
    """(F, B, 4, 4) into the world, with the (F, 3) hips given in floor space."""
    return body.skinning(turns, (hips * body.leg + body.origin) @ body.clip_axes.T)


def _role_frames(motion: Motion, body: Body) -> dict[str, Array]:
    """For each of the target's roles outside the trunk that the motion has frames for."""
    frames = {role: _source_frames(role, motion) for role in body.roles if role not in TRUNK}
    for side in SIDES:
        foot_size = float(length(body.ball(side))) / body.leg
        frames.update(footing.calmed_feet(motion, side, foot_size))
    return {role: found for role, found in frames.items() if found is not None and role in body.roles}


def _source_frames(role: str, motion: Motion) -> Array | None:
    """A shoulder that the source lacks goes with the chest, and a finger with its nearest neighbour."""
    if role in motion.frames:
        return motion.frames[role]
    if role.endswith("Shoulder"):
        return motion.spine.at_top()
    finger = next((finger for finger in _FINGER_ORDER if finger in role), None)
    if not finger:
        return None
    place = _FINGER_ORDER.index(finger)
    for neighbour in sorted(_FINGER_ORDER, key=lambda other: abs(_FINGER_ORDER.index(other) - place)):
        stand_in = role.replace(finger, neighbour)
        if stand_in in motion.frames:
            return motion.frames[stand_in]
    return None


def _trunk_turns(motion: Motion, body: Body) -> dict[int, Array]:
    """By bone. A spine bone leans as the source's spine does at its middle, and is twisted as at its end."""
    bones, ends = body.spine
    twisting = motion.spine
    leaning = replace(twisting, places=_middles(twisting.places))
    frames = {}
    for bone, middle, end in zip(bones, _middles(ends), ends, strict=True):
        frames[bone] = swung(twisting.at(end), UP, leaning.at(middle) @ UP)

    hips = bones[0]
    hips_place = (leaning.places[0] + ends[0] / 2) / 2 if ends[0] > _LONG_HIPS else 0
    frames[hips] = leaning.at(hips_place)
    neck_bones, neck_places = body.neck
    for bone, place in zip(neck_bones[1:], neck_places[1:], strict=True):  # the first is the chest
        frames[bone] = motion.neck.at(place)
    frames[body.pelvis] = frames[hips]
    return {bone: body.clip_axes @ bone_frames @ body.upright[bone].T for bone, bone_frames in frames.items()}


def _middles(ends: Array) -> Array:
    """(K,) the middles of bones that follow each other from 0, from their (K,) ends."""
    starts = np.append(0, ends[:-1])
    return (ends + starts) / 2


def _widening(motion: Motion, volumes: Volumes, touches: Touches, skinning: Array) -> Array:
    """(F,) how much further the left foot must be from the right, as x + iy, to overlap no more than the source's."""
    overlap = (clearance.leg_overlap(volumes, skinning) - touches.leg_overlap).clip(0)
    return envelope(motion.times, overlap, _WIDEN_SECONDS) * as_complex(clearance.across_hips(volumes, skinning))
