"""The poses in which adapting judges an avatar: moments of its clips, and bends of every joint."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length, spread, starts_of, unit
from ..model.avatar import Avatar
from ..model.clip import Clip
from ..model.deviation import measure
from ..model.posing import pose, skinning_matrices, world_matrices

_BEND_RADIANS = 0.4
_FRAMES_DRAWN_FROM = 8
"""For each pose that is wanted, so that another seed finds other frames."""
_BENDS_MEASURED = 4


def bends(avatar: Avatar, count: int, seed: int = 0) -> Array:
    """(K, B, 4, 4) skinning matrices with every bone turned. They come in opposite pairs, so that none is favoured."""
    skeleton = avatar.skeleton
    pairs = (count + 1) // 2
    axes = unit(np.random.default_rng(seed).normal(size=(pairs, len(skeleton), 3)))
    both_ways = np.concatenate([axes, -axes])[:count]
    turns = rotations.to_matrix(rotations.from_vector(both_ways * _BEND_RADIANS))
    return world_matrices(skeleton, rotations.affine(turns, np.zeros(3))) @ skeleton.unbind


def moments(avatar: Avatar, count: int) -> Iterator[Clip]:
    """Single frames, spread evenly over all clips."""
    firsts = starts_of(np.array([len(clip.frames) for clip in avatar.clips], np.int64))
    for row in spread(avatar.frame_count, count):
        index = int(np.searchsorted(firsts, row, side="right")) - 1
        yield avatar.clips[index].take(np.array([row - firsts[index]]))


def judging_poses(avatar: Avatar, count: int, seed: int = 0) -> Array:
    """(K, B, 4, 4) the rest pose first, then about `count` others. Each seed gives other ones."""
    rest = np.tile(np.eye(4), (1, len(avatar.skeleton), 1, 1))
    if not len(avatar.skeleton):
        return rest
    frames = list(moments(avatar, _FRAMES_DRAWN_FROM * count))
    most_played = count // 4 * 2  # about half, and an even number, so that the bends stay in pairs
    chosen = np.random.default_rng(seed).permutation(len(frames))[:most_played]
    played = [skinning_matrices(avatar.skeleton, frames[index]) for index in chosen]
    return np.concatenate([rest, bends(avatar, count - len(played), seed), *played])


def for_kernel(poses: Array) -> dict[str, Any]:
    """(K, B, 4, 4) matrices as kernel/simplify/skinning.h takes them."""
    linear_rows = poses[:, :, :3, :3]
    translations = poses[:, :, None, :3, 3]
    return {"poses": np.concatenate([linear_rows, translations], axis=2), "pose_count": len(poses)}


def reweighting_error_mm(old: Avatar, new: Avatar, kept: Array) -> float:
    """How far new weights move a vertex: in the clips, or in bends if there are none. `kept` are the bones of `new`."""
    if old.clips:
        return measure(old, new).worst_mm
    worst = 0.0
    for matrices in bends(old, _BENDS_MEASURED):
        for old_mesh, new_mesh in zip(old.meshes, new.meshes, strict=True):
            gaps = length(pose(old_mesh, matrices) - pose(new_mesh, matrices[kept]))
            worst = max(worst, float(gaps.max(initial=0)))
    return worst / old.mm
