"""Ordinary things in artists' files that are not plain meshes in a plain scene."""

import bpy
import numpy as np
import pytest

from addon_tests.support.avatars import picture, unpacked
from addon_tests.support.scenes import animate, figure, link, material, mesh, pipe, skin
from avatar_addon import api
from avatar_addon.model import pictures
from avatar_addon.model.pictures import encode_png
from avatar_addon.model.texture_use import uvs_for


def on_bone(obj, rig, bone="Tip"):
    obj.parent, obj.parent_type, obj.parent_bone = rig, "BONE", bone
    return obj


def bones_of(avatar, part):
    return {avatar.skeleton.names[bone] for bone in part.skin.entries()[1]}


def test_the_scenes_unit_counts_both_ways(export, scene, tmp_path):
    rig, _ = figure()
    rig.scale, scene.unit_settings.scale_length = (100, 100, 100), 0.01
    assert export().size == pytest.approx(1.75, abs=0.001)
    api.import_avatar(tmp_path / "avatar.mp4")
    assert bpy.context.object.children[0].dimensions.z == pytest.approx(175, abs=0.1)


@pytest.fixture
def linked(scene, tmp_path):
    """The figure's collection, linked from a library and shown through an empty."""
    collection = bpy.data.collections.new("Hero")
    for obj in figure():
        collection.objects.link(obj)
    bpy.data.libraries.write(str(tmp_path / "cast.blend"), {collection})
    bpy.ops.wm.read_factory_settings(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "cast.blend"), link=True) as (_, taken):
        taken.collections = ["Hero"]
    empty = link("Hero", None)
    empty.instance_type, empty.instance_collection, empty.location.x = "COLLECTION", taken.collections[0], 2
    return empty


def test_a_collection_instance_is_the_avatar_and_moves_with_its_empty(export, linked):
    avatar = export()
    assert avatar.bounds.mean(axis=0)[0] == pytest.approx(2, abs=0.001) and avatar.clips[0].name == "Bend"
    animate(linked, "location", [(2, 0, 0), (3, 0, 0), (4, 0, 0)])
    assert np.abs(export(object="Hero").clips[0].translations).max() == pytest.approx(2, abs=0.01)


