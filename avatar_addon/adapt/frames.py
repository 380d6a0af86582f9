"""Keep fewer frames: choose where the joints' paths bend, then fit the values on those frames to all the others.

Frames are dropped, and the rest nudged, by how well a straight line fits each stretch of the paths in world space.
The first and last frames and every step stay as they are.

A channel is one number over time. A clip has C of them: ten for each bone, and then one for each shape track.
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

_CHANNELS_BY_PART = (3, 4, 3)
"""Of a bone's translation, rotation and scale."""
_CHANNELS_A_BONE = sum(_CHANNELS_BY_PART)
_LEAST_STEP = 1e-6
_LEAST_CHANNEL_RANGE = 1e-7

_CHANNEL_WEIGHT = 0.3
"""Channels count beside the joints' paths, since they also see twist and shape keys."""
_ROTATION_LEVER = 1.8
_SCALE_LEVER = 0.6
"""About how far a change of 1 in one channel moves a point, for each unit of its distance from the bone."""
_SHAPE_KEY_WEIGHT = 3
_EVEN_SPACING_WEIGHT = 1e-6
"""On the square of a stretch's length in frames, so that even spacing wins ties."""

_FRAMES_PER_DROP = 8
"""A pass drops at most about one frame in so many. Dropping more is quicker, but goes by staler costs."""
_NUDGES = (0, -1, 1, -3, 3)
"""The shifts that are tried, in rows. Staying comes first, so that it wins ties."""
_NUDGING_ROUNDS = 12
_FITTING_ROUNDS = 2
"""The second mends what slerp does differently from a straight blend."""


def reduce_frames(avatar: Avatar, wanted: int | str, report: Report) -> Avatar:
    """`wanted` is for each clip."""
    counts = [max(2, amount(wanted, len(clip.frames))) for clip in avatar.clips]
    if str(wanted).strip() == "1":
        report.warn("Each clip keeps its first and last frames, so that its length stays exact.")
    clips = [_reduced(avatar, clip, count) for clip, count in zip(avatar.clips, counts, strict=True)]
    longer = [clip.name for clip, count in zip(clips, counts, strict=True) if len(clip.frames) > count]
    if longer:
        report.warn(f"The clips {listed(longer)} keep more frames than were asked for, so that their steps stay exact.")
    result = avatar.with_clips(*clips)
    return avatar if result.frame_count == avatar.frame_count else result


def _reduced(avatar: Avatar, clip: Clip, count: int) -> Clip:
    if len(clip.frames) <= count:
        return clip
    clip = replace(clip, rotations=rotations.without_flips(clip.rotations))
    values = _channels(clip)
    is_stepped = _by_channel(clip.stepped, [track.stepped for track in clip.shapes])
    is_free = ~is_stepped & (np.ptp(values, axis=0) > _LEAST_CHANNEL_RANGE)
    is_fixed = _fixed_frames(values[:, is_stepped])

    heads_mm = world_matrices(avatar.skeleton, clip.bases())[..., :3, 3].reshape(len(values), -1) / avatar.mm
    channels_mm = values[:, is_free] * _channel_scales_mm(avatar, clip)[is_free] * _CHANNEL_WEIGHT
    lines = _LineFits(clip.frames, np.hstack([channels_mm, heads_mm]))
    rows = _choose_rows(lines, is_fixed, count)
    _nudge(lines, rows, is_fixed, _NUDGING_ROUNDS)
    return _fitted(clip, values, rows, is_free)


def _fixed_frames(stepped_values: Array) -> Array:
    """(F,) the first, the last, and those on which one of the (F, N) stepped channels changes."""
    has_step = np.abs(np.diff(stepped_values, axis=0)).max(axis=1, initial=0) > _LEAST_STEP
    is_fixed = np.append(True, has_step)
    is_fixed[-1] = True
    return is_fixed


def _fitted(clip: Clip, values: Array, rows: Array, is_free: Array) -> Clip:
    """The clip on only these (N,) rows, with the free ones of its (F, C) channels fitted to all frames."""
    # A fit may overshoot, but scales and shape keys stay within the range that they had.
    is_scale = np.tile(np.arange(3) == SCALE, (len(clip.stepped), 1))
    is_bounded = _by_channel(is_scale, [True] * len(clip.shapes))
    low = np.where(is_bounded, values.min(axis=0), -np.inf)
    high = np.where(is_bounded, values.max(axis=0), np.inf)
    result = clip.take(rows)
    for _ in range(_FITTING_ROUNDS):
        played = result.at(clip.frames)
        signs = np.where(dot(played.rotations, clip.rotations) < 0, -1, 1)[..., None]
        residuals = values - _channels(replace(played, rotations=played.rotations * signs))
        fitted = _channels(result)
        fitted[1:-1, is_free] += _inner_corrections(clip.frames, clip.frames[rows], residuals[:, is_free])
        result = _with_channels(result, fitted.clip(low, high))
    return result


def _channels(clip: Clip) -> Array:
    """(F, C)"""
    bones = np.concatenate([clip.translations, clip.rotations, clip.scales], axis=2)
    return np.column_stack([bones.reshape(len(clip.frames), -1), *(track.values for track in clip.shapes)])


def _with_channels(clip: Clip, values: Array) -> Clip:
    """The inverse of `_channels`."""
    bone_values, shape_values = np.split(values, [_CHANNELS_A_BONE * len(clip.stepped)], axis=1)
    by_bone = bone_values.reshape(len(values), -1, _CHANNELS_A_BONE)
    translations, turns, scales = np.split(by_bone, np.cumsum(_CHANNELS_BY_PART)[:-1], axis=2)
    shapes = tuple(replace(track, values=column) for track, column in zip(clip.shapes, shape_values.T, strict=True))
    return replace(clip, translations=translations, rotations=unit(turns), scales=scales, shapes=shapes)


