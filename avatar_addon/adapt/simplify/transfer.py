"""Carry UVs, colours, normals and shape keys to the simplified surface, by least squares over paired spots."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot, length, pair_keys, pairs_of, sum_by, unit
from ...model.mesh import ShapeKey
from ..pieces import connected_pieces, ranges_by_piece
from .collapsing import Collapsed
from .refitting import Pairs
from .wedges import Wedges, final_survivors
from .welded_mesh import WeldedMesh

_LEAST_OFFSET_MM = 0.005
_LEAST_FACING_COSINE = 0.2
"""Between a corner's normal and its face's. One that points behind its face would render black."""
_NORMAL_DAMPING = 0.03
_PAINT_DAMPING = 0.001
_KEY_DAMPING = 0.002
"""More keeps a fit nearer to its first guess, and less lets it follow the source more sharply."""
_ROUNDS_FROM_MEAN = 8
_ROUNDS_FROM_GUESS = 24


@dataclass(frozen=True)
class _Sparse:
    """A matrix, as (S,) entries."""

    rows: Array
    columns: Array
    values: Array

    @staticmethod
    def of_blocks(rows: Array, columns: Array, blocks: Array) -> "_Sparse":
        """The sum of (P, 3, 3) blocks, each in its (P, 3) rows and (P, 3) columns."""
        keys, entries = np.unique(pair_keys(rows[:, :, None], columns[:, None]).ravel(), return_inverse=True)
        rows, columns = pairs_of(keys)
        return _Sparse(rows, columns, np.bincount(entries, blocks.ravel()))

    def take(self, entries: Array) -> "_Sparse":
        return _Sparse(self.rows[entries], self.columns[entries], self.values[entries])

    def square_part(self, is_kept: Array) -> "_Sparse":
        """The rows and columns of a mask, numbered anew."""
        numbers = np.cumsum(is_kept) - 1
        part = self.take(is_kept[self.rows] & is_kept[self.columns])
        return _Sparse(numbers[part.rows], numbers[part.columns], part.values)

    def times(self, matrix: Array, row_count: int) -> Array:
        """(row_count, C) its product with a dense (N, C) matrix."""
        return sum_by(self.rows, matrix.take(self.columns, 0) * self.values[:, None], row_count)


class _Projection:
    """From values on the source to the values on the simplified surface that interpolate most like them.

    Values belong to labels, which are vertices or wedges. The normal equations are M x = S v: M is the mass matrix of
    the new surface's barycentric functions, and S holds their products with the source's.
    """

    def __init__(self, pairs: Pairs, old_labels: Array, new_labels: Array, count: int) -> None:
        """For the (T, 3) labels of each surface's corners, which are below `count`."""
        self._count = count
        weighted = (pairs.new.shares * pairs.areas[:, None])[:, :, None]
        self._from_source = _Sparse.of_blocks(
            new_labels[pairs.new.triangles], old_labels[pairs.old.triangles], weighted * pairs.old.shares[:, None]
        )
        triangle_masses = sum_by(pairs.new.triangles, weighted * pairs.new.shares[:, None], len(new_labels))
        self._masses = _Sparse.of_blocks(new_labels, new_labels, triangle_masses)
        self._lumped_masses = np.bincount(self._masses.rows, self._masses.values, count)

    def apply(self, values: Array, damping: float, guess: Array | None = None) -> Array:
        """(N, C) from (N, C) values. Without a guess, the fit starts from the local mean.

        Labels that only zeros reach are not fitted, so that what a shape key leaves still stays exactly so.
        """
        has_value = values.any(axis=1)
        from_source = self._from_source.take(has_value[self._from_source.columns])
        targets = from_source.times(values, self._count)
        if guess is None:
            result = targets / np.maximum(self._lumped_masses, 1e-30)[:, None]
            rounds = _ROUNDS_FROM_MEAN
        else:
            result = guess.copy()
            rounds = _ROUNDS_FROM_GUESS

        is_fitted = np.bincount(from_source.rows, minlength=self._count) > 0
        masses = self._masses.square_part(is_fitted)
        lumped = self._lumped_masses[is_fitted, None] + 1e-30
        ridge = damping * lumped
        residual = targets[is_fitted] - masses.times(result[is_fitted], len(lumped))
        result[is_fitted] += _conjugate_gradients(
            multiply=lambda x: masses.times(x, len(x)) + ridge * x,
            target=residual,
            precondition=lambda x: x / lumped,
            rounds=rounds,
        )
        return result


