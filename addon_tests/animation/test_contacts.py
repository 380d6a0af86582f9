from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.builds import ARMS_DOWN, BUILDS, arm_inside, keyed, skin_heights, solid, walking
from addon_tests.support.humanoids import assembled, bones_of, joints
from avatar_addon.animation.retarget import retargeting
from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.core.report import Report
from avatar_addon.geometry.arrays import length

USUAL, X, Y, Z = BUILDS["usual"][0], (1, 0, 0), (0, 1, 0), (0, 0, 1)
ARMS_UP = {"leftUpperArm": (Y, -80), "rightUpperArm": (Y, 80)}
MOTIONS = {
    "walk": walking(USUAL),
    "cartwheel": keyed(USUAL, "Wheel", 2, [{"hips": (Y, angle), **ARMS_UP} for angle in range(0, 361, 30)]),
    "lying": keyed(USUAL, "Lie", 1, [{"hips": (X, -90)}] * 2),
    "bow": keyed(USUAL, "Bow", 1, [ARMS_DOWN, {"spine": (X, 110), **ARMS_DOWN}]),
}


def played(source, onto, report=None):
    return retarget(source, onto, report or Report(), by_skin=True)[0]


@pytest.mark.parametrize("motion", MOTIONS)
@pytest.mark.parametrize("build", BUILDS)
def test_nothing_sinks_below_the_floor(build, motion):
    avatar = BUILDS[build][0]
    assert skin_heights(avatar, played(MOTIONS[motion], avatar)).min() > -0.01 * np.ptp(avatar.bounds[:, 2])


def test_a_round_back_lies_on_the_floor():
    avatar = BUILDS["round"][0]
    assert skin_heights(avatar, played(MOTIONS["lying"], avatar)).max() < 0.02


def test_arms_stay_out_of_a_belly(monkeypatch):
    avatar, parts = BUILDS["round"]
    solved = arm_inside(avatar, parts, played(MOTIONS["walk"], avatar)).sum()
    monkeypatch.setattr(retargeting, "find_touches", lambda *_: None)
    assert solved < 0.1 * arm_inside(avatar, parts, played(MOTIONS["walk"], avatar)).sum()


def test_hands_that_meet_still_do_on_wide_shoulders():
    source = keyed(USUAL, "Clap", 1, [{}, *[{"leftUpperArm": (Z, -105), "rightUpperArm": (Z, 105)}] * 2])
    wide = solid(shoulders=0.33)[0]
    theirs, ours = (joints(a, clip) for a, clip in ((source, source.clips[0]), (wide, played(source, wide))))
    assert (
        length(ours["leftHand"] - ours["rightHand"])[-1] < length(theirs["leftHand"] - theirs["rightHand"])[-1] + 0.08
    )


def test_hands_that_cannot_meet_are_warned_of_with_their_frames():
    source = keyed(USUAL, "Clap", 1, [{}, *[{"leftUpperArm": (Z, -105), "rightUpperArm": (Z, 105)}] * 2])
    played(source, solid(shoulders=0.45, arm=0.2)[0], report := Report())
    assert "the hands cannot meet on frames" in " ".join(report.warnings)


def test_the_root_bone_carries_the_travel():
    (clip,), onto = MOTIONS["walk"].clips, solid(root=True)[0]
    way = np.outer(np.linspace(0, 2, len(clip.frames)), USUAL.skeleton.unbind[0, :3, :3] @ (0, -1, 0))
    source = USUAL.with_clips(
        replace(clip, translations=clip.translations + way[:, None] * np.eye(len(USUAL.skeleton))[0, :, None])
    )
    places = joints(onto, played(source, onto))
    assert places["root"][-1] == pytest.approx((0, -2, 0), abs=0.1)
    assert np.abs(places["hips"] - places["root"])[:, :2].max() < 0.1


@pytest.mark.parametrize("lacking", [("leftHand",), ("leftHand", "rightHand"), ("leftFoot", "rightFoot")])
def test_a_humanoid_may_lack_hands_or_feet(lacking):
    onto = assembled({name: bone for name, bone in bones_of(USUAL).items() if name not in lacking})
    places = joints(onto, played(MOTIONS["walk"], onto))
    assert (places["leftUpperArm"] - places["leftLowerArm"])[:, 2].min() > 0.2
