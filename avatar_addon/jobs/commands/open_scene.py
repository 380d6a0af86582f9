"""Jobs on the avatar of the open scene. It is only read: each result is a file, or a copy beside it."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ...adapt.simplify.surface_error import heat_mm
from ...animation.mix_plan import MixPlan
from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Progress, Status, Steps, offload
from ...create.sample import sample_avatar
from ...humanoid.completing import completed
from ...humanoid.recognition.recognise import require_humanoid
from ...model.avatar import Avatar
from ..pipeline import registry
from ..pipeline.adapting import adapt
from ..pipeline.blender_access import need_blender
from ..pipeline.sources import check_sources, open_source
from ..pipeline.targets import check_target, deliver
from ..pipeline.writers import needed_keys
from ..worker import Worker
from . import mix
from .retarget import as_giver, chosen_clips, with_clips_of
from .teleport import to_world, with_look

_FAITHFUL = Settings(tolerance=0.01)


def read(settings: Settings, report: Report, collection: str = "") -> Steps[Avatar]:
    """The avatar that `settings.object` names, else the collection's, else the selected one, else the largest."""
    need_blender()
    from ...blender.read import reading, selection

    chosen = selection.in_open_scene(settings.object, by_selection=True, collection=collection)
    return (yield from reading.read_avatar(chosen, settings, report))


def export_scene(
    report: Report,
    settings: Settings,
    target: Path,
    collection: str = "",
    world: str = "",
    *,
    is_confirmed: bool = False,
) -> Steps[tuple[Avatar, Avatar]]:
    """Returns the avatar before and after adapting. `is_confirmed` says that the user was asked about `target`."""
    need_blender()
    from ...blender import loading

    inputs = [*loading.open_files(), *loading.linked_files()]
    destination = check_target(target, inputs, settings, is_confirmed=is_confirmed)
    avatar = yield from read(settings, report, collection)
    if world:
        avatar, settings = yield from to_world(avatar, world, settings, report)
    report.source_bytes = sum(path.stat().st_size for path in loading.open_files() if path.exists())
    return (yield from deliver(avatar, destination, settings, report, discard_scene=False))


def import_file(report: Report, settings: Settings, source: Path) -> Steps[None]:
    if not registry.source_format(source).read:
        endings = " or ".join(registry.READ_DIRECTLY)
        raise AvaportError(f'"{source}" is not an {endings} avatar; use Blender\'s own importer for it.')
    need_blender()
    yield from add((yield from open_source(source, settings, report)), report)


def add_sample(report: Report) -> Steps[None]:
    yield Status("Making the sample avatar")
    yield from add(sample_avatar(), report)


def adapted_copy(report: Report, settings: Settings) -> Steps[None]:
    source = yield from read(settings, report)
    result = yield from adapt(source, settings, report)
    if result.changes == source.changes and not settings.profile:
        raise AvaportError("These settings change nothing; choose a device, or lower a figure under Adapt.")
    yield from add_with_heat(report, source, result)


def add_with_heat(report: Report, source: Avatar, result: Avatar) -> Steps[None]:
    """Put the result beside its source, with its distance from that painted on it."""
    heat = yield from offload("Measuring", lambda _: heat_mm(source, result))
    if heat:
        report.findings["Heat map"] = {"Blue": "0 mm", "Red": f"{_hottest(heat):.2f} mm and more"}
    yield from add(
        replace(result, name=f"{source.name} adapted"), report, source, [gaps / _hottest(heat) for gaps in heat]
    )


def _hottest(heat: list[np.ndarray]) -> float:
    return max(0.1, float(np.percentile(np.concatenate([[0], *heat]), 98)))


def copy_with_look(report: Report, settings: Settings, sidecar: Path) -> Steps[None]:
    template = yield from read(settings, report)
    yield from add((yield from with_look(template, sidecar, report)), report, template)


def copy_with_clips(
    report: Report, settings: Settings, sources: list[Path], wanted: tuple[str, ...], in_place: bool
) -> Steps[None]:
    """With all clips of the sources, or those of the `wanted` names and shared labels."""
    check_sources(sources, Settings())
    onto, givers = (yield from read(settings, report)), []
    require_humanoid(completed(onto))
    for path in sources:
        givers.append((yield from _giver(path)))
    givers = chosen_clips(givers, wanted) if wanted else givers
    yield from add((yield from with_clips_of(onto, givers, report, in_place=in_place)), report, onto)


def copy_with_mix(report: Report, settings: Settings, recipe: MixPlan) -> Steps[None]:
    recipe, givers = mix.with_scene_guides(recipe), {}
    onto = yield from read(replace(settings, clips=None), report)
    for word, path in mix.files_in(recipe, onto).items():
        givers[word] = yield from _giver(path)
    result = yield from mix.with_mix(onto, recipe, givers, Settings(name=settings.name), report)
    stays = recipe.along or recipe.reaches  # beside the original, it would miss its curve and its points
    yield from add(result.with_clips(result.clips[-1], *result.clips[:-1]), report, None if stays else onto)


def _giver(path: Path) -> Steps[Avatar]:
    giver = yield from open_elsewhere(path)
    require_humanoid(completed(giver), str(path))
    return as_giver(giver, path)


def open_elsewhere(path: Path, textures: str = "none") -> Steps[Avatar]:
    """Blender's importers would replace the open scene, so a second Blender runs them."""
    if registry.source_format(path).read:
        return (yield from open_source(path, Settings(), Report()))

    def convert(target: Path, progress: Progress) -> None:
        with Worker() as worker:
            settings = Settings(tolerance=0.1, textures=textures)
            worker.run("convert", settings, {"source": path, "target": target}, lambda status: progress(status.done))

    with tempfile.TemporaryDirectory() as folder:
        yield from offload(f"Opening {path.name}", partial(convert, Path(folder, "clips.mp4")))
        return (yield from open_source(Path(folder, "clips.mp4"), Settings(), Report()))


def add(
    avatar: Avatar, report: Report, beside: Avatar | None = None, heat: list[np.ndarray] | None = None
) -> Steps[None]:
    from ...blender.build import building, copies

    built = yield from building.add_to_open_scene(avatar, (yield from needed_keys(avatar, _FAITHFUL, Report())))
    if beside:
        copies.set_aside(built, avatar, float(beside.bounds[1, 0] - avatar.bounds[0, 0] + 0.1 * beside.size))
    for obj, mesh_heat in zip(built.objects.meshes, heat or [], strict=False):
        copies.paint_heat(obj, mesh_heat)
    avatar.summarise(report)
