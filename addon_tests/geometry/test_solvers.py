import numpy as np
import pytest

from avatar_addon.geometry.solvers import solve_tridiagonal


@pytest.mark.parametrize("shape", [(1,), (7,), (7, 3)])
def test_a_tridiagonal_system_is_solved_as_numpy_solves_it(shape):
    random = np.random.default_rng(0)
    diagonal, beside, values = 3 + random.random(shape[0]), random.random(shape[0] - 1), random.random(shape)
    matrix = np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)
    assert solve_tridiagonal(diagonal, beside, values) == pytest.approx(np.linalg.solve(matrix, values))


def test_a_chain_that_is_pulled_at_one_end_becomes_a_straight_line():
    values = np.array([0, 0, 0, 5 + 10j])
    assert solve_tridiagonal(np.full(4, 2.0), np.full(3, -1.0), values) == pytest.approx(np.arange(1, 5) * (1 + 2j))


def test_the_given_arrays_stay_as_they_are():
    diagonal = np.full(3, 4.0)
    values = np.ones((3, 2))
    solve_tridiagonal(diagonal, np.ones(2), values)
    assert (diagonal == 4).all()
    assert (values == 1).all()


def test_no_equations_have_an_empty_solution():
    assert solve_tridiagonal(np.zeros(0), np.zeros(0), np.zeros((0, 3))).shape == (0, 3)
