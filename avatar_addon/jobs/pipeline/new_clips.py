"""Write an avatar that a job has given new clips."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...core import files
from ...core.errors import SettingsError
from ...core.option_kinds import Scope
from ...core.options import OPTIONS, Settings, options_of_stages
from ...core.report import Report
from ...core.steps import Steps
from ...formats.scenes.images import images_of, place_for, without_embedded_metadata
from ...formats.x3d import hanim_appending, hanim_reading
from ...model import edits
from ...model.avatar import Avatar
from ..outputs.destination import Destination
from . import features, registry
from .reading_back import read_back_mm, report_errors
from .targets import check_target, deliver


def check_clip_target(target: Path, inputs: Sequence[Path], settings: Settings) -> Destination:
    if registry.target_format(target).has(Scope.VRM_OUTPUT):
        raise SettingsError(f'A VRM holds no clips, so "{target.name}" would be without them; write a .vrma.')
    return check_target(target, inputs, settings)


def deliver_clips(
    avatar: Avatar,
    new_count: int,
    destination: Destination,
    settings: Settings,
    report: Report,
    *,
    original: Path | None = None,
    companions: Mapping[Path, bytes] | None = None,
) -> Steps[None]:
    """Its last `new_count` clips are the job's result, and are finished already.

    Give the `original` file if all else is as it was there. An H-Anim document then keeps its own text.
    """
    target = destination.path
    if new_count and original and _is_x3d(original) and _is_x3d(target):
        new_clips = avatar.clips[-new_count:]
        text = None if _changes_the_rest(settings) else hanim_appending.appended(original, avatar, new_clips)
        if text:
            report_errors(avatar, report, read_back_mm=read_back_mm(avatar, text, target.name, hanim_reading.read))
            _write_document(text, original, destination, report)
            avatar.summarise(report)
            return
        report.warn(f'"{target.name}" is written afresh, so it has only what Avaport reads of "{original.name}".')
    if new_count and features.MORE_CLIPS not in registry.target_format(target).carries:
        avatar = edits.keep_clips(avatar, avatar.clips[-new_count:])
    remaining = settings.without(OPTIONS[name] for name in {"clips", *options_of_stages("finishing")})
    yield from deliver(avatar, destination, remaining, report, discard_scene=True, companions=companions)


def _is_x3d(path: Path) -> bool:
    return registry.format_of(path) is registry.READ[".x3d"]


def _changes_the_rest(settings: Settings) -> bool:
    """Whether more than the new clips would differ from the original."""
    given = (option for option in settings.given() if option.name != "force")
    return bool(settings.fps) or any(option.stage in {"adapting", "writing"} for option in given)


def _write_document(text: bytes, original: Path, destination: Destination, report: Report) -> None:
    """With the images that it names, unless they are there already."""
    target = destination.path
    with destination.writing(report) as outputs:
        outputs.write(target, without_embedded_metadata(text))
        for name, data in images_of(text, original, Report()).items():
            place = place_for(name, target.parent)
            if files.fingerprint(place) != files.fingerprint(place_for(name, original.parent)):
                outputs.write(place, data)
