"""Choose each image's size, format and quality from how it is used.

What the surface does not use becomes a smooth fill, which costs almost no bytes and does not bleed. Formats and
qualities are tried on a mosaic of some blocks, so that a large image is mostly encoded only once.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...core.report import Report
from ...core.steps import Progress
from ...geometry import raster
from ...geometry.arrays import Array
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import Image
from ...model.pictures import LOSSLESS
from .quality import EXACT_DB, Use, decibels, squared_errors, under, use_of
from .textures import resample, with_compressed_thumbnail

COLOUR_DB = 40.0
_DATA_DB_LESS, _MOST_RELIEF_DB, _SPARE_TO_HALVE_DB = 2.0, 4.0, 8.0
_WEBP, _AVIF, _JPEG = "image/webp", "image/avif", "image/jpeg"
_AVIF_WORTH, _AVIF_HEADER = 0.9, 250  # it decodes more slowly, and older programs cannot read it
_LARGEST_WEBP, _SMALLEST_HALVED, _MOST_TEXELS_WITH_CARE = 16383, 128, 1 << 20
_BLOCK, _BLOCKS_IN_A_ROW, _FILL_SCALE = 64, 5, 4
_FIRST_QUALITY = {_WEBP: 65, _AVIF: 45, _JPEG: 75}
_BYTES_A_DB, _MOST_THREADS = 1.12, 4


@dataclass(frozen=True)
class _Option:
    image: Image
    db: float
    quality: int = LOSSLESS


def compress(avatar: Avatar, mode: str, report: Report, progress: Progress, goal_db: float = COLOUR_DB) -> Avatar:
    """`mode` is auto, webp or jpeg. An image stays as it came where that is smallest, and the mode allows."""
    order = sorted(range(len(avatar.images)), key=lambda index: -len(avatar.images[index].data))
    images = list(avatar.images)
    with ExitStack() as stack:
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        stack.callback(pool.shutdown, cancel_futures=True)
        uses = list(pool.map(partial(use_of, avatar), range(len(images))))
        goals = _goals(avatar, uses, goal_db)
        jobs = {index: pool.submit(_Search(images[index], uses[index], goals[index], mode).best) for index in order}
        for index, image in enumerate(avatar.images):
            progress(index / len(images))
            found = jobs[index].result()
            images[index], report.texture_psnr_db[image.name] = found.image, round(found.db, 1)
            if mode == "jpeg" and found.image.mime != _JPEG:
                report.warn(f'The image "{image.name}" keeps its format, since JPEG cannot hold its transparency.')
            elif mode == "webp" and found.image.mime != _WEBP:
                report.warn(f'The image "{image.name}" is too large for WebP, and became a JPEG.')
            if found.image.size != image.size:
                size = "{} by {} pixels, which hold all its detail".format(*found.image.size)
                report.findings.setdefault("Images", {})[image.name] = size
    return with_compressed_thumbnail(replace(avatar, images=tuple(images)), mode)


def _goals(avatar: Avatar, uses: list[Use], goal_db: float) -> Array:
    """Bytes go furthest where texels are large, so each image's error goes by its texels to the area."""
    is_colour, areas = np.array([image.srgb for image in avatar.images]), np.array([use.area for use in uses]) + 1e-12
    densities, goals = np.array([use.texels.sum() for use in uses]) / areas, np.zeros(len(uses))
    for alike in filter(np.any, (is_colour, ~is_colour)):
        errors = densities[alike] / np.average(densities[alike], weights=areas[alike])
        errors = errors.clip(0.8, 10 ** (_MOST_RELIEF_DB / 10))
        goals[alike] = goal_db - 10 * np.log10(errors / np.average(errors, weights=areas[alike]))
    return goals - _DATA_DB_LESS * ~is_colour


