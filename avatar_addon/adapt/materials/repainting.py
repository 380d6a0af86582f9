"""Repaint maps for formats that fix how an image is read: glTF by its role, and FBX also with no factor on it."""

from dataclasses import replace
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from ...geometry import raster
from ...geometry.arrays import Array
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import COLOUR_ROLES, Image, Map, Material, to_bytes
from .textures import linear, srgb_bytes
from .tiles import LUMA

_SHARED_IMAGES = (
    {"colour": "rgb", "alpha": "a"},
    {"roughness": "g", "metallic": "b"},
    {"occlusion": "r"},
    {"specular": "a"},
    {"shading_shift": "r"},
    {"outline_width": "g"},
    {"uv_mask": "b"},
)
_GREY_ROLES = ("metallic", "roughness", "specular")


def with_gltf_maps(avatar: Avatar) -> Avatar:
    """Colours become sRGB in three channels, and all else numbers in the image and channel where glTF has them."""
    images = list(avatar.images)

    @cache
    def converted(index: int, channel: str, kind: str) -> tuple[int, str]:
        image = images[index]
        if kind == "normal" and not image.srgb:
            return index, channel
        if kind == "colour" and image.srgb and channel == "rgb":
            return index, channel
        if kind == "number" and (channel == "a" or (channel != "rgb" and not image.srgb)):
            return index, channel
        pixels = pictures.decode(image)
        if kind == "number" and not image.srgb and not np.ptp(pixels[..., :3], axis=2).any():
            return index, channel
        values = linear(pixels, image.srgb)[..., ["rgba".index(letter) for letter in channel]]
        values = values @ LUMA[:, None] if kind == "number" and channel == "rgb" else values
        pixels[..., :3], pixels[..., 3] = srgb_bytes(values) if kind == "colour" else to_bytes(values), 255
        data = pictures.encode_png(pixels)
        images.append(Image(f"{image.name} {kind}", data, "image/png", image.size, kind == "colour"))
        return len(images) - 1, "rgb"

    def fitted(role: str, texture: Map) -> Map:
        kind = "colour" if role in COLOUR_ROLES else "normal" if role == "normal" else "number"
        image, channel = converted(texture.image, texture.channel, kind)
        return replace(texture, image=image, channel=channel)

    materials = tuple(replace(m, maps={role: fitted(role, t) for role, t in m.maps.items()}) for m in avatar.materials)
    materials = tuple(reduce(partial(_packed, images=images), _SHARED_IMAGES, m) for m in materials)
    return replace(avatar, materials=materials, images=tuple(images)).without_unused_images()


def _packed(material: Material, channels: dict[str, str], images: list[Image]) -> Material:
    """The roles of one image, laid as the first of them is. A channel that is read and has no map becomes white."""
    maps = {role: material.maps[role] for role in channels if role in material.maps}
    unread = {
        "alpha": material.alpha_mode == "opaque",
        "metallic": not material.metallic,
        "roughness": not material.roughness,
    }
    wanted = [role for role in channels if not unread.get(role)]
    if not (present := [role for role in wanted if role in maps]):
        return replace(material, maps={role: t for role, t in material.maps.items() if role not in channels})
    lead = maps[present[0]]
    image, placed = images[lead.image], {role: replace(lead, channel=channels[role]) for role in present}
    is_grey = "alpha" not in channels and "specular" not in channels and lead.channel == "rgb"
    fits = all(maps[role] == (lead if is_grey else placed[role]) for role in present)
    lacks = [role for role in wanted if role not in maps]
    if lacks == ["alpha"] and (image.mime == "image/jpeg" or pictures.decode(image)[..., 3].min() == 255):
        lacks = []
    if lacks or not fits:
        width, height = np.max([images[maps[role].image].size for role in present], axis=0).tolist()
        pixels = np.full((height, width, 4), 255, np.uint8)
        for role in present:
            source = raster.resized(pictures.decode(images[maps[role].image]).astype(np.float32), width, height).round()
            columns = ["rgba".index(letter) for letter in channels[role]]
            pixels[..., columns] = source[
                ..., ["rgba".index(letter) for letter in maps[role].channel[: len(columns)]]
            ].clip(0, 255)
        data = pictures.encode_png(pixels)
        images.append(Image(f"{material.name} {present[0]}", data, "image/png", (width, height), "colour" in channels))
        placed = {role: replace(texture, image=len(images) - 1) for role, texture in placed.items()}
    return replace(material, maps={role: t for role, t in material.maps.items() if role not in channels} | placed)


