"""Put the lightest and the darkest look on templates, and print the table of colours in docs/teleport.md.

python blender_scripts/benchmark_colours.py [--sheet OUT.jpg] [MORE_TEMPLATES ...]

Each result is written to a .glb, read back and measured as an export measures it.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from avatar_addon.core.options import Settings
from avatar_addon.core.report import Change, Report
from avatar_addon.core.steps import run
from avatar_addon.create.characters.assembling import character
from avatar_addon.create.characters.recipe import CharacterRecipe
from avatar_addon.geometry.arrays import Array
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.jobs.pipeline.targets import check_target, deliver
from avatar_addon.model import pictures
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.components.characteristics import Characteristics
from avatar_addon.model.material import from_hex
from avatar_addon.teleport.look.colours import lab
from avatar_addon.teleport.look.colours.finding import colours_of
from avatar_addon.teleport.look.colours.parameters import COLOURS
from avatar_addon.teleport.look.colours.taking import take_colours
from avatar_addon.teleport.look.personalising import Fitting
from avatar_addon.teleport.look.side_by_side import portraits
from blender_scripts import corpus

TEMPLATES = (*("VALID_Asian_F_2_Casual.glb", "Sintel.glb", "Godette_VRM0.vrm", "KayKit_Knight.glb"),)
LOOKS = (  # in the order of `COLOURS`; the skins are the two ends of the generator's range
    ("#F6DCCB", "#C9A55C", "#4F7FB5", "#D89890", "#8A6C48", "#F0B8B8", "#B03030", "#D8D0B8"),
    ("#4A2E20", "#161412", "#3A2414", "#4A2624", "#14100E", "#96705F", "#E8E0C8", "#306040"),
)
GENERATED_SIDE = 1024
BACKGROUND = 120
SHEET_QUALITY = 85


def opened(path: Path) -> Avatar:
    return replace(run(open_source(path, Settings(), Report())), clips=())


def through_a_file(avatar: Avatar) -> Avatar:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "result.glb")
        avatar = replace(avatar, changes=(Change("look", 0, 0, is_intended=True),))  # as `teleport` leaves it
        run(deliver(avatar, check_target(path, [], Settings()), Settings(), Report(), discard_scene=True))
        return opened(path)


def cell(name: str, fitting: Fitting, wanted: str, measured: str | None) -> str:
    """The delta E; in brackets if the report does not call it taken."""
    if "has none" in fitting.refused.get(name, ""):
        return "-"
    colours = [from_hex(text or "") for text in (wanted, measured)]
    if colours[0] is None or colours[1] is None:
        return "lost" if name in fitting.taken else "-"
    miss = lab.delta_e(lab.from_linear(colours[0]), lab.from_linear(colours[1]))
    return f"{miss:.1f}" if name in fitting.taken else f"({miss:.1f})"


def measure(title: str, template: Avatar) -> Array:
    """Prints its row. Returns (H, W, 4) bytes: its face as it was, and with each look."""
    columns: dict[str, list[str]] = {name: [] for name in COLOURS}
    shown = [template]
    seconds = []
    for look in LOOKS:
        wanted = dict(zip(COLOURS, look, strict=True))
        fitting = Fitting.begin(template, Characteristics(appearance={"Skin": wanted}))
        start = time.process_time()
        take_colours(fitting)
        seconds.append(time.process_time() - start)
        shown.append(fitting.avatar)
        measured = colours_of(require_humanoid(through_a_file(fitting.avatar)))
        for name, text in wanted.items():
            columns[name].append(cell(name, fitting, text, measured.get(name)))
    cells = ["-" if set(column) == {"-"} else " / ".join(column) for column in columns.values()]
    print(f"| {title} | {' | '.join(cells)} | {max(seconds):.0f} |", flush=True)
    return np.vstack([portraits(require_humanoid(avatar))[0] for avatar in reversed(shown)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("more", nargs="*", type=Path)
    parser.add_argument("--sheet", type=Path)
    arguments = parser.parse_args()
    corpus.fetch()
    print(f"| Template | {' | '.join(name.removesuffix('Color') for name in COLOURS)} | Seconds |")
    print("| --- " * (len(COLOURS) + 2) + "|")
    paths = [corpus.FOLDER / "avatars" / name for name in TEMPLATES]
    faces = [measure(path.stem, opened(path)) for path in (*arguments.more, *paths)]
    faces.append(measure("Generated", character(CharacterRecipe(), {}, {}, GENERATED_SIDE)))
    if arguments.sheet:
        sheet = np.hstack(faces)
        opacity = sheet[..., 3:] / 255
        sheet[..., :3] = sheet[..., :3] * opacity + BACKGROUND * (1 - opacity)
        arguments.sheet.write_bytes(pictures.encode(sheet, pictures.JPEG, SHEET_QUALITY))


if __name__ == "__main__":
    main()
