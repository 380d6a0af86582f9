"""Remove the faces that clothes hide in every pose."""

from dataclasses import dataclass

from ....adapt.hidden import without_hidden_faces
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step
from .body_parts import head_bones


@dataclass(frozen=True)
class RemoveHidden(Step):
    label = "Finding hidden skin"
    options = ("remove_hidden",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result = without_hidden_faces(avatar, head_bones(avatar), progress)
        if result is avatar:
            return Outcome(avatar)
        return Outcome(
            result, Change("hidden_triangles", avatar.triangle_count, result.triangle_count, is_intended=True)
        )
