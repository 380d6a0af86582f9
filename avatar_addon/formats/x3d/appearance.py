"""Materials and images, to and from X3D's Appearance.

X3D's own fields hold what they can, for other readers. Notes hold each map's channel and placement exactly.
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
from ...model.avatar import Avatar
from ...model.material import ALPHA_MODES, CHANNELS, MAP_ROLES, WRAPS, Image, Map, Material, to_linear
from ..xml_text import Element
from .document import Document
from .fields import Notes, add, add_notes, flag, number, strings, token, vector

_TEXTURE_FIELDS = {
    "colour": "baseTexture",
    "normal": "normalTexture",
    "emission": "emissiveTexture",
    "occlusion": "occlusionTexture",
    "roughness": "metallicRoughnessTexture",
}
_MATERIALS = ("PhysicalMaterial", "UnlitMaterial", "Material", "TwoSidedMaterial")
_BOUNDARY_MODES = {
    "repeat": "REPEAT",
    "extend": "CLAMP_TO_EDGE",
    "clip": "CLAMP_TO_BOUNDARY",
    "mirror": "MIRRORED_REPEAT",
}
_PNG_WITH_ALPHA = (b"\x04", b"\x06")


def add_images(parent: Element, images: tuple[Image, ...], materials: tuple[Material, ...]) -> None:
    """In shapes that are never drawn, so that each is defined once, also where X3D has no field for its use."""
    hidden = add(parent, "Switch", whichChoice=-1)
    for index, image in enumerate(images):
        texture = add(add(add(hidden, "Shape"), "Appearance"), "ImageTexture", DEF=f"image_{index}", url=[_url(image)])
        add_notes(texture, name=image.name, srgb=image.srgb)
        _set_sampling(texture, _first_use(materials, index))


def _first_use(materials: tuple[Material, ...], image: int) -> Map:
    return next((t for material in materials for t in material.maps.values() if t.image == image), Map(image))


def _url(image: Image) -> str:
    return f"data:{image.mime};base64,{base64.b64encode(image.data).decode()}"


def _add_texture(node: Element, texture: Map, field: str, avatar: Avatar) -> None:
    """Sampling belongs to the texture's node, so an image that is sampled in two ways is written twice."""
    first = _first_use(avatar.materials, texture.image)
    if (first.wrap, first.nearest) == (texture.wrap, texture.nearest):
        add(node, "ImageTexture", USE=f"image_{texture.image}", containerField=field)
    else:
        _set_sampling(
            add(node, "ImageTexture", url=[_url(avatar.images[texture.image])], containerField=field), texture
        )


def _set_sampling(node: Element, texture: Map) -> None:
    if texture.wrap in {"extend", "clip"}:
        node.attrib.update({"repeatS": "false", "repeatT": "false"})
    if texture.nearest or texture.wrap in {"mirror", "clip"}:
        mode = _BOUNDARY_MODES[texture.wrap]
        filters = ("NEAREST_PIXEL",) * 2 if texture.nearest else ("AVG_PIXEL", "AVG_PIXEL_AVG_MIPMAP")
        add(
            node,
            "TextureProperties",
            boundaryModeS=mode,
            boundaryModeT=mode,
            magnificationFilter=filters[0],
            minificationFilter=filters[1],
            generateMipMaps=not texture.nearest,
        )


def add_appearance(shape: Element, material: Material, name: str, avatar: Avatar) -> None:
    appearance = add(
        shape, "Appearance", DEF=name, alphaMode=material.alpha_mode.upper(), alphaCutoff=_share(material.cutoff)
    )
    notes: dict[str, object] = {}
    for role, placement in material.maps.items():
        notes[role + "Map"] = [f"image_{placement.image}", placement.channel, placement.wrap, placement.uv_map]
        notes[role + "Placement"] = (*placement.offset, placement.rotation, *placement.scale, placement.nearest)
    notes |= {f"input{index}": values for index, values in enumerate(material.extras.values())}
    add_notes(
        appearance,
        name=material.name,
        specular=material.specular,
        emission=material.emission if max(material.emission) > 1 else None,
        vertexColour=material.vertex_colour,
        vertexAlpha=material.vertex_alpha,
        inputs=list(material.extras) or None,
        **notes,
    )
    colour, transparency = _share(material.colour), _share(1 - material.alpha)
    if material.unlit:
        node = add(appearance, "UnlitMaterial", emissiveColor=colour, transparency=transparency)
    else:
        node = add(
            appearance,
            "PhysicalMaterial",
            baseColor=colour,
            transparency=transparency,
            metallic=_share(material.metallic),
            roughness=_share(material.roughness),
            emissiveColor=_share(material.emission),
            normalScale=max(0.0, material.normal_strength),
        )
    for role, field in {"colour": "emissiveTexture"}.items() if material.unlit else _TEXTURE_FIELDS.items():
        if (texture := material.maps.get(role)) and (role != "roughness" or texture.channel == "g"):
            _add_texture(node, texture, field, avatar)
            if texture.uv_map:
                node.set(field + "Mapping", token(texture.uv_map))
    if (texture := material.maps.get("colour")) and not np.allclose(texture.place(np.eye(3, 2)), np.eye(3, 2)):
        shift = texture.offset @ np.linalg.pinv(texture.place(np.eye(2)) - texture.offset)
        add(appearance, "TextureTransform", translation=shift, rotation=texture.rotation, scale=texture.scale)


