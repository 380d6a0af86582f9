"""Reduce what feeds a shader input to one product: a factor, times an image, times a vertex colour."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from bpy import types

from ....geometry.arrays import Array
from ....model.material import Map
from ... import compat
from ...images import ImageReader

DEFAULT_SPECULAR = 0.5
"""Blender's, with or without nodes."""
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
"""The weights of Rec. 709, by which a colour counts as a number."""
_ROUNDING_CUTOFF = 0.5
_WRAPS = {"REPEAT": "repeat", "EXTEND": "extend", "CLIP": "clip", "MIRROR": "mirror"}


@dataclass(frozen=True)
class Plug:
    """A socket, and the group nodes inside which it is seen."""

    socket: types.NodeSocket
    groups: tuple[types.Node, ...] = ()

    @property
    def node(self) -> Any:
        return self.socket.node

    def inputs(self) -> list["Plug"]:
        """Those of the same node that its mode shows."""
        return [Plug(socket, self.groups) for socket in self.node.inputs if socket.enabled]

    def input(self, key: str | int) -> "Plug":
        """One of `inputs`, by its name or index."""
        inputs = self.inputs()
        if isinstance(key, int):
            return inputs[key]
        return next(plug for plug in inputs if plug.socket.name == key)

    def source(self) -> "Plug":
        """Through reroutes, muted nodes and groups: the output that feeds this input, or the input with its value."""
        plug = self
        while link := _live_link(plug.socket):
            output = link.from_socket
            node = link.from_node
            if node.mute or node.type == "REROUTE":
                passed = [inner.from_socket for inner in node.internal_links if inner.to_socket == output]
                if node.mute and not passed:
                    break
                plug = Plug(passed[0] if passed else node.inputs[0], plug.groups)
            elif group_output := _group_output(node):
                plug = Plug(_namesake(group_output.inputs, output), (*plug.groups, node))
            elif node.type == "GROUP_INPUT" and plug.groups:
                plug = Plug(_namesake(plug.groups[-1].inputs, output), plug.groups[:-1])
            else:
                return Plug(output, plug.groups)
        return plug

    @property
    def kind(self) -> str:
        """The type of the node, for an output; empty for an input that holds its value."""
        return self.node.type if self.socket.is_output else ""


def _live_link(socket: types.NodeSocket) -> types.NodeLink | None:
    return next((link for link in socket.links if link.is_valid and not link.is_muted), None)


def _group_output(node: types.Node) -> types.Node | None:
    """The active output inside a group node."""
    if not isinstance(node, types.ShaderNodeGroup) or not node.node_tree:
        return None
    for inner in node.node_tree.nodes:
        if inner.type == "GROUP_OUTPUT" and inner.is_active_output:  # type: ignore[attr-defined]
            return inner
    return None


def _namesake(sockets: compat.Items, other: types.NodeSocket) -> types.NodeSocket:
    return next(socket for socket in sockets if socket.identifier == other.identifier)


@dataclass(frozen=True)
class Product:
    factor: Array = field(default_factory=lambda: np.ones(3))
    """(3,) linear RGB, a vector, or one number three times."""
    map: Map | None = None
    layer: str | None = None
    """The name of a layer of vertex colours; empty for the default one."""
    cutoff: float | None = None
    """If set, the product is compared with this and becomes 0 or 1."""
    is_number: bool = False
    """It comes from a Math node or from a colour layer's alpha."""

    @property
    def constant(self) -> bool:
        return self.map is None and self.layer is None

    @property
    def scalar(self) -> float:
        is_grey = np.ptp(self.factor) == 0
        return float(self.factor[0] if is_grey else self.factor @ _LUMINANCE)


