"""Runs of frames that lie end to end along an array's first axis."""

import numpy as np

from ....geometry.arrays import Array, starts_of

LONGEST_RUN = 4096


class Runs:
    """R runs of F frames in all."""

    def __init__(self, lengths: Array) -> None:
        self.lengths = lengths
        self.starts = starts_of(lengths)
        self.owners = np.repeat(np.arange(len(lengths)), lengths)
        """(F,) each frame's run."""
        self.places = np.arange(len(self.owners)) - self.starts[self.owners]
        """(F,) each frame's number within its run."""

    def total(self, values: Array) -> Array:
        """(R, ...) sums of (F, ...) values."""
        return np.add.reduceat(values, self.starts)

    def extent(self, values: Array) -> Array:
        """(R, ...) the greatest of (F, ...) values less the least."""
        return np.maximum.reduceat(values, self.starts) - np.minimum.reduceat(values, self.starts)
