"""All of an avatar's meshes as one sheet of triangles, in millimetres, sewn together wherever they can never part."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...codec.search.symmetry import find_symmetry
from ...geometry import rotations
from ...geometry.arrays import (
    Array,
    components,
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

_SAME_PLACE_MM, _SAME_WEIGHT, _SAME_UV, _SAME_NORMAL = 0.002, 0.002, 2e-5, 0.02
_MIRRORED_MM = 0.5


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
        whole = concatenate(avatar.meshes)
        points = (whole.shaped() - avatar.bounds.mean(axis=0)) / avatar.mm
        sewn, originals = _sew(whole, points, avatar.mm)
        sheet = replace(whole, corners=sewn[whole.corners])
        mirror = _find_mirror(sheet, points[originals]) if symmetry else None
        corners, faces = whole.polygons.triangles(whole.positions)
        if mirror:
            corners = _with_mirrored_diagonals(sheet, corners, faces, mirror.twins)
        triangles = sheet.corners[corners]
        sound = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
        joined = whole.with_corners(corners[sound].ravel(), np.full(sound.sum(), 3), faces[sound])
        surface = Surface(points[originals], triangles[sound])
        return WeldedMesh(avatar, joined, sewn, originals, surface, _faceted(whole)[faces[sound]], mirror)

    @cached_property
    def skin(self) -> Skin:
        return self.joined.skin.take(self.originals)

    @cached_property
    def keys(self) -> list[ShapeKey]:
        keys = []
        for key in self.joined.shape_keys:
            leading = self.originals[self.sewn[key.vertices]] == key.vertices
            keys.append(
                replace(key, vertices=self.sewn[key.vertices[leading]], offsets=key.offsets[leading] / self.avatar.mm)
            )
        return keys

    @cached_property
    def owners(self) -> Array:
        """(T,) each triangle's mesh."""
        return owners_of_vertices(self.avatar.meshes)[self.joined.corners[::3]]

    @cached_property
    def parts(self) -> Array:
        """(N,) a label for each connected piece."""
        triangles = self.surface.triangles
        return components(len(self.originals), triangles[:, :2].ravel(), triangles[:, 1:].ravel())

    @cached_property
    def paint(self) -> Array:
        """(3T, C) every UV map and colour layer, side by side."""
        layers = [*self.joined.uv_maps.values(), *self.joined.colours.values()]
        return np.column_stack([np.zeros((len(self.joined.corners), 0)), *layers])

    @cached_property
    def paint_wedges(self) -> Array:
        """(T, 3) labels that differ across UV seams and the borders of colours, materials and meshes."""
        rows = [self.surface.triangles.ravel(), self.joined.face_slots.repeat(3), (self.paint / _SAME_UV).round()]
        return number_rows(np.column_stack(rows))[0].reshape(-1, 3)

    @cached_property
    def normal_wedges(self) -> Array:
        """(T, 3) labels that differ across hard edges."""
        fans = replace(self.joined, corners=self.surface.triangles.ravel()).normal_fans(_SAME_NORMAL)
        return number_by_first_use(fans)[0].reshape(-1, 3)

    def in_own_units(self, matrices: Array) -> Array:
        """(K, B, 4, 4) skinning matrices for the welded mesh's millimetres."""
        outward = rotations.affine(np.eye(3) * self.avatar.mm, self.avatar.bounds.mean(axis=0))
        return np.linalg.inv(outward) @ matrices @ outward

    def cut(self, surface: Surface, sources: Array, skin: Skin, keys: list[ShapeKey], looks: Array) -> tuple[Mesh, ...]:
        """Make meshes again, of triangles that descend from `sources`; `looks` are their corners' normals and paint."""
        avatar, joined, count = self.avatar, self.joined, len(surface.points)
        source_triangles = joined.corners.reshape(
            -1, 3
        )  # pieces part again, since Cycles darkens two-sided cards that share vertices
        pieces = components(len(joined.positions), source_triangles[:, :2].ravel(), source_triangles[:, 1:].ravel())[
            source_triangles[sources, :1]
        ]
        pairs, corners = np.unique(pair_keys(pieces, surface.triangles), return_inverse=True)
        vertex_pieces, vertices = pairs_of(pairs)
        owners = owners_of_vertices(avatar.meshes)[vertex_pieces]
        keys = [key.with_dense(key.dense(count)[vertices] * avatar.mm) for key in keys]
        columns = np.split(looks, np.cumsum([3] + [2] * len(joined.uv_maps) + [4] * len(joined.colours)), axis=1)
        sheet = replace(
            joined,
            positions=surface.points[vertices] * avatar.mm + avatar.bounds.mean(axis=0),
            sizes=np.full(len(sources), 3),
            corners=corners.ravel(),
            normals=columns[0],
            face_slots=joined.face_slots[sources],
            skin=skin.take(vertices),
            uv_maps=dict(zip(joined.uv_maps, columns[1:], strict=False)),
            colours=dict(zip(joined.colours, columns[1 + len(joined.uv_maps) :], strict=False)),
            shape_keys=tuple(keys),
            loose_edges=np.zeros((0, 2), np.int64),
            protection=None if joined.protection is None else joined.protection[self.originals[vertices]],
        )
        ends, edges = np.unique(joined.loose_edges, return_inverse=True)
        none = np.zeros(0, np.int64)
        wires = replace(joined.with_faces(none).with_vertices(ends, none, edges.reshape(-1, 2)), slots=())
        wires = replace(wires, positions=wires.shaped())
        owners = np.concatenate([owners, owners_of_vertices(avatar.meshes)[ends]])
        meshes = separate(concatenate([sheet, wires]), owners, avatar.meshes)
        return tuple(with_sound_faces(replace(mesh, positions=2 * mesh.positions - mesh.shaped())) for mesh in meshes)


