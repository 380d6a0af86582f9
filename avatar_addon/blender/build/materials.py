"""Build a material's nodes, in the patterns that Blender's own glTF and FBX exporters recognise."""

from dataclasses import replace
from typing import Any, TypeAlias

import bpy
from bpy import types

from ...core.report import words
from ...model.components import storage
from ...model.material import Map, Material
from .. import compat
from ..properties import TOON_PROPERTY, KeptToon
from ..read.materials.principled import EXTRA_DEFAULTS, OCCLUSION_GROUP, SCALAR_INPUTS

_COLUMN, _ROW = 300, 300
_Input: TypeAlias = "types.NodeSocket | float | tuple[float, ...]"
"""An output socket, or a plain value where no node is needed."""


def build_material(block: types.Material, material: Material, images: list[types.Image]) -> None:
    """`block` is a new Blender material, and `images` are the avatar's."""
    block.use_backface_culling = material.culled
    block.diffuse_color = (*material.colour, material.alpha)
    block.metallic, block.roughness = material.metallic, material.roughness
    nodes = _Nodes(compat.node_tree(block, create=True), material, images)
    colour, alpha = nodes.colour("colour", material.colour, material.vertex_colour), nodes.alpha()
    surface = nodes.unlit(colour, alpha) if material.unlit else nodes.principled(colour, alpha)
    output = nodes.add("OutputMaterial", {"Surface": surface}).node
    if "occlusion" in material.maps:
        nodes.add("Group", {0: nodes.texture("occlusion")}, node_tree=_occlusion_group())
    _arrange([output, *_keep_toon(block, material, nodes)])


def _keep_toon(block: types.Material, material: Material, nodes: "_Nodes") -> list[types.Node]:
    """Blender shows it flat. What that does not use is kept beside the shader."""
    if not material.toon:
        return []
    block[TOON_PROPERTY] = storage.to_text(KeptToon(material.toon, material.emission, material.normal_strength))
    roles = (role for role in material.maps if role not in {"colour", "alpha"})
    ends = {role: nodes.tree.nodes.new("NodeReroute") for role in roles}
    for role, end in ends.items():
        end.name, end.label = f"{TOON_PROPERTY} {role}", words(role)
        nodes.tree.links.new(nodes.texture(role), end.inputs[0])
    return list(ends.values())


