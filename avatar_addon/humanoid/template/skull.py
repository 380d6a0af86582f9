"""The skull as a ball, and the hairline on it."""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array
from .base import Shape, quads_of

# For a skull of the usual size.
RADIUS_M = 0.09
_EYES_TO_CROWN_M = 0.115
_MIDDLE_BEHIND_EYES_M = 0.068
_MIDDLE_ABOVE_EYES_M = 0.02

_HAIRLINE_DEGREES = (  # the azimuth from the front, and the elevation above the middle
    (0, 31),  # forehead
    (22, 32),
    (40, 30),
    (50, 16),  # temple
    (58, 3),
    (68, -8),
    (74, -27),  # sideburn
    (82, -27),
    (85, -8),  # over the ear
    (104, -8),
    (116, -28),
    (145, -47),
    (180, -50),  # nape
)


def hairline_elevation(azimuths: Array) -> Array:
    """(N,) degrees above the middle of the skull, for (N,) degrees round from the front."""
    known_azimuths, elevations = zip(*_HAIRLINE_DEGREES, strict=True)
    return np.interp(np.abs(azimuths), known_azimuths, elevations)


@dataclass(frozen=True, eq=False)
class Skull:
    middle: Array
    """(3,) in metres."""
    size: float
    """Against the usual one."""

    @staticmethod
    def of(shape: Shape) -> "Skull":
        _, eye_y, eye_z = shape.joints["leftEye"]
        crown = shape.points[quads_of("body"), 2].max()
        size = (crown - eye_z) / _EYES_TO_CROWN_M
        middle = np.array([0, eye_y + _MIDDLE_BEHIND_EYES_M * size, eye_z + _MIDDLE_ABOVE_EYES_M * size])
        return Skull(middle, float(size))

    def inside_hairline(self, points: Array) -> Array:
        """(N,) about how many metres (N, 3) points on the head are inside it; negative outside."""
        x, y, z = (points - self.middle).T
        azimuths = np.degrees(np.arctan2(np.abs(x), -y))
        elevations = np.arctan2(z, np.hypot(x, y))
        return RADIUS_M * (elevations - np.radians(hairline_elevation(azimuths)))
