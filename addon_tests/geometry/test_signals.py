import numpy as np
import pytest

from avatar_addon.geometry import signals


def uneven_times(seed, count=40):
    return 3 + np.cumsum(np.random.default_rng(seed).uniform(0.01, 0.08, count))


def test_a_fade_is_a_smoothstep_in_either_direction():
    values = np.array([0, 2, 3, 4, 6, 9])
    assert signals.fade(values, 2, 6).tolist() == [0, 0, 5 / 32, 0.5, 1, 1]
    assert signals.fade(values, 6, 2).tolist() == [1, 1, 27 / 32, 0.5, 0, 0]


def test_sampling_is_linear_and_holds_the_ends():
    values = np.array([[0.0, 8], [4, 0], [4, 2]])
    found = signals.sampled(np.array([0, 1.5, 4, 9]), np.array([1.0, 3, 5]), values)
    assert found.tolist() == [[0, 8], [1, 6], [4, 1], [4, 2]]


def test_a_steady_speed_is_found_up_to_both_ends():
    times = uneven_times(0)
    assert signals.speeds(times, np.outer(times, (3, 0, 4))) == pytest.approx(np.full(40, 5))


def test_the_speed_of_a_fall_between_its_frames():
    times = np.arange(61) / 60
    at = np.array([0.21, 0.5, 0.777])
    assert signals.speeds(times, 5 * times[:, None] ** 2, at) == pytest.approx(10 * at)


def test_jitter_from_frame_to_frame_is_no_speed():
    times = np.arange(30) / 120
    jitter = (np.arange(30) % 2)[:, None] * 0.01
    assert signals.speeds(times, jitter)[2:-2] == pytest.approx(np.zeros(26), abs=1e-9)


def test_a_single_frame_has_no_speed():
    assert signals.speeds(np.array([2.0]), np.ones((1, 3))).tolist() == [0]


@pytest.mark.parametrize("seconds", [0, 0.1, 0.5, 99])
def test_the_least_value_nearby_agrees_with_a_search(seconds):
    times = uneven_times(1)
    values = np.random.default_rng(1).normal(size=40)
    expected = [values[np.abs(times - time) <= seconds].min() for time in times]
    assert signals.least_within(times, values, seconds).tolist() == expected


def test_an_impulse_spreads_to_a_hann_window():
    impulse = np.zeros((7, 1))
    impulse[3] = 1
    assert signals.hann_filtered(impulse, 2).ravel() == pytest.approx((0, 0, 0.25, 0.5, 0.25, 0, 0))


@pytest.mark.parametrize("times", [uneven_times(2), np.array([0, 0.001]), np.array([0, 1e7])])
def test_steady_travel_is_its_own_trend(times):
    line = np.outer(times, (2, -1)) + 5
    assert signals.trend(times, line, 0.3) == pytest.approx(line)


def test_a_trend_keeps_what_is_slow_and_both_ends_and_drops_what_is_quick():
    times = np.arange(481) / 120
    slow = np.sin(times)
    points = (slow + np.cos(2 * np.pi * 8 * times))[:, None]
    trend = signals.trend(times, points, 0.25)[:, 0]
    assert trend[40:-40] == pytest.approx(slow[40:-40], abs=0.02)
    assert trend[[0, -1]] == pytest.approx(points[[0, -1], 0])


def test_an_envelope_rises_gently_to_a_spike_and_is_flat_far_from_it():
    times = np.arange(241) / 60
    spike = np.where(times == 2, 1.0, 0.0)
    envelope = signals.envelope(times, spike, 0.4)
    assert envelope[120] == pytest.approx(1)
    assert envelope[[96, 144]] == pytest.approx((0.5, 0.5), abs=0.06)
    assert np.abs(np.diff(envelope)).max() < 0.05
    assert envelope[np.abs(times - 2) > 0.85] == pytest.approx(0)


@pytest.mark.parametrize("count", [1, 2, 40])
def test_an_envelope_is_nowhere_below_its_values(count):
    values = np.random.default_rng(count).normal(size=count)
    assert (signals.envelope(uneven_times(3, count), values, 0.05) >= values).all()


@pytest.mark.parametrize(
    ("mask", "expected"),
    [([1, 1, 0, 1, 0, 1], [(0, 0.5), (1.5, 1.5), (2.5, 2.5)]), ([1] * 6, [(0, 2.5)]), ([0] * 6, [])],
)
def test_stretches_of_a_mask(mask, expected):
    assert signals.stretches(np.arange(6) / 2, np.array(mask, bool)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_relaxed_curve_is_the_least_squares_solution(seed):
    random = np.random.default_rng(seed)
    times = uneven_times(seed, 12)
    wanted = random.normal(size=(12, 2)) @ (1, 1j)
    steps = random.normal(size=(11, 2)) @ (1, 1j)
    weights = random.uniform(0, 2, 12)
    stiffness = random.uniform(0.02, 0.3, 11)
    midpoints = np.concatenate([times[:1], (times[1:] + times[:-1]) / 2, times[-1:]])
    position_scales = np.sqrt(weights * np.diff(midpoints))
    step_scales = stiffness / np.sqrt(np.diff(times))
    equations = np.vstack([np.diag(position_scales), step_scales[:, None] * np.diff(np.eye(12), axis=0)])
    targets = np.concatenate([position_scales * wanted, step_scales * steps])
    expected = np.linalg.lstsq(equations, targets, rcond=None)[0]
    assert signals.relaxed(times, wanted, weights, steps, stiffness, cyclic=False) == pytest.approx(expected)


def test_a_cyclic_curve_damps_a_sine_as_an_endless_spring_would():
    times = np.linspace(0, 1, 201)
    sine = np.sin(2 * np.pi * times)
    curve = signals.relaxed(times, sine, np.ones(201), np.zeros(200), np.full(200, 0.1), cyclic=True)
    gain = 1 / (1 + (2 * np.pi * 0.1) ** 2)
    assert curve == pytest.approx(gain * sine, abs=1e-3)


def test_a_cyclic_curve_ends_as_it_starts_even_if_its_steps_lead_away():
    curve = signals.relaxed(uneven_times(4), np.zeros(40), np.ones(40), np.ones(39), np.full(39, 5.0), cyclic=True)
    assert curve[-1] == pytest.approx(curve[0])


def test_a_single_frame_stays_where_it_is_wanted():
    none = np.zeros(0)
    assert signals.relaxed(np.zeros(1), np.array([4.0]), np.ones(1), none, none, cyclic=True).tolist() == [4]
