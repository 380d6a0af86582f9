"""Play clips one after another, without jumps.

Each clip starts where the one before has brought the avatar. It then fades in over a pose that coasts to a halt from
the last one's end, so that neither place nor speed jumps, and no clip loses time to an overlap.
A body of a known plan also keeps its heading, enters a gait on the foot that it is on, and leaves standing feet where
they are.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..core import limits
from ..geometry import rotations
from ..geometry.arrays import Array, length
from ..geometry.signals import fade
from ..humanoid.body import body_of
from ..humanoid.role_axes import UP
from ..humanoid.walker import Walker
from ..model.avatar import Avatar
from ..model.clip import Clip, ShapeTrack
from ..model.posing import outline, skinning_matrices
from . import footfalls
from .retarget import travel

_SEAMLESS_GAP = 0.03
"""The most that a loop's last pose differs from its first, as a share of the avatar's size."""
_SHORTEST_MOTION_SECONDS = 0.15

_POSE_DISTANCES = (0.0, 0.1, 0.6)
_FADE_SECONDS = (0.15, 0.3, 0.8)
"""How long a fade takes between poses that are `_POSE_DISTANCES` apart, in shares of the avatar's size."""
_DISTANCE_PERCENTILE = 95
"""Of the distances between two poses' points. A few stray points do not lengthen a fade."""
_COASTING_SHARE = 0.2
"""The time constant with which the old motion dies away, as a share of the fade."""

_LONGEST_GAIT_SECONDS = 2.5
_SHORTEST_STRIDE = 0.4
"""In leg lengths. A loop that is longer, or whose feet pass each other by less, is no gait."""
_TRIED_PHASES = 48
_VELOCITY_SECONDS = 0.1
"""When phases are compared, a foot's velocity counts as the distance that it covers in this time."""
_STANCE_YAW = np.radians(45)
"""Hips that are turned by less than this still face ahead."""


@dataclass(frozen=True)
class _Pass:
    """One pass through a clip, in seconds from the start of the sequence."""

    start: float
    end: float
    phase: float
    """The clip's own second at which it starts."""
    fades_in: bool
    """It does, unless it carries on a seamless loop."""


@dataclass(frozen=True)
class _Stage:
    """What all passes of a sequence share."""

    avatar: Avatar
    body: Walker | None
    up: Array
    """(3,) in the world."""
    fps: float
    """The sequence's, which need not be the avatar's."""
    stays: bool


def is_pose(avatar: Avatar, clip: Clip) -> bool:
    """Whether it is too short to be a motion."""
    return clip.span / avatar.fps < _SHORTEST_MOTION_SECONDS


def loops(avatar: Avatar, clip: Clip) -> bool:
    """Whether it ends in the pose that it starts in, wherever that is."""
    first, last = outline(avatar, clip.take(np.array([0, -1])))
    moves = last - first
    return bool(length(moves - moves.mean(axis=0)).max() < _SEAMLESS_GAP * avatar.size)


def chain(
    avatar: Avatar, parts: list[tuple[Clip, float]], fps: float, blend: float | None = None, *, stays: bool = False
) -> Avatar:
    """The avatar at `fps` with one clip from frame 0, in which each part is cut or repeated to last its seconds.

    Unless `blend` states their seconds, fades take as long as the distance between the poses needs. An avatar that
    `stays` plays each clip at the clip's own place and heading.
    """
    count = max(1, round(sum(seconds for _, seconds in parts) * fps))
    limits.FRAMES.check(count, "The mix")
    limits.POSES.check(count * len(avatar.skeleton), "The mix")
    body = body_of(avatar)
    stage = _Stage(avatar, body, body.clip_axes[:, 2] if body else UP, fps, stays)

    sequence = Clip.still(parts[0][0].name, np.arange(float(count)), len(avatar.skeleton))
    shape_values = _resting_shape_values(avatar, [clip for clip, _ in parts], count)
    seams = _lay_end_to_end(stage, parts, sequence, shape_values)
    for seam, next_seam in pairwise([*seams, count]):
        seconds = _fade_seconds(avatar, sequence, seam) if blend is None else blend
        _smooth_seam(stage, sequence, list(shape_values.values()), seam, next_seam, seconds * fps)

    shapes = tuple(ShapeTrack(*key, values) for key, values in shape_values.items())
    sequence = replace(sequence, rotations=rotations.without_flips(sequence.rotations), shapes=shapes)
    return replace(avatar.with_clips(sequence), fps=fps)


def _resting_shape_values(avatar: Avatar, clips: list[Clip], count: int) -> dict[tuple[str, str], Array]:
    """(count,) its value at rest, for each mesh and key that any of the clips plays."""
    resting = {(mesh.name, key.name): key.value for mesh in avatar.meshes for key in mesh.shape_keys}
    played = [(track.mesh, track.key) for clip in clips for track in clip.shapes]
    return {key: np.full(count, float(resting[key])) for key in played}


