"""Choose each image's size, format and quality from how it is used.

The goal is for all images together, so one that falls a little short is coded again only if the others do not make up
for it.
"""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from ...core.report import Report
from ...core.steps import Progress
from ...geometry.arrays import Array
from ...model import pictures
from ...model.avatar import Avatar
from ...model.components.thumbnail import Thumbnail
from ...model.material import Image
from ...model.pictures import AVIF, JPEG, LOSSLESS, PNG, WEBP
from .lossy_coding import Encoder
from .png_coding import smallest_png
from .quality import EXACT_DB, Use, decibels, squared_errors, texels_at, use_of, with_gltf_channels
from .quality_search import Encoding
from .textures import THUMBNAIL_QUALITY, resample
from .unseen import filled_if_cheaper, with_unread_channels_blank, with_unseen_filled

COLOUR_DB = 40.0
_NEW_LOOK_DB = 48.0
"""At the usual goal, JPEG turns the hue of smooth skin by more than a look's colours may miss."""
_NUMBERS_DB_LESS = 2.0
_THUMBNAIL_DB = 35.0
_ERROR_FACTOR_RANGE = (0.8, 10 ** (4.0 / 10))
"""On an image's squared error, for the size of its texels. The higher is 4 dB."""
_MOST_SHORT_DB = 0.8
"""Of one image's goal, where the others make up for it."""
_MOST_THREADS = 8
_MOST_REMEMBERED = 128
_MOST_REMEMBERED_BYTES = 2_000_000
"""Of one coded image."""

_ALL_MIMES = frozenset({PNG, JPEG, WEBP, AVIF})
_LARGEST_WEBP_SIDE = 16383
_MOST_LOSSLESS_GAIN = 4
"""A lossless coding is tried on a PNG unless a lossy file is already so many times smaller."""
_LEAST_BYTES_TO_SEARCH = 1200
_MOST_TEXELS_ALWAYS_SEARCHED = 256**2
"""Searching so few takes no time. A larger image is left alone where it could not get a kilobyte smaller."""
_MOST_TEXELS_WITH_CARE = 1 << 20
"""Of all images together: so many get the slower and better encoder, and twice as many of detailed numbers."""
_LEAST_DENSE_BYTES_A_TEXEL = 0.03

_SMALLEST_HALVED_SIDE = 128
_SPARE_TO_HALVE_DB = 8.0
_HALVING_GRID_SIDE = 256
_HALVING_POINT_STEP = 4
_HALVING_PARTS = 32


@dataclass(frozen=True)
class _Job:
    """All that decides how one image is coded."""

    image: Image
    use: Use
    goal_db: float
    mode: str
    mimes: frozenset[str]
    careful: bool
    short_db: float


def compress(
    avatar: Avatar,
    mode: str,
    report: Report,
    progress: Progress,
    goal_db: float | None = None,
    *,
    mimes: frozenset[str] | None = None,
) -> Avatar:
    """`mode` is auto, webp or jpeg. An image stays as it came where that is smallest, and the mode allows.

    `mimes` are the codings that a glTF reader opens, and every image comes out in one of them. A mode that is not
    among them counts as auto. The channels that glTF reads together are then kept together.
    """
    if mimes is not None and f"image/{mode}" not in mimes:
        mode = "auto"
    allowed = mimes or _ALL_MIMES
    with ExitStack() as stack:
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        stack.callback(pool.shutdown, cancel_futures=True)
        uses = list(pool.map(partial(use_of, avatar), range(len(avatar.images))))
        if mimes is not None:
            uses = [with_gltf_channels(use) for use in uses]
        goals = _goals_db(avatar, uses, _usual_goal_db(avatar) if goal_db is None else goal_db)
        careful = _worth_care(avatar.images)
        short_db = _MOST_SHORT_DB if len(uses) > 1 else 0
        jobs = {
            index: _Job(image, uses[index], float(goals[index]), mode, allowed, index in careful, short_db)
            for index, image in enumerate(avatar.images)
        }
        found = _encodings(pool, jobs, progress)
        again = {index: replace(jobs[index], short_db=0) for index in _too_short(jobs, found)}
        found |= _encodings(pool, again, lambda _done: progress(1))
    for index, source in enumerate(avatar.images):
        _report_image(source, found[index], mode, report)
    images = tuple(found[index].image for index in jobs)
    return _with_compressed_thumbnail(replace(avatar, images=images), mode, allowed)


