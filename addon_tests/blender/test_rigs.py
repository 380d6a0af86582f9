import bpy
import numpy as np
import pytest

from addon_tests.support.scenes import BONES, animate, armature, bend, evaluated, figure, link, pipe, shape_key, skin
from avatar_addon import api
from avatar_addon.animation import deformation
from avatar_addon.blender.properties import ROLES_PROPERTY, store_roles
from avatar_addon.blender.read import audit
from avatar_addon.model.posing import pose, skinning_matrices


@pytest.mark.parametrize("scale", [(0.01, 0.01, 0.01), (-1, 1, 1), (1, 2, 0.5), (-2, -1, -0.5)])
@pytest.mark.parametrize("on", ["rig", "mesh"])
def test_any_transform(export, scale, on):
    rig, body = figure()
    shape_key(body, "Lean")
    obj = rig if on == "rig" else body
    obj.scale, obj.rotation_euler, obj.location = scale, (1.57, 0.2, 0), (0.02, 0.01, 0)
    exported = export().meshes[0]
    outward = exported.positions[exported.corners[exported.polygons.starts]] - exported.positions.mean(axis=0)
    assert (exported.polygons.face_normals(exported.positions) * outward).sum() > 0, (
        "a mirror must not turn faces inside out"
    )


def test_motion_of_the_object_is_in_the_clip(export):
    rig, _ = figure()
    animate(rig, "location", [(0, 0, 0), (0.5, 0, 0), (1, 0, 0)])
    animate(rig, "rotation_euler", [(0, 0, 0), (0, 0, 0.7), (0, 0, 1.57)])
    bpy.context.scene.frame_set(1)
    assert np.linalg.norm(export().clips[0].translations[-1], axis=1).max() == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("relative", [False, True])
def test_parts_parented_to_bones(export, scene, relative):
    rig, _ = figure()
    rig.data.bones["Tip"].use_relative_parent = relative
    prop = pipe("Prop", radius=0.02)
    prop.parent, prop.parent_type, prop.parent_bone, prop.scale = rig, "BONE", "Tip", (1, 1, 0.1)
    scene.frame_set(4)
    avatar = export()
    assert set(avatar.meshes[1].skin.bones[:, 0]) == {avatar.skeleton.names.index("Tip")}


def test_ik_is_baked_and_controls_go_but_sockets_stay(export):
    rig = armature(bones=BONES | {"Goal": ((0, 0, 1.75), (0, 0.2, 1.75), None), "hat_socket": (1.75, 1.8, "Tip")})
    skin(pipe(), rig)
    rig.data.bones["Goal"].use_deform = rig.data.bones["hat_socket"].use_deform = False
    solver = rig.pose.bones["Tip"].constraints.new("IK")
    solver.target, solver.subtarget, solver.chain_count = rig, "Goal", 2
    animate(rig.pose.bones["Goal"], "location", [(0, 0, 0), (0.4, 0, -0.4), (0, 0, 0)])
    assert export().skeleton.names == ("Root", "Middle", "Tip", "hat_socket")


def test_scattered_deforming_bones_become_one_chain(export):
    rig = armature(bones=BONES | {f"DEF-{name}": (head, tail, name) for name, (head, tail, _) in BONES.items()})
    for name in BONES:
        rig.data.bones[name].use_deform = False
    skin(pipe(), rig, [f"DEF-{name}" for name in BONES])
    bend(rig)
    skeleton = export().skeleton
    assert skeleton.names == ("DEF-Root", "DEF-Middle", "DEF-Tip") and skeleton.parents.tolist() == [-1, 0, 1]


def test_a_constraint_that_follows_another_object(export):
    rig = armature()
    skin(pipe(), rig)
    goal = link("Goal", None)
    animate(goal, "location", [(0, 0, 3), (1, 0, 2), (0, 1, 2)])
    rig.pose.bones["Tip"].constraints.new("DAMPED_TRACK").target = goal
    assert np.ptp(export().clips[0].rotations[:, 2], axis=0).max() > 0.3


def _in_a_new_pose(rig, body):
    rig.animation_data.action = None
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    rig.pose.bones["Root"].scale = 1.3, 1.1, 1.3
    rig.pose.bones["Middle"].rotation_quaternion = 0.9, 0, 0, 0.4
    return evaluated(body)


