"""Make the images smaller."""

from dataclasses import dataclass

from ....adapt.materials import textures
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class ShrinkTextures(Step):
    side: int
    """The longest that any may have, in pixels."""
    square: bool = False
    power_of_two: bool = False
    spared: frozenset[int] = frozenset()
    """The images that may be twice as long."""

    label = "Shrinking the textures"
    options = ("texture_size",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result = textures.shrink(
            avatar, self.side, square=self.square, power_of_two=self.power_of_two, spared=self.spared, progress=progress
        )
        if result is avatar:
            return Outcome(avatar)
        return Outcome(result, Change("texture_size", _longest_side(avatar), _longest_side(result)))


def _longest_side(avatar: Avatar) -> int:
    return max(max(image.size) for image in avatar.images)
