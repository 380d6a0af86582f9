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
from .search.shape_key_search import Goal, search
from .search.symmetry import find_symmetry
from .streams.meshes.corners import UV_LIMIT, Attributes, Layer, decode_corners, encode_corners
from .streams.meshes.shape_keys import UNITS_PER_STEP, Field, KeyCoding, decode_shape_keys, encode_shape_keys
from .streams.meshes.skin import decode_skin, encode_skin, quantise_skin
from .streams.meshes.topology import walk

_COORDINATE_LIMIT = 1 << 22
_SAME_NORMAL = 1e-3
_STEPS_PER_REACH = 10


@dataclass(frozen=True)
class Grid:
    """What turns the streams' integers into values."""

    step: float
    origin: tuple[float, float, float]
    mirror_axis: int
    weight_total: int
    uv_ones: tuple[int, ...]


@dataclass(frozen=True)
class Precision:
    radius: float
    """How far a vertex may move at rest."""
    limit: float
    """How far it may be off with one shape key at 1."""
    weight_total: int
    key_radii: dict[str, float]
    """How far each key's offsets may be off."""


@dataclass(frozen=True)
class Rounded:
    grid: Grid
    points: Array
    skin: Skin
    recipes: list[KeyCoding]
    meshes: tuple[Mesh, ...]
    """Positions, weights and keys as they will be decoded, in the source's vertex order."""


class MeshEncoder:
    """Fixes the order of vertices and faces once. Rounding can then be tried at several precisions."""

    def __init__(self, meshes: Sequence[Mesh], bones: int, uv_ones: list[int], version: int) -> None:
        self.meshes, self.bones, self.uv_ones, self.kernel = meshes, bones, uv_ones, Kernel(version)
        joined = self.joined = concatenate(meshes)
        attributes = _quantise_attributes(joined, uv_ones)
        labels = [layer.indices for layer in (*attributes.uv_maps, *attributes.colours, attributes.normals)]
        corner_slots = joined.face_slots[joined.polygons.faces]
        corners, sizes, paired = pair_triangles(joined.polygons, joined.positions, [*labels, corner_slots])
        quads = Polygons(sizes, joined.corners[corners])
        self.symmetry = find_symmetry(quads, joined.positions)
        sides = np.bincount(quads.faces, joined.positions[quads.corners, self.symmetry.axis], len(sizes))
        self.walk = walk(self.kernel, quads, self.symmetry, sides)
        self.vertices, corners = self.walk.vertices, corners[self.walk.corners]
        self.attributes, self.corner_slots = attributes.take(corners), corner_slots[corners]
        firsts, sizes = self.walk.corners[self.walk.polygons.starts], self.walk.polygons.sizes
        self.turns = (quads.starts[quads.faces[firsts]] - firsts) % np.select([sizes == 3, sizes == 4], [1, 2], sizes)
        self.connectivity = self.kernel(
            "labels",
            slot_owners=_slot_owners(meshes),
            meshes=len(meshes),
            slots=self.corner_slots[self.walk.polygons.starts],
            paired=paired[quads.faces[firsts]],
            owners=owners_of_vertices(meshes)[self.vertices],
            loose_edges=inverse_order(self.vertices)[joined.loose_edges],
        )["stream"].tobytes()

    def round(self, precision: Precision) -> Rounded:
        exact, axis = self.joined.positions[self.vertices], self.symmetry.axis
        step = float(f"{precision.radius * 2 / 3**0.5 * 0.9995:.4g}")
        origin = np.array([float(f"{value:.2g}") for value in np.median(exact, axis=0)] if len(exact) else [0.0] * 3)
        origin[axis] = float(f"{self.symmetry.plane:.7g}")
        if np.abs(exact - origin).sum(axis=1).max(initial=0) / step >= _COORDINATE_LIMIT - 4:
            raise AvaportError("The avatar lies too far from the origin for this tolerance; move it closer.")
        points = self._mirrored_where_close((exact - origin) / step, precision.radius / step)
        grid = Grid(step, (origin[0], origin[1], origin[2]), axis, precision.weight_total, tuple(self.uv_ones))
        skin = quantise_skin(self.joined.skin.take(self.vertices), precision.weight_total)
        numbers, fine = inverse_order(self.vertices), step / UNITS_PER_STEP
        drift, goals = (points * step + origin - exact) / fine, []
        for key in self.joined.shape_keys:
            order = np.argsort(numbers[key.vertices])
            radius = min(precision.key_radii[key.name], length(key.offsets).max(initial=0) / _STEPS_PER_REACH)
            key_step = int(np.clip(max(radius, precision.key_radii[key.name] / 8) * 2 / 3**0.5 / fine, 1, 2**15))
            offsets = Field(numbers[key.vertices][order], key.offsets[order] / fine)
            goals.append(Goal(offsets, key_step))
        recipes, fields = search(self.kernel, goals, self.walk.twins, axis, drift, precision.limit / fine)
        keys = [
            replace(key, vertices=self.vertices[field.vertices][order], offsets=field.values[order] * fine)
            for key, field in zip(self.joined.shape_keys, fields, strict=True)
            for order in [np.argsort(self.vertices[field.vertices])]
        ]
        result = replace(
            self.joined, positions=points[numbers] * step + origin, skin=skin.take(numbers), shape_keys=tuple(keys)
        )
        return Rounded(grid, points, skin, recipes, separate(result, owners_of_vertices(self.meshes), self.meshes))

    def _mirrored_where_close(self, exact: Array, radius: float) -> Array:
        """Round to the grid, but take the twin's image where that is near enough. Coincident vertices stay so."""
        points, twins = exact.round(), self.walk.twins
        images = reflect(points[twins], self.symmetry.axis)
        close = (twins >= 0) & (twins < np.arange(len(twins))) & (length(images - exact) <= radius)
        points[close] = images[close]
        places, first = number_rows(exact)
        return points[first[places]].astype(np.int64)

    def write(self, rounded: Rounded) -> dict[str, bytes]:
        kernel, streams = self.kernel, {"connectivity": self.connectivity}
        streams["positions"] = kernel.encode("positions", points=rounded.points, turns=self.turns)["stream"].tobytes()
        streams["corners"] = encode_corners(kernel, self.meshes, self.uv_ones, self.corner_slots, self.attributes)
        if self.bones:
            streams["skin"] = encode_skin(kernel, rounded.skin, self.walk.twins, self.bones, rounded.grid.weight_total)
        if rounded.recipes:
            streams["shape_keys"] = encode_shape_keys(kernel, rounded.recipes)
        return streams


