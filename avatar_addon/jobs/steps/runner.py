"""Run steps, and do for each what holds for all.

Progress is shown, the licence is heeded, credits are gathered, the change is recorded, and the options that the
step has read are noted. `naming_unused_options` tells the user of the others when the job is over.
"""

from dataclasses import replace
from functools import partial
from typing import TypeVar

from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...formats.vrm import licence
from ...model.avatar import Avatar
from ...model.components.credits import Credits
from .step import Outcome, Step

_Result = TypeVar("_Result")
_ALWAYS_USED = {"tolerance", "force"}


def run_steps(avatar: Avatar, report: Report, *steps: Step) -> Steps[Avatar]:
    for step in steps:
        outcome = yield from run_step(avatar, report, step)
        avatar = outcome.avatar
    return avatar


def run_step(avatar: Avatar, report: Report, step: Step) -> Steps[Outcome]:
    report.used_options.update(step.options)
    outcome = yield from offload(step.label, partial(step.apply, avatar, report))
    if not outcome.change:
        return outcome
    if not step.changes_only_clips:
        for changed in (avatar, *step.contributors):
            _warn_if_changes_are_barred(changed, report)
    result = _with_credits_of(outcome.avatar, step.contributors)
    result = replace(result, changes=(*avatar.changes, outcome.change))
    return replace(outcome, avatar=result)


def naming_unused_options(job: Steps[_Result], settings: Settings, report: Report) -> Steps[_Result]:
    """Do a job, and then warn of each option that was given and that no part of it read."""
    result = yield from job
    used = report.used_options | _ALWAYS_USED
    unused = [option.flag for option in settings.given() if option.name not in used]
    if unused:
        report.warn(f"With these files and options, nothing uses {', '.join(unused)}.")
    return result


def _warn_if_changes_are_barred(avatar: Avatar, report: Report) -> None:
    term = licence.bar_to_changes(avatar.credits)
    if term:
        report.warn(
            f'"{avatar.name}" was changed, and its licence says "{term}". Ask its author before you use or share it.'
        )


def _with_credits_of(avatar: Avatar, contributors: tuple[Avatar, ...]) -> Avatar:
    credits = avatar.component(Credits)
    for contributor in contributors:
        credits = credits.merged(contributor.component(Credits), contributor.name)
    return avatar.with_components(credits)
