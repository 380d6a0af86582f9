"""Count what an avatar's objects hold without reading it, under the names that device profiles use."""

import bpy
from bpy import types

from .. import compat
from .selection import AvatarObjects, triangle_count


def count(objects: AvatarObjects) -> tuple[dict[str, float], int]:
    """The figures, and the texels of all images."""
    graph = bpy.context.view_layer.depsgraph
    images = {image for material in objects.materials for image in _images(compat.node_tree(material))}
    sizes = [tuple(image.size) for image in images]
    figures: dict[str, float] = {
        "triangles": sum(triangle_count(mesh.evaluated_get(graph)) for mesh in objects.meshes),
        "bones": sum(bone.use_deform for rig in objects.rigs for bone in rig.data.bones),
        "shape_keys": len({block.name for key in objects.keys for block in key.key_blocks[1:]}),
        "skinned_meshes": len(objects.meshes),
        "material_slots": sum(max(1, len(mesh.material_slots)) for mesh in objects.meshes),
        "textures": len(sizes),
        "texture_size_px": max(map(max, sizes), default=0),
    }
    return figures, sum(width * height for width, height in sizes)


def _images(tree: types.NodeTree | None) -> set[types.Image]:
    """Those of a node tree and of the groups inside it."""
    if not tree:
        return set()
    images = set()
    for node in tree.nodes:
        if isinstance(node, types.ShaderNodeTexImage) and node.image:
            images.add(node.image)
        elif isinstance(node, types.ShaderNodeGroup):
            images |= _images(node.node_tree)
    return images
