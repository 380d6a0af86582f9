"""All of an avatar's meshes as five streams: connectivity, positions, corners, skin and shape keys.

They are coded as one mesh, so that statistics and mirror twins reach from one into another.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core import limits
from ..core.errors import AvaportError, require
from ..core.steps import Progress
from ..geometry.arrays import Array, inverse_order, length, number_rows, unit
from ..geometry.polygons import Polygons
from ..geometry.symmetry import find_symmetry, reflect
from ..model.joining import concatenate, owners_of_vertices, separate
from ..model.material import to_bytes, to_linear, to_srgb
from ..model.mesh import Mesh, ShapeKey, Skin
from .search.quads import pair_triangles
from .search.shape_key_search import Goal, search
from .streams.entropy import Coder, Decoder, Encoder, Series, below
from .streams.meshes.connectivity import Topology, code_face_labels, code_topology
from .streams.meshes.corners import Attributes, code_corners
from .streams.meshes.face_starts import code_turns
from .streams.meshes.fixed_point import COORDINATE_LIMIT
from .streams.meshes.positions import code_positions
from .streams.meshes.shape_keys import UNITS_PER_STEP, Field, Mixer, Recipe, code_shape_keys
from .streams.meshes.skin import code_skin, quantise_skin
from .streams.meshes.uvs import UV_LIMIT

STREAMS = ("connectivity", "positions", "corners", "skin", "shape_keys")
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
    recipes: list[Recipe]
    meshes: tuple[Mesh, ...]
    """Positions, weights and keys as they will be decoded, in the source's vertex order."""


@dataclass(frozen=True)
class _Labels:
    slots: Array
    paired: Array
    loose_owners: Array
    loose_edges: Array


class MeshEncoder:
    """Fixes the order of vertices and faces once. Rounding can then be tried at several precisions."""

    def __init__(self, meshes: Sequence[Mesh], bones: int, uv_ones: list[int]) -> None:
        self.meshes, self.bones, self.uv_ones = meshes, bones, uv_ones
        joined = self.joined = concatenate(meshes)
        attributes = _quantise_attributes(joined, uv_ones)
        labels = [number_rows(layer)[0] for layer in (*attributes.uv_maps, *attributes.colours)]
        labels += [attributes.normal_labels, joined.face_slots[joined.polygons.faces]]
        corners, sizes, paired = pair_triangles(joined.polygons, joined.positions, labels)
        quads = Polygons(sizes, joined.corners[corners])
        self.symmetry = find_symmetry(quads, joined.positions)
        sides = np.bincount(quads.faces, joined.positions[quads.corners, self.symmetry.axis], len(sizes))
        coder = Encoder()
        self.topology, origins = code_topology(coder, quads, self.symmetry, sides)
        self.vertices, self.attributes = origins.vertices, attributes.take(corners[origins.corners])
        firsts = origins.corners[self.topology.polygons.starts]
        faces, sizes = quads.faces[firsts], self.topology.polygons.sizes
        self.turns = (quads.starts[faces] - firsts) % np.select([sizes == 3, sizes == 4], [1, 2], sizes)
        used = int(self.topology.polygons.corners.max(initial=-1)) + 1
        self.labels = _Labels(
            slots=joined.face_slots[joined.polygons.faces[corners[firsts]]],
            paired=paired[faces].astype(np.int64),
            loose_owners=owners_of_vertices(meshes)[self.vertices[used:]],
            loose_edges=inverse_order(self.vertices)[joined.loose_edges],
        )
        _code_labels(coder, self.topology, meshes, self.labels)
        self.connectivity = coder.finish()

    def round(self, precision: Precision) -> Rounded:
        exact, axis = self.joined.positions[self.vertices], self.symmetry.axis
        step = float(f"{precision.radius * 2 / 3**0.5 * 0.9995:.4g}")
        origin = np.array([float(f"{value:.2g}") for value in np.median(exact, axis=0)] if len(exact) else [0.0] * 3)
        origin[axis] = float(f"{self.symmetry.plane:.7g}")
        if np.abs(exact - origin).sum(axis=1).max(initial=0) / step >= COORDINATE_LIMIT - 4:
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
            goals.append(Goal(offsets, key_step, drift, precision.limit / fine))
        mixer = Mixer(self.topology, axis)
        recipes, fields = search(mixer, goals)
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
        points, twins = exact.round(), self.topology.twins
        images = reflect(points[twins], self.symmetry.axis)
        close = (twins >= 0) & (twins < np.arange(len(twins))) & (length(images - exact) <= radius)
        points[close] = images[close]
        places, first = number_rows(exact)
        return points[first[places]].astype(np.int64)

    def write(self, rounded: Rounded, progress: Progress) -> dict[str, bytes]:
        topology, grid = self.topology, rounded.grid
        coders = {name: Encoder() for name in STREAMS[1:]}
        code_positions(coders["positions"], topology, grid.mirror_axis, rounded.points)
        code_turns(coders["positions"], topology, rounded.points, self.turns)
        progress(0.2)
        counts = _layer_counts(self.meshes, self.labels.slots)
        code_corners(
            coders["corners"], topology, rounded.points, grid.mirror_axis, self.uv_ones, counts, self.attributes
        )
        progress(0.6)
        if self.bones:
            code_skin(coders["skin"], topology, self.bones, grid.weight_total, rounded.skin)
        progress(0.8)
        if rounded.recipes:
            code_shape_keys(
                coders["shape_keys"], Mixer(topology, grid.mirror_axis), len(rounded.recipes), rounded.recipes
            )
        unused = {"skin": not self.bones, "shape_keys": not rounded.recipes}
        return {"connectivity": self.connectivity} | {n: c.finish() for n, c in coders.items() if not unused.get(n)}


