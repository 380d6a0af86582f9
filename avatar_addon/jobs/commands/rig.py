"""`avaport rig`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import Settings, options_of_stages
from ...core.report import Report
from ...core.steps import Steps
from ...create.rigging import markers as marker_files
from ..command import Command, flag, output, positional
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver
from ..steps.making.rig import Rig
from ..steps.runner import run_steps


@dataclass(frozen=True, kw_only=True)
class RigCommand(Command):
    """Give a bare mesh a humanoid skeleton and weights."""

    source: Path = positional("MESH")
    target: Path = output()
    markers: Path | None = flag("--markers", "FILE", "a TOML file of joints that overrule the guess", default=None)

    manual = "making.md#rigging"
    options = options_of_stages("reading", "adapting", "writing")

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        destination = check_target(self.target, [self.source], settings)
        joints = marker_files.read(self.markers) if self.markers else {}
        avatar = yield from open_source(self.source, settings, report)
        avatar = yield from run_steps(avatar, report, Rig(joints))
        yield from deliver(avatar, destination, settings, report, discard_scene=True)
