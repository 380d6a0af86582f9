import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from addon_tests.support import humanoids
from addon_tests.support.alive import HAIR, alive
from addon_tests.support.avatars import packed, picture, worm
from addon_tests.support.glb import edited, parts_of
from addon_tests.support.measures import vertex_gap_mm
from addon_tests.support.outside import differences, gltf_errors, needs_node
from avatar_addon.animation import acting
from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError, SettingsError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats.mp4.kinds import Kind
from avatar_addon.formats.vrm import licence, new_writing, old_writing, reading
from avatar_addon.geometry.arrays import unit
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.jobs.outputs.destination import Destination
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.jobs.pipeline.targets import deliver
from avatar_addon.model import edits
from avatar_addon.model.clip import Clip
from avatar_addon.model.components.acting import Act, Acting, Curve
from avatar_addon.model.components.expressions import Expressions
from avatar_addon.model.components.gaze import Gaze
from avatar_addon.model.components.humanoid_map import HumanoidMap
from avatar_addon.model.components.springs import Springs
from avatar_addon.model.components.storage import texts_of
from avatar_addon.model.components.thumbnail import Thumbnail
from avatar_addon.model.components.vrm_origin import VrmOrigin
from avatar_addon.model.mesh import ShapeKey
from avatar_addon.model.posing import skinning_matrices

VRM = new_writing.encode(alive())


def read(data):
    return reading.decode(data, Path("a.vrm"), Report())


def parts(avatar):
    return {kind: json.loads(text) for kind, text in texts_of(avatar.components).items()}


@pytest.fixture
def through(tmp_path):
    """Writes an avatar under a name, and gives it as it is read back, with the writing's warnings."""

    def carried(avatar, name="a.vrm", **options):
        steps.run(
            deliver(
                avatar,
                Destination(tmp_path / name, Kind.AVATAR),
                Settings(**options),
                report := Report(),
                discard_scene=True,
            )
        )
        return steps.run(open_source(tmp_path / name, Settings(), report)), report.warnings

    return carried


@pytest.mark.parametrize("names", [["a.vrm"], ["a.mp4", "a.vrm"], ["a.blend", "a.vrm"]], ids=" ".join)
def test_every_part_survives(through, names):
    avatar = source = alive()
    for name in names:
        avatar, warnings = through(avatar, name, textures="keep")
        assert not warnings
    assert not differences(parts(avatar), parts(source)) and vertex_gap_mm(source, avatar) < 1
    assert (avatar.credits, avatar.roles, avatar.materials[0].toon) == (
        source.credits,
        source.roles,
        source.materials[0].toon,
    )
    assert avatar.materials[0].maps.keys() == source.materials[0].maps.keys() and avatar.materials[0].emission == (
        0.25,
        0,
        0,
    )
    assert avatar.component(Thumbnail).image.data == source.component(Thumbnail).image.data


@needs_node
@pytest.mark.parametrize("version", [0, 1])
def test_both_versions_are_valid_gltf(through, tmp_path, version):
    through(alive(), vrm_version=version)
    assert not gltf_errors(tmp_path / "a.vrm")


def test_version_1_is_y_up_and_in_its_nodes_space():
    root = parts_of(new_writing.encode(new_writing.with_unturned_bones(alive())))[0]
    springs, vrm = root["extensions"]["VRMC_springBone"], root["extensions"]["VRMC_vrm"]
    assert springs["springs"][0]["joints"][0]["gravityDir"] == [0.6, -0.8, 0]
    assert vrm["lookAt"]["offsetFromHeadBone"] == pytest.approx([0, 0.13, 0.05])
    assert vrm["meta"]["authors"] == ["Doe, Jo", "Avaport"] and list(vrm["expressions"]["custom"]) == ["Blush"]


def test_version_0_faces_the_other_way_with_unitys_axes_and_says_what_it_loses(through, tmp_path):
    back, (warning,) = through(source := alive(), vrm_version=0)
    root = parts_of((tmp_path / "a.vrm").read_bytes())[0]
    vrm = root["extensions"]["VRM"]
    assert next(node for node in root["nodes"] if node["name"] == "leftHand")["translation"][0] < 0
    assert not any("rotation" in node for node in root["nodes"])
    assert vrm["secondaryAnimation"]["boneGroups"][0]["gravityDir"] == {"x": -0.6, "y": -0.8, "z": 0}
    assert vrm["firstPerson"]["firstPersonBoneOffset"] == pytest.approx({"x": 0, "y": 0.13, "z": 0.05})
    assert vrm["blendShapeMaster"]["blendShapeGroups"][1]["materialValues"][0]["targetValue"] == [0.5, 1, 0.25, -0.125]
    assert all(words in warning for words in ("node constraints", "capsule", "plane", "overrides"))
    assert vertex_gap_mm(source, back) < 0.01 and back.component(Gaze).origin == pytest.approx((0, -0.05, 1.65))
    assert not differences(
        *(json.loads(json.dumps(vars(each.materials[0].toon) | {"matcap": 0})) for each in (source, back)), 1e-5
    )
    assert through(back, "b.vrm")[0].component(VrmOrigin).version == 0


