"""What a world's own programs go by, read back from the written files."""

import json
from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import packed, picture
from addon_tests.support.humanoids import assembled, bones_of, figure, joints, posed, turn
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.formats import fbx
from avatar_addon.geometry import rotations
from avatar_addon.geometry.arrays import unit
from avatar_addon.humanoid.mixes import mixes_of
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.jobs.steps.making.enter_world import go_to_world
from avatar_addon.model import pictures
from avatar_addon.model.material import Map
from avatar_addon.model.mesh import ShapeKey
from avatar_addon.model.posing import world_matrices
from avatar_addon.teleport.worlds import carrying, definitions

X, Y, Z = np.eye(3)
ODD = posed(figure(arms_down=35, rolls=True, fingers=True, spine=2), "Wave", leftUpperArm=(Y, -50))


def carried(avatar, world, report=None):
    return run(go_to_world(avatar, world, Settings(), report or Report()))[0]


@pytest.fixture
def teleported(avaport, tmp_path, scene):
    def teleport(avatar, world, ending):
        (tmp_path / "a.mp4").write_bytes(packed(avatar, 0.1))
        assert not avaport("teleport", tmp_path / "a.mp4", "--to", world, "-o", tmp_path / f"b{ending}").returncode
        return tmp_path / f"b{ending}"

    return teleport


@pytest.mark.parametrize(
    ("world", "ending"),
    [
        *((world, ".glb") for world in definitions.names()),
        *((world, ".fbx") for world in ("mixamo", "unreal-5", "vrchat")),
        *(("second-life", ".bvh"), ("h-anim", ".x3d"), ("vrm-humanoid", ".vrm"), ("godot", ".mp4")),
    ],
)
def test_what_is_teleported_passes_the_check_and_its_source_does_not(avaport, teleported, world, ending):
    path = teleported(ODD, world, ending)
    result = avaport("check", path, "--world", world)
    assert not result.returncode, result.stderr
    assert avaport("check", path.with_name("a.mp4"), "--world", world).returncode == 1


def test_a_world_s_conventions_last_through_an_mp4(avaport, teleported, tmp_path):
    avaport("convert", teleported(ODD, "unreal-5", ".mp4"), "-o", tmp_path / "c.fbx")
    result = avaport("check", tmp_path / "c.fbx", "--world", "unreal-5")
    assert not result.returncode, result.stderr


def test_the_check_names_turned_axes_and_a_wrong_fbx(avaport, tmp_path, scene):
    right = carried(figure(), "unreal")
    rest = right.skeleton.rest.copy()
    rest[right.skeleton.names.index("calf_l"), :3, :3] = np.eye(3)
    wrong = replace(right, skeleton=replace(right.skeleton, rest=rest, name="Rig"), components=())
    (tmp_path / "a.mp4").write_bytes(packed(wrong))
    avaport("convert", tmp_path / "a.mp4", "-o", tmp_path / "a.fbx")
    (faults,) = json.loads(avaport("check", tmp_path / "a.fbx", "--world", "unreal", "--json").stdout)[
        "findings"
    ].values()
    assert faults.keys() == {"Bone axes", "Units", "Up axis", "Root"} and '"calf_l"' in faults["Bone axes"]


def test_a_mixamo_clip_plays_by_name_alone():
    """The turns are from each bone to its parent, with Y up: Mixamo's T-pose, with an elbow and a knee bent."""
    turns = {
        "LeftShoulder": rotations.to_matrix(np.array([0.5, 0.5, 0.5, -0.5])),
        "RightShoulder": rotations.to_matrix(np.array([0.5, 0.5, -0.5, 0.5])),
        "LeftUpLeg": turn(Z, 180),
        "RightUpLeg": turn(Z, 180),
        "LeftForeArm": turn(Z, 90),
        "RightArm": turn(X, 90),
        "LeftLeg": turn(X, -90),
        "RightFoot": turn(X, 55),
        "Hips": rotations.Z_TO_Y_UP.T,
    }
    skeleton = carried(ODD, "mixamo").skeleton
    names = [name.removeprefix("mixamorig:") for name in skeleton.names]
    local = rotations.affine(np.array([turns.get(name, np.eye(3)) for name in names]), skeleton.local_rest[:, :3, 3])
    heads = world_matrices(skeleton, (np.linalg.inv(skeleton.local_rest) @ local)[None])[0, :, :3, 3]
    at = dict(zip(names, heads, strict=True))
    for start, end, way in (
        *(("LeftArm", "LeftForeArm", X), ("LeftForeArm", "LeftHand", -Y), ("RightArm", "RightForeArm", -Z)),
        *(("LeftUpLeg", "LeftLeg", -Z), ("LeftLeg", "LeftFoot", Y), ("Spine", "Head", Z)),
        ("RightFoot", "RightToeBase", unit(-Y - 0.5 * Z)),
    ):
        assert unit(at[end] - at[start]) @ way > np.cos(np.radians(10)), start


