"""How far two files are from each other in stock Blender. This shares no code with the product."""

from dataclasses import dataclass

import bpy
import numpy as np

SHELL = np.array([(0, 0, 0, 1), (1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1)], float)


@dataclass
class State:
    points: np.ndarray
    triangles: np.ndarray
    bones: dict


def _open(path):
    if path.suffix == ".blend":
        bpy.ops.wm.open_mainfile(filepath=str(path))
        return
    bpy.ops.wm.read_factory_settings(use_empty=True)
    if path.suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path))
    elif path.suffix == ".bvh":
        bpy.ops.import_anim.bvh(filepath=str(path), update_scene_fps=True)
    elif path.suffix == ".dae":
        bpy.ops.wm.collada_import(filepath=str(path), keep_bind_info=True)
    else:
        bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)


def _state():
    graph = bpy.context.evaluated_depsgraph_get()
    points, triangles, bones = [], [], {}
    for obj in (each.evaluated_get(graph) for each in bpy.context.scene.objects):
        if obj.type == "MESH":
            triangles += [[len(points) + vertex for vertex in each.vertices] for each in obj.data.loop_triangles]
            points += [obj.matrix_world @ vertex.co for vertex in obj.data.vertices]
        elif obj.type == "ARMATURE":
            for bone in obj.pose.bones:
                rest = obj.matrix_world @ bone.bone.matrix_local
                bones[bone.name] = (
                    np.array(rest.translation),
                    np.array(obj.matrix_world @ bone.matrix @ rest.inverted()),
                )
    return State(np.array(points).reshape(-1, 3), np.array(triangles), bones)


def states_of(path, seconds):
    """At these times of its one clip."""
    _open(path)
    scene = bpy.context.scene
    start = min(action.frame_range[0] for action in bpy.data.actions)
    states = []
    for frame in start + np.array(seconds) * scene.render.fps / scene.render.fps_base:
        scene.frame_set(int(frame), subframe=frame % 1)
        states.append(_state())
    return states


def _to_vertices(state, other):
    return np.linalg.norm(state.points[:, None] - other.points, axis=2).min(axis=1).max()


def _to_faces(state, other):
    from mathutils.bvhtree import BVHTree

    tree = BVHTree.FromPolygons(other.points.tolist(), other.triangles.tolist())
    weights = np.random.default_rng(0).dirichlet(np.ones(3), 3)
    places = np.concatenate([state.points, *(weights @ state.points[state.triangles])])
    return max(tree.find_nearest(place)[3] for place in places.tolist())


def gap(states, others, shell_size, *, is_simplified):
    """The largest distance in the scene's units, of the surfaces and of the joints that both have."""
    worst = 0.0
    for state, other in zip(states, others, strict=True):
        if len(state.points) and len(other.points):
            distance = _to_faces if is_simplified else _to_vertices
            worst = max(worst, distance(state, other), distance(other, state))
        for name in state.bones.keys() & other.bones.keys():
            head, skinning = state.bones[name]
            points = SHELL * (*[shell_size] * 3, 1) + (*head, 0)
            worst = max(worst, np.linalg.norm(points @ (skinning - other.bones[name][1]).T, axis=1).max())
    return worst
