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
from .shader_graph import Plug, Product, Reducer

SCALAR_INPUTS = {"metallic": "Metallic", "roughness": "Roughness", "specular": "Specular IOR Level"}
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
_LOBES = {"Subsurface": "Subsurface Weight", "Coat": "Coat Weight", "Sheen": "Sheen Weight"}


def read_material(source: types.Material, image_reader: ImageReader) -> tuple[Material, list[str]]:
    """The material, and the nodes in it that have no equivalent."""
    if toon := read_mtoon(source, image_reader):
        return toon, []
    material = Material(source.name, culled=source.use_backface_culling)
    tree = compat.node_tree(source)
    output = tree and (tree.get_output_node("EEVEE") or tree.get_output_node("CYCLES"))
    if not output:
        plain: dict[str, Any] = {
            "metallic": source.metallic,
            "roughness": source.roughness,
            "specular": source.specular_intensity,
        }
        if (source.metallic, source.specular_intensity) == (0, 0.5):  # no shine was chosen, and Cycles shows none
            plain |= {"roughness": 1.0, "specular": 0.0}
        return replace(material, colour=_triple(source.diffuse_color), **plain), []
    reader = _Reader(image_reader, material)
    reader.shader(Plug(output.inputs["Surface"]).source())
    reader.unknown += [name for name in ("Volume", "Displacement") if output.inputs[name].is_linked]
    for node in tree.nodes:
        group = isinstance(node, types.ShaderNodeGroup) and node.node_tree
        if group and group.name.startswith(OCCLUSION_GROUP) and "Occlusion" in node.inputs:
            reader.use("occlusion", reader.product(Plug(node.inputs["Occlusion"])).map)
    if source.get(TOON_PROPERTY) and reader.material.unlit:
        _read_toon(reader, source, tree)
    return reader.material, list(dict.fromkeys(reader.unknown))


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
    def __init__(self, image_reader: ImageReader, material: Material) -> None:
        super().__init__(image_reader)
        self.material = material

    def set(self, **values: Any) -> None:
        self.material = replace(self.material, **values)

    def use(self, role: str, texture: Map | None) -> None:
        if texture:
            self.set(maps=self.material.maps | {role: texture})

    def shader(self, source: Plug) -> None:
        kind = source.kind
        if kind == "BSDF_PRINCIPLED":
            self._principled(source)
        elif kind == "BSDF_DIFFUSE":
            self._colour(self.product(source.input("Color")))
            self._normal(source.input("Normal").source())
            self.set(roughness=1.0, specular=0.0)
        elif kind == "BSDF_TRANSPARENT":
            self.set(alpha=0.0, alpha_mode="blend")
        elif kind in {"EMISSION", "BACKGROUND"}:
            self._colour(self._glow(source.input("Color"), source.input("Strength")))
            self.set(unlit=True)
        elif kind == "MIX_SHADER":
            self._mixed(source)
        elif kind and source.socket.type != "SHADER":  # a colour plugged straight into the output shows unlit
            self._colour(self.product(Plug(source.socket.links[0].to_socket, source.groups)))
            self.set(unlit=True)
        elif kind:
            self._approximate(source)
        else:
            self.set(colour=(0.0, 0.0, 0.0), unlit=True)

    def _approximate(self, source: Plug) -> None:
        inputs = [Plug(socket, source.groups) for socket in source.node.inputs if socket.enabled]
        shaders = [plug.source() for plug in inputs if plug.socket.type == "SHADER" and plug.source().kind]
        shaders.sort(key=lambda plug: plug.kind != "BSDF_PRINCIPLED")
        if shaders:
            self.unknown.append(source.node.bl_label)
            self.shader(shaders[0])
        else:
            colours = [plug for plug in inputs if plug.socket.type == "RGBA"]
            self._colour(self.pass_over(source) or (self.product(colours[0]) if colours else Product()))

    def _mixed(self, source: Plug) -> None:
        share, first, second = source.input(0), source.input(1).source(), source.input(2).source()
        if share.source().kind == "LIGHT_PATH":  # glTF's importer hides unlit surfaces from all but the camera
            self.shader(second if share.source().socket.name == "Is Camera Ray" else first)
        elif first.kind == "BSDF_TRANSPARENT":
            self.shader(second)
            self._see_through(first, self.product(share))
        elif (amount := self.product(share)).constant and amount.scalar in {0, 1}:
            self.shader(second if amount.scalar else first)
        elif second.kind == "BSDF_TRANSPARENT" and amount.constant:
            self.shader(first)
            self._see_through(second, Product(1 - amount.factor))
        else:
            self._approximate(source)

    def _see_through(self, clear: Plug, alpha: Product) -> None:
        tint = self.product(clear.input("Color"))
        if not tint.constant or tint.factor.min() < 0.99:
            self.unknown.append("a tinted Transparent BSDF")
        if self.material.alpha_mode != "opaque":
            self.unknown.append("Alpha mixed with a Transparent BSDF")
        self._alpha(alpha)

    def _principled(self, source: Plug) -> None:
        self._colour(self.product(source.input("Base Color")))
        self._alpha(self.product(source.input("Alpha")))
        self._normal(source.input("Normal").source())
        for role, name in SCALAR_INPUTS.items():
            product = self._plain(self.product(source.input(name)), name)
            self.set(**{role: product.scalar})
            self.use(role, product.map)
        glow = self._plain(self._glow(source.input("Emission Color"), source.input("Emission Strength")), "Emission")
        if glow.factor.any():
            self.set(emission=_triple(glow.factor))
            self.use("emission", glow.map)
        extras = {}
        for socket in (socket for socket in source.node.inputs if socket.name in EXTRA_DEFAULTS):
            lobe = _LOBES.get(socket.name.split()[0])
            if lobe and not (source.node.inputs[lobe].is_linked or source.node.inputs[lobe].default_value):
                continue
            product, default = self.product(Plug(socket, source.groups)), EXTRA_DEFAULTS[socket.name]
            if not product.constant:
                self.unknown.append(f"a map on {socket.name}")
            elif not np.allclose(product.factor[: len(default)], default):
                extras[socket.name] = tuple(map(float, product.factor[: len(default)]))
        self.set(extras=extras)

    def _plain(self, product: Product, name: str) -> Product:
        if product.layer is not None or product.cutoff is not None:
            self.unknown.append(f"a vertex colour or threshold on {name}")
        return product

    def _glow(self, colour: Plug, strength: Plug) -> Product:
        power = self.product(strength)
        if power.constant and not power.scalar:
            return power
        glow = self.product(colour)
        if glow.map and power.map:
            self.unknown.append("a map on Emission Strength")
        return replace(glow, factor=glow.factor * power.scalar, map=glow.map or power.map)

    def _colour(self, product: Product) -> None:
        greyed = product.layer is not None or (product.map and product.map.channel == "rgb")
        if product.cutoff is not None or (product.is_number and greyed):
            self.unknown.append("a number used as a colour")
        self.set(colour=_triple(product.factor), vertex_colour=product.layer)
        self.use("colour", product.map)

    def _alpha(self, product: Product) -> None:
        if product.constant and product.scalar >= 1:
            return
        if product.layer is not None and not product.is_number:
            self.unknown.append("a vertex colour used as alpha")
        mode = "blend" if product.cutoff is None else "mask"
        cutoff = 0.5 if product.cutoff is None else product.cutoff
        self.set(alpha=product.scalar, vertex_alpha=product.layer, alpha_mode=mode, cutoff=cutoff)
        self.use("alpha", product.map)

    def _normal(self, source: Plug) -> None:
        if source.kind == "NORMAL_MAP" and source.node.space == "TANGENT":
            texture = self.product(source.input("Color")).map
            if texture:
                self.use("normal", texture)
                self.set(normal_strength=self.product(source.input("Strength")).scalar)
        elif source.kind:
            self.unknown.append(source.node.bl_label)
            if source.kind == "BUMP":
                self._normal(source.input("Normal").source())
