"""Cut a studio's pictures together with a background, subtitles and sound, in Blender's video sequencer."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import bpy
import numpy as np
from bpy import types

from ...core import paths
from ...core.errors import AvaportError
from ...core.steps import Status, Steps
from ...core.text import breakable
from ...formats import wholeness
from ...geometry.arrays import Array
from ...model.material import to_bytes, to_srgb
from .. import compat
from ..rollback import Rollback
from ..saving import blend_bytes
from ..sound import require_sound
from .studio import Studio, render

_BACKGROUND_CHANNEL = 1
_AVATAR_CHANNEL = 2
_SUBTITLE_CHANNEL = 3
_SOUND_CHANNEL = 4
_LETTER_SIZE = 0.055
"""As a share of the picture's shorter side."""
_SUBTITLE_WIDTH = 0.9
"""As a share of the picture's width."""
_SUBTITLE_LOCATION = (0.5, 0.04)
"""The middle of its lower edge, as shares of the picture's width and height from the bottom left."""
_SUBTITLE_BOX_COLOUR = (0, 0, 0, 0.6)
_KEYFRAME_SECONDS = 4
"""The longest time between keyframes. More gives a smaller file, in which seeking is slower."""
_MEASURING_FPS = 100
"""A sound's length is known only in whole frames, so this sets how finely it is measured."""


@dataclass(frozen=True)
class Edit:
    frames: int
    background: tuple[float, float, float] | Path
    """An sRGB colour, or a picture that is scaled to cover it."""
    subtitles: list[tuple[float, float, str]] = field(default_factory=list)
    """From a start to an end in seconds."""
    sound: Path | None = None
    quality: Literal["HIGH", "LOWEST"] = "HIGH"


def encode(pictures: list[Path], edit: Edit, size: tuple[int, int], fps: float) -> Steps[bytes]:
    """The video is made in the pictures' folder."""
    yield Status("Encoding the video")
    with _sequencer_scene(edit, size, fps) as scene:
        strip = compat.strips(scene).new_image("Avatar", str(pictures[0]), _AVATAR_CHANNEL, 0)
        for picture in pictures[1:]:
            strip.elements.append(picture.name)
        video = pictures[0].with_name("video.mp4")
        strip.blend_type = "ALPHA_OVER"
        scene.render.filepath = str(video)
        render(scene, animation=True)
        data = video.read_bytes() if video.exists() else b""
    wholeness.require_whole(wholeness.video_is_whole(data, edit.frames), "the video")
    return data


def encode_blend(studio: Studio, edit: Edit, stem: str) -> bytes:
    """The open file, with a scene that renders the same video. It is to be called `stem`.blend.

    It holds the sound, and looks for a background picture beside itself, under that picture's name. Blender stores the
    folder that each came from, so they are given to it from the current one.
    """
    settings = studio.scene.render
    size = settings.resolution_x, settings.resolution_y
    fps = settings.fps / settings.fps_base
    with tempfile.TemporaryDirectory() as folder:
        if edit.sound:
            edit = replace(edit, sound=_copy(edit.sound, Path(folder, f"sound{edit.sound.suffix}")))
        if isinstance(edit.background, Path):
            edit = replace(edit, background=_copy(edit.background, Path(folder, edit.background.name)))
        with chdir(folder), _sequencer_scene(edit, size, fps, path_text=lambda path: f"//{path}") as scene:
            strip = compat.strips(scene).new_scene("Avatar", studio.scene, _AVATAR_CHANNEL, 0)
            strip.blend_type = "ALPHA_OVER"
            scene.render.filepath = f"//{stem} render.mp4"
            studio.scene.name = "Avatar"
            scene.name = "Video"
            for sound in bpy.data.sounds:
                sound.pack()
            return blend_bytes()


def _copy(source: Path, copy: Path) -> Path:
    """Returns the copy's name alone."""
    shutil.copyfile(source, copy)
    return Path(copy.name)


def _whole_path(path: Path) -> str:
    return str(paths.whole(path))


def sound_seconds(path: Path) -> float:
    require_sound()
    with Rollback() as rollback:
        scene = rollback.temporary(bpy.data.scenes, bpy.data.scenes.new("Sound"))
        scene.render.fps = _MEASURING_FPS
        with suppress(RuntimeError):  # some versions refuse what they cannot read, and others make one frame of it
            strip = _add_sound(scene, _whole_path(path), rollback)
            frames = compat.strip_frames(strip)
            if frames > 1:
                return frames / _MEASURING_FPS
    raise AvaportError(f'"{path}" is no sound that Blender reads; give a WAV, Ogg, FLAC or MP3 file.')


