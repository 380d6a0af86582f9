"""Turn cut-outs into geometry, and make every material opaque."""

from dataclasses import dataclass

from ....adapt.opaque.cutting import with_cut_outs_as_geometry
from ....adapt.opaque.opacity import see_through
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class CutOut(Step):
    budget: int
    """The triangles that the whole avatar may have in the end."""

    label = "Cutting out what shows"

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result = with_cut_outs_as_geometry(avatar, self.budget, report, progress)
        return Outcome(result, Change("cut_outs", 0, 0, is_intended=True) if see_through(avatar) else None)
