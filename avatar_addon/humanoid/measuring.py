"""Measure a body's lengths and girths, in the avatar's own units."""

import numpy as np

from ..geometry.arrays import Array, length
from ..model.avatar import Avatar
from ..model.mesh import Mesh
from .recognition.recognise import Humanoid
from .roles import ARM, LEG, PARENTS, SIDES, TRUNK, is_finger

TORSO = TRUNK[:4]
HEAD = ("head", "jaw", "leftEye", "rightEye")
HANDS = tuple(role for role in PARENTS if is_finger(role) or role.endswith("Hand"))
FEET = tuple(side + part for side in SIDES for part in ("Foot", "Toes"))
GIRTHS = {"HipGirth": 0.02, "WaistGirth": 0.35, "ChestGirth": 0.75}  # from the hip joints to the shoulders
_CALIPERS = np.array([np.cos(np.arange(32) * np.pi / 32), np.sin(np.arange(32) * np.pi / 32)])


def share_in(mesh: Mesh, bones: Array) -> Array:
    """(V,) how much of each vertex's weight is on the bones of a (B,) mask."""
    return mesh.skin.share_on(np.flatnonzero(bones))


def body_points(humanoid: Humanoid, *roles: str) -> Array:
    """(N, 3) the skin of some roles, in the body's axes."""
    bones = humanoid.region(*roles)
    parts = [mesh.shaped()[share_in(mesh, bones) > 0.5] for mesh in humanoid.avatar.meshes]
    return np.concatenate([np.zeros((0, 3)), *parts]) @ humanoid.axes


def extent(humanoid: Humanoid) -> tuple[float, float]:
    """The soles and the crown, along the body's up axis. What the hands hold does not count."""
    heights = body_points(humanoid, *(role for role in PARENTS if role not in HANDS))[:, 2]
    if not len(heights):
        tails = (
            humanoid.stance @ np.column_stack([humanoid.avatar.skeleton.tails, np.ones(len(humanoid.heads))])[..., None]
        )
        heights = np.vstack([humanoid.heads, tails[:, :3, 0]]) @ humanoid.axes[:, 2]
    return float(heights.min()), float(heights.max())


def height_of(avatar: Avatar, humanoid: Humanoid | None) -> float:
    low, high = extent(humanoid) if humanoid else avatar.bounds[:, 2]
    return float(high - low)


def proportions(humanoid: Humanoid) -> dict[str, float]:
    """From joint to joint."""
    up, shoulders = humanoid.axes[:, 2], humanoid.between("UpperArm")
    found = {
        "ArmLength": humanoid.limb_length(ARM),
        "LegLength": humanoid.limb_length(LEG),
        "TorsoLength": (shoulders - humanoid.between("UpperLeg")) @ up,
        "NeckLength": (humanoid.at("head") - shoulders) @ up,
        "HeadHeight": extent(humanoid)[1] - humanoid.at("head") @ up,
        "Shoulders": length(humanoid.at("leftUpperArm") - humanoid.at("rightUpperArm")),
        "HipWidth": length(humanoid.at("leftUpperLeg") - humanoid.at("rightUpperLeg")),
    }
    return {name: float(value) for name, value in found.items() if value > 0}


def girths(humanoid: Humanoid) -> dict[str, float]:
    """As a tape would give them: a convex outline is pi times its mean width."""
    low, high = (humanoid.between(part) @ humanoid.axes[:, 2] for part in ("UpperLeg", "UpperArm"))
    bones = humanoid.region(*TORSO, *(side + part for side in SIDES for part in ("UpperLeg", "Shoulder")))
    ends = [np.zeros((0, 2, 3))]
    for mesh in humanoid.avatar.meshes:
        edges = mesh.polygons.edges
        ends.append((mesh.shaped() @ humanoid.axes)[edges[(share_in(mesh, bones) > 0.5)[edges].all(axis=1)]])
    starts, stops = np.concatenate(ends).swapaxes(0, 1)
    found = {}
    for name, share in GIRTHS.items():
        a, b = (points[:, 2] - low - share * (high - low) for points in (starts, stops))
        cut = (a > 0) != (b > 0)
        if cut.sum() > 3:
            outline = starts[cut, :2] + (stops - starts)[cut, :2] * (a[cut] / (a - b)[cut])[:, None]
            found[name] = float(np.pi * np.ptp(outline @ _CALIPERS, axis=0).mean())
    return found
