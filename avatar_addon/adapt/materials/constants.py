"""Turn maps that are the same all over the surface into factors."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.report import Report
from ...geometry.arrays import Array
from ...model import pictures
from ...model.avatar import Avatar
from ...model.components.expressions import Expressions
from ...model.material import Material, channel_columns
from ...model.texture_use import uses_of
from .quality import use_of
from .textures import linear

_NOISE_LEVELS = 2
"""Of 255."""
_MOST_HEADER_BYTES = 1000
_MOST_BYTES_A_TEXEL = 0.1
_MOST_BYTES = 50_000
"""A file with more than these allow has detail, and need not be decoded."""
_TEXELS_FOR_MEDIAN = 1000
_NEUTRAL_VALUES = {"normal": (0.5, 0.5, 1), "occlusion": (1,)}
"""These roles have no factor, so their maps go only where they do nothing."""


def without_constant_maps(avatar: Avatar, report: Report) -> Avatar:
    """Toon materials keep theirs, and so do those whose colours an expression sets."""
    tinted = avatar.component(Expressions).tinted_materials
    foldable = [material for material in avatar.materials if not material.toon and material.name not in tinted]
    candidates = {texture.image for material in foldable for texture in material.maps.values()}
    constants = [_constant_value(avatar, index) if index in candidates else None for index in range(len(avatar.images))]
    materials = [
        material if material.toon or material.name in tinted else _with_constants_folded(material, constants)
        for material in avatar.materials
    ]
    if materials == list(avatar.materials):
        return avatar
    result = replace(avatar, materials=tuple(materials)).without_unused_images()
    for image in avatar.images:
        if image not in result.images:
            report.findings.setdefault("Images", {})[image.name] = "left out, as it is the same all over the surface"
    return result


def _constant_value(avatar: Avatar, index: int) -> Array | None:
    """(4,) linear, if the image has one value wherever it is used, in the channels that are read."""
    image = avatar.images[index]
    if len(image.data) > min(_MOST_HEADER_BYTES + _MOST_BYTES_A_TEXEL * image.texel_count, _MOST_BYTES):
        return None
    if _differs_among_triangles(avatar, index):
        return None
    use = use_of(avatar, index)
    texels = pictures.shared_pixels(image)[use.texels]
    read = [column for column, letter in enumerate("rgba") if letter in use.channels]
    if any(np.ptp(texels[:, column]) > _NOISE_LEVELS for column in read):
        return None
    some = texels[:: 1 + len(texels) // _TEXELS_FOR_MEDIAN]
    return linear(np.median(some, axis=0).astype(np.uint8), image.srgb)


def _differs_among_triangles(avatar: Avatar, index: int) -> bool:
    """A quick look at their middles, which settles it for most images."""
    image = avatar.images[index]
    for _, texture, triangles in uses_of(avatar, index):
        columns, rows = (np.floor(triangles.mean(axis=1) * image.size).astype(np.int64) % image.size).T
        texels = pictures.shared_pixels(image)[rows, columns][:, channel_columns(texture.channel)]
        if len(texels) and np.ptp(texels, axis=0).max() > _NOISE_LEVELS:
            return True
    return False


def _with_constants_folded(material: Material, constants: list[Array | None]) -> Material:
    """`constants` has one for each image."""
    maps = dict(material.maps)
    factors: dict[str, Any] = {}
    for role, texture in material.maps.items():
        constant = constants[texture.image]
        if constant is None or texture.wrap == "clip":
            continue
        values = constant[channel_columns(texture.channel)].astype(float)
        if role in _NEUTRAL_VALUES:
            if np.abs(values - _NEUTRAL_VALUES[role]).max() < _NOISE_LEVELS / 255:
                del maps[role]
        elif role in {"colour", "emission"}:
            factors[role] = tuple((values * getattr(material, role)).tolist())
            del maps[role]
        elif values.size == 1:
            factors[role] = getattr(material, role) * values.item()
            del maps[role]
    return replace(material, maps=maps, **factors)
