"""Materials as glTF has them. Their maps must be packed as `repainting.with_gltf_maps` leaves them."""

import numpy as np

from ...model.avatar import Avatar
from ...model.material import Image, Map, Material
from .builder import Builder, Json, stated
from .material_terms import EXTRAS, NEAREST, WRAP_CODES, flipped

_LINEAR, _LINEAR_MIPMAPS, _NEAREST_MIPMAPS = 9729, 9987, 9986


class MaterialWriter:
    def __init__(self, builder: Builder, avatar: Avatar) -> None:
        self._builder, self._avatar = builder, avatar
        self.indices = {material.name: builder.add("materials", self._entry(material)) for material in avatar.materials}

    def image(self, image: Image) -> int:
        view = self._builder.view(image.data)
        known = (
            index for index, entry in enumerate(self._builder.root.get("images", ())) if entry["bufferView"] == view
        )
        index = next(known, None)
        return (
            self._builder.add("images", stated(name=image.name, mimeType=image.mime, bufferView=view))
            if index is None
            else index
        )

    def texture(self, image: Image, sampling: Map) -> int:
        wrap = WRAP_CODES.get(sampling.wrap, WRAP_CODES["extend"])
        near, far = (NEAREST, _NEAREST_MIPMAPS) if sampling.nearest else (_LINEAR, _LINEAR_MIPMAPS)
        sampler = self._builder.add_once(
            "samplers", {"magFilter": near, "minFilter": far, "wrapS": wrap, "wrapT": wrap}
        )
        source: Json = {"source": self.image(image)}
        if image.mime == "image/webp":
            source, self._builder.root["extensionsRequired"] = (
                {"extensions": {"EXT_texture_webp": source}},
                ["EXT_texture_webp"],
            )
        return self._builder.add_once("textures", {"sampler": sampler} | source)

    def info(self, material: Material, *roles: str, **more: float | None) -> Json | None:
        """For the first of these roles that has a map."""
        if not (texture := next((material.maps[role] for role in roles if role in material.maps), None)):
            return None
        placed = flipped(texture, to_gltf=True)
        moved = not np.allclose([*placed.offset, placed.rotation, *placed.scale], [0, 0, 0, 1, 1], atol=1e-9)
        transform = stated(offset=placed.offset, rotation=placed.rotation or None, scale=placed.scale)
        return stated(
            index=self.texture(self._avatar.images[texture.image], texture),
            texCoord=named_uv_maps(material).index(texture.uv_map) or None,
            extensions={"KHR_texture_transform": transform} if moved else None,
            **more,
        )

    def _entry(self, material: Material) -> Json:
        lit, strength = bool(material.toon) or not material.unlit, max(1.0, *material.emission)
        extensions: Json = {"KHR_materials_unlit": {}} if material.unlit else self._layers(material)
        if strength > 1 and lit:
            extensions["KHR_materials_emissive_strength"] = stated(emissiveStrength=strength)
        base = stated(
            baseColorFactor=np.clip((*material.colour, material.alpha), 0, 1),
            baseColorTexture=self.info(material, "colour", "alpha"),
            metallicFactor=_share(material.metallic),
            roughnessFactor=_share(material.roughness),
            metallicRoughnessTexture=None if material.unlit else self.info(material, "roughness", "metallic"),
        )
        return stated(
            name=material.name,
            pbrMetallicRoughness=base,
            normalTexture=self.info(material, "normal", scale=material.normal_strength) if lit else None,
            occlusionTexture=None if material.unlit else self.info(material, "occlusion"),
            emissiveTexture=self.info(material, "emission") if lit else None,
            emissiveFactor=np.clip(np.divide(material.emission, strength), 0, 1)
            if lit and any(material.emission)
            else None,
            alphaMode=material.alpha_mode.upper(),
            alphaCutoff=max(0.0, material.cutoff) if material.alpha_mode == "mask" else None,
            doubleSided=not material.culled,
            extensions=extensions,
        )

    def _layers(self, material: Material) -> Json:
        """Blender's specular level is a half where glTF's factor is 1; what is over that goes into its colour."""
        extras, extensions = dict(material.extras), dict[str, Json]()
        if weight := extras.get("Sheen Weight"):
            extras["Sheen Tint"] = tuple(weight[0] * part for part in extras.get("Sheen Tint", (1, 1, 1)))
            extras.setdefault("Sheen Roughness", (0.5,))
        if "Coat Weight" in extras:
            extras.setdefault("Coat Roughness", (0.03,))
        if material.specular > 0.5:
            extras["Specular Tint"] = tuple(
                2 * material.specular * part for part in extras.get("Specular Tint", (1, 1, 1))
            )
        for name, (extension, field, default) in EXTRAS.items():
            if len(value := extras.get(name, ())) == len(default):
                low, high = (1, np.inf) if name == "IOR" else (0, np.inf if name == "Specular Tint" else 1)
                values = np.clip(value, low, high)
                extensions.setdefault(extension, {}).update(
                    stated(**{field: values if len(values) > 1 else float(values[0])})
                )
        if material.specular < 0.5 or "specular" in material.maps:
            sheen = stated(
                specularFactor=_share(2 * material.specular), specularTexture=self.info(material, "specular")
            )
            extensions.setdefault("KHR_materials_specular", {}).update(sheen)
        return extensions


def named_uv_maps(material: Material) -> list[str]:
    """In the order of the TEXCOORD sets of its primitives. The first is the mesh's first."""
    return list(dict.fromkeys(["", *(texture.uv_map for texture in material.maps.values())]))


def _share(value: float) -> float:
    return min(1.0, max(0.0, value))
