from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support import avatars
from addon_tests.support.builds import ARMS_DOWN, BUILDS, keyed, skin_heights, walking
from addon_tests.support.humanoids import joints
from avatar_addon.animation.mix_plan import parse
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.geometry.arrays import length
from avatar_addon.jobs.inputs.mix_plans import with_guides
from avatar_addon.jobs.steps.clips.mix import Mix
from avatar_addon.jobs.steps.runner import run_steps

BODY, Y = BUILDS["usual"][0], (0, 1, 0)
APART = {
    f"{side}{part}": (Y, sign * way * 15)
    for side, sign in (("left", -1), ("right", 1))
    for part, way in (("UpperLeg", 1), ("Foot", -1))
}
POSES = {"Idle": ARMS_DOWN, "Wide": APART, "Wave": {"rightUpperArm": (Y, 70)}, "Point": {}}
ACTOR = BODY.with_clips(
    *walking(BODY).clips, *(keyed(BODY, name, 1, [pose] * 2).clips[0] for name, pose in POSES.items())
)


def mixed(*play, layers=(), reach=(), along=(), speed=None, report=None):
    recipe = with_guides(parse(ACTOR, play, layers, reach, along, speed), None)
    return run(run_steps(ACTOR, report or Report(), Mix(recipe, {}))).clips[-1]


def slides(clip):
    """Metres a second, of feet that are on the floor from one frame to the next."""
    places, found = joints(ACTOR, clip), []
    for foot in ("leftFoot", "rightFoot"):
        down = skin_heights(ACTOR, clip, foot) < 0.004
        found += list(length(np.diff(places[foot][:, :2], axis=0))[down[1:] & down[:-1]] * ACTOR.fps)
    return np.array(found)


def test_a_change_of_stance_is_a_step():
    clip = mixed("Idle", "Wide")
    feet = joints(ACTOR, clip)
    assert length(feet["leftFoot"] - feet["rightFoot"])[-1] > 0.55
    assert slides(clip).max() < 0.03 and skin_heights(ACTOR, clip).min() > -0.01


def test_a_fade_is_longer_between_poses_that_differ_more():
    def frames(*play):
        return (length(np.diff(joints(ACTOR, mixed(*play))["rightHand"], axis=0)) > 1e-4).sum()

    assert frames("Idle", "Wave") > frames("Point", "Wave") > 2


def test_a_walk_is_entered_on_the_foot_that_it_is_on():
    cut, whole = (joints(ACTOR, mixed(*play))["leftFoot"] for play in (("Walk=1.5", "Walk=1.5"), ("Walk=3",)))
    assert np.abs((cut - cut[-1]) - (whole - whole[-1]))[-20:].max() < 0.03


def test_a_layer_moves_only_its_parts_and_later_ones_win():
    plain, waving, both = (
        joints(ACTOR, mixed("Walk=3", layers=layers))
        for layers in ((), ["Wave:Right Arm@1-2"], ["Wave:arms", "Point:rightArm"])
    )
    raised = (waving["rightHand"] - waving["rightUpperArm"])[:, 2] > 0.4
    assert raised[round(1.5 * ACTOR.fps)] and not raised[[round(0.9 * ACTOR.fps), -1]].any()
    assert all(np.allclose(plain[name], waving[name]) for name in ("leftHand", "leftFoot", "head"))
    assert np.abs(both["rightHand"] - both["rightUpperArm"])[:, 2].max() < 0.01


@pytest.mark.parametrize(
    ("layer", "degrees"), [("Wave:rightArm", 70), ("Wave:rightUpperArm:0.5", 35), ("Wave:lower", 0)]
)
def test_layers_alone_are_weighed_over_the_first(layer, degrees):
    places = joints(ACTOR, mixed(layers=["Point", layer]))
    arm = (places["rightHand"] - places["rightUpperArm"])[5]
    assert np.degrees(np.arcsin(arm[2] / length(arm))) == pytest.approx(degrees, abs=0.1)


def test_the_lower_body_brings_the_hips_along():
    walk, both = (joints(ACTOR, mixed(layers=layers)) for layers in (["Walk"], ["Wave", "Walk:lower"]))
    assert np.allclose(walk["leftFoot"], both["leftFoot"], atol=1e-6)
    assert (both["rightHand"] - both["rightUpperArm"])[:, 2].min() > 0.4


def test_names_may_hold_colons():
    skeleton = replace(ACTOR.skeleton, names=tuple("rig:" + name for name in ACTOR.skeleton.names))
    avatar = replace(ACTOR, skeleton=skeleton).with_clips(replace(ACTOR.clips[0], name="a:b@2"))
    (layer,) = parse(avatar, [], ["a:b@2:rig:head:0.25"], [], [], None).layers
    assert (layer.clip, layer.parts, layer.weight) == ("a:b@2", ("rig:head",), 0.25)


def test_an_avatar_that_is_no_humanoid_is_mixed_by_bones():
    worm = avatars.worm()
    name = worm.clips[0].name
    recipe = parse(worm, [], [f"{name}:{worm.skeleton.names[-1]}"], [], [], None)
    clip = run(run_steps(worm, Report(), Mix(recipe, {}))).clips[-1]
    assert np.flatnonzero(np.ptp(clip.rotations, axis=0).max(axis=1) > 0.01).tolist() == [len(worm.skeleton) - 1]


def test_a_walk_follows_a_path_at_its_speed():
    clip = mixed("Walk", along=["0,0 0,-3 3,-3"], speed=1.2)
    places = joints(ACTOR, clip)
    assert clip.span / ACTOR.fps == pytest.approx(5, abs=0.1)
    assert places["hips"][[0, -1], :2] == pytest.approx(np.array([(0, 0), (3, -3)]), abs=0.03)
    assert (places["leftUpperLeg"] - places["rightUpperLeg"])[-1] == pytest.approx((0, 0.18, 0), abs=0.01)
    assert np.median(slides(clip)) < 0.03


def test_a_hand_goes_to_a_point_or_says_how_far_it_is():
    assert joints(ACTOR, mixed("Idle", reach=["right-hand=-0.2,-0.4,1.3"]))["rightHand"][-1] == pytest.approx(
        (-0.2, -0.4, 1.3), abs=0.005
    )
    mixed("Idle", reach=["left=0,-3,1"], report=(report := Report()))
    assert "cm short of its point" in report.warnings[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"layers": ["Wave:all:2"]}, "from 0 to 1"),
        ({"layers": ["Wave:tail"]}, "no bone and no part"),
        ({"layers": ["Wave:arms@9-10"]}, "lasts 1.00 s"),
        ({"layers": ["Limbo:arms"]}, "Limbo"),
        ({"reach": ["nose=0,0,1"]}, "right-hand"),
        ({"along": ["0,0"]}, "two or more points"),
        ({"along": ["Curve"]}, "Only a Blender scene"),
        ({"along": ["0,0", "1,1"]}, "takes no steps"),
        ({"speed": 0}, "speed"),
    ],
)
def test_a_faulty_recipe_is_explained(options, words):
    with pytest.raises(AvaportError, match=words):
        mixed("Idle", **options)
