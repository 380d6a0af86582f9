"""Read materials and images from X3D's Appearance.

One that Avaport wrote has notes, which give each map's channel and placement exactly. Any other is read from X3D's own
fields.
"""

import base64
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ...core import files, limits, paths
from ...core.errors import AvaportError, require
from ...core.report import Report
from ...geometry.arrays import Array
from ...model import pictures
from ...model.material import ALPHA_MODES, CHANNELS, MAP_ROLES, WRAPS, Image, Map, Material, to_linear
from ..xml_text import Element
from .document import Document
from .fields import Notes, flag, number, strings, vector

BOUNDARY_MODES = {
    "repeat": "REPEAT",
    "extend": "CLAMP_TO_EDGE",
    "clip": "CLAMP_TO_BOUNDARY",
    "mirror": "MIRRORED_REPEAT",
}
"""X3D's name for each wrap."""

_WRAPS_BY_MODE = {mode: wrap for wrap, mode in BOUNDARY_MODES.items()}
_LIT_TEXTURE_FIELDS = {
    "colour": "baseTexture",
    "normal": "normalTexture",
    "emission": "emissiveTexture",
    "occlusion": "occlusionTexture",
    "roughness": "metallicRoughnessTexture",
}
_UNLIT_TEXTURE_FIELDS = {"colour": "emissiveTexture"}
_SINGLE_CHANNELS = {"roughness": "g", "occlusion": "r"}
_MATERIALS = ("PhysicalMaterial", "UnlitMaterial", "Material", "TwoSidedMaterial")
_PNG_COLOUR_TYPE = slice(25, 26)
_PNG_TYPES_WITH_ALPHA = (b"\x04", b"\x06")
_SHOWN_URL_LETTERS = 80


def texture_fields(material: Material) -> dict[str, str]:
    """For each role of a map, the field of X3D's material node that holds it."""
    return _UNLIT_TEXTURE_FIELDS if material.unlit else _LIT_TEXTURE_FIELDS


