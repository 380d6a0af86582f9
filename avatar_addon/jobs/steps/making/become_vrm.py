"""Give a humanoid what a VRM must have: its bones, its T-pose, expressions and gaze."""

from dataclasses import dataclass

from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ....teleport import vrm_fitting
from ..step import Outcome, Step


@dataclass(frozen=True)
class BecomeVrm(Step):
    version: int

    label = "Posing"
    options = ("vrm_version",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result, error_mm = vrm_fitting.as_vrm(avatar, self.version, report)
        if error_mm is None:
            return Outcome(result)
        change = Change("rest_pose", len(avatar.skeleton), len(result.skeleton), round(error_mm, 3), is_intended=True)
        return Outcome(result, change)
