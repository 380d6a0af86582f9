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
        kinds: dict[str, set[Seen]] = {}
        for old, new in edit.meshes.items():
            kinds.setdefault(new, set()).add(self.meshes.get(old, "auto"))
        stated = [edit.meshes[old] for old in self.meshes if old in edit.meshes]
        return replace(self, meshes={name: min(kinds[name]) if len(kinds[name]) == 1 else "auto" for name in stated})

    def merged(self, other: Self, source: str) -> Self:
        return replace(self, meshes=self.meshes | other.meshes)
