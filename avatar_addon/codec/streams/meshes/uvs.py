"""Texture coordinates, one per wedge.

The stencil gets one more term: the place that the wedge would have if its face were unfolded from 3D into the
chart. A mirrored wedge may instead follow its twin, in whichever way served its neighbours best.
"""

import numpy as np

from ....core.errors import DamagedFileError
from ....geometry.arrays import Array, dot
from ..entropy import Coder, Integers
from .connectivity import earlier_neighbours
from .fixed_point import ONE, direction, divide, root
from .seams import Wedges
from .stencils import (
    ACROSS_EDGE,
    ALONE,
    BEHIND_BASE,
    FAR,
    IN_QUAD,
    NEIGHBOUR,
    PLACES,
    SIDE,
    WEIGHT_ONE,
    Stencils,
    code_weights,
    find_stencils,
)

UV_LIMIT = 1 << 28
_LONG_EDGE = 12
_NEVER = 1 << 20


def code_uvs(coder: Coder, wedges: Wedges, points: Array, one: int, source: Array | None = None) -> Array:
    """(W, 2) integers, `one` to the unit square's side. `points` (W, 3) are the wedges' positions."""
    count = len(wedges.firsts)
    stencils = find_stencils(wedges.polygons, count)
    unfolding, long = _unfolding(stencils, points)
    samples = None
    if source is not None:
        rows = np.flatnonzero(wedges.twins < 0)
        differences = stencils.differences(source, rows)
        unfolded = np.einsum("np,npd->nd", unfolding[rows] / ONE, differences)[:, None]
        samples = rows, np.concatenate([differences, unfolded], axis=1), source[rows] - source[stencils.bases[rows]]
    weights = code_weights(coder, stencils.kinds | long << 16, samples, extra=1)
    terms = stencils.terms(weights[:, :PLACES] * (ONE // WEIGHT_ONE) + (weights[:, PLACES:] * unfolding >> 6), ONE)
    uvs = [[0, 0]] * count if source is None else source.tolist()
    twins, classes, bases = wedges.twins.tolist(), stencils.classes.tolist(), stencils.bases.tolist()
    missed, scores = [64] * count, [(0, 0, 0, 0)] * count
    last_scores, model, integer = (0, 0, 0, 0), Integers(), coder.integer
    for wedge, ring in enumerate(earlier_neighbours(wedges.polygons, count)):
        u = v = ONE // 2
        for other, weight in terms[wedge]:
            u, v = u + weight * uvs[other][0], v + weight * uvs[other][1]
        u, v, context = u >> 12, v >> 12, classes[wedge]
        expected = sum([missed[other] for other in ring]) // len(ring) if ring else missed[bases[wedge]]
        guesses = None
        if twins[wedge] >= 0:
            guides = [other for other in ring if twins[other] >= 0]
            guesses = [(u, v), *_from_twin(uvs, twins, wedge, guides, one)]
            last_scores = scores[guides[-1]] if guides else last_scores
            best = min((1, 2, 3, 0), key=last_scores.__getitem__)
            (u, v), context = guesses[best], 5 + min(len(guides), 2) if best else context
            if best:
                expected = last_scores[best] >> 1
        if context == ALONE:
            expected = 2 * one
        elif context == NEIGHBOUR:
            expected = 4 * expected
        du = integer(model, context, expected, uvs[wedge][0] - u)
        dv = integer(model, 8 + context, (2 * expected + 16 * abs(du)) // 3, uvs[wedge][1] - v)
        u, v = u + du, v + dv
        if abs(u) + abs(v) >= UV_LIMIT:
            raise DamagedFileError("a texture coordinate lies too far away")
        uvs[wedge], size = [u, v], 8 * (abs(du) + abs(dv))
        if context == ALONE or context == 5:
            missed[wedge] = missed[bases[wedge]]
        else:
            missed[wedge] = size >> 2 if context == NEIGHBOUR else (expected + size) >> 1
        if guesses:
            a, b, c, d = (
                (old >> 1) + min(_NEVER, 8 * (abs(u - x) + abs(v - y))) if context != 5 else old
                for old, (x, y) in zip(last_scores, guesses, strict=True)
            )
            last_scores = scores[wedge] = (a, b, c, d)
    return np.array(uvs, np.int64).reshape(-1, 2)


def _from_twin(
    uvs: list[list[int]], twins: list[int], wedge: int, guides: list[int], one: int
) -> list[tuple[int, int]]:
    """The twin's chart moved, flipped left to right, or reflected about any line."""
    tu, tv = uvs[twins[wedge]]
    if not guides:
        return [(tu, tv), (one - tu, tv), (tu, tv)]
    (au, av), (su, sv) = uvs[guides[-1]], uvs[twins[guides[-1]]]
    du, dv = tu - su, tv - sv
    turned = (au + du, av - dv)
    if len(guides) > 1:
        (bu, bv), (ru, rv) = uvs[guides[0]], uvs[twins[guides[0]]]
        bu, bv, ru, rv = bu - au, bv - av, ru - su, rv - sv
        square = ru * ru + rv * rv
        if square and abs(bu) + abs(bv) + abs(ru) + abs(rv) + abs(du) + abs(dv) < 1 << 16:
            cos, sin = bu * ru - bv * rv, bu * rv + bv * ru
            turned = (
                au + (2 * (cos * du + sin * dv) + square) // (2 * square),
                av + (2 * (sin * du - cos * dv) + square) // (2 * square),
            )
    return [(au + du, av + dv), (au - du, av + dv), turned]


def _unfolding(stencils: Stencils, points: Array) -> tuple[Array, Array]:
    """(W, PLACES) weights in units of `ONE`, and whether the hinge is long enough for them to be accurate."""
    rows = np.arange(len(points))
    hinge = np.where(stencils.classes == ACROSS_EDGE, FAR, SIDE)
    beyond = np.where(stencils.classes == IN_QUAD, FAR, BEHIND_BASE)
    base = points[stencils.bases]
    edge, corner_side, known = (
        points[others] - base for others in (stencils.places[rows, hinge], rows, stencils.places[rows, beyond])
    )
    along = direction(edge)
    span = np.maximum(dot(edge, along), 1)

    def height(vectors: Array) -> Array:
        sideways = np.clip(np.cross(vectors, along) >> 8, -(1 << 24), 1 << 24)
        return root(dot(sideways, sideways))

    ratio = np.minimum(divide(height(corner_side) * ONE, np.maximum(height(known), 1)), 8 * ONE)
    weights = np.zeros((len(points), PLACES), np.int64)
    weights[rows, hinge] = np.clip(
        divide(dot(corner_side, along) * ONE + dot(known, along) * ratio, span), -8 * ONE, 8 * ONE
    )
    weights[rows, beyond] = -ratio
    usable = stencils.classes < NEIGHBOUR
    return weights * usable[:, None], (usable & (span >= _LONG_EDGE * ONE)).astype(np.int64)
