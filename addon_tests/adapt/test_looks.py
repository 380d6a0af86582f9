from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import chain, everything, picture, tube, worm
from addon_tests.support.measures import states
from avatar_addon.adapt.joining import join_meshes
from avatar_addon.adapt.materials import textures
from avatar_addon.adapt.materials.atlases import merge_materials
from avatar_addon.adapt.materials.compressing import compress
from avatar_addon.adapt.materials.repainting import with_gltf_maps
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats.mp4.kinds import Kind
from avatar_addon.geometry import raster
from avatar_addon.jobs.outputs.destination import Destination
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.jobs.pipeline.targets import deliver
from avatar_addon.model import pictures
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.clip import ShapeTrack
from avatar_addon.model.material import Image, Map, Material, to_linear
from avatar_addon.model.pictures import encode_png
from avatar_addon.model.texture_use import uvs_for


def image_of(pixels, srgb=True):
    return Image("Own", encode_png(np.array(pixels, np.uint8)), "image/png", np.shape(pixels)[1::-1], srgb)


def shading(avatar, role):
    """What a role gives at the middle of every face."""
    found = []
    for mesh in avatar.meshes:
        material = avatar.materials[mesh.slots[0]]
        values = np.ones((len(mesh.sizes), 1)) * getattr(material, role)
        if texture := material.maps.get(role):
            uvs = np.add.reduceat(uvs_for(mesh, texture), mesh.polygons.starts) / mesh.sizes[:, None]
            image = avatar.images[texture.image]
            texels = (
                raster.sample(pictures.decode(image), uvs)[:, ["rgba".index(letter) for letter in texture.channel]]
                / 255
            )
            values = values * (to_linear(texels) if image.srgb and texture.channel != "a" else texels)
        found.append(values[:, : np.size(getattr(material, role))])
    return np.concatenate(found)


@pytest.fixture
def dressed():
    skeleton = chain()
    plain, tiled, veil, flat = (tube(skeleton, f"Mesh{index}", material=index) for index in range(4))
    tiled = replace(tiled, uv_maps={"Unused": tiled.uv_maps["UVMap"] * 0, "Cloth": tiled.uv_maps["UVMap"] * 2 + 5.01})
    materials = (
        Material("Skin", colour=(0.5, 1, 1), maps={"colour": Map(0), "roughness": Map(2, "g")}),
        Material("Cloth", metallic=1, maps={"colour": Map(0, uv_map="Cloth", scale=(2.0, 1.0), offset=(0.25, 0))}),
        Material(
            "Veil", alpha=0.8, alpha_mode="blend", maps={"colour": Map(1, rotation=np.pi / 2), "alpha": Map(1, "a")}
        ),
        Material("Lamp", colour=(0.1, 0.2, 0.3), emission=(3, 0, 1)),
    )
    images = (
        picture(size=(128, 128)),
        picture("Veil", (256, 256), True, 1),
        picture("Rough", (128, 128), seed=2, srgb=False),
    )
    return Avatar("A", skeleton, (plain, tiled, veil, replace(flat, uv_maps={})), materials, images)


def test_an_atlas_looks_the_same_in_every_role(dressed):
    merged = merge_materials(dressed, 1, Report())
    assert len(merged.materials) == 1 and merged.materials[0].alpha_mode == "blend"
    for role in ("colour", "alpha", "roughness", "metallic", "emission"):
        assert np.percentile(np.abs(shading(merged, role) - shading(dressed, role)), 98) < 0.03, role


def test_see_through_materials_stay_apart_if_they_can_and_atlases_keep_to_their_size(dressed):
    merged = merge_materials(dressed, 2, report := Report(), side=256)
    assert {material.name: material.alpha_mode for material in merged.materials} == {
        "Atlas 1": "opaque",
        "Veil": "blend",
    }
    assert max(max(image.size) for image in merged.images) <= 256 and not report.warnings


def test_joining_keeps_each_materials_uv_map(dressed):
    joined, _ = join_meshes(dressed, Report())
    texture, mesh = joined.materials[1].maps["colour"], joined.meshes[0]
    placed = uvs_for(mesh, texture)[(mesh.face_materials == 1)[mesh.polygons.faces]]
    assert len(joined.meshes) == 1 and np.array_equal(placed, uvs_for(dressed.meshes[1], texture))


def test_joining_keeps_keys_apart_that_play_differently():
    source = everything().with_clips(everything().clips[1])
    twin = replace(source.meshes[0], name="Twin", positions=source.meshes[0].positions + 0.5)
    clip = replace(source.clips[0], shapes=(*source.clips[0].shapes, ShapeTrack("Twin", "Swell", np.linspace(1, 0, 9))))
    source, report = replace(source, meshes=(*source.meshes, twin), clips=(clip,)), Report()
    joined, _ = join_meshes(source, report)
    assert '"Swell.Twin"' in report.warnings[0]
    assert np.allclose(*(list(states(avatar))[-9:] for avatar in (source, joined)))


