"""What a material shows at spots on a mesh of triangles."""

import numpy as np

from ..geometry.arrays import Array, dot, number_rows, sum_by, unit
from ..geometry.surface import Spots
from ..model import pictures
from ..model.avatar import Avatar
from ..model.material import BYTES_TO_LINEAR, Map, Material, channel_columns
from ..model.mesh import Mesh
from ..model.texture_use import uvs_for

_LUMA = np.array([0.2126, 0.7152, 0.0722])
"""The brightness of linear red, green and blue, as Rec. 709 has it."""
_BYTES_TO_NUMBERS = np.arange(256, dtype=np.float32) / 255
_NORMAL_DECIMALS = 3
_UV_DECIMALS = 6
"""Corners of a vertex that agree so far share a tangent."""


def at_spots(values: Array, spots: Spots) -> Array:
    """(S, N) from (C, N) values of corners."""
    return spots.blend(np.arange(len(values)).reshape(-1, 3), values)


def mapped(avatar: Avatar, mesh: Mesh, texture: Map, spots: Spots, shrink: int = 1) -> Array:
    """(S, channels) in linear light. The image is first made so many times smaller, against aliasing."""
    image = avatar.images[texture.image]
    pixels = pictures.shared_pixels(image)
    if shrink > 1 and not texture.nearest:
        pixels = pictures.resized(pixels, *(max(1, side // shrink) for side in image.size))
    size = np.array(pixels.shape[1::-1])
    columns = channel_columns(texture.channel)
    by_texel = np.ascontiguousarray(pixels[..., columns]).reshape(-1, len(columns))
    to_values = BYTES_TO_LINEAR if image.srgb and texture.channel != "a" else _BYTES_TO_NUMBERS

    firsts, fractions = np.divmod(at_spots(uvs_for(mesh, texture), spots) * size - 0.5, 1)
    if texture.nearest:
        fractions = fractions.round()
    fractions = fractions.astype(np.float32)
    total = np.zeros((len(fractions), len(columns)), np.float32)
    for step in np.ndindex(2, 2):
        texels = _wrapped(firsts.astype(np.int64) + step, size, texture.wrap)
        weights = np.where(step, fractions, 1 - fractions)
        values = to_values[by_texel.take(texels[:, 1] * size[0] + texels[:, 0], 0)]
        total += values * (weights[:, :1] * weights[:, 1:])
    return total


def _wrapped(texels: Array, size: Array, wrap: str) -> Array:
    """Bring (S, 2) columns and rows into an image of this (2,) size."""
    if wrap == "repeat":
        return texels % size
    if wrap == "mirror":
        in_period = texels % (2 * size)
        return np.minimum(in_period, 2 * size - 1 - in_period)
    return texels.clip(0, size - 1)


def role_at(avatar: Avatar, mesh: Mesh, material: Material, role: str, spots: Spots, shrink: int = 1) -> Array:
    """(S, 1 or 3) its map, without its factor; 1 where it has none."""
    width = np.size(getattr(material, role, 1))
    if role not in material.maps:
        return np.ones((len(spots.triangles), width), np.float32)
    values = mapped(avatar, mesh, material.maps[role], spots, shrink)
    if values.shape[1] > width:
        return values @ _LUMA[:, None]
    return np.broadcast_to(values, (len(values), width))


def normals_at(avatar: Avatar, mesh: Mesh, material: Material, spots: Spots, shrink: int = 1) -> Array:
    """(S, 3) in the world, with its normal map."""
    normals = unit(at_spots(mesh.normals, spots))
    texture = material.maps.get("normal")
    if not texture or texture.channel != "rgb":
        return normals
    axes = tangent_axes(mesh, uvs_for(mesh, Map(0, uv_map=texture.uv_map)), spots)
    local = 2 * mapped(avatar, mesh, texture, spots, shrink) - 1
    bent = unit(np.einsum("asd,sa->sd", np.array(axes), local))
    return unit(normals + (bent - normals) * material.normal_strength)


def tangent_axes(mesh: Mesh, uvs: Array, spots: Spots) -> tuple[Array, Array, Array]:
    """(S, 3) each: where a normal map's red, green and blue point in the world, for (C, 2) UVs.

    As in MikkTSpace, a tangent runs along U in the plane of the normal, and is the mean over the corners that agree,
    each by its angle. Green is worked out at each spot from the other two.
    """
    polygons = mesh.polygons
    points = mesh.positions[mesh.corners]
    ahead = points[polygons.following] - points
    behind = points[polygons.preceding] - points
    uv_ahead = uvs[polygons.following] - uvs
    uv_behind = uvs[polygons.preceding] - uvs
    is_mirrored = uv_ahead[:, 0] * uv_behind[:, 1] < uv_ahead[:, 1] * uv_behind[:, 0]
    signs = np.where(is_mirrored, -1.0, 1.0)[:, None]

    def in_plane(vectors: Array) -> Array:
        return unit(vectors - dot(vectors, mesh.normals)[:, None] * mesh.normals)

    tangents = in_plane((ahead * uv_behind[:, 1:] - behind * uv_ahead[:, 1:]) * signs)
    angles = np.arccos(dot(in_plane(ahead), in_plane(behind)).clip(-1, 1))[:, None]
    looks = np.column_stack([mesh.corners, mesh.normals.round(_NORMAL_DECIMALS), uvs.round(_UV_DECIMALS), signs])
    wedges, firsts = number_rows(looks)
    mean_tangents = unit(sum_by(wedges, tangents * angles, len(firsts)))
    red = at_spots(mean_tangents[wedges], spots)
    blue = at_spots(mesh.normals, spots)
    return red, np.cross(blue, red) * signs[3 * spots.triangles], blue


def alpha_at(avatar: Avatar, mesh: Mesh, material: Material, spots: Spots, shrink: int = 1) -> Array:
    """(S,) before any cutoff. Its map is first made so many times smaller."""
    tints = mesh.tints(material, np.arange(len(mesh.corners)))[:, 3:]
    mapped = role_at(avatar, mesh, material, "alpha", spots, shrink)
    return np.asarray(material.alpha * mapped * at_spots(tints, spots))[:, 0]


def opacity_at(avatar: Avatar, mesh: Mesh, material: Material, spots: Spots) -> Array:
    """(S,) how much it hides of what is behind it."""
    if material.alpha_mode == "opaque":
        return np.ones(len(spots.triangles))
    alpha = alpha_at(avatar, mesh, material, spots)
    return (alpha >= material.cutoff).astype(float) if material.alpha_mode == "mask" else alpha.clip(0, 1)
