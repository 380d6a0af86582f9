"""COLLADA's channels, sampled."""

import re
from dataclasses import dataclass

import numpy as np

from ...core.errors import require
from ...geometry import rotations
from ...geometry.arrays import Array, dot, unit
from ...model.clip import brackets
from ..xml_text import Element
from .document import Document, place_of

_MEMBERS = {"X": 0, "Y": 1, "Z": 2, "ANGLE": 3}
_ADDRESS = re.compile(r"([^/(]+)(?:/([^.(]+))?(?:\.(\w+)|\((\d{1,5})\)(?:\((\d)\))?)?")


@dataclass(frozen=True, eq=False)
class Channel:
    target: Element
    """A transform, or the source of a morph's weights."""
    member: int | None
    times: Array
    values: Array
    kinds: Array
    """(K,) the interpolation after each key."""
    tangents: tuple[Array, Array] | None
    holder: Element

    def at(self, seconds: Array) -> Array:
        before, after, share = brackets(1000 * self.times, 1000 * seconds)
        start, end, share = self.values[before], self.values[after], (share * (self.kinds[before] != "STEP"))[:, None]
        if self.target.tag == "matrix" and self.member is None:
            (a, turn, c), (d, other, f) = (rotations.decompose(each.reshape(-1, 4, 4)) for each in (start, end))
            other = other * np.where(dot(turn, other) < 0, -1, 1)[:, None]  # along a chord, as Blender plays such keys
            between = rotations.compose(a + (d - a) * share, unit(turn + (other - turn) * share), c + (f - c) * share)
            return np.where(share < 1e-3, start, between.reshape(-1, 16))
        if not self.tangents:
            return start + (end - start) * share
        leaving, arriving = (
            self.tangents[1][before].reshape(len(start), -1, 2),
            self.tangents[0][after].reshape(len(start), -1, 2),
        )
        low, high = np.zeros_like(start), np.ones_like(start)
        for _ in range(20):  # the curve's own parameter, by halving
            middle = (low + high) / 2
            is_early = (
                _cubic(self.times[before, None], leaving[..., 0], arriving[..., 0], self.times[after, None], middle)
                < seconds[:, None]
            )
            low, high = np.where(is_early, middle, low), np.where(is_early, high, middle)
        is_curved = ((self.kinds[before] == "BEZIER") & (before != after))[:, None]
        return np.where(
            is_curved, _cubic(start, leaving[..., 1], arriving[..., 1], end, low), start + (end - start) * share
        )


def _cubic(a: Array, b: Array, c: Array, d: Array, t: Array) -> Array:
    return (1 - t) ** 3 * a + 3 * t * (1 - t) ** 2 * b + 3 * t**2 * (1 - t) * c + t**3 * d


def channels_of(document: Document) -> list[Channel]:
    """Those of transforms and morph weights."""
    found = []
    for element in document.root.iterfind("library_animations//channel"):
        address = _ADDRESS.fullmatch(element.get("target", "").strip())
        target = document.by_id.get(address[1]) if address else None
        if address and address[2] and target is not None:
            target = next((child for child in target if child.get("sid") == address[2]), None)
        if not address or target is None or target.tag not in {"matrix", "translate", "rotate", "scale", "source"}:
            continue
        sources = document.inputs(document.target(element.get("source")))
        times, values = document.rows(sources["INPUT"])[:, 0], document.rows(sources["OUTPUT"])
        if not len(times):
            continue
        require(values.size % len(times) == 0 and (np.diff(times) >= 0).all(), f"{place_of(element)} has odd keys")
        member = int(address[4]) + 4 * int(address[5] or 0) if address[4] else _MEMBERS.get(address[3])
        kinds = np.resize(
            np.array((document.names(sources["INTERPOLATION"]) if "INTERPOLATION" in sources else []) or ["LINEAR"]),
            len(times),
        )
        pair = [document.rows(sources[name]) for name in ("IN_TANGENT", "OUT_TANGENT") if name in sources]
        is_curved = len(pair) == 2 and pair[0].size == pair[1].size == 2 * values.size and "BEZIER" in kinds
        tangents = (pair[0].reshape(len(times), -1), pair[1].reshape(len(times), -1)) if is_curved else None
        found.append(Channel(target, member, times, values.reshape(len(times), -1), kinds, tangents, element))
    return found


def takes_of(document: Document, channels: list[Channel], usual_name: str) -> list[tuple[str, list[Channel], Array]]:
    """Each clip's name, channels and key times. With no stated clips, all channels are one."""
    takes = []
    for clip in document.root.iterfind("library_animation_clips/animation_clip"):
        inside = {
            each
            for instance in clip.iterfind("instance_animation")
            for each in document.target(instance.get("url")).iter("channel")
        }
        if own := [channel for channel in channels if channel.holder in inside]:
            times = np.concatenate([channel.times for channel in own])
            start, end = float(clip.get("start", times.min())), float(clip.get("end", times.max()))
            takes.append(
                (
                    (clip.get("name") or clip.get("id") or "Clip")[:200],
                    own,
                    np.unique(np.append(times, (start, end)).clip(start, end)),
                )
            )
    return takes or (
        [(usual_name, channels, np.unique(np.concatenate([channel.times for channel in channels])))] if channels else []
    )
