"""The new colour at any spot of a layout.

Inside a region every texel takes that region's shift, whatever its colour. Where two regions meet, a texel shows a mix
of both: it is taken apart into the two, each is shifted, and they are mixed again. Blending between the texel and its
shifted self would leave a rim of the old colour along every hairline and collar.

Colours are (N, 3) sRGB, in which artists and filters mix them.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from ....geometry.arrays import Array, least_by, length
from ....geometry.signals import fade
from ....geometry.surface import Spots
from . import lab
from .head_layout import Feature
from .layout import Layout
from .parameters import Region
from .shifting import Shift

_Recolouring: TypeAlias = Callable[[Array, Array], Array]
"""New colours for some rows, from those rows and their colours."""

_BLACK_OFFSET = 0.1
"""Added before dividing, so that the noise in black is not taken for detail."""
_EDGE_WEIGHT = 0.02
"""Of a cell on a region's edge in the colour of that region, since it may show some of the other."""
_LEAST_EDGE_CONTRAST = 0.06
_EDGE_SLACK = 0.08
"""A texel that is within this share of one side's colour is all that side's."""
_FEATURE_SLACK = (0.15, 0.1)
"""The same at the ground's end and at the feature's."""
_HUE_FADE = (0.1, 0.8)
_SHADE_WEIGHT = 0.25
_MAJORITY = 0.5


class Mixer:
    def __init__(self, layout: Layout, old: dict[Region, Array], new: dict[Region, Array]) -> None:
        """With each region's (3,) CIELAB colour. One that has no new colour keeps its own."""
        self.layout = layout
        self.cells = layout.cells
        self._shifts = {region: Shift(region, old[region], new[region]) for region in new}
        self._feature_shifts = [
            Shift(feature.region, feature.mark.colour, new[feature.region]) if feature.region in new else None
            for feature in layout.features
        ]
        self._own, self._rivals, self._rival_regions = _edge_colours(layout)
        self.is_mixed = (self._rival_regions >= 0).any(axis=1)
        """(N,) whether a cell may show more than one region."""
        self.paints = layout.regions.copy()
        """(N,) what each cell mostly shows: a region; or, counting on after those, a feature."""

        middles = Spots(np.arange(len(self.cells)), np.full((len(self.cells), 3), 1 / 3))
        for number, feature in enumerate(layout.features):
            is_near = (np.maximum(feature.core, feature.zone) > 0)[self.cells.nodes].any(axis=1)
            rows = np.flatnonzero(is_near & (layout.regions == feature.on))
            is_covered = feature.core[self.cells.nodes[rows]].min(axis=1) >= 1
            self.is_mixed[rows[~is_covered]] = True
            shares = self._cover(feature, middles.take(rows), self.cells.srgb[rows])
            self.paints[rows[shares > _MAJORITY]] = len(Region) + number

    def shift_of(self, paint: int) -> Shift | None:
        """None for one of `paints` that stays as it is."""
        return self._shifts.get(Region(paint)) if paint < len(Region) else self._feature_shifts[paint - len(Region)]

    def plainly(self, paint: int, colours: Array) -> Array:
        """The new colours of what shows only one of `paints`."""
        shift = self.shift_of(paint)
        return shift(colours) if shift else colours

    def at(self, spots: Spots, colours: Array) -> Array:
        """The new colours at spots on the cells."""
        cells = spots.triangles
        own = self._own[cells]
        shares = np.zeros(len(cells))
        rivals = own.copy()
        rival_regions = np.full(len(cells), Region.OTHER)
        least_misses = np.full(len(cells), np.inf)
        for column in range(self._rivals.shape[1]):
            rows = np.flatnonzero(self._rival_regions[cells, column] >= 0)
            rival = self._rivals[cells[rows], column]
            share = lab.share_towards(colours[rows], own[rows], rival)
            misses = length(colours[rows] - own[rows] - share[:, None] * (rival - own[rows]))
            is_best = misses < least_misses[rows]
            rows = rows[is_best]
            least_misses[rows] = misses[is_best]
            shares[rows] = _eased(share[is_best], _EDGE_SLACK, _EDGE_SLACK)
            rivals[rows] = rival[is_best]
            rival_regions[rows] = self._rival_regions[cells[rows], column]
        as_own = partial(self._in_regions, spots, self.layout.regions[cells])
        as_rival = partial(self._in_regions, spots, rival_regions)
        return _remixed(colours, shares, (own, as_own), (rivals, as_rival))

    def _in_regions(self, spots: Spots, regions: Array, rows: Array, colours: Array) -> Array:
        """For some rows of the spots, as if each showed only its region, with that region's features."""
        spots = spots.take(rows)
        regions = regions[rows]
        new = colours.copy()
        for region, shift in self._shifts.items():
            new[regions == region] = shift(colours[regions == region])
        fullest = np.zeros(len(rows))
        for number, feature in enumerate(self.layout.features):
            shares = self._cover(feature, spots, colours) * (regions == feature.on)
            covered = np.flatnonzero(shares > fullest)
            fullest[covered] = shares[covered]
            ground = self._side(feature.on, feature.mark.ground, len(covered))
            mark = self._side(len(Region) + number, feature.mark.colour, len(covered))
            new[covered] = _remixed(colours[covered], shares[covered], ground, mark)
        return new

    def _side(self, paint: int, colour: Array, count: int) -> tuple[Array, _Recolouring]:
        return np.broadcast_to(lab.as_srgb(colour), (count, 3)), lambda _rows, colours: self.plainly(paint, colours)

    def _cover(self, feature: Feature, spots: Spots, colours: Array) -> Array:
        """(N,) how much of each spot the feature covers."""
        core, zone = spots.blend(self.cells.nodes, np.column_stack([feature.core, feature.zone])).T
        rows = np.flatnonzero(zone > 0)
        ends = np.array([feature.mark.ground, feature.mark.colour])
        if feature.is_told_by_hue:
            likeness = fade(lab.share_towards(_hues(lab.from_srgb(colours[rows])), *_hues(ends)), *_HUE_FADE)
        else:
            likeness = _eased(lab.share_towards(colours[rows], *lab.as_srgb(ends)), *_FEATURE_SLACK)
        cover = core.clip(0, 1)
        cover[rows] = np.maximum(cover[rows], zone[rows] * likeness)
        return cover


