"""Turn clips into actions. Each is stashed on a muted NLA track of its name, which tells exporters who plays it."""

from collections.abc import Callable
from typing import NamedTuple, cast

import bpy
import numpy as np
from bpy import types

from ...animation.keys import Keys
from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...model.clip import ROTATION, Clip
from .. import compat
from ..read.takes import CLIP_PROPERTY, CONSTANT, Binding, Take
from .meshes import put

_LINEAR = 1
_BEZIER = 2
"""Like `CONSTANT`, Blender's codes for a keyframe's interpolation."""
_FREE_HANDLE = 0
"""Blender's code for a handle that stays where it is put."""
_WIDE_TURN_RADIANS = 0.1
"""Up to here, Blender's blend of quaternions is as good as slerp."""
_NEIGHBOURING_FRAMES = 1.001
"""Keys no farther apart have no frame between them."""
_MAIN_ACTION = ""
"""Stands for a clip's own action where a face action could be named."""


class _PoseProperty(NamedTuple):
    name: str
    width: int


_POSE_PROPERTIES = (_PoseProperty("location", 3), _PoseProperty("rotation_quaternion", 4), _PoseProperty("scale", 3))
"""For translation, rotation and scale."""


class _ClipActions:
    """The actions of one clip, each made when it first gets a curve."""

    def __init__(self, clip: Clip, new_action: Callable[[str], types.Action]) -> None:
        self.take = Take(clip.name, clip.frames[0], clip.frames[-1])
        self.main = new_action(clip.name)
        self._new_action = new_action
        self._actions = {_MAIN_ACTION: self.main}
        self._curves: dict[compat.Animated, compat.Curves] = {}

    def curves_of(self, owner: compat.Animated, face_action: str = _MAIN_ACTION) -> compat.Curves:
        """The collection for an owner's curves. The first call for an owner decides its action."""
        if owner in self._curves:
            return self._curves[owner]
        if face_action not in self._actions:
            self._actions[face_action] = self._new_action(face_action)
        action = self._actions[face_action]
        if not compat.HAS_SLOTS and action.fcurves:  # without slots, an action serves one owner
            action = self._new_action(f"{self.take.name} {owner.name}")
            action[CLIP_PROPERTY] = self.main.name
        slot, curves = compat.channels(action, owner)
        self._curves[owner] = curves
        self.take.bindings.append(Binding(owner, action, slot))
        return curves


class ActionBuilder:
    """Every clip keys all `moved` parts, so that changing the action leaves no pose behind."""

    def __init__(
        self,
        rig: types.Object,
        bones: list[str],
        moved: Array,
        key_blocks: dict[tuple[str, str], types.ShapeKey],
        new_action: Callable[[str], types.Action],
    ) -> None:
        """`moved` is (B, 3), from `moved_parts`. `key_blocks` are by the names of the mesh and the shape key."""
        self._rig = rig
        self._bones = bones
        self._moved = moved
        self._key_blocks = key_blocks
        self._new_action = new_action

    def build(self, clip: Clip, keys: Keys) -> Take:
        actions = _ClipActions(clip, self._new_action)
        self._key_bones(clip, keys, actions)
        self._key_shapes(clip, keys, actions)
        for binding in actions.take.bindings:
            stash(binding, actions.main.name)
        return actions.take

    def _key_bones(self, clip: Clip, keys: Keys, actions: _ClipActions) -> None:
        moved = self._moved.copy()
        if not moved.any() and all(track.face_action for track in clip.shapes):
            moved[:1, ROTATION] = True  # an action without curves would have no length
        tracks = clip.translations, clip.rotations, clip.scales
        for bone, part in np.argwhere(moved).tolist():
            name = self._bones[bone]
            target = _POSE_PROPERTIES[part]
            path = f'pose.bones["{bpy.utils.escape_identifier(name)}"].{target.name}'
            collection = actions.curves_of(self._rig)
            curves = [compat.new_curve(collection, path, index, name) for index in range(target.width)]
            is_key = keys.bones[:, bone, part]
            values = tracks[part][is_key, bone]
            set_keys(curves, clip.frames[is_key], values, stepped=clip.stepped[bone, part], slerp=part == ROTATION)

    def _key_shapes(self, clip: Clip, keys: Keys, actions: _ClipActions) -> None:
        spans = {face_action.name: (face_action.start, face_action.end) for face_action in clip.face_actions}
        for index, track in enumerate(clip.shapes):
            block = self._key_blocks[track.mesh, track.key]
            frames = clip.frames[keys.shapes[:, index]]
            face_action = _face_action_of(clip, track.mesh)
            if track.face_action:
                start, end = spans[face_action]
                frames = np.unique([start, end, *frames.clip(start, end)])
            collection = actions.curves_of(cast(types.Key, block.id_data), face_action)
            curve = compat.new_curve(collection, block.path_from_id("value"), 0)
            values = np.interp(frames, clip.frames, track.values)
            set_keys([curve], frames, values[:, None], stepped=track.stepped)


