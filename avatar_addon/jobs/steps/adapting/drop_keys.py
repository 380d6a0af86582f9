"""Remove shape keys, and leave the avatar as it looks at rest."""

from dataclasses import dataclass

from ....adapt.shape_keys import keys_matching, warn_of_unmatched, without_keys
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class DropKeys(Step):
    patterns: tuple[str, ...]
    spared: tuple[str, ...] = ()
    """Patterns of keys that stay all the same."""

    label = "Dropping shape keys"
    options = ("drop_keys",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        warn_of_unmatched(avatar, self.patterns, "--drop-keys", report)
        names = {name for pattern in self.patterns for name in keys_matching(avatar, pattern)}
        names -= {name for pattern in self.spared for name in keys_matching(avatar, pattern)}
        if not names:
            return Outcome(avatar)
        resting_values = {
            (mesh.name, key.name): 0.0 if key.muted else key.value
            for mesh in avatar.meshes
            for key in mesh.shape_keys
            if key.name in names
        }
        result = without_keys(avatar, resting_values, report)
        change = Change(
            "dropped_shape_keys", len(avatar.shape_key_names), len(result.shape_key_names), is_intended=True
        )
        return Outcome(result, change)
