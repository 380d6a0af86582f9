"""The world `talkinghead`, and the library itself in a browser."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from addon_tests.support.avatars import packed
from addon_tests.support.corpus import AVATAR_FOLDER
from addon_tests.support.glb import edited, parts_of
from addon_tests.support.humanoids import figure, joints, posed
from addon_tests.support.outside import gltf_errors, needs_node
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.create.characters.assembling import character
from avatar_addon.create.characters.recipe import CharacterRecipe
from avatar_addon.geometry.arrays import length, unit
from avatar_addon.humanoid.template import base
from avatar_addon.jobs.steps.making.enter_world import go_to_world
from avatar_addon.model import edits
from avatar_addon.model.mesh import ShapeKey

VISEMES = [f"viseme_{name}" for name in ("sil", "PP", "FF", "TH", "DD", "kk", "CH", "SS", "nn", "RR", "aa", *"EIOU")]


def carried(avatar, report=None):
    return run(go_to_world(avatar, "talkinghead", Settings(), report or Report()))[0]


def person():
    return character(CharacterRecipe(hair="none"), {}, {}, side=32)


def test_a_bare_figure_gets_every_bone_and_shape_and_is_told_which_are_empty():
    result = carried(figure(spine=1), report := Report())
    assert {"Spine2", "LeftEye", "RightHandPinky3", "LeftHandThumb1"} <= set(result.skeleton.names)
    assert set(result.shape_key_names) == {*base.face_shape_names(), *VISEMES}
    assert any("move nothing" in warning for warning in report.warnings)


def test_short_legs_get_the_world_s_heights_and_clips_still_play():
    source = posed(figure(thigh=0.15, shin=0.15), hips=((1, 0, 0), 30), leftUpperArm=((0, 1, 0), 40))
    result = carried(source)
    heads = dict(zip(result.skeleton.names, result.skeleton.heads, strict=True))
    assert (heads["Hips"][2], heads["LeftEye"][2], result.bounds[0, 2]) == pytest.approx((1, 1.63, 0), abs=0.01)
    scale = heads["Head"][2] / source.skeleton.heads[source.skeleton.names.index("head"), 2]
    before, after = (joints(each, each.clips[0]) for each in (source, result))
    assert length(scale * before["leftHand"] - after["LeftHand"]).max() < 1e-3


def test_the_artist_s_keys_get_arkit_s_names_and_resting_ones_are_applied():
    plain = figure()
    names = ("AK_25_JawOpen", "mouthSmile_L", "blendShape1.eyeBlinkRight", "Fat")
    keys = [ShapeKey(name, np.array([vertex]), np.array([(0, -0.02, 0)])) for vertex, name in enumerate(names)]
    keys[-1] = replace(keys[-1], value=0.5)
    result = carried(replace(plain, meshes=(replace(plain.meshes[0], shape_keys=tuple(keys)),)))
    moved = {key.name: key.vertices.tolist() for key in result.meshes[0].shape_keys}
    assert [moved[name] for name in ("jawOpen", "mouthSmileLeft", "eyeBlinkRight")] == [[0], [1], [2]]
    assert 0 in moved["viseme_aa"]
    assert not any(key.value for key in result.meshes[0].shape_keys)


@pytest.mark.slow
def test_eyeballs_get_bones_where_the_maker_had_them():
    source = person()
    kept = ~np.isin(source.skeleton.names, [source.roles["leftEye"], source.roles["rightEye"]])
    eyeless = edits.remap_bones(source, edits.arrange_bones(source.skeleton, kept), ())
    made, own = carried(eyeless), carried(source)
    bones = [each.skeleton.names.index("LeftEye") for each in (made, own)]
    assert length(made.skeleton.heads[bones[0]] - own.skeleton.heads[bones[1]]) < 0.005
    for made_mesh, own_mesh in zip(made.meshes, own.meshes, strict=True):
        assert np.array_equal(made_mesh.skin.share_on(bones[:1]) > 0.5, own_mesh.skin.share_on(bones[1:]) > 0.5)


def test_the_check_finds_what_stops_the_library(avaport, tmp_path):
    (tmp_path / "a.mp4").write_bytes(packed(figure()))
    avaport("teleport", tmp_path / "a.mp4", "--to", "talkinghead", "-o", tmp_path / "a.glb", "--profile", "web")
    data = (tmp_path / "a.glb").read_bytes()
    assert not parts_of(data)[0].get("extensionsRequired")

    def spoil(root):
        root["scenes"][0]["nodes"].append(root["nodes"][0]["children"].pop())
        root["meshes"][0]["extras"]["targetNames"][0] = "other"

    (tmp_path / "b.glb").write_bytes(edited(data, spoil))
    findings = json.loads(avaport("check", tmp_path / "b.glb", "--world", "talkinghead", "--json").stdout)["findings"]
    assert findings["TalkingHead"].keys() == {"Armature", "Shape keys", "Face keys lacking"}


@needs_node
@pytest.mark.corpus
def test_avatars_stand_gesture_blink_and_speak_in_the_library(avaport, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    sources = [AVATAR_FOLDER / "VALID_Asian_F_2_Casual.glb", AVATAR_FOLDER / "Godette_VRM0.vrm"]
    targets = [tmp_path / f"{source.stem}.glb" for source in sources]
    for source, target in zip(sources, targets, strict=True):
        assert not avaport("teleport", source, "--to", "talkinghead", "-o", target, "--textures", "none").returncode
    assert not gltf_errors(targets[1])
    script = Path(__file__).parents[1] / "support" / "talking_head.mjs"
    for found in json.loads(subprocess.check_output(["node", script, chromium, *targets])):
        assert "error" not in found
        standing, gesturing = found["standing"], found["gesturing"]
        assert abs(found["floor"]) < 0.03
        for upper, lower in (("Head", "Spine"), ("LeftArm", "LeftHand"), ("RightUpLeg", "RightFoot")):
            assert unit(np.subtract(standing[upper], standing[lower]))[1] > 0.9, upper
        assert unit(np.subtract(gesturing["LeftHand"], gesturing["LeftForeArm"]))[1] > 0.7
        assert abs(found["eyeInView"][1]) < 0.5
        assert found["blinkMm"] > 5 and found["mouthMm"] > 5 and len(found["visemes"]) >= 8