def _lay_end_to_end(
    stage: _Stage, parts: list[tuple[Clip, float]], sequence: Clip, shape_values: dict[tuple[str, str], Array]
) -> list[int]:
    """Write the parts into `sequence` and the (F,) `shape_values`. Returns the frames on which a fade must start."""
    avatar = stage.avatar
    fps = stage.fps
    count = len(sequence.frames)
    seams = []
    start = 0.0
    ending: Clip | None = None
    for clip, seconds in parts:
        phase = _entry_phase(stage.body, ending, clip, fps) if stage.body and ending else 0.0
        for each in _passes(avatar, clip, start, seconds, phase):
            first = min(count, round(each.start * fps))
            end = min(count, round(each.end * fps))
            # A pass seldom starts or ends on a frame. Its exact start, and its last two poses, are sampled as well.
            times = np.r_[each.start, np.arange(first, end) / fps, each.end - 1 / fps, each.end] - each.start
            on_frames = slice(1, -2)
            played = clip.at(clip.frames[0] + (times + each.phase) * avatar.fps)
            if ending and not stage.stays:
                played = _moved(avatar, played, _placement(stage, ending, played, is_new=each.fades_in))
            ending = played.take(slice(-2, None))

            rows = slice(first, end)
            sequence.translations[rows] = played.translations[on_frames]
            sequence.rotations[rows] = played.rotations[on_frames]
            sequence.scales[rows] = played.scales[on_frames]
            for track in played.shapes:
                shape_values[track.mesh, track.key][rows] = track.values[on_frames]
            if each.fades_in and 0 < first < count:
                seams.append(first)
        start += seconds
    return seams


def _passes(avatar: Avatar, clip: Clip, start: float, seconds: float, phase: float) -> Iterator[_Pass]:
    """The repeats of a clip that fill `seconds` from `start` on. The first begins `phase` seconds into the clip."""
    period = seconds if is_pose(avatar, clip) else clip.span / avatar.fps
    is_seamless = loops(avatar, clip)
    for index, offset in enumerate(np.arange(-phase, seconds - 1e-6, period)):
        yield _Pass(
            start=start + max(offset, 0),
            end=start + min(seconds, offset + period),
            phase=-min(offset, 0),
            fades_in=index == 0 or not is_seamless,
        )


def _entry_phase(body: Walker, ending: Clip, clip: Clip, fps: float) -> float:
    """The second at which a gait's feet are most like those of the two frames of `ending`. Other clips start at 0."""
    avatar = body.avatar
    period = clip.span / avatar.fps
    if is_pose(avatar, clip) or period > _LONGEST_GAIT_SECONDS or not loops(avatar, clip):
        return 0.0
    phases = np.linspace(0, period, _TRIED_PHASES, endpoint=False)
    feet = _ankles_from_hips(body, clip.at(clip.frames[0] + phases * avatar.fps))
    stride = np.ptp(feet[:, 0] - feet[:, 1], axis=0).max()
    if stride < _SHORTEST_STRIDE:
        return 0.0
    next_feet = _ankles_from_hips(body, clip.at(clip.frames[0] + (phases + 1 / fps) * avatar.fps))
    before, last = _ankles_from_hips(body, ending)
    velocity_gaps = (next_feet - feet - last + before) * fps
    costs = length(feet - last) ** 2 + length(velocity_gaps * _VELOCITY_SECONDS) ** 2
    return float(phases[costs.sum(axis=1).argmin()])


def _ankles_from_hips(body: Walker, clip: Clip) -> Array:
    """(F, L, 3) the ankles, in the axes of the hips and in leg lengths."""
    skinning = footfalls.posed(body, clip)
    hips = body.roles["hips"]
    axes = skinning[:, hips, :3, :3] @ body.upright[hips] * body.leg
    offsets = footfalls.ankles(body, skinning) - body.joint(skinning, "hips")
    return np.einsum("sfi,fij->fsj", offsets, axes)


def _placement(stage: _Stage, ending: Clip, played: Clip, *, is_new: bool) -> Array:
    """(4, 4) the move over the floor, in the world, that brings the start of `played` to the two frames of `ending`.

    A new clip is joined at a foot that stands in both, if there is one. Otherwise the poses' centres are joined.
    """
    body = stage.body
    last_pose = ending.take(slice(1, 2))
    first_pose = played.take(slice(1))
    move = np.eye(4)
    foot = None
    if body:
        yaw = _yaw_between(body, last_pose, first_pose, is_new=is_new)
        move = rotations.affine(rotations.to_matrix(rotations.from_vector(stage.up * yaw)), np.zeros(3))
        foot = _shared_support(body, ending, first_pose, stage.fps) if is_new else None

    def anchor(pose: Clip) -> Array:
        if body and foot:
            return body.joint(skinning_matrices(body.skeleton, pose), foot)[0]
        return outline(stage.avatar, pose)[0].mean(axis=0)

    shift = anchor(last_pose) - rotations.transform(move, anchor(first_pose))
    move[:3, 3] = shift - (shift @ stage.up) * stage.up
    return move


