"""Packed scenes against xz -9: the corpus's own, and some of its avatars as Blender 4.5 writes them in COLLADA."""

import lzma
import os
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import bpy

from avatar_addon.blender import loading
from avatar_addon.formats.scenes import packing
from blender_scripts import corpus
from blender_scripts.measuring import AVATARS, print_row

EXPORTED = ("CesiumMan.glb", "Quaternius_Female.glb", "Sintel.glb")


def row(name: str, text: bytes) -> list[float]:
    """Print and return how many times smaller it is, at 1 mm and at 0."""
    peer = len(lzma.compress(text, preset=9))
    ratios = [peer / len(packing.pack(packing.Scene(text, tolerance_mm=mm), name)) for mm in (1, 0)]
    print_row(name, f"{len(text):,}", f"{peer:,}", *(f"{ratio:.2f}" for ratio in ratios))
    return ratios


if __name__ == "__main__":
    corpus.fetch()
    print_row("Document", "Bytes", "xz -9", "At 1 mm", "At 0", head=True)
    rows = []
    for path in (*AVATARS.glob("*.dae"), *sorted(AVATARS.parent.glob("hanim/*.x3d"))):
        rows.append(row(path.name, path.read_bytes()))
    for name in EXPORTED:
        with tempfile.TemporaryDirectory() as folder:
            loading.load_gltf(AVATARS / name)
            getattr(bpy.ops.wm, "collada_export")(filepath=str(path := Path(folder, "a.dae")))  # noqa: B009
            rows.append(row(f"{Path(name).stem}, from Blender", path.read_bytes()))
    print_row("Geometric mean", "", "", *(f"**{geometric_mean(column):.2f}**" for column in zip(*rows, strict=True)))
    sys.stdout.flush()
    os._exit(0)  # Blender's module can hang while Python shuts down
