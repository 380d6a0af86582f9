import struct

import bpy
import numpy as np
import pytest

from addon_tests.support.scenes import animate, armature, bend, figure, link, mesh, pipe, shape_key, skin


def test_a_plain_avatar_comes_back_with_no_warning(export):
    figure()
    avatar = export()
    assert avatar.skeleton.names == ("Root", "Middle", "Tip")
    assert [(exported.name, set(exported.sizes)) for exported in avatar.meshes] == [("Body", {4})]
    assert [(clip.name, clip.span) for clip in avatar.clips] == [("Bend", 8)]


@pytest.mark.parametrize("kind", ["MIRROR", "SUBSURF", "SOLIDIFY", "ARRAY", "BEVEL", "TRIANGULATE", "DISPLACE"])
def test_modifiers_apply_to_every_shape_key(export, kind):
    rig = armature()
    body = pipe(x=0.3)
    modifier = body.modifiers.new("Own", kind)
    if kind == "BEVEL":
        modifier.width = 0.01
    if kind == "DISPLACE":
        modifier.strength = 0.05
    shape_key(skin(body, rig), "Lean")
    bend(rig)
    avatar = export()
    assert avatar.shape_key_names == ["Lean"]
    assert avatar.triangle_count > 144 or kind in {"TRIANGULATE", "DISPLACE"}


def test_a_mirrored_half_follows_the_other_sides_bones(export):
    rig = armature(bones={f"Arm.{side}": ((x, 0, 0), (x, 0, 1.75), None) for side, x in (("L", 0.3), ("R", -0.3))})
    body = pipe(x=0.3)
    body.modifiers.new("Mirror", "MIRROR")
    body.vertex_groups.new(name="Arm.L").add(range(80), 1, "REPLACE")
    body.vertex_groups.new(name="Arm.R")
    body.modifiers.new("Armature", "ARMATURE").object = rig
    bend(rig, "Arm.R")
    avatar = export()
    exported = avatar.meshes[0]
    assert np.array_equal(
        exported.skin.bones[:, 0] == avatar.skeleton.names.index("Arm.R"), exported.positions[:, 0] < 0
    )


def test_relative_masked_muted_and_resting_keys(export):
    _, body = figure()
    first, second, masked, muted, resting = (
        shape_key(body, name, (0.02 * i, 0.03, 0)) for i, name in enumerate("ABCDE")
    )
    second.relative_key, masked.vertex_group, muted.mute, resting.value = first, "Tip", True, 0.4
    keys = {key.name: key for key in export().meshes[0].shape_keys}
    assert np.allclose(keys["B"].offsets, (0.02, 0, 0), atol=2e-3)
    assert keys["D"].muted and keys["E"].value == pytest.approx(0.4)


def test_a_driven_key_is_carried_by_the_clip(export):
    rig, body = figure()
    driver = shape_key(body, "Bulge").driver_add("value").driver
    variable = driver.variables.new()
    variable.targets[0].id, variable.targets[0].data_path = rig, 'pose.bones["Middle"].rotation_quaternion[1]'
    driver.expression = f"{variable.name} * 2.5"
    assert export().clips[0].shapes[0].values[[0, 4, 8]] == pytest.approx([0, 1, 0], abs=0.02)


def test_shape_keys_need_no_skeleton(export):
    animate(shape_key(pipe(), "Lean"), "value", [0, 1, 0])
    avatar = export()
    assert not len(avatar.skeleton) and avatar.clips[0].shapes[0].values.max() == pytest.approx(1, abs=0.02)


def test_a_skeleton_needs_no_mesh(export):
    bend(armature())
    assert export().frame_count == 9


def test_many_unnormalised_weights(export):
    names = [f"B{index}" for index in range(8)]
    rig = armature(bones={name: (i * 0.2, i * 0.2 + 0.2, names[i - 1] if i else None) for i, name in enumerate(names)})
    body = skin(pipe(), rig, names)
    for group in body.vertex_groups:
        group.add(range(80), 0.15, "ADD")
    bend(rig, "B3")
    assert export().meshes[0].skin.most_influences == 8


