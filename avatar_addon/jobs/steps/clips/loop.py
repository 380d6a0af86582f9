"""Cut each clip to one cycle, and bend that until its end meets its start."""

from dataclasses import dataclass

from ....animation import finishing
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ....model.deviation import measure
from ....model.leaps import without_calibration
from ..step import Outcome, Step


@dataclass(frozen=True)
class Loop(Step):
    first_clip: int = 0
    """The clips before this one stay as they are."""

    label = "Closing the loops"
    options = ("loop",)
    changes_only_clips = True

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        """The cut is intended. The error is what closing the seam has moved."""
        clips = avatar.clips[self.first_clip :]
        cycles = [finishing.cycle_of(avatar, without_calibration(clip), report) for clip in clips]
        loops = [finishing.closed(avatar, cycle) for cycle in cycles]
        error_mm = measure(avatar.with_clips(*cycles), avatar.with_clips(*loops)).worst_mm
        result = finishing.with_parts(avatar, loops)
        return Outcome(
            result, Change("loop", avatar.frame_count, result.frame_count, round(error_mm, 4), is_intended=True)
        )
