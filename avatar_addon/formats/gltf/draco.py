"""Code primitives for KHR_draco_mesh_compression, with Google's library through DracoPy."""

import math
import zlib
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from ...core.errors import DamagedFileError, require
from ...geometry.arrays import Array, number_rows
from .quantising import on_grid
from .terms import COMPONENT_TYPES, WIDTHS

_NORMAL_BITS = 8
_MOST_BITS = 24
_LEVELS = (10, 6, 5)
"""Of compression. The highest predicts best on smooth meshes, and the others do better on those with many seams."""
_OWN_KINDS = {"POSITION": 0, "NORMAL": 1, "TEXCOORD_0": 3}
"""The attributes for which Draco has predictors of their own, with its numbers for their kinds."""


@dataclass(frozen=True)
class Coded:
    data: bytes
    ids: dict[str, int]
    """Draco's, for each attribute."""
    attributes: dict[str, Array]
    """(V, W) as a reader gets them. Draco has its own order of vertices, and may have split some."""
    index_count: int
    sources: Array
    """(V,) which of the given vertices each is. It is empty unless it was asked for."""


def is_available() -> bool:
    """DracoPy has no wheel for Windows on Arm."""
    return find_spec("DracoPy") is not None


def encode(indices: Array, attributes: dict[str, Array], steps: dict[str, float], *, needs_order: bool) -> Coded | None:
    """None where Draco cannot hold the primitive as it is.

    `steps` has the grids for POSITION and TEXCOORD_0. Morph targets, and attributes that are kept outside, must follow
    the new order of vertices, which `needs_order` asks for.
    """
    given = attributes | {"POSITION": _with_corners_apart(attributes["POSITION"], indices, steps["POSITION"])}
    if needs_order:
        given["_TWIN"] = _tie_breakers(given)
    attempts = [(_encode(indices, given, steps, level), level) for level in _LEVELS]
    data, level = min(attempts, key=lambda attempt: len(zlib.compress(attempt[0])))  # as a server sends it
    if not data:
        return None
    ids, decoded, corners = _decode_own(data, given)
    if len(corners) != len(indices):
        return None
    sources = np.zeros(0, np.int64)
    if needs_order:
        # A second coding that numbers the vertices has its triangles in the same order.
        numbered = given | {"_NUMBER": np.arange(len(given["POSITION"]), dtype=np.uint32)[:, None]}
        _, again, corners_again = _decode_own(_encode(indices, numbered, steps, level), numbered)
        if not all(np.array_equal(again[name][corners_again], values[corners]) for name, values in decoded.items()):
            return None
        sources = np.zeros(len(decoded["POSITION"]), np.int64)
        sources[corners] = again["_NUMBER"][corners_again, 0]
    return Coded(data, {name: ids[name] for name in attributes}, decoded, len(corners), sources)


def _with_corners_apart(positions: Array, indices: Array, step: float) -> Array:
    """Draco drops a triangle whose corners coincide, though a key or a bone may part them.

    So such corners are moved within their cell of the grid, where they still round to the same point.
    """
    corners = positions.astype(np.float32)[indices].reshape(-1, 3, 3)
    coincides = (corners == np.roll(corners, 1, axis=1)).all(axis=2)
    vertices = np.unique(indices[coincides.ravel()])
    result = positions.copy()
    result[vertices] = on_grid(positions[vertices], step) + step * np.random.default_rng(0).uniform(
        -0.4, 0.4, (len(vertices), 3)
    )
    return result


def _tie_breakers(attributes: dict[str, Array]) -> Array:
    """(V, 1) zeros, but for vertices that are alike in all attributes. Draco would merge those."""
    alike, _ = number_rows(np.column_stack(list(attributes.values())).astype(np.float32).astype(float))
    order = np.argsort(alike, kind="stable")
    ranks = np.empty(len(alike), np.uint32)
    ranks[order] = np.arange(len(alike)) - np.searchsorted(alike[order], alike[order])
    return ranks[:, None]


def _encode(indices: Array, attributes: dict[str, Array], steps: dict[str, float], level: int) -> bytes:
    """Empty if the grids are too fine."""
    import DracoPy

    positions = attributes["POSITION"]
    position_bits = _bits_for(positions, steps["POSITION"])
    own: dict[str, Any] = {}
    if "NORMAL" in attributes:
        own |= {"normals": attributes["NORMAL"].astype(float), "normal_quantization_bits": _NORMAL_BITS}
    if "TEXCOORD_0" in attributes:
        uv_bits = _bits_for(attributes["TEXCOORD_0"], steps["TEXCOORD_0"])
        own |= {
            "tex_coord": attributes["TEXCOORD_0"].astype(float),
            "tex_coord_quantization_bits": min(uv_bits, _MOST_BITS),
        }
    if position_bits > _MOST_BITS:
        return b""
    others = [values for name, values in attributes.items() if name not in _OWN_KINDS]
    data: bytes = DracoPy.encode(
        positions.astype(np.float32),
        indices.reshape(-1, 3).astype(np.uint32),
        quantization_bits=position_bits,
        quantization_range=steps["POSITION"] * ((1 << position_bits) - 1),
        quantization_origin=on_grid(positions.min(axis=0), steps["POSITION"]).tolist(),
        compression_level=level,
        generic_attributes=dict(enumerate(map(np.ascontiguousarray, others))) or None,
        **own,
    )
    return data


def _bits_for(values: Array, step: float) -> int:
    return max(1, math.ceil(math.log2(np.ptp(values, axis=0).max() / step + 2)))


def _decode_own(data: bytes, attributes: dict[str, Array]) -> tuple[dict[str, int], dict[str, Array], Array]:
    """The id and the values of each attribute, and the (I,) indices."""
    import DracoPy

    mesh = DracoPy.decode(data)
    generic_names = [name for name in attributes if name not in _OWN_KINDS]
    ids = {name: number for number, name in enumerate(generic_names)}
    id_of_kind = {each["attribute_type"]: each["unique_id"] for each in mesh.attributes}
    ids |= {name: id_of_kind[kind] for name, kind in _OWN_KINDS.items() if name in attributes}
    by_id = {each["unique_id"]: each["data"] for each in mesh.attributes}
    return ids, {name: by_id[number] for name, number in ids.items()}, mesh.faces.ravel()


def decode(data: bytes, attributes: dict[str, tuple[int, int, str]]) -> dict[str, bytes]:
    """A `DracoDecoder`."""
    import DracoPy

    try:
        mesh = DracoPy.decode(data)
        decoded = {"": np.asarray(mesh.faces, "<u4").tobytes()}
    except (DracoPy.FileTypeException, DracoPy.EncodingFailedException, ValueError, TypeError, AttributeError) as error:
        raise DamagedFileError("its Draco data is damaged") from error
    by_id = {each["unique_id"]: each["data"] for each in mesh.attributes}
    for name, (number, component_type, accessor_type) in attributes.items():
        values = by_id.get(number)
        require(values is not None and values.shape[1] == WIDTHS[accessor_type], f"its Draco {name} is damaged")
        decoded[name] = np.asarray(values).astype(COMPONENT_TYPES[component_type]).tobytes()
    return decoded
