"""Put the clips on the whole frames of another frame rate."""

from dataclasses import dataclass

from ....animation import finishing
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ....model.deviation import measure
from ..step import Outcome, Step


@dataclass(frozen=True)
class Resample(Step):
    fps: float
    first_clip: int = 0
    """The clips before this one keep their own samples."""

    label = "Resampling"
    options = ("fps",)
    changes_only_clips = True

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result = finishing.at_rate(avatar, self.fps, self.first_clip)
        error_mm = self._error_mm(avatar, result)
        return Outcome(result, Change("frames", avatar.frame_count, result.frame_count, round(error_mm, 4)))

    def _error_mm(self, source: Avatar, result: Avatar) -> float:
        """On the source's frames, at equal times from each clip's start."""
        old_clips = source.clips[self.first_clip :]
        replayed = []
        for old, new in zip(old_clips, result.clips[self.first_clip :], strict=True):
            slowed = new.retimed(source.fps / self.fps)
            aligned = slowed.retimed(1, old.frames[0] - slowed.frames[0])
            replayed.append(aligned.at(old.frames))
        return measure(source.with_clips(*old_clips), source.with_clips(*replayed)).worst_mm
