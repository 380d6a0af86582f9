"""Keep a stretch of each clip."""

from dataclasses import dataclass

from ....animation import finishing
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class Trim(Step):
    start_seconds: float
    end_seconds: float
    first_clip: int = 0
    """The clips before this one stay whole."""

    label = "Trimming"
    options = ("trim",)
    changes_only_clips = True

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        clips = avatar.clips[self.first_clip :]
        parts = [finishing.trimmed(clip, avatar.fps, self.start_seconds, self.end_seconds) for clip in clips]
        result = finishing.with_parts(avatar, parts)
        return Outcome(result, Change("trim", avatar.frame_count, result.frame_count, is_intended=True))
