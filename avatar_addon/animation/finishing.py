"""Make clips ready for an engine: named, trimmed, closed into a loop, and at its frame rate."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core import limits
from ..core.errors import SettingsError
from ..core.report import Report, listed
from ..geometry import rotations
from ..geometry.arrays import Array, length, spread
from ..geometry.signals import sampled
from ..humanoid.body import facing_axes
from ..model import edits
from ..model.avatar import Avatar
from ..model.clip import Clip, FaceAction
from ..model.components.component import ClipEdit
from ..model.posing import skinning_matrices
from . import mixing

_EMPTY_WORDS = re.compile(
    r"(mixamo\.com|(base ?|anim ?)?layer|(unreal )?take|anim(ation)?(stack)?|(armature)?action|scene|clip|default"
    r"|armature|motion|untitled|[\W\d_])*",
    re.IGNORECASE,
)
_MOST_MATCHED_LETTERS = 80
"""Bounds the time that the pattern can take on a long name."""
_SAME_FRAME = 1e-2
"""In frames. A sample that is this near to a cut is replaced by the cut's own."""

_SHORTEST_CYCLE_SECONDS = 0.35
_VELOCITY_SECONDS = 0.06
"""A pose's velocity is its change from so long before to so long after. More makes it count for more."""
_MOST_COMPARED_FRAMES = 1200
_MOST_COMPARED_JOINTS = 48
"""These two bound the search for a cycle, which compares every frame with every other."""
_LEAST_JOINT_MOTION = 0.01
"""As a share of the largest joint's motion. It leaves out a root that stays behind while the body travels."""
_CLOSED_GAP = 0.01
_POOR_GAP = 0.3
"""The gap at the seam of a clip that loops already, and of a loop that may show. Both are shares of how far the pose
gets from the seam."""
_GAP_FLOOR = 0.1
"""A share of the largest gap that is added to every seam's, so that standing still does not win as a cycle."""
_LEAST_TRAVEL = 0.05
"""A bone that ends further along the floor from its start than this share of the avatar's size is travelling."""


def says_nothing(name: str) -> bool:
    """Whether a clip's name is only an exporter's default, as "Armature|mixamo.com|Layer0" and "Take 001" are."""
    parts = name.split("|")
    if len(parts) > 1:
        parts = parts[1:]  # the first is the object's name
    return all(_EMPTY_WORDS.fullmatch(part[:_MOST_MATCHED_LETTERS]) for part in parts)


def renamed(avatar: Avatar, name: str) -> Avatar:
    """The avatar with its one clip under this name. Its components follow."""
    return edits.rename_clips(avatar, {avatar.clips[0].name: name})


def check_one_clip(names: list[str]) -> None:
    if len(names) > 1:
        raise SettingsError(f"One name (--name) cannot serve {listed(names)}; choose one of them with --clips.")


def with_parts(avatar: Avatar, parts: Sequence[Clip]) -> Avatar:
    """Each of `parts` is a stretch of the clip of its name, and takes that clip's place and start."""
    part_called = {part.name: part for part in parts}
    clips = []
    cuts = {}
    for whole in avatar.clips:
        part = part_called.get(whole.name, whole)
        if part is whole:
            clips.append(whole)
            continue
        start_seconds, end_seconds = (part.frames[[0, -1]] - whole.frames[0]) / avatar.fps
        cuts[whole.name] = (start_seconds, end_seconds)
        first, last = part.frames[[0, -1]].tolist()
        shown = (each for each in part.face_actions if each.end > first and each.start < last)
        faces = tuple(FaceAction(each.name, max(each.start, first), min(each.end, last)) for each in shown)
        clips.append(replace(part, face_actions=faces).retimed(1, whole.frames[0] - first))
    return edits.remap_clips(avatar, clips, ClipEdit({clip.name: clip.name for clip in clips}, cuts))


def at_rate(avatar: Avatar, fps: float, kept: int = 0) -> Avatar:
    """The avatar at `fps`, with its clips resampled on whole frames. The first `kept` clips keep their samples."""
    clips = [clip.retimed(fps / avatar.fps) for clip in avatar.clips]
    resampled = [_on_whole_frames(avatar, clip) for clip in clips[kept:]]
    return replace(avatar.with_clips(*clips[:kept], *resampled), fps=float(fps))


def _on_whole_frames(avatar: Avatar, clip: Clip) -> Clip:
    """A loop is stretched to end on a whole frame. Other clips keep their speed, and hold their last pose."""
    count = limits.FRAMES.check(round(clip.span) + 1, f'The clip "{clip.name}"')
    is_loop = count > 1 and mixing.loops(avatar, clip)
    step = clip.span / (count - 1) if is_loop else 1.0
    resampled = clip.at(clip.frames[0] + np.arange(count) * step)
    return replace(resampled, frames=round(clip.frames[0]) + np.arange(float(count)))