class Appearances:
    """Gathers the distinct materials and images that shapes use."""

    def __init__(self, document: Document, report: Report) -> None:
        self._document = document
        self._report = report
        self.materials: list[Material] = []
        self.images: list[Image] = []
        self._image_indices: dict[Element, int | None] = {}

    def index_of(self, appearance: Element | None, *, culled: bool, coloured: bool) -> int:
        """A shape's place in `materials`; -1 for one that has no look of its own. `coloured` is by its vertices."""
        if appearance is None and not coloured:
            return -1
        notes = Notes(appearance)
        material = replace(self._factors(appearance), culled=culled)
        material = self._with_notes(material, notes) if notes else self._with_textures(material, appearance, coloured)
        for index, known in enumerate(self.materials):
            comparable = known if material.name else replace(known, name="")
            if comparable == material:
                return index
        count = limits.MESHES.check(len(self.materials) + 1, "The list of materials")
        self.materials.append(replace(material, name=material.name or f"Material{count}"))
        return count - 1

    def is_linear(self, appearance: Element | None) -> bool:
        """X3D's older materials and their vertex colours are given as they are displayed."""
        return bool(Notes(appearance)) or self._document.child(appearance, "PhysicalMaterial") is not None

    def transformed_uvs(self, appearance: Element | None, uvs: Array) -> Array:
        """(C, 2) UVs with another program's TextureTransform applied. Avaport's own is in the notes of its maps."""
        node = self._document.child(appearance, "TextureTransform")
        if node is None or Notes(appearance):
            return uvs
        centre = vector(node, "center", 0, 0)
        angle = number(node, "rotation", 0) * self._document.radians_per_unit
        shifted = uvs + vector(node, "translation", 0, 0) + centre
        turned = Map(0, rotation=angle).place(shifted)
        return np.asarray(turned * vector(node, "scale", 1, 1) - centre)

    def _factors(self, appearance: Element | None) -> Material:
        """The material without its maps. The defaults are X3D's."""
        node = self._document.child(appearance, *_MATERIALS)
        if appearance is None or node is None:
            return Material("")

        def colour(name: str, default: float) -> tuple[float, float, float]:
            values = vector(node, name, default, default, default).clip(0, 1)
            if not self.is_linear(appearance):
                values = to_linear(values)
            red, green, blue = values.tolist()
            return red, green, blue

        def fraction(name: str, default: float) -> float:
            return min(1.0, max(0.0, number(node, name, default)))

        alpha = 1 - fraction("transparency", 0)
        alpha_mode = appearance.get("alphaMode", "").strip().lower()
        if alpha_mode not in ALPHA_MODES:
            alpha_mode = "blend" if alpha < 1 else "opaque"
        material = Material(
            appearance.get("DEF") or node.get("DEF") or "",
            alpha=alpha,
            alpha_mode=alpha_mode,
            cutoff=number(appearance, "alphaCutoff", 0.5),
            normal_strength=number(node, "normalScale", 1),
            occlusion_strength=number(node, "occlusionStrength", 1),
        )
        if node.tag == "UnlitMaterial":
            return replace(material, colour=colour("emissiveColor", 1), unlit=True)
        material = replace(material, emission=colour("emissiveColor", 0))
        if node.tag == "PhysicalMaterial":
            return replace(
                material,
                colour=colour("baseColor", 1),
                metallic=fraction("metallic", 1),
                roughness=fraction("roughness", 1),
            )
        return replace(
            material,
            specular=max(colour("specularColor", 0)) ** 0.5,
            colour=colour("diffuseColor", 0.8),
            roughness=1 - fraction("shininess", 0.2),
        )

    def _with_notes(self, material: Material, notes: Notes) -> Material:
        maps = {}
        for role in MAP_ROLES:
            texture = self._noted_map(notes, role)
            if texture is not None:
                maps[role] = texture
        red, green, blue = notes.vector("emission", *material.emission)
        return replace(
            material,
            name=notes.text("name", material.name),
            specular=notes.number("specular", 0.5),
            emission=(red, green, blue),
            vertex_colour=notes.text("vertexColour", None),
            vertex_alpha=notes.text("vertexAlpha", None),
            maps=maps,
            extras=_noted_extras(notes),
        )

    def _noted_map(self, notes: Notes, role: str) -> Map | None:
        if role + "Map" not in notes:
            return None
        texts = [*notes.texts(role + "Map"), "", "", "", ""]
        image_name, channel, wrap, uv_map = texts[:4]
        is_sound = channel in CHANNELS and wrap in WRAPS and image_name in self._document.named
        require(is_sound, "a material's map is impossible")
        u, v, rotation, scale_u, scale_v, nearest = notes.vector(role + "Placement", 0, 0, 0, 1, 1, 0)
        image = self._image_index(self._document.named[image_name], srgb=True)
        if image is None:
            return None
        return Map(image, channel, uv_map, (u, v), rotation, (scale_u, scale_v), wrap, bool(nearest))

    def _with_textures(self, material: Material, appearance: Element | None, coloured: bool) -> Material:
        maps = {}
        for role, node in self._texture_nodes(material, appearance).items():
            image = self._image_index(node, srgb=role in {"colour", "emission"})
            if image is not None:
                wrap, nearest = self._sampling(node)
                maps[role] = Map(image, _SINGLE_CHANNELS.get(role, "rgb"), wrap=wrap, nearest=nearest)
        if "roughness" in maps:
            maps["metallic"] = replace(maps["roughness"], channel="b")
        if "colour" in maps and self._has_alpha(maps["colour"], appearance):
            maps["alpha"] = replace(maps["colour"], channel="a")
            if material.alpha_mode == "opaque":
                material = replace(material, alpha_mode="blend")
        # Vertex colours take the place of the material's colour, and in X3D 3 a texture does so too.
        is_version_3 = self._document.root.get("version", "").strip().startswith("3")
        if coloured or ("colour" in maps and is_version_3):
            material = replace(material, colour=(1.0, 1.0, 1.0))
        return replace(material, maps=maps, vertex_colour="" if coloured else None)

    def _texture_nodes(self, material: Material, appearance: Element | None) -> dict[str, Element]:
        """By role. That of the colour may stand in any of four places."""
        document = self._document
        material_node = document.child(appearance, *_MATERIALS)
        fields = texture_fields(material)
        nodes = {role: document.child(material_node, "ImageTexture", field=field) for role, field in fields.items()}
        for_colour = [
            nodes["colour"],
            document.child(material_node, "ImageTexture", field="diffuseTexture"),
            document.child(appearance, "ImageTexture"),
            document.child(document.child(appearance, "MultiTexture"), "ImageTexture"),
        ]
        nodes["colour"] = next((node for node in for_colour if node is not None), None)
        return {role: node for role, node in nodes.items() if node is not None}

    def _sampling(self, texture: Element) -> tuple[str, bool]:
        """An ImageTexture's wrap, and whether it shows the nearest texel."""
        wrap = "repeat" if flag(texture, "repeatS", True) else "extend"
        properties = self._document.child(texture, "TextureProperties")
        if properties is None:
            return wrap, False
        mode = properties.get("boundaryModeS", "").strip('" ')
        magnification = properties.get("magnificationFilter", "").strip('" ')
        return _WRAPS_BY_MODE.get(mode, wrap), magnification == "NEAREST_PIXEL"

    def _has_alpha(self, texture: Map, appearance: Element | None) -> bool:
        if appearance is not None and appearance.get("alphaMode", "").upper() == "OPAQUE":
            return False
        image = self.images[texture.image]
        return image.mime == "image/png" and image.data[_PNG_COLOUR_TYPE] in _PNG_TYPES_WITH_ALPHA

    def _image_index(self, node: Element, *, srgb: bool) -> int | None:
        """An ImageTexture's place in `images`, or None if it cannot be read. Its notes overrule `srgb`."""
        if node not in self._image_indices:
            image = self._read_image(node, srgb)
            self._image_indices[node] = None if image is None else len(self.images)
            if image is not None:
                self.images.append(image)
        return self._image_indices[node]

    def _read_image(self, node: Element, srgb: bool) -> Image | None:
        """From the first of its URLs that leads to a picture."""
        urls = strings(node, "url")
        for url in urls:
            data = _data_at(url, self._document.path.parent)
            header = pictures.describe(data) if data else None
            if not header:
                continue
            mime, size = header
            if min(size) <= 0:
                break
            name = (node.get("DEF") or "Image") if url.startswith("data:") else Path(unquote(url)).name
            limits.IMAGE_SIDE.check(max(size), f'The image "{name}"')
            notes = Notes(node)
            return Image(notes.text("name", name), data, mime, size, bool(notes.number("srgb", srgb)))
        if urls:
            self._report.warn(
                f'The texture "{_shown(urls[0])}" is left out: it must be a PNG, JPEG or WebP file, at that path '
                f'from "{self._document.path.name}". Nothing is downloaded.'
            )
        return None


