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
from ...geometry.arrays import Array
from ...humanoid.recognition.any_plan import require_figure
from ...model.avatar import Avatar
from ..inputs import mix_plans
from ..inputs.motions import as_motion, chosen_clips, prepare_motions
from ..pipeline import registry
from ..pipeline.adapting import adapt
from ..pipeline.blender_access import need_blender
from ..pipeline.key_options import apply_key_options
from ..pipeline.sidecars import read_sidecar
from ..pipeline.sources import SCENE_OPTIONS, check_sources, open_source, with_bone_map
from ..pipeline.targets import check_target, deliver
from ..pipeline.writers import needed_keys
from ..steps.clips.mix import Mix
from ..steps.clips.retarget import Retarget
from ..steps.making.enter_world import go_to_world
from ..steps.making.take_look import TakeLook
from ..steps.runner import naming_unused_options, run_steps
from ..worker import Worker

_FAITHFUL = Settings(tolerance=0.01)
_HANDOVER_TOLERANCE_MM = 0.1
"""Of the file in which a second Blender hands over what it has opened."""
_GAP_BESIDE_SOURCE = 0.1
"""As a share of the source's size."""
_RED_PERCENTILE = 98
"""Of the distances in a heat map, so that a few outliers do not leave all else blue."""
_LEAST_RED_MM = 0.1


def read(settings: Settings, report: Report, collection: str = "", *, motion_only: bool = False) -> Steps[Avatar]:
    """The avatar that `settings.object` names, else the collection's, else the selected one, else the largest."""
    need_blender()
    from ...blender.read import reading, selection

    report.used_options.update(SCENE_OPTIONS)
    chosen = selection.in_open_scene(settings.object, by_selection=True, collection=collection)
    opening = reading.read_avatar(chosen, settings, report, motion_only=motion_only)
    return (yield from with_bone_map(opening, settings, report))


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
    avatar = yield from read(settings, report, collection, motion_only=registry.holds_only_motion(target))
    given = settings
    if world:
        avatar, settings = yield from apply_key_options(avatar, settings, report, target)
        avatar, settings = yield from go_to_world(avatar, world, settings, report)
    report.source_bytes = sum(path.stat().st_size for path in loading.open_files() if path.exists())
    delivery = deliver(avatar, destination, settings, report, discard_scene=False)
    return (yield from naming_unused_options(delivery, given, report))


def import_file(report: Report, settings: Settings, source: Path) -> Steps[None]:
    if not registry.source_format(source).read:
        endings = " or ".join(registry.READ_DIRECTLY)
        raise AvaportError(f'"{source}" is not an {endings} avatar; use Blender\'s own importer for it.')
    need_blender()
    avatar = yield from naming_unused_options(open_source(source, settings, report), settings, report)
    yield from add(avatar, report)


def add_sample(report: Report) -> Steps[None]:
    yield Status("Making the sample avatar")
    yield from add(sample_avatar(), report)


def adapted_copy(report: Report, settings: Settings) -> Steps[None]:
    source = yield from read(settings, report)
    result, settings = yield from apply_key_options(source, settings, report)
    result = yield from adapt(result, settings, report)
    if result.changes == source.changes and not settings.profile:
        raise AvaportError("These settings change nothing; choose a device, or lower a figure under Adapt.")
    yield from add_with_heat(report, source, result)


def add_with_heat(report: Report, source: Avatar, result: Avatar) -> Steps[None]:
    """Put the result beside its source, with its distance from that painted on it."""
    heat = yield from offload("Measuring", lambda _: heat_mm(source, result))
    red_mm = _red_mm(heat)
    if heat:
        report.findings["Heat map"] = {"Blue": "0 mm", "Red": f"{red_mm:.2f} mm and more"}
    redness = [distances / red_mm for distances in heat]
    yield from add(replace(result, name=f"{source.name} adapted"), report, source, redness)


def _red_mm(heat: list[Array]) -> float:
    """The distance that is painted red, given each mesh's (V,) distances in millimetres."""
    distances = np.concatenate([[0], *heat])
    return max(_LEAST_RED_MM, float(np.percentile(distances, _RED_PERCENTILE)))


def copy_with_look(report: Report, settings: Settings, sidecar: Path) -> Steps[None]:
    template = yield from read(settings, report)
    result = yield from run_steps(template, report, TakeLook(read_sidecar(sidecar), str(sidecar)))
    yield from add(result, report, template)


def copy_with_clips(
    report: Report, settings: Settings, sources: list[Path], wanted: tuple[str, ...], in_place: bool
) -> Steps[None]:
    """With all clips of the sources, or those of the `wanted` names and shared labels."""
    check_sources(sources, Settings())
    player = yield from read(settings, report)
    require_figure(player)
    motions = []
    for path in sources:
        motions.append((yield from _open_motion(path)))
    if wanted:
        motions = chosen_clips(motions, wanted)
    prepared = yield from prepare_motions(motions, Settings(), report)
    result = yield from run_steps(player, report, Retarget(prepared, in_place))
    yield from add(result, report, player)


def copy_with_mix(report: Report, settings: Settings, plan: MixPlan) -> Steps[None]:
    plan = mix_plans.with_guides(plan, mix_plans.points_in_scene)
    player = yield from read(replace(settings, clips=None), report)
    motions = {}
    for word, path in mix_plans.files_in(plan, player).items():
        motions[word] = yield from _open_motion(path)
    result = yield from run_steps(player, report, Mix(plan, motions, settings.name))
    stays_in_place = plan.along or plan.reaches  # beside the original, it would miss its curve and its points
    yield from add(with_last_clip_first(result), report, None if stays_in_place else player)


def with_last_clip_first(avatar: Avatar) -> Avatar:
    """The first is the one that plays in the scene."""
    return avatar.with_clips(avatar.clips[-1], *avatar.clips[:-1])


def _open_motion(path: Path) -> Steps[Avatar]:
    source = yield from open_elsewhere(path)
    require_figure(source, str(path))
    return as_motion(source, path)


def open_elsewhere(path: Path, textures: str = "none") -> Steps[Avatar]:
    """Blender's importers would replace the open scene, so a second Blender runs them.

    Without textures it is opened for its motion, so nothing is baked.
    """
    if registry.source_format(path).read:
        return (yield from open_source(path, Settings(), Report()))

    def convert(target: Path, progress: Progress) -> None:
        settings = Settings(tolerance=_HANDOVER_TOLERANCE_MM, textures=textures, no_bake_deformation=textures == "none")
        with Worker() as worker:
            worker.run("convert", settings, {"source": path, "target": target}, lambda status: progress(status.done))

    with tempfile.TemporaryDirectory() as folder:
        handover = Path(folder, "clips.mp4")
        yield from offload(f"Opening {path.name}", partial(convert, handover))
        return (yield from open_source(handover, Settings(), Report()))


def add(avatar: Avatar, report: Report, beside: Avatar | None = None, heat: list[Array] | None = None) -> Steps[None]:
    """Build it in the open scene. `heat` has (V,) values to paint on each mesh, from blue at 0 to red at 1."""
    from ...blender.build import building, copies

    keys = yield from needed_keys(avatar, _FAITHFUL, Report())
    built = yield from building.add_to_open_scene(avatar, keys)
    if beside:
        overlap = beside.bounds[1, 0] - avatar.bounds[0, 0]
        copies.set_aside(built, avatar, float(overlap + _GAP_BESIDE_SOURCE * beside.size))
    for obj, mesh_heat in zip(built.objects.meshes, heat or [], strict=False):
        copies.paint_heat(obj, mesh_heat)
    avatar.summarise(report)
