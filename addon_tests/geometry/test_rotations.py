import numpy as np
import pytest

from avatar_addon.geometry import rotations

HALF = np.sqrt(0.5)
X, Y, Z = np.eye(3)


def rodrigues(axis, angle):
    """(3, 3) the rotation about a unit axis."""
    x, y, z = axis
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def quaternion(axis, angle):
    return np.append(np.cos(angle / 2), np.sin(angle / 2) * axis)


def random_rotations(seed, count=24):
    """The same rotations, of less than half a turn, as vectors, as quaternions and as matrices."""
    random = np.random.default_rng(seed)
    axes = random.normal(size=(count, 3))
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    angles = random.uniform(0, 3.1, count)
    quaternions = np.array(list(map(quaternion, axes, angles)))
    matrices = np.array(list(map(rodrigues, axes, angles)))
    return axes * angles[:, None], quaternions, matrices


def homogeneous(linear, translation=(0, 0, 0)):
    return np.vstack([np.column_stack([linear, translation]), (0, 0, 0, 1)])


def test_a_quarter_turn_about_z_takes_x_to_y():
    assert rotations.to_matrix(np.array([HALF, 0, 0, HALF])) @ X == pytest.approx(Y)


def test_z_up_becomes_y_up_with_the_front_towards_z():
    assert (rotations.Z_TO_Y_UP @ np.column_stack([X, Z, -Y])).tolist() == np.eye(3).tolist()


def test_conversions_agree_with_rodrigues_over_any_leading_dimensions():
    vectors, quaternions, matrices = (values.reshape(4, 6, *values.shape[1:]) for values in random_rotations(0))
    assert rotations.from_vector(vectors) == pytest.approx(quaternions)
    assert rotations.to_vector(quaternions) == pytest.approx(vectors)
    assert rotations.to_vector(-quaternions) == pytest.approx(vectors)
    assert rotations.to_matrix(quaternions) == pytest.approx(matrices)
    assert rotations.from_matrix(matrices) == pytest.approx(quaternions)


def test_no_rotation_needs_no_axis():
    assert rotations.from_vector(np.zeros(3)).tolist() == rotations.NO_TURN.tolist() == [1, 0, 0, 0]
    assert rotations.to_vector(rotations.NO_TURN).tolist() == [0, 0, 0]


@pytest.mark.parametrize("axis", [X, Y, Z, np.array([HALF, -HALF, 0])])
def test_a_half_turn_is_found_in_its_matrix(axis):
    found = rotations.from_matrix(2 * np.outer(axis, axis) - np.eye(3))
    assert abs(found[1:] @ axis) == pytest.approx(1)


def test_products_and_conjugates_act_as_the_matrices_do():
    _, a, a_matrices = random_rotations(1)
    _, b, b_matrices = random_rotations(2)
    assert rotations.to_matrix(rotations.multiply(a, b)) == pytest.approx(a_matrices @ b_matrices)
    assert rotations.to_matrix(rotations.conjugate(a)) == pytest.approx(a_matrices.swapaxes(1, 2))


def test_flipped_signs_are_undone_in_each_track():
    spin = np.array([quaternion(Z, angle) for angle in np.linspace(0, 12, 20)])
    tracks = np.stack([spin, -spin], axis=1)
    signs = np.random.default_rng(0).choice([-1, 1], (20, 2, 1))
    signs[0] = 1
    assert rotations.without_flips(tracks * signs).tolist() == tracks.tolist()


@pytest.mark.parametrize("sign", [1, -1])
def test_slerp_turns_steadily_and_the_short_way(sign):
    fractions = np.array([0, 0.25, 0.6, 1])
    start = quaternion(X, np.pi / 2)
    end = sign * np.array([0.5, 0.5, -0.5, 0.5])  # a quarter turn about Z, and then the start
    expected = [rodrigues(X, np.pi / 2) @ rodrigues(Z, fraction * np.pi / 2) for fraction in fractions]
    assert rotations.to_matrix(rotations.slerp(start, end, fractions)) == pytest.approx(np.array(expected))


