"""A glTF's materials and images."""

from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

from ...core import limits
from ...core.errors import AvaportError, DamagedFileError
from ...core.names import free_name
from ...core.report import Report, listed
from ...model import pictures
from ...model.components.component import vector
from ...model.material import COLOUR_ROLES, Image, Map, Material
from .document import Document
from .entries import Entry
from .material_terms import EXTRAS, NEAREST, WRAP_CODES, flipped
from .mesh_reading import layer_name

_CARRIED = {
    *(extension for extension, _, _ in EXTRAS.values()),
    *("KHR_materials_unlit", "KHR_materials_emissive_strength", "KHR_materials_pbrSpecularGlossiness"),
    *("VRMC_materials_mtoon", "VRMC_materials_hdr_emissiveMultiplier"),
}
_SOURCES = ("EXT_texture_webp", "KHR_texture_basisu", "EXT_texture_avif", "MSFT_texture_dds")


class Textures:
    """Gathers the images that are used. One that holds both colours and numbers is taken twice."""

    def __init__(self, document: Document, report: Report) -> None:
        self._document, self._report = document, report
        self.images: list[Image] = []
        self._places: dict[tuple[int, bool], int] = {}

    def maps(self, owner: Entry, name: str, **channels: str) -> dict[str, Map]:
        """From the texture info of that name: a map for each role, in its channel."""
        info = owner.table(name)
        placed = info.extension("KHR_texture_transform") or Entry({})
        layer = placed.size("texCoord", info.size("texCoord"))
        placement = Map(
            0,
            uv_map=layer_name("UVMap", layer) if layer else "",
            offset=placed.numbers("offset", 0, 0),
            rotation=placed.number("rotation", 0),
            scale=placed.numbers("scale", 1, 1),
        )
        return self.maps_of(info.index("index", "textures"), flipped(placement, to_gltf=False), channels)

    def maps_of(self, texture: int | None, placement: Map, channels: dict[str, str]) -> dict[str, Map]:
        if texture is None:
            return {}
        entry, srgb = self._document.root.row("textures", texture), next(iter(channels)) in COLOUR_ROLES
        if (source := self.source_of(entry)) is None:
            return {}
        if (source, srgb) not in self._places:
            if not (image := self.image(source)):
                return {}
            self._places[source, srgb] = len(self.images)
            self.images.append(replace(image, name=free_name(image.name, (i.name for i in self.images)), srgb=srgb))
        sampler = entry.target("sampler", "samplers") if entry.index("sampler", "samplers") is not None else Entry({})
        codes = {sampler.size(axis, WRAP_CODES["repeat"]) for axis in ("wrapS", "wrapT")}
        wrap = next((name for name in ("repeat", "mirror", "extend") if WRAP_CODES[name] in codes), "repeat")
        if len(codes) > 1:
            self._report.warn(
                f'"{self.images[self._places[source, srgb]].name}" wraps in two ways, and will {wrap} in both.'
            )
        whole = replace(
            placement, image=self._places[source, srgb], wrap=wrap, nearest=sampler.number("magFilter", 0) == NEAREST
        )
        return {role: replace(whole, channel=channel) for role, channel in channels.items()}

    @staticmethod
    def source_of(texture: Entry) -> int | None:
        owners = filter(None, [texture.extension(_SOURCES[0]), texture, *map(texture.extension, _SOURCES[1:])])
        return next((index for owner in owners if (index := owner.index("source", "images")) is not None), None)

    def image(self, index: int) -> Image | None:
        document, entry = self._document, self._document.root.row("images", index)
        uri = entry.text("uri")
        name = entry.text("name")[:200] or (
            PurePosixPath(unquote(uri)).stem if document.path_of(uri) else f"Image_{index}"
        )
        try:
            data = document.data_at(uri) if uri else bytes(document.view(entry))
        except AvaportError as error:
            if isinstance(error, DamagedFileError):
                raise
            self._report.warn(f'The image "{name}" is missing and was left out: {error}')
            return None
        header = pictures.describe(data)
        if not header or not min(header[1]):
            kind = "KTX2" if data.startswith(b"\xabKTX") else "no PNG, JPEG or WebP"
            self._report.warn(f'The image "{name}" is {kind}, and was left out; export it again as PNG, JPEG or WebP.')
            return None
        limits.IMAGE_SIDE.check(max(header[1]), f'The image "{name}"')
        return Image(name, data, *header)


def read_material(entry: Entry, name: str, textures: Textures, report: Report) -> Material:
    extensions, mode = entry.table("extensions"), entry.choice("alphaMode", ("opaque", "blend", "mask"), "opaque")
    glossy, pbr = entry.extension("KHR_materials_pbrSpecularGlossiness"), entry.table("pbrMetallicRoughness")
    base, stem = (glossy, "diffuse") if glossy else (pbr, "baseColor")
    *colour, alpha = base.numbers(stem + "Factor", 1, 1, 1, 1)
    maps = textures.maps(base, stem + "Texture", colour="rgb", **({} if mode == "opaque" else {"alpha": "a"}))
    material = Material(
        name,
        vector(colour),
        1.0 if mode == "opaque" else alpha,
        alpha_mode=mode,
        cutoff=entry.number("alphaCutoff", 0.5),
        unlit="KHR_materials_unlit" in extensions,
        culled=not entry.flag("doubleSided"),
        maps=maps,
    )
    if material.unlit:
        return material
    sheen = extensions.table("KHR_materials_specular")
    maps |= textures.maps(entry, "occlusionTexture", occlusion="r") | textures.maps(
        sheen, "specularTexture", specular="a"
    )
    maps |= {} if glossy else textures.maps(pbr, "metallicRoughnessTexture", roughness="g", metallic="b")
    lost = [each for each in extensions if each not in _CARRIED]
    lost += [
        f for each in extensions if each.startswith("KHR") for f in extensions.table(each) if f.endswith("Texture")
    ]
    if lost := [each for each in lost if each not in {"specularTexture", "diffuseTexture"}]:
        report.warn(f'The material "{name}" will look different, since {listed(lost)} cannot be carried.')
    return replace(
        with_light_maps(material, entry, textures),
        metallic=0.0 if glossy else pbr.number("metallicFactor", 1),
        roughness=1 - glossy.number("glossinessFactor", 1) if glossy else pbr.number("roughnessFactor", 1),
        specular=0.5 * sheen.number("specularFactor", 1),
        extras=_extras(extensions),
    )


def with_light_maps(material: Material, entry: Entry, textures: Textures) -> Material:
    """Its normal map and emission."""
    strength = entry.table("extensions", "KHR_materials_emissive_strength").number("emissiveStrength", 1)
    strength *= entry.table("extensions", "VRMC_materials_hdr_emissiveMultiplier").number("emissiveMultiplier", 1)
    emission = vector([part * strength for part in entry.numbers("emissiveFactor", 0, 0, 0)])
    maps = material.maps | textures.maps(entry, "normalTexture", normal="rgb")
    maps |= textures.maps(entry, "emissiveTexture", emission="rgb") if any(emission) or material.toon else {}
    return replace(
        material, emission=emission, normal_strength=entry.table("normalTexture").number("scale", 1), maps=maps
    )


def _extras(extensions: Entry) -> dict[str, tuple[float, ...]]:
    extras = {}
    for name, (extension, field, default) in EXTRAS.items():
        table = extensions.table(extension)
        value = table.numbers(field, *default) if len(default) > 1 else (table.number(field, default[0]),)
        if extension in extensions and (value != default or name.endswith("Roughness")):
            extras[name] = value
    return extras | ({"Sheen Weight": (1.0,)} if "Sheen Tint" in extras else {})
