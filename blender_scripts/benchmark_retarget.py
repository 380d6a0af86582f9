"""Retarget captures and a clip library onto avatars, and print the table of docs/motion.md.

python blender_scripts/benchmark_retarget.py [--sheet OUT.jpg]
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from addon_tests.support.fidelity import compare, unhindered
from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.geometry import framing
from avatar_addon.geometry.arrays import Array
from avatar_addon.humanoid.body import Body
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model import pictures
from avatar_addon.model.avatar import Avatar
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
_TILE = (170, 220)


def table_row(family: str, sources: list[Avatar], name: str, avatar: Avatar) -> str:
    target, results, masks = require_humanoid(avatar), [], []
    for source in sources:
        humanoid, clips = require_humanoid(source), retarget(source, avatar, Report())
        results += [compare(humanoid, old, target, new) for old, new in zip(source.clips, clips, strict=True)]
        masks += [unhindered(target, clip) for clip in retarget(source, avatar, Report(), by_skin=False)]
    degrees, free = np.concatenate([result.degrees for result in results]), np.concatenate(masks)
    slides = [np.concatenate([result.extra_slide[part] for result in results]) for part in ("Foot", "Toes")]
    soles = 100 * np.abs(np.concatenate([result.sole_metres for result in results]))
    cells = [
        *(
            family,
            name,
            f"{free.mean():.0%}",
            f"{degrees[free].mean():.1f}" if free.any() else "-",
            f"{degrees.mean():.1f}",
        ),
        *(f"{slide.mean():z.3f}" if len(slide) else "-" for slide in slides),
        *(f"{soles.mean():.2f}", f"{soles.max():.1f}"),
    ]
    return f"| {' | '.join(cells)} |"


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
    names = [*(name for files in FAMILIES.values() for name in files), *(f"avatars/{name}" for name in AVATARS)]
    read = {name: run(open_source(corpus.FOLDER / name, Settings(), Report())) for name in names}
    print("| Clips | Avatar | Free | Degrees, free | Degrees, all | Ankle slide | Toe slide | Soles, cm | Most, cm |")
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
