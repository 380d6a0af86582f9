import numpy as np
import pytest

from avatar_addon.geometry.closing import closed_surface

SIDE = 16


def torus():
    rows, columns = np.mgrid[:SIDE, :SIDE].reshape(2, -1)
    around, across = 2 * np.pi * rows / SIDE, 2 * np.pi * columns / SIDE
    radii = 2 + np.cos(across)
    points = np.column_stack([radii * np.cos(around), radii * np.sin(around), np.sin(across)])
    a, b, c, d = ((rows + down) % SIDE * SIDE + (columns + on) % SIDE for down, on in ((0, 0), (1, 0), (1, 1), (0, 1)))
    return points, np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])])


def volume(points, triangles):
    return np.linalg.det(points[triangles]).sum() / 6


def assert_closed(triangles):
    edges = [(face[index - 1], face[index]) for face in triangles.tolist() for index in range(3)]
    assert len(set(edges)) == len(edges)
    assert {(end, start) for start, end in edges} == set(edges)
    assert len({frozenset(face) for face in triangles.tolist()}) == len(triangles)


FAULTS = {
    "a pinhole": lambda faces: faces[1:],
    "holes that touch at a vertex": lambda faces: np.delete(faces, [0, SIDE + 1], axis=0),
    "a fin on an edge": lambda faces: np.vstack([faces, [*faces[0, :2], 40]]),
    "a fin with two sides": lambda faces: np.vstack([faces, [*faces[0, :2], 40], [40, *faces[0, 1::-1]]]),
    "a flipped face": lambda faces: np.vstack([faces[1:], faces[0, ::-1]]),
    "a repeated face": lambda faces: np.vstack([faces, faces[0]]),
    "a face with two vertices": lambda faces: np.vstack([faces, [3, 3, 4]]),
    "a shard": lambda faces: np.vstack([faces, [0, 70, 140]]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_mended_and_the_shape_stays(fault):
    points, triangles = torus()
    new_points, closed = closed_surface(points, FAULTS[fault](triangles))
    assert_closed(closed)
    assert volume(new_points, closed) == pytest.approx(volume(points, triangles), rel=0.01)
    assert len(closed) <= len(triangles) + 12


def test_a_closed_surface_stays_as_it_is():
    points, triangles = torus()
    new_points, closed = closed_surface(points, triangles)
    assert np.array_equal(new_points[closed], points[triangles])


def test_any_heap_of_faults_ends_closed():
    random = np.random.default_rng(0)
    points, triangles = torus()
    for share in np.linspace(0.01, 0.5, 50):
        faces = triangles[random.random(len(triangles)) > share]
        faces = np.where(random.random((len(faces), 1)) < share / 4, faces[:, ::-1], faces)
        is_merged = random.random(len(points)) < share / 4
        faces = np.where(is_merged, random.integers(len(points), size=len(points)), np.arange(len(points)))[faces]
        _, closed = closed_surface(points, faces)
        assert len(closed)
        assert_closed(closed)
