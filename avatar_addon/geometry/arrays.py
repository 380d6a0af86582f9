"""Index arithmetic, vector products and graph searches on whole arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
TINY = 1e-30
"""Stands in for a divisor of zero. It is below any real length or area, and single precision still holds it."""

_PAIR_BITS = 32
_LEAST_SHORTCUT = 1e-12
"""A path that is shorter by less than this differs only by rounding, and is not followed."""


def pair_keys(high: Array, low: Array) -> Array:
    """One int64 for each pair of indices, so that pairs can be sorted and looked up. They sort by `high` first.

    The widening matters: on Windows, NumPy 1 gives 32 bits to `arange` and to arrays made from Python's integers.
    """
    return high.astype(np.int64) << _PAIR_BITS | low


def pairs_of(keys: Array) -> tuple[Array, Array]:
    """The `high` and `low` indices that `pair_keys` joined, each in the shape of `keys`."""
    high = keys >> _PAIR_BITS
    low = keys & ((1 << _PAIR_BITS) - 1)
    return high, low


def edge_keys(start: Array, end: Array) -> Array:
    """(E,) `pair_keys` of the edges between (E,) vertices, whichever way they run."""
    return pair_keys(np.minimum(start, end), np.maximum(start, end))


def starts_of(sizes: Array) -> Array:
    """(N,) where each run begins when runs of these (N,) sizes lie end to end."""
    return np.cumsum(sizes, dtype=np.int64) - sizes


def ranges(starts: Array, sizes: Array) -> Array:
    """`arange(start, start + size)` for each of (N,) starts and sizes, end to end."""
    shifts = np.repeat(starts - starts_of(sizes), sizes)
    return shifts + np.arange(int(np.sum(sizes)))


def number_by_first_use(labels: Array) -> tuple[Array, Array]:
    """Number the distinct values of (N,) labels 0, 1, ... in the order in which they first appear.

    Returns each label's number (N,), and the index at which each number first appears (K,).
    """
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first)
    numbers = inverse_order(order)[inverse.ravel()]
    return numbers, first[order]


def number_rows(rows: Array) -> tuple[Array, Array]:
    """`number_by_first_use` for the rows of an (N, C) array, which are compared by their bytes."""
    rows = np.ascontiguousarray(rows + 0)  # adding zero turns -0.0 into 0.0
    row_bytes = rows.shape[1] * rows.itemsize
    return number_by_first_use(rows.view(f"V{row_bytes}").ravel())


def inverse_order(order: Array) -> Array:
    """(N,) the permutation that undoes an (N,) permutation."""
    inverse = np.empty(len(order), np.int64)
    inverse[order] = np.arange(len(order))
    return inverse


def sum_by(groups: Array, values: Array, count: int) -> Array:
    """Sum (N, ...) values by their (N,) groups, to (count, ...) of the same dtype. Exact for integers below 2**53."""
    row_shape = values.shape[1:]
    width = int(np.prod(row_shape))
    cells = groups[:, None] * width + np.arange(width)
    sums = np.bincount(cells.ravel(), values.ravel(), count * width)
    return sums.astype(values.dtype, copy=False).reshape(count, *row_shape)


def least_by(groups: Array, costs: Array, count: int) -> Array:
    """(count,) for each group the index of its first cheapest member, or -1. `groups` and `costs` are (N,)."""
    order = np.lexsort((costs, groups))
    present, first = np.unique(groups[order], return_index=True)
    best = np.full(count, -1, np.int64)
    best[present] = order[first]
    return best


def find(keys: Array, wanted: Array) -> Array:
    """The first index in (N,) `keys` of each wanted value, or -1, in the shape of `wanted`."""
    if not len(keys):
        return np.full(wanted.shape, -1, np.int64)
    order = np.argsort(keys, kind="stable")
    ranks = np.searchsorted(keys[order], wanted)
    indices = order[np.minimum(ranks, len(keys) - 1)]
    return np.where(keys[indices] == wanted, indices, -1)


def components(count: int, first: Array, second: Array) -> Array:
    """(count,) each node's label: the lowest node of its connected component. Links join (E,) `first` to `second`.

    This is union-find on all links at once. Each round hooks the higher root of every link under the lower one, and
    then points every node straight at its root.
    """
    labels = np.arange(count)
    while True:
        first_roots = labels[first]
        second_roots = labels[second]
        apart = first_roots != second_roots
        if not apart.any():
            return labels
        first = first[apart]
        second = second[apart]
        first_roots = first_roots[apart]
        second_roots = second_roots[apart]
        labels[np.maximum(first_roots, second_roots)] = np.minimum(first_roots, second_roots)
        labels = _roots(labels)


def _roots(parents: Array) -> Array:
    """(N,) each node's root, by pointer jumping, in a forest of (N,) parents whose roots are their own parents."""
    while True:
        grandparents = parents[parents]
        if np.array_equal(grandparents, parents):
            return parents
        parents = grandparents


