"""Small Blender scenes, built with bpy alone, and a way to prove that they stay as they are."""

import bpy
import numpy as np

from avatar_addon import api
from avatar_addon.blender import compat
from avatar_addon.formats.mp4 import avatar_file

BONES = {"Root": (0, 0.6, None), "Middle": (0.6, 1.2, "Root"), "Tip": (1.2, 1.75, "Middle")}


def link(name, data):
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def armature(name="Rig", bones=BONES):
    """Each bone is (head, tail, parent); a number stands for that height."""
    rig = link(name, bpy.data.armatures.new(name))
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for bone_name, (head, tail, parent) in bones.items():
        bone = rig.data.edit_bones.new(bone_name)
        bone.head, bone.tail = (end if isinstance(end, tuple) else (0, 0, end) for end in (head, tail))
        bone.parent = parent and rig.data.edit_bones[parent]
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def mesh(name, points, faces, edges=()):
    data = bpy.data.meshes.new(name)
    data.from_pydata([tuple(point) for point in points], list(edges), list(faces))
    return link(name, data)


def pipe(name="Body", x=0.0, radius=0.12, rings=10, sides=8):
    turns = np.arange(sides) * 2 * np.pi / sides
    points = [(x + radius * np.cos(t), radius * np.sin(t), z) for z in np.linspace(0, 1.75, rings) for t in turns]
    spots = [(ring * sides, side, (side + 1) % sides) for ring in range(rings - 1) for side in range(sides)]
    obj = mesh(name, points, [(row + a, row + b, row + sides + b, row + sides + a) for row, a, b in spots])
    uvs = obj.data.uv_layers.new(name="UVMap")
    for loop in obj.data.loops:
        uvs.uv[loop.index].vector = loop.vertex_index % sides / sides, loop.vertex_index // sides / rings
    return obj


def skin(obj, rig, names=tuple(BONES)):
    for name, middle in zip(names, np.linspace(0.3, 1.5, len(names)), strict=True):
        group = obj.vertex_groups.new(name=name)
        for vertex in obj.data.vertices:
            group.add([vertex.index], max(0.0, 1 - abs(vertex.co.z - middle) / 0.6), "REPLACE")
    obj.parent = rig
    obj.modifiers.new("Armature", "ARMATURE").object = rig
    return obj


def animate(owner, path, values, frames=(1, 5, 9)):
    for frame, value in zip(frames, values, strict=True):
        setattr(owner, path, value)
        owner.keyframe_insert(path, frame=frame)
    return owner.id_data.animation_data.action


def bend(rig, bone="Middle", name="Bend", frames=(1, 5, 9), turn=(0.9, 0.4, 0.1, 0.1)):
    action = animate(rig.pose.bones[bone], "rotation_quaternion", [(1, 0, 0, 0), turn, (1, 0, 0, 0)], frames)
    action.name = name
    return action


def put_away(rig):
    """So that the next keys make a new action."""
    action = rig.animation_data.action
    action.use_fake_user, rig.animation_data.action = True, None
    return action


def curves(action):
    return [curve for slot in compat.slots(action) for curve in compat.slot_curves(action, slot)]


def shape_key(obj, name, offset=(0.05, 0, 0), above=1.0):
    if not obj.data.shape_keys:
        obj.shape_key_add(name="Basis")
    block = obj.shape_key_add(name=name, from_mix=False)
    block.value = 0
    for point in block.data:
        if point.co.z > above:
            point.co = np.add(point.co, offset)
    return block


def figure(name="Rig", mesh_name="Body"):
    rig = armature(name)
    body = skin(pipe(mesh_name), rig)
    bend(rig)
    return rig, body


def material(obj, name="Paint"):
    """Returns its node tree and its Principled node."""
    block = bpy.data.materials.new(name)
    obj.data.materials.append(block)
    tree = compat.node_tree(block, create=True)
    return tree, next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")


def evaluated(obj):
    shown = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return np.array([shown.matrix_world @ vertex.co for vertex in shown.data.vertices])


def _properties(struct):
    def plain(value):
        if isinstance(value, bpy.types.bpy_struct):
            return getattr(value, "name", None)
        if isinstance(value, str | set) or not hasattr(value, "__len__"):
            return value
        return np.round(np.array(value, float), 5).tolist()

    editable = [p for p in struct.bl_rna.properties if p.type != "COLLECTION" and not p.is_readonly]
    return {
        p.identifier: plain(getattr(struct, p.identifier))
        for p in editable
        if p.identifier not in {"tag", "dimensions"}
    }


def snapshot():
    bpy.context.view_layer.update()
    scene, data = bpy.context.scene, bpy.data
    kinds = ("objects", "meshes", "armatures", "actions", "materials", "images", "collections", "scenes", "node_groups")
    state = {kind: [(block.name, block.users) for block in getattr(data, kind)] for kind in kinds}
    if bpy.app.version < (4, 3):  # it miscounts what a material uses when that is copied, until the file is reopened
        state["node_groups"] = [block.name for block in data.node_groups]
        state["images"] = [block.name for block in data.images]
    state["context"] = bpy.context.mode, bpy.context.object, bpy.context.selected_objects, scene.frame_current_final
    parts = [scene.render, *data.objects, *data.armatures, *data.images]
    parts += [block for key in data.shape_keys for block in key.key_blocks]
    for obj in data.objects:
        parts += [*obj.modifiers, *(obj.pose.bones if obj.pose else ())]
    for block in (*data.objects, *data.shape_keys):
        state[repr(block)] = bool(block.animation_data)
        parts += [block.animation_data, *block.animation_data.drivers] if block.animation_data else []
    state |= {f"{index} {part!r}": _properties(part) for index, part in enumerate(parts)}
    return state | {obj.name: evaluated(obj).round(5).tolist() for obj in scene.objects if obj.type == "MESH"}


def export(path, *, warns=(), faithful=True, **options):
    """Export the open scene, prove it unchanged, and have Blender compare the file with it. Returns the avatar.

    There must be exactly one warning for each text in `warns`.
    """
    before = snapshot()
    report = api.export_avatar(path, **options)
    assert len(report.warnings) == len(warns), report.warnings
    assert all(any(text in warning for warning in report.warnings) for text in warns), report.warnings
    assert snapshot() == before
    verdict = api.verify(None, path, object=options.get("object"))
    assert verdict.ok == faithful, (verdict.failures, verdict.errors_mm)
    assert snapshot() == before
    if not faithful:
        assert report.error_mm >= 0.95 * verdict.error_mm, "the export must own up to the error"
    return avatar_file.unpack(path.read_bytes(), path.name).avatar
