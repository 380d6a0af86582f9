"""Where in its images a surface lies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..geometry.arrays import Array, length
from .avatar import Avatar
from .components.expressions import Expressions
from .material import Map, Material
from .mesh import Mesh

_WHOLE_IMAGE = np.array([[(0, 0), (1, 0), (1, 1)], [(0, 0), (1, 1), (0, 1)]], float)
"""As two triangles."""
_UNPLACED = Map(0)


@dataclass(frozen=True)
class _Use:
    """One map on one mesh."""

    role: str
    texture: Map
    mesh: Mesh
    corners: Array
    """(T, 3) of the triangles that have the map."""
    slides: bool
    """Whether any texel may come to lie on them."""


def uvs_for(mesh: Mesh, texture: Map) -> Array:
    """(C, 2) where each corner lies in the map's image."""
    if not mesh.uv_maps:
        return texture.place(np.zeros((len(mesh.corners), 2)))
    first_layer = next(iter(mesh.uv_maps.values()))
    return texture.place(mesh.uv_maps.get(texture.uv_map, first_layer))


def moving_materials(avatar: Avatar) -> set[str]:
    """The names of those whose maps slide over the surface."""
    scrolling = {material.name for material in avatar.materials if material.toon and material.toon.moves}
    return scrolling | avatar.component(Expressions).shifted_materials


def animated_materials(avatar: Avatar) -> set[str]:
    """The names of those whose maps slide, or whose colours an expression sets."""
    return moving_materials(avatar) | avatar.component(Expressions).tinted_materials


def _uses(avatar: Avatar, image: int) -> Iterator[_Use]:
    moving = moving_materials(avatar)
    for index, material in enumerate(avatar.materials):
        meshes = [mesh for mesh in avatar.meshes if index in mesh.slots]
        for role, texture in material.maps.items():
            if texture.image != image:
                continue
            slides = role == "matcap" or material.name in moving
            for mesh in meshes:
                corners, faces = mesh.polygons.triangles(mesh.positions)
                yield _Use(role, texture, mesh, corners[mesh.face_materials[faces] == index], slides)


def uses_of(avatar: Avatar, image: int) -> Iterator[tuple[str, Map, Array]]:
    """The role, the map and the (T, 3, 2) triangles in UV space of each use of an image."""
    for use in _uses(avatar, image):
        triangles = _WHOLE_IMAGE if use.slides else uvs_for(use.mesh, use.texture)[use.corners]
        yield use.role, use.texture, triangles


def areas_of(avatar: Avatar, image: int) -> Iterator[Array]:
    """(T,) on the avatar, for the triangles of `uses_of`."""
    for use in _uses(avatar, image):
        first, second, third = use.mesh.positions[use.mesh.corners[use.corners.T]]
        areas = length(np.cross(second - first, third - first)) / 2
        yield np.full(2, areas.sum() / 2) if use.slides else areas


def placement_of(texture: Map) -> Map:
    """Only its offset, rotation and scale."""
    return Map(0, offset=texture.offset, rotation=texture.rotation, scale=texture.scale)


def has_mixed_placements(material: Material) -> bool:
    """Whether two maps lie differently on one UV map."""
    placements = {(texture.uv_map, placement_of(texture)) for texture in material.maps.values()}
    uv_maps = {texture.uv_map for texture in material.maps.values()}
    return len(placements) > len(uv_maps)


def with_placements_in_uvs(avatar: Avatar, wanted: Callable[[Map], bool] = lambda _texture: True) -> Avatar:
    """The same look from moved UVs, for each material that has a wanted map and whose maps lie alike."""
    materials = list(avatar.materials)
    meshes = list(avatar.meshes)
    for index, material in enumerate(avatar.materials):
        placed = [texture for texture in material.maps.values() if placement_of(texture) != _UNPLACED]
        if not any(map(wanted, placed)) or has_mixed_placements(material):
            continue
        meshes = [_with_placed_uvs(mesh, index, placed) for mesh in meshes]
        maps = {
            role: replace(texture, offset=(0.0, 0.0), rotation=0.0, scale=(1.0, 1.0))
            for role, texture in material.maps.items()
        }
        materials[index] = replace(material, maps=maps)
    return replace(avatar, materials=tuple(materials), meshes=tuple(meshes))


def _with_placed_uvs(mesh: Mesh, material: int, textures: list[Map]) -> Mesh:
    if not mesh.uv_maps:
        return mesh
    has_material = (mesh.face_materials == material)[mesh.polygons.faces, None]
    uv_maps = dict(mesh.uv_maps)
    for texture in textures:
        name = texture.uv_map if texture.uv_map in uv_maps else next(iter(uv_maps))
        uvs = mesh.uv_maps[name]
        uv_maps[name] = np.where(has_material, texture.place(uvs), uvs)
    return replace(mesh, uv_maps=uv_maps)


def with_first_layers_unnamed(avatar: Avatar) -> Avatar:
    """A material that names the layer that renders anyway can share one layer with all the others."""
    materials = []
    for index, material in enumerate(avatar.materials):
        meshes = [mesh for mesh in avatar.meshes if index in mesh.slots]
        later_uv_maps = {name for mesh in meshes for name in list(mesh.uv_maps)[1:]}
        later_colours = {name for mesh in meshes for name in list(mesh.colours)[1:]}
        maps = {
            role: replace(texture, uv_map=_name_among(texture.uv_map, later_uv_maps))
            for role, texture in material.maps.items()
        }
        colour = material.vertex_colour and _name_among(material.vertex_colour, later_colours)
        alpha = material.vertex_alpha and _name_among(material.vertex_alpha, later_colours)
        materials.append(replace(material, maps=maps, vertex_colour=colour, vertex_alpha=alpha))
    return replace(avatar, materials=tuple(materials))


def _name_among(name: str, later_layers: set[str]) -> str:
    return name if name in later_layers else ""
