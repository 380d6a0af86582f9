"""Where the jacket ends, on a suit that is one surface of one colour."""

import numpy as np

from ....geometry.arrays import Array
from ....humanoid.recognition.recognise import Humanoid
from .cells import Cells

# Shares of the way from the hip joints to the shoulders.
_WAIST = 0.12
_HEM_LEVELS = (-0.65, 0.3)
_HEM_WAVE = 0.08
"""How far a hem may be from its mean level."""
_LEAST_OVERHANG = 0.05
"""The side of a square. A hem's underside has at least that area."""

_DOWNWARDS = 0.5
"""The least cosine between the normal of an underside and straight down."""
_LEVELS_TRIED = 30
_SECTORS = 16
_LEAST_SECTORS = 5


def waist_level(humanoid: Humanoid) -> float:
    hips, shoulders = (humanoid.between(part) @ humanoid.axes[:, 2] for part in ("UpperLeg", "UpperArm"))
    return float(hips + _WAIST * (shoulders - hips))


def hem_levels(humanoid: Humanoid, cells: Cells, suit: Array) -> Array:
    """(P,) for each node, the z of the hem on its side: of an overhang that runs round the hips, or else of the waist.

    `suit` is an (N,) mask, without the sleeves.
    """
    hips = humanoid.between("UpperLeg") @ humanoid.axes
    torso = humanoid.between("UpperArm") @ humanoid.axes[:, 2] - hips[2]
    crotch_width = abs((humanoid.at("leftUpperLeg") @ humanoid.axes)[0] - hips[0]) / 2
    is_underside = suit & (-cells.normals[:, 2] > _DOWNWARDS) & (np.abs(cells.centres[:, 0] - hips[0]) > crotch_width)
    centres = cells.centres[is_underside]
    levels = hips[2] + torso * np.linspace(*_HEM_LEVELS, _LEVELS_TRIED)
    areas = (np.abs(centres[:, 2] - levels[:, None]) < _HEM_WAVE * torso) * cells.areas[is_underside]
    areas = areas[areas.sum(axis=1).argmax()]

    def turns(points: Array) -> Array:
        return np.arctan2(points[:, 1] - hips[1], points[:, 0] - hips[0]) / (2 * np.pi) % 1

    sectors = (turns(centres) * _SECTORS).astype(np.int64)
    sums = np.bincount(sectors, areas)
    found = np.flatnonzero(sums)
    if len(found) < _LEAST_SECTORS or areas.sum() < (_LEAST_OVERHANG * torso) ** 2:
        return np.full(len(cells.points), waist_level(humanoid))
    hem = np.bincount(sectors, areas * centres[:, 2])[found] / sums[found]
    return np.interp(turns(cells.points), (found + 0.5) / _SECTORS, hem, period=1)
