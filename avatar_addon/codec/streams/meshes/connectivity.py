"""The faces of all meshes together. Of two faces that mirror each other, only one is walked."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....core import limits
from ....core.errors import require
from ....geometry.arrays import Array, Groups, ranges
from ....geometry.polygons import Polygons
from ....geometry.symmetry import Symmetry
from ..entropy import Coder, Flags, Series, below
from .stencils import Stencils, find_stencils
from .traversal import code_polygons


@dataclass(frozen=True, eq=False)
class Topology:
    """Walked faces come first, then the mirror copies. Vertices in no face come last."""

    polygons: Polygons
    vertex_count: int
    twins: Array
    """(V,) each vertex's mirror twin, itself on the plane, or -1."""
    corner_twins: Array
    """(C,) for a corner of a copy, the corner that it copies; otherwise -1."""

    @cached_property
    def stencils(self) -> Stencils:
        return find_stencils(self.polygons, self.vertex_count)

    @cached_property
    def earlier(self) -> list[list[int]]:
        return earlier_neighbours(self.polygons, self.vertex_count)

    @cached_property
    def face_twins(self) -> Array:
        copied = self.corner_twins[self.polygons.starts]
        return np.where(copied >= 0, self.polygons.faces[copied], -1)


@dataclass(frozen=True)
class Origins:
    """For the encoder: the source's number for each of the stream's vertices and corners."""

    vertices: Array
    corners: Array


def earlier_neighbours(polygons: Polygons, count: int) -> list[list[int]]:
    """For each vertex, the lower-numbered ones with which it shares an edge, ascending."""
    edges = polygons.edges[polygons.edges[:, 0] != polygons.edges[:, 1]]
    return Groups(edges[:, 1], count).lists(edges[:, 0])


def code_topology(
    coder: Coder, source: Polygons | None = None, symmetry: Symmetry | None = None, sides: Array | None = None
) -> tuple[Topology, Origins]:
    """The encoder passes its polygons, their symmetry, and how far each face lies on the side that is walked."""
    counts = Series(coder, 1024)
    kept, walked = np.zeros(0, np.int64), None
    if source is not None and symmetry is not None and sides is not None:
        other, itself = symmetry.faces, np.arange(len(sides))
        is_copy = (other >= 0) & ((sides < sides[other]) | ((sides == sides[other]) & (itself > other)))
        faces = np.flatnonzero(~is_copy)
        faces = faces[np.argsort(other[faces] < 0, kind="stable")]  # twins before those that they predict
        kept = ranges(source.starts[faces], source.sizes[faces])
        walked = Polygons(source.sizes[faces], source.corners[kept])
    half, taken = code_polygons(coder, limits.CORNERS.check(counts(len(kept))), walked)
    count = int(half.corners.max(initial=-1)) + 1
    corners, vertices = kept[taken], np.zeros(count, np.int64)
    copied, twins = np.zeros(len(half.sizes), np.int64), np.full(count, -1)
    if source is not None and symmetry is not None:
        vertices[half.corners] = source.corners[corners]
        faces = source.faces[corners[half.starts]]
        copied = ((symmetry.faces[faces] >= 0) & (symmetry.faces[faces] != faces)).astype(np.int64)
        numbers = np.full(len(symmetry.vertices) + 1, count)
        numbers[vertices] = np.arange(count)
        twins = numbers[symmetry.vertices[vertices]]
    copied = code_face_labels(coder, half, np.full(len(copied), -1), copied, 2)
    originals = half.backwards[copied[half.faces] > 0]
    twins = _code_twins(coder, half, np.unique(half.corners[originals]), twins.tolist())
    polygons = Polygons(
        np.concatenate([half.sizes, half.sizes[copied > 0]]),
        np.concatenate([half.corners, twins[half.corners[originals]]]),
    )
    limits.CORNERS.check(len(polygons.corners))
    if source is not None and symmetry is not None:
        vertices = np.concatenate([vertices, symmetry.vertices[vertices[twins[count:]]]])
        vertices = np.concatenate([vertices, np.setdiff1d(np.arange(len(symmetry.vertices)), vertices)])
        keys = source.faces << 32 | source.corners
        wanted = (
            symmetry.faces[source.faces[corners[originals]]] << 32
            | symmetry.vertices[source.corners[corners[originals]]]
        )
        order = np.argsort(keys)
        corners = np.concatenate([corners, order[np.searchsorted(keys[order], wanted)]])
    total = limits.VERTICES.check(len(twins) + counts(max(0, len(vertices) - len(twins))))
    twins = np.concatenate([twins, np.full(total - len(twins), -1)])
    topology = Topology(polygons, total, twins, np.concatenate([np.full(len(half.corners), -1), originals]))
    return topology, Origins(vertices, corners)


