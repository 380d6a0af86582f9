"""Read one mesh as its modifiers leave it, in world space, with its weights and shape keys."""

from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, cast

import bmesh
import numpy as np
from bpy import types
from mathutils.kdtree import KDTree

from ...core import limits
from ...core.errors import AvaportError
from ...core.report import Report, listed
from ...core.steps import Status, Steps
from ...geometry.arrays import Array, length, unit
from ...model.mesh import Mesh, ShapeKey, Skin
from ..rollback import Rollback
from .bones import RigReading
from .evaluator import Evaluator, floats, integers, mesh_data, positions
from .selection import armature_modifiers
from .takes import SIMULATIONS

HEAT_MAP = "Avaport error"
_LEAST_TOTAL_WEIGHT = 1e-4
"""Below this, Blender's Armature modifier leaves a vertex alone."""
_SHORTEST_NORMAL = 0.5
"""After normalising, a normal's length is 1 or, if it had no direction, 0."""


class _GroupWeights(NamedTuple):
    """(N,) each, with an entry for every membership of a vertex in a vertex group."""

    vertices: Array
    groups: Array
    weights: Array

    def of_group(self, group: int, vertex_count: int) -> Array:
        """(V,) the weights in one group, and 0 outside it."""
        is_member = self.groups == group
        return np.bincount(self.vertices[is_member], self.weights[is_member], vertex_count).astype(float)


class _KeySettings(NamedTuple):
    value: float
    slider: tuple[float, float]
    muted: bool


class _RestShape(NamedTuple):
    """A mesh after its modifiers, with no shape key applied."""

    positions: Array
    """(V, 3) in the object's space."""
    weights: _GroupWeights
    fields: dict[str, Any]
    """Those of `Mesh` that describe its faces and materials."""


def reshaping_modifiers(obj: types.Object) -> list[types.Modifier]:
    shown = [modifier for modifier in obj.modifiers if modifier.show_viewport]
    return [modifier for modifier in shown if modifier.type not in {"ARMATURE", "COLLISION", "PARTICLE_SYSTEM"}]


def skinning_rigs(obj: types.Object) -> list[types.Object]:
    rigs = [skin.object for skin in armature_modifiers(obj) if skin.show_viewport and skin.use_vertex_groups]
    if obj.parent_type == "ARMATURE":
        rigs.append(obj.parent)
    return rigs


def read_mesh(
    evaluator: Evaluator,
    obj: types.Object,
    rig: RigReading,
    materials: list[types.Material],
    protect: str | None,
    report: Report,
) -> Steps[Mesh]:
    """The evaluator must be at rest. Materials that are new are appended to `materials`."""
    limits.VERTICES.check(len(obj.data.vertices), f'The mesh "{obj.name}"')
    key = obj.data.shape_keys
    blocks = list(key.key_blocks)[1:] if key and key.use_relative else []
    settings = [_key_settings(evaluator, key, index) for index in range(1, len(blocks) + 1)]
    world = evaluator.placement(obj)
    with Rollback() as rollback:
        evaluator.mute_key_drivers(rollback)
        for block in blocks:
            rollback.set(block, "mute", True)
        for modifier in obj.modifiers:
            if modifier.type in SIMULATIONS:
                rollback.set(modifier, "show_viewport", False)
        evaluator.layer.update()
        rest = _read_rest_shape(evaluator, obj, world, materials)
        keys = yield from _read_shape_keys(evaluator, obj, blocks, rest, world, report)
    evaluator.layer.update()

    vertex_count = len(rest.positions)
    protected = obj.vertex_groups.get(protect or "")
    mesh = Mesh(
        name=obj.name,
        positions=rest.positions @ world[:3, :3].T + world[:3, 3],
        skin=_skin(obj, vertex_count, rest.weights, rig),
        shape_keys=tuple(
            replace(shape, value=value, slider=slider, muted=muted)
            for shape, (value, slider, muted) in zip(keys, settings, strict=True)
        ),
        protection=rest.weights.of_group(protected.index, vertex_count) if protected else None,
        **rest.fields,
    )
    _check_finite(mesh)
    if np.linalg.det(world[:3, :3]) < 0:  # a mirrored object's faces would be inside out
        return mesh.with_corners(mesh.polygons.backwards, mesh.sizes, np.arange(len(mesh.sizes)))
    return mesh


def _key_settings(evaluator: Evaluator, key: types.Key, index: int) -> _KeySettings:
    block = key.key_blocks[index]
    driven_value = evaluator.evaluated(key).key_blocks[index].value
    return _KeySettings(driven_value, (block.slider_min, block.slider_max), block.mute)


