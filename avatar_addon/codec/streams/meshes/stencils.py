"""Predict a value at a vertex from earlier vertices around it.

A stencil is a base vertex and up to nine more at fixed places in the nearby faces. Which of those are already
known makes its kind. The prediction is the base plus a weighted sum of differences from it. Weights start as the
parallelogram rule, and the encoder fits better ones for the common kinds.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ....core.errors import require
from ....geometry.arrays import Array, least_by
from ....geometry.polygons import Polygons
from ..entropy import Coder, Flags, Series

WEIGHT_ONE = 64
PLACES = 9
SIDE, FAR, BEHIND_BASE, BEHIND_FAR = range(4)
IN_QUAD, ACROSS_TRIANGLE, ACROSS_EDGE, NEIGHBOUR, ALONE = range(5)
_LEAST_SAMPLES = 40
_MOST_SAMPLES = 4000
_TRIANGLE_BIT, _SECOND_TRIANGLE_BIT = 1 << PLACES, 2 << PLACES

Terms: TypeAlias = list[tuple[tuple[int, int], ...]]
"""For each vertex: (vertex, weight) pairs."""


@dataclass(frozen=True, eq=False)
class Stencils:
    bases: Array
    """(V,) the vertex before for one with no known neighbour, which is -1 for the first."""
    places: Array
    """(V, PLACES) -1 where unknown."""
    classes: Array
    kinds: Array

    def differences(self, values: Array, rows: Array) -> Array:
        """(N, PLACES, D) from the base, zero at unknown places."""
        places = self.places[rows]
        return (values[places] - values[self.bases[rows], None]) * (places >= 0)[..., None]

    def terms(self, weights: Array, one: int = WEIGHT_ONE) -> Terms:
        """From (V, PLACES) weights of differences to weights of values, the base's included."""
        weights = weights * (self.places >= 0)
        places = np.column_stack([self.bases, self.places])
        weights = np.column_stack([(one - weights.sum(axis=1)) * (self.bases >= 0), weights])
        used = weights != 0
        pairs = list(zip(places[used].tolist(), weights[used].tolist(), strict=True))
        ends = np.cumsum(used.sum(axis=1)).tolist()
        return [tuple(pairs[start:end]) for start, end in zip([0, *ends], ends, strict=False)]


def find_stencils(polygons: Polygons, count: int) -> Stencils:
    """Each corner offers two stencils, one each way round its face. A vertex takes the best on offer."""
    total = len(polygons.corners)
    vertex = np.append(polygons.corners, count)  # corner -1 is "none", and its vertex is never known
    ahead, behind, across = (np.append(t, -1) for t in (polygons.following, polygons.preceding, polygons.opposite))
    crossing = np.append(polygons.opposite[polygons.preceding], -1)
    is_triangle = np.tile(polygons.sizes[polygons.faces] == 3, 2)
    offers = []
    for forward in (True, False):
        step, back = (ahead, behind) if forward else (behind, ahead)
        over = across if forward else np.append(ahead[crossing[:-1]], -1)  # the far end of an edge, seen from beyond
        base, side = step[:-1], back[:-1]
        beyond, opposite = over[base], over[back[side]]
        wings = np.where(
            is_triangle[:total],
            [step[step[over[step[beyond]]]], back[over[back[beyond]]]],
            [back[opposite], step[step[opposite]]],
        )
        offers.append(vertex[np.stack([base, side, step[base], step[step[beyond]], back[beyond], *wings], axis=1)])
    owners = np.tile(polygons.corners, 2)
    offer = np.concatenate(offers)
    offer[is_triangle, 1 + FAR] = count
    offer = np.where(offer < owners[:, None], offer, -1)
    base, side, far, behind_base, behind_far = (offer[:, :5] >= 0).T
    is_quad = np.tile(polygons.sizes[polygons.faces] == 4, 2)
    behind_both = behind_base & behind_far
    tests = [~base, is_quad & side & far, is_triangle & side & behind_both, far & behind_both]
    classes = np.select(tests, [ALONE, IN_QUAD, ACROSS_TRIANGLE, ACROSS_EDGE], NEIGHBOUR)
    costs = classes * 8 - (offer[:, 1:] >= 0).sum(axis=1)
    best = least_by(owners, costs, count)
    corner = np.tile(np.arange(total), 2)
    spare = np.flatnonzero((classes <= ACROSS_TRIANGLE) & (corner != corner[best[owners]]))
    second = np.append(spare, -1)[least_by(owners[spare], costs[spare], count)]

    offer, classes = np.vstack([offer, np.full(7, -1)]), np.append(classes, ALONE)
    is_triangle = np.append(is_triangle, False)
    places = np.column_stack([offer[best, 1:], offer[second, :2], offer[second, np.where(is_triangle[second], 3, 2)]])
    classes = classes[best]
    places[classes == ALONE] = -1
    places[classes == NEIGHBOUR, BEHIND_BASE:] = -1
    for pair in (slice(2, 4), slice(4, 6)):  # pairs count only whole, so that kinds stay few
        places[(places[:, pair] < 0).any(axis=1), pair] = -1
    kinds = (places >= 0) @ (1 << np.arange(PLACES)) | is_triangle[best] * _TRIANGLE_BIT
    kinds = np.where(classes == ALONE, 0, kinds | is_triangle[second] * _SECOND_TRIANGLE_BIT) << 3 | classes
    return Stencils(np.where(classes == ALONE, np.arange(count) - 1, offer[best, 0]), places, classes, kinds)


