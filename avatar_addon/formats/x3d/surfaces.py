"""X3D's geometry nodes as polygons."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...core import limits
from ...core.errors import DamagedFileError, require
from ...geometry.arrays import Array, pair_keys, ranges, starts_of, unit
from ...geometry.polygons import Polygons
from ...model.mesh import Mesh, Skin
from ..xml_text import Element
from . import solids
from .document import Document
from .fields import flag, integers, label, number, numbers

_FIXED_FACE_SIZES = {"IndexedTriangleSet": 3, "TriangleSet": 3, "IndexedQuadSet": 4, "QuadSet": 4}
_STRIPS_AND_FANS = ("IndexedTriangleStripSet", "IndexedTriangleFanSet", "TriangleStripSet", "TriangleFanSet")
SURFACES = ("IndexedFaceSet", *_FIXED_FACE_SIZES, *_STRIPS_AND_FANS, *solids.KINDS)
COORDINATES = ("Coordinate", "CoordinateDouble")

_ALL_SMOOTH_RADIANS = 3
"""A crease angle above this is taken for pi, however it was rounded."""
_SOLID_CREASE_RADIANS = 0.7
"""More than the angle between a round solid's facets, and less than that at a cylinder's rim."""


@dataclass(frozen=True)
class Surface:
    """In the space of its node."""

    owner: Element
    """The node that holds the points."""
    points: Array
    """(V, 3)"""
    sizes: Array
    """(F,) corners per face."""
    corners: Array
    """(C,) the point of each corner, counter-clockwise."""
    normals: Array
    """(C, 3)"""
    uvs: list[Array] = field(default_factory=list)
    """(C, 2) each."""
    colours: Array | None = None
    """(C, 4)"""

    def reversed(self) -> "Surface":
        """With its faces wound the other way."""
        firsts = np.repeat(starts_of(self.sizes), self.sizes)
        lasts = firsts + np.repeat(self.sizes, self.sizes) - 1
        ranks = np.arange(len(firsts)) - firsts
        order = lasts - ranks
        return replace(
            self,
            corners=self.corners[order],
            normals=self.normals[order],
            uvs=[values[order] for values in self.uvs],
            colours=None if self.colours is None else self.colours[order],
        )


@dataclass(frozen=True)
class _Faces:
    """A node's faces, with what is needed to look up their attributes."""

    indices: Array
    """(I,) the node's list of point indices, with the -1 that may end a face."""
    entries: Array
    """(C,) each corner's place in that list. The node's other index lists run parallel to it."""
    sizes: Array
    """(F,)"""
    numbers: Array
    """(F,) each face's number in the file, by which a value per face is found."""

    @property
    def corners(self) -> Array:
        """(C,) the point of each corner."""
        return self.indices[self.entries]


class Surfaces:
    """Reads each node once, since all the shapes of a skin share their points and normals."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._values: dict[Element, Array] = {}

    def values(self, node: Element, name: str, width: int) -> Array:
        """(N, width) the one field of a node such as Coordinate or Normal."""
        if node not in self._values:
            self._values[node] = numbers(node, name, width)
        return self._values[node]

    def read(self, node: Element) -> Surface | None:
        """None for one without faces."""
        if node.tag in solids.KINDS:
            points, sizes, corners = solids.polygons_of(node)
            normals = _creased_normals(points, sizes, corners, _SOLID_CREASE_RADIANS)
            return Surface(node, points, sizes, corners, normals)
        owner = self._document.child(node, *COORDINATES)
        if owner is None:
            return None
        points = self.values(owner, "point", 3)
        limits.VERTICES.check(len(points))
        faces = _faces_of(node, len(points))
        _require_rows(node, "point", faces.corners, len(points))
        faces = _without_degenerate(faces)
        if not len(faces.sizes):
            return None
        is_clockwise = not flag(node, "ccw", True)
        normals = self._normals(node, faces, points, is_clockwise)
        colours = self._colours(node, faces)
        surface = Surface(owner, points, faces.sizes, faces.corners, normals, self._uvs(node, faces), colours)
        return surface.reversed() if is_clockwise else surface

    def _normals(self, node: Element, faces: _Faces, points: Array, is_clockwise: bool) -> Array:
        """(C, 3) those that the file states, or else those that X3D generates."""
        stated = self._document.child(node, "Normal")
        if stated is not None and stated.get("vector"):
            rows = _attribute_rows(node, faces, "normal")
            return unit(_looked_up(node, "normal", self.values(stated, "vector", 3), rows))
        crease_angle = np.pi
        if node.tag == "IndexedFaceSet":
            crease_angle = number(node, "creaseAngle", 0) * self._document.radians_per_unit
        if not flag(node, "normalPerVertex", True):
            crease_angle = 0.0
        normals = _creased_normals(points, faces.sizes, faces.corners, crease_angle)
        return -normals if is_clockwise else normals

    def _colours(self, node: Element, faces: _Faces) -> Array | None:
        """(C, 4)"""
        stated = self._document.child(node, "Color", "ColorRGBA")
        if stated is None:
            return None
        rows = _attribute_rows(node, faces, "color")
        values = self.values(stated, "color", 4 if stated.tag == "ColorRGBA" else 3)
        colours = _looked_up(node, "color", values, rows).clip(0, 1)
        return np.pad(colours, ((0, 0), (0, 4 - colours.shape[1])), constant_values=1)

    def _uvs(self, node: Element, faces: _Faces) -> list[Array]:
        """(C, 2) for each layer."""
        several = self._document.child(node, "MultiTextureCoordinate")
        parent = node if several is None else several
        layers = [self._document.resolved(layer) for layer in parent.iterfind("TextureCoordinate")]
        if not layers:
            return []
        rows = _attribute_rows(node, faces, "texCoord")
        kept = layers[: limits.LAYERS.most]
        return [_looked_up(node, "texCoord", self.values(layer, "point", 2), rows) for layer in kept]


def _attribute_rows(node: Element, faces: _Faces, kind: str) -> Array:
    """(C,) the row that each corner takes of the node's values of one kind: "normal", "color" or "texCoord"."""
    is_per_vertex = kind == "texCoord" or flag(node, kind + "PerVertex", True)
    entries = faces.entries if is_per_vertex else faces.numbers.repeat(faces.sizes)
    own_indices = integers(node, kind + "Index")
    if len(own_indices):
        return _looked_up(node, kind, own_indices, entries)
    return faces.corners if is_per_vertex else entries


