"""Count what a cast holds without reading it, under the names that device profiles use."""

from typing import Any

import bpy

from . import versions
from .cast import Cast, triangle_count


def count(cast: Cast) -> tuple[dict[str, float], int]:
    """The figures, and the texels of all images."""
    graph = bpy.context.view_layer.depsgraph
    materials = {slot.material for mesh in cast.meshes for slot in mesh.material_slots if slot.material}
    sizes = [tuple(image.size) for image in {image for own in materials for image in _images(versions.node_tree(own))}]
    figures: dict[str, float] = {
        "triangles": sum(triangle_count(mesh.evaluated_get(graph)) for mesh in cast.meshes),
        "bones": sum(bone.use_deform for rig in cast.rigs for bone in rig.data.bones),
        "shape_keys": len({block.name for key in cast.keys for block in key.key_blocks[1:]}),
        "skinned_meshes": len(cast.meshes),
        "material_slots": sum(max(1, len(mesh.material_slots)) for mesh in cast.meshes),
        "textures": len(sizes),
        "texture_size_px": max(map(max, sizes), default=0),
    }
    return figures, sum(width * height for width, height in sizes)


def _images(tree: Any) -> list[Any]:
    nodes = list(tree.nodes) if tree else []
    own = [node.image for node in nodes if node.type == "TEX_IMAGE" and node.image]
    return own + [image for node in nodes if node.type == "GROUP" for image in _images(node.node_tree)]
