"""Let Blender's own geometry nodes turn curves, text, hair and instances into meshes, for as long as we read."""

from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy import types

from ...core.report import Report
from ...geometry.arrays import components, least_by, length
from ...model.mesh import Mesh, Skin
from ..rollback import Rollback
from .meshes import nearest_points
from .selection import AvatarObjects

_SOURCE_NAME = "avaport_stands_for"
_MODIFIER = "Avaport realize"
_MOST_VERTICES = 500_000
_HAIR_RADIUS = 0.005  # what renderers give a strand that states none


def with_stand_ins(objects: AvatarObjects, rollback: Rollback, report: Report) -> AvatarObjects:
    stand_ins = []
    for source in objects.others:
        data = rollback.temporary(bpy.data.meshes, bpy.data.meshes.new(source.name))
        stand_in = rollback.temporary(bpy.data.objects, bpy.data.objects.new(source.name, data))
        bpy.context.scene.collection.objects.link(stand_in)
        stand_in.parent, stand_in[_SOURCE_NAME] = source, source.name
        _add_modifier(stand_in, source, rollback)
        stand_ins.append(stand_in)
    makers = instance_makers(objects)
    for obj in makers:
        _add_modifier(obj, None, rollback)
    graph = bpy.context.evaluated_depsgraph_get()
    counts = {obj: len(obj.evaluated_get(graph).data.vertices) for obj in (*stand_ins, *makers)}
    for obj in (obj for obj, count in counts.items() if count > _MOST_VERTICES):
        obj.modifiers[-1].show_viewport = False
        report.warn(
            f'The curves or instances of "{name_of(obj)}" are left out, since they would be {counts[obj]:,} vertices, '
            f"and the limit is {_MOST_VERTICES:,}. Thin them out, or make hair cards of them."
        )
    solid = (obj for obj in stand_ins if obj.modifiers[-1].show_viewport and obj.evaluated_get(graph).data.polygons)
    return replace(objects, meshes=(*objects.meshes, *solid))


def instance_makers(objects: AvatarObjects) -> list[types.Object]:
    """The meshes whose geometry nodes give more than a mesh."""
    makers = [obj for obj in objects.meshes if any(m.type == "NODES" and m.show_viewport for m in obj.modifiers)]
    shown = bpy.context.evaluated_depsgraph_get().object_instances if makers else ()
    found = {instance.parent.original for instance in shown if instance.is_instance}
    return [obj for obj in makers if obj in found]


def name_of(obj: types.Object) -> str:
    return str(obj.get(_SOURCE_NAME, obj.name))


def _add_modifier(obj: types.Object, source: types.Object | None, rollback: Rollback) -> None:
    tree = rollback.temporary(bpy.data.node_groups, bpy.data.node_groups.new(_MODIFIER, "GeometryNodeTree"))
    for way in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")

    def add(kind: str, inputs: dict[Any, Any], **properties: Any) -> Any:
        node: Any = tree.nodes.new(kind if "Node" in kind else "GeometryNode" + kind)
        for name, value in properties.items():
            setattr(node, name, value)
        for key, value in inputs.items():
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, types.NodeSocket):
                    tree.links.new(each, node.inputs[key])
                else:
                    node.inputs[key].default_value = each
        return node.outputs

    whole = add("ObjectInfo", {"Object": source})["Geometry"] if source else add("NodeGroupInput", {})[0]
    parts = add("SeparateComponents", {0: add("RealizeInstances", {0: whole})[0]})
    kept = [part for part in parts if part.name != "Curve"]
    if not source or source.type not in {"CURVE", "SURFACE", "FONT"}:  # their own curves are wires, which never render
        stated = add("InputNamedAttribute", {"Name": "radius"})
        radius = add("Switch", {0: stated["Exists"], "False": _HAIR_RADIUS, "True": stated[0]}, input_type="FLOAT")[0]
        strands = add("SetCurveRadius", {0: parts["Curve"], "Radius": radius})[0]
        tubes = {0: strands, 1: add("CurvePrimitiveCircle", {"Resolution": 3})[0]}
        kept.append(add("CurveToMesh", tubes | ({"Scale": radius} if bpy.app.version >= (4, 5) else {}))[0])
    add("NodeGroupOutput", {0: add("JoinGeometry", {0: kept[::-1]})[0]})
    modifier: Any = obj.modifiers.new(_MODIFIER, "NODES")
    rollback.callback(obj.modifiers.remove, modifier)
    modifier.node_group = tree


def with_borrowed_weights(objects: AvatarObjects, meshes: list[Mesh]) -> list[Mesh]:
    """A strand or an instance that grows on skin moves as the skin does where the two are nearest."""
    result = list(meshes)
    for index, (obj, mesh) in enumerate(zip(objects.meshes, meshes, strict=True)):
        free = np.flatnonzero(mesh.skin.weights[:, 0] == 0)
        if not len(free) or _MODIFIER not in obj.modifiers:
            continue
        hosts = [obj] if not obj.get(_SOURCE_NAME) else [getattr(obj.parent.data, "surface", None)]
        host = next((meshes[objects.meshes.index(each)] for each in hosts if each in objects.meshes), None)
        if not host or not len(weighted := np.flatnonzero(host.skin.weights[:, 0] > 0)):
            continue
        nearest = weighted[nearest_points(host.positions[weighted], mesh.positions[free])]
        islands = components(len(mesh.positions), mesh.corners, mesh.corners[mesh.polygons.following])[free]
        roots = least_by(islands, length(host.positions[nearest] - mesh.positions[free]), len(mesh.positions))
        rows, bones, weights = host.skin.take(nearest[roots[islands]]).entries()
        entries = map(np.append, mesh.skin.entries(), (free[rows], bones, weights))
        result[index] = replace(mesh, skin=Skin.from_entries(len(mesh.positions), *entries))
    return result
