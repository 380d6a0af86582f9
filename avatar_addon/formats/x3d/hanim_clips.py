"""Clips from an H-Anim file: one for each TimeSensor that moves the humanoid, and one for each HAnimMotion.

A sensor's routes lead to interpolators, and theirs to joints and displacers. All of them are sampled at all of their
keys, and the joints' fields are then brought into the axes of the bones.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from ...core import limits
from ...core.errors import require
from ...core.names import distinct
from ...core.report import Report
from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.clip import ROTATION, SCALE, TRANSLATION, Clip, FaceAction, ShapeTrack
from ...model.skeleton import Skeleton
from ..xml_text import Element
from . import hanim_motions
from .document import Document, Pose, definitions
from .fields import Notes, label, number, numbers
from .hanim_nodes import Bone, KeysByDisplacer, Take, Track, description_of, name_of

_PARTS = {"translation": TRANSLATION, "rotation": ROTATION, "scale": SCALE}
"""By the field of a transform."""
_VALUE_WIDTHS = {"translation": 3, "rotation": 4, "scale": 3, "weight": 1}
_LONGEST_CYCLE_SECONDS = 1e6
_SAME_KEY = 3e-8
"""As a fraction of the clip, for keys that are written with 8 digits."""
_KEY_LOOKAHEAD = _SAME_KEY * 10
"""A sample that falls this little short of a key is at that key, and so takes the value after a jump."""
_SAME_FRAME = 0.005
"""In frames. Keys that are nearer give one sample."""
_SAME_SPAN = 0.01
"""In frames. If the noted frames miss the cycleInterval by more, the file has been edited and they are passed over."""
_NOISE = 1e-9
"""What the changes of space leave of a channel at rest: of a scale, or as a fraction of the skeleton's reach."""
_CLOCK_SUFFIX = re.compile(r"(?<=.)_?(Timer|TimeSensor|Clock)$")


@dataclass(frozen=True)
class _Curve:
    """What drives one field of a bone's node or of a displacer."""

    source: Element
    """An interpolator, or the sensor itself."""
    target: Element
    field: str
    keys: Array
    """(K,) fractions of the cycle."""
    values: Array
    """(K, ...) as the file has them."""


def read(
    document: Document,
    humanoid: Element,
    bones: list[Bone],
    skeleton: Skeleton,
    shape_keys: KeysByDisplacer,
    fps: float,
    report: Report,
) -> tuple[Clip, ...]:
    wiring = _Wiring(document, bones, shape_keys)
    sensors = definitions(document.root, "TimeSensor")
    motions = [document.resolved(node) for node in humanoid.iter("HAnimMotion")]
    limits.CLIPS.check(len(sensors) + len(motions))
    takes = []
    frame_count = 0
    for node in (*sensors, *dict.fromkeys(motions)):
        if node.tag == "TimeSensor":
            take = _take_of_sensor(document, node, wiring, fps)
        else:
            take = hanim_motions.read(document, node, bones, fps, report)
        if take:
            takes.append(take)
            frame_count = limits.FRAMES.check(frame_count + len(take.frames))
            limits.POSES.check(frame_count * len(bones))
    if not takes and any(_stores_a_pose(document, bone) for bone in bones):
        takes.append(Take("Pose", np.zeros(1)))
    if not takes and wiring.reaches_a_bone():
        report.warn("The humanoid is moved by scripts or prototypes, which are not run; it has no clips.")
    names = distinct([take.name for take in takes])
    return tuple(_as_clip(document, take, name, bones, skeleton) for take, name in zip(takes, names, strict=True))


