"""The picture of the starter gestures."""

from dataclasses import replace

import numpy as np
from PIL import Image

from avatar_addon.animation.gestures import puppet, score
from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.core.report import Report
from avatar_addon.create.characters.assembling import character
from avatar_addon.create.characters.recipe import CharacterRecipe
from avatar_addon.geometry import framing
from avatar_addon.model.avatar import Avatar
from avatar_addon.rendering.painter import Painter
from blender_scripts.measuring import PICTURES

PAPER = 236, 238, 242


def acting(avatar: Avatar, gesture: str, view: framing.View, size: tuple[int, int]) -> Image.Image:
    (clip,), painter = retarget(puppet.starter(gesture, suiting=avatar), avatar, Report()), Painter(avatar, 1024)
    painter.pose(clip.at(np.array([-score.Stroke(gesture, 0).span[0] * avatar.fps])))
    return Image.fromarray(painter.picture(view, size)[::-1])


def save(tiles: list[Image.Image], columns: int, name: str) -> None:
    width, height = tiles[0].size
    sheet = Image.new("RGB", (columns * width, len(tiles) // columns * height), PAPER)
    for number, tile in enumerate(tiles):
        sheet.paste(tile, (number % columns * width, number // columns * height), tile)
    sheet.save(PICTURES / name, quality=85)


if __name__ == "__main__":
    view = framing.View(framing.looking(np.eye(3), 10, 4), np.array([-0.04, 0, 0.96]), 2.02)
    actor, close = character(CharacterRecipe(), {}, {}, 512), replace(view, centre=np.array([0, 0, 1.36]), side=1.25)
    names = ("Wave", "Bow", "Point", "Shrug", "Clap", "Cheer", "Salute", "Dance")
    save([acting(actor, name, close, (180, 220)) for name in names], 8, "gestures.webp")
