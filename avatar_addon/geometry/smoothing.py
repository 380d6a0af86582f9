"""Spread values over the nodes of a graph."""

import numpy as np

from .arrays import Array, Groups, ranges

_MOST_NEIGHBOURS = 8


def neighbours_of(edges: Array, count: int) -> Array:
    """(K, N) for (E, 2) edges. A node with fewer is its own neighbour, and one with very many keeps the first."""
    groups = Groups(edges.T.ravel(), count)
    ranks, ends = ranges(0 * groups.sizes, groups.sizes), edges[:, ::-1].T.ravel()[groups.order]
    table = np.tile(np.arange(count), (min(_MOST_NEIGHBOURS, max(1, groups.sizes.max(initial=0))), 1))
    kept = ranks < len(table)
    table[ranks[kept], np.repeat(np.arange(count), groups.sizes)[kept]] = ends[kept]
    return table


def blurred(values: Array, neighbours: Array, rounds: int, rates: Array | float = 1.0) -> Array:
    """(N, C) values. Each round takes each node its rate of the way to the mean of itself and its neighbours."""
    rates = (np.reshape(rates, (-1, 1)) / (len(neighbours) + 1)).astype(values.dtype)
    for _ in range(rounds):
        total = -len(neighbours) * values
        for row in neighbours:
            total += values.take(row, 0)
        values = values + rates * total
    return values
