"""Choose each image's size, format and quality from how it is used.

What the surface does not use becomes a smooth fill, which costs almost no bytes and does not bleed. Formats and
qualities are tried on a mosaic of some blocks, so that a large image is mostly encoded only once.
"""

import os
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
from .quality import EXACT_DB, Use, decibels, squared_errors, texels_at, use_of
from .quality_search import SIZE_FACTOR_A_DB, Encoding, lowest_quality
from .textures import resample, with_compressed_thumbnail

COLOUR_DB = 40.0
_NUMBERS_DB_LESS = 2.0
_ERROR_FACTOR_RANGE = (0.8, 10 ** (4.0 / 10))
"""On an image's squared error, for the size of its texels. The higher is 4 dB."""
_MOST_THREADS = 4

_WEBP = "image/webp"
_AVIF = "image/avif"
_JPEG = "image/jpeg"
_FIRST_QUALITY = {_WEBP: 65, _AVIF: 45, _JPEG: 75}
_LARGEST_WEBP_SIDE = 16383
_FULL_ALPHA_QUALITY = 100
_LEAST_ALPHA_QUALITY = 70
_MOST_LOSSLESS_GAIN = 4
"""Lossless WebP is tried on a PNG unless a lossy file is already so many times smaller."""
_AVIF_WORTH = 0.9
"""AVIF must be this share of another format's size: it decodes more slowly, and older programs cannot read it."""
_AVIF_HEADER_BYTES = 250
"""They weigh on a mosaic, and hardly on the whole image."""
_AVIF_CAREFUL_SPEED = 6
_AVIF_QUICK_SPEED = 8
_MOST_TEXELS_WITH_CARE = 1 << 20
_CHOOSING_SLACK_DB = 0.4
_FINAL_SLACK_DB = 1.2
"""Wider, since each try then encodes the whole of a large image."""

_SMALLEST_HALVED_SIDE = 128
_SPARE_TO_HALVE_DB = 8.0
_HALVING_GRID_SIDE = 256
_HALVING_POINT_STEP = 4
_HALVING_PARTS = 32

_TEXELS_A_MARGIN_TEXEL = 512
_LEAST_MARGIN_TEXELS = 2
_MOST_SEEN_SHARE_TO_FILL = 0.95
_FILL_SHRINK = 4

_BLOCK_SIDE = 64
_BLOCKS_IN_A_ROW = 5
_MOSAIC_SIDE = _BLOCK_SIDE * _BLOCKS_IN_A_ROW
_POINTS_A_BLOCK = 400


def compress(
    avatar: Avatar,
    mode: str,
    report: Report,
    progress: Progress,
    goal_db: float = COLOUR_DB,
    *,
    mimes: frozenset[str] | None = None,
) -> Avatar:
    """`mode` is auto, webp or jpeg. An image stays as it came where that is smallest, and the mode allows."""
    images = list(avatar.images)
    largest_first = sorted(range(len(images)), key=lambda index: -len(images[index].data))
    with ExitStack() as stack:
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        stack.callback(pool.shutdown, cancel_futures=True)
        uses = list(pool.map(partial(use_of, avatar), range(len(images))))
        goals = _goals_db(avatar, uses, goal_db)
        jobs = {}
        for index in largest_first:
            jobs[index] = pool.submit(_best_encoding, images[index], uses[index], goals[index], mode)
        for index, source in enumerate(avatar.images):
            progress(index / len(images))
            found = jobs[index].result()
            images[index] = found.image
            _report_image(source, found, mode, report)
    return with_compressed_thumbnail(replace(avatar, images=tuple(images)), mode)


def _report_image(source: Image, found: Encoding, mode: str, report: Report) -> None:
    report.texture_psnr_db[source.name] = round(found.db, 1)
    if mode == "jpeg" and found.image.mime != _JPEG:
        report.warn(f'The image "{source.name}" keeps its format, since JPEG cannot hold its transparency.')
    elif mode == "webp" and found.image.mime != _WEBP:
        report.warn(f'The image "{source.name}" is too large for WebP, and became a JPEG.')
    if found.image.size != source.size:
        width, height = found.image.size
        finding = f"{width} by {height} pixels, which hold all its detail"
        report.findings.setdefault("Images", {})[source.name] = finding


