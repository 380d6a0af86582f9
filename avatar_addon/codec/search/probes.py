"""The points at which the encoder watches each bone, and how far each may stray.

They are the joint's own shell, the extremes of its skin, and its children's heads. A child can turn to correct its
parent, but cannot move its own head, so heads get less than the whole tolerance, and less the more hangs from them.
Where a child holds still, its parent watches its points too, so that it can stay still.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ...geometry.arrays import Array, Groups, unit
from ...geometry.rotations import transform
from ...model.avatar import Avatar
from ...model.deviation import SHELL_MM
from ...model.skeleton import Skeleton

_DIRECTIONS = unit(np.array([way for way in product((-1, 0, 1), repeat=3) if np.count_nonzero(way) in (1, 3)], float))
"""(14, 3) towards the faces and the corners of a cube. Extremes are sought along them."""
_SHELL = np.vstack([np.eye(3), np.zeros(3)])
_LEAST_SHELL_TOLERANCES = 6
"""A shell this large keeps every bone within about ten degrees."""
_LEAST_WEIGHT = 0.05
"""A vertex with less does not count as a bone's skin."""
_FULL_WEIGHT = 0.5
"""A vertex with less is drawn in towards the bone's head, since the bone moves it less."""
_MOST_BURDENED_PROBES = 4
"""So many are kept for their burdens, beside the extremes."""
_MOST_HEADS = 8
"""Of more children, only the extreme heads are watched."""
_SLIDES_PER_TOLERANCE = 64
"""A bone slides if its head moves by more than the tolerance over this."""

# The shares of a limit below trade a bone's own bits for those of the bones further down.
_LEAST_HEAD_SHARE = 0.72
_LEAF_HEAD_BONUS = 0.22
_BONUS_KEPT_PER_BONE = 0.8
"""A head's share falls towards the least with each bone in the longest chain below it."""
_STILL_BONE_LENGTH = 0.2
"""What a bone that never moves counts for in such a chain."""
_SLIDING_HEAD_SHARE = 0.85
_CARRIED_SHARE = 0.97


@dataclass(frozen=True)
class Probes:
    points: Array
    """(F, P, 3) in the bone's space."""
    limits: Array
    """(F, P); infinite where a point is not watched."""
    burdens: Array
    """(P,) about how many moving bones must make up for an error at each point."""

    def extremes(self) -> "Probes":
        """The few that lie furthest out for their limits, or that have the greatest burdens."""
        watched_shares = np.isfinite(self.limits).mean(axis=0)
        mean_levers = (self.points / self.limits[..., None]).mean(axis=0)
        levers = mean_levers / np.maximum(watched_shares, 1e-9)[:, None] ** 0.5
        burdened_count = min(_MOST_BURDENED_PROBES, np.count_nonzero(self.burdens))
        most_burdened = np.argsort(-self.burdens * watched_shares)[:burdened_count]
        chosen = np.union1d(_outermost(levers), most_burdened)
        chosen = chosen[watched_shares[chosen] > 0]
        return Probes(self.points[:, chosen], self.limits[:, chosen], self.burdens[chosen])


def _joined(parts: list[Probes]) -> Probes:
    return Probes(
        np.concatenate([part.points for part in parts], axis=1),
        np.concatenate([part.limits for part in parts], axis=1),
        np.concatenate([part.burdens for part in parts]),
    )


def _outermost(points: Array) -> Array:
    """The rows of (N, 3) points that are furthest along some direction, ascending."""
    if not len(points):
        return np.zeros(0, np.int64)
    return np.unique((points @ _DIRECTIONS.T).argmax(axis=0))


@dataclass(frozen=True)
class BoneSkin:
    points: Array
    """(N, 3) its outermost points, in world space at rest."""
    error: float
    """The largest that its vertices already have."""


def bone_skins(avatar: Avatar, vertex_errors: list[Array]) -> list[BoneSkin]:
    """For each bone. `vertex_errors` has a (V,) array for each mesh."""
    if not avatar.meshes:
        return [BoneSkin(np.zeros((0, 3)), 0.0)] * len(avatar.skeleton)
    by_mesh = []
    for mesh, errors in zip(avatar.meshes, vertex_errors, strict=True):
        vertices, bones, weights = mesh.skin.entries()
        heads = avatar.skeleton.heads[bones]
        points = heads + (mesh.shaped()[vertices] - heads) * np.minimum(1, weights / _FULL_WEIGHT)[:, None]
        counts = weights > _LEAST_WEIGHT
        by_mesh.append((bones[counts], points[counts], errors[vertices][counts]))
    bones, points, errors = map(np.concatenate, zip(*by_mesh, strict=True))

    by_bone = Groups(bones, len(avatar.skeleton))
    skins = []
    for bone, rest in enumerate(avatar.skeleton.rest):
        _, members = by_bone.gather(np.array([bone]))
        outermost = members[_outermost(points[members] @ rest[:3, :3])]
        skins.append(BoneSkin(points[outermost], float(errors[members].max(initial=0))))
    return skins


