"""Other people's programs, which check our files where they are installed."""

import shutil
from pathlib import Path

import pytest

PLAYER = Path(__file__).parents[2] / "avatar_addon" / "player"
needs_node = pytest.mark.skipif(
    not (shutil.which("node") and (PLAYER / "node_modules" / "mp4box").exists()), reason="needs Node and npm install"
)
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs FFmpeg")
