"""Paint decals onto what lies under them: logos, blush, make-up, sheer tights.

A decal is a see-through piece that lies close on another surface, and stays there in every pose and under every shape
key. The faces under it get a material with a layout and images of their own, since their old texels may be too coarse,
or be shared with the other half of the body.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core.names import free_name
from ...core.report import Report, listed
from ...geometry import raster
from ...geometry.arrays import TINY, Array, dot, least_by, length, spread, unit
from ...geometry.rotations import transform
from ...geometry.surface import Spots, Surface
from ...model import edits, pictures
from ...model.avatar import Avatar
from ...model.joining import concatenate
from ...model.material import COLOUR_ROLES, Image, Map, Material
from ...model.mesh import Mesh
from ...model.posing import blended
from ...model.texture_use import moving_materials
from ...rendering import sampling
from ...rendering.sampling import opacity_at
from ...rendering.unwrapping import repack
from ..materials.baking import covered_texels, in_tangent_space, with_uvs
from ..materials.textures import role_bytes
from ..pieces import connected_pieces
from ..poses import judging_poses
from .opacity import cutoff_of, scattered, see_through, surface_in_mm, texel_mm

_REACH_MM = 5.0
"""How far above a surface a decal may lie."""
_SUNK_MM = 0.05
"""And how far below it, since many lie exactly in it."""
_LEAST_FACING_COSINE = 0.7
_SPOT_SPACING_MM = 4.0
_MOST_PROBES = 200
"""On one piece."""
_LEAST_OPACITY = 0.02
_LEAST_SHARE_LYING = 0.97
_MOST_DRIFT_MM = 1.0
_MOST_SHARE_DRIFTING = 0.05
_POSES = 4
_FAINT_SHARE = 1 / 3
"""Of what a piece shows. If cutting would leave less, it is painted on even where it moves by itself."""
_FINEST_TEXEL_MM = 0.25
_COARSEST_TEXEL_MM = 2.0
_SIDE_RANGE = (64, 1024)
_SIDE_PER_ROOT_AREA = 1.4
_MARGIN_TEXELS = 3
_NO_MATERIAL = Material("Painted", colour=(0.8, 0.8, 0.8))


@dataclass(frozen=True)
class _Scene:
    """All of an avatar's triangles."""

    avatar: Avatar
    parts: list[Mesh]
    """Its meshes, triangulated."""
    whole: Mesh
    surface: Surface
    """In millimetres."""
    owners: Array
    """(T,) meshes."""
    pieces: Array
    """(T,) labels of what hangs together and has one material."""

    @staticmethod
    def of(avatar: Avatar) -> "_Scene":
        parts = [mesh.triangulated() for mesh in avatar.meshes]
        whole = concatenate(parts)
        surface = surface_in_mm(avatar, whole)
        owners = np.repeat(np.arange(len(parts)), [len(part.sizes) for part in parts])
        connected = connected_pieces(surface.triangles, len(surface.points))[surface.triangles[:, 0]]
        _, pieces = np.unique(np.column_stack([connected, whole.face_materials]), axis=0, return_inverse=True)
        return _Scene(avatar, parts, whole, surface, owners, pieces.ravel())

    def looks(self, spots: Spots) -> Array:
        """(S, 4) linear colour, and opacity."""
        looks = np.ones((len(spots.triangles), 4))
        uses = np.column_stack([self.owners, self.whole.face_materials])[spots.triangles]
        for owner, index in np.unique(uses, axis=0).tolist():
            rows = np.flatnonzero((uses == (owner, index)).all(axis=1))
            own = Spots(spots.triangles[rows] - np.searchsorted(self.owners, owner), spots.shares[rows])
            material = (*self.avatar.materials, _NO_MATERIAL)[index]
            looks[rows, :3] = _colours_at(self.avatar, self.parts[owner], material, own)
            looks[rows, 3] = opacity_at(self.avatar, self.parts[owner], material, own)
        return looks

    def under(self, spots: Spots, may_bear: Array) -> tuple[Array, Spots]:
        """Those of the spots that lie on a solid spot of another piece: their (N,) rows, and the spots under them.

        Only the triangles of the (T,) mask `may_bear` count.
        """
        normals = self.surface.normals[spots.triangles]
        rows, hits, along = self.surface.cast(self.surface.at(spots) + _SUNK_MM * normals, -_REACH_MM * normals)
        is_other = self.pieces[hits.triangles] != self.pieces[spots.triangles[rows]]
        is_parallel = dot(self.surface.normals[hits.triangles], normals[rows]) > _LEAST_FACING_COSINE
        bearing = np.flatnonzero(is_other & is_parallel & may_bear[hits.triangles])
        bearing = bearing[self.looks(hits.take(bearing))[:, 3] > 0.5]
        nearest = least_by(rows[bearing], along[bearing], len(normals))
        found = np.flatnonzero(nearest >= 0)
        return found, hits.take(bearing[nearest[found]])


