"""What a clip does with expressions and with the gaze, apart from any one face."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ...geometry.arrays import Array
from .component import ClipEdit, Component


@dataclass(frozen=True)
class Curve:
    seconds: tuple[float, ...] = (0.0,)
    """From the clip's start."""
    values: tuple[float, ...] = (0.0,)

    def __post_init__(self) -> None:
        if not 0 < len(self.seconds) == len(self.values):
            raise ValueError("a curve needs one value for each of its times")

    @staticmethod
    def of(seconds: Array, values: Array) -> "Curve":
        """From (N,) times and values, without the keys in the middle of a level stretch."""
        changes = np.diff(values, prepend=np.inf, append=np.inf) != 0
        kept = changes[:-1] | changes[1:]
        return Curve(tuple(seconds[kept].tolist()), tuple(values[kept].tolist()))

    def at(self, seconds: Array) -> Array:
        return np.asarray(np.interp(seconds, self.seconds, self.values))


@dataclass(frozen=True)
class Act:
    expressions: dict[str, Curve] = field(default_factory=dict)
    gaze: tuple[Curve, Curve] | None = None
    """Degrees to the avatar's left, and down."""

    def between(self, start: float, end: float) -> "Act":
        def cut(curve: Curve) -> Curve:
            seconds = np.unique(np.clip([start, *curve.seconds, end], start, end))
            return Curve.of(seconds - start, curve.at(seconds))

        gaze = (cut(self.gaze[0]), cut(self.gaze[1])) if self.gaze else None
        return Act({name: cut(curve) for name, curve in self.expressions.items()}, gaze)


@dataclass(frozen=True)
class Acting(Component):
    title = "clips' expressions and gaze"
    clips: dict[str, Act] = field(default_factory=dict)
    """By the clip's name."""

    def follow_clips(self, edit: ClipEdit) -> Self:
        clips = {}
        for name, act in self.clips.items():
            if name in edit.kept:
                clips[edit.kept[name]] = act.between(*edit.cuts[name]) if name in edit.cuts else act
        return replace(self, clips=clips)

    def merged(self, other: Self, source: str) -> Self:
        added = {name: act for name, act in other.clips.items() if name not in self.clips}
        return replace(self, clips=self.clips | added)