def _usual_goal_db(avatar: Avatar) -> float:
    has_new_look = any(change.kind == "look" and not change.is_earlier for change in avatar.changes)
    return _NEW_LOOK_DB if has_new_look else COLOUR_DB


def _worth_care(images: tuple[Image, ...]) -> set[int]:
    """The indices of those that the slower encoder gains most on for its time: numbers, and then dense files."""
    by_gain = sorted(enumerate(images), key=lambda pair: (pair[1].srgb, -len(pair[1].data) / pair[1].texel_count))
    chosen = set()
    texels = 0
    for index, image in by_gain:
        is_dense = len(image.data) > _LEAST_DENSE_BYTES_A_TEXEL * image.texel_count
        most_texels = _MOST_TEXELS_WITH_CARE * (2 if is_dense and not image.srgb else 1)
        if (is_dense or image.srgb) and texels + image.texel_count <= most_texels:
            chosen.add(index)
            texels += image.texel_count
    return chosen


def _encodings(pool: ThreadPoolExecutor, jobs: dict[int, _Job], progress: Progress) -> dict[int, Encoding]:
    largest_first = sorted(jobs, key=lambda index: -jobs[index].image.texel_count)
    futures = {index: pool.submit(_remembered_encoding, jobs[index]) for index in largest_first}
    found: dict[int, Encoding] = {}
    for index, future in futures.items():
        progress(len(found) / len(jobs))
        found[index] = future.result()
    return found


def _too_short(jobs: dict[int, _Job], found: dict[int, Encoding]) -> list[int]:
    """The fewest images that must reach their own goals, for the colours and the numbers each to reach theirs."""
    chosen = []
    for is_colour in (True, False):
        excess_errors = {
            index: (job.use.area + 1e-12) * (10 ** (-found[index].db / 10) - 10 ** (-job.goal_db / 10))
            for index, job in jobs.items()
            if job.image.srgb == is_colour
        }
        while sum(excess_errors.values()) > 0:
            worst = max(excess_errors, key=excess_errors.__getitem__)
            del excess_errors[worst]
            chosen.append(worst)
    return [index for index in chosen if jobs[index].short_db]


def _remembered_encoding(job: _Job) -> Encoding:
    """An export after a change to the mesh or a clip mostly has the same images, and uses them alike."""
    image = job.image
    use = job.use
    digest = hashlib.sha256(image.data)
    digest.update(use.points.tobytes())
    digest.update(np.packbits(use.texels).tobytes())
    reading = frozenset(use.channels), use.nearest, use.shows_all, image.srgb
    memory = _memory_for((digest.digest(), reading, job.goal_db, job.mode, job.mimes, job.careful, job.short_db))
    found = memory[0] if memory else _best_encoding(job)
    if not memory and len(found.image.data) <= _MOST_REMEMBERED_BYTES:
        # A copy, since the source's own object would keep its decoded pixels alive.
        memory.append(replace(found, image=replace(found.image)))
    return replace(found, image=replace(found.image, name=image.name))


@lru_cache(_MOST_REMEMBERED)
def _memory_for(_key: tuple[object, ...]) -> list[Encoding]:
    """It is empty at first, and the same list for as long as the key is among the latest."""
    return []


def _report_image(source: Image, found: Encoding, mode: str, report: Report) -> None:
    report.texture_psnr_db[source.name] = round(found.db, 1)
    if mode == "jpeg" and found.image.mime != JPEG:
        report.warn(f'The image "{source.name}" keeps its format, since JPEG cannot hold its transparency.')
    elif mode == "webp" and found.image.mime != WEBP:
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


def _best_encoding(job: _Job) -> Encoding:
    pixels = with_unread_channels_blank(job.image, job.use)
    wanted = texels_at(pixels, job.use.points, job.image.size)
    encoder = Encoder(job.image, job.use, job.goal_db, wanted, job.careful)
    best = min(_options(job, encoder, pixels), key=lambda option: len(option.image.data))
    if not job.image.srgb:
        return best
    return replace(best, image=replace(best.image, mean=_mean_colour(wanted)))


