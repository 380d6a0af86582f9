"""What a mix is made of, as users type it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import SettingsError
from ..core.option_kinds import Number, span_of
from ..model.avatar import Avatar
from .layers import ALWAYS, PARTS, Layer, part_named

Point = tuple[float, ...]
_NUMBER = r"[-+]?(?:\d{1,9}(?:\.\d*)?|\.\d+)(?:e-\d{1,3})?"
_SECONDS, _SPEED, _WEIGHT = Number("", 0.01, 3600), Number("", 0.01, 100), Number("", 0, 1)


@dataclass(frozen=True)
class Reach:
    side: str
    goal: Point | str
    """Or an object's name."""
    span: tuple[float, float]


@dataclass(frozen=True)
class MixPlan:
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
    avatar: Avatar,
    play: Sequence[str],
    layers: Sequence[str],
    reach: Sequence[str],
    along: Sequence[str],
    speed: float | None,
) -> MixPlan:
    if not play and not layers:
        raise SettingsError("Name at least one clip, with --layer or --play.")
    if speed is not None:
        _SPEED.check(speed, "speed")
    points = [point for word in along for each in word.split() if (point := _point(each))]
    is_curve = len(along) == 1 and not points
    if along and not is_curve and (len(points) != len(" ".join(along).split()) or len(set(points)) < 2):
        raise SettingsError("Give the path (--along) as a curve's name, or as two or more points such as 0,0 2,-3.")
    way = along[0] if is_curve else points
    return MixPlan(
        [_played(each) for each in play], [_layer(each, avatar) for each in layers], [*map(_reach, reach)], way, speed
    )


def _played(text: str) -> tuple[str, float | None]:
    if not (match := re.fullmatch(rf"(.+)=\s*({_NUMBER})\s*s?\s*", text)):
        return text.strip(), None
    _SECONDS.check(float(match[2]), f'the seconds of "{match[1]}"')
    return match[1].strip(), float(match[2])


def _timed(text: str) -> tuple[str, tuple[float, float]]:
    """Clips are also called such things as "hero@walk.fbx"."""
    match = re.fullmatch(r"(.+)@([-\d., ]+)", text)
    return (match[1].strip(), span_of(match[2])) if match else (text.strip(), ALWAYS)


def _layer(text: str, avatar: Avatar) -> Layer:
    """CLIP[:PART[:WEIGHT]]. Names of clips, of bones and of files may hold colons themselves."""
    names = [clip.name for clip in avatar.clips]
    rest, span = (text, ALWAYS) if text in names else _timed(text)
    if rest in names:
        return Layer(rest, span=span)
    words, weight = rest.split(":"), 1.0
    if len(words) > 2 and re.fullmatch(_NUMBER, words[-1].strip()):
        _WEIGHT.check(weight := float(words.pop()), f'the weight of "{text}"')
    for cut in range(1, len(words)):
        clip, wanted = ":".join(words[:cut]).strip(), ":".join(words[cut:])
        for option in ([wanted or "all"], wanted.split(",")):
            if all(parts := [part_named(name, avatar.skeleton.names) or "" for name in option]):
                return Layer(clip, tuple(parts), weight, span)
    if len(words) > 1 and not Path(rest).is_file():
        raise SettingsError(
            f'In the layer "{text}", "{words[-1]}" is no bone and no part; the parts are {", ".join(PARTS)}.'
        )
    return Layer(rest, span=span)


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
