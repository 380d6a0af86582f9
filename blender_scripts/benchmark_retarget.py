"""Retarget captures and a clip library onto avatars, and print the tables of docs/motion.md.

python blender_scripts/benchmark_retarget.py [--sheet OUT.jpg]
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from addon_tests.support import surface
from addon_tests.support.fidelity import compare, unhindered
from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.geometry import framing
from avatar_addon.geometry.arrays import Array, length, spread
from avatar_addon.humanoid.body import Body, body_of
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model import pictures
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.clip import Clip
from avatar_addon.model.posing import outline
from blender_scripts import corpus

LIBRARY = "avatars/Quaternius_AnimationLibrary.gltf"
_CMU = ("01_01", "02_01", "02_04", "02_07", "05_03", "08_05", "12_01", "35_17", "49_05")
FAMILIES = {
    "CMU": [f"motion/{name}.bvh" for name in _CMU],
    "CMU for 3ds Max": ["motion/131_03.bvh"],
    "Daz": ["motion/05_20_daz.bvh"],
    "ACCAD": ["motion/ACCAD_Male1_B3_Walk.bvh"],
    "Quaternius": [LIBRARY],
}
AVATARS = (
    *("VALID_Asian_F_2_Casual.glb", "Rocketbox_Female_Adult_01_facial.fbx", "Godette_VRM0.vrm", "CesiumMan.glb"),
    *("RobotExpressive.blend", "KayKit_Knight.glb"),
)
SHEET_AVATARS = ("VALID_Asian_F_2_Casual.glb", "Godette_VRM0.vrm", "RobotExpressive.blend")
SHEET_MOMENTS = (  # the source, its clip's name, and how far through it
    ("motion/02_01.bvh", "", 0.5),
    ("motion/35_17.bvh", "", 0.45),
    ("motion/05_20_daz.bvh", "", 0.25),
    ("motion/ACCAD_Male1_B3_Walk.bvh", "", 0.4),
    (LIBRARY, "Idle_Talking_Loop", 0.4),
    (LIBRARY, "Crouch_Fwd_Loop", 0.3),
    (LIBRARY, "Punch_Cross", 0.3),
)
ANIMAL_CLIPS = "more/Mesh2Motion_Fox.glb"
ANIMALS = {
    "Dog": "more/Mesh2Motion_Dog.glb",
    "Khronos's fox": "avatars/Fox.glb",
    "Dragon": "more/Mesh2Motion_Dragon.glb",
}
_MEANT_DEPTH = 0.1  # of the source's height
_DEPTH_FRAMES = 100
_TILE = (170, 220)


def deepest(source: Avatar, avatar: Avatar, clips: list[Clip]) -> float:
    """The largest share of the height that is under the floor, but for clips that are meant to be, as a swim is."""
    depths = [0.0]
    for old, new in zip(source.clips, clips, strict=True):
        if not source.meshes or surface.depth(source, old.take(spread(len(old.frames), 5))) < _MEANT_DEPTH:
            depths.append(surface.depth(avatar, new.take(spread(len(new.frames), _DEPTH_FRAMES))))
    return max(depths)


def table_row(family: str, sources: list[Avatar], name: str, avatar: Avatar) -> str:
    target = require_humanoid(avatar)
    body = Body(target)
    results = []
    masks = []
    slides = []
    depths = []
    for source in sources:
        humanoid = require_humanoid(source)
        clips = retarget(source, avatar, Report())
        for old, new in zip(source.clips, clips, strict=True):
            results.append(compare(humanoid, old, target, new))
            for side, is_planted in results[-1].planted.items():
                _, velocities = surface.footfall(body, new, side)
                slides.append(length(velocities)[is_planted])
        masks += [unhindered(target, clip) for clip in retarget(source, avatar, Report(), by_skin=False)]
        depths.append(deepest(source, avatar, clips))
    degrees = np.concatenate([result.degrees for result in results])
    free = np.concatenate(masks)
    soles = 100 * np.abs(np.concatenate([result.sole_metres for result in results]))
    cells = [
        family,
        name,
        f"{free.mean():.0%}",
        f"{degrees[free].mean():.1f}" if free.any() else "-",
        f"{degrees.mean():.1f}",
        f"{np.concatenate(slides).mean():.3f}",
        f"{soles.mean():.2f}",
        f"{soles.max():.1f}",
        f"{max(depths):.1%}",
    ]
    return f"| {' | '.join(cells)} |"


def animal_row(source: Avatar, name: str, avatar: Avatar) -> str:
    clips = retarget(source, avatar, Report())
    giver, taker = body_of(source), body_of(avatar)
    pairs = zip(source.clips, clips, strict=True)
    slides = {old.name: surface.paw_slides(giver, old, taker, new) for old, new in pairs}
    means = [slides["Walk"].mean(), slides["Run"].mean(), np.concatenate(list(slides.values())).mean()]
    cells = [name, *(f"{mean:.3f}" for mean in means), f"{deepest(source, avatar, clips):.1%}"]
    return f"| {' | '.join(cells)} |"


def print_animals() -> None:
    source, *avatars = (
        run(open_source(corpus.FOLDER / file, Settings(), Report())) for file in (ANIMAL_CLIPS, *ANIMALS.values())
    )
    print("| Animal | Slide, walk | Slide, run | Slide, all | Under the floor |")
    print("| --- |" + " ---: |" * 4)
    for name, avatar in zip(ANIMALS, avatars, strict=True):
        print(animal_row(source, name, avatar), flush=True)
    print()


def sheet_row(avatar: Avatar, moments: list[tuple[Avatar, float]]) -> Array:
    """(H, N * W, 4) the avatar at one moment of each source's first clip."""
    from blender_scripts.photographs import photograph_all

    clips = [(retarget(source, avatar, Report(), in_place=True)[0], share) for source, share in moments]
    poses = [clip.take(np.array([int(share * (len(clip.frames) - 1))])) for clip, share in clips]
    reel = poses[0].take(np.zeros(len(poses), int))
    reel.frames[:], reel.translations[:] = np.arange(len(poses)), [pose.translations[0] for pose in poses]
    reel.rotations[:] = [pose.rotations[0] for pose in poses]
    axes = framing.looking(Body(require_humanoid(avatar)).clip_axes, 30, 8)
    view = framing.frame(outline(avatar, reel), axes, _TILE[0] / _TILE[1])
    shots = [(float(frame), view) for frame in reel.frames]
    return np.concatenate(list(run(photograph_all(avatar.with_clips(reel), shots, _TILE, 16))), axis=1)


