"""A glTF for each reader requires only what that opens, keeps the tolerance there, and is read back by us."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from addon_tests.support import stock
from addon_tests.support.alive import alive
from addon_tests.support.avatars import everything, packed, worm
from addon_tests.support.glb import edited, parts_of
from addon_tests.support.outside import PLAYER, gltf_errors, needs_node
from avatar_addon.core.report import Report
from avatar_addon.formats.gltf import quantising
from avatar_addon.formats.gltf.joint_columns import in_steady_columns
from avatar_addon.formats.vrm import reading
from avatar_addon.model.components.springs import Springs
from avatar_addon.model.separation import separation_mm

QUANTISED, MESHOPT, DRACO = "KHR_mesh_quantization", "EXT_meshopt_compression", "KHR_draco_mesh_compression"
WEBP = "EXT_texture_webp"
OPENS = {
    "any": set(),
    "web": {QUANTISED, MESHOPT, DRACO, WEBP},
    "godot": {WEBP},
    "unity": {QUANTISED, MESHOPT, DRACO},
    "blender": {QUANTISED, DRACO, WEBP},
}
WORM = worm(bones=5, frames=40, sides=16, rings=20)


@pytest.fixture
def written(avaport, tmp_path):
    def write(avatar, name, *options):
        (tmp_path / "built.mp4").write_bytes(packed(avatar, 0.1))
        result = avaport("convert", tmp_path / "built.mp4", "-o", tmp_path / name, "--json", *options)
        assert result.returncode == 0, result.stderr
        return tmp_path / name, json.loads(result.stdout)

    return write


def required(path):
    return set(parts_of(path.read_bytes())[0].get("extensionsRequired", ()))


def read(path):
    from avatar_addon.formats.gltf import draco

    return reading.decode(path.read_bytes(), path, Report(), draco.decode)


@needs_node
@pytest.mark.parametrize("reader", OPENS)
def test_three_js_plays_each_reader_s_file_within_what_is_stated(written, reader):
    source, _ = written(WORM, "source.glb", "--tolerance", 0.01)
    path, report = written(WORM, "a.glb", "--reader", reader, "--tolerance", 1)
    assert required(path) <= OPENS[reader] and not gltf_errors(path)
    script = PLAYER.parents[1] / "addon_tests" / "player" / "gltfGap.mjs"
    gap = float(subprocess.run(["node", script, source, path], capture_output=True, check=True).stdout)
    assert 0.1 < gap / WORM.mm <= report["error_mm"] + 0.02 <= 1.02


def test_stock_blender_plays_its_file_within_the_tolerance(written):
    paths = [
        written(WORM, "source.blend", "--tolerance", 0.01)[0],
        written(WORM, "a.glb", "--reader", "blender", "--tolerance", 1)[0],
    ]
    assert DRACO in required(paths[1])
    states = [stock.states_of(path, np.arange(0, 40, 3) / WORM.fps) for path in paths]
    assert stock.gap(*states, 30 * WORM.mm, is_simplified=False) / WORM.mm <= 1


@needs_node
@pytest.mark.parametrize("reader", ["web", "unity", "blender"])
def test_odd_meshes_layers_and_clips_come_back(written, reader):
    source = everything()
    source = source.with_clips(*source.clips[1:])
    path, report = written(source, "a.glb", "--reader", reader, "--tolerance", 1)
    back = read(path)
    assert not gltf_errors(path) and back.triangle_count == source.triangle_count
    assert back.shape_key_names == source.shape_key_names
    allowed = report["error_mm"] + sum(change["error_mm"] for change in report["changes"])
    unmuted = tuple(replace(m, shape_keys=tuple(k for k in m.shape_keys if not k.muted)) for m in source.meshes)
    assert separation_mm(replace(source, meshes=unmuted), back) <= allowed + 0.1


@needs_node
@pytest.mark.parametrize(("reader", "opens"), [("any", set()), ("unity", {QUANTISED}), ("web", OPENS["web"])])
def test_a_vrm_keeps_its_springs_for_each_reader(written, reader, opens):
    path, _ = written(alive(), "a.vrm", "--reader", reader)
    assert required(path) <= opens and bool(required(path)) == bool(opens) and not gltf_errors(path)
    assert [chain.name for chain in read(path).component(Springs).chains] == ["Hair"]


def test_the_web_s_file_is_far_smaller_and_any_keeps_what_its_source_required(avaport, written, tmp_path):
    plain, web = (written(WORM, f"{name}.glb", "--reader", name, "--textures", "none")[0] for name in ("any", "web"))
    assert web.stat().st_size < 0.4 * plain.stat().st_size
    avaport("convert", web, "-o", tmp_path / "again.glb", "--name", "Other")
    assert DRACO in required(tmp_path / "again.glb") <= required(web)


@pytest.mark.parametrize(
    ("options", "has_draco"), [(["--profile", "web"], True), (["--profile", "web", "--reader", "any"], False)]
)
def test_a_device_chooses_the_reader_unless_the_option_does(written, options, has_draco):
    assert (DRACO in required(written(WORM, "a.glb", *options)[0])) == has_draco


def test_a_reader_refuses_images_that_it_does_not_open(avaport, written, tmp_path):
    result = avaport(
        "convert", written(WORM, "a.mp4")[0], "-o", tmp_path / "a.glb", "--reader", "unity", "--textures", "webp"
    )
    assert result.returncode == 2 and "unity does not open webp" in result.stderr


@needs_node
@pytest.mark.parametrize("options", ["", "--reader any", "--max-size {size}"])
def test_a_file_never_grows_and_is_passed_on_without_what_is_private(avaport, written, tmp_path, options):
    def tell_too_much(root):
        root["asset"] |= {"extras": {"from": "Jo Smith"}, "generator": "Tool in /Volumes/Jo Smith"}
        root["images"][0]["name"] = r"\\nas\Jo Smith\skin.png"
        root["extensions"] = {"TOOL_history": {"user": "Jo Smith"}}
        root["extensionsUsed"].append("TOOL_history")

    long_worm = worm(bones=8, frames=200, sides=24, rings=40)
    tight, _ = written(long_worm, "tight.glb", "--reader", "web", "--tolerance", 20)
    tight.write_bytes(edited(tight.read_bytes(), tell_too_much) + b"/home/Jo Smith")
    again, size = tmp_path / "again.glb", tight.stat().st_size
    assert not avaport("convert", tight, "-o", again, *options.format(size=size).split()).returncode
    assert again.stat().st_size <= size and b"Jo Smith" not in again.read_bytes() and not gltf_errors(again)
    assert separation_mm(read(tight), read(again)) == 0


@pytest.mark.parametrize(("avatar", "name"), [(WORM, "a.glb"), (alive(), "a.vrm")])
def test_a_largest_size_is_kept(written, avatar, name):
    most = written(avatar, name, "--tolerance", 1)[0].stat().st_size * 9 // 10
    assert most / 2 < written(avatar, name, "--max-size", most)[0].stat().st_size <= most


@given(st.integers(0, 999), st.sampled_from([255, 771, 65535]))
def test_whole_weights_add_up_and_keep_their_joints_in_steady_columns(seed, total):
    random = np.random.default_rng(seed)
    weights = -np.sort(-random.dirichlet(np.full(4, 0.3), 30))
    whole = quantising.whole_weights(weights, total)
    assert (whole.sum(axis=1) == total).all() and np.abs(whole - weights * total).max() < 1
    joints = np.array([random.permutation(7)[:4] for _ in whole]) * (whole > 0)
    tables = np.zeros((2, 30, 7))
    for table, (columns, values) in zip(tables, [(joints, whole), in_steady_columns(joints, whole)], strict=True):
        np.add.at(table, (np.arange(30)[:, None], columns), values)
    assert np.array_equal(*tables)
