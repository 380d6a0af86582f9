"""Bake takes by letting Blender play them, so that constraints and drivers are in the result."""

from dataclasses import dataclass
from typing import TypeAlias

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
from .takes import BONE_PATH, CLIP_PROPERTY, Binding, Take

_PARTS = {
    "location": TRANSLATION,
    "rotation_quaternion": ROTATION,
    "rotation_euler": ROTATION,
    "rotation_axis_angle": ROTATION,
    "scale": SCALE,
}
_JUST_BEFORE_FRAMES = 1 / 32
"""How long before a stepped key the old value is sampled."""
_SAME_TIME_DECIMALS = 4
"""Jumps whose frames agree to so many decimals share a sample."""
_STILL_KEY = 1e-6
"""A shape key whose value stays this near to its rest has not moved."""
_FRAMES_PER_STATUS = 16

_Track: TypeAlias = tuple[compat.Animated, str]
"""An owner and a data path. All the curves of a vector are one track."""


@dataclass
class Recording:
    """What Blender evaluated on each frame of one take."""

    take: Take
    frames: Array
    """(F,) in the scene's frames."""
    bones: Array
    """(F, B, 4, 4) in world space."""
    placements: Array
    """(F, O, 4, 4) in world space: the avatar's meshes, then its rigs."""
    stepped: Array
    """(B, 3) whether each bone's translation, rotation and scale hold from one frame to the next."""
    hidden: dict[int, Array]
    """(F,) for each mesh that is shown and hidden, by its index."""
    shapes: tuple[ShapeTrack, ...] = ()
    face_actions: tuple[FaceAction, ...] = ()


def record_takes(
    evaluator: Evaluator, takes: list[Take], rig: RigReading, meshes: list[Mesh]
) -> Steps[list[Recording]]:
    samplings = [_Sampling(evaluator, take) for take in takes]
    total = limits.FRAMES.check(sum(len(sampling.frames) for sampling in samplings))
    limits.POSES.check(total * len(rig.skeleton))
    movers = [*evaluator.objects.meshes, *evaluator.objects.rigs]
    keys = evaluator.objects.keys
    recordings = []
    done = 0
    with evaluator.bones_only():
        for take, sampling in zip(takes, samplings, strict=True):
            evaluator.start(take)
            bones = []
            placements = []
            masks = []
            key_values: dict[types.Key, list[Array]] = {key: [] for key in keys}
            for frame in sampling.frames:
                if done % _FRAMES_PER_STATUS == 0:
                    yield Status("Playing the clips", done / total)
                done += 1
                evaluator.go_to(frame)
                bones.append(rig.world(evaluator))
                placements.append([evaluator.placement(obj) for obj in movers])
                masks.append(evaluator.hidden(take, np.array([frame])))
                for key, rows in key_values.items():
                    rows.append(evaluator.key_values(key))
            stepped = sampling.stepped_parts(rig)
            hidden = {index: np.concatenate([each[index] for each in masks]) for index in masks[0]}
            recording = Recording(take, sampling.frames, np.array(bones), np.array(placements), stepped, hidden)
            if not (np.isfinite(recording.bones).all() and np.isfinite(recording.placements).all()):
                raise AvaportError(f'The action "{take.name}" gives a pose that is not a number; mend its keys.')
            played = {key: np.array(rows) for key, rows in key_values.items()}
            _add_shapes(recording, evaluator, meshes, played, sampling.held)
            recordings.append(recording)
    return recordings


def _add_shapes(
    recording: Recording, evaluator: Evaluator, meshes: list[Mesh], played: dict[types.Key, Array], held: set[_Track]
) -> None:
    """Add a track for each shape key that is keyed or moves. `played` holds (F, K) values, with the basis first."""
    take = recording.take
    shapes = []
    face_actions = {}
    for obj, mesh in zip(evaluator.objects.meshes, meshes, strict=True):
        key = obj.data.shape_keys
        binding = next((binding for binding in take.bindings if binding.owner == key), None)
        keyed = set(binding.paths) if binding else set()
        has_face_action = binding is not None and _is_face_action(binding, take)
        for index, shape in enumerate(mesh.shape_keys, 1):
            path = key.key_blocks[index].path_from_id("value")
            values = played[key][:, index]
            face_action = ""
            if has_face_action and path in keyed:
                face_action = binding.action.name
                face_actions[face_action] = FaceAction(face_action, *binding.action.frame_range[:])
            if path in keyed or np.abs(values - shape.value).max() > _STILL_KEY:
                is_stepped = (key, path) in held
                shapes.append(ShapeTrack(mesh.name, shape.name, values, is_stepped, face_action))
    recording.shapes = tuple(shapes)
    recording.face_actions = tuple(face_actions.values())


