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
_SHORTEST_CYCLE_SECONDS, _LOOK_AHEAD_SECONDS = 0.35, 0.06
_MOST_MOMENTS, _MOST_JOINTS = 1200, 48
_CLOSED, _POOR_CYCLE = 0.01, 0.3  # the gap at the seam, as a share of how far the pose gets from there
_TRAVEL = 0.05  # of the avatar's size


def says_nothing(name: str) -> bool:
    """Such as "Armature|mixamo.com|Layer0", "Take 001" and "Anim_0"."""
    parts = name.split("|")
    return all(_EMPTY_WORDS.fullmatch(part[:80]) for part in parts[len(parts) > 1 :])


def renamed(avatar: Avatar, name: str) -> Avatar:
    """Its one clip, with what is said of that."""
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
    """On whole frames, but for the first `kept` clips. A loop is stretched to end on one, and others hold."""
    clips = [clip.retimed(fps / avatar.fps) for clip in avatar.clips]
    for index, clip in list(enumerate(clips))[kept:]:
        count = limits.FRAMES.check(round(clip.span) + 1, f'The clip "{clip.name}"')
        step = clip.span / (count - 1) if count > 1 and mixing.loops(avatar, clip) else 1.0
        played = clip.at(clip.frames[0] + np.arange(count) * step)
        clips[index] = replace(played, frames=round(clip.frames[0]) + np.arange(float(count)))
    return replace(avatar.with_clips(*clips), fps=float(fps))


def trimmed(clip: Clip, fps: float, start: float, end: float) -> Clip:
    if start * fps >= clip.span:
        raise SettingsError(f'"{clip.name}" lasts {clip.span / fps:.2f} s, so it cannot start at {start:g} s.')
    first, last = clip.frames[0] + np.minimum(np.array([start, end]) * fps, clip.span)
    first, last = (round(each) if clip.frames[0] <= round(each) <= clip.frames[-1] else each for each in (first, last))
    inner = clip.frames[(clip.frames > first + 1e-2) & (clip.frames < last - 1e-2)]
    return clip.at(np.unique(np.r_[first, inner, last].astype(float)))


def cycle_of(avatar: Avatar, clip: Clip, report: Report) -> Clip:
    """The stretch of a clip whose end is most like its start."""
    times = clip.frames / avatar.fps
    if not len(avatar.skeleton) or times[-1] - times[0] <= _SHORTEST_CYCLE_SECONDS:
        return clip
    rows = spread(len(times), _MOST_MOMENTS)
    poses = _poses(avatar, clip.take(rows))
    early, late = (sampled(times[rows] + way * _LOOK_AHEAD_SECONDS, times[rows], poses) for way in (-1, 1))
    if length(poses[-1] - poses[0]) <= _CLOSED * length(poses - poses[0]).max():
        return clip
    states = np.column_stack([poses, late - early]) - np.r_[poses.mean(axis=0), 0 * poses[0]]
    squares = np.einsum("ij,ij->i", states, states)
    gaps = np.triu(np.sqrt((squares[:, None] + squares - 2 * states @ states.T).clip(0)))
    furthest = np.maximum.accumulate(gaps, axis=1) + 1e-12
    costs = (gaps + 0.1 * gaps.max()) / furthest  # a moment of standing still is no cycle
    costs[times[rows] - times[rows, None] < _SHORTEST_CYCLE_SECONDS] = np.inf
    first, last = np.unravel_index(costs.argmin(), costs.shape)
    seconds = times[rows[[first, last]]] - times[0]
    report.findings.setdefault("Loops", {})[clip.name] = "from {:.2f} s to {:.2f} s".format(*seconds)
    if gaps[first, last] > _POOR_CYCLE * furthest[first, last]:
        report.warn(f'"{clip.name}" does not repeat itself, so its loop may show; choose a part with --trim.')
    return clip.take(slice(rows[first], rows[last] + 1))


def _poses(avatar: Avatar, clip: Clip) -> Array:
    """(F, N) the places of joints, wherever the avatar is."""
    skeleton, bones = avatar.skeleton, spread(len(avatar.skeleton), _MOST_JOINTS)
    points = rotations.transform(skinning_matrices(skeleton, clip)[:, bones], skeleton.tails[bones])
    points = points[
        :, np.ptp(points, axis=0).max(axis=1) >= 0.01 * np.ptp(points, axis=0).max()
    ]  # not a root that stays
    return np.asarray(points - points.mean(axis=1, keepdims=True)).reshape(len(points), -1)


def closed(avatar: Avatar, clip: Clip) -> Clip:
    """What its end lacks of its start is spread over all of it. Travel over the floor stays."""
    share = ((clip.frames - clip.frames[0]) / max(clip.span, 1e-9))[:, None]
    turns = rotations.to_vector(rotations.multiply(clip.rotations[0], rotations.conjugate(clip.rotations[-1])))
    shifts, ups = (
        clip.translations[0] - clip.translations[-1],
        facing_axes(avatar)[:, 2] @ avatar.skeleton.rest[:, :3, :3],
    )
    rises = ups * (shifts * ups).sum(axis=1, keepdims=True) / length(ups)[:, None] ** 2
    shifts = np.where(length(shifts - rises)[:, None] > _TRAVEL * avatar.size, rises, shifts)
    return replace(
        clip,
        translations=clip.translations + share[..., None] * shifts,
        rotations=rotations.multiply(rotations.from_vector(share[..., None] * turns), clip.rotations),
        scales=clip.scales + share[..., None] * (clip.scales[0] - clip.scales[-1]),
        shapes=tuple(replace(t, values=t.values + share[:, 0] * (t.values[0] - t.values[-1])) for t in clip.shapes),
    )
