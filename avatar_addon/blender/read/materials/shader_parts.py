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
from .shader_graph import Plug

_MIXERS = {"MIX_SHADER", "ADD_SHADER"}
_GLOWING, _CLEAR = {"EMISSION", "BACKGROUND"}, {"BSDF_TRANSPARENT", "HOLDOUT"}
_METALS, _GLASSES = {"BSDF_GLOSSY", "BSDF_ANISOTROPIC", "BSDF_METALLIC"}, {"BSDF_GLASS", "BSDF_REFRACTION"}
_SHARES = {"alpha", "cover", "lit"}
"""Beside the roles: "cover" is 1 for all but holes, and "lit" for all that light shades."""
_BY_VIEW = {"LAYER_WEIGHT", "FRESNEL", "SHADERTORGB", "CAMERA"}
_OUTPUTS_BY_VIEW = {"Backfacing", "Incoming", "Reflection", "Camera", "Window"}


def copy_groups(tree: types.ShaderNodeTree, rollback: Rollback) -> None:
    """Give a copied tree copies of its groups, so that they can be rewired."""
    for node in (node for node in tree.nodes if isinstance(node, types.ShaderNodeGroup) and node.node_tree):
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
        self.shaders = list(dict.fromkeys(_shaders(Plug(surface))))
        kinds = {shader.type for shader in self.shaders}
        self.unlit, self.has_glass = kinds <= _GLOWING | _CLEAR, bool(kinds & _GLASSES)
        self.only_glass = self.has_glass and kinds <= _GLASSES
        self.has_normals = any(
            shader.inputs["Normal"].is_linked for shader in self.shaders if "Normal" in shader.inputs
        )
        self._lamps: dict[types.Node, types.Node] = {}

    def constant(self, quality: str) -> tuple[float, ...] | None:
        """Its red, green and blue, if they are the same everywhere."""
        found = set()
        for shader in (shader for shader in self.shaders if shader.type not in _CLEAR or quality in _SHARES):
            terms = _terms(shader, quality)
            if any(getattr(term, "is_linked", False) for term in terms):
                return None
            colour, strength = (getattr(term, "default_value", term) for term in terms)
            found.add(tuple(part * strength for part in (colour[:3] if hasattr(colour, "__len__") else [colour] * 3)))
        return found.pop() if len(found) == 1 else None if found else (0.0, 0.0, 0.0)

    def show(self, quality: str) -> None:
        """Make the material glow with it."""
        for shader in self.shaders:
            tree = cast(types.NodeTree, shader.id_data)
            if shader not in self._lamps:
                self._lamps[shader] = tree.nodes.new("ShaderNodeEmission")
                for socket in [link.to_socket for link in shader.outputs[0].links]:
                    tree.links.new(self._lamps[shader].outputs[0], socket)
            for socket, term in zip(self._lamps[shader].inputs, _terms(shader, quality), strict=False):
                for link in socket.links:
                    tree.links.remove(link)
                value = getattr(term, "default_value", term)
                if getattr(term, "is_linked", False):
                    tree.links.new(term.links[0].from_socket, socket)
                elif socket.type == "RGBA" and not hasattr(value, "__len__"):
                    socket.default_value = value, value, value, 1  # type: ignore[attr-defined]
                else:
                    socket.default_value = value  # type: ignore[attr-defined]


def _shaders(plug: Plug) -> Iterator[types.Node]:
    source = plug.source()
    if source.kind in _MIXERS:
        for socket in (socket for socket in source.node.inputs if socket.type == "SHADER"):
            yield from _shaders(Plug(socket, source.groups))
    elif source.kind and source.socket.type == "SHADER":
        yield source.node
    elif source.kind:  # a colour that is plugged in as a shader glows
        tree = plug.node.id_data
        glow = tree.nodes.new("ShaderNodeEmission")
        tree.links.new(plug.socket.links[0].from_socket, glow.inputs[0])
        tree.links.new(glow.outputs[0], plug.socket)
        yield glow


def _terms(shader: types.Node, quality: str) -> tuple[Any, Any]:
    """A colour and a strength, each a socket or a number."""
    inputs, kind = shader.inputs, shader.type
    if kind in _CLEAR:
        return 0.0, 1.0
    if kind in _GLOWING:
        return (inputs[0], inputs[1]) if quality == "emission" else (float(quality in {"alpha", "cover"}), 1.0)
    if kind == "BSDF_PRINCIPLED" and quality == "emission":
        return inputs["Emission Color"], inputs["Emission Strength"]
    if kind == "BSDF_PRINCIPLED":
        name = {"colour": "Base Color", "alpha": "Alpha", **SCALAR_INPUTS}.get(quality)
        return inputs[name] if name else 1.0, 1.0
    shiny = kind in _METALS | _GLASSES
    qualities = {
        "colour": next((socket for socket in inputs if socket.type == "RGBA"), 0.8),
        "emission": 0.0,
        "metallic": float(kind in _METALS),
        "roughness": inputs["Roughness"] if shiny else 1.0,
        "specular": 0.5 * shiny,
    }
    return qualities.get(quality, 1.0), 1.0
