"""Make every material one-sided, and give faces backs of their own."""

from dataclasses import dataclass, replace

from ....adapt.materials import sides
from ....core.report import Change, Report
from ....core.steps import Progress
from ....geometry.arrays import Array
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True, eq=False)
class AddBacks(Step):
    faces: Array
    """(N,) those that get one, counted through all meshes."""

    label = "Giving faces their backs"

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        materials = tuple(replace(material, culled=True) for material in avatar.materials)
        result = replace(sides.with_backs(avatar, self.faces), materials=materials)
        return Outcome(result, Change("back_faces", 0, 0, sides.BACK_GAP_MM) if len(self.faces) else None)
