import bpy
import numpy as np
import pytest

from addon_tests.support.scenes import BONES, animate, armature, bend, figure, link, pipe, shape_key, skin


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


def test_bones_that_do_not_inherit(export):
    rig, _ = figure()
    rig.data.bones["Middle"].inherit_scale, rig.data.bones["Tip"].use_inherit_rotation = "NONE", False
    animate(rig.pose.bones["Root"], "scale", [(1, 1, 1), (1.5, 1.5, 1.5), (1, 1, 1)])
    export(warns=["do not inherit"])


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
    export(warns=[cause], faithful=False)


@pytest.mark.parametrize("spoil", [spoil for spoil, _ in VERTEX_ANIMATIONS])
def test_vertex_animation_is_baked_on_request(export, spoil):
    spoil(*figure())
    assert export(bake_deformation=True).shape_key_names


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
