from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from addon_tests.support.humanoids import assembled, bones_of, figure, joints, posed, renamed, turn, with_loose_feet
from avatar_addon.adapt import devices
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.formats.x3d import hanim_names
from avatar_addon.geometry.arrays import length, unit
from avatar_addon.humanoid.roles import LIMBS, parent_among
from avatar_addon.jobs.steps.making.enter_world import go_to_world
from avatar_addon.model import edits
from avatar_addon.model.posing import pose, skinning_matrices
from avatar_addon.teleport.worlds import definitions

SHIPPED = ["godot", "h-anim", "mixamo", "second-life", "unreal", "unreal-5", "vrchat", "vrm-humanoid"]
X, Y, Z = np.eye(3)
MOVES = {"leftUpperArm": (Y, 50), "rightLowerLeg": (X, 70), "spine": (Z, 30), "hips": (X, 10)}
BUILDS = {
    "sparse": posed(with_loose_feet(figure(spine=1, arms_down=30, rolls=True)), **MOVES),
    "rich": posed(figure(spine=5, twist=True, fingers=True), **MOVES),
}


def carried(avatar, world, settings=None):
    return run(go_to_world(avatar, str(world), settings or Settings(), Report()))


def test_the_shipped_worlds_have_budgets_that_exist():
    assert definitions.names() == sorted([*SHIPPED, "talkinghead"])
    profiles = {name: definitions.load(name).profile for name in SHIPPED}
    assert {name for name, profile in profiles.items() if profile and devices.load(profile)} == {
        "vrchat",
        "second-life",
    }


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("name", SHIPPED)
def test_names_hierarchy_and_rest_pose_are_the_world_s_and_clips_stay_right(name, build):
    source, world = BUILDS[build], definitions.load(name)
    result, _ = carried(edits.transform(source, turn(Z, 180), 100.0, np.zeros(3), metre=100.0), name)
    skeleton, facing = result.skeleton, turn(Z, 90 if name == "second-life" else 0)
    place = {role: skeleton.names.index(bone) for role, bone in result.roles.items()}
    assert result.roles.items() <= world.bones.items() and place.keys() >= set(world.required)
    for role, bone in place.items():
        expected = world.bones.get(parent_among(role, place), world.root)
        expected = world.pelvis if world.pelvis and role.endswith("UpperLeg") else expected
        above = (skeleton.names[each] for each in skeleton.ancestors(bone))
        assert next((each for each in above if each not in world.own_bones), "") == expected
    arm = unit(skeleton.heads[place["leftHand"]] - skeleton.heads[place["leftUpperArm"]])
    assert arm == pytest.approx(facing @ turn(Y, world.arm_degrees) @ X, abs=1e-6)
    before, after = joints(source, source.clips[0]), joints(result, result.clips[0])
    assert max(length(before[role] @ facing.T - after[world.bones[role]]).max() for role in (*LIMBS, "head")) < 1e-6
    skins = [pose(a.meshes[0], skinning_matrices(a.skeleton, a.clips[0])[-1]) for a in (source, result)]
    merged = (name, build) == ("second-life", "sparse")  # its root bone has skin, and no place there
    assert (length(skins[0] @ facing.T - skins[1]).max() > 1e-6) == (result.changes[-1].error_mm > 0) == merged
    assert result.changes[-1].kind == "teleport"


def test_the_error_of_blended_skin_is_measured(sample):
    result, _ = carried(sample, "h-anim")
    skins = [pose(a.meshes[0], skinning_matrices(a.skeleton, a.clips[0])[0]) for a in (sample, result)]
    assert 1 < length(skins[0] - skins[1]).max() / sample.mm <= result.changes[-1].error_mm + 0.001
    assert hanim_names.examine(result.skeleton.names).level == 1


def test_collar_bones_leave_the_neck():
    bones = bones_of(figure())
    result, _ = carried(
        assembled(bones | {s: ("neck", *bones[s][1:]) for s in ("leftShoulder", "rightShoulder")}), "vrchat"
    )
    names = result.skeleton.names
    assert names[result.skeleton.parents[names.index("LeftShoulder")]] == "Chest"


