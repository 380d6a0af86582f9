"""Print what ufbx makes of an FBX file, as JSON. Places are metres with Z up, at the end of each take."""

import json
import os
import sys

import numpy as np
import ufbx

from avatar_addon.geometry import rotations


def matrix(transform):
    linear = rotations.to_matrix(np.roll(tuple(transform.rotation), 1)) * tuple(transform.scale)
    return rotations.affine(linear, np.array(tuple(transform.translation)))


KEPT = []
"""ufbx's binding crashes once Python frees a wrapper that it hands out again."""


def kept(value):
    KEPT.append(value)
    return value


def world_at(take, node, seconds):
    local = matrix(ufbx.evaluate_transform(kept(take.anim), node, seconds))
    return world_at(take, node.parent, seconds) @ local if kept(node.parent) else local


scene = ufbx.load_file(sys.argv[1])
metres = kept(scene.settings).unit_meters
up = scene.settings.axes.up.name[-1]
to_z_up = metres * (np.eye(3) if up == "Z" else np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]))
takes = {
    take.name: {
        node.name: (to_z_up @ world_at(take, node, take.time_end)[:3, 3]).tolist() for node in kept(list(scene.nodes))
    }
    for take in kept(list(scene.anim_stacks))
}
# A skin is bound as it rests if each cluster takes the mesh to where its own node has it.
bind_gaps = [
    np.abs(matrix(cluster.geometry_to_world_transform) - matrix(kept(mesh.instances[0]).local_transform))[:3]
    * (1, 1, 1, metres)
    for mesh in kept(list(scene.meshes))
    for skin in kept(list(mesh.skin_deformers))
    for cluster in kept(list(skin.clusters))
]
found = {
    "up": up,
    "metres_a_unit": metres,
    "bind_gap": float(np.max(bind_gaps)),
    "keys": [channel.name for channel in kept(list(scene.blend_channels))],
    "textures": len(kept(list(scene.textures))),
    "unlinked_textures": sum(not len(texture.content) for texture in kept(list(scene.textures))),
    "takes": takes,
}
print(json.dumps(found), flush=True)
os._exit(0)
