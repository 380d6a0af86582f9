"""Code one image as WebP, AVIF or JPEG, at about the lowest quality that reaches a PSNR.

Codings and qualities are tried on a mosaic of some blocks with the encoders' quick settings, so that a large image is
mostly encoded only once.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...geometry.arrays import Array
from ...model import pictures
from ...model.material import Image
from ...model.pictures import AVIF, JPEG, LOSSLESS, WEBP
from .quality import EXACT_DB, YCBCR, Use, decibels, squared_errors, texels_at
from .quality_search import SIZE_FACTOR_A_DB, Encoding, estimated_quality, lowest_quality

_FIRST_QUALITY = {WEBP: 65, AVIF: 36, JPEG: 65}
_FULL_ALPHA_QUALITY = 100
_LEAST_ALPHA_QUALITY = 70
_AVIF_WORTH = 0.9
"""AVIF must be this share of another format's size: it decodes more slowly, and older programs cannot read it."""
_AVIF_HEADER_BYTES = 250
"""They weigh on a mosaic, and hardly on the whole image."""
_AVIF_CAREFUL_SPEED = 6
"""It takes four times as long as the quick one, and saves a sixth of the bytes."""
_AVIF_QUICK_SPEED = 8
_AVIF_OPTIONS = {"tune": "psnr", "enable-cdef": "1", "enable-intrabc": "0"}
"""CDEF, a filter against ringing, saves 3% for no time. The search for repeated blocks is slow, and turns it off."""
_LEAST_MOSAIC_BYTES_FOR_WEBP = 7000
_MOST_MOSAICS_TO_KEEP = 1.7
"""A WebP with fewer bytes than so many of its mosaics would hardly shrink by being coded as WebP again."""
_JPEG_STEPS = [20 + 2 * (row + column) for row in range(8) for column in range(8)]
"""At quality 50. They are far more even than the standard's, which drop detail that a closer camera would show."""
_JPEG_CHROMA_FACTORS = {True: 1.2, False: 2.4}
"""On the steps of a colour image, by whether its chroma is halved. They follow from its weight in the PSNR."""
_MOST_HALVED_CHROMA_SHARE = 0.25
"""Of the error that the goal allows. Where halving the chroma alone takes more, it stays whole."""

_CHOOSING_SLACK_DB = 1.0
_CAREFUL_SLACK_DB = 2.0
_FINAL_SLACK_DB = 1.2
"""Wider, since each try then encodes the whole of a large image."""
_AIM_ABOVE_DB = 0.2
_STRICT_AIM_ABOVE_DB = 0.6
"""For an image that would be coded again if it fell short at all."""

_MOST_GRADIENT_BYTES = 1500
_GRADIENT_QUALITY = 30
_MOST_BYTES_AGAINST_BANDS = 1000

_BLOCK_SIDE = 32
_BLOCKS_IN_A_ROW = 8
_SEAM_TEXELS = 2
"""So near to a block's edge, its new neighbour adds errors that the whole image will not have."""
_MOSAIC_SIDE = _BLOCK_SIDE * _BLOCKS_IN_A_ROW
_POINTS_A_BLOCK = 150
_CHROMA_POINT_STEP = 8


@dataclass(frozen=True)
class _Mosaic:
    """Blocks of an image, drawn by their area on the avatar."""

    pixels: Array
    """(S, S, 4)"""
    points: Array
    """(N, 2) the columns and rows where the error is measured."""


