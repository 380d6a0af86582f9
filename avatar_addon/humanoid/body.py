"""What moving a humanoid needs to know of it: its frames, its trunk, its soles, and what carries what.

`skinning` is always (F, B, 4, 4) skinning matrices, in the world.
"""

from functools import cached_property

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length, spread, unit
from ..model.avatar import Avatar
from ..model.posing import skinning_matrices
from ..model.skeleton import parents_first
from .measuring import belongs_to
from .recognition.recognise import Humanoid, recognise
from .recognition.tree import Tree
from .role_axes import BACK, UP, stance_frames
from .roles import LEG, SIDES, TRUNK, is_finger, parent_among
from .skin_points import SkinPoints

_SOLE_DIRECTIONS = unit(np.mgrid[-3:4, -3:4, -3:4].reshape(3, -1).T * (1.0, 0.4, 1.0))
"""In the foot's frame. They are squashed along the foot, so that more of its long sides' points are outermost."""
_BALL_SHARE = 0.75  # of the way forward to the toes' tip

# In leg lengths.
_BARE_ANKLE_HEIGHT = 0.08  # these four are for a skeleton without skin
_BARE_BALL_AHEAD = 0.15
_BARE_BALL_HEIGHT = 0.02
_BARE_HEEL_BEHIND = 0.03
_SOLE_ABOVE_ANKLE = 0.05  # the shin's skin may be part of the sole up to here
_NEAR_ZERO = 0.1
_ROOT_BELOW_HIPS = 0.5

_UPRIGHT_COSINE = 0.999  # between the body's up and the world's
_LYING_COSINE = 0.7
_LEAST_MEAN_UP = 0.5  # of the hips' up axis in the clips, along the body's
_JUDGED_CLIPS = 8
_JUDGED_FRAMES = 20

_HIGHEST_SPINE_JOINT = 0.95
_SPINE_SPACING = 1e-6  # so that the ends rise strictly
_TINY = 1e-9

# In lengths of the forearm, from the elbow.
_TWISTER_HEAD_ASIDE = 0.04
_TWISTER_HEAD_ALONG = 1.05
_TWISTER_SKIN_ASIDE = 0.15
_TWISTER_SKIN_ALONG = (0.25, 1.1)


