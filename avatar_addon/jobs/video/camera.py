"""Where the camera is on each frame of a message."""

from dataclasses import replace

import numpy as np

from ...formats.message import Message
from ...geometry import framing
from ...geometry.arrays import Array
from ...geometry.signals import fade
from ...humanoid.recognition.recognise import recognise
from ...humanoid.roles import LEG
from ...model.posing import outline
from .staging import Staged

_PITCH = 8.0
_BUST = 0.22  # of the avatar's height
_SUBTITLE_ROOM = 0.14  # of the picture's height
_MOVE_SECONDS, _LEAST_SHOWN = 0.8, 0.36


def views_of(staged: Staged, message: Message) -> list[framing.View]:
    up, aspect = staged.axes[:, 2], message.size[0] / message.size[1]
    axes, room = framing.looking(staged.axes, message.turn, _PITCH), _SUBTITLE_ROOM * bool(staged.subtitles)
    outlines = [outline(actor, actor.clips[0]) for actor in staged.actors]
    shown = [_top(points, up, _BUST) if message.shot == "bust" else points for points in outlines]
    views = framing.track(np.concatenate(shown, axis=1), axes, up, aspect, message.fps // 2, room)
    if message.shot != "speaker":
        return views
    times, wide = np.arange(len(views)) / message.fps, np.array([(*view.centre, view.side) for view in views])
    places = wide.copy()
    for turn in staged.turns:
        goal, first = wide, min(round(turn.start * message.fps), len(views) - 1)
        if turn.speech:
            points, actor = (
                outlines[turn.actor][first : max(first + 1, round(turn.end * message.fps))],
                staged.actors[turn.actor],
            )
            humanoid = recognise(actor)
            legs = humanoid.limb_length(LEG) / np.ptp(points[0] @ up) if humanoid else 0.5
            close = framing.frame(_top(points, up, max(_LEAST_SHOWN, 0.88 - legs)), axes, aspect, 0.4 * room)
            goal = np.array([*close.centre, close.side])
        share = (
            fade(times, turn.start - _MOVE_SECONDS / 3, turn.start + _MOVE_SECONDS * 2 / 3)
            if turn.start
            else np.ones(len(times))
        )
        places += share[:, None] * (goal - places)
    return [replace(view, centre=place[:3], side=float(place[3])) for view, place in zip(views, places, strict=True)]


def _top(points: Array, up: Array, share: float) -> Array:
    """Those of (F, N, 3) points that are usually in this share of the height."""
    levels = np.median(points @ up, axis=0)
    return points[:, levels >= levels.max() - share * np.ptp(levels)]
