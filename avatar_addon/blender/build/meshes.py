"""Fill a Blender mesh object from the model's."""

from itertools import pairwise
from typing import cast

import numpy as np
from bpy import types

from ...core.names import free_name
from ...geometry.arrays import Array
from ...model.mesh import Mesh
from .. import compat

_HIGHEST_SLIDER = 10.0
"""Blender's limit for a shape key's slider."""


def build_mesh(obj: types.Object, mesh: Mesh, materials: list[types.Material], bones: list[str]) -> None:
    """`obj` has a new, empty mesh. `materials` and `bones` are the avatar's, as Blender has them."""
    data = cast(types.Mesh, obj.data)
    _add_geometry(data, mesh)
    if mesh.slots != (-1,):  # one empty slot stands for none
        for slot in mesh.slots:
            data.materials.append(materials[slot] if slot >= 0 else None)
    _add_uv_maps(data, mesh)
    _add_colours(data, mesh)
    if len(mesh.corners):
        data.shade_smooth()
        data.normals_split_custom_set(mesh.normals.tolist())
    _add_weights(obj, mesh, bones)
    _add_shape_keys(obj, mesh)


def put(items: compat.Items, name: str, values: Array) -> None:
    """Set one property of a whole collection of N items from (N, ...) values."""
    dtype = np.int32 if values.dtype.kind == "i" else np.float32
    items.foreach_set(name, np.ascontiguousarray(values, dtype).ravel())


def _add_geometry(data: types.Mesh, mesh: Mesh) -> None:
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


def _add_uv_maps(data: types.Mesh, mesh: Mesh) -> None:
    for name, uvs in mesh.uv_maps.items():
        layer = data.uv_layers.new(name=name, do_init=False)
        if layer:  # None once the mesh has as many as Blender allows
            put(layer.uv, "vector", uvs)
    if data.uv_layers:
        data.uv_layers[0].active = True
        data.uv_layers[0].active_render = True


def _add_colours(data: types.Mesh, mesh: Mesh) -> None:
    for name, colours in mesh.colours.items():
        layer = cast(types.FloatColorAttribute, data.color_attributes.new(name, "FLOAT_COLOR", "CORNER"))
        put(layer.data, "color", colours)
    if mesh.colours:
        data.color_attributes.render_color_index = 0
        data.color_attributes.active_color_index = 0


def _add_weights(obj: types.Object, mesh: Mesh, names: list[str]) -> None:
    """One call for each bone and weight, which is several times faster than one for each vertex."""
    vertices, bones, weights = mesh.skin.entries()
    groups = {bone: obj.vertex_groups.new(name=names[bone]) for bone in np.unique(bones).tolist()}
    order = np.lexsort((weights, bones))
    is_new_bone = np.diff(bones[order], prepend=-1) != 0
    is_new_weight = np.diff(weights[order], prepend=-1) != 0
    run_starts = np.flatnonzero(is_new_bone | is_new_weight).tolist()
    vertex_list = vertices[order].tolist()
    bone_list = bones[order].tolist()
    weight_list = weights[order].tolist()
    for start, end in pairwise([*run_starts, len(order)]):
        groups[bone_list[start]].add(vertex_list[start:end], weight_list[start], "REPLACE")


def _add_shape_keys(obj: types.Object, mesh: Mesh) -> None:
    if mesh.shape_keys:
        obj.shape_key_add(name=free_name("Basis", [key.name for key in mesh.shape_keys]), from_mix=False)
    for key in mesh.shape_keys:
        block = obj.shape_key_add(name=key.name, from_mix=False)
        put(block.points, "co", mesh.positions + key.dense(len(mesh.positions)))
        block.slider_max = _HIGHEST_SLIDER  # each end is clamped by the other
        block.slider_min, block.slider_max = key.slider
        block.value = key.value
        block.mute = key.muted
