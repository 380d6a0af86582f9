"""The pictures of the README, the guide and the page on adapting. Words choose among: hero, face, panels."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from avatar_addon import api
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.geometry import framing
from avatar_addon.geometry.arrays import Array
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.material import Material
from avatar_addon.model.posing import outline
from blender_scripts import corpus, measuring, real_blender
from blender_scripts.measuring import AVATARS, PICTURES
from blender_scripts.photographs import photograph_all

PAPER = 236, 238, 242
OPEN_AND_SHUT = dict.fromkeys(("AK_25_JawOpen", "AK_09_EyeBlinkLeft", "AK_10_EyeBlinkRight"), 1.0)
CLAY = Material("Clay", colour=(0.6, 0.4, 0.3))


def opened(path: Path) -> Avatar:
    return steps.run(open_source(path, Settings(), Report()))


def tile(avatar: Avatar, frame: float, view: framing.View, size: tuple[int, int], caption: str) -> Array:
    (pixels,) = steps.run(photograph_all(avatar, [(frame, view)], size, 24))
    paper = Image.new("RGBA", size, PAPER)
    paper.alpha_composite(Image.fromarray(pixels[::-1]))
    ImageDraw.Draw(paper).multiline_text(
        (size[0] / 2, size[1] - 8), caption, "black", anchor="md", align="center", font_size=15
    )
    return np.array(paper.convert("RGB"))


def hero(folder: Path) -> None:
    tiles = []
    for name, clip, share, options, caption in (
        ("KayKit_Knight.glb", "Cheer", 0.4, {}, "76 clips"),
        ("RobotExpressive.blend", "Wave", 0.4, {}, "14 clips"),
        ("VALID_Asian_F_2_Casual.glb", "", 0, {"profile": "vrchat-mobile-excellent"}, "Fitted to VRChat mobile"),
        ("Fox.glb", "Run", 0.2, {}, "3 clips"),
    ):
        api.convert(AVATARS / name, folder / "a.mp4", **options)  # type: ignore[arg-type]
        avatar = opened(folder / "a.mp4")
        moment = [
            motion.at(motion.frames[:1] + share * motion.span)
            for motion in avatar.clips
            if motion.name.removeprefix("Robot_") == clip
        ]
        avatar = avatar.with_clips(*(replace(motion, frames=np.zeros(1)) for motion in moment))
        points = outline(avatar, next(iter(avatar.clips), None))
        view = framing.frame(points, framing.looking(np.eye(3), 30, 5), aspect=300 / 340, room=0.13)
        sizes = (
            f"{(AVATARS / name).stat().st_size / 1000:,.0f} kB to {(folder / 'a.mp4').stat().st_size / 1000:,.0f} kB"
        )
        tiles.append(tile(avatar, 0, view, (300, 340), f"{caption}\n{sizes}"))
    Image.fromarray(np.hstack(tiles)).save(PICTURES / "hero.webp", quality=88)


def face(folder: Path) -> None:
    """VALID's face keys are all zero in the corpus, so Rocketbox shows the mouth and the eyelids."""
    columns = []
    for name, options, shots in (
        ("VALID_Asian_F_2_Casual.glb", {"profile": "vrchat-mobile-excellent"}, [({}, 0), ({}, 35)]),
        ("Rocketbox_Female_Adult_01_facial.fbx", {"triangles": "40%"}, [({}, 15), (OPEN_AND_SHUT, 15)]),
    ):
        api.convert(AVATARS / name, folder / "whole.mp4")
        api.convert(AVATARS / name, folder / "light.mp4", **options)  # type: ignore[arg-type]
        avatars = [opened(path).with_clips() for path in (AVATARS / name, folder / "whole.mp4", folder / "light.mp4")]
        columns += [np.vstack([close_up(avatar, values, yaw) for avatar in avatars]) for values, yaw in shots]
    Image.fromarray(np.hstack(columns)).save(PICTURES / "face.webp", quality=88)


def close_up(avatar: Avatar, values: dict[str, float], yaw: float) -> Array:
    meshes = tuple(replace(mesh, positions=mesh.shaped(values), shape_keys=()) for mesh in avatar.meshes)
    materials = avatar.materials if avatar.images else (CLAY,) * len(avatar.materials)
    centre = np.array([*avatar.bounds.mean(axis=0)[:2], avatar.bounds[1, 2] - 135 * avatar.mm])
    view = framing.View(framing.looking(np.eye(3), yaw), centre, 250 * avatar.mm)
    return tile(replace(avatar, meshes=meshes, materials=materials), 0, view, (320, 320), "")


def panels(_folder: Path) -> None:
    with real_blender.with_extension() as blender:
        regions = blender.click_through()["regions"]
        for name in ("exported", "adapted", "described"):
            x, y, width, height = regions[name]
            top = real_blender.SCREEN[1] - y - height
            Image.fromarray(blender.screenshot(name)[top : top + height, x : x + width]).save(
                PICTURES / f"panel-{name}.webp", quality=88
            )


if __name__ == "__main__":
    corpus.fetch()
    parts = {part.__name__: part for part in (hero, face, panels)}
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in measuring.chosen(list(parts)):
            parts[chosen](Path(scratch))
    os._exit(0)  # Blender's module can crash while Python shuts down
