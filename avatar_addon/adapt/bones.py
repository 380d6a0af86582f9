"""Remove the bones that move the skin least, hand their weights upwards, and correct the clips.

Bones go one at a time, cheapest first. A bone's cost is the squared distance that its skin would move, over many poses,
if its parent carried it. That needs only the 4 by 4 second moments of the skin, which the parent then inherits.
"""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, sum_by
from ..model import edits
from ..model.avatar import Avatar
from ..model.clip import Clip
from ..model.deviation import joint_gaps
from ..model.posing import bases_for, skinning_matrices, world_matrices
from ..model.skeleton import Skeleton
from .poses import bends, moments, reweighting_error_mm

_FRAMES_JUDGED = 400
_BENDS_JUDGED = 8
_BEND_WEIGHT_BESIDE_CLIPS = 1e-4
"""On the squared error. Where there are clips, bends only decide among bones that the clips hardly move."""
_PARENT_COST_MM2 = 1e-6
_ROOT_COST_MM2 = 1e-3
"""These two break ties among bones that move no skin: leaves go first, and roots last."""
_LEAST_CHANNEL_RANGE = 1e-7


def reduce_bones(avatar: Avatar, most: int, staying: set[int]) -> Avatar:
    """More than `most` are left if that many are `staying`, or are roots that carry weight."""
    is_kept = _choose_bones(avatar, most, staying)
    if is_kept.all():
        return avatar
    arrangement = edits.arrange_bones(avatar.skeleton, is_kept)
    clips = tuple(_corrected(clip, avatar.skeleton, arrangement.skeleton, arrangement.sources) for clip in avatar.clips)
    return replace(edits.remap_bones(avatar, arrangement, clips), source_size=avatar.size)


def removal_error_mm(source: Avatar, result: Avatar) -> float:
    """How far the skin and the joints that are left have moved, in the clips and in bent poses."""
    kept = np.array([source.skeleton.names.index(name) for name in result.skeleton.names])
    error_mm = reweighting_error_mm(source, result, kept)
    for old, new in zip(source.clips, result.clips, strict=True):
        old_matrices = skinning_matrices(source.skeleton, old)[:, kept]
        new_matrices = skinning_matrices(result.skeleton, new)
        gaps = joint_gaps(old_matrices, new_matrices, result.skeleton.heads, source.mm)
        error_mm = max(error_mm, float(gaps.max(initial=0)) / source.mm)
    return error_mm


def _choose_bones(avatar: Avatar, most: int, staying: set[int]) -> Array:
    """(B,) which bones are kept."""
    count = len(avatar.skeleton)
    matrix_rows = _judged_matrix_rows(avatar)
    skin_moments = _skin_moments(avatar)
    parents = avatar.skeleton.parents.copy()
    is_kept = np.ones(count, bool)

    def cost(bone: int) -> float:
        is_root = parents[bone] < 0
        if bone in staying or (is_root and skin_moments[bone].any()):
            return np.inf
        difference = matrix_rows[bone] - matrix_rows[parents[bone]]
        total = float(np.sum(difference @ skin_moments[bone] * difference)) / avatar.mm**2
        if (parents[is_kept] == bone).any():
            total += _PARENT_COST_MM2
        if is_root:
            total += _ROOT_COST_MM2
        return total

    costs = np.array([cost(bone) for bone in range(count)])
    while is_kept.sum() > most and np.isfinite(costs.min()):
        bone = int(costs.argmin())
        parent = int(parents[bone])
        children = np.flatnonzero(is_kept & (parents == bone)).tolist()
        is_kept[bone] = False
        costs[bone] = np.inf
        parents[children] = parent
        if parent >= 0:
            skin_moments[parent] += skin_moments[bone]
            costs[parent] = cost(parent)
        costs[children] = [cost(child) for child in children]
    return is_kept


def _judged_matrix_rows(avatar: Avatar) -> Array:
    """(B, 3K, 4) the rows of each bone's skinning matrices in K poses, scaled by how much each pose counts."""
    played = [skinning_matrices(avatar.skeleton, frame) for frame in moments(avatar, _FRAMES_JUDGED)]
    bend_scale = _BEND_WEIGHT_BESIDE_CLIPS**0.5 if played else 1
    poses = np.concatenate([bends(avatar, _BENDS_JUDGED) * bend_scale, *played])
    return poses[:, :, :3].swapaxes(0, 1).reshape(len(avatar.skeleton), -1, 4)


def _skin_moments(avatar: Avatar) -> Array:
    """(B, 4, 4) the second moments of the homogeneous points that each bone carries, each times its weight."""
    count = len(avatar.skeleton)
    total = np.zeros((count, 4, 4))
    for mesh in avatar.meshes:
        vertices, bones, weights = mesh.skin.entries()
        points = np.column_stack([mesh.shaped()[vertices], np.ones(len(vertices))]) * weights[:, None]
        total += sum_by(bones, points[:, :, None] * points[:, None], count)
    return total


def _corrected(clip: Clip, old: Skeleton, new: Skeleton, kept: Array) -> Clip:
    """(B,) `kept` lists the old bones that are left. Those that lost their parent take over its motion."""
    orphans = np.flatnonzero(~np.isin(old.parents[kept], [-1, *kept]))
    translations = clip.translations[:, kept]
    turns = clip.rotations[:, kept]
    scales = clip.scales[:, kept]
    world = world_matrices(old, clip.bases())[:, kept]
    orphan_bases = bases_for(new, world)[:, orphans]
    translations[:, orphans], turns[:, orphans], scales[:, orphans] = rotations.decompose(orphan_bases)
    return replace(
        clip,
        translations=translations,
        rotations=rotations.without_flips(turns),
        scales=scales,
        stepped=_inherited_steps(clip, old, kept, orphans),
    )


def _inherited_steps(clip: Clip, old: Skeleton, kept: Array, orphans: Array) -> Array:
    """(B, 3) a bone that takes over motion is stepped only if all the channels that make up its new motion were."""
    parts = clip.translations, clip.rotations, clip.scales
    is_moving = np.stack([np.ptp(values, axis=0).max(axis=1) > _LEAST_CHANNEL_RANGE for values in parts], axis=1)
    stepped = clip.stepped[kept]
    for orphan, bone in zip(orphans, kept[orphans].tolist(), strict=True):
        removed = list(takewhile(lambda ancestor: ancestor not in kept, old.ancestors(bone)))
        if is_moving[removed].any():
            chain = [bone, *removed]
            stepped[orphan] = clip.stepped[chain][is_moving[chain]].all()
    return stepped
