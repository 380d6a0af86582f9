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
"""(F, ...) for each channel that gestures.toml explains."""
BEATS = ("Beat", "LeftBeat")
BREATH_SECONDS = 4.0
_LEAD_SECONDS, _RETRACT_SECONDS = 0.17, 0.5


@dataclass(frozen=True)
class Gesture:
    stroke: tuple[Poses, ...]
    lead: Poses | None = None
    """Where the stroke swings from."""
    prepare: float = 0.4
    step: float = 0.25
    loops: bool = False
    seconds: float = 0.0
    """How long the stroke usually lasts."""

    @property
    def usual_seconds(self) -> float:
        return self.seconds or self.step * (len(self.stroke) - 1)


@dataclass(frozen=True)
class Stroke:
    gesture: str
    at: float
    seconds: float | None = None

    @property
    def span(self) -> tuple[float, float]:
        """From the start of its preparation to the end of its retraction."""
        gesture = gestures()[self.gesture]
        start = self.at - gesture.prepare - _LEAD_SECONDS * bool(gesture.lead)
        return start, self.at + (self.seconds or gesture.usual_seconds) + _RETRACT_SECONDS


def _pose(values: dict[str, Any]) -> Poses:
    named = {side: values["hands"] for side in SIDES if "hands" in values} | values
    return {name: np.array(value, float) for name, value in named.items() if name != "hands"}


@cache
def _file() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("gestures.toml").read_text("utf-8"))


@cache
def gestures() -> dict[str, Gesture]:
    return {
        name: Gesture(**row | {"stroke": tuple(map(_pose, row["stroke"])), "lead": _pose(row.get("lead", {}))})
        for name, row in _file().items()
        if name != "rest"
    }


def gesture_called(word: str) -> str | None:
    """By its name in any case, or by a word for its label, such as "nod"."""
    names = {name.lower(): name for name in gestures()}
    plain = "".join(filter(str.isalpha, word.lower()))
    return names.get(plain) or (names.get(clip_label(word).term.lower()) if word.strip().isalpha() else None)


def at_rest(count: int) -> Poses:
    rest = _pose(_file()["rest"] | {"head": [0] * 3, "trunk": [0] * 3, "shoulders": -7, "hips": [0] * 2})
    return {name: np.repeat(value[None], count, axis=0) for name, value in rest.items()}


def performed(strokes: Iterable[Stroke], times: Array) -> Poses:
    """A later gesture takes over the channels that it uses. Under them all the body breathes."""
    poses, rest = at_rest(len(times)), {name: value[0] for name, value in at_rest(1).items()}
    for stroke in sorted(strokes, key=lambda each: each.at):
        gesture, (start, end) = gestures()[stroke.gesture], stroke.span
        rows = np.flatnonzero((times > start) & (times < end))
        now, keys = times[rows], gesture.stroke
        turn = (now.clip(stroke.at, end - _RETRACT_SECONDS) - stroke.at) / gesture.step
        turn = turn if gesture.loops else turn.clip(max=len(keys) - 1)
        share = fade(now, start, start + gesture.prepare) * fade(now, end, end - _RETRACT_SECONDS)
        for name in {name for key in keys for name in key}:
            values = np.array([key.get(name, rest[name]) for key in keys])
            value = _between(
                values[turn.astype(int) % len(keys)], values[(turn.astype(int) + 1) % len(keys)], fade(turn % 1, 0, 1)
            )
            if gesture.lead:
                value = _between(gesture.lead[name], value, fade(now, stroke.at - _LEAD_SECONDS, stroke.at))
            poses[name][rows] = _between(poses[name][rows], value, share)
    breath = np.sin(2 * np.pi * times / BREATH_SECONDS)
    poses["trunk"][:, 1] -= 0.7 * breath
    poses["head"][:, 1] += 0.5 * breath
    poses["shoulders"] += 1.0 * breath
    return poses


def _between(start: Array, end: Array, share: Array) -> Array:
    return start + (end - start) * share.reshape(-1, *[1] * (end.ndim - 1))
