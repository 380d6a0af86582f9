"""Keep only the clips that were asked for."""

from dataclasses import dataclass

from ....core.report import Change, Report
from ....core.steps import Progress
from ....model import edits
from ....model.avatar import Avatar
from ....model.clip import chosen_by_name
from ..step import Outcome, Step


@dataclass(frozen=True)
class ChooseClips(Step):
    names: tuple[str, ...]

    label = "Choosing clips"
    options = ("clips",)
    changes_only_clips = True

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        clips = chosen_by_name(avatar.clips, self.names)
        if len(clips) == len(avatar.clips):
            return Outcome(avatar)
        return Outcome(edits.keep_clips(avatar, clips), Change("clips", len(avatar.clips), len(clips)))
