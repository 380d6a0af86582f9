"""Rows that must keep their order, predicted from what the arrays before them say: faces, positions and a skin.

Packed scenes use it from version 2 on. Stored files depend on `_guide` and all that it calls, which must not change.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.errors import require
from ..geometry.arrays import Array, find, inverse_order, number_rows, pair_keys, starts_of, sum_by
from ..kernel.host import Kernel
from . import ordered
from .ordered import Faces

_TRIAL_NUMBERS = 9_000
"""Each way is tried on only so many, which trades size for time."""
_NONE = np.zeros(0, np.int64)
_MOST_LABELLED_SLOTS = 8
_MOST_RADIUS = 2**24
"""Its square, and those of rows as long, must be exact in double precision."""


@dataclass(frozen=True, eq=False)
class Surface:
    faces: Faces
    """By their vertices."""
    positions: Array
    """(V, 3) integers."""

    @cached_property
    def sites(self) -> Array:
        """(V,) a number that the vertices in one place share."""
        return number_rows(self.positions)[0]

    @cached_property
    def nearest(self) -> Array:
        """(V, 2) the two nearest earlier vertices among those in its triangles or in its place, or -1."""
        count = len(self.positions)
        triangles = self.faces.corners[ordered.fan_triangles(self.faces.sizes)]
        vertices = np.arange(count)
        starts = np.concatenate([triangles.ravel(), vertices, vertices])
        ends = np.concatenate([np.roll(triangles, 1, axis=1).ravel(), ordered.earlier_alike(self.sites), vertices - 1])
        is_pair = (ends >= 0) & (starts != ends)
        pairs = np.unique(np.maximum(starts, ends)[is_pair] * count + np.minimum(starts, ends)[is_pair])
        later, earlier = np.divmod(pairs, count)
        distances = np.abs(self.positions[later] - self.positions[earlier]).sum(axis=1)
        order = np.lexsort((-earlier, distances, later))
        ranks = np.arange(len(order)) - np.searchsorted(later, later[order])
        nearest = np.full((count, 2), -1)
        is_kept = ranks < 2
        nearest[later[order[is_kept]], ranks[is_kept]] = earlier[order[is_kept]]
        return nearest

    def normals(self, faces: Faces, count: int, radius: int) -> Array:
        """(count, 3) integers of this length: for each row, the mean normal of the triangles whose corners use it."""
        triangles = ordered.fan_triangles(faces.sizes)
        points = self.positions[self.faces.corners[triangles]].astype(float)
        areas = np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0])
        sums = sum_by(faces.corners[triangles].ravel(), areas.repeat(3, axis=0), count)
        # Written out, since a library may add in another order on another machine.
        x, y, z = sums.T
        lengths = np.sqrt(x * x + y * y + z * z).clip(1)
        return (radius * sums / lengths[:, None]).round().astype(np.int64)


@dataclass(frozen=True)
class Known:
    """What both sides know before an array is coded."""

    kind: int
    """Arrays of one kind share their statistics. It is below 10."""
    faces: Faces | None = None
    """They number exactly its rows."""
    surface: Surface | None = None
    """That of the faces, or of the skin."""
    counts: Array | None = None
    """(V,) how many of its rows each vertex of the surface has."""
    joints: Array | None = None
    """(N,) that of each row, if those are weights."""
    norm: int = 0
    """The length of each normal, or the sum of each vertex's weights."""


class _Guide(NamedTuple):
    """For N rows, all but `order` in the order of coding."""

    order: Array
    related: Array
    """(N, 5) earlier places or -1: to add, to add and to subtract for the prediction, and two that are likely alike."""
    labels: Array = _NONE
    """(N,) contexts. For weights, how many more the vertex has."""
    hints: Array = _NONE
    """(N, W) estimates of the rows. They are a context, or else predict with their error at the first three places."""
    adds_hints: bool = False


