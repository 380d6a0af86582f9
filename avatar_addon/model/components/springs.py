"""Chains of bones that swing, and the shapes that they bump into, as VRM 1.0 has them."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from ...geometry.arrays import Array, unit
from ..skeleton import Skeleton
from .component import BoneEdit, Component, Move, Vector

_USUAL_TAIL = 0.07


@dataclass(frozen=True)
class Joint:
    bone: str
    stiffness: float = 1.0
    drag: float = 0.5
    gravity: float = 0.0
    gravity_direction: Vector = (0.0, 0.0, -1.0)
    radius: float = 0.0


@dataclass(frozen=True)
class Chain:
    name: str
    joints: tuple[Joint, ...]
    """Each swings, and points at the next."""
    tail: str = ""
    """The bone at which the last one points."""
    tip: Vector | None = None
    """Or else the point. With neither, it goes on for 7 cm, as in VRM 0.x."""
    centre: str = ""
    """The bone in whose space inertia is reckoned; empty for the world's."""
    groups: tuple[int, ...] = ()
    """Of colliders."""

    def end(self, skeleton: Skeleton) -> Array:
        if self.tail:
            return np.array(skeleton.heads[skeleton.names.index(self.tail)])
        if self.tip:
            return np.array(self.tip)
        last = skeleton.names.index(self.joints[-1].bone)
        above = skeleton.heads[skeleton.parents[last]] if skeleton.parents[last] >= 0 else 0
        return np.array(skeleton.heads[last] + _USUAL_TAIL * unit(skeleton.heads[last] - above))


@dataclass(frozen=True)
class Collider:
    bone: str
    """Empty for one that stays where it is."""
    shape: Literal["sphere", "capsule", "plane"]
    start: Vector
    end: Vector
    """A capsule's other end, or a point that a plane faces."""
    radius: float = 0.0
    inside: bool = False


@dataclass(frozen=True)
class ColliderGroup:
    name: str
    colliders: tuple[int, ...]


@dataclass(frozen=True)
class Springs(Component):
    title = "spring bones"
    chains: tuple[Chain, ...] = ()
    colliders: tuple[Collider, ...] = ()
    groups: tuple[ColliderGroup, ...] = ()

    def __post_init__(self) -> None:
        sound = all(0 <= group < len(self.groups) for chain in self.chains for group in chain.groups)
        if not sound or not all(0 <= each < len(self.colliders) for group in self.groups for each in group.colliders):
            raise ValueError("a spring names a collider that does not exist")

    def follow_bones(self, edit: BoneEdit) -> Self:
        chains = (
            replace(
                chain,
                joints=tuple(replace(j, bone=edit.kept[j.bone]) for j in chain.joints if j.bone in edit.kept),
                tail=edit.kept.get(chain.tail, ""),
                centre=edit.carrier(chain.centre),
            )
            for chain in self.chains
        )
        colliders = tuple(replace(each, bone=edit.carrier(each.bone)) for each in self.colliders)
        return replace(self, chains=tuple(chain for chain in chains if chain.joints), colliders=colliders)

    def follow_move(self, move: Move) -> Self:
        def moved(joint: Joint) -> Joint:
            scale, direction = move.scale(joint.bone), move.direction("", joint.gravity_direction)  # forces are speeds
            return Joint(
                joint.bone, joint.stiffness * scale, joint.drag, joint.gravity * scale, direction, joint.radius * scale
            )

        chains = (
            replace(c, joints=tuple(map(moved, c.joints)), tip=c.tip and move.point(c.joints[-1].bone, c.tip))
            for c in self.chains
            if c.joints
        )
        colliders = (
            replace(
                c,
                start=move.point(c.bone, c.start),
                end=move.point(c.bone, c.end),
                radius=c.radius * move.scale(c.bone),
            )
            for c in self.colliders
        )
        return replace(self, chains=tuple(chains), colliders=tuple(colliders))

    def merged(self, other: Self, source: str) -> Self:
        groups = (
            replace(group, colliders=tuple(len(self.colliders) + each for each in group.colliders))
            for group in other.groups
        )
        chains = (
            replace(chain, groups=tuple(len(self.groups) + each for each in chain.groups)) for chain in other.chains
        )
        return replace(
            self,
            chains=(*self.chains, *chains),
            colliders=(*self.colliders, *other.colliders),
            groups=(*self.groups, *groups),
        )

    def needed_bones(self) -> set[str]:
        return {*(each.bone for each in self.colliders), *(chain.centre for chain in self.chains)} - {""}
