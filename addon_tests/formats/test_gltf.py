import base64
import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from addon_tests.support import scenes
from addon_tests.support.avatars import everything, packed, picture, worm
from addon_tests.support.glb import edited, exact_glb, parts_of
from addon_tests.support.measures import vertex_gap_mm
from addon_tests.support.outside import PLAYER, gltf_errors, needs_node
from avatar_addon.adapt.materials.repainting import with_gltf_maps
from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats.vrm import reading
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model import edits, pictures
from avatar_addon.model.components.root_unit import RootUnit
from avatar_addon.model.material import Map, Material
from avatar_addon.model.mesh import ShapeKey, Skin
from avatar_addon.model.posing import world_matrices
from avatar_addon.model.texture_use import uvs_for


def written(avatar):
    return exact_glb(avatar)


def read(data, report=None, path=Path("a.glb")):
    return reading.decode(data, path, report or Report())


def from_zero(avatar):
    return replace(avatar, clips=tuple(clip.retimed(1, -clip.frames[0]) for clip in avatar.clips))


WORM = from_zero(worm(frames=9, sides=6, rings=6))
GLB = written(WORM)


@needs_node
def test_everything_comes_back_and_is_valid(scene, tmp_path):
    source = from_zero(with_gltf_maps(everything(sides=5, rings=4)))
    keys = tuple(replace(key, muted=False) for key in source.meshes[0].shape_keys)
    source = replace(source, meshes=(replace(source.meshes[0], shape_keys=keys), *source.meshes[1:]))
    (tmp_path / "a.glb").write_bytes(data := written(source))
    back = read(data)
    assert not gltf_errors(tmp_path / "a.glb") and vertex_gap_mm(source, back, stride=3) < 0.1
    assert back.skeleton.names == source.skeleton.names and [c.name for c in back.clips] == ["Long", "Stepped", "Loop"]


def test_a_clips_body_and_face_are_one_animation():
    (animation,) = parts_of(GLB)[0]["animations"]
    assert animation["name"] == "Sway" and {c["target"]["path"] for c in animation["channels"]} >= {
        "rotation",
        "weights",
    }


def test_a_prop_is_its_bones_child_and_no_node_has_a_bones_name():
    mesh = WORM.meshes[0]
    prop = replace(
        mesh, name="Bone2", skin=Skin(np.full((len(mesh.positions), 1), 2), np.ones((len(mesh.positions), 1)))
    )
    source = replace(WORM, meshes=(mesh, prop), materials=(replace(WORM.materials[0], unlit=True),))
    nodes = parts_of(data := written(source))[0]["nodes"]
    (bone,) = (node for node in nodes if node["name"] == "Bone2")
    assert "mesh" in nodes[bone["children"][0]] and "skin" not in nodes[bone["children"][0]]
    assert vertex_gap_mm(source, read(data)) < 0.01 and read(data).materials[0].unlit


def test_keys_are_sparse_and_have_normals_only_if_they_turn_them():
    def targets(offsets):
        mesh = worm().meshes[0]
        key = ShapeKey("Key", None, None).with_dense(offsets(mesh.positions))
        root = parts_of(written(replace(worm(), clips=(), meshes=(replace(mesh, shape_keys=(key,)),))))[0]
        return {
            name: root["accessors"][index] for name, index in root["meshes"][0]["primitives"][0]["targets"][0].items()
        }

    dent = targets(lambda points: (np.arange(len(points)) == 60)[:, None] * (0.05, 0.05, 0))
    assert dent["POSITION"]["sparse"]["count"] <= 2 and 4 <= dent["NORMAL"]["sparse"]["count"] <= 16
    assert list(targets(lambda points: 0 * points + 0.1)) == ["POSITION"]


