"""Expressions and speech, played on whichever shape keys an avatar has for them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.signals import fade
from ...humanoid.labels import key_labels
from ...model.avatar import Avatar
from ...model.clip import ShapeTrack


class _Mouth(NamedTuple):
    visemes: tuple[str, ...]
    """Those that show it, best first."""
    gape: float
    """How far a bare jaw opens for it, from 0 to 1."""


_MOUTHS = {
    "A": _Mouth(("PP",), 0.0),
    "B": _Mouth(("ih", "SS", "kk", "DD"), 0.2),
    "C": _Mouth(("E",), 0.55),
    "D": _Mouth(("aa",), 1.0),
    "E": _Mouth(("oh",), 0.5),
    "F": _Mouth(("ou", "oh"), 0.25),
    "G": _Mouth(("FF",), 0.1),
    "H": _Mouth(("nn", "DD", "TH"), 0.4),
}
"""By the letters of Rhubarb's mouth shapes."""
_WIDEST_JAW = {"aa": 1.0, "jawOpen": 0.6}
"""The terms that can serve as a jaw, best first, with their value for the widest gape of speech."""
_LIP_SECONDS = 0.08
"""How long the lips take from one shape to the next."""


def key_called(avatar: Avatar, wanted: str) -> str | None:
    """The shape key of that name, or else under that shared label. An exact match goes before one in another case."""
    by_own_name = [(name, name) for name in avatar.shape_key_names]
    by_term = [(label.term, label.name) for label in key_labels(avatar)]
    names = by_own_name + by_term
    exact = (key for name, key in names if name == wanted)
    alike = (key for name, key in names if name.lower() == wanted.strip().lower())
    return next(exact, None) or next(alike, None)


def mouth_keys(avatar: Avatar) -> dict[str, tuple[str, float]]:
    """A key and its value for each mouth shape that the avatar can show: by a viseme, or else by its jaw."""
    keys = {label.term: label.name for label in key_labels(avatar)}
    jaw = next((term for term in _WIDEST_JAW if term in keys), None)
    found = {}
    for shape, mouth in _MOUTHS.items():
        viseme = next((term for term in mouth.visemes if term in keys), None)
        if viseme:
            found[shape] = (keys[viseme], 1.0)
        elif jaw:
            found[shape] = (keys[jaw], _WIDEST_JAW[jaw] * mouth.gape)
    return found


def speaking(avatar: Avatar, starts: Array, mouths: list[tuple[str, float] | None]) -> Avatar:
    """From each of the (N,) starts in seconds, its one clip takes that key to that value. None closes the mouth.

    Each frame gets the mean value over a window around it, so a shape that is shorter than a frame still shows.
    """
    times = avatar.clips[0].frames / avatar.fps
    bounds = np.append(starts, starts[-1] + _LIP_SECONDS)
    window = max(_LIP_SECONDS, 1 / avatar.fps)
    half = window / 2
    is_speaking = (times > bounds[0] - half) & (times < bounds[-1] + half)
    for key in dict.fromkeys(mouth[0] for mouth in mouths if mouth):
        values = np.array([mouth[1] if mouth and mouth[0] == key else 0 for mouth in mouths])
        integral = np.append(0, np.cumsum(values * np.diff(bounds)))
        means = (np.interp(times + half, bounds, integral) - np.interp(times - half, bounds, integral)) / window
        avatar = _with_key(avatar, key, means, is_speaking)
    return avatar


def expressing(avatar: Avatar, spans: list[tuple[float, float, dict[str, float]]], blend: float) -> Avatar:
    """From each start to each end, its one clip takes these keys to these values. Times and `blend` are seconds."""
    times = avatar.clips[0].frames / avatar.fps
    frame_seconds = 1 / avatar.fps

    def since(start: float) -> Array:
        """(F,) a weight that rises at `start`. What starts with the clip is there at once."""
        if not start:
            return np.ones(len(times))
        return fade(times - start + frame_seconds, 0, max(blend, frame_seconds))

    for key in dict.fromkeys(key for _, _, values in spans for key in values):
        own_spans = [(start, end, values[key]) for start, end, values in spans if key in values]
        weights = np.array([since(start) - since(end + 1e-9) for start, end, _ in own_spans])
        levels = np.array([level for _, _, level in own_spans])
        total_weight = weights.sum(axis=0)
        avatar = _with_key(avatar, key, levels @ weights / total_weight.clip(1e-9), total_weight)
    return avatar


def _with_key(avatar: Avatar, name: str, values: Array, weights: Array) -> Avatar:
    """Every key of that name is blended from what it plays to the (F,) values, by (F,) weights."""
    (clip,) = avatar.clips
    tracks = {(track.mesh, track.key): track for track in clip.shapes}
    resting = {mesh.name: key.value for mesh in avatar.meshes for key in mesh.shape_keys if key.name == name}
    for mesh, value in resting.items():
        played = tracks[mesh, name].values if (mesh, name) in tracks else value
        tracks[mesh, name] = ShapeTrack(mesh, name, played + (values - played) * weights)
    return avatar.with_clips(replace(clip, shapes=tuple(tracks.values())))
