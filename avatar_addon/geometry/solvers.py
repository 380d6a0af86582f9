"""Systems of equations that NumPy has no fast way for."""

import numpy as np

from .arrays import Array


def solve_tridiagonal(diagonal: Array, beside: Array, values: Array) -> Array:
    """The Thomas algorithm, for a symmetric (N,) `diagonal` with (N - 1,) `beside` it, and (N,) or (N, C) values."""
    if not len(values):
        return values
    # Each row depends on the one before, and in such a loop Python's own numbers are quicker than NumPy's.
    pivots = diagonal.tolist()
    links = beside.tolist()
    rows = values.tolist() if values.ndim == 1 else list(values)
    for row, link in enumerate(links):
        factor = link / pivots[row]
        pivots[row + 1] -= factor * link
        rows[row + 1] = rows[row + 1] - factor * rows[row]
    rows[-1] = rows[-1] / pivots[-1]
    for row in reversed(range(len(links))):
        rows[row] = (rows[row] - links[row] * rows[row + 1]) / pivots[row]
    return np.array(rows)
