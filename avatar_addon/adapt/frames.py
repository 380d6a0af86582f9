"""Keep fewer frames: choose where the joints' paths bend, then fit the values on those frames to all the others.

Frames are dropped, and the rest nudged, by how well a straight line fits each stretch of the paths in world space.
The first and last frames and every step stay as they are.
"""

from dataclasses import replace

import numpy as np

from ..core.option_kinds import amount
from ..core.report import Report, listed
from ..geometry import rotations
from ..geometry.arrays import Array, dot, length, sum_by, unit
from ..geometry.solvers import solve_tridiagonal
from ..model.avatar import Avatar
from ..model.clip import ROTATION, SCALE, TRANSLATION, Clip, brackets
from ..model.deviation import SHELL_MM
from ..model.posing import world_matrices

_NUDGING_ROUNDS = 12
_CHANNEL_SHARE = 0.3
"""Channels count beside the joints' paths, since they also see twist and shape keys."""


def reduce_frames(avatar: Avatar, wanted: int | str, report: Report) -> Avatar:
    """`wanted` is for each clip."""
    counts = [max(2, amount(wanted, len(clip.frames))) for clip in avatar.clips]
    if str(wanted).strip() == "1":
        report.warn("Each clip keeps its first and last frames, so that its length stays exact.")
    clips = [_reduced(avatar, clip, count) for clip, count in zip(avatar.clips, counts, strict=True)]
    if over := [clip.name for clip, count in zip(clips, counts, strict=True) if len(clip.frames) > count]:
        report.warn(f"The clips {listed(over)} keep more frames than were asked for, so that their steps stay exact.")
    result = avatar.with_clips(*clips)
    return avatar if result.frame_count == avatar.frame_count else result


def _reduced(avatar: Avatar, clip: Clip, count: int) -> Clip:
    if len(clip.frames) <= count:
        return clip
    clip = replace(clip, rotations=rotations.without_flips(clip.rotations))
    values, stepped = _channels(clip), _spread(clip.stepped, [track.stepped for track in clip.shapes])
    fixed = np.append(True, np.abs(np.diff(values[:, stepped], axis=0)).max(axis=1, initial=0) > 1e-6)
    fixed[-1] = True
    free = ~stepped & (np.ptp(values, axis=0) > 1e-7)
    heads = world_matrices(avatar.skeleton, clip.bases())[..., :3, 3].reshape(len(values), -1) / avatar.mm
    lines = _Lines(clip.frames, np.hstack([values[:, free] * _weights(avatar, clip)[free] * _CHANNEL_SHARE, heads]))
    rows = _nudged(lines, _thinned(lines, fixed, count), fixed)
    result = clip.take(rows)
    bounded = _spread(np.tile(np.arange(3) == SCALE, (len(clip.stepped), 1)), [True] * len(clip.shapes))
    low, high = np.where(bounded, values.min(axis=0), -np.inf), np.where(bounded, values.max(axis=0), np.inf)
    for _ in range(2):  # the second round mends what slerp does differently from a straight blend
        played = result.at(clip.frames)
        signs = np.where(dot(played.rotations, clip.rotations) < 0, -1, 1)[..., None]
        gaps, fitted = values - _channels(replace(played, rotations=played.rotations * signs)), _channels(result)
        fitted[1:-1, free] += _inner_values(clip.frames, clip.frames[rows], gaps[:, free])
        result = _with_channels(result, fitted.clip(low, high))
    return result


def _channels(clip: Clip) -> Array:
    """(F, C) ten numbers for each bone, then the shape tracks."""
    bones = np.concatenate([clip.translations, clip.rotations, clip.scales], axis=2)
    return np.column_stack([bones.reshape(len(clip.frames), -1), *(track.values for track in clip.shapes)])


def _with_channels(clip: Clip, values: Array) -> Clip:
    first = 10 * len(clip.stepped)
    moves, turns, scales = np.split(values[:, :first].reshape(len(values), -1, 10), [3, 7], axis=2)
    shapes = tuple(
        replace(track, values=column) for track, column in zip(clip.shapes, values[:, first:].T, strict=True)
    )
    return replace(clip, translations=moves, rotations=unit(turns), scales=scales, shapes=shapes)


