import numpy as np

from avatar_addon.geometry.symmetry import reflect


def test_points_are_mirrored_along_one_axis_and_the_originals_stay():
    points = np.array([[[1.0, 2, 3], [4, 5, 6]]])
    assert reflect(points, 0).tolist() == [[[-1, 2, 3], [-4, 5, 6]]]
    assert reflect(points, 1, plane=2).tolist() == [[[1, 2, 3], [4, -1, 6]]]
    assert points.tolist() == [[[1, 2, 3], [4, 5, 6]]]
