"""How much room a humanoid's parts take: convex hulls for the trunk, head and thighs, radii for the limbs, and the
outermost points of each part. They are fitted to the skin. A bare skeleton gets those of a usual body.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length, spread, unit
from ..model.components.springs import Springs
from ..model.skeleton import is_socket
from .body import Body
from .role_axes import aim_of
from .roles import ARM, PARENTS, SIDES, is_finger

_WAYS = np.array([way for way in np.ndindex(3, 3, 3) if way != (1, 1, 1)]) - 1.0
_OUTWARDS = unit(np.array([way for way in np.ndindex(5, 5, 5) if 0 in way or 4 in way]) - 2.0)
_ROLES = {
    "waist": ("hips", "spine"),
    "chest": ("chest", "upperChest", "neck", "leftShoulder", "rightShoulder"),
    "head": ("head", "jaw", "leftEye", "rightEye"),
    **{side + "Knee": (side + "UpperLeg", side + "LowerLeg") for side in SIDES},
    **{side + "Elbow": (side + "UpperArm", side + "LowerArm") for side in SIDES},
    **{
        side + "Hand": tuple(r for r in PARENTS if r.startswith(side) and (is_finger(r) or "Hand" in r))
        for side in SIDES
    },
}
PARTS = tuple(_ROLES)
"""What can touch the ground, beside the feet."""
_BARE_RADII = {"waist": 0.12, "chest": 0.12, "head": 0.12, "Knee": 0.06, "Elbow": 0.05, "Hand": 0.03}
_BARE_HALVES = {
    "waist": (0.19, 0.13, 0.18),
    "chest": (0.18, 0.13, 0.2),
    "head": (0.09, 0.11, 0.13),
    "Thigh": (0.08, 0.08, 0.25),
}
_BARE_LIMB = 0.045
"""All in leg lengths."""
_MOST_POINTS, _STRAY_PERCENT = 6000, 1


@dataclass(frozen=True)
class Hull:
    """At rest. One bone carries it."""

    bone: int
    centre: Array
    axes: Array
    """(3, 3) whose columns reach from the centre to the sides of its box."""
    normals: Array
    offsets: Array

    def local(self, skinning: Array, points: Array) -> Array:
        """(F, ..., 3) posed points where they are at rest, under (F, B, 4, 4) matrices."""
        inverse = rotations.invert(skinning[:, self.bone])
        moved = points.reshape(len(points), -1, 3) @ inverse[:, :3, :3].swapaxes(1, 2) + inverse[:, None, :3, 3]
        return np.reshape(moved, points.shape)

    def distance(self, local: Array) -> Array:
        """About how far points are outside it; negative inside."""
        flat = local.reshape(-1, 3).astype(np.float32)
        return np.reshape(
            (self.normals.astype(np.float32) @ flat.T - self.offsets[:, None].astype(np.float32)).max(axis=0),
            local.shape[:-1],
        )


def _flesh(body: Body) -> list[Array]:
    """For each mesh, the vertices that are the body's own: not what swings, is held in a hand, or hangs like a cape."""
    avatar, skeleton, humanoid = body.avatar, body.skeleton, body.humanoid
    apart = np.isin(
        skeleton.names, [joint.bone for chain in avatar.component(Springs).chains for joint in chain.joints]
    )
    for bone, name in enumerate(skeleton.names):
        if is_socket(name) and not set(bones := skeleton.subtree(bone)) & set(body.roles.values()):
            apart[bones] = True
    trunk, knees = humanoid.region(*_ROLES["waist"], *_ROLES["chest"]), humanoid.between("LowerLeg")
    owners, strays = [mesh.skin.bones[:, 0] for mesh in avatar.meshes], []
    for mesh, owner in zip(avatar.meshes, owners, strict=True):
        points = rotations.transform(humanoid.stance[owner], mesh.shaped())
        stray = trunk[owner] & ((points - knees) @ humanoid.axes[:, 2] < 0)
        for hand in (side + "Hand" for side in SIDES):
            far = length(points - humanoid.at(hand)) > 0.8 * humanoid.limb_length(ARM)
            stray |= humanoid.region(*_ROLES[hand])[owner] & far
        strays.append(stray)
    clad = np.concatenate([[-1], *(owner for owner, stray in zip(owners, strays, strict=True) if not stray.any())])
    for owner, stray in zip(owners, strays, strict=True):
        stray |= stray.any() and np.ptp(owner) == 0 and owner[0] in clad  # a rigid thing of its own goes whole
    return [
        (mesh.skin.weights[:, 0] > 0) & ~apart[owner] & ~stray
        for mesh, owner, stray in zip(avatar.meshes, owners, strays, strict=True)
    ]


