"""`avaport retarget`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import EVERY_OPTION, Settings
from ...core.report import Report
from ...core.steps import Steps
from ..command import Command, flag, output, positional
from ..inputs import motions
from ..pipeline.clip_finishing import resampling_steps
from ..pipeline.new_clips import check_clip_target, deliver_clips
from ..pipeline.registry import holds_only_motion
from ..pipeline.sources import open_figure
from ..steps.clips.retarget import Retarget
from ..steps.runner import run_steps


@dataclass(frozen=True, kw_only=True)
class RetargetCommand(Command):
    """Add other skeletons' clips to an avatar.

    The option `clips` chooses among theirs, by name or shared label. The avatar keeps its own.
    """

    sources: tuple[Path, ...] = positional("CLIPS")
    onto: Path = flag("--onto", "AVATAR")
    target: Path = output()
    in_place: bool = flag("--in-place", help="take the travel out of the clips", default=False)
    contacts: bool = flag("--no-contacts", help="hold only the feet; limbs may pass through things", default=True)

    shows_bone_map_after = "in_place"
    manual = "motion.md#retargeting"
    options = EVERY_OPTION

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        destination = check_clip_target(self.target, [*self.sources, self.onto], settings)
        motions.check_motion_sources(self.sources, self.onto, settings)
        player = yield from open_figure(
            self.onto,
            motions.player_settings(settings, self.onto),
            report,
            motion_only=holds_only_motion(self.target),
        )
        sources = []
        for path in self.sources:
            sources.append((yield from motions.open_motion(path, settings, report)))
        if settings.clips is not None:
            sources = motions.chosen_clips(sources, settings.clips)
        prepared = yield from motions.prepare_motions(sources, settings, report)

        own_count = len(player.clips)
        retarget = Retarget(prepared, self.in_place, self.contacts)
        avatar = yield from run_steps(player, report, retarget, *resampling_steps(settings, own_count))
        yield from deliver_clips(
            avatar, len(avatar.clips) - own_count, destination, settings, report, original=self.onto
        )
