from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import chain, picture, tube, worm
from avatar_addon.adapt.materials.atlases import merge_materials
from avatar_addon.adapt.materials.compressing import compress
from avatar_addon.adapt.materials.constants import without_constant_maps
from avatar_addon.adapt.materials.quality import likeness_db, use_of
from avatar_addon.adapt.materials.unseen import filled_if_cheaper
from avatar_addon.core import steps
from avatar_addon.core.report import Report
from avatar_addon.model import pictures
from avatar_addon.model.components.thumbnail import Thumbnail
from avatar_addon.model.material import Image, Map, Material, Toon, to_linear
from avatar_addon.model.texture_use import uses_of, uvs_for
from avatar_addon.rendering import rasteriser

RANDOM = np.random.default_rng(0)
PLAIN = frozenset({"image/png", "image/jpeg"})
CUT_OUT = {"alpha_mode": "blend", "maps": {"colour": Map(0), "alpha": Map(0, "a")}}


def wearing(pixels, srgb=True, **material):
    image = Image("Own", pictures.encode_png(np.array(pixels, np.uint8)), "image/png", np.shape(pixels)[1::-1], srgb)
    return replace(worm(), images=(image,), materials=(Material("M", **{"maps": {"colour": Map(0)}} | material),))


def compressed(avatar, mode="auto", **options):
    return compress(avatar, mode, Report(), steps.unwatched, **options).images[0]


def grainy(grain, side=256):
    pixels = pictures.decode(picture(size=(side, side))) // 2 + RANDOM.integers(0, grain, (side, side, 1))
    pixels[..., 3] = 255
    return pixels


@pytest.mark.parametrize("mode", ["auto", "webp", "jpeg"])
@pytest.mark.parametrize("pixels", [grainy(3), grainy(20), [[[1, 2, 3, 255]]]], ids=["smooth", "grainy", "one texel"])
def test_textures_reach_their_quality_and_never_grow_unasked(mode, pixels):
    source = wearing(pixels)
    image, result = source.images[0], compressed(source, mode)
    shown = pictures.resized(pictures.decode(result), *image.size)
    used = rasteriser.coverage(next(uses_of(source, 0))[2], *image.size)
    gaps = (shown.astype(float) - pixels)[used][:, :3] @ [0.299, 0.587, 0.114]
    assert np.mean(gaps**2) < 255**2 / 10**3.85
    assert len(result.data) <= len(image.data) if mode == "auto" else result.mime == f"image/{mode}"
    assert len(result.data) < len(image.data) / 3 or image.size == (1, 1)


def test_only_an_image_without_detail_is_halved():
    assert compressed(wearing(grainy(1))).size < (256, 256) == compressed(wearing(grainy(20))).size


def test_what_the_surface_does_not_use_costs_next_to_nothing():
    plain, noisy = grainy(20), RANDOM.integers(0, 255, (256, 256, 4)) | (0, 0, 0, 255)
    noisy[:80, :80] = plain[:80, :80]
    corner = {"maps": {"colour": Map(0, scale=(0.25, 0.25), offset=(0.02, 0.02))}}
    sizes = [len(compressed(wearing(pixels, **corner)).data) for pixels in (plain, noisy)]
    assert sizes[1] < 1.2 * sizes[0] < len(compressed(wearing(plain)).data) / 3


