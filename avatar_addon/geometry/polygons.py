"""Who lies next to whom in a list of polygons. A corner also stands for the half-edge that leaves it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Array, dot, edge_keys, find, length, pair_keys, pairs_of, starts_of, sum_by, unit


@dataclass(frozen=True, eq=False)
class Polygons:
    sizes: Array
    corners: Array

    @cached_property
    def starts(self) -> Array:
        return starts_of(self.sizes)

    @cached_property
    def faces(self) -> Array:
        """The face of each corner."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def turned(self, steps: int | Array) -> Array:
        """For each corner, the one that lies `steps` further round its face."""
        starts = self.starts[self.faces]
        return starts + (np.arange(len(starts)) - starts + steps) % self.sizes[self.faces]

    @cached_property
    def following(self) -> Array:
        return self.turned(1)

    @cached_property
    def preceding(self) -> Array:
        return self.turned(-1)

    @cached_property
    def backwards(self) -> Array:
        """The corner order that turns every face over and keeps its first corner."""
        starts = self.starts[self.faces]
        return starts + (starts - np.arange(len(starts))) % self.sizes[self.faces]

    @cached_property
    def opposite(self) -> Array:
        """The half-edge that runs the other way, or -1. Of several that run one way, only the first has one."""
        start, end = self.corners, self.corners[self.following]
        other = find(pair_keys(start, end), pair_keys(end, start))
        return np.where((other >= 0) & (other[other] == np.arange(len(other))), other, -1)

    @cached_property
    def edges(self) -> Array:
        """(E, 2) each pair of joined vertices once, the lower first."""
        keys = np.unique(edge_keys(self.corners, self.corners[self.following]))
        return np.stack(pairs_of(keys), axis=1)

    def face_normals(self, positions: Array) -> Array:
        """(F, 3), as long as twice each face's area."""
        spokes = positions[self.corners] - positions[self.corners[self.starts]][self.faces]
        return sum_by(self.faces, np.cross(spokes, spokes[self.following]), len(self.sizes))

    def smooth_normals(self, positions: Array, fans: Array) -> Array:
        """(C, 3) angle-weighted normals, shared among corners with the same label in `fans`."""
        points = positions[self.corners]
        cosines = dot(unit(points[self.following] - points), unit(points[self.preceding] - points))
        weighted = unit(self.face_normals(positions))[self.faces] * np.arccos(np.clip(cosines, -1, 1))[:, None]
        return unit(sum_by(fans, weighted, int(fans.max(initial=0)) + 1))[fans]

    def triangles(self, positions: Array) -> tuple[Array, Array]:
        """(T, 3) corners and (T,) faces. Quads split as Blender splits them; larger faces by clipping ears."""
        faces = np.repeat(np.arange(len(self.sizes)), self.sizes - 2)
        firsts = starts_of(self.sizes - 2)
        fan = np.arange(len(faces)) - firsts[faces]
        triangles = self.starts[faces, None] + np.stack([0 * fan, fan + 1, fan + 2], axis=1)
        quads = np.flatnonzero(self.sizes == 4)
        a, b, c, d = (positions[self.corners[self.starts[quads] + corner]] for corner in range(4))
        folded = quads[dot(np.cross(b - a, c - a), np.cross(d - a, c - a)) > 0]
        triangles[firsts[folded], 2] += 1
        triangles[firsts[folded] + 1, 0] += 1
        for face in np.flatnonzero(self.sizes > 4):
            start, size = self.starts[face], self.sizes[face]
            ears = _clip_ears(positions[self.corners[start : start + size]])
            triangles[firsts[face] : firsts[face] + size - 2] = start + ears
        return triangles, faces


def _clip_ears(points: Array) -> Array:
    points = points - points.mean(axis=0)
    normal = np.cross(points, np.roll(points, -1, axis=0)).sum(axis=0)
    left, ears = np.arange(len(points)), []
    while len(left) > 3:
        here = points[left]
        before, after = np.roll(here, 1, axis=0), np.roll(here, -1, axis=0)
        convex = np.cross(here - before, after - here) @ normal > 0
        order = np.argsort(np.where(convex, length(after - before), np.inf), kind="stable")
        dents, ear = here[~convex], order[0]
        for candidate in order[: convex.sum()]:
            a, b, c = before[candidate], here[candidate], after[candidate]
            inside = [np.cross(q - p, dents - p) @ normal > 0 for p, q in ((a, b), (b, c), (c, a))]
            if not np.all(inside, axis=0).any():
                ear = candidate
                break
        ears.append(left[[ear - 1, ear, (ear + 1) % len(left)]])
        left = np.delete(left, ear)
    return np.array([*ears, left])
