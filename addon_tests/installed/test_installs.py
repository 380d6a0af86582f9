"""The product as people get it. Run `python build.py extension` first."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from blender_scripts import real_blender

pytestmark = pytest.mark.installed
ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "addon_tests" / "frozen" / "version1.mp4"


@pytest.fixture
def blender():
    assert real_blender.SYSTEM.is_dir(), "make a root with Blender in it, as .ci/run does"
    with real_blender.with_extension() as installed:
        shutil.copy(SAMPLE, installed.folder / "a.mp4")
        yield installed


def test_the_extension_brings_lxml_and_a_command(blender):
    found = blender.run("blender", "--background", "--python-expr", "import lxml.etree; print('at', lxml.__file__)")
    assert f"at {blender.inside}/user/extensions" in found.stdout
    assert blender.run("blender", "-c", "avaport", "convert", "a.mp4", "-o", "a.glb").returncode == 0
    result = blender.run("blender", "-c", "avaport", "convert", "a.glb", "-o", "out/b.mp4", "--json")
    assert sorted(json.loads(result.stdout)["clips"]) == ["Long", "Loop", "Stepped"]
    assert blender.run("blender", "-c", "avaport", "batch", "out", "-o", "again").returncode == 0
    assert blender.run("blender", "-c", "avaport", "view", "a.mp4", "--save", "site").returncode == 0
    assert blender.run("blender", "-c", "avaport", "info", "none.mp4").returncode == 1


def test_the_script_runs_from_a_clone(blender):
    script = ["blender", "--background", "--factory-startup", "--python", "clone/blender_scripts/avaport.py", "--"]
    shutil.rmtree(blender.folder / "user")
    for name in ("avatar_addon", "blender_scripts"):
        shutil.copytree(ROOT / name, blender.folder / "clone" / name, ignore=shutil.ignore_patterns("node_modules"))
    assert "build.py" in blender.run(*script, "info", "a.mp4").stderr
    shutil.copytree(ROOT / "build" / "wheels", blender.folder / "clone" / "build" / "wheels")
    assert blender.run(*script, "convert", "a.mp4", "-o", "in/a.blend").returncode == 0
    assert blender.run(*script, "batch", "in", "-o", "out", "--verify").returncode == 0
    assert blender.run(*script, "convert", "a.mp4").returncode == 2


def test_clicking_through_a_real_window(blender):
    result = blender.click_through()
    assert "error" not in result and "Traceback" not in result["printed"], (result.get("error"), result["printed"])
    assert {"exported", "verified", "cancelled", "imported", "adapted", "teleported", "described"} <= set(
        result["done"]
    )


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_pip_gives_the_command_outside_the_checkout(tmp_path, origin):
    def run(*command):
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run(command, cwd=tmp_path, env=clean, check=True, stdout=subprocess.PIPE).stdout

    uv, source = ROOT / "build" / "tools" / "bin" / "uv", f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run(uv, "build", "--quiet", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, ROOT)
        source = next(tmp_path.glob("*.whl")).as_uri()
    run(uv, "venv", "--quiet", "--python", sys.executable, "own")
    run(uv, "pip", "install", "--quiet", "--python", "own/bin/python", f"avaport[blender] @ {source}")
    assert json.loads(run("own/bin/avaport", "demo", "--json"))["error_mm"] <= 1
    run("own/bin/avaport", "convert", "demo/sample.blend", "-o", "light.glb", "--profile", "web", "--triangles", "3000")
    run("own/bin/avaport", "view", "demo/sample.mp4", "--save", "site")
    assert list(tmp_path.glob("site/vendor/**/three*.js")) and not list(tmp_path.glob("own/**/node_modules"))
