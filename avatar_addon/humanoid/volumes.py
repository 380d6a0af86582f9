"""How much room a humanoid's parts take: convex hulls for the trunk, head and thighs, radii for the limbs, and the
outermost points of each part. They are fitted to the skin. A bare skeleton gets those of a usual body.

A hull is a polytope with 26 sides: those of its box, and one across each of the box's edges and corners.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length, spread, unit
from ..model.components.springs import Springs
from ..model.mesh import Mesh
from ..model.skeleton import is_socket
from .body import Body
from .measuring import HANDS, HEAD, MOSTLY
from .role_axes import aim_of
from .roles import ARM, SIDES
from .skin_points import SkinPoints

_HULL_DIRECTIONS = np.array([cell for cell in np.ndindex(3, 3, 3) if cell != (1, 1, 1)]) - 1.0
_OUTLINE_DIRECTIONS = unit(np.array([cell for cell in np.ndindex(5, 5, 5) if 0 in cell or 4 in cell]) - 2.0)
"""From the middle of a cube of cells to those on its surface."""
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


def _flesh(body: Body) -> SkinPoints:
    """The vertices that are the body's own: not what swings, is held in a hand, or hangs like a cape."""
    meshes = body.avatar.meshes
    is_attachment = _attachment_bones(body)
    strays = [_stray_vertices(body, mesh) for mesh in meshes]
    sound_bones = [mesh.skin.bones[:, 0] for mesh, stray in zip(meshes, strays, strict=True) if not stray.any()]
    masks = []
    for mesh, is_stray in zip(meshes, strays, strict=True):
        main_bones = mesh.skin.bones[:, 0]
        # A rigid thing with stray parts goes whole, if another mesh is the body there.
        if is_stray.any() and np.ptp(main_bones) == 0 and any(main_bones[0] in bones for bones in sound_bones):
            masks.append(np.zeros_like(is_stray))
        else:
            masks.append((mesh.skin.weights[:, 0] > 0) & ~is_attachment[main_bones] & ~is_stray)
    return SkinPoints.of(meshes, masks)


def _attachment_bones(body: Body) -> Array:
    """(B,) those that swing, or hang from a socket."""
    skeleton = body.skeleton
    swinging = [joint.bone for chain in body.avatar.component(Springs).chains for joint in chain.joints]
    is_attachment = np.isin(skeleton.names, swinging)
    for bone, name in enumerate(skeleton.names):
        if is_socket(name):
            subtree = skeleton.subtree(bone)
            if set(subtree).isdisjoint(body.roles.values()):
                is_attachment[subtree] = True
    return is_attachment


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
        self._flesh = _flesh(body)
        self._outlines = {part: self._outline(part) for part in PARTS}

    def _skin_of(self, bones: list[int], least_weight: float) -> Array:
        """(N, 3) a sample of it, at rest."""
        weights = (self._flesh.weights * np.isin(self._flesh.bones, bones)).sum(axis=1)
        points = self._flesh.points[weights >= least_weight]
        return points[spread(len(points), _MOST_POINTS)]

    def _outline(self, part: str) -> SkinPoints:
        """For each of its bones, the points that are furthest in many directions."""
        main_bones = self._flesh.bones[:, 0]
        rows = np.flatnonzero(self.body.humanoid.region(*_ROLES[part])[main_bones])
        outermost = [rows[:0]]
        for bone in np.unique(main_bones[rows]):
            own = rows[main_bones[rows] == bone]
            outermost.append(own[(self._flesh.points[own] @ _OUTLINE_DIRECTIONS.T).argmax(axis=0)])
        return self._flesh.take(np.unique(np.concatenate(outermost)))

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
        used, columns = np.unique(outline.bones, return_inverse=True)
        levers = outline.levers(columns.reshape(outline.bones.shape), len(used), np.float32)
        height_rows = skinning[:, used, 2].reshape(len(skinning), -1).astype(np.float32)
        return np.asarray((levers @ height_rows.T).min(axis=0), float)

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
