import bpy
import numpy as np
import pytest

from addon_tests.support.scenes import animate, armature, bend, curves, figure, pipe, put_away, shape_key, skin
from avatar_addon.model.errors import AvaportError
from avatar_addon.scene import versions


@pytest.fixture
def rig(scene):
    own = armature()
    skin(pipe(), own)
    return own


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
    versions.new_curve(versions.channels(action, rig)[1], 'pose.bones["Tail"].location', 0).keyframe_points.insert(1, 1)
    export(warns=['"Tail"'])


def test_nla_strips_and_their_mix(export, rig):
    for name, bone, start in (("Wave", "Middle", 1), ("Nod", "Tip", 5), ("Bow", "Root", 1)):
        action = bend(rig, bone, name)
        slot = versions.slot_of(rig.animation_data)
        put_away(rig).use_fake_user = False
        track = rig.animation_data.nla_tracks.new()
        strip = track.strips.new(name, start, action)
        versions.assign(strip, action, slot)
        strip.blend_type, strip.repeat, track.mute = "COMBINE", 2, name == "Bow"
    clips = {clip.name: clip for clip in export(nla=True).clips}
    assert {name: clip.span for name, clip in clips.items()} == {"Wave": 8, "Nod": 8, "Bow": 8, "NLA mix": 20}
    assert (np.abs(clips["NLA mix"].rotations[..., 1]).max(axis=0) > 0.1).tolist() == [False, True, True]


def test_a_face_action_plays_with_its_body_action(export):
    _, body = figure()
    animate(shape_key(body, "Smile"), "value", [0, 1, 0])
    (clip,) = export().clips
    assert clip.name == "Bend" and clip.shapes[0].values.max() == pytest.approx(1, abs=0.02)


@pytest.mark.skipif(not versions.HAS_SLOTS, reason="this Blender has no slots")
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
