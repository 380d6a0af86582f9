"""The steps that the options for clips ask for: trimming, looping, another frame rate, and a name."""

from ...core.errors import SettingsError
from ...core.option_kinds import span_of
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...model.avatar import Avatar
from ..steps.clips.loop import Loop
from ..steps.clips.name_clip import NameClip
from ..steps.clips.resample import Resample
from ..steps.clips.trim import Trim
from ..steps.runner import run_steps
from ..steps.step import Step


def finish_clips(avatar: Avatar, settings: Settings, report: Report) -> Steps[Avatar]:
    steps = [*cutting_steps(settings), *resampling_steps(settings), *naming_steps(settings)]
    if steps and not avatar.clips:
        raise SettingsError(f'"{avatar.name}" has no clips to name, trim, loop or resample; leave those options out.')
    return run_steps(avatar, report, *steps)


def cutting_steps(settings: Settings, first_clip: int = 0) -> list[Step]:
    """Trimming comes first, so that the cycle is sought in what is left."""
    steps: list[Step] = []
    if settings.trim:
        start, end = span_of(settings.trim)
        steps.append(Trim(start, end, first_clip))
    if settings.loop:
        steps.append(Loop(first_clip))
    return steps


def resampling_steps(settings: Settings, first_clip: int = 0) -> list[Step]:
    return [Resample(settings.fps, first_clip)] if settings.fps else []


def naming_steps(settings: Settings) -> list[Step]:
    return [NameClip(settings.name)] if settings.name else []