def test_unreal_gets_the_mannequin_s_bones_in_centimetres(teleported):
    path = teleported(ODD, "unreal-5", ".fbx")
    assert fbx.outline(path.read_bytes()) == fbx.Outline(1, "Z", {"Armature": False, ODD.meshes[0].name: False}, True)
    assert b"Wave\0\1AnimStack" in path.read_bytes()
    back = run(open_source(path, Settings(), Report()))
    skeleton, at = back.skeleton, joints(back, back.clips[0])
    local = dict(zip(skeleton.names, skeleton.local_rest[:, :3, 3], strict=True))
    for name, way in {"lowerarm_l": X, "lowerarm_r": -X, "calf_l": -X, "calf_r": X, "spine_05": X}.items():
        assert unit(local[name]) == pytest.approx(way, abs=0.02), name
    assert {"spine_01", "spine_03", "neck_02", "calf_twist_02_r", "index_metacarpal_l"} < set(skeleton.names)
    assert at["ik_hand_l"] == pytest.approx(at["hand_l"], abs=1e-3) and np.ptp(at["hand_l"], axis=0).max() > 0.2


def test_second_life_keeps_its_own_bones_and_gets_a_bvh_in_inches(teleported):
    world, bones = definitions.load("second-life"), bones_of(figure())
    assert len({*world.bones.values(), *world.known_bones}) == 133 + 26
    own = dict.fromkeys(("BELLY", "mTail1", "Cape"), ("spine", (0, 0.1, 1), (0, 0.3, 1)))
    assert {"BELLY", "mTail1"} == own.keys() & set(carried(assembled(bones | own), "second-life").skeleton.names)
    text = teleported(ODD, "second-life", ".bvh").read_text()
    reference, *frames = np.loadtxt(text.split("Frame Time")[1].splitlines()[1:])
    assert reference[1] == pytest.approx(0.94 / 0.0254, rel=0.01) and not reference[3:].any() and len(frames) == 7
    assert float(text.split("JOINT mElbowLeft")[1].split()[2]) == pytest.approx(0.28 / 0.0254, rel=0.01)


def test_vrchat_gets_one_body_whole_textures_and_unity_s_maps(teleported, sample):
    maps = {"colour": Map(0), "roughness": Map(1, "g")}
    materials = tuple(replace(each, maps=maps, metallic=0.5, roughness=1) for each in sample.materials[:1])
    meshes = tuple(replace(mesh, slots=(0,) * len(mesh.slots)) for mesh in sample.meshes)
    images = picture(size=(100, 60)), picture("Rough", (32, 32), srgb=False)
    path = teleported(replace(sample, meshes=meshes, materials=materials, images=images), "vrchat", ".fbx")
    back = run(open_source(path, Settings(), Report()))
    assert [mesh.name for mesh in back.meshes if "vrc.v_aa" in {key.name for key in mesh.shape_keys}] == ["Body"]
    assert (64, 32) in {image.size for image in back.images}
    (file,) = path.parent.glob("b_*_MetallicSmoothness.png")
    pixels = pictures.decode(replace(images[1], data=file.read_bytes())).astype(int)
    assert (
        np.abs(pixels[..., 3] + pictures.decode(images[1])[..., 1] - 255).max() <= 1 and (pixels[..., 0] == 128).all()
    )


def with_keys(avatar, **moves):
    (mesh,), top = avatar.meshes, avatar.meshes[0].positions[:, 2:] > 1.7
    return replace(avatar, meshes=(replace(mesh, shape_keys=tuple(ShapeKey.of(n, top * m) for n, m in moves.items())),))


def test_visemes_are_sums_of_arkit_s_keys_across_meshes_and_empty_keys_do_not_count():
    source = with_keys(
        figure(), jawOpen=-Z / 50, mouthFunnel=-Y / 50, viseme_aa=0 * X, eyeBlinkLeft=X / 99, eyeBlinkRight=Y / 99
    )
    teeth = replace(with_keys(figure(), jawOpen=-Z / 25).meshes[0], name="Teeth")
    result = carried(replace(source, meshes=(*source.meshes, teeth)), "vrchat", report := Report())
    keys = {key.name: key.offsets for key in result.meshes[0].shape_keys}
    assert np.unique(keys["vrc.v_oh"].round(4), axis=0).tolist() == [[0, -0.01, -0.009], [0, 0, -0.018]]
    assert keys["vrc.v_aa"].any() and keys["blink"][0] == pytest.approx((X + Y) / 99)
    assert report.findings["Teleport"]["Face keys lacking"] == "vrc.v_pp"
    assert "aa" not in mixes_of(replace(source, meshes=(teeth,)))


def test_an_avatar_with_no_mouth_is_said_to_be_mute():
    carried(with_keys(figure(), viseme_aa=0 * X), "vrchat", report := Report())
    assert "mute" in report.warnings[0] and "vrc.v_aa" in report.findings["Teleport"]["Face keys lacking"]


def test_skin_is_refitted_to_a_new_rest_pose(sample, monkeypatch):
    refitted = carried(sample, "h-anim").changes[-1].error_mm
    monkeypatch.setattr(carrying, "refitted", lambda _before, after, _pose: after)
    assert refitted < 0.8 * carried(sample, "h-anim").changes[-1].error_mm
