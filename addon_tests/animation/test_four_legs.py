from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support import surface
from addon_tests.support.animals import X, animal, animal_bones, trotting
from addon_tests.support.avatars import worm
from addon_tests.support.builds import keyed
from addon_tests.support.humanoids import assembled, degrees_between, figure, joints, nameless, posed, turn, turns_of
from avatar_addon import api
from avatar_addon.animation import mix_plan
from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.formats.mpegv import sidecar
from avatar_addon.geometry.arrays import length
from avatar_addon.humanoid import bone_map
from avatar_addon.humanoid.body import body_of
from avatar_addon.humanoid.plans import FOUR_LIMBS
from avatar_addon.humanoid.recognition.four_legs import recognise_quadruped
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.jobs.pipeline.targets import check_target, deliver
from avatar_addon.jobs.steps.clips.mix import Mix
from avatar_addon.jobs.steps.runner import run_steps
from avatar_addon.model import edits
from avatar_addon.teleport.look.describing import describe, with_stated_roles

Z = (0, 0, 1)
USUAL = animal()
TROT = trotting(USUAL)
BUILDS = {
    "dachshund": animal(leg=0.2, trunk=0.9, toes=False, tail=1),
    "deer": animal(leg=1.0, trunk=0.6, neck=4, tail=0, girdles=True),
    "long tail": animal(tail=9, tail_length=1.5),
}


def played(source, onto):
    return retarget(source, onto, Report())[0]


@pytest.mark.parametrize("degrees", [0, 90, 200])
@pytest.mark.parametrize("build", BUILDS)
def test_an_animal_is_recognised_by_its_shape_alone(build, degrees):
    named = BUILDS[build]
    found = recognise_quadruped(edits.transform(nameless(named), turn(Z, degrees), 50.0, np.array([9.0, 4, 1])))
    names = {role: named.skeleton.names[bone] for role, bone in found.roles.items()}
    assert names == {role: role for role in recognise_quadruped(named).roles if role != "jaw"}
    assert found.axes == pytest.approx(turn(Z, degrees), abs=1e-6)


def test_paws_may_hang_from_the_root():
    bones = {"root": (None, (0, 0, 0), (0, 0.1, 0))} | animal_bones(toes=False)
    bones |= {name: ("root", *bones[name][1:]) for name in ("hips", "leftFrontFoot", "rightFrontFoot")}
    named = assembled(bones)
    mesh = named.meshes[0]
    mesh.skin.weights[mesh.skin.bones == 0] = 0
    onto = nameless(named)
    assert [named.skeleton.names[recognise_quadruped(onto).roles[role]] for role in FOUR_LIMBS] == list(FOUR_LIMBS)
    at = joints(named, played(TROT, onto))
    assert np.ptp(length(at["leftFrontFoot"] - at["leftFrontLowerLeg"])) < 1e-6


@pytest.mark.parametrize("build", BUILDS)
def test_paws_keep_the_source_s_pace_in_leg_lengths_and_stay_on_the_floor(build):
    onto = BUILDS[build]
    clip = played(TROT, onto)
    assert surface.paw_slides(body_of(TROT), TROT.clips[0], body_of(onto), clip).mean() < 0.03
    assert -0.005 < surface.depth(onto, clip) < 0.01


def test_a_tail_s_curl_is_spread_over_any_number_of_bones():
    onto = BUILDS["long tail"]
    turns = turns_of(onto, played(posed(USUAL, tail1=(Z, 20), tail2=(Z, 20), tail3=(Z, 20)), onto))
    angles = [degrees_between(turns[f"tail{number}"][-1], np.eye(3)) for number in range(1, 10)]
    assert (angles[0], angles[-1]) == pytest.approx((20, 60), abs=0.5)
    assert np.diff(angles).max() < 8


def test_a_long_tail_lies_on_the_floor_and_lifts_no_paw():
    onto = BUILDS["long tail"]
    clip = played(keyed(USUAL, "Droop", 1, [{"tail1": (X, -60)}] * 2, USUAL.bounds[0, 2]), onto)
    assert surface.depth(onto, clip) < 0.01
    assert joints(onto, clip)["tail9"][:, 2].max() < 0.15
    assert surface.footfall(body_of(onto), clip, "leftBack")[0].max() < 0.02


def test_a_clip_of_the_other_plan_is_refused():
    with pytest.raises(AvaportError, match=r"is a four-legged animal and .* is a humanoid, so they cannot share"):
        played(TROT, figure())
    with pytest.raises(AvaportError, match=r"is a humanoid and .* is a four-legged animal, so they cannot share"):
        played(posed(figure()), USUAL)


@pytest.mark.parametrize("other", [worm(), nameless(animal(pairs=3)), nameless(animal(pairs=1))])
def test_other_numbers_of_legs_are_refused(other):
    with pytest.raises(AvaportError, match="no humanoid and no four-legged animal"):
        played(TROT, other)


def test_an_animal_walks_along_a_path():
    plan = mix_plan.parse(TROT, ["Walk"], [], [], ["0,0 0,-2 2,-2"], None)
    mixed = run(run_steps(TROT, Report(), Mix(plan, {}))).clips[-1]
    at = joints(TROT, mixed)
    assert (at["head"] - at["hips"])[-1, 0] > 0.7
    assert at["spine"][-1, :2] == pytest.approx((2, -2), abs=0.2)
    heights, velocities = surface.footfall(body_of(TROT), mixed, "leftFront")
    assert np.median(length(velocities)[heights < 0.005]) < 0.1


def test_the_sidecar_labels_an_animal_and_can_correct_it():
    labels = sidecar.decode(sidecar.encode(describe(USUAL)), "sidecar").bones
    terms = {label.term: label.name for label in labels}
    assert (terms["LeftFrontFoot"], terms["Tail3"]) == ("leftFrontFoot", "tail3")
    edited = tuple(
        replace(label, name="jaw") if label.term == "Head" else label for label in labels if label.term != "Jaw"
    )
    stated = with_stated_roles(USUAL.with_components(replace(USUAL.characteristics, bones=edited)))
    assert recognise_quadruped(stated).names["head"] == "jaw"


def test_convert_takes_a_bone_map_that_makes_an_animal_of_six_legs(tmp_path):
    named = animal(pairs=3)
    avatar = nameless(named)
    roles = {role: avatar.skeleton.names[bone] for role, bone in recognise_quadruped(named).roles.items()}
    (tmp_path / "map.toml").write_bytes(bone_map.encode(roles))
    destination = check_target(tmp_path / "in.mp4", [], Settings())
    run(deliver(avatar, destination, Settings(), Report(), discard_scene=False))
    report = api.convert(tmp_path / "in.mp4", tmp_path / "out.mp4", bone_map=tmp_path / "map.toml")
    assert not report.warnings
    assert recognise_quadruped(run(open_source(tmp_path / "out.mp4", Settings(), Report()))).names == roles
