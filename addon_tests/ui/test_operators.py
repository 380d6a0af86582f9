import bpy
import numpy as np
import pytest

from addon_tests.support import scenes
from avatar_addon import api
from avatar_addon.animation.layers import PARTS
from avatar_addon.blender.read.meshes import HEAT_MAP
from avatar_addon.core.options import OPTIONS, Settings
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.formats.mpegv import sidecar
from avatar_addon.ui import options, registration, running

pytestmark = pytest.mark.usefixtures("addon")


def row(section, term):
    return next(
        each for each in bpy.context.window_manager.avaport.rows if (each.section, each.term) == (section, term)
    )


def test_every_setting_and_button_has_a_tooltip():
    saved = [p for p in options.SceneOptions.bl_rna.properties if p.identifier not in {"rna_type", "name"}]
    assert all(len(p.description) > 15 for p in saved)
    assert all(each.__doc__ for each in registration._CLASSES if issubclass(each, bpy.types.Operator))


def test_the_panel_offers_every_setting_and_has_the_same_defaults(scene):
    assert set(OPTIONS) - set(options.properties()) == {
        "object",
        "clips",
        "run_scripts",
        "force",
        "name",
        "marker_map",
        "bone_map",
        "subject",
    }
    assert options.settings_of(scene.avaport) == Settings(tolerance=1)


def test_a_disabled_button_says_why():
    with pytest.raises(RuntimeError, match="no avatar in the scene"):
        bpy.ops.export_scene.avaport(filepath="a.mp4")
    with pytest.raises(RuntimeError, match=r"Export an \.mp4 first"):
        bpy.ops.avaport.verify()


def test_export_verify_and_import(tmp_path):
    rig, _ = scenes.figure()
    scenes.put_away(rig)
    scenes.bend(rig, name="Other")
    bpy.context.view_layer.update()
    bpy.ops.avaport.toggle_clip(name="Bend")
    assert bpy.ops.export_scene.avaport(filepath=str(tmp_path / "a"), tolerance=0.25) == {"FINISHED"}
    report = api.info(tmp_path / "a.mp4")
    assert (list(report.clips), report.tolerance_mm) == (["Other"], 0.25)
    assert bpy.ops.avaport.verify() == {"FINISHED"} and running.shown.report.error_mm <= 0.25
    assert bpy.ops.import_scene.avaport(filepath=str(tmp_path / "a.mp4")) == {"FINISHED"}
    assert len(bpy.data.objects) == 4


def test_an_error_is_one_sentence(tmp_path):
    with pytest.raises(RuntimeError, match=r"does not exist; check the path\.\n$"):
        bpy.ops.import_scene.avaport(filepath=str(tmp_path / "none.mp4"))


def test_settings_are_saved_in_the_blend(scene, tmp_path):
    scene.avaport.profile, scene.avaport.triangles = "web", "50%"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    scene.avaport.profile = "none"
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert options.settings_of(bpy.context.scene.avaport) == Settings(tolerance=1, profile="web", triangles="50%")


def test_a_collection_exporter_writes_that_collections_avatar(scene, tmp_path):
    collection = bpy.data.collections.new("Hero")
    scene.collection.children.link(collection)
    for obj in scenes.figure("Hero"):
        collection.objects.link(obj)
    scenes.skin(scenes.pipe("Large", rings=30), scenes.armature("Other"))
    layer = bpy.context.view_layer
    layer.active_layer_collection = layer.layer_collection.children["Hero"]
    bpy.ops.collection.exporter_add(name="AVAPORT_FH_avatar")
    collection.exporters[0].export_properties.filepath = str(tmp_path / "hero.mp4")
    bpy.ops.collection.export_all()
    assert api.info(tmp_path / "hero.mp4").name == "Hero"
    for _ in range(2):
        bpy.ops.export_scene.avaport(filepath=str(tmp_path / "hero.blend"), collection="Hero")
    layer.layer_collection.children["Hero"].exclude = True
    for obj in collection.objects:
        scene.collection.objects.unlink(obj)
    for name, fault in (("Hero", "shows no avatar"), ("Nobody", "No collection is named")):
        with pytest.raises(RuntimeError, match=fault):
            bpy.ops.export_scene.avaport(filepath=str(tmp_path / "hero.mp4"), collection=name)


def test_an_adapted_copy_stands_aside_but_exports_as_the_original_would(scene, tmp_path):
    rig, body = scenes.figure()
    scene.avaport.triangles = "60"
    bpy.context.view_layer.update()
    bpy.ops.avaport.adapted_copy()
    copy = bpy.context.object.children[0]
    assert len(copy.data.polygons) <= 60 < len(body.data.polygons) and "Avaport error" in copy.data.color_attributes
    assert scenes.evaluated(copy)[:, 0].min() > scenes.evaluated(body)[:, 0].max()
    for lead in (copy.parent, rig):
        api.export_avatar(tmp_path / "a.mp4", object=lead.name)
        avatar = avatar_file.unpack((tmp_path / "a.mp4").read_bytes(), "a").avatar
        assert [clip.name for clip in avatar.clips] == ["Bend"] and not avatar.meshes[0].colours
        assert np.abs(avatar.bounds[:, 0]).max() < 0.2
    scene.avaport.triangles = "40"
    bpy.ops.avaport.adapted_copy()
    assert scenes.evaluated(bpy.context.object.children[0])[:, 0].min() > scenes.evaluated(copy)[:, 0].max()