def _mosaic_of(pixels: Array, points: Array) -> _Mosaic:
    """From (H, W, 4) pixels, and (N, 2) columns and rows that are spread evenly on the avatar."""
    height, width = pixels.shape[:2]
    block_corners = np.minimum(points // _BLOCK_SIDE * _BLOCK_SIDE, (width - _BLOCK_SIDE, height - _BLOCK_SIDE))
    blocks = block_corners @ (1, width)
    count = _BLOCKS_IN_A_ROW**2
    middles_of_equal_parts = (np.arange(count) * 2 + 1) * len(blocks) // (2 * count)
    order = np.argsort(blocks, kind="stable")
    sorted_blocks = blocks[order]
    drawn = order[middles_of_equal_parts]

    mosaic = np.empty((_MOSAIC_SIDE, _MOSAIC_SIDE, 4), pixels.dtype)
    measured = []
    for number, point in enumerate(drawn):
        left, bottom = block_corners[point]
        block = pixels[bottom : bottom + _BLOCK_SIDE, left : left + _BLOCK_SIDE]
        row = number // _BLOCKS_IN_A_ROW * _BLOCK_SIDE
        column = number % _BLOCKS_IN_A_ROW * _BLOCK_SIDE
        mosaic[row : row + _BLOCK_SIDE, column : column + _BLOCK_SIDE] = block
        first, end = np.searchsorted(sorted_blocks, [blocks[point], blocks[point] + 1])
        members = order[first + np.arange(_POINTS_A_BLOCK) * (end - first) // _POINTS_A_BLOCK]
        inner = (points[members] - (left, bottom)).clip(_SEAM_TEXELS, _BLOCK_SIDE - 1 - _SEAM_TEXELS)
        measured.append(inner + np.array([column, row]))
    return _Mosaic(mosaic, np.vstack(measured))


@dataclass(frozen=True)
class Encoder:
    """Encodes versions of one image, and measures them against it."""

    image: Image
    use: Use
    goal_db: float
    wanted: Array
    """(N, 4) the source's texels at the points of its use."""
    careful: bool = False
    """Whether AVIF gets the slower speed."""
    halves_chroma: bool = False

    def best_lossy(self, pixels: Array, mimes: list[str], short_db: float) -> Encoding:
        """Of (H, W, 4) pixels: in the format that is smallest at the goal.

        A large image is not coded again for falling short of it by less than `short_db`.
        """
        height, width = pixels.shape[:2]
        points = self.use.points * (width, height) // self.image.size
        encoder = replace(self, halves_chroma=self._may_halve_chroma(pixels, points))
        if min(width, height) >= _BLOCK_SIDE and width * height > _MOSAIC_SIDE**2:
            best = encoder._best_by_mosaic(pixels, _mosaic_of(pixels, points), mimes, short_db)
            return encoder._finer_if_cheap(pixels, best)
        by_format = [
            lowest_quality(
                partial(encoder.try_whole, pixels, mime), _FIRST_QUALITY[mime], self.goal_db, _FINAL_SLACK_DB
            )
            for mime in mimes
        ]
        return min(by_format, key=lambda tried: (tried.db < self.goal_db, self._size_at_goal(tried, 0)))

    def try_whole(self, pixels: Array, mime: str, quality: int) -> Encoding:
        image = self._encode(pixels, mime, quality)
        if quality == LOSSLESS:
            return Encoding(image, self.db_of(pixels))
        return Encoding(image, self.db_of(pictures.decode(image)), quality)

    def db_of(self, pixels: Array) -> float:
        """The PSNR of (H, W, 4) pixels of any size."""
        return self.db_between(self.wanted, texels_at(pixels, self.use.points, self.image.size))

    def db_between(self, wanted: Array, found: Array) -> float:
        """For (N, 4) texels."""
        return decibels(squared_errors(wanted, found, self.use, self.image.srgb).mean())

    def _best_by_mosaic(self, pixels: Array, mosaic: _Mosaic, mimes: list[str], short_db: float) -> Encoding:
        aim_db = self.goal_db + (_AIM_ABOVE_DB if short_db else _STRICT_AIM_ABOVE_DB)
        estimates = [self._estimate(mosaic, AVIF if AVIF in mimes else mimes[0], aim_db)]
        # WebP beats AVIF only by its header, which is nothing here, or on an alpha with much detail.
        is_heavy = len(estimates[0].image.data) > _LEAST_MOSAIC_BYTES_FOR_WEBP
        if {AVIF, WEBP} <= set(mimes) and is_heavy and not pictures.is_opaque(mosaic.pixels):
            estimates.append(self._estimate(mosaic, WEBP, aim_db))
        best = min(estimates, key=self._mosaic_rank)
        is_coded_so = best.image.mime == self.image.mime == WEBP
        if is_coded_so and len(self.image.data) < _MOST_MOSAICS_TO_KEEP * len(best.image.data):
            return Encoding(self.image, EXACT_DB)
        encode_whole = partial(self.try_whole, pixels, best.image.mime)
        return lowest_quality(encode_whole, best.quality, self.goal_db, _FINAL_SLACK_DB, short_db)

    def _finer_if_cheap(self, pixels: Array, found: Encoding) -> Encoding:
        """A large image that takes so few bytes is mostly gradients, which show bands even at the goal."""
        if len(found.image.data) > _MOST_GRADIENT_BYTES or found.quality >= _GRADIENT_QUALITY:
            return found
        finer = self.try_whole(pixels, found.image.mime, _GRADIENT_QUALITY)
        return finer if len(finer.image.data) <= len(found.image.data) + _MOST_BYTES_AGAINST_BANDS else found

    def _estimate(self, mosaic: _Mosaic, mime: str, aim_db: float) -> Encoding:
        quick = partial(replace(self, careful=False)._try_mosaic, mosaic, mime)
        estimate = estimated_quality(quick, _FIRST_QUALITY[mime], aim_db, _CHOOSING_SLACK_DB)
        if not self.careful or mime != AVIF:
            return estimate
        # On flat colours the careful speed reaches several decibels more at the same quality.
        return estimated_quality(partial(self._try_mosaic, mosaic, mime), estimate.quality, aim_db, _CAREFUL_SLACK_DB)

    def _may_halve_chroma(self, pixels: Array, points: Array) -> bool:
        """Judged at some (N, 2) columns and rows of (H, W, 4) pixels, by the chroma of the 2 by 2 texels there."""
        if not self.image.srgb:
            return False
        size = pixels.shape[1], pixels.shape[0]
        points = points[::_CHROMA_POINT_STEP]
        own = texels_at(pixels, points, size)
        last = np.array(size) - 1
        quad = [texels_at(pixels, np.minimum(points // 2 * 2 + step, last), size) for step in np.ndindex(2, 2)]
        changes = np.mean(quad, axis=0) - own
        changes[:, :3] -= changes[:, :3] @ YCBCR[:1].T
        changes[:, 3] = 0
        return bool(self.db_between(own, own + changes) > self.goal_db - 10 * np.log10(_MOST_HALVED_CHROMA_SHARE))

    def _try_mosaic(self, mosaic: _Mosaic, mime: str, quality: int) -> Encoding:
        image = self._encode(mosaic.pixels, mime, quality)
        wanted = texels_at(mosaic.pixels, mosaic.points, image.size)
        found = texels_at(pictures.decode(image), mosaic.points, image.size)
        return Encoding(image, self.db_between(wanted, found), quality)

    def _mosaic_rank(self, estimate: Encoding) -> tuple[bool, float]:
        is_out_of_reach = estimate.db < self.goal_db and estimate.quality == LOSSLESS - 1
        return is_out_of_reach, self._size_at_goal(estimate, _AVIF_HEADER_BYTES)

    def _size_at_goal(self, encoding: Encoding, avif_header_bytes: int) -> float:
        size = len(encoding.image.data) * SIZE_FACTOR_A_DB ** np.clip(
            self.goal_db - encoding.db, -_CAREFUL_SLACK_DB, _CAREFUL_SLACK_DB
        )
        if encoding.image.mime == AVIF:
            size = (size - avif_header_bytes) / _AVIF_WORTH
        return float(size)

    def _encode(self, pixels: Array, mime: str, quality: int) -> Image:
        subsampling = "4:2:0" if self.halves_chroma else "4:4:4"
        options: dict[str, object] = {}
        if mime == AVIF:
            options = {
                "speed": _AVIF_CAREFUL_SPEED if self.careful else _AVIF_QUICK_SPEED,
                "subsampling": subsampling,
                "advanced": _AVIF_OPTIONS,
                "max_threads": 2,
                "autotiling": False,
            }
        elif mime == JPEG:
            factor = _JPEG_CHROMA_FACTORS[self.halves_chroma] if self.image.srgb else 1
            chroma_steps = [round(step * factor) for step in _JPEG_STEPS]
            options = {"subsampling": subsampling, "qtables": [_JPEG_STEPS, chroma_steps], "optimize": True}
        elif quality < LOSSLESS:
            options = {"exact": True, "alpha_quality": self._alpha_quality(quality)}
        try:
            data = pictures.encode(pixels, mime, quality, **options)
        except OSError:
            # Pillow's buffer for a JPEG with its own Huffman tables is too small for noise.
            if not options.pop("optimize", False):
                raise
            data = pictures.encode(pixels, mime, quality, **options)
        return replace(self.image, data=data, mime=mime, size=(pixels.shape[1], pixels.shape[0]))

    def _alpha_quality(self, quality: int) -> int:
        """For WebP. An alpha that is only opacity may lose some, and follows the colours' quality slowly."""
        if self.use.shows_all:
            return _FULL_ALPHA_QUALITY
        return _LEAST_ALPHA_QUALITY + max(0, quality - _LEAST_ALPHA_QUALITY) // 3
