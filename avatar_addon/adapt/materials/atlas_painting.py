"""Paint an atlas's images. A role that is the same on all tiles stays a factor, and needs no map."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.steps import Progress
from ...geometry.arrays import Array
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import COLOUR_ROLES, TOON_ROLES, Image, Map, Material, channel_slice
from .atlas_layout import Layout
from .textures import role_bytes
from .tiles import Tile, TilePainter, are_all_nearest

_SHEETS = {
    "Colour": {"colour": "rgb", "alpha": "a"},
    "Normal": {"normal": "rgb"},
    "Surface": {"occlusion": "r", "roughness": "g", "metallic": "b"},
    "Specular": {"specular": "a"},
    "Emission": {"emission": "rgb"},
    "Shade": {"shade": "rgb"},
    "Rim": {"rim": "rgb"},
    "Toon": {"shading_shift": "r", "outline_width": "g"},
}
"""Which roles share an image, in the channels where glTF wants them."""
_TOON_SHEETS = ("Colour", "Normal", "Emission", "Shade", "Rim", "Toon")


@dataclass(frozen=True)
class _Role:
    """What one role shows on all tiles."""

    name: str
    channel: str
    looks: list[Array]
    """For each tile, in linear light and less `offset`. Each broadcasts to the (H, W, C) of its window."""
    is_flat: bool
    offset: float
    peak: float
    """The factor on its map."""


def painted(
    material: Material, avatar: Avatar, tiles: list[Tile], layout: Layout, images: list[Image], progress: Progress
) -> Material:
    """The atlas's material with its factors and maps. New images are appended to `images`."""
    grids = [layout.grid(index, tile) for index, tile in enumerate(tiles)]
    for number, (sheet, channels) in enumerate(_SHEETS.items()):
        if not _uses_sheet(material, sheet):
            continue
        progress(number / len(_SHEETS))
        painters = [TilePainter(avatar, tile, grid) for tile, grid in zip(tiles, grids, strict=True)]
        shows_maps = sheet == "Colour" or bool(material.toon) or not material.unlit
        pixels = None
        for name, channel in channels.items():
            role = _paint_role(name, channel, painters, material)
            material = _with_factor(material, role)
            if role.is_flat or not shows_maps:
                continue
            if pixels is None:
                pixels = np.full((*layout.size[::-1], 4), 255, np.uint8)
            _write_role(pixels, role, layout)
            texture = Map(len(images), channel, nearest=are_all_nearest(tiles))
            material = replace(material, maps=material.maps | {name: texture})
        if pixels is not None:
            width, height = layout.size.tolist()
            is_srgb = any(name in COLOUR_ROLES for name in channels)
            data = pictures.encode_png(pixels)
            images.append(Image(f"{material.name} {sheet}", data, "image/png", (width, height), is_srgb))
    return material


def _uses_sheet(material: Material, sheet: str) -> bool:
    if material.toon:
        return sheet in _TOON_SHEETS
    return not any(role in TOON_ROLES for role in _SHEETS[sheet])


def _paint_role(name: str, channel: str, painters: list[TilePainter], atlas: Material) -> _Role:
    looks = []
    for painter in painters:
        look = painter.paint(name, atlas.unlit)
        looks.append(_alpha_in_atlas(look, painter.tile.material, atlas) if name == "alpha" else look)
    is_flat = all(look.shape[:2] == (1, 1) and np.allclose(look, looks[0][:1, :1]) for look in looks)

    # The map of the shading shift is added to its factor, and cannot be negative.
    offset = float(min(look.min() for look in looks)) if name == "shading_shift" else 0.0
    looks = [look - offset for look in looks]
    highest = float(max(look.max() for look in looks))
    peaks = {"emission": max(1.0, highest), "outline_width": highest, "shading_shift": highest}
    return _Role(name, channel, looks, is_flat, offset, peaks.get(name, 1.0))


def _alpha_in_atlas(alpha: Array, member: Material, atlas: Material) -> Array:
    """A masked material keeps its outline under the atlas's cutoff, or under blending."""
    if member.alpha_mode != "mask":
        return alpha
    if atlas.alpha_mode == "blend":
        return alpha >= member.cutoff
    return (alpha - member.cutoff + atlas.cutoff).clip(0, 1)


def _with_factor(material: Material, role: _Role) -> Material:
    values = role.looks[0].ravel() if role.is_flat else np.full(len(role.channel), role.peak)
    factors: dict[str, Any] = {role.name: tuple(values.tolist()) if role.channel == "rgb" else float(values[0])}
    if role.name == "shading_shift":
        factors = {"shading_shift": role.offset, "shading_shift_scale": role.peak or 1.0}
    if material.toon and role.name in TOON_ROLES:
        return replace(material, toon=replace(material.toon, **factors))
    has_factor = hasattr(material, role.name)  # normals and occlusion have none
    return replace(material, **factors) if has_factor else material


def _write_role(pixels: Array, role: _Role, layout: Layout) -> None:
    """Into its channels of the atlas's (H, W, 4) bytes."""
    for index, look in enumerate(role.looks):
        rows, columns = layout.window(index)
        values = look / role.peak if role.peak else look
        pixels[rows, columns, channel_slice(role.channel)] = role_bytes(role.name, values)