def test_an_image_that_is_blank_between_its_islands_is_not_filled():
    rows, columns = np.mgrid[:256, :256]
    is_island = (rows % 64 < 16) & (columns % 64 < 16)
    blank = np.full((256, 256, 4), 255, np.uint8)
    blank[is_island, :3] = RANDOM.integers(0, 255, (4, 4, 3))[rows // 64, columns // 64][is_island]
    noisy = np.where(is_island[..., None], blank, grainy(120)).astype(np.uint8)
    use = use_of(wearing(blank), 0)
    assert np.array_equal(filled_if_cheaper(blank, is_island, use), blank)
    assert not np.array_equal(filled_if_cheaper(noisy, is_island, use), noisy)


def test_gradients_get_the_few_bytes_that_avoid_bands():
    rows, columns = np.mgrid[:512, :512]
    stripes = columns // 64
    pixels = np.dstack([rows // 3 + stripes * 9, 200 - rows // 4, stripes % 2 * 120 + rows // 5, rows * 0 + 255])
    report = Report()
    result = compress(wearing(pixels), "auto", report, steps.unwatched, mimes=frozenset({"image/avif"})).images[0]
    assert report.texture_psnr_db["Own"] > 42.5 and len(result.data) < 2500


def test_channels_that_nothing_reads_cost_nothing():
    plain, noisy = grainy(20), RANDOM.integers(0, 255, (256, 256, 4))
    noisy[..., 1] = plain[..., 1]
    one, other = (compressed(wearing(each, False, maps={"roughness": Map(0, "g")})) for each in (plain, noisy))
    assert one.data == other.data


def test_a_map_of_one_colour_becomes_a_factor():
    source = wearing(np.full((16, 16, 4), (200, 100, 0, 255)), colour=(0.5, 1, 1))
    result = without_constant_maps(source, report := Report())
    assert not result.images and "Own" in report.findings["Images"]
    assert result.materials[0].colour == pytest.approx(to_linear(np.array([200, 100, 0]) / 255) * (0.5, 1, 1), abs=1e-4)
    assert without_constant_maps(detailed := wearing(grainy(1, 16)), Report()) is detailed


def recoded(avatar, mime):
    image = avatar.images[0]
    return replace(avatar, images=(replace(image, data=pictures.encode(pictures.decode(image), mime, 95), mime=mime),))


def seen(avatar, image):
    used = rasteriser.coverage(next(uses_of(avatar, 0))[2], *avatar.images[0].size)
    return pictures.resized(pictures.decode(image), *avatar.images[0].size)[used].astype(float)


@pytest.mark.parametrize("mimes", [PLAIN, PLAIN | {"image/webp"}, frozenset({"image/png"})], ids=len)
@pytest.mark.parametrize("mime", ["image/png", "image/jpeg", "image/webp", "image/avif"])
def test_images_come_out_in_a_coding_that_the_reader_opens(mimes, mime):
    source = recoded(wearing(grainy(20, 64)), mime)
    result = compressed(source, "webp" if "image/webp" not in mimes else "auto", mimes=mimes)
    assert pictures.describe(result.data)[0] == result.mime and result.mime in mimes
    assert mime not in mimes or len(result.data) <= len(source.images[0].data)
    assert likeness_db(source, replace(source, images=(result,))) >= 40


def test_without_webp_alpha_gets_a_palette_where_that_is_enough():
    pixels = grainy(40)[..., [0, 0, 0, 3]]
    pixels[:, ::7, 3] = 0
    source = wearing(pixels, **CUT_OUT)
    result = compressed(source, mimes=PLAIN)
    assert b"PLTE" in result.data and len(result.data) < len(source.images[0].data) * 0.7
    assert np.array_equal(seen(source, result)[:, 3], seen(source, source.images[0])[:, 3])

    noise = wearing(RANDOM.integers(1, 255, (64, 64, 4)), **CUT_OUT)
    result = compressed(recoded(noise, "image/webp"), mimes=PLAIN)
    assert result.mime == "image/png" and b"PLTE" not in result.data


def test_the_channels_that_gltf_reads_together_survive():
    pixels = grainy(20)
    pixels[..., 2] = 255
    source = wearing(pixels, False, metallic=1.0, maps={"roughness": Map(0, "g")})
    assert seen(source, compressed(source, mimes=PLAIN))[:, 2].mean() > 250


@pytest.mark.parametrize(("alpha", "mime"), [(255, "image/jpeg"), (100, "image/png")])
def test_the_thumbnail_is_packed_for_the_reader(alpha, mime):
    pixels = grainy(20)
    pixels[:9, :, 3] = alpha
    thumbnail = wearing(pixels).images[0]
    source = wearing(grainy(3, 16)).with_components(Thumbnail(thumbnail))
    result = compress(source, "auto", Report(), steps.unwatched, mimes=PLAIN).component(Thumbnail).image
    assert result.mime == mime and len(result.data) < len(thumbnail.data) * 0.7


def test_an_unchanged_image_is_not_coded_again_unless_its_use_has_changed(monkeypatch):
    pixels = grainy(20, 320)
    first = compressed(wearing(pixels))
    again = wearing(pixels)
    again = replace(again, images=(replace(again.images[0], name="Renamed"),))
    moved = wearing(pixels, maps={"colour": Map(0, scale=(0.25, 0.25))})
    assert compressed(moved).data != first.data
    monkeypatch.delattr(pictures, "encode")
    assert (compressed(again).name, compressed(again).data) == ("Renamed", first.data)


def test_several_images_reach_the_goal_together():
    images = tuple(wearing(grainy(grain, 320)).images[0] for grain in (8, 14, 24))
    materials = tuple(Material(f"M{index}", maps={"colour": Map(index)}) for index in range(3))
    meshes = tuple(tube(chain(), f"Mesh{index}", material=index) for index in range(3))
    source = replace(worm(), skeleton=chain(), meshes=meshes, materials=materials, images=images, clips=())
    assert 40 <= likeness_db(source, compress(source, "auto", Report(), steps.unwatched)) < 41.5


@pytest.mark.parametrize("channel", ["g", "rgb"])
def test_an_atlas_keeps_outline_widths_and_shading_shifts(channel):
    grey = wearing(np.full((8, 8, 4), (128, 128, 128, 255)), False)
    maps = {"outline_width": Map(0, channel), "shading_shift": Map(0, channel)}
    toons = [Toon(outline="world", outline_width=0.002 * size, shading_shift_scale=0.3 * size) for size in (1, 2)]
    materials = tuple(Material(f"M{index}", toon=toon, maps=maps) for index, toon in enumerate(toons))
    meshes = tuple(tube(chain(), f"Mesh{index}", material=index) for index in range(2))
    merged = merge_materials(replace(grey, skeleton=chain(), meshes=meshes, materials=materials, clips=()), 1, Report())
    (atlas,) = merged.materials
    texture = atlas.maps["outline_width"]
    image = merged.images[texture.image]
    for mesh, toon in zip(merged.meshes, toons, strict=True):
        column, row = (uvs_for(mesh, texture).mean(axis=0) * image.size).astype(int)
        shift, width = pictures.decode(image)[row, column, :2] / 255
        assert width * atlas.toon.outline_width == pytest.approx(toon.outline_width / 2, rel=0.02)
        shift = atlas.toon.shading_shift + shift * atlas.toon.shading_shift_scale
        assert shift == pytest.approx(toon.shading_shift + toon.shading_shift_scale / 2, abs=0.01)
