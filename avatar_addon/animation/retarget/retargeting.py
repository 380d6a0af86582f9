"""Play one body's clips on another of its plan.

Each clip becomes a `Motion`, which belongs to no body. `copying` poses the target from it and places the feet,
`contacts` restores what the source touches, and `travel` moves the root and the props. The face goes by key names.
`four_legs` does the work of the first two for animals.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from ...core import limits
from ...core.report import Report, listed
from ...core.steps import Progress, unwatched
from ...geometry import rotations
from ...geometry.arrays import Array, ranges
from ...geometry.signals import stretches
from ...humanoid.animal import Animal
from ...humanoid.body import Body, body_for
from ...humanoid.completing import completed
from ...humanoid.labels import face_labels, key_labels
from ...humanoid.plans import TAIL
from ...humanoid.recognition.any_plan import require_figure, require_one_plan
from ...humanoid.recognition.humanoid import Humanoid
from ...humanoid.roles import FINGERS, SIDES, TRUNK, is_finger, spoken
from ...humanoid.volumes import Volumes
from ...humanoid.walker import Walker
from ...model.avatar import Avatar
from ...model.clip import ROTATION, Clip, ShapeTrack
from ...model.components.acting import Acting
from ...model.leaps import without_calibration
from ...model.posing import bases_for
from .. import acting
from ..deformation import is_baked
from . import contacts, travel, wrists
from .copying import copied_pose
from .four_legs import Transfer
from .motion import extract
from .touches import find_touches

_NOTICED_TURN = np.cos(np.radians(3) / 2)
"""The w of the quaternion of the smallest turn for which a missing joint is reported."""
_LONGEST_GAP_SECONDS = 1 / 15
_MOST_PIECES = 100
"""Into which one gap between keys is divided."""
_ROUNDED_RATE = 1e-5
"""A frame rate within this share of a whole number is taken to be that number."""
_NOISE = 1e-7
"""A bone that never moves by more leg lengths than this, or by more in its quaternion, is exactly still."""
_LISTED_STRETCHES = 4
_LISTED_CLIPS = 3

_Solution: TypeAlias = tuple[Array, Array, dict[str, Array]]
"""The target's and the source's skinning matrices, and an (F,) mask for each thing that could not be met."""
_Solver: TypeAlias = Callable[[Clip], _Solution]


def retarget(
    source: Avatar,
    onto: Avatar,
    report: Report,
    *,
    in_place: bool = False,
    by_skin: bool = True,
    progress: Progress = unwatched,
) -> list[Clip]:
    """The source's clips for the skeleton and the frame rate of `onto`, with their names and lengths in seconds.

    `in_place` takes the travel out. Without `by_skin`, only the feet are held.
    """
    own_names = onto.skeleton.names
    source = completed(source)
    onto = completed(onto)
    own_bones = np.array([onto.skeleton.names.index(name) for name in own_names])
    warn_of_missing_joints(source, onto, report)
    giver, taker = (body_for(require_figure(each)) for each in (source, onto))
    solve = _solver(giver, taker, by_skin=by_skin)
    limits.POSES.check(source.frame_count * len(onto.skeleton), f'"{source.name}", played on "{onto.name}",')

    clips: list[Clip] = []
    for keyed in source.clips:
        clip = _dense(keyed, source.fps)
        progress(len(clips) / len(source.clips))
        played = _body_clip(clip, giver, taker, solve, report, in_place=in_place)
        played = replace(played, shapes=_face_tracks(clip, source, onto))
        act = source.component(Acting).clips.get(clip.name)
        if act and isinstance(taker, Body):
            played = acting.played(act, played, taker.humanoid, report)
        clips.append(played.of_bones(own_bones))
    return clips


def without_calibration_frames(source: Avatar, report: Report) -> Avatar:
    clips = [without_calibration(clip) for clip in source.clips]
    for whole, clip in zip(source.clips, clips, strict=True):
        if clip is not whole:
            rows = report.findings.setdefault("Calibration", {})
            rows[clip.name] = "its first frame, a calibration pose, was dropped"
    return source.with_clips(*clips)


def _dense(clip: Clip, fps: float) -> Clip:
    """With frames added between keys that are far apart, since a foot is held only on frames."""
    gaps = np.diff(clip.frames)
    pieces = np.ceil(gaps / fps / _LONGEST_GAP_SECONDS - 1e-3).clip(1, _MOST_PIECES).astype(np.int64)
    if pieces.max(initial=1) == 1:
        return clip
    limits.FRAMES.check(int(pieces.sum()), f'The clip "{clip.name}"')
    within_gaps = ranges(np.zeros_like(pieces), pieces) * np.repeat(gaps / pieces, pieces)
    frames = np.repeat(clip.frames[:-1], pieces) + within_gaps
    return clip.at(np.append(frames, clip.frames[-1]))


def _body_clip(clip: Clip, source: Walker, target: Walker, solve: _Solver, report: Report, *, in_place: bool) -> Clip:
    """The clip on the target's bones and at its frame rate, without shape keys."""
    onto = target.avatar
    shots = [_travelling(shot, source, target, solve, in_place=in_place) for shot in _shots(clip)]
    frames = clip.frames[0] + (clip.frames - clip.frames[0]) * _rate_between(source.avatar, onto)
    last_skinning, unmet = shots[-1]
    _warn_of_unmet(clip.name, onto, frames[-len(last_skinning) :], unmet, report)

    played = _as_clip(clip.name, frames, target, np.concatenate([skinning for skinning, _ in shots]))
    for role in source.roles.keys() & target.roles.keys():
        played.stepped[target.roles[role], ROTATION] = clip.stepped[source.roles[role], ROTATION]
    return played


