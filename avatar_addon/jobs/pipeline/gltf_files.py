"""What writing a .glb and a .vrm share: the reader, the images, the precision, and a largest size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from ...adapt.materials import textures
from ...adapt.materials.basis import as_ktx2
from ...adapt.materials.compressing import compress
from ...adapt.materials.repainting import with_gltf_maps
from ...core import files
from ...core.option_kinds import byte_count
from ...core.steps import Progress, Steps, beside, offload
from ...formats.gltf import passing_on
from ...formats.gltf.fitting import Coding
from ...formats.gltf.reader_profiles import WEBP, ReaderProfile
from ...model.avatar import Avatar
from ...model.components.thumbnail import Thumbnail
from ...model.texture_use import with_first_layers_unnamed
from ..steps.adapting.limit_influences import LimitInfluences
from ..steps.runner import run_steps
from . import gltf_readers
from .reading_back import SINGLE_PRECISION_MM, report_errors
from .size_search import Encoded, encode_to_size
from .writers import Delivery

Fitter: TypeAlias = Callable[[Avatar, float, ReaderProfile, Progress], Coding]
"""It finds a coding within a budget in millimetres."""
Writer: TypeAlias = Callable[[Avatar, Coding], bytes]


@dataclass(frozen=True)
class _File:
    data: bytes
    avatar: Avatar
    tolerance_mm: float
    error_mm: float


def write_gltf(avatar: Avatar, to: Delivery, fit: Fitter, write: Writer, *, for_vrm: bool) -> Steps[Avatar]:
    settings = to.settings
    reader = gltf_readers.reader_for(avatar, settings, to.report, for_vrm=for_vrm)
    as_given = avatar
    if reader.influences:
        avatar = yield from run_steps(avatar, to.report, LimitInfluences(reader.influences))
    if avatar.tolerance_mm and gltf_readers.reader_name(avatar, settings) != "any":
        avatar = replace(avatar, error_mm=0.0)  # what an .mp4 has spent of its own tolerance is no part of this one
    avatar = with_gltf_maps(with_first_layers_unnamed(avatar))
    if not reader.opens(WEBP):
        avatar = textures.as_png(avatar, "image/webp")

    def coding_for(avatar: Avatar, tolerance_mm: float, progress: Progress) -> Coding:
        return fit(avatar, max(0.0, tolerance_mm - avatar.error_mm - SINGLE_PRECISION_MM), reader, progress)

    def encode(avatar: Avatar, tolerance_mm: float, progress: Progress) -> Encoded[_File]:
        coding = coding_for(avatar, tolerance_mm, progress)
        data = write(avatar, coding)
        image_bytes = sum(len(image.data) for image in avatar.images)
        return Encoded(len(data), image_bytes, _File(data, avatar, tolerance_mm, coding.error_mm))

    def encode_beside_images(progress: Progress) -> _File:
        """Both spend their time outside Python."""
        if settings.textures in {"keep", "none"} or not (avatar.images or avatar.has(Thumbnail)):
            return encode(avatar, settings.tolerance_mm, progress).result
        code_images = partial(compress, avatar, settings.textures, to.report, mimes=mimes)
        if settings.textures == "ktx2" and avatar.images:
            code_images = partial(as_ktx2, avatar, to.report)
        with beside(code_images) as compressed:
            coding = coding_for(avatar, settings.tolerance_mm, progress)
            lighter = compressed.result()
        return _File(write(lighter, coding), lighter, settings.tolerance_mm, coding.error_mm)

    mimes = gltf_readers.image_codings(reader)
    most_bytes = byte_count(settings.max_size)
    source = _unchanged_source(as_given, to)
    source_fits = source and most_bytes and source.stat().st_size <= most_bytes
    if most_bytes and not source_fits:
        file = yield from encode_to_size(avatar, most_bytes, encode, settings, to.report, mimes)
    else:
        file = yield from offload("Compressing", encode_beside_images)
    if source and source.stat().st_size < len(file.data):
        passed_on = passing_on.cleaned(files.read_bytes(source))
        if 0 < len(passed_on) < len(file.data):
            file = _File(passed_on, as_given, file.tolerance_mm, 0.0)
            to.report.texture_psnr_db = {}
            to.report.findings["glTF"] = {"Coding": "the source's, which is smaller; what only it has is kept too"}
    if most_bytes and len(file.data) > most_bytes:
        file = yield from encode_to_size(avatar, most_bytes, encode, settings, to.report, mimes)
    to.outputs.write(to.path, file.data)
    to.report.tolerance_mm = file.tolerance_mm
    report_errors(file.avatar, to.report, rounding_and_dropped_keys_mm=file.error_mm)
    return file.avatar


def _unchanged_source(avatar: Avatar, to: Delivery) -> Path | None:
    """The source, if it is of the target's format, and the job neither changes it nor asks for another coding."""
    source = gltf_readers.gltf_source(to.report)
    if not source or source.suffix.lower() != to.path.suffix.lower() or len(to.report.inputs) > 1:
        return None
    asked = {option.name for option in to.settings.given()} - {"force", "tolerance", "max_size", "reader"}
    is_plain = not asked and not avatar.changes and gltf_readers.reader_name(avatar, to.settings) == "any"
    return source if is_plain else None