def _face_action_of(clip: Clip, mesh: str) -> str:
    """All shape keys of a mesh share one action: the first that any of their tracks names."""
    for track in clip.shapes:
        if track.mesh == mesh and track.face_action:
            return track.face_action
    return _MAIN_ACTION


def set_keys(
    curves: list[types.FCurve], frames: Array, values: Array, *, stepped: bool = False, slerp: bool = False
) -> None:
    """Fill N empty curves with (K,) frames and (K, N) values. With `slerp`, the values are quaternions."""
    interpolations = np.full(len(frames), CONSTANT if stepped else _LINEAR)
    handles = {}
    if slerp and not stepped:
        is_wide = _wide_turns(frames, values)
        if is_wide.any():
            interpolations[:-1][is_wide] = _BEZIER
            handles = _slerp_handles(frames, values)
    for index, curve in enumerate(curves):
        points = curve.keyframe_points
        points.add(len(frames))
        put(points, "co", np.column_stack([frames, values[:, index]]))
        put(points, "interpolation", interpolations)
        for side, handle in handles.items():
            put(points, f"handle_{side}_type", np.full(len(frames), _FREE_HANDLE))
            put(points, f"handle_{side}", handle[:, [0, 1 + index]])
        curve.update()


def _turns_between(quaternions: Array) -> Array:
    """(K - 1, 3) rotation vectors in radians, from each of (K, 4) quaternions to the next, in its own axes."""
    return rotations.to_vector(rotations.multiply(rotations.conjugate(quaternions[:-1]), quaternions[1:]))


def _wide_turns(frames: Array, quaternions: Array) -> Array:
    """(K - 1,) where a wide turn spans several frames, between keys with (K,) frames and (K, 4) quaternions."""
    has_frames_between = np.diff(frames) > _NEIGHBOURING_FRAMES
    if not has_frames_between.any():
        return has_frames_between
    return has_frames_between & (length(_turns_between(quaternions)) > _WIDE_TURN_RADIANS)


def _slerp_handles(frames: Array, quaternions: Array) -> dict[str, Array]:
    """The left and right handles that make Bezier curves follow slerp: (K, 5), a frame and a quaternion.

    Over a span that turns by the vector v, slerp's derivative at q is q * (0, v / 2). A cubic's handles lie a third of
    the span along its derivative, so at q * (0, v / 6).
    """
    spans = np.diff(frames)
    thirds = np.column_stack([np.zeros_like(spans), _turns_between(quaternions) / 6])
    left = np.column_stack([frames, quaternions])
    right = left.copy()
    right[:-1] += np.column_stack([spans / 3, rotations.multiply(quaternions[:-1], thirds)])
    left[1:] -= np.column_stack([spans / 3, rotations.multiply(quaternions[1:], thirds)])
    return {"left": left, "right": right}


def stash(binding: Binding, name: str) -> None:
    """Put an action on a new, muted NLA track of its owner."""
    animation = binding.owner.animation_data or binding.owner.animation_data_create()
    track = animation.nla_tracks.new()
    track.name = name
    track.mute = True
    strip = track.strips.new(name, int(binding.action.frame_range[0]), binding.action)
    compat.assign(strip, binding.action, binding.slot)
    strip.action_frame_start, strip.action_frame_end = binding.action.frame_range[:]
    strip.name = name
