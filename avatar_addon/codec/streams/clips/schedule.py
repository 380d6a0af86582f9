"""The clips' names and times, and how they are cut into samples."""

from dataclasses import dataclass, field

import numpy as np

from ....geometry.arrays import Array

TICKS = 48_000
"""Per frame."""
_ROUND_TICKS = 200


@dataclass
class Listing:
    """One clip."""

    name: str = ""
    ticks: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    loops: bool = False
    """Its last frame is not stored, and repeats the first."""
    runs: list[int] = field(default_factory=list)
    """The lengths of the runs into which its stored frames are cut."""
    opens_sample: list[bool] = field(default_factory=list)
    """For each run."""
    stepped: list[int] = field(default_factory=list)
    """For each bone's translation, rotation and scale, and then for each shape channel."""
    holders: list[int] = field(default_factory=list)
    """For each shape channel: 0 if the clip has no track, 1 for a track of its own, 2 + n for face action n's."""
    face_actions: list[tuple[str, int, int]] = field(default_factory=list)


def to_ticks(frames: Array) -> Array:
    """Blender keeps times in single precision; one that is within that noise of a round value takes it."""
    exact = frames * TICKS
    rounded = (exact / _ROUND_TICKS).round() * _ROUND_TICKS
    ticks = np.where(np.abs(rounded - exact) < 4 + np.abs(exact) * 2e-7, rounded, exact.round()).astype(np.int64)
    return np.maximum.accumulate(ticks - np.arange(len(ticks))) + np.arange(len(ticks))
