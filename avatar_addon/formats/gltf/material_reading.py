"""A glTF's materials and images."""

from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

from ...core import limits
from ...core.errors import AvaportError, DamagedFileError
from ...core.names import distinct, free_name
from ...core.report import Report
from ...geometry.arrays import Array
from ...model import ktx2, pictures
from ...model.components.component import vector
from ...model.material import COLOUR_ROLES, Image, Map, Material
from ...model.mesh import Mesh
from . import specular_glossiness
from .document import Document
from .entries import Entry
from .material_terms import EXTRAS, FULL_SPECULAR, NEAREST, WRAP_CODES, flipped
from .mesh_reading import layer_name

_LIT_FIELDS = ("normalTexture", "occlusionTexture", "emissiveTexture", "emissiveFactor")
_FALLBACK_IMAGE_EXTENSIONS = ("KHR_texture_basisu", "EXT_texture_avif", "MSFT_texture_dds")
"""A texture's image is taken from one of these only if it has no other."""


class Textures:
    """Gathers the images that are used. One that holds both colours and numbers is taken twice."""

    def __init__(self, document: Document, report: Report) -> None:
        self._document = document
        self._report = report
        self.images: list[Image] = []
        self._image_indices: dict[tuple[int, bool], int] = {}
        """Into `images`, by the index in the file and whether it is read as sRGB."""

    def maps(self, owner: Entry, name: str, **channels: str) -> dict[str, Map]:
        """From the texture info of that name: a map for each role, in its channel."""
        info = owner.table(name)
        transform = info.extension("KHR_texture_transform") or Entry({})
        uv_set = transform.size("texCoord", info.size("texCoord"))
        placement = Map(
            image=0,
            uv_map=layer_name("UVMap", uv_set) if uv_set else "",
            offset=transform.numbers("offset", 0, 0),
            rotation=transform.number("rotation", 0),
            scale=transform.numbers("scale", 1, 1),
        )
        return self.maps_of(info.index("index", "textures"), flipped(placement, to_gltf=False), channels)

    def maps_of(self, texture: int | None, placement: Map, channels: dict[str, str]) -> dict[str, Map]:
        """A map for each role, in its channel; none if the image cannot be used. The first role tells if it is sRGB."""
        if texture is None:
            return {}
        entry = self._document.root.row("textures", texture)
        first_role = next(iter(channels))
        image = self._gather_image(entry, srgb=first_role in COLOUR_ROLES)
        if image is None:
            entry.ignore()  # a warning has named it
            return {}
        has_sampler = entry.index("sampler", "samplers") is not None
        sampler = entry.target("sampler", "samplers") if has_sampler else Entry({})
        wrap = self._wrap(sampler, self.images[image].name)
        nearest = sampler.number("magFilter", 0) == NEAREST
        shared = replace(placement, image=image, wrap=wrap, nearest=nearest)
        return {role: replace(shared, channel=channel) for role, channel in channels.items()}

    @staticmethod
    def source_of(texture: Entry) -> int | None:
        """The index of its image in the file."""
        owners = [texture.extension("EXT_texture_webp"), texture, *map(texture.extension, _FALLBACK_IMAGE_EXTENSIONS)]
        texture.ignore("source", "sampler")  # a thumbnail has no use for its sampler
        texture.table("extensions").ignore(*_FALLBACK_IMAGE_EXTENSIONS)  # the same picture in other formats
        for owner in owners:
            source = owner.index("source", "images") if owner else None
            if source is not None:
                return source
        return None

    def read_image(self, index: int) -> Image | None:
        """None, with a warning, for one that is missing or of another format."""
        document = self._document
        entry = document.root.row("images", index)
        uri = entry.text("uri")
        entry.ignore("bufferView")
        name = entry.name()
        if not name:
            name = PurePosixPath(unquote(uri)).stem if document.path_of(uri) else f"Image_{index}"
        try:
            data = document.data_at(uri) if uri else bytes(document.view(entry))
        except DamagedFileError:
            raise
        except AvaportError as error:
            self._report.warn(f'The image "{name}" is missing and was left out: {error}')
            return None
        if data.startswith(ktx2.SIGNATURE):
            return self._from_ktx2(name, data)
        mime, size = pictures.describe(data) or ("", (0, 0))
        if not min(size):
            self._report.warn(f'The image "{name}" is no PNG, JPEG, WebP or KTX2, and was left out; export it as one.')
            return None
        limits.IMAGE_SIDE.check(max(size), f'The image "{name}"')
        return Image(name, data, mime, size)

    def add_image(self, name: str, pixels: Array, srgb: bool) -> int:
        """Of (H, W, 4) pixels that the file does not hold as they are. Returns its index in `images`."""
        height, width, _ = pixels.shape
        name = free_name(name, (other.name for other in self.images))
        self.images.append(Image(name, pictures.encode_png(pixels), "image/png", (width, height), srgb))
        return len(self.images) - 1

    def _from_ktx2(self, name: str, data: bytes) -> Image | None:
        """As a PNG, which every step and format can take."""
        try:
            size = ktx2.size_of(data)
            limits.IMAGE_SIDE.check(max(size), f'The image "{name}"')
            return Image(name, pictures.encode_png(ktx2.decode(data)), "image/png", size)
        except DamagedFileError as error:
            self._report.warn(f'The KTX2 image "{name}" was left out, since {error}; export it again.')
            return None

    def _gather_image(self, texture: Entry, *, srgb: bool) -> int | None:
        """Returns its index in `images`."""
        source = self.source_of(texture)
        if source is None:
            return None
        if (source, srgb) not in self._image_indices:
            image = self.read_image(source)
            if not image:
                return None
            name = free_name(image.name, (other.name for other in self.images))
            self._image_indices[source, srgb] = len(self.images)
            self.images.append(replace(image, name=name, srgb=srgb))
        return self._image_indices[source, srgb]

    def _wrap(self, sampler: Entry, image_name: str) -> str:
        """A sampler has one for each axis, and a map has one for both."""
        codes = {sampler.size(axis, WRAP_CODES["repeat"]) for axis in ("wrapS", "wrapT")}
        stated = [wrap for wrap in ("repeat", "mirror", "extend") if WRAP_CODES[wrap] in codes]
        wrap = stated[0] if stated else "repeat"
        if len(codes) > 1:
            self._report.warn(f'"{image_name}" wraps in two ways, and will {wrap} in both.')
        return wrap