def _ways(known: Known, count: int, width: int) -> list[str]:
    """Those for which enough is known."""
    ways = list(ordered.WAYS_WITHOUT_FACES)
    surface = known.surface
    if known.faces and len(known.faces.walk.order) == count:
        ways = list(ordered.WAYS)
        if surface and width == 3 and 0 < known.norm < _MOST_RADIUS:
            ways += ["surface", "surface and neighbour"]
    elif surface and known.counts is None:
        if len(surface.positions) == count:
            ways.append("nearest")
    elif surface and known.counts is not None:
        fits = len(known.counts) == len(surface.positions) and known.counts.min() >= 0 and known.counts.sum() == count
        if fits and known.joints is None and width == 2:
            ways.append("influences")
        elif fits and known.joints is not None and len(known.joints) == count and width == 1:
            ways.append("weights")
    return ways


def _guide(way: str, known: Known, count: int, width: int) -> _Guide:
    places = np.arange(count)
    if way == "nearest":
        assert known.surface
        nearest, second = known.surface.nearest.T
        return _Guide(places, _related(nearest, second, places - 1))
    if way in {"influences", "weights"}:
        return _skin_guide(way, known)

    plain_way = {"surface": "alone", "surface and neighbour": "neighbour"}.get(way, way)
    order, parents = ordered.parents_of(plain_way, count, known.faces)
    if way in ordered.WAYS_WITHOUT_FACES or not known.faces:
        back = 1 if way == "alone" else 2
        related = np.column_stack([parents, places - back, places - back - 1]).clip(-1)
        return _Guide(order, related)

    walk = known.faces.walk
    alike = np.where(walk.same_vertex >= 0, walk.same_vertex, walk.neighbours.min(axis=1))
    related = np.column_stack([parents, alike, walk.neighbours.max(axis=1)])
    labels = (walk.neighbours >= 0).sum(axis=1) + 3 * (walk.same_vertex >= 0)
    hints = _NONE
    if known.surface and width == 3 and 0 < known.norm < _MOST_RADIUS:
        hints = known.surface.normals(known.faces, count, known.norm)[walk.order]
    return _Guide(walk.order, related, labels, hints, adds_hints=way != plain_way)


def _related(predicting: Array, near: Array, far: Array) -> Array:
    """(N, 5) for rows that a single one predicts."""
    absent = np.full(len(predicting), -1)
    return np.column_stack([predicting, absent, absent, near, far])


def _skin_guide(way: str, known: Known) -> _Guide:
    """An influence is like that in the same slot of the nearest vertex, and a weight like that of the same joint."""
    assert known.surface and known.counts is not None
    counts = known.counts
    starts = starts_of(counts)
    vertices = np.arange(len(counts)).repeat(counts)
    places = np.arange(len(vertices))
    slots = places - starts[vertices]
    nearest, second = known.surface.nearest[vertices].T

    if way == "weights":
        assert known.joints is not None
        joints = number_rows(known.joints[:, None])[0]
        keys = pair_keys(vertices + 1, joints)  # so that a vertex of -1 finds nothing
        at_nearest, at_second = (find(keys, pair_keys(other + 1, joints)) for other in (nearest, second))
        predicting = np.where(at_nearest >= 0, at_nearest, at_second)
        related = _related(predicting, np.where(at_nearest >= 0, at_second, -1), places - 1)
        return _Guide(places, related, labels=counts[vertices] - 1 - slots)

    def in_same_slot(others: Array) -> Array:
        return np.where((others >= 0) & (slots < counts[others]), starts[others] + slots, -1)

    surplus = (counts[vertices] - counts[nearest]).clip(-2, 2)
    labels = surplus * _MOST_LABELLED_SLOTS + slots.clip(max=_MOST_LABELLED_SLOTS - 1)
    # Most programs number the weights in the order of their use.
    hints = np.column_stack([np.zeros_like(places), places])
    related = _related(in_same_slot(nearest), places - 1, in_same_slot(second))
    return _Guide(places, related, labels, hints, adds_hints=True)


