"""Read a Blender material as glTF-like factors and maps."""

from dataclasses import replace
from typing import Any

import numpy as np
from bpy import types

from ....core.errors import AvaportError, DamagedFileError
from ....geometry.arrays import Array
from ....model.components import storage
from ....model.material import TOON_ROLES, Map, Material
from ... import compat
from ...images import ImageReader
from ...properties import TOON_PROPERTY, KeptToon
from ..vrm_addon.mtoon import read_mtoon
from .shader_graph import DEFAULT_SPECULAR, Plug, Product, Reducer

SCALAR_INPUTS = {"metallic": "Metallic", "roughness": "Roughness", "specular": "Specular IOR Level"}
_NEARLY_WHITE = 0.999
OCCLUSION_GROUP = "glTF Material Output"
EXTRA_DEFAULTS: dict[str, tuple[float, ...]] = {
    "IOR": (1.5,),
    "Specular Tint": (1, 1, 1),
    "Diffuse Roughness": (0,),
    "Subsurface Weight": (0,),
    "Subsurface Radius": (1, 0.2, 0.1),
    "Subsurface Scale": (0.05,),
    "Anisotropic": (0,),
    "Anisotropic Rotation": (0,),
    "Transmission Weight": (0,),
    "Coat Weight": (0,),
    "Coat Roughness": (0.03,),
    "Coat IOR": (1.5,),
    "Coat Tint": (1, 1, 1),
    "Sheen Weight": (0,),
    "Sheen Roughness": (0.5,),
    "Sheen Tint": (1, 1, 1),
    "Thin Film Thickness": (0,),
    "Thin Film IOR": (1.33,),
}
BEYOND_BAKING = {
    "Volume",
    "Displacement",
    "a tinted Transparent BSDF",
    *(f"a map on {name}" for name in EXTRA_DEFAULTS),
}
"""What `read_material` may report as unknown that baking cannot carry either."""
_LOBES = {"Subsurface": "Subsurface Weight", "Coat": "Coat Weight", "Sheen": "Sheen Weight"}
"""By the first word of an input's name: the input without which it has no effect."""
_LEAST_WHITE = 0.99
"""A Transparent BSDF with a darker channel is tinted."""
_DEFAULT_CUTOFF = 0.5


def read_material(source: types.Material, image_reader: ImageReader) -> tuple[Material, list[str]]:
    """The material, and the nodes in it that have no equivalent."""
    if toon := read_mtoon(source, image_reader):
        return toon, []
    material = Material(source.name, culled=source.use_backface_culling)
    tree = compat.node_tree(source)
    output = tree and (tree.get_output_node("EEVEE") or tree.get_output_node("CYCLES"))
    if not output:
        return _with_viewport_look(material, source), []
    reader = _Reader(image_reader, material)
    reader.read_shader(Plug(output.inputs["Surface"]).source())
    reader.unknown += [name for name in ("Volume", "Displacement") if output.inputs[name].is_linked]
    for node in tree.nodes:
        if _takes_occlusion(node):
            _read_occlusion(reader, Plug(node.inputs["Occlusion"]))
    if source.get(TOON_PROPERTY) and reader.material.unlit:
        _read_toon(reader, source, tree)
    return reader.material, list(dict.fromkeys(reader.unknown))


def _with_viewport_look(material: Material, source: types.Material) -> Material:
    """For a material without nodes."""
    roughness = source.roughness
    specular = source.specular_intensity
    if source.metallic == 0 and specular == DEFAULT_SPECULAR:  # no shine was chosen, and Cycles shows none
        roughness = 1.0
        specular = 0.0
    colour = _triple(source.diffuse_color)
    return replace(material, colour=colour, metallic=source.metallic, roughness=roughness, specular=specular)


def _takes_occlusion(node: types.Node) -> bool:
    if not isinstance(node, types.ShaderNodeGroup) or not node.node_tree:
        return False
    return node.node_tree.name.startswith(OCCLUSION_GROUP) and "Occlusion" in node.inputs


