import bpy
import numpy as np
import pytest

from addon_tests.support.scenes import (
    animate,
    armature,
    bend,
    curves,
    evaluated,
    figure,
    link,
    material,
    pipe,
    put_away,
    shape_key,
    skin,
)
from avatar_addon import api
from avatar_addon.blender import compat
from avatar_addon.blender.build.clips import stash
from avatar_addon.blender.read.takes import Binding
from avatar_addon.core.errors import AvaportError
from avatar_addon.model.posing import pose, skinning_matrices


@pytest.fixture
def rig(scene):
    second = armature()
    skin(pipe(), second)
    return second


@pytest.mark.parametrize(
    ("mode", "path", "peak"),
    [("ZXY", "rotation_euler", (1, 0.5, 4)), ("AXIS_ANGLE", "rotation_axis_angle", (1, 0.6, 0, 0.8))],
)
def test_rotation_modes(export, rig, mode, path, peak):
    bone = rig.pose.bones["Middle"]
    bone.rotation_mode, rest = mode, tuple(getattr(bone, path))
    animate(bone, path, [rest, peak, rest])
    assert abs(export().clips[0].rotations[4, 1, 0]) < 0.9


def test_odd_rates_ranges_and_steps(export, scene, rig):
    scene.render.fps, scene.render.fps_base = 30, 1.001
    bend(rig, frames=(-6, 2.25, 18.5))
    action = animate(rig.pose.bones["Tip"], "scale", [(1, 1, 1), (0, 0, 0), (1, 1, 1)], (-6, 4, 12))
    for curve in curves(action):
        for point in curve.keyframe_points if curve.data_path.endswith("scale") else ():
            point.interpolation = "CONSTANT"
    avatar = export()
    clip = avatar.clips[0]
    assert clip.span / avatar.fps == pytest.approx(24.5 / 29.97, abs=1e-4)
    assert clip.at(np.array([3.9, 4, 11.9])).scales[:, 2, 0] == pytest.approx([1, 0, 0], abs=0.01)


def test_clips_do_not_colour_each_other_and_a_loose_pose_is_ignored(export, rig):
    bend(rig, "Middle", "One")
    put_away(rig)
    bend(rig, "Tip", "Two")
    rig.pose.bones["Root"].rotation_quaternion = (0.7, 0.7, 0, 0)
    moved = {clip.name: (np.abs(clip.rotations[..., 1:]).max(axis=(0, 2)) > 0.02).tolist() for clip in export().clips}
    assert moved == {"One": [False, True, False], "Two": [False, False, True]}


def test_keys_of_a_deleted_bone_are_named(export, rig):
    action = bend(rig)
    compat.new_curve(compat.channels(action, rig)[1], 'pose.bones["Tail"].location', 0).keyframe_points.insert(1, 1)
    export(warns=['"Tail"'])


def test_nla_strips_and_their_mix(export, rig):
    for name, bone, start in (("Wave", "Middle", 1), ("Nod", "Tip", 5), ("Bow", "Root", 1)):
        action = bend(rig, bone, name)
        slot = compat.slot_of(rig.animation_data)
        put_away(rig).use_fake_user = False
        track = rig.animation_data.nla_tracks.new()
        strip = track.strips.new(name, start, action)
        compat.assign(strip, action, slot)
        strip.blend_type, strip.repeat, track.mute = "COMBINE", 2, name == "Bow"
    clips = {clip.name: clip for clip in export(nla=True).clips}
    assert {name: clip.span for name, clip in clips.items()} == {"Wave": 8, "Nod": 8, "Bow": 8, "NLA mix": 20}
    assert (np.abs(clips["NLA mix"].rotations[..., 1]).max(axis=0) > 0.1).tolist() == [False, True, True]


def test_a_face_action_plays_with_its_body_action(export):
    _, body = figure()
    animate(shape_key(body, "Smile"), "value", [0, 1, 0])
    (clip,) = export().clips
    assert clip.name == "Bend" and clip.shapes[0].values.max() == pytest.approx(1, abs=0.02)


@pytest.mark.applies_if(compat.HAS_SLOTS, reason="this Blender has no slots")
def test_a_slot_named_after_another_object_still_plays(export, rig):
    action = bend(rig)
    put_away(rig)
    action.slots[0].name_display = "Somebody else"
    assert np.ptp(export().clips[0].rotations[:, 1], axis=0).max() > 0.3


def test_clips_can_be_chosen(export, rig):
    bend(rig, name="One")
    put_away(rig)
    bend(rig, name="Two")
    assert [clip.name for clip in export(clips=("One",)).clips] == ["One"]
    with pytest.raises(AvaportError, match='no clip named "Three"'):
        export(clips=("Three",))


def test_an_action_past_the_limit_is_refused_before_it_is_played(export, rig):
    bend(rig, frames=(0, 10, 900_000))
    with pytest.raises(AvaportError, match='"Bend" has 900,000 frames'):
        export()
    assert bpy.context.scene.frame_current == 1


def carrier(rig):
    rig.parent = link("Cart", None)
    animate(rig.parent, "location", [(0, 0, 0), (1, 0, 0), (2, 0, 0)], (1, 7, 13)).name = "Roll"
    return rig.parent


