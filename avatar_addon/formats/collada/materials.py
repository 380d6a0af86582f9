"""COLLADA's common profile as materials."""

from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from ...core import files, limits, paths
from ...core.report import Report
from ...model import pictures
from ...model.material import Image, Map, Material
from ..xml_text import Element
from .document import Document, numbers


def path_of(image: Element, document: Path) -> Path | None:
    """One that was on its author's disk is looked for beside the document."""
    name = unquote(
        (image.findtext("init_from/ref") or image.findtext("init_from") or "").strip().replace("\\", "/")
    ).removeprefix("file://")
    places = [name, *(f"{inner}/{PurePosixPath(name).name}" for inner in (".", "textures", "images"))]
    return next(filter(None, (paths.find_file(document.parent, place) for place in places)), None)


def _picture(path: Path) -> bytes:
    """Older kinds, such as TGA, BMP and DDS, become PNG."""
    data = files.read_bytes(path)
    if header := pictures.describe(data):
        limits.IMAGE_SIDE.check(max(header[1]), f'The image "{path.name}"')
        return data
    with suppress(OSError):
        return pictures.encode_png(pictures.decode_any(data, path.name))
    return data


class Materials:
    def __init__(self, document: Document, report: Report) -> None:
        self.document, self.report = document, report
        self.materials: dict[Element, Material] = {}
        self.images: dict[tuple[Element, bool], Image] = {}

    def number_of(self, element: Element) -> int:
        if element not in self.materials:
            self.materials[element] = self._read(element)
        return list(self.materials).index(element)

    def _read(self, element: Element) -> Material:
        name, instance = (element.get("name") or element.get("id", "Material"))[:200], element.find("instance_effect")
        effect = None if instance is None else self.document.target(instance.get("url"))
        shader = next(
            (
                each
                for each in ([] if effect is None else effect.findall("profile_COMMON/technique/*"))
                if each.tag in {"constant", "lambert", "phong", "blinn"}
            ),
            None,
        )
        if effect is None or shader is None:
            return Material(name, (0.8, 0.8, 0.8))
        is_unlit = shader.tag == "constant"
        roles = {"colour": "emission"} if is_unlit else {"colour": "diffuse", "emission": "emission"}
        values: dict[str, Any] = {
            role: tuple(rgb[:3].tolist())
            for role, tag in roles.items()
            if len(rgb := numbers(shader.find(f"{tag}/color"))) > 2
        }
        textures = {role: shader.find(f"{tag}/texture") for role, tag in (roles | {"alpha": "transparent"}).items()} | {
            "normal": effect.find(".//bump/texture")
        }
        maps = {
            role: found
            for role, texture in textures.items()
            if texture is not None and (found := self._map(effect, texture, role))
        }
        values |= {"emission": (1.0, 1.0, 1.0)} if "emission" in maps else {}
        if len(shine := numbers(shader.find("shininess/float"))):
            values["roughness"] = float((2 / (max(shine[0], 0) + 2)) ** 0.25)
        if len(index := numbers(shader.find("index_of_refraction/float"))) and index[0] >= 1:
            values["extras"] = {"IOR": (float(index[0]),)}
        alpha = _alpha(shader)
        return Material(
            name,
            **values,
            alpha=alpha,
            alpha_mode="blend" if alpha < 1 or "alpha" in maps else "opaque",
            unlit=is_unlit,
            maps=maps,
        )

    def _map(self, effect: Element, texture: Element, role: str) -> Map | None:
        name, parameters = texture.get("texture", ""), {each.get("sid"): each for each in effect.iter("newparam")}
        for _ in range(2):  # from the sampler to the surface, and on to the image
            if (parameter := parameters.get(name)) is not None:
                instance = parameter.find(".//instance_image")
                name = (
                    parameter.findtext(".//source")
                    or parameter.findtext(".//init_from")
                    or ("" if instance is None else instance.get("url", ""))
                ).strip()
        element = self.document.by_id.get(name.removeprefix("#"))
        path = None if element is None else path_of(element, self.document.path)
        header = pictures.describe(data := _picture(path) if path else b"")
        if element is None or not path or not header:
            self.report.warn(
                f'The image "{path.name if path else name[:60]}" is missing or unreadable; put it beside the file.'
            )
            return None
        key = element, role != "normal"
        self.images.setdefault(key, Image(element.get("name") or path.stem, data, *header, key[1]))
        return Map(list(self.images).index(key), "a" if role == "alpha" else "rgb")


def _alpha(shader: Element) -> float:
    """By the specification's two modes. Exporters that have them the wrong way round give 0, which nobody means."""
    transparent, amount = shader.find("transparent"), float(np.append(numbers(shader.find("transparency/float")), 1)[0])
    if transparent is None or len(colour := numbers(transparent.find("color"))) != 4:
        return 1.0
    alpha = 1 - colour[:3].mean() * amount if transparent.get("opaque") == "RGB_ZERO" else colour[3] * amount
    return float(min(alpha, 1)) if alpha > 0 else 1.0
