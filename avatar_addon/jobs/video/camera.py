"""Where the camera is on each frame of a message.

A wide shot follows the whole cast, or their heads and shoulders. The "speaker" shot starts from that: as each turn
begins, it eases in on whoever speaks, together with whom they speak to, or back to the wide shot if nobody does.

A closer shot is a level on the body: it holds all that is above that level on any of its frames, such as a raised hand.

A composed message has one steady shot, which its plan states.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...formats.message import Message
from ...formats.plan import Shot
from ...geometry import framing
from ...geometry.arrays import Array
from ...geometry.signals import fade
from ...humanoid.body import Body, body_of
from ...humanoid.roles import SIDES
from ...model.avatar import Avatar
from ...model.posing import outline, skinning_matrices
from .blocking import addressees
from .staging import Staged
from .turns import Turn

_PITCH_DEGREES = 8.0
_MOVE_SECONDS = 0.8
"""From one shot to the next. A third of the move lies before the turn's start."""
_SUBTITLE_ROOM = 0.14
"""The share of the picture's height that is kept free at the bottom."""
_CLOSE_UP_ROOM_SHARE = 0.4
"""How much of that room a close-up keeps. Less shows the speaker larger, but behind the subtitles."""

_HAND_BEYOND_WRIST = 0.35
"""As a share of the way from the shoulder to the wrist."""


@dataclass(frozen=True)
class _Crop:
    """The level at which a shot ends. Of the two it takes the lower, so that a large head is never cut."""

    from_top: float
    """As a share of the actor's height."""
    down_the_trunk: float
    """As a share of the way from the shoulders to the hips, for a humanoid."""


_BUST = _Crop(from_top=0.22, down_the_trunk=0.1)
_CLOSE_UP = _Crop(from_top=0.38, down_the_trunk=0.8)


@dataclass(frozen=True)
class _Subject:
    """An actor on each of F frames. Levels are along the stage's up."""

    points: Array
    """(F, N, 3) its outline."""
    levels: Array
    """(F, N) of those points."""
    shoulders: Array | None = None
    hips: Array | None = None
    fingertips: Array | None = None
    """(F,) levels each, for a humanoid. That of the fingertips is the lower hand's."""

    def level_of(self, crop: _Crop, frames: slice) -> float:
        usual = np.median(self.levels[frames], axis=0)
        level = usual.max() - crop.from_top * np.ptp(usual)
        if self.shoulders is None or self.hips is None:
            return float(level)
        on_trunk = self.shoulders + crop.down_the_trunk * (self.hips - self.shoulders)
        return float(min(level, np.median(on_trunk[frames])))


def shot_of(points: Array) -> Shot:
    """The one that holds (N, 3) points above the subtitles. It keeps their room, so that typing does not move it."""
    view = framing.frame(points, framing.looking(np.eye(3), 0, _PITCH_DEGREES), room=_SUBTITLE_ROOM)
    x, y, z = view.centre.tolist()
    return Shot((x, y, z), view.side, _PITCH_DEGREES)


def views_of(staged: Staged, message: Message) -> list[framing.View]:
    """One for each frame."""
    if message.plan:
        shot = message.plan.shot
        view = framing.View(framing.looking(staged.axes, 0, shot.pitch), np.array(shot.centre), shot.side)
        return [view] * len(staged.actors[0].clips[0].frames)
    up = staged.axes[:, 2]
    aspect = message.size[0] / message.size[1]
    axes = framing.looking(staged.axes, message.turn, _PITCH_DEGREES)
    room = _SUBTITLE_ROOM if staged.subtitles else 0.0
    subjects = [_subject_of(actor, up) for actor in staged.actors]
    shown = [_bust(subject) if message.shot == "bust" else subject.points for subject in subjects]
    smoothing_frames = message.fps // 2
    views = framing.track(np.concatenate(shown, axis=1), axes, up, aspect, smoothing_frames, room)
    if message.shot != "speaker":
        return views

    times = np.arange(len(views)) / message.fps
    wide_shots = np.array([_blended_values(view) for view in views])
    shots = wide_shots.copy()
    for turn, addressee in zip(staged.turns, addressees([turn.actor for turn in staged.turns]), strict=True):
        goal = wide_shots
        if turn.speech:
            points = _close_up(subjects, turn, addressee, _frames_of(turn, message.fps, len(views)))
            goal = _blended_values(framing.frame(points, axes, aspect, _CLOSE_UP_ROOM_SHARE * room))
        shots += _move_progress(times, turn.start)[:, None] * (goal - shots)
    return [replace(view, centre=shot[:3], side=float(shot[3])) for view, shot in zip(views, shots, strict=True)]


def _blended_values(view: framing.View) -> Array:
    """(4,) the centre and the side, which are what a move blends."""
    return np.array([*view.centre, view.side])


def _frames_of(turn: Turn, fps: int, frame_count: int) -> slice:
    """At least one."""
    first = min(round(turn.start * fps), frame_count - 1)
    end = max(first + 1, round(turn.end * fps))
    return slice(first, end)


def _move_progress(times: Array, start: float) -> Array:
    """(F,) from 0 to 1 at (F,) seconds, for the turn that begins at `start`. The first turn needs no move."""
    if not start:
        return np.ones(len(times))
    return fade(times, start - _MOVE_SECONDS / 3, start + _MOVE_SECONDS * 2 / 3)


def _subject_of(actor: Avatar, up: Array) -> _Subject:
    """`up` is a (3,) direction."""
    (clip,) = actor.clips
    points = outline(actor, clip)
    body = body_of(actor)
    if not isinstance(body, Body):
        return _Subject(points, points @ up)
    skinning = skinning_matrices(actor.skeleton, clip)
    shoulders, hips, wrists = (
        np.array([body.joint(skinning, side + part) @ up for side in SIDES])
        for part in ("UpperArm", "UpperLeg", "Hand")
    )
    fingertips = wrists + _HAND_BEYOND_WRIST * (wrists - shoulders)
    return _Subject(points, points @ up, shoulders.mean(axis=0), hips.mean(axis=0), fingertips.min(axis=0))


def _bust(subject: _Subject) -> Array:
    """(F, M, 3) the points that are usually in its head and shoulders."""
    return subject.points[:, np.median(subject.levels, axis=0) >= subject.level_of(_BUST, slice(None))]


def _close_up(subjects: list[_Subject], turn: Turn, addressee: int | None, frames: slice) -> Array:
    """(M, 3) the points that the shot of a turn with speech must hold."""
    speaker = subjects[turn.actor]
    shown = [speaker] if addressee is None else [speaker, subjects[addressee]]
    level = min(subject.level_of(_CLOSE_UP, frames) for subject in shown)
    if turn.clip and speaker.fingertips is not None:  # the starter gestures stay above the waist, but a clip may not
        level = min(level, speaker.fingertips[frames].min())
    return np.concatenate([subject.points[frames][subject.levels[frames] >= level] for subject in shown])
