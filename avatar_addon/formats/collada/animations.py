"""COLLADA's channels, sampled."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.errors import require
from ...geometry import rotations
from ...geometry.arrays import Array, dot, unit
from ...model.clip import brackets
from ..xml_text import Element
from .document import NAME_LETTERS, TRANSFORM_SIZES, Document, label

_ADDRESS = re.compile(
    r"(?P<id>[^/(]+)(?:/(?P<sid>[^.(]+))?(?:\.(?P<member>\w+)|\((?P<first>\d{1,5})\)(?:\((?P<second>\d)\))?)?"
)
"""Such as Hips/rotateX.ANGLE, Hips/transform(3)(0) or face-weights(12)."""
_MEMBERS = {"X": 0, "Y": 1, "Z": 2, "ANGLE": 3}
_MILLISECONDS = 1000
"""`brackets` puts a time on a key that is a thousandth away, which is too coarse for seconds."""
_ON_KEY = 1e-3
"""Of the way to the next key. Before that a matrix is taken as it is, with any shear that blending would lose."""
_BISECTIONS = 20
"""They find a Bezier curve's parameter to a millionth."""


class _Handles(NamedTuple):
    """Bezier handles. Each is (K, 2 * C): a time and a value for each column."""

    arriving: Array
    leaving: Array


@dataclass(frozen=True, eq=False)
class Channel:
    element: Element
    target: Element
    """A transform, or the source of a morph's weights."""
    member: int | None
    """Which of the target's numbers it drives; None for all."""
    times: Array
    """(K,) seconds."""
    values: Array
    """(K, C)"""
    interpolations: Array
    """(K,) the name of the one after each key."""
    handles: _Handles | None

    @property
    def columns(self) -> slice:
        """Of the target's numbers."""
        return slice(None) if self.member is None else slice(self.member, self.member + 1)

    def at(self, seconds: Array) -> Array:
        """(F, C) at (F,) times. The ends hold."""
        before, after, fractions = brackets(_MILLISECONDS * self.times, _MILLISECONDS * seconds)
        fractions = np.where(self.interpolations[before] == "STEP", 0.0, fractions)[:, None]
        start = self.values[before]
        end = self.values[after]
        if self.target.tag == "matrix" and self.member is None:
            return _blended_matrices(start, end, fractions)
        straight = start + (end - start) * fractions
        if self.handles is None:
            return straight
        is_curved = (self.interpolations[before] == "BEZIER") & (before != after)
        return np.where(is_curved[:, None], self._on_curves(self.handles, before, after, seconds), straight)

    def _on_curves(self, handles: _Handles, before: Array, after: Array, seconds: Array) -> Array:
        """(F, C) at (F,) times, on the Bezier curves from the (F,) keys `before` to those `after`.

        Time is itself a cubic of the curve's parameter, so that is found first, by bisection.
        """
        leaving = handles.leaving[before].reshape(len(seconds), -1, 2)
        arriving = handles.arriving[after].reshape(len(seconds), -1, 2)
        time_points = (self.times[before, None], leaving[..., 0], arriving[..., 0], self.times[after, None])
        value_points = (self.values[before], leaving[..., 1], arriving[..., 1], self.values[after])
        low = np.zeros(leaving.shape[:2])
        high = np.ones(leaving.shape[:2])
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            is_early = _bezier(time_points, middle) < seconds[:, None]
            low = np.where(is_early, middle, low)
            high = np.where(is_early, high, middle)
        return _bezier(value_points, low)


class Take(NamedTuple):
    """The channels of one clip."""

    name: str
    channels: list[Channel]
    times: Array
    """(K,) the seconds at which any of them has a key, and the clip's ends."""


def _bezier(control_points: tuple[Array, Array, Array, Array], t: Array) -> Array:
    a, b, c, d = control_points
    return (1 - t) ** 3 * a + 3 * t * (1 - t) ** 2 * b + 3 * t**2 * (1 - t) * c + t**3 * d


