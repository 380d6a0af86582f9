"""Materials as glTF has them. Their maps must be packed as `repainting.with_gltf_maps` leaves them."""

import numpy as np

from ...model.avatar import Avatar
from ...model.material import Image, Map, Material
from .builder import Builder, Json, json_object, rounded
from .material_terms import (
    EXTRAS,
    FULL_SPECULAR,
    LINEAR,
    LINEAR_MIPMAP_LINEAR,
    NEAREST,
    NEAREST_MIPMAP_LINEAR,
    WRAP_CODES,
    flipped,
)

_IMAGE_EXTENSIONS = {"image/webp": "EXT_texture_webp", "image/ktx2": "KHR_texture_basisu"}
_WHITE = (1, 1, 1)
_BLENDER_SHEEN_ROUGHNESS = (0.5,)
_BLENDER_COAT_ROUGHNESS = (0.03,)
_EXTRA_RANGES = {"IOR": (1, np.inf), "Specular Tint": (0, np.inf)}
"""The least and the most that glTF allows. Other extras go from 0 to 1."""
_NO_TRANSFORM = (0, 0, 0, 1, 1)
"""A map's offset, rotation and scale."""
_TRANSFORM_TOLERANCE = 1e-9


class MaterialWriter:
    """Adds all of an avatar's materials when it is made, and more textures on demand."""

    def __init__(self, builder: Builder, avatar: Avatar) -> None:
        self._builder = builder
        self._avatar = avatar
        self.indices = {material.name: builder.add("materials", self._entry(material)) for material in avatar.materials}

    def add_image(self, image: Image) -> int:
        """Returns its index. Images with the same bytes share one."""
        view = self._builder.add_view(image.data)
        for index, entry in enumerate(self._builder.root.get("images", ())):
            if entry["bufferView"] == view:
                return index
        return self._builder.add("images", json_object(name=image.name, mimeType=image.mime, bufferView=view))

    def add_texture(self, image: Image, sampling: Map) -> int:
        """Returns its index."""
        wrap = WRAP_CODES.get(sampling.wrap, WRAP_CODES["extend"])
        sampler = {
            "magFilter": NEAREST if sampling.nearest else LINEAR,
            "minFilter": NEAREST_MIPMAP_LINEAR if sampling.nearest else LINEAR_MIPMAP_LINEAR,
            "wrapS": wrap,
            "wrapT": wrap,
        }
        entry: Json = {"sampler": self._builder.add_once("samplers", sampler)}
        source = self.add_image(image)
        extension = _IMAGE_EXTENSIONS.get(image.mime)
        if extension:
            entry["extensions"] = {extension: {"source": source}}
            self._builder.require(extension)
        else:
            entry["source"] = source
        return self._builder.add_once("textures", entry)

    def texture_info(self, material: Material, *roles: str, **factors: float | None) -> Json | None:
        """For the first of these roles that has a map. Its texture is added to the file."""
        maps = [material.maps[role] for role in roles if role in material.maps]
        if not maps:
            return None
        texture = maps[0]
        return json_object(
            index=self.add_texture(self._avatar.images[texture.image], texture),
            texCoord=named_uv_maps(material).index(texture.uv_map) or None,
            extensions=_transform_extension(texture),
            **factors,
        )

    def _entry(self, material: Material) -> Json:
        extensions: Json = {"KHR_materials_unlit": {}} if material.unlit else self._layer_extensions(material)
        pbr = json_object(
            baseColorFactor=np.clip((*material.colour, material.alpha), 0, 1),
            baseColorTexture=self.texture_info(material, "colour", "alpha"),
            metallicFactor=clamped(material.metallic),
            roughnessFactor=clamped(material.roughness),
            metallicRoughnessTexture=None if material.unlit else self.texture_info(material, "roughness", "metallic"),
        )
        entry = json_object(name=material.name, pbrMetallicRoughness=pbr)
        is_lit = bool(material.toon) or not material.unlit
        if is_lit:
            strength = max(1.0, *material.emission)
            if strength > 1:
                extensions["KHR_materials_emissive_strength"] = json_object(emissiveStrength=strength)
            emission = np.clip(np.divide(material.emission, strength), 0, 1)
            occlusion = None if material.occlusion_strength == 1 else clamped(material.occlusion_strength)
            entry |= json_object(
                normalTexture=self.texture_info(material, "normal", scale=material.normal_strength),
                occlusionTexture=None
                if material.unlit
                else self.texture_info(material, "occlusion", strength=occlusion),
                emissiveTexture=self.texture_info(material, "emission"),
                emissiveFactor=emission if any(material.emission) else None,
            )
        return entry | json_object(
            alphaMode=material.alpha_mode.upper(),
            alphaCutoff=max(0.0, material.cutoff) if material.alpha_mode == "mask" else None,
            doubleSided=not material.culled,
            extensions=extensions,
        )

    def _layer_extensions(self, material: Material) -> Json:
        """Its specular, coat, sheen and the like."""
        extras = _restated_extras(material)
        extensions: dict[str, Json] = {}
        for name, (extension, field, default) in EXTRAS.items():
            value = extras.get(name, ())
            if len(value) != len(default):
                continue
            least, most = _EXTRA_RANGES.get(name, (0, 1))
            numbers = np.clip(value, least, most)
            fields = extensions.setdefault(extension, {})
            fields[field] = rounded(numbers if len(numbers) > 1 else float(numbers[0]))
        if material.specular < FULL_SPECULAR or "specular" in material.maps:
            fields = extensions.setdefault("KHR_materials_specular", {})
            fields |= json_object(
                specularFactor=clamped(material.specular / FULL_SPECULAR),
                specularTexture=self.texture_info(material, "specular"),
            )
        return extensions


def named_uv_maps(material: Material) -> list[str]:
    """In the order of the TEXCOORD sets of its primitives. The first is the mesh's first."""
    names = ["", *(texture.uv_map for texture in material.maps.values())]
    return list(dict.fromkeys(names))


def clamped(value: float) -> float:
    """To the range from 0 to 1."""
    return min(1.0, max(0.0, value))


def _transform_extension(texture: Map) -> Json | None:
    placed = flipped(texture, to_gltf=True)
    if np.allclose([*placed.offset, placed.rotation, *placed.scale], _NO_TRANSFORM, atol=_TRANSFORM_TOLERANCE):
        return None
    transform = json_object(offset=placed.offset, rotation=placed.rotation or None, scale=placed.scale)
    return {"KHR_texture_transform": transform}


def _restated_extras(material: Material) -> dict[str, tuple[float, ...]]:
    """glTF has no weight for sheen and no specular factor over 1, so both go into the colours.

    Blender's default roughnesses are spelt out, since glTF's are zero.
    """
    extras = dict(material.extras)
    if extras.get("Sheen Weight"):
        weight = extras["Sheen Weight"][0]
        extras["Sheen Tint"] = tuple(weight * part for part in extras.get("Sheen Tint", _WHITE))
        extras.setdefault("Sheen Roughness", _BLENDER_SHEEN_ROUGHNESS)
    if "Coat Weight" in extras:
        extras.setdefault("Coat Roughness", _BLENDER_COAT_ROUGHNESS)
    if material.specular > FULL_SPECULAR:
        factor = material.specular / FULL_SPECULAR
        extras["Specular Tint"] = tuple(factor * part for part in extras.get("Specular Tint", _WHITE))
    return extras
