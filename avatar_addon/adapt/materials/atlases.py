"""Merge materials into atlases that look the same."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from ...core.names import free_name
from ...core.report import Report, listed
from ...core.steps import Progress, unwatched
from ...geometry.arrays import Array, length
from ...geometry.packing import pack
from ...model import edits, pictures
from ...model.avatar import Avatar
from ...model.components.expressions import Expressions
from ...model.material import COLOUR_ROLES, TOON_ROLES, Image, Map, Material, to_bytes
from ...model.mesh import Mesh
from ...model.texture_use import moving_materials
from ..joining import with_distinct_slots
from .sides import has_inside_out_parts, with_backs
from .textures import srgb_bytes
from .tiles import Grid, Painter, Tile, same_uvs, tile_for

LARGEST_SIDE = 4096
_PIXEL_ART_SIDE, _FOR_FACES = 512, 1.8
_MOSTLY_SOLID = 0.25  # the share of the surface below which blended parts give way
_TOON_SHEETS = ("Colour", "Normal", "Emission", "Shade", "Rim", "Toon")
_NO_MATERIAL = Material("None", colour=(0.8, 0.8, 0.8))
_SHEETS = {
    "Colour": {"colour": "rgb", "alpha": "a"},
    "Normal": {"normal": "rgb"},
    "Surface": {"occlusion": "r", "roughness": "g", "metallic": "b"},
    "Specular": {"specular": "a"},
    "Emission": {"emission": "rgb"},
    "Shade": {"shade": "rgb"},
    "Rim": {"rim": "rgb"},
    "Toon": {"shading_shift": "r", "outline_width": "g"},
}
"""Which roles share an image, in the channels where glTF wants them."""


def materials_in_use(avatar: Avatar) -> list[int]:
    """-1 stands for faces that have none."""
    return sorted({index for mesh in avatar.meshes for index in np.unique(mesh.face_materials).tolist()})


def merge_materials(
    avatar: Avatar,
    most: int,
    report: Report,
    side: int = LARGEST_SIDE,
    head: tuple[int, ...] = (),
    progress: Progress = unwatched,
) -> Avatar:
    """At most `most` materials are left, and no atlas is longer than `side`. What `head` moves shrinks last."""
    used = materials_in_use(avatar)
    if len(used) <= most:
        return replace(avatar, meshes=tuple(map(with_distinct_slots, avatar.meshes)))
    every, materials, images, meshes = (
        (*avatar.materials, _NO_MATERIAL),
        list[Material](),
        list(avatar.images),
        list(avatar.meshes),
    )
    numbers, needing_backs = np.full(len(every), -1), list[int]()
    animated = moving_materials(avatar) | avatar.component(Expressions).tinted_materials
    apart = [index for index in used if every[index].name in animated]
    groups = _groups(avatar, every, [index for index in used if index not in apart], max(1, most - len(apart)))
    if len(groups) + len(apart) > most:
        names = listed(every[index].name for index in apart)
        report.warn(f"{names} stay out of the atlas, since expressions or UV animation change them.")
    for group in [*groups, *([index] for index in apart)]:
        numbers[group] = len(materials)
        if len(group) == 1:
            materials.append(every[group[0]])
            continue
        tiles = [tile_for(avatar, index, every[index]) for index in group]
        tiles = tiles if _all_nearest(tiles) else list(map(_with_crisp_texels, tiles))
        name = free_name(f"Atlas {len(materials) + 1}", (m.name for m in every)) if most > 1 or apart else "Atlas"
        layout = _Layout(tiles, side, np.array([_favour(avatar, tile, head) for tile in tiles]))
        material = _merged(name, avatar, tiles, report)
        if not material.culled and any(every[i].culled and has_inside_out_parts(avatar, i) for i in group):
            material = replace(material, culled=True)
            needing_backs += [index for index in group if not every[index].culled]
        material = _painted(material, avatar, tiles, layout, images, progress)
        materials.append(material)
        for tile, corner, size in zip(tiles, layout.origins, layout.sizes, strict=True):
            for number, (corners, uvs) in tile.uvs.items():
                uvs = (corner + (uvs - tile.low) / (tile.high - tile.low) * size) / layout.size
                meshes[number] = _rewritten(
                    meshes[number], avatar.meshes[number], corners, uvs, tile.material, material
                )
    meshes = [with_backs(mesh, np.isin(mesh.face_materials, needing_backs)) for mesh in meshes]
    merged = edits.remap_materials(replace(avatar, meshes=tuple(meshes), images=tuple(images)), materials, numbers)
    return replace(merged, meshes=tuple(map(with_distinct_slots, merged.meshes))).without_unused_images()


def _favour(avatar: Avatar, tile: Tile, head: tuple[int, ...]) -> float:
    bones = [avatar.meshes[n].skin.bones[avatar.meshes[n].corners[corners], 0] for n, (corners, _) in tile.uvs.items()]
    return (
        _FOR_FACES if tile.material.alpha_mode == "opaque" and np.isin(np.concatenate(bones), head).mean() > 0.6 else 1
    )


def _all_nearest(tiles: list[Tile]) -> bool:
    return all(texture.nearest for tile in tiles for texture in tile.material.maps.values())


def _with_crisp_texels(tile: Tile) -> Tile:
    """Pixel art is enlarged, so that a filtered atlas blurs only the edges of its texels."""
    factor = np.clip(_PIXEL_ART_SIDE // tile.texels.max(), 1, 32) if tile.lead and tile.lead.nearest else 1
    return replace(tile, texels=tile.texels * factor)


def _groups(avatar: Avatar, every: tuple[Material, ...], used: list[int], most: int) -> list[list[int]]:
    """Join the two groups that are most alike and smallest, again and again."""

    def traits(material: Material) -> tuple[Any, ...]:
        blended, shading = material.alpha_mode == "blend", (material.unlit, bool(material.toon), material.extras)
        return blended, *shading, material.alpha_mode, material.culled, _unmapped_toon(material)

    def texels(group: list[int]) -> int:
        images = {texture.image for index in group for texture in every[index].maps.values()}
        return sum(avatar.images[image].texel_count for image in images) + len(group)

    groups = [[index] for index in used]
    while len(groups) > most:
        sizes, kinds = [texels(group) for group in groups], [traits(every[group[0]]) for group in groups]
        *_, a, b = min(
            ([x != y for x, y in zip(kinds[a], kinds[b], strict=True)], sizes[a] + sizes[b], a, b)
            for a, b in combinations(range(len(groups)), 2)
        )
        groups[a] += groups.pop(b)
    return groups


def _merged(name: str, avatar: Avatar, tiles: list[Tile], report: Report) -> Material:
    """All but the factors and the maps."""
    members = [tile.material for tile in tiles]
    main = max(tiles, key=lambda tile: sum(len(corners) for corners, _ in tile.uvs.values())).material
    if odd := [m.name for m in members if (m.extras, _unmapped_toon(m)) != (main.extras, _unmapped_toon(main))]:
        report.warn(
            f"{listed(odd)} differ in settings that no map holds, such as coat, sheen or an outline's colour, "
            f'and take those of "{main.name}".'
        )
    for tile in tiles:
        if apart := [
            role for role, texture in tile.material.surface_maps.items() if not same_uvs(avatar, tile, texture)
        ]:
            report.warn(
                f'The {" and ".join(apart)} of "{tile.material.name}" use another UV map, '
                "so the atlas has only their average."
            )
    modes = {material.alpha_mode for material in members}
    blended = [tile for tile in tiles if tile.material.alpha_mode == "blend"]
    if blended and _area(avatar, blended) < _MOSTLY_SOLID * _area(avatar, tiles):
        modes = modes - {"blend"} | {"mask"}
        report.warn(
            f'In "{name}", {listed(tile.material.name for tile in blended)} are cut out and no longer blended, so that '
            "the rest stays solid. Allow one more material to keep them apart."
        )
    elif "blend" in modes and len(modes) > 1:
        report.warn(
            f'"{name}" holds both solid and see-through materials, which some engines draw in the wrong order. '
            "Allow one more material to keep them apart."
        )
    return Material(
        name,
        alpha_mode=next(mode for mode in ("blend", "mask", "opaque") if mode in modes),
        unlit=bool(main.toon) or all(material.unlit for material in members),
        toon=main.toon
        and replace(
            main.toon,
            outline=next((m.toon.outline for m in (main, *members) if m.toon and m.toon.outline != "none"), "none"),
        ),
        maps={role: texture for role, texture in main.maps.items() if role == "matcap"},
        culled=all(material.culled for material in members),
        vertex_colour="" if any(material.vertex_colour is not None for material in members) else None,
        vertex_alpha="" if any(material.vertex_alpha is not None for material in members) else None,
        extras=main.extras,
    )


def _unmapped_toon(material: Material) -> tuple[object, ...]:
    if not (toon := material.toon):
        return ()
    outline = (toon.outline, toon.outline_colour) if toon.outline != "none" else ()
    return round(toon.toony, 1), material.maps.get("matcap"), outline


def _area(avatar: Avatar, tiles: list[Tile]) -> float:
    areas = [length(mesh.polygons.face_normals(mesh.positions)) / mesh.sizes for mesh in avatar.meshes]
    parts = ((number, corners) for tile in tiles for number, (corners, _) in tile.uvs.items())
    return sum(float(areas[number][avatar.meshes[number].polygons.faces[corners]].sum()) for number, corners in parts)


class _Layout:
    """Where each tile lies, in texels. A margin around it continues its picture, so that mipmaps do not bleed."""

    def __init__(self, tiles: list[Tile], side: int, favours: Array) -> None:
        texels = np.array([tile.texels for tile in tiles], float)
        scale = min(1.0, side / max(np.sqrt(texels.prod(axis=1).sum()), texels.max()))
        self.margin = int(np.clip(min(side, texels.max()) // 256, 2, 8))
        while True:
            self.sizes = np.maximum(
                np.floor(texels * np.minimum(1, scale * favours)[:, None]), np.minimum(texels, 2)
            ).astype(np.int64)
            origins, _ = pack(self.sizes + 2.0 * self.margin)
            self.origins = origins.round().astype(np.int64) + self.margin
            self.size = ((self.origins + self.sizes).max(axis=0) + self.margin + 3) // 4 * 4
            if self.size.max() <= side or self.sizes.max() <= 2:
                break
            scale *= max(0.96, side / self.size.max()) * 0.999
        if scale < 1:
            self.size = np.maximum(self.size, np.where(self.size > 0.9 * side, side, 0))

    def window(self, index: int, tile: Tile) -> tuple[tuple[slice, slice], Grid]:
        (x, y), size, margin = self.origins[index] - self.margin, self.sizes[index], self.margin
        us, vs = (
            low + (np.arange(-margin, count + margin) + 0.5) * (high - low) / count
            for low, high, count in zip(tile.low, tile.high, size, strict=True)
        )
        return (slice(y, y + len(vs)), slice(x, x + len(us))), (us, vs)


def _painted(
    material: Material, avatar: Avatar, tiles: list[Tile], layout: _Layout, images: list[Image], progress: Progress
) -> Material:
    """A role that is the same everywhere stays a factor. New images are appended to `images`."""
    windows = [layout.window(index, tile) for index, tile in enumerate(tiles)]
    nearest = _all_nearest(tiles)
    maps, factors, toon_factors = dict(material.maps), dict[str, Any](), dict[str, Any]()
    for sheet, roles in _SHEETS.items():
        if sheet not in _TOON_SHEETS if material.toon else roles.keys() & TOON_ROLES:
            continue
        progress(list(_SHEETS).index(sheet) / len(_SHEETS))
        painters = [Painter(avatar, tile, grid) for tile, (_, grid) in zip(tiles, windows, strict=True)]
        pixels = None
        for role, channel in roles.items():
            looks = [_cut(p.paint(role, material.unlit), role, p.tile.material, material) for p in painters]
            flat = all(look.shape[:2] == (1, 1) and np.allclose(look, looks[0][:1, :1]) for look in looks)
            lowest = float(min(look.min() for look in looks)) if role == "shading_shift" else 0.0  # its map is added
            looks = [look - lowest for look in looks]
            highest = float(max(look.max() for look in looks))
            peak = {"emission": max(1.0, highest), "outline_width": highest, "shading_shift": highest}.get(role, 1.0)
            factor = looks[0].ravel() if flat else np.full(len(channel), peak)
            if role == "shading_shift":
                toon_factors |= {role: lowest, "shading_shift_scale": peak or 1.0}
            elif role in TOON_ROLES or hasattr(material, role):
                value = tuple(factor.tolist()) if len(channel) == 3 else float(factor[0])
                (toon_factors if role in TOON_ROLES else factors)[role] = value
            if flat or (material.unlit and not material.toon and sheet != "Colour"):
                continue
            pixels = np.full((*layout.size[::-1], 4), 255, np.uint8) if pixels is None else pixels
            columns = slice(first := "rgba".index(channel[0]), first + len(channel))
            for look, (window, _) in zip(looks, windows, strict=True):
                pixels[(*window, columns)] = srgb_bytes(look / peak) if role in COLOUR_ROLES else to_bytes(look)
            maps[role] = Map(len(images), channel, nearest=nearest)
        if pixels is not None:
            data, size = pictures.encode_png(pixels), (int(layout.size[0]), int(layout.size[1]))
            images.append(Image(f"{material.name} {sheet}", data, "image/png", size, bool(roles.keys() & COLOUR_ROLES)))
    return replace(material, maps=maps, toon=material.toon and replace(material.toon, **toon_factors), **factors)


def _cut(look: Array, role: str, member: Material, merged: Material) -> Array:
    """A masked material keeps its outline under the atlas's cutoff, or under blending."""
    if role != "alpha" or member.alpha_mode != "mask":
        return look
    return look >= member.cutoff if merged.alpha_mode == "blend" else (look - member.cutoff + merged.cutoff).clip(0, 1)


def _rewritten(mesh: Mesh, source: Mesh, corners: Array, uvs: Array, member: Material, merged: Material) -> Mesh:
    """The first UV map now leads into the atlas. The first colour layer is white where `member` did not use it."""

    def with_first(layers: dict[str, Array], name: str, values: Array) -> dict[str, Array]:
        name, first = next(iter(layers.items()), (name, np.ones((len(mesh.corners), values.shape[1]))))
        first = first.copy()
        first[corners] = values
        return layers | {name: first}

    mesh = replace(mesh, uv_maps=with_first(mesh.uv_maps, "UVMap", uvs))
    if merged.vertex_colour is None and merged.vertex_alpha is None:
        return mesh
    return replace(mesh, colours=with_first(mesh.colours, "Color", source.tints(member, corners)))