def _goals_db(avatar: Avatar, uses: list[Use], goal_db: float) -> Array:
    """(N,) bytes go furthest where texels are large, so each image's error goes by its texels to the area.

    The mean error over the surface still meets the goal, for colours and for numbers each.
    """
    is_colour = np.array([image.srgb for image in avatar.images])
    areas = np.array([use.area for use in uses]) + 1e-12
    densities = np.array([use.texels.sum() for use in uses]) / areas
    goals = np.zeros(len(uses))
    for kind, db_less in ((is_colour, 0.0), (~is_colour, _NUMBERS_DB_LESS)):
        if kind.any():
            errors = (densities[kind] / np.average(densities[kind], weights=areas[kind])).clip(*_ERROR_FACTOR_RANGE)
            relative_errors = errors / np.average(errors, weights=areas[kind])
            goals[kind] = goal_db - 10 * np.log10(relative_errors) - db_less
    return goals


def _best_encoding(image: Image, use: Use, goal_db: float, mode: str) -> Encoding:
    """The smallest of the file as it came, a lossy one that reaches the goal, and a lossless WebP."""
    pixels = with_unread_channels_blank(image, use)
    original = Encoding(image, EXACT_DB)
    mimes = _allowed_mimes(image, mode)
    must_be_jpeg = mimes == [_JPEG]
    if must_be_jpeg and not pictures.is_opaque(pixels):
        return original

    encoder = _Encoder(image, use, goal_db, texels_at(pixels, use.points, image.size))
    options = [original] if mode == "auto" or image.mime in mimes else []
    if mode == "jpeg" or not use.nearest:
        halved, used = _halved(pixels, image, use, goal_db) if mode == "auto" else (pixels, use.texels)
        lossy = encoder.best_lossy(with_unseen_filled(halved, used, use), mimes)
        if lossy.db >= goal_db or (must_be_jpeg and not options):
            options.append(lossy)
    least_bytes = min(len(option.image.data) for option in (original, *options))
    may_gain_losslessly = image.mime == "image/png" and least_bytes > len(image.data) / _MOST_LOSSLESS_GAIN
    if _WEBP in mimes and (may_gain_losslessly or not options):
        options.append(encoder.try_whole(pixels, _WEBP, LOSSLESS))

    best = min(options, key=lambda option: len(option.image.data))
    if not image.srgb:
        return best
    return replace(best, image=replace(best.image, mean=_mean_colour(encoder.wanted)))


def _allowed_mimes(image: Image, mode: str) -> list[str]:
    if mode == "jpeg" or max(image.size) > _LARGEST_WEBP_SIDE:
        return [_JPEG]
    return [_WEBP, _AVIF] if mode == "auto" else [_WEBP]


def _mean_colour(texels: Array) -> tuple[int, ...]:
    """Of (N, 4) bytes, each by its alpha."""
    mean = np.average(texels[:, :3], axis=0, weights=texels[:, 3] + 1e-3)
    return tuple(mean.round().astype(int).tolist())


def with_unread_channels_blank(image: Image, use: Use) -> Array:
    """(H, W, 4) a channel that nothing reads repeats one that is read, which costs least."""
    pixels = pictures.shared_pixels(image).copy()
    if "a" not in use.channels:
        pixels[..., 3] = 255
    read = [column for column, letter in enumerate("rgb") if letter in use.channels]
    for column in range(3):
        if column not in read:
            pixels[..., column] = pixels[..., read[0]] if read else 255
    return pixels


