"""Merge materials into atlases that look the same.

The materials are gathered into groups, the most alike first. Each member of a group becomes a tile: the patch of UV
space that it uses. The tiles are laid out and painted, and the meshes' first UV maps are made to lead into them.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from ...core.names import free_name
from ...core.report import Report, listed
from ...core.steps import Progress, unwatched
from ...geometry.arrays import Array, length
from ...model import edits
from ...model.avatar import Avatar
from ...model.material import Material, Toon
from ...model.mesh import Mesh
from ...model.texture_use import animated_materials
from ..joining import with_distinct_slots
from .atlas_layout import Layout, lay_out
from .atlas_painting import painted
from .sides import has_inside_out_parts, seen_backs, with_backs
from .tiles import Tile, are_all_nearest, same_uvs, tile_for

LARGEST_SIDE = 4096
_PIXEL_ART_SIDE = 512
_MOST_PIXEL_ART_FACTOR = 32
_FACE_FAVOUR = 1.8
"""How many times as many texels across the head's materials keep, when an atlas has to shrink."""
_LEAST_SHARE_ON_HEAD = 0.6
"""Of a material's corners."""
_LEAST_BLENDED_SHARE = 0.25
"""Of an atlas's surface. Blended parts that cover less are cut out instead, so that the rest stays solid."""
_NO_MATERIAL = Material("None", colour=(0.8, 0.8, 0.8))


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
        return _with_distinct_slots(avatar)
    sources = (*avatar.materials, _NO_MATERIAL)  # -1 finds the last
    groups = _choose_groups(avatar, sources, used, most, report)

    materials: list[Material] = []
    numbers = np.full(len(sources), -1)
    images = list(avatar.images)
    meshes = list(avatar.meshes)
    needing_backs: list[int] = []
    for number, group in enumerate(groups):
        numbers[group] = number
        if len(group) == 1:
            materials.append(sources[group[0]])
            continue
        tiles = _tiles_for(avatar, sources, group)
        layout = lay_out(tiles, side, np.array([_favour(avatar, tile, head) for tile in tiles]))
        name = "Atlas"
        if most > 1 or len(groups) > 1:
            name = free_name(f"Atlas {number + 1}", (source.name for source in sources))
        atlas = _merged_settings(name, avatar, tiles, report)
        if not atlas.culled and any(sources[index].culled and has_inside_out_parts(avatar, index) for index in group):
            atlas = replace(atlas, culled=True)
            needing_backs += [index for index in group if not sources[index].culled]
        atlas = painted(atlas, avatar, tiles, layout, images, progress)
        materials.append(atlas)
        _lead_into_atlas(meshes, avatar, tiles, layout, atlas)

    merged = replace(avatar, meshes=tuple(meshes), images=tuple(images))
    if needing_backs:
        seen = seen_backs(avatar).faces
        face_materials = np.concatenate([mesh.face_materials for mesh in avatar.meshes])
        merged = with_backs(merged, seen[np.isin(face_materials[seen], needing_backs)])
    merged = edits.remap_materials(merged, materials, numbers)
    return _with_distinct_slots(merged).without_unused_images()


def _with_distinct_slots(avatar: Avatar) -> Avatar:
    return replace(avatar, meshes=tuple(map(with_distinct_slots, avatar.meshes)))


def _choose_groups(
    avatar: Avatar, sources: tuple[Material, ...], used: list[int], most: int, report: Report
) -> list[list[int]]:
    """The materials that become one. Each that is animated stays alone, even if that makes too many."""
    animated = animated_materials(avatar)
    alone = [index for index in used if sources[index].name in animated]
    groups = [[index] for index in used if index not in alone]
    while len(groups) > max(1, most - len(alone)):
        first, second = _most_alike(avatar, sources, groups)
        groups[first] += groups.pop(second)
    if len(groups) + len(alone) > most:
        names = listed(sources[index].name for index in alone)
        report.warn(f"{names} stay out of the atlas, since expressions or UV animation change them.")
    return groups + [[index] for index in alone]


