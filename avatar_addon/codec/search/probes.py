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

_DIRECTIONS = unit(np.array([d for d in product((-1, 0, 1), repeat=3) if sum(map(abs, d)) in (1, 3)], float))
_SHELL = np.vstack([np.eye(3), np.zeros(3)])
_LEAST_LEVER = 6  # in tolerances; it keeps every bone within about ten degrees
_LEAST_WEIGHT = 0.05
ROOM_TO_SLIDE = 0.85


@dataclass(frozen=True)
class Probes:
    points: Array
    """(F, P, 3) in the bone's space."""
    limits: Array
    """(F, P); infinite where a point is not watched."""
    burdens: Array
    """(P,) about how many moving bones must make up for an error at each point."""

    def extremes(self) -> "Probes":
        """The few that lie furthest out for their limits."""
        watched = np.isfinite(self.limits).mean(axis=0)
        levers = (self.points / self.limits[..., None]).mean(axis=0) / np.maximum(watched, 1e-9)[:, None] ** 0.5
        chosen = np.unique((levers @ _DIRECTIONS.T).argmax(axis=0)) if len(levers) else np.zeros(0, np.int64)
        chosen = np.union1d(chosen, np.argsort(-self.burdens * watched)[: min(4, np.count_nonzero(self.burdens))])
        chosen = chosen[watched[chosen] > 0]
        return Probes(self.points[:, chosen], self.limits[:, chosen], self.burdens[chosen])


def together(parts: list[Probes]) -> Probes:
    points, limits = (np.concatenate([getattr(p, name) for p in parts], axis=1) for name in ("points", "limits"))
    return Probes(points, limits, np.concatenate([part.burdens for part in parts]))


def skin_extremes(avatar: Avatar, spent: list[Array]) -> list[tuple[Array, float]]:
    """For each bone: the outermost points of its skin in world space, and the error that the skin already has."""
    if not avatar.meshes:
        return [(np.zeros((0, 3)), 0.0)] * len(avatar.skeleton)
    parts = []
    for mesh, errors in zip(avatar.meshes, spent, strict=True):
        vertices, bones, weights = mesh.skin.entries()
        heads = avatar.skeleton.heads[bones]
        points = heads + (mesh.shaped()[vertices] - heads) * np.minimum(1, 2 * weights)[:, None]
        parts.append([column[weights > _LEAST_WEIGHT] for column in (bones, points, errors[vertices])])
    bones, points, errors = map(np.concatenate, zip(*parts, strict=True))
    groups, found = Groups(bones, len(avatar.skeleton)), []
    for bone, rest in enumerate(avatar.skeleton.rest):
        members = groups.gather(np.array([bone]))[1]
        outermost = (
            members[np.unique((points[members] @ rest[:3, :3] @ _DIRECTIONS.T).argmax(axis=0))]
            if len(members)
            else members
        )
        found.append((points[outermost], float(errors[members].max(initial=0))))
    return found


class Watch:
    """`locals_` (F, B, 4, 4) go from each bone to its parent; `still` (F, B) says where a bone does not move.

    `room` (F,) is the share of the limits that each frame may use.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        locals_: Array,
        still: Array,
        skins: list[tuple[Array, float]],
        limit: float,
        room: Array,
        mm: float,
    ) -> None:
        self.skeleton, self.locals, self.still, self.skins = skeleton, locals_, still, skins
        self.room = room[:, None]
        self.limit, self.shell = limit, _SHELL * max(SHELL_MM * mm, _LEAST_LEVER * limit)
        self.slides = np.abs(locals_[..., :3, 3] - skeleton.local_rest[:, :3, 3]).max(axis=(0, 2)) > limit / 64
        heights, self.burdens = np.zeros(len(skeleton)), 1 - still.mean(axis=0)
        self.head_limits = np.array([limit - spent for _, spent in skins])
        for bone, parent in reversed(list(enumerate(skeleton.parents.tolist()))):
            if parent >= 0:
                heights[parent] = max(heights[parent], heights[bone] + (0.2 if still[:, bone].all() else 1))
                self.head_limits[parent] = min(self.head_limits[[parent, bone]])
                self.burdens[parent] += self.burdens[bone]
        self.head_limits *= 0.72 + 0.22 * 0.8**heights
        self._riders: dict[int, Probes] = {}
        for bone in np.flatnonzero(still.any(axis=0) & (skeleton.parents >= 0))[::-1].tolist():
            outermost = self.all(bone).extremes()
            limits = np.where(still[:, bone, None], outermost.limits * 0.97, np.inf)
            self._riders[bone] = Probes(transform(locals_[:, bone, None], outermost.points), limits, outermost.burdens)

    def _fixed(self, points: Array, limit: float, burden: float = 0.0) -> Probes:
        local = np.broadcast_to(points, (len(self.locals), len(points), 3))
        return Probes(local, self.room * np.full(len(points), limit), np.full(len(points), burden))

    def head(self, bone: int) -> Probes:
        return self._fixed(np.zeros((1, 3)), self.head_limits[bone], self.burdens[bone])

    def all(self, bone: int) -> Probes:
        (skin, spent), unbind, children = self.skins[bone], self.skeleton.unbind[bone], self.skeleton.children[bone]
        parts = [self._fixed(self.shell @ unbind[:3, :3].T, self.limit)]
        parts += [self._fixed(transform(unbind, skin), self.limit - spent)]
        if riders := [self._riders[child] for child in children if child in self._riders]:
            parts.append(together(riders).extremes())
        slides = self.slides[children]
        limits = self.room * self.head_limits[children] * np.where(slides, ROOM_TO_SLIDE, 1)
        burdens = self.burdens[children] * ~self.still[:, children].all(axis=0)
        heads = Probes(self.locals[:, children][..., :3, 3], limits, burdens)
        return together([*parts, heads.extremes() if len(children) > 8 else heads])
