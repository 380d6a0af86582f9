"""Scenes that hold the VRM Add-on's properties as a file does when the add-on is not installed."""

import bpy
import pytest

from addon_tests.support import scenes
from avatar_addon import api
from avatar_addon.blender import compat, components
from avatar_addon.blender.properties import CREDITS_PROPERTY
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.model.components.constraints import Constraints
from avatar_addon.model.components.expressions import ColourBind, Expression, Expressions, KeyBind, TextureBind
from avatar_addon.model.components.first_person import FirstPerson
from avatar_addon.model.components.gaze import Gaze
from avatar_addon.model.components.springs import Springs
from avatar_addon.model.components.thumbnail import Thumbnail
from avatar_addon.model.components.vrm_origin import VrmOrigin


def attach(owner, **values):
    holder = owner.bl_system_properties_get(do_create=True) if bpy.app.version >= (5, 0) else owner
    holder["vrm_addon_extension"] = values


def bone(name):
    return {"bone_uuid": f"uuid of {name}"}


@pytest.fixture
def figure(scene):
    rig, body = scenes.figure()
    scenes.shape_key(body, "Smile")
    scenes.material(body)
    for each in rig.data.bones:
        attach(each, uuid=f"uuid of {each.name}")
    return rig, body


def new_set_up(rig, springs=None, **parts):
    humanoid = {"human_bones": {"hips": {"node": bone("Root")}, "head": {"node": bone("Tip")}}}
    attach(rig.data, addon_version=(4, 10, 2), vrm1={"humanoid": humanoid, **parts}, spring_bone1=springs or {})


def empty(parent, location, parent_bone=""):
    obj = scenes.link("Collider", None)
    obj.parent, obj.location, obj.empty_display_size = parent, location, 0.1
    if parent_bone:
        obj.parent_type, obj.parent_bone = "BONE", parent_bone
    return obj


def test_the_defaults_change_nothing(figure, export):
    rig, body = figure
    plain = export()
    old = {"humanoid": {"human_bones": [{"bone": "hips", "node": {}}]}, "meta": {}}
    old["blend_shape_master"] = {"blend_shape_groups": [{"name": "Joy", "preset_name": 8}]}
    new = {"expressions": {"preset": {"happy": {"name": "happy"}}}, "meta": {"modification": 0}}
    attach(body.active_material, mtoon1={"addon_version": (4, 10, 2)})
    for version in (0, 1):
        attach(rig.data, addon_version=(4, 10, 2), spec_version=version, vrm0=old, vrm1=new)
        avatar = export()
        assert (avatar.components, avatar.materials) == (plain.components, plain.materials)


def test_a_new_set_up(figure, export):
    rig, body = figure
    mesh, paint = {"bpy_object": body}, body.active_material
    wink = {
        "custom_name": "wink",
        "material_color_binds": [{"material": paint, "type": 5, "target_value": (1.0, 0.5, 0.0, 0.0)}],
        "texture_transform_binds": [{"material": paint, "offset": (0.5, 0.0)}],
    }
    left = {"morph_target_binds": [{"node": mesh, "index": "Smile"}], "is_binary": 1, "override_mouth": 2}
    new_set_up(
        rig,
        meta={"authors": [{"value": "Ann"}], "commercial_usage": 1, "thumbnail_image": bpy.data.images.new("Me", 4, 4)},
        expressions={"preset": {"blink_left": left}, "custom": [wink]},
        look_at={"offset_from_head_bone": (0.0, 0.1, 0.05), "type": 1},
        first_person={"mesh_annotations": [{"node": mesh, "type": 2}]},
    )
    avatar = export()
    assert avatar.roles == {"hips": "Root", "head": "Tip"}
    assert avatar.component(VrmOrigin).version == 1
    terms = {"authors": "Ann", "commercialUsage": "personalProfit", "modification": "prohibited"}
    assert terms.items() <= avatar.credits.items()
    assert avatar.component(Thumbnail).image.size == (4, 4)
    assert avatar.component(Expressions).items == (
        Expression("blinkLeft", (KeyBind("Body", "Smile"),), binary=True, override_mouth="blend"),
        Expression(
            "wink", (), (ColourBind("Paint", "matcapColor", (1, 0.5, 0, 1)),), (TextureBind("Paint", offset=(0.5, 0)),)
        ),
    )
    assert avatar.component(Gaze).kind == "expression"
    assert avatar.component(Gaze).origin == pytest.approx((0, -0.05, 1.3), abs=1e-5)
    assert avatar.component(FirstPerson).meshes == {"Body": "thirdPersonOnly"}


