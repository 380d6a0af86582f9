"""Repaint maps for formats that fix how an image is read: glTF by its role, and FBX also with no factor on it.

Functions that take a list of `images` append the ones that they paint to it.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ...geometry import raster
from ...geometry.arrays import Array
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import COLOUR_ROLES, Image, Map, Material, channel_columns, to_bytes
from .textures import LUMA, linear, role_bytes, srgb_bytes

_GLTF_CHANNELS = (
    {"colour": "rgb", "alpha": "a"},
    {"roughness": "g", "metallic": "b"},
    {"occlusion": "r"},
    {"specular": "a"},
    {"shading_shift": "r"},
    {"outline_width": "g"},
    {"uv_mask": "b"},
)
"""For each image that glTF has: the channel of each role in it."""
_GREY_ROLES = ("metallic", "roughness", "specular")


def with_gltf_maps(avatar: Avatar) -> Avatar:
    """Colours become sRGB in three channels, and all else numbers in the image and channel where glTF has them."""
    images = list(avatar.images)

    @cache
    def converted(index: int, channel: str, kind: str) -> tuple[int, str]:
        if _is_read_rightly(images[index], channel, kind):
            return index, channel
        images.append(_converted_image(images[index], channel, kind))
        return len(images) - 1, "rgb"

    materials = []
    for material in avatar.materials:
        maps = {}
        for role, texture in material.maps.items():
            image, channel = converted(texture.image, texture.channel, _kind_of(role))
            maps[role] = replace(texture, image=image, channel=channel)
        materials.append(replace(material, maps=maps))
    for index in range(len(materials)):
        for channels in _GLTF_CHANNELS:
            materials[index] = _with_shared_image(materials[index], channels, images)
    return replace(avatar, materials=tuple(materials), images=tuple(images)).without_unused_images()


def _kind_of(role: str) -> str:
    if role in COLOUR_ROLES:
        return "colour"
    return "normal" if role == "normal" else "number"


def _is_read_rightly(image: Image, channel: str, kind: str) -> bool:
    """Whether glTF would take the same values from it, in a map of this kind."""
    if kind == "normal":
        return not image.srgb
    if kind == "colour":
        return image.srgb and channel == "rgb"
    if channel == "a":
        return True
    if image.srgb:
        return False
    return channel != "rgb" or _is_grey(image)


def _is_grey(image: Image) -> bool:
    return not np.ptp(pictures.decode(image)[..., :3], axis=2).any()


def _converted_image(image: Image, channel: str, kind: str) -> Image:
    """What a map reads of it, in red, green and blue."""
    pixels = pictures.decode(image)
    values = linear(pixels, image.srgb)[..., channel_columns(channel)]
    if kind == "number" and channel == "rgb":
        values = values @ LUMA[:, None]
    pixels[..., :3] = srgb_bytes(values) if kind == "colour" else to_bytes(values)
    pixels[..., 3] = 255
    return Image(f"{image.name} {kind}", pictures.encode_png(pixels), "image/png", image.size, kind == "colour")


def _with_shared_image(material: Material, channels: dict[str, str], images: list[Image]) -> Material:
    """These roles in one image, laid as the first of them is. A channel that is read and has no map becomes white."""
    other_maps = {role: texture for role, texture in material.maps.items() if role not in channels}
    read_roles = [role for role in channels if _is_read(material, role)]
    maps = {role: material.maps[role] for role in read_roles if role in material.maps}
    if not maps:
        return replace(material, maps=other_maps)
    first_role, first_map = next(iter(maps.items()))
    shared = {role: replace(first_map, channel=channels[role]) for role in maps}

    # A grey image has the same value in red, green and blue, so it serves any role that reads one of those.
    is_grey = first_map.channel == "rgb" and "a" not in channels.values()
    is_in_place = all(texture == first_map for texture in maps.values()) if is_grey else maps == shared
    unmapped = [role for role in read_roles if role not in maps]
    is_complete = not unmapped or (unmapped == ["alpha"] and _is_opaque(images[first_map.image]))
    if not (is_in_place and is_complete):
        pixels = _gathered_pixels(maps, channels, images)
        size = (pixels.shape[1], pixels.shape[0])
        data = pictures.encode_png(pixels)
        images.append(Image(f"{material.name} {first_role}", data, "image/png", size, "colour" in channels))
        shared = {role: replace(texture, image=len(images) - 1) for role, texture in shared.items()}
    return replace(material, maps=other_maps | shared)


def _is_read(material: Material, role: str) -> bool:
    if role == "alpha":
        return material.alpha_mode != "opaque"
    if role in {"metallic", "roughness"}:
        return bool(getattr(material, role))
    return True


def _is_opaque(image: Image) -> bool:
    return image.mime == "image/jpeg" or pictures.is_opaque(pictures.decode(image))


def _gathered_pixels(maps: dict[str, Map], channels: dict[str, str], images: list[Image]) -> Array:
    """(H, W, 4) bytes with each map in its role's channel, as large as the largest of them."""
    width, height = np.max([images[texture.image].size for texture in maps.values()], axis=0).tolist()
    pixels = np.full((height, width, 4), 255, np.uint8)
    for role, texture in maps.items():
        source = raster.resized(pictures.decode(images[texture.image]).astype(np.float32), width, height).round()
        columns = channel_columns(channels[role])
        source_columns = channel_columns(texture.channel)[: len(columns)]
        pixels[..., columns] = source[..., source_columns].clip(0, 255)
    return pixels


