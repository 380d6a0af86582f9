"""Places on the face, as they are on the average person. What is painted by them follows every slider and style.

They are in millimetres from between the eyeballs' centres: to the left, backwards and up. The eyes are at x = 29, the
tip of the nose at z = -37, the lips meet at z = -65, and the chin ends at z = -108.
"""

from functools import cache

import numpy as np

from ....geometry import raster
from ....geometry.arrays import Array
from ....geometry.signals import hann_filtered
from ....humanoid.template import base, person
from ....humanoid.template.base import Shape
from ..painting import stroked

MM_PER_M = 1000

_DECAL_CORNER = np.array([-72, -150])
_DECAL_SIZE = np.array([144, 230])
_DECAL_PIXELS_PER_MM = 3.5


@cache
def average() -> Shape:
    return Shape(person.points_of({}))


@cache
def places() -> Array:
    """(V, 3) for the base's points."""
    return MM_PER_M * (average().points - average().joints["leftEye"] * (0, 1, 1))


@cache
def vertices_in(mask: str) -> Array:
    """(V,) which of the base's points lie in one of its masks."""
    is_inside = raster.sample(base.mask(mask), base.uvs_of("body")) > 127
    return np.bincount(base.quads_of("body").ravel(), is_inside, len(places())) > 0


def decal(lines: Array, strengths: Array, blur_mm: float = 0) -> Array:
    """An image of (L, K, 2) lines of x and z, seen from the front. One line of strength 1 peaks at about 1."""
    width, height = (_DECAL_SIZE * _DECAL_PIXELS_PER_MM).astype(int)
    image = stroked((lines - _DECAL_CORNER) * _DECAL_PIXELS_PER_MM, strengths, (height, width))
    reach = round(blur_mm * _DECAL_PIXELS_PER_MM)
    return reach * hann_filtered(hann_filtered(image, reach).T, reach).T if reach > 1 else image


def projected(image: Array, points: Array) -> Array:
    """(N,) a decal at (N, 3) places, filtered bilinearly."""
    last = np.array(image.shape[::-1]) - 2
    axes = zip(points.T[::2], _DECAL_CORNER.tolist(), last.tolist(), strict=True)
    x, z = (((values - corner) * _DECAL_PIXELS_PER_MM).clip(0, most) for values, corner, most in axes)
    right = x - np.floor(x)
    up = z - np.floor(z)
    width = image.shape[1]
    first = z.astype(np.intp) * width + x.astype(np.intp)
    flat = image.ravel()
    below, above = (flat.take(row) * (1 - right) + flat.take(row + 1) * right for row in (first, first + width))
    return below + up * (above - below)
