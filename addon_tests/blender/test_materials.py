import bpy
import numpy as np
import pytest

from addon_tests.support.avatars import picture
from addon_tests.support.scenes import armature, figure, material, mesh, skin
from avatar_addon.geometry import raster
from avatar_addon.model import pictures
from avatar_addon.model.texture_use import uvs_for


def textured(body, image, socket="Base Color"):
    tree, shader = material(body)
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = image
    tree.links.new(node.outputs["Color"], shader.inputs[socket])
    return tree, shader, node


@pytest.mark.parametrize("kind", ["on disk", "packed", "generated", "float", "painted"])
def test_images_of_every_origin_travel(export, tmp_path, kind):
    path = tmp_path / "ü.png"
    path.write_bytes(picture().data)
    expected = pictures.decode(picture())[..., :3]
    if kind in {"on disk", "packed"}:
        image = bpy.data.images.load(str(path))
    else:
        image = bpy.data.images.new("New", 32, 32, float_buffer=kind == "float")
        image.generated_color, expected = (0.5, 0.5, 0.5, 1), 128
    if kind in {"painted", "float"}:
        image.pixels, expected = [0.216 if kind == "float" else 0.5, 0, 1, 1] * 1024, (128, 0, 255)
    if kind == "packed":
        image.pack()
        path.unlink()
    textured(figure()[1], image)
    pixels = pictures.decode(export(textures="keep").images[0])
    assert np.abs(pixels[..., :3].astype(int) - expected).max() <= 1


def test_a_missing_image_is_named(export):
    image = bpy.data.images.new("Gone", 4, 4)
    image.source, image.filepath = "FILE", "//nowhere/skin.png"
    textured(figure()[1], image)
    assert not export(warns=["skin.png"]).images


def test_maps_factors_and_transforms(export):
    tree, shader, node = textured(figure()[1], bpy.data.images.new("Sheet", 8, 8, alpha=True))
    mapping, uvs = tree.nodes.new("ShaderNodeMapping"), tree.nodes.new("ShaderNodeUVMap")
    mapping.inputs["Scale"].default_value, node.extension, node.interpolation = (2, 3, 1), "MIRROR", "Closest"
    tree.links.new(uvs.outputs[0], mapping.inputs[0])
    tree.links.new(mapping.outputs[0], node.inputs[0])
    tree.links.new(node.outputs["Alpha"], shader.inputs["Alpha"])
    shader.inputs["Metallic"].default_value, shader.inputs["Coat Weight"].default_value = 0.25, 0.5
    (exported,) = export(textures="keep").materials
    assert (exported.metallic, exported.alpha_mode, exported.extras["Coat Weight"]) == (0.25, "blend", (0.5,))
    assert (exported.maps["colour"].scale, exported.maps["colour"].wrap, exported.maps["alpha"].channel) == (
        (2, 3),
        "mirror",
        "a",
    )


def test_a_procedural_material_is_named_or_baked(export):
    tree, shader = material(figure()[1])
    checker = tree.nodes.new("ShaderNodeTexChecker")
    checker.inputs["Color1"].default_value, checker.inputs["Color2"].default_value = (1, 0, 0, 1), (0, 0, 1, 1)
    tree.links.new(checker.outputs["Color"], shader.inputs["Base Color"])
    assert not export(warns=["Checker"], no_bake_materials=True).images
    pixels = pictures.decode(export(textures="keep").images[0])[..., :3].astype(int)
    for colour in ((255, 0, 0), (0, 0, 255)):
        assert (np.abs(pixels - colour).max(axis=2) < 8).mean() > 0.1


def node(tree, kind, *inputs, **named):
    made = tree.nodes.new("ShaderNode" + kind)
    for key, value in (*enumerate(inputs), *named.items()):
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, made.inputs[key])
        else:
            made.inputs[key].default_value = value
    return made.outputs[0]


def show(tree, shader):
    tree.links.new(shader, tree.get_output_node("ALL").inputs["Surface"])


def texels(avatar, role):
    """In the middle of every face."""
    (exported,), (mesh,) = avatar.materials, avatar.meshes
    uvs = np.add.reduceat(uvs_for(mesh, exported.maps[role]), mesh.polygons.starts) / mesh.sizes[:, None]
    return raster.sample(pictures.decode(avatar.images[exported.maps[role].image]), uvs)[:, :3]


