"""Clips from an H-Anim file: one for each TimeSensor that moves the humanoid, and one for each HAnimMotion."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from ...core import limits
from ...core.errors import require
from ...core.names import distinct
from ...core.report import Report, listed
from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.clip import ROTATION, Clip, FaceAction, ShapeTrack
from ...model.skeleton import Skeleton
from ..xml_text import Element
from . import hanim_names
from .document import Document
from .fields import Notes, label, number, numbers
from .hanim_nodes import Bone, name_of

_PARTS = {"translation": 0, "rotation": 1, "scale": 2}
_WIDTHS = {"translation": 3, "rotation": 4, "scale": 3, "weight": 1}
_SAME_KEY = 3e-8  # as a share of the clip, for keys that are written with 8 digits
_SAME_FRAME = 0.005


@dataclass
class _Take:
    name: str
    frames: Array
    poses: dict[tuple[int, int], tuple[Array, bool]] = field(default_factory=dict)
    """By bone and part: the values in X3D's terms, and whether they are stepped."""
    shapes: list[ShapeTrack] = field(default_factory=list)
    face_actions: tuple[FaceAction, ...] = ()


def read(
    document: Document,
    humanoid: Element,
    bones: list[Bone],
    skeleton: Skeleton,
    keys: dict[Element, list[tuple[str, str]]],
    fps: float,
    report: Report,
) -> tuple[Clip, ...]:
    routes: dict[Element, list[tuple[Element, str]]] = {}
    for route in document.root.iter("ROUTE"):
        start, end = (document.named.get(route.get(name, "").strip()) for name in ("fromNode", "toNode"))
        if start is not None and end is not None:
            routes.setdefault(start, []).append((end, route.get("toField", "").strip().removeprefix("set_")))
    places = {bone.node: index for index, bone in enumerate(bones)}
    sensors = [node for node in document.root.iter("TimeSensor") if not node.get("USE")]
    motions = [document.resolved(node) for node in humanoid.iter("HAnimMotion")]
    limits.CLIPS.check(len(sensors) + len(motions))
    takes, frames = [], 0
    for node in (*sensors, *dict.fromkeys(motions)):
        if node.tag == "TimeSensor":
            take = _timed(document, node, routes, places, keys, fps)
        else:
            take = _captured(document, node, bones, fps, report)
        if take:
            takes.append(take)
            frames = limits.FRAMES.check(frames + len(take.frames))
            limits.POSES.check(frames * len(bones))
    if not takes and any(not np.allclose(document.matrix(bone.node), bone.local) for bone in bones):
        takes = [_Take("Pose", np.zeros(1))]
    if not takes and any(end in places for ends in routes.values() for end, _ in ends):
        report.warn("The humanoid is moved by scripts or prototypes, which are not run; it has no clips.")
    names = distinct([take.name for take in takes])
    return tuple(
        _as_clip(document, replace(take, name=name), bones, skeleton) for take, name in zip(takes, names, strict=True)
    )


def _timed(
    document: Document,
    sensor: Element,
    routes: dict[Element, list[tuple[Element, str]]],
    places: dict[Element, int],
    keys: dict[Element, list[tuple[str, str]]],
    fps: float,
) -> _Take | None:
    notes, tracks = Notes(sensor), []
    for node, port in routes.get(sensor, []):
        if port == "weight" and node in keys:  # the clock's own fraction
            tracks.append((sensor, node, port, np.array([0.0, 1.0]), np.array([0.0, 1.0])))
        for target, part in routes.get(node, []) if port == "fraction" and node.tag.endswith("Interpolator") else []:
            if (part in _PARTS and target in places) or (part == "weight" and target in keys):
                shares, values = numbers(node, "key"), numbers(node, "keyValue", _WIDTHS[part])
                require(len(shares) == len(values), f"{label(node)} has not one value for each of its keys")
                require((np.diff(shares) >= 0).all(), f"the keys of {label(node)} do not ascend")
                tracks += [(node, target, part, shares, values)] if len(shares) else []
    if not tracks and not notes:
        return None
    seconds, stated = number(sensor, "cycleInterval", 1), notes.numbers("frames")
    require(0 < seconds < 1e6, f"the cycleInterval of {label(sensor)} is not a length of time")
    frames = np.unique(np.concatenate([[0, 1], *(track[3].clip(0, 1) for track in tracks)])) * seconds * fps
    frames = frames[np.diff(frames, append=np.inf) > _SAME_FRAME]
    if len(stated) == 1 or (len(stated) and (np.diff(stated) > 0).all() and abs(np.ptp(stated) - seconds * fps) < 0.01):
        frames = stated
    limits.POSES.check(limits.FRAMES.check(len(frames)) * len(tracks))
    spans = notes.numbers("companionFrames")
    face_actions = zip(notes.texts("companions"), spans[::2].tolist(), spans[1::2].tolist(), strict=False)
    take = _Take(
        notes.text("name", _clip_name(sensor)), frames, face_actions=tuple(FaceAction(*c) for c in face_actions)
    )
    wanted = (frames - frames[0]) / (seconds * fps)
    shapes: dict[tuple[str, str], ShapeTrack] = {}
    for node, target, part, shares, values in tracks:
        sampled, stepped = _sampled(shares, document.turns(values) if part == "rotation" else values, wanted)
        if part in _PARTS:
            take.poses[places[target], _PARTS[part]] = sampled, stepped
        elif "reset" not in Notes(node):
            face_action = Notes(node).text("companion")
            face_action = face_action if face_action in {action.name for action in take.face_actions} else ""
            shapes |= {key: ShapeTrack(*key, sampled, stepped, face_action) for key in keys[target]}
    take.shapes = list(shapes.values())
    return take


