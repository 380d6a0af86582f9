"""X3D's geometry nodes as polygons."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...core import limits
from ...core.errors import DamagedFileError, require
from ...geometry.arrays import Array, pair_keys, ranges, starts_of, unit
from ...geometry.polygons import Polygons
from ...model.mesh import Mesh, Skin
from ..xml_text import Element
from .document import Document
from .fields import flag, integers, label, number, numbers, vector

_CORNERS = {"IndexedTriangleSet": 3, "TriangleSet": 3, "IndexedQuadSet": 4, "QuadSet": 4}
_STRIPS = ("IndexedTriangleStripSet", "IndexedTriangleFanSet", "TriangleStripSet", "TriangleFanSet")
SOLIDS = ("Box", "Sphere", "Cylinder", "Cone")
SURFACES = ("IndexedFaceSet", *_CORNERS, *_STRIPS, *SOLIDS)
COORDINATES = ("Coordinate", "CoordinateDouble")
_SIDES, _RINGS = 16, 8


@dataclass(frozen=True)
class Surface:
    """In the space of its node. Everything but `points` and `sizes` has a row for each corner."""

    owner: Element
    """The node that holds the points."""
    points: Array
    sizes: Array
    corners: Array
    normals: Array
    uvs: list[tuple[str, Array]] = field(default_factory=list)
    """With their mapping names."""
    colours: Array | None = None

    def reversed(self) -> "Surface":
        """With its faces wound the other way."""
        starts = np.repeat(starts_of(self.sizes), self.sizes)
        return self.with_corners(
            2 * starts + np.repeat(self.sizes, self.sizes) - 1 - np.arange(len(starts)), self.sizes
        )

    def with_corners(self, rows: Array, sizes: Array) -> "Surface":
        return replace(
            self,
            sizes=sizes,
            corners=self.corners[rows],
            normals=self.normals[rows],
            uvs=[(name, values[rows]) for name, values in self.uvs],
            colours=None if self.colours is None else self.colours[rows],
        )


class Surfaces:
    """Reads each node once, since all the shapes of a skin share their points and normals."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._values: dict[Element, Array] = {}

    def values(self, node: Element, name: str, width: int) -> Array:
        if node not in self._values:
            self._values[node] = numbers(node, name, width)
        return self._values[node]

    def read(self, node: Element) -> Surface | None:
        """None for one without faces."""
        if node.tag in SOLIDS:
            return _solid(node)
        owner = self._document.child(node, *COORDINATES)
        if owner is None:
            return None
        points = self.values(owner, "point", 3)
        limits.VERTICES.check(len(points))
        indices, places, sizes, faces = _faces(node, len(points))
        corners = _looked_up(node, "point", np.arange(len(points)), indices[places])
        places, sizes, faces = _proper(corners, places, sizes, faces)
        if not len(sizes):
            return None

        def per_corner(attribute: Element, kind: str, name: str, width: int) -> Array:
            per_vertex = kind == "texCoord" or flag(node, kind + "PerVertex", True)
            rows, index = places if per_vertex else faces.repeat(sizes), integers(node, kind + "Index")
            rows = _looked_up(node, kind, index, rows) if len(index) else indices[rows] if per_vertex else rows
            return _looked_up(node, kind, self.values(attribute, name, width), rows)

        document, corners, clockwise = self._document, indices[places], not flag(node, "ccw", True)
        if (normal := document.child(node, "Normal")) is not None and normal.get("vector"):
            normals = unit(per_corner(normal, "normal", "vector", 3))
        else:
            crease = number(node, "creaseAngle", 0) * document.radian if node.tag == "IndexedFaceSet" else np.pi
            normals = _creased(points, sizes, corners, crease * flag(node, "normalPerVertex", True)) * (
                1 - 2 * clockwise
            )
        colours = None
        if (colour := document.child(node, "Color", "ColorRGBA")) is not None:
            colours = per_corner(colour, "color", "color", 3 + (colour.tag == "ColorRGBA")).clip(0, 1)
            colours = np.pad(colours, ((0, 0), (0, 4 - colours.shape[1])), constant_values=1)
        several = document.child(node, "MultiTextureCoordinate")
        layers = [
            document.resolved(attribute)
            for attribute in (node if several is None else several).iterfind("TextureCoordinate")
        ]
        uvs = [
            (attribute.get("mapping", ""), per_corner(attribute, "texCoord", "point", 2))
            for attribute in layers[: limits.LAYERS.most]
        ]
        surface = Surface(owner, points, sizes, corners, normals, uvs, colours)
        return surface.reversed() if clockwise else surface


def _looked_up(node: Element, kind: str, values: Array, rows: Array) -> Array:
    if len(rows) and not 0 <= rows.min() <= rows.max() < len(values):
        raise DamagedFileError(f"{label(node)} refers to a {kind} that it does not have")
    return values[rows]


