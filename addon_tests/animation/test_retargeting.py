from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.fidelity import compare
from addon_tests.support.humanoids import bare, degrees_between, figure, joints, posed, turn, turns_of, with_loose_feet
from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.core.errors import SettingsError
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.geometry import rotations
from avatar_addon.geometry.arrays import length, unit
from avatar_addon.humanoid.recognition.recognise import recognise
from avatar_addon.jobs.inputs.motions import chosen_clips
from avatar_addon.jobs.steps.clips.retarget import Retarget
from avatar_addon.jobs.steps.runner import run_steps
from avatar_addon.model import edits
from avatar_addon.model.mesh import ShapeKey

X, Y, Z = np.eye(3)
BUILDS = {
    "plain": figure(),
    "a-pose": figure(arms_down=45, rolls=True, twist=True),
    "stubby": figure(thigh=0.23, shin=0.15, foot=0.15, hips=0.15),
    "loose feet": with_loose_feet(figure(spine=1)),
    "turned, in centimetres": edits.transform(figure(spine=5), turn(Z, 90), 100.0, np.array([30.0, 0, 0])),
}


def only(avatar, name):
    return avatar.with_clips(next(clip for clip in avatar.clips if clip.name == name))


def played(source, onto, **options):
    return retarget(source, onto, Report(), **options)[0]


@pytest.mark.parametrize("skinned", [True, False])
@pytest.mark.parametrize("build", BUILDS)
def test_limbs_point_as_the_source_s_and_feet_stay_planted(sample, build, skinned):
    source, onto = sample if skinned else bare(sample), BUILDS[build]
    for clip, result in zip(source.clips, retarget(source, onto, Report()), strict=True):
        measured = compare(recognise(source), clip, recognise(onto), result)
        assert measured.degrees.mean() < 8
        assert measured.extra_slide["Foot"].mean() < 0.01
        assert np.abs(measured.sole_metres).max() < 0.02


def test_the_measure_sees_feet_that_slide_and_float(sample):
    source, onto = only(sample, "Walk"), figure()
    result = played(source, onto)
    result.translations[:, 0] = result.translations[:, 0] * 1.3 + (0, 0.05, 0)
    measured = compare(recognise(source), source.clips[0], recognise(onto), result)
    assert measured.extra_slide["Foot"].mean() > 0.2
    assert measured.sole_metres.mean() > 0.03


def test_jitter_in_a_captured_foot_does_not_shake_the_knee(sample):
    source, onto = bare(only(sample, "Idle")), BUILDS["stubby"]
    clip = source.clips[0].at(np.arange(1, 60, 0.25))
    foot = source.skeleton.names.index("Foot.L")
    noise = rotations.from_vector(np.random.default_rng(0).normal(0, 0.03, (len(clip.frames), 3)))
    clip.rotations[:, foot] = rotations.multiply(clip.rotations[:, foot], noise)
    knee = joints(onto, played(source.with_clips(clip), onto))["leftLowerLeg"]
    assert length(np.diff(knee[5:-5], 2, axis=0)).max() < 0.004


def test_an_avatar_gets_its_own_clips_back(sample):
    for clip, result in zip(sample.clips, retarget(sample, sample, Report()), strict=True):
        before, after = joints(sample, clip), joints(sample, result)
        for name in before:  # its own slight sliding is taken out, and a nearly straight knee moves far for that
            assert length(before[name] - after[name]).max() < (0.02 if name.startswith("LowerLeg") else 0.01)


def test_an_a_pose_with_rolled_bones_reaches_the_t_pose_untwisted():
    source = posed(figure(arms_down=45, rolls=True), leftUpperArm=(Y, -45), rightUpperArm=(Y, 45))
    turns = turns_of(figure(), played(source, figure()))
    for bone in ("leftUpperArm", "leftLowerArm", "leftHand"):
        assert degrees_between(turns[bone][[0, -1]], np.array([turn(Y, 45), np.eye(3)])).max() < 0.01
    assert degrees_between(turns["leftShoulder"], np.eye(3)).max() < 0.01


def test_travel_is_scaled_by_leg_length_and_turned_to_the_avatar_s_facing(sample):
    source = only(sample, "Walk")
    onto = edits.transform(sample, turn(Z, 90), 2.0, np.zeros(3))
    hips = joints(onto, played(source, onto))["Hips"]
    assert hips[-1] - hips[0] == pytest.approx([1.8, 0, 0], abs=0.01)


def test_a_loop_stays_a_loop_and_can_be_made_in_place(sample):
    onto = BUILDS["stubby"]
    at = joints(onto, played(only(sample, "Walk"), onto, in_place=True))
    assert np.abs(at["hips"][:, :2]).max() < 0.04
    assert max(length(points[0] - points[-1]) for points in at.values()) < 0.002


def test_a_jump_leaves_the_floor(sample):
    onto = figure()
    assert joints(onto, played(only(sample, "Jump"), onto))["leftToes"][:, 2].max() > 0.3


