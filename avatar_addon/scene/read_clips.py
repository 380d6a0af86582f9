"""Bake takes by letting Blender play them, so that constraints and drivers are in the result."""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from ..model import limits
from ..model.arrays import Array
from ..model.clip import ROTATION, SCALE, TRANSLATION, Companion, ShapeTrack
from ..model.errors import AvaportError
from ..model.mesh import Mesh
from ..model.steps import Status, Steps
from .cast import drivers
from .read_bones import RigReading
from .stage import Stage
from .takes import BONE_PATH, CLIP_PROPERTY, Take

_PARTS = {"location": TRANSLATION, "scale": SCALE} | dict.fromkeys(
    ("rotation_quaternion", "rotation_euler", "rotation_axis_angle"), ROTATION
)
_JUST_BEFORE = 1 / 32
_FRAMES_PER_STATUS = 16


@dataclass
class Recording:
    """What Blender evaluated on each frame of one take."""

    take: Take
    frames: Array
    bones: Array
    """(F, B, 4, 4) in world space."""
    objects: Array
    """(F, O, 4, 4) in world space: the cast's meshes, then its rigs."""
    stepped: Array
    shapes: tuple[ShapeTrack, ...] = ()
    companions: tuple[Companion, ...] = field(default=())


def record_takes(stage: Stage, takes: list[Take], rig: RigReading, meshes: list[Mesh]) -> Steps[list[Recording]]:
    steps = [_Steps(stage, take) for take in takes]
    total = limits.FRAMES.check(sum(len(step.frames) for step in steps))
    limits.POSES.check(total * len(rig.skeleton))
    things, keys = [*stage.cast.meshes, *stage.cast.rigs], stage.cast.keys
    recordings, done = [], 0
    with stage.bones_only():
        for take, step in zip(takes, steps, strict=True):
            stage.start(take)
            bones, objects, values = [], [], []
            for frame in step.frames:
                if done % _FRAMES_PER_STATUS == 0:
                    yield Status("Playing the clips", done / total)
                done += 1
                stage.go(frame)
                bones.append(rig.world(stage))
                objects.append([stage.placement(thing) for thing in things])
                values.append([stage.key_values(key) for key in keys])
            recording = Recording(take, step.frames, np.array(bones), np.array(objects), step.of_bones(rig))
            if not (np.isfinite(recording.bones).all() and np.isfinite(recording.objects).all()):
                raise AvaportError(f'The action "{take.name}" gives a pose that is not a number; mend its keys.')
            played = {key: np.array([row[index] for row in values]) for index, key in enumerate(keys)}
            _add_shapes(recording, stage, meshes, played, step)
            recordings.append(recording)
    return recordings


def _add_shapes(
    recording: Recording, stage: Stage, meshes: list[Mesh], played: dict[Any, Array], steps: "_Steps"
) -> None:
    take, shapes, companions = recording.take, [], {}
    for thing, mesh in zip(stage.cast.meshes, meshes, strict=True):
        key = thing.data.shape_keys
        binding = next((binding for binding in take.bindings if binding.owner == key), None)
        keyed = set(binding.paths) if binding else set()
        guest = binding and binding.action.name != take.name and CLIP_PROPERTY not in binding.action
        guest = guest and not take.combines
        for index, shape in enumerate(mesh.shape_keys, 1):
            path, values = key.key_blocks[index].path_from_id("value"), played[key][:, index]
            if path in keyed or np.abs(values - shape.value).max() > 1e-6:
                companion = binding.action.name if binding and guest and path in keyed else ""
                shapes.append(ShapeTrack(mesh.name, shape.name, values, (key, path) in steps.held, companion))
                if binding and companion:
                    companions[companion] = Companion(companion, *binding.action.frame_range)
    recording.shapes, recording.companions = tuple(shapes), tuple(companions.values())


class _Steps:
    """Keeps stepped keys as steps: by a flag where a whole track holds, and otherwise by a sample just before."""

    def __init__(self, stage: Stage, take: Take) -> None:
        indirect = any(drivers(block) for block in stage.crew) or any(
            bone.constraints for rig in stage.cast.rigs for bone in rig.pose.bones
        )
        holds: dict[tuple[Any, str], list[Array]] = {}
        jumps: dict[tuple[Any, str], list[Array]] = {}
        for binding in take.bindings:
            for path, curve, (frames, held) in zip(binding.paths, binding.curves, binding.keys, strict=True):
                holds.setdefault((binding.owner, path), []).append(held)
                if held.any():
                    values = np.array([point.co.y for point in curve.keyframe_points])
                    jumps.setdefault((binding.owner, path), []).append(frames[1:][held & (np.diff(values) != 0)])
        self.held = {track for track in jumps if np.concatenate(holds[track]).all()}
        moving = {track for track, held in holds.items() if not np.concatenate(held).all()}
        self.everything = bool(jumps) and not moving
        if indirect and not self.everything:
            self.held = set()
        flagged = {track for track in self.held if track[0].id_type == "KEY" or self._bone_part(track[1])}
        unflagged = [] if self.everything else [frames for t in jumps.keys() - flagged for frames in jumps[t]]
        frames = take.frames()
        before = np.unique(np.concatenate([np.zeros(0), *unflagged]).round(4)) - _JUST_BEFORE
        before = before[(before > frames[0]) & (before < frames[-1])]
        clear = before - frames[np.searchsorted(frames, before) - 1] > _JUST_BEFORE / 2
        self.frames = np.union1d(frames, before[clear])

    @staticmethod
    def _bone_part(path: str) -> tuple[str, int] | None:
        match = BONE_PATH.fullmatch(path)
        return (bpy.utils.unescape_identifier(match[1]), _PARTS[match[2]]) if match and match[2] in _PARTS else None

    def of_bones(self, rig: RigReading) -> Array:
        stepped = np.full((len(rig.skeleton), 3), self.everything)
        places = {source: index for index, source in enumerate(rig.sources)}
        for owner, path in self.held:
            if (part := self._bone_part(path)) and (owner, part[0]) in places:
                stepped[places[owner, part[0]], part[1]] = True
        return stepped
