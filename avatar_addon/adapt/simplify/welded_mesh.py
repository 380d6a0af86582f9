"""All of an avatar's meshes as one sheet of triangles, in millimetres, sewn together wherever they can never part."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...codec.search.symmetry import find_symmetry
from ...geometry import rotations
from ...geometry.arrays import (
    Array,
    dot,
    length,
    number_by_first_use,
    number_rows,
    pair_keys,
    pairs_of,
    unit,
)
from ...geometry.surface import Surface
from ...geometry.symmetry import reflect
from ...model.avatar import Avatar
from ...model.joining import concatenate, owners_of_vertices, separate
from ...model.mesh import Mesh, ShapeKey, Skin
from ...model.welding import with_sound_faces
from ..pieces import connected_pieces

_SAME_PLACE_MM = 0.002
_SAME_OFFSET_MM = 10 * _SAME_PLACE_MM
_SAME_WEIGHT = 0.002
_SAME_UV = 2e-5
_SAME_NORMAL_RADIANS = 0.02
_WEIGHT_HASH_DECIMALS = 4
_KEY_HASH_DECIMALS = 3
_MIRRORED_MM = 0.5
"""How far a vertex may be from its twin's mirror image."""


@dataclass(frozen=True)
class Mirror:
    axis: int
    plane: float
    twins: Array
    """(N,) each vertex's twin, itself on the plane, or -1."""


