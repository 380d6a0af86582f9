"""Take a material's mix of shaders apart, so that each of its qualities can be baked as light.

Every shader at the end of the mix gets an Emission node in its place. The mixing itself stays as the artist built it.
"""

from collections.abc import Iterator
from typing import Any, cast

import bpy
from bpy import types

from ...rollback import Rollback
from ..selection import node_trees
from .principled import SCALAR_INPUTS
from .shader_graph import DEFAULT_SPECULAR, Plug

_MIXERS = {"MIX_SHADER", "ADD_SHADER"}
_GLOWING = {"EMISSION", "BACKGROUND"}
_CLEAR = {"BSDF_TRANSPARENT", "HOLDOUT"}
_METALS = {"BSDF_GLOSSY", "BSDF_ANISOTROPIC", "BSDF_METALLIC"}
_GLASSES = {"BSDF_GLASS", "BSDF_REFRACTION"}
_HELD_BY_MAPS = {"BSDF_PRINCIPLED", "BSDF_DIFFUSE", *_GLOWING, *_CLEAR, *_METALS, *_GLASSES}
_PRINCIPLED_INPUTS = {"colour": "Base Color", "alpha": "Alpha", **SCALAR_INPUTS}
_DEFAULT_GREY = 0.8
"""Blender's default colour, for a shader that has no input for one."""
_SHARES = {"alpha", "cover", "lit"}
"""Beside the roles: "cover" is 1 for all but holes, and "lit" for all that light shades."""
_BY_VIEW = {"LAYER_WEIGHT", "FRESNEL", "SHADERTORGB", "CAMERA"}
_OUTPUTS_BY_VIEW = {"Backfacing", "Incoming", "Reflection", "Camera", "Window"}


def copy_groups(tree: types.ShaderNodeTree, rollback: Rollback) -> None:
    """Give a copied tree copies of its groups, so that they can be rewired."""
    for node in tree.nodes:
        if isinstance(node, types.ShaderNodeGroup) and node.node_tree:
            node.node_tree = rollback.temporary(bpy.data.node_groups, node.node_tree.copy())
            copy_groups(node.node_tree, rollback)


def nodes_by_view(tree: types.ShaderNodeTree) -> list[str]:
    """Those whose result changes with the camera or the light, which no texture can hold."""
    links = [link for group in node_trees(tree) for link in group.links]
    used = (link for link in links if link.from_node.type in _BY_VIEW or link.from_socket.name in _OUTPUTS_BY_VIEW)
    return list(dict.fromkeys(link.from_node.bl_label for link in used))


class ShaderParts:
    def __init__(self, surface: types.NodeSocket) -> None:
        """`surface` is the output's socket, in a tree that has its `copy_groups`."""
        self.shaders = list(dict.fromkeys(_collect_shaders(Plug(surface))))
        kinds = {shader.type for shader in self.shaders}
        self.unlit = kinds <= _GLOWING | _CLEAR
        self.has_glass = bool(kinds & _GLASSES)
        self.only_glass = self.has_glass and kinds <= _GLASSES
        self.flattened = sorted({shader.bl_label for shader in self.shaders if shader.type not in _HELD_BY_MAPS})
        """The kinds, such as hair or toon, of which only a matte colour is baked."""
        normals = [shader.inputs["Normal"] for shader in self.shaders if "Normal" in shader.inputs]
        self.has_normals = any(socket.is_linked for socket in normals)
        self._emissions: dict[types.Node, types.Node] = {}
        """The node that has taken each shader's place."""

    def constant(self, quality: str) -> tuple[float, ...] | None:
        """Its red, green and blue, if they are the same everywhere."""
        found = set()
        for shader in self.shaders:
            if shader.type in _CLEAR and quality not in _SHARES:
                continue
            colour, strength = _terms(shader, quality)
            if _is_linked(colour) or _is_linked(strength):
                return None
            value = _value(colour)
            channels = value[:3] if hasattr(value, "__len__") else (value, value, value)
            found.add(tuple(channel * _value(strength) for channel in channels))
        if not found:
            return 0.0, 0.0, 0.0
        return found.pop() if len(found) == 1 else None

    def show(self, quality: str) -> None:
        """Make the material glow with it."""
        for shader in self.shaders:
            tree = cast(types.NodeTree, shader.id_data)
            if shader not in self._emissions:
                self._emissions[shader] = _replace_by_emission(tree, shader)
            emission = self._emissions[shader]
            colour, strength = _terms(shader, quality)
            _feed(tree, emission.inputs[0], colour)
            _feed(tree, emission.inputs[1], strength)


def _is_linked(term: Any) -> bool:
    return getattr(term, "is_linked", False)


def _value(term: Any) -> Any:
    return getattr(term, "default_value", term)


def _replace_by_emission(tree: types.NodeTree, shader: types.Node) -> types.Node:
    emission = tree.nodes.new("ShaderNodeEmission")
    fed = [link.to_socket for link in shader.outputs[0].links]
    for socket in fed:
        tree.links.new(emission.outputs[0], socket)
    return emission


def _feed(tree: types.NodeTree, socket: Any, term: Any) -> None:
    """Give an input a number, or whatever another input has."""
    for link in socket.links:
        tree.links.remove(link)
    value = _value(term)
    if _is_linked(term):
        tree.links.new(term.links[0].from_socket, socket)
    elif socket.type == "RGBA" and not hasattr(value, "__len__"):
        socket.default_value = value, value, value, 1
    else:
        socket.default_value = value


def _collect_shaders(plug: Plug) -> Iterator[types.Node]:
    """Those at the ends of a mix. A colour that is plugged in as a shader glows, and so gets an Emission node."""
    source = plug.source()
    if source.kind in _MIXERS:
        for socket in source.node.inputs:
            if socket.type == "SHADER":
                yield from _collect_shaders(Plug(socket, source.groups))
    elif source.kind and source.socket.type == "SHADER":
        yield source.node
    elif source.kind:
        tree = plug.node.id_data
        emission = tree.nodes.new("ShaderNodeEmission")
        tree.links.new(plug.socket.links[0].from_socket, emission.inputs[0])
        tree.links.new(emission.outputs[0], plug.socket)
        yield emission


def _terms(shader: types.Node, quality: str) -> tuple[Any, Any]:
    """The colour and strength of the light that shows a shader's quality, each a socket or a number."""
    if quality == "emission" and shader.type in _GLOWING:
        return shader.inputs[0], shader.inputs[1]
    if quality == "emission" and shader.type == "BSDF_PRINCIPLED":
        return shader.inputs["Emission Color"], shader.inputs["Emission Strength"]
    return _quality_of(shader, quality), 1.0


def _quality_of(shader: types.Node, quality: str) -> Any:
    """A socket or a number."""
    kind = shader.type
    if kind in _CLEAR:
        return 0.0
    if kind in _GLOWING:
        return 1.0 if quality in {"alpha", "cover"} else 0.0
    if kind == "BSDF_PRINCIPLED":
        name = _PRINCIPLED_INPUTS.get(quality)
        return shader.inputs[name] if name else 1.0
    is_shiny = kind in _METALS | _GLASSES
    qualities = {
        "colour": next((socket for socket in shader.inputs if socket.type == "RGBA"), _DEFAULT_GREY),
        "emission": 0.0,
        "metallic": 1.0 if kind in _METALS else 0.0,
        "roughness": shader.inputs["Roughness"] if is_shiny else 1.0,
        "specular": DEFAULT_SPECULAR if is_shiny else 0.0,
    }
    return qualities.get(quality, 1.0)
