"""Paint the detail that simplifying lost into new maps, on a layout with no overlap in which the face is larger.

Each texel takes the normal and the maps of the nearest spot of the source. So textures no longer slide either.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.names import free_name
from ...core.steps import Progress
from ...geometry import raster
from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import fade
from ...geometry.surface import Spots
from ...model import edits, pictures
from ...model.avatar import Avatar
from ...model.joining import concatenate
from ...model.material import Image, Map, Material, channel_slice
from ...model.mesh import Mesh
from ...model.texture_use import animated_materials, uvs_for, with_first_layers_unnamed
from ...rendering import rasteriser, sampling
from ...rendering.unwrapping import repack, signed_areas
from .atlases import materials_in_use
from .matching import Matcher
from .textures import role_bytes

_SHEETS = {
    "Colour": {"colour": "rgb"},
    "Normal": {"normal": "rgb"},
    "Surface": {"occlusion": "r", "roughness": "g", "metallic": "b"},
    "Specular": {"specular": "a"},
    "Emission": {"emission": "rgb"},
}
"""Which roles share an image, in the channels where glTF wants them."""
_MOST_HEAD_DENSITY = 2.0
"""Texels across, beside the rest of the body."""
_WANTED_HEAD_SHARE = 0.35
"""A head that has this share of the surface needs no favour."""
_MARGIN_TEXELS = 1.5
_TEXELS_AT_ONCE = 500_000
_FACING_FADE_COSINES = (0.2, 0.5)
_LEAST_TEXELS_ACROSS = 1.5
"""Of a source's map, across one baked texel. It is shrunk no further before it is sampled."""
_RIM_SPOTS = np.vstack([np.eye(3), (1 - np.eye(3)) / 2]) * 0.9 + 0.1 / 3
"""(6, 3) barycentric: the corners and the middles of the sides, each a tenth of the way to the centre."""
_QUICK_PNG_LEVEL = 3


@dataclass(frozen=True)
class Plan:
    materials: tuple[int, ...]
    """Lit and solid ones. Hair cards gain more from sharing their texels."""
    roles: tuple[str, ...]
    merges: bool
    """Their factors are painted in, so that they can become one."""
    texels: int
    """Of the images that the new ones replace."""

    @property
    def sheets(self) -> list[str]:
        return [sheet for sheet, roles in _SHEETS.items() if roles.keys() & self.roles]

    def channels(self, sheet: str) -> dict[str, str]:
        """By role, for those that are baked into this sheet."""
        return {role: channel for role, channel in _SHEETS[sheet].items() if role in self.roles}


@dataclass(frozen=True)
class Texels:
    """The N texels that the light mesh covers."""

    spots: Spots
    pixels: Array
    """(N,) as `row * side + column`."""


@dataclass(frozen=True)
class _Part:
    """The source's triangles of one mesh and material."""

    mesh: Mesh
    material: Material
    rows: Array
    """Of the texels that stand for them."""


def plan_for(avatar: Avatar, *, merges: bool, cards: Collection[str] = ()) -> Plan:
    """`cards` names the materials that were see-through before they were cut out."""
    spared = animated_materials(avatar) | set(cards)

    def can_bake(material: Material) -> bool:
        return material.alpha_mode == "opaque" and not material.unlit and material.name not in spared

    chosen = tuple(index for index in materials_in_use(avatar) if index >= 0 and can_bake(avatar.materials[index]))
    baked = [avatar.materials[index] for index in chosen]
    others = [material for index, material in enumerate(avatar.materials) if index not in chosen]

    def needs_map(role: str) -> bool:
        if role == "normal" or any(role in material.maps for material in baked):
            return True
        return merges and len({getattr(material, role, 1) for material in baked}) > 1

    roles = tuple(role for channels in _SHEETS.values() for role in channels if needs_map(role))
    replaced = _images_of(baked) - _images_of(others)
    return Plan(chosen, roles, merges, sum(avatar.images[image].texel_count for image in replaced))


def _images_of(materials: list[Material]) -> set[int]:
    return {texture.image for material in materials for texture in material.maps.values()}