def fonts_folder() -> Path:
    return Path(bpy.utils.system_resource("DATAFILES", path="fonts"))  # type: ignore[attr-defined]


def picture_pixels(path: Path) -> Array:
    """(H, W, 4) bytes, from the bottom row."""
    with Rollback() as rollback:
        image = rollback.temporary(bpy.data.images, bpy.data.images.load(_whole_path(path)))
        if image.source == "MOVIE" or not all(image.size):
            raise AvaportError(f'"{path}" is no picture that Blender reads; give a PNG, JPEG or WebP file.')
        values = np.empty(len(compat.pixels(image)), np.float32)
        compat.pixels(image).foreach_get(values)
        encoded = to_srgb(values) if image.is_float else values
        width, height = image.size
        return to_bytes(encoded).reshape(height, width, 4)


@contextmanager
def _sequencer_scene(
    edit: Edit, size: tuple[int, int], fps: float, path_text: Callable[[Path], str] = _whole_path
) -> Iterator[types.Scene]:
    """A scene that has everything but the avatar. `path_text` says how it refers to a file."""
    with Rollback() as rollback:
        rollback.callback(_remove_render_results, set(bpy.data.images))
        scene = rollback.temporary(bpy.data.scenes, bpy.data.scenes.new("Video"))
        _set_up_picture(scene, size, fps, edit.frames)
        _set_up_encoder(scene.render, edit)
        _add_background(scene, edit, path_text)
        for start, end, text in edit.subtitles:
            _add_subtitle(scene, round(start * scene.render.fps), round(end * scene.render.fps), text)
        if edit.sound:
            _add_sound(scene, path_text(edit.sound), rollback)
        yield scene


def _set_up_picture(scene: types.Scene, size: tuple[int, int], fps: float, frames: int) -> None:
    settings = scene.render
    settings.resolution_x, settings.resolution_y = size
    settings.resolution_percentage = 100
    whole_fps = max(1, round(fps))
    settings.fps = whole_fps
    settings.fps_base = whole_fps / fps
    settings.dither_intensity = 0
    scene.frame_start = 0
    scene.frame_end = frames - 1
    scene.frame_current = 0
    scene.view_settings.view_transform = "Standard"  # type: ignore[assignment]


def _set_up_encoder(settings: types.RenderSettings, edit: Edit) -> None:
    compat.write_video(settings.image_settings)
    video = settings.ffmpeg
    video.format = "MPEG4"
    video.codec = "H264"
    video.constant_rate_factor = edit.quality
    video.audio_codec = "AAC" if edit.sound else "NONE"
    video.gopsize = _KEYFRAME_SECONDS * settings.fps


def _remove_render_results(images_before: set[types.Image]) -> None:
    new_images = set(bpy.data.images) - images_before
    bpy.data.batch_remove([image for image in new_images if image.type == "RENDER_RESULT"])


def _add_background(scene: types.Scene, edit: Edit, path_text: Callable[[Path], str]) -> None:
    if not isinstance(edit.background, Path):
        fill = compat.new_effect(scene, "Background", "COLOR", _BACKGROUND_CHANNEL, 0, edit.frames)
        fill.color = edit.background
        return
    strip = compat.strips(scene).new_image("Background", path_text(edit.background), _BACKGROUND_CHANNEL, 0)
    compat.set_strip_frames(strip, edit.frames)
    height, width = picture_pixels(edit.background).shape[:2]
    scale = max(scene.render.resolution_x / width, scene.render.resolution_y / height)
    strip.transform.scale_x = scale
    strip.transform.scale_y = scale


def _add_subtitle(scene: types.Scene, first_frame: int, end_frame: int, text: str) -> None:
    if end_frame == first_frame:
        return
    strip = compat.new_effect(scene, "Subtitle", "TEXT", _SUBTITLE_CHANNEL, first_frame, end_frame - first_frame)
    strip.blend_type = "ALPHA_OVER"
    strip.wrap_width = _SUBTITLE_WIDTH
    strip.location = _SUBTITLE_LOCATION
    strip.font_size = _LETTER_SIZE * min(scene.render.resolution_x, scene.render.resolution_y)
    letters_per_line = int(strip.wrap_width * scene.render.resolution_x / strip.font_size)
    strip.text = breakable(text, letters_per_line)
    strip.use_box = True
    strip.box_color = _SUBTITLE_BOX_COLOUR
    compat.anchor_text_at_bottom(strip)


def _add_sound(scene: types.Scene, path: str, rollback: Rollback) -> compat.Strip:
    strip = compat.strips(scene).new_sound("Sound", path, _SOUND_CHANNEL, 0)
    rollback.temporary(bpy.data.sounds, strip.sound)
    return strip