def with_plain_materials(avatar: Avatar) -> Avatar:
    """Factors, channels and cutoffs are painted into new images."""
    images = list(avatar.images)
    materials = tuple(_plain(material, images) for material in avatar.materials)
    return replace(avatar, materials=materials, images=tuple(images)).without_unused_images()


def _plain(material: Material, images: list[Image]) -> Material:
    """New images are appended to `images`."""
    maps = dict(material.maps)
    factors: dict[str, Any] = {}

    def values(role: str) -> Array:
        texture = material.maps[role]
        pixels = linear(pictures.decode(images[texture.image]), images[texture.image].srgb)
        return pixels[..., ["rgba".index(channel) for channel in texture.channel]]

    def painted(role: str, colours: Array, alpha: Array | int = 255) -> int:
        size = images[material.maps[role].image].size
        pixels = np.empty((*size[::-1], 4), np.uint8)
        pixels[..., :3], pixels[..., 3] = colours, alpha
        name, data = f"{material.name} {role}", pictures.encode_png(pixels)
        images.append(Image(name, data, "image/png", size, role not in _GREY_ROLES))
        return len(images) - 1

    alpha, masked = None, material.alpha_mode == "mask"
    if material.alpha_mode == "opaque":
        maps.pop("alpha", None)
    elif "alpha" in maps:
        alpha, factors["alpha"] = values("alpha").mean(axis=2) * material.alpha, 1.0
        alpha = to_bytes(alpha >= material.cutoff if masked else alpha)
    elif masked:
        factors["alpha"] = float(material.alpha >= material.cutoff)
    new_alpha = alpha is not None and (masked or material.alpha != 1 or maps["alpha"].channel != "a")
    together = alpha is not None and maps.get("colour") == replace(maps["alpha"], channel="rgb")

    for role in (role for role in (*COLOUR_ROLES, *_GREY_ROLES) if role in maps):
        factor = np.array(getattr(material, role), np.float32)
        peak, carries_alpha = max(1.0, float(factor.max())), together and role == "colour"
        misread = maps[role].channel != "rgb" or images[maps[role].image].srgb != (role in COLOUR_ROLES)
        if (factor != peak).any() or misread or (carries_alpha and new_alpha):
            look = values(role) * factor / peak
            colours = srgb_bytes(look) if role in COLOUR_ROLES else to_bytes(look)
            image = painted(role, colours, alpha if carries_alpha and alpha is not None else 255)
            maps[role] = replace(maps[role], image=image, channel="rgb")
            if carries_alpha:
                maps["alpha"], new_alpha = replace(maps[role], channel="a"), False
        factors[role] = 1.0 if role in _GREY_ROLES else (peak if role == "emission" else 1.0,) * 3
    if alpha is not None and new_alpha:
        maps["alpha"] = replace(maps["alpha"], image=painted("alpha", alpha[..., None], alpha), channel="a")
    if material.unlit:
        factors |= {"specular": 0.0, "roughness": 1.0, "metallic": 0.0}
    mode = "blend" if masked else material.alpha_mode
    return replace(material, maps=maps, alpha_mode=mode, unlit=False, vertex_colour=None, vertex_alpha=None, **factors)


def without_toon(avatar: Avatar) -> Avatar:
    """Toon materials become plainly unlit ones."""
    if not any(material.toon for material in avatar.materials):
        return avatar
    materials = (
        replace(
            m, toon=None, emission=(0.0, 0.0, 0.0), maps={r: t for r, t in m.maps.items() if r in {"colour", "alpha"}}
        )
        if m.toon
        else m
        for m in avatar.materials
    )
    return replace(avatar, materials=tuple(materials)).without_unused_images()
