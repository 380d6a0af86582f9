"""Who lies next to whom in a list of polygons. A corner also stands for the half-edge that leaves it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Array, dot, edge_keys, find, length, pair_keys, pairs_of, starts_of, sum_by, unit


@dataclass(frozen=True, eq=False)
class Polygons:
    sizes: Array
    """(F,) corners per face."""
    corners: Array
    """(C,) the vertex of each corner, face by face, counter-clockwise."""

    @cached_property
    def starts(self) -> Array:
        """(F,) the first corner of each face."""
        return starts_of(self.sizes)

    @cached_property
    def faces(self) -> Array:
        """(C,) the face of each corner."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def turned(self, steps: int | Array) -> Array:
        """(C,) for each corner, the one that lies `steps` further round its face. `steps` is a number, or (C,)."""
        starts = self.starts[self.faces]
        ranks = np.arange(len(starts)) - starts
        return starts + (ranks + steps) % self.sizes[self.faces]

    @cached_property
    def following(self) -> Array:
        """(C,) the next corner of the same face."""
        return self.turned(1)

    @cached_property
    def preceding(self) -> Array:
        """(C,) the previous corner of the same face."""
        return self.turned(-1)

    @cached_property
    def backwards(self) -> Array:
        """(C,) the corner order that turns every face over and keeps its first corner."""
        starts = self.starts[self.faces]
        ranks = np.arange(len(starts)) - starts
        return starts + (-ranks) % self.sizes[self.faces]

    @cached_property
    def opposite(self) -> Array:
        """(C,) the half-edge that runs the other way, or -1. Of several that run one way, only the first has one."""
        start = self.corners
        end = self.corners[self.following]
        other = find(pair_keys(start, end), pair_keys(end, start))
        is_mutual = other[other] == np.arange(len(other))
        return np.where((other >= 0) & is_mutual, other, -1)

    @cached_property
    def edges(self) -> Array:
        """(E, 2) each pair of joined vertices once, the lower first."""
        keys = np.unique(edge_keys(self.corners, self.corners[self.following]))
        return np.stack(pairs_of(keys), axis=1)

    def face_normals(self, positions: Array) -> Array:
        """(F, 3) for (V, 3) positions, each as long as twice its face's area."""
        first_points = positions[self.corners[self.starts]]
        spokes = positions[self.corners] - first_points[self.faces]
        return sum_by(self.faces, np.cross(spokes, spokes[self.following]), len(self.sizes))

    def smooth_normals(self, positions: Array, fans: Array) -> Array:
        """(C, 3) angle-weighted unit normals for (V, 3) positions. Corners with one label in (C,) `fans` share one."""
        points = positions[self.corners]
        to_following = unit(points[self.following] - points)
        to_preceding = unit(points[self.preceding] - points)
        angles = np.arccos(np.clip(dot(to_following, to_preceding), -1, 1))
        weighted = unit(self.face_normals(positions))[self.faces] * angles[:, None]
        fan_count = int(fans.max(initial=0)) + 1
        return unit(sum_by(fans, weighted, fan_count))[fans]

    def triangles(self, positions: Array) -> tuple[Array, Array]:
        """Triangulate at (V, 3) positions. Returns each triangle's corners (T, 3), and its face (T,).

        Every face starts as a fan round its first corner. Quads then split as Blender splits them, and larger faces by
        clipping ears.
        """
        counts = self.sizes - 2
        faces = np.repeat(np.arange(len(self.sizes)), counts)
        firsts = starts_of(counts)
        ranks = np.arange(len(faces)) - firsts[faces]
        fans = np.stack([np.zeros_like(ranks), ranks + 1, ranks + 2], axis=1)
        triangles = self.starts[faces, None] + fans

        # The corners 0 1 2 and 0 2 3 become 0 1 3 and 1 2 3.
        folded = firsts[self._folding_quads(positions)]
        triangles[folded, 2] += 1
        triangles[folded + 1, 0] += 1

        for face in np.flatnonzero(self.sizes > 4):
            start = self.starts[face]
            outline = positions[self.corners[start : start + self.sizes[face]]]
            triangles[firsts[face] : firsts[face] + counts[face]] = start + _clip_ears(outline)
        return triangles, faces

    def _folding_quads(self, positions: Array) -> Array:
        """The quads whose second and fourth corners lie on the same side of the diagonal from the first corner."""
        quads = np.flatnonzero(self.sizes == 4)
        a, b, c, d = (positions[self.corners[self.starts[quads] + rank]] for rank in range(4))
        diagonal = c - a
        return quads[dot(np.cross(b - a, diagonal), np.cross(d - a, diagonal)) > 0]


def _clip_ears(points: Array) -> Array:
    """(N - 2, 3) indices that triangulate a polygon of (N, 3) points, which may be concave."""
    points = points - points.mean(axis=0)
    normal = np.cross(points, np.roll(points, -1, axis=0)).sum(axis=0)
    remaining = np.arange(len(points))
    triangles = []
    while len(remaining) > 3:
        ear = _best_ear(points[remaining], normal)
        triangles.append(remaining[[ear - 1, ear, (ear + 1) % len(remaining)]])
        remaining = np.delete(remaining, ear)
    return np.array([*triangles, remaining])


def _best_ear(points: Array, normal: Array) -> int:
    """The corner to cut off a polygon of (N, 3) points that runs counter-clockwise about a (3,) normal.

    An ear is a convex corner whose triangle holds no reflex corner, and the best has the shortest diagonal. A polygon
    that crosses itself may have none, and loses a corner all the same.
    """
    before = np.roll(points, 1, axis=0)
    after = np.roll(points, -1, axis=0)
    is_convex = np.cross(points - before, after - points) @ normal > 0
    order = np.argsort(np.where(is_convex, length(after - before), np.inf), kind="stable")
    reflex = points[~is_convex]
    for corner in order[: is_convex.sum()]:
        a = before[corner]
        b = points[corner]
        c = after[corner]
        is_left_of_side = [
            np.cross(end - start, reflex - start) @ normal > 0 for start, end in ((a, b), (b, c), (c, a))
        ]
        if not np.all(is_left_of_side, axis=0).any():
            return int(corner)
    return int(order[0])
