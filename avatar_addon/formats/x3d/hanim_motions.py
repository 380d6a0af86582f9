"""Read an HAnimMotion. Its channels are as in BVH: angles in degrees, and rotations in the order given."""

import re

import numpy as np

from ...core import limits
from ...core.errors import require
from ...core.report import Report, listed
from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.clip import ROTATION, TRANSLATION
from ..xml_text import Element
from . import hanim_names
from .document import Document
from .fields import label, number, numbers, words
from .hanim_nodes import Bone, Take, Track, description_of, name_of

_CHANNEL = re.compile("[xyz](position|rotation)")
_DEFAULT_FRAME_SECONDS = 0.1
_SHORTEST_FRAME_SECONDS = 1e-4
_LONGEST_FRAME_SECONDS = 100


def read(document: Document, motion: Element, bones: list[Bone], fps: float, report: Report) -> Take | None:
    """None for a motion without values."""
    joint_names = _unquoted_words(motion, "joints")
    channels = _channels_by_joint(motion)
    require(len(channels) == len(joint_names), f"{label(motion)} has not one set of channels for each of its joints")
    width = sum(map(len, channels))
    if not width:
        return None
    rows = numbers(motion, "values", width).reshape(-1, width)
    if not len(rows):
        return None
    rows = _played_rows(motion, rows)
    frame_seconds = number(motion, "frameDuration", _DEFAULT_FRAME_SECONDS)
    is_possible = _SHORTEST_FRAME_SECONDS <= frame_seconds <= _LONGEST_FRAME_SECONDS
    require(is_possible, f"the frameDuration of {label(motion)} is not a length of time")
    limits.POSES.check(len(rows) * len(bones))

    take = Take(description_of(motion) or name_of(motion), np.arange(len(rows)) * frame_seconds * fps)
    bone_numbers: dict[str, int] = {}
    for index, bone in enumerate(bones):
        bone_numbers.setdefault(_comparable(bone.name), index)
    rows = rows * _enabled_channels(motion, width)
    by_joint = np.split(rows, np.cumsum([len(names) for names in channels])[:-1], axis=1)
    unknown = []
    for joint_name, channel_names, values in zip(joint_names, channels, by_joint, strict=True):
        bone_number = bone_numbers.get(_comparable(joint_name))
        if bone_number is not None:
            stored = document.pose(bones[bone_number].node)
            for part, track in _tracks(channel_names, values, stored.translation).items():
                take.tracks[bone_number, part] = track
        elif joint_name.upper() != "IGNORED":
            unknown.append(joint_name)
    if unknown:
        report.warn(f'The motion "{take.name}" moves {listed(unknown)}, which the humanoid lacks.')
    return take


def _comparable(joint_name: str) -> str:
    """A motion and its humanoid may use different versions of H-Anim's names."""
    return hanim_names.standard(joint_name) or joint_name


def _unquoted_words(motion: Element, field: str) -> list[str]:
    return motion.get(field, "").replace(",", " ").replace('"', " ").split()


def _channels_by_joint(motion: Element) -> list[list[str]]:
    """In lower case. In the file each joint's channels follow their count, which only serves as a separator here."""
    channels: list[list[str]] = []
    for word in map(str.lower, _unquoted_words(motion, "channels")):
        if word.isdecimal():
            channels.append([])
            continue
        require(channels and _CHANNEL.fullmatch(word), f'{label(motion)} has the unknown channel "{word[:20]}"')
        channels[-1].append(word)
    return channels


def _played_rows(motion: Element, rows: Array) -> Array:
    """Those of the (F, C) rows that the motion's first frame, last frame and increment choose, as they are played."""
    first = max(0, int(number(motion, "startFrame", 0)))
    last = max(0, int(number(motion, "endFrame", 0)))
    if first < len(rows):
        rows = rows[first : last + 1] if last > first else rows[first:]
    increment = int(number(motion, "frameIncrement", 1))
    return rows[::increment] if increment else rows[:1]


def _enabled_channels(motion: Element, width: int) -> Array:
    """(width,) a mask. Channels beyond the end of the stated list are enabled."""
    stated = [word.lower() != "false" for word in words(motion, "channelsEnabled")][:width]
    enabled = np.ones(width, bool)
    enabled[: len(stated)] = stated
    return enabled


def _tracks(channel_names: list[str], values: Array, stored_translation: Array) -> dict[int, Track]:
    """One joint's tracks by part, from its (F, C) values. An axis without a channel keeps the (3,) translation."""
    translations = np.tile(stored_translation, (len(values), 1))
    quaternions = np.tile(rotations.NO_TURN, (len(values), 1))
    for name, column in zip(channel_names, values.T, strict=True):
        axis = "xyz".index(name[0])
        if name.endswith("position"):
            translations[:, axis] = column
        else:
            about_axis = rotations.from_vector(np.outer(np.radians(column), np.eye(3)[axis]))
            quaternions = rotations.multiply(quaternions, about_axis)
    tracks = {TRANSLATION: Track(translations)}
    if any(name.endswith("rotation") for name in channel_names):
        tracks[ROTATION] = Track(quaternions)
    return tracks
