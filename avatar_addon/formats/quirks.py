"""Restate an avatar in the forms that survive other programs' readers."""

from dataclasses import replace

import numpy as np

from ..core.names import distinct
from ..geometry.rotations import NO_TURN
from ..model import edits
from ..model.avatar import Avatar

_ASIDE_MM = 0.02
"""How far a bone is moved along each of its parent's X and Z. It counts as sliding if a clip moves it further."""
_METRES_PER_INCH = 0.0254
_FROM_X_TO_MINUS_Y = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])


def with_sliding_bones_aside(avatar: Avatar) -> Avatar:
    """The FBX importer connects a bone that lies on its parent's axis, and a connected bone ignores its location."""
    skeleton = avatar.skeleton
    aside = _ASIDE_MM * avatar.mm
    slides = np.zeros(len(skeleton), bool)
    for clip in avatar.clips:
        slides |= np.abs(clip.translations).max(axis=(0, 2)) > aside
    from_parent_axis = np.linalg.norm(skeleton.local_rest[:, [0, 2], 3], axis=1)
    is_on_axis = (skeleton.parents >= 0) & (from_parent_axis < aside / 2)
    bones = np.flatnonzero(slides & is_on_axis)
    parent_axes = skeleton.rest[skeleton.parents[bones], :3, :3]
    rest = skeleton.rest.copy()
    rest[bones, :3, 3] += aside * (parent_axes[..., 0] + parent_axes[..., 2])
    return replace(avatar, skeleton=replace(skeleton, rest=rest))


def with_meshes_named_apart(avatar: Avatar) -> Avatar:
    """Engines find what a clip moves by its name."""
    old = [mesh.name for mesh in avatar.meshes]
    names = dict(zip(old, distinct(old, avatar.skeleton.names), strict=True))
    return edits.remap_meshes(avatar, [replace(mesh, name=names[mesh.name]) for mesh in avatar.meshes], names)


def as_second_life_bvh(avatar: Avatar) -> Avatar:
    """In inches, facing -Y and not +X, and after a frame at rest, with which its uploader compares the others."""
    avatar = edits.transform(avatar, _FROM_X_TO_MINUS_Y, 1 / _METRES_PER_INCH, np.zeros(3))
    clip = avatar.clips[0]
    with_spare_first = np.arange(-1, len(clip.frames))
    clip = clip.take(with_spare_first)
    clip.translations[0] = 0
    clip.rotations[0] = NO_TURN
    clip.scales[0] = 1
    return avatar.with_clips(replace(clip, frames=np.arange(len(clip.frames), dtype=float)))
