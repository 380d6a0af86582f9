"""Meshes from an H-Anim humanoid's shapes: one for its skin, and one for each segment."""

from collections import Counter
from dataclasses import dataclass, replace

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
from .hanim_nodes import name_of
from .surfaces import COORDINATES, SURFACES, Surface, Surfaces, default_uvs

_MARKERS = 3  # a sphere that a skinned figure shows this often marks its joints
_ROUNDING = 0.02


@dataclass(frozen=True)
class Placed:
    """One use of a Shape."""

    shape: Element
    matrix: Array
    """(4, 4) to the world, at rest."""
    bone: int
    owner: Element
    """The segment, joint, humanoid or group whose mesh it belongs to."""
    in_skin: bool


@dataclass(frozen=True)
class _Part:
    placed: Placed
    surface: Surface
    material: int
    layer: str


class MeshBuilder:
    def __init__(
        self, document: Document, humanoid: Element, joints: dict[Element, int], anchor: int, report: Report
    ) -> None:
        """`anchor` is the number of a bone that stays at rest. It takes what a point's weights lack of 1."""
        self._anchor, self.needs_anchor = anchor, False
        self._document, self._humanoid, self._joints, self._report = document, humanoid, joints, report
        self._surfaces, self.appearances = Surfaces(document), Appearances(document, report)
        self._skin_points = document.child(humanoid, *COORDINATES, field="skinCoord")
        if self._skin_points is None:
            self._skin_points = document.child(humanoid, *COORDINATES)
        self.keys: dict[Element, list[tuple[str, str]]] = {}
        """For each displacer, the meshes and shape keys that it became."""

    def build(self, shapes: list[Placed]) -> tuple[Mesh, ...]:
        groups: dict[Element, list[_Part]] = {}
        unread: dict[str, None] = {}
        uses, corners = Counter(placed.shape for placed in shapes), 0
        skinned = any(placed.in_skin for placed in shapes)
        for placed in shapes:
            node = self._document.child(placed.shape, *SURFACES)
            if node is None:
                unread |= {c.tag: None for c in placed.shape if c.tag != "Appearance" and not c.tag.startswith("Meta")}
            elif skinned and node.tag == "Sphere" and uses[placed.shape] >= _MARKERS:
                self._report.warn("The spheres that mark the joints were left out.")
            elif part := self._part(placed, node):
                corners = limits.CORNERS.check(corners + len(part.surface.corners))
                groups.setdefault(placed.owner, []).append(part)
        if unread:
            self._report.warn(f"Shapes of the kind {listed(unread)} were left out; only faces and solids are read.")
        limits.MESHES.check(len(groups))
        names = distinct([Notes(owner).text("name", name_of(owner)) for owner in groups])
        weights = self._weights()
        return tuple(self._mesh(name, *group, weights) for name, group in zip(names, groups.items(), strict=True))

    def _part(self, placed: Placed, node: Element) -> _Part | None:
        surface, appearance = self._surfaces.read(node), self._document.child(placed.shape, "Appearance")
        linear = placed.matrix[:3, :3]
        if not surface or not (volume := np.linalg.det(linear)):
            return None
        colours = surface.colours
        if colours is not None and not self.appearances.is_linear(appearance):
            colours = np.column_stack([to_linear(colours[:, :3]), colours[:, 3]])
        if not surface.uvs and appearance is not None and appearance.find(".//ImageTexture") is not None:
            surface = replace(surface, uvs=[("", default_uvs(node, surface))])
        normals = unit(surface.normals @ np.linalg.inv(linear))
        surface = replace(
            surface,
            normals=np.where(length(normals)[:, None] > 0, normals, (0, 0, 1)),
            uvs=[(name, self.appearances.placed(appearance, values)) for name, values in surface.uvs],
            colours=colours,
        )
        material = self.appearances.index_of(appearance, culled=flag(node, "solid", True), coloured=colours is not None)
        layer = Notes(self._document.child(node, "ColorRGBA")).text("name", "Color")
        return _Part(placed, surface.reversed() if volume < 0 else surface, material, layer)

    def _weights(self) -> Skin:
        """For all of the skin's points."""
        if self._skin_points is None:
            return Skin.none(0)
        count, none = len(self._surfaces.values(self._skin_points, "point", 3)), np.zeros(0, np.int64)
        entries = [(none, none, none)]
        for joint, bone in self._joints.items():
            vertices, weights = integers(joint, "skinCoordIndex"), numbers(joint, "skinCoordWeight")
            vertices = vertices[: len(vertices) - (vertices[-1:] == -1).sum()]  # some writers end it as a face is ended
            if len(weights) not in {0, len(vertices)}:
                self._report.warn(
                    f"{label(joint)} has {len(vertices)} points and {len(weights)} weights; the surplus was left out."
                )
                vertices, weights = vertices[: len(weights)], weights[: len(vertices)]
            require(((vertices >= 0) & (vertices < count)).all(), f"{label(joint)} weights a point that the skin lacks")
            if bone >= 0:
                entries.append(
                    (vertices, np.full(len(vertices), bone), weights if len(weights) else 1.0 + 0 * vertices)
                )
        vertices, bones, weights = map(np.concatenate, zip(*entries, strict=True))
        limits.WEIGHTS.check(count * int(np.bincount(vertices, minlength=1).max()))
        totals = np.bincount(vertices, weights.clip(0), count)
        if over := int((totals > 1 + _ROUNDING).sum()):
            self._report.warn(f"The weights of {over} points add up to more than 1, and were scaled down to it.")
        short = np.flatnonzero((totals > 0) & (totals < 1 - _ROUNDING))
        self.needs_anchor, anchor = bool(len(short)), np.full(len(short), self._anchor)
        vertices, bones, weights = map(np.append, (vertices, bones, weights), (short, anchor, 1 - totals[short]))
        return Skin.from_entries(count, vertices, bones, weights.astype(float))

    def _mesh(self, name: str, owner: Element, parts: list[_Part], weights: Skin) -> Mesh:
        notes, blocks = Notes(owner), dict[tuple[Element, bytes], list[_Part]]()
        for part in parts:
            blocks.setdefault((part.surface.owner, part.placed.matrix.tobytes()), []).append(part)
        parts = [part for block in blocks.values() for part in block]
        positions, corners, entries, total = [], [], [], 0
        moves: dict[Element, list[tuple[Array, Array]]] = {}
        for block in blocks.values():
            surface, placed = block[0].surface, block[0].placed
            used = np.zeros(len(surface.points), bool)
            used[np.concatenate([part.surface.corners for part in block])] = True
            first, count = (int(value) for value in notes.vector("points", 0, 0))
            used[first : first + count] = True  # our own meshes keep the points that are in no face
            numbering = np.where(used, np.cumsum(used) - 1 + total, -1)
            positions.append(rotations.transform(placed.matrix, surface.points[used]))
            corners += [numbering[part.surface.corners] for part in block]
            is_skin = surface.owner is self._skin_points
            vertices, bones, shares = (
                weights.take(np.flatnonzero(used)) if is_skin else Skin.none(used.sum())
            ).entries()
            rigid = np.setdiff1d(np.arange(used.sum()), vertices) if placed.bone >= 0 else vertices[:0]
            entries += [(vertices + total, bones, shares), (rigid + total, 0 * rigid + placed.bone, 1.0 + 0 * rigid)]
            for displacer in self._displacers(surface.owner, owner, name):
                indices, offsets = integers(displacer, "coordIndex"), numbers(displacer, "displacements", 3)
                sound = len(indices) == len(offsets) and ((indices >= 0) & (indices < len(used))).all()
                require(
                    sound,
                    f"{label(displacer)} needs one displacement for each of its points, which must exist",
                )
                in_use = used[indices]
                moves.setdefault(displacer, []).append(
                    (numbering[indices[in_use]], offsets[in_use] @ placed.matrix[:3, :3].T)
                )
            total = limits.VERTICES.check(total + int(used.sum()))
        slots = list(dict.fromkeys(part.material for part in parts))
        return Mesh(
            name=name,
            positions=np.concatenate(positions),
            sizes=np.concatenate([part.surface.sizes for part in parts]),
            corners=np.concatenate(corners),
            normals=np.concatenate([part.surface.normals for part in parts]),
            face_slots=np.concatenate([np.full(len(part.surface.sizes), slots.index(part.material)) for part in parts]),
            skin=Skin.from_entries(total, *map(np.concatenate, zip(*entries, strict=True))),
            slots=tuple(slots),
            uv_maps=_uv_maps(parts, notes.texts("uvMaps")),
            colours=_colours(parts),
            shape_keys=self._shape_keys(name, moves),
        )

    def _displacers(self, points: Element, owner: Element, mesh: str) -> list[Element]:
        """A joint's displacers move the skin's points, and a segment's move its own."""
        if points is self._skin_points:
            holders = list(self._joints)
        else:
            owner_points = self._document.child(owner, *COORDINATES)
            holders = [owner] if owner.tag == "HAnimSegment" and owner_points is points else []
        found = [self._document.resolved(node) for holder in holders for node in holder.iterfind("HAnimDisplacer")]
        found = [node for node in dict.fromkeys(found) if Notes(node).text("mesh", mesh) == mesh]
        limits.SHAPE_KEYS.check(len(found))
        return sorted(found, key=lambda node: Notes(node).number("order", 0))

    def _shape_keys(self, mesh: str, moves: dict[Element, list[tuple[Array, Array]]]) -> tuple[ShapeKey, ...]:
        keys, names = [], distinct([Notes(node).text("name", name_of(node)) for node in moves])
        for name, (node, pieces) in zip(names, moves.items(), strict=True):
            notes, (vertices, offsets) = Notes(node), map(np.concatenate, zip(*pieces, strict=True))
            if len(vertices) or notes:
                moved, rows = np.unique(vertices, return_inverse=True)
                value = notes.number("muted", number(node, "weight", 0))
                low, high = notes.vector("slider", min(0.0, value), max(1.0, value))
                keys.append(
                    ShapeKey(name, moved, sum_by(rows, offsets, len(moved)), value, (low, high), "muted" in notes)
                )
                self.keys.setdefault(node, []).append((mesh, name))
        return tuple(keys)


def _uv_maps(parts: list[_Part], stated: list[str]) -> dict[str, Array]:
    count = max(len(part.surface.uvs) for part in parts)
    names = distinct([*stated, *["UVMap"] * count][:count])
    return {
        name: np.concatenate(
            [
                s.uvs[place][1] if place < len(s.uvs) else np.zeros((len(s.corners), 2))
                for s in (p.surface for p in parts)
            ]
        )
        for place, name in enumerate(names)
    }


def _colours(parts: list[_Part]) -> dict[str, Array]:
    def layer(part: _Part, name: str) -> Array:
        colours = part.surface.colours
        return colours if colours is not None and part.layer == name else np.ones((len(part.surface.corners), 4))

    names = dict.fromkeys(part.layer for part in parts if part.surface.colours is not None)
    return {name: np.concatenate([layer(part, name) for part in parts]) for name in names}