class SkeletonProbes:
    """The probes of every bone, on F frames.

    `local_poses` (F, B, 4, 4) go from each bone to its parent. `is_still` (F, B) says where a bone does not turn.
    `limit` is the tolerance, and `mm` a millimetre, in the avatar's units. Each frame may use its (F,) `shares` of it.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        local_poses: Array,
        is_still: Array,
        skins: list[BoneSkin],
        *,
        limit: float,
        shares: Array,
        mm: float,
    ) -> None:
        self._skeleton = skeleton
        self._local_poses = local_poses
        self._is_still = is_still
        self._skins = skins
        self._limit = limit
        self._shares = shares[:, None]
        self._shell = _SHELL * max(SHELL_MM * mm, _LEAST_SHELL_TOLERANCES * limit)
        head_moves = np.abs(local_poses[..., :3, 3] - skeleton.local_rest[:, :3, 3]).max(axis=(0, 2))
        self.slides = head_moves > limit / _SLIDES_PER_TOLERANCE
        """(B,) the bones that need a translation."""
        self._head_limits, self._burdens = self._head_limits_and_burdens()

        self._carried: dict[int, Probes] = {}
        """For a bone that is ever still: the probes that its parent watches for it. Children come first."""
        for bone in np.flatnonzero(is_still.any(axis=0) & (skeleton.parents >= 0))[::-1].tolist():
            self._carried[bone] = self._in_parent_while_still(bone)

    def at_head(self, bone: int) -> Probes:
        return self._fixed(np.zeros((1, 3)), self._head_limits[bone], self._burdens[bone])

    def of_bone(self, bone: int) -> Probes:
        skin = self._skins[bone]
        unbind = self._skeleton.unbind[bone]
        children = self._skeleton.children[bone]
        parts = [
            self._fixed(self._shell @ unbind[:3, :3].T, self._limit),
            self._fixed(transform(unbind, skin.points), self._limit - skin.error),
        ]
        carried = [self._carried[child] for child in children if child in self._carried]
        if carried:
            parts.append(_joined(carried).extremes())
        return _joined([*parts, self._at_heads_of(children)])

    def _head_limits_and_burdens(self) -> tuple[Array, Array]:
        """(B,) how far each head may stray, and (B,) how many moving bones hang from it."""
        limits = np.array([self._limit - skin.error for skin in self._skins])
        burdens = 1 - self._is_still.mean(axis=0)
        chain_lengths = np.zeros(len(self._skeleton))
        for bone, parent in reversed(list(enumerate(self._skeleton.parents.tolist()))):
            if parent < 0:
                continue
            own_length = _STILL_BONE_LENGTH if self._is_still[:, bone].all() else 1
            chain_lengths[parent] = max(chain_lengths[parent], chain_lengths[bone] + own_length)
            limits[parent] = min(limits[parent], limits[bone])
            burdens[parent] += burdens[bone]
        return limits * (_LEAST_HEAD_SHARE + _LEAF_HEAD_BONUS * _BONUS_KEPT_PER_BONE**chain_lengths), burdens

    def _in_parent_while_still(self, bone: int) -> Probes:
        own = self.of_bone(bone).extremes()
        limits = np.where(self._is_still[:, bone, None], own.limits * _CARRIED_SHARE, np.inf)
        return Probes(transform(self._local_poses[:, bone, None], own.points), limits, own.burdens)

    def _at_heads_of(self, children: list[int]) -> Probes:
        """In their parent's space."""
        limits = self._shares * self._head_limits[children] * np.where(self.slides[children], _SLIDING_HEAD_SHARE, 1)
        burdens = np.where(self._is_still[:, children].all(axis=0), 0, self._burdens[children])
        heads = Probes(self._local_poses[:, children][..., :3, 3], limits, burdens)
        return heads.extremes() if len(children) > _MOST_HEADS else heads

    def _fixed(self, points: Array, limit: float, burden: float = 0.0) -> Probes:
        """(P, 3) points that are the same in the bone's space on every frame."""
        by_frame = np.broadcast_to(points, (len(self._local_poses), len(points), 3))
        return Probes(by_frame, self._shares * np.full(len(points), limit), np.full(len(points), burden))