def read_materials(root: Entry, meshes: list[Mesh], textures: Textures, report: Report) -> tuple[Material, ...]:
    """In the file's order, and last the one for faces that have only vertex colours. An unused one is only a name."""
    limits.MESHES.check(root.count("materials"), "The list of materials")
    entries = root.rows("materials")
    stated_names = [entry.name() or f"Material_{index}" for index, entry in enumerate(entries)]
    names = distinct([*stated_names, "Colours"])
    used = {slot for mesh in meshes for slot in mesh.slots}
    materials = []
    for index, entry in enumerate(entries):
        if index in used:
            materials.append(_read_material(entry, names[index], textures, report))
        else:
            entry.ignore()
            materials.append(Material(names[index]))
    materials.append(Material(names[-1], roughness=1.0))
    for mesh in meshes:
        if mesh.colours:
            _link_vertex_colours(materials, mesh)
    return tuple(materials)


def with_normal_and_emission(material: Material, entry: Entry, textures: Textures) -> Material:
    extensions = entry.table("extensions")
    strength = extensions.table("KHR_materials_emissive_strength").number("emissiveStrength", 1)
    strength *= extensions.table("VRMC_materials_hdr_emissiveMultiplier").number("emissiveMultiplier", 1)
    emission = vector([part * strength for part in entry.numbers("emissiveFactor", 0, 0, 0)])
    maps = material.maps | textures.maps(entry, "normalTexture", normal="rgb")
    if any(emission) or material.toon:
        maps |= textures.maps(entry, "emissiveTexture", emission="rgb")
    else:
        entry.ignore("emissiveTexture")
    normal_strength = entry.table("normalTexture").number("scale", 1)
    return replace(material, emission=emission, normal_strength=normal_strength, maps=maps)


