"""Cut see-through faces along the outline of what shows, so that opaque materials look the same.

A triangle that the outline crosses is halved until one straight cut describes it, and then cut. New vertices lie on old
edges, so they follow the skin and every shape key. Strands that are too fine to afford merge into broader ones.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core.report import Report, listed
from ...core.steps import Progress, unwatched
from ...geometry import raster
from ...geometry.arrays import TINY, Array, edge_keys, length, spread
from ...geometry.surface import Spots, Surface
from ...model import edits, pictures
from ...model.avatar import Avatar
from ...model.material import Image, Material, channel_columns
from ...model.mesh import Mesh
from ...model.splitting import split_edges
from ...model.texture_use import placement_of, uvs_for
from ...rendering.sampling import alpha_at, opacity_at
from ..pieces import connected_pieces
from .opacity import cutoff_of, scattered, see_through, surface_in_mm, texel_mm

_FINEST_MM = 0.35
_DETAIL_MM = _FINEST_MM * 2.0 ** np.arange(4)
"""The sizes of the least features that are kept. Lashes get the first, and a coat the last."""
_DETAILS_ACROSS_A_PIECE = 80
_MOST_BUDGET_SHARE = 0.6
"""That one material's pieces of one size may add, before simplifying. With more they are cut less finely."""
_LEAST_ALLOWANCE = 1000
"""In triangles. Simplifying meets a smaller budget better than blurring does."""
_COARSENINGS = 5
_MOST_ROUNDS = 16
_LEAST_WHOLE_RATIO = 8
"""Of a face's solid area to its clear one."""
_MEAN_GAP_SHARE = 0.1
"""Of the detail: how far a long cut may lie from the outline, on average."""
_LONG_SIDE_SHARE = 0.75
"""Of a triangle's longest side. All sides that are longer are halved at once."""
_SIDE_SAMPLES = 17
_CUT_RANGE = (0.02, 0.98)
"""Along an edge. Keeping off its ends avoids slivers."""
_LOWEST_LEVEL_SHARE = 0.15
"""Of the cutoff."""
_PILE_MM = 15.0
"""Cards that lie so near one another look like one layer."""
_PILE_PROBES = 500
_UV_SLACK = 0.01
_LEAST_KEPT_SHARE = 0.5
"""Of what a material shows. Where less is left, the user is told."""
_FEATURE_PROTECTION = 0.2
"""Their error counts about six times."""
_QUICK_PNG_LEVEL = 1


@dataclass(frozen=True)
class _Outline:
    """Where a material's alpha, blurred to one size of detail, passes a level."""

    avatar: Avatar
    material: Material
    detail_mm: float
    shrink: int
    level: float

    def heights(self, mesh: Mesh, spots: Spots) -> Array:
        """(S,) not negative where the material is solid."""
        return alpha_at(self.avatar, mesh, self.material, spots, self.shrink) - self.level


@dataclass(frozen=True)
class _Cuts:
    """One straight cut across each of T triangles. Side k runs from corner k to the next."""

    is_solid: Array
    """(T, 3) at the corners."""
    fractions: Array
    """(T, 3) how far along each side the outline first crosses it."""

    @property
    def is_crossed(self) -> Array:
        """(T, 3) by side."""
        return np.asarray(self.is_solid != np.roll(self.is_solid, -1, axis=1))

    def keeps(self, spots: Spots) -> Array:
        """(S,) whether they lie on the solid side."""
        rows = np.arange(len(self.is_solid))
        opposite_side = self.is_crossed.argmin(axis=1)
        lone = (opposite_side + 2) % 3
        # This is linear over the triangle: 0 at the corner that is alone on its side, and 1 on the cut.
        slopes = np.zeros(self.is_solid.shape)
        slopes[rows, (lone + 1) % 3] = 1 / self.fractions[rows, lone]
        slopes[rows, (lone + 2) % 3] = 1 / (1 - self.fractions[rows, (lone + 2) % 3])
        slopes[~self.is_crossed.any(axis=1)] = 0
        is_in_tip = (slopes[spots.triangles] * spots.shares).sum(axis=1) < 1
        return np.asarray(self.is_solid[rows, lone][spots.triangles] == is_in_tip)


