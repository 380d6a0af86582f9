"""`avaport check`."""

from dataclasses import dataclass
from pathlib import Path

from ...adapt import devices
from ...core.options import Settings, options_of_stages
from ...core.report import Report
from ...core.steps import Steps
from ...teleport.worlds import definitions
from ..checks.device import check_device
from ..checks.hanim import check_hanim
from ..checks.world import check_world
from ..command import Command, flag, positional
from ..pipeline.sources import open_source


@dataclass(frozen=True, kw_only=True)
class CheckCommand(Command):
    """Compare an avatar with a device's limits, a world or H-Anim."""

    source: Path = positional("IN")
    hanim: bool = flag("--hanim", help="report the level of articulation, and faults", default=False)
    world: str | None = flag(
        "--world",
        "WORLD",
        "test its conventions, and its budget unless --profile is given",
        default=None,
        is_name_or_path=True,
    )

    manual = "adapting.md#profiles"
    options = options_of_stages("reading") | {"profile"}

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        world = definitions.load(self.world) if self.world else None
        profile_name = settings.profile or (world and world.profile)
        profile = devices.load(profile_name) if profile_name else None
        report.used_options.add("profile")
        avatar = yield from open_source(self.source, settings, report)
        avatar.summarise(report)
        if self.hanim:
            check_hanim(self.source, avatar, report)
        if world:
            check_world(self.source, avatar, world, report)
        if profile or not (self.hanim or world):
            check_device(avatar, profile, report)
