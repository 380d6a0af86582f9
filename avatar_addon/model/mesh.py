"""A skinned polygon mesh, in world space at rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, components, length, ranges, starts_of
from ..geometry.polygons import Polygons
from .material import Material

SAME_NORMAL_RADIANS = 0.02
"""Neighbouring corners whose normals are so close are shaded as one smooth surface."""
_LEAST_WEIGHT_SHARE = 0.01
"""Of a vertex's heaviest weight. `Skin.from_table` takes about this much off even where no bone is left out."""
_CUT_SHARE = 0.99
"""Just under 1, so that a vertex whose weights are all equal keeps some."""


@dataclass(frozen=True, eq=False)
class ShapeKey:
    name: str
    vertices: Array
    """(N,) the vertices that it moves, ascending."""
    offsets: Array
    """(N, 3) how far they move at value 1."""
    value: float = 0.0
    """Its value at rest, and in clips that do not key it."""
    slider: tuple[float, float] = (0.0, 1.0)
    muted: bool = False

    @staticmethod
    def of(name: str, offsets: Array) -> "ShapeKey":
        """From (V, 3) offsets."""
        return ShapeKey(name, np.zeros(0, np.int64), offsets[:0]).with_dense(offsets)

    def dense(self, count: int) -> Array:
        """(V, 3) offsets for all of a mesh's `count` vertices."""
        offsets = np.zeros((count, 3))
        offsets[self.vertices] = self.offsets
        return offsets

    def with_dense(self, offsets: Array) -> "ShapeKey":
        """With these (V, 3) offsets in place of its own."""
        moved = np.flatnonzero(offsets.any(axis=1))
        return replace(self, vertices=moved, offsets=offsets[moved])


