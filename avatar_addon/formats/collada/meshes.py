"""A COLLADA geometry as a mesh in its own space, with its morphs and its weights."""

from dataclasses import replace

import numpy as np

from ...core import limits
from ...core.errors import require
from ...core.names import distinct
from ...geometry.arrays import Array, length, ranges, starts_of, unit
from ...geometry.polygons import Polygons
from ...model.material import to_linear
from ...model.mesh import Mesh, ShapeKey, Skin
from ..xml_text import Element
from .document import Document, numbers, place_of, whole

_PRIMITIVES = ("triangles", "polylist", "polygons", "trifans", "tristrips")


def _positions(document: Document, geometry: Element) -> Array:
    sources = document.inputs(geometry.find("mesh/vertices"))
    require("POSITION" in sources, f"{place_of(geometry)} has no positions")
    return document.rows(sources["POSITION"])[:, :3].reshape(-1, 3)


def _faces(primitive: Element, width: int) -> tuple[Array, Array]:
    """(F,) sizes, and (C, width) indices."""
    lists = [numbers(each).astype(np.int64).reshape(-1, width) for each in primitive.iter("p")]
    if primitive.tag == "tristrips":
        lists = [own[[n + n % 2, n + 1 - n % 2, n + 2]] for own in lists for n in range(len(own) - 2)]
    elif primitive.tag == "trifans":
        lists = [own[[0, n, n + 1]] for own in lists for n in range(1, len(own) - 1)]
    indices = np.concatenate([np.zeros((0, width), np.int64), *lists])
    stated = {"polylist": numbers(primitive.find("vcount")), "polygons": [len(own) for own in lists]}
    sizes = np.array(stated.get(primitive.tag, np.full(len(indices) // 3, 3)), np.int64)
    require(sizes.sum() == len(indices) and sizes.min(initial=0) >= 0, f"{place_of(primitive)} is miscounted")
    return sizes[sizes > 2], indices[ranges(starts_of(sizes)[sizes > 2], sizes[sizes > 2])]


def read_mesh(document: Document, geometry: Element, name: str) -> tuple[Mesh, list[str]]:
    """Also the symbol of the material in each slot."""
    positions, parts = _positions(document, geometry), list[tuple[Array, str, dict[str, Array]]]()
    limits.VERTICES.check(len(positions))
    titles: dict[str, str] = {}
    for primitive in (each for each in geometry.iterfind("mesh/*") if each.tag in _PRIMITIVES):
        inputs = primitive.findall("input")
        sizes, indices = _faces(primitive, 1 + max((whole(each, "offset") for each in inputs), default=0))
        layers: dict[str, Array] = {}
        for each in inputs if len(sizes) else ():
            column, source = indices[:, whole(each, "offset")], document.target(each.get("source"))
            is_vertex = each.get("semantic") == "VERTEX"
            for semantic, own in (document.inputs(source) if is_vertex else {each.get("semantic", ""): source}).items():
                rows, key = document.rows(own), semantic + str(sum(known.startswith(semantic) for known in layers))
                lowest = 0 if semantic == "POSITION" else -1  # which exporters write for a corner that has none
                require(lowest <= column.min() <= column.max() < len(rows), f"{place_of(primitive)} has a bad index")
                layers[key] = column if semantic == "POSITION" else rows[column] * (column >= 0)[:, None]
                titles.setdefault(key, own.get("name", "")[:60])
        if len(sizes):
            require("POSITION0" in layers, f"{place_of(primitive)} has no vertices")
            parts.append((sizes, primitive.get("material", ""), layers))
    symbols = list(dict.fromkeys(symbol for _, symbol, _ in parts)) or [""]

    def layer(key: str, blank: tuple[float, ...]) -> Array:
        blocks = [np.tile(blank, (sizes.sum(), 1)) for sizes, _, _ in parts]
        for block, (_, _, layers) in zip(blocks, parts, strict=True):
            if key in layers:
                block[:, : layers[key].shape[1]] = layers[key][:, : len(blank)]
        return np.concatenate([np.zeros((0, len(blank))), *blocks])

    none = np.zeros(0, np.int64)
    sizes, corners = (
        np.concatenate([none, *(p[0] for p in parts)]),
        np.concatenate([none, *(p[2]["POSITION0"] for p in parts)]),
    )
    flat, normals = (
        Polygons(sizes, corners).face_normals(positions).repeat(sizes, axis=0),
        layer("NORMAL0", (0.0, 0.0, 0.0)),
    )
    normals = np.where(length(normals)[:, None] > 1e-6, normals, np.where(length(flat)[:, None] > 0, flat, (0, 0, 1)))
    uv_keys = [key for key in titles if key.startswith("TEXCOORD")]
    uv_maps = dict(
        zip(
            distinct([titles[key] or "UVMap" for key in uv_keys]),
            (layer(key, (0.0, 0.0)) for key in uv_keys),
            strict=True,
        )
    )
    shades = {
        titles[key] or f"Col{key[5:].strip('0')}": layer(key, (1.0,) * 4) for key in titles if key.startswith("COLOR")
    }
    colours = {name: np.column_stack([to_linear(values[:, :3]), values[:, 3]]) for name, values in shades.items()}
    slots = np.concatenate([none, *(np.full(len(own), symbols.index(symbol)) for own, symbol, _ in parts)])
    return Mesh(
        name, positions, sizes, corners, unit(normals), slots, Skin.none(len(positions)), (-1,), uv_maps, colours
    ), symbols


def with_morph(document: Document, mesh: Mesh, morph: Element) -> Mesh:
    sources = document.inputs(morph.find("targets"))
    targets = [document.target(name) for name in document.names(sources["MORPH_TARGET"])]
    names, keys = distinct([(each.get("name") or each.get("id", ""))[:200] for each in targets]), []
    for name, target, weight in zip(names, targets, document.rows(sources["MORPH_WEIGHT"])[:, 0], strict=True):
        points = _positions(document, target)
        require(points.shape == mesh.positions.shape, f"{place_of(target)} has other vertices than its mesh")
        offsets: Array = points - mesh.positions * (morph.get("method", "NORMALIZED") == "NORMALIZED")
        keys.append(replace(ShapeKey.of(name, offsets), value=float(weight)))
    return replace(mesh, shape_keys=tuple(keys))


def weights_of(document: Document, skin: Element, count: int) -> Skin:
    """Its bones are the places in the skin's own list of joints."""
    (holder,) = skin.findall("vertex_weights")
    offsets = {each.get("semantic"): whole(each, "offset") for each in holder.findall("input")}
    sizes, pairs = (
        numbers(holder.find("vcount")).astype(np.int64),
        numbers(holder.find("v")).astype(np.int64).reshape(-1, max(offsets.values()) + 1),
    )
    require(len(sizes) == count and sizes.sum() == len(pairs), f"{place_of(holder)} is miscounted")
    limits.WEIGHTS.check(count * int(sizes.max(initial=0)))
    joints, weights = (
        pairs[:, offsets["JOINT"]],
        document.rows(document.inputs(holder)["WEIGHT"])[pairs[:, offsets["WEIGHT"]], 0],
    )
    return Skin.from_entries(count, np.arange(count).repeat(sizes), joints.clip(0), weights * (joints >= 0))
