"""Which meshes the avatar's wearer sees."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

from .component import Component, MeshEdit

Seen: TypeAlias = Literal["auto", "both", "thirdPersonOnly", "firstPersonOnly"]
"""With "auto", the wearer sees all but what the head carries."""


@dataclass(frozen=True)
class FirstPerson(Component):
    title = "first-person settings"
    meshes: dict[str, Seen] = field(default_factory=dict)

    def follow_meshes(self, edit: MeshEdit) -> Self:
        """Joined meshes keep a setting only if they all had it."""
        settings: dict[str, set[Seen]] = {}
        for old, new in edit.meshes.items():
            settings.setdefault(new, set()).add(self.meshes.get(old, "auto"))
        meshes: dict[str, Seen] = {}
        for old, seen in self.meshes.items():
            if old in edit.meshes:
                new = edit.meshes[old]
                meshes[new] = seen if len(settings[new]) == 1 else "auto"
        return replace(self, meshes=meshes)

    def merged(self, other: Self, source: str) -> Self:
        return replace(self, meshes=self.meshes | other.meshes)
