"""A glTF's meshes, in world space at rest."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from ...core import limits
from ...core.errors import require
from ...core.names import distinct
from ...geometry.arrays import Array, number_by_first_use, unit
from ...geometry.polygons import Polygons
from ...model.edits import moved_mesh
from ...model.joining import concatenate
from ...model.mesh import Mesh, ShapeKey, Skin
from ...model.posing import blended
from ...model.welding import weld
from .entries import Entry
from .nodes import Rig

_POINTS, _LINES, _LINE_LOOP, _LINE_STRIP, _TRIANGLES, _STRIP, _FAN = range(7)


def layer_name(stem: str, number: int) -> str:
    return f"{stem}.{number:03}" if number else stem


def key_names(mesh: Entry) -> list[str]:
    """VRM 0.x has them on its primitives."""
    primitives = mesh.rows("primitives")
    count = limits.SHAPE_KEYS.check(max((primitive.count("targets") for primitive in primitives), default=0))
    owners = (owner.table("extras") for owner in (mesh, *primitives) if isinstance(owner.values.get("extras"), dict))
    stated = next(filter(None, (extras.texts("targetNames") for extras in owners)), [])
    return distinct([(stated[key] if key < len(stated) else "") or f"target_{key}" for key in range(count)])


class MeshReader:
    """It counts what it has read against the limits, since many nodes may name one mesh."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._document = rig, rig.nodes.document
        self._corners = self._vertices = self._moved = 0

    def read(self, node: int, name: str) -> Mesh:
        entry, rig = self._rig.nodes.entries[node], self._rig
        source, skin = entry.target("mesh", "meshes"), entry.index("skin", "skins")
        names, joints = key_names(source), [] if skin is None else rig.nodes.joints[skin]
        parts = [
            self._primitive(p, names, len(joints))
            for p in source.rows("primitives")
            if "POSITION" in p.table("attributes")
        ]
        mesh = concatenate(parts or [Mesh.empty("")])
        free = mesh.skin.weights[:, 0] == 0
        if skin is not None and not free.all():
            matrices = blended(mesh.skin, rig.world[joints] @ rig.nodes.unbind(skin))
            matrices[free] = rig.world[node, :3]
        else:
            matrices = np.broadcast_to(rig.world[node, :3], (len(free), 3, 4))
        vertices, slots, weights = mesh.skin.entries()
        carried = np.flatnonzero(free & (rig.carriers[node] >= 0))
        bones = np.append(rig.carriers[joints][slots], np.full(len(carried), rig.carriers[node]))
        values = [*(entry.numbers("weights") or source.numbers("weights")), *[0.0] * len(names)]
        keys = zip(mesh.shape_keys, values, strict=False)
        face_slots, first = number_by_first_use(mesh.face_materials)
        mesh = replace(
            mesh,
            name=name,
            skin=Skin.from_entries(
                len(free), np.append(vertices, carried), bones, np.append(weights, np.ones(len(carried)))
            ),
            face_slots=face_slots,
            slots=tuple(mesh.face_materials[first].tolist()) or (-1,),
            uv_maps={layer_name("UVMap", int(number)): uvs for number, uvs in mesh.uv_maps.items()},
            colours={layer_name("Color", int(number)): colours for number, colours in mesh.colours.items()},
            shape_keys=tuple(
                replace(key, value=value, slider=(min(0.0, value), max(1.0, value))) for key, value in keys
            ),
        )
        if len(free) and np.median(np.linalg.det(matrices[:: 1 + len(free) // 64, :, :3])) < 0:  # mirrored
            mesh = replace(mesh, normals=-mesh.normals).with_corners(
                mesh.polygons.backwards, mesh.sizes, np.arange(len(mesh.sizes))
            )
        return weld(moved_mesh(mesh, matrices))

    def _primitive(self, primitive: Entry, names: list[str], joints: int) -> Mesh:
        """With only the vertices that it uses, since primitives may share their accessors."""
        document, attributes, owner = self._document, primitive.table("attributes"), f'"{self._document.path}"'
        document.unpack(primitive)
        count = limits.VERTICES.check(len(document.array(attributes, "POSITION", 3)), owner)
        indices = np.arange(count)
        if primitive.index("indices", "accessors") is not None:
            indices = document.array(primitive, "indices", 1).ravel()
            require(
                indices.dtype.kind == "u" and (indices < count).all(), f"{primitive.place} has an index out of range"
            )
        self._corners = limits.CORNERS.check(self._corners + len(indices), owner)
        used, indices = np.unique(indices.astype(np.int64), return_inverse=True)
        self._vertices = limits.VERTICES.check(self._vertices + len(used), owner)
        triangles, edges = _assembled(indices, primitive.size("mode", _TRIANGLES))
        corners, sizes = triangles.ravel(), np.full(len(triangles), 3)

        def values(table: Entry, name: str, *widths: int) -> Array:
            rows = document.array(table, name, *widths)
            require(len(rows) == count, f"{table.place}.{name} has not one value for each vertex")
            require(
                name == "NORMAL" or np.isfinite(rows[used]).all(),
                f"{table.place}.{name} holds a value that is not a number",
            )
            return np.nan_to_num(rows[used].astype(np.float64), posinf=0, neginf=0)

        def layers(stem: str, *widths: int) -> list[Array]:
            present = takewhile(lambda name: name in attributes, (f"{stem}_{n}" for n in range(limits.LAYERS.most)))
            return [values(attributes, name, *widths) for name in present]

        positions, keys, targets = values(attributes, "POSITION", 3), [], primitive.rows("targets")
        normals = unit(Polygons(sizes, corners).face_normals(positions)).repeat(3, axis=0)
        if "NORMAL" in attributes:
            stated = unit(values(attributes, "NORMAL", 3))[corners]
            normals = np.where(stated.any(axis=1, keepdims=True), stated, normals)
        normals[~normals.any(axis=1)] = 0, 1, 0
        for index, name in enumerate(names):
            keys.append(self._shape_key(name, targets[index] if index < len(targets) else Entry({}), used, count))
            self._moved = limits.MOVED_VERTICES.check(self._moved + len(keys[-1].vertices), owner)
        skin, sets = Skin.none(len(used)), list(zip(layers("JOINTS", 4), layers("WEIGHTS", 4), strict=False))
        if joints and sets:
            bones, weights = (np.hstack(columns) for columns in zip(*sets, strict=True))
            require(
                ((bones >= 0) & (bones < joints))[weights > 0].all(), f"{primitive.place} names a joint out of range"
            )
            skin = Skin.from_rows(np.where(weights > 0, bones, 0).astype(np.int64), weights)
        material = primitive.index("material", "materials")
        if material is None:
            material = document.root.count("materials") if "COLOR_0" in attributes else -1
        colours = (np.pad(c, ((0, 0), (0, 4 - c.shape[1])), constant_values=1)[corners] for c in layers("COLOR", 3, 4))
        return Mesh(
            "",
            positions,
            sizes,
            corners,
            normals,
            0 * sizes,
            skin,
            (material,),
            uv_maps={str(n): (uvs * (1, -1) + (0, 1))[corners] for n, uvs in enumerate(layers("TEXCOORD", 2))},
            colours={str(n): layer for n, layer in enumerate(colours)},
            shape_keys=tuple(keys),
            loose_edges=edges,
        )

    def _shape_key(self, name: str, target: Entry, used: Array, count: int) -> ShapeKey:
        """`used` are the primitive's vertices among the `count` of its accessors, ascending."""
        if target.index("POSITION", "accessors") is None or not len(used):
            return ShapeKey(name, used[:0], np.zeros((0, 3)))
        rows, offsets = self._document.moves(target, "POSITION", count)
        places = np.searchsorted(used, rows).clip(max=len(used) - 1)
        is_used = used[places] == rows
        require(np.isfinite(offsets[is_used]).all(), f"{target.place}.POSITION holds a value that is not a number")
        return ShapeKey(name, places[is_used], offsets[is_used].astype(np.float64))


def _assembled(indices: Array, mode: int) -> tuple[Array, Array]:
    """(T, 3) triangles and (E, 2) lines, without those that repeat a vertex."""
    triangles, edges, steps = (
        np.zeros((0, 3), np.int64),
        np.zeros((0, 2), np.int64),
        np.arange(max(0, len(indices) - 2)),
    )
    if mode == _TRIANGLES:
        triangles = indices[: len(indices) // 3 * 3].reshape(-1, 3)
    elif mode == _STRIP:
        triangles = indices[np.column_stack([steps, steps + 1 + steps % 2, steps + 2 - steps % 2])]
    elif mode == _FAN:
        triangles = indices[np.column_stack([steps + 1, steps + 2, 0 * steps])]
    elif mode == _LINES:
        edges = indices[: len(indices) // 2 * 2].reshape(-1, 2)
    elif mode != _POINTS:
        edges = np.column_stack([indices, np.roll(indices, -1)])[: None if mode == _LINE_LOOP else -1]
    return triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)], edges[edges[:, 0] != edges[:, 1]]
