"""Read a BVH file as a skeleton and one clip. Its bones lie as Blender's importer lays them."""

import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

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

_MOTION = re.compile(r"\bMOTION\s+Frames\s*:?\s*(\d{1,12})[\s,;]+Frame\s*Time\s*:?\s*(\S+)", re.IGNORECASE)
_TOKEN = re.compile(
    r"\s*(?:(?:ROOT|JOINT)\s+(?P<name>[^\s{}][^{}\n]{0,1024}?)\s*\{|(?P<end>End\s+Site)[^{}\n]{0,80}\s*\{|(?P<close>\})"
    r"|OFFSET(?P<offset>(?:[\s,;]+[-+.\d][^\s{}]*){1,3})"
    r"|CHANNELS\s+(?P<count>\d{1,2})(?P<channels>(?:[\s,;]+[XYZ](?:position|rotation|scale))*))",
    re.IGNORECASE,
)
_SHORTEST_BONE, _STUB = 0.001, (0, 0.1, 0)
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp932", "cp1251"]
"""A few names among many numbers are too little to tell more of them apart."""
_END_OF_FILE_MARKS = "\x1a\0"
_LARGEST = 1e12


@dataclass
class _Joint:
    name: str
    parent: int
    offset: Array = field(default_factory=lambda: np.zeros(3))
    end: Array | None = None
    channels: dict[int, str] = field(default_factory=dict)
    """By their column."""


def read(path: Path, report: Report) -> Avatar:
    return decode(files.read_bytes(path), path, report)


def decode(data: bytes, path: Path, report: Report) -> Avatar:
    text = _text_of(data).strip()
    try:
        require(text[:9].upper() == "HIERARCHY", "it does not begin with HIERARCHY")
        if not (motion := _MOTION.search(text)):
            raise DamagedFileError('it has no MOTION section with "Frames" and "Frame Time"')
        joints = _joints(text[len("HIERARCHY") : motion.start()].rstrip(), f'"{path}"')
        width, stated = sum(len(joint.channels) for joint in joints), int(motion[1])
        require(width, "it has no channels")
        (frame_time,) = _numbers(motion[2], 1)[:1]
        require(1e-4 <= frame_time <= 10, f"its frame time is {frame_time:g} seconds")
        limits.POSES.check(limits.FRAMES.check(stated, f'"{path}"') * len(joints), f'"{path}"')
        values = _numbers(text[motion.end() :], width)
        frames = len(values) // width
        require(
            frames >= stated and not len(values) % width,
            f"it promises {stated} frames of {width} numbers and holds {len(values) / width:g}",
        )
        require(frames, "it has no frames")
    except DamagedFileError as error:
        raise AvaportError(f'"{path}" is not a whole BVH file: {error}. Export it again.') from error
    limits.POSES.check(limits.FRAMES.check(frames, f'"{path}"') * len(joints), f'"{path}"')
    if frames > stated:
        report.warn(f'"{path.name}" promises {stated} frames and holds {frames}. All were read.')
    skeleton = _skeleton(path.stem, joints)
    clip = _clip(path.stem, joints, skeleton, values.reshape(frames, width))
    upright = edits.transform(Avatar(path.stem, skeleton, clips=(clip,)), rotations.Z_TO_Y_UP.T, 1.0, np.zeros(3))
    return with_unit_by_size(replace(upright, fps=float(1 / frame_time)))


def _text_of(data: bytes) -> str:
    """BVH states no encoding, and programs write bones' names in that of their machine."""
    best = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf).best()
    return unix_lines(str(best or "")).rstrip(_END_OF_FILE_MARKS)


def _numbers(text: str, width: int) -> Array:
    """Commas part the numbers, unless the first row has its `width` numbers with them as decimal marks."""
    text = text.replace(";", " ").lstrip(", \t\n")
    first = text.partition("\n")[0].split()
    decimal = "." not in text and len(first) % width == 0 and all(re.fullmatch(r"[^,]+(,[^,]+)?", w) for w in first)
    try:
        values = np.array(text.replace(",", "." if decimal else " ").split(), np.float64)
    except ValueError as error:
        raise DamagedFileError(f"{str(error).rpartition(': ')[2][:40]} is not a number") from error
    require(len(values), "a number is missing")
    require((np.abs(values) < _LARGEST).all(), "it holds a value that is not a number")
    return values


