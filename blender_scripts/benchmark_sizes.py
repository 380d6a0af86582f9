"""Bytes at a stated error: the corpus against the best tuned peers, and curves against gltfpack and Draco run here.

Give "whole", "table" or "curves" to run only that part.
"""

import json
import sys
import tempfile
from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import brotli
from matplotlib.figure import Figure

from avatar_addon.adapt.materials.quality import likeness_db
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model import pictures
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.material import Image
from blender_scripts import corpus, measuring
from blender_scripts.corpus import NODE_TOOLS
from blender_scripts.measuring import AVAPORT, AVATARS, MOTION, STOCK_BLENDER, print_row, run

PLOTTED = (AVATARS / "CesiumMan.glb", AVATARS / "Quaternius_Female.glb", MOTION / "02_01.bvh")
TOLERANCES, BITS = (0.3, 1, 3, 10), (9, 10, 12, 14)
Point = tuple[float, int]


def ours(source: Path, tolerance: float, folder: Path) -> Path:
    run(*AVAPORT, "convert", source, "-o", folder / "a.mp4", "--textures", "none", "--tolerance", tolerance)
    return folder / "a.mp4"


def judged(source: Path, file: Path) -> dict:
    run(*AVAPORT, "convert", file, "-o", file.with_suffix(".blend"), "--force")
    return measuring.referee(source, file.with_suffix(".blend"))


def as_webp(image: Image, quality: int) -> Image:
    """As glTF-Transform has libwebp do it. The image stays as it is, or is lossless, where that is smaller."""
    pixels = pictures.decode(image)
    lossy = pictures.encode(pixels, "image/webp", quality, method=4)
    lossless = [pictures.encode(pixels, "image/webp", pictures.LOSSLESS)] if len(image.data) < 8 * len(lossy) else []
    options = [image, *(replace(image, data=data, mime="image/webp") for data in (lossy, *lossless))]
    return min(options, key=lambda option: len(option.data))


def peer_images(source: Avatar, most_db: float) -> tuple[int, float]:
    """The bytes and the PSNR at the highest quality that is no better than ours."""

    @cache
    def at(quality: int) -> tuple[int, float]:
        images = tuple(as_webp(image, quality) for image in source.images)
        return sum(len(image.data) for image in images), likeness_db(source, replace(source, images=images))

    return at(max(0, bisect(range(100), most_db, key=lambda quality: at(quality)[1]) - 1))


def whole(folder: Path) -> None:
    print_row("Avatar with textures", "Avaport", "PSNR (dB)", "Best peer with WebP", "PSNR (dB)", "Factor", head=True)
    factors = []
    for name, row in corpus.MANIFEST["peer-sizes"]["avatars"].items():
        source = steps.run(open_source(AVATARS / name, Settings(), Report()))
        if not source.images:
            continue
        run(*AVAPORT, "convert", AVATARS / name, "-o", folder / "a.mp4")
        data = (folder / "a.mp4").read_bytes()
        coded = {image.name: image for image in avatar_file.unpack(data, name).avatar.images}
        kept = replace(source, images=tuple(coded.get(image.name, image) for image in source.images))
        size, peer_db = peer_images(source, db := likeness_db(source, kept))
        factors.append((peer := size + row["peer_bytes"]) / len(data))
        print_row(Path(name).stem, f"{len(data):,}", f"{db:.1f}", f"{peer:,}", f"{peer_db:.1f}", f"{factors[-1]:.2f}")
    print_row("Geometric mean", "", "", "", "", f"**{measuring.geometric_mean(factors):.2f}**")


def table(folder: Path) -> None:
    peers = corpus.MANIFEST["peer-sizes"]
    for title, place, key, tolerance in (
        ("Avatar, 1 mm", AVATARS, "peer_bytes", 1),
        ("Motion, 1 mm", MOTION, "peer_bytes_1mm", 1),
        ("Motion, 5 mm", MOTION, "peer_bytes_5mm", 5),
    ):
        print_row(title, "Avaport", "Best peer", "Factor", "Referee", head=True)
        factors = []
        for name, row in peers["avatars" if place == AVATARS else "motion"].items():
            size = (file := ours(place / name, tolerance, folder)).stat().st_size
            faults = (
                measuring.faults_of(judged(place / name, file), tolerance) if measuring.REFEREE.exists() else "not run"
            )
            factors.append(row[key] / size)
            print_row(Path(name).stem, f"{size:,}", f"{row[key]:,}", f"{factors[-1]:.2f}", faults or "passes")
        print_row("Geometric mean", "", "", f"**{measuring.geometric_mean(factors):.2f}**", "")