def _faces(node: Element, count: int) -> tuple[Array, Array, Array, Array]:
    """The node's index list, each corner's place in that, the faces' sizes, and their numbers."""
    listed = node.tag.startswith("Indexed")
    indices = integers(node, "coordIndex" if node.tag == "IndexedFaceSet" else "index") if listed else np.arange(count)
    limits.CORNERS.check(len(indices))
    if size := _CORNERS.get(node.tag):
        faces = len(indices) // size
        return indices, np.arange(faces * size), np.full(faces, size), np.arange(faces)
    if listed:
        ends = np.flatnonzero(np.append(indices, -1) < 0)
        starts = np.append(0, ends[:-1] + 1)
        sizes = ends - starts
    else:
        sizes = integers(node, "stripCount" if "Strip" in node.tag else "fanCount")
        require((sizes >= 0).all() and sizes.sum() <= count, f"{label(node)} counts more points than it has")
        starts = starts_of(sizes)
    if node.tag == "IndexedFaceSet":
        return indices, ranges(starts, sizes), sizes[sizes > 0], np.arange(np.count_nonzero(sizes))
    counts = np.maximum(sizes - 2, 0)
    firsts, steps = np.repeat(starts, counts), ranges(0 * starts, counts)
    odd = steps % 2
    triangles = (steps + odd, steps + 1 - odd, steps + 2) if "Strip" in node.tag else (0 * steps, steps + 1, steps + 2)
    places = (firsts[:, None] + np.column_stack(triangles)).ravel()
    return indices, places, np.full(len(steps), 3), np.arange(len(steps))


def _proper(corners: Array, places: Array, sizes: Array, faces: Array) -> tuple[Array, Array, Array]:
    """Each face with each of its vertices once, and only faces that then have three."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    first = np.sort(np.unique(pair_keys(owners, corners), return_index=True)[1])
    sizes = np.bincount(owners[first], minlength=len(sizes))
    return places[first[sizes[owners[first]] > 2]], sizes[sizes > 2], faces[sizes > 2]


def _creased(points: Array, sizes: Array, corners: Array, angle: float) -> Array:
    """(C, 3) smooth across the edges at which faces meet at less than the angle."""
    polygons = Polygons(sizes, corners)
    flat = unit(polygons.face_normals(points))[polygons.faces]
    if angle <= 0:
        return flat
    mesh = Mesh("", points, sizes, corners, flat, 0 * sizes, Skin.none(len(points)))
    return polygons.smooth_normals(points, corners if angle > 3 else mesh.normal_fans(2 * np.sin(angle / 2)))


def _solid(node: Element) -> Surface:
    """A profile of (radius, height) pairs, turned about Y."""
    sides, stretch, radius, half = _SIDES, np.ones(3), number(node, "radius", 1), number(node, "height", 2) / 2
    if node.tag == "Sphere":
        latitudes = np.linspace(0, np.pi, _RINGS + 1)[1:-1]
        profile, half = radius * np.column_stack([np.sin(latitudes), -np.cos(latitudes)]), radius
    elif node.tag == "Box":
        sides, stretch, profile, half = 4, vector(node, "size", 2, 2, 2) / 2, np.array([(2**0.5, -1), (2**0.5, 1)]), 1
    elif node.tag == "Cone":
        profile = np.array([(number(node, "bottomRadius", 1), -half)])
    else:
        profile = np.array([(radius, -half), (radius, half)])
    turns = (np.arange(sides) + 0.5 * (node.tag == "Box")) * 2 * np.pi / sides
    rings = profile[:, None, :1] * np.column_stack([np.sin(turns), 0 * turns, np.cos(turns)]) + profile[:, None, 1:] * (
        0,
        1,
        0,
    )
    points = np.vstack([rings.reshape(-1, 3), (0, -half, 0), (0, half, 0)]) * stretch
    here = np.arange(len(points) - 2).reshape(-1, sides)
    there, bottom, top = np.roll(here, -1, axis=1), np.full(sides, len(points) - 2), np.full(sides, len(points) - 1)
    quads = np.stack([here[:-1], there[:-1], there[1:], here[1:]], axis=2).ravel()
    caps = np.column_stack([there[0], here[0], bottom, here[-1], there[-1], top]).ravel()
    sizes, corners = np.repeat([4, 3], [len(quads) // 4, 2 * sides]), np.concatenate([quads, caps])
    return Surface(node, points, sizes, corners, _creased(points, sizes, corners, 0.7))


def default_uvs(node: Element, surface: Surface) -> Array:
    """(C, 2) what X3D gives a surface that has none."""
    points, polygons = surface.points[surface.corners], Polygons(surface.sizes, surface.corners)
    low, sides = points.min(axis=0), np.ptp(points, axis=0)
    if node.tag not in SOLIDS:  # along the two longest sides of its box
        axes = np.argsort(-sides, kind="stable")[:2]
        return (points - low)[:, axes] / (sides.max() or 1)
    x, y, z = (2 * (points - low) / np.where(sides > 0, sides, 1) - 1).T
    facing = unit(polygons.face_normals(surface.points))[polygons.faces]
    caps = np.column_stack([x, -z * np.sign(facing[:, 1])]) / 2 + 0.5
    if node.tag == "Box":
        around, up = (x * facing[:, 2] - z * facing[:, 0]) / 2 + 0.5, y / 2 + 0.5
    else:  # counter-clockwise from the back; each face stays on one side of the seam
        middle = np.arctan2(-facing[:, 0], -facing[:, 2]) / (2 * np.pi) % 1
        turn = (np.arctan2(-x, -z) / (2 * np.pi) - middle + 0.5) % 1 - 0.5
        around = middle + np.where(np.hypot(x, z) > 1e-6, turn, 0)
        up = np.arcsin(y.clip(-1, 1)) / np.pi + 0.5 if node.tag == "Sphere" else y / 2 + 0.5
    return np.where(np.abs(facing[:, 1:2]) > 1 - 1e-9, caps, np.column_stack([around, up]))
