"""The stream of corner attributes: UV maps, colour layers and normals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array
from ....kernel.host import Kernel
from ....model.mesh import Mesh

UV_LIMIT = 1 << 28
_OWN, _CONSTANT, _FIRST_COPY = range(3)
"""A layer has values of its own, has one value everywhere, or with `_FIRST_COPY + n` repeats layer n."""


@dataclass(frozen=True)
class Layer:
    """Corner `c` has the row `indices[c]`. Corners that share a row are coded once where they touch."""

    values: Array
    """(N, width)"""
    indices: Array
    """(C,)"""

    @property
    def by_corner(self) -> Array:
        return self.values[self.indices]

    def take(self, corners: Array) -> "Layer":
        return Layer(self.values, self.indices[corners])


@dataclass(frozen=True)
class Attributes:
    """UVs and colours are integers."""

    uv_maps: list[Layer]
    colours: list[Layer]
    normals: Layer

    def take(self, corners: Array) -> "Attributes":
        return Attributes(
            [layer.take(corners) for layer in self.uv_maps],
            [layer.take(corners) for layer in self.colours],
            self.normals.take(corners),
        )


@dataclass(frozen=True)
class _Header:
    """What encoder and decoder both know of a layer."""

    number: int
    """Among the UV maps, or among the colour layers."""
    uv_one: int
    """Steps to the unit square's side, or 0 for colours."""
    slot_has_it: Array

    @property
    def is_uv_map(self) -> bool:
        return self.uv_one > 0


def _headers(meshes: Sequence[Mesh], uv_ones: Sequence[int], used_slots: Array) -> Iterator[_Header]:
    """In the stream's order. Colour layers that no face has are left out."""
    slot_counts = [len(mesh.slots) for mesh in meshes]
    uv_counts = np.repeat([len(mesh.uv_maps) for mesh in meshes], slot_counts)
    for number, one in enumerate(uv_ones):
        yield _Header(number, one, uv_counts > number)
    colour_counts = np.repeat([len(mesh.colours) for mesh in meshes], slot_counts)
    for number in range(colour_counts[used_slots].max(initial=0)):
        yield _Header(number, 0, colour_counts > number)


def encode_corners(
    kernel: Kernel, meshes: Sequence[Mesh], uv_ones: Sequence[int], slots: Array, source: Attributes
) -> bytes:
    """`slots` (C,) are the corners'."""
    kernel.encode("open_corners")
    for header in _headers(meshes, uv_ones, slots):
        layers = source.uv_maps if header.is_uv_map else source.colours
        layer = layers[header.number]
        covered = np.flatnonzero(header.slot_has_it[slots])
        mode, values = _mode_and_values(layer, layers[: header.number], covered)
        kernel(
            "layer",
            one=header.uv_one,
            number=header.number,
            slots=header.slot_has_it,
            mode=mode,
            values=values,
            indices=layer.indices,
        )
    return kernel("normals", values=source.normals.by_corner, indices=source.normals.indices)["stream"].tobytes()


def _mode_and_values(layer: Layer, earlier: list[Layer], corners: Array) -> tuple[int, Array]:
    """For a layer that covers these corners. A constant one has one row of values."""
    rows = layer.take(corners).by_corner
    if not len(rows):
        return _CONSTANT, np.zeros((1, rows.shape[1]))
    if (rows == rows[0]).all():
        return _CONSTANT, rows[:1]
    for number, other in enumerate(earlier):
        if np.array_equal(other.take(corners).by_corner, rows):
            return _FIRST_COPY + number, layer.values
    return _OWN, layer.values


def decode_corners(
    kernel: Kernel, stream: bytes, meshes: Sequence[Mesh], uv_ones: Sequence[int], slots: Array
) -> Attributes:
    """`slots` (F,) are the faces'. Colour layers that no face has are left out."""
    kernel.decode("open_corners", stream)
    uv_maps: list[Layer] = []
    colours: list[Layer] = []
    for header in _headers(meshes, uv_ones, slots):
        found = kernel("layer", one=header.uv_one, number=header.number, slots=header.slot_has_it)
        layers = uv_maps if header.is_uv_map else colours
        repeated = int(found["repeats"][0])
        if repeated >= 0:
            layers.append(layers[repeated])
        else:
            width = 2 if header.is_uv_map else 4
            layers.append(Layer(found["values"].reshape(-1, width), found["indices"]))
    found = kernel("normals")
    return Attributes(uv_maps, colours, Layer(found["values"].reshape(-1, 3), found["indices"]))