def test_new_springs_are_read_at_rest_from_disabled_empties(figure, export):
    rig, _ = figure
    start = empty(rig, (0.2, 0, 0), "Middle")
    empty(start, (0, 0.3, 0))
    start.hide_viewport, rig.scale = True, (2, 2, 2)
    bpy.context.scene.frame_set(5)
    joints = [{"node": bone("Middle"), "stiffness": 2.0}, {"node": bone("Tip")}]
    springs = {
        "colliders": [{"uuid": "c", "node": bone("Middle"), "shape_type": 1, "bpy_object": start}],
        "collider_groups": [{"uuid": "g", "colliders": [{"collider_uuid": "c"}]}],
        "springs": [{"joints": joints, "collider_groups": [{"collider_group_uuid": "g"}]}],
    }
    new_set_up(rig, springs)
    found = export().component(Springs)
    (chain,), (capsule,) = found.chains, found.colliders
    assert ([(j.bone, j.stiffness) for j in chain.joints], chain.tail, chain.groups) == ([("Middle", 2)], "Tip", (0,))
    assert (*capsule.start, *capsule.end, capsule.radius) == pytest.approx((0.4, 0, 2.4, 0.4, 0, 3, 0.2), abs=1e-5)


def test_an_old_set_up_is_the_default_of_older_releases(figure, export):
    rig, body = figure
    joy = {"name": "Joy", "preset_name": 8, "binds": [{"mesh": {"bpy_object": body}, "index": "Smile", "weight": 0.5}]}
    hair = {"bones": [bone("Middle")], "gravity_dir": (0.0, 1.0, 0.0), "collider_groups": [{"value": "Root#g"}]}
    group = {"uuid": "g", "node": bone("Root"), "colliders": [{"bpy_object": empty(rig, (0, 0, 0), "Root")}]}
    old = {
        "humanoid": {"human_bones": [{"bone": "leftThumbProximal", "node": bone("Tip")}]},
        "meta": {"license_name": 6},
        "blend_shape_master": {"blend_shape_groups": [joy]},
        "secondary_animation": {"bone_groups": [hair], "collider_groups": [group]},
    }
    attach(rig.data, addon_version=(2, 20, 50), vrm0=old)
    avatar = export()
    assert (avatar.component(VrmOrigin).version, avatar.roles) == (0, {"leftThumbMetacarpal": "Tip"})
    assert (avatar.credits["licenseName"], avatar.credits["allowedUserName"]) == ("CC_BY_ND", "OnlyAuthor")
    assert avatar.component(Expressions).items == (Expression("happy", (KeyBind("Body", "Smile", 0.5),), label="Joy"),)
    (chain,) = avatar.component(Springs).chains
    assert [(j.bone, j.gravity_direction) for j in chain.joints] == [("Middle", (0, -1, 0)), ("Tip", (0, -1, 0))]
    assert chain.groups == (0,)


def test_constraints_of_vrm_are_read(figure, export):
    rig, _ = figure
    rule = rig.pose.bones["Tip"].constraints.new("COPY_ROTATION")
    rule.target, rule.subtarget, rule.mix_mode, rule.use_x, rule.use_z = rig, "Middle", "ADD", False, False
    rule.owner_space = rule.target_space = "LOCAL"
    new_set_up(rig)
    (found,) = export().component(Constraints).items
    assert (found.bone, found.source, found.kind) == ("Tip", "Middle", "roll")
    assert found.axis == pytest.approx((0, 0, 1), abs=1e-5)


