"""Meshes from an H-Anim humanoid's shapes: one for its skin, and one for each segment.

Each shape gives a part. The parts of one owner become one mesh, in which those that show the same points in the same
place form a block and share their vertices.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from ...core import limits
from ...core.errors import require
from ...core.names import distinct
from ...core.report import Report, listed
from ...geometry import rotations
from ...geometry.arrays import Array, length, sum_by, unit
from ...model.material import to_linear
from ...model.mesh import Mesh, ShapeKey, Skin
from ..xml_text import Element
from .appearance import Appearances
from .document import Document
from .fields import Notes, flag, integers, label, number, numbers
from .hanim_nodes import KeysByDisplacer, PlacedShape, name_of
from .surfaces import COORDINATES, SURFACES, Surface, Surfaces, default_uvs

_LEAST_MARKER_USES = 3
"""A sphere that a skinned figure shows this often marks its joints."""
_WEIGHT_ROUNDING = 0.02
"""Weights whose sum is this near to 1 were meant to add up to it."""

_Displacements: TypeAlias = dict[Element, list[tuple[Array, Array]]]
"""For each displacer and each block that it moves: the mesh's vertices (N,), and their offsets (N, 3) in the world."""


class _Influences(NamedTuple):
    """Each is (N,)."""

    vertices: Array
    bones: Array
    weights: Array

    @staticmethod
    def joined(pieces: "list[_Influences]") -> "_Influences":
        return _Influences(*map(np.concatenate, zip(*pieces, strict=True)))


@dataclass(frozen=True)
class _Part:
    placed: PlacedShape
    surface: Surface
    """Its points are in the space of its node, and its normals in the world."""
    material: int
    colour_layer: str


