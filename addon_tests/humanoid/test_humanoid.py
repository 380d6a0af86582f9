import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from addon_tests.support.avatars import worm
from addon_tests.support.humanoids import (
    assembled,
    bare,
    bones_of,
    figure,
    nameless,
    posed,
    renamed,
    turn,
    with_loose_feet,
)
from avatar_addon.core.errors import AvaportError
from avatar_addon.humanoid import bone_map
from avatar_addon.humanoid.recognition.by_name import families
from avatar_addon.humanoid.recognition.recognise import recognise, require_humanoid
from avatar_addon.humanoid.roles import LIMBS, PARENTS
from avatar_addon.model import edits
from avatar_addon.model.mesh import Skin


def found_by_shape(avatar):
    """Roles to the bones' true names."""
    return {role: avatar.skeleton.names[bone] for role, bone in recognise(nameless(avatar)).roles.items()}


def true_roles(avatar):
    return {name: name for name in avatar.skeleton.names if name in PARENTS}


@pytest.mark.parametrize("prefix", ["", "Hero:", "rig_01|"])
@pytest.mark.parametrize("family", families())
def test_a_family_is_known_under_any_prefix(family, prefix):
    names = families()[family]
    avatar = renamed(figure(fingers=True), lambda name, index: prefix + names.get(name, f"extra{index}"))
    expected = {role: prefix + name for role, name in names.items() if role in figure(fingers=True).skeleton.names}
    found = recognise(avatar).names
    assert {role: found.get(role) for role in expected if role not in {"spine", "chest", "upperChest"}} == {
        role: name for role, name in expected.items() if role not in {"spine", "chest", "upperChest"}
    }


def test_cmu_is_not_taken_for_mixamo():
    names = families()["cmu_bvh"] | {"leftIndexProximal": "LeftHandIndex1", "rightIndexProximal": "RightHandIndex1"}
    bones = bones_of(figure(fingers=True))
    avatar = assembled({name: bone for name, bone in bones.items() if name in names})
    assert recognise(renamed(avatar, lambda name, _: names[name])).names == families()["cmu_bvh"]


