"""Adapt an avatar and write it in the format that the target's name asks for."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...adapt import devices
from ...adapt.materials import textures
from ...adapt.materials.repainting import without_toon
from ...core.errors import AvaportError, SettingsError
from ...core.option_kinds import Scope
from ...core.options import TOLERANCE_RANGE_MM, Settings, options_of_stages
from ...core.report import Budget, Report
from ...core.steps import Status, Steps
from ...formats.image_metadata import without_private_data
from ...formats.mp4.kinds import Kind
from ...model.avatar import Avatar
from ..outputs.destination import Destination
from . import features, registry, sidecars
from .adapting import adapt, warn_if_over
from .clip_finishing import finish_clips
from .gltf_readers import reader_name
from .key_options import apply_key_options
from .world_files import write_world_files
from .writers import Delivery

_LARGEST_USUAL_SIDE = 4096
"""Of an image, in pixels."""
_BYTES_PER_MB = 2**20
_KTX2_ENDINGS = (".glb", ".vrm")


def destination_for(target: Path, inputs: Iterable[Path], settings: Settings, **more: Any) -> Destination:
    """For a file of any kind. `more` are further fields of a `Destination`."""
    return Destination(target, inputs=tuple(inputs), belongings=registry.belongings, force=settings.force, **more)


def check_settings(target: Path, settings: Settings) -> None:
    registry.target_format(target)
    registry.refuse_inapplicable(settings, [target], as_input=False)
    if settings.textures == "ktx2" and target.suffix.lower() not in _KTX2_ENDINGS:
        raise SettingsError(f'Only a .glb or a .vrm holds KTX2, and not "{target.name}"; choose other --textures.')
    if settings.profile:
        devices.load(settings.profile)


def check_target(target: Path, inputs: Iterable[Path], settings: Settings, **more: Any) -> Destination:
    """`destination_for` an avatar. What can be refused before the work is refused here."""
    check_settings(target, settings)
    destination = destination_for(target, inputs, settings, kind=Kind.AVATAR, **more)
    destination.check()
    if registry.target_format(target).is_avatar_file:
        destination.check_merged(sidecars.path_for(target))
    return destination


def level_paths(target: Path, count: int) -> list[Path]:
    return [target, *(target.with_name(f"{target.stem}_lod{level}{target.suffix}") for level in range(1, count))]


def deliver(
    avatar: Avatar,
    destination: Destination,
    settings: Settings,
    report: Report,
    *,
    discard_scene: bool,
    companions: Mapping[Path, bytes] | None = None,
) -> Steps[tuple[Avatar, Avatar]]:
    """Returns the avatar before and after adapting.

    `discard_scene` lets it empty Blender's open scene. `companions` are other files that go with the avatar.
    """
    target = destination.path
    target_format = registry.target_format(target)
    profile = devices.load(settings.profile) if settings.profile else None
    is_for_a_reader = target_format.has(Scope.GLTF_OUTPUT) and reader_name(avatar, settings) != "any"
    if not target_format.is_avatar_file and not is_for_a_reader:
        settings = _with_inherited_tolerance(settings, avatar)
    report.used_options.update(options_of_stages("writing"))  # the others were refused with the target
    avatar = yield from finish_clips(avatar, settings, report)
    avatar, settings = yield from apply_key_options(avatar, settings, report, target)
    avatar = without_private_data(avatar)
    with destination.writing(report) as outputs, _advising_on_memory(avatar):
        for path, data in (companions or {}).items():
            outputs.write(path, data)
        avatar = yield from _prepare(avatar, target_format, settings, report)
        delivery = Delivery(target, outputs, settings, report, discard_scene)
        adapted = yield from _write_levels(avatar, target_format, delivery)
        write_world_files(adapted, delivery)
    if profile and devices.DOWNLOAD in profile.limits:
        _check_download_size(target, profile, report)
    return avatar, adapted


def _with_inherited_tolerance(settings: Settings, avatar: Avatar) -> Settings:
    """Opening a fine file must not coarsen it."""
    if settings.tolerance is not None or not avatar.tolerance_mm:
        return settings
    inherited_mm = max(avatar.tolerance_mm, TOLERANCE_RANGE_MM[0])
    return replace(settings, tolerance=min(settings.tolerance_mm, inherited_mm))


def _prepare(avatar: Avatar, target_format: registry.Format, settings: Settings, report: Report) -> Steps[Avatar]:
    """What all levels of detail start from."""
    if target_format.is_avatar_file:
        yield Status("Describing the avatar")
        avatar = sidecars.described(avatar)  # while it has all its detail; the labels follow each edit
    else:
        avatar = textures.as_png(avatar, "image/avif")
    if target_format.prepare:
        avatar = yield from target_format.prepare(avatar, settings, report)
    return avatar


def _write_levels(avatar: Avatar, target_format: registry.Format, first: Delivery) -> Steps[Avatar]:
    """Each has half the triangles of the one before, and adds only its warnings. Returns the first, as adapted."""
    first_adapted, written = yield from _write_level(avatar, target_format, first)
    for path in level_paths(first.path, first.settings.lods)[1:]:
        settings = replace(first.settings, triangles=max(1, written.triangle_count // 2))
        report = replace(first.report.aside(), warnings=first.report.warnings)
        delivery = replace(first, path=path, settings=settings, report=report)
        _, written = yield from _write_level(avatar, target_format, delivery)
    return first_adapted


def _write_level(avatar: Avatar, target_format: registry.Format, to: Delivery) -> Steps[tuple[Avatar, Avatar]]:
    """Returns the avatar as adapted, and as the file has it."""
    assert target_format.write
    adapted = yield from adapt(avatar, to.settings, to.report)
    if to.settings.textures == "auto" and not target_format.is_avatar_file:
        adapted = textures.as_lossy_as(adapted, avatar)
    target_format.warn_of_losses(adapted, to.report)
    writable = adapted if features.TOON in target_format.carries else without_toon(adapted)
    written = yield from target_format.write(writable, to)
    written.summarise(to.report)
    return adapted, written


def _check_download_size(target: Path, profile: devices.Profile, report: Report) -> None:
    size_mb = round(target.stat().st_size / _BYTES_PER_MB, 3)
    budget = Budget(devices.DOWNLOAD, now=size_mb, limit=profile.limits[devices.DOWNLOAD], after=size_mb)
    report.budgets.append(budget)
    warn_if_over(budget, profile, report)


@contextmanager
def _advising_on_memory(avatar: Avatar) -> Iterator[None]:
    """Where one image needs more than anything else can, fewer meshes or clips would not help."""
    try:
        yield
    except MemoryError as error:
        largest = max(avatar.images, key=lambda image: image.texel_count, default=None)
        if not largest or largest.texel_count <= _LARGEST_USUAL_SIDE**2:
            raise
        width, height = largest.size
        raise AvaportError(
            f'Memory ran out, and the image "{largest.name}" has {width:,} by {height:,} pixels. Give --textures keep, '
            f"which leaves it unopened, or shrink it with --texture-size {_LARGEST_USUAL_SIDE} or in an image editor."
        ) from error
