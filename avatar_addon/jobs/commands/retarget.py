"""Add other skeletons' clips to an avatar."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from ...animation.retarget import retargeting
from ...core.errors import AvaportError, SettingsError
from ...core.names import distinct
from ...core.options import Settings
from ...core.report import Report, listed
from ...core.steps import Progress, Steps, offload
from ...humanoid.labels import clip_labels, clips_called
from ...model.avatar import Avatar
from ...model.clip import Clip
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
) -> Steps[None]:
    """`settings.clips` chooses among the sources' clips, by name or shared label. The avatar keeps its own."""
    check_target(target, [*sources, onto], settings)
    shared = Settings(nla=settings.nla, run_scripts=settings.run_scripts)
    check_sources([*sources, onto], shared)
    check_sources([onto], settings.without(shared.given()))
    avatar = yield from open_humanoid(onto, registry.applicable(replace(settings, clips=None), onto), report, bone_map)
    givers = []
    for path in sources:
        unheard = Report()  # what is said of a source's materials or credits does not concern its motion
        giver = yield from open_humanoid(path, registry.applicable(shared, path), unheard)
        if not giver.clips:
            raise AvaportError(f'"{path}" has no clips; give a file with motion, and the avatar after --onto.')
        givers.append(giver)
    givers = givers if settings.clips is None else chosen_clips(givers, settings.clips)
    result = yield from with_clips_of(avatar, givers, report, in_place=in_place)
    if features.MORE_CLIPS not in registry.target_format(target).carries:
        result = result.with_clips(*(result.clips[len(avatar.clips) :] or result.clips))
    yield from deliver(result, target, replace(settings, clips=None), report, discard_scene=True)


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


def with_clips_of(onto: Avatar, sources: list[Avatar], report: Report, *, in_place: bool = False) -> Steps[Avatar]:
    """The new clips follow the avatar's own, and keep their names: a namesake of its own is numbered."""

    def play(source: Avatar, progress: Progress) -> list[Clip]:
        return retargeting.retarget(source, onto, report, in_place=in_place, progress=progress)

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
    return result.with_components(replace(onto.characteristics, clips=tuple(labels)))