def test_a_chain_of_version_0_gets_a_tail_of_7_cm():
    avatar = read(new_writing.encode(read(old_writing.encode(alive()))))
    (chain,) = avatar.component(Springs).chains
    assert [joint.bone for joint in chain.joints] == list(HAIR) and chain.tip == pytest.approx((0, 0.12, 1.23))


def test_any_humanoid_gets_the_true_t_pose(through):
    figure = humanoids.figure(arms_down=45, fingers=True, rolls=True)
    bones = humanoids.bones_of(figure)
    for name in (name for name in bones if name.endswith(("Intermediate", "Distal"))):
        bones[name] = bones[name][0], bones[name][1] - (0, 0, 0.015), bones[name][2] - (0, 0, 0.015)
    bones["leftToes"] = "leftFoot", bones["leftToes"][1] + (0.04, 0, 0), bones["leftToes"][2] + (0.04, 0, 0)
    back, warnings = through(humanoids.assembled(bones), author="Jo")
    at = require_humanoid(back).at
    for start, end, way in (
        ("leftUpperArm", "leftHand", (1, 0, 0)),
        ("rightIndexProximal", "rightIndexDistal", (-1, 0, 0)),
        ("leftThumbMetacarpal", "leftThumbDistal", (1, -1, 0)),
    ):
        assert unit(at(end) - at(start)) == pytest.approx(unit(np.array(way)), abs=0.01)
    assert (at("leftToes") - at("leftFoot"))[0] == pytest.approx(0, abs=1e-3) and back.bounds[0, 2] == pytest.approx(
        0, abs=1e-3
    )
    assert not warnings and back.credits["authors"] == "Jo"
    assert all(back.credits[term] == values[0] for term, values in licence.PERMISSIONS.items())


def with_face():
    bones = humanoids.bones_of(humanoids.figure())
    bones |= {
        side + "Eye": ("head", (x, -0.05, 1.65), (x, -0.08, 1.65)) for side, x in (("left", 0.03), ("right", -0.03))
    }
    avatar = humanoids.assembled(bones | {"jaw": ("head", (0, 0, 1.56), (0, -0.1, 1.55))})
    vertices = {"eyeBlinkLeft": 50, "eyeBlinkRight": 51, "Smile": 50}
    keys = tuple(ShapeKey(name, np.array([vertex]), np.ones((1, 3)) / 100) for name, vertex in vertices.items())
    avatar = replace(avatar, meshes=(replace(avatar.meshes[0], shape_keys=keys),))
    return avatar.with_components(HumanoidMap({name: name for name in avatar.skeleton.names}))


def test_any_humanoid_gets_expressions_from_keys_and_jaw_and_a_gaze_from_its_eyes(through):
    back, (warning,) = through(with_face())
    bound = {each.name: [bind.key for bind in each.keys] for each in back.component(Expressions).items}
    assert (
        bound["blink"] == ["eyeBlinkLeft", "eyeBlinkRight"] and bound["happy"] == ["Smile"] and "eyeBlinkLeft" in bound
    )
    assert bound["aa"] == ["jawOpen"] and back.meshes[0].shape_keys[-1].offsets[:, 2].min() < -0.02
    assert back.component(Gaze).origin == pytest.approx((0, -0.05, 1.65), abs=1e-3) and "--author" in warning


def test_expressions_and_gaze_go_through_a_vrma_and_onto_another_face(through, avaport, tmp_path):
    act = Act(
        {"happy": Curve((0.0, 1.0), (0.0, 0.8))}, (Curve((0.0, 1.0), (0.0, 30.0)), Curve((0.0, 1.0), (0.0, -20.0)))
    )
    avatar = with_face()
    clip = acting.played(
        act, Clip.still("Glance", np.arange(31.0), len(avatar.skeleton)), require_humanoid(avatar), Report()
    )
    eye = avatar.skeleton.names.index("leftEye")
    ahead = skinning_matrices(avatar.skeleton, clip)[-1, eye, :3, :3] @ (0, -1, 0)
    assert ahead[0] > 0.1 and ahead[2] > 0.05
    back = through(avatar.with_clips(clip), "a.vrma")[0].component(Acting).clips["a"]
    assert [curve.values[-1] for curve in (back.expressions["happy"], *back.gaze)] == pytest.approx(
        [0.8, 30, -20], abs=0.1
    )
    (tmp_path / "face.mp4").write_bytes(packed(avatar))
    assert not avaport("retarget", "a.vrma", "--onto", "face.mp4", "-o", "b.mp4", cwd=tmp_path).returncode
    (track,) = steps.run(open_source(tmp_path / "b.mp4", Settings(), Report())).clips[0].shapes
    assert track.key == "Smile" and track.values[-1] == pytest.approx(0.8, abs=0.05)