def _clip_name(sensor: Element) -> str:
    """WalkTimer is the clock of Walk."""
    name = name_of(sensor)
    return sensor.get("description", "").strip()[:60] or re.sub(r"(?<=.)_?(Timer|TimeSensor|Clock)$", "", name)


def _sampled(keys: Array, values: Array, wanted: Array) -> tuple[Array, bool]:
    """The values at the wanted shares, and whether they only ever change by a jump, where a key is repeated."""
    before = np.clip(np.searchsorted(keys, wanted + _SAME_KEY * 10, "right") - 1, 0, len(keys) - 1)
    after = np.minimum(before + 1, len(keys) - 1)
    share = ((wanted - keys[before]) / np.maximum(keys[after] - keys[before], _SAME_KEY)).clip(0, 1)
    changes, jumps = np.diff(values.reshape(len(keys), -1), axis=0).any(axis=1), np.diff(keys) == 0
    stepped = bool(changes.any() and jumps[changes].all())
    if values.shape[1:] == (4,):
        return rotations.slerp(values[before], values[after], share), stepped
    return values[before] + ((values[after] - values[before]).T * share).T, stepped


def _captured(document: Document, motion: Element, bones: list[Bone], fps: float, report: Report) -> _Take | None:
    """Channels as in BVH: degrees, and turns in the order given."""
    names, words = (motion.get(name, "").replace(",", " ").replace('"', " ").split() for name in ("joints", "channels"))
    channels: list[list[str]] = []
    for word in (word.lower() for word in words):
        known = re.fullmatch("[xyz](position|rotation)", word)
        require(word.isdecimal() or (channels and known), f'{label(motion)} has the unknown channel "{word[:20]}"')
        channels[-1:] = [[*channels[-1], word]] if known else [*channels[-1:], []]
    require(len(channels) == len(names), f"{label(motion)} has not one set of channels for each of its joints")
    if not (width := sum(map(len, channels))) or not len(rows := numbers(motion, "values", width).reshape(-1, width)):
        return None
    first, last = (max(0, int(number(motion, name, 0))) for name in ("startFrame", "endFrame"))
    rows = rows[first : last + 1 if last > first else None] if first < len(rows) else rows
    increment = int(number(motion, "frameIncrement", 1))
    rows = rows[::increment] if increment else rows[:1]
    duration = number(motion, "frameDuration", 0.1)
    require(1e-4 <= duration <= 100, f"the frameDuration of {label(motion)} is not a length of time")
    limits.POSES.check(len(rows) * len(bones))
    take = _Take(motion.get("description", "").strip()[:60] or name_of(motion), np.arange(len(rows)) * duration * fps)
    places = {hanim_names.standard(bone.name) or bone.name: index for index, bone in reversed(list(enumerate(bones)))}
    enabled = [word.lower() != "false" for word in motion.get("channelsEnabled", "").replace(",", " ").split()]
    rows = rows * np.array([*enabled, *[True] * width][:width])
    columns, unknown = iter(rows.T), []
    for name, joint_channels in zip(names, channels, strict=True):
        bone, values = places.get(hanim_names.standard(name) or name), [next(columns) for _ in joint_channels]
        if bone is None:
            unknown += [name] if name.upper() != "IGNORED" else []
            continue
        shift, turn = (
            np.tile(document.pose(bones[bone].node)[0], (len(rows), 1)),
            np.tile(rotations.NO_TURN, (len(rows), 1)),
        )
        for word, column in zip(joint_channels, values, strict=True):
            axis = "xyz".index(word[0])
            if word.endswith("position"):
                shift[:, axis] = column
            else:
                turn = rotations.multiply(turn, rotations.from_vector(np.outer(np.radians(column), np.eye(3)[axis])))
        take.poses[bone, 0] = shift, False
        if any(word.endswith("rotation") for word in joint_channels):
            take.poses[bone, ROTATION] = turn, False
    if unknown:
        report.warn(f'The motion "{take.name}" moves {listed(unknown)}, which the humanoid lacks.')
    return take


def _as_clip(document: Document, take: _Take, bones: list[Bone], skeleton: Skeleton) -> Clip:
    count = len(take.frames)
    clip = Clip.still(take.name, take.frames, len(bones))
    for index, bone in enumerate(bones):
        stored = document.pose(bone.node)
        if not any((index, part) in take.poses for part in range(3)) and np.allclose(
            document.matrix(bone.node), bone.local
        ):
            continue
        tracks = [take.poses.get((index, part), (np.tile(stored[part], (count, 1)), False)) for part in range(3)]
        (shift, _), (turn, _), (scale, _) = tracks
        inward = skeleton.unbind[index] @ bone.above
        outward = rotations.invert(inward @ bone.local)
        ours = "length" in Notes(bone.node) and (stored[2] == 1).all()  # its axes are those of its scale, even at zero
        basis = inward @ document.matrix(bone.node, (shift, turn, np.ones_like(scale) if ours else scale)) @ outward
        parts = (
            (basis[:, :3, 3], rotations.from_matrix(basis[:, :3, :3]), scale) if ours else rotations.decompose(basis)
        )
        clip.translations[:, index], clip.rotations[:, index], clip.scales[:, index] = parts
        clip.stepped[index] = [stepped for _, stepped in tracks]
    noise = 1e-9 * float(np.abs(skeleton.heads).max(initial=0))
    return replace(
        clip,
        translations=np.where(np.abs(clip.translations) < noise, 0.0, clip.translations),
        rotations=rotations.without_flips(clip.rotations),
        scales=np.where(np.abs(clip.scales - 1) < 1e-9, 1.0, clip.scales),
        shapes=tuple(take.shapes),
        face_actions=take.face_actions,
    )
