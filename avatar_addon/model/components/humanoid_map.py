"""Which bone has which humanoid role, where the source or the artist has stated it."""

from dataclasses import dataclass, field, replace
from typing import Self

from .component import BoneEdit, Component


@dataclass(frozen=True)
class HumanoidMap(Component):
    bones: dict[str, str] = field(default_factory=dict)
    """By role. An empty name says that the avatar has no such bone."""

    def follow_bones(self, edit: BoneEdit) -> Self:
        kept = {"": "", **edit.kept}
        return replace(self, bones={role: kept[bone] for role, bone in self.bones.items() if bone in kept})

    def overruled(self, bones: dict[str, str]) -> Self:
        """These roles come first, and their bones lose any other."""
        others = {role: name for role, name in self.bones.items() if name not in bones.values()}
        return replace(self, bones=others | bones)
