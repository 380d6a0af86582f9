import numpy as np
import pytest

from avatar_addon.geometry import raster


def test_a_texel_grows_to_a_square_that_wraps_round_the_edge():
    mask = np.zeros((7, 9), bool)
    mask[1, 8] = True
    expected = np.zeros((7, 9), bool)
    expected[np.ix_([6, 0, 1, 2, 3], [6, 7, 8, 0, 1])] = True
    assert raster.grown(mask, 2).tolist() == expected.tolist()


@pytest.mark.parametrize(("width", "height"), [(5, 6), (3, 5), (7, 12), (10, 7), (1, 1)])
def test_shrinking_takes_the_mean_of_the_area_that_is_covered(width, height):
    pixels = np.random.default_rng(0).random((12, 10, 2), np.float32)
    on_common_grid = pixels.astype(float).repeat(height, axis=0).repeat(width, axis=1)
    expected = on_common_grid.reshape(height, 12, width, 10, 2).mean(axis=(1, 3))
    assert raster.resized(pixels, width, height) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("size", [8, 11])
def test_enlarging_interpolates_between_the_texels_centres(size):
    line = np.array([0, 1, 0.2, 0.7], np.float32)
    expected = np.interp((np.arange(size) + 0.5) / size, (np.arange(4) + 0.5) / 4, line)
    assert raster.resized(line.reshape(1, 4, 1), size, 1).ravel() == pytest.approx(expected, abs=1e-6)
    assert raster.resized(line.reshape(4, 1, 1), 1, size).ravel() == pytest.approx(expected, abs=1e-6)


def test_one_known_colour_fills_an_image_of_odd_size():
    pixels = np.full((13, 9, 3), 99, np.float32)
    known = np.zeros((13, 9), bool)
    known[2:5, 1:4] = True
    pixels[known] = (0.2, 0.5, 0.9)
    assert raster.filled(pixels, known) == pytest.approx(np.tile((0.2, 0.5, 0.9), (13, 9, 1)), abs=1e-5)


def test_a_gap_is_filled_with_a_slope_from_one_side_to_the_other():
    pixels = np.full((4, 16, 1), -50, np.float32)
    pixels[:, :2] = 0
    pixels[:, -2:] = 1
    row = raster.filled(pixels, pixels[..., 0] >= 0)[0, :, 0]
    assert row[[0, 1, -2, -1]].tolist() == [0, 0, 1, 1]
    assert np.diff(row).min() >= 0
    assert np.diff(row).max() < 0.3


def test_nothing_is_filled_from_nothing():
    pixels = np.arange(12, dtype=np.float32).reshape(3, 4, 1)
    assert raster.filled(pixels, np.zeros((3, 4), bool)).tolist() == pixels.tolist()


def test_islands_bleed_their_own_colours_and_the_rest_lies_between():
    pixels = np.zeros((22, 30, 1), np.uint8)
    pixels[4:6, 0:2] = 100
    pixels[14:16, 16:18] = 200
    known = pixels[..., 0] > 0
    bled = raster.bled(pixels, known, texels=2)
    assert (bled[2:8, [28, 29, 0, 1, 2, 3]] == 100).all()
    assert (bled[12:18, 14:20] == 200).all()
    assert bled.min() == 100
    assert bled.max() == 200
    assert 100 < bled[10, 10, 0] < 200
    assert np.count_nonzero(pixels) == np.count_nonzero(known) == 8


def test_uvs_run_along_columns_and_rows_and_repeat():
    pixels = np.array([[0, 1, 2, 3], [10, 11, 12, 13]])
    uvs = np.array([(0, 0), (0.6, 0.4), (0.3, 0.5), (1, 1), (-0.1, -0.1), (2.3, 0.2)])
    assert raster.sample(pixels, uvs).tolist() == [0, 2, 11, 0, 13, 1]
