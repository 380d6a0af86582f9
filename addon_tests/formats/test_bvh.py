import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from addon_tests.support.avatars import worm
from addon_tests.support.corpus import MOTIONS, stem
from addon_tests.support.outside import PLAYER, needs_node
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.formats.bvh import reading, writing
from avatar_addon.model import edits
from avatar_addon.model.posing import world_matrices

SOURCE = worm(frames=3)
MOTION = writing.encode(SOURCE.skeleton, SOURCE.clips[0], 24).decode()


def read(data, report=None):
    return reading.decode(data.encode() if isinstance(data, str) else data, Path("a.bvh"), report or Report())


def posed(avatar):
    return world_matrices(avatar.skeleton, avatar.clips[0].bases())


def two_joints(root, child="CHANNELS 0", rows="0", name="Spine"):
    return (
        f"HIERARCHY\nROOT Hips\n{{\nOFFSET 0 90 0\n{root}\nJOINT {name}\n{{\nOFFSET 0 10 0\n{child}\n"
        f"End Site\n{{\nOFFSET 0 5 0\n}}\n}}\n}}\nMOTION\nFrames: 1\nFrame Time: 0.033333\n{rows}\n"
    )


def with_rows(change):
    head, _, rows = MOTION.partition("Frame Time: 0.0416666667\n")
    return head + "Frame Time: 0.0416666667\n" + change(rows)


@pytest.mark.parametrize(
    "data",
    [
        MOTION.replace("\n", "\r\n").encode("utf-8-sig"),
        MOTION.replace("\n", "\r").encode("utf-16"),
        MOTION.replace(" ", " \t").replace("MOTION", "\nmotion").replace("OFFSET", "offset").encode(),
        MOTION.replace(".", ",").encode(),
        with_rows(lambda rows: rows.replace(" ", ",")),
        with_rows(lambda rows: rows.replace(" ", ", ").replace("\n", ",\n\n")),
        with_rows(lambda rows: rows.replace(" ", ";").replace(".", ",")),
    ],
    ids=["windows", "utf-16", "spacing and case", "decimal commas", "commas", "commas and spaces", "semicolons"],
)
def test_as_people_save_it(data):
    assert np.array_equal(posed(read(data)), posed(read(MOTION))) and read(data).fps == pytest.approx(24)


def test_joints_come_back_where_they_were_and_the_root_has_no_offset():
    assert np.allclose(posed(read(MOTION))[..., :3, 3], posed(SOURCE)[..., :3, 3], atol=1e-5)
    raised = edits.transform(SOURCE, np.eye(3), 1, np.array([0, 0, 1.0]))
    text = writing.encode(raised.skeleton, raised.clips[0], 24).decode()
    assert text.splitlines()[3].split() == ["OFFSET", "0", "0", "0"]
    assert np.allclose(posed(read(text))[..., :3, 3], posed(raised)[..., :3, 3], atol=1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MOTION[:-40], "promises 3 frames"),
        (MOTION[:60], "no MOTION section"),
        (MOTION.replace("}", "", 1), "not a whole BVH"),
        (two_joints("CHANNELS 2 Xrotation"), "promises 2 channels and names 1"),
    ],
    ids=["frames", "motion", "brace", "channels"],
)
def test_a_broken_file_names_the_cause(text, cause):
    with pytest.raises(AvaportError, match=cause):
        read(text)


def test_axes_without_a_position_channel_keep_their_offset():
    avatar = read(two_joints("CHANNELS 2 Xposition Zposition", rows="3 4"))
    assert np.allclose(posed(avatar)[0, 0, :3, 3], (3, -4, 90)) and avatar.fps == 1 / 0.033333


def test_a_joint_without_channels_is_rigid():
    avatar = read(two_joints("CHANNELS 1 Zrotation", "", "90"))
    assert avatar.skeleton.names == ("Hips", "Spine") and np.allclose(posed(avatar)[0, 1, :3, 3], (-10, 0, 90))


def test_an_axis_may_turn_twice():
    avatar = read(two_joints("CHANNELS 3 Zrotation Xrotation Zrotation", rows="90 90 90"))
    assert np.allclose(posed(avatar)[0, 1, :3, 3], (0, 0, 80))


def test_scale_channels():
    avatar = read(two_joints("CHANNELS 3 Xscale Yscale Zscale", rows="1 2 1"))
    assert np.allclose(posed(avatar)[0, 1, :3, 3], (0, 0, 110))


def test_rows_past_the_stated_count_are_read_and_named():
    avatar = read(two_joints("CHANNELS 1 Zrotation", rows="0\n1\n2"), report := Report())
    assert len(avatar.clips[0].frames) == 3 and "holds 3" in report.warnings[0]


@pytest.mark.parametrize(
    ("name", "encoding"), [("上半身", "shift_jis"), ("Позвоночник", "cp1251"), ("Rücken", "utf-8")]
)
def test_names_in_other_encodings(name, encoding):
    assert read(two_joints("CHANNELS 1 Zrotation", name=name).encode(encoding)).skeleton.names[1] == name


@pytest.mark.corpus
@pytest.mark.parametrize("path", MOTIONS, ids=stem)
def test_blenders_importer_agrees(scene, path):
    import addon_utils
    import bpy

    addon_utils.enable("io_anim_bvh", default_set=True)
    bpy.ops.import_anim.bvh(filepath=str(path))
    avatar, rig = reading.read(path, Report()), bpy.context.object
    scene.frame_set(20)
    theirs = np.array([(rig.matrix_world @ rig.pose.bones[name].matrix).translation for name in avatar.skeleton.names])
    assert np.abs(theirs - posed(avatar)[19, :, :3, 3]).max() < 0.01 * avatar.mm


@needs_node
def test_three_and_blender_both_have_a_sliding_joint_at_rest_and_in_motion(scene, tmp_path):
    import addon_utils
    import bpy

    clip = SOURCE.clips[0]
    slides = clip.translations + np.linspace(0, 0.2, len(clip.frames))[:, None, None] * (1, 0.5, 0)
    source = SOURCE.with_clips(replace(clip, translations=slides))
    path = tmp_path / "a.bvh"
    path.write_bytes(writing.encode(source.skeleton, source.clips[0], 24))
    names = source.skeleton.names
    rest = source.skeleton.heads - source.skeleton.heads[0]
    last = posed(source)[-1, :, :3, 3]

    script = Path(__file__).parents[1] / "support" / "bvh_in_three.mjs"
    three = json.loads(subprocess.check_output(["node", script, path], cwd=PLAYER))
    for moment, expected in (("rest", rest), ("last", last)):
        x, y, z = np.array([three[moment][name] for name in names]).T
        assert np.allclose(np.column_stack([x, -z, y]), expected, atol=1e-4)

    addon_utils.enable("io_anim_bvh", default_set=True)
    bpy.ops.import_anim.bvh(filepath=str(path))
    rig = bpy.context.object
    scene.frame_set(len(clip.frames))
    assert np.allclose([rig.matrix_world @ rig.data.bones[name].head_local for name in names], rest, atol=1e-4)
    assert np.allclose([rig.matrix_world @ rig.pose.bones[name].head for name in names], last, atol=1e-4)

    again = read(path.read_bytes())
    assert again.skeleton.names == names and np.allclose(posed(again)[-1, :, :3, 3], last, atol=1e-5)
