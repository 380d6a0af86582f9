"""Build a material's nodes, in the patterns that Blender's own glTF and FBX exporters recognise."""

from dataclasses import replace
from functools import reduce
from typing import Any, TypeAlias

import bpy
from bpy import types

from ...core.report import words
from ...model.components import storage
from ...model.material import Map, Material
from .. import compat
from ..properties import TOON_PROPERTY, KeptToon
from ..read.materials.principled import EXTRA_DEFAULTS, OCCLUSION_GROUP, SCALAR_INPUTS

_NODE_SPACING = 300
"""Between columns and between rows, in the node editor's units."""
_WHITE = (1, 1, 1)
_Input: TypeAlias = "types.NodeSocket | float | tuple[float, ...]"
"""An output socket, or a plain value where no node is needed."""


def build_material(block: types.Material, material: Material, images: list[types.Image]) -> None:
    """`block` is a new Blender material, and `images` are the avatar's."""
    block.use_backface_culling = material.culled
    block.diffuse_color = (*material.colour, material.alpha)
    block.metallic = material.metallic
    block.roughness = material.roughness
    nodes = _Nodes(compat.node_tree(block, create=True), material, images)
    colour = nodes.colour("colour", material.colour, material.vertex_colour)
    alpha = nodes.alpha()
    surface = nodes.unlit(colour, alpha) if material.unlit else nodes.principled(colour, alpha)
    output = nodes.add("OutputMaterial", {"Surface": surface}).node
    if "occlusion" in material.maps:
        nodes.add("Group", {0: nodes.occlusion()}, node_tree=_occlusion_group())
    toon_ends = _keep_toon(block, material, nodes)
    _arrange([output, *toon_ends])


def _keep_toon(block: types.Material, material: Material, nodes: "_Nodes") -> list[types.Node]:
    """Blender shows a toon material flat. Its other maps lead into reroute nodes, which are returned."""
    if not material.toon:
        return []
    block[TOON_PROPERTY] = storage.to_text(KeptToon(material.toon, material.emission, material.normal_strength))
    roles = [role for role in material.maps if role not in {"colour", "alpha"}]
    ends = {role: nodes.tree.nodes.new("NodeReroute") for role in roles}
    for role, end in ends.items():
        end.name = f"{TOON_PROPERTY} {role}"
        end.label = words(role)
        nodes.tree.links.new(nodes.texture(role), end.inputs[0])
    return list(ends.values())