def default_weights(kind: int) -> list[int]:
    weights = [0] * PLACES
    if kind & 7 == IN_QUAD:
        weights[SIDE], weights[FAR] = 64, -64
    elif kind & 7 == ACROSS_TRIANGLE:
        weights[SIDE], weights[BEHIND_BASE], weights[BEHIND_FAR] = 56, -24, -24
    elif kind & 7 == ACROSS_EDGE:
        weights[BEHIND_BASE] = -48
    elif kind >> 3 & 1:
        weights[SIDE] = 32
    return weights


def code_weights(
    coder: Coder, kinds: Array, samples: tuple[Array, Array, Array] | None = None, extra: int = 0
) -> Array:
    """(V, PLACES + extra) weights. The encoder passes samples: their vertices, (N, P, D) terms and (N, D) targets.

    `extra` more terms, which every kind has, start at weight zero.
    """
    present, inverse = np.unique(kinds, return_inverse=True)
    table = np.zeros((len(present), PLACES + extra), np.int64)
    fitted, changes = Flags(), Series(coder, 12, signed=True)
    for row, kind in enumerate(present.tolist()):
        table[row, :PLACES] = default_weights(kind)
        used = [place for place in range(PLACES + extra) if place >= PLACES or kind >> 3 + place & 1]
        if kind & 7 == ALONE:
            continue
        wanted = table[row, used]
        if samples is not None:
            rows = np.flatnonzero(inverse[samples[0]] == row)
            every = 1 + len(rows) // _MOST_SAMPLES
            wanted = fit(samples[1][rows[::every]][:, used], samples[2][rows[::every]], wanted, every)
        if coder.flag(fitted[0], (wanted != table[row, used]).any()):
            table[row, used] += np.array([changes(change) for change in (wanted - table[row, used]).tolist()], np.int64)
    require(np.abs(table).max(initial=0) <= 4 * WEIGHT_ONE, "a prediction weight is too large")
    return table[inverse]


def fit(terms: Array, targets: Array, start: Array, repeats: int = 1) -> Array:
    """Weights that shorten the residuals' code by more than they cost themselves; else `start`."""
    if len(targets) * 4 < _LEAST_SAMPLES or not len(start):
        return start
    terms, targets = terms.astype(np.float64), targets.astype(np.float64)

    def misses(weights: Array) -> Array:
        return targets - np.einsum("npd,p->nd", terms, weights / WEIGHT_ONE)

    weights = start.astype(np.float64)
    rows = terms.swapaxes(1, 2).reshape(-1, len(start))
    for _ in range(4):
        trust = np.repeat(1 / (1 + (misses(weights) ** 2).mean(axis=1)), targets.shape[1])
        system = (rows * trust[:, None]).T @ rows + 8 * np.eye(len(start))
        weights = np.linalg.solve(system, (rows.T @ (trust * targets.ravel())) * WEIGHT_ONE + 8 * start)
    found = np.clip(weights.round(), -4 * WEIGHT_ONE, 4 * WEIGHT_ONE).astype(np.int64)
    before, after = (np.log2(1 + 1.5 * np.abs(misses(option).round())).sum() for option in (start, found))
    return found if (before - after) * repeats > 7 * len(start) else start