def with_cut_outs_as_geometry(avatar: Avatar, budget: int, report: Report, progress: Progress = unwatched) -> Avatar:
    """Every material becomes opaque. The triangles of the whole `budget` steer how finely it is cut."""
    indices = see_through(avatar)
    meshes = list(avatar.meshes)
    faded = []
    for done, index in enumerate(indices):
        progress(done / len(indices))
        for number, mesh in enumerate(meshes):
            if (mesh.face_materials == index).any():
                meshes[number], kept_share = _cut_material(avatar, mesh, index, budget)
                if kept_share < _LEAST_KEPT_SHARE:
                    faded.append(avatar.materials[index].name)
    if faded:
        report.warn(
            f"Most of {listed(dict.fromkeys(faded))} is less than half opaque and lies on nothing, so it was removed. "
            "To keep it as a solid, make the material opaque."
        )
    meshes = [new for old, new in zip(avatar.meshes, meshes, strict=True) if len(new.sizes) or not len(old.sizes)]
    result = edits.remap_meshes(avatar, meshes, {mesh.name: mesh.name for mesh in meshes})
    return _with_opaque_materials(replace(result, source_size=avatar.size))


def _cut_material(avatar: Avatar, mesh: Mesh, index: int, budget: int) -> tuple[Mesh, float]:
    """The mesh without what is clear of one material, and the share that is left of what that showed."""
    material = avatar.materials[index]
    triangulated = mesh.triangulated()
    faces = np.flatnonzero(triangulated.face_materials == index)
    part = triangulated.with_faces(faces)
    surface = surface_in_mm(avatar, part)
    pieces = connected_pieces(surface.triangles, len(surface.points))[surface.triangles[:, 0]]
    wanted_mm = np.sqrt(np.bincount(pieces, surface.areas))[pieces] / _DETAILS_ACROSS_A_PIECE
    grades = (np.searchsorted(_DETAIL_MM, wanted_mm) - 1).clip(0)

    spots, areas = scattered(surface, _DETAIL_MM[grades])
    opacity = opacity_at(avatar, part, material, spots)
    is_solid = alpha_at(avatar, part, material, spots) >= cutoff_of(material)
    shown = float(areas @ opacity)
    kept_share = float(areas @ (opacity * is_solid)) / shown if shown else 1.0
    solid_areas = np.bincount(spots.triangles, areas * is_solid, len(faces))
    clear_areas = np.bincount(spots.triangles, areas * ~is_solid, len(faces))
    # Alpha often ends right at a UV island's border. A face that loses next to nothing stays whole, so no seam opens.
    is_whole = (clear_areas <= _DETAIL_MM[grades] ** 2) & (clear_areas <= solid_areas / _LEAST_WHOLE_RATIO)
    if is_whole.all():
        return mesh, kept_share

    # The parts of a face keep its slot. So the faces to cut are marked by slots past the real ones, a set for a grade.
    slot_count = len(mesh.slots)
    marks = triangulated.face_slots.copy()
    marks[faces] += np.where(is_whole, 0, slot_count * (1 + grades))
    mesh = _without_faces(replace(triangulated, face_slots=marks), faces[~is_whole & (solid_areas == 0)])
    for grade in np.unique(grades[~is_whole & (solid_areas > 0)]).tolist():
        mesh = _cut_within_budget(avatar, mesh, material, grade, budget)
    mesh = _with_features_favoured(mesh)
    return replace(mesh, face_slots=mesh.face_slots % slot_count).without_loose_vertices(), kept_share


def _with_features_favoured(mesh: Mesh) -> Mesh:
    """Small cut-outs that shape keys move are lashes, brows and irises, whose outlines simplifying should spare."""
    keyed = np.concatenate([np.zeros(0, np.int64), *(key.vertices for key in mesh.shape_keys)])
    features = np.intersect1d(mesh.with_faces(_marked(mesh, 0)).corners, keyed)
    if not len(features):
        return mesh
    protection = np.zeros(len(mesh.positions)) if mesh.protection is None else mesh.protection.copy()
    protection[features] = np.maximum(protection[features], _FEATURE_PROTECTION)
    return replace(mesh, protection=protection)


def _without_faces(mesh: Mesh, faces: Array) -> Mesh:
    return mesh.with_faces(np.delete(np.arange(len(mesh.sizes)), faces))


