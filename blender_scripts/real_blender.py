"""Run a real Blender executable, with the built extension installed.

`AVAPORT_BLENDER_ROOT` names a Debian root that has Blender and Xvfb, as `.ci/run` makes it.
"""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

PROJECT = Path(__file__).resolve().parents[1]
SYSTEM = Path(os.environ.get("AVAPORT_BLENDER_ROOT", "/var/tmp/avaport-trixie"))
SCREEN = 1280, 1000


@dataclass(frozen=True)
class RealBlender:
    folder: Path
    """Its working folder, as this process sees it."""

    @property
    def inside(self) -> Path:
        return Path("/", self.folder.relative_to(SYSTEM))

    def run(self, *command: str | Path) -> "subprocess.CompletedProcess[str]":
        names = [
            f"BLENDER_USER_RESOURCES={self.inside / 'user'}",
            f"HOME={self.inside}",
            "PATH=/usr/bin",
            "LANG=C.UTF-8",
        ]
        entry = [
            *(["sudo"] if os.geteuid() else []),
            "chroot",
            str(SYSTEM),
            "env",
            "-i",
            "-C",
            str(self.inside),
            *names,
        ]
        return subprocess.run([*entry, *map(str, command)], capture_output=True, text=True, timeout=900, check=False)

    def click_through(self) -> dict[str, Any]:
        shutil.copy(Path(__file__).with_name("click_through.py"), self.folder)
        server = f"-screen 0 {SCREEN[0]}x{SCREEN[1]}x24 -nolisten tcp -fbdir {self.inside}"
        script = ["--enable-event-simulate", "--python", "click_through.py", "--", str(self.inside)]
        result = self.run("xvfb-run", "-a", "-s", server, "blender", "-p", "0", "0", *map(str, SCREEN), *script)
        output = self.folder / "window.json"
        found = json.loads(output.read_text()) if output.exists() else {"error": "Blender ended early"}
        return found | {"printed": result.stdout + result.stderr}

    def screenshot(self, name: str) -> np.ndarray:
        """(H, W, 3) from the end of an X window dump."""
        data = np.frombuffer((self.folder / f"{name}.xwd").read_bytes(), np.uint8)
        return data[-SCREEN[0] * SCREEN[1] * 4 :].reshape(SCREEN[1], SCREEN[0], 4)[..., 2::-1]


@contextmanager
def with_extension() -> Iterator[RealBlender]:
    with tempfile.TemporaryDirectory(dir=SYSTEM / "tmp", ignore_cleanup_errors=True) as folder:
        blender = RealBlender(Path(folder))
        (blender.folder / "user").mkdir()
        shutil.copy(max(PROJECT.glob("dist/avaport-*-linux_x64.zip")), blender.folder / "avaport.zip")
        result = blender.run("blender", "-c", "extension", "install-file", "-r", "user_default", "-e", "avaport.zip")
        result.check_returncode()
        yield blender