class Body:
    def __init__(self, humanoid: Humanoid) -> None:
        self.humanoid = humanoid
        self.avatar = humanoid.avatar
        self.roles = humanoid.roles
        self.skeleton = humanoid.avatar.skeleton
        self.tree = Tree(humanoid.avatar)
        self.leg = humanoid.limb_length(LEG)
        """Its length, from the hip to the ankle."""
        self.skinned = bool(self.tree.mass.any())
        self.stands_at_rest = np.allclose(humanoid.stance, np.eye(4))
        self.upright = rotations.nearest_rotation(humanoid.stance[:, :3, :3]).swapaxes(1, 2) @ humanoid.axes
        """(B, 3, 3) the body's axes as each bone carries them at rest."""
        frames = stance_frames(humanoid, self.tree.centres)
        self.frames = {role: self.upright[self.roles[role]] @ frame for role, frame in frames.items()}
        """(3, 3) each role's frame at rest, in the world."""

    @cached_property
    def clip_axes(self) -> Array:
        """(3, 3) the left, back and up of the space in which its clips play.

        They are the body's if it stands upright at rest, or lies both at rest and in its clips; else the world's.
        """
        axes = self.humanoid.axes
        if self.stands_at_rest and axes[2, 2] > _UPRIGHT_COSINE:
            return axes
        hips = self.roles["hips"]
        ups = [UP[None]]
        for clip in self.avatar.clips[:_JUDGED_CLIPS]:
            skinning = skinning_matrices(self.skeleton, clip.take(spread(len(clip.frames), _JUDGED_FRAMES)))
            ups.append(skinning[:, hips, :3, :3] @ self.upright[hips, :, 2])
        mean_up = np.concatenate(ups).mean(axis=0)
        lies_at_rest = axes[2, 2] < _LYING_COSINE
        plays_as_it_rests = mean_up @ axes[:, 2] > max(mean_up[2], _LEAST_MEAN_UP)
        return axes if lies_at_rest and plays_as_it_rests else np.eye(3)

    @property
    def between_hips(self) -> Array:
        """(3,) at rest."""
        return self.skeleton.heads[[self.roles[side + "UpperLeg"] for side in SIDES]].mean(axis=0)

    def height_of(self, role: str) -> float:
        """Above the soles, in the stance."""
        return float(self.humanoid.at(role) @ self.humanoid.axes[:, 2]) - self._sole_level

    @cached_property
    def _sole_level(self) -> float:
        up = self.humanoid.axes[:, 2]
        return min(float(self.sole(side).lowest(self.humanoid.stance[None], up)[0]) for side in SIDES)

    @cached_property
    def origin(self) -> Array:
        """(3,) the point of the floor below the hips, in the clips' axes."""
        if not self.stands_at_rest or not np.allclose(self.clip_axes, self.humanoid.axes):
            return np.zeros(3)
        level = self._sole_level if self.skinned or self.stands_on_zero else 0.0
        return np.append((self.humanoid.between("UpperLeg") @ self.clip_axes)[:2], level)

    @property
    def stands_on_zero(self) -> bool:
        return self.stands_at_rest and abs(self._sole_level) < _NEAR_ZERO * self.leg

    def ball(self, side: str) -> Array:
        """(3,) from the ankle to the ball of the foot, in the foot's frame."""
        ankle = self.skeleton.heads[self.roles[side + "Foot"]]
        frame = self.frames[side + "Foot"]
        if side + "Toes" in self.roles:
            return (self.skeleton.heads[self.roles[side + "Toes"]] - ankle) @ frame
        skin = self._skin_soles[side]
        if skin is None:
            return self.leg * np.array([0, -_BARE_BALL_AHEAD, _BARE_BALL_HEIGHT - _BARE_ANKLE_HEIGHT])
        return ((skin.points - ankle) @ frame).min(axis=0) * (0, _BALL_SHARE, 1)

    def sole(self, side: str) -> SkinPoints:
        """The outermost points of a foot. A bare skeleton has a heel and a ball."""
        if skin := self._skin_soles[side]:
            return skin
        foot = self.roles[side + "Foot"]
        ball = self.ball(side) - _BARE_BALL_HEIGHT * self.leg * UP
        heel = ball[2] * UP + _BARE_HEEL_BEHIND * self.leg * BACK
        points = self.skeleton.heads[foot] + np.array([ball, heel]) @ self.frames[side + "Foot"].T
        return SkinPoints(points, np.full((2, 1), foot), np.ones((2, 1)))

    @cached_property
    def _skin_soles(self) -> dict[str, SkinPoints | None]:
        return {side: self._skin_sole(side) for side in SIDES}

    def _skin_sole(self, side: str) -> SkinPoints | None:
        """From the skin of the foot, with that of the shin where it reaches as low."""
        foot = self.humanoid.region(side + "Foot", side + "Toes")
        shin = self.humanoid.region(side + "LowerLeg")
        ankle = self.skeleton.heads[self.roles[side + "Foot"]]
        frame = self.frames[side + "Foot"]
        masks = []
        for mesh in self.avatar.meshes:
            is_low = (mesh.shaped() - ankle) @ frame[:, 2] < _SOLE_ABOVE_ANKLE * self.leg
            masks.append(belongs_to(mesh, foot) | (is_low & belongs_to(mesh, foot | shin)))
        skin = SkinPoints.of(self.avatar.meshes, masks)
        if not len(skin.points):
            return None
        return skin.take(np.unique((skin.points @ frame @ _SOLE_DIRECTIONS.T).argmax(axis=0)))

    @cached_property
    def _hips_to_head(self) -> list[int]:
        line = [*self.skeleton.ancestors(self.roles["head"])[::-1], self.roles["head"]]
        if self.roles["hips"] in line:
            return line[line.index(self.roles["hips"]) :]
        return [self.roles[role] for role in TRUNK if role in self.roles]

    @cached_property
    def spine(self) -> tuple[list[int], Array]:
        """The hips and the bones above them, with where each ends: 0 at the hip joints, 1 at the shoulders."""
        line = self._hips_to_head
        neck = self.roles.get("neck", -1)
        bones = line[: line.index(neck)] if neck in line[1:] else line[:-1]
        up = self.humanoid.axes[:, 2]
        heights = self.humanoid.heads @ up
        hips, shoulders = (self.humanoid.between(part) @ up for part in ("UpperLeg", "UpperArm"))
        joints = np.clip((heights[bones[1:]] - hips) / max(shoulders - hips, _TINY), 0, _HIGHEST_SPINE_JOINT)
        ends = np.maximum.accumulate(np.append(joints, 1))
        return bones, ends + _SPINE_SPACING * np.arange(len(bones))

    @cached_property
    def neck(self) -> tuple[list[int], Array]:
        """The chest, the neck's bones and the head, spaced from 0 to 1."""
        spine, _ = self.spine
        bones = self._hips_to_head[len(spine) - 1 :]
        return bones, np.linspace(0, 1, len(bones))

    @cached_property
    def pelvis(self) -> int:
        """The bone whose turn the legs share. Some rigs give them one beside the spine."""
        hips = self.roles["hips"]
        fork = self.tree.fork(*(self.roles[side + "UpperLeg"] for side in SIDES))
        is_beside_spine = fork >= 0 and fork not in self._hips_to_head and hips in self.skeleton.ancestors(fork)
        return fork if is_beside_spine else hips

    @cached_property
    def carriers(self) -> Array:
        """(B,) the parents that the bones would have in a plain humanoid, with no foot hanging from the root."""
        hips = self.roles["hips"]
        carriers = self.skeleton.parents.copy()
        carriers[hips] = -1
        for role, bone in self.roles.items():
            parent_role = parent_among(role, self.roles)
            if not parent_role or bone == hips:
                continue
            parent = self.roles[parent_role]
            ancestors = self.skeleton.ancestors(bone)
            is_arm_on_trunk = role.endswith(("Shoulder", "UpperArm")) and hips in ancestors
            if parent not in ancestors and not is_arm_on_trunk:
                _attach(carriers, self._palm_bone(bone, parent) if is_finger(role) else bone, parent)
        for bone in np.flatnonzero(self.tree.mass > 0).tolist():  # no skin may stay behind
            if _top(carriers, bone) != hips:
                _attach(carriers, bone, hips)
        return carriers

    def _palm_bone(self, finger: int, hand: int) -> int:
        """Where fingers fan out from the forearm: the bone beside the hand that this one hangs from, or itself."""
        parents = self.skeleton.parents
        line = (finger, *self.skeleton.ancestors(finger))
        return next((bone for bone in line if parents[bone] == parents[hand]), finger)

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
            carrier = self.carriers[bone]
            if carrier >= 0 and inside[carrier]:
                inside[bone] = True
        return np.flatnonzero(inside)

    @cached_property
    def root(self) -> int | None:
        """A bone above the hips that has no skin and lies well below them. Engines take a clip's travel from it."""
        hips = self.roles["hips"]
        heights = self.humanoid.heads @ self.humanoid.axes[:, 2]
        is_low = heights < heights[hips] - _ROOT_BELOW_HIPS * self.leg
        candidates = [bone for bone in self.skeleton.ancestors(hips)[::-1] if is_low[bone] and not self.carried[bone]]
        named = [bone for bone in candidates if "root" in self.skeleton.names[bone].lower()]
        return next(iter(named or candidates), None)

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
        forearm = self.roles[side + "LowerArm"]
        hand = self.roles[side + "Hand"]
        heads = self.skeleton.heads
        span = heads[hand] - heads[forearm]
        from_elbow = np.stack([heads, self.tree.centres]) - heads[forearm]
        head_along, skin_along = from_elbow @ span / (span @ span)
        head_aside, skin_aside = length(np.cross(from_elbow, span)) / (span @ span)

        nearest, furthest = _TWISTER_SKIN_ALONG
        is_twister = self.humanoid.region(side + "LowerArm") & (self.tree.mass > 0) & (self.carriers != hand)
        is_twister &= (head_aside < _TWISTER_HEAD_ASIDE) & (head_along < _TWISTER_HEAD_ALONG)
        is_twister &= (skin_aside < _TWISTER_SKIN_ASIDE) & (skin_along > nearest) & (skin_along < furthest)
        return {bone: min(1.0, skin_along[bone]) for bone in np.flatnonzero(is_twister).tolist() if bone != forearm}

    def skinning(self, turns: dict[int, Array], place: Array) -> Array:
        """(F, B, 4, 4) from some bones' (F, 3, 3) turns from rest, and (F, 3) places between the hip joints.

        Other bones follow their carriers, and those that the hips do not carry stay at rest.
        """
        heads = self.skeleton.heads
        matrices = np.tile(np.eye(4), (len(place), len(self.skeleton), 1, 1))
        for bone in self.order:
            carrier = self.carriers[bone]
            if carrier >= 0:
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
