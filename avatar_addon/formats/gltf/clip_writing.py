"""Clips as glTF's animations, each with its body and its face."""

import numpy as np

from ...animation.keys import Keys
from ...geometry import rotations
from ...geometry.arrays import Array, unit
from ...model.avatar import Avatar
from ...model.clip import ROTATION, Clip, moved_parts
from ...model.components.first_keys import LATEST_FIRST_KEY_SECONDS, FirstKeys
from ...model.mesh import Mesh
from .builder import Builder, Json
from .fitting import Coding
from .quantising import as_smallest_three
from .terms import TRANSFORM_PATHS

_STEP_FRAMES = 1 / 32
"""How long a step takes in a channel that is otherwise linear."""


class Animation:
    """The entry of one animation, while its channels are added. Their times count from `start_seconds`."""

    def __init__(self, builder: Builder, name: str, start_seconds: float = 0) -> None:
        self._builder = builder
        self._start_seconds = start_seconds
        self.entry: Json = {"name": name, "channels": [], "samplers": []}
        self._sampler_numbers: dict[tuple[object, ...], int] = {}

    def add_channel(
        self, node: int, path: str, seconds: Array, values: Array, *, stepped: bool = False, precision: float = 0
    ) -> None:
        """(K,) ascending `seconds`, and (K, W) `values` in the space of the node's parent. Quaternions begin with W.

        `precision` is a rotation's bits, and else a step. At 0 it has single precision.
        """
        seconds = seconds + self._start_seconds
        is_apart = np.diff(seconds.astype(np.float32), append=np.inf) > 0  # glTF forbids two keys at one time
        sampler: Json = {
            "input": self._builder.add_accessor(seconds[is_apart], bounded=True, role="times"),
            "output": self._add_values(path, values[is_apart], precision),
        }
        if stepped:
            sampler["interpolation"] = "STEP"
        samplers = self.entry["samplers"]
        number = self._sampler_numbers.setdefault(tuple(sampler.values()), len(samplers))
        if number == len(samplers):
            samplers.append(sampler)
        self.entry["channels"].append({"sampler": number, "target": {"node": node, "path": path}})

    def _add_values(self, path: str, values: Array, precision: float) -> int:
        if path == "weights":
            return self._builder.add_accessor(values.ravel(), role=path)
        if path != "rotation":
            return self._builder.add_accessor(values, step=precision, role=path)
        quaternions = np.roll(unit(values), -1, axis=1)
        if not precision:
            return self._builder.add_accessor(quaternions, role=path)
        rows = as_smallest_three(quaternions, int(precision))
        return self._builder.add_accessor(rows, normalised=True, filtered=("QUATERNION", rows), role=path)


def add_clips(
    builder: Builder,
    avatar: Avatar,
    coding: Coding,
    local: Array,
    bone_nodes: list[int],
    mesh_nodes: dict[str, int],
    stance: Clip,
) -> None:
    """Whatever any clip moves, every clip sets, so that none inherits a pose from the one that played before it.

    That is left out for a reader that resets the pose by itself.

    `local` (B, 4, 4) are the bones' nodes at rest, each in its parent's space. They stand in the one frame of `stance`,
    so every clip sets what that moves too.
    """
    moved = moved_parts([*avatar.clips, stance], len(bone_nodes))
    keyed_names = {track.mesh for clip in avatar.clips for track in clip.shapes}
    keyed_meshes = [mesh for mesh in avatar.meshes if mesh.name in keyed_names and mesh.name in mesh_nodes]
    rest_turns = rotations.from_matrix(local[:, :3, :3])
    for clip, kept, precision in zip(avatar.clips, coding.keys, coding.tracks, strict=True):
        animation = Animation(builder, clip.name, _start_seconds(avatar, clip))
        seconds = (clip.frames - clip.frames[0]) / avatar.fps
        translations = rotations.transform(local, clip.translations)
        turns = rotations.multiply(rest_turns, clip.rotations)
        tracks = (translations, turns, clip.scales)
        moving = moved_parts([clip], len(bone_nodes))
        keyed = moved_parts([clip, stance], len(bone_nodes)) if coding.reader.resets_pose else moved
        if not keyed.any() and not keyed_meshes:
            keyed[:1, ROTATION] = True  # a clip needs a channel
        for bone, part in np.argwhere(keyed).tolist():
            is_key = kept.bones[:, bone, part]
            values = tracks[part][is_key, bone]
            stepped = bool(clip.stepped[bone, part])
            animation.add_channel(
                bone_nodes[bone],
                TRANSFORM_PATHS[part],
                seconds[is_key],
                values,
                stepped=stepped,
                precision=precision.of(bone, part) if precision and moving[bone, part] else 0,
            )
        for mesh in keyed_meshes:
            _add_weights(animation, mesh_nodes[mesh.name], mesh, clip, kept, avatar.fps)
        if animation.entry["channels"]:
            builder.add("animations", animation.entry)


def _start_seconds(avatar: Avatar, clip: Clip) -> float:
    """As in the source, unless the clip is to loop, where the wait would show."""
    if any(change.kind == "loop" for change in avatar.changes):
        return 0.0
    return float(np.clip(avatar.component(FirstKeys).seconds.get(clip.name, 0), 0, LATEST_FIRST_KEY_SECONDS))


def _add_weights(animation: Animation, node: int, mesh: Mesh, clip: Clip, kept: Keys, fps: float) -> None:
    """One channel sets all of a mesh's keys. Where only some are stepped, they get a key just before each step."""
    columns = [index for index, track in enumerate(clip.shapes) if track.mesh == mesh.name]
    is_key = kept.shapes[:, columns].any(axis=1)
    frames = np.union1d(clip.frames[[0, -1]], clip.frames[is_key])
    moving = [clip.shapes[index] for index in columns if np.ptp(clip.shapes[index].values)]
    all_stepped = bool(moving) and all(track.stepped for track in moving)
    for track in moving:
        if track.stepped and not all_stepped:
            steps = np.flatnonzero(np.diff(track.values))
            just_before = np.maximum(clip.frames[steps], clip.frames[steps + 1] - _STEP_FRAMES)
            frames = np.union1d(frames, just_before)
    seconds = (frames - clip.frames[0]) / fps
    animation.add_channel(node, "weights", seconds, _weights_at(frames, mesh, clip), stepped=all_stepped)


def _weights_at(frames: Array, mesh: Mesh, clip: Clip) -> Array:
    """(F, S) the value of each of a mesh's shape keys at (F,) frames."""
    without_bones = clip.of_bones(np.zeros(0, np.int64))
    keyed = {track.key: track.values for track in without_bones.at(frames).shapes if track.mesh == mesh.name}
    columns = []
    for key in mesh.shape_keys:
        if key.muted:
            columns.append(np.zeros(len(frames)))
        else:
            columns.append(keyed.get(key.name, np.full(len(frames), key.value)))
    return np.column_stack(columns)
