"""Fit clips to formats that are strict about time, without changing how long they last."""

from dataclasses import replace

import numpy as np

from ..model.avatar import Avatar

_FASTEST_FPS = 240
_ON_FRAME = 0.02


def from_zero(avatar: Avatar) -> Avatar:
    return replace(avatar, clips=tuple(clip.retimed(1, -clip.frames[0]) for clip in avatar.clips))


def on_whole_frames(avatar: Avatar) -> Avatar:
    """Sample every clip on whole frames from 0, at the lowest rate that hits the clips' frames, or else their ends."""
    clips = from_zero(avatar).clips
    if not clips:
        return avatar
    frames, ends = np.concatenate([clip.frames for clip in clips]), np.array([clip.span for clip in clips])
    longest = max(clips, key=lambda clip: len(clip.frames))
    usual = longest.span / round(longest.span / np.median(np.diff(longest.frames))) if longest.span else 1.0
    most = max(1.0, _FASTEST_FPS / avatar.fps)
    factors = sorted({1.0, most, *(n / base for base in (1, usual) for n in range(1, 64) if 1 <= n / base <= most)})
    fitting = (
        f for times in (frames, ends) for f in factors if np.abs(times * f - (times * f).round()).max() < _ON_FRAME
    )
    factor = next(fitting, most)
    sampled = []
    for clip in (clip.retimed(factor) for clip in clips):
        whole = np.arange(round(clip.span) + 1.0)
        near = np.abs(clip.frames - clip.frames.round()) < _ON_FRAME
        sampled.append(replace(clip, frames=np.where(near, clip.frames.round(), clip.frames)).at(whole))
    return replace(avatar, clips=tuple(sampled), fps=avatar.fps * factor)
