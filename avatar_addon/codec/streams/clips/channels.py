"""The channels that clips move, in groups that are coded together. All samples share this table.

A channel may have links: earlier channels that predict it, as one knee's angle predicts the same knee's other two.
"""

from dataclasses import dataclass, field

import numpy as np

from ....geometry.arrays import Array

SHAPE = 3
"""The part after a bone's translation, rotation and scale."""
ONE = 1 << 24
"""A radian, a scale or a shape key's value, in a channel's integers."""
UNITS_PER_STEP = 256
"""Translations are this many times finer than the skeleton's grid."""
LINK_ONE = 64
"""A link's gain of 1."""
MOST_LINKS = 3
LINK_REACH = 256
"""How many channels back a link is sought."""
GRADES_PER_OCTAVE = 4
_COARSEST_GRADE = 100
_FINEST_OCTAVE = np.array([16, 19, 23, 27], np.int64)
"""The steps of the first grades."""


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
    """The quantisation step of each grade, in a channel's integers."""
    octaves, places = np.divmod(np.clip(grades, 0, _COARSEST_GRADE), GRADES_PER_OCTAVE)
    return _FINEST_OCTAVE[places] << octaves


def grade_of(steps: Array) -> Array:
    """The nearest grade to each step."""
    grades = np.round(GRADES_PER_OCTAVE * np.log2(steps / int(_FINEST_OCTAVE[0])))
    return np.clip(grades, 0, _COARSEST_GRADE).astype(np.int64)


def exact_grade_of(step: float) -> int:
    """The nearest grade, rounded down to one whose step is a power of two. That keeps 0 and 1 exact."""
    grade = int(grade_of(np.array(step)))
    return grade - grade % GRADES_PER_OCTAVE
