"""What the benchmarks share: the corpus, the referee, running programs, and tables."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from blender_scripts.corpus import FOLDER, PROJECT, SHARED

AVATARS, MOTION = FOLDER / "avatars", FOLDER / "motion"
REFEREE = SHARED / "referee.py"
PICTURES = PROJECT / "docs" / "pictures"
AVAPORT = sys.executable, "-m", "avatar_addon"
STOCK_BLENDER = sys.executable, str(Path(__file__).with_name("stock_blender.py"))
_WATCH_MEMORY = (
    "import os, sys; _, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0); "
    "print('', usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr); sys.exit(status != 0)"
)
"""A process inherits its parent's peak, so a small one stands between."""


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    peak_mb: float
    cpu_seconds: float


def run(*command: object) -> Run:
    environment, began = os.environ | {"PYTHONPATH": str(PROJECT)}, time.perf_counter()
    watched = [sys.executable, "-S", "-c", _WATCH_MEMORY, *map(str, command)]
    result = subprocess.run(watched, capture_output=True, text=True, env=environment, check=False)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{(result.stdout + result.stderr)[-2000:]}")
    cpu_seconds, peak_kb = result.stderr.split()[-2:]
    return Run(result.stdout, time.perf_counter() - began, int(peak_kb) / 1024, float(cpu_seconds))


def referee(source: Path, candidate: Path, *, picture: bool = False) -> dict[str, Any]:
    if not REFEREE.exists():
        sys.exit(f"This part needs the referee, {REFEREE}.")
    options = ["--picture", candidate.with_suffix(".png")] if picture else []
    return json.loads(run(sys.executable, REFEREE, source, candidate, *options).output)


def faults_of(figures: dict[str, Any], tolerance: float, least_db: float = 32) -> dict[str, object]:
    """Why a round trip does not pass the referee."""
    faults = {name: figures[name] for name in ("missing_clips", "retimed_clips", "missing_shape_keys") if figures[name]}
    distances = {"vertices_mm": "max", "joints_mm": "max"} | dict.fromkeys(
        ("rest_mm", "posed_mm", "morphed_mm", "bent_mm"), "p99"
    )
    for name, statistic in distances.items():
        if figures[name] and figures[name][statistic] > tolerance * (2 if name == "bent_mm" else 1):
            faults[name] = figures[name][statistic]
    faults |= {
        name: figures[name] for name, most in (("flipped", 0.01), ("uv_gap", 0.001)) if (figures[name] or 0) > most
    }
    if figures["triangles"][1] < figures["triangles"][0]:
        faults["triangles"] = figures["triangles"]
    if figures.get("unshadowed_db", least_db) < least_db:
        faults["unshadowed_db"] = figures["unshadowed_db"]
    return faults


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def print_row(*cells: object, head: bool = False) -> None:
    """Of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if head:
        print("|" + " --- |" * len(cells))


def chosen(names: Sequence[str]) -> list[str]:
    """Those that hold a word from the command line; all, if none does."""
    return [name for name in names if any(word in name for word in sys.argv[1:])] or list(names)
