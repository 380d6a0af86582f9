"""Bones that turn as others do, as VRM 1.0 has them."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from .component import BoneEdit, Component, Move, Vector


@dataclass(frozen=True)
class Constraint:
    bone: str
    source: str
    kind: Literal["roll", "aim", "rotation"]
    axis: Vector
    """The one of the bone's own axes that it rolls about, or aims."""
    weight: float = 1.0


@dataclass(frozen=True)
class Constraints(Component):
    title = "node constraints"
    items: tuple[Constraint, ...] = ()

    def follow_bones(self, edit: BoneEdit) -> Self:
        kept = [each for each in self.items if each.bone in edit.kept and each.source in edit.kept]
        renamed = (replace(each, bone=edit.kept[each.bone], source=edit.kept[each.source]) for each in kept)
        return replace(self, items=tuple(renamed))

    def follow_move(self, move: Move) -> Self:
        turned = (replace(each, axis=move.direction(each.bone, each.axis)) for each in self.items)
        return replace(self, items=tuple(turned))

    def merged(self, other: Self, source: str) -> Self:
        return replace(self, items=(*self.items, *other.items))

    def needed_bones(self) -> set[str]:
        return {each.source for each in self.items}
