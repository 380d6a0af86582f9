"""A skinned polygon mesh, in world space at rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..geometry.arrays import Array, components, length, ranges, starts_of
from ..geometry.polygons import Polygons
from .material import Material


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
        offsets = np.zeros((count, 3))
        offsets[self.vertices] = self.offsets
        return offsets

    def with_dense(self, offsets: Array) -> "ShapeKey":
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
        """Gather (vertex, bone, weight) triples; repeats are added and the sums normalised."""
        used = weights > 0
        span = int(bones.max(initial=0)) + 1
        pairs, inverse = np.unique(vertices[used].astype(np.int64) * span + bones[used], return_inverse=True)
        weights = np.bincount(inverse, weights[used], len(pairs))
        order = np.lexsort((-weights, pairs // span))
        vertices, bones, weights = pairs[order] // span, pairs[order] % span, weights[order]
        sizes = np.bincount(vertices, minlength=count)
        columns = np.arange(len(vertices)) - starts_of(sizes)[vertices]
        shape = (count, max(1, int(sizes.max(initial=0))))
        skin = Skin(np.zeros(shape, np.int64), np.zeros(shape))
        skin.bones[vertices, columns] = bones
        skin.weights[vertices, columns] = weights / np.bincount(vertices, weights, count)[vertices]
        return skin

    @staticmethod
    def from_rows(bones: Array, weights: Array) -> "Skin":
        """`from_entries` for (V, K) arrays in any order."""
        return Skin.from_entries(
            len(bones), np.arange(len(bones)).repeat(bones.shape[1]), bones.ravel(), weights.ravel()
        )

    @staticmethod
    def from_table(table: Array, most: int = 4) -> "Skin":
        """From (V, B) weights. The first that is left out is taken off all, so that no bone ends in a step."""
        table = np.pad(table, ((0, 0), (0, max(0, most + 1 - table.shape[1]))))
        bones = np.argsort(-table, axis=1)[:, : most + 1]
        heaviest = np.take_along_axis(table, bones, axis=1).astype(float)
        return Skin.from_rows(
            bones[:, :-1], (heaviest - 0.99 * np.maximum(heaviest[:, -1:], 0.01 * heaviest[:, :1]))[:, :-1].clip(0)
        )

    def share_on(self, bones: Array | tuple[int, ...]) -> Array:
        """(V,) how much of each vertex's weight is on the bones with these numbers."""
        return (self.weights * np.isin(self.bones, bones)).sum(axis=1)

    def table(self, bones: int) -> Array:
        """(V, B)"""
        table, (vertices, columns, weights) = np.zeros((len(self.bones), bones), np.float32), self.entries()
        table[vertices, columns] = weights
        return table

    @staticmethod
    def none(count: int) -> "Skin":
        return Skin(np.zeros((count, 1), np.int64), np.zeros((count, 1)))

    def entries(self) -> tuple[Array, Array, Array]:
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
        none, nowhere = np.zeros(0, np.int64), np.zeros((0, 3))
        return Mesh(name, nowhere, none, none, nowhere, none, Skin.none(0), **parts)

    @staticmethod
    def smooth(name: str, positions: Array, faces: Array, **parts: Any) -> "Mesh":
        """Of (F, 3) triangles or (F, 4) quads, in one slot and with no skin, unless `parts` say otherwise."""
        sizes, corners = np.full(len(faces), faces.shape[1]), faces.ravel()
        normals = Polygons(sizes, corners).smooth_normals(positions, corners)
        normals[~normals.any(axis=1)] = (0, 0, 1)
        usual = {"normals": normals, "face_slots": 0 * sizes, "skin": Skin.none(len(positions))}
        return Mesh(name, positions, sizes, corners, **usual | parts)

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
        for name, columns in ((material.vertex_colour, slice(3)), (material.vertex_alpha, slice(3, 4))):
            if name is not None and self.colours:
                tints[:, columns] = self.colours.get(name, next(iter(self.colours.values())))[corners, columns]
        return tints

    def shown_colours(self, materials: Sequence[Material]) -> list[str | None]:
        """For each slot, the colour layer that it shows."""
        names = [*(m.vertex_alpha if m.vertex_colour is None else m.vertex_colour for m in materials), None]
        first = next(iter(self.colours), None)
        return [name if name is None or name in self.colours else first for name in (names[s] for s in self.slots)]

    def normal_fans(self, angle: float) -> Array:
        """(C,) a label shared by neighbouring corners of a vertex whose normals are within `angle` radians."""
        here = np.flatnonzero(self.polygons.opposite >= 0)
        there = self.polygons.following[self.polygons.opposite[here]]
        alike = length(self.normals[here] - self.normals[there]) <= angle
        return components(len(self.corners), here[alike], there[alike])

    def with_corners(self, corners: Array, sizes: Array, faces: Array) -> "Mesh":
        """New faces made of the given old corners, each with the slot of the given old face."""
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
        return self.with_corners(ranges(self.polygons.starts[faces], self.sizes[faces]), self.sizes[faces], faces)

    def with_vertices(self, sources: Array, corners: Array, loose_edges: Array) -> "Mesh":
        """New vertices that are copies of `sources`; `corners` and `loose_edges` are in the new numbering."""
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
        return self.with_vertices(used, numbers[: len(self.corners)], numbers[len(self.corners) :].reshape(-1, 2))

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
