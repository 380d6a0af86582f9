"""Vertex positions on a grid.

A vertex whose mirror twin is known is that twin's image, plus the asymmetry of its neighbours. Any other comes
from its stencil. Its miss lies mostly in the surface, so the axis nearest the normal is coded last and predicted
from the other two.
"""

import numpy as np

from ....core.errors import DamagedFileError
from ....geometry.arrays import Array
from ..entropy import Coder, Flags, Integers
from .connectivity import Topology
from .fixed_point import COORDINATE_LIMIT
from .stencils import ALONE, FAR, NEIGHBOUR, SIDE, code_weights


def code_positions(coder: Coder, topology: Topology, axis: int, source: Array | None = None) -> Array:
    """(V, 3) integers. The mirror's plane is where the coordinate `axis` is zero."""
    count, stencils = topology.vertex_count, topology.stencils
    samples = None
    if source is not None:
        rows = np.flatnonzero((topology.twins < 0) | (topology.twins >= np.arange(count)))
        samples = rows, stencils.differences(source, rows), source[rows] - source[stencils.bases[rows]]
    terms = stencils.terms(code_weights(coder, stencils.kinds, samples))
    points = [[0, 0, 0]] * count if source is None else source.tolist()
    partners = np.where(stencils.places[:, FAR] >= 0, stencils.places[:, FAR], stencils.places[:, SIDE]).tolist()
    bases, classes, twins = stencils.bases.tolist(), stencils.classes.tolist(), topology.twins.tolist()
    in_plane, off_plane = [64] * count, [32] * count  # how far each vertex was missed, in sixteenths
    mirror = _Mirror(coder, count, axis)
    model, integer = Integers(), coder.integer
    for vertex, ring in enumerate(topology.earlier):
        point, twin, kind, base = points[vertex], twins[vertex], classes[vertex], bases[vertex]
        if 0 <= twin < vertex:
            point = mirror.code(vertex, twin, ring, points[twin], point)
            in_plane[vertex], off_plane[vertex] = in_plane[twin], off_plane[twin]
        else:
            x = y = z = 32
            for other, weight in terms[vertex]:
                px, py, pz = points[other]
                x, y, z = x + weight * px, y + weight * py, z + weight * pz
            guess = [x >> 6, y >> 6, z >> 6]
            flat = steep = reach = 0
            for other in ring:
                flat, steep = flat + in_plane[other], steep + off_plane[other]
            flat, steep = (flat // len(ring), steep // len(ring)) if ring else (in_plane[base], off_plane[base])
            normal = [0, 0, 0]
            if partners[vertex] >= 0:
                (ax, ay, az), (bx, by, bz) = points[base], points[partners[vertex]]
                ux, uy, uz, vx, vy, vz = guess[0] - ax, guess[1] - ay, guess[2] - az, bx - ax, by - ay, bz - az
                reach = abs(ux) + abs(uy) + abs(uz) + abs(vx) + abs(vy) + abs(vz)
                if reach < 1 << 14:
                    normal = [uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx]
            nx, ny, nz = abs(normal[0]), abs(normal[1]), abs(normal[2])
            i, j, k = (1, 2, 0) if nx > ny and nx > nz else (0, 2, 1) if ny > nz else (0, 1, 2)
            flat, steep = (3 * flat + reach + 2) >> 2, (6 * steep + reach + 4) >> 3
            if kind >= NEIGHBOUR:
                flat = steep = 1024 if kind == ALONE else 4 * flat
            pinned = axis if twin == vertex and mirror.on_plane(point) else -1
            first = -guess[i] if i == pinned else integer(model, kind, flat, point[i] - guess[i])
            flat = (3 * flat + 16 * abs(first)) >> 2
            second = -guess[j] if j == pinned else integer(model, 5 + kind, flat, point[j] - guess[j])
            if normal[k]:
                guess[k] += (normal[k] - 2 * (normal[i] * first + normal[j] * second)) // (2 * normal[k])
            missed = 8 * (abs(first) + abs(second))
            steep = (6 * steep + missed) >> 3
            third = -guess[k] if k == pinned else integer(model, 10 + kind, steep, point[k] - guess[k])
            guess[i], guess[j], guess[k] = guess[i] + first, guess[j] + second, guess[k] + third
            point = guess
            if kind < NEIGHBOUR:
                in_plane[vertex], off_plane[vertex] = (flat + missed) >> 1, (steep + 16 * abs(third)) >> 1
            elif kind == NEIGHBOUR:
                in_plane[vertex] = off_plane[vertex] = (missed + 16 * abs(third)) >> 3
        if abs(point[0]) + abs(point[1]) + abs(point[2]) >= COORDINATE_LIMIT:
            raise DamagedFileError("a vertex lies too far away")
        points[vertex] = point
    return np.array(points, np.int64).reshape(-1, 3)


class _Mirror:
    def __init__(self, coder: Coder, count: int, axis: int) -> None:
        self.coder, self.axis = coder, axis
        self.signs = [-1 if index == axis else 1 for index in range(3)]
        self.asymmetry: list[list[int] | None] = [None] * count
        self.missed = [0] * count
        self.flags, self.model = Flags(), Integers()
        self.last, self.last_missed, self.was_on_plane = [0, 0, 0], 0, 1

    def on_plane(self, point: list[int]) -> int:
        self.was_on_plane = self.coder.flag(self.flags[-1 - self.was_on_plane], point[self.axis] == 0)
        return self.was_on_plane

    def code(self, vertex: int, twin: int, ring: list[int], original: list[int], point: list[int]) -> list[int]:
        x = y = z = known = missed = uneven = 0
        for other in ring:
            if (offset := self.asymmetry[other]) is not None:
                x, y, z, known, missed = (
                    x + offset[0],
                    y + offset[1],
                    z + offset[2],
                    known + 1,
                    missed + self.missed[other],
                )
                uneven += any(offset)
        if known:
            guess, missed = [(2 * total + known) // (2 * known) for total in (x, y, z)], missed // known
        else:
            guess, missed, uneven = self.last, self.last_missed, int(any(self.last))
        image = [sign * value for sign, value in zip(self.signs, original, strict=True)]
        offset = [0, 0, 0]
        context = (min(known, 2) * 3 + min(uneven, 2)) * 3 + min(2, abs(guess[0]) + abs(guess[1]) + abs(guess[2]))
        total = 0
        if self.coder.flag(self.flags[context], point != image):
            for index in range(3):
                wanted = point[index] - image[index] - guess[index]
                miss = self.coder.integer(self.model, min(known, 2), missed + 2 * total + 2, wanted)
                offset[index], total = guess[index] + miss, total + abs(miss)
        self.asymmetry[vertex] = self.last = offset
        self.missed[vertex] = self.last_missed = (3 * missed + 16 * total) // 6
        return [image[0] + offset[0], image[1] + offset[1], image[2] + offset[2]]
