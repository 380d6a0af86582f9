"""Let Blender's own geometry nodes turn curves, text, hair and instances into meshes, for as long as we read."""

from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy import types

from ...core.report import Report
from ...geometry.arrays import Array, components, least_by, length
from ...model.mesh import Mesh, Skin
from .. import compat
from ..rollback import Rollback
from .meshes import nearest_points
from .particle_hair import HAIR_SIDES, grow_strands, hair_modifiers
from .selection import AvatarObjects

_SOURCE_NAME = "avaport_stands_for"
_MODIFIER = "Avaport realize"
_MOST_VERTICES = 500_000
_HAIR_RADIUS = 0.005
"""What renderers give a strand that states none, in the object's units."""
_WIRE_TYPES = {"CURVE", "SURFACE", "FONT"}
"""The curves of these objects never render; only the meshes that they make do."""


def with_stand_ins(objects: AvatarObjects, rollback: Rollback, report: Report) -> AvatarObjects:
    """With a mesh for each of `objects.others` that has faces, and for particle hair. Instances are made real."""
    stand_ins = []
    for source in objects.others:
        stand_ins.append(_add_stand_in(source, source.name, rollback))
        _add_modifier(stand_ins[-1], source, rollback)
    for emitter in objects.meshes:
        for hair in hair_modifiers(emitter):
            stand_ins.append(_add_stand_in(emitter, f"{emitter.name} {hair.particle_system.name}", rollback))
            if unshown := grow_strands(stand_ins[-1], hair.particle_system, _MODIFIER):
                _delete_first_vertices(stand_ins[-1], unshown, rollback)
    makers = instance_makers(objects)
    for obj in makers:
        _add_modifier(obj, None, rollback)
    graph = bpy.context.evaluated_depsgraph_get()
    counts = {obj: len(obj.evaluated_get(graph).data.vertices) for obj in (*stand_ins, *makers)}
    for obj, count in counts.items():
        if count > _MOST_VERTICES:
            obj.modifiers[_MODIFIER].show_viewport = False
            report.warn(
                f'The curves or instances of "{name_of(obj)}" are left out, since they would be {count:,} vertices, '
                f"and the limit is {_MOST_VERTICES:,}. Thin them out, or make hair cards of them."
            )
    solid = [obj for obj in stand_ins if counts[obj] <= _MOST_VERTICES and obj.evaluated_get(graph).data.polygons]
    return replace(objects, meshes=(*objects.meshes, *solid))


def _add_stand_in(source: types.Object, name: str, rollback: Rollback) -> types.Object:
    """An empty mesh that hangs from `source`."""
    data = rollback.temporary(bpy.data.meshes, bpy.data.meshes.new(source.name))
    stand_in = rollback.temporary(bpy.data.objects, bpy.data.objects.new(source.name, data))
    bpy.context.scene.collection.objects.link(stand_in)
    stand_in.parent = source
    stand_in[_SOURCE_NAME] = name
    return stand_in


def instance_makers(objects: AvatarObjects) -> list[types.Object]:
    """The meshes whose geometry nodes give more than a mesh."""
    with_nodes = [obj for obj in objects.meshes if _has_geometry_nodes(obj)]
    if not with_nodes:
        return []
    shown = bpy.context.evaluated_depsgraph_get().object_instances
    makers = {instance.parent.original for instance in shown if instance.is_instance}
    return [obj for obj in with_nodes if obj in makers]


def _has_geometry_nodes(obj: types.Object) -> bool:
    return any(modifier.type == "NODES" and modifier.show_viewport for modifier in obj.modifiers)


def name_of(obj: types.Object) -> str:
    """A stand-in goes by its source's name."""
    return str(obj.get(_SOURCE_NAME, obj.name))


def is_particle_hair(obj: types.Object) -> bool:
    return _MODIFIER in obj.modifiers and obj.modifiers[_MODIFIER].type == "PARTICLE_INSTANCE"


def _add_modifier(obj: types.Object, source: types.Object | None, rollback: Rollback) -> None:
    """One that makes a mesh of the geometry of `source`, or else of the object's own."""
    tree = _add_nodes_modifier(obj, _MODIFIER, rollback)
    if source:
        whole = _add_node(tree, "GeometryNodeObjectInfo", {"Object": source})["Geometry"]
    else:
        whole = _add_node(tree, "NodeGroupInput", {})[0]
    realised = _add_node(tree, "GeometryNodeRealizeInstances", {0: whole})[0]
    parts = _add_node(tree, "GeometryNodeSeparateComponents", {0: realised})
    kept = [part for part in parts if part.name != "Curve"]
    if not source or source.type not in _WIRE_TYPES:
        kept.append(_add_tubes(tree, parts["Curve"]))
    joined = _add_node(tree, "GeometryNodeJoinGeometry", {0: kept[::-1]})[0]
    _add_node(tree, "NodeGroupOutput", {0: joined})


