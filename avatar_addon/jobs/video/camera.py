"""Where the camera is on each frame of a message.

A wide shot follows the whole cast, or their heads and shoulders. The "speaker" shot starts from that: as each turn
begins, it eases to a close-up of whoever speaks, or back to the wide shot if nobody does.
"""

from dataclasses import replace

import numpy as np

from ...formats.message import Message
from ...geometry import framing
from ...geometry.arrays import Array
from ...geometry.signals import fade
from ...humanoid.recognition.recognise import recognise
from ...humanoid.roles import LEG
from ...model.avatar import Avatar
from ...model.posing import outline
from .staging import Staged
from .turns import Turn

_PITCH_DEGREES = 8.0
_MOVE_SECONDS = 0.8
"""From one shot to the next. A third of the move lies before the turn's start."""
_SUBTITLE_ROOM = 0.14
"""The share of the picture's height that is kept free at the bottom."""
_CLOSE_UP_ROOM_SHARE = 0.4
"""How much of that room a close-up keeps. Less shows the speaker larger, but behind the subtitles."""

# Shares of the avatar's height.
_BUST = 0.22
_USUAL_LEGS = 0.5
_CLOSE_UP_WITH_LEGS = 0.88
"""A close-up shows this less the legs, so it ends a little above the hips."""
_LEAST_CLOSE_UP = 0.36


def views_of(staged: Staged, message: Message) -> list[framing.View]:
    """One for each frame."""
    up = staged.axes[:, 2]
    aspect = message.size[0] / message.size[1]
    axes = framing.looking(staged.axes, message.turn, _PITCH_DEGREES)
    room = _SUBTITLE_ROOM if staged.subtitles else 0.0
    outlines = [outline(actor, actor.clips[0]) for actor in staged.actors]
    shown = [_top(points, up, _BUST) for points in outlines] if message.shot == "bust" else outlines
    smoothing_frames = message.fps // 2
    views = framing.track(np.concatenate(shown, axis=1), axes, up, aspect, smoothing_frames, room)
    if message.shot != "speaker":
        return views

    times = np.arange(len(views)) / message.fps
    wide_shots = np.array([_shot_of(view) for view in views])
    shots = wide_shots.copy()
    for turn in staged.turns:
        goal = wide_shots
        if turn.speech:
            points = outlines[turn.actor][_frames_of(turn, message.fps, len(views))]
            upper_body = _upper_body(staged.actors[turn.actor], points, up)
            goal = _shot_of(framing.frame(upper_body, axes, aspect, _CLOSE_UP_ROOM_SHARE * room))
        shots += _move_progress(times, turn.start)[:, None] * (goal - shots)
    return [replace(view, centre=shot[:3], side=float(shot[3])) for view, shot in zip(views, shots, strict=True)]


def _shot_of(view: framing.View) -> Array:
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


def _upper_body(actor: Avatar, points: Array, up: Array) -> Array:
    """(F, M, 3) those of an actor's (F, N, 3) posed points that a close-up shows. `up` is a (3,) direction."""
    humanoid = recognise(actor)
    height = np.ptp(points[0] @ up)
    legs = humanoid.limb_length(LEG) / height if humanoid else _USUAL_LEGS
    return _top(points, up, max(_LEAST_CLOSE_UP, _CLOSE_UP_WITH_LEGS - legs))


def _top(points: Array, up: Array, share: float) -> Array:
    """(F, M, 3) those of (F, N, 3) points that are usually in the top `share` of the height along the (3,) `up`."""
    levels = np.median(points @ up, axis=0)
    return points[:, levels >= levels.max() - share * np.ptp(levels)]