def test_a_turned_and_scaled_map_lies_as_gltf_says():
    texture = Map(0, offset=(0.1, 0.2), rotation=0.5, scale=(2.0, 3.0))
    data = written(replace(WORM, materials=(Material("Paint", maps={"colour": texture}),)))
    info = parts_of(data)[0]["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["extensions"][
        "KHR_texture_transform"
    ]
    (u, v), cos, sin = np.multiply((0.3, 1 - 0.4), info["scale"]), np.cos(info["rotation"]), np.sin(info["rotation"])
    theirs = np.add((cos * u + sin * v, cos * v - sin * u), info["offset"]) * (1, -1) + (0, 1)
    assert np.allclose(theirs, texture.place(np.array([0.3, 0.4])))
    assert np.allclose(read(data).materials[0].maps["colour"].place(np.array([0.3, 0.4])), theirs)


def test_text_with_a_bom_a_data_uri_and_key_names_on_primitives():
    root, binary = parts_of(GLB)
    root["buffers"][0]["uri"] = "data:application/octet-stream;base64," + base64.b64encode(binary).decode()
    root["meshes"][0]["primitives"][0]["extras"] = root["meshes"][0].pop("extras")
    back = read(json.dumps(root, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    assert back.shape_key_names == ["Swell"] and vertex_gap_mm(WORM, back) < 0.01


def test_a_cubic_channel_follows_its_tangents():
    numbers = np.array([0, 1, *[0] * 6, 3, 0, 0, *[0] * 9], "<f4")  # it leaves 0 at 3 m/s, and comes to rest there
    root = {
        "asset": {"version": "2.0"},
        "nodes": [{"name": "A"}],
        "skins": [{"joints": [0]}],
        "buffers": [{"uri": "data:;base64," + base64.b64encode(numbers.tobytes()).decode()}],
        "bufferViews": [{"buffer": 0, "byteLength": 80}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 2, "type": "SCALAR"},
            {"bufferView": 0, "byteOffset": 8, "componentType": 5126, "count": 6, "type": "VEC3"},
        ],
        "animations": [
            {
                "samplers": [{"input": 0, "output": 1, "interpolation": "CUBICSPLINE"}],
                "channels": [{"sampler": 0, "target": {"node": 0, "path": "translation"}}],
            }
        ],
    }
    avatar = read(json.dumps(root).encode())
    halfway = avatar.clips[0].at(np.array([12.0]))
    assert world_matrices(avatar.skeleton, halfway.bases())[0, 0, 0, 3] == pytest.approx(0.375)


def test_a_scaled_or_mirrored_rig_node_moves_everything():
    def scale(root):
        root["nodes"][0]["scale"] = [-0.01, 0.01, 0.01]

    back = read(edited(GLB, scale))
    mesh = back.meshes[0]
    assert (
        vertex_gap_mm(edits.transform(WORM, np.diag([-1.0, 1, 1]), 0.01, np.zeros(3)).with_clips(), back.with_clips())
        < 0.01
    )
    assert (np.sum(mesh.normals * mesh.polygons.face_normals(mesh.positions)[mesh.polygons.faces], axis=1) > 0).all()
    assert np.sum(mesh.normals * (mesh.positions - mesh.positions.mean(axis=0))[mesh.corners]) > 0


def test_of_two_characters_the_larger_is_taken_and_the_other_named():
    def double(root):
        first = len(root["nodes"])
        root["nodes"] += [
            {"name": "Other", "children": [first + 1]},
            {"children": [first + 2]},
            {"children": [first + 3]},
            {},
        ]
        root["nodes"].append({"mesh": 0, "skin": 1})
        root["skins"].append({"joints": [first + 1, first + 2, first + 3]})
        root["scenes"][0]["nodes"] += [first, first + 4]

    back = read(edited(GLB, double), report := Report())
    assert (len(back.meshes), len(back.skeleton)) == (1, 3) and '"Other"; choose with --object' in report.warnings[0]


@needs_node
@pytest.mark.parametrize("options", ["-cc", "-c -vpf -vtf -vnf", "-cc -vn 12", "-kn", "-cz", "-c -ce khr -vpf"])
def test_what_gltfpack_writes(tmp_path, options):
    (tmp_path / "a.glb").write_bytes(written(source := from_zero(worm(frames=9, sides=24, rings=20))))
    command = [
        "node",
        PLAYER / "node_modules/gltfpack/cli.js",
        "-i",
        "a.glb",
        "-o",
        "b.glb",
        "-af",
        "24",
        *options.split(),
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    back = read((tmp_path / "b.glb").read_bytes())
    mesh = back.meshes[0]
    assert back.triangle_count == source.triangle_count and vertex_gap_mm(source, back, stride=4) < 3
    assert np.allclose(
        uvs_for(mesh, back.materials[0].maps["colour"]).mean(axis=0),
        source.meshes[0].triangulated().uv_maps["UVMap"].mean(axis=0),
        atol=1e-3,
    )
    assert np.sum(mesh.normals * mesh.polygons.smooth_normals(mesh.positions, mesh.corners), axis=1).mean() > 0.98


def test_what_blenders_draco_writes(scene, tmp_path):
    import bpy

    from avatar_addon import api
    from avatar_addon.blender import draco

    try:
        draco.decoder()
    except AvaportError:
        pytest.skip("this Blender has no Draco")
    (tmp_path / "a.mp4").write_bytes(packed(WORM.with_clips(), 0.1))
    api.import_avatar(tmp_path / "a.mp4")
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "a.glb"), export_draco_mesh_compression_enable=True)
    back = steps.run(open_source(tmp_path / "a.glb", Settings(), Report()))
    assert b"KHR_draco" in (tmp_path / "a.glb").read_bytes() and vertex_gap_mm(WORM.with_clips(), back) < 1