def _most_alike(avatar: Avatar, sources: tuple[Material, ...], groups: list[list[int]]) -> tuple[int, int]:
    """The two groups whose first members differ in the least important traits; of those, the two smallest."""
    traits = [_traits(sources[group[0]]) for group in groups]
    sizes = []
    for group in groups:
        images = {texture.image for index in group for texture in sources[index].maps.values()}
        sizes.append(sum(avatar.images[image].texel_count for image in images) + len(group))

    def cost(pair: tuple[int, int]) -> tuple[list[bool], int]:
        first, second = pair
        differences = [one != other for one, other in zip(traits[first], traits[second], strict=True)]
        return differences, sizes[first] + sizes[second]

    return min(combinations(range(len(groups)), 2), key=cost)


def _traits(material: Material) -> tuple[object, ...]:
    """What one material can have only one of, the most important first."""
    return (
        material.alpha_mode == "blend",
        material.unlit,
        bool(material.toon),
        material.extras,
        material.alpha_mode,
        material.culled,
        _unmapped_toon(material),
    )


def _unmapped_toon(material: Material) -> tuple[object, ...]:
    """The toon settings that show, and that an atlas cannot vary from tile to tile."""
    toon = material.toon
    if not toon:
        return ()
    outline = (toon.outline, toon.outline_colour) if toon.outline != "none" else ()
    return round(toon.toony, 1), material.maps.get("matcap"), outline


def _tiles_for(avatar: Avatar, sources: tuple[Material, ...], group: list[int]) -> list[Tile]:
    tiles = [tile_for(avatar, index, sources[index]) for index in group]
    return tiles if are_all_nearest(tiles) else list(map(_with_crisp_texels, tiles))


