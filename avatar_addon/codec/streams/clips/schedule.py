"""The clips' names and times, and how they are cut into samples."""

from dataclasses import dataclass, field

import numpy as np

from ....geometry.arrays import Array

TICKS_PER_FRAME = 48_000
NO_TRACK, OWN_TRACK, FIRST_FACE_ACTION = range(3)
"""What holds a clip's track for a shape channel. Face action n is `FIRST_FACE_ACTION + n`."""
_ROUND_TICKS = 200
"""A round time is a multiple of this, which is a 240th of a frame."""
_NOISE_TICKS = 4
_RELATIVE_NOISE = 2e-7
"""A little more than the spacing of single-precision numbers."""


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
    """For each shape channel: `NO_TRACK`, `OWN_TRACK` or a face action."""
    face_actions: list[tuple[str, int, int]] = field(default_factory=list)
    """Each one's name, and its start and end in ticks."""

    @property
    def stored_frames(self) -> int:
        return len(self.ticks) - 1 if self.loops else len(self.ticks)


def to_ticks(frames: Array) -> Array:
    """(F,) times in frames as strictly ascending integers.

    Blender keeps times in single precision; one that is within that noise of a round value takes it.
    """
    exact = frames * TICKS_PER_FRAME
    rounded = (exact / _ROUND_TICKS).round() * _ROUND_TICKS
    is_round = np.abs(rounded - exact) < _NOISE_TICKS + np.abs(exact) * _RELATIVE_NOISE
    ticks = np.where(is_round, rounded, exact.round()).astype(np.int64)
    one_tick_each = np.arange(len(ticks))
    return np.maximum.accumulate(ticks - one_tick_each) + one_tick_each