def _shots(clip: Clip) -> list[Clip]:
    """The parts of a clip that are solved apart: a capture's added T-pose must not be smoothed into the motion."""
    motion = without_calibration(clip)
    return [clip] if motion is clip else [clip.take(slice(1)), motion]


def _solver(source: Body | Animal, target: Body | Animal, *, by_skin: bool) -> _Solver:
    """For two bodies of one plan."""
    if isinstance(source, Animal) and isinstance(target, Animal):
        return partial(Transfer(source, target).solve, by_skin=by_skin)
    assert isinstance(source, Body) and isinstance(target, Body)
    return partial(_solve_humanoid, Volumes(source), Volumes(target), by_skin=by_skin)


def _solve_humanoid(source: Volumes, target: Volumes, clip: Clip, *, by_skin: bool) -> _Solution:
    body = target.body
    motion, source_skinning = extract(source.body, clip)
    touches = find_touches(source, source_skinning, motion) if by_skin and body.skinned else None
    skinning = body.to_floor @ copied_pose(motion, target, touches)
    wrists.unwring(body, skinning, motion)
    unmet = contacts.settle(target, skinning, motion, touches) if touches else {}
    travel.move_props(body, skinning, source.body, source_skinning)
    return skinning, source_skinning, unmet


def _travelling(
    clip: Clip, source: Walker, target: Walker, solve: _Solver, *, in_place: bool
) -> tuple[Array, dict[str, Array]]:
    """The target's (F, B, 4, 4) skinning matrices into the world, and (F,) masks of what could not be met."""
    skinning, source_skinning, unmet = solve(clip)
    times = clip.frames / source.avatar.fps
    if in_place:
        travel.remove_travel(target, skinning, times)
    else:
        travel.move_root(target, skinning, times, source, source_skinning)
    return np.linalg.inv(target.to_floor) @ skinning, unmet


def _rate_between(source: Avatar, onto: Avatar) -> float:
    """The target's frames for each of the source's.

    BVH files round their frame time, which would leave every frame slightly beside a whole one.
    """
    is_rounded = abs(source.fps - round(source.fps)) < _ROUNDED_RATE * source.fps
    return onto.fps / (round(source.fps) if is_rounded else source.fps)


def _as_clip(name: str, frames: Array, body: Walker, skinning: Array) -> Clip:
    """A clip with no scaling, on (F,) frames, from (F, B, 4, 4) skinning matrices into the world."""
    bases = bases_for(body.skeleton, skinning @ body.skeleton.rest)
    translations = bases[..., :3, 3]
    quaternions = rotations.from_matrix(bases[..., :3, :3])
    is_moved = np.abs(translations).max(axis=(0, 2)) > _NOISE * body.leg
    is_turned = np.abs(quaternions[..., 1:]).max(axis=(0, 2)) > _NOISE
    return replace(
        Clip.still(name, frames, len(body.skeleton)),
        translations=translations * is_moved[:, None],
        rotations=np.where(is_turned[:, None], rotations.without_flips(quaternions), rotations.NO_TURN),
    )


