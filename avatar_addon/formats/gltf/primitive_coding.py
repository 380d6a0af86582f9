"""Store a primitive's arrays in as few bytes as its reader allows: with Draco, with meshopt, or as small numbers."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...geometry.arrays import Array, number_by_first_use
from ...model.material import to_linear, to_srgb
from . import draco, quantising
from .builder import Builder, Json, json_object
from .quantising import FULL_BYTE, FULL_SHORT, MeshPrecision, on_grid, power_of_two_below
from .reader_profiles import DRACO, MESHOPT, QUANTISATION
from .terms import ARRAY_BUFFER, ELEMENT_ARRAY_BUFFER

_PRIMITIVE_RESTART = 0xFFFF
"""glTF forbids this value among 16-bit indices."""
_LEAST_DRACO_TRIANGLES = 48
"""Draco's tables cost more than they save on fewer."""
_OFF_GRID_BITS = 5
"""The further bits with which a float holds a position on a grid whose step is no power of two."""
_NORMAL_OFFSET_STEP = 2**-4
_MOST_COLOUR_ERROR = 2 / FULL_BYTE
"""In sRGB. Bytes hold linear colours, so dark ones may need shorts."""


@dataclass(frozen=True)
class Primitive:
    indices: Array
    """(I,)"""
    attributes: dict[str, Array]
    """(V, W) by glTF's names. Joints and weights are whole numbers, and all else floats."""
    targets: list[dict[str, Array]] = field(default_factory=list)
    """(V, 3) for each shape key."""
    uv_step: float = 0.0
    is_triangles: bool = True
    keeps_order: bool = False
    """Triangles that are blended are drawn in their order."""

    def with_vertices(self, rows: Array) -> "Primitive":
        attributes = {name: values[rows] for name, values in self.attributes.items()}
        targets = [{name: values[rows] for name, values in target.items()} for target in self.targets]
        return replace(self, attributes=attributes, targets=targets)


def add_primitive(builder: Builder, primitive: Primitive, precision: MeshPrecision) -> Json:
    """Returns its entry."""
    entry = _add_with_draco(builder, primitive, precision)
    if entry:
        return entry
    if builder.encoder and primitive.is_triangles and not primitive.keeps_order:
        strips = builder.encoder.in_strips(primitive.indices)
        indices, firsts = number_by_first_use(strips)
        primitive = replace(primitive.with_vertices(strips[firsts]), indices=indices)
    attributes = {
        name: _add_attribute(builder, name, values, primitive, precision)
        for name, values in primitive.attributes.items()
    }
    index_type = "<u2" if len(primitive.attributes["POSITION"]) < _PRIMITIVE_RESTART else "<u4"
    mode = "TRIANGLES" if primitive.is_triangles else "INDICES"
    indices_entry = builder.add_accessor(primitive.indices.astype(index_type), ELEMENT_ARRAY_BUFFER, mode=mode)
    return json_object(
        attributes=attributes, indices=indices_entry, targets=_add_targets(builder, primitive, precision)
    )


def _add_with_draco(builder: Builder, primitive: Primitive, precision: MeshPrecision) -> Json:
    """Empty where Draco is of no use."""
    is_worth_it = primitive.is_triangles and len(primitive.indices) >= 3 * _LEAST_DRACO_TRIANGLES
    if not (builder.reader.opens(DRACO) and is_worth_it and precision.position_step and not primitive.keeps_order):
        return {}
    own_kinds = {"POSITION", "NORMAL", "TEXCOORD_0"}
    attributes = {
        name: values if name in own_kinds else _in_small_numbers(name, values, primitive, precision)
        for name, values in primitive.attributes.items()
    }
    # Draco would hold these as raw floats.
    outside = [name for name, values in attributes.items() if name not in own_kinds and values.dtype.kind == "f"]
    attributes = {name: values for name, values in attributes.items() if name not in outside}
    steps = {"POSITION": precision.position_step, "TEXCOORD_0": primitive.uv_step}
    coded = draco.encode(primitive.indices, attributes, steps, needs_order=bool(outside or primitive.targets))
    if not coded:
        return {}
    accessors = {
        name: builder.add_empty_accessor(
            coded.attributes[name].astype(np.float32 if name in own_kinds else values.dtype),
            bounded=name == "POSITION",
            normalised=_is_normalised(name, values),
        )
        for name, values in attributes.items()
    }
    reordered = primitive.with_vertices(coded.sources)
    for name in outside:
        accessors[name] = _add_attribute(builder, name, reordered.attributes[name], primitive, precision)
    index_type = "<u2" if len(coded.attributes["POSITION"]) < _PRIMITIVE_RESTART else "<u4"
    builder.require(DRACO)
    return json_object(
        attributes=accessors,
        indices=builder.add_empty_accessor(np.zeros(coded.index_count, index_type)),
        targets=_add_targets(builder, reordered, precision),
        extensions={DRACO: {"bufferView": builder.add_view(coded.data), "attributes": coded.ids}},
    )


