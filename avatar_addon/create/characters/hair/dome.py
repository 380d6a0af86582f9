"""The dome on which hair lies, and directions from its middle."""

import numpy as np

from ....geometry.arrays import Array
from ....humanoid.template.base import Shape, quads_of
from ....humanoid.template.skull import Skull
from ..face import chart
from ..sheets import even_directions

_HULL_PLANES = 700
_HULL_BEYOND_HAIRLINE_M = 0.015
_NEAREST_PLANE_M = 0.02


def direction(azimuths: Array | float, elevations: Array | float) -> Array:
    """(..., 3) for degrees round from the front towards the left, and up."""
    around, up = np.radians(np.broadcast_arrays(azimuths, elevations))
    return np.stack([np.sin(around) * np.cos(up), -np.cos(around) * np.cos(up), np.sin(up)], axis=-1)


class Dome:
    """The convex hull on which hair lies: of the scalp and the forehead, and of the ears if it covers them."""

    def __init__(self, shape: Shape, *, covers_ears: bool) -> None:
        self.skull = Skull.of(shape)
        skin = np.unique(quads_of("body"))
        skin = skin[shape.weight_on("head")[skin] > 0.5]
        points = shape.points[skin]
        is_under_hair = self.skull.inside_hairline(points) > -_HULL_BEYOND_HAIRLINE_M
        is_under_hair |= points[:, 2] > shape.joints["leftEye"][2]
        is_inside = np.where(chart.vertices_in("ears")[skin], covers_ears, is_under_hair)
        normals = even_directions(_HULL_PLANES)
        distances = ((points[is_inside] - self.skull.middle) @ normals.T).max(axis=0)
        self._poles = (normals / distances.clip(_NEAREST_PLANE_M)[:, None]).astype(np.float32)

    def at(self, directions: Array, lifts: Array | float) -> Array:
        """(..., 3) in (..., 3) unit directions from the middle, and (...) metres of a usual skull above the hull."""
        radii = 1 / (directions.astype(np.float32) @ self._poles.T).max(axis=-1)
        return self.skull.middle + (radii + self.skull.size * lifts)[..., None] * directions