def _face_tracks(clip: Clip, source: Avatar, onto: Avatar) -> tuple[ShapeTrack, ...]:
    """The clip's shape tracks, for the target's keys that have the same name or the same shared term."""
    if not clip.shapes:
        return ()
    source_labels = (*face_labels(source.shape_key_names), *key_labels(source))  # a motion's keys may be empty
    source_terms = {label.name: label.term for label in source_labels}
    key_for_term = {label.term: label.name for label in key_labels(onto)}
    target_keys = set(onto.shape_key_names)
    track_for_key: dict[str, ShapeTrack] = {}
    for track in clip.shapes:
        name = track.key if track.key in target_keys else key_for_term.get(source_terms.get(track.key, ""))
        if name is not None and not source.only_rests(track) and not is_baked(track.key):
            track_for_key.setdefault(name, track)

    tracks = []
    for mesh in onto.meshes:
        for key in mesh.shape_keys:
            if found := track_for_key.get(key.name):
                tracks.append(ShapeTrack(mesh.name, key.name, found.values, found.stepped))
    return tuple(tracks)


def _warn_of_unmet(name: str, onto: Avatar, frames: Array, unmet: dict[str, Array], report: Report) -> None:
    if unmet:
        faults = "; ".join(f"{words} on frames {_listed_frames(frames, mask)}" for words, mask in unmet.items())
        report.warn(f'The proportions of "{onto.name}" do not allow all of "{name}": {faults}.')


def _listed_frames(frames: Array, mask: Array) -> str:
    """The (F,) frames of an (F,) mask, as in "3, 10 to 14"."""
    texts = [
        f"{first:.0f} to {last:.0f}" if round(last) > round(first) else f"{first:.0f}"
        for first, last in stretches(frames, mask)
    ]
    listing = ", ".join(texts[:_LISTED_STRETCHES])
    more = len(texts) - _LISTED_STRETCHES
    return f"{listing} and {more} more times" if more > 0 else listing


def warn_of_missing_joints(source: Avatar, onto: Avatar, report: Report) -> None:
    """Name the joints that the source's clips move and the avatar lacks. Bodies of two plans are refused."""
    giver = require_figure(source)
    taker = require_figure(onto)
    require_one_plan(giver, taker)
    source = giver.avatar
    source_roles = giver.roles
    target_roles = taker.roles
    lacking = [role for role in giver.plan.parents if role in source_roles and role not in target_roles]
    if not isinstance(taker, Humanoid):  # an animal's chains share their motion among any number of bones
        lacking = [role for role in lacking if role in {"jaw", TAIL[0]}]
    parts: dict[str, None] = {}
    clip_names = []
    for clip in source.clips:
        is_turned = np.abs(clip.rotations[..., 0]).min(axis=0) < _NOTICED_TURN
        moved = [role for role in lacking if is_turned[source_roles[role]]]
        if moved:
            clip_names.append(clip.name)
            parts |= dict.fromkeys(_missing_part(role, target_roles) for role in moved)
    if not parts:
        return
    verb = "moves" if len(clip_names) == 1 else "move"
    warning = f'"{onto.name}" lacks joints that {listed(clip_names, _LISTED_CLIPS)} {verb}: {", ".join(parts)}.'
    if any(spoken(role) in parts for role in TRUNK):
        warning += " The bones that its trunk has share that motion."
    report.warn(warning)


def _missing_part(role: str, present: dict[str, int]) -> str:
    """The words for the largest part around a role that is missing whole: a hand's fingers, a finger, or the joint."""
    finger = next((finger for finger in FINGERS if finger in role), None)
    if not finger:
        return "tail" if role in TAIL else spoken(role)
    side = next(side for side in SIDES if role.startswith(side))
    if not any(is_finger(other) and other.startswith(side) for other in present):
        return f"{side} fingers"
    if any(other.startswith(side + finger) for other in present):
        return spoken(role)
    return f"{side} thumb" if finger == "Thumb" else f"{side} {finger.lower()} finger"
