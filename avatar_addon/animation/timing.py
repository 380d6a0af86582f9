"""Fit clips to formats that are strict about time, without changing how long they last."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model.avatar import Avatar
from ..model.clip import Clip

_FASTEST_FPS = 240
_MULTIPLES = range(1, 64)
"""Those that are tried, of the avatar's rate and of the clips' own."""
_ON_FRAME = 0.02
"""In frames. A sample that is this near to a whole frame counts as on it."""


def on_whole_frames(avatar: Avatar) -> Avatar:
    """Sample every clip on whole frames from 0, at the lowest rate that hits the clips' frames, or else their ends."""
    if not avatar.clips:
        return avatar
    clips = [clip.retimed(1, -clip.frames[0]) for clip in avatar.clips]
    factor = _rate_factor(clips, most=max(1.0, _FASTEST_FPS / avatar.fps))
    resampled = tuple(_resampled(clip.retimed(factor)) for clip in clips)
    return replace(avatar, clips=resampled, fps=avatar.fps * factor)


def _rate_factor(clips: Sequence[Clip], most: float) -> float:
    """The factor on the frame rate, from 1 to `most`, for clips that start on frame 0."""
    spacing = _usual_spacing(max(clips, key=lambda clip: len(clip.frames)))
    multiples = [multiple / base for base in (1, spacing) for multiple in _MULTIPLES]
    factors = sorted({1.0, most, *(factor for factor in multiples if 1 <= factor <= most)})
    samples = np.concatenate([clip.frames for clip in clips])
    ends = np.array([clip.span for clip in clips])
    for frames in (samples, ends):
        for factor in factors:
            scaled = frames * factor
            if np.abs(scaled - scaled.round()).max() < _ON_FRAME:
                return factor
    return most


def _usual_spacing(clip: Clip) -> float:
    """The frames between its samples: their median, adjusted to divide the clip evenly."""
    if not clip.span:
        return 1.0
    return clip.span / round(clip.span / np.median(np.diff(clip.frames)))


def _resampled(clip: Clip) -> Clip:
    is_on_frame = np.abs(clip.frames - clip.frames.round()) < _ON_FRAME
    snapped = replace(clip, frames=np.where(is_on_frame, clip.frames.round(), clip.frames))
    return snapped.at(np.arange(round(clip.span) + 1.0))
