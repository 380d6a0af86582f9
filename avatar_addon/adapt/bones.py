"""Remove the bones that move the skin least, hand their weights upwards, and correct the clips."""

from dataclasses import replace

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

_FRAMES_JUDGED, _BENDS = 400, 8
_BENDS_BESIDE_CLIPS = 1e-4
"""Where there are clips, bends only decide among bones that the clips hardly move."""


def reduce_bones(avatar: Avatar, most: int, staying: set[int]) -> Avatar:
    """More than `most` are left if that many are `staying`, or are roots that carry weight."""
    skeleton = avatar.skeleton
    staying_bones = _choose(avatar, most, staying)
    if staying_bones.all():
        return avatar
    arrangement = edits.arrange_bones(skeleton, staying_bones)
    fewer, kept = arrangement.skeleton, arrangement.sources
    clips = tuple(_corrected(clip, skeleton, fewer, kept) for clip in avatar.clips)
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


def _choose(avatar: Avatar, most: int, staying: set[int]) -> Array:
    """(B,) which bones are kept."""
    skeleton, count = avatar.skeleton, len(avatar.skeleton)
    played = [skinning_matrices(skeleton, frame) for frame in moments(avatar, _FRAMES_JUDGED)]
    poses = np.concatenate([bends(avatar, _BENDS) * (_BENDS_BESIDE_CLIPS**0.5 if played else 1), *played])
    poses = poses[:, :, :3].swapaxes(0, 1).reshape(count, -1, 4)
    carried = np.zeros((count, 4, 4))  # the second moments of the skin that each bone carries
    for mesh in avatar.meshes:
        vertices, bones, weights = mesh.skin.entries()
        points = np.column_stack([mesh.shaped()[vertices], np.ones(len(vertices))]) * weights[:, None]
        carried += sum_by(bones, points[:, :, None] * points[:, None], count)
    parents, kept = skeleton.parents.copy(), np.ones(count, bool)

    def cost(bone: int) -> float:
        if bone in staying or (parents[bone] < 0 and carried[bone].any()):
            return np.inf
        gaps = poses[bone] - poses[parents[bone]]
        joins_others = (parents[kept] == bone).any()
        return (
            float(np.sum(gaps @ carried[bone] * gaps)) / avatar.mm**2 + 1e-6 * joins_others + 1e-3 * (parents[bone] < 0)
        )

    costs = np.array([cost(bone) for bone in range(count)])
    while kept.sum() > most and np.isfinite(costs.min()):
        bone = int(costs.argmin())
        parent, children = int(parents[bone]), np.flatnonzero(kept & (parents == bone)).tolist()
        kept[bone], costs[bone], parents[children] = False, np.inf, parent
        if parent >= 0:
            carried[parent] += carried[bone]
            children.append(parent)
        costs[children] = [cost(other) for other in children]
    return kept


def _corrected(clip: Clip, old: Skeleton, new: Skeleton, kept: Array) -> Clip:
    """`kept` lists the old bones that are left. Those that lost their parent take over its motion."""
    orphans = np.flatnonzero(~np.isin(old.parents[kept], [-1, *kept]))
    parts = [clip.translations[:, kept], clip.rotations[:, kept], clip.scales[:, kept]]
    bases = bases_for(new, world_matrices(old, clip.bases())[:, kept])[:, orphans]
    for part, values in zip(parts, rotations.decompose(bases), strict=True):
        part[:, orphans] = values
    channels = clip.translations, clip.rotations, clip.scales
    moving = np.stack([np.ptp(values, axis=0).max(axis=1) > 1e-7 for values in channels], axis=1)
    stepped = clip.stepped[kept]
    for row, bone in zip(orphans, kept[orphans].tolist(), strict=True):
        chain = [bone]
        while (above := old.parents[chain[-1]]) >= 0 and above not in kept:
            chain.append(above)
        if moving[chain[1:]].any():
            stepped[row] = clip.stepped[chain][moving[chain]].all()
    return replace(
        clip, translations=parts[0], rotations=rotations.without_flips(parts[1]), scales=parts[2], stepped=stepped
    )