def error_of(figures: dict) -> float:
    return max(figures[name]["max"] for name in ("vertices_mm", "joints_mm") if figures[name])


def stripped(source: Path, folder: Path) -> Path:
    """A GLB without what our file lacks too: images, tangents and the normals of shape keys."""
    if source.suffix != ".glb":
        run(*STOCK_BLENDER, "glb", source, source := folder / "motion.glb")
    data = source.read_bytes()
    end = 20 + int.from_bytes(data[12:16], "little")
    document = json.loads(data[20:end])
    document |= {"images": [], "textures": [], "materials": [{} for _ in document.get("materials", [])]}
    for primitive in (primitive for mesh in document.get("meshes", []) for primitive in mesh["primitives"]):
        primitive["attributes"].pop("TANGENT", None)
        primitive["targets"] = [{"POSITION": target["POSITION"]} for target in primitive.get("targets", [])]
    text = json.dumps({name: value for name, value in document.items() if value != []}).encode()
    text += b" " * (-len(text) % 4)
    sizes = (20 + len(text) + len(data) - end).to_bytes(4, "little") + len(text).to_bytes(4, "little")
    (folder / "plain.glb").write_bytes(data[:8] + sizes + b"JSON" + text + data[end:])
    return folder / "plain.glb"


def peer_points(tool: str, plain: Path, folder: Path) -> Iterator[Point]:
    """Sizes are after brotli. The referee reads a decompressed copy."""
    packed, copy, transform = folder / "packed.glb", folder / "copy.glb", NODE_TOOLS / "gltf-transform"
    for bits in BITS:
        clips = "-af", 0, "-ar", min(16, bits + 2), "-at", bits + 2, "-as", bits
        if tool == "gltfpack":
            run(
                NODE_TOOLS / "gltfpack",
                "-i",
                plain,
                "-o",
                packed,
                "-cz",
                "-ce",
                "ext",
                "-kn",
                "-kv",
                "-vpf",
                "-vp",
                bits,
                *clips,
            )
        else:
            run(NODE_TOOLS / "gltfpack", "-i", plain, "-o", copy, "-kn", "-kv", "-noq", *clips)
            rough = "--quantize-position", bits, "--quantize-generic", bits, "--quantize-normal", 8
            run(transform, "draco", copy, packed, "--encode-speed", 1, "--decode-speed", 1, *rough)
        run(transform, "copy", packed, copy)
        yield error_of(measuring.referee(plain, copy)), len(brotli.compress(packed.read_bytes()))


def curves(folder: Path) -> None:
    found = {}
    for source in PLOTTED:
        files, plain = (ours(source, tolerance, folder) for tolerance in TOLERANCES), stripped(source, folder)
        lines = found[source.stem] = {
            "Avaport": [(error_of(judged(source, file)), file.stat().st_size) for file in files]
        }
        for tool in ("gltfpack", "Draco") if source.suffix == ".glb" else ("gltfpack",):
            lines[tool] = list(peer_points(tool, plain, folder))
        for name, points in lines.items():
            print_row(source.stem, name, *(f"{size:,} at {error:.2f} mm" for error, size in points))
    plot(found)


def plot(found: dict[str, dict[str, list[Point]]]) -> None:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, (title, lines) in zip(figure.subplots(1, len(found)), found.items(), strict=True):
        for name, points in lines.items():
            axes.plot([error for error, _ in points], [size / 1000 for _, size in points], "o-", label=name)
        axes.set(title=title, xscale="log", xlabel="Largest error (mm)", ylabel="kB", ylim=(0, None), xlim=(0.05, 12))
        axes.set_xticks([0.1, 1, 10], ["0.1", "1", "10"])
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.savefig(measuring.PICTURES / "sizes.png", dpi=90)


if __name__ == "__main__":
    corpus.fetch()
    with tempfile.TemporaryDirectory() as scratch:
        for part in (whole, table, curves):
            if sys.argv[1:] in ([], [part.__name__]):
                part(Path(scratch))
