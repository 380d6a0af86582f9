"""Keep fewer triangles."""

from dataclasses import dataclass

from ....adapt.simplify.triangles import simplify
from ....core.report import Change, Report
from ....core.steps import Progress
from ....humanoid.recognition.recognise import recognise
from ....model.avatar import Avatar
from ....model.separation import surface_separation_mm
from ..step import Outcome, Step
from .body_parts import hand_bones, head_bones


@dataclass(frozen=True)
class Simplify(Step):
    most: int
    symmetry: bool = False
    will_bake: bool = False
    """New maps will be painted afterwards, so the old ones' seams count less."""

    label = "Simplifying"
    options = ("triangles", "protect", "symmetry")

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        if avatar.triangle_count <= self.most:
            return Outcome(avatar)
        humanoid = recognise(avatar)
        result = simplify(
            avatar,
            self.most,
            report,
            head=head_bones(avatar),
            hands=hand_bones(avatar),
            axes=humanoid.axes if humanoid else None,
            will_bake=self.will_bake,
            symmetry=self.symmetry,
            progress=progress,
        )
        if result is avatar:
            return Outcome(avatar)
        error_mm = surface_separation_mm(avatar, result)
        return Outcome(result, Change("triangles", avatar.triangle_count, result.triangle_count, round(error_mm, 4)))
