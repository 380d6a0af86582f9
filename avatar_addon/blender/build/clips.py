"""Turn clips into actions. Each is stashed on a muted NLA track of its name, which tells exporters who plays it."""

from collections.abc import Callable
from typing import cast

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

_LINEAR, _BEZIER, _FREE_HANDLE = 1, 2, 0
_PARTS = (("location", 0.0), ("rotation_quaternion", rotations.NO_TURN), ("scale", 1.0))
_WIDE_TURN = 0.1  # in radians; up to here, Blender's blend of quaternions is as good as slerp


def _values(clip: Clip) -> tuple[Array, Array, Array]:
    return clip.translations, clip.rotations, clip.scales


class ActionBuilder:
    """Every clip keys all `moved` parts, so that changing the action leaves no pose behind."""

    def __init__(
        self,
        rig: types.Object,
        bones: list[str],
        moved: Array,
        keys: dict[tuple[str, str], types.ShapeKey],
        new: Callable[[str], types.Action],
    ) -> None:
        self.rig, self.bones, self.moved, self.keys, self.new = rig, bones, moved, keys, new

    def build(self, clip: Clip, keys: Keys) -> Take:
        take = Take(clip.name, clip.frames[0], clip.frames[-1])
        actions, channels = {"": self.new(clip.name)}, {}

        def curves_of(owner: compat.Animated, holder: str = "") -> compat.Curves:
            if owner not in channels:
                action = actions[holder] = actions.get(holder) or self.new(holder)
                if not compat.HAS_SLOTS and action.fcurves:
                    action = self.new(f"{clip.name} {owner.name}")
                    action[CLIP_PROPERTY] = actions[""].name
                slot, channels[owner] = compat.channels(action, owner)
                take.bindings.append(Binding(owner, action, slot))
            return channels[owner]

        moved = self.moved.copy()
        moved[:1, ROTATION] |= not moved.any() and all(
            track.face_action for track in clip.shapes
        )  # the clip needs a length
        for bone, part in np.argwhere(moved).tolist():
            rows, name = keys.bones[:, bone, part], self.bones[bone]
            path = f'pose.bones["{bpy.utils.escape_identifier(name)}"].{_PARTS[part][0]}'
            curves = [compat.new_curve(curves_of(self.rig), path, i, name) for i in range(4 if part == ROTATION else 3)]
            values, slerp = _values(clip)[part][rows, bone], part == ROTATION
            set_keys(curves, clip.frames[rows], values, clip.stepped[bone, part], slerp)
        spans = {face_action.name: (face_action.start, face_action.end) for face_action in clip.face_actions}
        for index, track in enumerate(clip.shapes):
            block, frames = self.keys[track.mesh, track.key], clip.frames[keys.shapes[:, index]]
            holder = next(
                (other.face_action for other in clip.shapes if other.mesh == track.mesh and other.face_action), ""
            )
            if holder and track.face_action:
                frames = np.unique([*spans[holder], *frames.clip(*spans[holder])])
            curve = compat.new_curve(curves_of(cast(types.Key, block.id_data), holder), block.path_from_id("value"), 0)
            set_keys([curve], frames, np.interp(frames, clip.frames, track.values)[:, None], track.stepped)
        for binding in take.bindings:
            stash(binding, actions[""].name)
        return take


def set_keys(
    curves: list[types.FCurve], frames: Array, values: Array, stepped: bool = False, slerp: bool = False
) -> None:
    kinds, handles = np.full(len(frames), CONSTANT if stepped else _LINEAR), None
    if slerp and not stepped:
        handles = _slerp_handles(frames, values, kinds)
    for index, curve in enumerate(curves):
        points = curve.keyframe_points
        points.add(len(frames))
        put(points, "co", np.column_stack([frames, values[:, index]]))
        put(points, "interpolation", kinds)
        for side, handle in zip(("left", "right"), handles, strict=True) if handles else ():
            put(points, f"handle_{side}_type", np.full(len(frames), _FREE_HANDLE))
            put(points, f"handle_{side}", handle[:, [0, 1 + index]])
        curve.update()


def _slerp_handles(frames: Array, turns: Array, kinds: Array) -> tuple[Array, Array] | None:
    """Make Bezier curves follow slerp where a wide turn spans several frames. Rows are a frame and a quaternion."""
    gaps = np.diff(frames)
    if gaps.max(initial=0) <= 1.001:
        return None
    vectors = rotations.to_vector(rotations.multiply(rotations.conjugate(turns[:-1]), turns[1:]))
    wide = (length(vectors) > _WIDE_TURN) & (gaps > 1.001)
    if not wide.any():
        return None
    kinds[:-1][wide] = _BEZIER
    thirds = np.column_stack([0 * gaps, vectors / 6])
    left, right = np.column_stack([frames, turns]), np.column_stack([frames, turns])
    right[:-1] += np.column_stack([gaps / 3, rotations.multiply(turns[:-1], thirds)])
    left[1:] -= np.column_stack([gaps / 3, rotations.multiply(turns[1:], thirds)])
    return left, right


def stash(binding: Binding, name: str) -> None:
    track = (binding.owner.animation_data or binding.owner.animation_data_create()).nla_tracks.new()
    track.name, track.mute = name, True
    start = binding.action.frame_range[0]
    strip = track.strips.new(name, int(start), binding.action)
    compat.assign(strip, binding.action, binding.slot)
    strip.action_frame_start, strip.action_frame_end = binding.action.frame_range[:]
    strip.name = name