def with_decals_painted(avatar: Avatar, report: Report) -> Avatar:
    """The same avatar if it has none."""
    if not see_through(avatar):
        return avatar
    scene = _Scene.of(avatar)
    is_decal, is_loose = _find_decals(scene)
    if not is_decal.any():
        return avatar
    spots, _ = _spots_that_show(scene, is_decal, _COARSEST_TEXEL_MM)
    _, hits = scene.under(spots, ~is_decal)
    is_under = _with_neighbours(scene, hits.triangles) & ~is_decal

    materials = scene.whole.face_materials
    has_decal = np.bincount(scene.owners, is_decal | is_under, len(scene.parts)) > 0
    meshes = [part if has_decal[number] else avatar.meshes[number] for number, part in enumerate(scene.parts)]
    result = replace(avatar, meshes=tuple(meshes), source_size=avatar.size)
    for owner, index in np.unique(np.column_stack([scene.owners, materials])[is_under], axis=0).tolist():
        result = _with_patch(result, scene, owner, index, is_under & (materials == index), is_decal)

    meshes = []
    for owner, mesh in enumerate(result.meshes):
        is_gone = is_decal[scene.owners == owner]
        if not is_gone.any():
            meshes.append(mesh)
        elif not is_gone.all():
            meshes.append(mesh.with_faces(np.flatnonzero(~is_gone)).without_loose_vertices())
    if (is_decal & is_loose).any():
        names = listed(avatar.materials[index].name for index in np.unique(materials[is_decal & is_loose]))
        report.warn(f"{names} are too faint to cut out. They were painted on, and no longer move by themselves.")
    return edits.remap_meshes(result, meshes, {mesh.name: mesh.name for mesh in meshes})


def _spots_that_show(scene: _Scene, is_chosen: Array, spacing_mm: float) -> tuple[Spots, Array]:
    """On the triangles of a (T,) mask. Also gives their (S, 2) area and opacity."""
    faces = np.flatnonzero(is_chosen)
    spots, areas = scattered(Surface(scene.surface.points, scene.surface.triangles[faces]), spacing_mm)
    spots = Spots(faces[spots.triangles], spots.shares)
    opacity = scene.looks(spots)[:, 3]
    rows = np.flatnonzero(opacity > _LEAST_OPACITY)
    return spots.take(rows), np.column_stack([areas, opacity])[rows]


def _find_decals(scene: _Scene) -> tuple[Array, Array]:
    """(T,) each: the triangles of decals, and those of pieces that move over what they lie on."""
    avatar = scene.avatar
    materials = scene.whole.face_materials
    sliding = moving_materials(avatar)
    is_still = np.array([*(material.name not in sliding for material in avatar.materials), True])[materials]
    spots, measures = _spots_that_show(scene, np.isin(materials, see_through(avatar)) & is_still, _SPOT_SPACING_MM)
    areas, opacity = measures.T
    count = int(scene.pieces.max()) + 1
    pieces = scene.pieces[spots.triangles]
    shown = np.bincount(pieces, areas * opacity, count)
    cutoffs = np.array([cutoff_of(material) for material in avatar.materials])[materials[spots.triangles]]
    is_faint = np.bincount(pieces, areas * opacity * (opacity >= cutoffs), count) < _FAINT_SHARE * shown
    is_solid = shown > (1 - _LEAST_OPACITY) * np.bincount(scene.pieces, scene.surface.areas, count)

    candidates = np.flatnonzero((shown > 0) & ~is_solid)
    by_piece = [np.flatnonzero(pieces == piece) for piece in candidates]
    probes = spots.take(
        np.concatenate([np.zeros(0, np.int64), *(own[spread(len(own), _MOST_PROBES)] for own in by_piece)])
    )
    probe_pieces = scene.pieces[probes.triangles]
    probe_counts = np.bincount(probe_pieces, minlength=count)

    def lying_on(may_bear: Array) -> tuple[Array, Array]:
        """By piece: whether it is a decal on the triangles of a (T,) mask, and whether it drifts over them."""
        rows, hits = scene.under(probes, may_bear)
        lies = np.bincount(probe_pieces[rows], minlength=count) > _LEAST_SHARE_LYING * probe_counts
        is_drifting = _drifts_mm(scene, probes.take(rows), hits) > _MOST_DRIFT_MM
        is_loose = np.bincount(probe_pieces[rows], is_drifting, count) > _MOST_SHARE_DRIFTING * probe_counts
        return lies & (is_faint | ~is_loose), is_loose

    is_decal, is_loose = lying_on(is_still)
    if is_decal.any():  # one that lies on another must also reach what that lies on
        is_decal &= lying_on(is_still & ~is_decal[scene.pieces])[0]
    return is_decal[scene.pieces], is_loose[scene.pieces]


