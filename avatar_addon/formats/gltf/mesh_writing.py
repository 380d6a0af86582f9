"""Meshes as glTF's primitives: one for each material, with sparse shape keys."""

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, find, length, number_by_first_use, number_rows, unit
from ...geometry.polygons import Polygons
from ...model.avatar import Avatar
from ...model.material import Material
from ...model.mesh import Mesh
from .builder import INDICES, VERTICES, Builder, Json, stated
from .material_writing import named_uv_maps

_NOTICED_TURN = np.radians(4)
_SAME_NORMAL = 0.02


def carrier_of(mesh: Mesh) -> int | None:
    """The one bone that moves all of a mesh, or -1 if none moves it. None for a mesh that needs a skin."""
    bones = np.where(mesh.skin.weights[:, 0] > 0, mesh.skin.bones[:, 0], -1)
    return int(bones[0]) if mesh.skin.most_influences <= 1 and not np.ptp(bones) else None


def mesh_entry(builder: Builder, avatar: Avatar, mesh: Mesh, joints: int, *, for_vrm: bool) -> Json:
    """`mesh` is in the space of its node. With `joints`, it is skinned; the last of them takes what has no weight."""
    triangles = mesh.triangulated()
    used = np.unique(triangles.face_materials).tolist()
    shaded = not for_vrm and any(index < 0 or not avatar.materials[index].unlit for index in used)
    writer = _Primitives(builder, mesh, joints)
    writer.normal_changes = _normal_changes(triangles) if shaded else {}
    primitives = []
    for index in used:
        corners = np.flatnonzero((triangles.face_materials == index).repeat(3))
        material = avatar.materials[index] if index >= 0 else Material("")
        layers = _layers(triangles, material, corners, avatar, every=not for_vrm)
        primitives.append(writer.faces(triangles, corners, layers) | stated(material=index if index >= 0 else None))
    lonely = np.setdiff1d(np.arange(len(mesh.positions)), np.append(mesh.corners, mesh.loose_edges))
    for mode, vertices in ((1, mesh.loose_edges.ravel()), (0, lonely)):
        if len(vertices) and not for_vrm:
            primitives.append(writer.loose(vertices) | {"mode": mode})
    names = [key.name for key in mesh.shape_keys]
    for primitive in primitives if for_vrm and names else ():
        primitive["extras"] = {"targetNames": names}  # where apps for VRM 0.x look
    weights = [0.0 if key.muted else key.value for key in mesh.shape_keys]
    return stated(
        name=mesh.name,
        primitives=primitives,
        weights=weights if any(weights) else None,
        extras=stated(targetNames=names),
    )


def _layers(mesh: Mesh, material: Material, corners: Array, avatar: Avatar, *, every: bool) -> dict[str, Array]:
    """Those that the material uses come first. With `every`, the others follow."""
    first, names = next(iter(mesh.uv_maps), ""), named_uv_maps(material)
    names += [name for name in list(mesh.uv_maps)[1:] if every and name not in names]
    uv_maps = [mesh.uv_maps.get(name, mesh.uv_maps.get(first)) for name in names if mesh.uv_maps or material.maps]
    layers = {
        f"TEXCOORD_{n}": np.zeros((len(corners), 2)) if uvs is None else uvs[corners] * (1, -1) + (0, 1)
        for n, uvs in enumerate(uv_maps)
    }
    shown = mesh.shown_colours(avatar.materials)
    others = [colours[corners] for name, colours in mesh.colours.items() if every and name not in shown]
    if others or (mesh.colours and (material.vertex_colour, material.vertex_alpha) != (None, None)):
        layers |= {f"COLOR_{n}": each.clip(0, 1) for n, each in enumerate([mesh.tints(material, corners), *others])}
    return layers