def test_formats_that_lack_the_parts_name_them(through):
    warnings = " ".join(through(alive(), "a.glb")[1])
    assert all(words in warnings for words in ("expressions", "spring bones", "look-at", "toon shading"))


def test_what_is_no_humanoid_is_refused(through):
    with pytest.raises(AvaportError, match="no humanoid"):
        through(worm())


def test_the_terms_reach_the_sidecar_and_a_change_names_the_one_that_bars_it(through, tmp_path):
    assert not through(alive(), "a.mp4")[1]
    assert '<Credit Term="avatarPermission" Value="everyone"/>' in (tmp_path / "a.mpegv.xml").read_text("utf-8")
    assert any('"modification: prohibited"' in warning for warning in through(alive(), triangles=100)[1])


def test_terms_can_be_tightened_and_never_loosened(through):
    back = through(alive(), licence=("AvatarPermission = onlyauthor",), author="Sam")[0]
    assert (back.credits["avatarPermission"], back.credits["authors"]) == ("onlyAuthor", "Doe, Jo; Avaport; Sam")
    with pytest.raises(SettingsError, match="allowRedistribution: false"):
        through(alive(), licence=("allowRedistribution=true",))


@given(st.fixed_dictionaries({term: st.sampled_from(values) for term, values in licence.PERMISSIONS.items()}))
def test_no_term_is_looser_after_going_down_a_version_and_up_again(terms):
    old = licence.terms_of(licence.old_meta(terms | {"licenseUrl": licence.LICENCE_URL}, "A"))
    again = licence.terms_of(licence.new_meta(old, "A"))
    assert all(
        values.index(again.get(term, values[0])) <= values.index(terms[term])
        for term, values in licence.PERMISSIONS.items()
    )
    assert bool(licence.bar_to_changes(old)) == (terms["modification"] == "prohibited")


def test_a_creative_commons_licence_keeps_its_name_and_its_limits():
    meta = licence.new_meta({"licenseName": "CC_BY_NC_ND", "commercialUssageName": "Allow", "author": "Jo"}, "A")
    assert (meta["commercialUsage"], meta["modification"], meta["creditNotation"]) == (
        "personalNonProfit",
        "prohibited",
        "required",
    )
    assert "by-nc-nd" in meta["otherLicenseUrl"] and "CC_BY_NC_ND" in meta["extras"]["originalTerms"]


def vrm_of(root):
    return root["extensions"]["VRMC_vrm"]


def constrained(root):
    hand = vrm_of(root)["humanoid"]["humanBones"]["leftHand"]["node"]
    roller = next(index for index, node in enumerate(root["nodes"]) if node["name"] == "roller")
    root["nodes"][hand]["extensions"] = {"VRMC_node_constraint": {"constraint": {"rotation": {"source": roller}}}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda root: vrm_of(root)["humanoid"]["humanBones"].pop("leftFoot"), "required bones leftFoot"),
        (lambda root: vrm_of(root)["humanoid"]["humanBones"]["hips"].update(node=500), "humanBones.hips.node is 500"),
        (
            lambda root: vrm_of(root)["expressions"]["preset"]["aa"]["morphTargetBinds"][0].update(index=7),
            r"aa.morphTargetBinds\[0\].index is 7",
        ),
        (
            lambda root: root["extensions"]["VRMC_springBone"]["colliderGroups"][0].update(colliders=[9]),
            "colliders is 9",
        ),
        (
            lambda root: root["extensions"]["VRMC_springBone"]["springs"][0]["joints"].reverse(),
            '"hair4" is not below "hair5"',
        ),
        (constrained, "form a cycle"),
    ],
)
def test_a_broken_vrm_names_the_cause(change, cause):
    with pytest.raises(AvaportError, match=cause):
        read(edited(VRM, change))


def old_shader(data):
    """With the bytes of each texture in place of its index."""
    root, binary = parts_of(data)
    (shader,) = (each for each in root["extensions"]["VRM"]["materialProperties"] if each["name"] == "Cloth")
    for name, texture in shader["textureProperties"].items():
        view = root["bufferViews"][root["images"][root["textures"][texture]["source"]]["bufferView"]]
        shader["textureProperties"][name] = binary[view.get("byteOffset", 0) :][: view["byteLength"]]
    return shader


