"""What Blender does without Avaport: `stock_blender.py draco|glb|decimate SOURCE TARGET`."""

import os
import sys
from pathlib import Path

import bpy


def load(path: Path) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    if path.suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path))
    elif path.suffix == ".bvh":
        bpy.ops.import_anim.bvh(filepath=str(path), update_scene_fps=True)
    else:
        bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)


def decimate() -> None:
    """In Edit Mode, since the modifier cannot be applied to a mesh with shape keys."""
    for obj in [obj for obj in bpy.data.objects if obj.type == "MESH"]:
        bpy.ops.object.select_all(action="DESELECT")
        bpy.context.view_layer.objects.active = obj
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.mesh.select_all(action="SELECT")
        bpy.ops.mesh.remove_doubles(threshold=1e-6 * max(obj.dimensions) / max(obj.scale))  # type: ignore[call-overload]
        bpy.ops.mesh.decimate(ratio=0.25)
        bpy.ops.object.mode_set(mode="OBJECT")


def main(task: str, source: str, target: str) -> None:
    load(Path(source))
    if task == "decimate":
        decimate()
        bpy.ops.wm.save_as_mainfile(filepath=target)
    else:
        bpy.ops.export_scene.gltf(filepath=target, export_draco_mesh_compression_enable=task == "draco")
    os._exit(0)  # Blender's module can crash while Python shuts down


if __name__ == "__main__":
    main(*sys.argv[1:])
