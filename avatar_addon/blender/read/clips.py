"""Bake takes by letting Blender play them, so that constraints and drivers are in the result."""

from dataclasses import dataclass, field

import bpy
import numpy as np
from bpy import types

from ...core import limits
from ...core.errors import AvaportError
from ...core.steps import Status, Steps
from ...geometry.arrays import Array
from ...model.clip import ROTATION, SCALE, TRANSLATION, FaceAction, ShapeTrack
from ...model.mesh import Mesh
from .. import compat
from .bones import RigReading
from .evaluator import Evaluator
from .selection import drivers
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
    placements: Array
    """(F, O, 4, 4) in world space: the avatar's meshes, then its rigs."""
    stepped: Array
    shapes: tuple[ShapeTrack, ...] = ()
    face_actions: tuple[FaceAction, ...] = field(default=())


def record_takes(
    evaluator: Evaluator, takes: list[Take], rig: RigReading, meshes: list[Mesh]
) -> Steps[list[Recording]]:
    steps = [_Steps(evaluator, take) for take in takes]
    total = limits.FRAMES.check(sum(len(step.frames) for step in steps))
    limits.POSES.check(total * len(rig.skeleton))
    movers, keys = [*evaluator.objects.meshes, *evaluator.objects.rigs], evaluator.objects.keys
    recordings, done = [], 0
    with evaluator.bones_only():
        for take, step in zip(takes, steps, strict=True):
            evaluator.start(take)
            bones, placements, values = [], [], []
            for frame in step.frames:
                if done % _FRAMES_PER_STATUS == 0:
                    yield Status("Playing the clips", done / total)
                done += 1
                evaluator.go(frame)
                bones.append(rig.world(evaluator))
                placements.append([evaluator.placement(obj) for obj in movers])
                values.append([evaluator.key_values(key) for key in keys])
            recording = Recording(take, step.frames, np.array(bones), np.array(placements), step.of_bones(rig))
            if not (np.isfinite(recording.bones).all() and np.isfinite(recording.placements).all()):
                raise AvaportError(f'The action "{take.name}" gives a pose that is not a number; mend its keys.')
            played = {key: np.array([row[index] for row in values]) for index, key in enumerate(keys)}
            _add_shapes(recording, evaluator, meshes, played, step)
            recordings.append(recording)
    return recordings


def _add_shapes(
    recording: Recording, evaluator: Evaluator, meshes: list[Mesh], played: dict[types.Key, Array], steps: "_Steps"
) -> None:
    take, shapes, face_actions = recording.take, [], {}
    for obj, mesh in zip(evaluator.objects.meshes, meshes, strict=True):
        key = obj.data.shape_keys
        binding = next((binding for binding in take.bindings if binding.owner == key), None)
        keyed = set(binding.paths) if binding else set()
        guest = binding and binding.action.name != take.name and not binding.action.get(CLIP_PROPERTY)
        guest = guest and not take.combines
        for index, shape in enumerate(mesh.shape_keys, 1):
            path, values = key.key_blocks[index].path_from_id("value"), played[key][:, index]
            if path in keyed or np.abs(values - shape.value).max() > 1e-6:
                face_action = binding.action.name if binding and guest and path in keyed else ""
                shapes.append(ShapeTrack(mesh.name, shape.name, values, (key, path) in steps.held, face_action))
                if binding and face_action:
                    face_actions[face_action] = FaceAction(face_action, *binding.action.frame_range[:])
    recording.shapes, recording.face_actions = tuple(shapes), tuple(face_actions.values())


class _Steps:
    """Keeps stepped keys as steps: by a flag where a whole track holds, and otherwise by a sample just before."""

    def __init__(self, evaluator: Evaluator, take: Take) -> None:
        indirect = any(drivers(block) for block in evaluator.dependencies) or any(
            bone.constraints for rig in evaluator.objects.rigs for bone in rig.pose.bones
        )
        holds: dict[tuple[compat.Animated, str], list[Array]] = {}
        jumps: dict[tuple[compat.Animated, str], list[Array]] = {}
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
        places: dict[tuple[compat.Animated, str], int] = {source: index for index, source in enumerate(rig.sources)}
        for owner, path in self.held:
            if (part := self._bone_part(path)) and (owner, part[0]) in places:
                stepped[places[owner, part[0]], part[1]] = True
        return stepped