def test_vertices_with_no_weight_stay_behind_and_are_counted(export):
    rig, body = figure()
    animate(rig.pose.bones["Root"], "location", [(0, 0, 0), (0, 0.3, 0), (0, 0, 0)])
    for group in body.vertex_groups:
        group.remove(range(8))
    body.vertex_groups.new(name="No bone").add(range(4), 1, "REPLACE")
    export(warns=["8 vertices"])


def test_odd_topology_survives(export):
    rig, _ = figure()
    ring = [(0.5 + 0.1 * np.cos(t) * (1 + t % 2 / 2), 0.1 * np.sin(t), 1) for t in np.arange(7) * 0.89]
    points = [*ring, (0.6, 0, 1.3), (0.6, 0, 0.7), (0.7, 0, 1), (0.8, 0, 1), (0.9, 0, 1), (0.9, 0.2, 1), (1, 1, 1)]
    faces = [range(7), (1, 0, 7), (0, 1, 8), (9, 10, 11)]  # an n-gon, three faces on one edge, and one with no area
    skin(mesh("Odd", points, faces, [(11, 12)]), rig)
    odd = export().meshes[1]
    assert sorted(odd.sizes) == [3, 3, 3, 7] and len(odd.loose_edges) == 1 and len(odd.positions) == 14


def test_custom_normals_and_vertex_colours(export):
    _, body = figure()
    body.data.shade_smooth()
    normals = [
        tuple((0.3 * vertex.normal + type(vertex.normal)((0, 0, 1))).normalized()) for vertex in body.data.vertices
    ]
    body.data.normals_split_custom_set_from_vertices(normals)
    for index, item in enumerate(body.data.color_attributes.new("Tint", "FLOAT_COLOR", "POINT").data):
        item.color = (index / 80, 0.5, 0.25, 1)
    exported = export().meshes[0]
    assert exported.normals[:, 2] == pytest.approx(0.958, abs=0.01)
    assert exported.colours["Tint"][:, 1:] == pytest.approx(
        np.tile([0.5, 0.25, 1], (len(exported.corners), 1)), abs=0.01
    )


def test_hidden_meshes_and_widgets_are_left_out(export):
    rig, _ = figure()
    skin(pipe("Spare"), rig).hide_set(True)
    rig.pose.bones["Root"].custom_shape = skin(pipe("Widget"), rig)
    link("Curve", bpy.data.curves.new("Curve", "CURVE")).parent = rig
    assert [exported.name for exported in export().meshes] == ["Body"]


def test_a_mesh_that_appears_only_later_is_named(export, scene):
    rig, _ = figure()
    skin(pipe("Wall", x=0.5), rig).modifiers.new("Build", "BUILD").frame_duration = 8
    scene.frame_set(1)
    export(warns=['"Wall" is up to'], faithful=False)


def test_animated_uvs_are_named(export):
    animate(figure()[1].modifiers.new("Scroll", "UV_WARP"), "offset", [(0, 0), (1, 0), (0, 0)])
    export(warns=["UV Warp"])


def test_a_mesh_cache_can_be_baked(export, tmp_path):
    _, body = figure()
    points = np.array([vertex.co for vertex in body.data.vertices])
    frames = np.array([points + np.sin(3 * points[:, 2:] + frame) * (0.05, 0, 0) for frame in range(12)], "<f4")
    header = struct.pack("<12siiffi", b"POINTCACHE2", 1, len(points), 0, 1, len(frames))
    (tmp_path / "wave.pc2").write_bytes(header + frames.tobytes())
    cache = body.modifiers.new("Cache", "MESH_CACHE")
    cache.cache_format, cache.filepath = "PC2", str(tmp_path / "wave.pc2")
    body.modifiers.move(1, 0)
    export(warns=['"Cache"'], faithful=False, no_bake_deformation=True)
    assert export().clips[0].shapes