def _sew(mesh: Mesh, points: Array, mm: float) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    weights = (mesh.skin.weights * random.random(int(mesh.skin.bones.max()) + 1)[mesh.skin.bones]).sum(axis=1)
    places, first = number_rows((points / _SAME_PLACE_MM).round())
    leaders = first[places]
    alike = np.abs(weights - weights[leaders]) < _SAME_WEIGHT
    parting = np.zeros(len(points))
    for key in mesh.shape_keys:
        offsets = key.dense(len(points)) / mm
        gaps = offsets - offsets[leaders]
        parting += np.where(dot(gaps, gaps) > (10 * _SAME_PLACE_MM) ** 2, gaps @ random.normal(size=3), 0)
    return number_rows(np.column_stack([places, np.where(alike, -1, weights.round(4)), parting.round(3)]))


def _faceted(mesh: Mesh) -> Array:
    """(F,) faces whose corners all have the face's own normal, next to an edge that is hard."""
    polygons = mesh.polygons
    true = length(mesh.normals - unit(polygons.face_normals(mesh.shaped()))[polygons.faces]) < _SAME_NORMAL
    other = np.zeros_like(mesh.positions)
    other[mesh.corners] = mesh.normals
    split = np.bincount(mesh.corners, length(mesh.normals - other[mesh.corners]) > _SAME_NORMAL, len(other)) > 0
    count = len(mesh.sizes)
    return (np.bincount(polygons.faces, ~true, count) == 0) & (
        np.bincount(polygons.faces, split[mesh.corners], count) > 0
    )


def _find_mirror(sheet: Mesh, points: Array) -> Mirror:
    found = find_symmetry(sheet.polygons, points)
    true = length(reflect(points, found.axis, found.plane) - points[found.vertices]) < _MIRRORED_MM
    return Mirror(found.axis, found.plane, np.where(true, found.vertices, -1))


def _with_mirrored_diagonals(sheet: Mesh, corners: Array, faces: Array, twins: Array) -> Array:
    """Split each quad through its lowest vertex, counting twins as one, so that both sides are split alike."""
    ranks = np.minimum(np.arange(len(twins)), np.where(twins < 0, len(twins), twins))
    quads = np.flatnonzero(sheet.sizes == 4)
    quad_corners = sheet.polygons.starts[quads, None] + np.arange(4)
    mirrored = (twins[sheet.corners[quad_corners]] >= 0).all(axis=1)
    quads, quad_corners = quads[mirrored], quad_corners[mirrored]
    turned = quad_corners[:, :1] + (np.arange(4) + ranks[sheet.corners[quad_corners]].argmin(axis=1)[:, None]) % 4
    rows, corners = np.searchsorted(faces, quads), corners.copy()
    corners[rows], corners[rows + 1] = turned[:, [0, 1, 2]], turned[:, [0, 2, 3]]
    return corners