def decode_meshes(
    kernel: Kernel, streams: dict[str, bytes], grid: Grid, outlines: Sequence[Mesh], bones: int
) -> tuple[Mesh, ...]:
    """`outlines` are empty meshes that give the names, slots, layers and shape keys."""
    require(len(grid.uv_ones) == max(len(outline.uv_maps) for outline in outlines), "the UV maps are miscounted")
    names = list(dict.fromkeys(key.name for outline in outlines for key in outline.shape_keys))
    streams = defaultdict(bytes, streams)
    faces = kernel.decode("topology", streams["connectivity"], axis=grid.mirror_axis)
    labels = kernel("labels", slot_owners=_slot_owners(outlines), meshes=len(outlines))
    places, count = kernel.decode("positions", streams["positions"]), len(labels["owners"])
    attributes = decode_corners(kernel, streams["corners"], outlines, grid.uv_ones, labels["slots"])
    skin = decode_skin(kernel, streams["skin"], count, bones, grid.weight_total) if bones else Skin.none(count)
    fields = decode_shape_keys(kernel, streams["shape_keys"], len(names)) if names else []
    corners, sizes, pieces = _cut(faces["sizes"], places["turns"], labels["paired"])
    attributes, fine = attributes.take(corners), grid.step / UNITS_PER_STEP
    colours = [
        np.column_stack([to_linear(layer.values[:, :3] / 255), layer.values[:, 3] / 255])[layer.indices]
        for layer in attributes.colours
    ]
    colours += [np.ones((len(corners), 4))] * (max(len(outline.colours) for outline in outlines) - len(colours))
    uv_maps = [(layer.values / one)[layer.indices] for layer, one in zip(attributes.uv_maps, grid.uv_ones, strict=True)]
    joined = Mesh(
        name="",
        positions=places["points"].reshape(-1, 3) * grid.step + grid.origin,
        sizes=sizes,
        corners=faces["corners"][corners],
        normals=attributes.normals.by_corner,
        face_slots=labels["slots"][pieces],
        skin=skin,
        uv_maps={str(index): layer for index, layer in enumerate(uv_maps)},
        colours={str(index): layer for index, layer in enumerate(colours)},
        shape_keys=tuple(
            ShapeKey(n, field.vertices, field.values * fine) for n, field in zip(names, fields, strict=True)
        ),
        loose_edges=labels["loose_edges"].reshape(-1, 2),
    )
    return separate(joined, labels["owners"], outlines)


def _cut(sizes: Array, turns: Array, paired: Array) -> tuple[Array, Array, Array]:
    """Begin each face at its own first corner, and split the pairs into their triangles.

    Returns the old corner of each new corner, the new sizes, and the old face of each new face.
    """
    counts = np.where(paired, 6, sizes)
    faces, places = np.repeat(np.arange(len(sizes)), counts), ranges(0 * counts, counts)
    places = np.where(paired[faces], np.array([0, 1, 2, 0, 2, 3])[places % 6], places)
    pieces = np.repeat(np.arange(len(sizes)), 1 + paired)
    return starts_of(sizes)[faces] + (places + turns[faces]) % sizes[faces], np.where(paired, 3, sizes)[pieces], pieces


def _slot_owners(meshes: Sequence[Mesh]) -> Array:
    return np.repeat(np.arange(len(meshes)), [len(mesh.slots) for mesh in meshes])


def _quantise_attributes(mesh: Mesh, uv_ones: list[int]) -> Attributes:
    uv_maps = [(layer * one).round() for layer, one in zip(mesh.uv_maps.values(), uv_ones, strict=True)]
    if any(np.abs(layer).max(initial=0) >= UV_LIMIT // 2 for layer in uv_maps):
        raise AvaportError("A UV map reaches thousands of times beyond its image; move those UVs closer.")
    colours = [to_bytes(np.column_stack([to_srgb(layer[:, :3]), layer[:, 3]])) for layer in mesh.colours.values()]
    fans = mesh.normal_fans(_SAME_NORMAL)
    normals = np.zeros((fans.max(initial=0) + 1, 3))
    normals[fans] = mesh.normals
    return Attributes([*map(_distinct, uv_maps)], [*map(_distinct, colours)], Layer(normals, fans))


def _distinct(rows: Array) -> Layer:
    """Of two UVs or four bytes."""
    rows = rows.astype(np.int64)
    width = rows.shape[1]
    place_values = 1 << np.arange(width, dtype=np.int64) * (64 // width)
    _, firsts, indices = np.unique(rows @ place_values, return_index=True, return_inverse=True)
    return Layer(rows[firsts], indices)
