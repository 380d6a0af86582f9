"""What a material shows at spots on a mesh of triangles."""

import numpy as np

from ..geometry.arrays import Array, dot, number_rows, sum_by, unit
from ..geometry.surface import Spots
from ..model import pictures
from ..model.avatar import Avatar
from ..model.material import BYTES_TO_LINEAR, Map, Material
from ..model.mesh import Mesh
from ..model.texture_use import uvs_for

_LUMA = np.array([0.2126, 0.7152, 0.0722])


def at_spots(values: Array, spots: Spots) -> Array:
    """(S, N) from (C, N) values of corners."""
    return spots.blend(np.arange(len(values)).reshape(-1, 3), values)


def mapped(avatar: Avatar, mesh: Mesh, texture: Map, spots: Spots, shrink: int = 1) -> Array:
    """(S, channels) in linear light. The image is first made so many times smaller, against aliasing."""
    image = avatar.images[texture.image]
    pixels = pictures.shared_pixels(image)
    if shrink > 1 and not texture.nearest:
        pixels = pictures.resized(pixels, *(max(1, side // shrink) for side in image.size))
    size, channels = np.array(pixels.shape[1::-1]), ["rgba".index(letter) for letter in texture.channel]
    first, share = np.divmod(at_spots(uvs_for(mesh, texture), spots) * size - 0.5, 1)
    share = (share.round() if texture.nearest else share).astype(np.float32)
    table = BYTES_TO_LINEAR if image.srgb and texture.channel != "a" else np.arange(256, dtype=np.float32) / 255
    flat, total = np.ascontiguousarray(pixels[..., channels]).reshape(-1, len(channels)), np.float32(0)
    for step in np.ndindex(2, 2):
        texels = first.astype(np.int64) + step
        texels = np.minimum(texels % (2 * size), -1 - texels % (-2 * size)) if texture.wrap == "mirror" else texels
        texels = texels % size if texture.wrap == "repeat" else texels.clip(0, size - 1)
        weights = np.where(step, share, 1 - share)
        total += table[flat.take(texels[:, 1] * size[0] + texels[:, 0], 0)] * (weights[:, :1] * weights[:, 1:])
    return np.asarray(total)


def role_at(avatar: Avatar, mesh: Mesh, material: Material, role: str, spots: Spots, shrink: int = 1) -> Array:
    """(S, 1 or 3) its map, without its factor; 1 where it has none."""
    width = np.size(getattr(material, role, 1))
    if role not in material.maps:
        return np.ones((len(spots.triangles), width), np.float32)
    values = mapped(avatar, mesh, material.maps[role], spots, shrink)
    return values @ _LUMA[:, None] if values.shape[1] > width else np.broadcast_to(values, (len(values), width))


def normals_at(avatar: Avatar, mesh: Mesh, material: Material, spots: Spots, shrink: int = 1) -> Array:
    """(S, 3) in the world, with its normal map."""
    normals = unit(at_spots(mesh.normals, spots))
    if not (texture := material.maps.get("normal")) or texture.channel != "rgb":
        return normals
    axes = tangent_axes(mesh, uvs_for(mesh, Map(0, uv_map=texture.uv_map)), spots)
    local = 2 * mapped(avatar, mesh, texture, spots, shrink) - 1
    bent = unit(np.einsum("asd,sa->sd", np.array(axes), local))
    return unit(normals + (bent - normals) * material.normal_strength)


def tangent_axes(mesh: Mesh, uvs: Array, spots: Spots) -> tuple[Array, Array, Array]:
    """(S, 3) each: where a normal map's red, green and blue point, in the manner of MikkTSpace."""
    points, polygons = mesh.positions[mesh.corners], mesh.polygons
    ahead, behind = points[polygons.following] - points, points[polygons.preceding] - points
    flat_ahead, flat_behind = uvs[polygons.following] - uvs, uvs[polygons.preceding] - uvs
    signs = np.where(flat_ahead[:, 0] * flat_behind[:, 1] < flat_ahead[:, 1] * flat_behind[:, 0], -1.0, 1.0)[:, None]

    def level(vectors: Array) -> Array:
        return unit(vectors - dot(vectors, mesh.normals)[:, None] * mesh.normals)

    tangents = level((ahead * flat_behind[:, 1:] - behind * flat_ahead[:, 1:]) * signs)
    angles = np.arccos(dot(level(ahead), level(behind)).clip(-1, 1))[:, None]
    wedges, first = number_rows(np.column_stack([mesh.corners, mesh.normals.round(3), uvs.round(6), signs]))
    red, blue = (
        at_spots(unit(sum_by(wedges, tangents * angles, len(first)))[wedges], spots),
        at_spots(mesh.normals, spots),
    )
    return red, np.cross(blue, red) * signs[3 * spots.triangles], blue
