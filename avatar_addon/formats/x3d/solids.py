"""X3D's Box, Sphere, Cylinder and Cone as polygons, in the space of their nodes.

Each is a profile that is revolved about Y, and closed by a fan of triangles at either end. A box has four sides.
"""

import numpy as np

from ...geometry.arrays import Array
from ..xml_text import Element
from .fields import number, vector

KINDS = ("Box", "Sphere", "Cylinder", "Cone")

_SIDES = 16
_SPHERE_BANDS = 8
"""These two trade roundness for triangles."""
_LEVEL_COSINE = 1 - 1e-9
"""A face whose normal is this near to Y is a cap."""
_ON_AXIS = 1e-6
"""A point this near to Y, as a fraction of the radius, has no longitude of its own."""


def polygons_of(node: Element) -> tuple[Array, Array, Array]:
    """The points (V, 3), the faces' sizes (F,), and the point of each corner (C,). The defaults are X3D's."""
    radius = number(node, "radius", 1)
    half_height = number(node, "height", 2) / 2
    if node.tag == "Box":
        half_sizes = vector(node, "size", 2, 2, 2) / 2
        to_corner = 2**0.5
        points, sizes, corners = _revolved(np.array([(to_corner, -1), (to_corner, 1)]), 1, sides=4, phase=0.5)
        return points * half_sizes, sizes, corners
    if node.tag == "Sphere":
        from_pole = np.linspace(0, np.pi, _SPHERE_BANDS + 1)[1:-1]
        return _revolved(radius * np.column_stack([np.sin(from_pole), -np.cos(from_pole)]), radius)
    if node.tag == "Cone":
        return _revolved(np.array([(number(node, "bottomRadius", 1), -half_height)]), half_height)
    return _revolved(np.array([(radius, -half_height), (radius, half_height)]), half_height)


def _revolved(
    profile: Array, half_height: float, *, sides: int = _SIDES, phase: float = 0.0
) -> tuple[Array, Array, Array]:
    """`polygons_of` for an (R, 2) profile of radii and heights, from the bottom up.

    The poles lie `half_height` below and above the origin. Each ring starts `phase` of a side's angle from Z.
    """
    angles = (np.arange(sides) + phase) * 2 * np.pi / sides
    outwards = np.column_stack([np.sin(angles), np.zeros(sides), np.cos(angles)])
    radii = profile[:, None, :1]
    heights = profile[:, None, 1:]
    rings = radii * outwards + heights * (0, 1, 0)
    points = np.vstack([rings.reshape(-1, 3), (0, -half_height, 0), (0, half_height, 0)])

    ring_points = len(profile) * sides
    here = np.arange(ring_points).reshape(-1, sides)
    following = np.roll(here, -1, axis=1)
    bottom = np.full(sides, ring_points)
    top = np.full(sides, ring_points + 1)
    quads = np.stack([here[:-1], following[:-1], following[1:], here[1:]], axis=2).ravel()
    caps = np.column_stack([following[0], here[0], bottom, here[-1], following[-1], top]).ravel()
    sizes = np.repeat([4, 3], [len(quads) // 4, len(caps) // 3])
    return points, sizes, np.concatenate([quads, caps])


def uvs_of(kind: str, points: Array, facing: Array) -> Array:
    """(C, 2) the UVs that X3D gives a solid, from each corner's point (C, 3) and its face's unit normal (C, 3)."""
    extents = np.ptp(points, axis=0)
    from_minus_one_to_one = 2 * (points - points.min(axis=0)) / np.where(extents > 0, extents, 1) - 1
    x, y, z = from_minus_one_to_one.T
    if kind == "Box":
        rightwards = x * facing[:, 2] - z * facing[:, 0]
        u = rightwards / 2 + 0.5
    else:
        u = _longitudes(x, z, facing)
    if kind == "Sphere":
        latitudes = np.arcsin(y.clip(-1, 1))
        v = latitudes / np.pi + 0.5
    else:
        v = y / 2 + 0.5
    on_caps = np.column_stack([x, -z * np.sign(facing[:, 1])]) / 2 + 0.5
    is_cap = np.abs(facing[:, 1:2]) > _LEVEL_COSINE
    return np.where(is_cap, on_caps, np.column_stack([u, v]))


def _longitudes(x: Array, z: Array, facing: Array) -> Array:
    """(C,) in turns, counter-clockwise from the back, of corners at (C,) x and z whose faces look (C, 3) ways.

    Each is measured from its face's own longitude, so that the face stays on one side of the seam.
    """
    of_face = np.arctan2(-facing[:, 0], -facing[:, 2]) / (2 * np.pi) % 1
    of_point = np.arctan2(-x, -z) / (2 * np.pi)
    from_face = (of_point - of_face + 0.5) % 1 - 0.5
    return of_face + np.where(np.hypot(x, z) > _ON_AXIS, from_face, 0)
