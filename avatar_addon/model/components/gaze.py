"""How the eyes follow a target."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from ...geometry.arrays import Array
from .component import BoneEdit, Component, Move, Vector


@dataclass(frozen=True)
class GazeRange:
    """A target this many degrees aside, or more, gives the whole output: degrees for bones, or a weight."""

    degrees: float = 90.0
    output: float = 10.0
    curve: tuple[float, ...] = ()
    """Only VRM 0.x has one."""

    def at(self, degrees: Array) -> Array:
        return degrees.clip(0, self.degrees) / max(self.degrees, 1e-6) * self.output


@dataclass(frozen=True)
class Gaze(Component):
    title = "look-at"
    head: str = ""
    origin: Vector = (0.0, 0.0, 0.0)
    """Between the eyes."""
    kind: Literal["bone", "expression"] = "bone"
    inner: GazeRange = GazeRange()
    outer: GazeRange = GazeRange()
    down: GazeRange = GazeRange()
    up: GazeRange = GazeRange()

    def follow_bones(self, edit: BoneEdit) -> Self:
        head = edit.carrier(self.head)
        return replace(self, head=head) if head else type(self)()

    def follow_move(self, move: Move) -> Self:
        return replace(self, origin=move.point(self.head, self.origin))
