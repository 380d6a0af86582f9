"""Leave all images out."""

from dataclasses import dataclass

from ....adapt.materials import textures
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class DropTextures(Step):
    label = "Removing the textures"
    options = ("textures",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        result = textures.without_textures(avatar)
        return Outcome(result, Change("textures", len(avatar.images), 0) if avatar.images else None)
