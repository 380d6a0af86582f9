"""The maps of Unity's Standard shader that FBX has no place for."""

import re

import numpy as np

from ...core.names import distinct
from ...geometry import raster
from ...geometry.arrays import Array
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import Material, to_bytes
from .textures import LUMA, linear

_LONGEST_NAME = 60


def packed_maps(avatar: Avatar) -> dict[str, bytes]:
    """PNG files by name: metal in red with smoothness in alpha, and occlusion in green."""
    names = distinct([re.sub(r"[^\w-]", "_", material.name.lower())[:_LONGEST_NAME] for material in avatar.materials])
    files = {}
    for name, material in zip(names, avatar.materials, strict=True):
        size = _largest_size(avatar, material, ("metallic", "roughness"))
        if size is not None:
            metallic = _values(avatar, material, "metallic", size)
            smoothness = 1 - _values(avatar, material, "roughness", size)
            files[f"{name}_MetallicSmoothness"] = _grey_png(metallic, smoothness)
        size = _largest_size(avatar, material, ("occlusion",))
        if size is not None:
            occlusion = 1 + (_values(avatar, material, "occlusion", size) - 1) * material.occlusion_strength
            files[f"{name}_Occlusion"] = _grey_png(occlusion, np.ones_like(occlusion))
    return files


def _largest_size(avatar: Avatar, material: Material, roles: tuple[str, ...]) -> Array | None:
    """(2,) the width and height that hold the maps of these roles; None if it has none of them."""
    sizes = [avatar.images[material.maps[role].image].size for role in roles if role in material.maps]
    return np.max(sizes, axis=0) if sizes else None


def _values(avatar: Avatar, material: Material, role: str, size: Array) -> Array:
    """(H, W) the role's factor times its map."""
    factor = np.full(size[::-1], getattr(material, role, 1.0))
    texture = material.maps.get(role)
    if not texture:
        return factor
    image = avatar.images[texture.image]
    pixels = raster.resized(linear(pictures.decode(image), image.srgb), *size)
    if texture.channel == "rgb":
        return factor * (pixels[..., :3] @ LUMA)
    return factor * pixels[..., "rgba".index(texture.channel)]


def _grey_png(grey: Array, alpha: Array) -> bytes:
    return pictures.encode_png(to_bytes(np.dstack([grey, grey, grey, alpha])))
