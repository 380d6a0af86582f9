"""Tell the clips that are meant to repeat from those that only end where they began."""

import re

import numpy as np

from ..geometry.arrays import length, spread
from ..humanoid.labels import clip_labels
from ..model.avatar import Avatar
from ..model.clip import Clip
from .mixing import is_pose, loops, outline

_REPEATED_TERMS = {"Idle", "Walk", "Run", "Dance", "Swim", "Fly", "Climb", "Talk", "Listen"}
_UNLABELLED = "Clip"
_SAID_TO_LOOP = re.compile("loop|cycle", re.IGNORECASE)
_LEAST_SEAM_SPEED = 0.5  # of its usual speed
_SAMPLED_STEPS = 24


def cycles_of(avatar: Avatar) -> list[str]:
    """The names of those that close, and either are named as a cycle or do not slow down where they close."""
    names = []
    for clip, label in zip(avatar.clips, clip_labels(avatar), strict=True):
        if is_pose(avatar, clip) or not loops(avatar, clip):
            continue
        is_named = label.term in _REPEATED_TERMS or _SAID_TO_LOOP.search(clip.name)
        if is_named or (label.term == _UNLABELLED and _moves_through_seam(avatar, clip)):
            names.append(clip.name)
    return names


def _moves_through_seam(avatar: Avatar, clip: Clip) -> bool:
    starts = spread(len(clip.frames) - 1, _SAMPLED_STEPS)
    steps = length(outline(avatar, clip.take(starts + 1)) - outline(avatar, clip.take(starts))).mean(axis=1)
    speeds = steps / np.diff(clip.frames)[starts]
    return bool(min(speeds[0], speeds[-1]) > _LEAST_SEAM_SPEED * np.median(speeds) > 0)
