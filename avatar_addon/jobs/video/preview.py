"""The short video that lets any player show who is inside an avatar file."""

import tempfile
from pathlib import Path

import numpy as np

from ...animation import mixing
from ...core.steps import Status, Steps
from ...geometry import framing
from ...humanoid.body import facing_axes
from ...model import pictures
from ...model.avatar import Avatar
from ...model.leaps import without_calibration
from ...model.posing import outline
from ...rendering import stick_figure
from ...rendering.painter import painter_for
from ..pipeline.blender_access import need_blender
from .subject import first_clip_of, rest_pose

_SIZE = (256, 256)
_FPS = 12
_SECONDS = (2.0, 4.0)
_BACKGROUND = (0.36, 0.41, 0.5)
_FLATTERING = ("Wave", "Walk", "Dance", "Run", "Idle")
_YAW, _PITCH = 25.0, 8.0


def preview_video(avatar: Avatar) -> Steps[bytes]:
    """A whole MP4. An avatar that has no motion is turned round. The open scene is left alone."""
    need_blender()
    from ...blender.render import film

    axes, avatar = facing_axes(avatar), stick_figure.visible(avatar)
    motions = avatar.with_clips(*(clip for clip in avatar.clips if not mixing.is_pose(avatar, clip)))
    clip = first_clip_of(motions, *_FLATTERING) or next(iter(motions.clips), None)
    shortest, longest = _SECONDS
    if clip:
        clip = without_calibration(clip)
        once = clip.span / avatar.fps
        part = (clip, min(longest, once * np.ceil(shortest / once)))
    else:
        part = (rest_pose(avatar), (shortest + longest) / 2)
    moving = mixing.chain(avatar, [part], _FPS, 0.3)
    points = outline(moving, moving.clips[0])
    if clip:
        views = framing.track(points, framing.looking(axes, _YAW, _PITCH), axes[:, 2], 1.0, _FPS // 2)
    else:
        yaws = _YAW - 360 * np.arange(len(points)) / len(points)
        views = framing.around(points[0], [framing.looking(axes, yaw, _PITCH) for yaw in yaws], points[0].mean(axis=0))
    painter = painter_for(moving, max(_SIZE))
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{frame:06}.png") for frame in range(len(views))]
        for frame, (view, path) in enumerate(zip(views, paths, strict=True)):
            yield Status("Rendering", frame / len(views))
            painter.pose(moving.clips[0].take(slice(frame, frame + 1)))
            path.write_bytes(pictures.encode_png(painter.picture(view, _SIZE)))
        return (yield from film.encode(paths, film.Edit(len(views), _BACKGROUND, quality="LOWEST"), _SIZE, _FPS))
