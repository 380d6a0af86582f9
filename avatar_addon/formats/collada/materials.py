"""COLLADA's common profile as materials."""

from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from ...core import files, limits, paths
from ...core.report import Report
from ...model import pictures
from ...model.material import Image, Map, Material
from ..xml_text import Element
from .document import NAME_LETTERS, SHOWN_LETTERS, Document, numbers

_SHADERS = ("constant", "lambert", "phong", "blinn")
_LIT_COLOURS = {"colour": "diffuse", "emission": "emission"}
_UNLIT_COLOURS = {"colour": "emission"}
"""These two give the shader's child that holds each role's colour or texture."""
_PLAIN_GREY = (0.8, 0.8, 0.8)
_IMAGE_FOLDERS = (".", "textures", "images")
_LEAST_ROUGHNESS = 0.05
"""A roughness of zero would need an infinite shininess."""


def roughness_for(shininess: float) -> float:
    """The inverse of `shininess_for`."""
    return float((2 / (max(shininess, 0) + 2)) ** 0.25)


def shininess_for(roughness: float) -> float:
    """The Blinn-Phong exponent of a like highlight: 2 / alpha**2 - 2, where alpha is the roughness squared."""
    return 2 / max(roughness, _LEAST_ROUGHNESS) ** 4 - 2


def path_of(image: Element, document: Path) -> Path | None:
    """One that was on its author's disk is looked for beside the document."""
    url = image.findtext("init_from/ref") or image.findtext("init_from") or ""
    stated = unquote(url.strip().replace("\\", "/")).removeprefix("file://")
    nearby = [f"{folder}/{PurePosixPath(stated).name}" for folder in _IMAGE_FOLDERS]
    for candidate in (stated, *nearby):
        path = paths.find_file(document.parent, candidate)
        if path:
            return path
    return None


def _read_picture(path: Path) -> bytes:
    """Older kinds, such as TGA, BMP and DDS, become PNG."""
    data = files.read_bytes(path)
    header = pictures.describe(data)
    if header:
        _, size = header
        limits.IMAGE_SIDE.check(max(size), f'The image "{path.name}"')
        return data
    with suppress(OSError):
        return pictures.encode_png(pictures.decode_any(data, path.name))
    return data


class Materials:
    """Gathers the materials and images that meshes use."""

    def __init__(self, document: Document, report: Report) -> None:
        self._document = document
        self._report = report
        self.materials: dict[Element, Material] = {}
        self.images: dict[tuple[Element, bool], Image] = {}
        """By their element, and by whether they are used as sRGB."""

    def index_of(self, element: Element) -> int:
        if element not in self.materials:
            self.materials[element] = self._read(element)
        return list(self.materials).index(element)

    def _read(self, element: Element) -> Material:
        name = (element.get("name") or element.get("id", "Material"))[:NAME_LETTERS]
        instance = element.find("instance_effect")
        if instance is None:
            return Material(name, _PLAIN_GREY)
        effect = self._document.target(instance.get("url"))
        shader = next((each for each in effect.findall("profile_COMMON/technique/*") if each.tag in _SHADERS), None)
        if shader is None:
            return Material(name, _PLAIN_GREY)

        is_unlit = shader.tag == "constant"
        colour_tags = _UNLIT_COLOURS if is_unlit else _LIT_COLOURS
        factors = _colours(shader, colour_tags)
        maps = self._maps(effect, shader, colour_tags)
        if "emission" in maps:
            factors["emission"] = (1.0, 1.0, 1.0)
        shininess = numbers(shader.find("shininess/float"))
        if len(shininess):
            factors["roughness"] = roughness_for(shininess[0])
        refraction = numbers(shader.find("index_of_refraction/float"))
        if len(refraction) and refraction[0] >= 1:
            factors["extras"] = {"IOR": (float(refraction[0]),)}
        alpha = _alpha(shader)
        alpha_mode = "blend" if alpha < 1 or "alpha" in maps else "opaque"
        return Material(name, **factors, alpha=alpha, alpha_mode=alpha_mode, unlit=is_unlit, maps=maps)

    def _maps(self, effect: Element, shader: Element, colour_tags: dict[str, str]) -> dict[str, Map]:
        textures = {role: shader.find(f"{tag}/texture") for role, tag in colour_tags.items()}
        textures["alpha"] = shader.find("transparent/texture")
        textures["normal"] = effect.find(".//bump/texture")
        maps = {}
        for role, texture in textures.items():
            if texture is None:
                continue
            image = self._image_index(_image_id(effect, texture), srgb=role != "normal")
            if image is not None:
                maps[role] = Map(image, "a" if role == "alpha" else "rgb")
        return maps

    def _image_index(self, image_id: str, *, srgb: bool) -> int | None:
        """Its place in `images`, or None if it cannot be read."""
        element = self._document.by_id.get(image_id.removeprefix("#"))
        path = None if element is None else path_of(element, self._document.path)
        data = _read_picture(path) if path else b""
        header = pictures.describe(data)
        if element is None or not path or not header:
            shown = path.name if path else image_id[:SHOWN_LETTERS]
            self._report.warn(f'The image "{shown}" is missing or unreadable; put it beside the file.')
            return None
        mime, size = header
        self.images.setdefault((element, srgb), Image(element.get("name") or path.stem, data, mime, size, srgb))
        return list(self.images).index((element, srgb))


def _colours(shader: Element, colour_tags: dict[str, str]) -> dict[str, Any]:
    """The RGB of each role for which the shader states a colour."""
    colours = {}
    for role, tag in colour_tags.items():
        rgba = numbers(shader.find(f"{tag}/color"))
        if len(rgba) >= 3:
            colours[role] = tuple(rgba[:3].tolist())
    return colours


def _image_id(effect: Element, texture: Element) -> str:
    """A texture names a sampler, which names a surface, which names the image. Either of the two may be left out."""
    parameters = {each.get("sid"): each for each in effect.iter("newparam")}
    name = texture.get("texture", "")
    for _ in ("sampler", "surface"):
        if name in parameters:
            name = _reference_in(parameters[name])
    return name


def _reference_in(parameter: Element) -> str:
    instance = parameter.find(".//instance_image")  # as COLLADA 1.5 has it
    url = "" if instance is None else instance.get("url", "")
    return (parameter.findtext(".//source") or parameter.findtext(".//init_from") or url).strip()


def _alpha(shader: Element) -> float:
    """By the specification's two modes. Exporters that have them the wrong way round give 0, which nobody means."""
    stated = numbers(shader.find("transparency/float"))
    transparency = float(stated[0]) if len(stated) else 1.0
    transparent = shader.find("transparent")
    if transparent is None:
        return 1.0
    rgba = numbers(transparent.find("color"))
    if len(rgba) != 4:
        return 1.0
    is_by_colour = transparent.get("opaque") == "RGB_ZERO"
    alpha = 1 - rgba[:3].mean() * transparency if is_by_colour else rgba[3] * transparency
    return float(min(alpha, 1)) if alpha > 0 else 1.0
