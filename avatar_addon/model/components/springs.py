"""Chains of bones that swing, and the shapes that they bump into, as VRM 1.0 has them."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from ...geometry.arrays import Array, unit
from ..skeleton import Skeleton
from .component import BoneEdit, Component, Move, Vector

_USUAL_TAIL_METRES = 0.07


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
        """(3,) where the last joint points, in world space at rest."""
        if self.tail:
            return np.array(skeleton.heads[skeleton.names.index(self.tail)])
        if self.tip:
            return np.array(self.tip)
        last = skeleton.names.index(self.joints[-1].bone)
        above = skeleton.heads[skeleton.parents[last]] if skeleton.parents[last] >= 0 else 0
        return np.array(skeleton.heads[last] + _USUAL_TAIL_METRES * unit(skeleton.heads[last] - above))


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
        groups_exist = all(0 <= group < len(self.groups) for chain in self.chains for group in chain.groups)
        colliders_exist = all(0 <= each < len(self.colliders) for group in self.groups for each in group.colliders)
        if not (groups_exist and colliders_exist):
            raise ValueError("a spring names a collider that does not exist")

    def follow_bones(self, edit: BoneEdit) -> Self:
        chains = []
        for chain in self.chains:
            joints = tuple(replace(each, bone=edit.kept[each.bone]) for each in chain.joints if each.bone in edit.kept)
            if joints:
                tail = edit.kept.get(chain.tail, "")
                chains.append(replace(chain, joints=joints, tail=tail, centre=edit.carrier(chain.centre)))
        colliders = tuple(replace(each, bone=edit.carrier(each.bone)) for each in self.colliders)
        return replace(self, chains=tuple(chains), colliders=colliders)

    def follow_move(self, move: Move) -> Self:
        chains = tuple(_moved_chain(chain, move) for chain in self.chains if chain.joints)
        colliders = tuple(_moved_collider(collider, move) for collider in self.colliders)
        return replace(self, chains=chains, colliders=colliders)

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
        carriers = {collider.bone for collider in self.colliders}
        centres = {chain.centre for chain in self.chains}
        return (carriers | centres) - {""}


def _moved_chain(chain: Chain, move: Move) -> Chain:
    joints = tuple(_moved_joint(joint, move) for joint in chain.joints)
    tip = move.point(chain.joints[-1].bone, chain.tip) if chain.tip else None
    return replace(chain, joints=joints, tip=tip)


def _moved_joint(joint: Joint, move: Move) -> Joint:
    """Stiffness and gravity are speeds, so they scale as lengths do."""
    scale = move.scale(joint.bone)
    return replace(
        joint,
        stiffness=joint.stiffness * scale,
        gravity=joint.gravity * scale,
        gravity_direction=move.direction("", joint.gravity_direction),
        radius=joint.radius * scale,
    )


def _moved_collider(collider: Collider, move: Move) -> Collider:
    return replace(
        collider,
        start=move.point(collider.bone, collider.start),
        end=move.point(collider.bone, collider.end),
        radius=collider.radius * move.scale(collider.bone),
    )