class _Wiring:
    """The document's routes, and the nodes of the humanoid that they may lead to."""

    def __init__(self, document: Document, bones: list[Bone], shape_keys: KeysByDisplacer) -> None:
        self.bone_numbers = {bone.node: index for index, bone in enumerate(bones)}
        self.shape_keys = shape_keys
        self._routes: dict[Element, list[tuple[Element, str]]] = {}
        """For each node, the nodes and fields that it sends to."""
        for route in document.root.iter("ROUTE"):
            start = document.named.get(route.get("fromNode", "").strip())
            end = document.named.get(route.get("toNode", "").strip())
            if start is not None and end is not None:
                field = route.get("toField", "").strip().removeprefix("set_")
                self._routes.setdefault(start, []).append((end, field))

    def reaches_a_bone(self) -> bool:
        targets = (node for ends in self._routes.values() for node, _ in ends)
        return any(node in self.bone_numbers for node in targets)

    def curves_of(self, sensor: Element) -> list[_Curve]:
        curves = []
        for node, field in self._routes.get(sensor, []):
            if field == "weight" and node in self.shape_keys:  # the clock's own fraction is the weight
                ramp = np.array([0.0, 1.0])
                curves.append(_Curve(sensor, node, field, ramp, ramp))
            elif field == "fraction" and node.tag.endswith("Interpolator"):
                curves += self._interpolated(node)
        return curves

    def _interpolated(self, interpolator: Element) -> list[_Curve]:
        curves = []
        for target, field in self._routes.get(interpolator, []):
            moves_bone = field in _PARTS and target in self.bone_numbers
            moves_shape_key = field == "weight" and target in self.shape_keys
            if not (moves_bone or moves_shape_key):
                continue
            keys = numbers(interpolator, "key")
            values = numbers(interpolator, "keyValue", _VALUE_WIDTHS[field])
            require(len(keys) == len(values), f"{label(interpolator)} has not one value for each of its keys")
            require((np.diff(keys) >= 0).all(), f"the keys of {label(interpolator)} do not ascend")
            if len(keys):
                curves.append(_Curve(interpolator, target, field, keys, values))
        return curves


def _take_of_sensor(document: Document, sensor: Element, wiring: _Wiring, fps: float) -> Take | None:
    """None for a sensor that moves nothing of the humanoid, unless Avaport wrote it for a clip."""
    notes = Notes(sensor)
    curves = wiring.curves_of(sensor)
    if not curves and not notes:
        return None
    seconds = number(sensor, "cycleInterval", 1)
    noted_frames = notes.numbers("frames")
    require(0 < seconds < _LONGEST_CYCLE_SECONDS, f"the cycleInterval of {label(sensor)} is not a length of time")
    frames = noted_frames if _fit_cycle(noted_frames, seconds * fps) else _frames_of_keys(curves, seconds, fps)
    limits.FRAMES.check(len(frames))
    limits.POSES.check(len(frames) * len(curves))
    face_actions = _noted_face_actions(notes)
    take = Take(notes.text("name", _clip_name(sensor)), frames, face_actions=face_actions)

    fractions = (frames - frames[0]) / (seconds * fps)
    shapes: dict[tuple[str, str], ShapeTrack] = {}
    for curve in curves:
        values = document.quaternions(curve.values) if curve.field == "rotation" else curve.values
        track = _sampled(curve.keys, values, fractions)
        if curve.field in _PARTS:
            take.tracks[wiring.bone_numbers[curve.target], _PARTS[curve.field]] = track
            continue
        curve_notes = Notes(curve.source)
        if "reset" in curve_notes:  # it only undoes what another clip did to the key
            continue
        face_action = curve_notes.text("companion")
        if face_action not in {action.name for action in face_actions}:
            face_action = ""
        for mesh, key in wiring.shape_keys[curve.target]:
            shapes[mesh, key] = ShapeTrack(mesh, key, track.values, track.stepped, face_action)
    take.shapes = list(shapes.values())
    return take


def _fit_cycle(frames: Array, cycle_frames: float) -> bool:
    """Whether (F,) noted frames can be those of a cycle of that many frames."""
    if len(frames) < 2:
        return len(frames) == 1
    ascend = (np.diff(frames) > 0).all()
    return bool(ascend and abs(np.ptp(frames) - cycle_frames) < _SAME_SPAN)


def _frames_of_keys(curves: list[_Curve], seconds: float, fps: float) -> Array:
    """(F,) the frames at which any curve has a key, and both ends of the cycle."""
    keys = [curve.keys.clip(0, 1) for curve in curves]
    frames = np.unique(np.concatenate([[0, 1], *keys])) * seconds * fps
    return frames[np.diff(frames, append=np.inf) > _SAME_FRAME]


