import numpy as np
import pytest

from avatar_addon.geometry.surface import Spots, Surface, area_normals, nearest_on_triangles

RIGHT_TRIANGLE = np.array([[0.0, 0, 0], [2, 0, 0], [0, 2, 0]])
ONE_FACE = np.array([[0, 1, 2]])


def distance_to(point, corners):
    """To one triangle: to its plane if the foot lies inside, or else to the nearest of its edges."""
    distances = []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        edge = end - start
        fraction = np.clip((point - start) @ edge / (edge @ edge), 0, 1)
        distances.append(np.linalg.norm(start + fraction * edge - point))
    sides = (corners[1:] - corners[0]).T
    weights = np.linalg.lstsq(sides, point - corners[0], rcond=None)[0]
    if weights.min() >= 0 and weights.sum() <= 1:
        distances.append(np.linalg.norm(corners[0] + sides @ weights - point))
    return min(distances)


@pytest.fixture(scope="module")
def soup():
    """Small triangles, strewn about a cube."""
    random = np.random.default_rng(0)
    corners = random.uniform(-1, 1, (40, 1, 3)) + random.normal(0, 0.3, (40, 3, 3))
    return Surface(corners.reshape(-1, 3), np.arange(120).reshape(-1, 3))


@pytest.fixture(scope="module")
def queries():
    return np.random.default_rng(1).uniform(-1.3, 1.3, (20, 3))


@pytest.fixture(scope="module")
def distances(soup, queries):
    """(N, T) from each query to each triangle."""
    return np.array([[distance_to(query, corners) for corners in soup.points.reshape(-1, 3, 3)] for query in queries])


def two_strips():
    """Two strips of five unit squares along X. One lies at Z = 0, and the other at Z = 1."""
    lower_points = np.array([(x, y, 0) for x in range(6) for y in range(2)], float)
    lower = np.array([(v + a, v + b, v + c) for v in range(0, 10, 2) for a, b, c in ((0, 2, 3), (0, 3, 1))])
    upper_points = lower_points + np.array([0, 0, 1])
    return Surface(np.vstack([lower_points, upper_points]), np.vstack([lower, lower + 12]))


@pytest.mark.parametrize(
    ("point", "weights", "square"),
    [
        ((0.5, 1, 3), (0.25, 0.25, 0.5), 9),
        ((-1, -1, 0), (1, 0, 0), 2),
        ((4, -1, 0), (0, 1, 0), 5),
        ((0, 5, 4), (0, 0, 1), 25),
        ((0.5, -2, 0), (0.75, 0.25, 0), 4),
        ((-1, 1.5, 1), (0.25, 0, 0.75), 2),
        ((2.5, 1.5, 0), (0, 0.75, 0.25), 2),
    ],
)
def test_the_nearest_spot_is_on_the_face_at_a_corner_or_on_an_edge(point, weights, square):
    found, squares = nearest_on_triangles(np.array([point], float), RIGHT_TRIANGLE[None])
    assert found[0] == pytest.approx(weights)
    assert squares == pytest.approx([square])


def test_triangles_without_area_are_lines_and_points():
    corners = np.array([[(0, 0, 0), (1, 0, 0), (4, 0, 0)], [(3, 0, 0)] * 3], float)
    _, squares = nearest_on_triangles(np.array([(3.0, 2, 0)] * 2), corners)
    assert squares == pytest.approx((4, 4))


def test_random_triangles_are_as_far_as_their_planes_or_edges(soup, queries, distances):
    _, squares = nearest_on_triangles(queries.repeat(40, axis=0), np.tile(soup.corners, (20, 1, 1)))
    assert np.sqrt(squares) == pytest.approx(distances.ravel())


def test_areas_and_normals_of_two_faces_at_a_right_angle():
    points = np.vstack([RIGHT_TRIANGLE, (0, 0, 1)])
    surface = Surface(points, np.array([[0, 1, 2], [0, 3, 1]]))
    assert area_normals(surface.corners).tolist() == [[0, 0, 2], [0, 1, 0]]
    assert surface.areas.tolist() == [2, 1]
    assert surface.normals.tolist() == [[0, 0, 1], [0, 1, 0]]
    on_fold = np.array([0, 1, 2]) / np.sqrt(5)
    assert surface.vertex_normals == pytest.approx(np.array([on_fold, on_fold, (0, 0, 1), (0, 1, 0)]))
    assert surface.fans.lists(np.arange(6)) == [[0, 3], [1, 5], [2], [4]]


def test_spots_are_joined_chosen_and_placed():
    surface = two_strips()
    first = Spots(np.array([0]), np.array([[0.5, 0.25, 0.25]]))
    second = Spots(np.array([11]), np.array([[0, 0.25, 0.75]]))
    spots = first.joined(second).take(np.array([1, 0]))
    assert surface.at(spots).tolist() == [[0.25, 1, 1], [0.5, 0.25, 0]]
    assert surface.vertices_near(spots).tolist() == [13, 0]


