"""The short video that lets any player show who is inside an avatar file."""

import numpy as np

from ...animation import mixing
from ...core.steps import Steps
from ...geometry import framing
from ...humanoid.body import facing_axes
from ...model import stick_figure
from ...model.avatar import Avatar
from ...model.leaps import without_calibration
from ...model.posing import outline
from ..pipeline.blender_access import need_blender
from .subject import first_clip_of, rest_pose

_SIZE = (256, 256)
_FPS = 12
_SAMPLES = 6
_SECONDS = (2.0, 4.0)
_BACKGROUND = (0.36, 0.41, 0.5)
_FLATTERING = ("Wave", "Walk", "Dance", "Run", "Idle")
_YAW, _PITCH = 25.0, 8.0


def preview_video(avatar: Avatar) -> Steps[bytes]:
    """A whole MP4. An avatar that has no motion is turned round. The open scene is left alone."""
    need_blender()
    from ...blender.render import film, studio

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
    with studio.studio(moving, _SIZE, _SAMPLES, discard_scene=False) as lit:
        lit.follow(views)
        return (yield from film.shoot(lit, film.Edit(len(views), _BACKGROUND, quality="LOWEST")))
