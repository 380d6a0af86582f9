"""Other people's programs, which check our files where they are installed."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

PLAYER = Path(__file__).parents[2] / "avatar_addon" / "player"
needs_node = pytest.mark.skipif(
    not (shutil.which("node") and (PLAYER / "node_modules" / "mp4box").exists()), reason="needs Node and npm install"
)
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs FFmpeg")


_VALIDATE = """require("gltf-validator").validateBytes(new Uint8Array(require("fs").readFileSync(process.argv[1])))
    .then((report) => console.log(JSON.stringify(report.issues.messages)))"""


def gltf_errors(path):
    """By Khronos's validator."""
    return [
        m for m in json.loads(subprocess.check_output(["node", "-e", _VALIDATE, path], cwd=PLAYER)) if not m["severity"]
    ]


def differences(a, b, within=1e-3, place=""):
    """Between two trees of JSON."""
    if isinstance(a, dict) and isinstance(b, dict):
        return [each for key in a | b for each in differences(a.get(key), b.get(key), within, f"{place}.{key}")]
    if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        return [
            each for n, pair in enumerate(zip(a, b, strict=True)) for each in differences(*pair, within, f"{place}.{n}")
        ]
    are_numbers = isinstance(a, int | float) and isinstance(b, int | float)
    return [] if (abs(a - b) <= within if are_numbers else a == b) else [(place, a, b)]