@pytest.mark.parametrize("mode", ["NONE", "AVERAGE", "ALIGNED"])
def test_bones_that_do_not_inherit_come_back(export, tmp_path, mode):
    rig, body = figure()
    rig.data.bones["Middle"].inherit_scale, rig.data.bones["Tip"].use_inherit_rotation = mode, False
    animate(rig.pose.bones["Root"], "scale", [(1, 1, 1), (1.5, 1.2, 1.4), (1, 1, 1)])
    bpy.context.scene.frame_set(1)
    export()
    wanted = _in_a_new_pose(rig, body)
    bpy.ops.wm.read_factory_settings(use_empty=True)
    api.import_avatar(tmp_path / "avatar.mp4")
    found = _in_a_new_pose(bpy.data.objects["Rig"], bpy.data.objects["Body"])
    assert np.linalg.norm(wanted[:, None] - found, axis=2).min(axis=1).max() < 0.002


def test_a_format_without_inheritance_says_so(scene, tmp_path):
    figure()[0].data.bones["Tip"].use_inherit_rotation = False
    (warning,) = api.export_avatar(tmp_path / "a.glb").warnings
    assert '"Tip" do not inherit' in warning


def test_the_skin_of_a_sheared_bone_is_baked(scene, tmp_path):
    rig, _ = figure()
    goal = link("Goal", None)
    goal.parent, goal.rotation_euler = link("Squash", None), (0.7, 0, 0)
    animate(goal.parent, "scale", [(1, 1, 1), (1, 1, 1.5), (1, 1, 1)])
    rig.pose.bones["Tip"].constraints.new("COPY_TRANSFORMS").target = goal
    report = api.export_avatar(tmp_path / "a.mp4")
    assert "Body" in report.findings["Baked deformation"]
    assert all("joints" in warning for warning in report.warnings)
    assert api.verify(None, tmp_path / "a.mp4").errors_mm["clips_mm"] <= 1


def test_a_long_role_is_cut_between_characters(scene):
    rig = armature()
    store_roles(rig, {"a" + "腕" * 30: "Tip"})
    assert dict(rig[ROLES_PROPERTY]) == {"a" + "腕" * 20: "Tip"}


@pytest.mark.parametrize("children", ["NONE", "INTERPOLATED"])
def test_particle_hair_lies_where_blender_has_it(export, scene, children):
    rig, body = figure()
    rig.location, rig.scale = (1, 0, 0), (2, 2, 2)
    settings = body.modifiers.new("Fur", "PARTICLE_SYSTEM").particle_system.settings
    settings.type, settings.count, settings.hair_length = "HAIR", 6, 0.2
    settings.child_type, settings.child_percent, settings.radius_scale = children, 2, 0.002
    avatar = export()
    (clip,), (_, fur) = avatar.clips, avatar.meshes
    ours = pose(fur, skinning_matrices(avatar.skeleton, clip)[4], clip.shape_values(fur.name, 4))
    scene.frame_set(5)
    shown = body.evaluated_get(bpy.context.evaluated_depsgraph_get())
    strands = range(6) if children == "NONE" else range(6, 18)
    points = [shown.particle_systems[0].co_hair(shown, particle_no=i, step=k) for i in strands for k in range(5)]
    distances = np.linalg.norm(np.array(points)[:, None] - ours, axis=2)
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 0.005


def _bendy(rig, _body):
    rig.data.bones["Middle"].bbone_segments = 6
    animate(rig.pose.bones["Middle"], "bbone_curveinx", [0, 0.3, 0])


def _volume(_rig, body):
    body.modifiers["Armature"].use_deform_preserve_volume = True


def _cloth(_rig, body):
    body.vertex_groups.new(name="Pin").add(range(64, 80), 1, "REPLACE")
    body.modifiers.new("Cloth", "CLOTH").settings.vertex_group_mass = "Pin"


def _wave(_rig, body):
    body.modifiers.new("Wave", "WAVE").height = 0.1


VERTEX_ANIMATIONS = [(_bendy, "bendy"), (_volume, "Preserve Volume"), (_cloth, "Cloth"), (_wave, "Wave")]


