"""Draw the sheet by which generated characters are judged: twelve seeds in three.js, at rest, walking and speaking.

    python blender_scripts/picture_people.py SHEET.png [realistic|toon]

With no arguments, it draws the picture of docs/making.md.

It needs Chromium, and `npm install` in avatar_addon/player.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from avatar_addon.animation.gestures import puppet, score  # noqa: E402
from avatar_addon.animation.retarget.retargeting import retarget  # noqa: E402
from avatar_addon.core.report import Report  # noqa: E402
from avatar_addon.create import exercises  # noqa: E402
from avatar_addon.create.characters.assembling import character  # noqa: E402
from avatar_addon.create.characters.recipe import from_seed  # noqa: E402
from avatar_addon.formats.vrm import new_writing  # noqa: E402
from avatar_addon.humanoid.body import Body  # noqa: E402
from avatar_addon.humanoid.recognition.recognise import require_humanoid  # noqa: E402
from avatar_addon.model import edits, posing  # noqa: E402
from avatar_addon.model.avatar import Avatar  # noqa: E402

SEEDS = range(1, 13)
IN_MANUAL = (
    (5, "realistic"),
    (3, "realistic"),
    (6, "toon"),
    (9, "realistic"),
    (4, "realistic"),
    (11, "toon"),
)
TEXTURE_SIDE = 1024
OVERSAMPLING = 2  # it smooths the edges of cut-out hair too, which multisampling does not
STRIDE = exercises.Angles(stride=np.array([16.0]), arms=-76)
SPEAKING = {"viseme_aa": 0.55, "mouthSmileLeft": 0.3, "mouthSmileRight": 0.3, "browInnerUp": 0.3}


@dataclass(frozen=True)
class Shot:
    avatar: Avatar
    size: tuple[int, int]
    span: float = 1.08
    """What the picture's height shows, in the avatar's heights."""
    level: float = 0.5
    """Of the picture's middle, likewise."""
    yaw: float = 15


def close_up(avatar: Avatar, size: tuple[int, int], yaw: float = 15) -> Shot:
    return Shot(avatar, size, span=0.27, level=0.885, yaw=yaw)


def frozen(avatar: Avatar, gesture: str, keys: dict[str, float] | None = None) -> Avatar:
    """With the height of a starter gesture, or of a "Walk", as the shape of its meshes."""
    if gesture == "Walk":
        (matrices,) = exercises.posed(Body(require_humanoid(avatar)), STRIDE)
    else:
        (clip,) = retarget(puppet.starter(gesture), avatar, Report())
        moment = clip.at(np.array([-score.Stroke(gesture, 0).span[0] * avatar.fps]))
        (matrices,) = posing.skinning_matrices(avatar.skeleton, moment)
    meshes = []
    for mesh in avatar.meshes:
        shaped = replace(mesh, positions=mesh.shaped(keys), shape_keys=())
        meshes.append(edits.moved_mesh(shaped, posing.blended(mesh.skin, matrices)[:, :3]))
    return replace(avatar, meshes=tuple(meshes), clips=(), components=())


def photographs(shots: list[Shot]) -> list[Image.Image]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        entries = []
        for shot in shots:
            path = folder / f"{id(shot.avatar)}.vrm"
            if not path.exists():
                path.write_bytes(new_writing.encode(shot.avatar))
            floor, top = shot.avatar.bounds[:, 2]
            height = top - floor
            entry = {"file": path.name, "centre": [0, floor + shot.level * height, 0], "span": shot.span * height}
            entries.append(entry | {"yaw": shot.yaw, "size": [OVERSAMPLING * side for side in shot.size]})
        (folder / "shots.json").write_text(json.dumps(entries), encoding="utf-8")
        script = ROOT / "blender_scripts" / "browser" / "portraits.mjs"
        subprocess.run(["node", script, str(shutil.which("chromium")), folder], check=True)
        return [
            Image.open(folder / f"{number}.png").convert("RGB").reduce(OVERSAMPLING) for number in range(len(shots))
        ]


def sheet_of(tiles: list[Image.Image], width: int) -> Image.Image:
    """In rows of that many pixels. The tiles are equally high."""
    places = []
    left = top = 0
    for tile in tiles:
        if left + tile.width > width:
            left = 0
            top += tile.height
        places.append((left, top))
        left += tile.width
    sheet = Image.new("RGB", (width, top + tiles[0].height), "white")
    for tile, place in zip(tiles, places, strict=True):
        sheet.paste(tile, place)
    return sheet


def draw_sheet(target: str, style: str = "realistic") -> None:
    shots = []
    for seed in SEEDS:
        made = character(replace(from_seed(seed), style=style), {}, {}, TEXTURE_SIDE)
        resting = frozen(made, "Idle")
        shots += [
            Shot(resting, (160, 360)),
            close_up(resting, (280, 360)),
            Shot(frozen(made, "Walk"), (200, 360), yaw=55),
            close_up(frozen(made, "Explain", SPEAKING), (280, 360), yaw=-25),
        ]
    sheet_of(photographs(shots), width=2 * sum(shot.size[0] for shot in shots[:4])).save(target)


def draw_for_manual() -> None:
    shots = []
    for seed, style in IN_MANUAL:
        made = frozen(character(replace(from_seed(seed), style=style), {}, {}, TEXTURE_SIDE), "Idle")
        shots += [Shot(made, (170, 330)), close_up(made, (270, 330))]
    sheet = sheet_of(photographs(shots), width=sum(shot.size[0] for shot in shots) // 2)
    sheet.save(ROOT / "docs" / "pictures" / "characters.webp", quality=85)


if __name__ == "__main__":
    if sys.argv[1:]:
        draw_sheet(*sys.argv[1:])
    else:
        draw_for_manual()