def _drifts_mm(scene: _Scene, spots: Spots, hits: Spots) -> Array:
    """(S,) the most that a pose or a shape key moves each spot from the one under it."""
    surface = scene.surface
    mm = scene.avatar.mm

    def gaps(points: Array) -> Array:
        return spots.blend(surface.triangles, points) - hits.blend(surface.triangles, points)

    drifts = np.zeros(len(spots.triangles))
    if not len(drifts):
        return drifts
    at_rest = length(gaps(surface.points))
    for pose in judging_poses(scene.avatar, _POSES)[1:]:
        posed = transform(blended(scene.whole.skin, pose), surface.points * mm) / mm
        drifts = np.maximum(drifts, np.abs(length(gaps(posed)) - at_rest))
    for key in scene.whole.shape_keys:
        drifts = np.maximum(drifts, length(gaps(key.dense(len(surface.points)))) / mm)
    return drifts


def _with_neighbours(scene: _Scene, faces: Array) -> Array:
    """(T,) these triangles, and the small ones beside them, which the spots of a decal may have missed."""
    surface = scene.surface
    is_beside = np.isin(surface.triangles, surface.triangles[faces]).any(axis=1)
    is_chosen = is_beside & (surface.areas < _REACH_MM**2) & np.isin(scene.pieces, scene.pieces[faces])
    is_chosen[faces] = True
    return is_chosen


def _colours_at(avatar: Avatar, mesh: Mesh, material: Material, spots: Spots) -> Array:
    """(S, 3) linear, with the material's factor and its vertex colours."""
    tints = sampling.at_spots(mesh.tints(material, np.arange(len(mesh.corners)))[:, :3], spots)
    return np.asarray(sampling.role_at(avatar, mesh, material, "colour", spots) * tints * material.colour)


def _with_patch(avatar: Avatar, scene: _Scene, owner: int, index: int, is_under: Array, is_decal: Array) -> Avatar:
    """The triangles of a (T,) mask, of one mesh and material, get a new material that shows the decals too."""
    source = scene.avatar
    material = (*source.materials, _NO_MATERIAL)[index]
    is_chosen = is_under[scene.owners == owner]
    faces = np.flatnonzero(is_chosen)
    patch = scene.parts[owner].with_faces(faces)
    side = _patch_side(scene, patch, material, is_decal)
    uvs = repack(replace(patch, positions=patch.shaped()), np.ones(len(faces)), _MARGIN_TEXELS / side)
    texels = covered_texels(uvs * side, side)
    spots = texels.spots
    on_whole = Spots(faces[spots.triangles] + np.searchsorted(scene.owners, owner), spots.shares)
    ink, showing = _layers_over(scene, on_whole, is_decal)

    values = {role: sampling.mapped(source, patch, texture, spots) for role, texture in material.surface_maps.items()}
    colours = _colours_at(source, patch, material, spots)
    values["colour"] = colours * showing + ink
    if "normal" in values:
        normals = sampling.normals_at(source, patch, material, spots)
        values["normal"] = in_tangent_space(normals, sampling.tangent_axes(patch, uvs, spots)) / 2 + 0.5
    if "emission" in values or any(material.emission):
        values["emission"] = values.get("emission", 1) * showing
    toon = material.toon
    if toon:  # a decal is as much darker in the shade as what it lies on
        shades = values.get("shade", 1) * np.broadcast_to(toon.shade, colours.shape)
        values["shade"] = shades * showing + ink * min(1, shades.mean() / (colours.mean() + TINY))
        toon = replace(toon, shade=(1.0, 1.0, 1.0))

    if index >= 0:
        masks = [
            is_chosen if number == owner else np.zeros(len(mesh.sizes), bool)
            for number, mesh in enumerate(avatar.meshes)
        ]
        avatar = edits.split_material(avatar, index, masks)
    else:
        avatar = _with_new_material(avatar, owner, is_chosen)
    name = avatar.materials[-1].name
    maps = material.maps | {role: Map(len(avatar.images) + at, wrap="extend") for at, role in enumerate(values)}
    images = [_image(f"{name} {role}", role, own, texels.pixels, side) for role, own in values.items()]
    painted = replace(
        material, name=name, maps=maps, colour=(1.0, 1.0, 1.0), vertex_colour=None, normal_strength=1.0, toon=toon
    )
    meshes = list(avatar.meshes)
    meshes[owner] = with_uvs(meshes[owner], faces, uvs)
    return replace(
        avatar, meshes=tuple(meshes), materials=(*avatar.materials[:-1], painted), images=(*avatar.images, *images)
    )


