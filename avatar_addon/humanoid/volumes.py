"""How much room a humanoid's parts take: convex hulls for the trunk, head and thighs, radii for the limbs, and the
outermost points of each part. They are fitted to the skin. A bare skeleton gets those of a usual body.

A hull is a polytope with 26 sides: those of its box, and one across each of the box's edges and corners.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length, spread, unit
from ..model.mesh import Mesh
from .body import Body
from .loose_parts import held_bones, swinging_bones
from .measuring import HANDS, HEAD, MOSTLY
from .role_axes import UP, aim_of
from .roles import ARM, SIDES
from .skin_points import SkinPoints

_HULL_DIRECTIONS = np.array([cell for cell in np.ndindex(3, 3, 3) if cell != (1, 1, 1)]) - 1.0
_ROLES = {
    "waist": ("hips", "spine"),
    "chest": ("chest", "upperChest", "neck", "leftShoulder", "rightShoulder"),
    "head": HEAD,
    **{side + "Knee": (side + "UpperLeg", side + "LowerLeg") for side in SIDES},
    **{side + "Elbow": (side + "UpperArm", side + "LowerArm") for side in SIDES},
    **{side + "Hand": tuple(role for role in HANDS if role.startswith(side)) for side in SIDES},
}
PARTS = tuple(_ROLES)
"""What can touch the ground, beside the feet."""

# In leg lengths.
_BARE_RADII = {"waist": 0.12, "chest": 0.12, "head": 0.12, "Knee": 0.06, "Elbow": 0.05, "Hand": 0.03}
_BARE_HALF_SIZES = {  # across, from front to back, and along
    "waist": (0.19, 0.13, 0.18),
    "chest": (0.18, 0.13, 0.2),
    "head": (0.09, 0.11, 0.13),
    "Thigh": (0.08, 0.08, 0.25),
}
_BARE_LIMB_RADIUS = 0.045
_HEAD_ABOVE_JOINT = 0.08
_LEAST_HALF_SIZE = 1e-4

# From the hip joints to the shoulders.
_WAIST_CENTRE = 0.25
_WAIST_TOP = 0.6
_CHEST_CENTRE = 0.75

_PALM_BEYOND_WRIST = 0.3  # in forearm lengths
_HELD_BEYOND = 0.8  # in arm lengths; what a hand moves further away is a thing that it holds
_MOST_POINTS = 6000
_STRAY_PERCENT = 1
_HULL_WEIGHT = 0.35  # under a half, so that neighbouring hulls overlap
_LEAST_HULL_POINTS = 4
_ABSENT_SCALE = 1e-3  # on a body that has skin elsewhere, a part with none is not there
_LIMB_PERCENTILE = 50
_FOOT_PERCENTILE = 85


@dataclass(frozen=True)
class Hull:
    """In the world, at rest. One bone carries it."""

    bone: int
    centre: Array
    axes: Array
    """(3, 3) whose columns reach from the centre to the sides of its box."""
    normals: Array
    """(S, 3) of its sides."""
    offsets: Array
    """(S,) of its sides from the origin."""

    def local(self, skinning: Array, points: Array) -> Array:
        """(F, ..., 3) posed points where they are at rest, under (F, B, 4, 4) matrices."""
        inverse = rotations.invert(skinning[:, self.bone])
        moved = points.reshape(len(points), -1, 3) @ inverse[:, :3, :3].swapaxes(1, 2) + inverse[:, None, :3, 3]
        return np.reshape(moved, points.shape)

    def distance(self, local: Array) -> Array:
        """(...) about how far (..., 3) points at rest are outside it; negative inside."""
        points = local.reshape(-1, 3).astype(np.float32)
        beyond_sides = self.normals.astype(np.float32) @ points.T - self.offsets[:, None].astype(np.float32)
        return np.reshape(beyond_sides.max(axis=0), local.shape[:-1])


def _skin(body: Body) -> SkinPoints:
    """All vertices but those that stray from a bone of the body: a sword on a hand's, or a cape on the trunk's."""
    meshes = body.avatar.meshes
    is_loose = swinging_bones(body) | held_bones(body)
    strays = [_stray_vertices(body, mesh) & ~is_loose[mesh.skin.bones[:, 0]] for mesh in meshes]
    sound_bones = [mesh.skin.bones[:, 0] for mesh, stray in zip(meshes, strays, strict=True) if not stray.any()]
    masks = []
    for mesh, is_stray in zip(meshes, strays, strict=True):
        main_bones = mesh.skin.bones[:, 0]
        # A rigid thing with stray parts goes whole, if another mesh is the body there.
        if is_stray.any() and np.ptp(main_bones) == 0 and any(main_bones[0] in bones for bones in sound_bones):
            masks.append(np.zeros_like(is_stray))
        else:
            masks.append((mesh.skin.weights[:, 0] > 0) & ~is_stray)
    return SkinPoints.of(meshes, masks)


def _drapery(body: Body) -> SkinPoints:
    meshes = body.avatar.meshes
    is_trunk = body.humanoid.region(*_ROLES["waist"], *_ROLES["chest"]) & ~swinging_bones(body) & ~held_bones(body)
    return SkinPoints.of(meshes, [_stray_vertices(body, mesh) for mesh in meshes]).on(is_trunk).outermost()


def _stray_vertices(body: Body, mesh: Mesh) -> Array:
    """(V,) those of the trunk that are below the knees, and those of a hand that are far from it."""
    humanoid = body.humanoid
    main_bones = mesh.skin.bones[:, 0]
    points = rotations.transform(humanoid.stance[main_bones], mesh.shaped())
    on_trunk = humanoid.region(*_ROLES["waist"], *_ROLES["chest"])[main_bones]
    is_stray = on_trunk & ((points - humanoid.between("LowerLeg")) @ humanoid.axes[:, 2] < 0)
    for side in SIDES:
        on_hand = humanoid.region(*_ROLES[side + "Hand"])[main_bones]
        is_far = length(points - humanoid.at(side + "Hand")) > _HELD_BEYOND * humanoid.limb_length(ARM)
        is_stray |= on_hand & is_far
    return is_stray


class Volumes:
    """`skinning` is always (F, B, 4, 4) skinning matrices."""

    def __init__(self, body: Body) -> None:
        self.body = body
        skin = _skin(body)
        self.outline = skin.outermost(with_joints=True)
        """Of all its skin, with what swings and what its sockets hold."""
        self.drapery = _drapery(body)
        """The outline of what hangs from the trunk to below the knees, with no bones of its own."""
        is_flesh = ~(swinging_bones(body) | held_bones(body))
        self._flesh = skin.on(is_flesh)
        self._outlines = {part: self.outline.on(is_flesh & body.humanoid.region(*_ROLES[part])) for part in PARTS}

    def _skin_of(self, bones: list[int], least_weight: float) -> Array:
        """(N, 3) a sample of it, at rest."""
        weights = (self._flesh.weights * np.isin(self._flesh.bones, bones)).sum(axis=1)
        points = self._flesh.points[weights >= least_weight]
        return points[spread(len(points), _MOST_POINTS)]

    def anchor(self, part: str) -> tuple[int, Array]:
        """The bone and the (3,) point at rest that stand for a part."""
        if part in self.hulls:
            return self.hulls[part].bone, self.hulls[part].centre
        if part in self._palms:
            return self.body.roles[part], self._palms[part]
        _, lower_role = _ROLES[part]
        bone = self.body.roles[lower_role]
        return bone, self.body.skeleton.heads[bone]

    def at(self, skinning: Array, part: str) -> Array:
        """(F, 3) its anchor."""
        bone, point = self.anchor(part)
        return rotations.transform(skinning[:, bone], point)

    def lowest(self, skinning: Array, part: str) -> Array:
        """(F,) for matrices into a space whose Z is up, in leg lengths."""
        outline = self._outlines[part]
        if not len(outline.points):
            radius = next(radius for name, radius in _BARE_RADII.items() if part.endswith(name))
            return self.at(skinning, part)[:, 2] - (0 if self.body.skinned else radius)
        return outline.lowest(skinning, UP)

    def _joint(self, role: str) -> Array:
        """(3,) at rest."""
        return self.body.skeleton.heads[self.body.roles[role]]

    @cached_property
    def _palms(self) -> dict[str, Array]:
        palms = {}
        for side in SIDES:
            hand = side + "Hand"
            forearm = length(self._joint(hand) - self._joint(side + "LowerArm"))
            palms[hand] = self._joint(hand) + _PALM_BEYOND_WRIST * forearm * self.body.frames[hand] @ aim_of(side)
        return palms

    @cached_property
    def radii(self) -> dict[str, float]:
        """Of forearms, shins and feet by role, in leg lengths. A foot's is half its width."""
        roles = [side + part for side in SIDES for part in ("LowerArm", "LowerLeg", "Foot")]
        return {role: self._radius(role) for role in roles}

    def _radius(self, role: str) -> float:
        points = (self._skin_of([self.body.roles[role]], MOSTLY) - self._joint(role)) @ self.body.frames[role]
        if not len(points):
            return _BARE_LIMB_RADIUS
        if role.endswith("Foot"):
            radius = np.percentile(np.abs(points[:, 0]), _FOOT_PERCENTILE)
        else:
            radius = np.percentile(length(np.cross(points, aim_of(role))), _LIMB_PERCENTILE)
        return float(radius) / self.body.leg

    @cached_property
    def hulls(self) -> dict[str, Hull]:
        """Hair, tails and skirts that have bones of their own are no part of them."""
        body = self.body
        spine, ends = body.spine
        lower = [bone for bone, end in zip(spine, ends, strict=True) if end < _WAIST_TOP or bone == spine[0]]
        upper = [bone for bone in spine if bone not in lower] or lower
        waist = lower[len(lower) // 2]
        chest = upper[(len(upper) - 1) // 2]
        head = body.roles["head"]
        trunk = (self._joint("leftUpperArm") + self._joint("rightUpperArm")) / 2 - body.between_hips
        skull = self._joint("head") + _HEAD_ABOVE_JOINT * body.leg * body.upright[head, :, 2]
        hulls = {
            "waist": self._hull("waist", waist, [*lower, body.pelvis], body.between_hips + _WAIST_CENTRE * trunk),
            "chest": self._hull("chest", chest, upper, body.between_hips + _CHEST_CENTRE * trunk),
            "head": self._hull("head", head, [head], skull),
        }
        for side in SIDES:
            thigh = body.roles[side + "UpperLeg"]
            middle = (self._joint(side + "UpperLeg") + self._joint(side + "LowerLeg")) / 2
            hulls[side + "Thigh"] = self._hull("Thigh", thigh, [thigh], middle, body.frames[side + "UpperLeg"])
        return hulls

    def _hull(self, kind: str, carrier: int, bones: list[int], usual_centre: Array, axes: Array | None = None) -> Hull:
        """Round the skin of `bones`, or else a usual one. Its box has (3, 3) `axes`, by default the body's."""
        if axes is None:
            axes = self.body.upright[carrier]
        points = self._skin_of(bones, _HULL_WEIGHT) @ axes
        if len(points) < _LEAST_HULL_POINTS:
            scale = self.body.leg * _ABSENT_SCALE if self.body.skinned else self.body.leg
            points = usual_centre @ axes + unit(_HULL_DIRECTIONS) * np.multiply(_BARE_HALF_SIZES[kind], scale)
        low, high = np.percentile(points, [_STRAY_PERCENT, 100 - _STRAY_PERCENT], axis=0)
        half_sizes = np.maximum((high - low) / 2, _LEAST_HALF_SIZE * self.body.leg)
        normals = unit(_HULL_DIRECTIONS / half_sizes)
        offsets = np.percentile(points @ normals.T, 100 - _STRAY_PERCENT, axis=0)
        return Hull(carrier, axes @ (low + high) / 2, axes * half_sizes, normals @ axes.T, offsets)
