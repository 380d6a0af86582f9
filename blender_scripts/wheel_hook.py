"""Put three.js into the wheel, from npm. Without npm the wheel is built all the same, and only `view` is missing."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class VendorHook(BuildHookInterface):
    def initialize(self, _version: str, _build_data: dict[str, Any]) -> None:
        player, npm = Path(self.root, "avatar_addon", "player"), shutil.which("npm")
        if not npm or subprocess.run([npm, "run", "vendor"], cwd=player, check=False).returncode:
            self.app.display_warning("npm is missing or failed, so the browser viewer is left out.")
