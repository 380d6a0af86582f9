"""Spectacle frames that fit the eyes, the nose and the ears. Lengths are in halves of the distance between the eyes."""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array
from ....humanoid.template.base import Shape, quads_of
from ....model.material import Material
from ....model.mesh import Mesh
from ..sheets import circle, joined, on_bone, tube
from . import chart


@dataclass(frozen=True)
class Frame:
    radii: tuple[float, float]
    """Of a lens."""
    squareness: float
    """The exponent of a superellipse."""
    taper: float
    """How much narrower a lens is at its bottom."""
    thickness: float
    material: Material


FRAMES = {
    "round": Frame((0.8, 0.74), 2, 0, 0.04, Material("Glasses", (0.2, 0.11, 0.04), metallic=0.3, roughness=0.3)),
    "square": Frame((0.88, 0.6), 3.8, 0.08, 0.068, Material("Glasses", (0.015, 0.013, 0.014), roughness=0.3)),
}

_LENS_CENTRE = (1.1, -0.08)  # aside and up, from between the eyes
_LENS_POINTS = 24
_SIDES = 4
_CLEARANCE = 0.13  # before the brow and the bridge of the nose
_BROW_BAND_MM = (-6, 22)
_WRAP = 0.07  # backwards, by the square of the distance from the middle
_BRIDGE_LEVEL = 0.35  # of a lens's radius
_BRIDGE_ARCH = 0.07
_HINGE_LEVEL = 0.45
_TEMPLE_CLEARANCE = 0.03
_TEMPLE_HALF_BAND = 0.3
_END_PIECE = (0.17, 0.14, 0)
_EAR_HOOK = (-0.08, 0.55, -0.5)
_, _Y, _Z = np.eye(3)


def glasses(shape: Shape, frame: Frame) -> Mesh:
    """On the head's bone."""
    scale = shape.joints["leftEye"][0]
    origin = shape.joints["leftEye"] * (0, 1, 1)
    skin = np.unique(quads_of("body"))
    points = (shape.points[skin] - origin) / scale
    levels = chart.places()[skin, 2]
    on_brow = points[(levels > _BROW_BAND_MM[0]) & (levels < _BROW_BAND_MM[1])]
    front = (on_brow[:, 1] - _WRAP * on_brow[:, 0] ** 2).min() - _CLEARANCE

    def on_front(flat: Array) -> Array:
        """(N, 3) for (N, 2) places aside and up."""
        return np.column_stack([flat[:, 0], front + _WRAP * flat[:, 0] ** 2, flat[:, 1]])

    ring = circle(_LENS_POINTS)
    ring = np.sign(ring) * np.abs(ring) ** (2 / frame.squareness)
    ring[:, 0] *= 1 + frame.taper * (ring[:, 1] - 1) / 2
    rim = on_front(_LENS_CENTRE + ring * frame.radii)
    inner = rim[np.abs(ring - (-1, _BRIDGE_LEVEL)).sum(axis=1).argmin()]
    hinge = rim[np.abs(ring - (1, _HINGE_LEVEL)).sum(axis=1).argmin()]
    across = np.linspace(-1, 1, 5)
    bridge = on_front(np.column_stack([inner[0] * across, inner[2] + _BRIDGE_ARCH * (1 - across**2)]))
    temple = _temple(hinge, points, chart.vertices_in("ears")[skin])

    section = scale * frame.thickness * circle(_SIDES)
    parts = [tube(origin + scale * bridge, section, _Y)]
    for mirror in ((1, 1, 1), (-1, 1, 1)):
        closed_rim = np.vstack([rim, rim[:2]])
        parts.append(tube(origin + scale * closed_rim * mirror, section, _Y))
        parts.append(tube(origin + scale * temple * mirror, section, _Z))
    return on_bone(joined(parts), shape.skeleton.names.index("head"))


def _temple(hinge: Array, skin: Array, is_ear: Array) -> Array:
    """(N, 3) from the (3,) hinge, along the head's (V, 3) skin and over the left ear."""
    ear = skin[is_ear & (skin[:, 0] > 0)]
    _, ear_y, ear_z = ear[ear[:, 2].argmax()]
    is_beside = ~is_ear & (np.abs(skin[:, 2] - ear_z) < _TEMPLE_HALF_BAND) & (skin[:, 1] < ear_y)
    aside = skin[is_beside, 0].max() + _TEMPLE_CLEARANCE
    corner = hinge + _END_PIECE
    over_ear = np.array([aside, ear_y, ear_z])
    halfway = (corner + over_ear) / 2
    halfway[0] = aside
    return np.array([hinge, corner, halfway, over_ear, over_ear + _EAR_HOOK])
