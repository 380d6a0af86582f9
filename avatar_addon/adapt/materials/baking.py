"""Paint the detail that simplifying lost into new maps, on a layout with no overlap in which the face is larger.

Each texel takes the normal and the maps of the nearest spot of the source. So textures no longer slide either.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.names import free_name
from ...core.steps import Progress
from ...geometry import raster
from ...geometry.arrays import Array, components, dot, least_by, length, number_rows, pair_keys, pairs_of, unit
from ...geometry.signals import fade
from ...geometry.surface import Spots, Surface
from ...model import edits, pictures
from ...model.avatar import Avatar
from ...model.components.expressions import Expressions
from ...model.joining import concatenate
from ...model.material import COLOUR_ROLES, Image, Map, Material, to_bytes
from ...model.mesh import Mesh
from ...model.texture_use import moving_materials, uvs_for, with_first_layers_unnamed
from ...rendering import rasteriser, sampling
from ...rendering.unwrapping import repack
from .textures import srgb_bytes

_SHEETS = {
    "Colour": {"colour": "rgb"},
    "Normal": {"normal": "rgb"},
    "Surface": {"occlusion": "r", "roughness": "g", "metallic": "b"},
    "Specular": {"specular": "a"},
    "Emission": {"emission": "rgb"},
}
_HEAD_DENSITY, _MARGIN_TEXELS, _TEXELS_AT_ONCE = 2.0, 1.5, 500_000
_LEAST_FACING = 0.2, 0.5
_PROBES = np.vstack([np.full(3, 1 / 3), (1 + 3 * np.eye(3)) / 6])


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


def plan_for(avatar: Avatar, *, merges: bool) -> Plan:
    animated = moving_materials(avatar) | avatar.component(Expressions).tinted_materials
    used = sorted({index for mesh in avatar.meshes for index in np.unique(mesh.face_materials).tolist()} - {-1})
    chosen = {
        index: material
        for index in used
        if (material := avatar.materials[index]).alpha_mode == "opaque" and not material.unlit
        if material.name not in animated
    }
    roles = [
        role
        for role in (role for roles in _SHEETS.values() for role in roles)
        if role == "normal"
        or any(role in material.maps for material in chosen.values())
        or (merges and len({getattr(material, role, 1) for material in chosen.values()}) > 1)
    ]
    images, staying = (
        {t.image for index, m in enumerate(avatar.materials) if (index in chosen) == own for t in m.maps.values()}
        for own in (True, False)
    )
    return Plan(tuple(chosen), tuple(roles), merges, sum(avatar.images[i].texel_count for i in images - staying))


def bake(source: Avatar, light: Avatar, plan: Plan, side: int, head: tuple[int, ...], progress: Progress) -> Avatar:
    """`light` has the meshes and materials of `source`, with fewer triangles."""
    light = with_first_layers_unnamed(light)
    faces = [np.flatnonzero(np.isin(mesh.face_materials, plan.materials)) for mesh in light.meshes]
    whole = concatenate([mesh.with_faces(own) for mesh, own in zip(light.meshes, faces, strict=True)])
    whole, owners = replace(whole, positions=whole.shaped()), np.repeat(np.arange(len(faces)), list(map(len, faces)))
    on_head = whole.skin.share_on(head)[whole.corners[::3]] > 0.5
    uvs = repack(whole, _densities(whole, on_head), _MARGIN_TEXELS / side)
    triangles, pixels, shares = _texels(uvs * side, side)
    sheets = {sheet: np.full((side * side, 4), 255, np.uint8) for sheet in plan.sheets}
    peak = max(1.0, *(max(light.materials[index].emission) for index in plan.materials))
    done = 0
    for mesh, material, rows in _parts(source, owners[triangles], whole.face_materials[triangles]):
        matched = _Matcher(mesh, whole, np.unique(triangles[rows]))
        for part in np.array_split(rows, 1 + len(rows) // _TEXELS_AT_ONCE):
            progress((done := done + len(part)) / len(pixels))
            spots = Spots(triangles[part], shares[part])
            found, axes = matched(spots), sampling.tangent_axes(whole, uvs, spots)
            for sheet, role, channel in ((s, r, c) for s in sheets for r, c in _SHEETS[s].items() if r in plan.roles):
                shrink = _shrink(source, mesh, material.maps.get(role), len(rows))
                if role == "normal":
                    values = _in_axes(sampling.normals_at(source, mesh, material, found, shrink), axes) / 2 + 0.5
                else:
                    factor = np.divide(getattr(material, role, 1), peak if role == "emission" else 1)
                    values = sampling.role_at(source, mesh, material, role, found, shrink) * (
                        factor if plan.merges else 1
                    )
                columns = slice(first := "rgba".index(channel[0]), first + len(channel))
                sheets[sheet][pixels[part], columns] = srgb_bytes(values) if role in COLOUR_ROLES else to_bytes(values)
    known = np.bincount(pixels, minlength=side * side).reshape(side, side) > 0
    images = [_image(light, sheet, values.reshape(side, side, 4), known) for sheet, values in sheets.items()]
    parts = np.split(uvs, 3 * np.cumsum(list(map(len, faces)))[:-1])
    meshes = tuple(map(_with_uvs, light.meshes, faces, parts))
    return _with_maps(replace(light, meshes=meshes), plan, images, peak)


def _densities(mesh: Mesh, on_head: Array) -> Array:
    """(T,) a head that is much of the avatar needs no favour."""
    areas = length(mesh.polygons.face_normals(mesh.positions))
    share = areas[on_head].sum() / max(areas.sum(), 1e-30)
    return np.where(on_head, np.clip(np.sqrt(0.35 / max(share, 1e-9)), 1, _HEAD_DENSITY), 1.0)


def _texels(points: Array, side: int) -> tuple[Array, Array, Array]:
    """As `rasteriser.fragments`, and also the texels under corners and edges, which thin triangles would lack."""
    corners = points.reshape(-1, 3, 2)
    owners, pixels, shares = rasteriser.fragments(corners, side, side)
    rim = np.vstack([np.eye(3), (1 - np.eye(3)) / 2]) * 0.9 + 0.1 / 3
    places = (rim @ corners).astype(np.int64).clip(0, side - 1).reshape(-1, 2) @ (1, side)
    bare = np.flatnonzero(np.bincount(pixels, minlength=side * side)[places] == 0)
    return np.append(owners, bare // 6), np.append(pixels, places[bare]), np.vstack([shares, rim[bare % 6]])


def _parts(source: Avatar, meshes: Array, materials: Array) -> Iterator[tuple[Mesh, Material, Array]]:
    """The source's triangles of each mesh and material, with the texels that stand for them."""
    kinds = meshes * len(source.materials) + materials
    for kind in np.unique(kinds).tolist():
        mesh, index = source.meshes[kind // len(source.materials)], kind % len(source.materials)
        mesh = replace(mesh, positions=mesh.shaped()).with_faces(np.flatnonzero(mesh.face_materials == index))
        yield mesh.triangulated(), source.materials[index], np.flatnonzero(kinds == kind)


class _Matcher:
    """Finds the source's spots for those of some light triangles: on the same piece, and facing the same way."""

    def __init__(self, source: Mesh, light: Mesh, triangles: Array) -> None:
        self.light = Surface(light.positions, light.corners.reshape(-1, 3))
        places, first = number_rows(source.positions)
        self.source = Surface(source.positions[first], places[source.corners].reshape(-1, 3))
        pieces = _pieces(self.source)
        probes = Spots(triangles.repeat(len(_PROBES)), np.tile(_PROBES, (len(triangles), 1)))
        points, own = self.light.at(probes), _pieces(self.light)[self.light.triangles[probes.triangles, 0]]
        votes = pieces[self.source.vertices_near(self.source.nearest(points))]
        keys, counts = np.unique(pair_keys(own, votes), return_counts=True)
        light_pieces, source_pieces = pairs_of(keys)
        winners = source_pieces[least_by(light_pieces, -counts, len(light.positions))]
        heirs = light_pieces[least_by(source_pieces, -counts, len(self.source.points))]
        chosen = np.where(heirs[votes] == own, votes, winners[own])  # several may be welded
        cells = np.column_stack(np.unravel_index(np.unique(pieces, return_inverse=True)[1], (128,) * 3))
        shifts = cells * 3 * np.ptp(self.source.points, axis=0).max()  # the pieces far apart, so that none is mistaken
        apart = Surface(self.source.points + shifts, self.source.triangles)
        self.starts = np.zeros((len(self.light.triangles), len(_PROBES)), np.int64)
        self.starts[triangles] = apart.vertices_near(apart.nearest(points + shifts[chosen])).reshape(-1, len(_PROBES))

    def __call__(self, spots: Spots) -> Spots:
        starts = self.starts[spots.triangles, (spots.shares @ _PROBES.T - (_PROBES**2).sum(axis=1) / 2).argmax(axis=1)]
        return self.source.walk(self.light.at(spots), starts, self.light.normals[spots.triangles], steps=32)


def _pieces(surface: Surface) -> Array:
    return components(len(surface.points), surface.triangles[:, :2].ravel(), surface.triangles[:, 1:].ravel())


def _shrink(avatar: Avatar, mesh: Mesh, texture: Map | None, texels: int) -> int:
    """How many of the map's texels lie across one of ours."""
    if not texture:
        return 1
    uvs = uvs_for(mesh, texture) * avatar.images[texture.image].size
    first, second = uvs[1::3] - uvs[::3], uvs[2::3] - uvs[::3]
    area = np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]).sum() / 2
    return max(1, int(np.sqrt(area / texels) / 1.5))


