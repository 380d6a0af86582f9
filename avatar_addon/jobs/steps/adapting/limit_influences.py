"""Let fewer bones move each vertex."""

from dataclasses import dataclass

import numpy as np

from ....adapt.influences import limit_influences, most_influences
from ....adapt.poses import reweighting_error_mm
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class LimitInfluences(Step):
    most: int

    label = "Refitting the weights"
    options = ("influences",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result = limit_influences(avatar, self.most)
        if result is avatar:
            return Outcome(avatar)
        error_mm = reweighting_error_mm(avatar, result, np.ones(len(avatar.skeleton), bool))
        return Outcome(result, Change("influences", most_influences(avatar), self.most, round(error_mm, 4)))