def _by_channel(bones: Array, shapes: list[bool] | list[float]) -> Array:
    """(C,) from (B, 3) figures for each bone's translation, rotation and scale, and one for each shape track."""
    return np.concatenate([bones.repeat(_CHANNELS_BY_PART, axis=1).ravel(), np.array(shapes, bones.dtype)])


def _channel_scales_mm(avatar: Avatar, clip: Clip) -> Array:
    """(C,) what a change of 1 in each channel does, as the root of the squares summed over the joints that it moves."""
    skeleton = avatar.skeleton
    by_bone = np.zeros((len(skeleton), 3))
    for bone in range(len(skeleton)):
        distances_mm = length(skeleton.heads[skeleton.subtree(bone)] - skeleton.heads[bone]) / avatar.mm
        lever_mm = np.sqrt(np.sum(distances_mm**2 + SHELL_MM**2))
        by_bone[bone, TRANSLATION] = np.sqrt(len(distances_mm)) / avatar.mm
        by_bone[bone, ROTATION] = _ROTATION_LEVER * lever_mm
        by_bone[bone, SCALE] = _SCALE_LEVER * lever_mm
    reaches = {
        (mesh.name, key.name): length(key.offsets).max(initial=0) for mesh in avatar.meshes for key in mesh.shape_keys
    }
    by_track = [_SHAPE_KEY_WEIGHT * reaches[track.mesh, track.key] / avatar.mm for track in clip.shapes]
    return _by_channel(by_bone, by_track)


class _LineFits:
    """The error of a linear regression over any stretch of frames, from running sums."""

    def __init__(self, frames: Array, values: Array) -> None:
        """For (F,) frames and (F, N) values. Both are centred, so that the sums lose fewer digits."""
        times = frames - frames.mean()
        values = values - values.mean(axis=0)
        self._times = _running_sums(times)
        self._time_squares = _running_sums(times**2)
        self._values = _running_sums(values)
        self._value_squares = _running_sums(dot(values, values))
        self._products = _running_sums(values * times[:, None])

    def errors(self, first: Array, last: Array) -> Array:
        """(S,) the sum of the squared residuals from each of (S,) first rows to its last, with both included."""

        def total(running_sums: Array) -> Array:
            return np.asarray(running_sums[last + 1] - running_sums[first])

        count = (last + 1 - first).astype(float)
        time_sum = total(self._times)
        value_sums = total(self._values)
        time_variation = total(self._time_squares) - time_sum * time_sum / count
        value_variation = total(self._value_squares) - dot(value_sums, value_sums) / count
        covariations = total(self._products) - value_sums * (time_sum / count)[:, None]
        explained = dot(covariations, covariations) / np.maximum(time_variation, 1e-9)
        return value_variation - explained + _EVEN_SPACING_WEIGHT * count**2


def _running_sums(terms: Array) -> Array:
    """(F + 1, ...) the sum of all rows before each."""
    return np.concatenate([np.zeros_like(terms[:1]), np.cumsum(terms, axis=0)])


def _choose_rows(lines: _LineFits, is_fixed: Array, count: int) -> Array:
    """Start with all rows, and drop those whose two stretches are best fitted by one line, never two neighbours."""
    rows = np.arange(len(is_fixed))
    while len(rows) > max(count, is_fixed.sum()):
        errors = lines.errors(rows[:-1], rows[1:])
        added_errors = lines.errors(rows[:-2], rows[2:]) - errors[:-1] - errors[1:]
        costs = np.where(is_fixed[rows[1:-1]], np.inf, added_errors)
        most_dropped = min(len(rows) - count, 1 + len(rows) // _FRAMES_PER_DROP)
        cheapest = np.argsort(costs, kind="stable")[:most_dropped]
        candidates = cheapest[np.isfinite(costs[cheapest])] + 1  # the costs begin at the second row
        is_dropped = np.zeros(len(rows), bool)
        for place in candidates.tolist():
            is_dropped[place] = not (is_dropped[place - 1] or is_dropped[place + 1])
        rows = rows[~is_dropped]
        _nudge(lines, rows, is_fixed, rounds=1)
    return rows


def _nudge(lines: _LineFits, rows: Array, is_fixed: Array, rounds: int) -> None:
    """Move each of the (N,) kept rows to the best place between its neighbours: odd ones and even ones in turn."""
    for _ in range(rounds):
        for first in (1, 2):
            places = np.arange(first, len(rows) - 1, 2)
            places = places[~is_fixed[rows[places]]]
            before = rows[places - 1]
            after = rows[places + 1]
            options = np.stack([(rows[places] + shift).clip(before + 1, after - 1) for shift in _NUDGES])
            costs = np.stack([lines.errors(before, option) + lines.errors(option, after) for option in options])
            rows[places] = options[costs.argmin(axis=0), np.arange(len(places))]


def _inner_corrections(frames: Array, kept: Array, residuals: Array) -> Array:
    """(K - 2, N) fit a polyline to (F, N) residuals at (F,) frames, by least squares.

    Its corners are at the (K,) kept frames, and it is zero at both ends. The normal equations are tridiagonal.
    """
    count = len(kept)
    before, after, after_weights = brackets(kept, frames)
    before_weights = 1 - after_weights
    diagonal = np.bincount(before, before_weights**2, count) + np.bincount(after, after_weights**2, count)
    off_diagonal = np.bincount(before, before_weights * after_weights, count)
    from_later_frames = sum_by(before, residuals * before_weights[:, None], count)
    from_earlier_frames = sum_by(after, residuals * after_weights[:, None], count)
    targets = from_later_frames + from_earlier_frames
    return solve_tridiagonal(diagonal[1:-1], off_diagonal[1:-2], targets[1:-1])
