"""Where in its images a surface lies."""

from collections.abc import Iterator

import numpy as np

from ..geometry.arrays import Array
from .avatar import Avatar
from .material import Map
from .mesh import Mesh


def uvs_for(mesh: Mesh, texture: Map) -> Array:
    """(C, 2) where each corner lies in the map's image."""
    uvs = mesh.uv_maps.get(texture.uv_map, next(iter(mesh.uv_maps.values()), None))
    return texture.place(np.zeros((len(mesh.corners), 2)) if uvs is None else uvs)


def uses_of(avatar: Avatar, image: int) -> Iterator[tuple[str, Map, Array]]:
    """The role, the map and the (T, 3, 2) triangles of each use of an image."""
    for index, material in enumerate(avatar.materials):
        for role, texture in ((role, t) for role, t in material.maps.items() if t.image == image):
            for mesh in (mesh for mesh in avatar.meshes if index in mesh.slots):
                corners, faces = mesh.polygons.triangles(mesh.positions)
                yield role, texture, uvs_for(mesh, texture)[corners[mesh.face_materials[faces] == index]]