def decode_meshes(
    streams: dict[str, bytes], grid: Grid, outlines: Sequence[Mesh], bones: int, progress: Progress
) -> tuple[Mesh, ...]:
    """`outlines` are empty meshes that give the names, slots, layers and shape keys."""
    names = list(dict.fromkeys(key.name for outline in outlines for key in outline.shape_keys))
    unused = {"skin": not bones, "shape_keys": not names}
    coders = {name: Decoder(streams.get(name, b"")) for name in STREAMS if not unused.get(name)}
    topology, _ = code_topology(coders["connectivity"])
    labels = _code_labels(coders["connectivity"], topology, outlines)
    points = code_positions(coders["positions"], topology, grid.mirror_axis)
    turns = code_turns(coders["positions"], topology, points)
    progress(0.3)
    require(len(grid.uv_ones) == max(len(outline.uv_maps) for outline in outlines), "the UV maps are miscounted")
    counts = _layer_counts(outlines, labels.slots)
    attributes = code_corners(coders["corners"], topology, points, grid.mirror_axis, list(grid.uv_ones), counts)
    progress(0.6)
    skin = code_skin(coders["skin"], topology, bones, grid.weight_total) if bones else Skin.none(len(points))
    progress(0.8)
    fields = code_shape_keys(coders["shape_keys"], Mixer(topology, grid.mirror_axis), len(names)) if names else []
    for coder in coders.values():
        coder.finish()
    polygons, fine = topology.polygons, grid.step / UNITS_PER_STEP
    colours = [np.column_stack([to_linear(layer[:, :3] / 255), layer[:, 3] / 255]) for layer in attributes.colours]
    colours += [np.ones((len(polygons.corners), 4))] * (
        max(len(outline.colours) for outline in outlines) - len(colours)
    )
    joined = Mesh(
        name="",
        positions=points * grid.step + grid.origin,
        sizes=polygons.sizes,
        corners=polygons.corners,
        normals=unit(attributes.normals.astype(float)),
        face_slots=labels.slots,
        skin=skin,
        uv_maps={
            str(i): layer / one for i, (layer, one) in enumerate(zip(attributes.uv_maps, grid.uv_ones, strict=True))
        },
        colours={str(index): layer for index, layer in enumerate(colours)},
        shape_keys=tuple(
            ShapeKey(n, field.vertices, field.values * fine) for n, field in zip(names, fields, strict=True)
        ),
        loose_edges=labels.loose_edges,
    )
    owners = np.zeros(len(points), np.int64)
    corner_owners = _slot_owners(outlines)[labels.slots][polygons.faces]
    owners[polygons.corners] = corner_owners
    owners[len(owners) - len(labels.loose_owners) :] = labels.loose_owners
    starts, ends = labels.loose_edges.T
    require((owners[polygons.corners] == corner_owners).all(), "two meshes share a vertex")
    require(((owners[starts] == owners[ends]) & (starts != ends)).all(), "a loose edge is impossible")
    return separate(_cut(joined, turns, labels.paired), owners, outlines)