@pytest.mark.parametrize(
    "build",
    [
        {},
        {"fingers": True},
        {"twist": True, "arms_down": 45},
        {"arms_down": 88},
        {"thigh": 0.23, "shin": 0.15},
        {"spine": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("axis, degrees", [((0, 0, 1), 0), ((0, 0, 1), 180), ((1, 0, 0), 90), ((0, 0, 1), 63)])
def test_shape_alone_tells_every_role_whichever_way_it_faces(build, axis, degrees):
    avatar = edits.transform(figure(**build), turn(axis, degrees), 100.0, np.array([5.0, 0, 0]))
    assert found_by_shape(avatar) == true_roles(avatar)


def test_feet_may_hang_from_the_root():
    avatar = with_loose_feet(figure())
    assert found_by_shape(avatar) == true_roles(avatar)


def test_a_stray_weight_does_not_lengthen_a_limb():
    avatar = assembled(bones_of(figure(fingers=True)) | {"tip": ("leftIndexDistal", (0.89, 0, 1.38), (0.9, 0, 1.38))})
    mesh, tip = avatar.meshes[0], avatar.skeleton.names.index("tip")
    vertices, bones, weights = mesh.skin.entries()
    entries = np.append(vertices, 0), np.append(np.where(bones == tip, tip - 1, bones), tip), np.append(weights, 0.01)
    avatar = replace(avatar, meshes=(replace(mesh, skin=Skin.from_entries(len(mesh.positions), *entries)),))
    assert found_by_shape(avatar) == true_roles(avatar)


def test_a_capture_whose_rest_pose_is_a_heap_is_found_in_its_motion():
    heap = bare(figure())
    legs = [
        bone
        for name in ("leftUpperLeg", "rightUpperLeg")
        for bone in heap.skeleton.subtree(heap.skeleton.names.index(name))
    ]
    rest = heap.skeleton.rest.copy()
    rest[legs, :3] = turn((1, 0, 0), 180) @ (rest[legs, :3] - np.outer((0, 0, 0.92), (0, 0, 0, 1))) + np.outer(
        (0, 0, 0.92), (0, 0, 0, 1)
    )
    heap = replace(heap, skeleton=replace(heap.skeleton, rest=rest))
    assert recognise(nameless(heap)) is None
    moving = posed(heap, leftUpperLeg=((1, 0, 0), 180), rightUpperLeg=((1, 0, 0), 180))
    assert {role: found_by_shape(moving)[role] for role in LIMBS} == {role: role for role in LIMBS}


def test_a_four_legged_animal_is_told_that_it_is_no_humanoid():
    bones = {"hips": (None, (0, 0.3, 0.5), (0, 0, 0.5)), "chest": ("hips", (0, 0, 0.5), (0, -0.3, 0.5))}
    bones["head"] = ("chest", (0, -0.3, 0.5), (0, -0.5, 0.7))
    for side, x in (("left", 0.1), ("right", -0.1)):
        for parent, y, parts in (("hips", 0.3, "UpperLeg LowerLeg Foot"), ("chest", -0.25, "UpperArm LowerArm Hand")):
            for step, part in enumerate(parts.split()):
                bones[side + part] = (parent, (x, y, 0.5 - 0.2 * step), (x, y - 0.01, 0.35 - 0.2 * step))
                parent = side + part
    for animal in (assembled(bones), nameless(assembled(bones)), worm()):
        with pytest.raises(AvaportError, match=r"is no humanoid.*can still be exported"):
            require_humanoid(animal)


@pytest.mark.parametrize("skinned", [True, False])
def test_the_feet_decide_when_names_swap_the_sides(skinned):
    other = {"left": "right", "right": "left"}
    swapped = renamed(figure(), lambda name, _: re.sub("left|right", lambda side: other[side[0]], name))
    humanoid = recognise(swapped if skinned else bare(swapped))
    assert humanoid.names["leftHand"] == "rightHand" and np.allclose(humanoid.axes, np.eye(3))


def test_a_missing_hand_does_not_shift_the_arm():
    humanoid = recognise(assembled({name: bone for name, bone in bones_of(figure()).items() if name != "leftHand"}))
    assert humanoid is None


@pytest.mark.parametrize(
    ("roles", "fault"),
    [
        ({"leftUpperArm": "leftLowerArm", "leftLowerArm": "leftUpperArm"}, "second hangs from the first"),
        ({"hips": "head", "head": "hips"}, "second hangs from the first"),
        ({"leftHand": "rightHand"}, "no bone for its right hand"),
    ],
)
def test_a_map_that_cannot_be_right_is_blamed(roles, fault):
    with pytest.raises(AvaportError, match=fault):
        require_humanoid(bone_map.applied(figure(), roles, "map"))


def test_a_partial_map_corrects_and_removes_roles():
    avatar = bone_map.applied(figure(twist=True), {"leftHand": "LEFTTWIST", "neck": ""}, "map")
    found = recognise(avatar).names
    assert (found["leftHand"], found["rightHand"], "neck" in found) == ("leftTwist", "rightHand", False)


@given(
    st.dictionaries(st.sampled_from(list(PARENTS)), st.text(), min_size=1).filter(
        lambda d: len(set(d.values())) == len(d)
    )
)
def test_a_bone_map_comes_back_from_its_file(tmp_path_factory, roles):
    path = tmp_path_factory.getbasetemp() / "map.toml"
    path.write_bytes(bone_map.encode(roles))
    assert bone_map.read(path) == roles


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_bone_map_is_read_as_people_save_it(tmp_path, encoding):
    (tmp_path / "map.toml").write_bytes('Hips = "腰"\r\nLEFTHAND = "hand"\r\n'.encode(encoding))
    assert bone_map.read(tmp_path / "map.toml") == {"hips": "腰", "leftHand": "hand"}


@pytest.mark.parametrize(
    "text, fault",
    [
        ('leftHnd = "a"', "did you mean leftHand"),
        ("hips = 3", "must be text"),
        ('hips = "a"\nhead = "a"', "as hips does"),
        ("", "names no bones"),
        ('hips = "Pelvis"', 'names "Pelvis", which "Figure" lacks'),
    ],
)
def test_a_faulty_bone_map_is_explained(tmp_path, text, fault):
    (tmp_path / "map.toml").write_text(text)
    with pytest.raises(AvaportError, match=fault):
        bone_map.applied(figure(), bone_map.read(tmp_path / "map.toml"), "map.toml")