class _Nodes:
    def __init__(self, tree: types.ShaderNodeTree, material: Material, images: list[types.Image]) -> None:
        tree.nodes.clear()
        self.tree, self.material, self.images = tree, material, images
        self._textures: dict[Map, types.NodeSocket] = {}

    def add(self, kind: str, inputs: dict[Any, Any] | None = None, **properties: Any) -> Any:
        node = self.tree.nodes.new("ShaderNode" + kind)
        for name, value in properties.items():
            setattr(node, name, value)
        shown = [socket for socket in node.inputs if socket.enabled]
        for key, value in (inputs or {}).items():
            socket = shown[key] if isinstance(key, int) else node.inputs[key]
            if isinstance(value, types.NodeSocket):
                self.tree.links.new(value, socket)
            elif value is not None:
                socket.default_value = (*value, 1.0) if socket.type == "RGBA" else value
        return next((socket for socket in node.outputs if socket.enabled), node.inputs[0] if node.inputs else None)

    def texture(self, role: str) -> types.NodeSocket | None:
        texture = self.material.maps.get(role)
        if not texture:
            return None
        whole = replace(texture, channel="rgb")
        if whole not in self._textures:
            self._textures[whole] = self._image(whole)
        colour = self._textures[whole]
        if texture.channel in {"rgb", "a"}:
            return colour.node.outputs[texture.channel == "a"]
        split = next((link.to_node for link in colour.links if link.to_node.type == "SEPARATE_COLOR"), None)
        return (split or self.add("SeparateColor", {0: colour}).node).outputs["rgb".index(texture.channel)]

    def _image(self, texture: Map) -> types.NodeSocket:
        placed = (texture.offset, texture.rotation, texture.scale) != ((0, 0), 0, (1, 1))
        uvs = self.add("UVMap", uv_map=texture.uv_map) if placed or texture.uv_map else None
        if placed:
            uvs = self.add(
                "Mapping", {0: uvs, 1: (*texture.offset, 0), 2: (0, 0, texture.rotation), 3: (*texture.scale, 1)}
            )
        sampling = {"extension": texture.wrap.upper(), "interpolation": "Closest" if texture.nearest else "Linear"}
        return self.add("TexImage", {0: uvs}, image=self.images[texture.image], **sampling)

    def colour(self, role: str, factor: tuple[float, ...], layer: str | None = None) -> _Input:
        terms = [self.texture(role), None if layer is None else self.add("VertexColor", layer_name=layer)]
        terms = [*filter(None, terms), *([factor] if factor != (1, 1, 1) or not any(terms) else [])]
        while len(terms) > 1:
            terms[:2] = [self.add("Mix", {0: 1.0, 1: terms[0], 2: terms[1]}, data_type="RGBA", blend_type="MULTIPLY")]
        return terms[0]

    def scalar(self, role: str, layer: str | None = None) -> _Input:
        factor = getattr(self.material, role)
        terms = [
            self.texture(role),
            None if layer is None else self.add("VertexColor", layer_name=layer).node.outputs[1],
        ]
        terms = [*filter(None, terms), *([factor] if factor != 1 or not any(terms) else [])]
        while len(terms) > 1:
            terms[:2] = [self.add("Math", {0: terms[0], 1: terms[1]}, operation="MULTIPLY")]
        return terms[0]

    def alpha(self) -> "_Input | None":
        if self.material.alpha_mode == "opaque":
            return None
        alpha = self.scalar("alpha", self.material.vertex_alpha)
        if self.material.alpha_mode == "mask":
            below = self.add("Math", {0: alpha, 1: self.material.cutoff}, operation="LESS_THAN")
            return self.add("Math", {0: 1.0, 1: below}, operation="SUBTRACT")
        return alpha

    def unlit(self, colour: _Input, alpha: "_Input | None") -> types.NodeSocket:
        glow = self.add("Emission", {0: colour})
        seen = self.add("MixShader", {0: self.add("LightPath"), 1: self.add("BsdfTransparent"), 2: glow})
        return seen if alpha is None else self.add("MixShader", {0: alpha, 1: self.add("BsdfTransparent"), 2: seen})

    def principled(self, colour: _Input, alpha: "_Input | None") -> types.NodeSocket:
        material = self.material
        inputs = {"Base Color": colour, "Alpha": alpha} | {
            name: self.scalar(role) for role, name in SCALAR_INPUTS.items()
        }
        if any(material.emission):
            strength = max(1.0, *material.emission)
            inputs["Emission Color"] = self.colour("emission", tuple(part / strength for part in material.emission))
            inputs["Emission Strength"] = strength
        if "normal" in material.maps:
            bumps = {"Strength": material.normal_strength, "Color": self.texture("normal")}
            inputs["Normal"] = self.add("NormalMap", bumps, uv_map=material.maps["normal"].uv_map)
        shader = self.add("BsdfPrincipled", inputs)
        for name, value in material.extras.items():
            if name in shader.node.inputs and len(value) == len(EXTRA_DEFAULTS.get(name, ())):
                socket = shader.node.inputs[name]
                socket.default_value = (
                    value[0] if len(value) == 1 else (*value, 1.0) if socket.type == "RGBA" else value
                )
        return shader


def _occlusion_group() -> types.NodeTree:
    """Blender does not shade with an occlusion map; its glTF exporter looks for one on a group of this name."""
    group = bpy.data.node_groups.get(OCCLUSION_GROUP)
    if not group or "Occlusion" not in group.interface.items_tree:
        group = bpy.data.node_groups.new(OCCLUSION_GROUP, "ShaderNodeTree")
        group.interface.new_socket("Occlusion", socket_type="NodeSocketFloat")
    return group


def _arrange(ends: list[types.Node]) -> None:
    column, depth = ends, 0
    while column:
        for row, node in enumerate(column):
            node.location, node.select = (-depth * _COLUMN, -row * _ROW), False
        column = list(
            dict.fromkeys(link.from_node for node in column for socket in node.inputs for link in socket.links)
        )
        depth += 1
