"""Put a video's pictures together: a backdrop with a floor, the shadow, the cast and the subtitles."""

from collections.abc import Callable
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

_SHADOW = 0.62


def backdrop(background: Colour | Image.Image, size: tuple[int, int]) -> Image.Image:
    """A picture covers it. A colour becomes a wall that runs into a floor, with a pool of light in the middle."""
    if isinstance(background, Image.Image):
        return ImageOps.fit(background.convert("RGB"), size)
    y, x = np.mgrid[0 : 1 : size[1] * 1j, -1 : 1 : size[0] * 1j]
    light = 0.1 * fade(np.hypot(x, 2 * y - 1), 1.1, 0) + 0.13 * fade(y, 0.66, 0.84) * fade(np.abs(x), 1, 0)
    colour, grain = np.array(background), np.random.default_rng(0).random((*y.shape, 1)) - 0.5  # against banding
    pixels = 255 * (colour + light[..., None] * (1 - colour) * colour.max() ** 0.5 * 1.3) + grain * (
        light[..., None] > 0
    )
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


def write_pictures(
    cast: Avatar,
    views: list[View],
    up: Array,
    behind: Image.Image,
    subtitles: list[tuple[float, float, str]],
    lettering: Lettering,
    folder: Path,
    photograph: Callable[[int], Array] | None,
) -> Steps[list[Path]]:
    """`photograph` gives a frame's cast, where another renderer is to draw it."""
    clip, size, paths = cast.clips[0], behind.size, list[Path]()
    painter, levels = Painter(cast, 1 if photograph else 2 * max(size)), outline(cast, clip) @ up
    floor, height = float(np.percentile(levels.min(axis=1), 10)), float(np.ptp(levels[0]))
    plates = [(round(start * cast.fps), round(end * cast.fps), *lettering.set(text)) for start, end, text in subtitles]
    for frame, view in enumerate(views):
        yield Status("Rendering", frame / len(views))
        picture = behind.copy()
        painter.pose(clip.take(slice(frame, frame + 1)))
        if (floor - view.centre @ up) * (view.axes[:, 1] @ up) > -0.6 * view.side * size[1] / max(size):
            shadow = Image.fromarray((_SHADOW * painter.shadow(view, size, up, floor, height)[::-1]).astype(np.uint8))
            blur = 0.02 * height / view.side * max(shadow.size)
            picture.paste(
                (8, 10, 18),
                mask=shadow.filter(ImageFilter.GaussianBlur((blur, blur / 3))).resize(size, Image.Resampling.BILINEAR),
            )
        seen = Image.fromarray((photograph(frame) if photograph else painter.picture(view, size))[::-1])
        picture.paste(seen, mask=seen)
        for first, end, plate, place in plates:
            if first <= frame < end:
                picture.paste(plate, place, plate)
        paths.append(folder / f"{frame:06}.jpg")
        picture.save(paths[-1], quality=96, subsampling=0)
    return paths
