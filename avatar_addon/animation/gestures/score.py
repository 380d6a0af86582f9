"""Gestures in time. Each is prepared, lands its stroke on a given moment, holds or loops it, and is retracted."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ...geometry.arrays import Array
from ...geometry.signals import fade
from ...humanoid.labels import clip_label
from ...humanoid.roles import SIDES

Poses: TypeAlias = dict[str, Array]
"""The channels that gestures.toml explains. One pose by itself lacks the axis F.

"left" and "right" are (F, 4, 3), "head" and "trunk" (F, 3) degrees, "shoulders" (F,) degrees, and "hips" (F, 2) metres.
"""
WRIST, FINGERS_AIM, PALM, CURLS = range(4)
"""The rows of a hand's channel."""
YAW, PITCH, ROLL = range(3)
"""The columns of the head's and the trunk's: to the left, down, and tilted to the left."""

BEATS = ("Beat", "LeftBeat")
_RESTING_BODY = {"head": [0, 0, 0], "trunk": [0, 0, 0], "shoulders": -7, "hips": [0, 0]}
_LEAD_SECONDS = 0.17
"""From a gesture's lead to its stroke."""
_RETRACT_SECONDS = 0.5

_BREATH_SECONDS = 4.0
_BREATH_TRUNK_DEGREES = 0.7
_BREATH_HEAD_DEGREES = 0.5
_BREATH_SHOULDER_DEGREES = 1.0
"""On breathing in, the trunk leans back, the head makes up for most of that, and the shoulders rise."""


@dataclass(frozen=True)
class Gesture:
    stroke: tuple[Poses, ...]
    """Its key poses."""
    lead: Poses | None = None
    """Where the stroke swings from."""
    prepare: float = 0.4
    """The seconds from rest to its first pose."""
    step: float = 0.25
    """The seconds between its key poses."""
    loops: bool = False
    seconds: float = 0.0
    """How long the stroke usually lasts. With 0, it goes through its poses once."""

    @property
    def usual_seconds(self) -> float:
        return self.seconds or self.step * (len(self.stroke) - 1)


@dataclass(frozen=True)
class Stroke:
    gesture: str
    at: float
    """The second on which it lands."""
    seconds: float | None = None
    """How long it holds or loops, if not as usual."""

    @property
    def span(self) -> tuple[float, float]:
        """In seconds, from the start of its preparation to the end of its retraction."""
        gesture = gestures()[self.gesture]
        start = self.at - gesture.prepare
        if gesture.lead:
            start -= _LEAD_SECONDS
        return start, self.at + (self.seconds or gesture.usual_seconds) + _RETRACT_SECONDS


def _read_pose(table: dict[str, Any]) -> Poses:
    channels = dict(table)
    if "hands" in channels:
        channels = dict.fromkeys(SIDES, channels.pop("hands")) | channels
    return {name: np.array(value, float) for name, value in channels.items()}


def _read_gesture(table: dict[str, Any]) -> Gesture:
    fields = dict(table)
    fields["stroke"] = tuple(map(_read_pose, table["stroke"]))
    fields["lead"] = _read_pose(table.get("lead", {}))
    return Gesture(**fields)


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("gestures.toml").read_text("utf-8"))


@cache
def gestures() -> dict[str, Gesture]:
    return {name: _read_gesture(table) for name, table in _tables().items() if name != "rest"}


def gesture_called(word: str) -> str | None:
    """A gesture's name, from that name in any case or from a word for its label, such as "nod"."""
    names = {name.lower(): name for name in gestures()}
    letters = "".join(filter(str.isalpha, word.lower()))
    if letters in names:
        return names[letters]
    if word.strip().isalpha():
        return names.get(clip_label(word).term.lower())
    return None


def repeated(gesture: str, seconds: float | None = None) -> list[Stroke]:
    """Strokes from 0 on, each from rest to rest: one, or as many as begin within `seconds`."""
    start, end = Stroke(gesture, 0).span
    period = end - start
    return [Stroke(gesture, begin - start) for begin in np.arange(0, (seconds or period) - 1e-6, period).tolist()]


def performed(strokes: Iterable[Stroke], times: Array, breathed_seconds: float = 0.0) -> Poses:
    """The poses at (F,) seconds. A later gesture takes over the channels that it uses.

    Under all the body breathes, as if it had begun to `breathed_seconds` before.
    """
    rest = _read_pose(_tables()["rest"] | _RESTING_BODY)
    poses = {name: np.repeat(value[None], len(times), axis=0) for name, value in rest.items()}
    for stroke in sorted(strokes, key=lambda each: each.at):
        _add_stroke(poses, stroke, times, rest)
    breath = np.sin(2 * np.pi * (breathed_seconds + times) / _BREATH_SECONDS)
    poses["trunk"][:, PITCH] -= _BREATH_TRUNK_DEGREES * breath
    poses["head"][:, PITCH] += _BREATH_HEAD_DEGREES * breath
    poses["shoulders"] += _BREATH_SHOULDER_DEGREES * breath
    return poses


def _add_stroke(poses: Poses, stroke: Stroke, all_times: Array, rest: Poses) -> None:
    """Blend one gesture over the poses at (F,) seconds, in place. `rest` fills in what one of its key poses lacks."""
    gesture = gestures()[stroke.gesture]
    keys = gesture.stroke
    start, end = stroke.span
    release = end - _RETRACT_SECONDS
    rows = np.flatnonzero((all_times > start) & (all_times < end))
    times = all_times[rows]
    weights = fade(times, start, start + gesture.prepare) * fade(times, end, release)

    steps = (times.clip(stroke.at, release) - stroke.at) / gesture.step
    if not gesture.loops:
        steps = steps.clip(max=len(keys) - 1)
    before = steps.astype(int) % len(keys)
    after = (before + 1) % len(keys)
    eased = fade(steps % 1, 0, 1)

    for channel in {channel for key in keys for channel in key}:
        key_values = np.array([key.get(channel, rest[channel]) for key in keys])
        values = _lerp(key_values[before], key_values[after], eased)
        if gesture.lead:
            values = _lerp(gesture.lead[channel], values, fade(times, stroke.at - _LEAD_SECONDS, stroke.at))
        poses[channel][rows] = _lerp(poses[channel][rows], values, weights)


def _lerp(start: Array, end: Array, shares: Array) -> Array:
    """(F, ...) values that lie (F,) shares of the way from `start` to the (F, ...) `end`."""
    trailing_axes = tuple(range(1, end.ndim))
    return start + (end - start) * np.expand_dims(shares, trailing_axes)
