import json
import subprocess
import sys
import tomllib
from pathlib import Path

import bpy
import numpy as np
import pytest

import avatar_addon
from addon_tests.support import scenes
from addon_tests.support.avatars import packed, worm
from avatar_addon import api
from avatar_addon.core.options import Settings

ROOT = Path(__file__).parents[2]


def test_the_main_job_from_end_to_end(avaport, source, tmp_path):
    blend, small = tmp_path / "worm.blend", tmp_path / "out" / "small.mp4"
    errors = json.loads(avaport("convert", source, "-o", blend, "--json").stdout)["errors_mm"]
    assert sum(errors.values()) <= 0.102, "as fine as it was"
    options = "--triangles", "50%", "--frames", "50%", "--bones", "2", "--influences", "1", "--lods", "2", "--json"
    result = avaport("convert", blend, "-o", small, *options)
    report = json.loads(result.stdout)
    assert (result.stderr, report["contents"]["frames"], report["clips"]) == ("", 12, {"Sway": 1})
    assert sorted(path.name for path in small.parent.glob("[!.]*")) == [
        *("small.mp4", "small.mpegv.xml", "small_lod1.mp4", "small_lod1.mpegv.xml")
    ]
    assert api.info(small.with_stem("small_lod1")).contents["triangles"] <= report["contents"]["triangles"] / 2 + 1
    assert avaport("verify", blend, small).returncode == 0


def test_verify_fails_on_a_tighter_tolerance(avaport, source, tmp_path):
    api.convert(source, tmp_path / "rough.mp4", tolerance=5)
    result = avaport("verify", source, tmp_path / "rough.mp4", "--tolerance", "0.5")
    assert result.returncode == 1 and "over the tolerance of 0.5 mm" in result.stderr


@pytest.mark.slow
def test_a_largest_size_is_met_or_refused(source, tmp_path):
    most = api.convert(source, tmp_path / "a.mp4").files[str(tmp_path / "a.mp4")] - 300
    api.convert(source, tmp_path / "a.mp4", max_size=f"{most / 1000}kB")
    assert 0.75 * most < (tmp_path / "a.mp4").stat().st_size <= most
    with pytest.raises(api.AvaportError, match="cannot be made smaller than"):
        api.convert(_tiny(tmp_path), tmp_path / "b.mp4", max_size=100)


def _tiny(folder):
    """Every rung of the size search is quick on it."""
    (folder / "tiny.mp4").write_bytes(packed(worm(sides=3, rings=2, frames=3)))
    return folder / "tiny.mp4"


def test_check_prints_the_table(avaport, source, tmp_path):
    (tmp_path / "own.toml").write_text("[limits]\ntriangles = 100\nbones = 9\n")
    result = avaport("check", source, "--profile", tmp_path / "own.toml")
    assert result.returncode == 1 and [("OVER" in line) for line in result.stdout.splitlines() if "limit" in line] == [
        True,
        False,
    ]
    assert avaport("check", source, "--profile", "web").returncode == 0


def test_info_needs_no_blender(source):
    script = "import sys; sys.modules['bpy'] = None; from avatar_addon.cli import run; run()"
    output = subprocess.check_output([sys.executable, "-c", script, "info", source, "--json"], cwd=ROOT)
    assert sum(json.loads(output)["parts"].values()) == source.stat().st_size


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("none.glb", None, "does not exist"),
        ("empty.fbx", b"", "is empty"),
        ("notes.txt", b"x", "no type that Avaport reads"),
        *((f"junk{suffix}", b"junk" * 50, "junk") for suffix in (".glb", ".blend", ".fbx", ".bvh", ".mp4", ".dae")),
    ],
)
def test_bad_input_gets_one_sentence_and_leaves_no_file(avaport, tmp_path, name, data, cause):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    result = avaport("convert", tmp_path / name, "-o", tmp_path / "new" / "a.mp4")
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1 and cause in result.stderr
    assert "unexpectedly" not in result.stderr and not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "options", [["--triangles", "many"], ["--tolerance", "nan"], ["--profile", "toaster"], ["--nope"]]
)
def test_a_wrong_call_exits_with_2(avaport, source, tmp_path, options):
    result = avaport("convert", source, "-o", tmp_path / "a.mp4", "--json", *options)
    assert result.returncode == 2 and not json.loads(result.stdout)["ok"]


def test_a_choice_may_have_any_case(avaport, source, tmp_path):
    assert avaport("convert", source, "-o", tmp_path / "a.glb", "--textures", "None").returncode == 0


def test_a_value_with_a_minus_sign_is_told_its_remedy(avaport, source, tmp_path):
    assert 'with "="' in avaport("rig", source, "-o", tmp_path / "a.glb", "--up", "-Z").stderr


def test_an_input_or_a_blend_is_replaced_only_by_force(avaport, source, tmp_path, worm_bytes):
    (tmp_path / "a.blend").write_text("work")
    for target in (source, tmp_path / "a.blend"):
        assert "--force" in avaport("convert", source, "-o", target).stderr
    assert source.read_bytes() == worm_bytes and (tmp_path / "a.blend").read_text() == "work"
    assert avaport("convert", source, "-o", source, "--force", "--textures", "none").returncode == 0


def test_the_sidecar_of_an_input_is_an_input(source, tmp_path):
    api.convert(source, tmp_path / "a.mp4")
    with pytest.raises(api.AvaportError, match="is an input"):
        api.convert(tmp_path / "a.mp4", tmp_path / "a.MP4")


def test_scripts_may_pass_paths_and_numpy_numbers(tmp_path):
    options = {"profile": tmp_path, "bones": np.int64(9), "tolerance": np.float32(2), "pin": {"Tail": 1}.keys()}
    assert Settings.from_options(options) == Settings(profile=str(tmp_path), bones=9, tolerance=2, pin=("Tail",))


def test_info_on_another_format_says_to_convert_it(tmp_path):
    (tmp_path / "a.blend").write_text("BLENDER")
    with pytest.raises(api.AvaportError, match="convert it to one first"):
        api.info(tmp_path / "a.blend")


def test_a_disk_that_fills_leaves_earlier_output(avaport_process, source, tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "a.mp4").write_text("old")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)), "restore_signals": False}
    result = avaport_process("convert", source, "-o", tmp_path / "a.mp4", "--textures", "none", **limit)
    assert "Nothing can be written" in result.stderr and (tmp_path / "a.mp4").read_text() == "old"


def test_a_blend_runs_no_scripts_unless_asked(avaport_process, scene, tmp_path):
    _, body = scenes.figure()
    scenes.shape_key(body, "Lean").driver_add("value").driver.expression = "[0.5][0]"
    text = bpy.data.texts.new("start.py")
    text.write(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    text.use_module = True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    result = avaport_process("convert", tmp_path / "a.blend", "-o", tmp_path / "a.mp4")
    assert "--run-scripts" in result.stderr and not (tmp_path / "ran").exists()
    assert not avaport_process("convert", tmp_path / "a.blend", "-o", tmp_path / "a.mp4", "--run-scripts").stderr
    assert (tmp_path / "ran").exists()


def test_the_manifest_has_the_packages_version():
    manifest = tomllib.loads((ROOT / "avatar_addon" / "blender_manifest.toml").read_text())
    assert manifest["version"] == avatar_addon.__version__
