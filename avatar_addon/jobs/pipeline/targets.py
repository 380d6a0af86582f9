"""Adapt an avatar and write it in the format that the target's name asks for."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ...adapt import devices
from ...adapt.materials import textures
from ...adapt.materials.repainting import with_gltf_maps, with_plain_materials
from ...animation import timing
from ...animation.keys import Keys, choose_keys
from ...core import files
from ...core.errors import AvaportError, SettingsError
from ...core.options import Settings, byte_count
from ...core.report import Budget, Report, listed
from ...core.steps import Status, Steps, offload
from ...formats import bvh, quirks
from ...formats.mp4 import avatar_file
from ...formats.mpegv import sidecar
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.characteristics import Characteristics
from ...teleport.look.describing import describe
from .adapting import adapt, warn_if_over
from .blender_access import image_codec, image_codec_if_any, need_blender
from .size_search import pack_to_size
from .sources import sidecar_of

SUFFIXES = (".mp4", ".blend", ".glb", ".fbx", ".bvh", ".x3d")
_LEAST_KEY_BUDGET_MM = 0.002
_KEY_SHARE = 0.9


def check_target(target: Path, inputs: Iterable[Path], settings: Settings) -> None:
    """Refuse before the work, not after it."""
    suffix = target.suffix.lower()
    if suffix not in SUFFIXES:
        raise SettingsError(f'"{target}" is of no type that Avaport writes; end it in one of {", ".join(SUFFIXES)}.')
    if suffix != ".mp4" and (settings.preview or settings.max_size):
        raise SettingsError(f'A preview and a largest size apply only to .mp4 files, not to "{target.name}".')
    if settings.profile:
        devices.load(settings.profile)
    paths = level_paths(target, settings.lods)
    check_replaceable([*paths, *(sidecar.path_beside(path) for path in paths if suffix == ".mp4")], inputs, settings)


def check_replaceable(paths: list[Path], inputs: Iterable[Path], settings: Settings) -> None:
    sources = [path for path in inputs if path.exists()]
    sources += filter(None, [sidecar_of(path) for path in sources if path.suffix.lower() == ".mp4"])
    for path in (path for path in paths if path.exists()):
        if path.is_dir():
            raise AvaportError(f'"{path}" is a folder; choose another name.')
        if not settings.force and any(path.samefile(source) for source in sources):
            raise AvaportError(f'"{path}" is an input; choose another name, or replace it with --force.')
        if not settings.force and path.suffix.lower() == ".blend":
            raise AvaportError(f'"{path}" exists; choose another name, or replace it with --force.')


def level_paths(target: Path, count: int) -> list[Path]:
    return [target, *(target.with_name(f"{target.stem}_lod{level}{target.suffix}") for level in range(1, count))]


def deliver(avatar: Avatar, target: Path, settings: Settings, report: Report, *, discard_scene: bool) -> Steps[None]:
    """`discard_scene` says that Blender's open scene may be discarded."""
    profile = devices.load(settings.profile) if settings.profile else None
    with files.writing(target.parent, report.files) as drafts:
        if target.suffix.lower() == ".mp4":
            avatar = replace(avatar, characteristics=(yield from _described(avatar)))
        level = settings
        for path in level_paths(target, settings.lods):
            level_report = report if path == target else Report(warnings=report.warnings)
            adapted = yield from adapt(avatar, level, level_report)
            yield from _write(adapted, path, drafts, level, level_report, discard_scene)
            level = replace(settings, triangles=max(1, level_report.contents["triangles"] // 2))
    if profile and devices.DOWNLOAD in profile.limits:
        size = round(target.stat().st_size / 2**20, 3)
        report.budgets.append(Budget(devices.DOWNLOAD, size, profile.limits[devices.DOWNLOAD], size))
        warn_if_over(report.budgets[-1], profile, report)


def _described(avatar: Avatar) -> Steps[Characteristics]:
    codec = image_codec_if_any() if avatar.images else None
    yield Status("Describing the avatar")
    return describe(avatar, codec)


def _write(
    avatar: Avatar, path: Path, drafts: files.Drafts, settings: Settings, report: Report, discard_scene: bool
) -> Steps[None]:
    suffix = path.suffix.lower()
    if suffix == ".mp4":
        yield from _write_mp4(avatar, path, drafts, settings, report)
        return
    if suffix == ".fbx":
        avatar = with_plain_materials(avatar, image_codec(), report)
    elif suffix == ".glb":
        avatar = with_gltf_maps(avatar, image_codec(), report)
    if settings.textures in {"webp", "jpeg"} and avatar.images and suffix != ".bvh":
        avatar = yield from textures.compress(avatar, settings.textures, image_codec(), report)
    if suffix == ".bvh":
        avatar = _as_motion(avatar, path, report)
        drafts.write(path, bvh.encode(avatar.skeleton, avatar.clips[0], avatar.fps))
    elif suffix == ".x3d":
        from ...formats.x3d import hanim_writing

        drafts.write(path, (yield from offload("Writing", lambda _: hanim_writing.encode(avatar, report))))
    else:
        need_blender()
        from ...blender import saving

        if suffix == ".fbx" or (suffix == ".glb" and settings.textures != "webp"):
            avatar = textures.as_png(avatar, "image/webp", image_codec())
        if suffix == ".fbx":
            avatar = quirks.with_sliding_bones_aside(timing.on_whole_frames(avatar))
        elif suffix == ".glb":
            avatar = quirks.for_gltf(timing.at_whole_rate(avatar))
        keys = yield from needed_keys(avatar, settings, report)
        yield Status(f"Writing {path.name}")
        saving.save(avatar, keys, drafts.path_for(path), discard_scene=discard_scene)
    avatar.summarise(report)


def needed_keys(avatar: Avatar, settings: Settings, report: Report) -> Steps[list[Keys]]:
    """Dropping keys may take what is left of the tolerance."""
    budget = max(_LEAST_KEY_BUDGET_MM, _KEY_SHARE * settings.tolerance - avatar.error_mm)
    keys, error = yield from offload("Choosing keys", lambda _: choose_keys(avatar, budget))
    report.tolerance_mm, report.error_mm = settings.tolerance, round(avatar.error_mm + error, 4)
    report.errors_mm = {"before_writing_mm": round(avatar.error_mm, 4), "dropped_keys_mm": round(error, 4)}
    return keys


def _write_mp4(avatar: Avatar, path: Path, drafts: files.Drafts, settings: Settings, report: Report) -> Steps[None]:
    preview = b""
    if settings.preview:
        from ..video.preview import preview_video

        preview = yield from preview_video(avatar)
    if most := byte_count(settings.max_size):
        packed = yield from pack_to_size(avatar, most, preview, settings, report)
    else:
        if avatar.images and settings.textures != "keep":
            avatar = yield from textures.compress(avatar, settings.textures, image_codec(), report)
        packed = yield from offload("Compressing", lambda told: avatar_file.pack(avatar, settings.tolerance, told))
    data, written = packed.write(preview), packed.graph.outline
    drafts.write(path, data)
    drafts.write(sidecar.path_beside(path), sidecar.encode(avatar.characteristics, path.name))
    written.summarise(report)
    report.parts, report.tolerance_mm = avatar_file.parts(data), packed.graph.tolerance_mm
    report.errors_mm = {name: round(mm, 4) for name, mm in asdict(packed.deviation).items()}
    report.errors_mm |= {"before_writing_mm": round(avatar.error_mm, 4)} if avatar.error_mm else {}
    report.error_mm = round(written.error_mm, 4)
    if packed.deviation.worst_mm > packed.graph.tolerance_mm:
        report.warn(
            f"Compression is up to {packed.deviation.worst_mm:.2f} mm off, because bones scale or shape keys add up "
            "to many times the avatar's size. Lower the tolerance."
        )


def _as_motion(avatar: Avatar, path: Path, report: Report) -> Avatar:
    if not len(avatar.skeleton):
        raise AvaportError(
            f'"{avatar.name}" has no bones, and "{path.name}" can hold nothing else; choose another type.'
        )
    clip = avatar.clips[0] if avatar.clips else Clip.still("Rest", np.zeros(1), len(avatar.skeleton))
    if len(avatar.clips) > 1:
        report.warn(f'A BVH file holds one clip, so only "{clip.name}" was written; choose with --clips.')
    lost = {"meshes": avatar.meshes, "the scale of bones": np.abs(clip.scales - 1).max() > 1e-3}
    if names := [name for name, present in lost.items() if present]:
        report.warn(f"A BVH file cannot hold {' or '.join(names)}.")
    if spaced := [name for name in avatar.skeleton.names if len(name.split()) > 1]:
        report.warn(f"BVH names hold no spaces, so {listed(spaced, 3)} were written with underscores.")
    return timing.on_whole_frames(replace(avatar.with_clips(clip), meshes=(), materials=(), images=()))