class Reducer:
    """Collects in `unknown` the nodes that it had to pass over."""

    def __init__(self, image_reader: ImageReader) -> None:
        self.image_reader = image_reader
        self.unknown: list[str] = []

    def product(self, plug: Plug) -> Product:
        source = plug.source()
        node = source.node
        kind = source.kind
        if kind in {"", "RGB", "VALUE"}:
            return _own_value(source.socket)
        if kind == "TEX_IMAGE":
            return self._image(source) or _own_value(plug.socket)
        if kind == "VERTEX_COLOR":
            return Product(layer=node.layer_name, is_number=source.socket.name == "Alpha")
        if kind == "ATTRIBUTE" and node.attribute_type == "GEOMETRY" and source.socket.name in {"Color", "Alpha"}:
            return Product(layer=node.attribute_name, is_number=source.socket.name == "Alpha")
        found = None
        if kind in {"SEPARATE_COLOR", "SEPRGB"} and getattr(node, "mode", "RGB") == "RGB":
            found = _channel(self.product(source.input(0)), list(node.outputs).index(source.socket))
        elif kind == "MATH":
            found = self._math(source)
        elif kind == "VECT_MATH" and node.operation == "MULTIPLY":
            found = _times(self.product(source.input(0)), self.product(source.input(1)))
        elif kind in {"MIX", "MIX_RGB"}:
            found = self._mix(source)
        return found or self.pass_over(source) or _own_value(plug.socket)

    def pass_over(self, source: Plug) -> Product | None:
        """Note a node that has no equivalent, and carry on with the nearest image behind it."""
        self.unknown.append(source.node.bl_label)
        waiting = [source]
        seen = set()
        for plug in waiting:
            if plug.kind == "TEX_IMAGE":
                return self._image(plug)
            if plug.kind and plug.node not in seen:
                seen.add(plug.node)
                waiting += [each.source() for each in plug.inputs()]
        return None

    def _image(self, source: Plug) -> Product | None:
        node = source.node
        index = self.image_reader.index(node.image) if node.image else None
        if index is None:
            return None
        channel = "a" if source.socket.name == "Alpha" else "rgb"
        if channel == "a" and node.image.alpha_mode == "NONE":
            return Product()
        if node.projection != "FLAT":
            self.unknown.append(f"{node.projection.lower()} projection")
        mapping = node.texture_mapping
        if any(mapping.translation) or any(mapping.rotation) or tuple(mapping.scale) != (1, 1, 1):
            self.unknown.append("an image's own Texture Mapping")
        texture = Map(index, channel, wrap=_WRAPS[node.extension], nearest=node.interpolation == "Closest")
        texture = self._with_coordinates(texture, source.input("Vector").source())
        if grid := self.image_reader.grids.get(node.image):
            texture = self._on_stitched_tiles(texture, *grid)
        return Product(map=texture)

    def _on_stitched_tiles(self, texture: Map, columns: int, rows: int) -> Map:
        """Each UDIM tile has a unit square of UVs, and the stitched image has one for them all."""
        if texture.rotation and columns != rows:
            self.unknown.append("a turned UDIM image")
        u, v = texture.offset
        width, height = texture.scale
        return replace(texture, offset=(u / columns, v / rows), scale=(width / columns, height / rows), wrap="extend")

    def _with_coordinates(self, texture: Map, source: Plug) -> Map:
        """With the UV map, and at most one Mapping node, that feed an image's Vector."""
        if source.kind == "MAPPING" and source.node.vector_type in {"POINT", "TEXTURE"}:
            texture = self._with_mapping(texture, source)
            source = source.input("Vector").source()
        if source.kind == "UVMAP":
            return replace(texture, uv_map=source.node.uv_map)
        if source.kind == "ATTRIBUTE":
            return replace(texture, uv_map=source.node.attribute_name)
        is_default_uv = source.kind == "TEX_COORD" and source.socket.name == "UV"
        if source.kind and not is_default_uv:
            self.unknown.append(f"{source.node.bl_label} ({source.socket.name})")
        return texture

    def _with_mapping(self, texture: Map, mapping: Plug) -> Map:
        """A Mapping node of the type Texture applies the inverse of its transform."""
        offset = self.product(mapping.input("Location")).factor[:2]
        rotation = self.product(mapping.input("Rotation")).factor
        scale = self.product(mapping.input("Scale")).factor[:2]
        angle = float(rotation[2])
        is_inverse = mapping.node.vector_type == "TEXTURE"
        is_tilted = rotation[:2].any()
        has_coordinates = bool(mapping.input("Vector").source().kind)
        inverse_shears = angle != 0 and scale[0] != scale[1]
        is_invertible = scale.all() and not inverse_shears
        if is_tilted or not has_coordinates or (is_inverse and not is_invertible):
            self.unknown.append(mapping.node.bl_label)
        elif is_inverse:
            angle = -angle
            scale = 1 / scale
            offset = Map(0, rotation=angle, scale=(scale[0], scale[1])).place(-offset)
        u, v = map(float, offset)
        width, height = map(float, scale)
        return replace(texture, offset=(u, v), rotation=angle, scale=(width, height))

    def _math(self, source: Plug) -> Product | None:
        operation = source.node.operation
        if operation == "ROUND":
            return replace(self.product(source.input(0)), cutoff=_ROUNDING_CUTOFF)
        if operation == "GREATER_THAN":
            return self._threshold(source)
        if operation == "SUBTRACT":  # glTF's importer writes a cutoff as 1 - (alpha < cutoff)
            minuend = self.product(source.input(0))
            test = source.input(1).source()
            is_less_than = test.kind == "MATH" and test.node.operation == "LESS_THAN"
            if minuend.constant and minuend.scalar == 1 and is_less_than:
                return self._threshold(test)
        if operation == "MULTIPLY":
            product = _times(self.product(source.input(0)), self.product(source.input(1)))
            if product:
                return replace(product, is_number=product.is_number or product.layer is None)
        return None

    def _threshold(self, comparison: Plug) -> Product | None:
        value = self.product(comparison.input(0))
        cutoff = self.product(comparison.input(1))
        return replace(value, cutoff=cutoff.scalar) if cutoff.constant else None

    def _mix(self, source: Plug) -> Product | None:
        share = self.product(source.input(0))
        mixes_colours = getattr(source.node, "data_type", "RGBA") == "RGBA"
        blend = source.node.blend_type if mixes_colours else "MIX"
        if not share.constant:
            return None
        amount = min(1.0, max(0.0, share.scalar))
        if amount == 0:
            return self.product(source.input(1))
        if amount == 1 and blend == "MIX":
            return self.product(source.input(2))
        first = self.product(source.input(1))
        second = self.product(source.input(2))
        if blend == "MULTIPLY" and (amount == 1 or second.constant):
            return _times(first, replace(second, factor=1 + (second.factor - 1) * amount))
        if blend == "MIX" and first.constant and second.constant:
            return Product(first.factor + (second.factor - first.factor) * amount)
        return None


def _own_value(socket: types.NodeSocket) -> Product:
    """What a socket holds when nothing is plugged in."""
    value = np.array(getattr(socket, "default_value", 0.0), np.float64).ravel()
    return Product(np.resize(value[:3], 3))


def _channel(whole: Product, index: int) -> Product | None:
    """Its red, green or blue; None if it has vertex colours."""
    if whole.layer is not None:
        return None
    texture = whole.map
    if texture and texture.channel == "rgb":
        texture = replace(texture, channel="rgb"[index])
    return Product(np.full(3, whole.factor[index]), texture)


def _times(first: Product, second: Product) -> Product | None:
    """None if the result would need two maps, two layers, or a factor after a cutoff."""
    has_two_maps = first.map and second.map
    has_two_layers = first.layer is not None and second.layer is not None
    if has_two_maps or has_two_layers or first.cutoff or second.cutoff:
        return None
    layer = first.layer if second.layer is None else second.layer
    is_number = any(term.is_number and not term.constant for term in (first, second))
    return Product(first.factor * second.factor, first.map or second.map, layer, is_number=is_number)
