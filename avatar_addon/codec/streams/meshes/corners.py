"""The stream of corner attributes: UV maps, colour layers and normals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array
from ....kernel.host import Kernel
from ....model.mesh import Mesh

UV_LIMIT = 1 << 28
_OWN, _CONSTANT, _FIRST_COPY = range(3)


@dataclass(frozen=True)
class Layer:
    """Corner `c` has the row `indices[c]`. Corners that share a row are coded once where they touch."""

    values: Array
    indices: Array

    @property
    def by_corner(self) -> Array:
        return self.values[self.indices]


@dataclass(frozen=True)
class Attributes:
    """UVs and colours are integers."""

    uv_maps: list[Layer]
    colours: list[Layer]
    normals: Layer

    def take(self, corners: Array) -> "Attributes":
        layers = ([Layer(each.values, each.indices[corners]) for each in kind] for kind in (self.uv_maps, self.colours))
        return Attributes(next(layers), next(layers), Layer(self.normals.values, self.normals.indices[corners]))


def _layers(meshes: Sequence[Mesh], uv_ones: Sequence[int], slots: Array) -> Iterator[tuple[str, int, int, Array]]:
    """Each one's kind, its number among those, its steps to the unit square or 0, and the slots that have it."""
    for kind, ones in (("uv_maps", uv_ones), ("colours", [0] * max(len(mesh.colours) for mesh in meshes))):
        counts = np.repeat([len(getattr(mesh, kind)) for mesh in meshes], [len(mesh.slots) for mesh in meshes])
        for number, one in enumerate(ones):
            if one or (counts[slots] > number).any():
                yield kind, number, one, counts > number


def encode_corners(
    kernel: Kernel, meshes: Sequence[Mesh], uv_ones: Sequence[int], slots: Array, source: Attributes
) -> bytes:
    """`slots` are the corners'. A layer is constant, repeats an earlier one, or has values of its own."""
    kernel.encode("open_corners")
    for kind, number, one, has in _layers(meshes, uv_ones, slots):
        layers, corners = getattr(source, kind), np.flatnonzero(has[slots])
        *earlier, rows = (layer.values[layer.indices[corners]] for layer in layers[: number + 1])
        repeats = [_FIRST_COPY + index for index, other in enumerate(earlier) if np.array_equal(other, rows)]
        mode = _CONSTANT if (rows == rows[:1]).all() else next(iter(repeats), _OWN)
        values = np.vstack([rows[:1], np.zeros(rows.shape[1])])[:1] if mode == _CONSTANT else layers[number].values
        kernel("layer", one=one, number=number, slots=has, mode=mode, values=values, indices=layers[number].indices)
    return kernel("normals", values=source.normals.by_corner, indices=source.normals.indices)["stream"].tobytes()


def decode_corners(
    kernel: Kernel, stream: bytes, meshes: Sequence[Mesh], uv_ones: Sequence[int], slots: Array
) -> Attributes:
    """Colour layers that no face has are left out."""
    kernel.decode("open_corners", stream)
    layers: dict[str, list[Layer]] = {"uv_maps": [], "colours": []}
    for kind, number, one, has in _layers(meshes, uv_ones, slots):
        found = kernel("layer", one=one, number=number, slots=has)
        repeats = int(found["repeats"][0])
        own = None if repeats >= 0 else Layer(found["values"].reshape(-1, 2 if one else 4), found["indices"])
        layers[kind].append(own or layers[kind][repeats])
    found = kernel("normals")
    return Attributes(layers["uv_maps"], layers["colours"], Layer(found["values"].reshape(-1, 3), found["indices"]))
