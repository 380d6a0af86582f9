"""Put the kernel and the base body into the wheel, and from npm three.js, Basis and meshopt's encoder."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuildHook(BuildHookInterface):
    def initialize(self, _version: str, _build_data: dict[str, Any]) -> None:
        subprocess.run([sys.executable, Path(self.root, "avatar_addon", "kernel", "building.py")], check=True)
        subprocess.run([sys.executable, Path(self.root, "avatar_addon", "kernel", "gathering.py")], check=True)
        gathering = Path(self.root, "avatar_addon", "humanoid", "template", "gathering.py")
        subprocess.run([sys.executable, gathering, sys.executable], check=True)
        player, npm = Path(self.root, "avatar_addon", "player"), shutil.which("npm")
        if not npm or subprocess.run([npm, "run", "vendor"], cwd=player, check=False).returncode:
            self.app.display_warning(
                "npm is missing or failed, so the browser viewer and meshopt's encoder are left out."
            )
