"""Triangulate a polygon that has holes.

A front of directed edges starts as the outline and the holes, with the surface on its left. Each edge in turn takes
the corner that it sees under the widest angle, which gives the constrained Delaunay triangles.
"""

import numpy as np

from .arrays import Array, dot, number_rows, unit
from .polygons import Polygons

_ON_LINE = 1e-12
"""Twice the area of a triangle that counts as none, in a polygon of size 1."""


def triangles_around_holes(points: Array, sizes: Array) -> Array:
    """(T, 3) indices into (C, 3) points, wound as the outline is.

    `sizes` (R,) counts the points of each ring: the outline, and then the holes, which may run either way round.
    """
    rings = Polygons(sizes, np.arange(len(points)))
    normals = rings.face_normals(points)
    if not normals[0].any():
        return np.zeros((0, 3), np.int64)
    flat = _flattened(points, unit(normals[0]))
    # Where rings touch, one corner stands for all at that place.
    places, first_corners = number_rows(flat)
    edges = first_corners[places][np.column_stack([rings.corners, rings.following])]
    is_reversed = (dot(normals, normals[0]) > 0)[rings.faces] & (rings.faces > 0)
    edges[is_reversed] = edges[is_reversed, ::-1]

    front = {(start, end) for start, end in edges.tolist() if start != end}
    most_triangles = len(points) + 2 * len(sizes)  # rings that cross one another might never close the front
    triangles: list[tuple[int, int, int]] = []
    while front and len(triangles) < most_triangles:
        start, end = min(front)
        apex = _apex(flat, np.array(list(front)), start, end)
        front.remove((start, end))
        if apex is None:
            continue
        triangles.append((start, end, apex))
        for side in ((end, apex), (apex, start)):
            if side in front:
                front.remove(side)
            else:
                front.add((side[1], side[0]))
    return np.array(triangles, np.int64).reshape(-1, 3)


def _flattened(points: Array, normal: Array) -> Array:
    """(C, 2) from (C, 3) points, as seen from where the (3,) unit normal points, and scaled to a size of 1."""
    across = unit(np.cross(normal, np.eye(3)[np.abs(normal).argmin()]))
    flat = (points - points[0]) @ np.column_stack([across, np.cross(normal, across)])
    return np.asarray(flat / np.abs(flat).max())


def _left_of(start: Array, end: Array, points: Array) -> Array:
    """(...,) twice the signed area of the triangles that (..., 2) points make with the lines from start to end."""
    along = end - start
    aside = points - start
    return np.asarray(along[..., 0] * aside[..., 1] - along[..., 1] * aside[..., 0])


def _apex(flat: Array, front: Array, start: int, end: int) -> int | None:
    """The third corner for an edge of the (E, 2) front, among (C, 2) points; None if it sees none."""
    corners = np.unique(front)
    areas = _left_of(flat[start], flat[end], flat[corners])
    corners = corners[areas > _ON_LINE]
    cotangents = dot(flat[start] - flat[corners], flat[end] - flat[corners]) / areas[areas > _ON_LINE]
    for apex in corners[np.argsort(cotangents)].tolist():
        others = flat[corners[corners != apex]]
        behind_first = _left_of(flat[end], flat[apex], others) >= -_ON_LINE
        behind_second = _left_of(flat[apex], flat[start], others) >= -_ON_LINE
        if (behind_first & behind_second).any():
            continue
        if not any(_crosses(flat[corner], flat[apex], flat[front]) for corner in (start, end)):
            return int(apex)
    return None


def _crosses(start: Array, end: Array, edges: Array) -> bool:
    """Whether the line between two (2,) points passes through one of the (E, 2, 2) edges. Touching does not count."""

    def are_opposite(one: Array, other: Array) -> Array:
        return np.asarray((np.minimum(one, other) < -_ON_LINE) & (np.maximum(one, other) > _ON_LINE))

    firsts = edges[:, 0]
    seconds = edges[:, 1]
    parts_edge = are_opposite(_left_of(start, end, firsts), _left_of(start, end, seconds))
    parts_line = are_opposite(_left_of(firsts, seconds, start), _left_of(firsts, seconds, end))
    return bool((parts_edge & parts_line).any())
