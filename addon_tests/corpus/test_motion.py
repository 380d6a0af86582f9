import json

import numpy as np
import pytest

from addon_tests.support.corpus import AVATAR_FOLDER, MOTION_FOLDER, SHARED
from addon_tests.support.fidelity import compare
from addon_tests.support.humanoids import joints
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.humanoid.recognition.recognise import recognise
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model.leaps import without_calibration

pytestmark = [pytest.mark.corpus, pytest.mark.skipif(not SHARED.exists(), reason="needs ../shared")]


def opened(path):
    return run(open_source(path, Settings(), Report()))


def test_markers_and_their_bvh_give_the_same_walk(avaport, tmp_path):
    files = MOTION_FOLDER / "02_01.c3d", MOTION_FOLDER / "02_01.bvh"
    done = avaport("retarget", files[0], "--onto", files[1], "-o", tmp_path / "a.mp4", "--name", "Fitted")
    assert not done.returncode, done.stderr
    both = opened(tmp_path / "a.mp4")
    own, fitted = without_calibration(both.clips[0]), both.clips[1]
    assert compare(recognise(both), own, recognise(both), fitted).degrees.mean() < 10


def test_travel_on_a_root_bone_arrives_on_the_root_bone(avaport, tmp_path):
    source, onto = (SHARED / "faults" / f"{name}_root_bone.blend" for name in ("travel_on", "target_with"))
    assert not avaport("retarget", source, "--onto", onto, "-o", tmp_path / "a.mp4").returncode
    result = opened(tmp_path / "a.mp4")
    assert np.ptp(joints(result, result.clips[-1])["Root"], axis=0).max() == pytest.approx(2, rel=0.1)


def test_a_capture_arrives_named_looped_and_without_its_t_pose(avaport, tmp_path):
    source, onto = MOTION_FOLDER / "02_01.bvh", AVATAR_FOLDER / "Godette_VRM0.vrm"
    options = "--loop", "--fps", "30", "--name", "Stroll", "--json"
    report = json.loads(avaport("retarget", source, "--onto", onto, "-o", tmp_path / "a.mp4", *options).stdout)
    result = opened(tmp_path / "a.mp4")
    assert "Calibration" in report["findings"] and (result.clips[0].name, result.fps) == ("Stroll", 30)
    assert 30 < result.clips[0].span < 36


def test_a_thumbnail_gives_way_before_the_avatar(avaport, tmp_path):
    source = AVATAR_FOLDER / "Godette_VRM0.vrm"
    assert not avaport("convert", source, "-o", tmp_path / "a.mp4", "--max-size", "70kB").returncode
    assert opened(tmp_path / "a.mp4").triangle_count == opened(source).triangle_count