def test_the_panel_freezes_and_drops_keys_of_a_copy_and_not_of_the_original(scene):
    _, body = scenes.figure()
    body.shape_key_clear()
    for name in ("Basis", "Fit A", "Fit B", "Slim", "Smile"):
        body.shape_key_add(name=name).data[0].co.x += 0.01 * (name != "Basis")
    scene.avaport.drop_keys = "Fit A, Fit B"
    scene.avaport.freeze_keys = "Slim = 0.5"
    bpy.context.view_layer.update()
    bpy.ops.avaport.adapted_copy()
    assert bpy.context.object.children[0].data.shape_keys.key_blocks.keys() == ["Basis", "Smile"]
    assert len(body.data.shape_keys.key_blocks) == 5


def test_edits_of_the_description_reach_the_sidecar(tmp_path):
    bpy.ops.avaport.add_sample()
    bpy.ops.avaport.describe()
    assert row("Bones", "leftHand").text == "Hand.L" and float(row("Look", "BodyHeight").text) > 1.5
    edits = {("Who", "Gender"): "none <given>", ("Look", "BodyHeight"): "1.9", ("Clips", "Wave"): "Salute"}
    for (section, term), text in (edits | {("Personality", "Openness"): "0.8", ("Bones", "leftToes"): ""}).items():
        row(section, term).text = text
    row("Clips", "Walk").text = "two words"
    assert row("Clips", "Walk").refused
    api.export_avatar(tmp_path / "a.mp4", textures="none")
    stored = sidecar.decode((tmp_path / "a.mpegv.xml").read_bytes(), "a")
    assert (stored.gender, stored.appearance["Body"]["BodyHeight"]) == ("none <given>", "1.9")
    assert ("Greeting", "Salute", "Wave") in [(label.group, label.term, label.name) for label in stored.clips]
    assert "<Openness>0.8<" in stored.kept[0] and "LeftToes" not in [label.term for label in stored.bones]

    bpy.ops.avaport.save_bone_map(filepath=str(tmp_path / "map.toml"))
    row("Bones", "leftHand").text = ""
    bpy.ops.avaport.load_bone_map(filepath=str(tmp_path / "map.toml"))
    assert bpy.context.object["avaport_roles"]["leftHand"] == "Hand.L"


def test_the_mixer_walks_a_copy_along_a_curve(scene):
    bpy.ops.avaport.add_sample()
    rig = bpy.context.object
    bpy.ops.curve.primitive_nurbs_path_add(location=(2, 0, 0))
    scene.avaport_mix.path, curves = bpy.context.object.name, len(bpy.data.curves)
    bpy.context.view_layer.objects.active = rig
    with pytest.raises(RuntimeError, match="Add a clip"):
        bpy.ops.avaport.mix()
    for clip, part in (("Walk", "in-turn"), ("Wave", "rightArm")):
        bpy.ops.avaport.edit_mix()
        scene.avaport_mix.rows[-1].clip, scene.avaport_mix.rows[-1].part = clip, part
    assert bpy.ops.avaport.mix() == {"FINISHED"} and len(bpy.data.curves) == curves
    copy = bpy.context.object
    assert copy != rig and copy.animation_data.action.name == "Mix"
    scene.frame_set(int(copy.animation_data.action.frame_range[1]))
    assert (copy.matrix_world @ copy.pose.bones["Hips"].head)[:2] == pytest.approx((4, 0), abs=0.1)


def test_a_destination_sets_world_device_and_format_and_the_result_can_be_compared(scene, tmp_path):
    bpy.ops.avaport.add_sample()
    saved = scene.avaport
    saved.filepath, saved.destination = str(tmp_path / "a.mp4"), "vrchat-quest"
    assert (saved.world, saved.profile, saved.filepath[-5:]) == ("vrchat", "vrchat-mobile-good", "a.fbx")
    bpy.ops.export_scene.avaport(filepath=str(tmp_path / "a.mp4"), triangles="2000")
    assert "Off by at most" in running.shown.report.verdict
    before = set(bpy.data.meshes)
    assert bpy.ops.avaport.compare() == {"FINISHED"}
    assert all(HEAT_MAP in mesh.attributes for mesh in set(bpy.data.meshes) - before) and set(bpy.data.meshes) > before


def test_saved_choices_keep_the_numbers_that_they_were_released_with(scene):
    def in_numbered_order(owner, name):
        items = owner.properties[name].enum_items
        return " ".join(item.identifier for item in sorted(items, key=lambda item: item.value))

    saved = scene.avaport.bl_rna
    assert in_numbered_order(saved, "textures").startswith("auto keep webp jpeg none ktx2")
    assert in_numbered_order(saved, "destination").startswith(
        "anywhere web phone vrchat-pc vrchat-quest vrm unreal-5 unreal godot mixamo second-life decentraland"
    )
    export = bpy.ops.export_scene.avaport.get_rna_type()
    assert in_numbered_order(export, "format").startswith("mp4 glb fbx blend bvh x3d vrm vrma dae")
    assert in_numbered_order(scene.avaport_mix.rows.add().bl_rna, "part").split()[1:] == list(PARTS)
