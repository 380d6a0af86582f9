import numpy as np
import pytest

from avatar_addon.geometry.cutting import cut, rim_of

TRIANGLE = np.array([[0.0, 0], [1, 0], [0, 1]])


def sheet(cells):
    """The points and the counter-clockwise triangles of a square of so many unit cells a side."""
    points = np.array([(x, y) for y in range(cells + 1) for x in range(cells + 1)], float)
    triangles = []
    for corner in np.flatnonzero((points < cells).all(axis=1)):
        above = corner + cells + 1
        triangles += [(corner, corner + 1, above + 1), (corner, above + 1, above)]
    return points, np.array(triangles)


def signed_areas(points, triangles):
    corners = points[triangles, :2]
    return np.linalg.det(corners[:, 1:] - corners[:, :1]) / 2


@pytest.mark.parametrize("first_corner", range(3))
@pytest.mark.parametrize(("sign", "area", "count"), [(1, 0.125, 1), (-1, 0.375, 2)])
def test_a_triangle_keeps_its_tip_or_the_rest(first_corner, sign, area, count):
    corners = np.roll([[0, 1, 2]], first_corner)
    points, triangles = cut(TRIANGLE, corners, sign * (TRIANGLE[:, 0] - 0.5))
    areas = signed_areas(points, triangles)
    assert len(triangles) == count
    assert (areas > 0).all()
    assert areas.sum() == pytest.approx(area)


def test_a_sheet_is_cut_to_a_closed_rectangle_with_its_values_blended():
    points, triangles = sheet(4)
    values = np.column_stack([points, points @ (2, -3)])
    values, triangles = cut(values, triangles, 2.3 - points[:, 0])
    start, end = values[rim_of(triangles).T, :2]
    assert signed_areas(values, triangles).sum() == pytest.approx(2.3 * 4)
    assert np.linalg.norm(end - start, axis=1).sum() == pytest.approx(2 * (2.3 + 4))
    assert values[:, 2] == pytest.approx(values[:, :2] @ (2, -3))
    assert set(triangles.ravel()) == set(range(len(values)))


def test_a_cut_keeps_a_twentieth_of_an_edge_from_its_ends():
    points, triangles = cut(TRIANGLE, np.array([[0, 1, 2]]), np.array([1e-9, -1, -1]))
    assert signed_areas(points, triangles) == pytest.approx([0.05**2 / 2])


def test_a_field_of_one_sign_keeps_all_or_nothing():
    points, triangles = sheet(2)
    kept_points, kept_triangles = cut(points, triangles, np.ones(9))
    assert kept_points[kept_triangles].tolist() == points[triangles].tolist()
    assert [part.shape for part in cut(points, triangles, -np.ones(9))] == [(0, 2), (0, 3)]


def test_a_tetrahedron_has_a_rim_only_where_a_face_is_missing():
    faces = np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]])
    assert rim_of(faces).shape == (0, 2)
    assert sorted(rim_of(faces[1:]).tolist()) == [[0, 1], [1, 2], [2, 0]]
