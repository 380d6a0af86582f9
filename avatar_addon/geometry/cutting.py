"""Cut triangles along a level of a field, and find their rims."""

import numpy as np

from .arrays import Array, find, pair_keys

_CUT_RANGE = (0.05, 0.95)
"""How far along an edge a cut may lie. Keeping it off the ends avoids slivers, and moves it a little off the level."""


def cut(values: Array, triangles: Array, field: Array) -> tuple[Array, Array]:
    """Keep the part of (T, 3) triangles where a (V,) field is positive.

    `values` (V, C) are the vertices' attributes, such as positions. Returns the values (V', C) and the triangles
    (T', 3) of what is left, without unused vertices.

    A triangle that the level crosses has one corner `a` alone on its side. The edges from there to `b` and `c` each get
    a vertex, which the neighbouring triangle shares. What is left is the tip at `a`, or else the quad across from it.
    """
    inside = field[triangles] > 0
    is_whole = inside.all(axis=1)
    crossed = triangles[inside.any(axis=1) & ~is_whole]
    levels = field[crossed]
    keeps_tip = (levels > 0).sum(axis=1) == 1
    lone_corner = np.where(keeps_tip, levels.argmax(axis=1), levels.argmin(axis=1))
    from_lone_corner = (lone_corner[:, None] + np.arange(3)) % 3
    a, b, c = np.take_along_axis(crossed, from_lone_corner, axis=1).T

    crossed_edges = np.sort(np.column_stack([a, b, a, c]).reshape(-1, 2))
    edges, edge_numbers = np.unique(crossed_edges, axis=0, return_inverse=True)
    ab, ac = edge_numbers.reshape(-1, 2).T + len(values)
    start, end = edges.T
    fractions = (field[start] / (field[start] - field[end])).clip(*_CUT_RANGE)
    cut_values = values[start] + fractions[:, None] * (values[end] - values[start])

    pieces = [
        triangles[is_whole],
        np.column_stack([a, ab, ac])[keeps_tip],
        np.column_stack([ab, b, c])[~keeps_tip],
        np.column_stack([ab, c, ac])[~keeps_tip],
    ]
    used, renumbered = np.unique(np.vstack(pieces), return_inverse=True)
    return np.vstack([values, cut_values])[used], renumbered.reshape(-1, 3)


def rim_of(triangles: Array) -> Array:
    """(E, 2) the edges that only one of the (T, 3) triangles has, as they run in it."""
    start = triangles.ravel()
    end = np.roll(triangles, -1, axis=1).ravel()
    opposite = find(pair_keys(start, end), pair_keys(end, start))
    return np.column_stack([start, end])[opposite < 0]
