import numpy as np
import pytest

from avatar_addon.geometry.two_bones import bend_for, middle_joint, span_for


def test_bones_of_three_and_four_span_five_at_a_right_angle():
    assert bend_for(3.0, 4.0, 5.0) == pytest.approx(np.pi / 2)
    assert span_for(3.0, 4.0, np.pi / 2) == pytest.approx(5)
    assert middle_joint(3.0, 4.0, 5.0) == pytest.approx((1.8, 2.4))


def test_limbs_that_are_laid_out_in_a_plane_are_solved():
    random = np.random.default_rng(0)
    upper, lower = random.uniform(0.2, 2, (2, 30))
    bend = random.uniform(0.05, 3, 30)
    tail = upper + lower * np.exp(1j * bend)  # the upper bone lies along the real axis
    span = np.abs(tail)
    joint_from_line = upper * span / tail
    assert span_for(upper, lower, bend) == pytest.approx(span)
    assert bend_for(upper, lower, span) == pytest.approx(bend)
    along, out = middle_joint(upper, lower, span)
    assert along == pytest.approx(joint_from_line.real)
    assert out == pytest.approx(np.abs(joint_from_line.imag))


def test_a_span_that_cannot_be_made_leaves_the_limb_straight_or_folded():
    spans = np.array([9, 0.5])
    assert bend_for(3.0, 4.0, spans) == pytest.approx((0, np.pi))
    assert middle_joint(3.0, 4.0, spans)[1].tolist() == [0, 0]


def test_degenerate_limbs_give_numbers():
    assert np.isfinite(bend_for(np.zeros(1), np.ones(1), np.ones(1))).all()
    assert 0 < span_for(1.0, 1.0, np.pi) < 1e-5
