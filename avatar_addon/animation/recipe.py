"""What a mix is made of, as users type it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.errors import SettingsError
from ..core.option_kinds import Number, span_of
from .layers import part_named

Point = tuple[float, ...]
_NUMBER = r"[-+]?(?:\d{1,9}(?:\.\d*)?|\.\d+)(?:e-\d{1,3})?"
_SECONDS, _SPEED = Number("", 0.01, 3600), Number("", 0.01, 100)


@dataclass(frozen=True)
class Layer:
    clip: str
    parts: list[str]
    span: tuple[float, float]


@dataclass(frozen=True)
class Reach:
    side: str
    goal: Point | str
    """Or an object's name."""
    span: tuple[float, float]


@dataclass(frozen=True)
class Recipe:
    """A clip is a name, a shared label or a file."""

    play: list[tuple[str, float | None]]
    layers: list[Layer]
    reaches: list[Reach]
    along: list[Point] | str
    speed: float | None

    @property
    def clips(self) -> list[str]:
        return list(dict.fromkeys([*(clip for clip, _ in self.play), *(layer.clip for layer in self.layers)]))


def parse(
    play: Sequence[str], layers: Sequence[str], reach: Sequence[str], along: Sequence[str], speed: float | None
) -> Recipe:
    if not play:
        raise SettingsError("Name at least one clip to play (--play).")
    if speed is not None:
        _SPEED.check(speed, "speed")
    points = [point for word in along for each in word.split() if (point := _point(each))]
    is_curve = len(along) == 1 and not points
    if along and not is_curve and (len(points) != len(" ".join(along).split()) or len(set(points)) < 2):
        raise SettingsError("Give the path (--along) as a curve's name, or as two or more points such as 0,0 2,-3.")
    way = along[0] if is_curve else points
    return Recipe([_played(each) for each in play], [*map(_layer, layers)], [*map(_reach, reach)], way, speed)


def _played(text: str) -> tuple[str, float | None]:
    if not (match := re.fullmatch(rf"(.+)=\s*({_NUMBER})\s*s?\s*", text)):
        return text.strip(), None
    _SECONDS.check(float(match[2]), f'the seconds of "{match[1]}"')
    return match[1].strip(), float(match[2])


def _timed(text: str) -> tuple[str, tuple[float, float]]:
    rest, at, span = text.partition("@")
    return rest.strip(), span_of(span) if at else (0.0, math.inf)


def _layer(text: str) -> Layer:
    clip, equals, rest = text.rpartition("=")
    if not equals or not clip.strip():
        raise SettingsError(f'Give a layer as CLIP=PARTS, such as Wave=right-arm or Wave=arms,head@1-3, not "{text}".')
    parts, span = _timed(rest)
    return Layer(clip.strip(), [part_named(word) for word in parts.split(",")], span)


def _reach(text: str) -> Reach:
    match = re.fullmatch(r"\s*(left|right)(?:[-_ ]?hand)?\s*=(.+)", text, re.IGNORECASE)
    if not match:
        raise SettingsError(f'Give a reach as right-hand=X,Y,Z or left-hand=OBJECT, not "{text}".')
    goal, span = _timed(match[2])
    return Reach(match[1].lower(), _point(goal) or goal, span)


def _point(text: str) -> Point | None:
    numbers = text.strip("() ").split(",")
    if len(numbers) not in {2, 3} or not all(re.fullmatch(_NUMBER, each.strip()) for each in numbers):
        return None
    return (*map(float, numbers), 0.0)[:3]
