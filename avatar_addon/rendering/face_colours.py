"""The colour that each face shows."""

import numpy as np

from ..geometry import raster
from ..geometry.arrays import Array
from ..model import pictures
from ..model.avatar import Avatar
from ..model.material import to_linear
from ..model.mesh import Mesh
from ..model.texture_use import uvs_for


def by_face(mesh: Mesh, values: Array) -> Array:
    return np.add.reduceat(values, mesh.polygons.starts) / mesh.sizes[:, None] if len(values) else values


def face_colours(avatar: Avatar, mesh: Mesh) -> Array:
    """(F, 4) linear, at each face's middle."""
    colours = np.zeros((len(mesh.sizes), 4))
    for index in set(mesh.slots) - {-1}:
        material, faces = avatar.materials[index], mesh.face_materials == index
        colours[faces] = (*material.colour, 1)
        if material.vertex_colour is not None and mesh.colours:
            layer = mesh.colours.get(material.vertex_colour, next(iter(mesh.colours.values())))
            colours[faces, :3] *= by_face(mesh, layer)[faces, :3]
        for role, texture in ((role, material.maps[role]) for role in ("colour", "alpha") if role in material.maps):
            texels = (
                raster.sample(
                    pictures.shared_pixels(avatar.images[texture.image]), by_face(mesh, uvs_for(mesh, texture))[faces]
                )
                / 255
            )
            if role == "alpha":
                colours[faces, 3] *= texels[:, 3 if texture.channel == "a" else 0]
            else:
                colours[faces, :3] *= to_linear(texels[:, :3]) if avatar.images[texture.image].srgb else texels[:, :3]
    return colours
