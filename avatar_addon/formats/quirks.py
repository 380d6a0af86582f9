"""Restate an avatar in the forms that survive other programs' readers."""

from dataclasses import replace

import numpy as np

from ..core.names import distinct
from ..geometry.rotations import NO_TURN
from ..model import edits
from ..model.avatar import Avatar

_ASIDE_MM = 0.02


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


def with_meshes_named_apart(avatar: Avatar) -> Avatar:
    """Engines find what a clip moves by its name."""
    old = [mesh.name for mesh in avatar.meshes]
    names = dict(zip(old, distinct(old, avatar.skeleton.names), strict=True))
    return edits.remap_meshes(avatar, [replace(mesh, name=names[mesh.name]) for mesh in avatar.meshes], names)


def as_second_life_bvh(avatar: Avatar) -> Avatar:
    """In inches, facing -Y and not +X, and after a frame at rest, with which its uploader compares the others."""
    avatar = edits.transform(avatar, np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]]), 1 / 0.0254, np.zeros(3))
    clip = avatar.clips[0].take(np.arange(-1, len(avatar.clips[0].frames)))
    clip.translations[0], clip.rotations[0], clip.scales[0] = 0, NO_TURN, 1
    return avatar.with_clips(replace(clip, frames=np.arange(len(clip.frames), dtype=float)))
