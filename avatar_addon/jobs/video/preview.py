"""The short video that lets any player show who is inside an avatar file."""

import tempfile
from pathlib import Path

import numpy as np

from ...animation import mixing
from ...core.steps import Status, Steps
from ...geometry import framing
from ...geometry.arrays import Array
from ...humanoid.body import facing_axes
from ...model import pictures
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.leaps import without_calibration
from ...model.posing import outline
from ...rendering import stick_figure
from ...rendering.painter import painter_for
from ..pipeline.blender_access import need_blender
from .subject import first_clip_of, rest_pose, with_swing

_SIZE = (256, 256)
_FPS = 12
_SHORTEST_SECONDS = 2.0
_LONGEST_SECONDS = 4.0
_BLEND_SECONDS = 0.3
_BACKGROUND = (0.36, 0.41, 0.5)
_PREFERRED_CLIPS = ("Wave", "Walk", "Dance", "Run", "Idle")
_YAW_DEGREES = 25.0
_PITCH_DEGREES = 8.0


def preview_video(avatar: Avatar) -> Steps[bytes]:
    """A whole MP4. An avatar that has no motion is turned round. The open scene is left alone."""
    need_blender()
    from ...blender.render import film

    axes = facing_axes(avatar)
    visible = stick_figure.visible(avatar)
    clip = _preferred_motion(visible)
    moving = _repeating(visible, clip) if clip else _at_rest(visible)
    points = outline(moving, moving.clips[0])
    views = _following_views(points, axes) if clip else _circling_views(points, axes)
    painter = painter_for(moving, max(_SIZE))
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{frame:06}.png") for frame in range(len(views))]
        for frame, (view, path) in enumerate(zip(views, paths, strict=True)):
            yield Status("Rendering", frame / len(views))
            painter.pose(moving.clips[0].take(slice(frame, frame + 1)))
            path.write_bytes(pictures.encode_png(painter.picture(view, _SIZE)))
        edit = film.Edit(len(views), _BACKGROUND, quality="LOWEST")
        return (yield from film.encode(paths, edit, _SIZE, _FPS))


def _preferred_motion(avatar: Avatar) -> Clip | None:
    motions = [clip for clip in avatar.clips if not mixing.is_pose(avatar, clip)]
    if not motions:
        return None
    preferred = first_clip_of(avatar.with_clips(*motions), *_PREFERRED_CLIPS)
    return without_calibration(preferred or motions[0])


def _repeating(avatar: Avatar, clip: Clip) -> Avatar:
    """With one clip at the video's rate, which plays this one a whole number of times, unless that is too long."""
    once = clip.span / avatar.fps
    repeats = np.ceil(_SHORTEST_SECONDS / once)
    seconds = min(_LONGEST_SECONDS, once * repeats)
    repeating = mixing.chain(avatar, [(clip, seconds)], _FPS, _BLEND_SECONDS)
    return repeating.with_clips(with_swing(repeating, repeating.clips[0]))


def _at_rest(avatar: Avatar) -> Avatar:
    seconds = (_SHORTEST_SECONDS + _LONGEST_SECONDS) / 2
    return mixing.chain(avatar, [(rest_pose(avatar), seconds)], _FPS, _BLEND_SECONDS)


def _following_views(points: Array, body_axes: Array) -> list[framing.View]:
    """One for each frame of (F, N, 3) points. The columns of the (3, 3) axes are the body's left, back and up."""
    axes = framing.looking(body_axes, _YAW_DEGREES, _PITCH_DEGREES)
    aspect = 1.0
    smoothing_frames = _FPS // 2
    return framing.track(points, axes, body_axes[:, 2], aspect, smoothing_frames)


def _circling_views(points: Array, body_axes: Array) -> list[framing.View]:
    """As `_following_views`, but once round points that stand still."""
    yaws = _YAW_DEGREES - 360 * np.arange(len(points)) / len(points)
    directions = [framing.looking(body_axes, yaw, _PITCH_DEGREES) for yaw in yaws]
    return framing.around(points[0], directions, points[0].mean(axis=0))
