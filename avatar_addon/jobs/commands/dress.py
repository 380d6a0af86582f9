"""`avaport dress`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import EVERY_OPTION, Settings
from ...core.report import Report
from ...core.steps import Steps
from ..command import Command, output, positional
from ..inputs.garments import file_and_part, open_garment
from ..pipeline.sources import check_sources, open_source
from ..pipeline.targets import check_target, deliver
from ..steps.making.dress import Dress, put_on


@dataclass(frozen=True, kw_only=True)
class DressCommand(Command):
    """Fit clothes, hair and accessories to a humanoid."""

    source: Path = positional("AVATAR")
    garments: tuple[Path, ...] = positional("GARMENT[:OBJECT]")
    target: Path = output()

    manual = "making.md#dressing"
    options = EVERY_OPTION

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        check_sources([self.source], settings)
        choices = [file_and_part(garment) for garment in self.garments]
        paths = [path for path, _ in choices]
        check_sources(paths, Settings())
        destination = check_target(self.target, [self.source, *paths], settings)
        avatar = yield from open_source(self.source, settings, report)
        garments = []
        for path, part in choices:
            garment = yield from open_garment(path, part, report)
            garments.append(Dress(garment, is_chosen=bool(part)))
        avatar = yield from put_on(avatar, garments, report)
        yield from deliver(avatar, destination, settings, report, discard_scene=True)
