"""Put an avatar at rest or play its takes, and read what Blender evaluates. The scene is restored afterwards."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

import bpy
import numpy as np
from bpy import types

from ...geometry.arrays import Array
from ...model.components.root_unit import RootUnit
from .. import compat
from ..rollback import Rollback, keep_unkeyed_edits, leave_edit_mode, restorer
from .selection import VISIBILITY, AvatarObjects, drivers
from .takes import BONE_PATH, COPY_PROPERTY, ON_FRAME, Take

_POSE_AT_REST = {
    "location": (0, 0, 0),
    "rotation_quaternion": (1, 0, 0, 0),
    "rotation_euler": (0, 0, 0),
    "scale": (1, 1, 1),
}
_NO_AXIS_ANGLE = (0, 0, 1, 0)
_FOLDED = 0.05  # of an object's largest keyed scale


_Block = TypeVar("_Block", bound=types.ID)


def floats(items: compat.Items, name: str, *shape: int) -> Array:
    """One float property of a whole collection."""
    values = np.empty(len(items) * int(np.prod(shape)), np.float32)
    items.foreach_get(name, values)
    return values.reshape(len(items), *shape).astype(np.float64)


def integers(items: compat.Items, name: str, *shape: int) -> Array:
    values = np.empty(len(items) * int(np.prod(shape)), np.int32)
    items.foreach_get(name, values)
    return values.reshape(len(items), *shape).astype(np.int64)


def mesh_data(obj: types.Object) -> types.Mesh:
    assert isinstance(obj.data, types.Mesh)
    return obj.data


def positions(mesh: types.Mesh) -> Array:
    stored = cast(types.FloatVectorAttribute, mesh.attributes.get("position"))
    return floats(stored.data, "vector", 3) if len(mesh.vertices) else np.zeros((0, 3))


def _unfolded_scales(takes: list[Take]) -> dict[compat.Animated, Array]:
    """An object that its keys have shrunk to nothing just now must rest at full size, or its shape would be lost."""
    largest: dict[compat.Animated, Array] = {}
    for binding in (b for take in takes for b in take.bindings if b.owner.id_type == "OBJECT"):
        for curve in (curve for curve in binding.curves if curve.data_path == "scale"):
            scale = largest.setdefault(binding.owner, np.array(binding.owner.scale))
            values = [scale[curve.array_index], *(point.co.y for point in curve.keyframe_points)]
            scale[curve.array_index] = max(values, key=abs)
    return {obj: scale for obj, scale in largest.items() if (np.abs(obj.scale[:]) < _FOLDED * np.abs(scale)).any()}


def _roots(objects: AvatarObjects) -> list[types.PoseBone]:
    return [bone for rig in objects.rigs for bone in rig.pose.bones if not bone.parent]


def _root_unit(objects: AvatarObjects, takes: list[Take]) -> RootUnit:
    if len(roots := _roots(objects)) != 1:
        return RootUnit()
    (root,), rig = roots, objects.rigs[0]
    curves = [curve for take in takes for binding in take.bindings for curve in binding.curves]
    keyed = [point.co.y for c in curves if c.data_path == root.path_from_id("scale") for point in c.keyframe_points]
    shift = -np.array(rig.matrix_world @ root.bone.matrix_local)[:3, :3] @ np.array(root.location)
    unit = RootUnit.of(np.array([*root.scale, *keyed]), shift)  # type: ignore[misc]
    is_keyed = any(curve.data_path == root.path_from_id("location") for curve in curves)
    size = np.ptp([(rig.matrix_world @ bone.tail_local)[:] for bone in rig.data.bones], axis=0).max() * unit.scale
    is_a_pose = is_keyed and np.linalg.norm(shift) < size
    return RootUnit(unit.scale) if is_a_pose else unit


class Evaluator:
    def __init__(self, objects: AvatarObjects, takes: list[Take], rollback: Rollback) -> None:
        self.objects, self.takes = objects, takes
        self.scene, self.layer = bpy.context.scene, bpy.context.view_layer
        self.fps = self.scene.render.fps / self.scene.render.fps_base
        self.dependencies = objects.dependencies()
        self._rigs = [block for block in self.dependencies if getattr(block, "pose", None)]
        self._moment = self.scene.frame_current, self.scene.frame_subframe
        self._resets: list[Callable[[], None]] = []
        self._unfolded = _unfolded_scales(takes)
        self.root_unit = _root_unit(objects, takes)
        """The unit of a rig that glTF's importer has brought to metres by its root's pose."""
        self._root_places = {bone: bone.location.copy() for bone in _roots(objects) if self.root_unit.scale != 1}
        self._as_found: dict[compat.Animated, tuple[bool, types.Action | None, compat.Slot]] = {}

        # Undone in reverse: the actions go back, then the frame, then the values that were set over them.
        rollback.callback(self.layer.update)
        keep_unkeyed_edits(rollback)
        self._keep_values(rollback)
        rollback.callback(self._go_back)
        rollback.set(self.scene.render, "frame_map_new", self.scene.render.frame_map_old)  # no Time Stretching
        owners = {binding.owner for take in takes for binding in take.bindings}
        for block in self.dependencies:
            if block in owners or getattr(block, "animation_data", None):
                self._take_over_animation(block, rollback)
        for rig in self._rigs:
            rollback.set(rig, "hide_viewport", False)  # a disabled armature is not evaluated
            rollback.callback(setattr, rig.data, "pose_position", rig.data.pose_position)
        for obj in (obj for obj in (*objects.rigs, *objects.meshes) if obj.get(COPY_PROPERTY)):
            rollback.callback(setattr, obj, "delta_location", obj.delta_location.copy())
            obj.delta_location = 0, 0, 0
        for mesh in objects.meshes:
            rollback.set(mesh, "show_only_shape_key", False)
        self._hiding = {obj: {path: getattr(obj, path) for path in VISIBILITY} for obj in self._keep_shown(rollback)}
        for switched in self._hiding:
            rollback.set(switched, "hide_viewport", False)

    def _keep_shown(self, rollback: Rollback) -> set[compat.Animated]:
        """A hidden object is not evaluated, so `hidden` reads the keys that would hide it. Returns their owners."""
        bindings = [b for take in self.takes for b in take.bindings if b.owner in self.objects.meshes]
        curves = [(b.owner, curve) for b in bindings for curve in b.curves if curve.data_path in VISIBILITY]
        for _, curve in curves:
            rollback.set(curve, "mute", True)
        return {owner for owner, _ in curves}

    def hidden(self, take: Take, frames: Array) -> dict[int, Array]:
        """(F,) for each mesh that keys show and hide, by its index."""
        found = {}
        for obj, now in self._hiding.items():
            curves = {c.data_path: c for b in take.bindings if b.owner == obj for c in b.curves}
            rows = [[curves[p].evaluate(frame) >= 0.5 if p in curves else now[p] for p in now] for frame in frames]
            found[self.objects.meshes.index(obj)] = np.any(rows, axis=1)
        return dict(sorted(found.items()))

    def _keep_values(self, rollback: Rollback) -> None:
        for rig in self._rigs:
            rollback.callback(rig.update_tag)
            for name, value in (*_POSE_AT_REST.items(), ("rotation_axis_angle", _NO_AXIS_ANGLE)):
                rollback.keep(rig.pose.bones, name, len(value))
        for key in self.objects.keys:
            rollback.callback(key.user.update_tag)
            rollback.keep(key.key_blocks, "value", 1)
        keyed = {(b.owner, path) for take in self.takes for b in take.bindings for path in b.paths}
        for owner, path in keyed:
            bone = BONE_PATH.fullmatch(path)
            if (bone and bone[2] in {*_POSE_AT_REST, "rotation_axis_angle"}) or not (restore := restorer(owner, path)):
                continue
            rollback.callback(restore)
            if path in VISIBILITY and owner in self.objects.meshes:
                continue
            if owner.id_type == "KEY" and path.endswith(".value"):
                block = owner.path_resolve(path.removesuffix(".value"))
                self._resets.append(lambda block=block: setattr(block, "value", 0.0))  # type: ignore[misc]
            else:
                self._resets.append(restore)

    def _take_over_animation(self, block: compat.Animated, rollback: Rollback) -> None:
        if not block.animation_data:
            block.animation_data_create()
            rollback.callback(block.animation_data_clear)
            return
        animation = block.animation_data
        rollback.set(animation, "use_tweak_mode", False)
        self._as_found[block] = animation.use_nla, animation.action, compat.slot_of(animation)
        for name, value in reversed([*compat.assignment(animation), ("use_nla", animation.use_nla)]):
            rollback.callback(setattr, animation, name, value)

    def _go_back(self) -> None:
        self.scene.frame_set(self._moment[0], subframe=self._moment[1])

    def _stop(self, pose_position: str) -> None:
        for block in self.dependencies:
            if animation := getattr(block, "animation_data", None):
                animation.use_nla, animation.action = False, None
        for rig in self._rigs:
            rig.data.pose_position = pose_position
            bones = rig.pose.bones
            for name, value in (*_POSE_AT_REST.items(), ("rotation_axis_angle", _NO_AXIS_ANGLE)):
                bones.foreach_set(name, np.tile(np.array(value, np.float32), len(bones)))
            rig.update_tag()
        for reset in self._resets:
            reset()
        for bone, place in self._root_places.items():
            bone.scale, bone.location = (self.root_unit.scale,) * 3, place

    def rest(self) -> None:
        self._stop("REST")
        for obj, scale in self._unfolded.items():
            obj.scale = scale.tolist()
        self._go_back()

    def start(self, take: Take) -> None:
        self._stop("POSE")
        for binding in take.bindings:
            compat.assign(binding.owner.animation_data, binding.action, binding.slot)
        if take.mixes_nla:
            for block, (use_nla, action, slot) in self._as_found.items():
                block.animation_data.use_nla = use_nla
                compat.assign(block.animation_data, action, slot)

    def go(self, frame: float) -> None:
        whole = int(np.floor(frame + ON_FRAME / 10))
        self.scene.frame_set(whole, subframe=max(0.0, float(frame - whole)))

    def evaluated(self, block: _Block) -> _Block:
        return block.evaluated_get(self.layer.depsgraph)

    def placement(self, obj: types.Object) -> Array:
        matrix = np.array(self.evaluated(obj).matrix_world)
        for instancer in reversed(self.objects.instancers):
            matrix[:3, 3] -= instancer.instance_collection.instance_offset
            matrix = np.array(self.evaluated(instancer).matrix_world) @ matrix
        return matrix

    def bone_matrices(self, rig: types.Object) -> Array:
        """(B, 4, 4) in world space, in the order of the rig's pose bones."""
        return self.placement(rig) @ floats(self.evaluated(rig).pose.bones, "matrix", 4, 4).transpose(0, 2, 1)

    def key_values(self, key: types.Key) -> Array:
        return floats(self.evaluated(key).key_blocks, "value")

    def world_positions(self, obj: types.Object) -> Array:
        world = self.placement(obj)
        return positions(mesh_data(self.evaluated(obj))) @ world[:3, :3].T + world[:3, 3]

    @contextmanager
    def bones_only(self) -> Iterator[None]:
        """Turn off the modifiers of meshes on which no bone depends: frames then evaluate many times faster."""
        needed = AvatarObjects(self.objects.rigs, ()).dependencies() if self.objects.rigs else []
        needed += [mesh.parent for mesh in self.objects.meshes if mesh.parent_type.startswith("VERTEX")]
        needed += [getattr(c, "target", None) for mesh in self.objects.meshes for c in mesh.constraints]
        with Rollback() as rollback:
            for mesh in (mesh for mesh in self.objects.meshes if mesh not in needed):
                for modifier in mesh.modifiers:
                    rollback.set(modifier, "show_viewport", False)
            yield

    def free_keys(self, rollback: Rollback) -> None:
        """Let shape keys be set by hand."""
        for key in self.objects.keys:
            for curve in drivers(key):
                rollback.set(curve, "mute", True)


@contextmanager
def editable_scene() -> Iterator[Rollback]:
    """Leave Edit Mode for a while."""
    with Rollback() as rollback:
        leave_edit_mode(rollback)
        bpy.context.view_layer.update()
        yield rollback
