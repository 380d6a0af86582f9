"""Add the clips of other skeletons."""

from dataclasses import dataclass, replace

from ....animation.retarget import retargeting
from ....core.names import distinct
from ....core.report import Change, Report
from ....core.steps import Progress, part
from ....model import edits
from ....model.avatar import Avatar
from ....model.clip import Clip
from ....model.components.component import ClipEdit
from ..step import Outcome, Step


@dataclass(frozen=True)
class Retarget(Step):
    """The new clips follow the avatar's own, and keep their names: a namesake of its own is numbered."""

    sources: tuple[Avatar, ...]
    in_place: bool = False
    contacts: bool = True

    label = "Retargeting"
    changes_only_clips = True

    @property
    def contributors(self) -> tuple[Avatar, ...]:
        return tuple(source for source in self.sources if source.clips)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        for source in self.sources:
            retargeting.warn_of_missing_joints(source, avatar, report)
        added: list[Clip] = []
        for number, source in enumerate(self.sources):
            told = part(progress, number / len(self.sources), (number + 1) / len(self.sources))
            added += retargeting.retarget(
                source, avatar, report, in_place=self.in_place, by_skin=self.contacts, progress=told
            )
        result = self._with_added(avatar, added, report)
        return Outcome(result, Change("new_clips", len(avatar.clips), len(result.clips), is_intended=True))

    def _with_added(self, avatar: Avatar, added: list[Clip], report: Report) -> Avatar:
        wanted_names = [clip.name for clip in (*added, *avatar.clips)]
        names = distinct(wanted_names)
        for place, (wanted, name) in enumerate(zip(wanted_names, names, strict=True)):
            if name != wanted:
                whose = "the later one" if place < len(added) else "the avatar's own"
                report.warn(f'Two clips are named "{wanted}"; {whose} is now "{name}".')
        own_names = {clip.name: name for clip, name in zip(avatar.clips, names[len(added) :], strict=True)}
        renamed = edits.rename_clips(avatar, own_names)
        new_clips = [replace(clip, name=name) for clip, name in zip(added, names, strict=False)]

        described = renamed.characteristics
        for source in self.sources:
            given = ClipEdit({clip.name: clip.name for clip in source.clips})
            described = described.merged(source.characteristics.follow_clips(given), source.name)
        return renamed.with_clips(*renamed.clips, *new_clips).with_components(described)
