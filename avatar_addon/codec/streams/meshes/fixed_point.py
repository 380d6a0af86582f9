"""Integer geometry for predictions. Every product stays below 2**53, where JavaScript's numbers are exact too."""

import numpy as np

from ....geometry.arrays import Array, dot

ONE = 4096
COORDINATE_LIMIT = 1 << 22


def root(values: Array) -> Array:
    """The integer square root. A double gives it exactly below 2**52."""
    return np.sqrt(values).astype(np.int64)


def divide(numerators: Array, denominators: Array | int) -> Array:
    """To the nearest integer, halves upwards. Denominators are positive."""
    return (2 * numerators + denominators) // (2 * denominators)


def direction(vectors: Array) -> Array:
    """(N, 3) scaled to a length of about `ONE`; zero stays zero. Components are below 2**52."""
    largest = np.abs(vectors).max(axis=1, initial=0)
    bits = np.frexp(largest)[1].astype(np.int64)[:, None]
    scaled = (vectors >> np.maximum(bits - 20, 0)) << np.maximum(20 - bits, 0)
    return divide(scaled * ONE, np.maximum(root(dot(scaled, scaled)), 1)[:, None])
