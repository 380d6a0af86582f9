import numpy as np
import pytest

from avatar_addon.geometry.smoothing import blurred, neighbours_of

PATH = np.array([[0, 1], [2, 1], [2, 3]])


def test_a_node_with_few_neighbours_is_its_own():
    table = neighbours_of(PATH, 5)
    assert np.sort(table.T).tolist() == [[0, 1], [0, 2], [1, 3], [2, 3], [4, 4]]


def test_a_graph_without_edges_has_one_row():
    assert neighbours_of(np.zeros((0, 2), np.int64), 3).tolist() == [[0, 1, 2]]


def test_a_pole_keeps_its_first_eight_neighbours():
    spokes = np.array([(0, tip) for tip in range(1, 13)])
    table = neighbours_of(spokes, 13)
    assert table[:, 0].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert table[:, 12].tolist() == [0] + [12] * 7


def test_two_rounds_on_a_ring_spread_a_value_by_the_trinomial_coefficients():
    ring = np.array([(node, (node + 1) % 7) for node in range(7)])
    values = np.zeros((7, 1), np.float32)
    values[3] = 9
    result = blurred(values, neighbours_of(ring, 7), 2)
    assert result.ravel() == pytest.approx((0, 1, 2, 3, 2, 1, 0))
    assert result.dtype == np.float32
    assert values[3] == 9


def test_each_node_moves_at_its_own_rate():
    values = np.array([[0.0], [6], [0], [3]])
    result = blurred(values, neighbours_of(PATH, 4), 1, np.array([0, 0.5, 1, 1]))
    assert result.ravel() == pytest.approx((0, 4, 3, 2))


def test_many_rounds_end_at_the_mean_of_each_component():
    values = np.random.default_rng(0).normal(size=(5, 2))
    expected = np.vstack([np.tile(values[:4].mean(axis=0), (4, 1)), values[4]])
    assert blurred(values, neighbours_of(PATH, 5), 150) == pytest.approx(expected)
