"""How much of a see-through material shows, at spots on a mesh of triangles."""

import numpy as np

from ...geometry.arrays import TINY, Array
from ...geometry.surface import Spots, Surface
from ...model.avatar import Avatar
from ...model.material import Material
from ...model.mesh import Mesh
from ...model.texture_use import uvs_for
from ...rendering.unwrapping import signed_areas

_BLENDED_CUTOFF = 0.5
_LEAST_SPOTS = 12
_MOST_SPOTS = 3072
"""On one triangle."""
_MOST_SPOTS_IN_ALL = 120_000
"""A larger surface is sampled more thinly."""


def see_through(avatar: Avatar) -> list[int]:
    """The materials in use that are cut out or blended."""
    used = {index for mesh in avatar.meshes for index in np.unique(mesh.face_materials).tolist()}
    return [index for index in sorted(used - {-1}) if avatar.materials[index].alpha_mode != "opaque"]


def cutoff_of(material: Material) -> float:
    """The least alpha that counts as solid."""
    return material.cutoff if material.alpha_mode == "mask" else _BLENDED_CUTOFF


def surface_in_mm(avatar: Avatar, mesh: Mesh) -> Surface:
    return Surface(mesh.shaped() / avatar.mm, mesh.corners.reshape(-1, 3))


def scattered(surface: Surface, spacing: Array | float) -> tuple[Spots, Array]:
    """Spots about `spacing` apart, which may be (T,); and the (S,) area that each stands for."""
    spacing = np.maximum(spacing, np.sqrt(surface.areas.sum() / _MOST_SPOTS_IN_ALL))
    counts = (surface.areas / spacing**2).clip(_LEAST_SPOTS, _MOST_SPOTS).astype(np.int64)
    return surface.scatter(counts // 3 * 3)


def texel_mm(avatar: Avatar, mesh: Mesh, material: Material, role: str) -> float:
    """The mean length of a texel of the role's map on the surface. Infinite where there is no map to see."""
    if role not in material.maps:
        return np.inf
    texture = material.maps[role]
    texels = np.abs(signed_areas(uvs_for(mesh, texture) * avatar.images[texture.image].size)).sum()
    return float(np.sqrt(surface_in_mm(avatar, mesh).areas.sum() / texels)) if texels > TINY else np.inf
