"""Standard files: `--reader web` against the best tuned peers on record, and the default against its source.

Give "bare", "whole" or "default" to run only that part.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import brotli

from avatar_addon.adapt.materials.quality import likeness_db
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.jobs.commands.convert import ConvertCommand
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model.avatar import Avatar
from blender_scripts import corpus
from blender_scripts.benchmark_sizes import peer_images
from blender_scripts.measuring import AVATARS, geometric_mean, print_row

PEERS = corpus.MANIFEST["peer-sizes"]["avatars"]
_WINDOW_BITS = 24


def converted(source: Path, target: Path, settings: Settings) -> bytes:
    steps.run(ConvertCommand(source=source, target=target).run(settings, Report()))
    return target.read_bytes()


def opened(path: Path) -> Avatar:
    return steps.run(open_source(path, Settings(), Report()))


def as_served(data: bytes) -> int:
    return len(brotli.compress(data, lgwin=_WINDOW_BITS))


def bare(folder: Path) -> None:
    print_row("Avatar", "`--reader web`", "Best tuned peer", "Factor", "gltfpack alone, tuned", "Factor", head=True)
    factors = []
    gltfpack_factors = []
    for name, row in PEERS.items():
        size = as_served(converted(AVATARS / name, folder / "a.glb", Settings(reader="web", textures="none")))
        factors.append(row["peer_bytes"] / size)
        gltfpack_factors.append(row["gltfpack_only_bytes"] / size)
        peer = f"{row['peer_bytes']:,}", f"{factors[-1]:.2f}"
        print_row(Path(name).stem, f"{size:,}", *peer, f"{row['gltfpack_only_bytes']:,}", f"{gltfpack_factors[-1]:.2f}")
    means = [f"**{geometric_mean(each):.2f}**" for each in (factors, gltfpack_factors)]
    print_row("Geometric mean", "", "", means[0], "", means[1])


def whole(folder: Path) -> None:
    print_row(
        "Avatar with textures", "`--reader web`", "PSNR (dB)", "Best peer with WebP", "PSNR (dB)", "Factor", head=True
    )
    factors = []
    for name, row in PEERS.items():
        source = opened(AVATARS / name)
        if not source.images:
            continue
        size = as_served(converted(AVATARS / name, folder / "a.glb", Settings(reader="web")))
        quality_db = likeness_db(source, with_images_of(source, opened(folder / "a.glb")))
        image_bytes, peer_db = peer_images(source, quality_db)
        peer = image_bytes + row["peer_bytes"]
        factors.append(peer / size)
        print_row(
            Path(name).stem, f"{size:,}", f"{quality_db:.1f}", f"{peer:,}", f"{peer_db:.1f}", f"{factors[-1]:.2f}"
        )
    print_row("Geometric mean", "", "", "", "", f"**{geometric_mean(factors):.2f}**")


def with_images_of(source: Avatar, other: Avatar) -> Avatar:
    by_name = {image.name: image for image in other.images}
    return replace(source, images=tuple(by_name.get(image.name, image) for image in source.images))


def default(folder: Path) -> None:
    print_row("With no options", "Source", "Result", head=True)
    for source in sorted(path for path in AVATARS.iterdir() if path.suffix in {".glb", ".vrm"}):
        size = len(converted(source, folder / f"a{source.suffix}", Settings()))
        print_row(source.name, f"{source.stat().st_size:,}", f"{size:,}")


if __name__ == "__main__":
    corpus.fetch()
    for part in (bare, whole, default):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