def _noted_extras(notes: Notes) -> dict[str, tuple[float, ...]]:
    names = notes.texts("inputs")
    return {name: tuple(notes.numbers(f"input{index}").tolist()) for index, name in enumerate(names)}


def _shown(url: str) -> str:
    """Without its author's folders. X3D takes a lone backslash for an escape, so a Windows path may have lost them."""
    if re.match(r"[A-Za-z]:[^/\\]", url):
        return "on another disk"
    return paths.last_name(url)[:_SHOWN_URL_LETTERS]


def _data_at(url: str, folder: Path) -> bytes:
    """From a data URL, or from a file at a relative path. Else empty."""
    try:
        if url.startswith("data:"):
            return base64.b64decode(url.partition(",")[2])
        path = _path_of(url, folder)
        return files.read_bytes(path) if path else b""
    except (ValueError, AvaportError):
        return b""


def _path_of(url: str, folder: Path) -> Path | None:
    if ":" in url or url.startswith(("/", "\\")):
        return None
    return paths.find_file(folder, unquote(url))


def references(path: Path) -> list[Path]:
    """The images beside a file that has been read without fault, also those that are missing."""
    found = []
    for node in Document(path).root.iter("ImageTexture"):
        for url in strings(node, "url"):
            if ":" not in url:
                found.append(_path_of(url, path.parent) or path.parent / unquote(url))
    return found
