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
_DEFAULT_CUTOFF = 0.5
_LARGEST_QUEUE_OFFSET = 9
"""MToon's limit, either way."""


def read_mtoon(source: types.Material, image_reader: ImageReader) -> Material | None:
    """None unless the add-on shades it."""
    stored = extension_of(source).group("mtoon1")
    tree = compat.node_tree(source)
    if not tree or not stored.flag("enabled") or _OUTPUT_NODE not in tree.nodes:
        return None
    inputs = _inputs_of(_group_node(tree, "UV Animation"), _group_node(tree, "Normal"), tree.nodes[_OUTPUT_NODE])
    *stored_colour, stored_alpha = stored.group("pbr_metallic_roughness").numbers("base_color_factor", 1, 1, 1, 1)
    stored_normal_strength = stored.group("normal_texture").number("scale", 1)
    mode = _alpha_mode(inputs, stored)
    maps = {}
    for role in _TEXTURES:
        if texture := _read_map(tree, role, image_reader):
            maps[role] = texture
    if mode != "opaque" and "colour" in maps:
        maps["alpha"] = replace(maps["colour"], channel="a")
    return Material(
        source.name,
        colour=inputs.numbers("Lit Color", *stored_colour),
        alpha=1.0 if mode == "opaque" else inputs.number("Lit Color Alpha", stored_alpha),
        emission=_emission(inputs, stored),
        normal_strength=inputs.number("Normal Map Texture Scale", stored_normal_strength),
        alpha_mode=mode,
        cutoff=inputs.number("Alpha Cutoff", stored.number("alpha_cutoff", _DEFAULT_CUTOFF)),
        unlit=True,
        culled=source.use_backface_culling,
        maps=maps,
        toon=_toon(inputs, stored.group("extensions", "vrmc_materials_mtoon")),
    )


def _alpha_mode(inputs: Group, stored: Group) -> str:
    modes = ("opaque", "mask", "blend")
    if "Alpha Mode" in inputs:
        return inputs.choice("Alpha Mode", modes)
    return stored.choice("alpha_mode", modes)


def _emission(inputs: Group, stored: Group) -> tuple[float, float, float]:
    stored_colour = stored.numbers("emissive_factor", 0, 0, 0)
    stored_strength = stored.group("extensions", "khr_materials_emissive_strength").number("emissive_strength", 1)
    colour = inputs.numbers("Emissive Factor", *stored_colour)
    strength = inputs.number("Emissive Strength", stored_strength)
    return vector(np.array(colour) * strength)


def _toon(inputs: Group, stored: Group) -> Toon:
    def value(input_name: str, stored_name: str, default: Any) -> Any:
        if isinstance(default, tuple):
            return inputs.numbers(input_name, *stored.numbers(stored_name, *default))
        return inputs.number(input_name, stored.number(stored_name, default))

    factors = {}
    for field, (input_name, default) in _INPUTS.items():
        factors[field] = value(input_name, snake_case(TOON_FACTORS[field]), default)
    outlines: dict[float, Any] = dict(enumerate(OLD_OUTLINES))
    stored_shift_scale = stored.group("shading_shift_texture").number("scale", 1)
    queue_offset = round(value("Render Queue Offset Number", "render_queue_offset_number", 0))
    return Toon(
        shading_shift_scale=inputs.number("Shading Shift Texture Scale", stored_shift_scale),
        outline=outlines.get(value("Outline Width Mode", "outline_width_mode", 0), "none"),
        writes_depth=bool(value("Transparent With Z-Write", "transparent_with_z_write", 0)),
        queue_offset=min(_LARGEST_QUEUE_OFFSET, max(-_LARGEST_QUEUE_OFFSET, queue_offset)),
        **factors,
    )


def _group_node(tree: types.NodeTree, kind: str) -> types.Node | None:
    groups = (node for node in tree.nodes if isinstance(node, types.ShaderNodeGroup) and node.node_tree)
    return next((node for node in groups if node.node_tree.name.startswith(_GROUP_PREFIX + kind)), None)


def _inputs_of(*nodes: types.Node | None) -> Group:
    """Their values by name. Where two share a name, the later node's counts."""
    sockets = [socket for node in filter(None, nodes) for socket in node.inputs]
    return Group({socket.name: getattr(socket, "default_value", None) for socket in sockets})


def _read_map(tree: types.NodeTree, role: str, image_reader: ImageReader) -> Map | None:
    field, channel = _TEXTURES[role]
    stem = f"Mtoon1{field[0].upper()}{field[1:]}"
    node = _plugged_image(tree, role) or tree.nodes.get(f"{stem}.Image")
    if not isinstance(node, types.ShaderNodeTexImage) or not node.image:
        return None
    index = image_reader.index(node.image)
    if index is None:
        return None
    # The role says what an image holds, whichever colour space Blender was given.
    index = image_reader.add(replace(image_reader.images[index], srgb=role in COLOUR_ROLES))
    uv = _inputs_of(tree.nodes.get(f"{stem}.Uv"))
    texture = Map(index, channel, wrap=_wrap(uv), nearest=node.interpolation == "Closest")
    if role == "matcap":  # it is looked up by the normal, not by UVs
        return texture
    offset = uv.number("UV Offset X"), uv.number("UV Offset Y")
    scale = uv.number("UV Scale X", 1), uv.number("UV Scale Y", 1)
    return flipped(replace(texture, offset=offset, scale=scale), to_gltf=False)


def _plugged_image(tree: types.NodeTree, role: str) -> types.Node | None:
    socket = tree.nodes[_OUTPUT_NODE].inputs.get(_IMAGE_INPUTS.get(role, ""))
    if not socket:
        return None
    source = Plug(socket).source()
    return source.node if source.kind == "TEX_IMAGE" else None


def _wrap(uv: Group) -> str:
    """One for both axes. Where they differ, the one that repeats more wins."""
    codes = {uv.number(name, WRAP_CODES["repeat"]) for name in ("Wrap S", "Wrap T")}
    return next((name for name in ("repeat", "mirror", "extend") if WRAP_CODES[name] in codes), "repeat")
