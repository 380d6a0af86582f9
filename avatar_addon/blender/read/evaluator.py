"""Put an avatar at rest or play its takes, and read what Blender evaluates. The scene is restored afterwards."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar, cast

import bpy
import numpy as np
from bpy import types

from ...geometry.arrays import Array
from ...model.components.root_unit import RootUnit
from .. import compat
from ..rollback import Rollback, keep_unkeyed_edits, leave_edit_mode, restorer
from .selection import VISIBILITY, AvatarObjects, drivers
from .takes import BONE_PATH, COPY_PROPERTY, ON_FRAME, Binding, Take

_POSE_AT_REST = {
    "location": (0, 0, 0),
    "rotation_quaternion": (1, 0, 0, 0),
    "rotation_euler": (0, 0, 0),
    "scale": (1, 1, 1),
    "rotation_axis_angle": (0, 0, 1, 0),
}
_COLLAPSED_SHARE = 0.05
"""An object below this share of its largest keyed scale counts as shrunk to nothing."""
_SWITCHED_ON = 0.5
"""The value from which a curve on a boolean property counts as true."""
_DIVERTED_PROPERTY = "avaport_{}"
"""What a driver sets for a while, in place of the visibility with that name."""
_JUST_SHORT_FRAMES = ON_FRAME / 10
"""A time that is this little before a whole frame is played as that frame."""

_Block = TypeVar("_Block", bound=types.ID)


def floats(items: compat.Items, name: str, *shape: int) -> Array:
    """(N, *shape) float64: one property of a whole collection of N items."""
    values = np.empty(len(items) * int(np.prod(shape)), np.float32)
    items.foreach_get(name, values)
    return values.reshape(len(items), *shape).astype(np.float64)


def integers(items: compat.Items, name: str, *shape: int) -> Array:
    """(N, *shape) int64: one property of a whole collection of N items."""
    values = np.empty(len(items) * int(np.prod(shape)), np.int32)
    items.foreach_get(name, values)
    return values.reshape(len(items), *shape).astype(np.int64)


def mesh_data(obj: types.Object) -> types.Mesh:
    assert isinstance(obj.data, types.Mesh)
    return obj.data


def positions(mesh: types.Mesh) -> Array:
    """(V, 3) in the object's space."""
    stored = cast(types.FloatVectorAttribute, mesh.attributes.get("position"))
    return floats(stored.data, "vector", 3) if len(mesh.vertices) else np.zeros((0, 3))


def _bindings(takes: list[Take]) -> list[Binding]:
    return [binding for take in takes for binding in take.bindings]


def _key_values(curve: types.FCurve) -> list[float]:
    return [point.co.y for point in curve.keyframe_points]


def _full_scales(takes: list[Take]) -> dict[compat.Animated, Array]:
    """(3,) the largest keyed scale of each object that its keys have shrunk to nothing on the present frame.

    Such an object must rest at full size, or its shape would be lost.
    """
    largest: dict[compat.Animated, Array] = {}
    for binding in _bindings(takes):
        if binding.owner.id_type != "OBJECT":
            continue
        for curve in binding.curves:
            if curve.data_path == "scale":
                scale = largest.setdefault(binding.owner, np.array(binding.owner.scale))
                axis = curve.array_index
                scale[axis] = max([scale[axis], *_key_values(curve)], key=abs)
    collapsed = {}
    for obj, scale in largest.items():
        if (np.abs(obj.scale[:]) < _COLLAPSED_SHARE * np.abs(scale)).any():
            collapsed[obj] = scale
    return collapsed


def _roots(objects: AvatarObjects) -> list[types.PoseBone]:
    return [bone for rig in objects.rigs for bone in rig.pose.bones if not bone.parent]


def _root_unit(objects: AvatarObjects, takes: list[Take]) -> RootUnit:
    """The change of unit that a single root bone's scale stands for, if it is the same in all keys.

    The root's location belongs to that change, unless it is keyed and small enough to be a pose.
    """
    roots = _roots(objects)
    if len(roots) != 1:
        return RootUnit()
    root = roots[0]
    rig = objects.rigs[0]
    curves = [curve for binding in _bindings(takes) for curve in binding.curves]
    scale_path = root.path_from_id("scale")
    scales = list(root.scale[:])
    for curve in curves:
        if curve.data_path == scale_path:
            scales += _key_values(curve)
    root_axes = np.array(rig.matrix_world @ root.bone.matrix_local)[:3, :3]
    shift = -root_axes @ np.array(root.location)
    unit = RootUnit.of(np.array(scales), shift)

    location_path = root.path_from_id("location")
    is_keyed = any(curve.data_path == location_path for curve in curves)
    tails = [(rig.matrix_world @ bone.tail_local)[:] for bone in rig.data.bones]
    size = np.ptp(tails, axis=0).max() * unit.scale
    is_a_pose = is_keyed and np.linalg.norm(shift) < size
    return RootUnit(unit.scale) if is_a_pose else unit