def _message(way: str, guide: _Guide, known: Known, count: int, width: int) -> dict[str, Array | int]:
    """For the first `count` rows."""
    is_weights = way == "weights"
    return {
        "count": count * width,
        "width": width,
        "kind": known.kind,
        "related": guide.related[:count],
        "labels": guide.labels[:count],
        "hints": guide.hints[:count],
        "adds_hints": int(guide.adds_hints),
        "radius": known.norm if width == 3 and known.norm < _MOST_RADIUS else 0,
        "total": known.norm if is_weights else 0,
    }


def _encode_in_way(kernel: Kernel, rows: Array, way: str, known: Known, is_trial: bool) -> bytes:
    count, width = rows.shape
    guide = _guide(way, known, count, width)
    if is_trial:
        count = min(count, _TRIAL_NUMBERS // width)
    rows = rows[guide.order[:count]]
    repeats = np.full(count, -1)
    if width > 1 and way != "influences":  # the contexts find single numbers more cheaply
        unexplained = rows - guide.hints[:count] if guide.adds_hints else rows
        repeats = ordered.worthwhile_repeats(rows, guide.related[:count, :3], unexplained)
    message = _message(way, guide, known, count, width)
    answer = kernel.encode("guided_rows", values=rows, repeats=repeats, is_trial=int(is_trial), **message)
    return answer["stream"].tobytes()


def encode_rows(kernel: Kernel, rows: Array, known: Known) -> tuple[str, bytes]:
    """(N, W) integers below `LARGEST`, in the way that suits them best.

    The kernel learns from each array, so they must be decoded in the same order.
    """
    ways = _ways(known, *rows.shape)
    best_way = min(ways, key=lambda way: len(_encode_in_way(kernel, rows, way, known, is_trial=True)))
    return best_way, _encode_in_way(kernel, rows, best_way, known, is_trial=False)


def decode_rows(kernel: Kernel, stream: bytes, way: str, shape: tuple[int, int], known: Known) -> Array:
    require(way in _ways(known, *shape), "an array's coding is odd")
    guide = _guide(way, known, *shape)
    answer = kernel.decode("guided_rows", stream, is_trial=0, **_message(way, guide, known, *shape))
    return answer["values"].astype(np.int64).reshape(shape)[inverse_order(guide.order)]


class Welding:
    """Many programs write a row for every corner. Equal rows at one vertex are coded once, so that faces share them.

    Each row's rank says which of its vertex's distinct rows it is, counted by first use.
    """

    def __init__(self, known: Known, by_place: bool) -> None:
        """With `by_place`, all vertices in one place count as one."""
        require(known.faces and (known.surface or not by_place), "an array's coding is odd")
        assert known.faces
        self._known = known
        self._faces = known.faces
        self._vertices = (
            known.surface.sites[known.faces.vertices] if known.surface and by_place else known.faces.vertices
        )
        # (N,) A row that no face uses counts as at a vertex of its own.
        self._owners = np.arange(int(known.faces.corners.max()) + 1) + int(self._vertices.max()) + 1
        used, first_uses = np.unique(known.faces.corners, return_index=True)
        self._owners[used] = self._vertices[first_uses]

    def ranks(self, rows: Array) -> Array:
        """(N, 1)"""
        numbers, firsts = number_rows(np.column_stack([self._owners, rows]))
        owners = self._owners[firsts]
        order = np.argsort(owners, kind="stable")
        ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        return ranks[inverse_order(order)][numbers, None]

    def weld(self, ranks: Array) -> tuple[Array, Array, Known]:
        """(N,) each row's number among the distinct ones, (K,) the first row of each, and what is known of those."""
        require(len(ranks) == len(self._owners), "an array's coding is odd")
        numbers, firsts = number_rows(np.column_stack([self._owners, ranks]))
        faces = Faces(self._faces.sizes, numbers[self._faces.corners], self._vertices)
        return numbers, firsts, replace(self._known, faces=faces)

    def known_of_ranks(self, kind: int) -> Known:
        return Known(kind, Faces(self._faces.sizes, self._faces.corners, self._vertices))
