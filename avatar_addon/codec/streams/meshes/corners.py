"""The stream of corner attributes: UV maps, colour layers and normals, each cut into its own wedges."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ....core.errors import require
from ....geometry.arrays import Array, number_rows
from ..entropy import Coder, Series
from .colours import code_colours
from .connectivity import Topology
from .normals import code_normals, crease_hints, face_directions
from .seams import Wedges, code_wedges
from .uvs import UV_LIMIT, code_uvs

_OWN, _CONSTANT, _FIRST_COPY = range(3)


@dataclass(frozen=True)
class Attributes:
    """Per corner. UVs and colours are integers. Normals are unit vectors going in and integers coming out."""

    uv_maps: list[Array]
    colours: list[Array]
    normals: Array
    normal_labels: Array

    def take(self, corners: Array) -> "Attributes":
        uv_maps, colours = ([layer[corners] for layer in layers] for layers in (self.uv_maps, self.colours))
        return Attributes(uv_maps, colours, self.normals[corners], self.normal_labels[corners])


def code_corners(
    coder: Coder,
    topology: Topology,
    points: Array,
    axis: int,
    uv_ones: list[int],
    layer_counts: Array,
    source: Attributes | None = None,
) -> Attributes:
    """`layer_counts` (F, 2) says how many UV maps and colour layers each face's mesh has."""
    polygons = topology.polygons
    layers = _Layers(coder, topology, crease_hints(topology, face_directions(topology, points)))
    uv_maps: list[Array] = []
    for index, one in enumerate(uv_ones):

        def uvs(wedges: Wedges, values: Array | None, one: int = one) -> Array:
            return code_uvs(coder, wedges, points[polygons.corners[wedges.firsts]], one, values)

        uv_maps.append(
            layers.code(layer_counts[:, 0] > index, uv_maps, 2, uvs, source.uv_maps[index] if source else None)
        )
        require(np.abs(uv_maps[-1]).max(initial=0) < UV_LIMIT, "a texture coordinate lies too far away")
    colours: list[Array] = []
    for index in range(layer_counts[:, 1].max(initial=0)):
        has, wanted = layer_counts[:, 1] > index, source.colours[index] if source else None
        colours.append(layers.code(has, colours, 4, lambda wedges, values: code_colours(coder, wedges, values), wanted))
    everywhere = np.ones(len(polygons.sizes), bool)
    wedges = code_wedges(coder, topology, everywhere, layers.hints, source.normal_labels if source else None)
    normals = code_normals(coder, topology, wedges, points, axis, source.normals[wedges.firsts] if source else None)
    return Attributes(uv_maps, colours, normals[wedges.polygons.corners], wedges.polygons.corners)


class _Layers:
    """A layer is constant, repeats an earlier one, or has values of its own."""

    def __init__(self, coder: Coder, topology: Topology, creases: Array) -> None:
        self.coder, self.topology, self.hints = coder, topology, creases
        self.modes, self.constants = Series(coder), Series(coder, 256, signed=True)

    def code(
        self,
        faces: Array,
        earlier: list[Array],
        width: int,
        code_values: Callable[[Wedges, Array | None], Array],
        source: Array | None,
    ) -> Array:
        has = faces[self.topology.polygons.faces]
        result, mode, constant = np.zeros((len(has), width), np.int64), _OWN, [0] * width
        if source is not None:
            constant = source[has][0].tolist() if has.any() else constant
            repeats = [index for index, layer in enumerate(earlier) if np.array_equal(layer[has], source[has])]
            mode = _CONSTANT if (source[has] == constant).all() else _FIRST_COPY + repeats[0] if repeats else _OWN
        mode = self.modes(mode)
        require(mode < _FIRST_COPY + len(earlier), "a layer repeats one that does not exist")
        if mode == _CONSTANT:
            result[has] = [self.constants(value) for value in constant]
        elif mode >= _FIRST_COPY:
            result[has] = earlier[mode - _FIRST_COPY][has]
        else:
            labels = None if source is None else number_rows(source)[0]
            wedges = code_wedges(self.coder, self.topology, faces, self.hints, labels)
            values = code_values(wedges, None if source is None else source[wedges.firsts])
            result[has] = values[wedges.polygons.corners]
            self.hints = self.hints | wedges.cut << 2
        return result
