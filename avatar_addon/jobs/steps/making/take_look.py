"""Give a template another avatar's colours, features and proportions."""

from dataclasses import dataclass

from ....core.errors import AvaportError
from ....core.report import Change, Report
from ....core.steps import Progress, part
from ....model.avatar import Avatar
from ....model.components.characteristics import Characteristics
from ....teleport.look import features, personalising
from ....teleport.look.colours.taking import confirm_colours, take_colours
from ..step import Outcome, Step


@dataclass(frozen=True)
class TakeLook(Step):
    look: Characteristics
    source_name: str
    """The sidecar that describes the look, for messages."""
    proportions: bool = False
    """Take them also onto a template of another style."""

    label = "Taking the look"

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        fitting = personalising.Fitting.begin(avatar, self.look)
        if not fitting.waiting:
            raise AvaportError(f'"{self.source_name}" describes no look; give a sidecar with an Appearance section.')
        repainted = take_colours(fitting)
        personalising.take_keys(fitting)
        progress(0.5)
        personalising.take_proportions(fitting, keeps_style=not self.proportions, progress=part(progress, 0.5, 1))
        confirm_colours(fitting, repainted)
        result = personalising.finish(fitting)

        tables = {"Taken": fitting.taken, "Approached": fitting.unconfirmed, "Not taken": fitting.refused}
        for title, rows in tables.items():
            if rows:
                report.findings[title] = rows
        # Most templates hide something that a slider shapes, which is no cause for a warning.
        faults = {name: why for name, why in fitting.refused.items() if name not in features.GROUPS}
        lacking = [name for name, why in faults.items() if why != personalising.LEFT_TO_HEAD_SIZE]
        if lacking:
            report.warn(f'"{avatar.name}" could not take {", ".join(lacking)}; the report says why.')
        return Outcome(result, Change("look", len(avatar.skeleton), len(result.skeleton), is_intended=True))