def _delete_first_vertices(obj: types.Object, count: int, rollback: Rollback) -> None:
    tree = _add_nodes_modifier(obj, "Avaport delete", rollback)
    whole = _add_node(tree, "NodeGroupInput", {})[0]
    index = _add_node(tree, "GeometryNodeInputIndex", {})[0]
    is_early = _add_node(tree, "ShaderNodeMath", {0: index, 1: count}, operation="LESS_THAN")[0]
    kept = _add_node(tree, "GeometryNodeDeleteGeometry", {0: whole, "Selection": is_early})[0]
    _add_node(tree, "NodeGroupOutput", {0: kept})


def _add_nodes_modifier(obj: types.Object, name: str, rollback: Rollback) -> types.NodeTree:
    """Returns its empty tree, which takes and gives geometry."""
    tree = rollback.temporary(bpy.data.node_groups, bpy.data.node_groups.new(name, "GeometryNodeTree"))
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    modifier: Any = obj.modifiers.new(name, "NODES")
    rollback.callback(obj.modifiers.remove, modifier)
    modifier.node_group = tree
    return tree


def _add_tubes(tree: types.NodeTree, curves: types.NodeSocket) -> types.NodeSocket:
    """Add the nodes that give each curve its thickness, and return their mesh."""
    stated = _add_node(tree, "GeometryNodeInputNamedAttribute", {"Name": "radius"})
    choices = {0: stated["Exists"], "False": _HAIR_RADIUS, "True": stated[0]}
    radius = _add_node(tree, "GeometryNodeSwitch", choices, input_type="FLOAT")[0]
    strands = _add_node(tree, "GeometryNodeSetCurveRadius", {0: curves, "Radius": radius})[0]
    profile = _add_node(tree, "GeometryNodeCurvePrimitiveCircle", {"Resolution": HAIR_SIDES})[0]
    inputs: dict[int | str, Any] = {0: strands, 1: profile}
    if compat.CURVE_TO_MESH_TAKES_SCALE:
        inputs["Scale"] = radius
    return _add_node(tree, "GeometryNodeCurveToMesh", inputs)[0]


def _add_node(tree: types.NodeTree, kind: str, inputs: dict[Any, Any], **properties: Any) -> Any:
    """Returns its outputs. An input, by its index or name, gets a value, a socket, or a list of sockets."""
    node: Any = tree.nodes.new(kind)
    for name, value in properties.items():
        setattr(node, name, value)
    for key, value in inputs.items():
        if isinstance(value, list):
            for socket in value:
                tree.links.new(socket, node.inputs[key])
        elif isinstance(value, types.NodeSocket):
            tree.links.new(value, node.inputs[key])
        else:
            node.inputs[key].default_value = value
    return node.outputs


def with_borrowed_weights(objects: AvatarObjects, meshes: list[Mesh]) -> list[Mesh]:
    """A strand or an instance that grows on skin moves as the skin does where the two are nearest."""
    result = list(meshes)
    for index, (obj, mesh) in enumerate(zip(objects.meshes, meshes, strict=True)):
        unweighted = np.flatnonzero(mesh.skin.weights[:, 0] == 0)
        if not len(unweighted) or _MODIFIER not in obj.modifiers:
            continue
        surface = _surface_under(obj)
        if surface in objects.meshes:
            result[index] = _with_weights_from(meshes[objects.meshes.index(surface)], mesh, unweighted)
    return result


def _surface_under(obj: types.Object) -> types.Object | None:
    """The object on which the strands or instances of this one grow."""
    if not obj.get(_SOURCE_NAME):
        return obj
    if is_particle_hair(obj):
        return obj.parent
    return getattr(obj.parent.data, "surface", None)


def _with_weights_from(source: Mesh, mesh: Mesh, vertices: Array) -> Mesh:
    """Each island among the mesh's (N,) vertices gets the weights of the source's vertex that is nearest to it."""
    weighted = np.flatnonzero(source.skin.weights[:, 0] > 0)
    if not len(weighted):
        return mesh
    vertex_count = len(mesh.positions)
    points = mesh.positions[vertices]
    nearest = weighted[nearest_points(source.positions[weighted], points)]
    distances = length(source.positions[nearest] - points)
    islands = components(vertex_count, mesh.corners, mesh.corners[mesh.polygons.following])[vertices]
    roots = least_by(islands, distances, vertex_count)
    rows, bones, weights = source.skin.take(nearest[roots[islands]]).entries()
    own_vertices, own_bones, own_weights = mesh.skin.entries()
    skin = Skin.from_entries(
        vertex_count,
        np.append(own_vertices, vertices[rows]),
        np.append(own_bones, bones),
        np.append(own_weights, weights),
    )
    return replace(mesh, skin=skin)
