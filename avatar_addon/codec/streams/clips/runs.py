"""Runs of frames that lie end to end along an array's first axis."""

import numpy as np

from ....geometry.arrays import Array, starts_of

LONGEST_RUN = 4096


class Runs:
    def __init__(self, lengths: Array) -> None:
        self.lengths, self.starts = lengths, starts_of(lengths)
        self.owners = np.repeat(np.arange(len(lengths)), lengths)
        self.places = np.arange(len(self.owners)) - self.starts[self.owners]

    def total(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def range(self, values: Array) -> tuple[Array, Array]:
        return np.minimum.reduceat(values, self.starts), np.maximum.reduceat(values, self.starts)
