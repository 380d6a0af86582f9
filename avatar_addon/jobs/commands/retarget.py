"""Add other skeletons' clips to an avatar."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...animation import finishing
from ...animation.retarget import retargeting
from ...core import files
from ...core.errors import AvaportError, SettingsError
from ...core.names import distinct
from ...core.option_kinds import Scope
from ...core.options import Settings
from ...core.report import Report, listed
from ...core.steps import Progress, Steps, offload
from ...formats.scenes.images import images_of, place_for, without_embedded_metadata
from ...formats.x3d import hanim_appending
from ...humanoid.labels import clip_labels, clips_called
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.leaps import without_calibration
from ..outputs.destination import Destination
from ..pipeline import features, registry
from ..pipeline.sources import check_sources, open_humanoid
from ..pipeline.targets import check_target, deliver


def retarget(
    report: Report,
    settings: Settings,
    sources: list[Path],
    onto: Path,
    target: Path,
    in_place: bool = False,
    bone_map: Path | None = None,
    contacts: bool = True,
) -> Steps[None]:
    """`settings.clips` chooses among the sources' clips, by name or shared label. The avatar keeps its own."""
    destination = check_files(sources, onto, target, settings)
    avatar = yield from open_humanoid(onto, taker_settings(settings, onto), report, bone_map)
    givers = []
    for path in sources:
        givers.append((yield from open_giver(path, settings, report)))
    givers = givers if settings.clips is None else chosen_clips(givers, settings.clips)
    result = yield from with_clips_of(avatar, givers, report, in_place=in_place, contacts=contacts, settings=settings)
    yield from deliver_clips(result, len(result.clips) - len(avatar.clips), destination, settings, report, onto)


def check_files(sources: list[Path], onto: Path, target: Path, settings: Settings) -> Destination:
    if registry.target_format(target).has(Scope.VRM_OUTPUT):
        raise SettingsError(f'A VRM holds no clips, so "{target.name}" would be without them; write a .vrma.')
    destination = check_target(target, [*sources, onto], settings)
    shared = source_settings(settings)
    check_sources([*sources, onto], shared)
    check_sources([onto], settings.without(shared.given()))
    return destination


def source_settings(settings: Settings) -> Settings:
    """Those that also hold for the files that clips come from."""
    shared = {"nla", "run_scripts", "marker_map", "subject"}
    return settings.without(option for option in settings.given() if option.name not in shared)


def taker_settings(settings: Settings, onto: Path) -> Settings:
    return registry.applicable(replace(settings, clips=None), onto)


def open_giver(path: Path, settings: Settings, report: Report) -> Steps[Avatar]:
    heard = report.aside()
    giver = yield from open_humanoid(path, registry.applicable(source_settings(settings), path), heard)
    for warning in () if giver.meshes else heard.warnings:  # an avatar's are about its looks, not its motion
        report.warn(warning)
    return as_giver(giver, path)


def as_giver(avatar: Avatar, path: Path) -> Avatar:
    """Its only clip is named after the file, where its own name says nothing."""
    if not avatar.clips:
        raise AvaportError(f'"{path}" has no clips; give a file with motion, and the avatar after --onto.')
    is_nameless = len(avatar.clips) == 1 and finishing.says_nothing(avatar.clips[0].name)
    return finishing.renamed(avatar, path.stem) if is_nameless else avatar


def deliver_clips(
    avatar: Avatar,
    new: int,
    destination: Destination,
    settings: Settings,
    report: Report,
    source: Path | None = None,
    companions: Mapping[Path, bytes] | None = None,
) -> Steps[None]:
    """Its last `new` clips are the job's result, and are finished already. All else is as in any `source`."""
    if new and source and _appended(avatar, new, source, destination, settings, report):
        return
    if new and features.MORE_CLIPS not in registry.target_format(destination.path).carries:
        avatar = avatar.with_clips(*avatar.clips[-new:])
    rest = replace(settings, clips=None, name=None, trim=(), loop=False, fps=None)
    yield from deliver(avatar, destination, rest, report, discard_scene=True, companions=companions)