@pytest.mark.parametrize(("spoil", "cause"), VERTEX_ANIMATIONS)
def test_vertex_animation_is_named_with_its_error(export, spoil, cause):
    spoil(*figure())
    export(warns=[cause], faithful=False, no_bake_deformation=True)


@pytest.mark.parametrize("spoil", [spoil for spoil, _ in VERTEX_ANIMATIONS])
def test_vertex_animation_is_baked(export, spoil):
    spoil(*figure())
    assert export().shape_key_names


def test_baking_says_what_it_cost(scene, tmp_path):
    _wave(*figure())
    assert "bytes in an .mp4" in api.export_avatar(tmp_path / "a.mp4").findings["Baked deformation"]["Body"]


def test_a_small_gap_is_baked_only_on_request(export, tmp_path):
    _volume(*figure())
    gap_mm = api.export_avatar(tmp_path / "a.glb", no_bake_deformation=True, tolerance=0.01).error_mm
    assert not export(tolerance=gap_mm / 0.4).shape_key_names
    assert export(tolerance=gap_mm / 0.4, bake_deformation=True).shape_key_names


def test_nothing_is_baked_for_a_file_without_meshes_or_clips(scene, tmp_path, monkeypatch):
    _wave(*figure())
    monkeypatch.delattr(deformation, "carry")
    assert api.export_avatar(tmp_path / "a.bvh").warnings == ["BVH cannot hold meshes."]
    assert not api.export_avatar(tmp_path / "a.mp4", clips=[]).warnings


def test_too_much_to_bake_is_named(export, monkeypatch):
    _wave(*figure())
    monkeypatch.setattr(audit, "_MOST_KEPT_VALUES", 100)
    export(warns=["too much to bake"], faithful=False)


def test_a_long_clip_is_baked(export):
    rig, body = figure()
    bend(rig, frames=(10, 150, 320), turn=(0.7, 0, 0.7, 0))
    _volume(rig, body)
    assert export().shape_key_names


def test_the_selection_or_a_name_chooses_among_avatars(export):
    small, _ = figure("Small", "Small body")
    skin(pipe("Large body", rings=20), armature("Large"))
    for obj in bpy.data.objects:
        obj.select_set(False)
    assert export(warns=['"Small"']).name == "Large"
    assert export(object="Small").name == "Small"
    small.children[0].select_set(True)
    assert export().name == "Small"


@pytest.mark.parametrize(("which", "mode"), [(0, "EDIT"), (0, "POSE"), (1, "EDIT"), (1, "WEIGHT_PAINT")])
def test_any_mode_at_the_time_of_the_click(export, which, mode):
    obj = figure()[which]
    bpy.context.view_layer.objects.active = obj
    obj.select_set(True)
    bpy.ops.object.mode_set(mode=mode)
    assert export().triangle_count == 144
    assert obj.mode == mode


@pytest.mark.parametrize("overridden", [False, True])
def test_linked_data(export, tmp_path, overridden):
    collection = bpy.data.collections.new("Hero")
    for obj in figure():
        collection.objects.link(obj)
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {collection})
    bpy.ops.wm.read_factory_settings(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, wanted):
        wanted.collections = ["Hero"]
    bpy.context.scene.collection.children.link(wanted.collections[0])
    if overridden:
        wanted.collections[0].override_hierarchy_create(
            bpy.context.scene, bpy.context.view_layer, do_fully_editable=True
        )
        bpy.context.scene.collection.children.unlink(wanted.collections[0])
    assert [clip.name for clip in export().clips] == ["Bend"]


def test_any_characters_in_names(export):
    names = ['腕 "q" <&>', "a/b\\c[0]", "😀\t" + "x" * 50]
    rig = armature(
        "../Риг", {name: (i * 0.6, i * 0.6 + 0.6, names[i - 1] if i else None) for i, name in enumerate(names)}
    )
    body = skin(pipe("<b>"), rig, names)
    for name in ("smile", "Smile"):
        shape_key(body, name)
    bend(rig, names[0], "]]>|&amp;")
    avatar = export()
    assert (avatar.name, list(avatar.skeleton.names), avatar.clips[0].name) == ("../Риг", names, "]]>|&amp;")
    assert avatar.shape_key_names == ["smile", "Smile"]