def _normal_changes(mesh: Mesh) -> dict[str, tuple[Array, Array]]:
    """For each key: the corners whose normals it turns noticeably, ascending, and what it adds to them."""
    changes, fans = {}, mesh.normal_fans(_SAME_NORMAL) if mesh.shape_keys else mesh.corners
    for key in mesh.shape_keys:
        touched = np.isin(fans, fans[np.isin(mesh.corners, key.vertices).reshape(-1, 3).any(axis=1).repeat(3)])
        near = np.flatnonzero(touched.reshape(-1, 3).any(axis=1).repeat(3))
        part, moved = (
            Polygons(np.full(len(near) // 3, 3), mesh.corners[near]),
            mesh.positions + key.dense(len(mesh.positions)),
        )
        before, after = (part.smooth_normals(points, fans[near]) for points in (mesh.positions, moved))
        turned = touched[near] & (length(after - before) > _NOTICED_TURN) & before.any(axis=1) & after.any(axis=1)
        turns, normals = (
            rotations.to_matrix(rotations.between(before[turned], after[turned])),
            mesh.normals[near[turned]],
        )
        changes[key.name] = near[turned], np.einsum("cij,cj->ci", turns, normals) - normals
    return changes


class _Primitives:
    def __init__(self, builder: Builder, mesh: Mesh, joints: int) -> None:
        self._builder, self._mesh, self._joints = builder, mesh, joints
        self.normal_changes: dict[str, tuple[Array, Array]] = {}

    def faces(self, triangles: Mesh, corners: Array, layers: dict[str, Array]) -> Json:
        normals = triangles.normals[corners]
        parts = [triangles.corners[corners], normals.round(3), *(layer.round(6) for layer in layers.values())]
        indices, first = number_rows(np.column_stack(parts))
        entry = self._entry(triangles.corners[corners[first]], indices)
        for name, values in {"NORMAL": unit(normals), **layers}.items():
            entry["attributes"][name] = self._builder.accessor(values[first], VERTICES)
        changes = [_dense(*self.normal_changes[key], corners[first]) for key in self.normal_changes]
        if any(change.any() for change in changes):  # a reader may take the normal itself for a change that is left out
            for target, change in zip(entry["targets"], changes, strict=True):
                target["NORMAL"] = self._builder.accessor(change, VERTICES, sparse=True)
        return entry

    def loose(self, vertices: Array) -> Json:
        indices, first = number_by_first_use(vertices)
        return self._entry(vertices[first], indices)

    def _entry(self, vertices: Array, indices: Array) -> Json:
        builder, mesh = self._builder, self._mesh
        attributes = {"POSITION": builder.accessor(mesh.positions[vertices], VERTICES, bounded=True)}
        if self._joints:
            skin, sets = mesh.skin.take(vertices), max(1, -(-mesh.skin.most_influences // 4))
            bones, weights = (
                np.pad(part, ((0, 0), (0, 4 * sets)))[:, : 4 * sets] for part in (skin.bones, skin.weights)
            )
            weights = weights.astype(np.float32)
            bones = np.where(weights > 0, bones, 0)
            bones[weights[:, 0] == 0, 0] = self._joints - 1
            weights[:, 0] += 1 - weights.sum(axis=1)
            for n in range(sets):
                columns = slice(4 * n, 4 * n + 4)
                attributes[f"JOINTS_{n}"] = builder.accessor(bones[:, columns].astype("<u2"), VERTICES)
                attributes[f"WEIGHTS_{n}"] = builder.accessor(weights[:, columns], VERTICES)
        offsets = (_dense(key.vertices, key.offsets, vertices) for key in mesh.shape_keys)
        return stated(
            attributes=attributes,
            indices=builder.accessor(indices.astype("<u2" if len(vertices) < 65535 else "<u4"), INDICES),
            targets=[{"POSITION": builder.accessor(each, VERTICES, bounded=True, sparse=True)} for each in offsets],
        )


def _dense(rows: Array, values: Array, wanted: Array) -> Array:
    """The values for the wanted rows, or zero."""
    return np.vstack([values, np.zeros(3)])[find(rows, wanted)]