def _read_rest_shape(
    evaluator: Evaluator, obj: types.Object, world: Array, materials: list[types.Material]
) -> _RestShape:
    """`world` is the object's (4, 4) placement."""
    evaluated = evaluator.evaluated(obj)
    data = evaluated.to_mesh(preserve_all_data_layers=True, depsgraph=evaluator.layer.depsgraph)
    try:
        limits.VERTICES.check(len(data.vertices), f'The mesh "{obj.name}" with its modifiers')
        local = positions(data)
        weights = _group_weights(data)
        fields = _surface(data, world) | _read_slots(evaluated, data, materials)
        return _RestShape(local, weights, fields)
    finally:
        evaluated.to_mesh_clear()


def _read_shape_keys(
    evaluator: Evaluator,
    obj: types.Object,
    blocks: list[types.ShapeKey],
    rest: _RestShape,
    world: Array,
    report: Report,
) -> Steps[list[ShapeKey]]:
    """The blocks must be muted. Under modifiers each key has to be evaluated; otherwise its stored offsets serve."""
    keys = []
    refitted = []
    for index, block in enumerate(blocks):
        if not reshaping_modifiers(obj):
            keys.append(_shape_key(block.name, _stored_offsets(obj, block, rest.weights), world))
            continue
        yield Status(f"Reading the shape keys of {obj.name}", index / len(blocks))
        moved = _evaluate_key(evaluator, obj, block)
        if len(moved) != len(rest.positions):
            refitted.append(block.name)
            moved = _follow_nearest(obj, block, rest.positions, moved)
        keys.append(_shape_key(block.name, moved - rest.positions, world))
    if refitted:
        report.warn(
            f'The modifiers of "{obj.name}" make other vertices with the shape keys {listed(refitted)}, so those '
            f"keys were refitted to the rest shape. Run verify for their error, or apply the modifiers."
        )
    return keys


def _surface(data: types.Mesh, world: Array) -> dict[str, Any]:
    """The fields of `Mesh` for its faces and their corners. `world` is the object's (4, 4) placement."""
    corners = integers(data.loops, "vertex_index")
    normals = _world_normals(data, world)
    loose_edges = _loose_edges(data)
    colours = _colours(data, corners)
    return {
        "sizes": integers(data.polygons, "loop_total"),
        "corners": corners,
        "normals": normals,
        "uv_maps": _uv_maps(data),
        "colours": colours,
        "loose_edges": loose_edges,
    }


def _world_normals(data: types.Mesh, world: Array) -> Array:
    """(C, 3) unit normals under a (4, 4) placement. One that has no direction points up."""
    local = floats(data.corner_normals, "vector", 3) if len(data.loops) else np.zeros((0, 3))
    normals = np.nan_to_num(unit(local @ np.linalg.pinv(world[:3, :3])))
    normals[length(normals) < _SHORTEST_NORMAL] = (0, 0, 1)
    return normals


def _loose_edges(data: types.Mesh) -> Array:
    """(E, 2) the vertices of the edges that are in no face."""
    edges = integers(data.edges, "vertices", 2)
    is_loose = np.ones(len(edges), bool)
    is_loose[integers(data.loops, "edge_index")] = False
    return edges[is_loose]


def _uv_maps(data: types.Mesh) -> dict[str, Array]:
    """(C, 2) by name, with the one that renders first."""
    layers = sorted(data.uv_layers, key=lambda layer: not layer.active_render)
    return {layer.name: np.nan_to_num(floats(layer.uv, "vector", 2), posinf=0, neginf=0) for layer in layers}


def _colours(data: types.Mesh, corners: Array) -> dict[str, Array]:
    """(C, 4) linear RGBA by name, with the one that renders first. `corners` are their (C,) vertices."""
    default = data.color_attributes.default_color_name
    colours = {}
    for layer in sorted(data.color_attributes, key=lambda layer: layer.name != default):
        if layer.name != HEAT_MAP:
            values = np.nan_to_num(floats(cast(types.FloatColorAttribute, layer).data, "color", 4))
            colours[layer.name] = values[corners] if layer.domain == "POINT" else values
    return colours


def _read_slots(evaluated: types.Object, data: types.Mesh, materials: list[types.Material]) -> dict[str, Any]:
    """The fields of `Mesh` for its materials. Those that are new are appended to `materials`."""
    slots = []
    for slot in evaluated.material_slots:
        material = slot.material and slot.material.original
        if material and material not in materials:
            materials.append(material)
        slots.append(materials.index(material) if material else -1)
    slots = slots or [-1]
    face_slots = integers(data.polygons, "material_index").clip(0, len(slots) - 1)
    return {"slots": tuple(slots), "face_slots": face_slots}