def test_shrinking_is_in_linear_light_and_renormalises_normals():
    board = (np.indices((8, 8)).sum(axis=0) % 2)[..., None]
    images = (
        image_of(np.where(board, 255, [0, 0, 0, 255])),
        image_of(np.where(board, [218, 128, 218, 255], [37, 128, 218, 255]), False),
    )
    source = replace(worm(), images=images, materials=(Material("M", maps={"colour": Map(0), "normal": Map(1)}),))
    colour, normal = (pictures.decode(image)[1, 1] for image in textures.shrink(source, 4).images)
    assert colour == pytest.approx([188, 188, 188, 255], abs=1) and normal == pytest.approx([128, 128, 255, 255], abs=1)


@pytest.mark.parametrize("mode", ["blend", "mask"])
def test_an_fbx_keeps_tinted_packed_and_see_through_maps(scene, dressed, tmp_path, mode):
    skin, _, veil, lamp = dressed.materials
    veil = replace(veil, alpha_mode=mode, colour=(1, 0.5, 1), maps={"colour": Map(1), "alpha": Map(1, "a")})
    source = replace(dressed, materials=(skin, Material("Flat", unlit=True, maps={"colour": Map(0)}), veil, lamp))
    steps.run(
        deliver(
            source, Destination(tmp_path / "a.fbx", Kind.AVATAR), Settings(), report := Report(), discard_scene=True
        )
    )
    assert len(report.warnings) == 1 and 'unlit; set that for "Flat"' in report.warnings[0]
    back = steps.run(open_source(tmp_path / "a.fbx", Settings(), Report()))
    back = replace(back, meshes=tuple(sorted(back.meshes, key=lambda mesh: mesh.name)))
    for role in ("colour", "alpha", "roughness"):
        wanted = shading(source, role) if (role, mode) != ("alpha", "mask") else shading(source, role) >= 0.5
        gaps = np.abs(shading(back, role) - wanted).reshape(4, -1)[[0, 2] if role == "roughness" else slice(3)]
        assert gaps.mean() < 0.02, role


def test_in_a_glb_only_the_materials_that_ask_are_tinted(scene, tmp_path):
    plain, tinted = (tube(chain(), f"Mesh{index}", material=index) for index in range(2))
    meshes = tuple(replace(m, colours={"Red": np.tile([1.0, 0, 0, 1], (len(m.corners), 1))}) for m in (plain, tinted))
    source = Avatar("A", chain(), meshes, (Material("Plain"), Material("Tinted", vertex_colour="Red")))
    steps.run(
        deliver(source, Destination(tmp_path / "a.glb", Kind.AVATAR), Settings(join=True), Report(), discard_scene=True)
    )
    back = steps.run(open_source(tmp_path / "a.glb", Settings(), Report()))
    (mesh,), names = back.meshes, np.array([material.name for material in back.materials])
    greens = next(iter(mesh.colours.values()))[:, 1]
    assert np.array_equal(greens > 0.5, names[mesh.face_materials[mesh.polygons.faces]] == "Plain")


def test_pixel_art_stays_crisp_in_a_filtered_atlas():
    art = image_of(np.dstack([255 * (np.indices((4, 4)).sum(axis=0) % 2)] * 3 + [np.full((4, 4), 255)]))
    materials = (Material("Art", maps={"colour": Map(1, nearest=True)}), Material("Soft", maps={"colour": Map(0)}))
    meshes = tuple(tube(chain(), f"Mesh{index}", material=index) for index in range(2))
    merged = merge_materials(Avatar("A", chain(), meshes, materials, (picture(), art)), 1, Report())
    shades = shading(replace(merged, meshes=merged.meshes[:1]), "colour")
    assert np.mean((shades > 0.1) & (shades < 0.9)) < 0.2 < shades.mean() < 0.8


def test_colour_survives_under_an_alpha_that_is_used_as_a_number():
    pixels = pictures.decode(picture(size=(128, 128)))
    pixels[:, :64, 3] = 0
    materials = (Material("Packed", metallic=1, maps={"colour": Map(0), "metallic": Map(0, "a")}),)
    source = replace(worm(), materials=materials, images=(image_of(pixels),))
    result = compress(source, "webp", Report(), steps.unwatched)
    assert result.images[0].mime == "image/webp"
    for role in ("colour", "metallic"):
        assert np.abs(shading(result, role) - shading(source, role)).mean() < 0.02


def test_maps_for_gltf_are_in_the_colour_space_of_their_role():
    maps = {"colour": Map(1), "roughness": Map(0, "g"), "emission": Map(0, "r")}
    source = replace(worm(), materials=(Material("Odd", emission=(1, 1, 1), maps=maps),))
    source = replace(source, images=(picture(), picture("Numbers", srgb=False)))
    result = with_gltf_maps(source)
    assert [result.images[result.materials[0].maps[role].image].srgb for role in maps] == [True, False, True]
    for role in maps:
        assert np.abs(shading(result, role) - shading(source, role)).mean() < 0.01
