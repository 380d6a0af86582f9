"""Reduce what feeds a shader input to one product: a factor, times an image, times a vertex colour."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from bpy import types

from ....geometry.arrays import Array
from ....model.material import Map
from ... import compat
from ...images import ImageReader

_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
_WRAPS = {"REPEAT": "repeat", "EXTEND": "extend", "CLIP": "clip", "MIRROR": "mirror"}


@dataclass(frozen=True)
class Plug:
    """A socket, and the group nodes inside which it is seen."""

    socket: types.NodeSocket
    groups: tuple[types.Node, ...] = ()

    @property
    def node(self) -> Any:
        return self.socket.node

    def input(self, key: str | int) -> "Plug":
        """Another input of the same node, among those that its mode shows."""
        inputs = [socket for socket in self.node.inputs if socket.enabled]
        return Plug(inputs[key] if isinstance(key, int) else next(s for s in inputs if s.name == key), self.groups)

    def source(self) -> "Plug":
        """Through reroutes, muted nodes and groups: the output that feeds this input, or the input with its value."""
        plug = self
        while links := [link for link in plug.socket.links if link.is_valid and not link.is_muted]:
            output, node = links[0].from_socket, links[0].from_node
            if node.mute or node.type == "REROUTE":
                passed = [link.from_socket for link in node.internal_links if link.to_socket == output]
                if node.mute and not passed:
                    break
                plug = Plug((passed or node.inputs)[0], plug.groups)
            elif isinstance(node, types.ShaderNodeGroup) and (exits := _exits(node)):
                plug = Plug(_namesake(exits[0].inputs, output), (*plug.groups, node))
            elif node.type == "GROUP_INPUT" and plug.groups:
                plug = Plug(_namesake(plug.groups[-1].inputs, output), plug.groups[:-1])
            else:
                return Plug(output, plug.groups)
        return plug

    @property
    def kind(self) -> str:
        """The type of the node, for an output; empty for an input that holds its value."""
        return self.node.type if self.socket.is_output else ""


def _exits(group: types.ShaderNodeGroup) -> list[types.Node]:
    nodes = group.node_tree.nodes if group.node_tree else ()
    return [node for node in nodes if node.type == "GROUP_OUTPUT" and node.is_active_output]  # type: ignore[attr-defined]


def _namesake(sockets: compat.Items, other: types.NodeSocket) -> types.NodeSocket:
    return next(socket for socket in sockets if socket.identifier == other.identifier)


@dataclass(frozen=True)
class Product:
    factor: Array = field(default_factory=lambda: np.ones(3))
    map: Map | None = None
    layer: str | None = None
    cutoff: float | None = None
    """If set, the product is compared with this and becomes 0 or 1."""
    is_number: bool = False
    """It comes from a Math node or from a colour layer's alpha."""

    @property
    def constant(self) -> bool:
        return self.map is None and self.layer is None

    @property
    def scalar(self) -> float:
        return float(self.factor[0] if np.ptp(self.factor) == 0 else self.factor @ _LUMINANCE)


