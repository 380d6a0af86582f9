"""The formats' writers as steps of a job. Each fits the avatar to its format, and writes a draft."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ...adapt import sketching
from ...adapt.materials import textures, unity
from ...adapt.materials.compressing import compress
from ...adapt.materials.constants import without_constant_maps
from ...adapt.materials.repainting import with_plain_materials
from ...animation import timing
from ...animation.keys import Keys, choose_keys
from ...core.errors import AvaportError
from ...core.option_kinds import byte_count
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Progress, Status, Steps, beside, offload, part
from ...formats import quirks
from ...formats.bvh import reading as bvh_reading
from ...formats.bvh import writing as bvh_writing
from ...formats.collada import reading as collada_reading
from ...formats.collada import writing as collada_writing
from ...formats.mp4 import avatar_file
from ...model.avatar import Avatar
from ...model.components.conventions import Conventions
from ...model.material import EXTENSIONS
from ...model.separation import separation_mm
from ...model.texture_use import with_placements_in_uvs
from ..outputs.destination import Outputs
from ..video.preview import preview_video
from ..video.subject import rest_pose
from . import sidecars
from .blender_access import need_blender
from .reading_back import Reader, read_back_mm, report_errors
from .size_search import Encoded, encode_to_size

_LEAST_KEY_BUDGET_MM = 0.002
_KEY_SHARE = 0.9
"""Of the tolerance, which dropping keys and the errors before it may use."""
_STREAMS_SHARE_OF_PROGRESS = 0.9

# A sketch is shown until the mesh and the first clip have come. It is left out where they come about as soon as the
# player does, or where it would make the file grow by too great a share.
_LEAST_BYTES_TO_SKETCH = 20_000
_MOST_FILE_TO_WAIT_RATIO = 10
_LEAST_SKETCHED_FILE_BYTES = 60_000
_FILE_BYTES_PER_SKETCH_VERTEX = 600
_LEAST_SKETCH_VERTICES = 160
_MOST_SKETCH_VERTICES = 600


@dataclass(frozen=True)
class Delivery:
    """One file to write."""

    path: Path
    outputs: Outputs
    settings: Settings
    report: Report
    discard_scene: bool
    """Whether Blender's open scene may be emptied."""