def _group_weights(data: types.Mesh) -> _GroupWeights:
    """BMesh's deform layer is the fastest way to them."""
    editable = bmesh.new()
    try:
        editable.from_mesh(data, face_normals=False, vertex_normals=False)
        layer = editable.verts.layers.deform.active
        entries: list[Any] = [vertex[layer] for vertex in editable.verts] if layer else []
        groups_by_vertex = [entry.keys() for entry in entries]
        weights = np.fromiter(chain.from_iterable(entry.values() for entry in entries), np.float64)
    finally:
        editable.free()
    counts = np.array([len(groups) for groups in groups_by_vertex], np.int64)
    vertices = np.repeat(np.arange(len(counts)), counts)
    groups = np.fromiter(chain.from_iterable(groups_by_vertex), np.int64)
    return _GroupWeights(vertices, groups, weights)


def _skin(obj: types.Object, vertex_count: int, entries: _GroupWeights, rig: RigReading) -> Skin:
    rigs = skinning_rigs(obj)
    deforming = {}
    for index, (owner, name) in enumerate(rig.sources):
        if owner in rigs and owner.data.bones[name].use_deform:
            deforming[name] = index
    # The last entry answers for any group that the object does not list.
    bone_of_group = np.array([*(deforming.get(group.name, -1) for group in obj.vertex_groups), -1])
    bones = bone_of_group[np.minimum(entries.groups, len(bone_of_group) - 1)]
    weights = np.where(bones >= 0, entries.weights, 0)
    totals = np.bincount(entries.vertices, weights, vertex_count)
    weights = np.where(totals[entries.vertices] > _LEAST_TOTAL_WEIGHT, weights, 0)
    return Skin.from_entries(vertex_count, entries.vertices, bones, weights)


def _stored_offsets(obj: types.Object, block: types.ShapeKey, weights: _GroupWeights) -> Array:
    """(V, 3) how far a key at 1 moves the vertices before any modifier, in the object's space."""
    offsets = floats(block.points, "co", 3) - floats(block.relative_key.points, "co", 3)
    mask = obj.vertex_groups.get(block.vertex_group)
    if not mask:
        return offsets
    return offsets * weights.of_group(mask.index, len(offsets))[:, None]


def _evaluate_key(evaluator: Evaluator, obj: types.Object, block: types.ShapeKey) -> Array:
    """(V, 3) the vertices after the modifiers with this key at 1, in the object's space."""
    with Rollback() as rollback:
        rollback.callback(setattr, block, "value", block.value)
        rollback.set(block, "slider_min", min(block.slider_min, 0.0))
        rollback.set(block, "slider_max", max(block.slider_max, 1.0))
        rollback.set(block, "mute", False)
        block.value = 1.0
        evaluator.layer.update()
        return positions(mesh_data(evaluator.evaluated(obj)))


def _follow_nearest(obj: types.Object, block: types.ShapeKey, rest: Array, moved: Array) -> Array:
    """(V, 3) where the rest vertices go when a key changes how many there are, as a Mirror's or Weld's merging can.

    Each follows the nearest stored vertex, mirrored as the modifiers mirror it, and then settles on the nearest of
    `moved`. `rest` is (V, 3) and `moved` is (W, 3); all are in the object's space.
    """
    stored = positions(mesh_data(obj))
    offsets = _stored_offsets(obj, block, _group_weights(mesh_data(obj)))
    mirrors = [modifier for modifier in reshaping_modifiers(obj) if isinstance(modifier, types.MirrorModifier)]
    for mirror in mirrors:
        for axis in np.flatnonzero(list(mirror.use_axis)):
            flip = np.where(np.arange(3) == axis, -1, 1)
            stored = np.vstack([stored, stored * flip])
            offsets = np.vstack([offsets, offsets * flip])
    guess = rest + offsets[nearest_points(stored, rest)]
    return moved[nearest_points(moved, guess)] if len(moved) else guess


def nearest_points(points: Array, queries: Array) -> Array:
    """(Q,) the index of the nearest of the (P, 3) points, for each of the (Q, 3) queries."""
    tree = KDTree(len(points))
    for index, point in enumerate(points.tolist()):
        tree.insert(point, index)
    tree.balance()
    return np.array([tree.find(query)[1] for query in queries.tolist()], np.int64)


def _shape_key(name: str, offsets: Array, world: Array) -> ShapeKey:
    """In world space, from (V, 3) offsets in the object's space and its (4, 4) placement."""
    moved = np.flatnonzero(offsets.any(axis=1))
    return ShapeKey(name, moved, offsets[moved] @ world[:3, :3].T)


def _check_finite(mesh: Mesh) -> None:
    if not (np.isfinite(mesh.positions).all() and all(np.isfinite(key.offsets).all() for key in mesh.shape_keys)):
        raise AvaportError(f'The mesh "{mesh.name}" has vertices whose position is not a number; delete or move them.')
