"""Clips as glTF's animations, each with its body and its face."""

import numpy as np

from ...animation.keys import Keys
from ...geometry import rotations
from ...geometry.arrays import Array, unit
from ...model.avatar import Avatar
from ...model.clip import ROTATION, Clip, moved_parts
from ...model.mesh import Mesh
from .builder import Builder, Json
from .terms import TRANSFORM_PATHS

_STEP_FRAMES = 1 / 32
"""How long a step takes in a channel that is otherwise linear."""


class Animation:
    """The entry of one animation, while its channels are added."""

    def __init__(self, builder: Builder, name: str) -> None:
        self._builder = builder
        self.entry: Json = {"name": name, "channels": [], "samplers": []}

    def add_channel(self, node: int, path: str, seconds: Array, values: Array, *, stepped: bool = False) -> None:
        """(K,) ascending `seconds`, and (K, W) `values` in the space of the node's parent. Quaternions begin with W."""
        if path == "rotation":
            values = np.roll(unit(values), -1, axis=1)
        is_apart = np.diff(seconds.astype(np.float32), append=np.inf) > 0  # glTF forbids two keys at one time
        values = values[is_apart]
        if path == "weights":
            values = values.ravel()
        sampler: Json = {
            "input": self._builder.add_accessor(seconds[is_apart], bounded=True),
            "output": self._builder.add_accessor(values),
        }
        if stepped:
            sampler["interpolation"] = "STEP"
        self.entry["channels"].append({"sampler": len(self.entry["samplers"]), "target": {"node": node, "path": path}})
        self.entry["samplers"].append(sampler)


def add_clips(
    builder: Builder,
    avatar: Avatar,
    keys: list[Keys],
    local: Array,
    bone_nodes: list[int],
    mesh_nodes: dict[str, int],
    stance: Clip,
) -> None:
    """Whatever any clip moves, every clip sets, so that none inherits a pose from the one that played before it.

    `local` (B, 4, 4) are the bones' nodes at rest, each in its parent's space. They stand in the one frame of `stance`,
    so every clip sets what that moves too.
    """
    moved = moved_parts([*avatar.clips, stance], len(bone_nodes))
    keyed_names = {track.mesh for clip in avatar.clips for track in clip.shapes}
    keyed_meshes = [mesh for mesh in avatar.meshes if mesh.name in keyed_names and mesh.name in mesh_nodes]
    if not moved.any() and not keyed_meshes:
        moved[:1, ROTATION] = True  # a clip needs a channel
    rest_turns = rotations.from_matrix(local[:, :3, :3])
    for clip, kept in zip(avatar.clips, keys, strict=True):
        animation = Animation(builder, clip.name)
        seconds = (clip.frames - clip.frames[0]) / avatar.fps
        translations = rotations.transform(local, clip.translations)
        turns = rotations.multiply(rest_turns, clip.rotations)
        tracks = (translations, turns, clip.scales)
        for bone, part in np.argwhere(moved).tolist():
            is_key = kept.bones[:, bone, part]
            values = tracks[part][is_key, bone]
            stepped = bool(clip.stepped[bone, part])
            animation.add_channel(bone_nodes[bone], TRANSFORM_PATHS[part], seconds[is_key], values, stepped=stepped)
        for mesh in keyed_meshes:
            _add_weights(animation, mesh_nodes[mesh.name], mesh, clip, kept, avatar.fps)
        if animation.entry["channels"]:
            builder.add("animations", animation.entry)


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