def _add_attribute(builder: Builder, name: str, values: Array, primitive: Primitive, precision: MeshPrecision) -> int:
    if name == "POSITION":
        step = power_of_two_below(precision.position_step)
        if step != precision.position_step:
            step /= 1 << _OFF_GRID_BITS
        return builder.add_accessor(
            on_grid(values, precision.position_step), ARRAY_BUFFER, bounded=True, step=step, role=name
        )
    if name == "NORMAL":
        return _add_normals(builder, values)
    if name.startswith("TEXCOORD") and builder.reader.opens(MESHOPT):
        return builder.add_accessor(values, ARRAY_BUFFER, step=primitive.uv_step, role="TEXCOORD")
    small = _in_small_numbers(name, values, primitive, precision)
    return builder.add_accessor(small, ARRAY_BUFFER, normalised=_is_normalised(name, small), role=name)


def _add_normals(builder: Builder, normals: Array) -> int:
    if not builder.reader.opens(QUANTISATION):
        return builder.add_accessor(normals, ARRAY_BUFFER, role="NORMAL")
    builder.require(QUANTISATION)
    as_bytes = np.round(normals * np.iinfo(np.int8).max).astype(np.int8)
    return builder.add_accessor(
        as_bytes, ARRAY_BUFFER, normalised=True, filtered=("OCTAHEDRAL", quantising.as_octahedral(normals))
    )


def _in_small_numbers(name: str, values: Array, primitive: Primitive, precision: MeshPrecision) -> Array:
    """In the smallest type that glTF allows with no extension."""
    if name.startswith("JOINTS"):
        return values.astype("u1" if values.max() <= FULL_BYTE else "<u2")
    if name.startswith("WEIGHTS"):
        is_bytes = precision.weight_total == FULL_BYTE
        return values.astype("u1") if is_bytes else (values * (FULL_SHORT // precision.weight_total)).astype("<u2")
    if name.startswith("COLOR"):
        is_shown = name == "COLOR_0"
        return _in_bytes_or_shorts(values) if is_shown else np.round(values * FULL_BYTE).astype("u1")
    fits_shorts = values.min() >= 0 and values.max() <= 1 and primitive.uv_step >= 2 / FULL_SHORT
    if not fits_shorts:
        return on_grid(values, primitive.uv_step).astype("<f4")
    shorts_per_step = primitive.uv_step * (FULL_SHORT + 1)
    return on_grid(values * FULL_SHORT, shorts_per_step).clip(0, FULL_SHORT).astype("<u2")


def _in_bytes_or_shorts(colours: Array) -> Array:
    as_bytes = np.round(colours * FULL_BYTE)
    shown = to_srgb(colours[:, :3])
    if np.abs(to_srgb(as_bytes[:, :3] / FULL_BYTE) - shown).max() <= _MOST_COLOUR_ERROR:
        return as_bytes.astype("u1")
    few_values = np.column_stack([to_linear(on_grid(shown, 1 / FULL_BYTE)), as_bytes[:, 3:] / FULL_BYTE])
    return np.round(few_values * FULL_SHORT).astype("<u2")


def _is_normalised(name: str, values: Array) -> bool:
    return values.dtype.kind != "f" and not name.startswith("JOINTS")


def _add_targets(builder: Builder, primitive: Primitive, precision: MeshPrecision) -> list[Json]:
    steps = {"POSITION": precision.key_step, "NORMAL": _NORMAL_OFFSET_STEP}
    return [
        {
            name: builder.add_accessor(
                on_grid(offsets, steps[name]),
                ARRAY_BUFFER,
                bounded=name == "POSITION",
                sparse=True,
                step=steps[name],
                role=f"target {name}",
            )
            for name, offsets in target.items()
        }
        for target in primitive.targets
    ]
