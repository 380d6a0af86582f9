"""Put a video's pictures together: a backdrop with a floor, the shadow, the cast and the subtitles."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from ...core.steps import Status, Steps
from ...formats.message import Colour
from ...geometry.arrays import Array
from ...geometry.framing import View
from ...geometry.signals import fade
from ...model.avatar import Avatar
from ...model.posing import outline
from ...rendering.painter import Painter
from .lettering import Lettering
from .subtitles import Subtitle

# The backdrop's light. A strength is a share of the way to white: more gives depth, and pales the colour.
_WALL_LIGHT = 0.1
_FLOOR_LIGHT = 0.13
_LIGHT_GAIN = 1.3
_WALL_LIGHT_RADIUS = 1.1
"""From the middle, where the picture's edges are at 1."""
_WALL_END = 0.66
_FLOOR_START = 0.84
"""Shares of the picture's height, from the top. Between the two, the wall runs into the floor."""

_SHADOW_OPACITY = 0.62
_SHADOW_COLOUR = (8, 10, 18)
_SHADOW_BLUR = 0.02
"""Sideways, as a share of the cast's height."""
_SHADOW_FORESHORTENING = 3
"""The floor is seen at a low angle, so the blur is so many times narrower in the picture's height."""
_FLOOR_PERCENTILE = 10
"""Of the lowest point on each frame, so that neither jumps nor a few frames that dip move the floor."""
_FLOOR_REACH = 0.6
"""In picture heights below the middle. The edge is at 0.5, and the shadow reaches a little above the floor's line."""

_TEXELS_A_PIXEL = 2
_SHADOW_TEXTURE_SIDE = 64
"""Where only the shadow is drawn here, which needs no more than a rough alpha."""
_JPEG_QUALITY = 96
_FULL_CHROMA = 0
"""As Pillow's `subsampling`."""


@dataclass(frozen=True)
class _Stage:
    """In the cast's space and units."""

    up: Array
    """(3,) a direction."""
    floor: float
    """Its level along `up`."""
    cast_height: float


@dataclass(frozen=True)
class _Plate:
    """A subtitle, ready to paste."""

    frames: range
    picture: Image.Image
    corner: tuple[int, int]


def backdrop(background: Colour | Image.Image, size: tuple[int, int]) -> Image.Image:
    """A picture covers it. A colour becomes a wall that runs into a floor, with a pool of light in the middle."""
    if isinstance(background, Image.Image):
        return ImageOps.fit(background.convert("RGB"), size)
    light = _pool_of_light(size)[..., None]
    colour = np.array(background)
    brightness = colour.max() ** 0.5  # so that black stays black
    lit = colour + light * (1 - colour) * brightness * _LIGHT_GAIN
    dither = np.random.default_rng(0).random(light.shape) - 0.5  # against banding
    pixels = 255 * lit + np.where(light > 0, dither, 0)
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def _pool_of_light(size: tuple[int, int]) -> Array:
    """(H, W) its strength, from the top row."""
    width, height = size
    y, x = np.mgrid[0 : 1 : height * 1j, -1 : 1 : width * 1j]
    from_middle = np.hypot(x, 2 * y - 1)
    on_wall = _WALL_LIGHT * fade(from_middle, _WALL_LIGHT_RADIUS, 0)
    on_floor = _FLOOR_LIGHT * fade(y, _WALL_END, _FLOOR_START) * fade(np.abs(x), 1, 0)
    return on_wall + on_floor


def write_pictures(
    cast: Avatar,
    views: list[View],
    up: Array,
    behind: Image.Image,
    subtitles: list[Subtitle],
    lettering: Lettering,
    folder: Path,
    photograph: Callable[[int], Array] | None,
) -> Steps[list[Path]]:
    """Write a JPEG for each view. `up` is a (3,) direction in the cast's space.

    Where another renderer is to draw the cast, `photograph` gives it on a frame: (H, W, 4) bytes, from the bottom row.
    """
    clip = cast.clips[0]
    size = behind.size
    texture_side = _SHADOW_TEXTURE_SIDE if photograph else _TEXELS_A_PIXEL * max(size)
    painter = Painter(cast, texture_side)
    stage = _stage_of(cast, up)
    plates = [_plate_of(subtitle, lettering, cast.fps) for subtitle in subtitles]
    paths = []
    for frame, view in enumerate(views):
        yield Status("Rendering", frame / len(views))
        picture = behind.copy()
        painter.pose(clip.take(slice(frame, frame + 1)))
        if _shows_floor(view, size, stage):
            picture.paste(_SHADOW_COLOUR, mask=_shadow_mask(painter, view, size, stage))
        pixels = photograph(frame) if photograph else painter.picture(view, size)
        figures = ImageOps.flip(Image.fromarray(pixels))  # Pillow is slow to read a reversed array
        picture.paste(figures, mask=figures)
        for plate in plates:
            if frame in plate.frames:
                picture.paste(plate.picture, plate.corner, plate.picture)
        path = folder / f"{frame:06}.jpg"
        picture.save(path, quality=_JPEG_QUALITY, subsampling=_FULL_CHROMA)
        paths.append(path)
    return paths


def _stage_of(cast: Avatar, up: Array) -> _Stage:
    levels = outline(cast, cast.clips[0]) @ up
    floor = np.percentile(levels.min(axis=1), _FLOOR_PERCENTILE)
    return _Stage(up, float(floor), cast_height=float(np.ptp(levels[0])))


def _plate_of(subtitle: Subtitle, lettering: Lettering, fps: float) -> _Plate:
    start, end, text = subtitle
    picture, corner = lettering.typeset(text)
    return _Plate(range(round(start * fps), round(end * fps)), picture, corner)


def _shows_floor(view: View, size: tuple[int, int], stage: _Stage) -> bool:
    above_centre = stage.floor - view.centre @ stage.up
    foreshortening = view.axes[:, 1] @ stage.up
    lowest_shown = -_FLOOR_REACH * view.side * size[1] / max(size)
    return bool(above_centre * foreshortening > lowest_shown)


def _shadow_mask(painter: Painter, view: View, size: tuple[int, int], stage: _Stage) -> Image.Image:
    """It is blurred while it is small, and then stretched over the picture."""
    darkness = painter.shadow(view, size, stage.up, stage.floor, stage.cast_height)[::-1]
    shadow = Image.fromarray((_SHADOW_OPACITY * darkness).astype(np.uint8))
    radius = _SHADOW_BLUR * stage.cast_height / view.side * max(shadow.size)
    blurred = shadow.filter(ImageFilter.GaussianBlur((radius, radius / _SHADOW_FORESHORTENING)))
    return blurred.resize(size, Image.Resampling.BILINEAR)
