"""What glTF calls the parts of a material, for its reader and its writer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...model.material import Map


class ExtensionField(NamedTuple):
    extension: str
    field: str
    default: tuple[float, ...]


WRAP_CODES = {"repeat": 10497, "extend": 33071, "mirror": 33648}
NEAREST = 9728
LINEAR = 9729
NEAREST_MIPMAP_LINEAR = 9986
LINEAR_MIPMAP_LINEAR = 9987
FULL_SPECULAR = 0.5
"""Blender's specular level where glTF's factor is 1."""
EXTRAS = {
    "IOR": ExtensionField("KHR_materials_ior", "ior", (1.5,)),
    "Specular Tint": ExtensionField("KHR_materials_specular", "specularColorFactor", (1.0, 1.0, 1.0)),
    "Transmission Weight": ExtensionField("KHR_materials_transmission", "transmissionFactor", (0.0,)),
    "Coat Weight": ExtensionField("KHR_materials_clearcoat", "clearcoatFactor", (0.0,)),
    "Coat Roughness": ExtensionField("KHR_materials_clearcoat", "clearcoatRoughnessFactor", (0.0,)),
    "Sheen Tint": ExtensionField("KHR_materials_sheen", "sheenColorFactor", (0.0, 0.0, 0.0)),
    "Sheen Roughness": ExtensionField("KHR_materials_sheen", "sheenRoughnessFactor", (0.0,)),
    "Anisotropic": ExtensionField("KHR_materials_anisotropy", "anisotropyStrength", (0.0,)),
}
"""By Blender's name for a Principled input."""


def flipped(texture: Map, *, to_gltf: bool) -> Map:
    """The same placement for UVs whose V runs the other way."""
    u, v = texture.offset
    _, height = texture.scale
    shift_u = height * float(np.sin(texture.rotation))
    shift_v = height * float(np.cos(texture.rotation))
    new_u = u - shift_u if to_gltf else u + shift_u
    return replace(texture, offset=(new_u, 1 - v - shift_v))