def with_all_of_old_mtoon():
    def change(root):
        shader = root["extensions"]["VRM"]["materialProperties"][0]
        shader["floatProperties"] |= {"_ReceiveShadowRate": 0.5, "_ShadingGradeRate": 0.25, "_CullMode": 1}
        shader["floatProperties"] |= {
            "_OutlineColorMode": 0,
            "_OutlineLightingMix": 0.75,
            "_LightColorAttenuation": 0.5,
        }
        shader["keywordMap"] = {
            "MTOON_OUTLINE_WIDTH_WORLD": True,
            "MTOON_OUTLINE_COLOR_FIXED": True,
            "_NORMALMAP": True,
        }
        shader["vectorProperties"]["_RimColor"] = [0.5, 0.25, 0.125, 0.5]
        shader["textureProperties"] |= {"_ReceiveShadowTexture": 1, "_ShadingGradeTexture": 0}
        shader["tagMap"]["IgnoreProjector"] = "True"
        shader["renderQueue"] = 2005

    return edited(old_writing.encode(alive()), change)


@pytest.mark.parametrize("names", [["a.vrm"], ["a.mp4", "a.vrm"], ["a.blend", "a.vrm"]], ids=" ".join)
def test_version_0_keeps_all_of_mtoon(through, tmp_path, names):
    source = with_all_of_old_mtoon()
    avatar = read(source)
    for name in names:
        avatar, _ = through(avatar, name, textures="keep")
    assert not differences(old_shader(source), old_shader((tmp_path / "a.vrm").read_bytes()), 1e-4)


def test_an_edit_outranks_what_version_0_stated_and_version_1_names_the_maps_that_it_lacks(through):
    avatar = read(with_all_of_old_mtoon())
    two_sided = replace(avatar, materials=(replace(avatar.materials[0], culled=False), avatar.materials[1]))
    assert old_shader(old_writing.encode(two_sided))["floatProperties"]["_CullMode"] == 0
    assert any("shading-grade" in warning for warning in through(avatar, vrm_version=1)[1])


def test_version_1_gets_a_square_thumbnail_and_shows_every_address():
    meta = licence.new_meta({"licenseName": "CC0", "otherPermissionUrl": "https://example.org/mine"}, "A")
    assert meta["otherLicenseUrl"] == "https://creativecommons.org/publicdomain/zero/1.0/ https://example.org/mine"
    oblong = alive().with_components(Thumbnail(picture("Portrait", (8, 12))))
    assert read(new_writing.encode(oblong)).component(Thumbnail).image.size == (8, 8)


def test_a_vrma_has_its_looks_as_gaze(through):
    avatar = alive().with_clips(Clip.still("Glance", np.arange(25.0), len(alive().skeleton)))
    act = Act({"lookRight": Curve((0.0, 0.5), (0.0, 0.5)), "aa": Curve((0.0, 0.5), (0.0, 1.0))})
    back, _ = through(avatar.with_components(Acting({"Glance": act})), "a.vrma")
    (written,) = back.component(Acting).clips.values()
    assert written.expressions.keys() == {"aa"}
    assert written.gaze[0].values[-1] == pytest.approx(-30, abs=0.1)  # half of its range of 60 degrees
    assert back.component(Gaze).origin == pytest.approx(avatar.component(Gaze).origin, abs=1e-3)


def with_feet_apart(avatar, degrees):
    pose = skinning_matrices(avatar.skeleton, humanoids.posed(avatar, leftUpperLeg=((0, 1, 0), -degrees)).clips[0])[-1]
    return edits.reshape(avatar, pose, replace(avatar.skeleton, rest=pose @ avatar.skeleton.rest))


@pytest.mark.parametrize(
    ("source", "version", "is_straight"),
    [(humanoids.figure(spine=1), 1, True), (alive(), 0, True), (alive(), 1, False)],
    ids=["new", "other version", "same version"],
)
def test_legs_are_straightened_unless_a_vrm_keeps_its_version(through, avaport, tmp_path, source, version, is_straight):
    back, _ = through(with_feet_apart(source, 4), vrm_version=version)
    at = require_humanoid(back).at
    assert (unit(at("leftUpperLeg") - at("leftLowerLeg"))[2] > np.cos(np.radians(0.1))) == is_straight
    result = avaport("check", tmp_path / "a.vrm", "--world", "vrm-humanoid")
    assert (result.returncode == 0) == is_straight
    assert ("left upper leg rests 4 degrees off" in result.stdout) != is_straight
