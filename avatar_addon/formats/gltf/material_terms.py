"""What glTF calls the parts of a material, for its reader and its writer."""

from dataclasses import replace

import numpy as np

from ...model.material import Map

WRAP_CODES = {"repeat": 10497, "extend": 33071, "mirror": 33648}
NEAREST = 9728
EXTRAS = {
    "IOR": ("KHR_materials_ior", "ior", (1.5,)),
    "Specular Tint": ("KHR_materials_specular", "specularColorFactor", (1.0, 1.0, 1.0)),
    "Transmission Weight": ("KHR_materials_transmission", "transmissionFactor", (0.0,)),
    "Coat Weight": ("KHR_materials_clearcoat", "clearcoatFactor", (0.0,)),
    "Coat Roughness": ("KHR_materials_clearcoat", "clearcoatRoughnessFactor", (0.0,)),
    "Sheen Tint": ("KHR_materials_sheen", "sheenColorFactor", (0.0, 0.0, 0.0)),
    "Sheen Roughness": ("KHR_materials_sheen", "sheenRoughnessFactor", (0.0,)),
    "Anisotropic": ("KHR_materials_anisotropy", "anisotropyStrength", (0.0,)),
}
"""By Blender's name for a Principled input: the extension, the field, and glTF's default."""


def flipped(texture: Map, *, to_gltf: bool) -> Map:
    """The same placement for UVs whose V runs the other way."""
    (u, v), height = texture.offset, texture.scale[1]
    shift = height * float(np.sin(texture.rotation))
    return replace(
        texture, offset=(u - shift if to_gltf else u + shift, 1 - v - height * float(np.cos(texture.rotation)))
    )
