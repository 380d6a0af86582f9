"""Spread values over the nodes of a graph."""

import numpy as np

from .arrays import Array, Groups, ranges

_MOST_NEIGHBOURS = 8
"""The table has a row for every neighbour of the busiest node, so without a bound one pole would slow all nodes."""


def neighbours_of(edges: Array, count: int) -> Array:
    """(K, count) the neighbours of each node, along (E, 2) undirected edges.

    A node with fewer than K is its own neighbour in the other rows, and one with more keeps the first.
    """
    leaving = Groups(edges.T.ravel(), count)
    nodes = np.repeat(np.arange(count), leaving.sizes)
    neighbours = edges[:, ::-1].T.ravel()[leaving.order]
    ranks = ranges(np.zeros_like(leaving.sizes), leaving.sizes)
    row_count = min(_MOST_NEIGHBOURS, max(1, leaving.sizes.max(initial=0)))
    table = np.tile(np.arange(count), (row_count, 1))
    kept = ranks < row_count
    table[ranks[kept], nodes[kept]] = neighbours[kept]
    return table


def blurred(values: Array, neighbours: Array, rounds: int, rates: Array | float = 1.0) -> Array:
    """Laplacian smoothing of (N, C) values, over the (K, N) table of `neighbours_of`.

    Each round takes each node its rate of the way to the mean of itself and its neighbours. `rates` is (N,), or
    one number for all.
    """
    factors = (np.reshape(rates, (-1, 1)) / (len(neighbours) + 1)).astype(values.dtype)
    for _ in range(rounds):
        laplacian = -len(neighbours) * values
        for row in neighbours:
            laplacian += values.take(row, 0)
        values = values + factors * laplacian
    return values