def dot(a: Array, b: Array) -> Array:
    """(...) the dot products of (..., C) vectors."""
    return np.einsum("...i,...i->...", a, b)


def length(vectors: Array) -> Array:
    """(...) the lengths of (..., C) vectors."""
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Array) -> Array:
    """Scale (..., C) vectors to length one; zero stays zero."""
    return vectors / np.maximum(length(vectors), TINY)[..., None]


def spread(count: int, most: int) -> Array:
    """At most `most` evenly spaced indices below `count`, ascending, with both ends."""
    positions = np.linspace(0, count - 1, min(most, count))
    return np.unique(positions.round().astype(np.int64))


class Groups:
    """The members of each of `count` groups, for gathering many groups at once.

    A member is an index into the (N,) `groups`, which holds each member's group.
    """

    def __init__(self, groups: Array, count: int) -> None:
        self.order = np.argsort(groups, kind="stable")
        self.sizes = np.bincount(groups, minlength=count)
        self.starts = starts_of(self.sizes)

    def gather(self, wanted: Array) -> tuple[Array, Array]:
        """For all M members of the (W,) wanted groups: the group's index in `wanted` (M,), and the member (M,)."""
        sizes = self.sizes[wanted]
        owners = np.repeat(np.arange(len(wanted)), sizes)
        members = self.order[ranges(self.starts[wanted], sizes)]
        return owners, members

    def lists(self, values: Array) -> list[list[int]]:
        """Each group's part of the (N,) `values` as a Python list, for scalar loops."""
        flat = values[self.order].tolist()
        spans = zip(self.starts.tolist(), self.sizes.tolist(), strict=True)
        return [flat[start : start + size] for start, size in spans]


def spread_along(edges: Array, lengths: Array, distances: Array) -> tuple[Array, Array]:
    """Shortest paths from many sources, over (E, 2) undirected edges with (E,) lengths.

    The sources are the nodes whose (N,) `distances` are finite, and each starts at that distance. Returns each node's
    distance (N,) and the source that it is reached from (N,); those are infinity and -1 where no path leads.

    This is Bellman-Ford: each round relaxes all the edges that leave the nodes which the round before improved.
    """
    sources = np.where(np.isfinite(distances), np.arange(len(distances)), -1)
    distances = distances.astype(float)
    starts = edges.T.ravel()
    ends = edges[:, ::-1].T.ravel()
    lengths = np.tile(lengths, 2)
    leaving = Groups(starts, len(distances))
    front = np.flatnonzero(sources >= 0)
    while len(front):
        _, arcs = leaving.gather(front)
        candidates = distances[starts[arcs]] + lengths[arcs]
        is_shorter = candidates < distances[ends[arcs]] - _LEAST_SHORTCUT
        arcs = arcs[is_shorter]
        candidates = candidates[is_shorter]
        np.minimum.at(distances, ends[arcs], candidates)
        shortest = arcs[candidates == distances[ends[arcs]]]
        sources[ends[shortest]] = sources[starts[shortest]]
        front = np.unique(ends[shortest])
    return distances, sources
