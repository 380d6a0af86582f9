"""Expressions and speech, played on whichever shape keys an avatar has for them."""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ...geometry.signals import fade
from ...humanoid.labels import key_labels
from ...model.avatar import Avatar
from ...model.clip import ShapeTrack

# For each of Rhubarb's mouth shapes: the visemes that show it, best first; and how far a bare jaw opens for it.
_MOUTHS = {
    "A": (("PP",), 0.0),
    "B": (("ih", "SS", "kk", "DD"), 0.2),
    "C": (("E",), 0.55),
    "D": (("aa",), 1.0),
    "E": (("oh",), 0.5),
    "F": (("ou", "oh"), 0.25),
    "G": (("FF",), 0.1),
    "H": (("nn", "DD", "TH"), 0.4),
}
_JAW_REACH = {"aa": 1.0, "jawOpen": 0.6}
_LIP_SECONDS = 0.08


def key_called(avatar: Avatar, wanted: str) -> str | None:
    """The shape key of that name, or else under that shared label."""
    names = [(name, name) for name in avatar.shape_key_names] + [(each.term, each.name) for each in key_labels(avatar)]
    alike = (key for name, key in names if name.lower() == wanted.strip().lower())
    return next((key for name, key in names if name == wanted), None) or next(alike, None)


def mouth_keys(avatar: Avatar) -> dict[str, tuple[str, float]]:
    """A key and its value for each mouth shape that the avatar can show."""
    keys = {label.term: label.name for label in key_labels(avatar)}
    jaws = [(keys[term], reach) for term, reach in _JAW_REACH.items() if term in keys]
    options = {
        shape: [(keys[term], 1.0) for term in terms if term in keys] + [(key, reach * gape) for key, reach in jaws]
        for shape, (terms, gape) in _MOUTHS.items()
    }
    return {shape: choices[0] for shape, choices in options.items() if choices}


def speaking(avatar: Avatar, starts: Array, mouths: list[tuple[str, float] | None]) -> Avatar:
    """From each start in seconds, its one clip takes that key to that value. None closes the mouth."""
    times, bounds = avatar.clips[0].frames / avatar.fps, np.append(starts, starts[-1] + _LIP_SECONDS)
    reach = max(_LIP_SECONDS, 1 / avatar.fps) / 2
    for key in dict.fromkeys(mouth[0] for mouth in mouths if mouth):
        values = np.array([mouth[1] if mouth and mouth[0] == key else 0 for mouth in mouths])
        sums = np.append(0, np.cumsum(values * np.diff(bounds)))
        mean = (np.interp(times + reach, bounds, sums) - np.interp(times - reach, bounds, sums)) / (2 * reach)
        during = (times > bounds[0] - reach) & (times < bounds[-1] + reach)
        avatar = _with_key(avatar, key, mean, during)
    return avatar


def expressing(avatar: Avatar, spans: list[tuple[float, float, dict[str, float]]], blend: float) -> Avatar:
    """From each start to each end in seconds, its one clip takes these keys to these values."""
    times = avatar.clips[0].frames / avatar.fps

    def begun(start: float) -> Array:
        return fade(times - start + 1 / avatar.fps, 0, max(blend, 1 / avatar.fps)) if start else np.ones(len(times))

    for key in dict.fromkeys(key for _, _, values in spans for key in values):
        stretches = [(begun(start) - begun(end + 1e-9), values[key]) for start, end, values in spans if key in values]
        shares, values = np.array([share for share, _ in stretches]), np.array([value for _, value in stretches])
        avatar = _with_key(avatar, key, values @ shares / shares.sum(axis=0).clip(1e-9), shares.sum(axis=0))
    return avatar


def _with_key(avatar: Avatar, name: str, values: Array, share: Array) -> Avatar:
    """Every key of that name goes this share of the way from what it plays to these values."""
    (clip,) = avatar.clips
    tracks = {(track.mesh, track.key): track for track in clip.shapes}
    resting = {mesh.name: key.value for mesh in avatar.meshes for key in mesh.shape_keys if key.name == name}
    for mesh, value in resting.items():
        played = tracks[mesh, name].values if (mesh, name) in tracks else value
        tracks[mesh, name] = ShapeTrack(mesh, name, played + (values - played) * share)
    return avatar.with_clips(replace(clip, shapes=tuple(tracks.values())))
