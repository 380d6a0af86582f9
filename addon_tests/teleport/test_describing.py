from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from addon_tests.support.avatars import everything, packed, worm
from addon_tests.support.humanoids import assembled, bare, bones_of, figure, nameless, turn
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.formats.mpegv import sidecar
from avatar_addon.humanoid.labels import clip_label, face_labels
from avatar_addon.humanoid.recognition.recognise import recognise
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model import edits
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.components.characteristics import Characteristics
from avatar_addon.model.material import Material, from_hex
from avatar_addon.model.mesh import Mesh
from avatar_addon.teleport.look.describing import describe


def values(avatar):
    return {name: text for group in describe(avatar).appearance.values() for name, text in group.items()}


@pytest.mark.parametrize("scale, degrees", [(1, 0), (100, 90)])
def test_lengths_are_in_metres_whichever_way_it_lies(scale, degrees):
    found = values(edits.transform(figure(arms_down=40), turn((1, 0, 0), degrees), scale, np.zeros(3), metre=scale))
    expected = {"BodyHeight": 1.74, "ArmLength": 0.54, "LegLength": 0.84, "TorsoLength": 0.46, "NeckLength": 0.14}
    expected |= {"HeadHeight": 0.22, "Shoulders": 0.34, "HipWidth": 0.18, "WaistGirth": 0.16}
    assert {name: float(found[name]) for name in expected} == pytest.approx(expected, abs=0.002)


def test_the_sample_s_colours_are_told_apart(sample):
    colours = {name: text for name, text in values(sample).items() if name.endswith("Color")}
    expected = {
        "SkinColor": "#E6AE8B",
        "HairColor": "#613827",
        "EyeColor": "#268066",
        "UpperClothesColor": "#F26B33",
        "LowerClothesColor": "#30456C",
    }
    assert colours.keys() == expected.keys()
    assert all(from_hex(colours[name]) == pytest.approx(from_hex(text), abs=0.025) for name, text in expected.items())


def test_a_figure_that_has_lost_its_textures_has_no_colours(sample):
    blank = tuple(Material(f"m{index}") for index, _ in enumerate(sample.materials))
    assert not [name for name in values(replace(sample, materials=blank, images=())) if name.endswith("Color")]


@pytest.mark.parametrize(
    "name, term",
    [
        ("Armature|Walking_A", "Walk"),
        ("Jog_Fwd_Loop", "Run"),
        ("RobotThumbsUp", "ThumbsUp"),
        ("salute2", "Salute"),
        ("Nothing", "Clip"),
    ],
)
def test_clips_get_shared_labels(name, term):
    assert clip_label(name).term == term


def test_visemes_and_expressions_are_found_by_any_known_name():
    keys = ["vrc.v_aa", "AA_VI_12_I", "お", "Fcl_ALL_Joy", "AK_09_EyeBlinkLeft", "BodyFat"]
    assert [label.term for label in face_labels(keys)] == ["aa", "ih", "oh", "happy", "blinkLeft"]


@pytest.mark.parametrize(
    "avatar", [worm(), everything(), bare(figure()), Avatar("Nothing"), replace(figure(), meshes=(Mesh.empty("e"),))]
)
def test_whatever_is_described_can_be_written(avatar):
    described = describe(avatar)
    assert sidecar.decode(sidecar.encode(described), "x").bones == tuple(
        sorted(described.bones, key=lambda b: sidecar.BONE_GROUPS.index(b.group))
    )


@given(st.randoms(use_true_random=False), st.booleans(), st.booleans())
def test_a_mangled_rig_is_still_described(random, named, skinned):
    bones = bones_of(figure(fingers=True, twist=True))
    names = list(bones)
    for _ in range(random.randint(1, 6)):
        place = random.randrange(1, len(names))
        parent, head, tail = bones[names[place]]
        other = random.choice(names[:place])
        bones[names[place]] = random.choice([(other, head, tail), (None, head, tail), (parent, bones[other][1], tail)])
    avatar = assembled(bones) if named else nameless(assembled(bones))
    described = describe(avatar if skinned else bare(avatar))
    assert sorted(label.name for label in described.bones) == sorted(avatar.skeleton.names)
    assert float(sidecar.decode(sidecar.encode(described), "x").appearance["Body"]["BodyHeight"]) > 0


def test_an_import_keeps_what_was_edited_and_lets_the_rest_follow_the_avatar(tmp_path):
    avatar = figure(twist=True)
    (tmp_path / "a.mp4").write_bytes(packed(avatar))
    text = sidecar.encode(describe(avatar.with_components(Characteristics(gender="Female")))).decode()
    text = text.replace(">0.54<", ">0.6<").replace("<LeftHand>leftHand<", "<LeftHand>leftTwist<")
    (tmp_path / "A.MPEGV.XML").write_text(text)
    opened = run(open_source(tmp_path / "a.mp4", Settings(), Report()))
    assert (opened.characteristics.gender, opened.characteristics.appearance) == (
        "Female",
        {"Body": {"ArmLength": "0.6"}},
    )
    assert recognise(opened).names["leftHand"] == "leftTwist"
    assert values(edits.transform(opened, np.eye(3), 0.5, np.zeros(3)))["BodyHeight"] == "0.87"