def test_scattered_spots_lie_inside_and_stand_for_their_triangles_area():
    spots, areas = Surface(RIGHT_TRIANGLE, ONE_FACE.repeat(4, axis=0)).scatter(np.array([1, 0, 3, 12]))
    assert spots.triangles.tolist() == [0] + [2] * 3 + [3] * 12
    assert areas == pytest.approx([2] + [2 / 3] * 3 + [2 / 12] * 12)
    assert spots.shares[0] == pytest.approx(np.full(3, 1 / 3))
    assert spots.shares.min() > 0
    assert spots.shares.sum(axis=1) == pytest.approx(np.ones(16))


def test_many_spots_cover_a_triangle_evenly():
    spots, _ = Surface(RIGHT_TRIANGLE, ONE_FACE).scatter(np.array([600]))
    for weight in (0.2, 0.5, 0.8):  # beyond it lies a like triangle, whose sides are 1 - weight as long
        assert (spots.shares > weight).mean(axis=0) == pytest.approx(np.full(3, (1 - weight) ** 2), abs=0.01)


def test_the_nearest_spot_is_that_of_a_full_search(soup, queries, distances):
    spots = soup.nearest(queries)
    assert spots.triangles.tolist() == distances.argmin(axis=1).tolist()
    assert np.linalg.norm(soup.at(spots) - queries, axis=1) == pytest.approx(distances.min(axis=1))


def test_the_search_order_of_another_pose_finds_the_same(soup, queries, distances):
    resting = Surface(soup.points[::-1], soup.triangles)
    spots = Surface(soup.points, soup.triangles, resting).nearest(queries)
    assert spots.triangles.tolist() == distances.argmin(axis=1).tolist()


def test_the_triangles_within_reach_are_those_of_a_full_search(soup, queries, distances):
    radii = np.linspace(0, 1.2, len(queries))
    rows, spots, squares = soup.within(queries, radii)
    assert (
        sorted(np.column_stack([rows, spots.triangles]).tolist()) == np.argwhere(distances <= radii[:, None]).tolist()
    )
    assert (np.diff(rows) >= 0).all()
    assert np.sqrt(squares) == pytest.approx(distances[rows, spots.triangles])
    assert np.linalg.norm(soup.at(spots) - queries[rows], axis=1) == pytest.approx(np.sqrt(squares))


@pytest.mark.parametrize("count", [0, 20_000])
def test_queries_keep_their_numbers_however_many_there_are(count):
    queries = np.full((count, 3), 0.5)
    queries[np.arange(count) % 6000 > 0, 2] = 9
    rows, _, _ = Surface(RIGHT_TRIANGLE, ONE_FACE).within(queries, np.ones(count))
    assert rows.tolist() == list(range(0, count, 6000))


def test_crossings_are_those_of_solving_for_every_triangle(soup, queries):
    steps = -1.5 * queries
    expected = {}
    for row, triangle in np.ndindex(len(queries), len(soup.triangles)):
        a, b, c = soup.points[soup.triangles[triangle]]
        u, v, along = np.linalg.solve(np.column_stack([b - a, c - a, -steps[row]]), queries[row] - a)
        if min(u, v, 1 - u - v, along, 1 - along) >= 0:
            expected[row, triangle] = (1 - u - v, u, v, along)
    rows, spots, along = soup.cast(queries, steps)
    assert len(expected) > 5
    assert list(zip(rows, spots.triangles, strict=True)) == list(expected)
    assert np.column_stack([spots.shares, along]) == pytest.approx(np.array(list(expected.values())))


def test_segments_along_an_axis_cross_only_what_lies_between_their_ends():
    origins = np.array([(2.3, 0.6, -1), (2.3, 0.6, 0.5), (2.3, 0.6, 0.5), (-1, 0.6, 0), (2.3, 0.6, 0)])
    steps = np.array([(0, 0, 4), (0, 0, -2), (0, 0, 0.4), (9, 0, 0), (0, 0, 0)])
    rows, spots, along = two_strips().cast(origins, steps)
    assert rows.tolist() == [0, 0, 1]
    assert spots.triangles.tolist() == [5, 15, 5]
    assert along == pytest.approx((0.25, 0.5, 0.25))


def test_a_walk_stays_on_its_own_layer_and_stops_after_its_steps():
    surface = two_strips()
    query = np.array([[3.6, 0.3, 0.9]])
    start = np.array([0])
    assert surface.at(surface.nearest(query))[0] == pytest.approx((3.6, 0.3, 1))
    assert surface.at(surface.walk(query, start))[0] == pytest.approx((3.6, 0.3, 0))
    assert surface.at(surface.walk(query, start, steps=1))[0] == pytest.approx((1, 0.3, 0))


def test_a_walk_prefers_the_side_of_a_thin_wedge_that_faces_its_way():
    points = np.array([(0, 0, 0), (0, 2, 0), (2, 0, 0.1), (2, 0, -0.1)])
    wedge = Surface(points, np.array([[0, 2, 1], [0, 1, 3]]))
    queries = np.array([(0.8, 0.5, 0.03)] * 2)
    starts = np.zeros(2, np.int64)
    assert wedge.walk(queries, starts).triangles.tolist() == [0, 0]
    assert wedge.walk(queries, starts, np.array([(0.0, 0, 1), (0, 0, -1)])).triangles.tolist() == [0, 1]
