"""Find the least visible loss that fits a number of bytes.

Geometry and textures each have a ladder of ever coarser rungs, whose harm is put in one unit: millimetres of RMS
error. The search steps down whichever ladder saves more bytes for its harm, and keeps the best pair that fits.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from ...adapt.materials import textures
from ...adapt.materials.compressing import compress
from ...adapt.materials.quality import likeness_db
from ...adapt.simplify.surface_error import typical_gap_mm
from ...core.errors import AvaportError
from ...core.options import TOLERANCE_RANGE_MM, Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...formats.mp4 import avatar_file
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
_MM_AT_40_DB = 0.3
_HEADER_SLACK = 64
_LEAST_TRIANGLES = 12
_THUMBNAIL_SHARE = 0.08


@dataclass(frozen=True)
class _Rung:
    size: int
    harm: float
    avatar: Avatar
    report: Report
    tolerance: float = 0.0


def pack_to_size(
    avatar: Avatar, most: int, preview: bytes, settings: Settings, report: Report
) -> Steps[avatar_file.Packed]:
    avatar = _with_modest_thumbnail(avatar, most * _THUMBNAIL_SHARE, report)
    lengths = len(_GEOMETRY), len(_TEXTURES) if avatar.images and settings.textures != "keep" else 1
    ladders: tuple[list[_Rung], list[_Rung]] = [], []

    def reach(ladder: int, rung: int) -> Steps[None]:
        if len(ladders[ladder]) == rung < lengths[ladder]:
            made = _pictures(avatar, rung, settings) if ladder else _geometry(avatar, rung, preview, settings)
            ladders[ladder].append((yield from made))

    def best_within(room: int) -> Steps[tuple[_Rung, _Rung]]:
        while (size := ladders[0][places[0]].size + ladders[1][places[1]].size) > room:
            gains = {}
            for ladder in (ladder for ladder in (0, 1) if places[ladder] + 1 < lengths[ladder]):
                yield from reach(ladder, places[ladder] + 1)
                now, then = ladders[ladder][places[ladder] :][:2]
                gains[ladder] = min(now.size - then.size, size - room) / max(then.harm**2 - now.harm**2, 1e-6)
            if not gains:
                raise AvaportError(
                    f'"{avatar.name}" cannot be made smaller than {size + most - room:,} bytes. '
                    + ("Allow more, or leave clips out with --clips." if avatar.clips else "Allow more.")
                )
            places[max(gains, key=lambda ladder: gains[ladder])] += 1
        fitting = ((a, b) for a, b in product(*ladders) if a.size + b.size <= room)
        return min(fitting, key=lambda pair: pair[0].harm ** 2 + pair[1].harm ** 2)

    places, room = [0, 0], most - _HEADER_SLACK
    for ladder in (0, 1):
        yield from reach(ladder, 0)
    while True:  # the rungs' sizes are estimates, and only the written file counts
        shape, look = yield from best_within(room)
        changes = (*shape.avatar.changes, *look.avatar.changes[len(avatar.changes) :])
        chosen = replace(shape.avatar, images=look.avatar.images, changes=changes)
        packed = yield from offload("Compressing", partial(avatar_file.pack, chosen, shape.tolerance))
        if (excess := len(packed.write(preview)) - most) <= 0:
            break
        room = shape.size + look.size - excess
    report.used_options.update(Simplify.options)
    report.texture_psnr_db = look.report.texture_psnr_db
    for warning in (*shape.report.warnings, *look.report.warnings):
        report.warn(warning)
    return packed


def _with_modest_thumbnail(avatar: Avatar, most: float, report: Report) -> Avatar:
    """Nobody wants the avatar itself coarsened for its picture's sake."""
    if not (image := avatar.component(Thumbnail).image) or len(image.data) <= most:
        return avatar
    for halvings in range(1, max(image.size).bit_length()):
        smaller = textures.with_smaller_thumbnail(avatar, max(image.size) >> halvings)
        if (small := smaller.component(Thumbnail).image) and len(small.data) <= most:
            return smaller
    report.warn(f'The thumbnail of "{avatar.name}" was left out, to make room for the avatar.')
    return avatar.with_components(Thumbnail())


def _geometry(avatar: Avatar, rung: int, preview: bytes, settings: Settings) -> Steps[_Rung]:
    (factor, share), report = _GEOMETRY[rung], Report()
    tolerance = min(settings.tolerance_mm * factor, TOLERANCE_RANGE_MM[1])
    most = max(_LEAST_TRIANGLES, int(avatar.triangle_count * share))
    fewer = yield from run_steps(avatar, report, Simplify(most, settings.symmetry, settings.bake_normals))
    packed = yield from offload("Trying sizes", lambda told: avatar_file.pack(fewer, tolerance, told))
    parts = avatar_file.parts(packed.write(preview))
    harm = np.hypot(_RMS_PER_TOLERANCE * tolerance, 0 if fewer is avatar else typical_gap_mm(avatar, fewer))
    return _Rung(sum(parts.values()) - parts.get("textures", 0), float(harm), fewer, report, tolerance)


def _pictures(avatar: Avatar, rung: int, settings: Settings) -> Steps[_Rung]:
    (goal, divisor), report, result, harm = _TEXTURES[rung], Report(), avatar, 0.0
    if avatar.images and settings.textures != "keep":
        longest = max(max(image.size) for image in avatar.images)
        result = yield from run_steps(avatar, report, ShrinkTextures(max(4, longest // divisor)))
        result = yield from offload("Trying sizes", partial(compress, result, settings.textures, report, goal_db=goal))
        harm = _MM_AT_40_DB * 10 ** ((40 - likeness_db(avatar, result)) / 20)
    return _Rung(sum(len(image.data) for image in result.images), harm, result, report)
