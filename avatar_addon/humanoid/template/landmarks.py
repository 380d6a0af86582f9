"""Where the eyes, the lips, the nose and the chin are. Places are in the body's axes: x is left, y back and z up."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ...geometry.arrays import Array, length

MouthKind: TypeAlias = Literal["slit", "piece", "closed"]
"""The skin has a slit between the lips; or the mouth is a piece that lies on it; or it is only carved or painted."""
CURVE_POINTS = 25
"""Along a lid, and along the line between the lips. They are evenly spaced, by rising x."""
_KEY_POINTS = slice(None, None, 4)


@dataclass(frozen=True)
class Eye:
    upper: Array
    """(N, 3) the edge of the upper lid, from corner to corner."""
    lower: Array
    """(N, 3) that of the lower lid, at the same x."""
    vertices: Array
    """(V,) the ball or disc with its iris and highlight, where those are not part of the skin."""
    source: str
    """What it was found from; empty if its place is a guess."""

    @property
    def centre(self) -> Array:
        """(3,) of its opening."""
        return np.vstack([self.upper, self.lower]).mean(axis=0)

    @property
    def width(self) -> float:
        return float(np.ptp(self.upper[:, 0]))

    @property
    def height(self) -> float:
        return float((self.upper - self.lower)[:, 2].max())

    def edges_at(self, x: Array) -> tuple[Array, Array]:
        """The z of the lower and of the upper lid."""
        columns = self.upper[:, 0]
        return np.interp(x, columns, self.lower[:, 2]), np.interp(x, columns, self.upper[:, 2])

    def encloses(self, points: Array) -> Array:
        """(N,) which of (N, 3) points lie in its opening, as seen from the front."""
        x, _, z = points.T
        bottoms, tops = self.edges_at(x)
        return (x > self.upper[0, 0]) & (x < self.upper[-1, 0]) & (z > bottoms) & (z < tops)


@dataclass(frozen=True)
class Lips:
    line: Array
    """(N, 3) between the lips, from one corner of the mouth to the other."""
    source: str
    """What they were found from; empty if their place is a guess."""
    kind: MouthKind

    @property
    def middle(self) -> Array:
        return self.line[len(self.line) // 2]

    @property
    def half_width(self) -> float:
        return float(np.ptp(self.line[:, 0])) / 2

    def heights_above(self, points: Array) -> Array:
        """(N,) of (N, 3) points, above the line."""
        return points[:, 2] - np.interp(points[:, 0], self.line[:, 0], self.line[:, 2])


@dataclass(frozen=True, eq=False)
class Landmarks:
    eyes: tuple[Eye, Eye]
    """The left and the right."""
    lips: Lips
    nose: Array
    """(3,) its tip."""
    chin: Array
    """(3,) where the profile turns under."""
    skin: Array
    """(T,) the head's triangles that are the face's own surface."""

    @property
    def spacing(self) -> float:
        """Between the eyes. It is the unit of most lengths on a face."""
        left, right = self.eyes
        return float(length(left.centre - right.centre))

    @property
    def between_eyes(self) -> Array:
        """(3,)"""
        left, right = self.eyes
        return (left.centre + right.centre) / 2

    @property
    def key_points(self) -> Array:
        """(K, 3) the same places on every face, in the same order."""
        parts = []
        for eye in self.eyes:
            upper = eye.upper[_KEY_POINTS]
            lower = eye.lower[_KEY_POINTS]
            corners = (upper + lower)[[0, -1]] / 2
            parts += [corners, upper[1:-1], lower[1:-1]]
        return np.vstack([*parts, self.lips.line[_KEY_POINTS], self.nose, self.chin])

    @property
    def key_guesses(self) -> Array:
        """(K,) which of `key_points` are only guessed."""
        along = len(self.lips.line[_KEY_POINTS])
        counts = [2 * (2 * along - 2), along, 2]
        return np.repeat([not self.eyes[0].source, not self.lips.source, False], counts)
