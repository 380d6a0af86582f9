from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import picture, worm
from avatar_addon.adapt.materials.compressing import compress
from avatar_addon.adapt.materials.constants import without_constant_maps
from avatar_addon.core import steps
from avatar_addon.core.report import Report
from avatar_addon.model import pictures
from avatar_addon.model.material import Image, Map, Material, to_linear
from avatar_addon.model.texture_use import uses_of
from avatar_addon.rendering import rasteriser

RANDOM = np.random.default_rng(0)


def wearing(pixels, srgb=True, **material):
    image = Image("Own", pictures.encode_png(np.array(pixels, np.uint8)), "image/png", np.shape(pixels)[1::-1], srgb)
    return replace(worm(), images=(image,), materials=(Material("M", **{"maps": {"colour": Map(0)}} | material),))


def compressed(avatar, mode="auto"):
    return compress(avatar, mode, Report(), steps.unwatched).images[0]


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
