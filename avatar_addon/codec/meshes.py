"""All of an avatar's meshes as five streams: connectivity, positions, corners, skin and shape keys.

They are coded as one mesh, so that statistics and mirror twins reach from one into another.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import AvaportError, require
from ..geometry.arrays import Array, inverse_order, length, number_rows, ranges, starts_of
from ..geometry.polygons import Polygons
from ..geometry.symmetry import reflect
from ..kernel.host import Kernel
from ..model.joining import concatenate, owners_of_vertices, separate
from ..model.material import to_bytes, to_linear, to_srgb
from ..model.mesh import Mesh, ShapeKey, Skin
from .search.quads import pair_triangles
from .search.shape_key_search import Goal, search_recipes
from .search.symmetry import find_symmetry
from .streams.meshes.corners import UV_LIMIT, Attributes, Layer, decode_corners, encode_corners
from .streams.meshes.shape_keys import UNITS_PER_STEP, Field, KeyCoding, decode_shape_keys, encode_shape_keys
from .streams.meshes.skin import decode_skin, encode_skin, quantise_skin
from .streams.meshes.topology import has_earlier_twin, walk_faces

_FURTHEST_STEPS = (1 << 22) - 4
"""The format's limit on the sum of a vertex's coordinates, less room for their rounding."""
_STEP_MARGIN = 0.9995
"""Leaves room for rounding the grid's step to its digits."""
_STEP_DIGITS = 4
_ORIGIN_DIGITS = 2
_MIRROR_PLANE_DIGITS = 7
_SAME_NORMAL = 1e-3
_RADII_PER_KEY_REACH = 10
"""A small key is held to a tenth of its own largest offset, so that it keeps its shape."""
_MOST_KEY_REFINEMENT = 8
"""But never to a radius that is more than so many times finer than the one asked for."""
_LARGEST_KEY_STEP = 2**15
_PAIR_CORNERS = np.array([0, 1, 2, 0, 2, 3])
"""A quad's corners, as two triangles."""


@dataclass(frozen=True)
class Grid:
    """What turns the streams' integers into values."""

    step: float
    origin: tuple[float, float, float]
    mirror_axis: int
    weight_total: int
    uv_ones: tuple[int, ...]
    """For each UV map, its steps to the unit square's side."""


@dataclass(frozen=True)
class Precision:
    """Distances are in the avatar's units."""

    radius: float
    """How far a vertex may move at rest."""
    limit: float
    """How far it may be off with one shape key at 1."""
    weight_total: int
    key_radii: dict[str, float]
    """How far each key's offsets may be off."""


@dataclass(frozen=True)
class QuantisedMeshes:
    grid: Grid
    points: Array
    """(V, 3) in grid steps. Like the skin and the recipes, they are in the stream's vertex order."""
    skin: Skin
    recipes: list[KeyCoding]
    meshes: tuple[Mesh, ...]
    """Positions, weights and keys as they will be decoded, in the source's vertex order."""


def to_digits(value: float, digits: int) -> float:
    """Rounded to so many significant digits, which keeps it short in the file's text."""
    return float(f"{value:.{digits}g}")


