import numpy as np
import pytest

from avatar_addon.geometry.solvers import solve_tridiagonal


@pytest.mark.parametrize("shape", [(1,), (7,), (7, 3)])
def test_a_tridiagonal_system_is_solved_as_numpy_solves_it(shape):
    random = np.random.default_rng(0)
    diagonal, beside, values = 3 + random.random(shape[0]), random.random(shape[0] - 1), random.random(shape)
    matrix = np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)
    assert solve_tridiagonal(diagonal, beside, values) == pytest.approx(np.linalg.solve(matrix, values))