class MeshBuilder:
    def __init__(
        self, document: Document, humanoid: Element, joints: dict[Element, int], anchor: int, report: Report
    ) -> None:
        """`joints` has each joint's bone, or -1.

        `anchor` is the number of a bone that stays at rest. It takes what a point's weights lack of 1.
        """
        self._document = document
        self._joints = joints
        self._anchor = anchor
        self._report = report
        self._surfaces = Surfaces(document)
        self._skin_points = document.child(humanoid, *COORDINATES, field="skinCoord")
        if self._skin_points is None:
            self._skin_points = document.child(humanoid, *COORDINATES)
        self.appearances = Appearances(document, report)
        self.needs_anchor = False
        self.shape_keys: KeysByDisplacer = {}

    def build(self, shapes: list[PlacedShape]) -> tuple[Mesh, ...]:
        """It also fills in `appearances`, `needs_anchor` and `shape_keys`."""
        parts_by_owner = self._parts_by_owner(shapes)
        limits.MESHES.check(len(parts_by_owner))
        names = distinct([Notes(owner).text("name", name_of(owner)) for owner in parts_by_owner])
        skin = self._skin()
        return tuple(
            self._mesh(name, owner, parts, skin)
            for name, (owner, parts) in zip(names, parts_by_owner.items(), strict=True)
        )

    def _parts_by_owner(self, shapes: list[PlacedShape]) -> dict[Element, list[_Part]]:
        parts: dict[Element, list[_Part]] = {}
        unread_kinds: dict[str, None] = {}
        uses = Counter(placed.shape for placed in shapes)
        is_skinned = any(placed.in_skin for placed in shapes)
        corner_count = 0
        for placed in shapes:
            geometry = self._document.child(placed.shape, *SURFACES)
            if geometry is None:
                unread_kinds |= dict.fromkeys(_geometry_kinds(placed.shape))
                continue
            if is_skinned and geometry.tag == "Sphere" and uses[placed.shape] >= _LEAST_MARKER_USES:
                self._report.warn("The spheres that mark the joints were left out.")
                continue
            part = self._part(placed, geometry)
            if part:
                corner_count = limits.CORNERS.check(corner_count + len(part.surface.corners))
                parts.setdefault(placed.owner, []).append(part)
        if unread_kinds:
            self._report.warn(
                f"Shapes of the kind {listed(unread_kinds)} were left out; only faces and solids are read."
            )
        return parts

    def _part(self, placed: PlacedShape, geometry: Element) -> _Part | None:
        """None for a shape that has no faces, or is scaled flat."""
        surface = self._surfaces.read(geometry)
        appearance = self._document.child(placed.shape, "Appearance")
        if not surface:
            return None
        linear = placed.matrix[:3, :3]
        determinant = np.linalg.det(linear)
        if not determinant:
            return None

        colours = surface.colours
        if colours is not None and not self.appearances.is_linear(appearance):
            colours = np.column_stack([to_linear(colours[:, :3]), colours[:, 3]])
        uvs = surface.uvs
        is_textured = appearance is not None and appearance.find(".//ImageTexture") is not None
        if is_textured and not uvs:
            uvs = [default_uvs(geometry, surface)]
        normals = unit(surface.normals @ np.linalg.inv(linear))
        surface = replace(
            surface,
            normals=np.where(length(normals)[:, None] > 0, normals, (0, 0, 1)),
            uvs=[self.appearances.transformed_uvs(appearance, values) for values in uvs],
            colours=colours,
        )
        if determinant < 0:
            surface = surface.reversed()

        culled = flag(geometry, "solid", True)
        material = self.appearances.index_of(appearance, culled=culled, coloured=colours is not None)
        colour_layer = Notes(self._document.child(geometry, "ColorRGBA")).text("name", "Color")
        return _Part(placed, surface, material, colour_layer)

    def _skin(self) -> Skin:
        """The weights of all the skin's points."""
        if self._skin_points is None:
            return Skin.none(0)
        count = len(self._surfaces.values(self._skin_points, "point", 3))
        none = np.zeros(0, np.int64)
        by_joint = [_Influences(none, none, none)]
        for joint, bone in self._joints.items():
            vertices, weights = self._joint_weights(joint, count)
            if bone >= 0:
                by_joint.append(_Influences(vertices, np.full(len(vertices), bone), weights))
        stated = _Influences.joined(by_joint)
        most_per_vertex = int(np.bincount(stated.vertices, minlength=1).max())
        limits.WEIGHTS.check(count * most_per_vertex)

        totals = np.bincount(stated.vertices, stated.weights.clip(0), count)
        too_heavy = int((totals > 1 + _WEIGHT_ROUNDING).sum())
        if too_heavy:
            self._report.warn(f"The weights of {too_heavy} points add up to more than 1, and were scaled down to it.")
        too_light = np.flatnonzero((totals > 0) & (totals < 1 - _WEIGHT_ROUNDING))
        self.needs_anchor = bool(len(too_light))
        anchored = _Influences(too_light, np.full(len(too_light), self._anchor), 1 - totals[too_light])
        vertices, bones, weights = _Influences.joined([stated, anchored])
        return Skin.from_entries(count, vertices, bones, weights.astype(float))

    def _joint_weights(self, joint: Element, point_count: int) -> tuple[Array, Array]:
        """The skin's points that a joint moves (N,), and its weights (N,), which are 1 if it states none."""
        vertices = integers(joint, "skinCoordIndex")
        weights = numbers(joint, "skinCoordWeight")
        if len(vertices) and vertices[-1] == -1:  # some writers end it as a face is ended
            vertices = vertices[:-1]
        if not len(weights):
            weights = np.ones(len(vertices))
        if len(weights) != len(vertices):
            self._report.warn(
                f"{label(joint)} has {len(vertices)} points and {len(weights)} weights; the surplus was left out."
            )
            paired = min(len(vertices), len(weights))
            vertices = vertices[:paired]
            weights = weights[:paired]
        require(_are_indices(vertices, point_count), f"{label(joint)} weights a point that the skin lacks")
        return vertices, weights

    def _mesh(self, name: str, owner: Element, parts: list[_Part], skin: Skin) -> Mesh:
        notes = Notes(owner)
        blocks = _blocks_of(parts)
        positions = []
        corners = []
        influences = []
        displacements: _Displacements = {}
        vertex_count = 0
        for block in blocks:
            points_node = block[0].surface.owner
            placed = block[0].placed
            is_used = _used_points(block, notes)
            vertex_of_point = np.where(is_used, np.cumsum(is_used) - 1 + vertex_count, -1)
            positions.append(rotations.transform(placed.matrix, block[0].surface.points[is_used]))
            corners += [vertex_of_point[part.surface.corners] for part in block]

            used = np.flatnonzero(is_used)
            block_skin = skin.take(used) if points_node is self._skin_points else Skin.none(len(used))
            influences += _influences_of(block_skin, placed.bone, vertex_count)
            for displacer in self._displacers(points_node, owner, name):
                moved = _displaced(displacer, vertex_of_point, placed.matrix)
                displacements.setdefault(displacer, []).append(moved)
            vertex_count = limits.VERTICES.check(vertex_count + len(used))

        parts = [part for block in blocks for part in block]
        slots = list(dict.fromkeys(part.material for part in parts))
        return Mesh(
            name=name,
            positions=np.concatenate(positions),
            sizes=np.concatenate([part.surface.sizes for part in parts]),
            corners=np.concatenate(corners),
            normals=np.concatenate([part.surface.normals for part in parts]),
            face_slots=np.concatenate([np.full(len(part.surface.sizes), slots.index(part.material)) for part in parts]),
            skin=Skin.from_entries(vertex_count, *_Influences.joined(influences)),
            slots=tuple(slots),
            uv_maps=_uv_maps(parts, notes.texts("uvMaps")),
            colours=_colours(parts),
            shape_keys=self._make_shape_keys(name, displacements),
        )

    def _displacers(self, points_node: Element, owner: Element, mesh: str) -> list[Element]:
        """A joint's displacers move the skin's points, and a segment's move its own."""
        parents = []
        if points_node is self._skin_points:
            parents = list(self._joints)
        elif self._document.child(owner, *COORDINATES) is points_node and owner.tag == "HAnimSegment":
            parents = [owner]
        found = []
        for parent in parents:
            found += [self._document.resolved(node) for node in parent.iterfind("HAnimDisplacer")]
        of_mesh = [node for node in dict.fromkeys(found) if Notes(node).text("mesh", mesh) == mesh]
        limits.SHAPE_KEYS.check(len(of_mesh))
        return sorted(of_mesh, key=lambda node: Notes(node).number("order", 0))

    def _make_shape_keys(self, mesh: str, displacements: _Displacements) -> tuple[ShapeKey, ...]:
        """It enters them in `shape_keys` too. A displacer that moves nothing is kept only if Avaport wrote it."""
        keys = []
        names = distinct([Notes(node).text("name", name_of(node)) for node in displacements])
        for name, (displacer, pieces) in zip(names, displacements.items(), strict=True):
            vertices, offsets = map(np.concatenate, zip(*pieces, strict=True))
            if len(vertices) or Notes(displacer):
                keys.append(_shape_key(name, displacer, vertices, offsets))
                self.shape_keys.setdefault(displacer, []).append((mesh, name))
        return tuple(keys)