def _share(values: float | tuple[float, ...]) -> Array:
    return np.clip(np.asarray(values, float), 0, 1)


class Appearances:
    """Gathers the distinct materials and images that shapes use."""

    def __init__(self, document: Document, report: Report) -> None:
        self._document, self._report = document, report
        self.materials: list[Material] = []
        self.images: list[Image] = []
        self._places: dict[Element, int | None] = {}

    def index_of(self, appearance: Element | None, *, culled: bool, coloured: bool) -> int:
        """-1 for a shape that has no look of its own."""
        if appearance is None and not coloured:
            return -1
        notes = Notes(appearance)
        material = replace(self._factors(appearance), culled=culled)
        material = self._with_notes(material, notes) if notes else self._with_textures(material, appearance, coloured)
        names = [known.name for known in self.materials]
        for index, known in enumerate(self.materials):
            if known == material or (not material.name and replace(known, name="") == material):
                return index
        limits.MESHES.check(len(names) + 1, "The list of materials")
        self.materials.append(replace(material, name=material.name or f"Material{len(names) + 1}"))
        return len(names)

    def is_linear(self, appearance: Element | None) -> bool:
        """X3D's older materials and their vertex colours are given as they are displayed."""
        return bool(Notes(appearance)) or self._document.child(appearance, "PhysicalMaterial") is not None

    def placed(self, appearance: Element | None, uvs: Array) -> Array:
        """With another program's TextureTransform applied."""
        node = self._document.child(appearance, "TextureTransform")
        if node is None or Notes(appearance):
            return uvs
        centre, angle = vector(node, "center", 0, 0), number(node, "rotation", 0) * self._document.radian
        turned = Map(0, rotation=angle).place(uvs + vector(node, "translation", 0, 0) + centre)
        return np.asarray(turned * vector(node, "scale", 1, 1) - centre)

    def _factors(self, appearance: Element | None) -> Material:
        node = self._document.child(appearance, *_MATERIALS)
        if appearance is None or node is None:
            return Material("")

        def colour(name: str, default: float) -> tuple[float, float, float]:
            values = vector(node, name, default, default, default).clip(0, 1)
            red, green, blue = (values if self.is_linear(appearance) else to_linear(values)).tolist()
            return red, green, blue

        def share(name: str, default: float) -> float:
            return min(1.0, max(0.0, number(node, name, default)))

        alpha, mode = 1 - share("transparency", 0), appearance.get("alphaMode", "").strip().lower()
        material = Material(
            appearance.get("DEF") or node.get("DEF") or "",
            alpha=alpha,
            alpha_mode=mode if mode in ALPHA_MODES else "blend" if alpha < 1 else "opaque",
            cutoff=number(appearance, "alphaCutoff", 0.5),
            normal_strength=number(node, "normalScale", 1),
        )
        if node.tag == "UnlitMaterial":
            return replace(material, colour=colour("emissiveColor", 1), unlit=True)
        material = replace(material, emission=colour("emissiveColor", 0))
        if node.tag == "PhysicalMaterial":
            return replace(
                material, colour=colour("baseColor", 1), metallic=share("metallic", 1), roughness=share("roughness", 1)
            )
        specular = max(colour("specularColor", 0)) ** 0.5
        return replace(
            material, colour=colour("diffuseColor", 0.8), roughness=1 - share("shininess", 0.2), specular=specular
        )

    def _with_notes(self, material: Material, notes: Notes) -> Material:
        maps = {}
        for role in (role for role in MAP_ROLES if role + "Map" in notes):
            name, channel, wrap, uv_map = [*notes.texts(role + "Map"), "", "", "", ""][:4]
            require(
                channel in CHANNELS and wrap in WRAPS and name in self._document.named, "a material's map is impossible"
            )
            u, v, rotation, wide, high, nearest = notes.vector(role + "Placement", 0, 0, 0, 1, 1, 0)
            if (image := self._image(self._document.named[name], srgb=True)) is not None:
                maps[role] = Map(image, channel, uv_map, (u, v), rotation, (wide, high), wrap, bool(nearest))
        red, green, blue = notes.vector("emission", *material.emission)
        return replace(
            material,
            name=notes.text("name", material.name),
            specular=notes.number("specular", 0.5),
            emission=(red, green, blue),
            vertex_colour=notes.text("vertexColour", None),
            vertex_alpha=notes.text("vertexAlpha", None),
            maps=maps,
            extras={name: tuple(notes.numbers(f"input{i}").tolist()) for i, name in enumerate(notes.texts("inputs"))},
        )

    def _with_textures(self, material: Material, appearance: Element | None, coloured: bool) -> Material:
        document, maps = self._document, {}
        node = document.child(appearance, *_MATERIALS)
        fields = {"colour": "emissiveTexture"} if material.unlit else _TEXTURE_FIELDS
        textures = {role: document.child(node, "ImageTexture", field=field) for role, field in fields.items()}
        older = document.child(node, "ImageTexture", field="diffuseTexture"), document.child(appearance, "ImageTexture")
        layered = document.child(document.child(appearance, "MultiTexture"), "ImageTexture")
        textures["colour"] = next(
            (texture for texture in (textures["colour"], *older, layered) if texture is not None), None
        )
        for role, texture in textures.items():
            if texture is not None and (image := self._image(texture, srgb=role in {"colour", "emission"})) is not None:
                wrap = "repeat" if flag(texture, "repeatS", True) else "extend"
                stated = document.child(texture, "TextureProperties")
                sampling = {} if stated is None else {name: str(text).strip('" ') for name, text in stated.items()}
                wrap = {mode: name for name, mode in _BOUNDARY_MODES.items()}.get(
                    sampling.get("boundaryModeS", ""), wrap
                )
                nearest = sampling.get("magnificationFilter") == "NEAREST_PIXEL"
                maps[role] = Map(
                    image, {"roughness": "g", "occlusion": "r"}.get(role, "rgb"), wrap=wrap, nearest=nearest
                )
        if "roughness" in maps:
            maps["metallic"] = replace(maps["roughness"], channel="b")
        if "colour" in maps and self._has_alpha(maps["colour"], appearance):
            maps["alpha"] = replace(maps["colour"], channel="a")
            material = replace(material, alpha_mode=material.alpha_mode.replace("opaque", "blend"))
        replaced = coloured or ("colour" in maps and document.root.get("version", "").strip().startswith("3"))
        colour = (1.0, 1.0, 1.0) if replaced else material.colour
        return replace(material, colour=colour, maps=maps, vertex_colour="" if coloured else None)

    def _has_alpha(self, texture: Map, appearance: Element | None) -> bool:
        image, mode = self.images[texture.image], "" if appearance is None else appearance.get("alphaMode", "")
        return mode.upper() != "OPAQUE" and image.mime == "image/png" and image.data[25:26] in _PNG_WITH_ALPHA

    def _image(self, node: Element, *, srgb: bool) -> int | None:
        if node not in self._places:
            urls, notes = strings(node, "url"), Notes(node)
            found = ((url, data) for url in urls if (data := _data_at(url, self._document.path.parent)))
            url, data, header = next(((u, d, h) for u, d in found if (h := pictures.describe(d))), ("", b"", None))
            self._places[node] = None
            if header and min(header[1]) > 0:
                name = (node.get("DEF") or "Image") if url.startswith("data:") else Path(unquote(url)).name
                limits.IMAGE_SIDE.check(max(header[1]), f'The image "{name}"')
                self._places[node] = len(self.images)
                self.images.append(Image(notes.text("name", name), data, *header, bool(notes.number("srgb", srgb))))
            elif urls:
                self._report.warn(
                    f'The texture "{_shown(urls[0])}" is left out: it must be a PNG, JPEG or WebP file, at that path '
                    f'from "{self._document.path.name}". Nothing is downloaded.'
                )
        return self._places[node]


def _shown(url: str) -> str:
    """Without its author's folders. X3D takes a lone backslash for an escape, so a Windows path may have lost them."""
    return "on another disk" if re.match(r"[A-Za-z]:[^/\\]", url) else paths.last_name(url)[:80]


def _data_at(url: str, folder: Path) -> bytes:
    """From a data URL, or from a file at a relative path. Else empty."""
    try:
        if url.startswith("data:"):
            return base64.b64decode(url.partition(",")[2])
        return files.read_bytes(path) if (path := _path_of(url, folder)) else b""
    except (ValueError, AvaportError):
        return b""


def _path_of(url: str, folder: Path) -> Path | None:
    return None if ":" in url or url.startswith(("/", "\\")) else paths.find_file(folder, unquote(url))


def references(path: Path) -> list[Path]:
    """The images beside a file that has been read without fault, also those that are missing."""
    urls = (url for node in Document(path).root.iter("ImageTexture") for url in strings(node, "url"))
    return [_path_of(url, path.parent) or path.parent / unquote(url) for url in urls if ":" not in url]
