"""Paint decals onto what lies under them."""

from dataclasses import dataclass

from ....adapt.opaque.decals import with_decals_painted
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class PaintDecals(Step):
    label = "Painting the decals on"

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result = with_decals_painted(avatar, report)
        return Outcome(result, None if result is avatar else Change("decals", 0, 0, is_intended=True))
