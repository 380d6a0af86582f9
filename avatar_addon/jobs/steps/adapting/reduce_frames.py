"""Keep fewer frames of each clip."""

from dataclasses import dataclass

from ....adapt.frames import reduce_frames
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ....model.deviation import measure
from ..step import Outcome, Step


@dataclass(frozen=True)
class ReduceFrames(Step):
    wanted: int | str
    """For each clip: a count, or a share such as "50%"."""

    label = "Choosing frames"
    options = ("frames",)
    changes_only_clips = True

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result = reduce_frames(avatar, self.wanted, report)
        if result is avatar:
            return Outcome(avatar)
        error_mm = measure(avatar, result).worst_mm
        return Outcome(result, Change("frames", avatar.frame_count, result.frame_count, round(error_mm, 4)))