def _halved(source: Array, image: Image, use: Use, goal_db: float) -> tuple[Array, Array]:
    """Halve (H, W, 4) pixels while next to nothing is lost, in any part that is used. Also gives the used texels."""
    # A grid over the used texels also sees what is small on the avatar and large in the image, such as an eye.
    step = 1 + max(image.size) // _HALVING_GRID_SIDE
    rows, columns = np.nonzero(use.texels[::step, ::step])
    points = np.vstack([use.points[::_HALVING_POINT_STEP], np.column_stack([columns, rows]) * step])
    wanted = texels_at(source, points, image.size)
    pixels = source
    used = use.texels
    while all(side >= _SMALLEST_HALVED_SIDE and side % 2 == 0 for side in used.shape):
        height, width = (side // 2 for side in used.shape)
        found = texels_at(pictures.resized(pixels, width, height), points, image.size)
        errors = squared_errors(wanted, found, use, image.srgb)
        worst_error = max(part.mean() for part in np.array_split(errors, _HALVING_PARTS))
        if decibels(worst_error) < goal_db + _SPARE_TO_HALVE_DB:
            break
        pixels = resample(pixels, used, width, height, srgb=image.srgb, is_normal=False)
        used = used.reshape(height, 2, width, 2).any(axis=(1, 3))
    return pixels, used


def with_unseen_filled(pixels: Array, used: Array, use: Use) -> Array:
    """(H, W, 4) with a smooth fill wherever nothing is seen, beyond a margin round the (H, W) used texels."""
    height, width = used.shape
    margin = max(_LEAST_MARGIN_TEXELS, max(used.shape) // _TEXELS_A_MARGIN_TEXEL)
    near_used = raster.grown(used, margin)
    is_cut_out = "a" in use.channels and not use.shows_all
    is_seen = raster.grown(used & (pixels[..., 3] > 0), margin) if is_cut_out else near_used
    if is_seen.mean() > _MOST_SEEN_SHARE_TO_FILL:
        return pixels
    small = pixels[::_FILL_SHRINK, ::_FILL_SHRINK].astype(np.float32)
    small = raster.filled(small, is_seen[::_FILL_SHRINK, ::_FILL_SHRINK])
    filled = pictures.resized((small + 0.5).astype(np.uint8), width, height)
    np.copyto(filled, pixels, where=is_seen[..., None])
    if is_cut_out:
        filled[..., 3] = np.where(near_used, pixels[..., 3], 0)
    return filled


@dataclass(frozen=True)
class _Mosaic:
    """Blocks of an image, drawn by their area on the avatar."""

    pixels: Array
    """(S, S, 4)"""
    rows: Array
    columns: Array
    """(N,) each: where the error is measured."""
    source_texels: int


def _mosaic_of(pixels: Array, points: Array) -> _Mosaic:
    """From (H, W, 4) pixels, and (N, 2) columns and rows that are spread evenly on the avatar."""
    height, width = pixels.shape[:2]
    block_corners = np.minimum(points // _BLOCK_SIDE * _BLOCK_SIDE, (width - _BLOCK_SIDE, height - _BLOCK_SIDE))
    blocks = block_corners @ (1, width)
    count = _BLOCKS_IN_A_ROW**2
    middles_of_equal_parts = (np.arange(count) * 2 + 1) * len(blocks) // (2 * count)
    drawn = np.argsort(blocks, kind="stable")[middles_of_equal_parts]

    mosaic = np.empty((_MOSAIC_SIDE, _MOSAIC_SIDE, 4), pixels.dtype)
    measured = []
    for number, point in enumerate(drawn):
        left, bottom = block_corners[point]
        block = pixels[bottom : bottom + _BLOCK_SIDE, left : left + _BLOCK_SIDE]
        row = number // _BLOCKS_IN_A_ROW * _BLOCK_SIDE
        column = number % _BLOCKS_IN_A_ROW * _BLOCK_SIDE
        mosaic[row : row + _BLOCK_SIDE, column : column + _BLOCK_SIDE] = block
        members = np.resize(np.flatnonzero(blocks == blocks[point]), _POINTS_A_BLOCK)
        measured.append(points[members] - (left, bottom) + (column, row))
    columns, rows = np.vstack(measured).T
    return _Mosaic(mosaic, rows, columns, width * height)


@dataclass(frozen=True)
class _Encoder:
    """Encodes versions of one image, and measures them against it."""

    image: Image
    use: Use
    goal_db: float
    wanted: Array
    """(N, 4) the source's texels at the points of its use."""

    def best_lossy(self, pixels: Array, mimes: list[str]) -> Encoding:
        """Of (H, W, 4) pixels: in the format that is smallest at the goal."""
        height, width = pixels.shape[:2]
        is_large = min(width, height) >= _BLOCK_SIDE and width * height > 2 * _MOSAIC_SIDE**2
        if is_large:
            mosaic = _mosaic_of(pixels, self.use.points * (width, height) // self.image.size)
            encode = partial(self._try_mosaic, mosaic)
        else:
            encode = partial(self.try_whole, pixels)
        by_format = [
            lowest_quality(partial(encode, mime), _FIRST_QUALITY[mime], self.goal_db, _CHOOSING_SLACK_DB)
            for mime in mimes
        ]
        best = min(by_format, key=partial(self._rank, is_mosaic=is_large))
        if not is_large:
            return best
        encode_whole = partial(self.try_whole, pixels, best.image.mime)
        return lowest_quality(encode_whole, best.quality, self.goal_db, _FINAL_SLACK_DB)

    def try_whole(self, pixels: Array, mime: str, quality: int) -> Encoding:
        height, width = pixels.shape[:2]
        image = self._encode(pixels, mime, quality, width * height)
        found = texels_at(pictures.decode(image), self.use.points, self.image.size)
        return Encoding(image, self._db(self.wanted, found), quality)

    def _try_mosaic(self, mosaic: _Mosaic, mime: str, quality: int) -> Encoding:
        image = self._encode(mosaic.pixels, mime, quality, mosaic.source_texels)
        wanted = mosaic.pixels[mosaic.rows, mosaic.columns]
        found = pictures.decode(image)[mosaic.rows, mosaic.columns]
        return Encoding(image, self._db(wanted, found), quality)

    def _db(self, wanted: Array, found: Array) -> float:
        return decibels(squared_errors(wanted, found, self.use, self.image.srgb).mean())

    def _rank(self, encoding: Encoding, *, is_mosaic: bool) -> tuple[bool, float]:
        """Whether it falls short, and about the size that it would have exactly at the goal."""
        size = len(encoding.image.data) * SIZE_FACTOR_A_DB ** np.clip(self.goal_db - encoding.db, -1, 1)
        if encoding.image.mime == _AVIF:
            header = _AVIF_HEADER_BYTES if is_mosaic else 0
            size = (size - header) / _AVIF_WORTH
        return encoding.db < self.goal_db, size

    def _encode(self, pixels: Array, mime: str, quality: int, texels: int) -> Image:
        """With the settings for an image of so many texels."""
        options: dict[str, object] = {}
        if mime == _AVIF:
            options = {
                "speed": _AVIF_CAREFUL_SPEED if texels <= _MOST_TEXELS_WITH_CARE else _AVIF_QUICK_SPEED,
                "subsampling": "4:4:4",
                "advanced": {"tune": "psnr"},
                "max_threads": 2,
                "autotiling": False,
            }
        elif mime == _WEBP and quality < LOSSLESS:
            options = {"exact": True, "alpha_quality": self._alpha_quality(quality)}
        data = pictures.encode(pixels, mime, quality, **options)
        return replace(self.image, data=data, mime=mime, size=(pixels.shape[1], pixels.shape[0]))

    def _alpha_quality(self, quality: int) -> int:
        """For WebP. An alpha that is only opacity may lose some, and follows the colours' quality slowly."""
        if self.use.shows_all:
            return _FULL_ALPHA_QUALITY
        return _LEAST_ALPHA_QUALITY + max(0, quality - _LEAST_ALPHA_QUALITY) // 3