class Evaluator:
    """Takes over the animation of an avatar's objects, until `rollback` closes."""

    def __init__(self, objects: AvatarObjects, takes: list[Take], rollback: Rollback) -> None:
        self.objects = objects
        self.scene = bpy.context.scene
        self.layer = bpy.context.view_layer
        self.fps = self.scene.render.fps / self.scene.render.fps_base
        self.dependencies = objects.dependencies()
        self._bindings = _bindings(takes)
        self._rigs = [block for block in self.dependencies if getattr(block, "pose", None)]
        self._found_frame = self.scene.frame_current
        self._found_subframe = self.scene.frame_subframe
        self._resets: list[Callable[[], None]] = []
        """Together they undo what a take has set beside the bones' poses."""
        self._full_scales = _full_scales(takes)
        self.root_unit = _root_unit(objects, takes)
        """The unit of a rig that glTF's importer has brought to metres by its root's pose."""
        self._root_locations = {}
        if self.root_unit.scale != 1:
            self._root_locations = {bone: bone.location.copy() for bone in _roots(objects)}
        self._found_playing: dict[compat.Animated, tuple[bool, types.Action | None, compat.Slot]] = {}
        """Whether each block used its NLA, and its action and slot."""
        self._found_visibility: dict[compat.Animated, dict[str, bool]] = {}
        """By data path, for the meshes that keys or drivers show and hide."""

        # Undone in reverse: the actions go back, then the frame, then the values that were set over them.
        rollback.callback(self.layer.update)
        keep_unkeyed_edits(rollback)
        self._keep_poses(rollback)
        self._keep_keyed_properties(rollback)
        rollback.callback(self._go_back)
        rollback.set(self.scene.render, "frame_map_new", self.scene.render.frame_map_old)  # no Time Stretching
        owners = {binding.owner for binding in self._bindings}
        for block in self.dependencies:
            if block in owners or getattr(block, "animation_data", None):
                self._take_over_animation(block, rollback)
        self._prepare_objects(rollback)
        self._keep_shown(rollback)

    def _keep_poses(self, rollback: Rollback) -> None:
        for rig in self._rigs:
            rollback.callback(rig.update_tag)
            for name, value in _POSE_AT_REST.items():
                rollback.keep(rig.pose.bones, name, len(value))
        for key in self.objects.keys:
            rollback.callback(key.user.update_tag)
            rollback.keep(key.key_blocks, "value", 1)

    def _keep_keyed_properties(self, rollback: Rollback) -> None:
        """Restore whatever else the takes key, and note how to reset it between them."""
        keyed = {(binding.owner, path) for binding in self._bindings for path in binding.paths}
        for owner, path in keyed:
            match = BONE_PATH.fullmatch(path)
            if match and match["property"] in _POSE_AT_REST:
                continue
            restore = restorer(owner, path)
            if not restore:
                continue
            rollback.callback(restore)
            if path in VISIBILITY and owner in self.objects.meshes:
                continue  # `_keep_shown` holds it
            if owner.id_type == "KEY" and path.endswith(".value"):
                block = owner.path_resolve(path.removesuffix(".value"))
                self._resets.append(partial(setattr, block, "value", 0.0))
            else:
                self._resets.append(restore)

    def _take_over_animation(self, block: compat.Animated, rollback: Rollback) -> None:
        if not block.animation_data:
            block.animation_data_create()
            rollback.callback(block.animation_data_clear)
            return
        animation = block.animation_data
        rollback.set(animation, "use_tweak_mode", False)
        self._found_playing[block] = animation.use_nla, animation.action, compat.slot_of(animation)
        settings = [*compat.assignment(animation), ("use_nla", animation.use_nla)]
        for name, value in reversed(settings):  # a rollback runs its last callback first
            rollback.callback(setattr, animation, name, value)

    def _prepare_objects(self, rollback: Rollback) -> None:
        """Switch off what only serves the artist's view."""
        for rig in self._rigs:
            rollback.set(rig, "hide_viewport", False)  # a disabled armature is not evaluated
            rollback.callback(setattr, rig.data, "pose_position", rig.data.pose_position)
        for obj in (*self.objects.rigs, *self.objects.meshes):
            if obj.get(COPY_PROPERTY):
                rollback.callback(setattr, obj, "delta_location", obj.delta_location.copy())
                obj.delta_location = 0, 0, 0
        for mesh in self.objects.meshes:
            rollback.set(mesh, "show_only_shape_key", False)

    def _keep_shown(self, rollback: Rollback) -> None:
        """A hidden object is not evaluated. So what would hide a mesh is muted or diverted, and `hidden` reads it."""
        for obj in self.objects.meshes:
            curves = [curve for binding in self._bindings if binding.owner == obj for curve in binding.curves]
            keyed = [curve for curve in curves if curve.data_path in VISIBILITY]
            driven = [curve for curve in drivers(obj) if curve.data_path in VISIBILITY]
            if not keyed and not driven:
                continue
            self._found_visibility[obj] = {path: getattr(obj, path) for path in VISIBILITY}
            rollback.callback(obj.update_tag)
            for curve in keyed:
                rollback.set(curve, "mute", True)
            for curve in driven:
                name = _DIVERTED_PROPERTY.format(curve.data_path)
                obj[name] = getattr(obj, curve.data_path)
                rollback.callback(obj.pop, name)
                rollback.set(curve, "data_path", f'["{name}"]')
            rollback.set(obj, "hide_viewport", False)

    def hidden(self, take: Take, frames: Array) -> dict[int, Array]:
        """(F,) whether it is hidden on each of the (F,) frames, for each mesh that is shown and hidden, by its index.

        Drivers answer for the frame that is playing, so give only that one.
        """
        masks = {}
        for obj, visibility in self._found_visibility.items():
            bindings = [binding for binding in take.bindings if binding.owner == obj]
            curves = {curve.data_path: curve for binding in bindings for curve in binding.curves}
            is_hidden = np.zeros(len(frames), bool)
            for path, was_hidden in visibility.items():
                driven = self.evaluated(obj).get(_DIVERTED_PROPERTY.format(path))
                if driven is not None:
                    is_hidden |= bool(driven)
                elif path in curves:
                    is_hidden |= np.array([curves[path].evaluate(frame) for frame in frames]) >= _SWITCHED_ON
                else:
                    is_hidden |= was_hidden
            masks[self.objects.meshes.index(obj)] = is_hidden
        return dict(sorted(masks.items()))

    def _go_back(self) -> None:
        self.scene.frame_set(self._found_frame, subframe=self._found_subframe)

    def _stop(self, pose_position: str) -> None:
        """Take every action off, and clear what it has set."""
        for block in self.dependencies:
            if animation := getattr(block, "animation_data", None):
                animation.use_nla = False
                animation.action = None
        for rig in self._rigs:
            rig.data.pose_position = pose_position
            bones = rig.pose.bones
            for name, value in _POSE_AT_REST.items():
                bones.foreach_set(name, np.tile(np.array(value, np.float32), len(bones)))
            rig.update_tag()
        for reset in self._resets:
            reset()
        for bone, location in self._root_locations.items():
            bone.scale = (self.root_unit.scale,) * 3
            bone.location = location

    def rest(self) -> None:
        self._stop("REST")
        for obj, scale in self._full_scales.items():
            obj.scale = scale.tolist()
        self._go_back()

    def start(self, take: Take) -> None:
        self._stop("POSE")
        for binding in take.bindings:
            compat.assign(binding.owner.animation_data, binding.action, binding.slot)
        if take.mixes_nla:
            for block, (use_nla, action, slot) in self._found_playing.items():
                block.animation_data.use_nla = use_nla
                compat.assign(block.animation_data, action, slot)

    def go_to(self, frame: float) -> None:
        whole = int(np.floor(frame + _JUST_SHORT_FRAMES))
        self.scene.frame_set(whole, subframe=max(0.0, float(frame - whole)))

    def evaluated(self, block: _Block) -> _Block:
        return block.evaluated_get(self.layer.depsgraph)

    def placement(self, obj: types.Object) -> Array:
        """(4, 4) from the object's space to the world's, through any empties that instance it."""
        matrix = np.array(self.evaluated(obj).matrix_world)
        for instancer in reversed(self.objects.instancers):
            matrix[:3, 3] -= instancer.instance_collection.instance_offset
            matrix = np.array(self.evaluated(instancer).matrix_world) @ matrix
        return matrix

    def bone_matrices(self, rig: types.Object) -> Array:
        """(B, 4, 4) in world space, in the order of the rig's pose bones."""
        world = self.placement(rig)
        by_columns = floats(self.evaluated(rig).pose.bones, "matrix", 4, 4)
        return world @ by_columns.transpose(0, 2, 1)

    def key_values(self, key: types.Key) -> Array:
        """(K,) with the basis first."""
        return floats(self.evaluated(key).key_blocks, "value")

    def world_positions(self, obj: types.Object) -> Array:
        """(V, 3) the evaluated vertices in world space."""
        world = self.placement(obj)
        local = positions(mesh_data(self.evaluated(obj)))
        return local @ world[:3, :3].T + world[:3, 3]

    @contextmanager
    def bones_only(self) -> Iterator[None]:
        """Turn off the modifiers of meshes on which no bone depends: frames then evaluate many times faster."""
        needed = AvatarObjects(self.objects.rigs, ()).dependencies()
        for mesh in self.objects.meshes:
            if mesh.parent_type.startswith("VERTEX"):
                needed.append(mesh.parent)
            needed += [getattr(constraint, "target", None) for constraint in mesh.constraints]
        with Rollback() as rollback:
            for mesh in self.objects.meshes:
                if mesh not in needed:
                    for modifier in mesh.modifiers:
                        rollback.set(modifier, "show_viewport", False)
            yield

    def mute_key_drivers(self, rollback: Rollback) -> None:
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