@dataclass(frozen=True, eq=False)
class WeldedMesh:
    avatar: Avatar
    joined: Mesh
    """The source's triangles, with its own vertices and units."""
    sewn: Array
    """(V,) the welded mesh's vertex for each of `joined`."""
    originals: Array
    """(N,) a vertex of `joined` for each of the welded mesh's."""
    surface: Surface
    faceted: Array
    """(T,) which triangles are shaded flat."""
    mirror: Mirror | None

    @staticmethod
    def of(avatar: Avatar, symmetry: bool) -> "WeldedMesh":
        """The origin is the middle of the avatar's box. Triangles that sewing leaves with no area are dropped."""
        whole = concatenate(avatar.meshes)
        points = (whole.shaped() - avatar.bounds.mean(axis=0)) / avatar.mm
        sewn, originals = _sew(whole, points, avatar.mm)
        sheet = replace(whole, corners=sewn[whole.corners])
        mirror = _find_mirror(sheet, points[originals]) if symmetry else None
        corners, faces = whole.polygons.triangles(whole.positions)
        if mirror:
            corners = _with_mirrored_diagonals(sheet, corners, faces, mirror.twins)
        triangles = sheet.corners[corners]
        is_sound = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
        faces = faces[is_sound]
        joined = whole.with_corners(corners[is_sound].ravel(), np.full(len(faces), 3), faces)
        surface = Surface(points[originals], triangles[is_sound])
        return WeldedMesh(avatar, joined, sewn, originals, surface, _faceted(whole)[faces], mirror)

    @cached_property
    def skin(self) -> Skin:
        return self.joined.skin.take(self.originals)

    @cached_property
    def keys(self) -> list[ShapeKey]:
        """On the welded mesh's vertices, in millimetres."""
        keys = []
        for key in self.joined.shape_keys:
            vertices = self.sewn[key.vertices]
            is_original = self.originals[vertices] == key.vertices
            keys.append(replace(key, vertices=vertices[is_original], offsets=key.offsets[is_original] / self.avatar.mm))
        return keys

    @cached_property
    def owners(self) -> Array:
        """(T,) each triangle's mesh."""
        return owners_of_vertices(self.avatar.meshes)[self.joined.corners[::3]]

    @cached_property
    def pieces(self) -> Array:
        """(N,) a label for each connected piece."""
        return connected_pieces(self.surface.triangles, len(self.originals))

    @cached_property
    def paint(self) -> Array:
        """(3T, C) every UV map and colour layer, side by side."""
        layers = [*self.joined.uv_maps.values(), *self.joined.colours.values()]
        return np.column_stack([np.zeros((len(self.joined.corners), 0)), *layers])

    @cached_property
    def paint_wedges(self) -> Array:
        """(T, 3) labels that differ across UV seams and the borders of colours, materials and meshes."""
        columns = [self.surface.triangles.ravel(), self.joined.face_slots.repeat(3), (self.paint / _SAME_UV).round()]
        labels, _ = number_rows(np.column_stack(columns))
        return labels.reshape(-1, 3)

    @cached_property
    def normal_wedges(self) -> Array:
        """(T, 3) labels that differ across hard edges."""
        sheet = replace(self.joined, corners=self.surface.triangles.ravel())
        labels, _ = number_by_first_use(sheet.normal_fans(_SAME_NORMAL_RADIANS))
        return labels.reshape(-1, 3)

    def in_own_units(self, matrices: Array) -> Array:
        """(K, B, 4, 4) skinning matrices for the welded mesh's millimetres."""
        to_avatar = rotations.affine(np.eye(3) * self.avatar.mm, self.avatar.bounds.mean(axis=0))
        return np.linalg.inv(to_avatar) @ matrices @ to_avatar

    def cut(self, surface: Surface, sources: Array, skin: Skin, keys: list[ShapeKey], looks: Array) -> tuple[Mesh, ...]:
        """Make the avatar's meshes again, in its own units, from a surface on the welded mesh's vertices.

        (T,) `sources` are the triangles that its own descend from. (3T, C) `looks` are their corners' normals, UVs and
        colours, side by side.
        """
        avatar = self.avatar
        joined = self.joined
        # The source's pieces part again, since Cycles darkens two-sided cards that share vertices.
        source_triangles = joined.corners.reshape(-1, 3)
        pieces = connected_pieces(source_triangles, len(joined.positions))[source_triangles[sources, :1]]
        pairs, corners = np.unique(pair_keys(pieces, surface.triangles), return_inverse=True)
        vertex_pieces, vertices = pairs_of(pairs)

        normals, uv_maps, colours = self._split_looks(looks)
        sheet = replace(
            joined,
            positions=surface.points[vertices] * avatar.mm + avatar.bounds.mean(axis=0),
            sizes=np.full(len(sources), 3),
            corners=corners.ravel(),
            normals=normals,
            face_slots=joined.face_slots[sources],
            skin=skin.take(vertices),
            uv_maps=uv_maps,
            colours=colours,
            shape_keys=tuple(key.with_dense(key.dense(len(surface.points))[vertices] * avatar.mm) for key in keys),
            loose_edges=np.zeros((0, 2), np.int64),
            protection=None if joined.protection is None else joined.protection[self.originals[vertices]],
        )
        wires, wire_vertices = self._loose_edges()
        # A piece's label is one of its vertices, so it tells the mesh too.
        owners = owners_of_vertices(avatar.meshes)[np.concatenate([vertex_pieces, wire_vertices])]
        meshes = separate(concatenate([sheet, wires]), owners, avatar.meshes)
        return tuple(with_sound_faces(_with_keys_taken_out(mesh)) for mesh in meshes)

    def _split_looks(self, looks: Array) -> tuple[Array, dict[str, Array], dict[str, Array]]:
        """The normals, UV maps and colour layers in (3T, C) columns."""
        uv_count = len(self.joined.uv_maps)
        widths = [3] + [2] * uv_count + [4] * len(self.joined.colours)
        normals, *layers = np.split(looks, np.cumsum(widths)[:-1], axis=1)
        uv_maps = dict(zip(self.joined.uv_maps, layers[:uv_count], strict=True))
        colours = dict(zip(self.joined.colours, layers[uv_count:], strict=True))
        return normals, uv_maps, colours

    def _loose_edges(self) -> tuple[Mesh, Array]:
        """A mesh of only those, with its keys at rest in its positions; and the vertices of `joined` that it has."""
        vertices, edges = np.unique(self.joined.loose_edges, return_inverse=True)
        none = np.zeros(0, np.int64)
        wires = self.joined.with_faces(none).with_vertices(vertices, none, edges.reshape(-1, 2))
        return replace(wires, slots=(), positions=wires.shaped()), vertices


