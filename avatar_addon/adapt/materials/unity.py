"""The maps of Unity's Standard shader that FBX has no place for."""

import re

import numpy as np

from ...core.names import distinct
from ...geometry import raster
from ...geometry.arrays import Array
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import Material, to_bytes
from .textures import linear
from .tiles import LUMA


def packed_maps(avatar: Avatar) -> dict[str, bytes]:
    """PNG files by name: metal in red with smoothness in alpha, and occlusion in green."""
    files, names = {}, distinct([re.sub(r"[^\w-]", "_", each.name.lower())[:60] for each in avatar.materials])
    for name, material in zip(names, avatar.materials, strict=True):
        for title, roles in (("MetallicSmoothness", ("metallic", "roughness")), ("Occlusion", ("occlusion",))):
            if sizes := [avatar.images[material.maps[role].image].size for role in roles if role in material.maps]:
                first, *rough = (_values(avatar, material, role, np.max(sizes, axis=0)) for role in roles)
                pixels = np.dstack([first, first, first, 1 - rough[0] if rough else np.ones_like(first)])
                files[f"{name}_{title}"] = pictures.encode_png(to_bytes(pixels))
    return files


def _values(avatar: Avatar, material: Material, role: str, size: Array) -> Array:
    factor = np.full(size[::-1], getattr(material, role, 1.0))
    if not (texture := material.maps.get(role)):
        return factor
    image = avatar.images[texture.image]
    pixels = raster.resized(linear(pictures.decode(image), image.srgb), *size)
    return factor * (pixels[..., :3] @ LUMA if texture.channel == "rgb" else pixels[..., "rgba".index(texture.channel)])
