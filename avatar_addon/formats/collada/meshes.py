"""A COLLADA geometry as a mesh in its own space, with its morphs and its weights."""

from dataclasses import dataclass, replace

import numpy as np

from ...core import limits
from ...core.errors import DamagedFileError, require
from ...core.names import distinct
from ...geometry.arrays import Array, length, ranges, starts_of, unit
from ...geometry.holes import triangles_around_holes
from ...geometry.polygons import Polygons
from ...model.material import to_linear
from ...model.mesh import Mesh, ShapeKey, Skin
from ..xml_text import Element
from .document import NAME_LETTERS, SHOWN_LETTERS, Document, count_in, label, numbers

_PRIMITIVES = ("triangles", "polylist", "polygons", "trifans", "tristrips")
_HOLED_CORNERS = limits.Limit("corners in one polygon with holes", 2000)
_LEAST_NORMAL = 1e-6
"""A shorter normal has no direction to trust, and gives way to that of its face."""


@dataclass(frozen=True)
class _Primitive:
    """A list of faces that have one material."""

    symbol: str
    """Each instance of the geometry says which material that stands for."""
    sizes: Array
    """(F,)"""
    layers: dict[str, Array]
    """By semantic and number, such as TEXCOORD1: (C, W) values. POSITION0 has each corner's vertex (C,) instead."""
    titles: dict[str, str]
    """The names of the layers' sources, which may be empty."""


def read_mesh(document: Document, geometry: Element, name: str) -> tuple[Mesh, list[str]]:
    """Also the symbol of the material in each slot."""
    positions = _positions(document, geometry)
    limits.VERTICES.check(len(positions))
    found = (_primitive(document, each, positions) for each in geometry.iterfind("mesh/*") if each.tag in _PRIMITIVES)
    primitives = [each for each in found if each is not None]
    symbols = list(dict.fromkeys(each.symbol for each in primitives)) or [""]
    titles: dict[str, str] = {}
    for primitive in primitives:
        for key, title in primitive.titles.items():
            titles.setdefault(key, title)

    sizes = _joined([each.sizes for each in primitives])
    corners = _joined([each.layers["POSITION0"] for each in primitives])
    mesh = Mesh(
        name=name,
        positions=positions,
        sizes=sizes,
        corners=corners,
        normals=_normals(primitives, Polygons(sizes, corners), positions),
        face_slots=_joined([np.full(len(each.sizes), symbols.index(each.symbol)) for each in primitives]),
        skin=Skin.none(len(positions)),
        uv_maps=_uv_maps(primitives, titles),
        colours=_colours(primitives, titles),
    )
    return mesh, symbols


def _positions(document: Document, geometry: Element) -> Array:
    """(V, 3)"""
    sources = document.inputs(geometry.find("mesh/vertices"))
    require("POSITION" in sources, f"{label(geometry)} has no positions")
    return document.rows(sources["POSITION"])[:, :3].reshape(-1, 3)


