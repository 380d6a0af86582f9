"""Rename an avatar's one clip."""

from dataclasses import dataclass

from ....animation import finishing
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class NameClip(Step):
    name: str

    label = "Naming the clip"
    options = ("name",)
    changes_only_clips = True

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        finishing.check_one_clip([clip.name for clip in avatar.clips])
        return Outcome(finishing.renamed(avatar, self.name), Change("clips", 1, 1))
