"""Turn an avatar's images into KTX2, which stays compressed in a graphics card's memory.

Basis Universal has two codecs. ETC1S makes a file several times smaller, but a block has only one hue. So normal maps
and other images whose channels are unrelated get UASTC, and so does any image that ETC1S spoils.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from ...core.report import Report
from ...core.steps import Progress
from ...geometry.arrays import Array
from ...model import ktx2, pictures
from ...model.avatar import Avatar
from ...model.material import Image
from ..devices import memory_mb
from .quality import Use, decibels, squared_errors, texels_at, use_of
from .textures import resample
from .unseen import with_unread_channels_blank, with_unseen_filled

LEAST_ETC1S_DB = 35.0
_MOST_THREADS = 4
_MOST_TEXELS_AT_ONCE = 2 * ktx2.MOST_TEXELS
"""The largest image takes nearly 2 GB while it is coded."""
_PLAIN_TEXEL_BYTES = 4
"""BC7, ASTC and ETC2 with alpha take one, as `memory_mb` counts. Some cards halve that for opaque ETC1S."""


@dataclass(frozen=True)
class _Coded:
    image: Image
    is_uastc: bool
    db: float


def as_ktx2(avatar: Avatar, report: Report, progress: Progress) -> Avatar:
    """Only glTF's writer can take the result. The thumbnail stays as it is."""
    images: list[Image] = []
    with ExitStack() as stack:
        pool = ThreadPoolExecutor(_thread_count(avatar))
        stack.callback(pool.shutdown, cancel_futures=True)
        jobs = [pool.submit(_coded, avatar, index) for index in range(len(avatar.images))]
        for source, job in zip(avatar.images, jobs, strict=True):
            progress(len(images) / len(jobs))
            found = job.result()
            images.append(found.image)
            _report_image(source, found, report)
    packed_mb = memory_mb(sum(image.texel_count for image in images))
    plain_mb = memory_mb(_PLAIN_TEXEL_BYTES * sum(image.texel_count for image in avatar.images))
    report.findings["GPU memory"] = {"As KTX2": f"{packed_mb:g} MB at most", "As plain images": f"{plain_mb:g} MB"}
    return replace(avatar, images=tuple(images))


def _thread_count(avatar: Avatar) -> int:
    largest = min(max(image.texel_count for image in avatar.images), ktx2.MOST_TEXELS)
    return min(os.cpu_count() or 1, _MOST_THREADS, _MOST_TEXELS_AT_ONCE // largest)


def _report_image(source: Image, found: _Coded, report: Report) -> None:
    width, height = found.image.size
    codec = "UASTC" if found.is_uastc else "ETC1S"
    report.texture_psnr_db[source.name] = round(found.db, 1)
    report.findings.setdefault("Images", {})[source.name] = f"{codec}, {width} by {height} pixels"
    if source.texel_count > ktx2.MOST_TEXELS:
        report.warn(
            f'The image "{source.name}" is too large for the KTX2 coder, and now has {width} by {height} pixels; '
            "choose its size with --texture-size."
        )


def _coded(avatar: Avatar, index: int) -> _Coded:
    source = avatar.images[index]
    use = use_of(avatar, index)
    is_normal = "normal" in use.roles
    pixels = with_unread_channels_blank(source, use)
    wanted = texels_at(pixels, use.points, source.size)
    pixels = _fitted(with_unseen_filled(pixels, use.texels, use), source, use)
    maps = [texture for material in avatar.materials for texture in material.maps.values() if texture.image == index]
    repeats = all(texture.wrap == "repeat" for texture in maps)
    encode = partial(ktx2.encode, pixels, srgb=source.srgb, is_normal=is_normal, repeats=repeats)

    def measured(*, uastc: bool) -> _Coded:
        image = replace(source, data=encode(uastc=uastc), mime=ktx2.MIME, size=(pixels.shape[1], pixels.shape[0]))
        found = texels_at(ktx2.decode(image.data), use.points, source.size)
        return _Coded(image, uastc, decibels(squared_errors(wanted, found, use, source.srgb).mean()))

    has_unrelated_channels = not source.srgb and len(use.channels - {"a"}) > 1
    if not (is_normal or has_unrelated_channels):
        small = measured(uastc=False)
        if small.db >= LEAST_ETC1S_DB:
            return small
    return measured(uastc=True)


def _fitted(pixels: Array, source: Image, use: Use) -> Array:
    """(H, W, 4) pixels, stretched to whole blocks, and shrunk if the coder cannot take so many."""
    width, height = source.size
    block = ktx2.BLOCK_SIDE
    if use.nearest:  # each texel must stay a square with hard edges
        sides = [math.lcm(side, block) for side in source.size]
        if math.prod(sides) <= ktx2.MOST_TEXELS:
            return pixels.repeat(sides[0] // width, axis=1).repeat(sides[1] // height, axis=0)
    sides = [math.ceil(side / block) * block for side in source.size]
    if math.prod(sides) > ktx2.MOST_TEXELS:
        scale = math.sqrt(ktx2.MOST_TEXELS / math.prod(sides))
        new_width, new_height = (int(side * scale / block) * block for side in sides)
        return resample(pixels, use.texels, new_width, new_height, srgb=source.srgb, is_normal="normal" in use.roles)
    if tuple(sides) == source.size:
        return pixels
    return pictures.resized(pixels, *sides)