def write_sheet(rows: list[Array], path: Path) -> None:
    pixels = np.concatenate(rows[::-1]).astype(float)
    on_white = 255 + (pixels - 255) * pixels[..., 3:] / 255
    on_white[..., 3] = 255
    path.write_bytes(pictures.encode(on_white.round().astype(np.uint8), "image/jpeg", 85))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sheet", type=Path, help="also render a contact sheet")
    arguments = parser.parse_args()
    corpus.fetch()
    print_animals()
    names = [*(name for files in FAMILIES.values() for name in files), *(f"avatars/{name}" for name in AVATARS)]
    read = {name: run(open_source(corpus.FOLDER / name, Settings(), Report())) for name in names}
    print("| Clips | Avatar | Free | Degrees, free | Degrees, all | Slide | Soles, cm | Most, cm | Under the floor |")
    print("| --- | --- |" + " ---: |" * 7)
    for name in AVATARS:
        for family, files in FAMILIES.items():
            title = Path(name).stem.removeprefix("KayKit_").split("_")[0]
            print(table_row(family, [read[file] for file in files], title, read[f"avatars/{name}"]), flush=True)
    if arguments.sheet:
        moments = [
            (read[file].with_clips(next(clip for clip in read[file].clips if name in {"", clip.name})), share)
            for file, name, share in SHEET_MOMENTS
        ]
        write_sheet([sheet_row(read[f"avatars/{name}"], moments) for name in SHEET_AVATARS], arguments.sheet)


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # Blender's module can hang while Python shuts down
