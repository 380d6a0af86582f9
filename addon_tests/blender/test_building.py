"""From an avatar to Blender's data and to other programs' files."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from addon_tests.support import scenes
from addon_tests.support.avatars import everything, packed, worm
from addon_tests.support.outside import gltf_errors, needs_node
from avatar_addon import api
from avatar_addon.blender.build import building
from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError, Cancelled
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.jobs.pipeline import sources
from avatar_addon.jobs.scene import open_scene
from avatar_addon.model import posing


@pytest.fixture
def worm_file(scene, tmp_path):
    (tmp_path / "worm.mp4").write_bytes(packed(worm(), 0.1))
    return tmp_path / "worm.mp4"


def posed(avatar, share):
    clip = avatar.clips[0].at(avatar.clips[0].frames[:1] + share * avatar.clips[0].span)
    matrices = posing.skinning_matrices(avatar.skeleton, clip)[0]
    return posing.pose(avatar.meshes[0], matrices, clip.shape_values(avatar.meshes[0].name, 0))


def gap_mm(a, b):
    return 1000 * np.linalg.norm(a[:, None] - b, axis=2).min(axis=1).max()


def test_an_import_is_an_ordinary_rig_that_plays(scene, worm_file):
    api.import_avatar(worm_file)
    rig, body = bpy.data.objects["Rig"], bpy.data.objects["Tube"]
    assert bpy.context.object == rig and body.parent == rig and bpy.data.images["Picture"].packed_file
    assert [bone.length for bone in rig.data.bones] == pytest.approx([1.75 / 3] * 3, abs=0.02)
    scene.frame_set(13)
    assert gap_mm(scenes.evaluated(body), posed(worm(), 0.5)) < 0.15


def test_an_import_keeps_its_seconds_at_another_frame_rate(scene, worm_file):
    scene.render.fps = 60
    api.import_avatar(worm_file)
    assert np.ptp(bpy.data.actions["Sway"].frame_range) == pytest.approx(60) and scene.render.fps == 60


def test_everything_that_a_file_can_hold_survives_blender(scene, tmp_path):
    (tmp_path / "in.mp4").write_bytes(packed(everything()))
    first = api.import_avatar(tmp_path / "in.mp4")
    avatar = scenes.export(tmp_path / "out.mp4", warns=["11 vertices"])
    assert {clip.name: clip.span / avatar.fps for clip in avatar.clips} == pytest.approx(first.clips, abs=1e-4)
    assert avatar.credits == {"author": "Avaport"} and avatar.triangle_count == everything().triangle_count


def test_a_failed_import_leaves_nothing(worm_file, monkeypatch):
    before = scenes.snapshot()
    monkeypatch.setattr(building.ActionBuilder, "build", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        api.import_avatar(worm_file)
    assert scenes.snapshot() == before


def test_cancelling_at_any_step_leaves_the_scene_and_the_folder_as_they_were(scene, tmp_path):
    scenes.shape_key(scenes.figure()[1], "Lean")
    scene.frame_set(3)
    before, labels = scenes.snapshot(), []
    api.export_avatar(tmp_path / "first.glb", triangles=60, progress=lambda label, _: labels.append(label))
    for stop in dict.fromkeys(label.replace("first", "second") for label in labels):

        def progress(label, _done, stop=stop):
            if label == stop:
                raise Cancelled

        with pytest.raises(Cancelled):
            api.export_avatar(tmp_path / "second.glb", triangles=60, progress=progress)
        assert scenes.snapshot() == before and [path.name for path in tmp_path.iterdir()] == ["first.glb"], stop


def test_verify_notices_a_difference(scene, tmp_path):
    rig, body = scenes.figure()
    api.export_avatar(tmp_path / "a.mp4")
    body.data.vertices[40].co.x += 0.003
    assert api.verify(None, tmp_path / "a.mp4").error_mm > 2
    scenes.put_away(rig)
    scenes.bend(rig, name="New")
    assert 'lacks the clips "New"' in api.verify(None, tmp_path / "a.mp4").failures[0]


def test_an_empty_scene_is_refused(scene, tmp_path):
    with pytest.raises(AvaportError, match="no armature and no visible mesh"):
        api.export_avatar(tmp_path / "new" / "a.mp4")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".blend", ".glb", ".fbx"])
def test_other_formats_from_the_open_scene(scene, worm_file, suffix):
    if suffix == ".glb":
        scene.render.fps, scene.render.fps_base = 30, 1.001
    api.import_avatar(worm_file)
    before, target = scenes.snapshot(), worm_file.with_suffix(suffix)
    api.export_avatar(target)
    assert scenes.snapshot() == before
    avatar = steps.run(sources.open_source(target, Settings(), Report()))
    (clip,) = avatar.clips
    assert clip.name.removeprefix("Rig|") == "Sway" and clip.span / avatar.fps == pytest.approx(1, abs=1e-4)
    assert avatar.skeleton.names == worm().skeleton.names and len(avatar.images) == 1
    assert max(gap_mm(posed(avatar, share), posed(worm(), share)) for share in (0, 0.25, 0.5, 1)) < 1.1


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
@pytest.mark.parametrize(
    ("path", "peak"), [("scale", (-1, 1, 1)), ("scale", (-1, -2, 1)), ("location", (0.2, 0.1, 0)), ("value", -0.8)]
)
def test_mirrored_and_sliding_bones_and_negative_keys_survive_other_formats(scene, tmp_path, suffix, path, peak):
    rig = scenes.armature()
    body = scenes.skin(scenes.pipe(x=0.2), rig)
    key = scenes.shape_key(body, "Dent")
    key.slider_min = -1
    owner = key if path == "value" else rig.pose.bones["Middle"]
    rest = 0 if path == "value" else tuple(getattr(owner, path))
    scenes.animate(owner, path, [rest, peak, rest])
    scene.frame_set(5)
    shown = scenes.evaluated(body)
    api.export_avatar(tmp_path / f"a{suffix}")
    assert gap_mm(shown, posed(steps.run(sources.open_source(tmp_path / f"a{suffix}", Settings(), Report())), 0.5)) < 1


def test_in_a_glb_a_resting_key_stays_while_another_moves(scene, tmp_path):
    body = scenes.pipe()
    scenes.shape_key(body, "Stout").value = 0.7
    scenes.animate(scenes.shape_key(body, "Blink", (0, 0.02, 0)), "value", [0, 1, 0])
    scene.frame_set(5)
    shown = scenes.evaluated(body)
    api.export_avatar(tmp_path / "a.glb")
    assert gap_mm(shown, posed(steps.run(sources.open_source(tmp_path / "a.glb", Settings(), Report())), 0.5)) < 1


def test_verify_does_not_mind_where_a_clip_starts(scene, tmp_path):
    rig, _ = scenes.figure()
    api.export_avatar(tmp_path / "a.mp4")
    bpy.data.actions.remove(rig.animation_data.action)
    scenes.bend(rig, frames=(11, 15, 19))
    assert api.verify(None, tmp_path / "a.mp4").ok


def test_bvh_holds_the_motion(worm_file):
    api.import_avatar(worm_file)
    assert "cannot hold meshes" in api.export_avatar(worm_file.with_suffix(".bvh")).warnings[0]
    avatar = steps.run(sources.open_source(worm_file.with_suffix(".bvh"), Settings(), Report()))
    heads = [posing.world_matrices(each.skeleton, each.clips[0].bases())[..., :3, 3] for each in (avatar, worm())]
    assert avatar.clips[0].span / avatar.fps == pytest.approx(1, abs=1e-4)
    assert np.abs(heads[0] - heads[1]).max() < 1e-3


def test_keys_that_the_tolerance_does_not_need_are_dropped(scene, tmp_path):
    avatar = worm(frames=200)
    slow = avatar.clips[0].at(np.linspace(1, 6, 200))
    (tmp_path / "a.mp4").write_bytes(packed(avatar.with_clips(replace(slow, frames=np.arange(200.0))), 0.01))
    api.import_avatar(tmp_path / "a.mp4")
    api.export_avatar(tmp_path / "a.blend")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert max(len(curve.keyframe_points) for curve in scenes.curves(bpy.data.actions["Sway"])) < 100


@needs_node
@pytest.mark.parametrize("options", [{}, {"profile": "low-end-phone"}])
def test_glb_passes_khronos_validator(scene, tmp_path, options):
    steps.run(open_scene.add_sample(Report()))
    api.export_avatar(tmp_path / "a.glb", **options)
    assert not gltf_errors(tmp_path / "a.glb")
