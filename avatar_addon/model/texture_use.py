"""Where in its images a surface lies."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..geometry.arrays import Array, length
from .avatar import Avatar
from .components.expressions import Expressions
from .material import Map, Material
from .mesh import Mesh

_WHOLE_IMAGE = np.array([[(0, 0), (1, 0), (1, 1)], [(0, 0), (1, 1), (0, 1)]], float)


def uvs_for(mesh: Mesh, texture: Map) -> Array:
    """(C, 2) where each corner lies in the map's image."""
    uvs = mesh.uv_maps.get(texture.uv_map, next(iter(mesh.uv_maps.values()), None))
    return texture.place(np.zeros((len(mesh.corners), 2)) if uvs is None else uvs)


def moving_materials(avatar: Avatar) -> set[str]:
    """The names of those whose maps slide over the surface."""
    scrolling = {material.name for material in avatar.materials if material.toon and material.toon.moves}
    return scrolling | avatar.component(Expressions).shifted_materials


def _uses(avatar: Avatar, image: int) -> Iterator[tuple[str, Map, Mesh, Array, bool]]:
    """With the (T, 3) corners that have it, and whether any texel may come to lie on them."""
    moving = moving_materials(avatar)
    for index, material in enumerate(avatar.materials):
        for role, texture in ((role, t) for role, t in material.maps.items() if t.image == image):
            for mesh in (mesh for mesh in avatar.meshes if index in mesh.slots):
                corners, faces = mesh.polygons.triangles(mesh.positions)
                own = corners[mesh.face_materials[faces] == index]
                yield role, texture, mesh, own, role == "matcap" or material.name in moving


def uses_of(avatar: Avatar, image: int) -> Iterator[tuple[str, Map, Array]]:
    """The role, the map and the (T, 3, 2) triangles of each use of an image."""
    for role, texture, mesh, corners, moves in _uses(avatar, image):
        yield role, texture, _WHOLE_IMAGE if moves else uvs_for(mesh, texture)[corners]


def areas_of(avatar: Avatar, image: int) -> Iterator[Array]:
    """(T,) on the avatar, for the triangles of `uses_of`."""
    for _, _, mesh, corners, moves in _uses(avatar, image):
        a, b, c = mesh.positions[mesh.corners[corners.T]]
        areas = length(np.cross(b - a, c - a)) / 2
        yield np.full(2, areas.sum() / 2) if moves else areas


def placement_of(texture: Map) -> Map:
    """Only its offset, rotation and scale."""
    return Map(0, offset=texture.offset, rotation=texture.rotation, scale=texture.scale)


def has_mixed_placements(material: Material) -> bool:
    """Whether two maps lie differently on one UV map."""
    maps = material.maps.values()
    return len({(texture.uv_map, placement_of(texture)) for texture in maps}) > len({t.uv_map for t in maps})


def with_placements_in_uvs(avatar: Avatar, wanted: Callable[[Map], bool] = lambda _texture: True) -> Avatar:
    """The same look from moved UVs, for each material that has a wanted map and whose maps lie alike."""
    materials, meshes = list(avatar.materials), list(avatar.meshes)
    for index, material in enumerate(materials):
        placed = [texture for texture in material.maps.values() if placement_of(texture) != Map(0)]
        if not any(map(wanted, placed)) or has_mixed_placements(material):
            continue
        for number, mesh in enumerate(meshes):
            covered, first = (mesh.face_materials == index)[mesh.polygons.faces, None], next(iter(mesh.uv_maps), None)
            layers = {texture.uv_map if texture.uv_map in mesh.uv_maps else first: texture for texture in placed}
            moved = {
                name: np.where(covered, layers[name].place(uvs), uvs) if name in layers else uvs
                for name, uvs in mesh.uv_maps.items()
            }
            meshes[number] = replace(mesh, uv_maps=moved)
        maps = {r: replace(t, offset=(0.0, 0.0), rotation=0.0, scale=(1.0, 1.0)) for r, t in material.maps.items()}
        materials[index] = replace(material, maps=maps)
    return replace(avatar, materials=tuple(materials), meshes=tuple(meshes))


def with_first_layers_unnamed(avatar: Avatar) -> Avatar:
    """A material that names the layer that renders anyway can share one layer with all the others."""

    def unnamed(name: str, kind: str, material: int) -> str:
        layers = [list(getattr(mesh, kind)) for mesh in avatar.meshes if material in mesh.slots]
        return name if any(name in layer_names[1:] for layer_names in layers) else ""

    materials = [
        replace(
            m,
            maps={role: replace(t, uv_map=unnamed(t.uv_map, "uv_maps", index)) for role, t in m.maps.items()},
            vertex_colour=m.vertex_colour and unnamed(m.vertex_colour, "colours", index),
            vertex_alpha=m.vertex_alpha and unnamed(m.vertex_alpha, "colours", index),
        )
        for index, m in enumerate(avatar.materials)
    ]
    return replace(avatar, materials=tuple(materials))