def _blended_matrices(start: Array, end: Array, fractions: Array) -> Array:
    """(F, 16) at (F, 1) fractions of the way between (F, 16) matrices.

    Rotations are blended along a chord, as Blender plays such keys.
    """
    start_translation, start_rotation, start_scale = rotations.decompose(start.reshape(-1, 4, 4))
    end_translation, end_rotation, end_scale = rotations.decompose(end.reshape(-1, 4, 4))
    short_way = np.where(dot(start_rotation, end_rotation) < 0, -1, 1)
    end_rotation = end_rotation * short_way[:, None]
    blended = rotations.compose(
        start_translation + (end_translation - start_translation) * fractions,
        unit(start_rotation + (end_rotation - start_rotation) * fractions),
        start_scale + (end_scale - start_scale) * fractions,
    )
    return np.where(fractions < _ON_KEY, start, blended.reshape(-1, 16))


def channels_of(document: Document) -> list[Channel]:
    """Those of transforms and morph weights."""
    found = (_channel(document, element) for element in document.root.iterfind("library_animations//channel"))
    return [channel for channel in found if channel is not None]


def _channel(document: Document, element: Element) -> Channel | None:
    """None for one that has no keys, or drives something else."""
    address = _ADDRESS.fullmatch(element.get("target", "").strip())
    if not address:
        return None
    target = _addressed(document, address)
    if target is None or target.tag not in {*TRANSFORM_SIZES, "source"}:
        return None
    sources = document.inputs(document.target(element.get("source")))
    times = document.rows(sources["INPUT"])[:, 0]
    values = document.rows(sources["OUTPUT"])
    if not len(times):
        return None
    require(values.size % len(times) == 0 and (np.diff(times) >= 0).all(), f"{label(element)} has odd keys")
    values = values.reshape(len(times), -1)
    stated = document.names(sources["INTERPOLATION"]) if "INTERPOLATION" in sources else []
    interpolations = np.resize(np.array(stated or ["LINEAR"]), len(times))
    handles = _handles(document, sources, values)
    if "BEZIER" not in interpolations:
        handles = None
    return Channel(element, target, _member(address, target), times, values, interpolations, handles)


def _addressed(document: Document, address: re.Match[str]) -> Element | None:
    element = document.by_id.get(address["id"])
    if element is None or not address["sid"]:
        return element
    return next((child for child in element if child.get("sid") == address["sid"]), None)


def _member(address: re.Match[str], target: Element) -> int | None:
    if target.tag == "skew" and address["member"] == "ANGLE":
        return 0  # it stands before the axes, where that of a rotation follows
    if not address["first"]:
        return _MEMBERS.get(address["member"])
    column = int(address["first"])
    row = int(address["second"] or 0)
    return column + 4 * row


def _handles(document: Document, sources: dict[str, Element], values: Array) -> _Handles | None:
    """None unless each of the (K, C) values has both, with a time and a value."""
    stated = [document.rows(sources[name]) for name in ("IN_TANGENT", "OUT_TANGENT") if name in sources]
    if len(stated) < 2 or any(tangents.size != 2 * values.size for tangents in stated):
        return None
    return _Handles(*(tangents.reshape(len(values), -1) for tangents in stated))


def takes_of(document: Document, channels: list[Channel], default_name: str) -> list[Take]:
    """One for each stated clip that has channels. With none of those, all channels are one."""
    takes = []
    for clip in document.root.iterfind("library_animation_clips/animation_clip"):
        elements: set[Element] = set()
        for instance in clip.iterfind("instance_animation"):
            elements.update(document.target(instance.get("url")).iter("channel"))
        own = [channel for channel in channels if channel.element in elements]
        if own:
            takes.append(_stated_take(clip, own))
    if channels and not takes:
        takes.append(Take(default_name, channels, np.unique(_key_times(channels))))
    return takes


def _stated_take(clip: Element, channels: list[Channel]) -> Take:
    name = clip.get("name") or clip.get("id") or "Clip"
    times = _key_times(channels)
    start = float(clip.get("start", times.min()))
    end = float(clip.get("end", times.max()))
    within_clip = np.append(times, (start, end)).clip(start, end)
    return Take(name[:NAME_LETTERS], channels, np.unique(within_clip))


def _key_times(channels: list[Channel]) -> Array:
    return np.concatenate([channel.times for channel in channels])
