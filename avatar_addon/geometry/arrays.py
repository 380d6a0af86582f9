"""Index arithmetic on whole arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
_PAIR_BITS = 32


def pair_keys(high: Array, low: Array) -> Array:
    """One int64 for each pair of indices, so that pairs can be sorted and looked up. They sort by `high` first.

    The widening matters: on Windows, NumPy 1 gives 32 bits to `arange` and to arrays made from Python's integers.
    """
    return high.astype(np.int64) << _PAIR_BITS | low


def pairs_of(keys: Array) -> tuple[Array, Array]:
    """The `high` and `low` indices that `pair_keys` joined."""
    return keys >> _PAIR_BITS, keys & ((1 << _PAIR_BITS) - 1)


def edge_keys(start: Array, end: Array) -> Array:
    """`pair_keys` of edges, whichever way they run."""
    return pair_keys(np.minimum(start, end), np.maximum(start, end))


def starts_of(sizes: Array) -> Array:
    """Where each run begins when runs of these sizes lie end to end."""
    return np.cumsum(sizes, dtype=np.int64) - sizes


def ranges(starts: Array, sizes: Array) -> Array:
    """`arange(start, start + size)` for each pair, end to end."""
    return np.repeat(starts - starts_of(sizes), sizes) + np.arange(int(np.sum(sizes)))


def number_by_first_use(labels: Array) -> tuple[Array, Array]:
    """Number distinct labels 0, 1, ... as they first appear. Returns the numbers, and each number's first place."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return inverse_order(order)[inverse.ravel()], first[order]


def number_rows(rows: Array) -> tuple[Array, Array]:
    """`number_by_first_use` for the rows of an (N, C) array."""
    rows = np.ascontiguousarray(rows + 0)  # adding zero turns -0.0 into 0.0
    return number_by_first_use(rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel())


def inverse_order(order: Array) -> Array:
    inverse = np.empty(len(order), np.int64)
    inverse[order] = np.arange(len(order))
    return inverse


def sum_by(groups: Array, values: Array, count: int) -> Array:
    """Sum the rows of `values` into `count` groups. Exact for integers below 2**53."""
    width = int(np.prod(values.shape[1:]))
    sums = np.bincount((groups[:, None] * width + np.arange(width)).ravel(), values.ravel(), count * width)
    return sums.astype(values.dtype, copy=False).reshape(count, *values.shape[1:])


def least_by(groups: Array, costs: Array, count: int) -> Array:
    """For each group, the index of its first cheapest member, or -1 if it has none."""
    order = np.lexsort((costs, groups))
    present, first = np.unique(groups[order], return_index=True)
    best = np.full(count, -1, np.int64)
    best[present] = order[first]
    return best


def find(keys: Array, wanted: Array) -> Array:
    """The first index in `keys` of each wanted value, or -1."""
    if not len(keys):
        return np.full(wanted.shape, -1, np.int64)
    order = np.argsort(keys, kind="stable")
    places = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
    return np.where(keys[places] == wanted, places, -1)


def components(count: int, first: Array, second: Array) -> Array:
    """Label each of `count` nodes with the lowest node that the given links join it to."""
    labels = np.arange(count)
    while True:
        a, b = labels[first], labels[second]
        apart = a != b
        if not apart.any():
            return labels
        first, second, a, b = first[apart], second[apart], a[apart], b[apart]
        labels[np.maximum(a, b)] = np.minimum(a, b)
        while not np.array_equal(jumped := labels[labels], labels):
            labels = jumped


def dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def length(vectors: Array) -> Array:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Array) -> Array:
    """Scale to length one; zero stays zero."""
    return vectors / np.maximum(length(vectors), 1e-30)[..., None]


def spread(count: int, most: int) -> Array:
    """At most `most` evenly spaced indices below `count`, with both ends."""
    return np.unique(np.linspace(0, count - 1, min(most, count)).round().astype(np.int64))


class Groups:
    """The members of each of `count` groups, for gathering many groups at once."""

    def __init__(self, groups: Array, count: int) -> None:
        self.order = np.argsort(groups, kind="stable")
        self.sizes = np.bincount(groups, minlength=count)
        self.starts = starts_of(self.sizes)

    def gather(self, wanted: Array) -> tuple[Array, Array]:
        """For every member of the wanted groups: its group's place in `wanted`, and the member."""
        sizes = self.sizes[wanted]
        return np.repeat(np.arange(len(wanted)), sizes), self.order[ranges(self.starts[wanted], sizes)]

    def lists(self, values: Array) -> list[list[int]]:
        """Each group's `values` as a Python list, for scalar loops."""
        flat = values[self.order].tolist()
        return [
            flat[start : start + size] for start, size in zip(self.starts.tolist(), self.sizes.tolist(), strict=True)
        ]


def spread_along(edges: Array, lengths: Array, distances: Array) -> tuple[Array, Array]:
    """Shortest paths over (E, 2) edges from nodes whose (N,) distance is finite: each node's distance and source."""
    distances, sources = distances.astype(float), np.where(np.isfinite(distances), np.arange(len(distances)), -1)
    starts, ends, lengths = edges.T.ravel(), edges[:, ::-1].T.ravel(), np.tile(lengths, 2)
    spokes, front = Groups(starts, len(distances)), np.flatnonzero(sources >= 0)
    while len(front):
        steps = spokes.gather(front)[1]
        offers = distances[starts[steps]] + lengths[steps]
        better = offers < distances[ends[steps]] - 1e-12
        steps, offers = steps[better], offers[better]
        np.minimum.at(distances, ends[steps], offers)
        won = steps[offers == distances[ends[steps]]]
        sources[ends[won]] = sources[starts[won]]
        front = np.unique(ends[won])
    return distances, sources
