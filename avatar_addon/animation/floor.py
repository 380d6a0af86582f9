"""Floor space, in which feet are placed and motions are compared.

Z is up from the floor, -Y is ahead, and lengths are in leg lengths, so that one threshold serves bodies of any size.
`Body.to_floor` leads into it. Where only the floor's plane matters, a point is the complex number x + iy: a product
then turns it, and one filter smooths both axes.
"""

import numpy as np

from ..geometry.arrays import Array
from ..humanoid.role_axes import UP

HORIZONTAL = 1 - UP
"""A factor that drops a vector's height."""
_BEARING_HEIGHT = 0.002
"""Points of a sole within about this of its lowest share its load."""


def as_complex(vectors: Array) -> Array:
    """(F,) x + iy from (F, 3) vectors."""
    return vectors[:, :2] @ (1, 1j)


def as_vectors(points: Array) -> Array:
    """(F, 3) with no height, from (F,) x + iy."""
    return np.column_stack([points.real, points.imag, np.zeros(len(points))])


def creep(points: Array) -> Array:
    """(F - 1,) as x + iy, the steps of the part of a sole that bears it, from its (F, N, 3) points.

    They are zero for a foot that rolls or pivots without sliding.
    """
    heights = (points[1:, :, 2] + points[:-1, :, 2]) / 2
    weights = np.exp((heights.min(axis=1, keepdims=True) - heights) / _BEARING_HEIGHT)
    steps = np.diff(points[..., :2], axis=0) @ (1, 1j)
    return np.asarray((weights * steps).sum(axis=1) / weights.sum(axis=1))