def test_a_missing_library_is_named(linked, avaport, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    (tmp_path / "cast.blend").unlink()
    result = avaport("convert", tmp_path / "shot.blend", "-o", tmp_path / "a.mp4")
    assert result.returncode == 1 and '"cast.blend"' in result.stderr


def test_a_bevelled_curve_follows_its_bone(export):
    curve = bpy.data.curves.new("Braid", "CURVE")
    curve.dimensions, curve.bevel_depth = "3D", 0.02
    points = curve.splines.new("POLY").points
    points.add(1)
    points[1].co = 0, 0.2, 0.1, 1
    on_bone(link("Braid", curve), figure()[0])
    avatar = export()
    assert avatar.meshes[1].name == "Braid" and bones_of(avatar, avatar.meshes[1]) == {"Tip"}


def test_hair_moves_as_the_skin_at_its_root(scene, tmp_path):
    _, body = figure()
    hair = bpy.data.hair_curves.new("Hair")
    hair.add_curves([3])
    hair.attributes["position"].data.foreach_set("vector", [0.12, 0, 1.75, 0.3, 0, 1.2, 0.3, 0, 0.2])
    hair.surface = link("Hair", hair).parent = body
    api.export_avatar(tmp_path / "a.mp4")
    avatar = unpacked((tmp_path / "a.mp4").read_bytes())
    assert np.ptp(avatar.meshes[1].positions[:, 1]) < 0.011 and bones_of(avatar, avatar.meshes[1]) == {"Tip"}


def test_instances_of_geometry_nodes_are_carried(export):
    belt = on_bone(mesh("Belt", [(0, 0, 0), (0.2, 0, 0), (0, 0.2, 0)], [(0, 1, 2)]), figure()[0], "Middle")
    tree = belt.modifiers.new("Studs", "NODES").node_group = bpy.data.node_groups.new("Studs", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    kinds = "NodeGroupInput", "GeometryNodeMeshCube", "GeometryNodeInstanceOnPoints", "NodeGroupOutput"
    start, cube, scatter, end = map(tree.nodes.new, kinds)
    for source, target in ((start, scatter.inputs[0]), (cube, scatter.inputs["Instance"]), (scatter, end.inputs[0])):
        tree.links.new(source.outputs[0], target)
    avatar = export()
    studs = next(part for part in avatar.meshes if part.name == "Belt")
    assert studs.triangle_count == 36 and bones_of(avatar, studs) == {"Middle"}


def painted(obj, image):
    tree, shader = material(obj)
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = image
    tree.links.new(node.outputs[0], shader.inputs["Base Color"])
    return tree, node


def test_udim_tiles_become_one_image(export, tmp_path):
    for number, (colour, side) in {1001: ((255, 0, 0, 255), 8), 1012: ((0, 0, 255, 255), 4)}.items():
        (tmp_path / f"skin.{number}.png").write_bytes(encode_png(np.full((side, side, 4), colour, np.uint8)))
    image = bpy.data.images.load(str(tmp_path / "skin.1001.png"))
    image.source = "TILED"
    image.reload()
    assert len(image.tiles) == 2
    painted(figure()[1], image)
    avatar = export(textures="keep")
    places = avatar.materials[0].maps["colour"].place(np.array([(0.5, 0.5), (1.5, 1.5)])) * avatar.images[0].size
    columns, rows = places.astype(int).T
    assert pictures.decode(avatar.images[0])[rows, columns, :3].tolist() == [[255, 0, 0], [0, 0, 255]]


def test_an_fbx_has_its_mapping_in_the_uvs_distinct_names_and_no_folders(avaport, scene, tmp_path):
    (tmp_path / "skin.png").write_bytes(picture().data)
    tree, node = painted(figure(mesh_name="Tip")[1], bpy.data.images.load(str(tmp_path / "skin.png")))
    mapping, uvs = tree.nodes.new("ShaderNodeMapping"), tree.nodes.new("ShaderNodeUVMap")
    mapping.inputs["Scale"].default_value = 4, 2, 1
    tree.links.new(uvs.outputs[0], mapping.inputs[0])
    tree.links.new(mapping.outputs[0], node.inputs[0])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    api.export_avatar(tmp_path / "a.fbx")
    assert tmp_path.name.encode() not in (tmp_path / "a.fbx").read_bytes()
    assert not avaport("convert", tmp_path / "a.fbx", "-o", tmp_path / "a.mp4").returncode
    avatar = unpacked((tmp_path / "a.mp4").read_bytes())
    assert np.allclose(uvs_for(avatar.meshes[0], avatar.materials[0].maps["colour"]).max(axis=0), (3.5, 1.8), atol=0.01)
    assert avatar.meshes[0].name not in avatar.skeleton.names and avatar.images


def test_an_outline_shell_stays_culled_in_an_atlas_and_a_cape_gets_a_back(scene, tmp_path):
    rig, body = figure()
    shell, cape = skin(pipe("Shell", radius=0.14), rig), mesh("Cape", [(0, 1, 0), (1, 1, 0), (0, 1, 1)], [(0, 1, 2)])
    shell.data.flip_normals()
    for obj in (body, shell, on_bone(cape, rig)):
        material(obj, obj.name)
    shell.data.materials[0].use_backface_culling = True
    api.export_avatar(tmp_path / "a.mp4", materials=1)
    avatar = unpacked((tmp_path / "a.mp4").read_bytes())
    normals = next(part for part in avatar.meshes if part.name == "Cape").normals
    assert [each.culled for each in avatar.materials] == [True] and np.allclose(normals.sum(axis=0), 0, atol=0.1)
