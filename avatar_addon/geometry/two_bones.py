"""The triangle that two bones make with the line from the first one's head to the second one's tail.

It is what every reach of an arm or a leg solves, by the law of cosines. `upper` and `lower` are the bones' lengths, and
`span` is that of the line. All have one unit, and may be arrays that broadcast together. A span that the bones cannot
make gives the nearest pose.
"""

import numpy as np

from .arrays import TINY, Array


def bend_for(upper: Array, lower: Array, span: Array) -> Array:
    """The middle joint's angle from straight, in radians."""
    cosine = (span**2 - upper**2 - lower**2) / (2 * upper * lower + TINY)
    return np.asarray(np.arccos(np.clip(cosine, -1, 1)))


def span_for(upper: Array, lower: Array, bend: Array) -> Array:
    """The inverse of `bend_for`."""
    least_square = 1e-12  # a limb that is folded flat keeps a direction
    return np.asarray(np.sqrt(upper**2 + lower**2 + 2 * upper * lower * np.cos(bend) + least_square))


def middle_joint(upper: Array, lower: Array, span: Array) -> tuple[Array, Array]:
    """How far along the line the middle joint lies, and how far out from it."""
    along = (upper**2 - lower**2 + span**2) / (2 * span)
    return along, np.sqrt(np.maximum(upper**2 - along**2, 0))