class MeshEncoder:
    """Fixes the order of vertices and faces once. Quantising can then be tried at several precisions."""

    def __init__(self, meshes: Sequence[Mesh], bones: int, uv_ones: list[int], version: int) -> None:
        self._meshes = meshes
        self._bones = bones
        self._uv_ones = uv_ones
        self._kernel = Kernel(version)
        joined = concatenate(meshes)
        self._joined = joined
        attributes = _quantise_attributes(joined, uv_ones)
        corner_slots = joined.face_slots[joined.polygons.faces]
        labels = [layer.indices for layer in (*attributes.uv_maps, *attributes.colours, attributes.normals)]
        paired_corners, sizes, is_pair = pair_triangles(joined.polygons, joined.positions, [*labels, corner_slots])
        paired = Polygons(sizes, joined.corners[paired_corners])

        self._symmetry = find_symmetry(paired, joined.positions)
        sides = np.bincount(paired.faces, joined.positions[paired.corners, self._symmetry.axis], len(sizes))
        self._walk = walk_faces(self._kernel, paired, self._symmetry, sides)
        self._stream_numbers = inverse_order(self._walk.vertices)
        """(V,) the stream's number for each of the source's vertices."""
        source_corners = paired_corners[self._walk.corners]
        self._attributes = attributes.take(source_corners)
        self._corner_slots = corner_slots[source_corners]

        face_starts = self._walk.polygons.starts
        first_corners = self._walk.corners[face_starts]
        self._turns = _turns(paired, first_corners)
        self._connectivity = self._kernel(
            "labels",
            slot_owners=_slot_owners(meshes),
            meshes=len(meshes),
            slots=self._corner_slots[face_starts],
            paired=is_pair[paired.faces[first_corners]],
            owners=owners_of_vertices(meshes)[self._walk.vertices],
            loose_edges=self._stream_numbers[joined.loose_edges],
        )["stream"].tobytes()

    def quantise(self, precision: Precision) -> QuantisedMeshes:
        exact = self._joined.positions[self._walk.vertices]
        grid = self._grid(exact, precision)
        origin = np.array(grid.origin)
        if np.abs(exact - origin).sum(axis=1).max(initial=0) / grid.step >= _FURTHEST_STEPS:
            raise AvaportError("The avatar lies too far from the origin for this tolerance; move it closer.")
        points = self._rounded_points((exact - origin) / grid.step, precision.radius / grid.step)
        positions = points * grid.step + origin
        skin = quantise_skin(self._joined.skin.take(self._walk.vertices), precision.weight_total)
        recipes, keys = self._quantise_keys(precision, positions - exact, grid.step / UNITS_PER_STEP)

        numbers = self._stream_numbers
        decoded = replace(self._joined, positions=positions[numbers], skin=skin.take(numbers), shape_keys=keys)
        meshes = separate(decoded, owners_of_vertices(self._meshes), self._meshes)
        return QuantisedMeshes(grid, points, skin, recipes, meshes)

    def _grid(self, positions: Array, precision: Precision) -> Grid:
        """Its origin lies amid the (V, 3) positions, and on the mirror's plane."""
        step = to_digits(_step_for(precision.radius) * _STEP_MARGIN, _STEP_DIGITS)
        middle = np.median(positions, axis=0) if len(positions) else np.zeros(3)
        origin = np.array([to_digits(value, _ORIGIN_DIGITS) for value in middle])
        axis = self._symmetry.axis
        origin[axis] = to_digits(self._symmetry.plane, _MIRROR_PLANE_DIGITS)
        return Grid(step, (origin[0], origin[1], origin[2]), axis, precision.weight_total, tuple(self._uv_ones))

    def _rounded_points(self, exact: Array, radius: float) -> Array:
        """Round (V, 3) points in grid steps, but take the twin's image where that lies within the radius.

        Coincident vertices stay so.
        """
        points = exact.round()
        images = reflect(points[self._walk.twins], self._symmetry.axis)
        takes_image = has_earlier_twin(self._walk.twins) & (length(images - exact) <= radius)
        points[takes_image] = images[takes_image]
        places, first_at_place = number_rows(exact)
        return points[first_at_place[places]].astype(np.int64)

    def _quantise_keys(
        self, precision: Precision, rest_errors: Array, unit: float
    ) -> tuple[list[KeyCoding], tuple[ShapeKey, ...]]:
        """The recipes, and the keys as they will be decoded. `rest_errors` (V, 3) are in the stream's order."""
        goals = [self._goal(key, precision.key_radii[key.name], unit) for key in self._joined.shape_keys]
        recipes, fields = search_recipes(
            self._kernel, goals, self._walk.twins, self._symmetry.axis, rest_errors / unit, precision.limit / unit
        )
        keys = []
        for key, field in zip(self._joined.shape_keys, fields, strict=True):
            vertices = self._walk.vertices[field.vertices]
            order = np.argsort(vertices)
            keys.append(replace(key, vertices=vertices[order], offsets=field.values[order] * unit))
        return recipes, tuple(keys)

    def _goal(self, key: ShapeKey, radius: float, unit: float) -> Goal:
        for_its_reach = length(key.offsets).max(initial=0) / _RADII_PER_KEY_REACH
        own_radius = max(min(radius, for_its_reach), radius / _MOST_KEY_REFINEMENT)
        step = int(np.clip(_step_for(own_radius) / unit, 1, _LARGEST_KEY_STEP))
        vertices = self._stream_numbers[key.vertices]
        order = np.argsort(vertices)
        return Goal(Field(vertices[order], key.offsets[order] / unit), step)

    def write(self, quantised: QuantisedMeshes) -> dict[str, bytes]:
        kernel = self._kernel
        streams = {
            "connectivity": self._connectivity,
            "positions": kernel.encode("positions", points=quantised.points, turns=self._turns)["stream"].tobytes(),
            "corners": encode_corners(kernel, self._meshes, self._uv_ones, self._corner_slots, self._attributes),
        }
        if self._bones:
            total = quantised.grid.weight_total
            streams["skin"] = encode_skin(kernel, quantised.skin, self._walk.twins, self._bones, total)
        if quantised.recipes:
            streams["shape_keys"] = encode_shape_keys(kernel, quantised.recipes)
        return streams