def _hues(colours: Array) -> Array:
    """(N, 3) from CIELAB, in a space in which light and shade count for little."""
    tints = lab.tints(colours)
    return np.column_stack([_SHADE_WEIGHT * np.log(lab.levels(colours)), tints.real, tints.imag])


def _eased(shares: Array, start_slack: float, end_slack: float) -> Array:
    """Near either end they snap to it, and well inside they stay as they are."""
    shares = shares * fade(shares, 0, 2 * start_slack)
    return 1 - (1 - shares) * fade(1 - shares, 0, 2 * end_slack)


def _remixed(colours: Array, shares: Array, *sides: tuple[Array, _Recolouring]) -> Array:
    """For colours that are mixed from two sides, with (N,) shares of the second. A side has its usual colours.

    What a colour has beyond the mix of the two usual ones is its detail, which both sides get.
    """
    (first, _), (second, _) = sides
    details = (colours + _BLACK_OFFSET) / (first + shares[:, None] * (second - first) + _BLACK_OFFSET)
    new = np.zeros(colours.shape)
    for weights, (usual, recolour) in zip((1 - shares, shares), sides, strict=True):
        rows = np.flatnonzero(weights > 0)
        pure = (usual[rows] + _BLACK_OFFSET) * details[rows] - _BLACK_OFFSET
        new[rows] += weights[rows, None] * recolour(rows, pure)
    return new


def _edge_colours(layout: Layout) -> tuple[Array, Array, Array]:
    """For each of N cells: its own region's colour around it (N, 3), and K other colours that meet that nearby.

    Returns those (N, K, 3), and their regions (N, K), which are -1 where there is none.
    """
    cells = layout.cells
    own = cells.srgb.copy()
    colours = []
    regions = []
    for region in np.unique(layout.regions):
        is_in = (layout.regions == region) & ~cells.is_clear
        weights = is_in * np.where(cells.grown(layout.regions != region), _EDGE_WEIGHT, 1)
        sums = cells.summed_around(
            cells.summed_around(np.column_stack([cells.srgb, np.ones(len(cells))]) * weights[:, None])
        )
        means = sums[:, :3] / np.maximum(sums[:, 3:], _EDGE_WEIGHT)
        own[is_in] = means[is_in]
        is_beside = cells.grown(is_in) & (layout.regions != region)
        # What keeps its colour may have any, and their mean none of them.
        extremes = [_extreme_around(layout, is_in, sign) for sign in (1, -1)] if region == Region.OTHER else []
        for candidate in (means, *extremes):
            colours.append(candidate.astype(np.float32))
            regions.append(np.where(is_beside, region, -1))
    rivals = np.stack(colours, axis=1)
    is_distinct = length(rivals - own[:, None].astype(np.float32)) > _LEAST_EDGE_CONTRAST
    return own, rivals, np.where(is_distinct, np.column_stack(regions), -1)


def _extreme_around(layout: Layout, among: Array, sign: int) -> Array:
    """(N, 3) the darkest colour, or with a sign of -1 the lightest, of the cells of an (N,) mask that touch each."""
    cells = layout.cells
    costs = np.where(among, sign * cells.colours[:, 0], np.inf)
    by_node = least_by(cells.nodes.ravel(), costs.repeat(3), len(cells.points)) // 3
    candidates = by_node[cells.nodes]
    return cells.srgb[candidates[np.arange(len(cells)), costs[candidates].argmin(axis=1)]]