def test_a_separate_alpha_map_joins_the_colours_image(scene):
    maps = {"colour": Map(0), "alpha": Map(1, "g")}
    source = replace(
        WORM,
        materials=(Material("Lace", alpha_mode="blend", maps=maps),),
        images=(picture(), picture(seed=1, srgb=False)),
    )
    (image,) = read(written(with_gltf_maps(source))).images
    assert np.array_equal(
        pictures.decode(image),
        np.dstack([pictures.decode(picture())[..., :3], pictures.decode(picture(seed=1))[..., 1]]),
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda root: root["nodes"][3].update(children=[0]), "cycle"),
        (lambda root: root["nodes"][1].update(children=[99]), r"nodes\[1\].children is 99, which is out of range"),
        (lambda root: root["accessors"][0].update(count=10**6), "ends past its buffer view"),
        (lambda root: root.update(nodes="none"), "nodes is no list"),
        (lambda root: root.update(extensionsRequired=["ACME_magic"]), "ACME_magic"),
        (lambda root: root["buffers"][0].update(uri="https://example.invalid/a.bin"), "nothing is downloaded"),
    ],
)
def test_a_broken_file_names_the_cause(change, cause):
    with pytest.raises(AvaportError, match=cause):
        read(edited(GLB, change))


def test_a_rig_that_its_root_scales_to_metres_is_in_metres_and_goes_back_as_it_came(avaport, scene, tmp_path):
    import bpy

    (tmp_path / "a.glb").write_bytes(data := written(WORM.with_components(RootUnit(0.01))))
    assert [node["scale"] for node in parts_of(data)[0]["nodes"] if "scale" in node] == [[0.01] * 3]
    assert vertex_gap_mm(WORM, read(data)) < 0.01 and read(data).component(RootUnit).scale == 0.01
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "a.glb"), disable_bone_shape=True)
    assert scenes.export(tmp_path / "a.mp4").size == pytest.approx(WORM.size, abs=0.002)
    assert not avaport("convert", tmp_path / "a.mp4", "-o", tmp_path / "a.blend").returncode
    assert vertex_gap_mm(WORM, steps.run(open_source(tmp_path / "a.blend", Settings(), Report()))) < 1
