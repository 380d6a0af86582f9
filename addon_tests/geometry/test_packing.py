from itertools import combinations

import numpy as np
import pytest

from avatar_addon.geometry.packing import pack


def assert_packed(sizes, origins, side):
    ends = origins + sizes
    assert origins.min() >= 0
    assert ends.max() <= side + 1e-8
    for a, b in combinations(range(len(sizes)), 2):
        overlap = np.minimum(ends[a], ends[b]) - np.maximum(origins[a], origins[b])
        assert overlap.min() < 1e-8


@pytest.mark.parametrize("seed", range(4))
def test_random_rectangles_lie_apart_and_fill_most_of_the_square(seed):
    sizes = np.random.default_rng(seed).uniform(0.1, 1, (30, 2))
    origins, side = pack(sizes)
    assert_packed(sizes, origins, side)
    assert sizes.prod(axis=1).sum() > 0.7 * side**2


@pytest.mark.parametrize(
    ("sizes", "least_side"),
    [
        ([(0.7, 0.7)] * 25, 3.5),  # exact only up to rounding
        ([(1, 1), (1, 1), (2, 2), (1, 1), (1, 1), (1, 1)], 3),
        ([(5, 1), (1, 1)], 5),
    ],
)
def test_what_fits_exactly_gets_the_least_square(sizes, least_side):
    sizes = np.array(sizes, float)
    origins, side = pack(sizes)
    assert_packed(sizes, origins, side)
    assert side == pytest.approx(least_side)


def test_the_square_grows_no_more_than_a_step_beyond_what_is_needed():
    _, side = pack(np.ones((5, 2)))  # five upright unit squares need a side of 3
    assert 3 <= side < 3 * 1.03


def test_nothing_needs_no_room():
    origins, side = pack(np.zeros((0, 2)))
    assert origins.shape == (0, 2)
    assert side == 0
