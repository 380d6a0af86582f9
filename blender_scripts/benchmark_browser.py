"""Race the three.js loader against GLTFLoader over a slow line, and print the tables of docs/player.md.

    python blender_scripts/benchmark_browser.py AVATARS...

It needs Blender's module, Node.js, Chromium, and `npm install` in avatar_addon/player. Avatars without textures are
left out.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from avatar_addon.jobs.pipeline import registry

sys.path.insert(0, str(Path(__file__).parents[1]))

from avatar_addon import api
from avatar_addon.formats.mp4 import avatar_file

BYTES_PER_SECOND = 1_600_000 / 8
LOADERS = {"avaport": "Avaport", "gltfpack": "gltfpack", "draco": "Draco"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+", type=Path, metavar="AVATARS")
    parser.add_argument("--rounds", type=int, default=5, help="each time is the best of so many (default: 5)")
    parser.add_argument("--latency", type=float, default=0, metavar="MS", help="the delay before each answer")
    parser.add_argument("--chromium", default=shutil.which("chromium"), metavar="PATH")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the converted files here, and reuse them")
    options = parser.parse_args()
    if not options.chromium or not shutil.which("node"):
        parser.error("install Node.js and Chromium, or name the browser with --chromium")
    with tempfile.TemporaryDirectory() as scratch:
        sources = [source for source in options.sources if source.suffix.lower() in registry.READ]
        avatars = [entry for source in sources if (entry := prepare(source, options.keep or Path(scratch)))]
        if not avatars:
            parser.error("none of these avatars has textures")
        line = {"rate": BYTES_PER_SECOND, "latency": options.latency}
        plan = Path(scratch, "plan.json")
        plan.write_text(
            json.dumps({"chromium": options.chromium, "rounds": options.rounds, "line": line, "avatars": avatars})
        )
        script = Path(__file__).with_name("browser") / "run.mjs"
        print_tables(json.loads(subprocess.run(["node", script, plan], stdout=subprocess.PIPE, check=True).stdout))


def prepare(source: Path, folder: Path) -> dict[str, Any] | None:
    mp4, gltf = folder / f"{source.stem}.mp4", source
    if not mp4.exists():
        api.convert(source, mp4)
    avatar = avatar_file.unpack(mp4.read_bytes(), mp4.name).avatar
    if not avatar.images:
        return None
    if source.suffix.lower() not in {".glb", ".gltf", ".vrm"}:
        gltf = folder / f"{source.stem}.glb"
        if not gltf.exists():
            api.convert(source, gltf)
    contents = {"images": len(avatar.images), "animated": bool(avatar.clips)}
    return {"name": source.stem, "mp4": str(mp4), "gltf": str(gltf), **contents}


def print_tables(results: dict[str, Any]) -> None:
    def best(name: str, figure: str) -> list[float]:
        return [min(run[figure] for run in results["avatars"][name][loader]["runs"]) for loader in LOADERS]

    def row(*cells: str | float) -> None:
        print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:,.0f}" for cell in cells), "|")

    def sooner(times: list[float], delay: float = 0) -> float:
        return (min(times[1:]) + delay) / (times[0] + delay)

    print(f"{results['browser']}. Milliseconds to the first picture:\n")
    row("Avatar", *LOADERS.values(), "Sooner than the better", "Avaport, in full", "Sooner")
    row(*["---"] * 7)
    first, full = ({name: best(name, figure) for name in results["avatars"]} for figure in ("first", "moving"))
    for name, times in first.items():
        row(name, *times, f"{sooner(times):.2f}", full[name][0], f"{sooner(full[name]):.2f}")
    means = [f"**{geometric_mean(map(sooner, each.values())):.2f}**" for each in (first, full)]
    row("Geometric mean", *map(geometric_mean, zip(*first.values(), strict=True)), means[0], "", means[1])
    delay = 1000 * results["threeBytes"] / BYTES_PER_SECOND
    whole = geometric_mean(sooner(times, delay) for times in first.values())
    print(f"\nAdding {delay:.0f} ms for three.js itself to both sides gives a mean of {whole:.2f}.\n")
    row(
        "Avatar",
        *(f"{label}, {unit}" for unit in ("bytes", "decoding ms") for label in LOADERS.values()),
        "Against Draco",
    )
    row(*["---"] * 8)
    ratios = []
    for name, timings in results["avatars"].items():
        ratios.append((times := best(name, "decoding"))[0] / times[2])
        row(name, *(timings[loader]["bytes"] for loader in LOADERS), *times, f"{ratios[-1]:.2f}")
    row("Loader and decoder", *(results["code"][loader] for loader in LOADERS), *[""] * 4)
    row("Geometric mean", *[""] * 6, f"**{geometric_mean(ratios):.2f}**")


if __name__ == "__main__":
    main()