def _spread(bones: Array, shapes: list[bool] | list[float]) -> Array:
    """(C,) from a figure for each bone's translation, rotation and scale, and one for each shape track."""
    return np.concatenate([bones.repeat([3, 4, 3], axis=1).ravel(), np.array(shapes, bones.dtype)])


def _weights(avatar: Avatar, clip: Clip) -> Array:
    """(C,) in millimetres, as the root of the squares summed over the joints that a channel moves."""
    skeleton, weights = avatar.skeleton, np.zeros((len(avatar.skeleton), 3))
    for bone in range(len(skeleton)):
        arms = length(skeleton.heads[skeleton.subtree(bone)] - skeleton.heads[bone]) / avatar.mm
        lever = np.sqrt(np.sum(arms**2 + SHELL_MM**2))
        weights[bone, [TRANSLATION, ROTATION, SCALE]] = np.sqrt(len(arms)) / avatar.mm, 1.8 * lever, 0.6 * lever
    reaches = {(m.name, key.name): length(key.offsets).max(initial=0) for m in avatar.meshes for key in m.shape_keys}
    return _spread(weights, [3 * reaches[track.mesh, track.key] / avatar.mm for track in clip.shapes])


class _Lines:
    """How badly one straight line fits any stretch of frames, from running sums."""

    def __init__(self, frames: Array, values: Array) -> None:
        times, values = frames - frames.mean(), values - values.mean(axis=0)
        terms = np.ones(len(times)), times, times**2, dot(values, values), values, values * times[:, None]
        self.sums = [np.concatenate([np.zeros_like(term[:1]), np.cumsum(term, axis=0)]) for term in terms]

    def __call__(self, first: Array, last: Array) -> Array:
        count, t, tt, xx, x, xt = (sums[last + 1] - sums[first] for sums in self.sums)
        slopes = xt - x * (t / count)[:, None]
        misfit = xx - dot(x, x) / count - dot(slopes, slopes) / np.maximum(tt - t * t / count, 1e-9)
        return misfit + 1e-6 * count**2  # even spacing wins ties


def _thinned(lines: _Lines, fixed: Array, count: int) -> Array:
    rows = np.arange(len(fixed))
    while len(rows) > max(count, fixed.sum()):
        spans = lines(rows[:-1], rows[1:])
        costs = np.where(fixed[rows[1:-1]], np.inf, lines(rows[:-2], rows[2:]) - spans[:-1] - spans[1:])
        order = np.argsort(costs, kind="stable")[: min(len(rows) - count, 1 + len(rows) // 8)]
        going = np.zeros(len(rows), bool)
        for place in (order[np.isfinite(costs[order])] + 1).tolist():
            going[place] = not (going[place - 1] or going[place + 1])
        rows = _nudged(lines, rows[~going], fixed, 1)
    return rows


def _nudged(lines: _Lines, rows: Array, fixed: Array, rounds: int = _NUDGING_ROUNDS) -> Array:
    """Move every other frame to the best place between its neighbours, in turns."""
    for turn in range(2 * rounds):
        places = np.arange(1 + turn % 2, len(rows) - 1, 2)
        places = places[~fixed[rows[places]]]
        before, after = rows[places - 1], rows[places + 1]
        options = np.stack([(rows[places] + shift).clip(before + 1, after - 1) for shift in (0, -1, 1, -3, 3)])
        costs = np.stack([lines(before, option) + lines(option, after) for option in options])
        rows[places] = options[costs.argmin(axis=0), np.arange(len(places))]
    return rows


def _inner_values(frames: Array, kept: Array, values: Array) -> Array:
    """Least squares for a polyline that is zero at both ends. Its equations are tridiagonal."""
    before, after, share = brackets(kept, frames)
    count, rest = len(kept), 1 - share
    diagonal = (np.bincount(before, rest**2, count) + np.bincount(after, share**2, count))[1:-1]
    beside = np.bincount(before, rest * share, count)[1:-1]
    sums = (sum_by(before, values * rest[:, None], count) + sum_by(after, values * share[:, None], count))[1:-1]
    return solve_tridiagonal(diagonal, beside[:-1], sums)
