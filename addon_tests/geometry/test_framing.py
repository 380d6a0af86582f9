from itertools import product

import numpy as np
import pytest

from avatar_addon.geometry import framing

MARGIN = 1.12
UP = np.array([0.0, 0, 1])
FROM_THE_FRONT = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
"""Its columns point right along X, up along Z, and at a viewer on the side of -Y."""


def box(width, depth, height):
    return np.array(list(product((0.0, width), (0.0, depth), (0.0, height))))


def in_picture(view, points):
    """(N, 2) right and up from the picture's middle, in its longer side."""
    return ((points - view.centre) @ view.axes)[:, :2] / view.side


@pytest.mark.parametrize(
    ("yaw", "pitch", "right", "to_viewer"),
    [
        (0, 0, (1, 0, 0), (0, -1, 0)),
        (90, 0, (0, 1, 0), (1, 0, 0)),
        (0, 90, (1, 0, 0), (0, 0, 1)),
        (180, 30, (-1, 0, 0), (0, 0.75**0.5, 0.5)),
    ],
)
def test_the_camera_goes_round_to_the_bodys_left_and_up(yaw, pitch, right, to_viewer):
    expected = np.column_stack([right, np.cross(to_viewer, right), to_viewer])
    lying_body = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])
    assert framing.looking(np.eye(3), yaw, pitch) == pytest.approx(expected)
    assert framing.looking(lying_body, yaw, pitch) == pytest.approx(lying_body @ expected)


@pytest.mark.parametrize(
    ("size", "aspect", "longer_side"),
    [((1, 1, 2), 1, 2), ((3, 1, 2), 1, 3), ((1, 1, 2), 2, 4), ((3, 1, 2), 0.5, 6), ((1, 18, 2), 1, 3)],
)
def test_a_box_is_framed_by_what_limits_the_picture(size, aspect, longer_side):
    view = framing.frame(box(*size) + 5, FROM_THE_FRONT, aspect)
    assert view.centre == pytest.approx(np.array(size) / 2 + 5)
    assert view.side == pytest.approx(MARGIN * longer_side)


def test_room_is_kept_at_the_bottom():
    view = framing.frame(box(1, 1, 3), FROM_THE_FRONT, room=0.25)
    assert view.side == pytest.approx(MARGIN * 4)
    assert view.centre[2] == pytest.approx(1)


def test_a_single_point_has_a_view():
    assert framing.frame(np.ones((1, 3)), FROM_THE_FRONT).side > 0


def test_views_all_round_hold_the_points_and_keep_the_pivot_still():
    points = np.random.default_rng(0).normal(size=(50, 3))
    pivot = np.array([0.3, -0.2, -2])
    views = framing.around(points, [framing.looking(np.eye(3), yaw, 20) for yaw in (0, 70, 200)], pivot)
    reaches = [np.abs(in_picture(view, points)).max() for view in views]
    assert max(reaches) == pytest.approx(0.5 / MARGIN)
    for view in views[1:]:
        assert view.side == views[0].side
        assert in_picture(view, pivot[None]) == pytest.approx(in_picture(views[0], pivot[None]))


def test_the_camera_keeps_pace_with_a_steady_walk_and_does_not_jump():
    ground = np.outer(np.arange(30), (0.2, 0.1, 0))
    jumps = np.outer(np.arange(30) % 2, UP)
    points = box(1, 1, 2) + (ground + jumps)[:, None]
    views = framing.track(points, FROM_THE_FRONT, UP, aspect=1, calm=4)
    middle = np.array([0.5, 0.5, 1.5])
    assert np.array([view.centre for view in views]) == pytest.approx(ground + middle)
    assert views[0].side == pytest.approx(MARGIN * 3)


def test_the_camera_stays_for_a_short_step():
    points = box(1, 1, 2) + np.linspace((0, 0, 0), (0.6, 0, 0), 10)[:, None]
    views = framing.track(points, FROM_THE_FRONT, UP, aspect=1, calm=2)
    assert np.array([view.centre for view in views]) == pytest.approx(np.tile((0.8, 0.5, 1), (10, 1)))
