import bpy
import numpy as np
import pytest

from avatar_addon.blender.build import aids
from avatar_addon.formats import wav

pytestmark = pytest.mark.usefixtures("addon")


def test_the_preview_follows_the_sliders_and_leaves_nothing_behind(scene):
    saved = scene.avaport_character
    saved.preview, saved.seed, saved.height = True, 4, 1.9
    assert max(vertex.co.z for vertex in aids.preview_in(scene).data.vertices) == pytest.approx(1.9, abs=1e-3)
    saved.preview = False
    assert not (bpy.data.objects or bpy.data.meshes or bpy.data.materials)


def test_a_moved_marker_moves_its_joint(scene):
    scene.avaport_character.preview = True
    body = aids.preview_in(scene)
    body.hide_render = False
    body.select_set(True)
    assert bpy.ops.avaport.place_markers() == {"FINISHED"}
    bpy.data.objects["leftLowerLeg"].location.z = 0.6
    assert bpy.ops.avaport.rig() == {"FINISHED"}
    assert np.isclose(bpy.context.object.data.bones["leftLowerLeg"].head_local.z, 0.6, atol=1e-3)
    assert "leftLowerLeg" not in bpy.data.objects


def test_the_faces_markers_say_where_its_mouth_is(scene):
    assert bpy.ops.avaport.add_sample() == bpy.ops.avaport.place_face_markers() == {"FINISHED"}
    for name in ("mouthLeft", "mouthMiddle", "mouthRight"):
        bpy.data.objects[name].location.x *= 1.2
    assert bpy.ops.avaport.make_face() == {"FINISHED"}
    keys = {
        key.name
        for child in bpy.context.object.children
        if child.data.shape_keys
        for key in child.data.shape_keys.key_blocks
    }
    assert {"mouthPucker", "browInnerUp"} <= keys and "mouthLeft" not in bpy.data.objects


@pytest.mark.slow
def test_a_created_character_is_dressed_and_speaks(scene, tmp_path):
    (tmp_path / "hat.obj").write_text("v -.1 1.72 -.1\nv .1 1.72 -.1\nv .1 1.72 .1\nv -.1 1.72 .1\nf 4 3 2 1")
    (tmp_path / "hum.wav").write_bytes(wav.encode(0.5 * np.sin(np.arange(8000) / 5), 8000))
    scene.avaport_speech.audio = str(tmp_path / "hum.wav")
    assert bpy.ops.avaport.create() == bpy.ops.avaport.dress(filepath=str(tmp_path / "hat.obj")) == {"FINISHED"}
    assert bpy.ops.avaport.speak() == {"FINISHED"}
    assert bpy.context.object.animation_data.action.name == "Speech" and bpy.data.sounds[0].packed_file
    assert any(child.name.startswith("hat") for child in bpy.context.object.children)