def _read_occlusion(reader: "_Reader", plug: Plug) -> None:
    """glTF's strength is the factor of a mix from white to the map."""
    source = plug.source()
    if source.kind in {"MIX", "MIX_RGB"} and source.node.blend_type == "MIX":
        factor, first, second = source.inputs()[:3]
        is_plain = not factor.source().kind and not first.source().kind
        if is_plain and reader.product(first).scalar > _NEARLY_WHITE:
            reader.set(occlusion_strength=reader.product(factor).scalar)
            plug = second
    reader.use("occlusion", reader.product(plug).map)


def _read_toon(reader: "_Reader", source: types.Material, tree: types.NodeTree) -> None:
    try:
        kept = storage.from_text(str(source[TOON_PROPERTY]), KeptToon, TOON_PROPERTY)
    except DamagedFileError as error:
        raise AvaportError(f'The material "{source.name}" cannot be read: {error}. Remove that property.') from error
    reader.set(toon=kept.toon, emission=kept.emission, normal_strength=kept.normal_strength)
    for role in ("normal", "emission", *TOON_ROLES):
        if end := tree.nodes.get(f"{TOON_PROPERTY} {role}"):
            reader.use(role, reader.product(Plug(end.inputs[0])).map)


def _triple(values: "Array | types.bpy_prop_array[float]") -> tuple[float, float, float]:
    return float(values[0]), float(values[1]), float(values[2])


