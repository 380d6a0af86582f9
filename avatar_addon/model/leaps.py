"""Find where a clip's whole pose leaps from one frame to the next, as it does after a capture's added T-pose."""

import numpy as np

from ..geometry.arrays import Array
from .clip import Clip

_FEWEST_FRAMES = 8
_LEAST_LEAP = 0.3  # about 50 degrees, summed over the bones
_CALIBRATION_SUDDENNESS = 5


def leaps(clip: Clip, suddenness: float) -> Array:
    """(N,) the rows that are reached this many times faster than the two before and after them."""
    if len(clip.frames) < _FEWEST_FRAMES:
        return np.zeros(0, np.int64)
    half_angle_cosines = np.abs((clip.rotations[1:] * clip.rotations[:-1]).sum(axis=2))
    # The root of 1 - cos grows in proportion to the angle, while that is small.
    speeds = np.sqrt(np.maximum(1 - half_angle_cosines, 0)).sum(axis=1)
    padded = np.pad(speeds, 2)
    fastest_nearby = np.max([padded[:-4], padded[1:-3], padded[3:-1], padded[4:]], axis=0)
    is_sudden = (speeds > suddenness * fastest_nearby) & (fastest_nearby > 0)
    return np.flatnonzero(is_sudden & (speeds > _LEAST_LEAP)) + 1


def without_calibration(clip: Clip) -> Clip:
    """The same clip, unless it begins with one frame of a pose from which it leaps into the motion."""
    opening = clip.take(slice(_FEWEST_FRAMES))
    if 1 in leaps(opening, _CALIBRATION_SUDDENNESS):
        return clip.take(slice(1, None))
    return clip