def test_the_rotation_between_directions_is_about_their_common_perpendicular():
    starts, ends = np.random.default_rng(0).normal(size=(2, 10, 3))
    for start, end, found in zip(starts, ends, rotations.between(starts, ends), strict=True):
        normal = np.cross(start, end)
        angle = np.arctan2(np.linalg.norm(normal), start @ end)
        assert found == pytest.approx(quaternion(normal / np.linalg.norm(normal), angle))


@pytest.mark.parametrize("direction", [X, Y, Z, np.array([1.0, -2, 3])])
def test_opposite_directions_are_half_a_turn_apart(direction):
    half_turn = rotations.to_matrix(rotations.between(direction, -2 * direction))
    assert half_turn @ direction == pytest.approx(-direction)


@pytest.mark.parametrize("scales", [(3, 2, 1), (3, 2, -1), (3, 2, 0)])
def test_the_nearest_rotation_drops_a_stretch_and_a_mirror_of_its_least_axis(scales):
    _, _, turns = random_rotations(3)
    _, _, axes = random_rotations(4)
    stretches = axes @ np.diag(scales) @ axes.swapaxes(1, 2)
    assert rotations.nearest_rotation(turns @ stretches) == pytest.approx(turns)


def test_a_composed_matrix_scales_then_turns_then_moves():
    matrix = rotations.compose(np.array([10.0, 20, 30]), quaternion(Z, np.pi / 2), np.array([2.0, 3, 4]))
    assert rotations.transform(matrix, np.ones(3)) == pytest.approx((7, 22, 34))
    assert matrix[3].tolist() == [0, 0, 0, 1]


def test_decomposing_finds_the_parts():
    random = np.random.default_rng(5)
    _, quaternions, turns = random_rotations(5)
    translations = random.normal(size=(24, 3))
    scales = random.uniform(0.1, 5, (24, 3))
    matrices = np.array(list(map(homogeneous, turns * scales[:, None], translations)))
    for found, expected in zip(rotations.decompose(matrices), (translations, quaternions, scales), strict=True):
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("scale", [(-2, 1, 3), (2, -1, 3), (2, 1, -3), (2, 0, 3)])
def test_a_mirrored_or_flattened_axis_keeps_its_scale_and_the_rotation(scale):
    _, turns, scales = rotations.decompose(homogeneous(rodrigues(Z, 0.3) * scale)[None])
    assert turns[0] == pytest.approx(quaternion(Z, 0.3), abs=1e-7)
    assert scales[0] == pytest.approx(scale, abs=1e-7)


def test_a_symmetric_shear_and_a_scale_of_zero_are_no_rotation():
    sheared = homogeneous([[1, 0.4, 0], [0.4, 1, 0], [0, 0, 1]])
    _, turns, scales = rotations.decompose(np.array([sheared, homogeneous(np.zeros((3, 3)))]))
    assert turns == pytest.approx(np.array([[1, 0, 0, 0], [1, 0, 0, 0]]))
    assert scales == pytest.approx(np.array([[1, 1, 1], [0, 0, 0]]))


def test_a_flat_matrix_is_inverted_along_the_axes_that_it_has():
    regular = homogeneous(np.random.default_rng(0).normal(size=(3, 3)), (1, 2, 3))
    flat = homogeneous(np.diag([2.0, 0, 4]), (2, 5, 4))
    inverses = rotations.invert(np.array([regular, flat]))
    assert inverses[0] @ regular == pytest.approx(np.eye(4))
    assert inverses[1] == pytest.approx(homogeneous(np.diag([0.5, 0, 0.25]), (-1, 0, -1)))


def test_the_uneven_part_is_the_stretch_after_a_rotation_at_a_volume_of_one():
    stretch = rodrigues(X, 0.7) @ np.diag([2, 1, 0.5]) @ rodrigues(X, -0.7)
    assert rotations.uneven_part(-3 * stretch @ rodrigues(Y, 1)) == pytest.approx(stretch)


@pytest.mark.parametrize("scales", [(3, 3, 3.000001), (1, 2, 0)])
def test_an_even_or_flat_transform_has_no_uneven_part(scales):
    assert rotations.uneven_part(rodrigues(Y, 1) * scales).tolist() == np.eye(3).tolist()