def test_a_metal_in_a_group_with_holes_is_baked(export):
    tree, _ = material(figure()[1])
    inner = bpy.data.node_groups.new("Chain mail", "ShaderNodeTree")
    inner.interface.new_socket("Shader", in_out="OUTPUT", socket_type="NodeSocketShader")
    holes = node(inner, "TexChecker").node.outputs[1]
    gold = node(inner, "BsdfPrincipled", (1, 0.5, 0, 1), Metallic=1)
    mixed = node(inner, "MixShader", holes, gold, node(inner, "BsdfTransparent"))
    inner.links.new(mixed, inner.nodes.new("NodeGroupOutput").inputs[0])
    group = tree.nodes.new("ShaderNodeGroup")
    group.node_tree = inner
    show(tree, group.outputs[0])
    avatar = export(bake_materials=True, textures="keep")
    (exported,) = avatar.materials
    assert (exported.colour, exported.metallic, exported.alpha_mode, list(exported.maps)) == (
        (1, 0.5, 0),
        1,
        "blend",
        ["alpha"],
    )
    assert 0.2 < (texels(avatar, "alpha") > 128).mean() < 0.8


def test_baked_normals_are_in_the_tangents_of_the_baked_uv_map(export):
    rig = armature()
    floor = skin(mesh("Floor", [(0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)], [range(4)]), rig)
    floor.data.uv_layers.new(name="Baked").uv.foreach_set("vector", [0, 1, 0, 0, 1, 0, 1, 1])
    tree, shader = material(floor)
    upright = tree.nodes.new("ShaderNodeNewGeometry").outputs["Normal"]
    tree.links.new(node(tree, "VectorMath", upright, (0.6, 0, -0.2)), shader.inputs["Normal"])
    assert texels(export(bake_materials=True, textures="keep"), "normal")[0] == pytest.approx([204, 128, 230], abs=3)


def test_a_material_that_baking_would_spoil_or_not_help_is_only_named(export):
    tree, shader = material(figure()[1])
    tree.links.new(node(tree, "TexNoise"), tree.get_output_node("ALL").inputs["Displacement"])
    assert list(export(warns=["Displacement"]).meshes[0].uv_maps) == ["UVMap"]
    lost = tree.nodes.new("ShaderNodeTexImage")
    lost.image = bpy.data.images.new("Lost", 8, 8)
    lost.image.source, lost.image.filepath = "FILE", "//nowhere.png"
    tree.links.new(node(tree, "TexChecker", Color1=lost.outputs[0]), shader.inputs["Base Color"])
    assert not export(warns=['find the images "Lost"', "nowhere.png"]).images


def test_baking_names_a_shader_that_it_makes_matte(export):
    tree, _ = material(figure()[1])
    show(tree, node(tree, "BsdfToon", (1, 0, 0, 1)))
    assert export(warns=["Toon BSDF"]).materials[0].colour == (1, 0, 0)


def test_baking_names_what_changes_with_the_view(export):
    tree, shader = material(figure()[1])
    tree.links.new(node(tree, "LayerWeight"), shader.inputs["Base Color"])
    export(bake_materials=True, warns=["Layer Weight"])


@pytest.mark.parametrize("operation", ["MULTIPLY", "GREATER_THAN"])
def test_a_number_used_as_a_colour_is_named(export, operation):
    tree, shader, image = textured(figure()[1], bpy.data.images.new("Sheet", 8, 8))
    number = node(tree, "Math", image.outputs["Color"], 0.5)
    number.node.operation = operation
    tree.links.new(number, shader.inputs["Base Color"])
    export(warns=["a number used as a colour"], no_bake_materials=True)


def test_a_baked_map_is_as_large_as_the_image_in_it(export):
    tree, shader, image = textured(figure()[1], bpy.data.images.new("Sheet", 1100, 8))
    tree.links.new(node(tree, "Math", image.outputs["Color"], 0.5), shader.inputs["Base Color"])
    assert export(textures="keep").images[0].size == (1100, 1100)
