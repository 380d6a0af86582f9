"""Bake shape keys into their meshes at given values."""

from collections.abc import Mapping
from dataclasses import dataclass

from ....adapt.shape_keys import keys_matching, warn_of_unmatched, without_keys
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class FreezeKeys(Step):
    values: Mapping[str, float]
    """By name or pattern. Where several match a key, the last counts."""

    label = "Freezing shape keys"
    options = ("freeze_keys",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        warn_of_unmatched(avatar, self.values, "--freeze-keys", report)
        by_name = {name: value for pattern, value in self.values.items() for name in keys_matching(avatar, pattern)}
        if not by_name:
            return Outcome(avatar)
        values = {(mesh.name, name): value for mesh in avatar.meshes for name, value in by_name.items()}
        result = without_keys(avatar, values, report)
        change = Change("frozen_shape_keys", len(avatar.shape_key_names), len(result.shape_key_names), is_intended=True)
        return Outcome(result, change)
