"""Time and memory. Words on the command line choose among: exporting, device, scaling, batch."""

import gc
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.create.sample import sample_avatar
from avatar_addon.create.sample.solids import limb
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.jobs.worker import Worker
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.mesh import Skin
from blender_scripts import corpus, measuring
from blender_scripts.measuring import AVAPORT, AVATARS, STOCK_BLENDER, print_row, run

BATCH_FILES = 200
MANY_IMAGES = corpus.PROJECT / "build" / "corpus"
"""Where the avatars go that only this benchmark uses. Their licences forbid commercial use."""


def exporting(folder: Path) -> None:
    gc.set_threshold(100_000)  # as on the command line
    corpus.fetch(MANY_IMAGES, corpus.MANIFEST["many-images"])
    sources = [AVATARS / name for name in corpus.MANIFEST["peer-sizes"]["avatars"]]
    sources += [MANY_IMAGES / entry["file"] for entry in corpus.MANIFEST["many-images"]]
    ratio_titles = "MP4 to Draco", "In CPU time", "GLB to Draco"
    print_row("Avatar", "MP4 (s)", "Draco (s)", *ratio_titles, "Encode (s)", "Decode (s)", head=True)
    ratios = []
    for source in sources:
        # Each has its own target, or it would be merged with the sidecar of the one before.
        mp4 = run(*AVAPORT, "convert", source, "-o", folder / f"{source.stem}.mp4")
        peer = run(*STOCK_BLENDER, "draco", source, folder / "draco.glb")
        glb = run(*AVAPORT, "convert", source, "-o", folder / f"{source.stem} own.glb")
        ratios.append((mp4.seconds / peer.seconds, mp4.cpu_seconds / peer.cpu_seconds, glb.seconds / peer.seconds))
        figures = mp4.seconds, peer.seconds, *ratios[-1], *_coding_seconds(source)
        print_row(source.stem, *(f"{figure:.2f}" for figure in figures))
    means = [f"**{measuring.geometric_mean(column):.2f}**" for column in zip(*ratios, strict=True)]
    print_row("Geometric mean", "", "", *means, "", "")


def _coding_seconds(source: Path) -> tuple[float, float]:
    avatar, began = steps.run(open_source(source, Settings(), Report())), time.perf_counter()
    data, encoded = avatar_file.pack(avatar, 1.0).write(), time.perf_counter()
    avatar_file.unpack(data, source.name)
    return encoded - began, time.perf_counter() - encoded


def device(folder: Path) -> None:
    source = AVATARS / "VALID_Asian_F_2_Casual.glb"
    ours = run(*AVAPORT, "convert", source, "-o", folder / "a.mp4", "--profile", "vrchat-mobile-excellent")
    peer = run(*STOCK_BLENDER, "draco", source, folder / "a.glb")
    print_row(
        "VALID to vrchat-mobile-excellent",
        f"{ours.seconds:.1f} s",
        f"{ours.seconds / peer.seconds:.1f} times Draco's",
        f"{ours.peak_mb:,.0f} MB",
    )


def _sized(triangles: int, frames: int) -> Avatar:
    """A bumpy tube on the sample's spine, and the sample's walk with noise, so that nothing repeats."""
    sample, random, side = sample_avatar(), np.random.default_rng(0), round((triangles / 2) ** 0.5)
    mesh = limb(2, [(0, 0, 0.1, 0.2, 0.2), (0, 0, 1.65, 0.2, 0.2)], 0, side, side)
    points = mesh.positions + 0.01 * np.sin(40 * mesh.positions[:, [2, 0, 1]] + 1)
    share = (points[:, 2:] / 1.75).clip(0, 1)
    mesh = replace(
        mesh, positions=points, skin=Skin.from_rows(np.tile([0, 2], (len(points), 1)), np.hstack([1 - share, share]))
    )
    walk = next(clip for clip in sample.clips if clip.name == "Walk")
    clip = walk.at(walk.frames[0] + np.cumsum(random.uniform(0.8, 1.2, frames)) % walk.span)
    return replace(sample, meshes=(mesh,), clips=(replace(clip, frames=np.arange(float(frames)), shapes=()),))


def scaling(folder: Path) -> None:
    print_row("Ten times the", "Time (s)", "Memory (MB)", head=True)
    for title, small, large, options in (
        ("triangles, 30,000 to 300,000", (30_000, 30), (300_000, 30), ()),
        ("same, with --triangles 25%", (30_000, 30), (300_000, 30), ("--triangles", "25%")),
        ("frames, 2,000 to 20,000", (2_000, 2_000), (2_000, 20_000), ()),
    ):
        runs = []
        for size in (small, large):
            source = folder / f"{size[0]} {size[1]}.blend"
            if not source.exists():
                (folder / "made.mp4").write_bytes(avatar_file.pack(_sized(*size), 0.1).write())
                run(*AVAPORT, "convert", folder / "made.mp4", "-o", source, "--tolerance", 0.1)
            runs.append(run(*AVAPORT, "convert", source, "-o", folder / "a.mp4", *options))
        pairs = [each.seconds for each in runs], [each.peak_mb for each in runs]
        print_row(title, *(f"{a:,.0f} to {b:,.0f}: **{b / a:.1f}**" for a, b in pairs))


def batch(folder: Path) -> None:
    (folder / "in").mkdir()
    for index in range(BATCH_FILES):
        (folder / "in" / f"{index}.glb").write_bytes((AVATARS / "RiggedFigure.glb").read_bytes())
    one, two = (
        run(*AVAPORT, "batch", folder / "in", "-o", folder / f"out{jobs}", "--jobs", jobs).seconds for jobs in (1, 2)
    )
    print_row(f"{BATCH_FILES} files", f"one worker {one:.0f} s", f"two {two:.0f} s", f"**{one / two:.2f}**")
    with Worker() as worker:
        for index in range(BATCH_FILES // 2):
            arguments = {"source": folder / "in" / f"{index}.glb", "target": folder / "a.mp4", "verify": False}
            assert worker.run("batch.batch_item", Settings(), arguments).ok
            if index + 1 in {10, 50, 100}:
                print_row(f"A worker's peak after {index + 1} files", f"{worker.peak_bytes / 2**20:.0f} MB")


if __name__ == "__main__":
    corpus.fetch()
    parts = {part.__name__: part for part in (exporting, device, scaling, batch)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in measuring.chosen(list(parts)):
            parts[name](Path(scratch))
