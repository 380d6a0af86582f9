"""Find the least visible loss that fits a number of bytes.

Geometry and textures each have a ladder of ever coarser rungs, whose harm is put in one unit: millimetres of RMS
error. The search steps down whichever ladder saves more bytes for its harm, and keeps the best pair that fits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from ...adapt.materials import textures
from ...adapt.materials.basis import as_ktx2
from ...adapt.materials.compressing import compress
from ...adapt.materials.quality import likeness_db
from ...adapt.simplify.surface_error import typical_gap_mm
from ...core.errors import AvaportError
from ...core.options import TOLERANCE_RANGE_MM, Settings
from ...core.report import Report
from ...core.steps import Progress, Steps, offload
from ...model.avatar import Avatar
from ...model.components.thumbnail import Thumbnail
from ..steps.adapting.shrink_textures import ShrinkTextures
from ..steps.adapting.simplify import Simplify
from ..steps.runner import run_steps

_GEOMETRY = [(1, 1), (2, 1), (5, 1), (5, 0.65), (6, 0.45), (7, 0.3), (8, 0.18), (12, 0.1), (20, 0.05), (40, 0.02)]
"""A factor on the tolerance, and a share of the triangles."""
_TEXTURES = [(40, 1), (37, 1), (34, 1), (35, 2), (32, 2), (33, 4), (30, 4), (30, 8), (28, 16), (26, 64)]
"""A PSNR, and a divisor of the longest side."""
_RMS_PER_TOLERANCE = 0.25
_REFERENCE_DB = 40
_MM_AT_REFERENCE_DB = 0.3
"""The harm of textures with that PSNR. It grows in proportion to their RMS error."""
_LEAST_ADDED_HARM_MM2 = 1e-6
_HEADER_SLACK_BYTES = 64
_LEAST_TRIANGLES = 12
_LEAST_TEXTURE_PIXELS = 4
_THUMBNAIL_SHARE = 0.08
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Encoded(Generic[_Result]):
    size: int
    """Of the whole file."""
    image_bytes: int
    result: _Result


Encoder: TypeAlias = Callable[[Avatar, float, Progress], Encoded[_Result]]
"""It makes a file of an avatar, at a tolerance in millimetres."""


@dataclass(frozen=True)
class _Rung:
    size: int
    harm: float
    avatar: Avatar
    report: Report
    tolerance: float = 0.0


class _Ladder:
    """Each rung is made when it is first looked at."""

    def __init__(self, length: int, make_rung: Callable[[int], Steps[_Rung]]) -> None:
        self._length = length
        self._make_rung = make_rung
        self.rungs: list[_Rung] = []
        self.place = 0

    @property
    def current(self) -> _Rung:
        return self.rungs[self.place]

    @property
    def is_at_bottom(self) -> bool:
        return self.place + 1 == self._length

    def reach(self, place: int) -> Steps[_Rung]:
        if place == len(self.rungs):
            rung = yield from self._make_rung(place)
            self.rungs.append(rung)
        return self.rungs[place]


def encode_to_size(
    avatar: Avatar,
    most: int,
    encode: Encoder[_Result],
    settings: Settings,
    report: Report,
    mimes: frozenset[str] | None = None,
) -> Steps[_Result]:
    """`mimes` are the codings that images may have, if not all."""
    avatar = _with_modest_thumbnail(avatar, most * _THUMBNAIL_SHARE, report)
    texture_rungs = len(_TEXTURES) if _may_change_images(avatar, settings) else 1
    ladders = (
        _Ladder(len(_GEOMETRY), lambda rung: _geometry(avatar, rung, encode, settings)),
        _Ladder(texture_rungs, lambda rung: _pictures(avatar, rung, mimes, settings)),
    )
    for ladder in ladders:
        yield from ladder.reach(0)
    room = most - _HEADER_SLACK_BYTES
    while True:  # the rungs' sizes are estimates, and only the written file counts
        size = yield from _descend(ladders, room)
        if size > room:
            raise _too_large(avatar, size + most - room)
        shape, look = _least_harmful_pair(*ladders, room)
        changes = (*shape.avatar.changes, *look.avatar.changes[len(avatar.changes) :])
        chosen = replace(shape.avatar, images=look.avatar.images, changes=changes)
        attempt = yield from offload("Compressing", partial(encode, chosen, shape.tolerance))
        excess = attempt.size - most
        if excess <= 0:
            break
        room = shape.size + look.size - excess
    report.used_options.update(Simplify.options)
    report.texture_psnr_db = look.report.texture_psnr_db
    for warning in (*shape.report.warnings, *look.report.warnings):
        report.warn(warning)
    return attempt.result


def _descend(ladders: tuple[_Ladder, _Ladder], room: int) -> Steps[int]:
    """Until the current rungs fit, or there are no more. Returns their bytes."""
    while True:
        size = sum(ladder.current.size for ladder in ladders)
        open_ladders = [ladder for ladder in ladders if not ladder.is_at_bottom]
        if size <= room or not open_ladders:
            return size
        gains = {}
        for ladder in open_ladders:
            below = yield from ladder.reach(ladder.place + 1)
            useful_saving = min(ladder.current.size - below.size, size - room)
            added_harm = max(below.harm**2 - ladder.current.harm**2, _LEAST_ADDED_HARM_MM2)
            gains[ladder] = useful_saving / added_harm
        best = max(gains, key=lambda ladder: gains[ladder])
        best.place += 1


def _least_harmful_pair(shapes: _Ladder, looks: _Ladder, room: int) -> tuple[_Rung, _Rung]:
    """Of all rungs that have been made."""
    fitting = ((shape, look) for shape, look in product(shapes.rungs, looks.rungs) if shape.size + look.size <= room)
    return min(fitting, key=lambda pair: pair[0].harm ** 2 + pair[1].harm ** 2)


def _too_large(avatar: Avatar, least_bytes: int) -> AvaportError:
    remedy = "Allow more, or leave clips out with --clips." if avatar.clips else "Allow more."
    return AvaportError(f'"{avatar.name}" cannot be made smaller than {least_bytes:,} bytes. {remedy}')


def _may_change_images(avatar: Avatar, settings: Settings) -> bool:
    return bool(avatar.images) and settings.textures != "keep"


def _with_modest_thumbnail(avatar: Avatar, most: float, report: Report) -> Avatar:
    """Nobody wants the avatar itself coarsened for its picture's sake."""
    image = avatar.component(Thumbnail).image
    if not image or len(image.data) <= most:
        return avatar
    for halvings in range(1, max(image.size).bit_length()):
        smaller = textures.with_smaller_thumbnail(avatar, max(image.size) >> halvings)
        small = smaller.component(Thumbnail).image
        if small and len(small.data) <= most:
            return smaller
    report.warn(f'The thumbnail of "{avatar.name}" was left out, to make room for the avatar.')
    return avatar.with_components(Thumbnail())