def test_other_bones_give_way_to_the_world_s_names_or_are_merged():
    source = renamed(figure(twist=True), lambda name, _: "hand_l" if name == "leftTwist" else name)
    assert {"hand_l", "hand_l.001", "rightTwist"} <= set(carried(source, "unreal")[0].skeleton.names)
    report = Report()
    merged, _ = run(go_to_world(source, "second-life", Settings(), report))
    assert set(merged.skeleton.names) <= set(definitions.load("second-life").bones.values())
    assert merged.meshes[0].skin.weights.sum(axis=1) == pytest.approx(1)
    assert '"rightTwist"' in report.warnings[0]


@pytest.mark.parametrize(("world", "name"), [("second-life", "hand_l"), ("unreal", "hand_l.001")])
def test_a_pinned_bone_stays_and_stays_pinned(world, name):
    source = renamed(figure(twist=True), lambda name, _: "hand_l" if name == "leftTwist" else name)
    result, settings = carried(source, world, Settings(pin=("hand_l",)))
    assert name in result.skeleton.names and name in settings.pin


def test_face_keys_and_their_tracks_are_renamed(sample):
    result, settings = carried(sample, "vrchat", Settings(pin=("Toes.L",)))
    assert {"vrc.v_aa", "vrc.v_sil", "vrc.v_e", "vrc.v_pp", "blink", "BodyFat"} <= set(result.shape_key_names)
    assert [track.key for track in result.clips[-1].shapes] == ["vrc.v_oh"]
    assert settings.profile == "vrchat-pc-good" and {"LeftToes", "Chest"} <= set(settings.pin)
    assert carried(sample, "vrchat", Settings(profile="web"))[1].profile == "web"
    assert {"aa", "ee"} <= set(carried(result, "vrm-humanoid")[0].shape_key_names)


def test_an_avatar_that_lies_stands_on_the_origin():
    result, _ = carried(replace(edits.transform(figure(), turn(X, -90), 1.0, np.array([3.0, 0, 0]))), "mixamo")
    assert result.bounds == pytest.approx(figure().bounds, abs=1e-6)


def test_a_world_of_one_s_own_is_a_file(tmp_path):
    path = tmp_path / "Mine.TOML"
    path.write_bytes(
        'Family = "Mixamo"\r\nFacing = "+y"\r\narm-degrees = 30\r\n[Bones]\r\nhead = "頭"\r\n'.encode("utf-8-sig")
    )
    result, _ = carried(figure(), path)
    at = dict(zip(result.skeleton.names, result.skeleton.heads, strict=True))
    assert at["頭"][2] == pytest.approx(1.52)
    assert unit(at["mixamorig:LeftHand"] - at["mixamorig:LeftArm"]) == pytest.approx([-(0.75**0.5), 0, -0.5])


@pytest.mark.parametrize(
    "text, fault",
    [
        ("", "bones.hips is missing"),
        ('family = "mixamo"\narm_degrees = 120', "from 0 to 90"),
        ('family = "mixamo"\nrequired = ["jaw"]', '"jaw", which cannot be created'),
        ('family = "vrm"\nroot = "hips"', 'uses the name "hips" twice'),
        ('family = "vrm"\nfacng = "+X"', "did you mean facing"),
    ],
)
def test_a_faulty_world_is_explained(tmp_path, text, fault):
    (tmp_path / "w.toml").write_text(text)
    with pytest.raises(AvaportError, match=fault):
        definitions.load(str(tmp_path / "w.toml"))


@given(
    st.dictionaries(
        st.sampled_from(
            [
                "root",
                "pelvis",
                "required",
                "facing",
                "arm_degrees",
                "other_bones",
                "bones.neck",
                "bones.chest",
                "face.aa",
            ]
        ),
        st.sampled_from(
            ['""', '"x"', '"merge"', '"+X"', "45", "nan", '["neck"]', '["upperChest", "leftToes"]', "[1]", "{}"]
        ),
        max_size=3,
    )
)
def test_any_world_is_refused_or_works(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_text("\n".join(['family = "vrm"', *(f"{key} = {value}" for key, value in values.items())]))
    try:
        world = definitions.load(str(path))
    except AvaportError as error:
        assert "any.toml" in str(error)
    else:
        assert carried(BUILDS["sparse"], path)[0].roles.keys() >= set(world.required)
