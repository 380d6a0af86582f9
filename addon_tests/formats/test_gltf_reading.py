"""What a viewer shows of a glTF, on files that are put together here with none of our code."""

import base64
import json
from io import BytesIO
from pathlib import Path

import bpy
import numpy as np
import PIL.Image
import pytest

from addon_tests.support.glb import exact_glb, parts_of
from avatar_addon import api
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.formats.vrm import reading
from avatar_addon.model import pictures
from avatar_addon.model.posing import pose, skinning_matrices

GLOSSY = "KHR_materials_pbrSpecularGlossiness"
HIDDEN = {"KHR_node_visibility": {"visible": False}}
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


def data_uri(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def turn(degrees):
    return [0, 0, np.sin(np.radians(degrees) / 2), np.cos(np.radians(degrees) / 2)]


class Arm:
    """A triangle whose tip lies 1 m along X from the joint Elbow, which is node 1."""

    def __init__(self):
        self.root = {"asset": {"version": "2.0"}, "buffers": [], "bufferViews": [], "accessors": []}
        attributes = {
            "POSITION": self.add([[0, 0, 0], [1, 0, 0], [0, 0.1, 0]]),
            "TEXCOORD_0": self.add([[0, 0], [1, 0], [0, 1]]),
            "JOINTS_0": self.add([[1, 0, 0, 0]] * 3, "u1"),
            "WEIGHTS_0": self.add([[1, 0, 0, 0]] * 3),
        }
        self.primitive = {"attributes": attributes, "material": 0}
        self.material = {"name": "Paint"}
        self.nodes = [{"name": "Root", "children": [1]}, {"name": "Elbow"}, {"name": "Arm", "mesh": 0, "skin": 0}]
        self.root |= {
            "scenes": [{"nodes": [0, 2]}],
            "nodes": self.nodes,
            "meshes": [{"primitives": [self.primitive]}],
            "materials": [self.material],
            "skins": [{"joints": [0, 1], "inverseBindMatrices": self.add([np.eye(4).ravel()] * 3, count=2)}],
        }

    def add(self, rows, kind="<f4", **fields):
        values = np.array(rows, kind).reshape(len(rows), -1)
        index = len(self.root["accessors"])
        self.root["buffers"].append({"uri": data_uri(values.tobytes()), "byteLength": values.nbytes})
        self.root["bufferViews"].append({"buffer": index, "byteLength": values.nbytes})
        code = 5121 if kind == "u1" else 5126
        accessor = {"bufferView": index, "componentType": code, "count": len(rows), "type": TYPES[values.shape[1]]}
        self.root["accessors"].append(accessor | fields)
        return index

    def texture(self, *texels):
        file = BytesIO()
        PIL.Image.fromarray(np.array([texels], np.uint8)).save(file, "png")
        images = self.root.setdefault("images", [])
        self.root.setdefault("textures", []).append({"source": len(images)})
        images.append({"uri": data_uri(file.getvalue())})
        return {"index": len(images) - 1}

    def animate(self, seconds, values, node=1, path="rotation", pointer=None, **sampler):
        target = {"node": node, "path": path}
        if pointer:
            target = {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": pointer}}}
        sampler |= {"input": self.add(seconds), "output": self.add(values)}
        self.root["animations"] = [{"samplers": [sampler], "channels": [{"sampler": 0, "target": target}]}]
        return self

    def read(self):
        self.report = Report()
        return reading.decode(json.dumps(self.root).encode(), Path("a.gltf"), self.report)

    def through(self, folder, *endings):
        path = folder / "a.gltf"
        path.write_text(json.dumps(self.root))
        for ending in endings:
            api.convert(path, path.with_suffix(ending))
            path = path.with_suffix(ending)
        return path


def tip_degrees(avatar, seconds):
    clip = avatar.clips[0].at(np.array([seconds * avatar.fps]))
    points = pose(avatar.meshes[0], skinning_matrices(avatar.skeleton, clip)[0])
    x, _, z = points[np.linalg.norm(points, axis=1).argmax()]
    return np.degrees(np.arctan2(z, x))


def test_a_wide_turn_has_constant_speed():
    avatar = Arm().animate([0, 1], [turn(0), turn(160)]).read()
    assert tip_degrees(avatar, 0.25) == pytest.approx(40, abs=0.01)


def test_a_turn_within_one_frame_has_constant_speed_in_blender_too(scene, tmp_path):
    path = Arm().animate([0, 1 / 24], [turn(0), turn(160)]).through(tmp_path, ".glb")
    bpy.context.scene.render.fps = 24
    bpy.ops.import_scene.gltf(filepath=str(path))
    bpy.context.scene.frame_set(0, subframe=0.2)
    (rig,) = (each for each in bpy.data.objects if each.type == "ARMATURE")
    assert np.degrees(rig.pose.bones["Elbow"].matrix_basis.to_quaternion().angle) == pytest.approx(32, abs=0.05)


def test_a_clip_that_starts_late_is_still_until_then():
    avatar = Arm().animate([1, 2], [turn(10), turn(50)]).read()
    assert avatar.clips[0].span / avatar.fps == 2
    assert [tip_degrees(avatar, seconds) for seconds in (0, 1, 1.5)] == pytest.approx([10, 10, 30], abs=0.01)


def test_a_first_key_on_frame_1_is_no_part_of_the_length_and_returns_in_a_glb(tmp_path):
    arm = Arm().animate([1 / 24, 25 / 24], [turn(10), turn(50)])
    assert arm.read().clips[0].span == 24
    root, _ = parts_of(arm.through(tmp_path, ".mp4", ".glb").read_bytes())
    times = [root["accessors"][sampler["input"]] for sampler in root["animations"][0]["samplers"]]
    assert min(each["min"][0] for each in times) == pytest.approx(1 / 24, abs=1e-6)
    assert max(each["max"][0] for each in times) == pytest.approx(25 / 24, abs=1e-6)


@pytest.mark.parametrize("start", [0, 1 / 24, 1])
def test_verify_plays_the_source_as_a_viewer_does(scene, tmp_path, start):
    result = Arm().animate([start, start + 1], [turn(0), turn(160)]).through(tmp_path, ".mp4")
    report = api.verify(tmp_path / "a.gltf", result)
    assert report.ok and not report.warnings


def test_verify_takes_the_pose_of_a_source_without_a_clip(scene, tmp_path):
    arm = Arm()
    arm.nodes[1]["rotation"] = turn(-70)
    result = arm.through(tmp_path, ".mp4")
    assert api.verify(tmp_path / "a.gltf", result).ok


def test_without_a_clip_it_rests_as_its_nodes_stand():
    arm = Arm()
    arm.nodes[1]["rotation"] = turn(-70)
    assert arm.read().bounds[0, 2] == pytest.approx(-np.sin(np.radians(70)))


def test_with_a_clip_the_pose_of_its_nodes_comes_back_and_stays_out_of_the_clip(scene, tmp_path):
    arm = Arm().animate([0, 1], [turn(0), turn(20)])
    arm.nodes[1]["rotation"] = turn(-70)
    path = arm.through(tmp_path, ".mp4", ".glb")
    (elbow,) = (node for node in parts_of(path.read_bytes())[0]["nodes"] if node["name"] == "Elbow")
    assert elbow["rotation"] == pytest.approx(turn(-70), abs=1e-3)
    assert tip_degrees(reading.decode(path.read_bytes(), path, Report()), 1) == pytest.approx(20, abs=0.1)


def test_a_pointer_may_aim_at_a_bone():
    arm = Arm().animate([0, 1], [turn(0), turn(40)], pointer="/nodes/1/rotation")
    assert tip_degrees(arm.read(), 1) == pytest.approx(40, abs=0.01)
    assert not arm.report.warnings


def test_a_pointer_may_aim_at_one_target_which_its_accessor_names():
    arm = Arm().animate([0, 1], [0, 1], pointer="/nodes/2/weights/1")
    arm.primitive["targets"] = [{"POSITION": arm.add([[0, 0, 1]] * 3, name=name)} for name in ("Smile", "Blink")]
    assert [(track.key, track.values[-1]) for track in arm.read().clips[0].shapes] == [("Blink", 1)]


def test_a_pointer_may_hide_a_mesh():
    avatar = Arm().animate([0, 1], [1, 0], pointer="/nodes/2/extensions/KHR_node_visibility/visible").read()
    matrices = skinning_matrices(avatar.skeleton, avatar.clips[0])
    widths = [np.ptp(pose(avatar.meshes[0], matrices[row])[:, 0]) for row in (0, -2, -1)]
    assert widths == pytest.approx([1, 1, 0])


def test_only_what_a_viewer_shows_is_read():
    arm = Arm()
    arm.nodes += [{"children": [4], "extensions": HIDDEN}, {"name": "Below", "mesh": 0}, {"name": "Other", "mesh": 0}]
    arm.root |= {"scene": 1, "scenes": [{"nodes": [5]}, {"nodes": [0, 2, 3]}]}
    assert [mesh.name for mesh in arm.read().meshes] == ["Arm"]


def test_gold_in_specular_and_glossiness_is_metal():
    arm = Arm()
    gold = {"diffuseFactor": [0, 0, 0, 1], "specularFactor": [1, 0.77, 0.34], "glossinessFactor": 0.8}
    arm.material["extensions"] = {GLOSSY: gold}
    (material,) = arm.read().materials
    assert (*material.colour, material.metallic, material.roughness) == pytest.approx((1, 0.77, 0.34, 1, 0.2))


def test_maps_of_specular_and_glossiness_are_converted_texel_by_texel():
    arm = Arm()
    diffuse = arm.texture((0, 0, 0, 255), (200, 30, 30, 255))
    specular = arm.texture((255, 227, 158, 204), (56, 56, 56, 51))  # gold, and the 4% of paint
    arm.material["extensions"] = {GLOSSY: {"diffuseTexture": diffuse, "specularGlossinessTexture": specular}}
    avatar = arm.read()
    maps = avatar.materials[0].maps
    colours, surface = (pictures.decode(avatar.images[maps[role].image])[0] for role in ("colour", "metallic"))
    np.testing.assert_allclose(colours[:, :3], [[255, 227, 158], [200, 30, 30]], atol=1)
    np.testing.assert_allclose(surface[:, 1:3], [[51, 255], [204, 0]], atol=1)
    assert not arm.report.warnings


def test_occlusion_keeps_its_strength(scene, tmp_path):
    arm = Arm()
    arm.material["occlusionTexture"] = arm.texture((0, 0, 0), (255, 255, 255)) | {"strength": 0.8}
    root, _ = parts_of(arm.through(tmp_path, ".mp4", ".blend", ".glb").read_bytes())
    assert root["materials"][0]["occlusionTexture"]["strength"] == pytest.approx(0.8)


@pytest.mark.parametrize("has_rigid_part", [False, True])
def test_joints_that_bend_no_mesh_arrive_in_blender_as_an_armature(scene, tmp_path, has_rigid_part):
    arm = Arm()
    arm.root["scenes"] = [{"nodes": [0]}]
    if has_rigid_part:
        del arm.nodes[2]["skin"]
        arm.nodes[1]["children"] = [2]
    else:
        del arm.root["skins"], arm.nodes[2]
    avatar = arm.read()
    (tmp_path / "a.glb").write_bytes(exact_glb(avatar))
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "a.glb"))
    assert [rig.data.bones.keys() for rig in bpy.data.objects if rig.type == "ARMATURE"] == [["Root", "Elbow"]]


