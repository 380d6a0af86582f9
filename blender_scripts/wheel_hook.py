"""Put three.js into the wheel, from npm. Without npm the wheel is built all the same, and only `view` is missing."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class VendorHook(BuildHookInterface):
    def initialize(self, _version: str, _build_data: dict[str, Any]) -> None:
        player, npm = Path(self.root, "avatar_addon", "player"), shutil.which("npm")
        install = [] if (player / "node_modules" / "three").exists() else [["install", "--omit=dev", "--no-audit"]]
        if not npm or any(
            subprocess.run([npm, *step], cwd=player, check=False).returncode for step in (*install, ["run", "vendor"])
        ):
            self.app.display_warning("npm is missing or failed, so the browser viewer is left out.")
