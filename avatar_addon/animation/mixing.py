"""Play clips one after another, without jumps.

Each clip starts where the one before has brought the avatar. It then fades in over a pose that coasts to a halt from
the last one's end, so that neither place nor speed jumps, and no clip loses time to an overlap.
A humanoid also keeps its heading, enters a gait on the foot that it is on, and leaves standing feet where they are.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..core import limits
from ..geometry import rotations
from ..geometry.arrays import Array, length
from ..geometry.signals import fade
from ..humanoid.body import Body, facing_axes
from ..humanoid.recognition.recognise import recognise, require_humanoid
from ..humanoid.roles import SIDES
from ..model.avatar import Avatar
from ..model.clip import Clip, ShapeTrack
from ..model.posing import outline, skinning_matrices
from . import footfalls
from .retarget import travel

_SEAMLESS = 0.03  # of the avatar's size
_SHORTEST_MOTION_SECONDS = 0.15
_COASTING = 0.2  # of the blend
_FADE_BY_DISTANCE = (0.0, 0.1, 0.6), (0.15, 0.3, 0.8)  # shares of the avatar's size, and their seconds
_LONGEST_GAIT_SECONDS, _LEAST_STRIDE, _PHASES, _PHASE_LEAD_SECONDS = 2.5, 0.4, 48, 0.1
_STANCE_TURN = np.radians(45)  # hips that are turned less still face ahead


@dataclass(frozen=True)
class _Turn:
    """One pass through a clip, in seconds from the start of the sequence."""

    start: float
    end: float
    phase: float
    """The clip's own second at which it starts."""
    fades_in: bool


def is_pose(avatar: Avatar, clip: Clip) -> bool:
    """Whether it is too short to be a motion."""
    return clip.span / avatar.fps < _SHORTEST_MOTION_SECONDS


def loops(avatar: Avatar, clip: Clip) -> bool:
    """Whether it ends in the pose that it starts in, wherever that is."""
    first, last = outline(avatar, clip.take(np.array([0, -1])))
    return bool(length(last - first - (last - first).mean(axis=0)).max() < _SEAMLESS * avatar.size)


def chain(avatar: Avatar, parts: list[tuple[Clip, float]], fps: float, blend: float | None = None) -> Avatar:
    """The avatar at `fps` with one clip from frame 0, in which each part is cut or repeated to last its seconds.

    Unless `blend` states their seconds, fades take as long as the distance between the poses needs.
    """
    count = max(1, round(sum(seconds for _, seconds in parts) * fps))
    limits.POSES.check(limits.FRAMES.check(count, "The mix") * len(avatar.skeleton), "The mix")
    result = Clip.still(parts[0][0].name, np.arange(float(count)), len(avatar.skeleton))
    resting = {(mesh.name, key.name): key.value for mesh in avatar.meshes for key in mesh.shape_keys}
    keys = {(t.mesh, t.key): np.full(count, float(resting[t.mesh, t.key])) for clip, _ in parts for t in clip.shapes}
    body, up = Body(humanoid) if (humanoid := recognise(avatar)) else None, facing_axes(avatar)[:, 2]
    start, ending, seams = 0.0, None, []
    for clip, seconds in parts:
        phase = _phase(avatar, ending, clip, fps) if body and ending else 0.0
        for turn in _turns(avatar, clip, start, seconds, phase):
            first, end = (min(count, round(moment * fps)) for moment in (turn.start, turn.end))
            times = np.r_[turn.start, np.arange(first, end) / fps, turn.end - 1 / fps, turn.end] - turn.start
            played = clip.at(clip.frames[0] + (times + turn.phase) * avatar.fps)
            if ending:
                played = _moved(avatar, played, _placement(avatar, body, ending, played, turn.fades_in, fps, up))
            ending = played.take(slice(-2, None))
            _put(result, slice(first, end), played.take(slice(1, -2)))
            for track in played.shapes:
                keys[track.mesh, track.key][first:end] = track.values[1:-2]
            seams += [first] if turn.fades_in and 0 < first < count else []
        start += seconds
    for seam, following in pairwise([*seams, count]):
        frames = (_needed_seconds(avatar, result.take(slice(seam - 1, seam + 1))) if blend is None else blend) * fps
        rows = slice(seam, min(following, seam + int(max(frames, footfalls.STRIDE_SECONDS * fps))))
        coming = footfalls.posed(body, result.take(rows)) if body and frames >= 1 and seam < following else None
        _fade_in(result, list(keys.values()), seam, frames)
        if body and coming is not None:
            last, faded = (footfalls.posed(body, result.take(each)) for each in (slice(seam - 1, seam), rows))
            footfalls.step_over(body, last[0], coming, faded, fade(np.arange(len(faded)), -1, frames), fps)
            _put(result, rows, footfalls.as_clip(result.take(rows), body, faded), ("translations", "rotations"))
    shapes = tuple(ShapeTrack(*names, values) for names, values in keys.items())
    result = replace(result, rotations=rotations.without_flips(result.rotations), shapes=shapes)
    return replace(avatar.with_clips(result), fps=fps)


