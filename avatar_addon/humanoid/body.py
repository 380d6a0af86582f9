"""What moving a humanoid needs to know of it beyond its legs: its frames, its trunk and its arms."""

from functools import cached_property

import numpy as np

from ..geometry.arrays import Array, length
from ..model.avatar import Avatar
from .animal import Animal
from .recognition.any_plan import recognise_figure
from .recognition.figure import Figure
from .recognition.recognise import Humanoid
from .role_axes import stance_frames
from .roles import LEG, SIDES, TRUNK
from .walker import Walker

_HIGHEST_SPINE_JOINT = 0.95
_SPINE_SPACING = 1e-6  # so that the ends rise strictly
_TINY = 1e-9

# In lengths of the forearm, from the elbow.
_TWISTER_HEAD_ASIDE = 0.04
_TWISTER_HEAD_ALONG = 1.05
_TWISTER_SKIN_ASIDE = 0.15
_TWISTER_SKIN_ALONG = (0.25, 1.1)

_SEAM_WEIGHT = 0.05  # less than this of a vertex's weight does not tie it to a bone


class Body(Walker):
    """Its leg length is from the hip to the ankle."""

    def __init__(self, humanoid: Humanoid) -> None:
        super().__init__(humanoid, humanoid.limb_length(LEG))
        self.humanoid = humanoid
        frames = stance_frames(humanoid, self.tree.centres)
        self.frames = {role: self.upright[self.roles[role]] @ frame for role, frame in frames.items()}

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

    @cached_property
    def free_joints(self) -> frozenset[str]:
        """The elbows and wrists that no skin runs across, as on a robot. They turn by any angle without harm."""
        roles = [side + part for side in SIDES for part in ("LowerArm", "Hand")]
        return frozenset(role for role in roles if not self._has_skin_across(role))

    def _has_skin_across(self, role: str) -> bool:
        below = self.carried_by(role)
        for mesh in self.avatar.meshes:
            shares = mesh.skin.share_on(below)
            is_blended = (shares > _SEAM_WEIGHT) & (shares < 1 - _SEAM_WEIGHT)
            if is_blended.any() or (np.ptp(shares[mesh.polygons.edges], axis=1) > _SEAM_WEIGHT).any():
                return True
        return False


def body_for(figure: Figure) -> Body | Animal:
    return Body(figure) if isinstance(figure, Humanoid) else Animal(figure)


def body_of(avatar: Avatar) -> Body | Animal | None:
    """None for an avatar of no known plan."""
    figure = recognise_figure(avatar)
    return body_for(figure) if figure else None


def facing_axes(avatar: Avatar) -> Array:
    """(3, 3) whose columns are its left, back and up while it plays."""
    body = body_of(avatar)
    return body.clip_axes if body else np.eye(3)
