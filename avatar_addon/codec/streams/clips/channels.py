"""The channels that clips move, in groups that are coded together. All samples share this table.

A channel may have links: earlier channels that predict it, as one knee's angle predicts the same knee's other two.
"""

from dataclasses import dataclass, field

import numpy as np

from ....geometry.arrays import Array

SHAPE = 3
ONE = 1 << 24
"""A radian, a scale or a shape key's value, in a channel's integers."""
UNITS_PER_STEP = 256
"""Translations are this many times finer than the skeleton's grid."""
LINK_ONE = 64
MOST_LINKS = 3
LINK_REACH = 256
COARSEST = 100


@dataclass
class Group:
    part: int
    owner: int
    """The bone, or the shape channel."""
    grades: list[int] = field(default_factory=list)
    """Each channel's usual step, on the scale of `step_of`."""

    axis: tuple[int, int, int] = (0, 1, 0)
    """Of a rotation's twist."""
    links: Array = field(init=False)
    """(width, MOST_LINKS, 2) how many channels back, or 0, and the gain."""

    def __post_init__(self) -> None:
        self.links = np.zeros((self.width, MOST_LINKS, 2), np.int64)

    @property
    def width(self) -> int:
        return 1 if self.part == SHAPE else 3


def step_of(grades: Array) -> Array:
    """Four grades to the octave. Every fourth is a power of two, which keeps 0 and 1 exact."""
    grades = np.clip(grades, 0, COARSEST)
    return np.array([16, 19, 23, 27], np.int64)[grades & 3] << (grades >> 2)


def grade_of(steps: Array) -> Array:
    return np.clip(np.round(4 * np.log2(steps / 16)), 0, COARSEST).astype(np.int64)