def test_what_is_missing_gets_one_warning_unless_our_own_components_win(figure, export):
    rig, body = figure
    binds = [{"node": {"bpy_object": body}, "index": name} for name in ("Frown", "Smile")]
    new_set_up(rig, expressions={"preset": {"sad": {"morph_target_binds": binds}}})
    assert len(export(warns=['the shape key "Frown"']).component(Expressions).items[0].keys) == 1
    own = Expressions((Expression("own"),))
    components.store(rig, [body], [own])
    rig[CREDITS_PROPERTY] = '{"author": "Me"}'
    avatar = export()
    assert (avatar.component(Expressions), avatar.credits, avatar.has(Gaze)) == (own, {"author": "Me"}, True)


@pytest.mark.parametrize("odd", ["text", -7, float("nan"), (1.0, 2.0), {"a": 1}, [{"a": 1}]])
def test_odd_values_read_as_defaults(figure, export, odd):
    rig, _ = figure
    joints = [{"node": bone(name), "gravity_dir": odd, "stiffness": odd} for name in ("Middle", "Tip")]
    springs = {"springs": [{"joints": joints, "collider_groups": odd, "center": odd}], "colliders": odd}
    look_at = {"offset_from_head_bone": odd, "type": odd}
    new_set_up(rig, springs, meta={"modification": odd, "authors": odd}, expressions=odd, look_at=look_at)
    assert export().credits["modification"] == "prohibited"


def test_mtoon_is_read_and_its_outline_is_no_geometry(figure, tmp_path):
    _, body = figure
    tree = compat.node_tree(body.active_material)
    shader = bpy.data.node_groups.new("VRM Add-on MToon 1.0 Output Revision 1", "ShaderNodeTree")
    inputs = {"Shade Color": (0.5, 0.25, 0, 1), "Outline Width Mode": 1, "Alpha Mode": 1}
    for name, value in inputs.items():
        shader.interface.new_socket(name, socket_type="NodeSocketFloat" if value == 1 else "NodeSocketColor")
    output, picture = tree.nodes.new("ShaderNodeGroup"), tree.nodes.new("ShaderNodeTexImage")
    output.name, output.node_tree = "Mtoon1Material.Mtoon1Output", shader
    for name, value in inputs.items():
        output.inputs[name].default_value = value
    picture.name, picture.image = "Mtoon1BaseColorTexture.Image", bpy.data.images.new("Skin", 4, 4)
    attach(
        body.active_material,
        mtoon1={"enabled": 1, "extensions": {"vrmc_materials_mtoon": {"shading_toony_factor": 0.5}}},
    )
    shell = bpy.data.node_groups.new("VRM Add-on MToon 1.0 Outline Geometry Revision 1", "GeometryNodeTree")
    shell.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    shell.links.new(shell.nodes.new("GeometryNodeMeshCube").outputs[0], shell.nodes.new("NodeGroupOutput").inputs[0])
    body.modifiers.new("MToon Outline (Paint)", "NODES").node_group = shell

    before, path = scenes.snapshot(), tmp_path / "avatar.mp4"
    assert not api.export_avatar(path).warnings
    assert scenes.snapshot() == before
    avatar = avatar_file.unpack(path.read_bytes(), path.name).avatar
    (material,) = avatar.materials
    assert (material.unlit, material.alpha_mode, set(material.maps)) == (True, "mask", {"colour", "alpha"})
    assert (material.toon.shade, material.toon.outline, material.toon.toony) == (
        (0.5, 0.25, 0),
        "worldCoordinates",
        0.5,
    )
    assert len(avatar.meshes[0].sizes) == len(body.data.polygons)