def _geometry_kinds(shape: Element) -> list[str]:
    return [child.tag for child in shape if child.tag != "Appearance" and not child.tag.startswith("Meta")]


def _are_indices(indices: Array, count: int) -> bool:
    return bool(((indices >= 0) & (indices < count)).all())


def _blocks_of(parts: list[_Part]) -> list[list[_Part]]:
    blocks: dict[tuple[Element, bytes], list[_Part]] = {}
    for part in parts:
        blocks.setdefault((part.surface.owner, part.placed.matrix.tobytes()), []).append(part)
    return list(blocks.values())


def _used_points(block: list[_Part], owner_notes: Notes) -> Array:
    """(P,) a mask of the block's points. A mesh that Avaport wrote also keeps those that are in no face."""
    is_used = np.zeros(len(block[0].surface.points), bool)
    is_used[np.concatenate([part.surface.corners for part in block])] = True
    first, count = map(int, owner_notes.vector("points", 0, 0))
    is_used[first : first + count] = True
    return is_used


def _influences_of(skin: Skin, bone: int, first_vertex: int) -> list[_Influences]:
    """A block's weights, in the mesh's numbering. Vertices without any follow the bone that the block hangs from."""
    vertices, bones, weights = skin.entries()
    influences = [_Influences(vertices + first_vertex, bones, weights)]
    if bone >= 0:
        rigid = np.setdiff1d(np.arange(len(skin.bones)), vertices)
        influences.append(_Influences(rigid + first_vertex, np.full_like(rigid, bone), np.ones(len(rigid))))
    return influences


def _displaced(displacer: Element, vertex_of_point: Array, to_world: Array) -> tuple[Array, Array]:
    """The vertices (N,) that a displacer moves, and their offsets (N, 3) in the world.

    `vertex_of_point` (P,) is -1 for the points that the mesh leaves out, and `to_world` is (4, 4).
    """
    points = integers(displacer, "coordIndex")
    offsets = numbers(displacer, "displacements", 3)
    is_sound = len(points) == len(offsets) and _are_indices(points, len(vertex_of_point))
    require(is_sound, f"{label(displacer)} needs one displacement for each of its points, which must exist")
    vertices = vertex_of_point[points]
    is_kept = vertices >= 0
    return vertices[is_kept], offsets[is_kept] @ to_world[:3, :3].T


def _shape_key(name: str, displacer: Element, vertices: Array, offsets: Array) -> ShapeKey:
    """The (N, 3) offsets of a vertex that is named several times among the (N,) add up."""
    notes = Notes(displacer)
    moved, rows = np.unique(vertices, return_inverse=True)
    value = notes.number("muted", number(displacer, "weight", 0))  # a muted key has the weight 0, and notes its value
    low, high = notes.vector("slider", min(0.0, value), max(1.0, value))
    return ShapeKey(name, moved, sum_by(rows, offsets, len(moved)), value, (low, high), muted="muted" in notes)


def _uv_maps(parts: list[_Part], noted_names: list[str]) -> dict[str, Array]:
    """(C, 2) each. A part that has fewer maps than the others has zeros in the rest."""

    def layer(surface: Surface, index: int) -> Array:
        return surface.uvs[index] if index < len(surface.uvs) else np.zeros((len(surface.corners), 2))

    count = max(len(part.surface.uvs) for part in parts)
    names = noted_names[:count]
    names += ["UVMap"] * (count - len(names))
    return {
        name: np.concatenate([layer(part.surface, index) for part in parts])
        for index, name in enumerate(distinct(names))
    }


def _colours(parts: list[_Part]) -> dict[str, Array]:
    """(C, 4) each. A part is white in the layers that it lacks."""

    def layer(part: _Part, name: str) -> Array:
        if part.surface.colours is not None and part.colour_layer == name:
            return part.surface.colours
        return np.ones((len(part.surface.corners), 4))

    names = dict.fromkeys(part.colour_layer for part in parts if part.surface.colours is not None)
    return {name: np.concatenate([layer(part, name) for part in parts]) for name in names}