class Volumes:
    def __init__(self, body: Body) -> None:
        self.body, meshes = body, body.avatar.meshes
        width = max((mesh.skin.bones.shape[1] for mesh in meshes), default=1)
        rows = [(np.zeros((0, 3)), np.zeros((0, width), np.int64), np.zeros((0, width)))]
        for mesh, firm in zip(meshes, _flesh(body), strict=True):
            padding = (0, 0), (0, width - mesh.skin.bones.shape[1])
            rows.append(
                (mesh.shaped()[firm], np.pad(mesh.skin.bones[firm], padding), np.pad(mesh.skin.weights[firm], padding))
            )
        self._points, self._bones, self._weights = map(np.concatenate, zip(*rows, strict=True))
        self._outlines = {part: self._outline(part) for part in PARTS}

    def _skin_of(self, bones: list[int], least: float = 0.5) -> Array:
        points = self._points[(self._weights * np.isin(self._bones, bones)).sum(axis=1) >= least]
        return points[spread(len(points), _MOST_POINTS)]

    def _outline(self, part: str) -> Array:
        """Rows of the skin: for each of its bones, those furthest in many directions."""
        rows = np.flatnonzero(self.body.humanoid.region(*_ROLES[part])[self._bones[:, 0]])
        groups = (rows[self._bones[rows, 0] == bone] for bone in np.unique(self._bones[rows, 0]))
        return np.unique(
            np.concatenate([rows[:0], *(each[(self._points[each] @ _OUTWARDS.T).argmax(axis=0)] for each in groups)])
        )

    def anchor(self, part: str) -> tuple[int, Array]:
        """The bone and the point at rest that stand for a part."""
        if part in self.hulls:
            return self.hulls[part].bone, self.hulls[part].centre
        bone = self.body.roles[part if "Hand" in part else _ROLES[part][1]]
        return bone, self._palms[part] if "Hand" in part else self.body.skeleton.heads[bone]

    def at(self, skinning: Array, part: str) -> Array:
        """(F, 3)"""
        bone, point = self.anchor(part)
        return rotations.transform(skinning[:, bone], point)

    def lowest(self, skinning: Array, part: str) -> Array:
        """(F,) for matrices into a space whose Z is up, in leg lengths."""
        if not len(rows := self._outlines[part]):
            radius = next(radius for name, radius in _BARE_RADII.items() if part.endswith(name))
            return self.at(skinning, part)[:, 2] - radius * (not self.body.skinned)
        used, columns = np.unique(self._bones[rows], return_inverse=True)
        levers, points = (
            np.zeros((len(rows), len(used), 4), np.float32),
            np.column_stack([self._points[rows], np.ones(len(rows))]),
        )
        np.add.at(
            levers,
            (np.arange(len(rows))[:, None], columns.reshape(len(rows), -1)),
            self._weights[rows, :, None] * points[:, None],
        )
        heights = skinning[:, used, 2].reshape(len(skinning), -1).astype(np.float32)
        return np.asarray((levers.reshape(len(rows), -1) @ heights.T).min(axis=0), float)

    @cached_property
    def _palms(self) -> dict[str, Array]:
        body, heads = self.body, self.body.skeleton.heads
        spans = {
            side: length(heads[body.roles[side + "Hand"]] - heads[body.roles[side + "LowerArm"]]) for side in SIDES
        }
        return {
            side + "Hand": heads[body.roles[side + "Hand"]]
            + 0.3 * spans[side] * body.frames[side + "Hand"] @ aim_of(side)
            for side in SIDES
        }

    @cached_property
    def radii(self) -> dict[str, float]:
        """Of forearms, shins and feet by role, in leg lengths. A foot's is half its width."""
        body, radii = self.body, {}
        for role in (side + part for side in SIDES for part in ("LowerArm", "LowerLeg", "Foot")):
            points = (self._skin_of([body.roles[role]]) - body.skeleton.heads[body.roles[role]]) @ body.frames[role]
            across = np.abs(points[:, 0]) if "Foot" in role else length(np.cross(points, aim_of(role)))
            radii[role] = (
                float(np.percentile(across, 85 if "Foot" in role else 50)) / body.leg if len(points) else _BARE_LIMB
            )
        return radii

    @cached_property
    def hulls(self) -> dict[str, Hull]:
        """Hair, tails and skirts that have bones of their own are no part of them."""
        body, (spine, ends) = self.body, self.body.spine
        lower = [bone for bone, end in zip(spine, ends, strict=True) if end < 0.6 or bone == spine[0]]
        upper = [bone for bone in spine if bone not in lower] or lower
        at = {role: body.skeleton.heads[bone] for role, bone in body.roles.items()}
        trunk = (at["leftUpperArm"] + at["rightUpperArm"]) / 2 - body.between_hips
        head = body.roles["head"]
        hulls = {
            "waist": self._hull(
                "waist", lower[len(lower) // 2], [*lower, body.pelvis], body.between_hips + 0.25 * trunk
            ),
            "chest": self._hull("chest", upper[(len(upper) - 1) // 2], upper, body.between_hips + 0.75 * trunk),
            "head": self._hull("head", head, [head], at["head"] + 0.08 * body.leg * body.upright[head, :, 2]),
        }
        for side in SIDES:
            thigh, middle = body.roles[side + "UpperLeg"], (at[side + "UpperLeg"] + at[side + "LowerLeg"]) / 2
            hulls[side + "Thigh"] = self._hull("Thigh", thigh, [thigh], middle, body.frames[side + "UpperLeg"])
        return hulls

    def _hull(self, kind: str, bone: int, bones: list[int], usual_centre: Array, axes: Array | None = None) -> Hull:
        axes = self.body.upright[bone] if axes is None else axes
        points = self._skin_of(bones, 0.35) @ axes
        if len(points) < 4:  # on a body that has skin elsewhere, the part is not there
            halves = np.multiply(_BARE_HALVES[kind], self.body.leg * (1e-3 if self.body.skinned else 1))
            points = usual_centre @ axes + unit(_WAYS) * halves
        low, high = np.percentile(points, [_STRAY_PERCENT, 100 - _STRAY_PERCENT], axis=0)
        halves = np.maximum((high - low) / 2, 1e-4 * self.body.leg)
        normals = unit(_WAYS / halves)
        offsets = np.percentile(points @ normals.T, 100 - _STRAY_PERCENT, axis=0)
        return Hull(bone, axes @ (low + high) / 2, axes * halves, normals @ axes.T, offsets)
