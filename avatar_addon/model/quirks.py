"""Restate a rig's motion in the forms that survive Blender's glTF and FBX add-ons."""

from dataclasses import replace

import numpy as np

from . import rotations
from .avatar import Avatar
from .clip import ROTATION, SCALE, Clip

_ASIDE_MM = 0.02


def with_even_signs(avatar: Avatar) -> Avatar:
    """Each scale all positive or all negative. The glTF exporter makes them so, and drops the half turn of that."""
    return avatar.with_clips(*map(_with_even_signs, avatar.clips))


def _with_even_signs(clip: Clip) -> Clip:
    signs = np.where(clip.scales < 0, -1.0, 1.0)
    flips = signs * signs.prod(axis=2, keepdims=True)  # the diagonal of no turn, or of a half turn about one axis
    if (flips > 0).all():
        return clip
    whole = (flips > 0).all(axis=2, keepdims=True)
    half_turns = np.concatenate([whole, (flips > 0) & ~whole], axis=2).astype(float)
    stepped, unturned = clip.stepped.copy(), np.ptp(clip.rotations, axis=0).max(axis=1) == 0
    stepped[unturned, ROTATION] = stepped[unturned, SCALE]
    turns = rotations.without_flips(rotations.multiply(clip.rotations, half_turns))
    return replace(clip, rotations=turns, scales=clip.scales * flips, stepped=stepped)


def with_sliding_bones_aside(avatar: Avatar) -> Avatar:
    """The FBX importer connects a bone that lies on its parent's axis, and a connected bone ignores its location."""
    skeleton = avatar.skeleton
    slides = np.zeros(len(skeleton), bool)
    for clip in avatar.clips:
        slides |= np.abs(clip.translations).max(axis=(0, 2)) > _ASIDE_MM * avatar.mm
    aside = np.linalg.norm(skeleton.local_rest[:, [0, 2], 3], axis=1)
    bones = np.flatnonzero(slides & (skeleton.parents >= 0) & (aside < _ASIDE_MM * avatar.mm / 2))
    rest = skeleton.rest.copy()
    rest[bones, :3, 3] += (
        _ASIDE_MM * avatar.mm * (rest[skeleton.parents[bones], :3, 0] + rest[skeleton.parents[bones], :3, 2])
    )
    return replace(avatar, skeleton=replace(skeleton, rest=rest))
