"""Fill a Blender mesh object from the model's."""

import numpy as np
from bpy import types

from ...core.names import free_name
from ...geometry.arrays import Array
from ...model.mesh import Mesh
from .. import compat


def build_mesh(obj: types.Object, mesh: Mesh, materials: list[types.Material], bones: list[str]) -> None:
    """`obj` has a new, empty mesh. `materials` and `bones` are the avatar's, as Blender has them."""
    data = obj.data
    data.vertices.add(len(mesh.positions))
    data.edges.add(len(mesh.loose_edges))
    data.loops.add(len(mesh.corners))
    data.polygons.add(len(mesh.sizes))
    put(data.vertices, "co", mesh.positions)
    put(data.edges, "vertices", mesh.loose_edges)
    put(data.loops, "vertex_index", mesh.corners)
    put(data.polygons, "loop_start", mesh.polygons.starts)
    put(data.polygons, "material_index", mesh.face_slots)
    data.update(calc_edges=True)
    for slot in mesh.slots if mesh.slots != (-1,) else ():
        data.materials.append(materials[slot] if slot >= 0 else None)
    for name, uvs in mesh.uv_maps.items():
        if layer := data.uv_layers.new(name=name, do_init=False):
            put(layer.uv, "vector", uvs)
    if data.uv_layers:
        data.uv_layers[0].active = data.uv_layers[0].active_render = True
    for name, colours in mesh.colours.items():
        put(data.color_attributes.new(name, "FLOAT_COLOR", "CORNER").data, "color", colours)
    if mesh.colours:
        data.color_attributes.render_color_index = data.color_attributes.active_color_index = 0
    if len(mesh.corners):
        data.shade_smooth()
        data.normals_split_custom_set(mesh.normals.tolist())
    _add_weights(obj, mesh, bones)
    _add_shape_keys(obj, mesh)


def put(items: compat.Items, name: str, values: Array) -> None:
    """Set one property of a whole collection."""
    items.foreach_set(name, np.ascontiguousarray(values, np.int32 if values.dtype.kind == "i" else np.float32).ravel())


def _add_weights(obj: types.Object, mesh: Mesh, names: list[str]) -> None:
    """One call for each bone and weight, which is several times faster than one for each vertex."""
    vertices, bones, weights = mesh.skin.entries()
    order = np.lexsort((weights, bones))
    groups = {bone: obj.vertex_groups.new(name=names[bone]) for bone in np.unique(bones).tolist()}
    starts = np.flatnonzero(np.diff(bones[order], prepend=-1) | (np.diff(weights[order], prepend=-1) != 0)).tolist()
    vertex_list, bone_list, weight_list = (column[order].tolist() for column in (vertices, bones, weights))
    for start, end in zip(starts, [*starts[1:], len(order)], strict=False):
        groups[bone_list[start]].add(vertex_list[start:end], weight_list[start], "REPLACE")


def _add_shape_keys(obj: types.Object, mesh: Mesh) -> None:
    if mesh.shape_keys:
        obj.shape_key_add(name=free_name("Basis", [key.name for key in mesh.shape_keys]), from_mix=False)
    for key in mesh.shape_keys:
        block = obj.shape_key_add(name=key.name, from_mix=False)
        put(block.points, "co", mesh.positions + key.dense(len(mesh.positions)))
        block.slider_max = 10.0  # each end is clamped by the other
        block.slider_min, block.slider_max = key.slider
        block.value, block.mute = key.value, key.muted