def _options(job: _Job, encoder: Encoder, pixels: Array) -> list[Encoding]:
    """Those that may be the smallest: the file as it came, a lossy one that reaches the goal, and a lossless one."""
    image = job.image
    original = Encoding(image, EXACT_DB)
    lossy_mimes = _lossy_mimes(job, pictures.is_opaque(pixels))
    is_as_asked = job.mode == "auto" or image.mime in lossy_mimes or not lossy_mimes
    options = [original] if image.mime in job.mimes and is_as_asked else []
    is_too_light = len(image.data) < _LEAST_BYTES_TO_SEARCH and image.texel_count > _MOST_TEXELS_ALWAYS_SEARCHED
    if options and (is_too_light or (job.mode == "jpeg" and not lossy_mimes)):
        return options

    halved, used = pixels, job.use.texels
    if job.mode == "auto" and not job.use.nearest:
        halved, used = _halved(pixels, image, job.use, job.goal_db)
    must_be_jpeg = lossy_mimes == [JPEG] and (job.mode != "auto" or PNG not in job.mimes)
    if lossy_mimes and (must_be_jpeg or not job.use.nearest):
        lossy = encoder.best_lossy(filled_if_cheaper(halved, used, job.use), lossy_mimes, job.short_db)
        if lossy.db >= job.goal_db - job.short_db or (must_be_jpeg and not options):
            options.append(lossy)

    least_bytes = min(len(option.image.data) for option in (original, *options))
    may_gain_losslessly = image.mime == PNG and least_bytes > len(image.data) / _MOST_LOSSLESS_GAIN
    if must_be_jpeg or (options and not may_gain_losslessly):
        return options
    if WEBP in lossy_mimes:
        options.append(encoder.try_whole(pixels, WEBP, LOSSLESS))
    elif PNG in job.mimes:
        filled = with_unseen_filled(halved, used, job.use, in_steps=True)
        options.append(smallest_png(encoder, filled, lossless=job.use.nearest))
    return options or [original]


def _lossy_mimes(job: _Job, is_opaque: bool) -> list[str]:
    fits_webp = max(job.image.size) <= _LARGEST_WEBP_SIDE
    if job.mode == "webp" and fits_webp:
        return [WEBP]
    if job.mode == "auto" and fits_webp and (is_opaque or WEBP in job.mimes or PNG not in job.mimes):
        modern = [mime for mime in (WEBP, AVIF) if mime in job.mimes]
        if modern:
            return modern
    return [JPEG] if is_opaque and JPEG in job.mimes else []


def _mean_colour(texels: Array) -> tuple[int, ...]:
    """Of (N, 4) bytes, each by its alpha."""
    mean = np.average(texels[:, :3], axis=0, weights=texels[:, 3] + 1e-3)
    return tuple(mean.round().astype(int).tolist())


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


def _with_compressed_thumbnail(avatar: Avatar, mode: str, mimes: frozenset[str]) -> Avatar:
    """As a WebP, or else as a JPEG or, for its transparency, a PNG; unless it would be larger."""
    image = avatar.component(Thumbnail).image
    mime = WEBP if WEBP in mimes and mode != "jpeg" else JPEG
    if not image or (image.mime in mimes and image.mime in {WEBP, mime}):
        return avatar
    pixels = pictures.decode(image)
    if mime == WEBP or (JPEG in mimes and pictures.is_opaque(pixels)):
        packed = replace(image, data=pictures.encode(pixels, mime, THUMBNAIL_QUALITY), mime=mime)
    elif PNG in mimes:
        use = use_of(replace(avatar, images=(image,), materials=()), 0)
        encoder = Encoder(image, use, _THUMBNAIL_DB, texels_at(pixels, use.points, image.size))
        packed = smallest_png(encoder, pixels, lossless=False).image
    else:
        return avatar
    if image.mime in mimes and len(image.data) <= len(packed.data):
        return avatar
    return avatar.with_components(Thumbnail(packed))
