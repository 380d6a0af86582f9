"""The volume of a person who stands with z up and x to the side, and the measures that can be taken of it."""

import numpy as np

from ...core.errors import AvaportError
from ...geometry.arrays import Array, components
from .standing import middle_of
from .volume import Volume, dilated

# In heights of the figure.
_MIDLINE_HALF_WIDTH = 0.05
_LEAST_CROWN_LEVEL = 0.75
_TRUNK_HALF_WIDTH = 0.1
_SOLES_LEVEL = 0.04  # below it, feet may be joined by a base
_ANKLES_LEVEL = 0.1
_THIGHS_LEVEL = 0.42
_FEET_LEVEL = 0.12
_LEAST_FEET_WIDTH = 0.06
_LEG_PLANE_HALF_DEPTH = 0.03

_LEAST_LEG_SHARE = 0.3  # of the voxels of the largest piece at that level
_MOST_LEGS = 3  # one may be a tail or a staff
_MIDDLE_COLUMN = 1.51  # just over a half, since the middle often lies between two cells
_SLICE_CELLS = 1.1
_NECK_LEVELS = (0.4, 0.92)  # the range that is searched, as shares of the crown's level
_NECK_WINDOWS = 7  # the shoulders are looked for within this part of the height below the neck
_LEAST_SYMMETRIC_VOLUME = 0.8
_LEAST_SYMMETRIC_WIDTH = 0.85


class NoBodyError(AvaportError):
    """The solid has not the body that was looked for. The message is a clause."""


class Figure:
    """Lengths are in the mesh's units. A level is a height above the floor.

    It raises `NoBodyError` for a solid that is plainly no person.
    """

    def __init__(self, whole: Volume) -> None:
        self.middle = middle_of(whole.points)
        """The x between left and right."""
        self.volume = _without_props(whole, self.middle)
        self.points = self.volume.points
        self.step = whole.step
        self.floor = float(self.points[:, 2].min())
        self.height = float(np.ptp(self.points[:, 2]))
        self.aside = self.points[:, 0] - self.middle
        """(N,) positive on the left."""
        self.level = self.points[:, 2] - self.floor
        self.is_arm = np.zeros(len(self.points), bool)
        """(N,) set once the arms are found, so that slices leave them out."""
        self.on_midline = np.abs(self.aside) < _MIDLINE_HALF_WIDTH * self.height
        self.crown = self.level[self.on_midline].max(initial=-np.inf)
        """The level of the head's top. Raised hands may be higher."""
        if self.crown < _LEAST_CROWN_LEVEL * self.height:
            raise NoBodyError("it has no head between its sides")

    def centre(self, level: float, chosen: Array | bool = True, *, depth_power: float = 2) -> Array:
        """(3,) of the nearest slice through the voxels of an (N,) mask, without the arms. Deep voxels count most."""
        gaps = np.where(chosen & ~self.is_arm, np.abs(self.level - level), np.inf)
        if not np.isfinite(gaps).any():
            raise NoBodyError("it has no two legs")
        in_slice = gaps <= gaps.min() + _SLICE_CELLS * self.step
        x, y, _ = np.average(self.points[in_slice], axis=0, weights=self.volume.depths[in_slice] ** depth_power)
        return np.array([x, y, self.floor + level])

    def half_width(self, level: float) -> float:
        """Of what hangs together with the middle, in a slice."""
        centre = self.centre(level, np.abs(self.aside) < _TRUNK_HALF_WIDTH * self.height)
        _, y, z = ((centre - self.volume.origin) / self.step).round().astype(int)
        x = round((self.middle - self.volume.origin[0]) / self.step)
        voxels = self.volume.numbers[:, max(0, y - 1) : y + 2, min(z, self.volume.cells.shape[2] - 1)]
        is_filled = np.append(~self.is_arm, False)[voxels].any(axis=1)
        leftwards = is_filled[x:].argmin()
        rightwards = is_filled[x::-1].argmin()
        return float(leftwards + rightwards - 1) * self.step / 2

    def neck_level(self) -> float:
        """Where the outline is narrowest for what lies above and below. Higher is preferred, since a waist is too."""
        layers = (self.level / self.step).round().astype(np.int64)
        widths = np.zeros(layers.max() + 1)
        np.maximum.at(widths, layers, np.abs(self.aside) + self.step)
        lowest, highest = (int(share * self.crown / self.step) for share in _NECK_LEVELS)
        candidates = np.arange(lowest, highest)
        window = max(2, len(widths) // _NECK_WINDOWS)
        above = np.array([widths[layer:].max() for layer in candidates])
        below = np.array([widths[layer - window : layer + 1].max() for layer in candidates])
        narrowness = np.sqrt(above * below) / widths[candidates].clip(self.step)
        scores = narrowness + candidates / len(widths)
        return float(candidates[scores.argmax()] * self.step)

    def crotch_level(self) -> float:
        """How high one can see between the legs, in the best of the three columns of cells at the middle."""
        ankles_y = self.centre(_ANKLES_LEVEL * self.height)[1]
        self._require_feet()
        thighs_y = self.centre(_THIGHS_LEVEL * self.height)[1]
        plane = np.interp(self.level / self.height, (_ANKLES_LEVEL, _THIGHS_LEVEL), (ankles_y, thighs_y))  # it may lean
        in_leg_plane = np.abs(self.points[:, 1] - plane) < _LEG_PLANE_HALF_DEPTH * self.height
        levels = self.level[in_leg_plane]
        columns = np.floor(self.aside[in_leg_plane] / self.step + _MIDDLE_COLUMN).astype(np.int64)
        blocks_view = (columns >= 0) & (columns < 3) & (levels > _FEET_LEVEL * self.height)
        lowest = np.full(3, self.height)
        np.minimum.at(lowest, columns[blocks_view], levels[blocks_view])
        return float(lowest.max())

    def _require_feet(self) -> None:
        in_feet = self.level < _FEET_LEVEL * self.height
        ankles = np.flatnonzero((self.level >= _SOLES_LEVEL * self.height) & in_feet)
        edges = self.volume.edges[np.isin(self.volume.edges, ankles).all(axis=1)]
        sizes = np.bincount(components(len(self.points), *edges.T)[ankles])
        legs = (sizes > _LEAST_LEG_SHARE * sizes.max(initial=0)).sum()
        if legs > _MOST_LEGS:
            raise NoBodyError("it stands on more than two legs")
        if np.ptp(self.aside[in_feet]) < _LEAST_FEET_WIDTH * self.height:
            raise NoBodyError("it has no feet")


def _without_props(volume: Volume, middle: float) -> Volume:
    """Without what only one side has, give or take two cells, unless the pose itself is lopsided."""
    columns = np.arange(len(volume.cells))
    opposite = (2 * (middle - volume.origin[0]) / volume.step - columns).round().astype(np.int64)
    mirrored = volume.cells[opposite.clip(0, len(columns) - 1)]
    symmetric = volume.cells & dilated(dilated(mirrored))
    if symmetric.sum() <= _LEAST_SYMMETRIC_VOLUME * volume.cells.sum():
        return volume
    kept_columns = np.flatnonzero(symmetric.any(axis=(1, 2)))
    if np.ptp(kept_columns) <= _LEAST_SYMMETRIC_WIDTH * np.ptp(volume.places[:, 0]):
        return volume
    return Volume(symmetric, volume.origin, volume.step)