def _with_new_material(avatar: Avatar, owner: int, is_chosen: Array) -> Avatar:
    """For the faces of a (F,) mask on one mesh, which have none. It becomes the last."""
    material = Material(free_name(_NO_MATERIAL.name, (each.name for each in avatar.materials)))
    meshes = list(avatar.meshes)
    mesh = meshes[owner]
    face_slots = np.where(is_chosen, len(mesh.slots), mesh.face_slots)
    meshes[owner] = replace(mesh, slots=(*mesh.slots, len(avatar.materials)), face_slots=face_slots)
    return replace(avatar, meshes=tuple(meshes), materials=(*avatar.materials, material))


def _patch_side(scene: _Scene, patch: Mesh, material: Material, is_decal: Array) -> int:
    """In texels: enough for the detail of its own colours, and of the decals'."""
    avatar = scene.avatar
    materials = scene.whole.face_materials
    texel_lengths = [_COARSEST_TEXEL_MM, texel_mm(avatar, patch, material, "colour")]
    for index in np.unique(materials[is_decal]).tolist():
        decal = scene.whole.with_faces(np.flatnonzero(is_decal & (materials == index)))
        texel_lengths += [texel_mm(avatar, decal, avatar.materials[index], role) for role in ("colour", "alpha")]
    across_mm = _SIDE_PER_ROOT_AREA * np.sqrt(surface_in_mm(avatar, patch).areas.sum())
    side = np.clip(across_mm / max(min(texel_lengths), _FINEST_TEXEL_MM), *_SIDE_RANGE)
    return int(2 ** np.round(np.log2(side)))


def _layers_over(scene: _Scene, spots: Spots, is_decal: Array) -> tuple[Array, Array]:
    """What the decals over S spots add (S, 3), and the share of each spot that shows through them (S, 1)."""
    faces = np.flatnonzero(is_decal)
    decals = Surface(scene.surface.points, scene.surface.triangles[faces])
    normals = unit(sampling.at_spots(scene.whole.normals, spots))  # smooth, so that the picture has no breaks
    rows, hits, along = decals.cast(scene.surface.at(spots) - _SUNK_MM * normals, 2 * _REACH_MM * normals)
    facing = np.flatnonzero(dot(decals.normals[hits.triangles], normals[rows]) > 0)
    # A ray along an edge meets both of its triangles, and must count the piece once.
    crossings = np.column_stack([rows[facing], scene.pieces[faces[hits.triangles[facing]]]])
    facing = facing[np.unique(crossings, axis=0, return_index=True)[1]]
    facing = facing[np.lexsort((along[facing], rows[facing]))]
    rows = rows[facing]
    looks = scene.looks(Spots(faces[hits.triangles[facing]], hits.shares[facing]))

    ink = np.zeros((len(normals), 3))
    showing = np.ones((len(normals), 1))
    layers = np.arange(len(rows)) - np.searchsorted(rows, rows)
    for layer in np.unique(layers):
        own = rows[layers == layer]
        colours, opacity = np.split(looks[layers == layer], [3], axis=1)
        ink[own] += (colours - ink[own]) * opacity
        showing[own] *= 1 - opacity
    return ink, showing


def _image(name: str, role: str, values: Array, places: Array, side: int) -> Image:
    """From (N, 1 or 3) linear values, at (N,) places that count row by row."""
    pixels = np.full((side * side, 4), 255, np.uint8)
    pixels[places, :3] = role_bytes(role, values)
    is_painted = np.bincount(places, minlength=side * side).reshape(side, side) > 0
    data = pictures.encode_png(raster.bled(pixels.reshape(side, side, 4), is_painted))
    return Image(name, data, pictures.PNG, (side, side), role in COLOUR_ROLES)