def _noted_face_actions(notes: Notes) -> tuple[FaceAction, ...]:
    spans = notes.numbers("companionFrames").tolist()
    rows = zip(notes.texts("companions"), spans[::2], spans[1::2], strict=False)
    return tuple(FaceAction(name, start, end) for name, start, end in rows)


def _clip_name(sensor: Element) -> str:
    """WalkTimer is the clock of Walk."""
    return description_of(sensor) or _CLOCK_SUFFIX.sub("", name_of(sensor))


def _sampled(keys: Array, values: Array, fractions: Array) -> Track:
    """Sample (K,), (K, 3) or (K, 4) values at (F,) fractions of the cycle. Those of four columns are quaternions.

    The track is stepped if the values only ever change by a jump, where one of the (K,) keys is repeated.
    """
    last = len(keys) - 1
    before = np.clip(np.searchsorted(keys, fractions + _KEY_LOOKAHEAD, "right") - 1, 0, last)
    after = np.minimum(before + 1, last)
    gaps = np.maximum(keys[after] - keys[before], _SAME_KEY)
    blend = ((fractions - keys[before]) / gaps).clip(0, 1)

    changes = np.diff(values.reshape(len(keys), -1), axis=0).any(axis=1)
    is_jump = np.diff(keys) == 0
    stepped = bool(changes.any() and is_jump[changes].all())

    if values.shape[1:] == (4,):
        return Track(rotations.slerp(values[before], values[after], blend), stepped)
    if values.ndim > 1:
        blend = blend[:, None]
    return Track(values[before] + (values[after] - values[before]) * blend, stepped)


def _stores_a_pose(document: Document, bone: Bone) -> bool:
    """Whether the node's own fields take it away from rest."""
    return not np.allclose(document.matrix(bone.node), bone.local)


def _as_clip(document: Document, take: Take, name: str, bones: list[Bone], skeleton: Skeleton) -> Clip:
    clip = Clip.still(name, take.frames, len(bones))
    for index, bone in enumerate(bones):
        stored = document.pose(bone.node)
        is_driven = any((index, part) in take.tracks for part in _PARTS.values())
        if not is_driven and not _stores_a_pose(document, bone):
            continue
        tracks = []
        for part in _PARTS.values():
            held = Track(np.tile(stored[part], (len(take.frames), 1)))
            tracks.append(take.tracks.get((index, part), held))
        pose = Pose(*(track.values for track in tracks))
        scales_along_bone = "length" in Notes(bone.node) and bool((stored.scale == 1).all())
        translations, turns, scales = _in_bone_axes(document, bone, skeleton.unbind[index], pose, scales_along_bone)
        clip.translations[:, index] = translations
        clip.rotations[:, index] = turns
        clip.scales[:, index] = scales
        clip.stepped[index] = [track.stepped for track in tracks]
    translation_noise = _NOISE * float(np.abs(skeleton.heads).max(initial=0))
    return replace(
        clip,
        translations=np.where(np.abs(clip.translations) < translation_noise, 0.0, clip.translations),
        rotations=rotations.without_flips(clip.rotations),
        scales=np.where(np.abs(clip.scales - 1) < _NOISE, 1.0, clip.scales),
        shapes=tuple(take.shapes),
        face_actions=take.face_actions,
    )


def _in_bone_axes(
    document: Document, bone: Bone, unbind: Array, pose: Pose, scales_along_bone: bool
) -> tuple[Array, Array, Array]:
    """A node's poses as its bone's change from rest: translations (F, 3), quaternions (F, 4) and scales (F, 3).

    `unbind` (4, 4) goes from the world to the bone. A joint that Avaport wrote scales along its bone's axes, so its
    scale is taken as it is, which keeps the rotation even where the scale is zero.
    """
    parent_to_bone = unbind @ bone.above
    bone_to_node = rotations.invert(parent_to_bone @ bone.local)
    if not scales_along_bone:
        return rotations.decompose(parent_to_bone @ document.matrix(bone.node, pose) @ bone_to_node)
    unscaled = pose._replace(scale=np.ones_like(pose.scale))
    bases = parent_to_bone @ document.matrix(bone.node, unscaled) @ bone_to_node
    return bases[:, :3, 3], rotations.from_matrix(bases[:, :3, :3]), pose.scale
