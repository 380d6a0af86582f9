from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import mesh_of
from addon_tests.support.builds import ARMS_DOWN, BUILDS, arm_inside, keyed, skin_heights, solid, walking
from addon_tests.support.humanoids import assembled, bones_of, joints
from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.core.report import Report
from avatar_addon.geometry.arrays import length
from avatar_addon.geometry.signals import fade
from avatar_addon.model.mesh import Skin

USUAL, X, Y, Z = BUILDS["usual"][0], (1, 0, 0), (0, 1, 0), (0, 0, 1)
ARMS_UP = {"leftUpperArm": (Y, -80), "rightUpperArm": (Y, 80)}
MOTIONS = {
    "walk": walking(USUAL),
    "cartwheel": keyed(USUAL, "Wheel", 2, [{"hips": (Y, angle), **ARMS_UP} for angle in range(0, 361, 30)]),
    "lying": keyed(USUAL, "Lie", 1, [{"hips": (X, -90)}] * 2),
    "bow": keyed(USUAL, "Bow", 1, [ARMS_DOWN, {"spine": (X, 110), **ARMS_DOWN}]),
}


def played(source, onto, report=None):
    return retarget(source, onto, report or Report())[0]


@pytest.mark.parametrize("motion", MOTIONS)
@pytest.mark.parametrize("build", BUILDS)
def test_nothing_sinks_below_the_floor(build, motion):
    avatar = BUILDS[build][0]
    assert skin_heights(avatar, played(MOTIONS[motion], avatar)).min() > -0.01 * np.ptp(avatar.bounds[:, 2])


def test_a_round_back_lies_on_the_floor():
    avatar = BUILDS["round"][0]
    assert skin_heights(avatar, played(MOTIONS["lying"], avatar)).max() < 0.02


def test_arms_stay_out_of_a_belly():
    avatar, parts = BUILDS["round"]
    solved = arm_inside(avatar, parts, played(MOTIONS["walk"], avatar)).sum()
    (plain,) = retarget(MOTIONS["walk"], avatar, Report(), by_skin=False)
    assert solved < 0.1 * arm_inside(avatar, parts, plain).sum()


@pytest.mark.parametrize(
    ("bone", "centre", "halves"),
    [("rightHand", (-1.4, 0, 1.37), (0.7, 0.02, 0.02)), ("chest", (0, 0.15, 0.7), (0.45, 0.05, 0.65))],
)
def test_a_sword_or_a_cape_is_not_the_body(bone, centre, halves):
    points = np.array(list(np.ndindex(2, 2, 2))) * 2.0 - 1
    skin = Skin(np.full((8, 1), USUAL.skeleton.names.index(bone)), np.ones((8, 1)))
    thing = replace(mesh_of(points * halves + centre, np.array([(0, 1, 3, 2), (4, 6, 7, 5)]), skin=skin), name="Thing")
    bare, laden = (played(MOTIONS["walk"], each) for each in (USUAL, replace(USUAL, meshes=(*USUAL.meshes, thing))))
    assert np.allclose(bare.rotations, laden.rotations, atol=0.01)


def test_a_hand_on_the_hip_lies_on_a_wider_one():
    akimbo = {"leftUpperArm": (Y, 48), "leftLowerArm": (Y, 88)}
    avatar, parts = BUILDS["round"]
    clip = played(keyed(USUAL, "Akimbo", 1, [akimbo] * 2), avatar)
    wrist = joints(avatar, clip)["leftHand"][-1]
    nearest = min(length((wrist - parts[name][0]) / parts[name][1]) for name in ("hips", "spine"))
    assert 1 < nearest < 1.5 and not arm_inside(avatar, parts, clip).any()


@pytest.mark.parametrize("build", ["big head", "stilts"])
def test_stairs_stay_stairs(build):
    (walk,), avatar = walking(USUAL, 3).clips, BUILDS[build][0]
    stages = np.linspace(0, 6, len(walk.frames))
    rise = 0.17 * (np.floor(stages) + fade(stages % 1, 0.3, 0.7))
    moves = walk.translations.copy()
    moves[:, 0] += np.outer(rise, USUAL.skeleton.unbind[0, :3, 2])
    heights = skin_heights(avatar, played(USUAL.with_clips(replace(walk, translations=moves)), avatar))
    leg = length(
        np.subtract(
            *avatar.skeleton.heads[[avatar.skeleton.names.index("left" + part) for part in ("UpperLeg", "Foot")]]
        )
    )
    assert heights[-1] == pytest.approx(rise[-1] * leg / 0.84, rel=0.1)


def test_a_thrown_prop_leaves_from_the_targets_own_hand():
    def with_ball(avatar):
        return replace(assembled(bones_of(avatar) | {"prop": (None, (0, 0, 0), (0, 0.1, 0))}), meshes=avatar.meshes)

    source, onto = keyed(with_ball(USUAL), "Throw", 1, [{}] * 2), with_ball(BUILDS["ape"][0])
    (clip,), hand = source.clips, joints(source, source.clips[0])["rightHand"]
    clip.translations[:, -1] = hand + np.outer(fade(clip.frames / source.fps, 0.5, 1), (0, -3, 0))
    places = joints(onto, played(source, onto))
    gaps = length(places["prop"] - places["rightHand"])
    assert gaps[: len(gaps) // 2].max() < 0.01 and gaps[-1] > 1.5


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