def write_mp4(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    settings = to.settings
    report = to.report
    description = sidecars.encode_for(avatar, to.path, settings, report)
    preview = b""
    if settings.preview:
        preview = yield from preview_video(avatar)
    if settings.textures == "auto":
        avatar = without_constant_maps(avatar, report)

    most_bytes = byte_count(settings.max_size)
    if most_bytes:
        packed = yield from encode_to_size(avatar, most_bytes, partial(_sized_pack, preview), settings, report)
    else:
        packed = yield from offload("Compressing", partial(_packed, avatar, settings, report))
    data = packed.write(preview)
    if not most_bytes and avatar.meshes and _is_worth_a_sketch(packed.bytes_to_move, len(data)):
        sketch = yield from offload("Sketching", lambda _: _sketch(avatar, len(data)))
        data = packed.write(preview, sketch)

    to.outputs.write(to.path, data)
    to.outputs.write_merged(sidecars.path_for(to.path), description)
    report.parts = avatar_file.parts(data)
    _report_errors(avatar, packed, report)
    written = packed.graph.outline
    return replace(written, images=written.images[: len(avatar.images)])


def _sized_pack(preview: bytes, avatar: Avatar, tolerance_mm: float, progress: Progress) -> Encoded[avatar_file.Packed]:
    packed = avatar_file.pack(avatar, tolerance_mm, progress)
    parts = avatar_file.parts(packed.write(preview))
    return Encoded(sum(parts.values()), parts.get("textures", 0), packed)


def _report_errors(avatar: Avatar, packed: avatar_file.Packed, report: Report) -> None:
    report.tolerance_mm = packed.graph.tolerance_mm
    report.errors_mm = {name: round(mm, 4) for name, mm in asdict(packed.deviation).items()}
    if avatar.error_mm:
        report.errors_mm["before_writing_mm"] = round(avatar.error_mm, 4)
    report.error_mm = round(packed.graph.outline.error_mm, 4)
    if packed.deviation.worst_mm > packed.graph.tolerance_mm:
        report.warn(
            f"Compression is up to {packed.deviation.worst_mm:.2f} mm off, because bones scale or shape keys add up "
            "to many times the avatar's size. Lower the tolerance."
        )


def _packed(avatar: Avatar, settings: Settings, report: Report, progress: Progress) -> avatar_file.Packed:
    """The images are compressed beside the streams. Both spend their time outside Python."""
    if not avatar.images or settings.textures == "keep":
        return avatar_file.pack(avatar, settings.tolerance_mm, progress)
    with beside(partial(compress, avatar, settings.textures, report)) as compressed:
        packed = avatar_file.pack(avatar, settings.tolerance_mm, part(progress, 0, _STREAMS_SHARE_OF_PROGRESS))
        return packed.with_images_of(compressed.result())


def _is_worth_a_sketch(awaited_bytes: int, file_bytes: int) -> bool:
    is_long_wait = awaited_bytes > max(_LEAST_BYTES_TO_SKETCH, file_bytes / _MOST_FILE_TO_WAIT_RATIO)
    return is_long_wait and file_bytes > _LEAST_SKETCHED_FILE_BYTES


def _sketch(avatar: Avatar, file_bytes: int) -> bytes:
    vertices = np.clip(file_bytes / _FILE_BYTES_PER_SKETCH_VERTEX, _LEAST_SKETCH_VERTICES, _MOST_SKETCH_VERTICES)
    sketch = sketching.sketch_of(avatar, int(vertices))
    return avatar_file.pack(sketch, sketching.TOLERANCE_MM).write() if sketch else b""


def write_blend(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    need_blender()
    from ...blender.saving import encode_blend

    avatar = yield from with_asked_images(avatar, to)
    return (yield from _through_blender(encode_blend, avatar, to))


def write_fbx(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    need_blender()
    from ...blender.saving import encode_fbx

    if avatar.component(Conventions).unity_maps:
        for name, data in unity.packed_maps(avatar).items():
            to.outputs.write_where_free(to.path.with_name(f"{to.path.stem}_{name}.png"), data)
    avatar = yield from _with_plain_images(avatar, to)
    avatar = quirks.with_meshes_named_apart(avatar)
    avatar = with_placements_in_uvs(avatar)
    restated = quirks.with_sliding_bones_aside(timing.on_whole_frames(avatar))
    restating_mm = yield from offload("Measuring", lambda _: separation_mm(avatar, restated))
    avatar = replace(restated, error_mm=avatar.error_mm + restating_mm)
    return (yield from _through_blender(encode_fbx, avatar, to))


def write_collada(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    """Its images go beside it, since few readers take them from inside."""
    avatar = yield from _with_plain_images(avatar, to)
    avatar = with_placements_in_uvs(avatar)
    image_files = {}
    for index in collada_writing.carried_images(avatar):
        image = avatar.images[index]
        wanted = to.path.with_name(f"{to.path.stem}_dae_{index}{EXTENSIONS[image.mime]}")
        image_files[index] = to.outputs.write_where_free(wanted, image.data).name
    text = yield from offload("Writing", lambda _: collada_writing.encode(avatar, image_files, to.report))
    yield from _write_measured(avatar, text, collada_reading.read, to)
    return avatar


def plainly(encode: Callable[[Avatar, Report], bytes], read: Reader) -> Callable[[Avatar, Delivery], Steps[Avatar]]:
    """For a writer that takes the avatar as it is. `read` is its reader, with which the result is measured."""

    def write(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
        avatar = yield from with_asked_images(avatar, to)
        data = yield from offload("Writing", lambda _: encode(avatar, to.report))
        yield from _write_measured(avatar, data, read, to)
        return avatar

    return write


def _write_measured(avatar: Avatar, data: bytes, read: Reader, to: Delivery) -> Steps[None]:
    gap_mm = yield from offload("Reading it back", lambda _: read_back_mm(avatar, data, to.path.name, read))
    report_errors(avatar, to.report, read_back_mm=gap_mm)
    to.outputs.write(to.path, data)


def write_bvh(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    if not len(avatar.skeleton):
        raise AvaportError(
            f'"{avatar.name}" has no bones, and "{to.path.name}" can hold nothing else; choose another type.'
        )
    clip = avatar.clips[0] if avatar.clips else rest_pose(avatar)
    source = replace(avatar.with_clips(clip), meshes=(), materials=(), images=())
    motion = timing.on_whole_frames(source)
    motion = replace(motion, error_mm=avatar.error_mm + separation_mm(source, motion))
    is_for_second_life = avatar.component(Conventions).bvh_for_second_life
    written = quirks.as_second_life_bvh(motion) if is_for_second_life else motion
    encode = partial(bvh_writing.encode, written.skeleton, written.clips[0], written.fps)
    data = yield from offload("Writing", lambda _: encode(adds_joints=not is_for_second_life))
    yield from _write_measured(written, data, bvh_reading.read, to)
    return motion


def needed_keys(avatar: Avatar, settings: Settings, report: Report) -> Steps[list[Keys]]:
    """Dropping keys may take what is left of the tolerance."""
    budget = max(_LEAST_KEY_BUDGET_MM, _KEY_SHARE * settings.tolerance_mm - avatar.error_mm)
    keys, error = yield from offload("Choosing keys", lambda _: choose_keys(avatar, budget))
    report.tolerance_mm = settings.tolerance_mm
    report_errors(avatar, report, dropped_keys_mm=error)
    return keys


def with_asked_images(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    """Only the avatar file compresses them unasked."""
    if to.settings.textures not in {"webp", "jpeg"} or not avatar.images:
        return avatar
    return (yield from offload("Compressing the textures", partial(compress, avatar, to.settings.textures, to.report)))


def _with_plain_images(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    """For the formats that have only plain materials, and no WebP."""
    avatar = yield from with_asked_images(with_plain_materials(avatar), to)
    return textures.as_png(avatar, "image/webp")


def _through_blender(save: Callable[[Avatar, list[Keys], bool], bytes], avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    keys = yield from needed_keys(avatar, to.settings, to.report)
    yield Status(f"Writing {to.path.name}")
    to.outputs.write(to.path, save(avatar, keys, to.discard_scene))
    return avatar
