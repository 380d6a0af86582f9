import base64
import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from addon_tests.support.avatars import picture, worm
from addon_tests.support.glb import edited, parts_of
from addon_tests.support.outside import PLAYER, gltf_errors, needs_node
from avatar_addon import api
from avatar_addon.adapt.materials.basis import as_ktx2
from avatar_addon.core.errors import SettingsError
from avatar_addon.core.report import Report
from avatar_addon.core.steps import unwatched
from avatar_addon.formats.gltf import writing
from avatar_addon.formats.gltf.fitting import PLAIN
from avatar_addon.formats.vrm import reading
from avatar_addon.model import ktx2, pictures
from avatar_addon.model.material import Image, Map, Material

SRGB = [1, 2]
NUMBERS = [0, 1]
"""The colour primaries and the transfer function that KHR_texture_basisu asks for."""


def image_of(name, pixels):
    return Image(name, pictures.encode_png(pixels), "image/png", pixels.shape[1::-1])


def painted(*images, **maps):
    return replace(worm(), clips=(), images=images, materials=(Material("Paint", alpha_mode="blend", maps=maps),))


def psnr(pixels, image):
    return 10 * np.log10(255**2 / np.mean((pixels.astype(float) - pictures.decode(image)) ** 2))


def as_three_sees(data):
    root, binary = parts_of(data)
    views = [root["bufferViews"][image["bufferView"]] for image in root["images"]]
    files = [bytes(binary[view["byteOffset"] :][: view["byteLength"]]).hex() for view in views]
    command = ["node", Path(__file__).parents[1] / "support" / "transcode.mjs"]
    found = json.loads(subprocess.check_output(command, input=json.dumps(files).encode(), cwd=PLAYER))
    for each in found:
        each["pixels"] = np.frombuffer(bytes.fromhex(each["pixels"]), np.uint8).reshape(*each["size"][::-1], 4)[::-1]
    return {image["name"]: each for image, each in zip(root["images"], found, strict=True)}


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ktx2")
    rows, columns = np.mgrid[:64, :32]
    skin = image_of("Skin", np.dstack([100 + 2 * rows, 60 + 2 * rows, 2 * rows, 255 - 3 * columns]).astype(np.uint8))
    images = (skin, picture("Bumps", (64, 64), srgb=False), picture("Glow", (30, 21), seed=1))
    avatar = painted(*images, colour=Map(0), alpha=Map(0, "a"), normal=Map(1), emission=Map(2))
    avatar = replace(avatar, materials=(replace(avatar.materials[0], emission=(1, 1, 1)),))
    (folder / "a.glb").write_bytes(writing.encode(avatar, PLAIN))
    return avatar, folder / "b.glb", api.convert(folder / "a.glb", folder / "b.glb", textures="ktx2")


@needs_node
def test_three_js_shows_what_was_meant(converted):
    avatar, path, report = converted
    seen = as_three_sees(path.read_bytes())
    assert {name: (each["size"], each["levels"], each["uastc"], each["space"]) for name, each in seen.items()} == {
        "Skin": ([32, 64], 7, False, SRGB),
        "Bumps": ([64, 64], 7, True, NUMBERS),
        "Glow": ([32, 24], 6, True, SRGB),  # its hues change too quickly for ETC1S
    }
    for image in avatar.images[:2]:
        measured = psnr(seen[image.name]["pixels"], image)
        assert measured > 34 and abs(report.texture_psnr_db[image.name] - measured) < 4
    assert not gltf_errors(path) and "KHR_texture_basisu" in parts_of(path.read_bytes())[0]["extensionsRequired"]
    assert report.findings["GPU memory"] == {"As KTX2": "0.01 MB at most", "As plain images": "0.03 MB"}


@needs_node
def test_both_codecs_are_read_as_three_js_reads_them(converted):
    _, path, _ = converted
    seen = as_three_sees(path.read_bytes())
    back = reading.decode(path.read_bytes(), path, Report())
    assert {image.name: image.srgb for image in back.images} == {"Skin": True, "Bumps": False, "Glow": True}
    for image in back.images:
        assert np.array_equal(pictures.decode(image), seen[image.name]["pixels"])


@pytest.mark.parametrize("length", [8, 60, 300])
def test_a_damaged_texture_is_named(converted, length):
    _, path, _ = converted

    def cut(root):
        view = root["bufferViews"][root["images"][0].pop("bufferView")]
        data = parts_of(path.read_bytes())[1][view["byteOffset"] :][:length]
        root["images"][0]["uri"] = "data:;base64," + base64.b64encode(data).decode()
        root["textures"][1:] = [{} for _ in root["textures"][1:]]

    back = reading.decode(edited(path.read_bytes(), cut), path, report := Report())
    assert not back.images and '"Skin" was left out' in report.warnings[0]


def test_a_palette_keeps_its_hard_edges():
    palette = np.array([[[255, 0, 0, 255], [0, 0, 255, 255], [255, 0, 0, 255]]], np.uint8)
    (image,) = as_ktx2(painted(image_of("Palette", palette), colour=Map(0, nearest=True)), Report(), unwatched).images
    assert np.abs(ktx2.decode(image.data).astype(int) - palette.repeat(4, axis=0).repeat(4, axis=1)).max() < 8


def test_an_image_too_large_for_the_coder_is_shrunk(monkeypatch):
    monkeypatch.setattr(ktx2, "MOST_TEXELS", 600)
    (image,) = as_ktx2(painted(picture(srgb=False), normal=Map(0)), report := Report(), unwatched).images
    assert ktx2.size_of(image.data) == (24, 24) and "now has 24 by 24" in report.warnings[0]


@pytest.mark.parametrize("ending", [".mp4", ".fbx", ".x3d"])
def test_other_formats_refuse_it(converted, ending):
    _, path, _ = converted
    with pytest.raises(SettingsError, match="holds KTX2"):
        api.convert(path, path.with_suffix(ending), textures="ktx2")