class _Search:
    def __init__(self, image: Image, use: Use, goal: float, mode: str) -> None:
        self.image, self.use, self.goal, self.mode = image, use, goal, mode

    def best(self) -> _Option:
        image, mode, pixels = self.image, self.mode, self._used_channels()
        self.wanted, original = under(pixels, self.use.points, image.size), _Option(image, EXACT_DB)
        is_huge = max(image.size) > _LARGEST_WEBP
        mimes = [_JPEG] if mode == "jpeg" or is_huge else [_WEBP, _AVIF] if mode == "auto" else [_WEBP]
        if mimes == [_JPEG] and pixels[..., 3].min() < 255:
            return original
        options = [original] if mode == "auto" or image.mime in mimes else []
        if mode == "jpeg" or not self.use.nearest:
            lossy = self._lossy(self._filled(*self._halved(pixels)), mimes)
            options += [lossy] if lossy.db >= self.goal or (mimes == [_JPEG] and not options) else []
        is_flat = (
            image.mime == "image/png"
            and min(len(each.image.data) for each in (original, *options)) > len(image.data) / 4
        )
        if _WEBP in mimes and (is_flat or not options):
            options.append(self._whole(pixels, _WEBP, LOSSLESS))
        best = min(options, key=lambda option: len(option.image.data))
        mean = np.average(self.wanted[:, :3], axis=0, weights=self.wanted[:, 3] + 1e-3).round().astype(int)
        return replace(best, image=replace(best.image, mean=tuple(mean.tolist()))) if image.srgb else best

    def _used_channels(self) -> Array:
        """One that nothing reads repeats one that is read, which costs least."""
        pixels = pictures.shared_pixels(self.image).copy()
        read = [each in self.use.channels for each in "rgb"]
        if "a" not in self.use.channels:
            pixels[..., 3] = 255
        for channel in np.flatnonzero(~np.array(read)):
            pixels[..., channel] = pixels[..., read.index(True)] if any(read) else 255
        return pixels

    def _db(self, pixels: Array) -> float:
        found = under(pixels, self.use.points, self.image.size)
        return decibels(squared_errors(self.wanted, found, self.use, self.image.srgb).mean())

    def _halved(self, pixels: Array) -> tuple[Array, Array]:
        """And its used texels. It is halved for as long as next to nothing is lost, in any part that is used."""
        used, source, size = self.use.texels, pixels, self.image.size
        rows, columns = np.nonzero(used[:: (step := 1 + max(size) // 256), ::step])
        points = np.vstack([self.use.points[::4], np.column_stack([columns, rows]) * step])
        while (
            self.mode == "auto"
            and min(pixels.shape[:2]) >= _SMALLEST_HALVED
            and not np.any(np.mod(pixels.shape[:2], 2))
        ):
            height, width = np.floor_divide(pixels.shape[:2], 2).tolist()
            found = under(pictures.resized(pixels, width, height), points, size)
            errors = squared_errors(under(source, points, size), found, self.use, self.image.srgb)
            if decibels(max(part.mean() for part in np.array_split(errors, 32))) < self.goal + _SPARE_TO_HALVE_DB:
                break
            pixels = resample(pixels, used, width, height, srgb=self.image.srgb, is_normal=False)
            used = used.reshape(height, 2, width, 2).any(axis=(1, 3))
        return pixels, used

    def _filled(self, pixels: Array, used: Array) -> Array:
        margin, (height, width) = max(2, max(used.shape) // 512), used.shape
        kept = raster.grown(used, margin)
        is_cut_out = "a" in self.use.channels and not self.use.shows_all
        seen = raster.grown(used & (pixels[..., 3] > 0), margin) if is_cut_out else kept
        if seen.mean() > 0.95:
            return pixels
        small = pixels[::_FILL_SCALE, ::_FILL_SCALE].astype(np.float32)
        fill = pictures.resized(
            (raster.filled(small, seen[::_FILL_SCALE, ::_FILL_SCALE]) + 0.5).astype(np.uint8), width, height
        )
        np.copyto(fill, pixels, where=seen[..., None])
        fill[..., 3] = np.where(kept, pixels[..., 3], 0) if is_cut_out else fill[..., 3]
        return fill

    def _encoded(self, pixels: Array, mime: str, quality: int, texels: int) -> Image:
        options: dict[str, object] = {}
        if mime == _AVIF:
            speed = 6 if texels <= _MOST_TEXELS_WITH_CARE else 8
            options = {
                "speed": speed,
                "subsampling": "4:4:4",
                "advanced": {"tune": "psnr"},
                "max_threads": 2,
                "autotiling": False,
            }
        elif mime == _WEBP and quality < LOSSLESS:
            options = {"exact": True, "alpha_quality": 100 if self.use.shows_all else 70 + max(0, quality - 70) // 3}
        data = pictures.encode(pixels, mime, quality, **options)
        return replace(self.image, data=data, mime=mime, size=(pixels.shape[1], pixels.shape[0]))

    def _whole(self, pixels: Array, mime: str, quality: int) -> _Option:
        image = self._encoded(pixels, mime, quality, pixels.size // 4)
        return _Option(image, self._db(pictures.decode(image)), quality)

    def _on_mosaic(self, pixels: Array) -> Callable[[str, int], _Option]:
        """Blocks are drawn by their area on the avatar."""
        height, width = pixels.shape[:2]
        points = self.use.points * (width, height) // self.image.size
        starts = np.minimum(points // _BLOCK * _BLOCK, (width - _BLOCK, height - _BLOCK))
        blocks, count = starts @ (1, width), _BLOCKS_IN_A_ROW**2
        drawn = np.argsort(blocks, kind="stable")[(np.arange(count) * 2 + 1) * len(blocks) // (2 * count)]
        tiles = np.array([pixels[y : y + _BLOCK, x : x + _BLOCK] for x, y in starts[drawn]])
        mosaic = tiles.reshape(_BLOCKS_IN_A_ROW, _BLOCKS_IN_A_ROW, _BLOCK, _BLOCK, 4).swapaxes(1, 2)
        mosaic = mosaic.reshape(_BLOCKS_IN_A_ROW * _BLOCK, -1, 4)
        members = [np.resize(np.flatnonzero(blocks == blocks[point]), 400) for point in drawn]
        places = np.column_stack(np.divmod(np.arange(count), _BLOCKS_IN_A_ROW))[:, ::-1] * _BLOCK
        columns, rows = np.vstack(
            [points[own] - starts[own] + place for own, place in zip(members, places, strict=True)]
        ).T

        def attempt(mime: str, quality: int) -> _Option:
            image = self._encoded(mosaic, mime, quality, width * height)
            errors = squared_errors(mosaic[rows, columns], pictures.decode(image)[rows, columns], self.use, image.srgb)
            return _Option(image, decibels(errors.mean()), quality)

        return attempt

    def _lossy(self, pixels: Array, mimes: list[str]) -> _Option:
        is_large = min(pixels.shape[:2]) >= _BLOCK and pixels.size > 8 * (_BLOCK * _BLOCKS_IN_A_ROW) ** 2
        attempt = self._on_mosaic(pixels) if is_large else partial(self._whole, pixels)

        def cost(option: _Option) -> tuple[bool, float]:
            size = len(option.image.data) * _BYTES_A_DB ** np.clip(self.goal - option.db, -1, 1)
            return option.db < self.goal, (
                size - _AVIF_HEADER * is_large
            ) / _AVIF_WORTH if option.image.mime == _AVIF else size

        best = min((_least(partial(attempt, mime), _FIRST_QUALITY[mime], self.goal, 0.4) for mime in mimes), key=cost)
        return _least(partial(self._whole, pixels, best.image.mime), best.quality, self.goal, 1.2) if is_large else best


def _is_near(option: _Option, goal: float, slack: float) -> bool:
    """Or so small that coming nearer would save next to nothing."""
    return option.db < goal + slack or len(option.image.data) * (1 - _BYTES_A_DB ** (goal - option.db)) < 600 * slack


def _least(attempt: Callable[[int], _Option], quality: int, goal: float, slack: float) -> _Option:
    """About the lowest quality that reaches the goal, or else the highest."""
    low, high, best = -1, LOSSLESS, None
    while True:
        option = attempt(quality)
        low, high, best = (low, quality, option) if option.db >= goal else (quality, high, best)
        if high - low <= 1 + (best is not None) or (best and _is_near(best, goal, slack)):
            return best or option
        excess = float(np.clip(option.db - goal - slack / 3, -12, 12))
        is_avif = option.image.mime == _AVIF
        guess = (quality + 12) / 1.08**excess - 12 if is_avif else LOSSLESS - (LOSSLESS - quality) * 1.2**excess
        margin = (high - low) // 6 * (low >= 0 and high < LOSSLESS)
        quality = int(np.clip(round(guess), low + 1 + margin, high - 1 - margin))
