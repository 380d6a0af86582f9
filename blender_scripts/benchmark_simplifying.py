"""A quarter of the triangles, against Decimate and gltfpack; a tenth of the frames, against even spacing.

Words on the command line choose avatars, or "frames".
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from avatar_addon.adapt.frames import reduce_frames
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.geometry import framing
from avatar_addon.geometry.arrays import spread
from avatar_addon.humanoid.measuring import body_points
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.jobs.pipeline.blender_access import need_blender
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model import deviation, posing
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.clip import Clip
from avatar_addon.model.leaps import without_calibration
from blender_scripts import corpus, measuring
from blender_scripts.corpus import NODE_TOOLS
from blender_scripts.measuring import AVAPORT, AVATARS, MOTION, STOCK_BLENDER, print_row, run

FIGURES = ("posed_mm", "bent_mm", "morphed_mm")
PICTURED = ("KayKit_Knight", "Godot_Mannequiny")


def candidates(source: Path, folder: Path) -> dict[str, Path]:
    paths = {
        name: folder / f"{source.stem} {name}{suffix}"
        for name, suffix in (("Avaport", ".blend"), ("Baked", ".blend"), ("Decimate", ".blend"), ("gltfpack", ".glb"))
    }
    run(*AVAPORT, "convert", source, "-o", paths["Avaport"], "--triangles", "25%", "--tolerance", "0.1")
    run(*AVAPORT, "convert", source, "-o", paths["Baked"], "--triangles", "25%", "--tolerance", "0.1", "--bake-normals")
    run(*STOCK_BLENDER, "decimate", source, paths["Decimate"])
    if source.suffix != ".glb":
        run(*STOCK_BLENDER, "glb", source, source := folder / "plain.glb")
    run(
        NODE_TOOLS / "gltfpack",
        "-i",
        source,
        "-o",
        paths["gltfpack"],
        *["-si", "0.25", "-se", "1", "-sp", "-sv", "-noq", "-kn", "-af", "0"],
    )
    return paths


def triangles(folder: Path) -> None:
    recorded = corpus.MANIFEST["peer-simplification"]["avatars"]
    ratios: dict[str, list[float]] = {name: [] for name in (*FIGURES, "ours", "baked", "peer", "face")}
    print_row(
        "Avatar", "Posed (mm)", "Bent (mm)", "Shape keys (mm)", "PSNR (dB)", "Baked (dB)", "Face, baked (dB)", head=True
    )
    for name in measuring.chosen(list(recorded)):
        paths = candidates(AVATARS / name, folder)
        ours, baked, *peers = (measuring.referee(AVATARS / name, path, picture=True) for path in paths.values())
        cells = []
        for figure in FIGURES:
            best = min([*rms_of(peers, figure), recorded[name].get(figure, np.inf)])
            cells.append(f"{ours[figure]['rms']:.2f} / {best:.2f}" if figure in recorded[name] else "")
            ratios[figure] += [ours[figure]["rms"] / best] if figure in recorded[name] else []
        ratios["ours"].append(ours["psnr_db"])
        ratios["peer"].append(max(recorded[name]["psnr_db"], *(peer["psnr_db"] for peer in peers)))
        ratios["baked"].append(baked["psnr_db"])
        own, *others = face_db(AVATARS / name, list(paths.values())[1:])
        peer_db = max(db for db, peer in zip(others, peers, strict=True) if rms_of([peer], "rest_mm"))
        ratios["face"].append(own - peer_db)
        pictures = f"{ratios['ours'][-1]:.1f} / {ratios['peer'][-1]:.1f}", f"{baked['psnr_db']:.1f}"
        print_row(Path(name).stem, *cells, *pictures, f"{own:.1f} / {peer_db:.1f}")
    means = (f"**{measuring.geometric_mean(ratios[name]):.2f}**" if ratios[name] else "" for name in FIGURES)
    gains = [np.mean(ratios[name]) - np.mean(ratios["peer"]) for name in ("ours", "baked")]
    print_row("Ratio, or mean gain", *means, *(f"**{gain:+.1f}**" for gain in (*gains, np.mean(ratios["face"]))))
    if all((folder / f"{stem} Avaport.png").exists() for stem in PICTURED):
        side_by_side(folder)


def face_db(source: Path, files: list[Path]) -> list[float]:
    """The PSNR of a close-up of the head, from the front."""
    need_blender()
    from blender_scripts.photographs import photograph_all

    avatars = [steps.run(open_source(path, Settings(clips=()), Report())) for path in (source, *files)]
    humanoid = require_humanoid(avatars[0])
    view = framing.frame(body_points(humanoid, "head") @ humanoid.axes.T, framing.looking(humanoid.axes, 15))
    shots = [steps.run(photograph_all(avatar, [(0, view)], (320, 320), 16))[0] / 255 for avatar in avatars]
    wanted, *found = (0.5 + (shot[..., :3] - 0.5) * shot[..., 3:] for shot in shots)
    return [float(-10 * np.log10(np.mean((each - wanted) ** 2))) for each in found]


def rms_of(peers: list[dict[str, Any]], figure: str) -> list[float]:
    """A peer counts where it came down to the budget."""
    return [
        peer[figure]["rms"] for peer in peers if peer[figure] and peer["triangles"][1] <= 0.255 * peer["triangles"][0]
    ]


def side_by_side(folder: Path) -> None:
    """The referee's pictures have the source above the candidate, and the front view on the left."""
    sheet, names = Image.new("RGB", (1280, 640)), ("Source", "Avaport", "Decimate", "gltfpack")
    for row, stem in enumerate(PICTURED):
        for column, name in enumerate(names):
            top = 320 * bool(column)
            tile = (
                Image.open(folder / f"{stem} {'Baked' if column < 2 else name}.png")
                .convert("RGB")
                .crop((0, top, 320, top + 320))
            )
            ImageDraw.Draw(tile).text((8, 6), name, fill="black", font_size=15)
            sheet.paste(tile, (320 * column, 320 * row))
    sheet.save(measuring.PICTURES / "simplifying.webp", quality=85)


def joints_rms_mm(source: Avatar, clip: Clip) -> float:
    a, b = (
        posing.skinning_matrices(source.skeleton, played.at(source.clips[0].frames))
        for played in (source.clips[0], clip)
    )
    return float(np.sqrt(np.mean(deviation.joint_gaps(a, b, source.skeleton.heads, source.mm) ** 2)) / source.mm)


def frames() -> None:
    ratios = []
    print_row("Clip", "Avaport (mm)", "Evenly spaced (mm)", head=True)
    for name in corpus.MANIFEST["peer-sizes"]["motion"]:
        source = steps.run(open_source(MOTION / name, Settings(), Report()))
        source = source.with_clips(clip := without_calibration(source.clips[0]))
        ours = reduce_frames(source, "10%", Report()).clips[0]
        errors = [
            joints_rms_mm(source, reduced) for reduced in (ours, clip.take(spread(len(clip.frames), len(ours.frames))))
        ]
        ratios.append(errors[0] / errors[1])
        print_row(Path(name).stem, *(f"{error:.2f}" for error in errors))
    print_row("Ratio", f"**{measuring.geometric_mean(ratios):.2f}**, at worst {max(ratios):.2f}", "")


if __name__ == "__main__":
    corpus.fetch()
    if "frames" not in sys.argv:
        with tempfile.TemporaryDirectory() as scratch:
            triangles(Path(scratch))
    if "frames" in sys.argv or len(sys.argv) == 1:
        frames()
    sys.stdout.flush()
    os._exit(0)  # Blender's module can hang while Python shuts down