def with_plain_materials(avatar: Avatar) -> Avatar:
    """Factors, channels and cutoffs are painted into new images."""
    images = list(avatar.images)
    materials = tuple(_plain(material, images) for material in avatar.materials)
    return replace(avatar, materials=materials, images=tuple(images)).without_unused_images()


def _plain(material: Material, images: list[Image]) -> Material:
    maps = dict(material.maps)
    if material.alpha_mode == "opaque":
        maps.pop("alpha", None)
    is_masked = material.alpha_mode == "mask"
    alpha = _alpha_bytes(material, images) if "alpha" in maps else None
    alpha_needs_painting = "alpha" in maps and (is_masked or material.alpha != 1 or maps["alpha"].channel != "a")
    alpha_is_in_colour_map = "alpha" in maps and maps.get("colour") == replace(maps["alpha"], channel="rgb")

    for role in (*COLOUR_ROLES, *_GREY_ROLES):
        if role not in maps:
            continue
        carries_alpha = role == "colour" and alpha_is_in_colour_map
        if _is_plain(material, role, images) and not (carries_alpha and alpha_needs_painting):
            continue
        factor, peak = _factor_and_peak(material, role)
        colours = role_bytes(role, _map_values(maps[role], images) * factor / peak)
        image = _append_image(images, material, role, colours, alpha if carries_alpha else None)
        maps[role] = replace(maps[role], image=image, channel="rgb")
        if carries_alpha:
            maps["alpha"] = replace(maps[role], channel="a")
            alpha_needs_painting = False
    if alpha is not None and alpha_needs_painting:
        image = _append_image(images, material, "alpha", alpha[..., None], alpha)
        maps["alpha"] = replace(maps["alpha"], image=image, channel="a")

    return replace(
        material,
        maps=maps,
        alpha_mode="blend" if is_masked else material.alpha_mode,
        unlit=False,
        vertex_colour=None,
        vertex_alpha=None,
        **_plain_factors(material, maps),
    )


def _plain_factors(material: Material, maps: dict[str, Map]) -> dict[str, Any]:
    """The factors that change when they have been painted into these maps."""
    factors: dict[str, Any] = {role: 1.0 for role in (*_GREY_ROLES, "alpha") if role in maps}
    if "alpha" not in maps and material.alpha_mode == "mask":
        factors["alpha"] = float(material.alpha >= material.cutoff)
    if "colour" in maps:
        factors["colour"] = (1.0, 1.0, 1.0)
    if "emission" in maps:
        _, peak = _factor_and_peak(material, "emission")
        factors["emission"] = (peak, peak, peak)
    if material.unlit:
        factors |= {"specular": 0.0, "roughness": 1.0, "metallic": 0.0}
    return factors


def _factor_and_peak(material: Material, role: str) -> tuple[Array, float]:
    """The peak is what an image cannot hold of a factor above 1."""
    factor = np.array(getattr(material, role), np.float32)
    return factor, max(1.0, float(factor.max()))


def _is_plain(material: Material, role: str, images: list[Image]) -> bool:
    """Whether the role's image already shows it, read whole and in the role's usual colour space."""
    texture = material.maps[role]
    factor, peak = _factor_and_peak(material, role)
    is_in_usual_space = images[texture.image].srgb == (role in COLOUR_ROLES)
    return bool((factor == peak).all()) and texture.channel == "rgb" and is_in_usual_space


def _map_values(texture: Map, images: list[Image]) -> Array:
    """(H, W, 1 or 3) linear."""
    image = images[texture.image]
    return linear(pictures.decode(image), image.srgb)[..., channel_columns(texture.channel)]


def _alpha_bytes(material: Material, images: list[Image]) -> Array:
    """(H, W) its alpha map with the factor and any cutoff applied."""
    alpha = _map_values(material.maps["alpha"], images).mean(axis=2) * material.alpha
    return to_bytes(alpha >= material.cutoff if material.alpha_mode == "mask" else alpha)


def _append_image(images: list[Image], material: Material, role: str, colours: Array, alpha: Array | None) -> int:
    """From (H, W, 1 or 3) and (H, W) bytes. Returns its index."""
    height, width = colours.shape[:2]
    pixels = np.empty((height, width, 4), np.uint8)
    pixels[..., :3] = colours
    pixels[..., 3] = 255 if alpha is None else alpha
    data = pictures.encode_png(pixels)
    images.append(Image(f"{material.name} {role}", data, "image/png", (width, height), role not in _GREY_ROLES))
    return len(images) - 1


def without_toon(avatar: Avatar) -> Avatar:
    """Toon materials become plainly unlit ones."""
    if not any(material.toon for material in avatar.materials):
        return avatar
    materials = []
    for material in avatar.materials:
        if material.toon:
            maps = {role: texture for role, texture in material.maps.items() if role in {"colour", "alpha"}}
            material = replace(material, toon=None, emission=(0.0, 0.0, 0.0), maps=maps)
        materials.append(material)
    return replace(avatar, materials=tuple(materials)).without_unused_images()