def _cut(mesh: Mesh, turns: Array, paired: Array) -> Mesh:
    """Begin each face at its own first corner, and split the pairs into their triangles."""
    polygons = mesh.polygons
    sizes = np.where(paired, 6, polygons.sizes)
    faces = np.repeat(np.arange(len(sizes)), sizes)
    places = np.arange(len(faces)) - Polygons(sizes, faces).starts[faces]
    places = np.where(paired[faces], np.array([0, 1, 2, 0, 2, 3])[places % 6], places)
    corners = polygons.starts[faces] + (places + turns[faces]) % polygons.sizes[faces]
    pieces = np.repeat(np.arange(len(sizes)), 1 + paired)
    return mesh.with_corners(corners, np.where(paired, 3, polygons.sizes)[pieces], pieces)


def _code_labels(coder: Coder, topology: Topology, meshes: Sequence[Mesh], source: _Labels | None = None) -> _Labels:
    """Each face's slot, which quads are two triangles, and the vertices and edges that are in no face."""
    polygons, twins = topology.polygons, topology.face_twins
    blank = np.zeros(len(twins), np.int64)
    slots = code_face_labels(coder, polygons, twins, source.slots if source else blank, len(_slot_owners(meshes)))
    is_quad = polygons.sizes == 4
    paired = source.paired if source else blank
    mode = below(coder, 3, 0 if not paired.any() else 1 if paired[is_quad].all() else 2)
    paired = (code_face_labels(coder, polygons, twins, paired, 2) if mode == 2 else blank + mode) * is_quad
    series, jumps = Series(coder), Series(coder, 4, signed=True)
    loose = topology.vertex_count - int(polygons.corners.max(initial=-1)) - 1
    steps = np.diff(source.loose_owners, prepend=0).tolist() if source else [0] * loose
    owners = np.cumsum([series(step) for step in steps], dtype=np.int64)
    count = limits.CORNERS.check(series(len(source.loose_edges) if source else 0))
    steps = np.diff(source.loose_edges.ravel(), prepend=0).tolist() if source else [0] * (2 * count)
    ends = np.cumsum([jumps(step) for step in steps], dtype=np.int64)
    require(owners.max(initial=0) < len(meshes), "a loose vertex is in no mesh")
    require(((ends >= 0) & (ends < topology.vertex_count)).all(), "a loose edge is impossible")
    return _Labels(slots, paired, owners, ends.reshape(-1, 2))


def _slot_owners(meshes: Sequence[Mesh]) -> Array:
    return np.repeat(np.arange(len(meshes)), [len(mesh.slots) for mesh in meshes])


def _layer_counts(meshes: Sequence[Mesh], slots: Array) -> Array:
    return np.array([(len(mesh.uv_maps), len(mesh.colours)) for mesh in meshes])[_slot_owners(meshes)[slots]]


def _quantise_attributes(mesh: Mesh, uv_ones: list[int]) -> Attributes:
    uv_maps = [(layer * one).round() for layer, one in zip(mesh.uv_maps.values(), uv_ones, strict=True)]
    if any(np.abs(layer).max(initial=0) >= UV_LIMIT // 2 for layer in uv_maps):
        raise AvaportError("A UV map reaches thousands of times beyond its image; move those UVs closer.")
    colours = [to_bytes(np.column_stack([to_srgb(layer[:, :3]), layer[:, 3]])) for layer in mesh.colours.values()]
    uv_maps, colours = ([layer.astype(np.int64) for layer in layers] for layers in (uv_maps, colours))
    return Attributes(uv_maps, colours, mesh.normals, mesh.normal_fans(_SAME_NORMAL))
