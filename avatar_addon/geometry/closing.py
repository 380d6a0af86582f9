"""Make any triangles a closed surface, on which every edge has two faces that run opposite ways along it.

A hole can only be filled if its rim is a loop. So the triangles at every edge that breaks the rule are taken out, and
a vertex at which several sheets touch is given to each. All rims are then loops, and each gets a fan.
"""

import numpy as np

from .arrays import Array, components, number_by_first_use, pair_keys, sum_by
from .polygons import Polygons

_LEAST_PIECE_TRIANGLES = 4
"""Fewer enclose nothing, so they are a shard."""


def closed_surface(points: Array, triangles: Array) -> tuple[Array, Array]:
    """New (W, 3) points and (U, 3) triangles, for (V, 3) and (T, 3). It is meant for small holes in a solid."""
    sheet = _polygons(_without_shards(_without_bad_edges(triangles)))
    vertices, first_corners = number_by_first_use(_corner_fans(sheet))
    points = points[sheet.corners[first_corners]]

    is_on_rim = sheet.opposite < 0
    starts = vertices[is_on_rim]
    ends = vertices[sheet.following[is_on_rim]]
    holes, first_edges = number_by_first_use(components(len(points), starts, ends)[starts])
    middles = sum_by(holes, points[starts], len(first_edges)) / np.bincount(holes)[:, None]
    patches = np.column_stack([ends, starts, len(points) + holes])
    return np.vstack([points, middles]), np.vstack([vertices.reshape(-1, 3), patches])


def _polygons(triangles: Array) -> Polygons:
    return Polygons(np.full(len(triangles), 3), triangles.ravel())


def _without_bad_edges(triangles: Array) -> Array:
    """Of (T, 3) triangles, those with three vertices and no edge along which another runs the same way.

    That covers edges with three or more faces, since two of those must run the same way.
    """
    triangles = triangles[(triangles != np.roll(triangles, -1, axis=1)).all(axis=1)]
    half_edges = pair_keys(triangles, np.roll(triangles, -1, axis=1))
    distinct, uses = np.unique(half_edges, return_counts=True)
    is_repeated = np.isin(half_edges, distinct[uses > 1])
    return triangles[~is_repeated.any(axis=1)]


def _without_shards(triangles: Array) -> Array:
    """Of (T, 3) triangles, those that their edges join into pieces of some size."""
    sheet = _polygons(triangles)
    inner = np.flatnonzero(sheet.opposite >= 0)
    pieces = components(len(triangles), sheet.faces[inner], sheet.faces[sheet.opposite[inner]])
    return triangles[np.bincount(pieces)[pieces] >= _LEAST_PIECE_TRIANGLES]


def _corner_fans(sheet: Polygons) -> Array:
    """(C,) a label shared by the corners of a vertex that can reach one another across edges."""
    inner = np.flatnonzero(sheet.opposite >= 0)
    return components(len(sheet.corners), inner, sheet.following[sheet.opposite[inner]])
