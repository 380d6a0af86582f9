"""The connected pieces of a mesh, and the range of values on each."""

import numpy as np

from ..geometry.arrays import Array, components


def connected_pieces(triangles: Array, count: int) -> Array:
    """(N,) label each of `count` vertices with the lowest one that (T, 3) triangles join it to."""
    return components(count, triangles[:, :2].ravel(), triangles[:, 1:].ravel())


def ranges_by_piece(pieces: Array, values: Array, count: int) -> tuple[Array, Array]:
    """(count, C) each: the lowest and the highest of the (S, C) values under each of the (S,) labels."""
    low = np.full((count, values.shape[1]), np.inf)
    high = np.full((count, values.shape[1]), -np.inf)
    np.minimum.at(low, pieces, values)
    np.maximum.at(high, pieces, values)
    return low, high
