"""Clips as glTF's animations, each with its body and its face."""

from typing import Any

import numpy as np

from ...animation.keys import Keys
from ...geometry import rotations
from ...geometry.arrays import Array, unit
from ...model.avatar import Avatar
from ...model.clip import ROTATION, Clip, moved_parts
from ...model.mesh import Mesh
from .builder import Builder, Json
from .clip_reading import PARTS

_JUST_BEFORE = 1 / 32  # of a frame


class Animation:
    def __init__(self, builder: Builder, name: str) -> None:
        self._builder = builder
        self.entry: dict[str, Any] = {"name": name, "channels": [], "samplers": []}

    def add(self, node: int, path: str, seconds: Array, values: Array, *, stepped: bool = False) -> None:
        """Quaternions begin with W."""
        apart = np.diff(seconds.astype(np.float32), append=np.inf) > 0
        values = np.roll(unit(values), -1, axis=1) if path == "rotation" else values
        sampler: Json = {
            "input": self._builder.accessor(seconds[apart], bounded=True),
            "output": self._builder.accessor(values[apart].ravel() if path == "weights" else values[apart]),
        }
        self.entry["channels"].append({"sampler": len(self.entry["samplers"]), "target": {"node": node, "path": path}})
        self.entry["samplers"].append(sampler | ({"interpolation": "STEP"} if stepped else {}))


def add_clips(
    builder: Builder, avatar: Avatar, keys: list[Keys], local: Array, bones: list[int], meshes: dict[str, int]
) -> None:
    """`local` (B, 4, 4) are the bones' nodes at rest. What any clip moves, all set, so that none inherits a pose."""
    moved = moved_parts(list(avatar.clips), len(bones))
    played = {track.mesh for clip in avatar.clips for track in clip.shapes}
    faces = [mesh for mesh in avatar.meshes if mesh.name in played and mesh.name in meshes]
    moved[:1, ROTATION] |= not (moved.any() or faces)  # a clip needs a channel
    turns = rotations.from_matrix(local[:, :3, :3])
    for clip, kept in zip(avatar.clips, keys, strict=True):
        animation, seconds = Animation(builder, clip.name), (clip.frames - clip.frames[0]) / avatar.fps
        tracks = [rotations.transform(local, clip.translations), rotations.multiply(turns, clip.rotations), clip.scales]
        for bone, part in np.argwhere(moved).tolist():
            rows = kept.bones[:, bone, part]
            stepped = bool(clip.stepped[bone, part])
            animation.add(bones[bone], PARTS[part], seconds[rows], tracks[part][rows, bone], stepped=stepped)
        for mesh in faces:
            _add_weights(animation, meshes[mesh.name], mesh, clip, kept, avatar.fps)
        if animation.entry["channels"]:
            builder.add("animations", animation.entry)


def _add_weights(animation: Animation, node: int, mesh: Mesh, clip: Clip, kept: Keys, fps: float) -> None:
    """One channel sets all of a mesh's keys. Where only some are stepped, they get a key just before each step."""
    columns = [index for index, track in enumerate(clip.shapes) if track.mesh == mesh.name]
    frames = np.union1d(clip.frames[[0, -1]], clip.frames[kept.shapes[:, columns].any(axis=1)])
    moving = [clip.shapes[index] for index in columns if np.ptp(clip.shapes[index].values)]
    stepped = bool(moving) and all(track.stepped for track in moving)
    for track in (track for track in moving if track.stepped and not stepped):
        steps = np.flatnonzero(np.diff(track.values))
        frames = np.union1d(frames, np.maximum(clip.frames[steps], clip.frames[steps + 1] - _JUST_BEFORE))
    played = {t.key: t.values for t in clip.of_bones(np.zeros(0, np.int64)).at(frames).shapes if t.mesh == mesh.name}
    weights = [played.get(key.name, np.full(len(frames), key.value)) * (not key.muted) for key in mesh.shape_keys]
    animation.add(node, "weights", (frames - clip.frames[0]) / fps, np.column_stack(weights), stepped=stepped)
