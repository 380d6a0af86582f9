"""Paint the detail that simplifying removed into new maps."""

from dataclasses import dataclass

from ....adapt.materials import baking
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step
from .body_parts import head_bones


@dataclass(frozen=True)
class BakeMaps(Step):
    detailed: Avatar
    """The avatar before it was simplified."""
    plan: baking.Plan
    side: int
    """Of the new images, in pixels."""

    label = "Baking the maps"
    options = ("bake_normals",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result = baking.bake(self.detailed, avatar, self.plan, self.side, head_bones(avatar), progress)
        return Outcome(result, Change("baked_maps", len(avatar.images), len(result.images)))