class _Nodes:
    """Adds the nodes for each part of a material, and returns the socket that gives it."""

    def __init__(self, tree: types.ShaderNodeTree, material: Material, images: list[types.Image]) -> None:
        tree.nodes.clear()
        self.tree = tree
        self.material = material
        self.images = images
        self._image_colours: dict[Map, types.NodeSocket] = {}
        """Maps that differ only in their channel share an image node."""

    def add(self, kind: str, inputs: dict[Any, Any] | None = None, **properties: Any) -> Any:
        """Add a node, and return its first output; or its first input, if it has no output.

        An input is given by its name, or by its index among those that the node's mode shows. None leaves it alone.
        """
        node = self.tree.nodes.new("ShaderNode" + kind)
        for name, value in properties.items():
            setattr(node, name, value)
        shown = [socket for socket in node.inputs if socket.enabled]
        for key, value in (inputs or {}).items():
            socket = shown[key] if isinstance(key, int) else node.inputs[key]
            if isinstance(value, types.NodeSocket):
                self.tree.links.new(value, socket)
            elif value is not None:
                _set_value(socket, value)
        for socket in node.outputs:
            if socket.enabled:
                return socket
        return node.inputs[0] if node.inputs else None

    def texture(self, role: str) -> types.NodeSocket | None:
        texture = self.material.maps.get(role)
        if not texture:
            return None
        whole = replace(texture, channel="rgb")
        if whole not in self._image_colours:
            self._image_colours[whole] = self._image(whole)
        colour = self._image_colours[whole]
        if texture.channel == "rgb":
            return colour
        if texture.channel == "a":
            return colour.node.outputs["Alpha"]
        return self._separator(colour).outputs["rgb".index(texture.channel)]

    def _separator(self, colour: types.NodeSocket) -> types.Node:
        for link in colour.links:
            if link.to_node.type == "SEPARATE_COLOR":
                return link.to_node
        return self.add("SeparateColor", {0: colour}).node

    def _image(self, texture: Map) -> types.NodeSocket:
        is_transformed = texture.offset != (0, 0) or texture.rotation != 0 or texture.scale != (1, 1)
        uvs = None
        if is_transformed or texture.uv_map:
            uvs = self.add("UVMap", uv_map=texture.uv_map)
        if is_transformed:
            location = (*texture.offset, 0)
            rotation = (0, 0, texture.rotation)
            scale = (*texture.scale, 1)
            uvs = self.add("Mapping", {0: uvs, 1: location, 2: rotation, 3: scale})
        return self.add(
            "TexImage",
            {0: uvs},
            image=self.images[texture.image],
            extension=texture.wrap.upper(),
            interpolation="Closest" if texture.nearest else "Linear",
        )

    def colour(self, role: str, factor: tuple[float, ...], layer: str | None = None) -> _Input:
        """The role's map, times a layer of vertex colours, times the factor."""
        terms: list[_Input] = []
        if texture := self.texture(role):
            terms.append(texture)
        if layer is not None:
            terms.append(self.add("VertexColor", layer_name=layer))
        if factor != _WHITE or not terms:
            terms.append(factor)
        return reduce(self._multiply_colours, terms)

    def scalar(self, role: str, layer: str | None = None) -> _Input:
        """The role's map, times the alpha of a layer of vertex colours, times the role's factor."""
        factor = getattr(self.material, role)
        terms: list[_Input] = []
        if texture := self.texture(role):
            terms.append(texture)
        if layer is not None:
            terms.append(self.add("VertexColor", layer_name=layer).node.outputs["Alpha"])
        if factor != 1 or not terms:
            terms.append(factor)
        return reduce(self._multiply_numbers, terms)

    def _multiply_colours(self, first: _Input, second: _Input) -> _Input:
        return self.add("Mix", {0: 1.0, 1: first, 2: second}, data_type="RGBA", blend_type="MULTIPLY")

    def _multiply_numbers(self, first: _Input, second: _Input) -> _Input:
        return self.add("Math", {0: first, 1: second}, operation="MULTIPLY")

    def occlusion(self) -> types.NodeSocket | None:
        """Its strength mixes the map with white."""
        texture = self.texture("occlusion")
        strength = self.material.occlusion_strength
        if strength == 1:
            return texture
        return self.add("Mix", {0: strength, 1: _WHITE, 2: texture}, data_type="RGBA", blend_type="MIX")

    def alpha(self) -> "_Input | None":
        if self.material.alpha_mode == "opaque":
            return None
        alpha = self.scalar("alpha", self.material.vertex_alpha)
        if self.material.alpha_mode == "mask":
            below = self.add("Math", {0: alpha, 1: self.material.cutoff}, operation="LESS_THAN")
            return self.add("Math", {0: 1.0, 1: below}, operation="SUBTRACT")
        return alpha

    def unlit(self, colour: _Input, alpha: "_Input | None") -> types.NodeSocket:
        """An emission that only the camera sees, so that it lights nothing."""
        emission = self.add("Emission", {0: colour})
        is_camera_ray = self.add("LightPath")
        seen = self._over_transparent(emission, is_camera_ray)
        return seen if alpha is None else self._over_transparent(seen, alpha)

    def _over_transparent(self, shader: types.NodeSocket, opacity: _Input) -> types.NodeSocket:
        transparent = self.add("BsdfTransparent")
        return self.add("MixShader", {0: opacity, 1: transparent, 2: shader})

    def principled(self, colour: _Input, alpha: "_Input | None") -> types.NodeSocket:
        material = self.material
        inputs = {"Base Color": colour, "Alpha": alpha}
        for role, name in SCALAR_INPUTS.items():
            inputs[name] = self.scalar(role)
        if any(material.emission):
            strength = max(1.0, *material.emission)
            inputs["Emission Color"] = self.colour("emission", tuple(part / strength for part in material.emission))
            inputs["Emission Strength"] = strength
        if "normal" in material.maps:
            normal_inputs = {"Strength": material.normal_strength, "Color": self.texture("normal")}
            inputs["Normal"] = self.add("NormalMap", normal_inputs, uv_map=material.maps["normal"].uv_map)
        shader = self.add("BsdfPrincipled", inputs)
        _set_extras(shader.node, material)
        return shader


def _set_value(socket: Any, value: Any) -> None:
    """A colour is given without its alpha."""
    socket.default_value = (*value, 1.0) if socket.type == "RGBA" else value


def _set_extras(shader: types.Node, material: Material) -> None:
    """Those that this Blender's Principled BSDF has, and that are of the right length."""
    for name, value in material.extras.items():
        if name in shader.inputs and len(value) == len(EXTRA_DEFAULTS.get(name, ())):
            socket: Any = shader.inputs[name]
            if len(value) == 1:
                socket.default_value = value[0]
            else:
                _set_value(socket, value)


def _occlusion_group() -> types.NodeTree:
    """Blender does not shade with an occlusion map; its glTF exporter looks for one on a group of this name."""
    group = bpy.data.node_groups.get(OCCLUSION_GROUP)
    if not group or "Occlusion" not in group.interface.items_tree:
        group = bpy.data.node_groups.new(OCCLUSION_GROUP, "ShaderNodeTree")
        group.interface.new_socket("Occlusion", socket_type="NodeSocketFloat")
    return group


def _arrange(ends: list[types.Node]) -> None:
    """Lay the nodes out in columns, each to the left of all that it feeds."""
    column = ends
    depth = 0
    while column:
        for row, node in enumerate(column):
            node.location = -depth * _NODE_SPACING, -row * _NODE_SPACING
            node.select = False
        inputs = [socket for node in column for socket in node.inputs]
        feeding = [link.from_node for socket in inputs for link in socket.links]
        column = list(dict.fromkeys(feeding))
        depth += 1
