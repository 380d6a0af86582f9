"""`avaport create`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.options import OPTIONS_OF_MADE_AVATARS, Settings
from ...core.report import Report
from ...core.steps import Steps
from ..command import Command, flag, output, positional
from ..inputs.characters import make_character, read_recipe
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver


@dataclass(frozen=True, kw_only=True)
class CreateCommand(Command):
    """Generate a character from a recipe, a seed or a look.

    In the API, the source may be None.
    """

    source: Path | None = positional("RECIPE.toml|LOOK.mpegv.xml", may_be_left_out=True)
    target: Path = output()
    library: Path | None = flag("--library", "FOLDER", "hair and clothes of your own", default=None)
    seed: int | None = flag("--seed", "N", "chooses what the recipe leaves open", default=None)

    manual = "making.md#characters"
    options = OPTIONS_OF_MADE_AVATARS

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        destination = check_target(self.target, [self.source] if self.source else [], settings)
        recipe = read_recipe(self.source, self.seed, report)
        avatar = yield from make_character(
            recipe, self.library, lambda path: open_source(path, Settings(), report), report
        )
        yield from deliver(avatar, destination, settings, report, discard_scene=True)