def _appended(
    avatar: Avatar, new: int, source: Path, destination: Destination, settings: Settings, report: Report
) -> bool:
    """Whether the clips could be added to the user's own H-Anim document."""
    target = destination.path
    if not registry.format_of(source) is registry.target_format(target) is registry.READ[".x3d"]:
        return False
    changes = settings.fps or any(
        option.step in {"adapting", "writing"} and option.name != "force" for option in settings.given()
    )
    if changes or not (text := hanim_appending.appended(source, avatar, avatar.clips[-new:])):
        report.warn(f'"{target.name}" is written afresh, so it has only what Avaport reads of "{source.name}".')
        return False
    with destination.writing(report) as outputs:
        outputs.write(target, without_embedded_metadata(text))
        for name, data in images_of(text, source, Report()).items():
            place = place_for(name, target.parent)
            if files.fingerprint(place) != files.fingerprint(place_for(name, source.parent)):
                outputs.write(place, data)
    avatar.summarise(report)
    return True


def chosen_clips(sources: list[Avatar], wanted: tuple[str, ...]) -> list[Avatar]:
    """With only the clips of these names or shared labels."""
    labels = [clip_labels(source) for source in sources]
    found = [{word: clips_called(word, source_labels) for word in wanted} for source_labels in labels]
    if unknown := [word for word in wanted if not any(names[word] for names in found)]:
        terms = dict.fromkeys(label.term for source_labels in labels for label in source_labels if label.term != "Clip")
        names = [label.name for source_labels in labels for label in source_labels]
        raise SettingsError(
            f"No clip is named or labelled {listed(unknown)}; there are {listed(names, 12)}"
            + (f", under the labels {', '.join(terms)}." if terms else ".")
        )
    return [
        source.with_clips(*(clip for clip in source.clips if any(clip.name in matched for matched in names.values())))
        for source, names in zip(sources, found, strict=True)
    ]


def _prepared(source: Avatar, settings: Settings, report: Report) -> Avatar:
    clips = [without_calibration(clip) for clip in source.clips]
    for whole, clip in zip(source.clips, clips, strict=True):
        if clip is not whole:
            report.findings.setdefault("Calibration", {})[clip.name] = (
                "its first frame, a calibration pose, was dropped"
            )
    source = finishing.cut(source.with_clips(*clips), settings, report)
    return finishing.renamed(source, settings.name) if settings.name and source.clips else source


def with_clips_of(
    onto: Avatar,
    sources: list[Avatar],
    report: Report,
    *,
    in_place: bool = False,
    contacts: bool = True,
    settings: Settings | None = None,
) -> Steps[Avatar]:
    """The new clips follow the avatar's own, and keep their names: a namesake of its own is numbered."""

    def play(source: Avatar, progress: Progress) -> list[Clip]:
        return retargeting.retarget(source, onto, report, in_place=in_place, by_skin=contacts, progress=progress)

    settings = settings or Settings()
    if settings.name:
        finishing.check_one_clip([clip.name for source in sources for clip in source.clips])
    sources = [_prepared(source, settings, report) for source in sources]
    for source in sources:
        retargeting.warn_of_missing_joints(source, onto, report)
    added: list[Clip] = []
    for source in sources:
        added += yield from offload(f"Retargeting {source.name}", partial(play, source))
    every: list[Clip] = []
    clips = (*added, *onto.clips)
    for clip, name in zip(clips, distinct([clip.name for clip in clips]), strict=True):
        if name != clip.name:
            whose = "the avatar's own" if len(every) >= len(added) else "the later one"
            report.warn(f'Two clips are named "{clip.name}"; {whose} is now "{name}".')
        every.append(replace(clip, name=name))
    new = {clip.name for clip in added}
    labels = [label for label in onto.characteristics.clips if label.name not in new]
    labels += [label for source in sources for label in source.characteristics.clips if label.name in new]
    result = onto.with_clips(*every[len(added) :], *every[: len(added)])
    result = finishing.at_rate(result, settings.fps, len(onto.clips))
    return result.with_components(replace(onto.characteristics, clips=tuple(labels)))
