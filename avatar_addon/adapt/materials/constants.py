"""Turn maps that are the same all over the surface into factors."""

from dataclasses import replace

import numpy as np

from ...core.report import Report
from ...geometry.arrays import Array
from ...model import pictures
from ...model.avatar import Avatar
from ...model.components.expressions import Expressions
from ...model.material import Image, Map, Material
from .quality import use_of
from .textures import linear

_NOISE = 2
_MOST_BYTES_A_TEXEL = 0.1  # a file with more has detail, and need not be decoded
_NEUTRAL = {"normal": (0.5, 0.5, 1), "occlusion": (1,)}


def without_constant_maps(avatar: Avatar, report: Report) -> Avatar:
    """Toon materials keep theirs, and so do those whose colours an expression sets."""
    bound = avatar.component(Expressions).tinted_materials
    texels, materials = [_only_texel(avatar, index) for index in range(len(avatar.images))], []
    for material in avatar.materials:
        for role, texture in () if material.toon or material.name in bound else material.maps.items():
            if (texel := texels[texture.image]) is not None and texture.wrap != "clip":
                material = _folded(material, role, texture, texel, avatar.images[texture.image])
        materials.append(material)
    if materials == list(avatar.materials):
        return avatar
    result = replace(avatar, materials=tuple(materials)).without_unused_images()
    for image in (image for image in avatar.images if image not in result.images):
        report.findings.setdefault("Images", {})[image.name] = "left out, as it is the same all over the surface"
    return result


def _only_texel(avatar: Avatar, index: int) -> Array | None:
    image = avatar.images[index]
    if len(image.data) > 1000 + _MOST_BYTES_A_TEXEL * image.texel_count or len(image.data) > 50_000:
        return None
    use = use_of(avatar, index)
    texels = pictures.decode(image)[use.texels]
    read = [index for index, channel in enumerate("rgba") if channel in use.channels]
    is_even = all(np.ptp(texels[:, channel]) <= _NOISE for channel in read)
    return np.median(texels[:: 1 + len(texels) // 1000], axis=0).astype(np.uint8) if is_even else None


def _folded(material: Material, role: str, texture: Map, texel: Array, image: Image) -> Material:
    values = linear(texel[None], image.srgb)[0, ["rgba".index(channel) for channel in texture.channel]].astype(float)
    maps = {name: each for name, each in material.maps.items() if name != role}
    if role in _NEUTRAL:
        return replace(material, maps=maps) if np.abs(values - _NEUTRAL[role]).max() < _NOISE / 255 else material
    if role in {"colour", "emission"}:
        return replace(material, maps=maps, **{role: tuple((values * getattr(material, role)).tolist())})  # type: ignore[arg-type]
    return (
        replace(material, maps=maps, **{role: getattr(material, role) * values.item()})
        if values.size == 1
        else material
    )