def _with_keys_taken_out(mesh: Mesh) -> Mesh:
    """From positions that include the keys' values at rest, to those with every key at 0."""
    return replace(mesh, positions=2 * mesh.positions - mesh.shaped())


def _sew(mesh: Mesh, points: Array, mm: float) -> tuple[Array, Array]:
    """Number the vertices that agree in their (V, 3) points, weights and shape keys.

    Weights and keys are compared by random projections, each of which is one number for a vertex. Returns each vertex's
    (V,) number, and each number's (N,) first vertex.
    """
    random = np.random.default_rng(0)
    places, first_vertices = number_rows((points / _SAME_PLACE_MM).round())
    leaders = first_vertices[places]

    bone_values = random.random(int(mesh.skin.bones.max()) + 1)
    weight_hashes = (mesh.skin.weights * bone_values[mesh.skin.bones]).sum(axis=1)
    is_like_leader = np.abs(weight_hashes - weight_hashes[leaders]) < _SAME_WEIGHT
    weight_hashes = np.where(is_like_leader, -1, weight_hashes.round(_WEIGHT_HASH_DECIMALS))

    key_hashes = np.zeros(len(points))
    for key in mesh.shape_keys:
        offsets = key.dense(len(points)) / mm
        gaps = offsets - offsets[leaders]
        is_parted = dot(gaps, gaps) > _SAME_OFFSET_MM**2
        key_hashes += np.where(is_parted, gaps @ random.normal(size=3), 0)
    return number_rows(np.column_stack([places, weight_hashes, key_hashes.round(_KEY_HASH_DECIMALS)]))


def _faceted(mesh: Mesh) -> Array:
    """(F,) faces whose corners all have the face's own normal, next to an edge that is hard."""
    corner_faces = mesh.polygons.faces
    face_normals = unit(mesh.polygons.face_normals(mesh.shaped()))
    has_face_normal = length(mesh.normals - face_normals[corner_faces]) < _SAME_NORMAL_RADIANS
    is_flat = np.bincount(corner_faces, ~has_face_normal, len(mesh.sizes)) == 0

    any_normal = np.zeros_like(mesh.positions)
    any_normal[mesh.corners] = mesh.normals
    differs = length(mesh.normals - any_normal[mesh.corners]) > _SAME_NORMAL_RADIANS
    has_two_normals = np.bincount(mesh.corners, differs, len(mesh.positions)) > 0
    is_at_hard_edge = np.bincount(corner_faces, has_two_normals[mesh.corners], len(mesh.sizes)) > 0
    return is_flat & is_at_hard_edge


def _find_mirror(sheet: Mesh, points: Array) -> Mirror:
    found = find_symmetry(sheet.polygons, points)
    gaps = length(reflect(points, found.axis, found.plane) - points[found.vertices])
    return Mirror(found.axis, found.plane, np.where(gaps < _MIRRORED_MM, found.vertices, -1))


def _with_mirrored_diagonals(sheet: Mesh, corners: Array, faces: Array, twins: Array) -> Array:
    """Split each quad through its lowest vertex, counting twins as one, so that both sides are split alike.

    (T, 3) `corners` and their (T,) ascending `faces` are the sheet's triangles. Returns new corners for them.
    """
    ranks = np.minimum(np.arange(len(twins)), np.where(twins < 0, len(twins), twins))
    quads = np.flatnonzero(sheet.sizes == 4)
    quad_corners = sheet.polygons.starts[quads, None] + np.arange(4)
    is_mirrored = (twins[sheet.corners[quad_corners]] >= 0).all(axis=1)
    quad_corners = quad_corners[is_mirrored]
    lowest = ranks[sheet.corners[quad_corners]].argmin(axis=1)
    from_lowest = quad_corners[:, :1] + (np.arange(4) + lowest[:, None]) % 4
    first_rows = np.searchsorted(faces, quads[is_mirrored])
    corners = corners.copy()
    corners[first_rows] = from_lowest[:, [0, 1, 2]]
    corners[first_rows + 1] = from_lowest[:, [0, 2, 3]]
    return corners
