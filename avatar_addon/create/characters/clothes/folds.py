"""Folds as relief: curved ridges, scattered where cloth gathers. Lengths are metres."""

from typing import NamedTuple

import numpy as np

from ....geometry.arrays import Array, inverse_order, length, unit
from ....geometry.surface import Surface
from ....humanoid.roles import SIDE_SIGNS
from ....humanoid.template.base import Shape
from ..painting import bell


class _Gathering(NamedTuple):
    """Round the line between two joints, on each side of the body."""

    start: str
    end: str
    places: tuple[float, float]
    folds: int
    degrees: float
    """0 runs round the line, and 90 along it."""
    half_length: float
    width: float


_OF_TOPS = (
    _Gathering("UpperArm", "LowerArm", (0.15, 0.7), 7, 35, 0.05, 0.009),
    _Gathering("UpperArm", "LowerArm", (0.8, 1.2), 10, 0, 0.035, 0.006),
    _Gathering("LowerArm", "Hand", (0.3, 0.85), 9, 15, 0.035, 0.007),
    _Gathering("UpperLeg", "UpperArm", (0.08, 0.35), 10, 12, 0.07, 0.009),
    _Gathering("UpperLeg", "UpperArm", (0.3, 0.65), 9, 58, 0.09, 0.013),
    _Gathering("UpperLeg", "UpperArm", (0.7, 0.85), 5, 45, 0.05, 0.008),
)
_OF_LEGS = (
    _Gathering("UpperLeg", "LowerLeg", (0.05, 0.3), 9, 15, 0.055, 0.007),
    _Gathering("UpperLeg", "LowerLeg", (0.35, 0.8), 6, 60, 0.09, 0.013),
    _Gathering("UpperLeg", "LowerLeg", (0.88, 1.18), 12, 0, 0.045, 0.008),
    _Gathering("LowerLeg", "Foot", (0.25, 0.6), 5, 65, 0.09, 0.012),
    _Gathering("LowerLeg", "Foot", (0.68, 0.92), 12, 5, 0.045, 0.009),
)
_TILT_SCATTER_DEGREES = 14
_BEND_PER_M = 4
_STEEPNESS = (0.18, 0.42)  # a ridge's height over its width
_FROM_LINE = 0.08
_REACH = 1.7  # half lengths
_VALLEY = 0.5  # beside a ridge, against its height
_VALLEY_OFFSET = 1.4  # widths


def fold_heights(shape: Shape, cloth: Surface, points: Array, *, is_top: bool) -> Array:
    """(N,) at (N, 3) points on the cloth."""
    random = np.random.default_rng(0)
    order = np.argsort(points[:, 2])
    rising = points[order]
    asides, _, levels = np.ascontiguousarray(rising.T)
    heights = np.zeros(len(points), np.float32)
    for gathering in _OF_TOPS if is_top else _OF_LEGS:
        for side, sign in SIDE_SIGNS.items():
            start = shape.joints[side + gathering.start]
            span = shape.joints[side + gathering.end] - start
            on_line = start + np.outer(random.uniform(*gathering.places, gathering.folds), span)
            spots = cloth.nearest(on_line + _FROM_LINE * unit(np.cross(span, random.normal(size=on_line.shape))))
            for centre, normal in zip(cloth.at(spots), cloth.normals[spots.triangles], strict=True):
                angle = np.radians(random.normal(gathering.degrees, _TILT_SCATTER_DEGREES))
                level = unit(np.cross(span, normal))
                along = np.cos(angle) * level - sign * np.sign(normal[1]) * np.sin(angle) * np.cross(normal, level)
                axes = np.array([along, np.cross(normal, along), normal], np.float32)
                reach = _REACH * gathering.half_length
                low, high = np.searchsorted(levels, np.array([centre[2] - reach, centre[2] + reach], np.float32))
                rows = low + np.flatnonzero(np.abs(asides[low:high] - float(centre[0])) < reach)
                heights[rows] += _ridge((rising.take(rows, axis=0) - np.float32(centre)) @ axes.T, gathering, random)
    return heights[inverse_order(order)]


def _ridge(local: Array, gathering: _Gathering, random: np.random.Generator) -> Array:
    """(N,) heights at (N, 3) places along it, across it and above it."""
    heights = np.zeros(len(local), np.float32)
    near = np.flatnonzero(np.abs(local[:, 1]) < gathering.half_length)
    along, across, above = local[near].T
    bent = (across - random.normal(0, _BEND_PER_M) * along**2) / gathering.width
    profile = bell(bent, 1) - _VALLEY * bell(bent - _VALLEY_OFFSET, 1)
    envelope = bell(length(np.column_stack([along, above, across])), gathering.half_length)
    heights[near] = random.uniform(*_STEEPNESS) * gathering.width * profile * envelope
    return heights