def _marked(mesh: Mesh, grade: int) -> Array:
    """(F,) the faces that are to be cut at this grade of detail."""
    return np.flatnonzero(mesh.face_slots // len(mesh.slots) == 1 + grade)


def _cut_within_budget(avatar: Avatar, mesh: Mesh, material: Material, grade: int, budget: int) -> Mesh:
    most = mesh.triangle_count + max(_MOST_BUDGET_SHARE * budget, _LEAST_ALLOWANCE)
    part = mesh.with_faces(_marked(mesh, grade))
    for doublings in range(_COARSENINGS):
        outline = _outline_of(avatar, part, material, _DETAIL_MM[grade] * 2**doublings)
        is_last = doublings == _COARSENINGS - 1  # a half-made outline would lose whole strands
        refined = _refined(mesh, outline, grade, np.inf if is_last else most)
        if refined.triangle_count <= most:
            break
    return _cut(refined, outline, grade)


def _outline_of(avatar: Avatar, part: Mesh, material: Material, detail_mm: float) -> _Outline:
    """Blurring fades thin strands, so the level sinks until as much is solid as before.

    It sinks further where cards lie in a pile, as hair does, since many thin layers look solid together.
    """
    material = _without_needless_repeats(part, material)
    shrink = max(1, int(detail_mm / texel_mm(avatar, part, material, "alpha")))
    cutoff = cutoff_of(material)
    surface = surface_in_mm(avatar, part)
    spots, areas = scattered(surface, detail_mm)
    solid_area = areas @ (alpha_at(avatar, part, material, spots) >= cutoff)
    blurred = alpha_at(avatar, part, material, spots, shrink)
    highest_first = np.argsort(-blurred)
    last_solid = min(int(np.searchsorted(np.cumsum(areas[highest_first]), solid_area)), len(areas) - 1)
    level = min(float(blurred[highest_first[last_solid]]), cutoff)
    if shrink > 1 or material.alpha_mode == "blend":
        level = min(level, 1 - max(0, 1 - cutoff) ** (1 / _layer_count(surface, spots)))
    return _Outline(avatar, material, detail_mm, shrink, max(level, _LOWEST_LEVEL_SHARE * cutoff))


def _without_needless_repeats(part: Mesh, material: Material) -> Material:
    """Else blurring would carry the roots of a hair card, at one edge of the image, round to its tips at the other."""
    texture = material.maps.get("alpha")
    if not texture or np.abs(uvs_for(part, texture) - 0.5).max() > 0.5 + _UV_SLACK:
        return material
    return replace(material, maps=material.maps | {"alpha": replace(texture, wrap="extend")})


def _layer_count(surface: Surface, spots: Spots) -> float:
    """How many of its own triangles lie at a spot, or close above and below it, on average."""
    probes = spots.take(spread(len(spots.triangles), _PILE_PROBES))
    steps = _PILE_MM * surface.normals[probes.triangles]
    crossings, _, _ = surface.cast(surface.at(probes) - steps, 2 * steps)
    return max(1.0, len(crossings) / len(steps))


def _straight_cuts(part: Mesh, outline: _Outline) -> _Cuts:
    count = len(part.sizes)
    along = np.linspace(0, 1, _SIDE_SAMPLES)[:, None]
    starts = np.eye(3)[:, None]
    on_sides = ((1 - along) * starts + along * np.roll(starts, -1, axis=0)).reshape(-1, 3)
    spots = Spots(np.arange(count).repeat(len(on_sides)), np.tile(on_sides, (count, 1)))
    heights = outline.heights(part, spots).reshape(count, 3, _SIDE_SAMPLES)
    is_solid = heights >= 0
    steps = (is_solid[..., 1:] != is_solid[..., :-1]).argmax(axis=2)[..., None]
    before = np.abs(np.take_along_axis(heights, steps, axis=2))
    after = np.abs(np.take_along_axis(heights, steps + 1, axis=2))
    fractions = (steps + before / (before + after + TINY)) / (_SIDE_SAMPLES - 1)
    return _Cuts(is_solid[..., 0], fractions[..., 0].clip(*_CUT_RANGE))


def _refined(mesh: Mesh, outline: _Outline, grade: int, most: float) -> Mesh:
    """Halve the triangles that a straight cut gets wrong. It gives up once there are more than `most`."""
    for _ in range(_MOST_ROUNDS):
        part = mesh.with_faces(_marked(mesh, grade))
        surface = surface_in_mm(outline.avatar, part)
        spots, areas = scattered(surface, outline.detail_mm)
        is_wrong = _straight_cuts(part, outline).keeps(spots) != (outline.heights(part, spots) >= 0)
        wrong_areas = np.bincount(spots.triangles, areas * is_wrong, len(part.sizes))
        sides = length(surface.corners - np.roll(surface.corners, -1, axis=1))
        longest = sides.max(axis=1, keepdims=True)
        is_poor = wrong_areas[:, None] > outline.detail_mm * np.maximum(outline.detail_mm, longest * _MEAN_GAP_SHARE)
        is_halved = is_poor & (sides >= _LONG_SIDE_SHARE * longest)
        if not is_halved.any() or mesh.triangle_count > most:
            break
        mesh = _split_sides(mesh, part, is_halved, np.full(sides.shape, 0.5))
    return mesh


def _split_sides(mesh: Mesh, part: Mesh, is_split: Array, fractions: Array) -> Mesh:
    """Split those sides of a part's triangles that a (T, 3) mask names, at (T, 3) fractions."""
    triangles = part.corners.reshape(-1, 3)
    edges = np.column_stack([triangles[is_split], np.roll(triangles, -1, axis=1)[is_split]])
    _, firsts = np.unique(edge_keys(*edges.T), return_index=True)
    return split_edges(mesh, edges[firsts], fractions[is_split][firsts])


def _cut(mesh: Mesh, outline: _Outline, grade: int) -> Mesh:
    """Put edges along the outline, and remove the faces on its clear side."""
    old_count = len(mesh.positions)
    part = mesh.with_faces(_marked(mesh, grade))
    cuts = _straight_cuts(part, outline)
    mesh = _split_sides(mesh, part, cuts.is_crossed, cuts.fractions)

    faces = _marked(mesh, grade)
    part = mesh.with_faces(faces)
    is_old = part.corners.reshape(-1, 3) < old_count  # the new vertices lie on the outline, so they have no vote
    votes = np.where(_straight_cuts(part, outline).is_solid, 1, -1) * is_old
    return _without_faces(mesh, faces[votes.sum(axis=1) < 0])


def _with_opaque_materials(avatar: Avatar) -> Avatar:
    images = list(avatar.images)
    repainted: dict[tuple[object, ...], int] = {}
    materials = []
    for material in avatar.materials:
        maps = {role: texture for role, texture in material.maps.items() if role != "alpha"}
        if material.alpha_mode != "opaque" and "alpha" in material.maps and "colour" in maps:
            colour = maps["colour"]
            key = (colour, material.maps["alpha"], material.alpha, cutoff_of(material))
            if key not in repainted:
                repainted[key] = len(images)
                images.append(_bled_colours(avatar, material))
            for role in ("colour", "shade"):
                if maps.get(role) == colour:
                    maps[role] = replace(colour, image=repainted[key])
        materials.append(replace(material, maps=maps, alpha_mode="opaque", alpha=1.0, vertex_alpha=None))
    return replace(avatar, materials=tuple(materials), images=tuple(images)).without_unused_images()


def _bled_colours(avatar: Avatar, material: Material) -> Image:
    """Its colour map with no alpha. What was clear, and is often black, takes the colours beside it."""
    colour = material.maps["colour"]
    alpha = material.maps["alpha"]
    image = avatar.images[colour.image]
    pixels = pictures.shared_pixels(image)
    opacities = pictures.shared_pixels(avatar.images[alpha.image])
    if opacities.shape != pixels.shape:
        opacities = pictures.resized(opacities, *image.size)
    is_solid = opacities[..., channel_columns(alpha.channel)[0]] >= 255 * cutoff_of(material) / (material.alpha + TINY)
    lie_alike = placement_of(colour) == placement_of(alpha) and colour.uv_map == alpha.uv_map
    if lie_alike and is_solid.any() and not is_solid.all():
        pixels = raster.bled(pixels, is_solid)
    elif pictures.is_opaque(pixels):
        return image
    pixels = pixels.copy()
    pixels[..., 3] = 255
    return replace(
        image, data=pictures.encode(pixels, pictures.PNG, compress_level=_QUICK_PNG_LEVEL), mime=pictures.PNG
    )