def test_all_that_is_not_carried_is_named_and_nothing_else():
    arm = Arm()
    arm.nodes[0] |= {"camera": 0, "extras": {"note": 1}}
    arm.nodes[1]["extensions"] = {"ACME_wobble": {}}
    arm.material["extensions"] = {"KHR_materials_anisotropy": {"anisotropyStrength": 1, "anisotropyRotation": 1}}
    arm.primitive["targets"] = [{"TEXCOORD_0": 1}]
    arm.root["materials"].append({"extensions": {"ACME_unused": {}}})
    arm.read()
    (warning,) = arm.report.warnings
    assert set(warning.split('"')[3::2]) == {
        "nodes.camera",
        "nodes.ACME_wobble",
        "materials.KHR_materials_anisotropy.anisotropyRotation",
        "meshes.primitives.targets.TEXCOORD_0",
    }


def test_a_required_extension_is_named_before_the_faults_that_follow_from_it():
    arm = Arm()
    arm.root["extensionsRequired"] = ["ACME_packing"]
    arm.root["accessors"][0]["count"] = 1000
    with pytest.raises(AvaportError, match="requires the extension ACME_packing"):
        arm.read()


@pytest.mark.parametrize("offset", [2, 4, 16, 60])
def test_inverse_bind_matrices_at_a_wrong_offset_are_refused(offset):
    arm = Arm()
    arm.root["accessors"][-1]["byteOffset"] = offset
    with pytest.raises(AvaportError, match=r"inverseBindMatrices .* offset"):
        arm.read()


def test_a_clip_that_moves_only_an_empty_node_is_named():
    arm = Arm().animate([0, 1], [turn(0), turn(40)])
    del arm.root["skins"], arm.nodes[2]["skin"]
    arm.read()
    assert any('No mesh or bone moves in "Anim_0"' in warning for warning in arm.report.warnings)
