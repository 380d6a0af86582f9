"""Measure a body's lengths and girths, in the avatar's own units."""

import numpy as np

from ..geometry.arrays import Array, length
from ..model.avatar import Avatar
from ..model.mesh import Mesh
from .recognition.figure import Figure
from .recognition.recognise import Humanoid
from .roles import ARM, LEG, PARENTS, SIDES, is_finger

TORSO = ("hips", "spine", "chest", "upperChest")
HEAD = ("head", "jaw", "leftEye", "rightEye")
HANDS = tuple(role for role in PARENTS if is_finger(role) or role.endswith("Hand"))
FEET = tuple(side + part for side in SIDES for part in ("Foot", "Toes"))
GIRTHS = {"HipGirth": 0.02, "WaistGirth": 0.35, "ChestGirth": 0.75}  # from the hip joints to the shoulders
MOSTLY = 0.5
"""A vertex with more of its weight on some bones belongs to them."""

_CALIPER_COUNT = 32
_CALIPER_RADIANS = np.arange(_CALIPER_COUNT) * np.pi / _CALIPER_COUNT
_CALIPERS = np.array([np.cos(_CALIPER_RADIANS), np.sin(_CALIPER_RADIANS)])
_LEAST_OUTLINE_POINTS = 4


def share_in(mesh: Mesh, bones: Array) -> Array:
    """(V,) how much of each vertex's weight is on the bones of a (B,) mask."""
    return mesh.skin.share_on(np.flatnonzero(bones))


def belongs_to(mesh: Mesh, bones: Array) -> Array:
    """(V,) which vertices have most of their weight on the bones of a (B,) mask."""
    return share_in(mesh, bones) > MOSTLY


def body_points(figure: Figure, *roles: str) -> Array:
    """(N, 3) the skin of some roles, in the body's axes."""
    bones = figure.region(*roles)
    parts = [mesh.shaped()[belongs_to(mesh, bones)] for mesh in figure.avatar.meshes]
    return np.concatenate([np.zeros((0, 3)), *parts]) @ figure.axes


def extent(humanoid: Humanoid) -> tuple[float, float]:
    """The soles and the crown, along the body's up axis. What the hands hold does not count."""
    heights = body_points(humanoid, *(role for role in PARENTS if role not in HANDS))[:, 2]
    if not len(heights):
        resting_tails = np.column_stack([humanoid.avatar.skeleton.tails, np.ones(len(humanoid.heads))])
        tails = (humanoid.stance @ resting_tails[..., None])[:, :3, 0]
        heights = np.vstack([humanoid.heads, tails]) @ humanoid.axes[:, 2]
    return float(heights.min()), float(heights.max())


def height_of(avatar: Avatar, humanoid: Humanoid | None) -> float:
    low, high = extent(humanoid) if humanoid else avatar.bounds[:, 2]
    return float(high - low)


def proportions(humanoid: Humanoid) -> dict[str, float]:
    """From joint to joint."""
    up = humanoid.axes[:, 2]
    shoulders = humanoid.between("UpperArm")
    _, crown = extent(humanoid)
    found = {
        "ArmLength": humanoid.limb_length(ARM),
        "LegLength": humanoid.limb_length(LEG),
        "TorsoLength": (shoulders - humanoid.between("UpperLeg")) @ up,
        "NeckLength": (humanoid.at("head") - shoulders) @ up,
        "HeadHeight": crown - humanoid.at("head") @ up,
        "Shoulders": length(humanoid.at("leftUpperArm") - humanoid.at("rightUpperArm")),
        "HipWidth": length(humanoid.at("leftUpperLeg") - humanoid.at("rightUpperLeg")),
    }
    return {name: float(value) for name, value in found.items() if value > 0}


def girths(humanoid: Humanoid) -> dict[str, float]:
    """As a tape would give them. By Cauchy's formula, a convex outline is pi times its mean width."""
    hips, shoulders = (humanoid.between(part) @ humanoid.axes[:, 2] for part in ("UpperLeg", "UpperArm"))
    starts, ends = _torso_edges(humanoid).swapaxes(0, 1)
    found = {}
    for name, share in GIRTHS.items():
        start_heights, end_heights = (points[:, 2] - hips - share * (shoulders - hips) for points in (starts, ends))
        crosses = (start_heights > 0) != (end_heights > 0)
        if crosses.sum() >= _LEAST_OUTLINE_POINTS:
            along = start_heights[crosses] / (start_heights - end_heights)[crosses]
            outline = starts[crosses, :2] + (ends - starts)[crosses, :2] * along[:, None]
            widths = np.ptp(outline @ _CALIPERS, axis=0)
            found[name] = float(np.pi * widths.mean())
    return found


def _torso_edges(humanoid: Humanoid) -> Array:
    """(E, 2, 3) in the body's axes, with those of the thighs and the shoulders."""
    bones = humanoid.region(*TORSO, *(side + part for side in SIDES for part in ("UpperLeg", "Shoulder")))
    parts = [np.zeros((0, 2, 3))]
    for mesh in humanoid.avatar.meshes:
        edges = mesh.polygons.edges
        on_torso = belongs_to(mesh, bones)[edges].all(axis=1)
        parts.append((mesh.shaped() @ humanoid.axes)[edges[on_torso]])
    return np.concatenate(parts)