def _in_axes(normals: Array, axes: tuple[Array, Array, Array]) -> Array:
    """One that faces away from the light mesh would render black, so it fades to the mesh's own."""
    red, green, blue = axes
    duals = np.cross(green, blue), np.cross(blue, red), np.cross(red, green)
    local = unit(np.column_stack([dot(normals, dual) for dual in duals]) * np.sign(dot(red, duals[0]))[:, None])
    trust = fade(local[:, 2:], *_LEAST_FACING)
    return unit(local * trust + (1 - trust) * np.array([0, 0, 1]))


def _image(avatar: Avatar, sheet: str, pixels: Array, known: Array) -> Image:
    name = free_name(f"Baked {sheet}", (image.name for image in avatar.images))
    data = pictures.encode(raster.bled(pixels, known), "image/png", compress_level=3)
    return Image(name, data, "image/png", (len(known), len(known)), sheet in {"Colour", "Emission"})


def _with_uvs(mesh: Mesh, faces: Array, uvs: Array) -> Mesh:
    if not len(faces):
        return mesh
    name, own = next(iter(mesh.uv_maps.items()), ("UVMap", np.zeros((len(mesh.corners), 2))))
    own = own.copy()
    own.reshape(-1, 3, 2)[faces] = uvs.reshape(-1, 3, 2)
    return replace(mesh, uv_maps=mesh.uv_maps | {name: own})