def _is_face_action(binding: Binding, take: Take) -> bool:
    """Whether an action on shape keys is the artist's own, and has been joined to a body's take."""
    action = binding.action
    return action.name != take.name and not action.get(CLIP_PROPERTY) and not take.combines


class _Sampling:
    """The frames on which to record a take, so that stepped keys stay steps.

    A track whose keys all hold is flagged as stepped. Any other jump gets one more sample, just before it.
    """

    def __init__(self, evaluator: Evaluator, take: Take) -> None:
        holds, jumps = _holds_and_jumps(take)
        always_holding = {track for track, masks in holds.items() if np.concatenate(masks).all()}
        self._is_all_stepped = bool(jumps) and len(always_holding) == len(holds)
        self.held = always_holding & jumps.keys()
        """The tracks whose results hold from key to key."""
        if not self._is_all_stepped and _has_indirect_motion(evaluator):
            self.held = set()  # a track that moves smoothly may move any other

        unflagged_jumps: list[Array] = []
        if not self._is_all_stepped:
            flagged = {(owner, path) for owner, path in self.held if owner.id_type == "KEY" or _bone_part(path)}
            for track in jumps.keys() - flagged:
                unflagged_jumps += jumps[track]
        self.frames = _with_samples_before(take.frames(), np.concatenate([np.zeros(0), *unflagged_jumps]))

    def stepped_parts(self, rig: RigReading) -> Array:
        """(B, 3) for each bone's translation, rotation and scale."""
        stepped = np.full((len(rig.skeleton), 3), self._is_all_stepped)
        indices: dict[tuple[compat.Animated, str], int] = {source: index for index, source in enumerate(rig.sources)}
        for owner, path in self.held:
            if found := _bone_part(path):
                bone, part = found
                if (owner, bone) in indices:
                    stepped[indices[owner, bone], part] = True
        return stepped


def _holds_and_jumps(take: Take) -> tuple[dict[_Track, list[Array]], dict[_Track, list[Array]]]:
    """By track, for each curve: (K - 1,) whether each key holds; and, if any does, the frames on which it jumps."""
    holds: dict[_Track, list[Array]] = {}
    jumps: dict[_Track, list[Array]] = {}
    for binding in take.bindings:
        for path, curve, (frames, is_held) in zip(binding.paths, binding.curves, binding.keys, strict=True):
            track = binding.owner, path
            holds.setdefault(track, []).append(is_held)
            if is_held.any():
                values = np.array([point.co.y for point in curve.keyframe_points])
                is_jump = is_held & (np.diff(values) != 0)
                jumps.setdefault(track, []).append(frames[1:][is_jump])
    return holds, jumps


def _has_indirect_motion(evaluator: Evaluator) -> bool:
    has_drivers = any(drivers(block) for block in evaluator.dependencies)
    return has_drivers or any(bone.constraints for rig in evaluator.objects.rigs for bone in rig.pose.bones)


def _with_samples_before(frames: Array, jumps: Array) -> Array:
    """The ascending (F,) frames, and one just before each of the (J,) jumps unless there nearly is one."""
    samples = np.unique(jumps.round(_SAME_TIME_DECIMALS)) - _JUST_BEFORE_FRAMES
    samples = samples[(samples > frames[0]) & (samples < frames[-1])]
    previous = frames[np.searchsorted(frames, samples) - 1]
    is_needed = samples - previous > _JUST_BEFORE_FRAMES / 2
    return np.union1d(frames, samples[is_needed])


def _bone_part(path: str) -> tuple[str, int] | None:
    """The bone and the part of its pose that a data path leads to, if it does."""
    match = BONE_PATH.fullmatch(path)
    if not match or match["property"] not in _PARTS:
        return None
    return bpy.utils.unescape_identifier(match["bone"]), _PARTS[match["property"]]