def _geometry(avatar: Avatar, rung: int, encode: Encoder[_Result], settings: Settings) -> Steps[_Rung]:
    factor, share = _GEOMETRY[rung]
    report = Report()
    tolerance = min(settings.tolerance_mm * factor, TOLERANCE_RANGE_MM[1])
    most = max(_LEAST_TRIANGLES, int(avatar.triangle_count * share))
    fewer = yield from run_steps(avatar, report, Simplify(most, settings.symmetry, settings.bake_normals))
    attempt = yield from offload("Trying sizes", partial(encode, fewer, tolerance))
    size = attempt.size - attempt.image_bytes
    simplifying_mm = 0 if fewer is avatar else typical_gap_mm(avatar, fewer)
    harm = np.hypot(_RMS_PER_TOLERANCE * tolerance, simplifying_mm)
    return _Rung(size, float(harm), fewer, report, tolerance)


def _pictures(avatar: Avatar, rung: int, mimes: frozenset[str] | None, settings: Settings) -> Steps[_Rung]:
    report = Report()
    if not _may_change_images(avatar, settings):
        return _Rung(_image_bytes(avatar), 0.0, avatar, report)
    goal_db, divisor = _TEXTURES[rung]
    longest = max(max(image.size) for image in avatar.images)
    shrunk = yield from run_steps(avatar, report, ShrinkTextures(max(_LEAST_TEXTURE_PIXELS, longest // divisor)))
    if settings.textures == "ktx2":  # it has one quality, so only the size of its images can give way
        result = yield from offload("Trying sizes", partial(as_ktx2, shrunk, report))
        quality_db = min(goal_db, likeness_db(avatar, shrunk))
    else:
        code_images = partial(compress, shrunk, settings.textures, report, goal_db=goal_db, mimes=mimes)
        result = yield from offload("Trying sizes", code_images)
        quality_db = likeness_db(avatar, result)
    harm = _MM_AT_REFERENCE_DB * 10 ** ((_REFERENCE_DB - quality_db) / 20)
    return _Rung(_image_bytes(result), harm, result, report)


def _image_bytes(avatar: Avatar) -> int:
    return sum(len(image.data) for image in avatar.images)