def _code_twins(coder: Coder, half: Polygons, vertices: Array, wanted: list[int]) -> Array:
    """For each vertex of a copied face: its twin is new, itself, or one that was walked. New is `len(wanted)`."""
    count = len(wanted)
    twins, kinds = [-1] * count, [0] * count
    rim = np.zeros(count, np.int64)
    rim[half.corners[half.opposite < 0]] = 1
    ends = np.concatenate([half.edges, half.edges[:, ::-1]])
    ends = ends[np.lexsort((ends[:, 1], ends[:, 0]))]
    rings, on_rim = Groups(ends[:, 0], count).lists(ends[:, 1]), rim.tolist()
    flags, jumps, last = Flags(), Series(coder, 64, signed=True), 0
    for vertex in vertices.tolist():
        if twins[vertex] >= 0:
            continue
        goal, ring = wanted[vertex], rings[vertex]
        context = (max(kinds[other] for other in ring) * 2 + on_rim[vertex]) * 3
        if not coder.flag(flags[context], goal < count):
            twins[vertex] = len(twins)
            twins.append(vertex)
        elif coder.flag(flags[context + 1], goal == vertex):
            twins[vertex], kinds[vertex] = vertex, 1
        else:
            beside_twins = [far for near in ring if 0 <= twins[near] < count for far in rings[twins[near]]]
            options = [option for option in dict.fromkeys([*beside_twins, *ring]) if twins[option] < 0]
            if options and coder.flag(flags[context + 2], goal in options):
                last = options[below(coder, len(options), options.index(goal) if goal in options else 0)]
            else:
                last += jumps(goal - last)
            require(0 <= last < count and twins[last] < 0, "a vertex has two mirror twins")
            twins[vertex], twins[last] = last, vertex
            kinds[vertex] = kinds[last] = 2
    return np.array(twins, np.int64)


def code_face_labels(coder: Coder, polygons: Polygons, twins: Array, labels: Array, count: int) -> Array:
    """One of `count` labels per face, predicted from the face that it copies and from its neighbours."""
    if count == 1 or not len(labels):
        return np.zeros(len(labels), np.int64)
    itself = np.arange(len(labels))
    beside = [polygons.opposite[corners] for corners in (polygons.starts, polygons.starts + polygons.sizes - 1)]
    first, second = (
        np.where((edge >= 0) & (polygons.faces[edge] < itself), polygons.faces[edge], -1) for edge in beside
    )
    values, flags, translation, last = labels.tolist(), Flags(), dict[int, int](), 0
    triangles = (polygons.sizes == 3).tolist()
    for face, (twin, a, b) in enumerate(zip(twins.tolist(), first.tolist(), second.tolist(), strict=True)):
        if twin >= 0:
            guess, context = translation.get(values[twin], values[twin]), 0
        else:
            guess = values[a] if a >= 0 else last
            context = 1 + (a >= 0) + 2 * (b >= 0 and values[b] != guess) + 4 * triangles[face] + 8 * (guess > 0)
        if coder.flag(flags[context], values[face] != guess):
            guess = below(coder, count, values[face]) if count > 2 else 1 - guess
        last = values[face] = guess
        if twin >= 0 and count > 2:
            translation[values[twin]] = last
    return np.array(values, np.int64)
