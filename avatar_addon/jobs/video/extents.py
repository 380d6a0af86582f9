"""The room that an actor takes while it moves. The library's files never change, so what is measured is kept.

Each actor stands on the origin and faces -Y. Lengths are in metres.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from ...animation.gestures import puppet
from ...animation.retarget.retargeting import retarget
from ...core.report import Report
from ...formats.mp4 import avatar_file as avatar_files
from ...geometry.arrays import Array, length
from ...humanoid.body import Body
from ...humanoid.completing import completed
from ...humanoid.recognition.recognise import require_humanoid
from ...humanoid.roles import SIDES
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.posing import outline, skinning_matrices
from .blocking import Place

_KEPT_FILES = 32
_KEPT_EXTENTS = 512
_MOST_FRAMES = 150
_GRID_SHARE = 0.015
"""Of the actor's size. Points that are nearer to each other than this are kept as one."""
_HAND_ARM_LENGTHS = 0.4
"""From a wrist to the fingertips, with some to spare."""
_ELBOW = (0.55, 0, 0)
"""The furthest that an elbow sticks out. As a wrist is, it is outwards, forwards and up in arm lengths."""
_AXIS_ENDS = np.concatenate([np.eye(3), -np.eye(3)])


@dataclass(frozen=True)
class Extent:
    points: Array
    """(N, 3) wherever some of the actor gets to."""
    level: float
    """The picture must hold all that is above this."""

    @property
    def top(self) -> float:
        return float(self.points[:, 2].max())

    @property
    def half_width(self) -> float:
        return float(np.abs(self.points[:, 0]).max())

    def at(self, place: Place) -> "Extent":
        return replace(self, points=self.points @ place.rotation.T + (place.x, 0, 0))


def shown_points(extents: list[Extent]) -> Array:
    """(N, 3) what one picture of them all must hold."""
    points = np.concatenate([extent.points for extent in extents])
    return points[points[:, 2] >= min(extent.level for extent in extents)]


def seconds_of(clip_file: Path) -> float:
    source = _opened(clip_file)
    return source.clips[0].span / source.fps


@lru_cache(_KEPT_EXTENTS)
def of_motion(avatar_file: Path, motion: str | Path) -> Extent:
    """A starter gesture's goes down to the hands, and that of a clip's file to the feet."""
    avatar = _opened(avatar_file)
    clip = _played(avatar_file, motion)
    step = math.ceil(len(clip.frames) / _MOST_FRAMES)
    clip = clip.take(slice(None, None, step))
    cell = _GRID_SHARE * avatar.size
    points = cell * np.unique(np.round(outline(avatar, clip).reshape(-1, 3) / cell), axis=0)
    if isinstance(motion, Path):
        return Extent(points, float(points[:, 2].min()))
    shoulders, arm_lengths = _arms(avatar_file)
    return Extent(points, float((shoulders[:, 2] - (1 + _HAND_ARM_LENGTHS) * arm_lengths).min()))


def of_poses(avatar_file: Path, poses: Array) -> Extent:
    """Of the arms alone, for (N, 7) rows of a second and both wrists."""
    wrists = poses[:, 1:].reshape(-1, len(SIDES), 3)
    reached = wrists / length(wrists).clip(min=1)[..., None]
    elbows = np.broadcast_to(_ELBOW, (1, len(SIDES), 3))
    shoulders, arm_lengths = _arms(avatar_file)
    to_stage = np.array([(1, -1, 1), (-1, -1, 1)])
    hands = np.concatenate([reached, elbows]) + _HAND_ARM_LENGTHS * _AXIS_ENDS[:, None, None]
    points = (shoulders + hands * to_stage * arm_lengths[:, None]).reshape(-1, 3)
    return Extent(points, float(points[:, 2].min()))


def of_reach(avatar_file: Path) -> Extent:
    """Of the arms in any pose."""
    directions = [each for each in product((-1, 0, 1), repeat=3) if any(each)]
    return of_poses(avatar_file, np.array([(0, *each, *each) for each in directions], float))


@lru_cache(_KEPT_EXTENTS)
def _arms(avatar_file: Path) -> tuple[Array, Array]:
    """The (2, 3) shoulders and the (2,) lengths from there to the wrists, left and right, as the actor stands."""
    standing = _played(avatar_file, "Idle").take(slice(1))
    avatar = completed(_opened(avatar_file).with_clips(standing))
    body = Body(require_humanoid(avatar))
    skinning = skinning_matrices(avatar.skeleton, avatar.clips[0])
    shoulders, elbows, wrists = (
        np.concatenate([body.joint(skinning, side + part) for side in SIDES])
        for part in ("UpperArm", "LowerArm", "Hand")
    )
    return shoulders, length(elbows - shoulders) + length(wrists - elbows)


@lru_cache(1)
def _played(avatar_file: Path, motion: str | Path) -> Clip:
    """The last is kept, since the arms are measured on the idle clip just after its extent."""
    source = _opened(motion) if isinstance(motion, Path) else puppet.starter(motion)
    return retarget(source, _opened(avatar_file), Report(), in_place=isinstance(motion, Path), by_skin=False)[0]


@lru_cache(_KEPT_FILES)
def _opened(path: Path) -> Avatar:
    return avatar_files.unpack(path.read_bytes(), path.name).avatar