class Reducer:
    """Collects in `unknown` the nodes that it had to pass over."""

    def __init__(self, image_reader: ImageReader) -> None:
        self.image_reader = image_reader
        self.unknown: list[str] = []

    def product(self, plug: Plug) -> Product:
        source = plug.source()
        node, kind = source.node, source.kind
        if kind in {"", "RGB", "VALUE"}:
            return _held(source.socket)
        if kind == "TEX_IMAGE":
            return self._image(source) or _held(plug.socket)
        if kind == "VERTEX_COLOR":
            return Product(layer=node.layer_name, is_number=source.socket.name == "Alpha")
        if kind == "ATTRIBUTE" and node.attribute_type == "GEOMETRY" and source.socket.name in {"Color", "Alpha"}:
            return Product(layer=node.attribute_name, is_number=source.socket.name == "Alpha")
        found = None
        if kind in {"SEPARATE_COLOR", "SEPRGB"} and getattr(node, "mode", "RGB") == "RGB":
            found = self._channel(self.product(source.input(0)), list(node.outputs).index(source.socket))
        elif kind == "MATH":
            found = self._math(source)
        elif kind == "VECT_MATH" and node.operation == "MULTIPLY":
            found = _times(self.product(source.input(0)), self.product(source.input(1)))
        elif kind in {"MIX", "MIX_RGB"}:
            found = self._mix(source)
        return found or self.pass_over(source) or _held(plug.socket)

    def pass_over(self, source: Plug) -> Product | None:
        """Note a node that has no equivalent, and carry on with the first image behind it."""
        self.unknown.append(source.node.bl_label)
        waiting, seen = [source], set()
        for plug in waiting:
            if plug.kind == "TEX_IMAGE":
                return self._image(plug)
            if plug.kind and plug.node not in seen:
                seen.add(plug.node)
                waiting += [Plug(socket, plug.groups).source() for socket in plug.node.inputs if socket.enabled]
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
        if (*mapping.translation, *mapping.rotation, *mapping.scale) != (0, 0, 0, 0, 0, 0, 1, 1, 1):
            self.unknown.append("an image's own Texture Mapping")
        texture = Map(index, channel, wrap=_WRAPS[node.extension], nearest=node.interpolation == "Closest")
        texture = self._placed(texture, source.input("Vector").source())
        if grid := self.image_reader.grids.get(node.image):
            if texture.rotation and grid[0] != grid[1]:
                self.unknown.append("a turned UDIM image")
            (u, v), (width, height) = (np.divide(pair, grid).tolist() for pair in (texture.offset, texture.scale))
            texture = replace(texture, offset=(u, v), scale=(width, height), wrap="extend")
        return Product(map=texture)

    def _placed(self, texture: Map, source: Plug) -> Map:
        if source.kind == "MAPPING" and source.node.vector_type in {"POINT", "TEXTURE"}:
            offset, turn, scale = (self.product(source.input(name)) for name in ("Location", "Rotation", "Scale"))
            shift, angle, size = offset.factor[:2], float(turn.factor[2]), scale.factor[:2]
            inverse = source.node.vector_type == "TEXTURE"
            unusual = turn.factor[:2].any() or not source.input("Vector").source().kind
            if unusual or (inverse and (not size.all() or (angle and size[0] != size[1]))):
                self.unknown.append(source.node.bl_label)
            elif inverse:
                angle, size = -angle, 1 / size
                shift = Map(0, rotation=angle, scale=(size[0], size[1])).place(-shift)
            x, y, width, height = map(float, (*shift, *size))
            texture = replace(texture, offset=(x, y), rotation=angle, scale=(width, height))
            source = source.input("Vector").source()
        if source.kind == "UVMAP":
            return replace(texture, uv_map=source.node.uv_map)
        if source.kind == "ATTRIBUTE":
            return replace(texture, uv_map=source.node.attribute_name)
        if source.kind and not (source.kind == "TEX_COORD" and source.socket.name == "UV"):
            self.unknown.append(f"{source.node.bl_label} ({source.socket.name})")
        return texture

    @staticmethod
    def _channel(whole: Product, index: int) -> Product | None:
        if whole.layer is not None:
            return None
        texture = whole.map and (replace(whole.map, channel="rgb"[index]) if whole.map.channel == "rgb" else whole.map)
        return Product(np.full(3, whole.factor[index]), texture)

    def _math(self, source: Plug) -> Product | None:
        operation = source.node.operation
        if operation == "ROUND":
            return replace(self.product(source.input(0)), cutoff=0.5)
        if operation == "SUBTRACT":  # glTF's importer writes a cutoff as 1 - (alpha < cutoff)
            one, test = self.product(source.input(0)), source.input(1).source()
            if not (one.constant and one.scalar == 1 and test.kind == "MATH" and test.node.operation == "LESS_THAN"):
                return None
            source, operation = test, "GREATER_THAN"
        if operation not in {"MULTIPLY", "GREATER_THAN"}:
            return None
        a, b = self.product(source.input(0)), self.product(source.input(1))
        if operation == "MULTIPLY":
            return (product := _times(a, b)) and replace(product, is_number=product.is_number or product.layer is None)
        return replace(a, cutoff=b.scalar) if b.constant else None

    def _mix(self, source: Plug) -> Product | None:
        share = self.product(source.input(0))
        blend = source.node.blend_type if getattr(source.node, "data_type", "RGBA") == "RGBA" else "MIX"
        if not share.constant:
            return None
        amount = min(1.0, max(0.0, share.scalar))
        if amount == 0 or (amount == 1 and blend == "MIX"):
            return self.product(source.input(1 + int(amount)))
        a, b = self.product(source.input(1)), self.product(source.input(2))
        if blend == "MULTIPLY" and (amount == 1 or b.constant):
            return _times(a, replace(b, factor=1 + (b.factor - 1) * amount))
        if blend == "MIX" and a.constant and b.constant:
            return Product(a.factor + (b.factor - a.factor) * amount)
        return None


def _held(socket: types.NodeSocket) -> Product:
    value = np.array(getattr(socket, "default_value", 0.0), np.float64).ravel()
    return Product(np.resize(value[:3], 3))


def _times(a: Product, b: Product) -> Product | None:
    if (a.map and b.map) or (a.layer is not None and b.layer is not None) or a.cutoff or b.cutoff:
        return None
    layer, is_number = a.layer if b.layer is None else b.layer, any(p.is_number and not p.constant for p in (a, b))
    return Product(a.factor * b.factor, a.map or b.map, layer, is_number=is_number)
