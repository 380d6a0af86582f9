"""The CDF 9/7 wavelet by lifting, in place, on many runs of frames at once.

A coefficient lies where its sample lay: odd multiples of 2**level hold that level's band. Place 0 of each run would
hold what is left of its mean, which tracks store apart.
"""

import numpy as np

from ....geometry.arrays import Array, starts_of

LONGEST_RUN = 4096
BAND_GAINS = (294, 256, 223, 194, 168, 147, 127, 111, 96, 84, 73, 63)
"""Each band's step in 256ths of the track's, finest first. They make the transform nearly orthonormal."""
_LIFTS = (-6497, -217, 3616, 1817)  # in 4096ths
_MEAN_GAIN = 1 + 2 * _LIFTS[1] / 4096 * (1 + 2 * _LIFTS[0] / 4096)


def level_count(length: int) -> int:
    return (length - 1).bit_length()


class Runs:
    """Runs of the given lengths that lie end to end along an array's first axis."""

    def __init__(self, lengths: Array) -> None:
        self.lengths, self.starts = lengths, starts_of(lengths)
        self.owners = np.repeat(np.arange(len(lengths)), lengths)
        self.places = np.arange(len(self.owners)) - self.starts[self.owners]
        self.levels = np.frexp(self.places & -self.places)[1] - 1
        """The band of each place; -1 for the first."""
        self.gains = np.array([*BAND_GAINS, 0])[self.levels]
        self._lifts: list[tuple[int, Array, Array, Array]] = []
        sizes = lengths[self.owners]
        for level in range(level_count(int(lengths.max(initial=1)))):
            stride, halves = 1 << level, []
            for phase in (stride, 0):
                rows = np.flatnonzero((self.places % (2 * stride) == phase) & (sizes > stride))
                left = np.where(self.places[rows] > 0, rows - stride, rows + stride)
                right = np.where(self.places[rows] + stride < sizes[rows], rows + stride, left)
                halves.append((rows, left, right))
            self._lifts += [(lift, *halves[turn % 2]) for turn, lift in enumerate(_LIFTS)]

    def forward(self, values: Array) -> Array:
        """Real coefficients, with each run's mean at its first place."""
        result = values.astype(np.float64)
        for lift, rows, left, right in self._lifts:
            result[rows] += (result[left] + result[right]) * (lift / 4096)
        growth = _MEAN_GAIN ** np.frexp(self.lengths - 1)[1]
        result[self.starts] = (result[self.starts].T / growth).T
        return result

    def inverse(self, coefficients: Array) -> Array:
        """Integers are transformed exactly as the format says; reals approximately, and faster."""
        result = coefficients.copy()
        exact = result.dtype.kind == "i"
        for lift, rows, left, right in reversed(self._lifts):
            sums = result[left] + result[right]
            result[rows] -= (sums * lift + 2048) >> 12 if exact else sums * (lift / 4096)
        return result

    def total(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def range(self, values: Array) -> tuple[Array, Array]:
        return np.minimum.reduceat(values, self.starts), np.maximum.reduceat(values, self.starts)
