"""Make one mesh of all."""

from dataclasses import dataclass

from ....adapt.joining import join_meshes
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class JoinMeshes(Step):
    label = "Joining the meshes"
    options = ("join",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result, error_mm = join_meshes(avatar, report)
        if result is avatar:
            return Outcome(avatar)
        return Outcome(result, Change("meshes", len(avatar.meshes), 1, round(error_mm, 4)))
