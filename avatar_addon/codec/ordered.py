"""Arrays that must keep their order, because a document refers to their rows by number.

Stored files depend on `Faces` and `_parents`: they are part of the format, and must not change.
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
_TRIAL_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Faces:
    sizes: Array
    corners: Array
    vertices: Array
    """The first index of each corner, where `corners` is a later one."""

    @cached_property
    def walk(self) -> tuple[Array, Array]:
        """The rows in the order of their first use, and for each four places in that order, or -1.

        They are its two neighbours in its first triangle, the row across from those, and the last at the same vertex.
        """
        count, spans = int(self.corners.max()) + 1, (self.sizes - 2).clip(0)
        firsts, seconds = starts_of(self.sizes).repeat(spans), ranges(starts_of(self.sizes) + 1, spans)
        corners, vertices = (
            each[np.column_stack([firsts, seconds, seconds + 1])] for each in (self.corners, self.vertices)
        )
        used, at = np.unique(corners, return_index=True)
        used, at = used[np.argsort(at)], np.sort(at)
        order = np.append(used, np.setdiff1d(np.arange(count), used))
        places = inverse_order(order)[corners]
        ahead, behind = (np.roll(places, step, axis=1).ravel() for step in (-1, 1))
        edges, owners = np.unique(pair_keys(ahead, behind), return_index=True)
        across = find(edges, pair_keys(behind[at], ahead[at]))
        around = np.column_stack([ahead[at], behind[at], np.where(across >= 0, places.ravel()[owners[across]], count)])
        around = np.column_stack([around, _earlier_alike(vertices.ravel()[at])])
        around = np.vstack([around, np.full((count - len(used), 4), count)])
        return order, np.where(around < np.arange(count)[:, None], around, -1)


def _earlier_alike(labels: Array) -> Array:
    """For each, the last place before it with the same label, or -1."""
    order, earlier = np.argsort(labels, kind="stable"), np.full(len(labels), -1)
    alike = np.diff(labels[order]) == 0
    earlier[order[1:][alike]] = order[:-1][alike]
    return earlier


def _parents(way: str, count: int, faces: Faces | None) -> tuple[Array, Array]:
    """The order in which the rows are coded, and (N, 3) the places of those to add, to add and to subtract."""
    order, parents = np.arange(count), np.full((count, 3), -1)
    if way != "alone":
        parents[:, 0] = order - 1
    if way == "linear":
        parents[2:, 1:] = order[2:, None] - (1, 2)
    if way in WAYS[3:]:
        assert faces
        order, around = faces.walk
        nearest = around[:, :2].max(axis=1)
        parents[nearest >= 0, 0] = nearest[nearest >= 0]
        if way == "parallelogram":
            parents = np.where(around[:, :3].min(axis=1, keepdims=True) >= 0, around[:, :3], parents)
        elif way == "vertex":
            parents[:, 0] = np.where(around[:, 3] >= 0, around[:, 3], parents[:, 0])
    return order, parents


def encode_rows(kernel: Kernel, rows: Array, faces: Faces | None) -> tuple[str, bytes]:
    """(N, W) integers below `LARGEST`, in the way that suits them best. `faces` must number exactly these rows."""
    options = []
    for way in WAYS if faces else WAYS[:3]:
        order, parents = _parents(way, len(rows), faces)
        options.append((len(_coded(kernel, rows[order[:_TRIAL_ROWS]], parents[:_TRIAL_ROWS])), way))
    order, parents = _parents(way := min(options)[1], len(rows), faces)
    return way, _coded(kernel, rows[order], parents)


def _coded(kernel: Kernel, rows: Array, parents: Array) -> bytes:
    places, repeats = np.arange(len(rows)), _earlier_alike(number_rows(np.abs(rows))[0])
    padded = np.vstack([rows, 0 * rows[:1]])
    misses = np.abs(rows - padded[parents[:, 0]] - padded[parents[:, 1]] + padded[parents[:, 2]])
    distances = np.minimum(places - repeats, np.abs(np.diff(repeats, prepend=0) - 1))
    repeats[2 * np.log2(1 + distances) ** 0.85 + 2 > (1.1 * np.log2(1 + misses) + 1.5 * (misses > 0)).sum(axis=1)] = -1
    return kernel.encode(
        "predicted_rows", values=rows, count=rows.size, width=rows.shape[1], repeats=repeats, parents=parents
    )["stream"].tobytes()


def decode_rows(kernel: Kernel, stream: bytes, way: str, shape: tuple[int, int], faces: Faces | None) -> Array:
    require(way in WAYS[:3] or (way in WAYS and faces and len(faces.walk[0]) == shape[0]), "an array's coding is odd")
    order, parents = _parents(way, shape[0], faces)
    values = kernel.decode("predicted_rows", stream, count=shape[0] * shape[1], width=shape[1], parents=parents)[
        "values"
    ]
    return values.astype(np.int64).reshape(shape)[inverse_order(order)]


def encode_indices(kernel: Kernel, columns: Array, sizes: Array) -> bytes:
    """(C, W) for each corner its vertex, and then its other indices."""
    shape = {"count": columns.size, "width": columns.shape[1], "range": columns.max() + 1}
    return kernel.encode("ordered_indices", values=columns, sizes=sizes, **shape)["stream"].tobytes()


def decode_indices(kernel: Kernel, stream: bytes, sizes: Array, width: int, most: int) -> Array:
    shape = {"count": sizes.sum() * width, "width": width, "range": most + 1}
    return kernel.decode("ordered_indices", stream, sizes=sizes, **shape)["values"].reshape(-1, width)
