"""`avaport mix`."""

from dataclasses import dataclass
from pathlib import Path

from ...animation import mix_plan
from ...core.options import EVERY_OPTION, Settings
from ...core.report import Report
from ...core.steps import Steps
from ...model import edits
from ...model.clip import chosen_by_name
from ..command import Command, flag, output, positional
from ..inputs import mix_plans, motions
from ..pipeline import registry
from ..pipeline.clip_finishing import cutting_steps, resampling_steps
from ..pipeline.new_clips import check_clip_target, deliver_clips
from ..pipeline.registry import holds_only_motion
from ..pipeline.sources import check_sources, open_source
from ..steps.clips.mix import Mix
from ..steps.runner import run_steps


@dataclass(frozen=True, kw_only=True)
class MixCommand(Command):
    """Make one clip of several: in turn, in layers, along a path.

    Each list holds what the command line takes, such as "Wave:rightArm:0.5" and "Walk=4". The avatar keeps its own
    clips, or those of the option `clips`.
    """

    source: Path = positional("AVATAR")
    target: Path = output()
    play: tuple[str, ...] = flag(
        "--play",
        "CLIP[=SECONDS]",
        "names, labels or files, in turn, under the layers",
        default=(),
        is_name_or_path=True,
    )
    layers: tuple[str, ...] = flag(
        "--layer",
        "CLIP[:PART[:WEIGHT]]",
        "all, upper, lower, leftArm, head, face, a bone...; later ones win",
        default=(),
        is_name_or_path=True,
    )
    reach: tuple[str, ...] = flag("--reach", "HAND=POINT[@START-END]", "as in right-hand=0.3,-0.4,1.2", default=())
    along: tuple[str, ...] = flag("--along", "CURVE|X,Y", "a curve of the scene, or points", default=())
    speed: float | None = flag("--speed", "M/S", "default: the clip's own", default=None)

    shows_bone_map_after = "speed"
    manual = "motion.md#mixing"
    options = EVERY_OPTION

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        # Which words are files is known only once the avatar is open, so the target is checked twice.
        check_clip_target(self.target, [self.source], settings)
        check_sources([self.source], motions.without_motion_options(settings))
        player = yield from open_source(
            self.source,
            motions.player_settings(settings, self.source),
            report,
            motion_only=holds_only_motion(self.target),
        )
        plan = mix_plan.parse(player, self.play, self.layers, self.reach, self.along, self.speed)
        kept_names = {clip.name for clip in chosen_by_name(player.clips, settings.clips)}
        files = mix_plans.files_in(plan, player)
        destination = check_clip_target(self.target, [*files.values(), self.source], settings)
        motions.check_motion_sources([*files.values()], self.source, settings)

        has_scene = not registry.source_format(self.source).read
        plan = mix_plans.with_guides(plan, mix_plans.points_in_scene if has_scene else None)
        sources = {}
        for word, path in files.items():
            sources[word] = yield from motions.open_motion(path, settings, report)

        own_count = len(player.clips)
        finishing = [*cutting_steps(settings, own_count), *resampling_steps(settings, own_count)]
        avatar = yield from run_steps(player, report, Mix(plan, sources, settings.name), *finishing)
        *own_clips, mixed = avatar.clips
        avatar = edits.keep_clips(avatar, [*(clip for clip in own_clips if clip.name in kept_names), mixed])
        original = self.source if settings.clips is None else None
        yield from deliver_clips(avatar, 1, destination, settings, report, original=original)
