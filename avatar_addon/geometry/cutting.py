"""Cut triangles along a level of a field, and find their rims."""

import numpy as np

from .arrays import Array, find, pair_keys


def cut(values: Array, triangles: Array, field: Array) -> tuple[Array, Array]:
    """What is left where the (V,) field is positive: the (V, C) values of its vertices, and its triangles."""
    inside = field[triangles] > 0
    crossed = triangles[inside.any(axis=1) & ~inside.all(axis=1)]
    is_tip = (field[crossed] > 0).sum(axis=1) == 1
    odd = np.where(is_tip, field[crossed].argmax(axis=1), field[crossed].argmin(axis=1))
    a, b, c = np.take_along_axis(crossed, (odd[:, None] + np.arange(3)) % 3, axis=1).T
    edges, numbers = np.unique(np.sort(np.column_stack([a, b, a, c]).reshape(-1, 2)), axis=0, return_inverse=True)
    (start, end), (ab, ac) = edges.T, numbers.reshape(-1, 2).T + len(values)
    shares = (field[start] / (field[start] - field[end])).clip(0.05, 0.95)[:, None]
    parts = (
        np.column_stack(corners)[own]
        for corners, own in (((a, ab, ac), is_tip), ((ab, b, c), ~is_tip), ((ab, c, ac), ~is_tip))
    )
    used, kept = np.unique(np.vstack([triangles[inside.all(axis=1)], *parts]), return_inverse=True)
    return np.vstack([values, values[start] + shares * (values[end] - values[start])])[used], kept.reshape(-1, 3)


def rim_of(triangles: Array) -> Array:
    """(E, 2) the edges that have one triangle, as they run in it."""
    start, end = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    return np.column_stack([start, end])[find(pair_keys(start, end), pair_keys(end, start)) < 0]
