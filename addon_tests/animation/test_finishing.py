import numpy as np
import pytest

from addon_tests.support.builds import BUILDS, keyed, walking
from addon_tests.support.measures import vertex_gap_mm
from avatar_addon.animation.finishing import says_nothing
from avatar_addon.core.errors import SettingsError
from avatar_addon.core.option_kinds import span_of
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.jobs.pipeline.clip_finishing import finish_clips

BODY = BUILDS["usual"][0]
WALK = walking(BODY, strides=3)


@pytest.mark.parametrize("name", ["Armature|mixamo.com|Layer0", "mixamo.com", "Take 001", "Anim_0", "Rig|Action.001"])
def test_an_exporters_name_says_nothing(name):
    assert says_nothing(name)


@pytest.mark.parametrize("name", ["Armature|Walk", "Take cover", "走る", "Walk_01"])
def test_an_artists_name_says_something(name):
    assert not says_nothing(name)


@pytest.mark.parametrize("typed", [(0.5, 2), ("0.5", "2"), "0.5-2", " .5 : 2 ", ("0.5,2",)])
def test_seconds_are_read_as_people_type_them(typed):
    assert span_of(typed) == (0.5, 2)


@pytest.mark.parametrize("typed", ["2-1", "", "soon", (1, 2, 3), "nan", "1,5"])
def test_other_seconds_are_refused(typed):
    with pytest.raises(SettingsError, match="a start and a later end"):
        span_of(typed)


def finished(avatar, settings, report):
    return run(finish_clips(avatar, settings, report))


@pytest.mark.slow
def test_another_rate_records_how_far_the_frames_between_are_off():
    turned = {"spine": ((1, 0, 0), 90)}
    twitch = keyed(BODY, "Twitch", 1, [{}, turned, {}])
    result = finished(twitch, Settings(fps=1), Report())  # only the two ends are left, where it stands upright
    assert result.changes[-1].error_mm >= vertex_gap_mm(twitch, keyed(BODY, "Twitch", 1, [{}, {}])) - 0.01 > 400
    assert finished(twitch, Settings(fps=2 * twitch.fps), Report()).changes[-1].error_mm < 0.01


def test_a_loop_records_how_far_closing_it_moved_the_end():
    bow = keyed(BODY, "Bow", 0.25, [{}, {"spine": ((1, 0, 0), 30)}])
    result = finished(bow, Settings(loop=True), Report())
    assert result.changes[-1].error_mm >= vertex_gap_mm(bow, result) > 200


def test_the_verdict_says_that_trimming_moved_the_reference():
    report = Report(files={"a.mp4": 9}, error_mm=0.5)
    finished(WALK, Settings(trim="0.5-2"), report).summarise(report)
    assert report.verdict == "9 bytes. Off by at most 0.5 mm, apart from what was meant to change (trim)."


def test_a_clip_is_trimmed_resampled_and_named():
    result = finished(WALK, Settings(trim=(0.5, 2), fps=10, name="Stroll"), Report())
    (clip,), start = result.clips, WALK.clips[0].at(np.array([0.5 * WALK.fps]))
    assert (clip.name, result.fps, clip.frames.tolist()) == ("Stroll", 10, list(range(16)))
    assert np.allclose(clip.rotations[0], start.rotations[0])


def test_a_loop_is_whole_strides_and_ends_as_it_starts():
    (clip,) = finished(WALK, Settings(trim=(0.25, 2.125), loop=True), report := Report()).clips
    assert clip.span == WALK.fps and not report.warnings
    assert np.allclose(clip.rotations[0], clip.rotations[-1]) and np.allclose(*clip.translations[[0, -1]])


def test_a_clip_with_no_cycle_is_closed_and_warned_of():
    bow = keyed(BODY, "Bow", 2, [{}, {"spine": ((1, 0, 0), 80)}])
    (clip,) = finished(bow, Settings(loop=True), report := Report()).clips
    assert np.allclose(clip.rotations[0], clip.rotations[-1]) and "does not repeat itself" in report.warnings[0]


def test_a_start_past_the_end_is_refused():
    with pytest.raises(SettingsError, match=r"lasts 3\.00 s"):
        finished(WALK, Settings(trim="5-6"), Report())