def bake(source: Avatar, light: Avatar, plan: Plan, side: int, head: tuple[int, ...], progress: Progress) -> Avatar:
    """`light` has the meshes and materials of `source`, with fewer triangles. Its new maps are `side` texels across."""
    light = with_first_layers_unnamed(light)
    faces = [np.flatnonzero(np.isin(mesh.face_materials, plan.materials)) for mesh in light.meshes]
    face_counts = [len(own) for own in faces]
    whole = concatenate([mesh.with_faces(own) for mesh, own in zip(light.meshes, faces, strict=True)])
    whole = replace(whole, positions=whole.shaped())
    uvs = repack(whole, _densities(whole, head), _MARGIN_TEXELS / side)
    texels = covered_texels(uvs * side, side)
    emission_peak = max(1.0, *(max(light.materials[index].emission) for index in plan.materials))

    baker = _Baker(source, plan, emission_peak, whole, uvs, side)
    triangles = texels.spots.triangles
    face_meshes = np.repeat(np.arange(len(faces)), face_counts)
    done = 0
    for part in _parts(source, face_meshes[triangles], whole.face_materials[triangles]):
        matcher = Matcher(part.mesh, whole, np.unique(triangles[part.rows]))
        for rows in np.array_split(part.rows, 1 + len(part.rows) // _TEXELS_AT_ONCE):
            done += len(rows)
            progress(done / len(texels.pixels))
            baker.paint(part, matcher, Texels(texels.spots.take(rows), texels.pixels[rows]))

    is_painted = np.bincount(texels.pixels, minlength=side * side).reshape(side, side) > 0
    images = [_image(light, sheet, pixels.reshape(side, side, 4), is_painted) for sheet, pixels in baker.sheets.items()]
    uvs_by_mesh = np.split(uvs, 3 * np.cumsum(face_counts)[:-1])
    meshes = tuple(map(with_uvs, light.meshes, faces, uvs_by_mesh))
    return _with_maps(replace(light, meshes=meshes), plan, images, emission_peak)


class _Baker:
    """Paints the source's looks into the sheets of a light mesh with new (C, 2) UVs."""

    def __init__(self, source: Avatar, plan: Plan, emission_peak: float, light: Mesh, uvs: Array, side: int) -> None:
        self._source = source
        self._plan = plan
        self._emission_peak = emission_peak
        self._light = light
        self._uvs = uvs
        self.sheets = {sheet: np.full((side * side, 4), 255, np.uint8) for sheet in plan.sheets}

    def paint(self, part: _Part, matcher: Matcher, texels: Texels) -> None:
        matches = matcher.match(texels.spots)
        for sheet, pixels in self.sheets.items():
            for role, channel in self._plan.channels(sheet).items():
                if role == "normal":
                    values = self._normals(part, matches, texels.spots)
                else:
                    values = self._role_values(part, matches, role)
                pixels[texels.pixels, channel_slice(channel)] = role_bytes(role, values)

    def _normals(self, part: _Part, matches: Spots, spots: Spots) -> Array:
        """(S, 3) from 0 to 1: the source's at its matches, in the light mesh's tangent space at its spots."""
        shrink = _shrink(self._source, part, "normal")
        normals = sampling.normals_at(self._source, part.mesh, part.material, matches, shrink)
        return in_tangent_space(normals, sampling.tangent_axes(self._light, self._uvs, spots)) / 2 + 0.5

    def _role_values(self, part: _Part, matches: Spots, role: str) -> Array:
        """(S, 1 or 3) linear."""
        shrink = _shrink(self._source, part, role)
        values = sampling.role_at(self._source, part.mesh, part.material, role, matches, shrink)
        if not self._plan.merges:
            return values
        peak = self._emission_peak if role == "emission" else 1
        return values * np.divide(getattr(part.material, role, 1), peak)


def _densities(mesh: Mesh, head: tuple[int, ...]) -> Array:
    """(T,) how many times as many texels across each triangle gets."""
    is_on_head = mesh.skin.share_on(head)[mesh.corners[::3]] > 0.5
    areas = length(mesh.polygons.face_normals(mesh.positions))
    head_share = areas[is_on_head].sum() / max(areas.sum(), 1e-30)
    head_density = np.clip(np.sqrt(_WANTED_HEAD_SHARE / max(head_share, 1e-9)), 1, _MOST_HEAD_DENSITY)
    return np.where(is_on_head, head_density, 1.0)


def covered_texels(points: Array, side: int) -> Texels:
    """For triangles' (3T, 2) corners in texels. Also those under corners and sides, which thin triangles would lack."""
    corners = points.reshape(-1, 3, 2)
    triangles, pixels, weights = rasteriser.fragments(corners, side, side)
    rim_texels = (_RIM_SPOTS @ corners).astype(np.int64).clip(0, side - 1).reshape(-1, 2)
    rim_pixels = rim_texels @ (1, side)
    is_covered = np.bincount(pixels, minlength=side * side) > 0
    added = np.flatnonzero(~is_covered[rim_pixels])
    added_triangles, rim_numbers = np.divmod(added, len(_RIM_SPOTS))
    spots = Spots(triangles, weights).joined(Spots(added_triangles, _RIM_SPOTS[rim_numbers]))
    return Texels(spots, np.append(pixels, rim_pixels[added]))


def _parts(source: Avatar, meshes: Array, materials: Array) -> Iterator[_Part]:
    """For each texel's (N,) mesh and (N,) material."""
    keys = meshes * len(source.materials) + materials
    for key in np.unique(keys).tolist():
        mesh_index, material = divmod(key, len(source.materials))
        mesh = source.meshes[mesh_index]
        mesh = replace(mesh, positions=mesh.shaped()).with_faces(np.flatnonzero(mesh.face_materials == material))
        yield _Part(mesh.triangulated(), source.materials[material], np.flatnonzero(keys == key))


def _shrink(avatar: Avatar, part: _Part, role: str) -> int:
    """By what factor the role's map can be made smaller, since it has more texels than are baked from it."""
    texture = part.material.maps.get(role)
    if not texture:
        return 1
    in_texels = uvs_for(part.mesh, texture) * avatar.images[texture.image].size
    source_texels = np.abs(signed_areas(in_texels)).sum()
    return max(1, int(np.sqrt(source_texels / len(part.rows)) / _LEAST_TEXELS_ACROSS))


def in_tangent_space(normals: Array, axes: tuple[Array, Array, Array]) -> Array:
    """(S, 3) world normals in (S, 3) axes each for red, green and blue, which need not be at right angles.

    One that faces away from the light mesh would render black, so it fades to the mesh's own.
    """
    red, green, blue = axes
    duals = np.cross(green, blue), np.cross(blue, red), np.cross(red, green)
    handedness = np.sign(dot(red, duals[0]))
    local = unit(np.column_stack([dot(normals, dual) for dual in duals]) * handedness[:, None])
    kept = fade(local[:, 2:], *_FACING_FADE_COSINES)
    return unit(local * kept + (1 - kept) * np.array([0, 0, 1]))


def _image(avatar: Avatar, sheet: str, pixels: Array, is_painted: Array) -> Image:
    name = free_name(f"Baked {sheet}", (image.name for image in avatar.images))
    data = pictures.encode(raster.bled(pixels, is_painted), "image/png", compress_level=_QUICK_PNG_LEVEL)
    return Image(name, data, "image/png", (len(pixels), len(pixels)), sheet in {"Colour", "Emission"})


def with_uvs(mesh: Mesh, faces: Array, uvs: Array) -> Mesh:
    """With (3T, 2) UVs on these (T,) triangles, in its first UV map."""
    if not len(faces):
        return mesh
    uv_maps = mesh.uv_maps or {"UVMap": np.zeros((len(mesh.corners), 2))}
    name = next(iter(uv_maps))
    first = uv_maps[name].copy()
    first.reshape(-1, 3, 2)[faces] = uvs.reshape(-1, 3, 2)
    return replace(mesh, uv_maps=uv_maps | {name: first})


def _with_maps(avatar: Avatar, plan: Plan, images: list[Image], emission_peak: float) -> Avatar:
    """The baked materials get the new images. If the plan merges, those that are then alike become one."""
    maps = {}
    for number, sheet in enumerate(plan.sheets, start=len(avatar.images)):
        for role, channel in plan.channels(sheet).items():
            maps[role] = Map(number, channel, wrap="extend")
    materials: list[Material] = []
    numbers = np.full(len(avatar.materials) + 1, -1)
    for index, material in enumerate(avatar.materials):
        twin = None
        if index in plan.materials and plan.merges:
            material = _with_all_maps(material, maps, emission_peak)
            twin = _find_alike(materials, material)
        elif index in plan.materials:
            own = {role: texture for role, texture in maps.items() if role == "normal" or role in material.maps}
            material = replace(material, maps=own, normal_strength=1.0, occlusion_strength=1.0)
        if twin is None:
            numbers[index] = len(materials)
            materials.append(material)
        else:
            numbers[index] = twin
    avatar = edits.remap_materials(replace(avatar, images=(*avatar.images, *images)), materials, numbers)
    return avatar.without_unused_images()


def _with_all_maps(material: Material, maps: dict[str, Map], emission_peak: float) -> Material:
    """Its factors are in the maps, so they become white."""
    whites = {
        "colour": (1.0, 1.0, 1.0),
        "emission": (emission_peak, emission_peak, emission_peak),
        "roughness": 1.0,
        "metallic": 1.0,
        "specular": 1.0,
    }
    factors: dict[str, Any] = {role: white for role, white in whites.items() if role in maps}
    return replace(material, maps=dict(maps), normal_strength=1.0, occlusion_strength=1.0, **factors)


def _find_alike(materials: list[Material], material: Material) -> int | None:
    """The place of the first that differs from it only in name."""
    for place, other in enumerate(materials):
        if replace(other, name=material.name) == material:
            return place
    return None