def decode_meshes(
    kernel: Kernel, streams: dict[str, bytes], grid: Grid, outlines: Sequence[Mesh], bones: int
) -> tuple[Mesh, ...]:
    """`outlines` are empty meshes that give the names, slots, layers and shape keys."""
    require(len(grid.uv_ones) == max(len(outline.uv_maps) for outline in outlines), "the UV maps are miscounted")
    key_names = list(dict.fromkeys(key.name for outline in outlines for key in outline.shape_keys))
    streams = defaultdict(bytes, streams)
    topology = kernel.decode("topology", streams["connectivity"], axis=grid.mirror_axis)
    labels = kernel("labels", slot_owners=_slot_owners(outlines), meshes=len(outlines))
    positions = kernel.decode("positions", streams["positions"])
    attributes = decode_corners(kernel, streams["corners"], outlines, grid.uv_ones, labels["slots"])
    count = len(labels["owners"])
    skin = decode_skin(kernel, streams["skin"], count, bones, grid.weight_total) if bones else Skin.none(count)
    fields = decode_shape_keys(kernel, streams["shape_keys"], len(key_names)) if key_names else []

    corners, sizes, stream_faces = _restore_faces(topology["sizes"], positions["turns"], labels["paired"])
    attributes = attributes.take(corners)
    colours = [_linear_colours(layer) for layer in attributes.colours]
    uncovered_layers = max(len(outline.colours) for outline in outlines) - len(colours)
    colours += [np.ones((len(corners), 4))] * uncovered_layers
    uv_maps = [(layer.values / one)[layer.indices] for layer, one in zip(attributes.uv_maps, grid.uv_ones, strict=True)]
    unit = grid.step / UNITS_PER_STEP
    keys = [ShapeKey(name, field.vertices, field.values * unit) for name, field in zip(key_names, fields, strict=True)]
    joined = Mesh(
        name="",
        positions=positions["points"].reshape(-1, 3) * grid.step + grid.origin,
        sizes=sizes,
        corners=topology["corners"][corners],
        normals=attributes.normals.by_corner,
        face_slots=labels["slots"][stream_faces],
        skin=skin,
        uv_maps={str(index): layer for index, layer in enumerate(uv_maps)},
        colours={str(index): layer for index, layer in enumerate(colours)},
        shape_keys=tuple(keys),
        loose_edges=labels["loose_edges"].reshape(-1, 2),
    )
    return separate(joined, labels["owners"], outlines)


def _step_for(radius: float) -> float:
    """Of the cubic grid that leaves no point further than this from its nearest."""
    return radius * 2 / 3**0.5


def _turns(polygons: Polygons, first_corners: Array) -> Array:
    """(F,) how many corners after the stream's (F,) first ones the faces begin.

    It does not matter in a triangle, and in a quad only the diagonal does.
    """
    faces = polygons.faces[first_corners]
    sizes = polygons.sizes[faces]
    choices = np.select([sizes == 3, sizes == 4], [1, 2], sizes)
    return (polygons.starts[faces] - first_corners) % choices


def _restore_faces(sizes: Array, turns: Array, is_pair: Array) -> tuple[Array, Array, Array]:
    """Begin each of (F,) faces at its own first corner, and split the pairs into their triangles.

    Returns the old corner of each new corner, the new sizes, and the old face of each new face.
    """
    corner_counts = np.where(is_pair, len(_PAIR_CORNERS), sizes)
    faces = np.repeat(np.arange(len(sizes)), corner_counts)
    places = ranges(np.zeros_like(corner_counts), corner_counts)
    places = np.where(is_pair[faces], _PAIR_CORNERS[places % len(_PAIR_CORNERS)], places)
    corners = starts_of(sizes)[faces] + (places + turns[faces]) % sizes[faces]
    old_faces = np.repeat(np.arange(len(sizes)), np.where(is_pair, 2, 1))
    return corners, np.where(is_pair, 3, sizes)[old_faces], old_faces


def _slot_owners(meshes: Sequence[Mesh]) -> Array:
    """The mesh of each slot, for all meshes' slots end to end."""
    return np.repeat(np.arange(len(meshes)), [len(mesh.slots) for mesh in meshes])


def _linear_colours(layer: Layer) -> Array:
    """(C, 4) from bytes of sRGB and alpha."""
    values = layer.values / 255
    return np.column_stack([to_linear(values[:, :3]), values[:, 3]])[layer.indices]


def _quantise_attributes(mesh: Mesh, uv_ones: list[int]) -> Attributes:
    uv_maps = [(layer * one).round() for layer, one in zip(mesh.uv_maps.values(), uv_ones, strict=True)]
    if any(np.abs(layer).max(initial=0) >= UV_LIMIT // 2 for layer in uv_maps):
        raise AvaportError("A UV map reaches thousands of times beyond its image; move those UVs closer.")
    colours = [to_bytes(np.column_stack([to_srgb(layer[:, :3]), layer[:, 3]])) for layer in mesh.colours.values()]
    fans = mesh.normal_fans(_SAME_NORMAL)
    normals = np.zeros((fans.max(initial=0) + 1, 3))
    normals[fans] = mesh.normals
    return Attributes(
        [_distinct_rows(layer) for layer in uv_maps], [_distinct_rows(layer) for layer in colours], Layer(normals, fans)
    )


def _distinct_rows(rows: Array) -> Layer:
    """Of (C, 2) UVs or (C, 4) bytes. Each row fits one 64-bit key, which sorts faster than rows do."""
    rows = rows.astype(np.int64)
    width = rows.shape[1]
    place_values = 1 << (np.arange(width, dtype=np.int64) * (64 // width))
    _, firsts, indices = np.unique(rows @ place_values, return_index=True, return_inverse=True)
    return Layer(rows[firsts], indices)
