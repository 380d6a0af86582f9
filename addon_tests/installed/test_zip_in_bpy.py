"""The zip for this system in Blender's module, with nothing beside it. Run `python build.py extension` first."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from avatar_addon import api

pytestmark = [pytest.mark.installed, pytest.mark.windows]
ROOT = Path(__file__).parents[2]
PLATFORMS = {"win-amd64": "windows_x64", "linux-x86_64": "linux_x64"}
# The environment's own copies of the libraries are hidden, or they would stand in for those of the zip.
SCRIPT = """
import json, os, sys
import numpy, bpy
packages, archive = sys.argv[1:]
sys.path[:] = [entry for entry in sys.path if os.path.normcase(entry) != os.path.normcase(packages)]
bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
bpy.ops.wm.read_homefile(use_empty=True)
bpy.ops.avaport.add_sample()
done = [list(bpy.ops.export_scene.avaport(filepath=os.path.abspath(name))) for name in ("a b.mp4", "a b.vrm")]
origins = [sys.modules[name].__file__ for name in ("lxml", "PIL", "wasmtime", "cattrs")]
with open("result.json", "w") as file:
    json.dump({"done": done, "origins": origins}, file)
os._exit(0)
"""


def test_the_zip_is_enabled_and_exports_through_its_operator(tmp_path, sample):
    import bpy

    archive = max(ROOT.glob(f"dist/avaport-*-{PLATFORMS[sysconfig.get_platform()]}.zip"))
    (tmp_path / "user").mkdir()
    environment = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path / "user"), "PYTHONPATH": ""}
    command = [sys.executable, "-c", SCRIPT, sysconfig.get_path("purelib"), archive]
    ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=False)
    assert ran.returncode == 0, (bpy.app.version, ran.stdout[-2000:], ran.stderr[-2000:])
    result = json.loads((tmp_path / "result.json").read_bytes())
    assert result["done"] == [["FINISHED"]] * 2
    assert all(Path(origin).resolve().is_relative_to((tmp_path / "user").resolve()) for origin in result["origins"])
    assert api.info(tmp_path / "a b.mp4").contents["triangles"] == sample.triangle_count
