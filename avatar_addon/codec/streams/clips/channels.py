"""The channels that clips move, in groups that are coded together. All samples share this table.

A channel may have links: earlier channels that predict it, as one knee's angle predicts the same knee's other two.
"""

from dataclasses import dataclass, field

import numpy as np

from ....core.errors import require
from ....geometry.arrays import Array
from ....model.clip import ROTATION, SCALE, TRANSLATION
from ..entropy import Coder, Flags, Series, below

SHAPE = 3
PART_ORDER = (SCALE, TRANSLATION, ROTATION)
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
    links: list[list[tuple[int, int]]] = field(default_factory=list)
    """For each channel: (how many channels back, gain) pairs."""
    axis: tuple[int, int, int] = (0, 1, 0)
    """Of a rotation's twist."""

    @property
    def width(self) -> int:
        return 1 if self.part == SHAPE else 3


def step_of(grades: Array) -> Array:
    """Four grades to the octave. Every fourth is a power of two, which keeps 0 and 1 exact."""
    grades = np.clip(grades, 0, COARSEST)
    return np.array([16, 19, 23, 27])[grades & 3] << (grades >> 2)


def grade_of(steps: Array) -> Array:
    return np.clip(np.round(4 * np.log2(steps / 16)), 0, COARSEST).astype(np.int64)


def code_shape_channels(coder: Coder, keys: int, chosen: list[int]) -> list[int]:
    """Which of all meshes' keys, end to end, some clip moves."""
    flags, wanted, moved = Flags(), set(chosen), 0
    return [key for key in range(keys) if (moved := coder.flag(flags[moved], key in wanted))]


def code_groups(coder: Coder, bones: int, shapes: int, source: list[Group] | None = None) -> list[Group]:
    known = {(group.part, group.owner): group for group in source or ()}
    flags, axes, gains = Flags(), Series(coder, 8, signed=True), Series(coder, 24, signed=True)
    changes, counts, reaches = Series(coder, 4, signed=True), Series(coder), Series(coder, 4)
    last = {part: [40, 40, 40] for part in (*PART_ORDER, SHAPE)}
    places = [(part, bone) for bone in range(bones) for part in PART_ORDER] + [(SHAPE, n) for n in range(shapes)]
    groups, channels, moved = [], 0, dict.fromkeys(PART_ORDER, 0)
    for part, owner in places:
        group = known.get((part, owner), Group(part, owner))
        if part != SHAPE:
            moved[part] = coder.flag(flags[part * 2 + moved[part]], (part, owner) in known)
            if not moved[part]:
                continue
        if part == ROTATION and coder.flag(flags[6], group.axis != (0, 1, 0)):
            group.axis = (axes(group.axis[0]), axes(group.axis[1]), axes(group.axis[2]))
            require(0 < max(map(abs, group.axis)) <= 64, "a twist has no axis")
        group.grades, group.links = group.grades or [0] * group.width, group.links or [[]] * group.width
        for index in range(group.width):
            guess = last[part][index] + (group.grades[0] - last[part][0] if index else 0)
            group.grades[index] = guess + changes(group.grades[index] - guess)
            count = counts(len(group.links[index]))
            require(0 <= group.grades[index] <= COARSEST and count <= MOST_LINKS, "a channel is impossible")
            group.links[index] = [
                (
                    1 + reaches(back - 1) if coder.flag(flags[7], back <= 8) else 9 + below(coder, 256, back - 9),
                    gains(g),
                )
                for back, g in group.links[index] or [(0, 0)] * count
            ]
            fits = all(back <= channels and abs(gain) <= 8 * LINK_ONE for back, gain in group.links[index])
            require(fits, "a channel follows one that does not exist")
            channels += 1
        last[part] = group.grades
        groups.append(group)
    return groups
