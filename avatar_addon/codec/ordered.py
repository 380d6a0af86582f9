"""Arrays that must keep their order, because a document refers to their rows by number.

Stored files depend on `Faces` and `parents_of`: they are part of the format, and must not change.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import require
from ..geometry.arrays import Array, find, inverse_order, number_rows, pair_keys, ranges, starts_of
from ..kernel.host import Kernel

LARGEST = 2**33
WAYS = ("alone", "previous", "linear", "neighbour", "parallelogram", "vertex")
"""What predicts a row."""
WAYS_WITHOUT_FACES = WAYS[:3]
_TRIAL_ROWS = 20_000
"""Each way is tried on only so many, which trades size for time."""


@dataclass(frozen=True)
class _Walk:
    """N rows in the order of their first use. The other arrays hold earlier places in that order, or -1."""

    order: Array
    neighbours: Array
    """(N, 2) the other corners of each one's first triangle."""
    across: Array
    """(N,) the corner beyond the edge between those."""
    same_vertex: Array
    """(N,) the last that was first used at the same vertex."""


@dataclass(frozen=True, eq=False)
class Faces:
    sizes: Array
    """(F,)"""
    corners: Array
    """(C,) the row that each corner uses."""
    vertices: Array
    """(C,) the first index of each corner, where `corners` is a later one."""

    @cached_property
    def walk(self) -> _Walk:
        count = int(self.corners.max()) + 1
        triangles = fan_triangles(self.sizes)
        rows = self.corners[triangles]
        used, first_uses = np.unique(rows, return_index=True)
        used = used[np.argsort(first_uses)]
        first_uses = np.sort(first_uses)
        order = np.append(used, np.setdiff1d(np.arange(count), used))

        places = inverse_order(order)[rows]
        ahead = np.roll(places, -1, axis=1).ravel()
        behind = np.roll(places, 1, axis=1).ravel()
        edges, facing_corners = np.unique(pair_keys(ahead, behind), return_index=True)
        opposite_edges = find(edges, pair_keys(behind[first_uses], ahead[first_uses]))
        across = np.where(opposite_edges >= 0, places.ravel()[facing_corners[opposite_edges]], -1)
        same_vertex = earlier_alike(self.vertices[triangles].ravel()[first_uses])

        def if_earlier(related: Array) -> Array:
            padded = np.append(related, np.full(count - len(used), -1))
            return np.where(padded < np.arange(count), padded, -1)

        neighbours = np.column_stack([if_earlier(ahead[first_uses]), if_earlier(behind[first_uses])])
        return _Walk(order, neighbours, if_earlier(across), if_earlier(same_vertex))


def fan_triangles(sizes: Array) -> Array:
    """(T, 3) corners, for faces of these sizes that lie end to end."""
    starts = starts_of(sizes)
    counts = (sizes - 2).clip(0)
    seconds = ranges(starts + 1, counts)
    return np.column_stack([starts.repeat(counts), seconds, seconds + 1])


def earlier_alike(labels: Array) -> Array:
    """For each of (N,) labels, the last place before it with the same label, or -1."""
    order = np.argsort(labels, kind="stable")
    is_alike = np.diff(labels[order]) == 0
    earlier = np.full(len(labels), -1)
    earlier[order[1:][is_alike]] = order[:-1][is_alike]
    return earlier


def parents_of(way: str, count: int, faces: Faces | None) -> tuple[Array, Array]:
    """(N,) the order in which the rows are coded, and (N, 3) the places of those to add, to add and to subtract."""
    places = np.arange(count)
    parents = np.full((count, 3), -1)
    if way != "alone":
        parents[:, 0] = places - 1
    if way == "linear":
        parents[2:, 1] = places[2:] - 1
        parents[2:, 2] = places[2:] - 2
    if way in WAYS_WITHOUT_FACES:
        return places, parents

    assert faces
    walk = faces.walk
    latest_neighbour = walk.neighbours.max(axis=1)
    parents[:, 0] = np.where(latest_neighbour >= 0, latest_neighbour, parents[:, 0])
    if way == "parallelogram":
        parallelograms = np.column_stack([walk.neighbours, walk.across])
        is_complete = parallelograms.min(axis=1) >= 0
        parents[is_complete] = parallelograms[is_complete]
    elif way == "vertex":
        parents[:, 0] = np.where(walk.same_vertex >= 0, walk.same_vertex, parents[:, 0])
    return walk.order, parents


