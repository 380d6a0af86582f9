"""Play clips one after another, without jumps.

Each clip starts where the one before has brought the avatar. It then fades in over a pose that coasts to a halt from
the last one's end, so that neither place nor speed jumps, and no clip loses time to an overlap.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length
from ..model.avatar import Avatar
from ..model.clip import Clip, ShapeTrack
from ..model.posing import outline

_SEAMLESS = 0.03  # of the avatar's size
_SHORTEST_MOTION_SECONDS = 0.15
_COASTING = 0.2  # of the blend


@dataclass(frozen=True)
class _Turn:
    """One pass through a clip, in seconds from the start of the sequence."""

    clip: Clip
    start: float
    end: float
    fades_in: bool


def is_pose(avatar: Avatar, clip: Clip) -> bool:
    """Whether it is too short to be a motion."""
    return clip.span / avatar.fps < _SHORTEST_MOTION_SECONDS


def loops(avatar: Avatar, clip: Clip) -> bool:
    """Whether it ends in the pose that it starts in, wherever that is."""
    first, last = outline(avatar, clip.take(np.array([0, -1])))
    return bool(length(last - first - (last - first).mean(axis=0)).max() < _SEAMLESS * avatar.size)


def chain(avatar: Avatar, parts: list[tuple[Clip, float]], fps: float, blend: float, up: Array) -> Avatar:
    """The avatar at `fps` with one clip from frame 0, in which each part is cut or repeated to last its seconds."""
    count = max(1, round(sum(seconds for _, seconds in parts) * fps))
    result = Clip.still(parts[0][0].name, np.arange(float(count)), len(avatar.skeleton))
    resting = {(mesh.name, key.name): key.value for mesh in avatar.meshes for key in mesh.shape_keys}
    keys = {(t.mesh, t.key): np.full(count, float(resting[t.mesh, t.key])) for clip, _ in parts for t in clip.shapes}
    roots, seams, place = avatar.skeleton.parents < 0, [], None
    for turn in _turns(avatar, parts):
        first, end = (min(count, round(seconds * fps)) for seconds in (turn.start, turn.end))
        times = np.r_[turn.start, np.arange(first, end) / fps, turn.end] - turn.start
        played = turn.clip.at(turn.clip.frames[0] + times * avatar.fps)
        origin, goal = outline(avatar, played.take(np.array([0, -1]))).mean(axis=1)
        shift = np.zeros(3) if place is None else place - origin - ((place - origin) @ up) * up
        played, place = played.take(slice(1, -1)), goal + shift
        for part in ("translations", "rotations", "scales"):
            getattr(result, part)[first:end] = getattr(played, part)
        result.translations[first:end, roots] += avatar.skeleton.unbind[roots, :3, :3] @ shift
        for track in played.shapes:
            keys[track.mesh, track.key][first:end] = track.values
        seams += [first] if turn.fades_in and 0 < first < count else []
    for seam in seams:
        _fade_in(result, list(keys.values()), seam, blend * fps)
    shapes = tuple(ShapeTrack(*names, values) for names, values in keys.items())
    result = replace(result, rotations=rotations.without_flips(result.rotations), shapes=shapes)
    return replace(avatar.with_clips(result), fps=fps)


def eased(share: Array) -> Array:
    """From 0 to 1, with no speed at either end."""
    share = np.clip(share, 0, 1)
    return share * share * (3 - 2 * share)


def _turns(avatar: Avatar, parts: list[tuple[Clip, float]]) -> Iterator[_Turn]:
    start = 0.0
    for clip, seconds in parts:
        period, seamless = seconds if is_pose(avatar, clip) else clip.span / avatar.fps, loops(avatar, clip)
        for offset in np.arange(0, seconds - 1e-6, period):
            yield _Turn(clip, start + offset, start + min(seconds, offset + period), not (offset and seamless))
        start += seconds


def _fade_in(clip: Clip, keys: list[Array], seam: int, frames: float) -> None:
    rows = np.arange(seam, min(len(clip.frames), seam + int(frames)))
    since, last, before = rows - seam + 1, seam - 1, max(0, seam - 2)
    share, halt = eased(since / (frames + 1)), max(_COASTING * frames, 1e-9)
    ahead = halt * (1 - np.exp(-since / halt))
    for values in (clip.translations, clip.scales):
        coasting = values[last] + (values[last] - values[before]) * ahead[:, None, None] * (values is not clip.scales)
        values[rows] = coasting + (values[rows] - coasting) * share[:, None, None]
    coasting = rotations.slerp(clip.rotations[None, before], clip.rotations[None, last], 1 + ahead[:, None])
    clip.rotations[rows] = rotations.slerp(coasting, clip.rotations[rows], share[:, None])
    for values in keys:
        values[rows] = values[last] + (values[rows] - values[last]) * share
