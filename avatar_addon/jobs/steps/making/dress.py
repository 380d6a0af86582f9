"""Fit a garment, hair or an accessory to a humanoid."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....core.report import Change, Report
from ....core.steps import Progress, Steps
from ....create.dressing import dressing
from ....humanoid.recognition.recognise import require_humanoid
from ....model.avatar import Avatar
from ..runner import run_steps
from ..step import Outcome, Step
from .rig import Rig


@dataclass(frozen=True)
class Dress(Step):
    garment: Avatar
    is_chosen: bool = False
    """The user has named this part of its file."""

    label = "Fitting a garment"

    @property
    def contributors(self) -> tuple[Avatar, ...]:
        return (self.garment,)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result = dressing.dress(require_humanoid(avatar), self.garment, report, is_chosen=self.is_chosen)
        return Outcome(result, Change("garments", len(avatar.meshes), len(result.meshes), is_intended=True))


def put_on(avatar: Avatar, garments: Sequence[Dress], report: Report) -> Steps[Avatar]:
    """Each goes over those before it. A wearer that has no rig gets one first."""
    if not len(avatar.skeleton):
        avatar = yield from run_steps(avatar, Report(warnings=report.warnings), Rig())
        report.warn(f'"{avatar.name}" had no rig, so it was given one.')
    return (yield from run_steps(avatar, report, *garments))