class _Reader(Reducer):
    """Fills `material` in, shader by shader."""

    def __init__(self, image_reader: ImageReader, material: Material) -> None:
        super().__init__(image_reader)
        self.material = material

    def set(self, **values: Any) -> None:
        self.material = replace(self.material, **values)

    def use(self, role: str, texture: Map | None) -> None:
        if texture:
            self.set(maps=self.material.maps | {role: texture})

    def read_shader(self, source: Plug) -> None:
        kind = source.kind
        if kind == "BSDF_PRINCIPLED":
            self._read_principled(source)
        elif kind == "BSDF_DIFFUSE":
            self._set_colour(self.product(source.input("Color")))
            self._read_normal(source.input("Normal").source())
            self.set(roughness=1.0, specular=0.0)
        elif kind == "BSDF_TRANSPARENT":
            self.set(alpha=0.0, alpha_mode="blend")
        elif kind in {"EMISSION", "BACKGROUND"}:
            self._set_colour(self._emission(source.input("Color"), source.input("Strength")))
            self.set(unlit=True)
        elif kind == "MIX_SHADER":
            self._read_mix(source)
        elif kind and source.socket.type != "SHADER":  # a colour plugged straight into the output shows unlit
            self._set_colour(self.product(Plug(source.socket.links[0].to_socket, source.groups)))
            self.set(unlit=True)
        elif kind:
            self._approximate(source)
        else:
            self.set(colour=(0.0, 0.0, 0.0), unlit=True)

    def _approximate(self, source: Plug) -> None:
        """Take a shader that feeds an unknown one, a Principled BSDF if possible; or else its image or colour."""
        inputs = source.inputs()
        shaders = [plug.source() for plug in inputs if plug.socket.type == "SHADER" and plug.source().kind]
        shaders.sort(key=lambda plug: plug.kind != "BSDF_PRINCIPLED")
        if shaders:
            self.unknown.append(source.node.bl_label)
            self.read_shader(shaders[0])
            return
        colour = self.pass_over(source)
        if not colour:
            colours = [plug for plug in inputs if plug.socket.type == "RGBA"]
            colour = self.product(colours[0]) if colours else Product()
        self._set_colour(colour)

    def _read_mix(self, source: Plug) -> None:
        factor = source.input(0)
        first = source.input(1).source()
        second = source.input(2).source()
        if factor.source().kind == "LIGHT_PATH":  # glTF's importer hides unlit surfaces from all but the camera
            self.read_shader(second if factor.source().socket.name == "Is Camera Ray" else first)
            return
        if first.kind == "BSDF_TRANSPARENT":
            self.read_shader(second)
            self._mix_with_transparent(first, self.product(factor))
            return
        amount = self.product(factor)
        if amount.constant and amount.scalar in {0, 1}:
            self.read_shader(second if amount.scalar else first)
        elif amount.constant and second.kind == "BSDF_TRANSPARENT":
            self.read_shader(first)
            self._mix_with_transparent(second, Product(1 - amount.factor))
        else:
            self._approximate(source)

    def _mix_with_transparent(self, transparent: Plug, alpha: Product) -> None:
        tint = self.product(transparent.input("Color"))
        if not tint.constant or tint.factor.min() < _LEAST_WHITE:
            self.unknown.append("a tinted Transparent BSDF")
        if self.material.alpha_mode != "opaque":
            self.unknown.append("Alpha mixed with a Transparent BSDF")
        self._set_alpha(alpha)

    def _read_principled(self, source: Plug) -> None:
        self._set_colour(self.product(source.input("Base Color")))
        self._set_alpha(self.product(source.input("Alpha")))
        self._read_normal(source.input("Normal").source())
        for role, name in SCALAR_INPUTS.items():
            product = self.product(source.input(name))
            self._note_layer_or_cutoff(product, name)
            self.set(**{role: product.scalar})
            self.use(role, product.map)
        emission = self._emission(source.input("Emission Color"), source.input("Emission Strength"))
        self._note_layer_or_cutoff(emission, "Emission")
        if emission.factor.any():
            self.set(emission=_triple(emission.factor))
            self.use("emission", emission.map)
        self._read_extras(source)

    def _read_extras(self, source: Plug) -> None:
        """The inputs that are carried only as constants, where they have an effect and are not at their default."""
        extras = {}
        for socket in source.node.inputs:
            if socket.name not in EXTRA_DEFAULTS or _is_switched_off(socket):
                continue
            product = self.product(Plug(socket, source.groups))
            default = EXTRA_DEFAULTS[socket.name]
            values = product.factor[: len(default)]
            if not product.constant:
                self.unknown.append(f"a map on {socket.name}")
            elif not np.allclose(values, default):
                extras[socket.name] = tuple(map(float, values))
        self.set(extras=extras)

    def _note_layer_or_cutoff(self, product: Product, name: str) -> None:
        """Only the colour and the alpha can have those."""
        if product.layer is not None or product.cutoff is not None:
            self.unknown.append(f"a vertex colour or threshold on {name}")

    def _emission(self, colour_input: Plug, strength_input: Plug) -> Product:
        strength = self.product(strength_input)
        if strength.constant and not strength.scalar:
            return strength
        colour = self.product(colour_input)
        if colour.map and strength.map:
            self.unknown.append("a map on Emission Strength")
        return replace(colour, factor=colour.factor * strength.scalar, map=colour.map or strength.map)

    def _set_colour(self, product: Product) -> None:
        has_colours = product.layer is not None or (product.map and product.map.channel == "rgb")
        if product.cutoff is not None or (product.is_number and has_colours):
            self.unknown.append("a number used as a colour")
        self.set(colour=_triple(product.factor), vertex_colour=product.layer)
        self.use("colour", product.map)

    def _set_alpha(self, product: Product) -> None:
        if product.constant and product.scalar >= 1:
            return
        if product.layer is not None and not product.is_number:
            self.unknown.append("a vertex colour used as alpha")
        mode = "blend" if product.cutoff is None else "mask"
        cutoff = _DEFAULT_CUTOFF if product.cutoff is None else product.cutoff
        self.set(alpha=product.scalar, vertex_alpha=product.layer, alpha_mode=mode, cutoff=cutoff)
        self.use("alpha", product.map)

    def _read_normal(self, source: Plug) -> None:
        if source.kind == "NORMAL_MAP" and source.node.space == "TANGENT":
            texture = self.product(source.input("Color")).map
            if texture:
                self.use("normal", texture)
                self.set(normal_strength=self.product(source.input("Strength")).scalar)
        elif source.kind:
            self.unknown.append(source.node.bl_label)
            if source.kind == "BUMP":
                self._read_normal(source.input("Normal").source())


def _is_switched_off(socket: types.NodeSocket) -> bool:
    """Whether an input of a Principled BSDF belongs to a lobe whose weight is 0."""
    weight_name = _LOBES.get(socket.name.split()[0])
    if not weight_name:
        return False
    weight: Any = socket.node.inputs[weight_name]
    return not weight.is_linked and not weight.default_value
