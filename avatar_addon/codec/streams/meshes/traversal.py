"""Polygons of any topology, by growing a region one face at a time.

The walk goes round each vertex in turn. A face across an open edge mostly takes its other vertices from the open
edges beside it, or adds new ones, and how many faces its vertices already have says which (after Touma and
Gotsman 1998). Anything else names its vertex outright, so that nothing need be manifold.
"""

import numpy as np

from ....core.errors import require
from ....geometry.arrays import Array
from ....geometry.polygons import Polygons
from ..entropy import Coder, Flags, Series, below

_SEARCH = 24


class Traversal:
    """`corners` and `sizes` are the result, with vertices numbered as they were met."""

    def __init__(self, coder: Coder, corner_count: int, source: Polygons | None = None) -> None:
        self.coder, self.corner_count = coder, corner_count
        self.corners: list[int] = []
        self.sizes: list[int] = []
        self.wanted_from: list[list[int]] = []  # by vertex: the ends of open half-edges that leave it
        self.wanted_to: list[list[int]] = []
        self.degree: list[int] = []  # by vertex: the angle filled so far, 3 for a quad and 2 for a triangle
        self.on_border: list[int] = []
        self.present, self.shape, self.follows, self.fresh = Flags(), Flags(), Flags(), Flags()
        self.extra_size, self.search_rank = Series(coder), Series(coder, 3)
        self.source = _Source(source) if source else None

    def run(self) -> None:
        focus = 0
        while len(self.corners) < self.corner_count:
            if focus == len(self.degree):
                self._face(self.source.first_unused() if self.source else [], [])
            elif self.wanted_from[focus]:
                self._gate(focus, self.wanted_from[focus][-1], 0)
            elif self.wanted_to[focus]:
                self._gate(self.wanted_to[focus][-1], focus, 1)
            else:
                focus += 1
        require(len(self.corners) == self.corner_count, "the faces have more corners than stated")

    def _gate(self, a: int, b: int, side: int) -> None:
        face = self.source.across(a, b) if self.source else []
        borders = self.on_border[a] * 2 + self.on_border[b]
        context = (borders * 2 + side) * 16 + (min(self.degree[b if side else a], 15) if borders else 0)
        if self.coder.flag(self.present[context], bool(face)):
            self._face(face, [a, b])
        else:
            self.wanted_from[a].remove(b)
            self.wanted_to[b].remove(a)
            self.on_border[a] = self.on_border[b] = 1

    def _face(self, wanted: list[int], front: list[int]) -> None:
        """`wanted` is the encoder's face in the source's numbering, and `front` its vertices so far in ours."""
        size = self._size(len(wanted), front)
        numbers = self.source.numbers if self.source else []
        back: list[int] = []
        while front and len(front) + len(back) < size:
            goal = numbers[wanted[size - 1 - len(back)]] if wanted else -1
            left = size - len(front) - len(back)
            vertex = self._follow(back[-1] if back else front[0], self.wanted_to, goal, size, left, front[-1], 0)
            if vertex < 0:
                break
            back.append(vertex)
        while (left := size - len(front) - len(back)) > 0:
            goal, vertex = numbers[wanted[len(front)]] if wanted else -1, -1
            far = back[-1] if back else front[0] if front else -1
            if front:
                vertex = self._follow(front[-1], self.wanted_from, goal, size, left, far, 1 + bool(back))
            if vertex < 0:
                vertex = self._named(goal, front[-1] if front else -1, far, min(left, 3))
                if wanted:
                    numbers[wanted[len(front)]] = vertex
            front.append(vertex)
        self._add(front + back[::-1])

    def _size(self, size: int, front: list[int]) -> int:
        context = 0
        if front:
            context = 1 + (min(self.degree[front[0]], 13) * 3 + self.degree[front[1]] % 3) * 2 + (self.sizes[-1] == 3)
        if not self.coder.flag(self.shape[context], size != 4):
            return 4
        size = 5 + self.extra_size(size - 5) if self.coder.flag(self.shape[-1], size > 4) else 3
        require(size <= self.corner_count, "a face has more corners than stated")
        return size

    def _follow(
        self, vertex: int, wanted: list[list[int]], goal: int, size: int, left: int, far: int, turn: int
    ) -> int:
        """The end of the open edge at `vertex`, if the face takes it."""
        if not wanted[vertex]:
            return -1
        option = wanted[vertex][-1]
        closes = far in (self.wanted_from if turn else self.wanted_to)[option]
        beside = min(self.degree[option] // 3, 3) if size == 3 else min(left, 2)
        context = (((turn * 2 + (size == 3)) * 4 + beside) * 2 + closes) * 16 + min(self.degree[vertex], 15)
        return option if self.coder.flag(self.follows[context], goal == option) else -1

    def _named(self, goal: int, near: int, far: int, left: int) -> int:
        """A new vertex, one further along the open edges, or any at all."""
        if not self.coder.flag(self.fresh[left if near >= 0 else 0], goal >= 0):
            for table in (self.wanted_from, self.wanted_to):
                table.append([])
            self.degree.append(0)
            self.on_border.append(0)
            return len(self.degree) - 1
        nearby: list[int] = []
        for _ in range(_SEARCH if near >= 0 else 0):
            near = self.wanted_from[near][-1] if self.wanted_from[near] else near
            far = self.wanted_to[far][-1] if self.wanted_to[far] else far
            nearby += (near, far)
        if nearby and self.coder.flag(self.fresh[4], goal in nearby):
            rank = self.search_rank(nearby.index(goal) if goal in nearby else 0)
            require(rank < len(nearby), "a face uses a vertex that does not exist")
            return nearby[rank]
        return below(self.coder, len(self.degree), goal)

    def _add(self, face: list[int]) -> None:
        require(len(set(face)) == len(face), "a face uses a vertex twice")
        angle, a = 2 if len(face) == 3 else 3, face[-1]
        for b in face:
            if b in self.wanted_from[a]:
                self.wanted_from[a].remove(b)
                self.wanted_to[b].remove(a)
            else:
                self.wanted_from[b].append(a)
                self.wanted_to[a].append(b)
            self.degree[b] += angle
            a = b
        self.corners += face
        self.sizes.append(len(face))


class _Source:
    """The encoder's view of the mesh that it is walking."""

    def __init__(self, polygons: Polygons) -> None:
        self.vertex, self.face = polygons.corners.tolist(), polygons.faces.tolist()
        self.starts, self.sizes = polygons.starts.tolist(), polygons.sizes.tolist()
        self.numbers = [-1] * (max(self.vertex, default=-1) + 1)
        self.used = [False] * len(self.sizes)
        self.taken: list[int] = []
        self._open: dict[tuple[int, int], list[int]] = {}
        for corner, edge in enumerate(zip(self.vertex, polygons.corners[polygons.following].tolist(), strict=True)):
            self._open.setdefault(edge, []).append(corner)
        self._originals: dict[int, int] = {}
        self._last: list[int] = []
        self._next = 0

    def across(self, a: int, b: int) -> list[int]:
        for vertex in self._last:
            self._originals[self.numbers[vertex]] = vertex
        corners = self._open.get((self._originals[a], self._originals[b]), [])
        while corners:
            if not self.used[self.face[corner := corners.pop()]]:
                return self._take(corner)
        return []

    def first_unused(self) -> list[int]:
        for vertex in self._last:
            self._originals[self.numbers[vertex]] = vertex
        while self.used[self._next]:
            self._next += 1
        return self._take(self.starts[self._next])

    def _take(self, corner: int) -> list[int]:
        face = self.face[corner]
        self.used[face] = True
        corners = [*range(corner, self.starts[face] + self.sizes[face]), *range(self.starts[face], corner)]
        self.taken += corners
        self._last = [self.vertex[corner] for corner in corners]
        return self._last


def code_polygons(coder: Coder, corner_count: int, source: Polygons | None = None) -> tuple[Polygons, Array]:
    """The polygons in the stream's order, and for the encoder the source's corner behind each of their corners."""
    walk = Traversal(coder, corner_count, source)
    walk.run()
    polygons = Polygons(np.array(walk.sizes, np.int64), np.array(walk.corners, np.int64))
    return polygons, np.array(walk.source.taken if walk.source else [], np.int64)
