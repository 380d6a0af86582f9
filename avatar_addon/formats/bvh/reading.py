"""Read a BVH file as a skeleton and one clip. Its bones lie as Blender's importer lays them."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core import files, limits
from ...core.errors import AvaportError, DamagedFileError, require
from ...core.names import distinct
from ...core.report import Report
from ...core.text import unix_lines
from ...geometry import rotations
from ...geometry.arrays import Array, length, sum_by
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.skeleton import Skeleton
from ..units import with_unit_by_size
from .hierarchy import ANCHOR_SUFFIX, Joint, parse_joints, parse_numbers

_FIRST_WORD = "HIERARCHY"
_MOTION = re.compile(
    r"\bMOTION\s+Frames\s*:?\s*(?P<frames>\d{1,12})[\s,;]+Frame\s*Time\s*:?\s*(?P<seconds>\S+)", re.IGNORECASE
)
_SHORTEST_FRAME_SECONDS = 1e-4
_LONGEST_FRAME_SECONDS = 10
_SHORTEST_BONE = 0.001
"""In the file's unit. A shorter one has no direction to speak of, and becomes the stub."""
_STUB = (0, 0.1, 0)
_ALONG_BONE = np.array([0.0, 1.0, 0.0])
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp932", "cp1251"]
"""A few names among many numbers are too little to tell more of them apart."""
_END_OF_FILE_MARKS = "\x1a\0"


@dataclass(frozen=True)
class _Motion:
    joints: list[Joint]
    table: Array
    """(F, C) each channel's value: the file's unit, degrees, or a scale."""
    frame_seconds: float
    promised_frames: int


def read(path: Path, report: Report) -> Avatar:
    return decode(files.read_bytes(path), path, report)


def decode(data: bytes, path: Path, report: Report) -> Avatar:
    owner = f'"{path}"'
    try:
        motion = _parse(_text_of(data).strip(), owner)
    except DamagedFileError as error:
        raise AvaportError(f"{owner} is not a whole BVH file: {error}. Export it again.") from error
    frames = len(motion.table)
    _check_limits(frames, motion.joints, owner)
    if frames > motion.promised_frames:
        report.warn(f'"{path.name}" promises {motion.promised_frames} frames and holds {frames}. All were read.')
    skeleton = _skeleton(path.stem, motion.joints)
    clip = _clip(path.stem, motion, skeleton)
    y_up = Avatar(path.stem, skeleton, clips=(clip,))
    z_up = edits.transform(y_up, rotations.Z_TO_Y_UP.T, 1.0, np.zeros(3))
    return with_unit_by_size(replace(z_up, fps=1 / motion.frame_seconds))


def _text_of(data: bytes) -> str:
    """BVH states no encoding, and programs write bones' names in that of their machine."""
    from charset_normalizer import from_bytes  # it is slow to load, and few files need it

    best = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf).best()
    return unix_lines(str(best or "")).rstrip(_END_OF_FILE_MARKS)


def _parse(text: str, owner: str) -> _Motion:
    require(text[: len(_FIRST_WORD)].upper() == _FIRST_WORD, "it does not begin with HIERARCHY")
    header = _MOTION.search(text)
    if not header:
        raise DamagedFileError('it has no MOTION section with "Frames" and "Frame Time"')
    joints = parse_joints(text[len(_FIRST_WORD) : header.start()].rstrip(), owner)
    width = sum(len(joint.channels) for joint in joints)
    require(width, "it has no channels")
    frame_seconds = float(parse_numbers(header["seconds"], 1)[0])
    is_plausible = _SHORTEST_FRAME_SECONDS <= frame_seconds <= _LONGEST_FRAME_SECONDS
    require(is_plausible, f"its frame time is {frame_seconds:g} seconds")
    promised = int(header["frames"])
    _check_limits(promised, joints, owner)

    values = parse_numbers(text[header.end() :], width)
    frames, left_over = divmod(len(values), width)
    fault = f"it promises {promised} frames of {width} numbers and holds {len(values) / width:g}"
    require(frames >= promised and not left_over, fault)
    require(frames, "it has no frames")
    table = values.reshape(frames, width)
    return _Motion(_without_anchors(joints, table), table, frame_seconds, promised)


