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
_SECONDS = Number("", 0.01, 3600)
_SPEED = Number("", 0.01, 100)
_WEIGHT = Number("", 0, 1)


@dataclass(frozen=True)
class Reach:
    side: str
    goal: Point | str
    """A point of the world, or an object's name."""
    span: tuple[float, float]
    """Its start and end, in seconds."""


@dataclass(frozen=True)
class MixPlan:
    """A clip is a name, a shared label or a file."""

    play: list[tuple[str, float | None]]
    """The clips that play in turn, each with its seconds if those are given."""
    layers: list[Layer]
    reaches: list[Reach]
    along: list[Point] | str
    """The path's points, or a curve's name."""
    speed: float | None
    """Along the path, in metres a second."""

    @property
    def clips(self) -> list[str]:
        played = [clip for clip, _ in self.play]
        layered = [layer.clip for layer in self.layers]
        return list(dict.fromkeys(played + layered))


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
    path = _parse_path(along)
    return MixPlan(
        play=[_parse_played(text) for text in play],
        layers=[_parse_layer(text, avatar) for text in layers],
        reaches=[_parse_reach(text) for text in reach],
        along=path,
        speed=speed,
    )


def _parse_path(texts: Sequence[str]) -> list[Point] | str:
    """One curve's name, or points with spaces between them."""
    if not texts:
        return []
    words = " ".join(texts).split()
    points = [point for point in map(_parse_point, words) if point]
    if len(texts) == 1 and not points:
        return texts[0]
    if len(points) != len(words) or len(set(points)) < 2:
        raise SettingsError("Give the path (--along) as a curve's name, or as two or more points such as 0,0 2,-3.")
    return points


def _parse_played(text: str) -> tuple[str, float | None]:
    """CLIP[=SECONDS]"""
    match = re.fullmatch(rf"(?P<clip>.+)=\s*(?P<seconds>{_NUMBER})\s*s?\s*", text)
    if not match:
        return text.strip(), None
    seconds = float(match["seconds"])
    _SECONDS.check(seconds, f'the seconds of "{match["clip"]}"')
    return match["clip"].strip(), seconds


def _split_span(text: str) -> tuple[str, tuple[float, float]]:
    """TEXT[@START-END]. Only numbers make a span, since clips are also called such things as "hero@walk.fbx"."""
    match = re.fullmatch(r"(?P<rest>.+)@(?P<span>[-\d., ]+)", text)
    if not match:
        return text.strip(), ALWAYS
    return match["rest"].strip(), span_of(match["span"])


def _parse_layer(text: str, avatar: Avatar) -> Layer:
    """CLIP[:PART[:WEIGHT]][@START-END]. Names of clips, bones and files may hold colons, so each colon is tried."""
    clip_names = [clip.name for clip in avatar.clips]
    if text in clip_names:
        return Layer(text)
    rest, span = _split_span(text)
    if rest in clip_names:
        return Layer(rest, span=span)

    words = rest.split(":")
    weight = 1.0
    if len(words) > 2 and re.fullmatch(_NUMBER, words[-1].strip()):
        weight = float(words.pop())
        _WEIGHT.check(weight, f'the weight of "{text}"')
    for cut in range(1, len(words)):
        if parts := _parse_parts(":".join(words[cut:]), avatar.skeleton.names):
            return Layer(":".join(words[:cut]).strip(), parts, weight, span)
    if len(words) > 1 and not Path(rest).is_file():
        raise SettingsError(
            f'In the layer "{text}", "{words[-1]}" is no bone and no part; the parts are {", ".join(PARTS)}.'
        )
    return Layer(rest, span=span)


def _parse_parts(text: str, bones: Sequence[str]) -> tuple[str, ...]:
    """One part or bone, whose name may hold commas; or several with commas between. Empty if any is unknown."""
    if part := part_named(text or "all", bones):
        return (part,)
    parts = tuple(part_named(word, bones) or "" for word in text.split(","))
    return parts if all(parts) else ()


def _parse_reach(text: str) -> Reach:
    """SIDE[-hand]=GOAL[@START-END]"""
    match = re.fullmatch(r"\s*(?P<side>left|right)(?:[-_ ]?hand)?\s*=(?P<goal>.+)", text, re.IGNORECASE)
    if not match:
        raise SettingsError(f'Give a reach as right-hand=X,Y,Z or left-hand=OBJECT, not "{text}".')
    goal, span = _split_span(match["goal"])
    return Reach(match["side"].lower(), _parse_point(goal) or goal, span)


def _parse_point(text: str) -> Point | None:
    """X,Y[,Z], where Z is 0 unless it is given. None for any other text."""
    numbers = text.strip("() ").split(",")
    if len(numbers) not in {2, 3} or not all(re.fullmatch(_NUMBER, each.strip()) for each in numbers):
        return None
    point = tuple(map(float, numbers))
    return point if len(point) == 3 else (*point, 0.0)
