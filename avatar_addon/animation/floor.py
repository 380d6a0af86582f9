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


def as_complex(vectors: Array) -> Array:
    """(F,) x + iy from (F, 3) vectors."""
    return vectors[:, :2] @ (1, 1j)


def as_vectors(points: Array) -> Array:
    """(F, 3) with no height, from (F,) x + iy."""
    return np.column_stack([points.real, points.imag, np.zeros(len(points))])
