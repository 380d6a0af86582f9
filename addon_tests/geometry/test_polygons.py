from itertools import product

import numpy as np
import pytest

from avatar_addon.geometry.polygons import Polygons

CUBE_POINTS = np.array(list(product((-1.0, 1.0), repeat=3)))
CUBE_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
CUBE_NORMALS = np.array([(-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1)])
COMB = [(0, 0), (5, 0), (5, 3), (4, 3), (4, 1), (3, 1.1), (3, 3), (2, 3), (2, 1.2), (1, 1.3), (1, 3), (0, 3)]
DART = [(0, 0), (2, 1), (4, 0), (2, 3)]
ARROW = [(0, 10), (-1, 0), (0, 4), (1, 0), (1.2, 0.5)]
"""Its shortest diagonal lies outside it, across the notch."""


def polygons_of(faces):
    return Polygons(np.array([len(face) for face in faces]), np.concatenate(faces))


def shoelace(outline):
    x, y = np.transpose(outline)
    return (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def assert_tiled(outline):
    """Triangles that all run as the outline does, and have its area, cover it once."""
    tilted = outline @ np.array([[0.6, 0, 0.8], [0, 1, 0]]) + 7
    triangles, _ = polygons_of([range(len(outline))]).triangles(tilted)
    areas = [shoelace(outline[triangle]) for triangle in triangles]
    assert len(areas) == len(outline) - 2
    assert min(areas) > -1e-12
    assert sum(areas) == pytest.approx(shoelace(outline))


def test_the_corners_of_a_triangle_beside_a_quad():
    polygons = polygons_of([(0, 1, 2), (2, 1, 3, 4)])
    assert polygons.starts.tolist() == [0, 3]
    assert polygons.faces.tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert polygons.following.tolist() == [1, 2, 0, 4, 5, 6, 3]
    assert polygons.preceding.tolist() == [2, 0, 1, 6, 3, 4, 5]
    assert polygons.turned(np.array([3, 3, 3, 2, 2, 2, 2])).tolist() == [0, 1, 2, 5, 6, 3, 4]
    assert polygons.backwards.tolist() == [0, 2, 1, 3, 6, 5, 4]
    assert polygons.opposite.tolist() == [-1, 3, -1, 1, -1, -1, -1]
    assert polygons.edges.tolist() == [[0, 1], [0, 2], [1, 2], [1, 3], [2, 4], [3, 4]]


def test_of_three_faces_at_an_edge_only_the_first_two_are_paired():
    polygons = polygons_of([(0, 1, 2), (1, 0, 3), (1, 0, 4)])
    assert polygons.opposite[[0, 3, 6]].tolist() == [3, 0, -1]


def test_face_normals_point_out_and_are_twice_the_area_long():
    assert polygons_of(CUBE_FACES).face_normals(CUBE_POINTS + 100) == pytest.approx(8 * CUBE_NORMALS)


def test_the_normal_of_a_concave_face():
    points = np.column_stack([COMB, np.zeros(len(COMB))])
    (normal,) = polygons_of([range(len(COMB))]).face_normals(points)
    assert normal == pytest.approx((0, 0, 2 * shoelace(COMB)))


def test_smooth_normals_of_a_box_depend_on_neither_its_sides_nor_its_diagonals():
    halves = [half for a, b, c, d in CUBE_FACES for half in ((a, b, c), (a, c, d))]
    polygons = polygons_of(halves)
    normals = polygons.smooth_normals(CUBE_POINTS * (1, 2, 5), polygons.corners)
    assert normals == pytest.approx(CUBE_POINTS[polygons.corners] / np.sqrt(3))


def test_corners_that_share_no_fan_keep_the_normals_of_their_faces():
    normals = polygons_of(CUBE_FACES).smooth_normals(CUBE_POINTS, np.arange(24))
    assert normals == pytest.approx(CUBE_NORMALS.repeat(4, axis=0))


def test_triangles_name_corners_of_their_own_faces():
    angles = np.arange(5) * 2 * np.pi / 5
    pentagon = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(5)])
    triangles, faces = polygons_of([(0, 1, 2), (0, 1, 2, 3, 4), (1, 2, 3, 4)]).triangles(pentagon)
    assert faces.tolist() == [0, 1, 1, 1, 2, 2]
    assert triangles[[0, 4, 5]].tolist() == [[0, 1, 2], [8, 9, 10], [8, 10, 11]]
    assert set(triangles[1:4].ravel()) == {3, 4, 5, 6, 7}


@pytest.mark.parametrize("first_corner", range(4))
@pytest.mark.parametrize("outline", [DART, ARROW, COMB], ids=["dart", "arrow", "comb"])
def test_concave_faces_are_tiled_from_any_corner(outline, first_corner):
    assert_tiled(np.roll(outline, first_corner, axis=0))


@pytest.mark.parametrize("seed", range(6))
def test_random_stars_are_tiled(seed):
    random = np.random.default_rng(seed)
    angles = (np.arange(14) + random.uniform(0, 0.9, 14)) * 2 * np.pi / 14
    assert_tiled(random.uniform(0.1, 1, (14, 1)) * np.column_stack([np.cos(angles), np.sin(angles)]))


def test_a_face_without_area_still_gives_its_count_of_triangles():
    on_a_line = np.outer(np.arange(6.0), (1, 0, 0))
    triangles, _ = polygons_of([range(6)]).triangles(on_a_line)
    assert triangles.shape == (4, 3)
    assert set(triangles.ravel()) == set(range(6))