def _turns(avatar: Avatar, clip: Clip, start: float, seconds: float, phase: float) -> Iterator[_Turn]:
    period, seamless = seconds if is_pose(avatar, clip) else clip.span / avatar.fps, loops(avatar, clip)
    for index, offset in enumerate(np.arange(-phase, seconds - 1e-6, period)):
        begin, end = start + max(offset, 0), start + min(seconds, offset + period)
        yield _Turn(begin, end, -min(offset, 0), fades_in=not (index and seamless))


def _put(
    clip: Clip, rows: slice, part: Clip, tracks: tuple[str, ...] = ("translations", "rotations", "scales")
) -> None:
    for name in tracks:
        getattr(clip, name)[rows] = getattr(part, name)


def _centred(avatar: Avatar, clip: Clip) -> Array:
    points = outline(avatar, clip)
    return np.asarray(points - points.mean(axis=1, keepdims=True))


def _needed_seconds(avatar: Avatar, poses: Clip) -> float:
    first, last = _centred(avatar, poses)
    return float(np.interp(np.percentile(length(last - first), 95) / avatar.size, *_FADE_BY_DISTANCE))


def _phase(avatar: Avatar, ending: Clip, clip: Clip, fps: float) -> float:
    """The second at which a gait's feet are most like those of the two last frames. Other clips start at 0."""
    if is_pose(avatar, clip) or clip.span / avatar.fps > _LONGEST_GAIT_SECONDS or not loops(avatar, clip):
        return 0.0
    body, seconds = Body(require_humanoid(avatar)), np.linspace(0, clip.span / avatar.fps, _PHASES, endpoint=False)

    def feet(poses: Clip) -> Array:
        skinning = footfalls.posed(body, poses)
        axes = skinning[:, body.roles["hips"], :3, :3] @ body.upright[body.roles["hips"]] * body.leg
        return np.einsum("sfi,fij->fsj", footfalls.ankles(body, skinning) - body.joint(skinning, "hips"), axes)

    now, soon = (feet(clip.at(clip.frames[0] + (seconds + lead) * avatar.fps)) for lead in (0, 1 / fps))
    if np.ptp(now[:, 0] - now[:, 1], axis=0).max() < _LEAST_STRIDE:
        return 0.0
    before, last = feet(ending)
    costs = length(now - last) ** 2 + length((soon - now - last + before) * fps * _PHASE_LEAD_SECONDS) ** 2
    return float(seconds[costs.sum(axis=1).argmin()])


def _placement(
    avatar: Avatar, body: Body | None, ending: Clip, played: Clip, is_new: bool, fps: float, up: Array
) -> Array:
    """(4, 4) what brings a clip's start to the two last frames before it: by a standing foot, or else as a whole."""
    ends, move = (ending.take(slice(1, 2)), played.take(slice(1))), np.eye(4)
    last, first = (outline(avatar, each)[0].mean(axis=0) for each in ends)
    if body:
        poses = [footfalls.posed(body, each) for each in ends]
        was, now = (float(travel.headings(body, each, np.zeros(1))[0]) for each in poses)
        turn = was * (abs(was) > _STANCE_TURN) - now * (abs(now) > _STANCE_TURN) if is_new else was - now
        move = rotations.affine(rotations.to_matrix(rotations.from_vector(up * turn)), np.zeros(3))
        side = footfalls.support(body, footfalls.posed(body, ending), fps) if is_new else None
        if side is not None and footfalls.standing(body, poses[1])[side, 0] > 0.5:
            last, first = (body.joint(skinning_matrices(body.skeleton, e), SIDES[side] + "Foot")[0] for e in ends)
    shift = last - rotations.transform(move, first)
    move[:3, 3] = shift - (shift @ up) * up
    return move


def _moved(avatar: Avatar, clip: Clip, move: Array) -> Clip:
    skeleton, is_root = avatar.skeleton, avatar.skeleton.parents[:, None] < 0
    local = skeleton.unbind @ move @ skeleton.rest
    turns = rotations.multiply(rotations.from_matrix(rotations.nearest_rotation(local[:, :3, :3])), clip.rotations)
    return replace(
        clip,
        translations=np.where(is_root, rotations.transform(local, clip.translations), clip.translations),
        rotations=np.where(is_root, turns, clip.rotations),
    )


def _fade_in(clip: Clip, keys: list[Array], seam: int, frames: float) -> None:
    rows = np.arange(seam, min(len(clip.frames), seam + int(frames)))
    since, last, before = rows - seam + 1, seam - 1, max(0, seam - 2)
    share, halt = fade(since, 0, frames + 1), max(_COASTING * frames, 1e-9)
    ahead = halt * (1 - np.exp(-since / halt))
    for values in (clip.translations, clip.scales):
        coasting = values[last] + (values[last] - values[before]) * ahead[:, None, None] * (values is not clip.scales)
        values[rows] = coasting + (values[rows] - coasting) * share[:, None, None]
    coasting = rotations.slerp(clip.rotations[None, before], clip.rotations[None, last], 1 + ahead[:, None])
    clip.rotations[rows] = rotations.slerp(coasting, clip.rotations[rows], share[:, None])
    for values in keys:
        values[rows] = values[last] + (values[rows] - values[last]) * share
