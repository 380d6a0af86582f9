"""What moving a humanoid needs to know of it: its frames, its trunk, its soles, and what carries what."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length, spread, unit
from ..model.avatar import Avatar
from ..model.posing import skinning_matrices
from ..model.skeleton import parents_first
from .measuring import share_in
from .recognition.by_shape import Tree
from .recognition.recognise import Humanoid, recognise
from .role_axes import BACK, UP, stance_frames
from .roles import LEG, SIDES, is_finger, parent_among

_SOLE_DIRECTIONS = unit(np.mgrid[-3:4, -3:4, -3:4].reshape(3, -1).T * (1.0, 0.4, 1.0))
_BARE_ANKLE, _BARE_BALL, _BARE_TOE = 0.08, 0.15, 0.02  # in leg lengths, for a skeleton without skin


@dataclass(frozen=True)
class Sole:
    """The outermost points of a foot, at rest, with their (N, K) bones and weights."""

    points: Array
    bones: Array
    weights: Array

    def lowest(self, skinning: Array, up: Array) -> Array:
        """(F,) from (F, B, 4, 4) skinning matrices."""
        rows, points = up @ skinning[:, :, :3], np.column_stack([self.points, np.ones(len(self.points))])
        levers = np.zeros((len(points), rows.shape[1], 4))
        np.add.at(levers, (np.arange(len(points))[:, None], self.bones), self.weights[..., None] * points[:, None])
        return (rows.reshape(len(rows), -1) @ levers.reshape(len(points), -1).T).min(axis=1)


class Body:
    def __init__(self, humanoid: Humanoid) -> None:
        self.humanoid, self.avatar, self.roles = humanoid, humanoid.avatar, humanoid.roles
        self.skeleton, self.tree = humanoid.avatar.skeleton, Tree(humanoid.avatar)
        self.leg, self.skinned = humanoid.limb_length(LEG), bool(self.tree.mass.any())
        self.stands_at_rest = np.allclose(humanoid.stance, np.eye(4))
        self.upright = rotations.nearest_rotation(humanoid.stance[:, :3, :3]).swapaxes(1, 2) @ humanoid.axes
        """(B, 3, 3) the body's axes as each bone carries them at rest."""
        frames = stance_frames(humanoid, self.tree.centres)
        self.frames = {role: self.upright[self.roles[role]] @ frame for role, frame in frames.items()}
        """(3, 3) each role's frame at rest, in the world."""

    @cached_property
    def clip_axes(self) -> Array:
        """(3, 3) the left, back and up of the space in which its clips play."""
        axes, clips = self.humanoid.axes, self.avatar.clips[:8]
        if self.stands_at_rest and axes[2, 2] > 0.999:
            return axes
        poses = [skinning_matrices(self.skeleton, clip.take(spread(len(clip.frames), 20))) for clip in clips]
        hips = self.roles["hips"]
        ups = np.concatenate([UP[None], *(pose[:, hips, :3, :3] @ self.upright[hips, :, 2] for pose in poses)])
        usual = ups.mean(axis=0)
        return axes if axes[2, 2] < 0.7 and usual @ axes[:, 2] > max(usual[2], 0.5) else np.eye(3)

    @property
    def between_hips(self) -> Array:
        """At rest."""
        return self.skeleton.heads[[self.roles[side + "UpperLeg"] for side in SIDES]].mean(axis=0)

    def height_of(self, role: str) -> float:
        """Above the soles, in the stance."""
        return float(self.humanoid.at(role) @ self.humanoid.axes[:, 2]) - self._sole_level

    @cached_property
    def _sole_level(self) -> float:
        stance, up = self.humanoid.stance[None], self.humanoid.axes[:, 2]
        return min(float(self.sole(side).lowest(stance, up)[0]) for side in SIDES)

    @cached_property
    def origin(self) -> Array:
        """The point of the floor below the hips, in the clips' axes."""
        if not self.stands_at_rest or not np.allclose(self.clip_axes, self.humanoid.axes):
            return np.zeros(3)
        level = self._sole_level if self.skinned or self.stands_on_zero else 0.0
        return np.append((self.humanoid.between("UpperLeg") @ self.clip_axes)[:2], level)

    @property
    def stands_on_zero(self) -> bool:
        return self.stands_at_rest and abs(self._sole_level) < 0.1 * self.leg

    def ball(self, side: str) -> Array:
        """From the ankle to the ball of the foot, in the foot's frame."""
        ankle, frame = self.skeleton.heads[self.roles[side + "Foot"]], self.frames[side + "Foot"]
        if side + "Toes" in self.roles:
            return (self.skeleton.heads[self.roles[side + "Toes"]] - ankle) @ frame
        if (skin := self._skin_soles[side]) is None:
            return self.leg * np.array([0, -_BARE_BALL, _BARE_TOE - _BARE_ANKLE])
        return ((skin.points - ankle) @ frame).min(axis=0) * (0, 0.75, 1)

    def sole(self, side: str) -> Sole:
        """From the skin. A bare skeleton has a heel and a ball."""
        if skin := self._skin_soles[side]:
            return skin
        foot, ball = self.roles[side + "Foot"], self.ball(side) - _BARE_TOE * self.leg * UP
        points = np.array([ball, ball[2] * UP + 0.03 * self.leg * BACK]) @ self.frames[side + "Foot"].T
        return Sole(self.skeleton.heads[foot] + points, np.full((2, 1), foot), np.ones((2, 1)))

    @cached_property
    def _skin_soles(self) -> dict[str, Sole | None]:
        return {side: self._skin_sole(side) for side in SIDES}

    def _skin_sole(self, side: str) -> Sole | None:
        """The skin of the foot, with that of the shin where it reaches as low."""
        foot, shin = self.humanoid.region(side + "Foot", side + "Toes"), self.humanoid.region(side + "LowerLeg")
        ankle, frame = self.skeleton.heads[self.roles[side + "Foot"]], self.frames[side + "Foot"]
        width, parts = max((mesh.skin.bones.shape[1] for mesh in self.avatar.meshes), default=0), []
        for mesh in self.avatar.meshes:
            points, padding = mesh.shaped(), ((0, 0), (0, width - mesh.skin.bones.shape[1]))
            low = (points - ankle) @ frame[:, 2] < 0.05 * self.leg
            in_sole = (share_in(mesh, foot) > 0.5) | (low & (share_in(mesh, foot | shin) > 0.5))
            parts.append(
                (
                    points[in_sole],
                    np.pad(mesh.skin.bones[in_sole], padding),
                    np.pad(mesh.skin.weights[in_sole], padding),
                )
            )
        if not any(len(part[0]) for part in parts):
            return None
        points, bones, weights = map(np.concatenate, zip(*parts, strict=True))
        outermost = np.unique((points @ frame @ _SOLE_DIRECTIONS.T).argmax(axis=0))
        return Sole(points[outermost], bones[outermost], weights[outermost])

    @cached_property
    def _line(self) -> list[int]:
        """From the hips to the head."""
        line = [*self.skeleton.ancestors(self.roles["head"])[::-1], self.roles["head"]]
        if self.roles["hips"] in line:
            return line[line.index(self.roles["hips"]) :]
        return [self.roles[r] for r in ("hips", "spine", "chest", "upperChest", "neck", "head") if r in self.roles]

    @cached_property
    def spine(self) -> tuple[list[int], Array]:
        """The hips and the bones above them, with where each ends: 0 at the hip joints, 1 at the shoulders."""
        neck = self.roles.get("neck", -1)
        bones = self._line[: self._line.index(neck)] if neck in self._line[1:] else self._line[:-1]
        heights = self.humanoid.heads @ self.humanoid.axes[:, 2]
        low, high = (self.humanoid.between(part) @ self.humanoid.axes[:, 2] for part in ("UpperLeg", "UpperArm"))
        ends = np.clip((heights[bones[1:]] - low) / max(high - low, 1e-9), 0, 0.95)
        return bones, np.maximum.accumulate(np.append(ends, 1)) + 1e-6 * np.arange(len(bones))

    @cached_property
    def neck(self) -> tuple[list[int], Array]:
        """The chest, the neck's bones and the head, spaced from 0 to 1."""
        bones = self._line[len(self.spine[0]) - 1 :]
        return bones, np.linspace(0, 1, len(bones))

    @cached_property
    def pelvis(self) -> int:
        """The bone whose turn the legs share. Some rigs give them one beside the spine."""
        fork = self.tree.fork(*(self.roles[side + "UpperLeg"] for side in SIDES))
        beside = fork >= 0 and fork not in self._line and self.roles["hips"] in self.skeleton.ancestors(fork)
        return fork if beside else self.roles["hips"]

    @cached_property
    def carriers(self) -> Array:
        """(B,) the parents that the bones would have in a plain humanoid, with no foot hanging from the root."""
        skeleton, roles, carriers = self.skeleton, self.roles, self.skeleton.parents.copy()
        hips = roles["hips"]
        carriers[hips] = -1
        for role, bone in roles.items():
            above = parent_among(role, roles)
            if not above or bone == hips:
                continue
            line = skeleton.ancestors(bone)
            if is_finger(role) and roles[above] not in line:  # with its palm bone, where they fan out from the forearm
                beside = [b for b in (bone, *line) if skeleton.parents[b] == skeleton.parents[roles[above]]]
                bone = next(iter(beside), bone)
            if roles[above] not in line and (hips not in line or not role.endswith(("Shoulder", "UpperArm"))):
                _attach(carriers, bone, roles[above])
        for bone in np.flatnonzero(self.tree.mass > 0).tolist():  # no skin may stay behind
            if _top(carriers, bone) != hips:
                _attach(carriers, bone, hips)
        return carriers

    @cached_property
    def order(self) -> list[int]:
        """Carriers first."""
        return parents_first(self.carriers.tolist())

    @cached_property
    def carried(self) -> Array:
        """(B,) the hips, and what they carry."""
        return np.array([_top(self.carriers, bone) == self.roles["hips"] for bone in range(len(self.carriers))])

    def carried_by(self, role: str) -> Array:
        """The role's bone, and all that go along with it."""
        inside = np.arange(len(self.carriers)) == self.roles[role]
        for bone in self.order:
            inside[bone] |= self.carriers[bone] >= 0 and inside[self.carriers[bone]]
        return np.flatnonzero(inside)

    @cached_property
    def root(self) -> int | None:
        """A bone above the hips that has no skin and lies well below them. Engines take a clip's travel from it."""
        hips, heights = self.roles["hips"], self.humanoid.heads @ self.humanoid.axes[:, 2]
        above = self.skeleton.ancestors(hips)[::-1]
        bones = [bone for bone in above if heights[bone] < heights[hips] - 0.5 * self.leg and not self.carried[bone]]
        return next((bone for bone in bones if "root" in self.skeleton.names[bone].lower()), next(iter(bones), None))

    @cached_property
    def riders(self) -> Array:
        """The root, and what hangs from it beside the body."""
        bones = [] if self.root is None else self.skeleton.subtree(self.root)
        return np.array([bone for bone in bones if not self.carried[bone]], np.int64)

    @cached_property
    def to_floor(self) -> Array:
        """(4, 4) from the world into the clips' axes, from the origin, in leg lengths."""
        return rotations.affine(self.clip_axes.T / self.leg, -self.origin / self.leg)

    def twisters(self, side: str) -> dict[int, float]:
        """The bones that share a forearm's twist, with how far along it their skin lies."""
        forearm, hand = self.roles[side + "LowerArm"], self.roles[side + "Hand"]
        heads, span = self.skeleton.heads, self.skeleton.heads[hand] - self.skeleton.heads[forearm]
        places = np.stack([heads, self.tree.centres]) - heads[forearm]
        along, aside = places @ span / (span @ span), length(np.cross(places, span)) / (span @ span)
        inside = self.humanoid.region(side + "LowerArm") & (self.tree.mass > 0) & (self.carriers != hand)
        inside &= (aside[0] < 0.04) & (aside[1] < 0.15) & (along[0] < 1.05) & (along[1] > 0.25) & (along[1] < 1.1)
        return {bone: min(1.0, along[1, bone]) for bone in np.flatnonzero(inside).tolist() if bone != forearm}

    def skinning(self, turns: dict[int, Array], place: Array) -> Array:
        """(F, B, 4, 4) from some bones' (F, 3, 3) turns from rest, and (F, 3) places between the hip joints.

        Other bones follow their carriers, and those that the hips do not carry stay at rest.
        """
        heads, matrices = self.skeleton.heads, np.tile(np.eye(4), (len(place), len(self.skeleton), 1, 1))
        for bone in self.order:
            if (carrier := self.carriers[bone]) >= 0:
                matrices[:, bone] = matrices[:, carrier]
            if bone in turns:
                head = rotations.transform(matrices[:, bone], heads[bone])
                matrices[:, bone] = rotations.affine(turns[bone], head - turns[bone] @ heads[bone])
        between = sum(self.joint(matrices, side + "UpperLeg") for side in SIDES) / 2
        matrices[..., :3, 3] += (place - between)[:, None] * self.carried[:, None]
        return matrices

    def normalised_joint(self, skinning: Array, role: str) -> Array:
        """(F, 3) a joint in the clips' axes, from the origin, in leg lengths."""
        return np.divide(self.joint(skinning, role) @ self.clip_axes - self.origin, self.leg)

    def sole_height(self, skinning: Array, side: str) -> Array:
        """(F,) above the floor, in leg lengths."""
        return (self.sole(side).lowest(skinning, self.clip_axes[:, 2]) - self.origin[2]) / self.leg

    def joint(self, skinning: Array, role: str) -> Array:
        """(F, 3) in the world."""
        return rotations.transform(skinning[:, self.roles[role]], self.skeleton.heads[self.roles[role]])


def facing_axes(avatar: Avatar) -> Array:
    """(3, 3) whose columns are its left, back and up while it plays."""
    humanoid = recognise(avatar)
    return Body(humanoid).clip_axes if humanoid else np.eye(3)


def _top(carriers: Array, bone: int) -> int:
    while carriers[bone] >= 0:
        bone = carriers[bone]
    return bone


def _attach(carriers: Array, bone: int, carrier: int) -> None:
    """Unless that would close a loop, as a mistaken bone map could."""
    above = carrier
    while above >= 0 and above != bone:
        above = carriers[above]
    if above < 0:
        carriers[bone] = carrier
