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
from ...formats.bvh import writing as bvh_writing
from ...formats.collada import writing as collada_writing
from ...formats.mp4 import avatar_file
from ...model.avatar import Avatar
from ...model.components.conventions import Conventions
from ...model.material import EXTENSIONS
from ...model.texture_use import with_placements_in_uvs
from ..outputs.destination import Outputs
from ..video.preview import preview_video
from ..video.subject import rest_pose
from . import sidecars
from .blender_access import need_blender
from .size_search import pack_to_size

_LEAST_KEY_BUDGET_MM = 0.002
_KEY_SHARE = 0.9
_LEAST_BYTES_TO_SKETCH, _LEAST_SKETCHED_FILE = 20_000, 60_000
"""Less has come by the time that the player has, or would grow by too great a share."""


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
    settings, report = to.settings, to.report
    description = sidecars.encode_for(avatar, to.path, settings, report)
    preview = (yield from preview_video(avatar)) if settings.preview else b""
    avatar = without_constant_maps(avatar, report) if settings.textures == "auto" else avatar
    if most := byte_count(settings.max_size):
        packed = yield from pack_to_size(avatar, most, preview, settings, report)
    else:
        packed = yield from offload("Compressing", partial(_packed, avatar, settings, report))
    data, written = packed.write(preview), packed.graph.outline
    if (
        not most
        and avatar.meshes
        and packed.bytes_to_move > max(_LEAST_BYTES_TO_SKETCH, len(data) / 10)
        and len(data) > _LEAST_SKETCHED_FILE
    ):
        data = packed.write(preview, (yield from offload("Sketching", lambda _: _sketch(avatar, len(data)))))
    to.outputs.write(to.path, data)
    to.outputs.write_merged(sidecars.path_for(to.path), description)
    report.parts, report.tolerance_mm = avatar_file.parts(data), packed.graph.tolerance_mm
    report.errors_mm = {name: round(mm, 4) for name, mm in asdict(packed.deviation).items()}
    report.errors_mm |= {"before_writing_mm": round(avatar.error_mm, 4)} if avatar.error_mm else {}
    report.error_mm = round(written.error_mm, 4)
    if packed.deviation.worst_mm > packed.graph.tolerance_mm:
        report.warn(
            f"Compression is up to {packed.deviation.worst_mm:.2f} mm off, because bones scale or shape keys add up "
            "to many times the avatar's size. Lower the tolerance."
        )
    return replace(written, images=written.images[: len(avatar.images)])


def _packed(avatar: Avatar, settings: Settings, report: Report, progress: Progress) -> avatar_file.Packed:
    """The images are compressed beside the streams. Both spend their time outside Python."""
    if not avatar.images or settings.textures == "keep":
        return avatar_file.pack(avatar, settings.tolerance_mm, progress)
    with beside(partial(compress, avatar, settings.textures, report)) as looks:
        return avatar_file.pack(avatar, settings.tolerance_mm, part(progress, 0, 0.9)).with_images_of(looks.result())


def _sketch(avatar: Avatar, file_bytes: int) -> bytes:
    sketch = sketching.sketch_of(avatar, int(np.clip(file_bytes / 600, 160, 600)))
    return avatar_file.pack(sketch, sketching.TOLERANCE_MM).write() if sketch else b""


def write_blend(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    need_blender()
    from ...blender.saving import encode_blend

    return (yield from _through_blender(encode_blend, (yield from with_asked_images(avatar, to)), to))


def write_fbx(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    need_blender()
    from ...blender.saving import encode_fbx

    for name, data in unity.packed_maps(avatar).items() if avatar.component(Conventions).unity_maps else ():
        to.outputs.write_where_free(to.path.with_name(f"{to.path.stem}_{name}.png"), data)
    avatar = textures.as_png((yield from with_asked_images(with_plain_materials(avatar), to)), "image/webp")
    avatar = with_placements_in_uvs(quirks.with_meshes_named_apart(avatar))
    return (
        yield from _through_blender(encode_fbx, quirks.with_sliding_bones_aside(timing.on_whole_frames(avatar)), to)
    )


def write_collada(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    """Its images go beside it, since few readers take them from inside."""
    avatar = textures.as_png((yield from with_asked_images(with_plain_materials(avatar), to)), "image/webp")
    avatar = with_placements_in_uvs(avatar)
    image_files = {}
    for index in collada_writing.carried_images(avatar):
        image = avatar.images[index]
        wanted = to.path.with_name(f"{to.path.stem}_dae_{index}{EXTENSIONS[image.mime]}")
        image_files[index] = to.outputs.write_where_free(wanted, image.data).name
    text = yield from offload("Writing", lambda _: collada_writing.encode(avatar, image_files, to.report))
    to.outputs.write(to.path, text)
    return avatar


def plainly(encode: Callable[[Avatar, Report], bytes]) -> Callable[[Avatar, Delivery], Steps[Avatar]]:
    """For a writer that takes the avatar as it is."""

    def write(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
        avatar = yield from with_asked_images(avatar, to)
        to.outputs.write(to.path, (yield from offload("Writing", lambda _: encode(avatar, to.report))))
        return avatar

    return write


def write_bvh(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    if not len(avatar.skeleton):
        raise AvaportError(
            f'"{avatar.name}" has no bones, and "{to.path.name}" can hold nothing else; choose another type.'
        )
    clip = avatar.clips[0] if avatar.clips else rest_pose(avatar)
    motion = timing.on_whole_frames(replace(avatar.with_clips(clip), meshes=(), materials=(), images=()))
    written = quirks.as_second_life_bvh(motion) if avatar.component(Conventions).bvh_for_second_life else motion
    data = yield from offload("Writing", lambda _: bvh_writing.encode(written.skeleton, written.clips[0], written.fps))
    to.outputs.write(to.path, data)
    return motion


def needed_keys(avatar: Avatar, settings: Settings, report: Report) -> Steps[list[Keys]]:
    """Dropping keys may take what is left of the tolerance."""
    budget = max(_LEAST_KEY_BUDGET_MM, _KEY_SHARE * settings.tolerance_mm - avatar.error_mm)
    keys, error = yield from offload("Choosing keys", lambda _: choose_keys(avatar, budget))
    report.tolerance_mm, report.error_mm = settings.tolerance_mm, round(avatar.error_mm + error, 4)
    report.errors_mm = {"before_writing_mm": round(avatar.error_mm, 4), "dropped_keys_mm": round(error, 4)}
    return keys


def with_asked_images(avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    """Only the avatar file compresses them unasked."""
    if to.settings.textures not in {"webp", "jpeg"} or not avatar.images:
        return avatar
    return (yield from offload("Compressing the textures", partial(compress, avatar, to.settings.textures, to.report)))


def _through_blender(save: Callable[[Avatar, list[Keys], bool], bytes], avatar: Avatar, to: Delivery) -> Steps[Avatar]:
    keys = yield from needed_keys(avatar, to.settings, to.report)
    yield Status(f"Writing {to.path.name}")
    to.outputs.write(to.path, save(avatar, keys, to.discard_scene))
    return avatar
