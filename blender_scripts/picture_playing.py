"""Make the pictures of docs/player.md and docs/videos.md from the sample avatar.

    python blender_scripts/picture_playing.py

It needs Blender's module, FFmpeg, Chromium, and `npm install` and `npm run vendor` in avatar_addon/player.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from avatar_addon import api  # noqa: E402
from avatar_addon.create.sample import sample_avatar  # noqa: E402
from avatar_addon.formats.mp4 import avatar_file  # noqa: E402
from avatar_addon.jobs.viewer.serving import Viewer  # noqa: E402

PICTURES = ROOT / "docs" / "pictures"


def ffmpeg(source: Path, filters: str, name: str) -> None:
    options = ["-v", "error", "-y", "-i", str(source), "-vf", filters, "-frames:v", "1", "-quality", "85"]
    subprocess.run(["ffmpeg", *options, PICTURES / name], check=True)


def main(folder: Path) -> None:
    avatar, message = folder / "demo" / "sample.mp4", folder / "hello.toml"
    (folder / "built.mp4").write_bytes(avatar_file.pack(sample_avatar(), 0.1).write())
    api.convert(folder / "built.mp4", avatar)
    with closing(Viewer(avatar)) as viewer:
        script = ROOT / "blender_scripts" / "browser" / "screenshots.mjs"
        subprocess.run(["node", script, str(shutil.which("chromium")), viewer.url, PICTURES], check=True)
    api.sprites(avatar, folder / "sheet.png", directions=4, size=96)
    ffmpeg(folder / "sheet.png", "null", "sprites.webp")
    example = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "videos.md").read_text(encoding="utf-8"), re.DOTALL)[0]
    message.write_text("width = 320\nheight = 240\nfps = 4\n" + example, encoding="utf-8")
    api.render(message, folder / "hello.mp4")
    ffmpeg(folder / "hello.mp4", "select='eq(n,4)+eq(n,13)+eq(n,19)',tile=3x1:padding=4", "message.webp")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
