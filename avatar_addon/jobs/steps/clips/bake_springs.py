"""Put the swing of the springs into the clips, for a format that has no springs."""

from dataclasses import dataclass

from ....animation.swinging import baked
from ....core.report import Change, Report, listed
from ....core.steps import Progress
from ....model.avatar import Avatar
from ....model.components.springs import Springs
from ..step import Outcome, Step


@dataclass(frozen=True)
class BakeSprings(Step):
    label = "Baking the springs"
    options = ("springs",)
    changes_only_clips = True

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        springs = avatar.component(Springs)
        if not springs.chains or not avatar.clips:
            return Outcome(avatar)
        clips = []
        for index, clip in enumerate(avatar.clips):
            progress(index / len(avatar.clips))
            clips.append(baked(avatar.skeleton, springs, clip, avatar.fps))
        unchanged = [new.name for old, new in zip(avatar.clips, clips, strict=True) if new is old and old.span]
        rows = report.findings.setdefault("Baked springs", {})
        rows["Clips"] = str(sum(new is not old for old, new in zip(avatar.clips, clips, strict=True)))
        if unchanged:
            rows["Left, since they move those bones already"] = listed(unchanged)
        result = avatar.with_clips(*clips).with_components(Springs())
        return Outcome(result, Change("baked_springs", len(springs.chains), 0, is_intended=True))
