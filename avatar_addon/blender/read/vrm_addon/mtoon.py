"""The add-on's MToon materials. Its newer releases keep a value in a node's input, and older ones in a property."""

from dataclasses import replace
from typing import Any

import numpy as np
from bpy import types

from ....formats.gltf.material_terms import WRAP_CODES, flipped
from ....formats.vrm.terms import OLD_OUTLINES, TOON_FACTORS, TOON_TEXTURES
from ....model.components.component import vector
from ....model.material import COLOUR_ROLES, Map, Material, Toon
from ... import compat
from ...images import ImageReader
from ..materials.shader_graph import Plug
from .groups import Group, extension_of, snake_case

_OUTPUT_NODE = "Mtoon1Material.Mtoon1Output"
_GROUP_PREFIX = "VRM Add-on MToon 1.0 "
_INPUTS: dict[str, tuple[str, Any]] = {
    "shade": ("Shade Color", (1, 1, 1)),
    "shading_shift": ("Shading Shift", -0.2),
    "toony": ("Shading Toony", 0.9),
    "gi_equalisation": ("GI Equalization Factor", 0.9),
    "matcap": ("MatCap Factor", (1, 1, 1)),
    "rim": ("Parametric Rim Color", (0, 0, 0)),
    "rim_power": ("Parametric Rim Fresnel Power", 1.0),
    "rim_lift": ("Parametric Rim Lift", 1.0),
    "rim_lighting": ("Rim LightingMix", 0.0),
    "outline_width": ("Outline Width", 0.0),
    "outline_colour": ("Outline Color", (0, 0, 0)),
    "outline_lighting": ("Outline LightingMix", 1.0),
    "scroll_u": ("Translate X", 0.0),
    "scroll_v": ("Translate Y", 0.0),
    "spin": ("Rotation", 0.0),
}
"""By the field of `Toon`: the input, and the add-on's default."""
_TEXTURES = {
    "colour": ("baseColorTexture", "rgb"),
    "normal": ("normalTexture", "rgb"),
    "emission": ("emissiveTexture", "rgb"),
} | TOON_TEXTURES
_IMAGE_INPUTS = {
    "colour": "Lit Color Texture Color",
    "shade": "Shade Color Texture",
    "emission": "Emissive Texture",
    "shading_shift": "Shading Shift Texture",
    "rim": "Rim Color Texture",
    "matcap": "MatCap Texture",
}
"""Where artists plug in image nodes of their own."""


def read_mtoon(source: types.Material, image_reader: ImageReader) -> Material | None:
    """None unless the add-on shades it."""
    stored, tree = extension_of(source).group("mtoon1"), compat.node_tree(source)
    if not tree or not stored.flag("enabled") or _OUTPUT_NODE not in tree.nodes:
        return None
    inputs = _inputs_of(_group_node(tree, "UV Animation"), _group_node(tree, "Normal"), tree.nodes[_OUTPUT_NODE])
    base, glow = stored.group("pbr_metallic_roughness"), stored.group("extensions", "khr_materials_emissive_strength")
    *colour, alpha = base.numbers("base_color_factor", 1, 1, 1, 1)
    owner, field = (inputs, "Alpha Mode") if "Alpha Mode" in inputs else (stored, "alpha_mode")
    mode = owner.choice(field, ("opaque", "mask", "blend"))
    emission = np.array(inputs.numbers("Emissive Factor", *stored.numbers("emissive_factor", 0, 0, 0)))
    maps = {role: texture for role in _TEXTURES if (texture := _map(tree, role, image_reader))}
    if mode != "opaque" and "colour" in maps:
        maps["alpha"] = replace(maps["colour"], channel="a")
    return Material(
        source.name,
        inputs.numbers("Lit Color", *colour),
        1.0 if mode == "opaque" else inputs.number("Lit Color Alpha", alpha),
        emission=vector(emission * inputs.number("Emissive Strength", glow.number("emissive_strength", 1))),
        normal_strength=inputs.number("Normal Map Texture Scale", stored.group("normal_texture").number("scale", 1)),
        alpha_mode=mode,
        cutoff=inputs.number("Alpha Cutoff", stored.number("alpha_cutoff", 0.5)),
        unlit=True,
        culled=source.use_backface_culling,
        maps=maps,
        toon=_toon(inputs, stored.group("extensions", "vrmc_materials_mtoon")),
    )


def _toon(inputs: Group, stored: Group) -> Toon:
    def value(name: str, field: str, usual: Any) -> Any:
        if isinstance(usual, tuple):
            return inputs.numbers(name, *stored.numbers(field, *usual))
        return inputs.number(name, stored.number(field, usual))

    outlines: dict[float, Any] = dict(enumerate(OLD_OUTLINES))
    shift_scale = stored.group("shading_shift_texture").number("scale", 1)
    return Toon(
        shading_shift_scale=inputs.number("Shading Shift Texture Scale", shift_scale),
        outline=outlines.get(value("Outline Width Mode", "outline_width_mode", 0), "none"),
        writes_depth=bool(value("Transparent With Z-Write", "transparent_with_z_write", 0)),
        queue_offset=min(9, max(-9, round(value("Render Queue Offset Number", "render_queue_offset_number", 0)))),
        **{ours: value(name, snake_case(TOON_FACTORS[ours]), usual) for ours, (name, usual) in _INPUTS.items()},
    )


def _group_node(tree: types.NodeTree, kind: str) -> types.Node | None:
    groups = (node for node in tree.nodes if isinstance(node, types.ShaderNodeGroup) and node.node_tree)
    return next((node for node in groups if node.node_tree.name.startswith(_GROUP_PREFIX + kind)), None)


def _inputs_of(*nodes: types.Node | None) -> Group:
    sockets = (socket for node in nodes if node for socket in node.inputs)
    return Group({socket.name: getattr(socket, "default_value", None) for socket in sockets})


def _map(tree: types.NodeTree, role: str, image_reader: ImageReader) -> Map | None:
    field, channel = _TEXTURES[role]
    stem = f"Mtoon1{field[0].upper()}{field[1:]}"
    node: Any = tree.nodes.get(f"{stem}.Image")
    socket = tree.nodes[_OUTPUT_NODE].inputs.get(_IMAGE_INPUTS.get(role, ""))
    if socket and (plugged := Plug(socket).source()).kind == "TEX_IMAGE":
        node = plugged.node
    if not isinstance(node, types.ShaderNodeTexImage) or not node.image:
        return None
    if (index := image_reader.index(node.image)) is None:
        return None
    # The role says what an image holds, whichever colour space Blender was given.
    index = image_reader.add(replace(image_reader.images[index], srgb=role in COLOUR_ROLES))
    uv = _inputs_of(tree.nodes.get(f"{stem}.Uv"))
    codes = {uv.number(name, WRAP_CODES["repeat"]) for name in ("Wrap S", "Wrap T")}
    wrap = next((name for name in ("repeat", "mirror", "extend") if WRAP_CODES[name] in codes), "repeat")
    texture = Map(index, channel, wrap=wrap, nearest=node.interpolation == "Closest")
    if role == "matcap":
        return texture
    offset = uv.number("UV Offset X"), uv.number("UV Offset Y")
    scale = uv.number("UV Scale X", 1), uv.number("UV Scale Y", 1)
    return flipped(replace(texture, offset=offset, scale=scale), to_gltf=False)