def _with_crisp_texels(tile: Tile) -> Tile:
    """Pixel art is enlarged, so that a filtered atlas blurs only the edges of its texels."""
    if not (tile.main_map and tile.main_map.nearest):
        return tile
    factor = np.clip(_PIXEL_ART_SIDE // tile.texels.max(), 1, _MOST_PIXEL_ART_FACTOR)
    return replace(tile, texels=tile.texels * factor)


def _favour(avatar: Avatar, tile: Tile, head: tuple[int, ...]) -> float:
    if tile.material.alpha_mode != "opaque":
        return 1
    heaviest_bones = []
    for patch in tile.patches:
        mesh = avatar.meshes[patch.mesh]
        heaviest_bones.append(mesh.skin.bones[mesh.corners[patch.corners], 0])
    share_on_head = np.isin(np.concatenate(heaviest_bones), head).mean()
    return _FACE_FAVOUR if share_on_head > _LEAST_SHARE_ON_HEAD else 1


def _merged_settings(name: str, avatar: Avatar, tiles: list[Tile], report: Report) -> Material:
    """The atlas's material, apart from the factors and maps that are painted. The member with most corners leads."""
    members = [tile.material for tile in tiles]
    main = max(tiles, key=lambda tile: sum(len(patch.corners) for patch in tile.patches)).material
    _warn_of_lost_settings(members, main, report)
    for tile in tiles:
        _warn_of_other_uv_maps(avatar, tile, report)
    return Material(
        name,
        alpha_mode=_choose_alpha_mode(name, avatar, tiles, report),
        unlit=bool(main.toon) or all(member.unlit for member in members),
        toon=_with_any_outline(main.toon, members) if main.toon else None,
        maps={role: texture for role, texture in main.maps.items() if role == "matcap"},
        culled=all(member.culled for member in members),
        vertex_colour="" if any(member.vertex_colour is not None for member in members) else None,
        vertex_alpha="" if any(member.vertex_alpha is not None for member in members) else None,
        extras=main.extras,
    )


def _warn_of_lost_settings(members: list[Material], main: Material, report: Report) -> None:
    kept = (main.extras, _unmapped_toon(main))
    names = [member.name for member in members if (member.extras, _unmapped_toon(member)) != kept]
    if names:
        report.warn(
            f"{listed(names)} differ in settings that no map holds, such as coat, sheen or an outline's colour, "
            f'and take those of "{main.name}".'
        )


def _warn_of_other_uv_maps(avatar: Avatar, tile: Tile, report: Report) -> None:
    roles = [role for role, texture in tile.material.surface_maps.items() if not same_uvs(avatar, tile, texture)]
    if roles:
        report.warn(
            f'The {" and ".join(roles)} of "{tile.material.name}" use another UV map, '
            "so the atlas has only their average."
        )


def _choose_alpha_mode(name: str, avatar: Avatar, tiles: list[Tile], report: Report) -> str:
    blended = [tile for tile in tiles if tile.material.alpha_mode == "blend"]
    if not blended:
        return "mask" if any(tile.material.alpha_mode == "mask" for tile in tiles) else "opaque"
    if _area(avatar, blended) < _LEAST_BLENDED_SHARE * _area(avatar, tiles):
        report.warn(
            f'In "{name}", {listed(tile.material.name for tile in blended)} are cut out and no longer blended, so that '
            "the rest stays solid. Allow one more material to keep them apart."
        )
        return "mask"
    if len(blended) < len(tiles):
        report.warn(
            f'"{name}" holds both solid and see-through materials, which some engines draw in the wrong order. '
            "Allow one more material to keep them apart."
        )
    return "blend"


def _with_any_outline(toon: Toon, members: list[Material]) -> Toon:
    """If it has no outline, it takes the first member's kind. The map of widths says where that shows."""
    if toon.outline != "none":
        return toon
    for member in members:
        if member.toon and member.toon.outline != "none":
            return replace(toon, outline=member.toon.outline)
    return toon


def _area(avatar: Avatar, tiles: list[Tile]) -> float:
    """In proportion to the surface that these tiles cover."""
    by_corner = [length(mesh.polygons.face_normals(mesh.positions)) / mesh.sizes for mesh in avatar.meshes]
    total = 0.0
    for tile in tiles:
        for patch in tile.patches:
            faces = avatar.meshes[patch.mesh].polygons.faces[patch.corners]
            total += float(by_corner[patch.mesh][faces].sum())
    return total


def _lead_into_atlas(meshes: list[Mesh], source: Avatar, tiles: list[Tile], layout: Layout, atlas: Material) -> None:
    """Replace meshes of the list by ones whose first UV map leads into the atlas.

    If the atlas uses the first colour layer, that gets what each member took from any layer, or white.
    """
    uses_colours = atlas.vertex_colour is not None or atlas.vertex_alpha is not None
    for index, tile in enumerate(tiles):
        for patch in tile.patches:
            mesh = meshes[patch.mesh]
            uvs = layout.atlas_uvs(index, tile, patch.uvs)
            mesh = replace(mesh, uv_maps=_with_first_layer_set(mesh, mesh.uv_maps, "UVMap", patch.corners, uvs))
            if uses_colours:
                tints = source.meshes[patch.mesh].tints(tile.material, patch.corners)
                mesh = replace(mesh, colours=_with_first_layer_set(mesh, mesh.colours, "Color", patch.corners, tints))
            meshes[patch.mesh] = mesh


def _with_first_layer_set(
    mesh: Mesh, layers: dict[str, Array], new_name: str, corners: Array, values: Array
) -> dict[str, Array]:
    """With (N, C) values at (N,) corners. If there is no layer, one of ones is made under `new_name`."""
    layers = layers or {new_name: np.ones((len(mesh.corners), values.shape[1]))}
    name = next(iter(layers))
    first = layers[name].copy()
    first[corners] = values
    return layers | {name: first}