def _require_rows(node: Element, kind: str, rows: Array, count: int) -> None:
    if len(rows) and (rows.min() < 0 or rows.max() >= count):
        raise DamagedFileError(f"{label(node)} refers to a {kind} that it does not have")


def _looked_up(node: Element, kind: str, values: Array, rows: Array) -> Array:
    _require_rows(node, kind, rows, len(values))
    return values[rows]


def _faces_of(node: Element, point_count: int) -> _Faces:
    is_indexed = node.tag.startswith("Indexed")
    if is_indexed:
        indices = integers(node, "coordIndex" if node.tag == "IndexedFaceSet" else "index")
    else:
        indices = np.arange(point_count)
    limits.CORNERS.check(len(indices))

    if node.tag in _FIXED_FACE_SIZES:
        size = _FIXED_FACE_SIZES[node.tag]
        count = len(indices) // size
        return _Faces(indices, np.arange(count * size), np.full(count, size), np.arange(count))

    # A run is a face, a strip or a fan.
    is_strip = "Strip" in node.tag
    if is_indexed:
        ends = np.flatnonzero(np.append(indices, -1) < 0)
        run_starts = np.append(0, ends[:-1] + 1)
        run_sizes = ends - run_starts
    else:
        run_sizes = integers(node, "stripCount" if is_strip else "fanCount")
        is_sound = (run_sizes >= 0).all() and run_sizes.sum() <= point_count
        require(is_sound, f"{label(node)} counts more points than it has")
        run_starts = starts_of(run_sizes)

    if node.tag == "IndexedFaceSet":
        sizes = run_sizes[run_sizes > 0]
        return _Faces(indices, ranges(run_starts, run_sizes), sizes, np.arange(len(sizes)))
    triangles = _triangles_of_runs(run_starts, run_sizes, is_strip)
    return _Faces(indices, triangles.ravel(), np.full(len(triangles), 3), np.arange(len(triangles)))


def _triangles_of_runs(starts: Array, sizes: Array, is_strip: bool) -> Array:
    """(T, 3) places in an index list, for the strips or fans that have (R,) starts and sizes in it."""
    counts = np.maximum(sizes - 2, 0)
    ranks = ranges(np.zeros_like(starts), counts)
    if is_strip:
        odd = ranks % 2  # every other triangle of a strip is wound the other way
        offsets = np.column_stack([ranks + odd, ranks + 1 - odd, ranks + 2])
    else:
        offsets = np.column_stack([np.zeros_like(ranks), ranks + 1, ranks + 2])
    return np.repeat(starts, counts)[:, None] + offsets


def _without_degenerate(faces: _Faces) -> _Faces:
    """Each face with each of its points once, and only the faces that then have at least three."""
    face_of_corner = np.repeat(np.arange(len(faces.sizes)), faces.sizes)
    _, first_uses = np.unique(pair_keys(face_of_corner, faces.corners), return_index=True)
    distinct = np.sort(first_uses)
    sizes = np.bincount(face_of_corner[distinct], minlength=len(faces.sizes))
    is_kept = sizes > 2
    kept_corners = distinct[is_kept[face_of_corner[distinct]]]
    return _Faces(faces.indices, faces.entries[kept_corners], sizes[is_kept], faces.numbers[is_kept])


def _creased_normals(points: Array, sizes: Array, corners: Array, angle: float) -> Array:
    """(C, 3) normals that are smooth across the edges at which faces meet at less than the angle, in radians.

    The other arguments are as in `Surface`.
    """
    polygons = Polygons(sizes, corners)
    flat = unit(polygons.face_normals(points))[polygons.faces]
    if angle <= 0:
        return flat
    if angle > _ALL_SMOOTH_RADIANS:
        return polygons.smooth_normals(points, corners)
    mesh = Mesh("", points, sizes, corners, flat, np.zeros_like(sizes), Skin.none(len(points)))
    chord = 2 * np.sin(angle / 2)  # `normal_fans` measures the distance between unit normals
    return polygons.smooth_normals(points, mesh.normal_fans(chord))


def default_uvs(node: Element, surface: Surface) -> Array:
    """(C, 2) what X3D gives a surface that has none."""
    points = surface.points[surface.corners]
    if node.tag in solids.KINDS:
        polygons = Polygons(surface.sizes, surface.corners)
        facing = unit(polygons.face_normals(surface.points))[polygons.faces]
        return solids.uvs_of(node.tag, points, facing)
    sides = np.ptp(points, axis=0)
    longest_two = np.argsort(-sides, kind="stable")[:2]
    return (points - points.min(axis=0))[:, longest_two] / (sides.max() or 1)
