"""Expressions and springs in an artist's scene."""

import bpy
import pytest

import avatar_addon
from addon_tests.support.alive import alive
from addon_tests.support.avatars import packed
from avatar_addon import api
from avatar_addon.formats.vrm import reading
from avatar_addon.model.components.expressions import Expressions, KeyBind
from avatar_addon.model.components.springs import Springs


@pytest.fixture
def rig(scene, tmp_path):
    avatar_addon.register()
    (tmp_path / "a.mp4").write_bytes(packed(alive(), 0.1))
    api.import_avatar(tmp_path / "a.mp4")
    yield bpy.context.object
    avatar_addon.unregister()


@pytest.fixture
def exported(tmp_path):
    def export():
        report = api.export_avatar(path := tmp_path / "a.vrm")
        return reading.decode(path.read_bytes(), path, report), report.warnings

    return export


def test_they_follow_renaming_moving_and_scaling(rig, exported):
    rig.data.bones["hair0"].name, bpy.data.objects["Face"].name, bpy.data.materials["Eyes"].name = (
        "Braid",
        "Mask",
        "Iris",
    )
    rig.location.x, rig.scale = 1, (2, 2, 2)
    avatar, warnings = exported()
    blink, springs = avatar.component(Expressions).items[1], avatar.component(Springs)
    assert (blink.keys[0].mesh, blink.textures[0].material, springs.chains[0].joints[0].bone) == (
        "Mask",
        "Iris",
        "Braid",
    )
    assert (*springs.colliders[0].start, springs.colliders[0].radius) == pytest.approx((1, 0.02, 3.3, 0.16), abs=1e-3)
    assert not warnings


def test_a_bind_that_has_lost_its_key_is_named(rig, exported):
    bpy.data.objects["Face"].data.shape_keys.key_blocks["Open"].name = "Gape"
    assert "expressions are left out" in exported()[1][0]


def test_expressions_are_added_changed_and_removed(rig, exported):
    bpy.ops.avaport.edit_expression(name="surprised", shape_keys="Open=0.5, Shut", override_mouth="block")
    bpy.ops.avaport.edit_expression(index=1, binary=False)
    bpy.ops.avaport.edit_expression(index=0, remove=True)
    items = {each.name: each for each in exported()[0].component(Expressions).items}
    assert items.keys() == {"blink", "Blush", "surprised"} and items["blink"].textures and not items["blink"].binary
    assert items["surprised"].keys == (KeyBind("Face", "Open", 0.5), KeyBind("Face", "Shut", 1))
    with pytest.raises(RuntimeError, match='"Grin=2" is no shape key'):
        bpy.ops.avaport.edit_expression(name="happy", shape_keys="Grin=2")


def test_springs_are_changed_removed_and_added(rig, exported):
    bpy.ops.avaport.edit_spring(index=0, stiffness=2)
    joint = exported()[0].component(Springs).chains[0].joints[0]
    assert (joint.stiffness, joint.drag) == pytest.approx((2, 0.25))
    bpy.ops.avaport.edit_spring(index=0, remove=True)
    with bpy.context.temp_override(selected_pose_bones=[rig.pose.bones["hair3"]]):
        bpy.ops.avaport.edit_spring(drag=0.125)
    (chain,) = exported()[0].component(Springs).chains
    assert [joint.bone for joint in chain.joints] == ["hair3", "hair4", "hair5"] and chain.joints[0].drag == 0.125
    assert chain.tip == pytest.approx((0, 0.12, 1.22), abs=1e-3)
