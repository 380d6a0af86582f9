"""What moving a body of any plan needs to know of it: its floor, its soles, and what carries what.

`skinning` is always (F, B, 4, 4) skinning matrices, in the world.
"""

from functools import cached_property

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, spread, unit
from ..model.posing import skinning_matrices
from ..model.skeleton import parents_first
from .measuring import belongs_to
from .recognition.figure import Figure
from .recognition.tree import Tree
from .role_axes import BACK, UP
from .roles import is_finger, parent_among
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


class Walker:
    frames: dict[str, Array]
    """(3, 3) each role's frame at rest, in the world."""

    def __init__(self, figure: Figure, leg: float) -> None:
        self.figure = figure
        self.avatar = figure.avatar
        self.roles = figure.roles
        self.skeleton = figure.avatar.skeleton
        self.tree = Tree(figure.avatar)
        self.legs = figure.plan.legs
        """The starts of their roles' names. A `side` is one of them."""
        self.leg = leg
        """The length of one."""
        self.skinned = bool(self.tree.mass.any())
        self.stands_at_rest = np.allclose(figure.stance, np.eye(4))
        self.upright = rotations.nearest_rotation(figure.stance[:, :3, :3]).swapaxes(1, 2) @ figure.axes
        """(B, 3, 3) the body's axes as each bone carries them at rest."""

    @cached_property
    def clip_axes(self) -> Array:
        """(3, 3) the left, back and up of the space in which its clips play.

        They are the body's if it stands upright at rest, or lies both at rest and in its clips; else the world's.
        """
        axes = self.figure.axes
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
        return self.skeleton.heads[[self.roles[side + "UpperLeg"] for side in self.figure.plan.hind_legs]].mean(axis=0)

    def height_of(self, role: str) -> float:
        """Above the soles, in the stance."""
        return float(self.figure.at(role) @ self.figure.axes[:, 2]) - self._sole_level

    @cached_property
    def _sole_level(self) -> float:
        up = self.figure.axes[:, 2]
        return min(float(self.sole(side).lowest(self.figure.stance[None], up)[0]) for side in self.legs)

    @cached_property
    def origin(self) -> Array:
        """(3,) the point of the floor below the hips, in the clips' axes."""
        if not self.stands_at_rest or not np.allclose(self.clip_axes, self.figure.axes):
            return np.zeros(3)
        level = self._sole_level if self.skinned or self.stands_on_zero else 0.0
        return np.append((self.between_hips @ self.clip_axes)[:2], level)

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

    def own_sole(self, side: str) -> SkinPoints:
        """The points of the sole that go with the foot or its toes, and not with the shin. There may be none."""
        return self.sole(side).on(self.figure.region(side + "Foot", side + "Toes"))

    @cached_property
    def _skin_soles(self) -> dict[str, SkinPoints | None]:
        return {side: self._skin_sole(side) for side in self.legs}

    def _skin_sole(self, side: str) -> SkinPoints | None:
        """From the skin of the foot, with that of the shin where it reaches as low."""
        foot = self.figure.region(side + "Foot", side + "Toes")
        shin = self.figure.region(side + "LowerLeg")
        ankle = self.skeleton.heads[self.roles[side + "Foot"]]
        frame = self.frames[side + "Foot"]
        masks = []
        for mesh in self.avatar.meshes:
            is_low = (mesh.shaped() - ankle) @ frame[:, 2] < _SOLE_ABOVE_ANKLE * self.leg
            masks.append(belongs_to(mesh, foot) | (is_low & belongs_to(mesh, foot | shin)))
        skin = SkinPoints.of(self.avatar.meshes, masks)
        if not len(skin.points):
            return None
        directions = _SOLE_DIRECTIONS @ frame.T
        # The end of a shin that is hidden in the shoe would lift the foot off the floor as it leans.
        is_shown = foot[skin.bones[:, 0]]
        is_shown[(skin.points @ directions.T).argmax(axis=0)] = True
        return skin.take(is_shown).outermost(directions)

    @cached_property
    def carriers(self) -> Array:
        """(B,) the parents that the bones would have in a plain rig, with no foot hanging from the root."""
        hips = self.roles["hips"]
        carriers = self.skeleton.parents.copy()
        carriers[hips] = -1
        for role, bone in self.roles.items():
            parent_role = parent_among(role, self.roles, self.figure.plan.parents)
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
        return self.carried_from(self.roles[role])

    def carried_from(self, top: int) -> Array:
        """A bone, and all that go along with it."""
        inside = np.arange(len(self.carriers)) == top
        for bone in self.order:
            carrier = self.carriers[bone]
            if carrier >= 0 and inside[carrier]:
                inside[bone] = True
        return np.flatnonzero(inside)

    @cached_property
    def root(self) -> int | None:
        """A bone above the hips that has no skin and lies well below them. Engines take a clip's travel from it."""
        hips = self.roles["hips"]
        heights = self.figure.heads @ self.figure.axes[:, 2]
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
        between = self.girdle(matrices, self.figure.plan.hind_legs)
        matrices[..., :3, 3] += (place - between)[:, None] * self.carried[:, None]
        return matrices

    def girdle(self, skinning: Array, sides: tuple[str, ...]) -> Array:
        """(F, 3) between the tops of some legs."""
        return np.mean([self.joint(skinning, side + "UpperLeg") for side in sides], axis=0)

    def middle(self, skinning: Array) -> Array:
        """(F, 3) the point of the body that follows a path."""
        return self.joint(skinning, "hips")

    def normalised_joint(self, skinning: Array, role: str) -> Array:
        """(F, 3) a joint in the clips' axes, from the origin, in leg lengths."""
        return np.divide(self.joint(skinning, role) @ self.clip_axes - self.origin, self.leg)

    def joint(self, skinning: Array, role: str) -> Array:
        """(F, 3) in the world."""
        return rotations.transform(skinning[:, self.roles[role]], self.skeleton.heads[self.roles[role]])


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
