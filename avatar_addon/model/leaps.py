"""Find where a clip's whole pose leaps from one frame to the next, as it does after a capture's added T-pose."""

import numpy as np

from ..geometry.arrays import Array
from .clip import Clip

_FEWEST_FRAMES = 8
_LEAST_LEAP = 0.3  # about 50 degrees, summed over the bones
_CALIBRATION_SUDDENNESS = 5


def leaps(clip: Clip, suddenness: float) -> Array:
    """The rows that are reached this many times faster than the two before and after them."""
    if len(clip.frames) < _FEWEST_FRAMES:
        return np.zeros(0, np.int64)
    speeds = np.sqrt(np.maximum(1 - np.abs((clip.rotations[1:] * clip.rotations[:-1]).sum(axis=2)), 0)).sum(axis=1)
    padded = np.pad(speeds, 2)
    around = np.max([padded[:-4], padded[1:-3], padded[3:-1], padded[4:]], axis=0)
    return np.flatnonzero((speeds > suddenness * around) & (speeds > _LEAST_LEAP) & (around > 0)) + 1


def without_calibration(clip: Clip) -> Clip:
    """The same clip, unless it begins with one frame of a pose from which it leaps into the motion."""
    return clip.take(slice(1, None)) if 1 in leaps(clip.take(slice(_FEWEST_FRAMES)), _CALIBRATION_SUDDENNESS) else clip