def test_feet_that_hang_from_the_root_stay_on_their_shins(sample):
    onto = BUILDS["loose feet"]
    at = joints(onto, played(only(sample, "Walk"), onto))
    assert length(at["leftFoot"] - at["leftLowerLeg"]) == pytest.approx(0.42, abs=1e-3)


def test_an_avatar_that_lies_at_rest_stands_up(sample):
    onto = edits.transform(figure(), turn(X, -90), 1.0, np.zeros(3))
    at = joints(onto, played(only(sample, "Idle"), onto))
    assert (at["head"][0, 2], at["leftToes"][0, 2]) == pytest.approx((1.52, 0.02), abs=0.02)


def test_a_capture_s_floor_is_found_and_its_start_is_moved_to_the_avatar(sample):
    source = edits.transform(bare(only(sample, "Walk")), np.eye(3), 30.0, np.array([0, 0, -27.0]))
    source.clips[0].translations[:, 0] += np.array([200, 90, 31]) @ source.skeleton.rest[0, :3, :3]
    at = joints(figure(), played(source, figure()))
    assert at["hips"][0, :2] == pytest.approx([0, 0], abs=0.03)
    assert at["leftToes"][:, 2].min() == pytest.approx(0.02, abs=0.005)


def test_a_bend_is_spread_over_a_longer_spine():
    source = posed(figure(spine=2), spine=(X, 20), chest=(X, 40))
    onto = figure(spine=5)
    turns = turns_of(onto, played(source, onto))
    leans = [degrees_between(turns[bone][-1], np.eye(3)) for bone in ("spine", "a", "b", "chest", "upperChest")]
    assert np.diff(leans).min() >= 0 and np.diff(leans).max() < 25
    assert leans[-1] == pytest.approx(60, abs=0.1)


@pytest.mark.parametrize(
    "twist, shares", [(False, {"leftLowerArm": 55}), (True, {"leftLowerArm": 30, "leftTwist": 90})]
)
def test_a_hand_s_twist_is_shared_along_the_forearm(twist, shares):
    onto = figure(twist=twist)
    turns = turns_of(onto, played(posed(figure(), leftHand=(X, 110)), onto))
    for bone, degrees in (shares | {"leftHand": 110}).items():
        assert degrees_between(turns[bone][-1], turn(X, degrees)) < 0.1


def test_a_capture_s_elbow_bends_about_the_avatar_s_hinge():
    source = bare(posed(figure(), leftLowerArm=(turn(X, 40) @ -Z, 90)))
    clip = played(source, figure())
    turns = turns_of(figure(), clip)
    at = joints(figure(), clip)
    forearm = unit(at["leftHand"][-1] - at["leftLowerArm"][-1]) @ turns["leftUpperArm"][-1]
    assert forearm == pytest.approx([0, -1, 0], abs=0.01)


def test_fingers_are_carried_or_reported():
    source, report = posed(figure(fingers=True), "Point", leftMiddleProximal=(Y, 70)), Report()
    onto = figure(fingers=True, arms_down=40, rolls=True)
    at = joints(onto, retarget(source, onto, report)[0])
    assert unit(at["leftMiddleDistal"][-1] - at["leftMiddleProximal"][-1]) == pytest.approx(turn(Y, 70) @ X, abs=1e-6)
    assert not report.warnings
    retarget(source, figure(), report)
    assert 'lacks joints that "Point" moves: left fingers.' in report.warnings[0]


def test_a_clip_keeps_its_length_in_seconds_and_its_face(sample):
    onto = figure()
    key = ShapeKey("Fcl_ALL_Joy", np.array([0]), np.ones((1, 3)))
    onto = replace(onto, fps=24.0, meshes=(replace(onto.meshes[0], shape_keys=(key,)),))
    clip = played(only(sample, "Wave"), onto)
    assert clip.span / 24 == pytest.approx(2)
    assert [(track.key, track.values.max()) for track in clip.shapes] == [("Fcl_ALL_Joy", 1)]


def test_one_frame_and_sparse_keys_are_played():
    source = posed(figure(), frames=2, leftUpperArm=(Y, 60))
    assert len(played(source.with_clips(source.clips[0].take(slice(1))), figure()).frames) == 1
    assert np.diff(played(source.with_clips(source.clips[0].retimed(60)), figure()).frames).max() <= 2.001


def test_new_clips_keep_their_names_and_nothing_is_lost(sample):
    report = Report()
    result = run(run_steps(sample, report, Retarget((only(sample, "Walk"),))))
    assert [clip.name for clip in result.clips] == ["Wave", "Idle", "Walk.001", "Jump", "Walk"]
    assert 'the avatar\'s own is now "Walk.001"' in report.warnings[0]


def test_clips_are_chosen_by_name_or_by_label(sample):
    library = sample.with_clips(*(replace(sample.clips[0], name=name) for name in ("Jog_Fwd", "Sprint", "Idle", "x")))
    assert [clip.name for clip in chosen_clips([library], ("run", "x"))[0].clips] == ["Jog_Fwd", "Sprint", "x"]
    with pytest.raises(SettingsError, match=r'"Salute".*under the labels Run, Idle'):
        chosen_clips([library], ("Salute",))
