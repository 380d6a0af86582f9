"""Read one mesh as its modifiers leave it, in world space, with its weights and shape keys."""

from itertools import chain
from typing import Any, cast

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
from .takes import SIMULATIONS

HEAT_MAP = "Avaport error"
_LEAST_TOTAL_WEIGHT = 1e-4  # below this, Blender's Armature modifier leaves a vertex alone


def reshaping_modifiers(obj: types.Object) -> list[types.Modifier]:
    return [m for m in obj.modifiers if m.show_viewport and m.type not in {"ARMATURE", "COLLISION"}]


def skinning_rigs(obj: types.Object) -> list[types.Object]:
    rigs = [
        m.object
        for m in obj.modifiers
        if isinstance(m, types.ArmatureModifier) and m.show_viewport and m.use_vertex_groups
    ]
    return [*rigs, obj.parent] if obj.parent_type == "ARMATURE" else rigs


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
    settings = [(evaluator.evaluated(key).key_blocks[i + 1].value, b.mute) for i, b in enumerate(blocks)]
    sliders = [(block.slider_min, block.slider_max) for block in blocks]
    world = evaluator.placement(obj)
    with Rollback() as rollback:
        evaluator.free_keys(rollback)
        for block in blocks:
            rollback.set(block, "mute", True)
        for modifier in (m for m in obj.modifiers if m.type in SIMULATIONS):
            rollback.set(modifier, "show_viewport", False)
        evaluator.layer.update()
        evaluated = evaluator.evaluated(obj)
        data = evaluated.to_mesh(preserve_all_data_layers=True, depsgraph=evaluator.layer.depsgraph)
        try:
            limits.VERTICES.check(len(data.vertices), f'The mesh "{obj.name}" with its modifiers')
            local, groups = positions(data), _group_weights(data)
            parts = _surface(data, world) | _slots(evaluated, data, materials)
        finally:
            evaluated.to_mesh_clear()
        offsets, refitted = [], []
        for index, block in enumerate(blocks):
            if reshaping_modifiers(obj):
                yield Status(f"Reading the shape keys of {obj.name}", index / len(blocks))
                moved = _evaluate_key(evaluator, obj, block)
                if len(moved) != len(local):
                    refitted.append(block.name)
                    moved = _follow_nearest(obj, block, local, moved)
                offsets.append(_sparse(moved - local, world))
            else:
                offsets.append(_sparse(_stored_offsets(obj, block, groups), world))
    evaluator.layer.update()
    if refitted:
        report.warn(
            f'The modifiers of "{obj.name}" make other vertices with the shape keys {listed(refitted)}, so those '
            f"keys were refitted to the rest shape. Run verify for their error, or apply the modifiers."
        )
    keys = zip(blocks, offsets, settings, sliders, strict=True)
    painted = obj.vertex_groups.get(protect or "")
    mesh = Mesh(
        name=obj.name,
        positions=local @ world[:3, :3].T + world[:3, 3],
        skin=_skin(obj, len(local), groups, rig),
        shape_keys=tuple(ShapeKey(b.name, *moves, value, slider, muted) for b, moves, (value, muted), slider in keys),
        protection=_one_group(groups, painted.index, len(local)) if painted else None,
        **parts,
    )
    _check_finite(mesh)
    if np.linalg.det(world[:3, :3]) < 0:
        return mesh.with_corners(mesh.polygons.backwards, mesh.sizes, np.arange(len(mesh.sizes)))
    return mesh


def _surface(data: types.Mesh, world: Array) -> dict[str, Any]:
    corners = integers(data.loops, "vertex_index")
    normals = floats(data.corner_normals, "vector", 3) if len(corners) else np.zeros((0, 3))
    normals = np.nan_to_num(unit(normals @ np.linalg.pinv(world[:3, :3])))
    normals[length(normals) < 0.5] = (0, 0, 1)
    edges = integers(data.edges, "vertices", 2)
    loose = np.ones(len(edges), bool)
    loose[integers(data.loops, "edge_index")] = False
    uv_layers = sorted(data.uv_layers, key=lambda layer: not layer.active_render)
    default = data.color_attributes.default_color_name
    colours = {}
    for layer in sorted(data.color_attributes, key=lambda layer: layer.name != default):
        values = np.nan_to_num(floats(cast(types.FloatColorAttribute, layer).data, "color", 4))
        if layer.name != HEAT_MAP:
            colours[layer.name] = values[corners] if layer.domain == "POINT" else values
    return {
        "sizes": integers(data.polygons, "loop_total"),
        "corners": corners,
        "normals": normals,
        "uv_maps": {
            layer.name: np.nan_to_num(floats(layer.uv, "vector", 2), posinf=0, neginf=0) for layer in uv_layers
        },
        "colours": colours,
        "loose_edges": edges[loose],
    }