def _conjugate_gradients(
    multiply: Callable[[Array], Array], target: Array, precondition: Callable[[Array], Array], rounds: int
) -> Array:
    """Approach the x for which `multiply(x)` is `target`."""
    solution = np.zeros_like(target)
    residual = target.copy()
    direction = precondition(residual)
    residual_norm = np.vdot(residual, direction)
    for _ in range(rounds):
        product = multiply(direction)
        curvature = np.vdot(direction, product)
        if curvature < 1e-30:
            break
        step = residual_norm / curvature
        solution += step * direction
        residual -= step * product
        preconditioned = precondition(residual)
        previous_norm = residual_norm
        residual_norm = np.vdot(residual, preconditioned)
        direction = preconditioned + residual_norm / previous_norm * direction
    return solution


def transfer_keys(welded: WeldedMesh, collapsed: Collapsed, pairs: Pairs) -> list[ShapeKey]:
    """In the welded mesh's numbering and millimetres."""
    if not welded.keys:
        return []
    count = len(welded.surface.points)
    projection = _Projection(pairs, welded.surface.triangles, collapsed.surface.triangles, count)
    keys = []
    for key in welded.keys:
        offsets = projection.apply(key.dense(count), _KEY_DAMPING)
        reach = length(key.offsets).max(initial=0)  # a fit overshoots at the rim of what moves
        offsets *= np.minimum(1, reach / np.maximum(length(offsets), 1e-12))[:, None]
        is_moved = length(offsets) > _LEAST_OFFSET_MM
        keys.append(key.with_dense(offsets * is_moved[:, None]))
    return keys


def transfer_looks(welded: WeldedMesh, collapsed: Collapsed, pairs: Pairs, paint: Wedges, normals: Wedges) -> Array:
    """(3T, C) each corner's normal, then its UVs and colours."""
    new_normals = _transfer_normals(welded, collapsed, pairs, normals)
    if not welded.paint.shape[1]:
        return new_normals
    return np.column_stack([new_normals, _transfer_paint(welded, pairs, paint)])


def _transfer_normals(welded: WeldedMesh, collapsed: Collapsed, pairs: Pairs, wedges: Wedges) -> Array:
    """(3T, 3) unit vectors."""
    face_normals = collapsed.surface.normals.repeat(3, axis=0)
    normals = unit(_fit(pairs, welded.normal_wedges, welded.joined.normals, wedges, _NORMAL_DAMPING))
    is_zero = length(normals) < 0.5
    is_flat = welded.faceted[collapsed.sources].repeat(3) | is_zero
    normals = np.where(is_flat[:, None], face_normals, normals)

    # Normals are tipped towards their face, unless the artist already had them behind it.
    source_cosines = dot(welded.joined.normals.reshape(-1, 3, 3), welded.surface.normals[:, None])
    was_in_front = source_cosines.min(axis=1) > 0
    shortfall = (_LEAST_FACING_COSINE - dot(normals, face_normals)).clip(0) * was_in_front[collapsed.sources].repeat(3)
    return unit(normals + shortfall[:, None] * face_normals)


def _transfer_paint(welded: WeldedMesh, pairs: Pairs, wedges: Wedges) -> Array:
    """(3T, C) within the range that each chart had, so as not to stray into another island or swatch."""
    paint = _fit(pairs, welded.paint_wedges, welded.paint, wedges, _PAINT_DAMPING)
    charts = connected_pieces(welded.paint_wedges, len(wedges.merged_into))
    low, high = ranges_by_piece(charts[welded.paint_wedges.ravel()], welded.paint, len(charts))
    corner_charts = charts[wedges.corners.ravel()]
    return paint.clip(low[corner_charts], high[corner_charts])


def _fit(pairs: Pairs, old_wedges: Array, corner_values: Array, wedges: Wedges, damping: float) -> Array:
    """(3T, C) for the new corners, from the source's (T, 3) wedges and (3T, C) values."""
    survivors = final_survivors(wedges.merged_into)
    count = len(survivors)
    values = np.zeros((count, corner_values.shape[1]))
    values[old_wedges.ravel()] = corner_values
    member_counts = np.maximum(np.bincount(survivors, minlength=count), 1)
    guess = sum_by(survivors, values, count) / member_counts[:, None]

    # Two spots are on the same side of every seam if their triangles have a wedge in common.
    at_old_spots = survivors[old_wedges[pairs.old.triangles]]
    at_new_spots = wedges.corners[pairs.new.triangles]
    is_same_side = (at_old_spots[:, :, None] == at_new_spots[:, None]).any(axis=(1, 2))
    projection = _Projection(pairs.take(np.flatnonzero(is_same_side)), old_wedges, wedges.corners, count)

    shift = values.min(axis=0) - 1  # no value is zero then, so every wedge is fitted
    fitted = projection.apply(values - shift, damping, guess - shift) + shift
    return fitted[wedges.corners.ravel()]
