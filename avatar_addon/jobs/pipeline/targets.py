"""Adapt an avatar and write it in the format that the target's name asks for."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...adapt import devices
from ...adapt.materials import textures
from ...adapt.materials.repainting import without_toon
from ...core.errors import AvaportError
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
from .writers import Delivery

_LARGEST_USUAL_SIDE = 4096


def destination_for(target: Path, inputs: Iterable[Path], settings: Settings, **more: Any) -> Destination:
    """For a file of any kind. `more` are further fields of a `Destination`."""
    return Destination(target, inputs=tuple(inputs), belongings=registry.belongings, force=settings.force, **more)


def check_settings(target: Path, settings: Settings) -> None:
    registry.target_format(target)
    registry.refuse_inapplicable(settings, [target], as_input=False)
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
    written, profile = registry.target_format(target), devices.load(settings.profile) if settings.profile else None
    assert written.write
    if settings.tolerance is None and avatar.tolerance_mm and not written.is_avatar_file:
        # Opening a fine file must not coarsen it.
        settings = replace(
            settings, tolerance=min(settings.tolerance_mm, max(avatar.tolerance_mm, TOLERANCE_RANGE_MM[0]))
        )
    report.used_options.update(options_of_stages("writing"))  # the others were refused with the target
    avatar = yield from finish_clips(avatar, settings, report)
    avatar = without_private_data(avatar)
    with destination.writing(report) as outputs, _advising_on_memory(avatar):
        for path, data in (companions or {}).items():
            outputs.write(path, data)
        if written.is_avatar_file:
            yield Status("Describing the avatar")
            avatar = sidecars.described(avatar)  # while it has all its detail; the labels follow each edit
        else:
            avatar = textures.as_png(avatar, "image/avif")
        if written.prepare:
            avatar = yield from written.prepare(avatar, settings, report)
        level, compared = settings, (avatar, avatar)
        for path in level_paths(target, settings.lods):
            level_report = report if path == target else replace(report.aside(), warnings=report.warnings)
            adapted = yield from adapt(avatar, level, level_report)
            if settings.textures == "auto" and not written.is_avatar_file:
                adapted = textures.as_lossy_as(adapted, avatar)
            compared = compared if path != target else (avatar, adapted)
            written.warn_of_losses(adapted, level_report)
            adapted = adapted if features.TOON in written.carries else without_toon(adapted)
            result = yield from written.write(adapted, Delivery(path, outputs, level, level_report, discard_scene))
            result.summarise(level_report)
            level = replace(settings, triangles=max(1, result.triangle_count // 2))
    if profile and devices.DOWNLOAD in profile.limits:
        size = round(target.stat().st_size / 2**20, 3)
        report.budgets.append(Budget(devices.DOWNLOAD, size, profile.limits[devices.DOWNLOAD], size))
        warn_if_over(report.budgets[-1], profile, report)
    return compared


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