def test_actions_of_several_objects_also_play_together(export, scene, rig):
    bend(rig)
    carrier(rig)
    animate(shape_key(bpy.data.objects["Body"], "Smile"), "value", [0, 1, 0])
    avatar = export()
    assert [(clip.name, clip.span) for clip in avatar.clips] == [("Timeline", 12), ("Bend", 8), ("Roll", 12)]
    scene.frame_set(4)
    clip = avatar.clips[0].at(np.array([4.0]))
    ours = pose(avatar.meshes[0], skinning_matrices(avatar.skeleton, clip)[0], clip.shape_values("Body", 0))
    assert np.linalg.norm(evaluated(bpy.data.objects["Body"])[:, None] - ours, axis=2).min(axis=1).max() < 1e-3
    assert not clip.face_actions


def test_strips_on_tracks_of_one_name_also_play_together(export, rig):
    bend(rig)
    for owner in (rig, carrier(rig)):
        animation = owner.animation_data
        stash(Binding(owner, animation.action, compat.slot_of(animation)), "Ride")
        put_away(owner)
    assert [clip.name for clip in export().clips] == ["Ride", "Bend", "Roll"]


def test_an_nla_that_plays_is_pointed_out(scene, rig, tmp_path):
    action = bend(rig)
    stash(Binding(rig, action, compat.slot_of(rig.animation_data)), "Bend")
    assert not api.export_avatar(tmp_path / "a.mp4").findings
    rig.animation_data.nla_tracks[0].mute = False
    assert "--nla" in str(api.export_avatar(tmp_path / "a.mp4").findings)


def test_a_driver_on_the_frame_needs_no_action(export, scene, rig):
    scene.frame_end = 11
    rig.pose.bones["Tip"].driver_add("location", 0).driver.expression = "frame / 50"
    (clip,) = export().clips
    assert np.ptp(clip.translations[:, 2, 0]) == pytest.approx(0.2, abs=2e-3)


@pytest.mark.parametrize(("mode", "warns"), [("REPEAT", []), ("REPEAT_OFFSET", ["Manual Frame Range"])])
def test_motion_past_the_last_key_is_named_unless_it_only_loops(export, rig, mode, warns):
    action = animate(rig.pose.bones["Root"], "location", [(0, 0, 0), (0.1, 0, 0), (0.2, 0, 0)])
    curves(action)[0].modifiers.new("CYCLES").mode_after = mode
    export(warns=warns)
    action.use_frame_range, action.frame_start, action.frame_end = True, 1, 20
    assert export().clips[0].span == 19


def test_time_stretching_is_named_and_cuts_nothing_off(export, scene, rig):
    bend(rig)
    scene.render.frame_map_new = 200
    assert np.abs(export(warns=["Time Stretching"]).clips[0].rotations[[0, -1], 1, 0]).min() > 0.9999


def test_a_prop_that_is_shrunk_to_nothing_just_now_keeps_its_shape(export, scene, rig):
    prop = pipe("Wand", x=0.5)
    prop.parent, prop.parent_type, prop.parent_bone = rig, "BONE", "Tip"
    animate(prop, "scale", [(0, 0, 0), (1, 1, 1), (0, 0, 0)])
    scene.frame_set(1)
    assert np.ptp(export().meshes[1].positions, axis=0).max() == pytest.approx(1.75, abs=0.01)


def driven(owner, path, source, data_path):
    target = owner.driver_add(path).driver.variables.new().targets[0]
    owner.id_data.animation_data.drivers[0].driver.type = "SUM"
    target.id, target.data_path = source, data_path


@pytest.mark.parametrize("keyed", [False, True])
def test_driven_looks_are_named_only_if_they_change(export, rig, keyed):
    body, rig["switch"] = bpy.data.objects["Body"], 0.0
    bend(rig)
    if keyed:
        rig.keyframe_insert('["switch"]', frame=1)
    driven(body, "hide_render", rig, '["switch"]')
    driven(material(body)[1].inputs["Roughness"], "default_value", rig, '["switch"]')
    export(warns=['stays for "Paint"'] if keyed else [])


@pytest.mark.parametrize("path", ["hide_viewport", "hide_render"])
@pytest.mark.parametrize("frame", [1, 5])
def test_driven_visibility_is_carried(export, scene, rig, path, frame):
    bend(rig)
    for key_frame, value in ((1, 0.0), (4, 0.0), (5, 1.0), (6, 1.0), (7, 0.0)):
        rig["switch"] = value
        rig.keyframe_insert('["switch"]', frame=key_frame)
    rig["never"] = 1.0
    hat, spare = skin(pipe("Hat", x=0.5), rig), skin(pipe("Spare", x=1), rig)
    driven(hat, path, rig, '["switch"]')
    driven(spare, "hide_viewport", rig, '["never"]')
    scene.frame_set(frame)
    avatar = export()
    (clip,) = avatar.clips
    assert [each.name for each in avatar.meshes] == ["Body", "Hat"]
    assert clip.frames[clip.scales[:, avatar.skeleton.names.index("Hat shown"), 0] < 0.5].tolist() == [5, 6]
    assert not hat.keys() and hat.animation_data.drivers[0].data_path == path


@pytest.mark.parametrize("path", ["hide_viewport", "hide_render"])
def test_a_prop_appears_and_vanishes_on_the_same_frames(export, scene, rig, path):
    bend(rig)
    animate(skin(pipe("Wand", x=0.5), rig), path, [True, False, True], (1, 4, 7))
    scene.frame_set(1)
    avatar = export()
    clip, wand = avatar.clips[0].at(np.array([1, 3, 3.9, 4, 6, 6.9, 7, 9])), avatar.meshes[1]
    sizes = [np.ptp(pose(wand, matrices), axis=0).max() for matrices in skinning_matrices(avatar.skeleton, clip)]
    assert [size > 1 for size in sizes] == [0, 0, 0, 1, 1, 1, 0, 0] and max(sizes[:2] + sizes[-2:]) < 0.002