def _with_maps(avatar: Avatar, plan: Plan, images: list[Image], peak: float) -> Avatar:
    maps = {
        role: Map(len(avatar.images) + number, channel, wrap="extend")
        for number, sheet in enumerate(plan.sheets)
        for role, channel in _SHEETS[sheet].items()
        if role in plan.roles
    }
    whites = {"colour": (1.0,) * 3, "emission": (peak,) * 3, "roughness": 1.0, "metallic": 1.0, "specular": 1.0}
    factors: dict[str, Any] = {role: white for role, white in whites.items() if plan.merges and role in maps}
    materials, numbers = list[Material](), np.full(len(avatar.materials) + 1, -1)
    for index, material in enumerate(avatar.materials):
        if index in plan.materials:
            own = {role: t for role, t in maps.items() if plan.merges or role in (*material.maps, "normal")}
            material = replace(material, maps=own, normal_strength=1.0, **factors)
        alike = (place for place, other in enumerate(materials) if replace(other, name=material.name) == material)
        numbers[index] = next(alike, len(materials)) if plan.merges and index in plan.materials else len(materials)
        materials += [material] if numbers[index] == len(materials) else []
    avatar = edits.remap_materials(replace(avatar, images=(*avatar.images, *images)), materials, numbers)
    return avatar.without_unused_images()