def trimmed(clip: Clip, fps: float, start: float, end: float) -> Clip:
    """The stretch between two times, in seconds from the clip's start. The cuts fall on whole frames if they can."""
    if start * fps >= clip.span:
        raise SettingsError(f'"{clip.name}" lasts {clip.span / fps:.2f} s, so it cannot start at {start:g} s.')

    def snapped(frame: float) -> float:
        return round(frame) if clip.frames[0] <= round(frame) <= clip.frames[-1] else frame

    cuts = clip.frames[0] + np.minimum(np.array([start, end]) * fps, clip.span)
    first, last = map(snapped, cuts)
    inner = clip.frames[(clip.frames > first + _SAME_FRAME) & (clip.frames < last - _SAME_FRAME)]
    return clip.at(np.unique(np.r_[first, inner, last].astype(float)))


def cycle_of(avatar: Avatar, clip: Clip, report: Report) -> Clip:
    """The stretch of a clip whose end is most like its start, in pose and in velocity.

    Every pair of frames is tried as the seam. Its cost is the gap between the two, over the furthest that the motion
    gets from the first before it reaches the second.
    """
    all_times = clip.frames / avatar.fps
    if not len(avatar.skeleton) or all_times[-1] - all_times[0] <= _SHORTEST_CYCLE_SECONDS:
        return clip
    rows = spread(len(all_times), _MOST_COMPARED_FRAMES)
    times = all_times[rows]
    poses = _pose_vectors(avatar, clip.take(rows))
    if length(poses[-1] - poses[0]) <= _CLOSED_GAP * length(poses - poses[0]).max():
        return clip

    gaps = _gaps_between_frames(times, poses)
    furthest = np.maximum.accumulate(gaps, axis=1) + 1e-12
    costs = (gaps + _GAP_FLOOR * gaps.max()) / furthest
    costs[times - times[:, None] < _SHORTEST_CYCLE_SECONDS] = np.inf
    first, last = np.unravel_index(costs.argmin(), costs.shape)

    start, end = times[[first, last]] - all_times[0]
    report.findings.setdefault("Loops", {})[clip.name] = f"from {start:.2f} s to {end:.2f} s"
    if gaps[first, last] > _POOR_GAP * furthest[first, last]:
        report.warn(f'"{clip.name}" does not repeat itself, so its loop may show; choose a part with --trim.')
    return clip.take(slice(rows[first], rows[last] + 1))


def _pose_vectors(avatar: Avatar, clip: Clip) -> Array:
    """(F, 3 * N) the positions of N moving joints about their mean, so that travel does not count."""
    skeleton = avatar.skeleton
    bones = spread(len(skeleton), _MOST_COMPARED_JOINTS)
    points = rotations.transform(skinning_matrices(skeleton, clip)[:, bones], skeleton.tails[bones])
    motion = np.ptp(points, axis=0).max(axis=1)
    points = points[:, motion >= _LEAST_JOINT_MOTION * motion.max()]
    return np.asarray(points - points.mean(axis=1, keepdims=True)).reshape(len(points), -1)


def _gaps_between_frames(times: Array, poses: Array) -> Array:
    """(F, F) upper triangular: the distances between (F, D) poses with their velocities, at (F,) seconds."""
    velocities = sampled(times + _VELOCITY_SECONDS, times, poses) - sampled(times - _VELOCITY_SECONDS, times, poses)
    states = np.column_stack([poses - poses.mean(axis=0), velocities])
    squares = np.einsum("ij,ij->i", states, states)
    squared_gaps = squares[:, None] + squares - 2 * states @ states.T
    return np.triu(np.sqrt(squared_gaps.clip(0)))


def closed(avatar: Avatar, clip: Clip) -> Clip:
    """The clip as a seamless loop: the difference between its ends is spread over all of it. Travel stays."""
    progress = (clip.frames - clip.frames[0]) / max(clip.span, 1e-9)
    shares = progress[:, None, None]
    rotation_gaps = rotations.to_vector(rotations.multiply(clip.rotations[0], rotations.conjugate(clip.rotations[-1])))
    shapes = tuple(
        replace(track, values=track.values + progress * (track.values[0] - track.values[-1])) for track in clip.shapes
    )
    return replace(
        clip,
        translations=clip.translations + shares * _translation_gaps(avatar, clip),
        rotations=rotations.multiply(rotations.from_vector(shares * rotation_gaps), clip.rotations),
        scales=clip.scales + shares * (clip.scales[0] - clip.scales[-1]),
        shapes=shapes,
    )


def _translation_gaps(avatar: Avatar, clip: Clip) -> Array:
    """(B, 3) from each bone's last translation to its first, in its own axes. If it travels, only the vertical part."""
    gaps = clip.translations[0] - clip.translations[-1]
    ups = facing_axes(avatar)[:, 2] @ avatar.skeleton.rest[:, :3, :3]
    vertical = ups * (gaps * ups).sum(axis=1, keepdims=True) / length(ups)[:, None] ** 2
    travels = length(gaps - vertical) > _LEAST_TRAVEL * avatar.size
    return np.where(travels[:, None], vertical, gaps)
