"""The colour that each face shows."""

import numpy as np

from ..geometry import raster
from ..geometry.arrays import Array
from ..model import pictures
from ..model.avatar import Avatar
from ..model.material import Map, to_linear
from ..model.mesh import Mesh
from ..model.texture_use import uvs_for


def by_face(mesh: Mesh, values: Array) -> Array:
    """(F, N) each face's mean of its corners' (C, N) values."""
    if not len(values):
        return values
    return np.add.reduceat(values, mesh.polygons.starts) / mesh.sizes[:, None]


def face_colours(avatar: Avatar, mesh: Mesh) -> Array:
    """(F, 4) linear, at each face's middle; zero for faces with no material."""
    colours = np.zeros((len(mesh.sizes), 4))
    for index in set(mesh.slots) - {-1}:
        material = avatar.materials[index]
        faces = mesh.face_materials == index
        colours[faces] = (*material.colour, 1)
        if material.vertex_colour is not None and mesh.colours:
            layer = mesh.colours.get(material.vertex_colour, next(iter(mesh.colours.values())))
            colours[faces, :3] *= by_face(mesh, layer)[faces, :3]
        if "colour" in material.maps:
            texture = material.maps["colour"]
            values = _texels_of_faces(avatar, mesh, texture, faces)[:, :3]
            colours[faces, :3] *= to_linear(values) if avatar.images[texture.image].srgb else values
        if "alpha" in material.maps:
            texture = material.maps["alpha"]
            column = 3 if texture.channel == "a" else 0
            colours[faces, 3] *= _texels_of_faces(avatar, mesh, texture, faces)[:, column]
    return colours


def _texels_of_faces(avatar: Avatar, mesh: Mesh, texture: Map, faces: Array) -> Array:
    """(N, 4) from 0 to 1, at the middles of the faces of a (F,) mask."""
    middles = by_face(mesh, uvs_for(mesh, texture))[faces]
    return raster.sample(pictures.shared_pixels(avatar.images[texture.image]), middles) / 255
