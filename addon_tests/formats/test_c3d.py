from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from addon_tests.support.builds import BUILDS, walking
from addon_tests.support.humanoids import joints, turn
from addon_tests.support.markers import c3d_by_hand, c3d_of, markers_on
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.formats import c3d, c3d_points
from avatar_addon.geometry.arrays import dot, unit

WALK = walking(BUILDS["usual"][0], strides=2)
MARKERS = markers_on(WALK)
FILE = c3d_of(MARKERS)
LIMBS = (("UpperArm", "LowerArm"), ("LowerArm", "Hand"), ("UpperLeg", "LowerLeg"), ("LowerLeg", "Foot"))


def read(data, **options):
    return c3d.decode(data, Path("walk.c3d"), Report(), options.pop("stated", {}), **options)


def places(avatar):
    return np.array(list(joints(avatar, avatar.clips[0]).values()))


def test_the_fitted_limbs_point_as_those_that_wore_the_markers():
    ours, theirs = (joints(each, each.clips[0]) for each in (read(FILE), WALK))
    for a, b in ((side + a, side + b) for side in ("left", "right") for a, b in LIMBS):
        assert dot(unit(ours[b] - ours[a]), unit(theirs[b] - theirs[a])).min() > np.cos(np.radians(10)), a


def test_units_axes_and_spellings_change_nothing():
    axes = turn((1, 0, 0), -90) @ turn((0, 0, 1), 90)
    other = {f"Anna:{name.replace('ASI', 'FWT').lower()} ": track @ axes.T for name, track in MARKERS.items()}
    assert np.allclose(places(read(c3d_of(other, unit="m"))), places(read(FILE)), atol=1e-3)


def test_a_gap_is_filled_from_the_neighbours():
    hidden = np.where((np.abs(np.arange(len(MARKERS["LTOE"])) - 20) < 6)[:, None], np.nan, MARKERS["LTOE"])
    assert np.abs(places(read(c3d_of(MARKERS | {"LTOE": hidden}))) - places(read(FILE))).max() < 0.03


def test_unknown_markers_are_listed_and_a_map_names_them(tmp_path):
    (tmp_path / "a.c3d").write_bytes(c3d_of({name.replace("LKNE", "Knie"): t for name, t in MARKERS.items()}))
    with pytest.raises(AvaportError, match=r'lacks the markers LKNE.*"Knie".*--marker-map'):
        c3d.read(tmp_path / "a.c3d", Report())
    (tmp_path / "map.toml").write_text('LKNE = "knie"')
    assert np.allclose(places(c3d.read(tmp_path / "a.c3d", Report(), tmp_path / "map.toml")), places(read(FILE)))


def test_several_subjects_are_listed_and_one_is_chosen():
    data = c3d_of({f"{who}:{name}": t * size for who, size in (("Ann", 1), ("Bo", 0.5)) for name, t in MARKERS.items()})
    with pytest.raises(AvaportError, match=r'"Ann".*"Bo".*--subject'):
        read(data)
    assert read(data, subject="bo").size == pytest.approx(read(FILE).size / 2, rel=0.01)


@pytest.mark.parametrize("size", [0, 100, 700, len(FILE) - 2000])
def test_a_cut_file_is_refused(size):
    with pytest.raises(AvaportError, match="not a whole C3D file"):
        read(FILE[:size])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 2500), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_is_refused_or_gives_finite_numbers(place, damage):
    try:
        avatar = read(FILE[:place] + damage + FILE[place + len(damage) :])
    except AvaportError as error:
        assert "walk.c3d" in str(error)
    else:
        assert np.isfinite(places(avatar)).all()


@pytest.mark.parametrize("processor", ["Intel", "DEC", "SGI"])
@pytest.mark.parametrize("reals", [True, False])
def test_every_number_format_gives_the_points(processor, reals):
    capture = c3d_points.read_capture(c3d_by_hand(MARKERS, processor, reals, first_frame=0), "a")
    assert (capture.labels, capture.fps) == (list(MARKERS), 30)
    assert capture.points == pytest.approx(np.stack(list(MARKERS.values()), axis=1), abs=2e-4)


def test_markers_after_255_other_points_are_found():
    others = {f"Prop:{number}": MARKERS["LTOE"] for number in range(255)}
    assert np.allclose(places(read(c3d_by_hand(others | MARKERS))), places(read(FILE)), atol=1e-4)


def test_a_long_file_has_all_its_frames():
    track = np.linspace((1, 1, 1), (2, 2, 2), 70_000)
    assert np.allclose(c3d_points.read_capture(c3d_by_hand({"A": track}), "a").points[:, 0], track)


@pytest.mark.parametrize(
    "labels",
    [
        "*_IAS *_IPS *_FLE *_FAL *_FCC *_FM2 *_SAE *_HLE *_RSP *_UHE",
        "Jo_Waist*Front Jo_Waist*Back Jo_*KneeOut Jo_*AnkleOut Jo_*HeelBack Jo_*Forefoot2 Jo_*ShoulderTop "
        "Jo_*ElbowOut Jo_*WristIn Jo_*WristOut",
    ],
)
def test_the_sets_of_qualisys_are_known(labels):
    renamed = [label.replace("*", side) for side in "LR" for label in labels.split()]
    data = c3d_by_hand(dict(zip(renamed, MARKERS.values(), strict=True)))
    assert np.allclose(places(read(data)), places(read(FILE)), atol=1e-4)


def test_one_marker_on_each_wrist_is_enough():
    markers = {name: track for name, track in MARKERS.items() if "WR" not in name}
    markers |= {f"{side}WRI": (MARKERS[f"{side}WRA"] + MARKERS[f"{side}WRB"]) / 2 for side in "LR"}
    assert np.allclose(places(read(c3d_of(markers))), places(read(FILE)), atol=1e-3)


def test_a_capture_of_the_legs_is_called_that():
    legs = {name: track for name, track in MARKERS.items() if name[1:] not in {"SHO", "ELB", "WRA", "WRB"}}
    with pytest.raises(AvaportError, match="on the legs but none on the arms"):
        read(c3d_of(legs))


def test_frames_before_the_body_is_in_view_and_after_are_left_out():
    late = {name: np.pad(track, ((80, 50), (0, 0)), constant_values=np.nan) for name, track in MARKERS.items()}
    assert np.allclose(places(read(c3d_of(late))), places(read(FILE)))
