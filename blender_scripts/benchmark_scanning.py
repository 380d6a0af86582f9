"""Scan avatars of the corpus from simulated views, and measure the result against the true surface."""

import os
import sys
import tempfile
import time
from pathlib import Path

from addon_tests.support import scans
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.jobs.inputs.scans import avatar_from_scans
from avatar_addon.jobs.pipeline.sources import open_source
from blender_scripts import corpus, measuring
from blender_scripts.measuring import AVATARS, print_row

LAYOUTS = {
    "VALID_Asian_F_2_Casual.glb": "open3d",
    "Rocketbox_Female_Adult_01_facial.fbx": "tum",
    "Godette_VRM0.vrm": "clouds",
}

if __name__ == "__main__":
    corpus.fetch()
    print_row("Avatar", "Layout", "Views used", "RMS (mm)", "Bones", "Seconds", head=True)
    for name in measuring.chosen(list(LAYOUTS)):
        truth, report = scans.standing(steps.run(open_source(AVATARS / name, Settings(clips=()), Report()))), Report()
        with tempfile.TemporaryDirectory() as folder:
            scans.save(scans.frames_of(truth), Path(folder), LAYOUTS[name])
            began = time.perf_counter()
            result, seconds = steps.run(avatar_from_scans(Path(folder), report)), time.perf_counter() - began
        figures = report.findings["Scan"]["Views used"], f"{scans.distance_mm(result, truth):.1f}", len(result.skeleton)
        print_row(name.partition("_")[0], LAYOUTS[name], *figures, f"{seconds:.0f}")
    sys.stdout.flush()
    os._exit(0)  # Blender's module can hang while Python shuts down
