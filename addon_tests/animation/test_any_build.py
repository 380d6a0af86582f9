from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support import surface
from addon_tests.support.avatars import mesh_of
from addon_tests.support.builds import BUILDS, keyed, skin_heights, solid
from addon_tests.support.humanoids import (
    assembled,
    bare,
    bones_of,
    degrees_between,
    figure,
    joints,
    posed,
    turn,
    turns_of,
)
from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.core.report import Report
from avatar_addon.geometry import rotations
from avatar_addon.geometry.arrays import length
from avatar_addon.humanoid.body import body_of
from avatar_addon.model.components.springs import Springs
from avatar_addon.model.mesh import Skin

X, Y, Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
USUAL = BUILDS["usual"][0]


def played(source, onto):
    return retarget(source, onto, Report())[0]


def with_skin_across(avatar, *roles):
    """With a face from each of these bones to its parent."""
    skeleton = avatar.skeleton
    meshes = list(avatar.meshes)
    for bone in map(skeleton.names.index, roles):
        skin = Skin(np.array([[bone], [bone], [skeleton.parents[bone]]]), np.ones((3, 1)))
        meshes.append(mesh_of(skeleton.heads[bone] + 0.01 * np.eye(3), np.array([(0, 1, 2)]), skin=skin))
    return replace(avatar, meshes=tuple(meshes))


def arm_twists(onto, degrees):
    """(F,) degrees at the elbow, and at the wrist."""
    turns = turns_of(onto, played(bare(posed(figure(), frames=30, leftHand=(X, degrees))), onto))
    upper, lower, hand = (turns["left" + part] for part in ("UpperArm", "LowerArm", "Hand"))
    return degrees_between(upper, lower), degrees_between(lower, hand)


@pytest.mark.parametrize("degrees", [175, -175])
def test_no_twist_of_a_hand_wrings_the_skin(degrees):
    elbow, wrist = arm_twists(with_skin_across(figure(), "leftLowerArm", "leftHand"), degrees)
    assert (elbow.max(), wrist.max()) == pytest.approx((60, 60), abs=0.1)


def test_a_jointed_elbow_takes_all_of_the_twist():
    elbow, wrist = arm_twists(with_skin_across(figure(), "leftHand"), 100)
    assert (elbow[-1], wrist.max()) == pytest.approx((100, 0), abs=0.1)


def test_a_twist_is_counted_from_how_the_hand_was_modelled():
    bones = bones_of(figure(fingers=True))
    wrist = bones["leftHand"][1]
    for name, (parent, *ends) in bones.items():
        if name.startswith("left") and ends[0][0] > wrist[0]:
            bones[name] = (parent, *(wrist + turn(X, -90) @ (end - wrist) for end in ends))
    elbow, at_wrist = arm_twists(with_skin_across(assembled(bones), "leftLowerArm", "leftHand"), 0)
    assert (elbow[0], at_wrist[0]) == pytest.approx((45, 45), abs=0.1)


def test_long_hair_lies_on_the_floor_and_does_not_lift_the_body():
    strand = np.linspace((0, 0.01, 1.6), (0, 0.9, 1.6), 4)
    hair = {f"Hair{n}": (f"Hair{n - 1}" if n else "head", strand[n], strand[n + 1]) for n in range(3)}
    bald, hairy = (assembled(bones_of(USUAL) | more) for more in ({}, hair))
    assert not hairy.component(Springs).chains
    lying = keyed(USUAL, "Lie", 1, [{"hips": (X, -90)}] * 2)
    clip = played(lying, hairy)
    assert surface.depth(hairy, clip) < 0.01
    assert joints(hairy, clip)["head"] == pytest.approx(joints(bald, played(lying, bald))["head"], abs=0.03)


def test_a_sword_in_a_socket_turns_out_of_the_floor():
    wrist = bones_of(USUAL)["rightHand"][1]
    onto = assembled(bones_of(USUAL) | {"weapon_socket": ("rightHand", wrist, wrist - (1.2, 0, 0))})
    clip = played(keyed(USUAL, "Stand", 1, [{"rightUpperArm": (Y, -70)}] * 2), onto)
    assert surface.depth(onto, clip) < 0.01
    assert skin_heights(onto, clip, "leftFoot").max() < onto.bounds[0, 2] + 0.01


@pytest.mark.parametrize("build", ["usual", "big head", "big shoes"])
def test_a_capture_s_noise_does_not_make_a_standing_foot_slide(build):
    source = bare(keyed(USUAL, "Stand", 2, [{}] * 2))
    (clip,) = source.clips
    wobble = np.sin(clip.frames / source.fps * 8)
    clip.translations[:, 0, 0] += 0.015 * wobble
    clip.rotations[:, source.skeleton.names.index("leftFoot")] = rotations.from_vector(
        np.outer(wobble, (0.05, 0, 0.05))
    )
    onto = BUILDS[build][0]
    _, velocities = surface.footfall(body_of(onto), played(source, onto), "left")
    assert length(velocities).mean() < 0.01


def test_crossed_arms_stay_out_of_each_other():
    crossed = {"leftUpperArm": [(Z, -115), (X, -5)], "rightUpperArm": [(Z, 115), (X, 5)]}
    source = bare(keyed(solid(shoulders=0.17)[0], "Cross", 1, [crossed] * 2))
    onto = solid(shoulders=0.1, belly=0.08, arm=0.35)[0]

    def gap(clip):
        at = joints(onto, clip)
        left, right = (np.linspace(at[side + "LowerArm"][-1], at[side + "Hand"][-1], 20) for side in ("left", "right"))
        return length(left[:, None] - right).min()

    assert gap(retarget(source, onto, Report(), by_skin=False)[0]) < 0.04
    assert gap(played(source, onto)) > 0.048