def _yaw_between(body: Walker, last_pose: Clip, first_pose: Clip, *, is_new: bool) -> float:
    """The radians that give the first pose the last one's heading. Between two clips, a mere stance is no heading."""

    def heading(pose: Clip) -> float:
        yaw = float(travel.headings(body, footfalls.posed(body, pose), np.zeros(1))[0])
        return 0.0 if is_new and abs(yaw) <= _STANCE_YAW else yaw

    return heading(last_pose) - heading(first_pose)


def _shared_support(body: Walker, ending: Clip, first_pose: Clip, fps: float) -> str | None:
    """The role of the foot that stands still at the end of `ending`, if it also stands in the next pose."""
    side = footfalls.supporting_side(body, footfalls.posed(body, ending), fps)
    if side is None:
        return None
    stands = footfalls.standing(body, footfalls.posed(body, first_pose))[side, 0] > 0.5
    return body.legs[side] + "Foot" if stands else None


def _moved(avatar: Avatar, clip: Clip, move: Array) -> Clip:
    """The clip with a (4, 4) move of the world applied to its root bones."""
    skeleton = avatar.skeleton
    is_root = skeleton.parents[:, None] < 0
    local = skeleton.unbind @ move @ skeleton.rest
    turns = rotations.from_matrix(rotations.nearest_rotation(local[:, :3, :3]))
    return replace(
        clip,
        translations=np.where(is_root, rotations.transform(local, clip.translations), clip.translations),
        rotations=np.where(is_root, rotations.multiply(turns, clip.rotations), clip.rotations),
    )


def _fade_seconds(avatar: Avatar, sequence: Clip, seam: int) -> float:
    """How long a fade the poses on both sides of a seam need."""
    points = outline(avatar, sequence.take(slice(seam - 1, seam + 1)))
    before, after = points - points.mean(axis=1, keepdims=True)
    distance = np.percentile(length(after - before), _DISTANCE_PERCENTILE) / avatar.size
    return float(np.interp(distance, _POSE_DISTANCES, _FADE_SECONDS))


def _smooth_seam(
    stage: _Stage, sequence: Clip, shape_values: list[Array], seam: int, next_seam: int, fade_frames: float
) -> None:
    """Fade in what follows a seam, and keep a body's feet from sliding meanwhile. All changes are in place."""
    body = stage.body
    if not body or fade_frames < 1 or seam >= next_seam:
        _fade_in(sequence, shape_values, seam, fade_frames)
        return
    stepping_frames = int(max(fade_frames, footfalls.STRIDE_SECONDS * stage.fps))
    rows = slice(seam, min(next_seam, seam + stepping_frames))
    incoming = footfalls.posed(body, sequence.take(rows))
    _fade_in(sequence, shape_values, seam, fade_frames)
    (last,) = footfalls.posed(body, sequence.take(slice(seam - 1, seam)))
    faded = footfalls.posed(body, sequence.take(rows))
    blend = fade(np.arange(len(faded)), -1, fade_frames)
    footfalls.step_over(body, last, incoming, faded, blend, stage.fps)
    stepped = footfalls.as_clip(sequence.take(rows), body, faded)
    sequence.translations[rows] = stepped.translations
    sequence.rotations[rows] = stepped.rotations


def _fade_in(sequence: Clip, shape_values: list[Array], seam: int, fade_frames: float) -> None:
    """Blend in place from the motion before a seam, as it coasts to a halt. Scales and shape keys do not coast."""
    rows = np.arange(seam, min(len(sequence.frames), seam + int(fade_frames)))
    last = seam - 1
    before_last = max(0, seam - 2)
    elapsed = rows - last
    weights = fade(elapsed, 0, fade_frames + 1)
    time_constant = max(_COASTING_SHARE * fade_frames, 1e-9)
    coasted = time_constant * (1 - np.exp(-elapsed / time_constant))  # in frames at the old speed

    translations = sequence.translations
    coasting = translations[last] + (translations[last] - translations[before_last]) * coasted[:, None, None]
    translations[rows] = coasting + (translations[rows] - coasting) * weights[:, None, None]

    quaternions = sequence.rotations
    coasting = rotations.slerp(quaternions[None, before_last], quaternions[None, last], 1 + coasted[:, None])
    quaternions[rows] = rotations.slerp(coasting, quaternions[rows], weights[:, None])

    scales = sequence.scales
    scales[rows] = scales[last] + (scales[rows] - scales[last]) * weights[:, None, None]
    for values in shape_values:
        values[rows] = values[last] + (values[rows] - values[last]) * weights