def _primitive(document: Document, element: Element, positions: Array) -> _Primitive | None:
    """None for one without faces. `positions` (V, 3) are the mesh's."""
    inputs = element.findall("input")
    last_offset = max((count_in(each, "offset") for each in inputs), default=0)
    sizes, indices = _faces(element, last_offset + 1)
    holed = [_holed_triangles(element, each, last_offset + 1, positions) for each in element.iterfind("ph")]
    sizes = _joined([sizes, *(np.full(len(each) // 3, 3) for each in holed)])
    indices = np.concatenate([indices, *holed])
    if not len(sizes):
        return None
    layers: dict[str, Array] = {}
    titles = {}
    for each in inputs:
        column = indices[:, count_in(each, "offset")]
        for semantic, source in _sources_behind(document, each).items():
            number = sum(key.startswith(semantic) for key in layers)
            key = f"{semantic}{number}"
            layers[key] = _corner_values(element, semantic, document.rows(source), column)
            titles[key] = source.get("name", "")[:SHOWN_LETTERS]
    require("POSITION0" in layers, f"{label(element)} has no vertices")
    return _Primitive(element.get("material", ""), sizes, layers, titles)


def _sources_behind(document: Document, primitive_input: Element) -> dict[str, Element]:
    """By semantic. VERTEX stands for all the inputs of the mesh's vertices."""
    semantic = primitive_input.get("semantic", "")
    source = document.target(primitive_input.get("source"))
    return document.inputs(source) if semantic == "VERTEX" else {semantic: source}


def _corner_values(primitive: Element, semantic: str, rows: Array, indices: Array) -> Array:
    """(C, W) those of a source's (N, W) rows that (C,) indices name. For positions, the indices themselves."""
    lowest = 0 if semantic == "POSITION" else -1  # exporters write -1 for a corner that has no such value
    require(lowest <= indices.min() <= indices.max() < len(rows), f"{label(primitive)} has a bad index")
    if semantic == "POSITION":
        return indices
    has_value = indices >= 0
    return rows[indices] * has_value[:, None]


def _faces(primitive: Element, width: int) -> tuple[Array, Array]:
    """The sizes (F,) and the indices (C, width) of a primitive's faces that have at least three corners."""
    runs = [numbers(each).astype(np.int64).reshape(-1, width) for each in primitive.iterfind("p")]
    if primitive.tag in {"tristrips", "trifans"}:
        runs = [_as_triangles(run, is_strip=primitive.tag == "tristrips") for run in runs]
    indices = np.concatenate([np.zeros((0, width), np.int64), *runs])
    if primitive.tag == "polylist":
        sizes = numbers(primitive.find("vcount")).astype(np.int64)
    elif primitive.tag == "polygons":
        sizes = np.array([len(run) for run in runs], np.int64)
    else:
        sizes = np.full(len(indices) // 3, 3, np.int64)
    require(sizes.sum() == len(indices) and sizes.min(initial=0) >= 0, f"{label(primitive)} is miscounted")
    is_face = sizes > 2
    return sizes[is_face], indices[ranges(starts_of(sizes)[is_face], sizes[is_face])]


def _holed_triangles(primitive: Element, polygon: Element, width: int, positions: Array) -> Array:
    """(3 * T, width) the indices of the triangles that cover a polygon with holes, at (V, 3) positions."""
    rings = [numbers(each).astype(np.int64).reshape(-1, width) for each in (polygon.find("p"), *polygon.iterfind("h"))]
    if len(rings[0]) < 3:
        return np.zeros((0, width), np.int64)
    rings = [ring for ring in rings if len(ring) > 2]
    indices = np.concatenate(rings)
    _HOLED_CORNERS.check(len(indices))
    vertex_input = primitive.find("input[@semantic='VERTEX']")
    if vertex_input is None:
        raise DamagedFileError(f"{label(primitive)} has no vertices")
    vertices = _corner_values(primitive, "POSITION", positions, indices[:, count_in(vertex_input, "offset")])
    triangles = triangles_around_holes(positions[vertices], np.array([len(ring) for ring in rings]))
    return indices[triangles.ravel()]


def _as_triangles(run: Array, *, is_strip: bool) -> Array:
    """(3 * (N - 2), W) the corners of the triangles in a strip or a fan of (N, W) indices."""
    ranks = np.arange(len(run) - 2)
    if is_strip:
        odd = ranks % 2  # every other triangle of a strip is wound the other way
        triangles = np.column_stack([ranks + odd, ranks + 1 - odd, ranks + 2])
    else:
        triangles = np.column_stack([np.zeros_like(ranks), ranks + 1, ranks + 2])
    return run[triangles.ravel()]


def _joined(integers: list[Array]) -> Array:
    return np.concatenate([np.zeros(0, np.int64), *integers])


def _layer(primitives: list[_Primitive], key: str, blank: tuple[float, ...]) -> Array:
    """(C, len(blank)) one layer of all primitives. `blank` fills the corners and the columns that it lacks."""
    blocks = [np.zeros((0, len(blank)))]
    for primitive in primitives:
        block = np.tile(blank, (primitive.sizes.sum(), 1))
        if key in primitive.layers:
            values = primitive.layers[key][:, : len(blank)]
            block[:, : values.shape[1]] = values
        blocks.append(block)
    return np.concatenate(blocks)


def _normals(primitives: list[_Primitive], polygons: Polygons, positions: Array) -> Array:
    """(C, 3) unit vectors: those that are stated, or else those of the faces at (V, 3) positions."""
    of_faces = polygons.face_normals(positions).repeat(polygons.sizes, axis=0)
    of_faces = np.where(length(of_faces)[:, None] > 0, of_faces, (0, 0, 1))
    stated = _layer(primitives, "NORMAL0", (0.0, 0.0, 0.0))
    return unit(np.where(length(stated)[:, None] > _LEAST_NORMAL, stated, of_faces))


def _uv_maps(primitives: list[_Primitive], titles: dict[str, str]) -> dict[str, Array]:
    """(C, 2) each."""
    keys = [key for key in titles if key.startswith("TEXCOORD")]
    names = distinct([titles[key] or "UVMap" for key in keys])
    return {name: _layer(primitives, key, (0.0, 0.0)) for name, key in zip(names, keys, strict=True)}


def _colours(primitives: list[_Primitive], titles: dict[str, str]) -> dict[str, Array]:
    """(C, 4) linear RGBA each. Those without a title are Col, Col1, Col2, ..."""
    colours = {}
    for key, title in titles.items():
        if key.startswith("COLOR"):
            name = title or "Col" + key.removeprefix("COLOR").lstrip("0")
            srgba = _layer(primitives, key, (1.0, 1.0, 1.0, 1.0))
            colours[name] = np.column_stack([to_linear(srgba[:, :3]), srgba[:, 3]])
    return colours


def with_morph(document: Document, mesh: Mesh, morph: Element) -> Mesh:
    """With a shape key for each of the morph's targets."""
    sources = document.inputs(morph.find("targets"))
    targets = [document.target(name) for name in document.names(sources["MORPH_TARGET"])]
    names = distinct([(target.get("name") or target.get("id", ""))[:NAME_LETTERS] for target in targets])
    weights = document.rows(sources["MORPH_WEIGHT"])[:, 0]
    # A NORMALIZED target is the whole shape, and a RELATIVE one is only its offsets.
    base_in_target = 1.0 if morph.get("method", "NORMALIZED") == "NORMALIZED" else 0.0
    keys = []
    for name, target, weight in zip(names, targets, weights, strict=True):
        points = _positions(document, target)
        require(points.shape == mesh.positions.shape, f"{label(target)} has other vertices than its mesh")
        key = ShapeKey.of(name, points - mesh.positions * base_in_target)
        keys.append(replace(key, value=float(weight)))
    return replace(mesh, shape_keys=tuple(keys))


def weights_of(document: Document, skin: Element, vertex_count: int) -> Skin:
    """Its bones are the places in the skin's own list of joints."""
    (element,) = skin.findall("vertex_weights")
    offsets = {each.get("semantic"): count_in(each, "offset") for each in element.findall("input")}
    sizes = numbers(element.find("vcount")).astype(np.int64)
    indices = numbers(element.find("v")).astype(np.int64).reshape(-1, max(offsets.values()) + 1)
    require(len(sizes) == vertex_count and sizes.sum() == len(indices), f"{label(element)} is miscounted")
    limits.WEIGHTS.check(vertex_count * int(sizes.max(initial=0)))
    joints = indices[:, offsets["JOINT"]]
    stated_weights = document.rows(document.inputs(element)["WEIGHT"])
    weights = stated_weights[indices[:, offsets["WEIGHT"]], 0]
    weights = np.where(joints >= 0, weights, 0.0)  # the joint -1 is the bind shape itself
    vertices = np.arange(vertex_count).repeat(sizes)
    return Skin.from_entries(vertex_count, vertices, joints.clip(0), weights)