def _link_vertex_colours(materials: list[Material], mesh: Mesh) -> None:
    """In glTF, a mesh's first colour layer tints every material. Here only those use it that it changes."""
    corner_materials = mesh.face_materials[mesh.polygons.faces]
    colours = next(iter(mesh.colours.values()))
    is_tinted = (colours[:, :3] < 1).any(axis=1)
    is_translucent = colours[:, 3] < 1
    for index in set(corner_materials[is_tinted].tolist()) - {-1}:
        materials[index] = replace(materials[index], vertex_colour="")
    for index in set(corner_materials[is_translucent].tolist()) - {-1}:
        if materials[index].alpha_mode != "opaque":
            materials[index] = replace(materials[index], vertex_alpha="")


def _read_material(entry: Entry, name: str, textures: Textures, report: Report) -> Material:
    material = _read_base(entry, name, textures)
    extensions = entry.table("extensions")
    glossy = entry.extension("KHR_materials_pbrSpecularGlossiness")
    pbr = entry.table("pbrMetallicRoughness")
    if material.unlit or glossy:
        pbr.ignore()  # the rest of it is for viewers that lack the extension
    if material.unlit:
        entry.ignore(*_LIT_FIELDS)
        extensions.ignore(*(name for name in extensions if name.startswith("KHR_materials_")))
        return material
    specular = extensions.table("KHR_materials_specular")
    maps = material.maps | textures.maps(entry, "occlusionTexture", occlusion="r")
    maps |= textures.maps(specular, "specularTexture", specular="a")
    if not glossy:
        maps |= textures.maps(pbr, "metallicRoughnessTexture", roughness="g", metallic="b")
    material = replace(
        with_normal_and_emission(replace(material, maps=maps), entry, textures),
        occlusion_strength=entry.table("occlusionTexture").number("strength", 1),
        specular=FULL_SPECULAR * specular.number("specularFactor", 1),
        extras=_extras(extensions),
    )
    if glossy:
        specular_map = textures.maps(glossy, "specularGlossinessTexture", colour="rgb").get("colour")
        return specular_glossiness.converted(
            material, glossy, specular_map, textures.images, textures.add_image, report
        )
    return replace(material, metallic=pbr.number("metallicFactor", 1), roughness=pbr.number("roughnessFactor", 1))


def _read_base(entry: Entry, name: str, textures: Textures) -> Material:
    """What an unlit material has too: colour, alpha and culling."""
    extensions = entry.table("extensions")
    alpha_mode = entry.choice("alphaMode", ("opaque", "blend", "mask"), "opaque")
    glossy = entry.extension("KHR_materials_pbrSpecularGlossiness")
    pbr = entry.table("pbrMetallicRoughness")
    owner = glossy or pbr
    prefix = "diffuse" if glossy else "baseColor"
    *colour, alpha = owner.numbers(prefix + "Factor", 1, 1, 1, 1)
    channels = {"colour": "rgb"}
    if alpha_mode == "opaque":
        alpha = 1.0
    else:
        channels["alpha"] = "a"
    maps = textures.maps(owner, prefix + "Texture", **channels)
    return Material(
        name,
        colour=vector(colour),
        alpha=alpha,
        alpha_mode=alpha_mode,
        cutoff=entry.number("alphaCutoff", 0.5),
        unlit="KHR_materials_unlit" in extensions,
        culled=not entry.flag("doubleSided"),
        maps=maps,
    )


def _extras(extensions: Entry) -> dict[str, tuple[float, ...]]:
    """As `Material.extras`."""
    extras = {}
    for name, (extension, field, default) in EXTRAS.items():
        if extension not in extensions:
            continue
        table = extensions.table(extension)
        value = table.numbers(field, *default) if len(default) > 1 else (table.number(field, default[0]),)
        if value != default or name.endswith("Roughness"):  # Blender's default roughnesses are not glTF's
            extras[name] = value
    if "Sheen Tint" in extras:
        extras["Sheen Weight"] = (1.0,)
    return extras