def encode_rows(kernel: Kernel, rows: Array, faces: Faces | None) -> tuple[str, bytes]:
    """(N, W) integers below `LARGEST`, in the way that suits them best. `faces` must number exactly these rows."""
    trials = []
    for way in WAYS if faces else WAYS_WITHOUT_FACES:
        order, parents = parents_of(way, len(rows), faces)
        stream = _encode_in_order(kernel, rows[order[:_TRIAL_ROWS]], parents[:_TRIAL_ROWS])
        trials.append((len(stream), way))
    _, best_way = min(trials)
    order, parents = parents_of(best_way, len(rows), faces)
    return best_way, _encode_in_order(kernel, rows[order], parents)


def _encode_in_order(kernel: Kernel, rows: Array, parents: Array) -> bytes:
    repeats = worthwhile_repeats(rows, parents, rows)
    answer = kernel.encode(
        "predicted_rows", values=rows, count=rows.size, width=rows.shape[1], repeats=repeats, parents=parents
    )
    return answer["stream"].tobytes()


def worthwhile_repeats(rows: Array, parents: Array, predicted: Array) -> Array:
    """(N,) the last row that each equals but for its signs, or -1 where predicting it is likely to cost less.

    `predicted` (N, W) is the part of the rows that the parents predict.
    """
    repeats = earlier_alike(number_rows(np.abs(rows))[0])
    from_own_row = np.arange(len(rows)) - repeats
    from_last_repeat = np.abs(np.diff(repeats, prepend=0) - 1)
    padded = np.vstack([predicted, np.zeros_like(rows[:1])])  # a parent of -1 adds nothing
    residuals = np.abs(predicted - padded[parents[:, 0]] - padded[parents[:, 1]] + padded[parents[:, 2]])
    is_dearer = _bits_to_name(np.minimum(from_own_row, from_last_repeat)) > _bits_to_predict(residuals)
    repeats[is_dearer] = -1
    return repeats


def _bits_to_name(distances: Array) -> Array:
    """(N,) rough estimates."""
    return 2 * np.log2(1 + distances) ** 0.85 + 2


def _bits_to_predict(residuals: Array) -> Array:
    """(N,) rough estimates, from the sizes of (N, W) residuals."""
    return (1.1 * np.log2(1 + residuals) + np.where(residuals > 0, 1.5, 0)).sum(axis=1)


def decode_rows(kernel: Kernel, stream: bytes, way: str, shape: tuple[int, int], faces: Faces | None) -> Array:
    count, width = shape
    if way not in WAYS_WITHOUT_FACES:
        require(way in WAYS and faces and len(faces.walk.order) == count, "an array's coding is odd")
    order, parents = parents_of(way, count, faces)
    answer = kernel.decode("predicted_rows", stream, count=count * width, width=width, parents=parents)
    return answer["values"].astype(np.int64).reshape(shape)[inverse_order(order)]


def encode_indices(kernel: Kernel, columns: Array, sizes: Array) -> bytes:
    """(C, W) for each corner its vertex, and then its other indices; in faces of (F,) `sizes`."""
    shape = {"count": columns.size, "width": columns.shape[1], "range": columns.max() + 1}
    return kernel.encode("ordered_indices", values=columns, sizes=sizes, **shape)["stream"].tobytes()


def decode_indices(kernel: Kernel, stream: bytes, sizes: Array, width: int, most: int) -> Array:
    """(C, width) indices, of which the highest is `most`."""
    shape = {"count": sizes.sum() * width, "width": width, "range": most + 1}
    return kernel.decode("ordered_indices", stream, sizes=sizes, **shape)["values"].reshape(-1, width)