@dataclass(frozen=True, eq=False)
class Skin:
    """Each vertex's bones, heaviest first. Weights add up to 1, or to 0 for a vertex that stays at rest."""

    bones: Array
    """(V, K) indices; 0 where the weight is 0."""
    weights: Array
    """(V, K)"""

    @staticmethod
    def from_entries(count: int, vertices: Array, bones: Array, weights: Array) -> "Skin":
        """For `count` vertices, from (N,) entries in any order. Repeats are added, and the sums normalised."""
        used = weights > 0
        bone_count = int(bones.max(initial=0)) + 1
        keys = vertices[used].astype(np.int64) * bone_count + bones[used]
        keys, key_of_entry = np.unique(keys, return_inverse=True)
        weights = np.bincount(key_of_entry, weights[used], len(keys))

        heaviest_first = np.lexsort((-weights, keys // bone_count))
        vertices, bones = np.divmod(keys[heaviest_first], bone_count)
        weights = weights[heaviest_first]

        influences = np.bincount(vertices, minlength=count)
        columns = np.arange(len(vertices)) - starts_of(influences)[vertices]
        shape = (count, max(1, int(influences.max(initial=0))))
        skin = Skin(np.zeros(shape, np.int64), np.zeros(shape))
        skin.bones[vertices, columns] = bones
        skin.weights[vertices, columns] = weights / np.bincount(vertices, weights, count)[vertices]
        return skin

    @staticmethod
    def from_rows(bones: Array, weights: Array) -> "Skin":
        """`from_entries` for (V, K) arrays in any order."""
        count, width = bones.shape
        return Skin.from_entries(count, np.arange(count).repeat(width), bones.ravel(), weights.ravel())

    @staticmethod
    def from_table(table: Array, most: int = 4) -> "Skin":
        """From (V, B) weights. The first that is left out is taken off all, so that no bone ends in a step."""
        missing_columns = max(0, most + 1 - table.shape[1])
        table = np.pad(table, ((0, 0), (0, missing_columns)))
        bones = np.argsort(-table, axis=1)[:, : most + 1]
        heaviest = np.take_along_axis(table, bones, axis=1).astype(float)
        left_out = np.maximum(heaviest[:, -1:], _LEAST_WEIGHT_SHARE * heaviest[:, :1])
        weights = (heaviest - _CUT_SHARE * left_out)[:, :-1].clip(0)
        return Skin.from_rows(bones[:, :-1], weights)

    def share_on(self, bones: Array | tuple[int, ...]) -> Array:
        """(V,) how much of each vertex's weight is on the bones with these numbers."""
        return (self.weights * np.isin(self.bones, bones)).sum(axis=1)

    def table(self, bones: int) -> Array:
        """(V, B) float32: each vertex's weight on each of so many bones."""
        vertices, columns, weights = self.entries()
        table = np.zeros((len(self.bones), bones), np.float32)
        table[vertices, columns] = weights
        return table

    @staticmethod
    def none(count: int) -> "Skin":
        return Skin(np.zeros((count, 1), np.int64), np.zeros((count, 1)))

    def entries(self) -> tuple[Array, Array, Array]:
        """(N,) each: the vertex, the bone and the weight, wherever that is not 0."""
        vertices, columns = np.nonzero(self.weights)
        return vertices, self.bones[vertices, columns], self.weights[vertices, columns]

    def take(self, vertices: Array) -> "Skin":
        return Skin(self.bones[vertices], self.weights[vertices])

    @property
    def most_influences(self) -> int:
        return int(np.count_nonzero(self.weights, axis=1).max(initial=0))


@dataclass(frozen=True, eq=False)
class Mesh:
    name: str
    positions: Array
    """(V, 3) with every shape key at 0."""
    sizes: Array
    """(F,) corners per face."""
    corners: Array
    """(C,) the vertex of each corner, face by face, counter-clockwise."""
    normals: Array
    """(C, 3) unit vectors."""
    face_slots: Array
    """(F,) indices into `slots`."""
    skin: Skin
    slots: tuple[int, ...] = (-1,)
    """The avatar's material in each slot; -1 for none."""
    uv_maps: dict[str, Array] = field(default_factory=dict)
    """(C, 2) each. The first is the one that renders."""
    colours: dict[str, Array] = field(default_factory=dict)
    """(C, 4) linear RGBA each. The first is the one that renders."""
    shape_keys: tuple[ShapeKey, ...] = ()
    loose_edges: Array = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    protection: Array | None = None
    """(V,) from 0 to 1: how much the artist wants each vertex spared by simplification. Not stored."""

    @staticmethod
    def empty(name: str, **parts: Any) -> "Mesh":
        no_indices = np.zeros(0, np.int64)
        no_vectors = np.zeros((0, 3))
        return Mesh(
            name,
            positions=no_vectors,
            sizes=no_indices,
            corners=no_indices,
            normals=no_vectors,
            face_slots=no_indices,
            skin=Skin.none(0),
            **parts,
        )

    @staticmethod
    def smooth(name: str, positions: Array, faces: Array, **parts: Any) -> "Mesh":
        """Of (F, 3) triangles or (F, 4) quads, in one slot and with no skin, unless `parts` say otherwise."""
        sizes = np.full(len(faces), faces.shape[1])
        corners = faces.ravel()
        normals = Polygons(sizes, corners).smooth_normals(positions, corners)
        normals[~normals.any(axis=1)] = (0, 0, 1)
        plain = Mesh(name, positions, sizes, corners, normals, np.zeros_like(sizes), Skin.none(len(positions)))
        return replace(plain, **parts)

    @cached_property
    def polygons(self) -> Polygons:
        return Polygons(self.sizes, self.corners)

    @property
    def triangle_count(self) -> int:
        return len(self.corners) - 2 * len(self.sizes)

    @property
    def face_materials(self) -> Array:
        """(F,) indices into the avatar's materials; -1 for none."""
        return np.array(self.slots)[self.face_slots]

    def tints(self, material: Material, corners: Array) -> Array:
        """(C, 4) what the material takes from the colour layers at these corners; white where it takes nothing."""
        tints = np.ones((len(corners), 4))
        if not self.colours:
            return tints
        first_layer = next(iter(self.colours.values()))
        if material.vertex_colour is not None:
            tints[:, :3] = self.colours.get(material.vertex_colour, first_layer)[corners, :3]
        if material.vertex_alpha is not None:
            tints[:, 3:] = self.colours.get(material.vertex_alpha, first_layer)[corners, 3:]
        return tints

    def shown_colours(self, materials: Sequence[Material]) -> list[str | None]:
        """For each slot, the colour layer that it shows."""
        first_layer = next(iter(self.colours), None)

        def shown(material: Material) -> str | None:
            name = material.vertex_alpha if material.vertex_colour is None else material.vertex_colour
            return name if name is None or name in self.colours else first_layer

        return [shown(materials[index]) if index >= 0 else None for index in self.slots]

    def normal_fans(self, angle: float) -> Array:
        """(C,) a label shared by neighbouring corners of a vertex whose normals are within `angle` radians."""
        here = np.flatnonzero(self.polygons.opposite >= 0)
        there = self.polygons.following[self.polygons.opposite[here]]
        alike = length(self.normals[here] - self.normals[there]) <= angle
        return components(len(self.corners), here[alike], there[alike])

    def moved_to(self, positions: Array) -> "Mesh":
        """With other (V, 3) positions. Its normals may be any, so each turns as the smooth normal of its fan does."""
        fans = self.normal_fans(SAME_NORMAL_RADIANS)
        before = self.polygons.smooth_normals(self.positions, fans)
        after = self.polygons.smooth_normals(positions, fans)
        has_normals = before.any(axis=1) & after.any(axis=1)  # a face that is shrunk to a point has none
        is_turned = has_normals & (before != after).any(axis=1)
        turns = rotations.to_matrix(rotations.between(before[is_turned], after[is_turned]))
        normals = self.normals.copy()
        normals[is_turned] = np.einsum("cij,cj->ci", turns, normals[is_turned])
        return replace(self, positions=positions, normals=normals)

    def with_corners(self, corners: Array, sizes: Array, faces: Array) -> "Mesh":
        """New faces of (F,) sizes, made of these (C,) old corners, and with the slots of these (F,) old faces."""
        return replace(
            self,
            sizes=sizes,
            corners=self.corners[corners],
            normals=self.normals[corners],
            face_slots=self.face_slots[faces],
            uv_maps={name: values[corners] for name, values in self.uv_maps.items()},
            colours={name: values[corners] for name, values in self.colours.items()},
        )

    def with_faces(self, faces: Array) -> "Mesh":
        """Only the faces with these (F,) indices. All vertices stay."""
        sizes = self.sizes[faces]
        return self.with_corners(ranges(self.polygons.starts[faces], sizes), sizes, faces)

    def with_vertices(self, sources: Array, corners: Array, loose_edges: Array) -> "Mesh":
        """New vertices that copy (V,) `sources`. (C,) `corners` and (E, 2) `loose_edges` are in the new numbering."""
        count = len(self.positions)
        return replace(
            self,
            positions=self.positions[sources],
            corners=corners,
            skin=self.skin.take(sources),
            shape_keys=tuple(key.with_dense(key.dense(count)[sources]) for key in self.shape_keys),
            loose_edges=loose_edges,
            protection=None if self.protection is None else self.protection[sources],
        )

    def without_loose_vertices(self) -> "Mesh":
        used, numbers = np.unique(np.append(self.corners, self.loose_edges), return_inverse=True)
        corners, edge_ends = np.split(numbers, [len(self.corners)])
        return self.with_vertices(used, corners, edge_ends.reshape(-1, 2))

    def triangulated(self) -> "Mesh":
        corners, faces = self.polygons.triangles(self.positions)
        return self.with_corners(corners.ravel(), np.full(len(faces), 3), faces)

    def shaped(self, values: dict[str, float] | None = None) -> Array:
        """(V, 3) positions with the named keys at these values and the others at rest."""
        positions = self.positions.copy()
        for key in self.shape_keys:
            value = (values or {}).get(key.name, key.value)
            if value and not key.muted:
                positions[key.vertices] += value * key.offsets
        return positions