def _joints(text: str, owner: str) -> list[_Joint]:
    joints, opened = list[_Joint](), list[int | None]()  # None stands for an End Site
    place = columns = 0
    while place < len(text):
        token, inside = _TOKEN.match(text, place), opened[-1] if opened else -1
        if (
            not token
            or (inside is None and not (token["offset"] or token["close"]))
            or (inside == -1 and not token["name"])
        ):
            raise DamagedFileError(
                f'"{text[place : place + 200].strip()[:40].split("{")[0]}" is out of place in its hierarchy'
            )
        place = token.end()
        if token["name"]:
            opened.append(limits.BONES.check(len(joints) + 1, owner) - 1)
            joints.append(_Joint(token["name"].replace("\0", ""), -1 if inside is None else inside))
        elif token["end"]:
            opened.append(None)
        elif token["close"]:
            opened.pop()
        elif token["offset"]:
            offset = _numbers(token["offset"].replace("\n", " "), 3)
            require(len(offset) == 3, f"an OFFSET has {len(offset)} numbers")
            setattr(joints[opened[-2 if inside is None else -1] or 0], "end" if inside is None else "offset", offset)
        else:
            names = re.findall(r"\w+", token["channels"].lower())
            require(
                len(names) == int(token["count"]), f"a joint promises {token['count']} channels and names {len(names)}"
            )
            joints[inside or 0].channels |= dict(enumerate(names, columns))
            columns += len(names)
    require(not opened, "its braces do not pair up")
    return joints


def _skeleton(name: str, joints: list[_Joint]) -> Skeleton:
    """Y up. A bone points at its End Site, or at the middle of its children."""
    parents, offsets = np.array([joint.parent for joint in joints]), np.array([joint.offset for joint in joints])
    below, heads = parents >= 0, offsets.copy()
    ways = sum_by(parents[below], offsets[below], len(joints))
    ways /= np.bincount(parents[below], minlength=len(joints)).clip(1)[:, None]
    for bone, joint in enumerate(joints):
        heads[bone] += heads[joint.parent] if joint.parent >= 0 else 0
        ways[bone] = ways[bone] if joint.end is None else joint.end
    ways = np.where(length(ways)[:, None] > _SHORTEST_BONE, ways, _STUB)
    axes = rotations.to_matrix(rotations.between(np.array([0.0, 1.0, 0.0]), ways))
    names = distinct([joint.name or "Joint" for joint in joints])
    return Skeleton(name, tuple(names), parents, rotations.affine(axes, heads), length(ways))


def _clip(name: str, joints: list[_Joint], skeleton: Skeleton, table: Array) -> Clip:
    """A position takes the place of the OFFSET on its own axis."""
    clip = Clip.still(name, np.arange(len(table)) + 1.0, len(joints))
    for bone, joint in enumerate(joints):
        shift, turn, scale = (np.copy(part[:, bone]) for part in (clip.translations, clip.rotations, clip.scales))
        for column, channel in joint.channels.items():
            axis, values = "xyz".index(channel[0]), table[:, column]
            if channel.endswith("position"):
                shift[:, axis] = values - joint.offset[axis]
            elif channel.endswith("scale"):
                scale[:, axis] = values
            else:
                turn = rotations.multiply(turn, rotations.from_vector(np.outer(np.radians(values), np.eye(3)[axis])))
        axes = skeleton.rest[bone, :3, :3]
        clip.translations[:, bone] = shift @ axes
        clip.rotations[:, bone] = np.column_stack([turn[:, 0], turn[:, 1:] @ axes])
        clip.scales[:, bone] = 1 + (scale - 1) @ axes**2  # exact for an even scale, or a bone along an axis
    return replace(clip, rotations=rotations.without_flips(clip.rotations))