def _without_anchors(joints: list[Joint], table: Array) -> list[Joint]:
    """A joint that our writer hung from an anchor takes that one's place. Its positions in the (F, C) table follow."""
    kept: list[Joint] = []
    numbers = {-1: -1}
    children = np.bincount([joint.parent + 1 for joint in joints], minlength=len(joints) + 1)[1:]
    for index, joint in enumerate(joints):
        anchor = joints[joint.parent] if joint.parent >= 0 else None
        is_named = anchor and anchor.name == joint.name + ANCHOR_SUFFIX and children[joint.parent] == 1
        if anchor and is_named and not table[:, list(anchor.channels)].any():
            for column, channel in joint.channels.items():
                if channel.endswith("position"):
                    table[:, column] += anchor.offset["xyz".index(channel[0])]
            kept[-1] = replace(joint, parent=kept[-1].parent, offset=anchor.offset + joint.offset)
        else:
            kept.append(replace(joint, parent=numbers[joint.parent]))
        numbers[index] = len(kept) - 1
    return kept


def _check_limits(frames: int, joints: list[Joint], owner: str) -> None:
    limits.FRAMES.check(frames, owner)
    limits.POSES.check(frames * len(joints), owner)


def _skeleton(name: str, joints: list[Joint]) -> Skeleton:
    """Y up. A bone points at its End Site, or at the middle of its children."""
    parents = np.array([joint.parent for joint in joints])
    offsets = np.array([joint.offset for joint in joints])
    is_child = parents >= 0
    child_counts = np.bincount(parents[is_child], minlength=len(joints))
    to_tails = sum_by(parents[is_child], offsets[is_child], len(joints)) / child_counts.clip(1)[:, None]
    heads = np.zeros_like(offsets)
    for bone, joint in enumerate(joints):
        parent_head = heads[joint.parent] if joint.parent >= 0 else np.zeros(3)
        heads[bone] = parent_head + joint.offset
        if joint.end is not None:
            to_tails[bone] = joint.end
    to_tails = np.where(length(to_tails)[:, None] > _SHORTEST_BONE, to_tails, _STUB)
    axes = rotations.to_matrix(rotations.between(_ALONG_BONE, to_tails))
    names = distinct([joint.name or "Joint" for joint in joints])
    return Skeleton(name, tuple(names), parents, rotations.affine(axes, heads), length(to_tails))


def _clip(name: str, motion: _Motion, skeleton: Skeleton) -> Clip:
    """The file moves every joint in the file's axes, and a clip each bone in its own."""
    frames = np.arange(len(motion.table)) + 1.0
    clip = Clip.still(name, frames, len(skeleton))
    for bone, joint in enumerate(motion.joints):
        translations, turns, scales = _joint_motion(joint, motion.table)
        axes = skeleton.rest[bone, :3, :3]
        clip.translations[:, bone] = translations @ axes
        clip.rotations[:, bone] = np.column_stack([turns[:, 0], turns[:, 1:] @ axes])
        clip.scales[:, bone] = 1 + (scales - 1) @ axes**2  # exact for an even scale, or a bone along an axis
    return replace(clip, rotations=rotations.without_flips(clip.rotations))


def _joint_motion(joint: Joint, table: Array) -> tuple[Array, Array, Array]:
    """Its (F, 3) translations, (F, 4) quaternions and (F, 3) scales from rest, in the file's axes, from (F, C) values.

    A position takes the place of the OFFSET on its own axis.
    """
    translations = np.zeros((len(table), 3))
    turns = np.tile(rotations.NO_TURN, (len(table), 1))
    scales = np.ones((len(table), 3))
    for column, channel in joint.channels.items():
        axis = "xyz".index(channel[0])
        values = table[:, column]
        if channel.endswith("position"):
            translations[:, axis] = values - joint.offset[axis]
        elif channel.endswith("scale"):
            scales[:, axis] = values
        else:
            about_axis = rotations.from_vector(np.outer(np.radians(values), np.eye(3)[axis]))
            turns = rotations.multiply(turns, about_axis)
    return translations, turns, scales
