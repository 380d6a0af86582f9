"""Open the files that clips come from, and choose among their clips."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...animation import finishing
from ...animation.retarget.retargeting import without_calibration_frames
from ...core.errors import AvaportError, SettingsError
from ...core.options import Settings
from ...core.report import Report, listed
from ...core.steps import Steps
from ...humanoid.labels import clip_labels, clips_called
from ...model import edits
from ...model.avatar import Avatar
from ..pipeline import registry
from ..pipeline.clip_finishing import cutting_steps, naming_steps
from ..pipeline.sources import check_sources, open_figure
from ..steps.runner import run_steps

_SHARED_OPTIONS = {"nla", "run_scripts", "marker_map", "subject"}
"""These also hold for the files that clips come from. The others are for the avatar that plays them."""


def check_motion_sources(motions: Sequence[Path], player: Path, settings: Settings) -> None:
    shared = _motion_settings(settings)
    check_sources([*motions, player], shared)
    check_sources([player], settings.without(shared.given()))


def player_settings(settings: Settings, player: Path) -> Settings:
    """For opening the avatar that is to play the clips. `--clips` does not choose among its own."""
    return registry.applicable(replace(settings, clips=None), player)


def without_motion_options(settings: Settings) -> Settings:
    return settings.without(_motion_settings(settings).given())


def _motion_settings(settings: Settings) -> Settings:
    return settings.without(option for option in settings.given() if option.name not in _SHARED_OPTIONS)


def open_motion(path: Path, settings: Settings, report: Report) -> Steps[Avatar]:
    own_report = report.aside()
    own_settings = registry.applicable(_motion_settings(settings), path)
    source = yield from open_figure(path, own_settings, own_report, motion_only=True)
    if not source.meshes:  # an avatar's warnings are about its looks, not its motion
        for warning in own_report.warnings:
            report.warn(warning)
    return as_motion(source, path)


def as_motion(avatar: Avatar, path: Path) -> Avatar:
    """Its only clip is named after the file, where its own name says nothing."""
    if not avatar.clips:
        raise AvaportError(f'"{path}" has no clips; give a file with motion, and the avatar after --onto.')
    is_nameless = len(avatar.clips) == 1 and finishing.says_nothing(avatar.clips[0].name)
    return finishing.renamed(avatar, path.stem) if is_nameless else avatar


def chosen_clips(sources: Sequence[Avatar], wanted: tuple[str, ...]) -> list[Avatar]:
    """With only the clips of these names or shared labels."""
    chosen = []
    unknown = dict.fromkeys(wanted)
    for source in sources:
        labels = clip_labels(source)
        names: set[str] = set()
        for word in wanted:
            if matches := clips_called(word, labels):
                names.update(matches)
                unknown.pop(word, None)
        chosen.append(edits.keep_clips(source, [clip for clip in source.clips if clip.name in names]))
    if unknown:
        raise SettingsError(f"No clip is named or labelled {listed(unknown)}; there are {_on_offer(sources)}.")
    return chosen


def _on_offer(sources: Sequence[Avatar]) -> str:
    labels = [label for source in sources for label in clip_labels(source)]
    names = listed((label.name for label in labels), 12)
    terms = dict.fromkeys(label.term for label in labels if label.term != "Clip")
    return f"{names}, under the labels {', '.join(terms)}" if terms else names


def prepare_motions(sources: Sequence[Avatar], settings: Settings, report: Report) -> Steps[tuple[Avatar, ...]]:
    """Trimmed, looped and named before they are retargeted, so that no time goes on what is cut away."""
    if settings.name:
        finishing.check_one_clip([clip.name for source in sources for clip in source.clips])
    steps = [*cutting_steps(settings), *naming_steps(settings)]
    prepared = []
    for source in sources:
        source = without_calibration_frames(source, report)
        if source.clips:
            source = yield from run_steps(source, report, *steps)
        prepared.append(source)
    return tuple(prepared)