def _slots(evaluated: types.Object, data: types.Mesh, materials: list[types.Material]) -> dict[str, Any]:
    slots = []
    for slot in evaluated.material_slots:
        material = slot.material and slot.material.original
        if material and material not in materials:
            materials.append(material)
        slots.append(materials.index(material) if material else -1)
    slots = slots or [-1]
    return {"slots": tuple(slots), "face_slots": integers(data.polygons, "material_index").clip(0, len(slots) - 1)}


def _group_weights(data: types.Mesh) -> tuple[Array, Array, Array]:
    """(vertex, group, weight) triples. BMesh's deform layer is the fastest way to them."""
    editable = bmesh.new()
    try:
        editable.from_mesh(data, face_normals=False, vertex_normals=False)
        layer = editable.verts.layers.deform.active
        entries: list[Any] = [vertex[layer] for vertex in editable.verts] if layer else []
        groups = [entry.keys() for entry in entries]
        weights = np.fromiter(chain.from_iterable(entry.values() for entry in entries), np.float64)
    finally:
        editable.free()
    vertices = np.repeat(np.arange(len(groups)), np.array([len(entry) for entry in groups], np.int64))
    return vertices, np.fromiter(chain.from_iterable(groups), np.int64), weights


def _one_group(groups: tuple[Array, Array, Array], index: int, count: int) -> Array:
    vertices, indices, weights = groups
    return np.bincount(vertices[indices == index], weights[indices == index], count).astype(float)


def _skin(obj: types.Object, count: int, groups: tuple[Array, Array, Array], rig: RigReading) -> Skin:
    rigs = skinning_rigs(obj)
    deforming = {n: i for i, (owner, n) in enumerate(rig.sources) if owner in rigs and owner.data.bones[n].use_deform}
    bone_of_group = np.array([*(deforming.get(group.name, -1) for group in obj.vertex_groups), -1])
    vertices, indices, weights = groups
    bones = bone_of_group[np.minimum(indices, len(bone_of_group) - 1)]
    weights = np.where(bones >= 0, weights, 0)
    weights = np.where(np.bincount(vertices, weights, count)[vertices] > _LEAST_TOTAL_WEIGHT, weights, 0)
    return Skin.from_entries(count, vertices, bones, weights)


def _stored_offsets(obj: types.Object, block: types.ShapeKey, groups: tuple[Array, Array, Array]) -> Array:
    offsets = floats(block.points, "co", 3) - floats(block.relative_key.points, "co", 3)
    mask = obj.vertex_groups.get(block.vertex_group)
    return offsets * _one_group(groups, mask.index, len(offsets))[:, None] if mask else offsets


def _evaluate_key(evaluator: Evaluator, obj: types.Object, block: types.ShapeKey) -> Array:
    with Rollback() as rollback:
        rollback.callback(setattr, block, "value", block.value)
        rollback.set(block, "slider_min", min(block.slider_min, 0.0))
        rollback.set(block, "slider_max", max(block.slider_max, 1.0))
        rollback.set(block, "mute", False)
        block.value = 1.0
        evaluator.layer.update()
        return positions(mesh_data(evaluator.evaluated(obj)))


def _follow_nearest(obj: types.Object, block: types.ShapeKey, rest: Array, moved: Array) -> Array:
    """Where the rest vertices go when a key changes how many there are, as a Mirror's or Weld's merging can.

    Each follows the nearest stored vertex, mirrored as the modifiers mirror it, and then settles on the result.
    """
    stored = positions(mesh_data(obj))
    offsets = _stored_offsets(obj, block, _group_weights(mesh_data(obj)))
    for modifier in (m for m in reshaping_modifiers(obj) if isinstance(m, types.MirrorModifier)):
        for axis in np.flatnonzero(list(modifier.use_axis)):
            flip = np.where(np.arange(3) == axis, -1, 1)
            stored, offsets = np.vstack([stored, stored * flip]), np.vstack([offsets, offsets * flip])
    guess = rest + offsets[nearest_points(stored, rest)]
    return moved[nearest_points(moved, guess)] if len(moved) else guess


def nearest_points(points: Array, queries: Array) -> Array:
    tree = KDTree(len(points))
    for index, point in enumerate(points.tolist()):
        tree.insert(point, index)
    tree.balance()
    return np.array([tree.find(query)[1] for query in queries.tolist()], np.int64)


def _sparse(offsets: Array, world: Array) -> tuple[Array, Array]:
    moved = np.flatnonzero(offsets.any(axis=1))
    return moved, offsets[moved] @ world[:3, :3].T


def _check_finite(mesh: Mesh) -> None:
    if not (np.isfinite(mesh.positions).all() and all(np.isfinite(key.offsets).all() for key in mesh.shape_keys)):
        raise AvaportError(f'The mesh "{mesh.name}" has vertices whose position is not a number; delete or move them.')
