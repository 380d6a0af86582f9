"""Keep fewer materials, by merging them into atlases."""

from dataclasses import dataclass

from ....adapt.materials import atlases
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step
from .body_parts import head_bones


@dataclass(frozen=True)
class MergeMaterials(Step):
    most: int
    side: int = atlases.LARGEST_SIDE
    """The longest that an atlas may have, in pixels."""

    label = "Merging the materials"
    options = ("materials",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        count = len(atlases.materials_in_use(avatar))
        result = atlases.merge_materials(avatar, self.most, report, self.side, head_bones(avatar), progress)
        return Outcome(result, Change("materials", count, len(result.materials)) if count > self.most else None)
