import json
import shutil
import subprocess

import numpy as np
import pytest

from addon_tests.support import avatars


@pytest.fixture(scope="session")
def watch():
    """Gives a video's streams by type, and its (F, H, W, 3) frames with the top row first, as FFmpeg reads them."""
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        pytest.skip("FFmpeg is not installed")

    def output(*command):
        return subprocess.run([*command, "-v", "error"], capture_output=True, check=True).stdout

    def watched(path):
        streams = {
            s["codec_type"]: s for s in json.loads(output("ffprobe", path, "-show_streams", "-of", "json"))["streams"]
        }
        pixels = output("ffmpeg", "-i", path, "-map", "0:v", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
        return streams, np.frombuffer(pixels, np.uint8).reshape(
            -1, streams["video"]["height"], streams["video"]["width"], 3
        ).astype(int)

    return watched


@pytest.fixture(scope="session")
def worm_bytes():
    return avatars.packed(avatars.worm())


@pytest.fixture
def write_message(tmp_path, worm_bytes):
    """Beside "worm.mp4"."""
    (tmp_path / "worm.mp4").write_bytes(worm_bytes)

    def write(text):
        (tmp_path / "hello.toml").write_text(text, encoding="utf-8")
        return tmp_path / "hello.toml"

    return write
