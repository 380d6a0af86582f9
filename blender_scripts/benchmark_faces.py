"""Strip the shape keys from avatars that have an artist's ARKit shapes, build them again, and compare the two.

Give the avatars' paths. With `--sheet PICTURE`, all 52 shapes on each of them are drawn instead.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.geometry import framing
from avatar_addon.geometry.arrays import TINY, Array
from avatar_addon.humanoid.face.making import with_full_face
from avatar_addon.humanoid.labels import key_stem
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.humanoid.template import base
from avatar_addon.humanoid.template.head_fit import fit_head
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model import edits
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.clip import Clip, ShapeTrack
from avatar_addon.rendering.painter import Painter
from blender_scripts.measuring import print_row

STAND_INS = {"jawOpen": "a"}
"""A VRoid has no jaw, and opens its mouth by the vowel."""
TILE_PIXELS = 128
SHAPES_PER_ROW = 13
TEXTURE_SIDE = 1024
YAW_DEGREES = 12
BACKGROUND = (236, 238, 241, 255)


def without_keys(avatar: Avatar) -> Avatar:
    return edits.rename_shape_keys(
        avatar, {(mesh.name, key.name): None for mesh in avatar.meshes for key in mesh.shape_keys}
    )


def movement(avatar: Avatar, stem: str, source: Avatar) -> Array:
    """(3 V,) what the keys with this stem do to the vertices that the source has."""
    parts = []
    for mesh, own in zip(avatar.meshes, source.meshes, strict=True):
        offsets = np.zeros_like(mesh.positions)
        for key in mesh.shape_keys:
            if key_stem(key.name) == stem:
                offsets[key.vertices] += key.offsets
        parts.append(offsets[: len(own.positions)].ravel())
    return np.concatenate(parts)


def cosines(source: Avatar, built: Avatar) -> dict[str, float]:
    """By each of ARKit's shapes that the artist has made."""
    found = {}
    for name in base.face_shape_names():
        artists = movement(source, key_stem(name), source)
        if not artists.any() and name in STAND_INS:
            artists = movement(source, STAND_INS[name], source)
        ours = movement(built, key_stem(name), source)
        if artists.any():
            found[name] = float(artists @ ours / max(float(np.linalg.norm(artists) * np.linalg.norm(ours)), TINY))
    return found


def print_figures(path: Path, source: Avatar) -> None:
    start = time.perf_counter()
    built = with_full_face(require_humanoid(without_keys(source))).avatar
    seconds = time.perf_counter() - start
    found = cosines(source, built)
    figures = [np.mean(list(found.values())), found["jawOpen"], found["eyeBlinkLeft"], found["eyeBlinkRight"]]
    print_row(path.stem, str(len(found)), *(f"{figure:.2f}" for figure in figures), f"{seconds:.1f}")


def tiles_of(source: Avatar) -> list[Image.Image]:
    humanoid = require_humanoid(without_keys(source))
    fit = fit_head(humanoid)
    assert fit
    marks = fit.landmarks
    built = with_full_face(humanoid).avatar
    side = max(2.2 * marks.spacing, 1.8 * (marks.between_eyes - marks.chin)[2])
    centre = humanoid.axes @ (0.6 * marks.between_eyes + 0.4 * marks.chin)
    view = framing.View(framing.looking(humanoid.axes, YAW_DEGREES), centre, side)
    painter = Painter(built, TEXTURE_SIDE)
    still = Clip.still("", np.zeros(1), len(built.skeleton))
    tiles = []
    for name in base.face_shape_names():
        shown = [name, "jawOpen"] if name in {"mouthClose", "tongueOut"} else [name]  # as ARKit plays them
        tracks = tuple(ShapeTrack(mesh.name, key, np.ones(1)) for mesh in built.meshes for key in shown)
        painter.pose(replace(still, shapes=tracks))
        tile = Image.new("RGBA", (TILE_PIXELS, TILE_PIXELS), BACKGROUND)
        tile.alpha_composite(Image.fromarray(painter.picture(view, tile.size)[::-1].copy()))
        tiles.append(tile)
    return tiles


def save_sheet(sources: list[Avatar], target: Path) -> None:
    label_height = TILE_PIXELS // 8
    band = label_height + TILE_PIXELS * len(sources)
    names = base.face_shape_names()
    sheet = Image.new("RGB", (TILE_PIXELS * SHAPES_PER_ROW, band * len(names) // SHAPES_PER_ROW), BACKGROUND)
    columns = zip(names, *map(tiles_of, sources), strict=True)
    for index, (name, *tiles) in enumerate(columns):
        row, column = divmod(index, SHAPES_PER_ROW)
        ImageDraw.Draw(sheet).text((column * TILE_PIXELS + 3, row * band + 2), name, fill="black")
        for place, tile in enumerate(tiles):
            sheet.paste(tile, (column * TILE_PIXELS, row * band + label_height + place * TILE_PIXELS))
    sheet.save(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("avatars", nargs="+", type=Path)
    parser.add_argument("--sheet", type=Path)
    arguments = parser.parse_args()
    sources = [steps.run(open_source(path, Settings(clips=()), Report())) for path in arguments.avatars]
    if arguments.sheet:
        save_sheet(sources, arguments.sheet)
        return
    print_row("Avatar", "Shapes", "Mean", "jawOpen", "eyeBlinkLeft", "eyeBlinkRight", "Seconds")
    for path, source in zip(arguments.avatars, sources, strict=True):
        print_figures(path, source)


if __name__ == "__main__":
    main()
