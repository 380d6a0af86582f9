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

_BACKGROUND, _AVATAR, _SUBTITLES, _SOUND = 1, 2, 3, 4  # the sequencer's channels
_LETTER_SIZE = 0.055  # of the picture's shorter side


@dataclass(frozen=True)
class Edit:
    frames: int
    background: tuple[float, float, float] | Path
    """An sRGB colour, or a picture that is scaled to cover it."""
    subtitles: list[tuple[float, float, str]] = field(default_factory=list)
    """From a start to an end in seconds."""
    sound: Path | None = None
    quality: Literal["HIGH", "LOWEST"] = "HIGH"


def _format_of(studio: Studio) -> tuple[tuple[int, int], float]:
    settings = studio.scene.render
    return (settings.resolution_x, settings.resolution_y), settings.fps / settings.fps_base


def encode(pictures: list[Path], edit: Edit, size: tuple[int, int], fps: float) -> Steps[bytes]:
    """The video is made in the pictures' folder."""
    yield Status("Encoding the video")
    with _cutting_room(edit, size, fps) as scene:
        strip = compat.strips(scene).new_image("Avatar", str(pictures[0]), _AVATAR, 0)
        for picture in pictures[1:]:
            strip.elements.append(picture.name)
        video = pictures[0].with_name("video.mp4")
        strip.blend_type, scene.render.filepath = "ALPHA_OVER", str(video)
        render(scene, animation=True)
        data = video.read_bytes() if video.exists() else b""
    wholeness.require_whole(wholeness.video_is_whole(data, edit.frames), "the video")
    return data


def encode_blend(studio: Studio, edit: Edit, stem: str) -> bytes:
    """The open file, with a scene that renders the same video. It is to be called `stem`.blend.

    It holds the sound, and looks for a background picture beside itself, under that picture's name. Blender stores the
    folder that each came from, so they are given to it from the current one.
    """
    with tempfile.TemporaryDirectory() as folder:
        if edit.sound:
            edit = replace(edit, sound=_copied(edit.sound, Path(folder, f"sound{edit.sound.suffix}")))
        if isinstance(edit.background, Path):
            edit = replace(edit, background=_copied(edit.background, Path(folder, edit.background.name)))
        with chdir(folder), _cutting_room(edit, *_format_of(studio), path_text=lambda path: f"//{path}") as scene:
            strip = compat.strips(scene).new_scene("Avatar", studio.scene, _AVATAR, 0)
            strip.blend_type, scene.render.filepath = "ALPHA_OVER", f"//{stem} render.mp4"
            studio.scene.name, scene.name = "Avatar", "Video"
            for sound in bpy.data.sounds:
                sound.pack()
            return blend_bytes()


def _copied(source: Path, copy: Path) -> Path:
    """Returns the copy's name alone."""
    shutil.copyfile(source, copy)
    return Path(copy.name)


def _whole_path(path: Path) -> str:
    return str(paths.whole(path))


def sound_seconds(path: Path) -> float:
    require_sound()
    with Rollback() as rollback:
        scene = rollback.temporary(bpy.data.scenes, bpy.data.scenes.new("Sound"))
        scene.render.fps = 100
        with suppress(RuntimeError):  # some versions refuse what they cannot read, and others make one frame of it
            if (frames := compat.strip_frames(_add_sound(scene, _whole_path(path), rollback))) > 1:
                return frames / 100
    raise AvaportError(f'"{path}" is no sound that Blender reads; give a WAV, Ogg, FLAC or MP3 file.')


def fonts_folder() -> Path:
    return Path(bpy.utils.system_resource("DATAFILES", path="fonts"))  # type: ignore[attr-defined]


def picture_pixels(path: Path) -> Array:
    """(H, W, 4) bytes, from the bottom row."""
    with Rollback() as rollback:
        image = rollback.temporary(bpy.data.images, bpy.data.images.load(str(paths.whole(path))))
        if image.source == "MOVIE" or not all(image.size):
            raise AvaportError(f'"{path}" is no picture that Blender reads; give a PNG, JPEG or WebP file.')
        compat.pixels(image).foreach_get(values := np.empty(len(compat.pixels(image)), np.float32))
        return to_bytes(to_srgb(values) if image.is_float else values).reshape(image.size[1], image.size[0], 4)


@contextmanager
def _cutting_room(
    edit: Edit, size: tuple[int, int], fps: float, path_text: Callable[[Path], str] = _whole_path
) -> Iterator[types.Scene]:
    """A scene that has everything but the avatar. `path_text` says how it refers to a file."""
    with Rollback() as rollback:
        rollback.callback(_remove_render_results, set(bpy.data.images))
        scene = rollback.temporary(bpy.data.scenes, bpy.data.scenes.new("Video"))
        settings = scene.render
        settings.resolution_x, settings.resolution_y, settings.resolution_percentage = *size, 100
        settings.fps, settings.fps_base, settings.dither_intensity = max(1, round(fps)), max(1, round(fps)) / fps, 0
        scene.frame_start, scene.frame_end, scene.frame_current = 0, edit.frames - 1, 0
        scene.view_settings.view_transform = "Standard"  # type: ignore[assignment]
        compat.write_video(settings.image_settings)
        video = settings.ffmpeg
        video.format, video.codec, video.constant_rate_factor = "MPEG4", "H264", edit.quality
        video.audio_codec, video.gopsize = "AAC" if edit.sound else "NONE", 4 * settings.fps
        _add_background(scene, edit, path_text)
        for start, end, text in edit.subtitles:
            _add_subtitle(scene, round(start * settings.fps), round(end * settings.fps), text)
        if edit.sound:
            _add_sound(scene, path_text(edit.sound), rollback)
        yield scene


def _remove_render_results(images_before: set[types.Image]) -> None:
    new_images = set(bpy.data.images) - images_before
    bpy.data.batch_remove([image for image in new_images if image.type == "RENDER_RESULT"])


def _add_background(scene: types.Scene, edit: Edit, path_text: Callable[[Path], str]) -> None:
    if not isinstance(edit.background, Path):
        compat.new_effect(scene, "Background", "COLOR", _BACKGROUND, 0, edit.frames).color = edit.background
        return
    strip = compat.strips(scene).new_image("Background", path_text(edit.background), _BACKGROUND, 0)
    compat.set_strip_frames(strip, edit.frames)
    height, width = picture_pixels(edit.background).shape[:2]
    scale = max(scene.render.resolution_x / width, scene.render.resolution_y / height)
    strip.transform.scale_x = strip.transform.scale_y = scale


def _add_subtitle(scene: types.Scene, first: int, end: int, text: str) -> None:
    if end == first:
        return
    strip = compat.new_effect(scene, "Subtitle", "TEXT", _SUBTITLES, first, end - first)
    strip.blend_type, strip.wrap_width, strip.location = "ALPHA_OVER", 0.9, (0.5, 0.04)
    strip.font_size = _LETTER_SIZE * min(scene.render.resolution_x, scene.render.resolution_y)
    strip.text = breakable(text, int(strip.wrap_width * scene.render.resolution_x / strip.font_size))
    strip.use_box, strip.box_color = True, (0, 0, 0, 0.6)
    compat.stand_text_on_its_place(strip)


def _add_sound(scene: types.Scene, path: str, rollback: Rollback) -> compat.Strip:
    strip = compat.strips(scene).new_sound("Sound", path, _SOUND, 0)
    rollback.temporary(bpy.data.sounds, strip.sound)
    return strip
