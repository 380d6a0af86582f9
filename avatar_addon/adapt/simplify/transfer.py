"""Carry UVs, colours, normals and shape keys to the simplified surface, by least squares over paired spots."""

import numpy as np

from ...geometry.arrays import Array, components, dot, length, pair_keys, pairs_of, sum_by, unit
from ...model.mesh import ShapeKey
from .collapsing import Collapsed
from .refitting import Pairs, conjugate_gradients
from .wedges import Wedges, final_survivors
from .welded_mesh import WeldedMesh

_STILL_MM = 0.005
_LEAST_FACING = 0.2
_NORMAL_DAMPING, _PAINT_DAMPING, _KEY_DAMPING = 0.03, 0.001, 0.002


class _Projection:
    """From values at the source's (T, 3) labels to the values at the new labels that interpolate most like them."""

    def __init__(self, pairs: Pairs, old: Array, new: Array, count: int) -> None:
        self.count, rows = count, new[pairs.new.triangles]
        weighted = (pairs.new.shares * pairs.areas[:, None])[:, :, None]
        self.spreading = _sparse(rows, old[pairs.old.triangles], weighted * pairs.old.shares[:, None])
        masses = sum_by(pairs.new.triangles, weighted * pairs.new.shares[:, None], len(new))
        self.masses = _sparse(new, new, masses)
        self.totals = np.bincount(self.masses[0], self.masses[2], count)

    def __call__(self, values: Array, damping: float, guess: Array | None = None) -> Array:
        """Labels that no moving spot reaches stay exactly at zero. Without a guess, it is the local mean."""
        rows, columns, weights = self.spreading
        live = values.any(axis=1)[columns]
        target = sum_by(rows[live], values[columns[live]] * weights[live, None], self.count)
        result = target / np.maximum(self.totals, 1e-30)[:, None] if guess is None else guess.copy()
        active = np.bincount(rows[live], minlength=self.count) > 0
        numbers, (rows, columns, weights) = np.cumsum(active) - 1, self.masses
        live = active[rows] & active[columns]
        rows, columns, weights = numbers[rows[live]], numbers[columns[live]], weights[live, None]
        totals = self.totals[active, None] + 1e-30
        steady = damping * totals

        def blurred(x: Array) -> Array:
            return sum_by(rows, x.take(columns, 0) * weights, len(x))

        left = target[active] - blurred(result[active])
        result[active] += conjugate_gradients(
            lambda x: blurred(x) + steady * x, left, lambda x: x / totals, 8 if guess is None else 24
        )
        return result


def _sparse(rows: Array, columns: Array, blocks: Array) -> tuple[Array, Array, Array]:
    keys, numbers = np.unique(pair_keys(rows[:, :, None], columns[:, None]).ravel(), return_inverse=True)
    return *pairs_of(keys), np.bincount(numbers, blocks.ravel())


def transfer_keys(welded: WeldedMesh, collapsed: Collapsed, pairs: Pairs) -> list[ShapeKey]:
    if not welded.keys:
        return []
    count, keys = len(welded.surface.points), []
    project = _Projection(pairs, welded.surface.triangles, collapsed.surface.triangles, count)
    for key in welded.keys:
        offsets = project(key.dense(count), _KEY_DAMPING)
        reach = length(key.offsets).max(initial=0)  # a fit overshoots at the rim of what moves
        offsets *= np.minimum(1, reach / np.maximum(length(offsets), 1e-12))[:, None]
        keys.append(key.with_dense(offsets * (length(offsets) > _STILL_MM)[:, None]))
    return keys


def transfer_looks(welded: WeldedMesh, collapsed: Collapsed, pairs: Pairs, paint: Wedges, normals: Wedges) -> Array:
    """(3T, C) each corner's normal, then its UVs and colours."""
    facing = collapsed.surface.normals.repeat(3, axis=0)
    shading = unit(_fit(pairs, welded.normal_wedges, welded.joined.normals, normals, _NORMAL_DAMPING))
    shading = np.where(
        (welded.faceted[collapsed.sources].repeat(3) | (length(shading) < 0.5))[:, None], facing, shading
    )
    agreed = dot(welded.joined.normals.reshape(-1, 3, 3), welded.surface.normals[:, None]).min(axis=1) > 0
    lacking = (_LEAST_FACING - dot(shading, facing)).clip(0) * agreed[collapsed.sources].repeat(3)
    shading = unit(shading + lacking[:, None] * facing)  # a normal behind its face would render black
    if not welded.paint.shape[1]:
        return shading
    painted, labels = _fit(pairs, welded.paint_wedges, welded.paint, paint, _PAINT_DAMPING), welded.paint_wedges
    charts = components(len(paint.merged_into), labels[:, :2].ravel(), labels[:, 1:].ravel())
    low, high = np.full((2, len(charts), painted.shape[1]), np.inf)
    np.minimum.at(low, charts[labels.ravel()], welded.paint)  # so as not to stray into another island, or swatch
    np.minimum.at(high, charts[labels.ravel()], -welded.paint)
    corner_charts = charts[paint.corners.ravel()]
    return np.column_stack([shading, painted.clip(low[corner_charts], -high[corner_charts])])


def _fit(pairs: Pairs, labels: Array, corner_values: Array, wedges: Wedges, damping: float) -> Array:
    """Spots count only where they lie on the same side of every seam."""
    merged_into, count = final_survivors(wedges.merged_into), len(wedges.merged_into)
    values = np.zeros((count, corner_values.shape[1]))
    values[labels.ravel()] = corner_values
    guess = sum_by(merged_into, values, count) / np.maximum(np.bincount(merged_into, minlength=count), 1)[:, None]
    related = (merged_into[labels[pairs.old.triangles], None] == wedges.corners[pairs.new.triangles, None]).any(
        axis=(1, 2)
    )
    project = _Projection(pairs.take(np.flatnonzero(related)), labels, wedges.corners, count)
    shift = values.min(axis=0) - 1  # no value is zero then, so every wedge is fitted
    return (project(values - shift, damping, guess - shift) + shift)[wedges.corners.ravel()]
