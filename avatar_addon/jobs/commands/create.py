"""Generate a character from a recipe, a seed or a sidecar."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ...core.errors import AvaportError, SettingsError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...create.characters import assembling, library, matching, recipe
from ...create.characters.recipe import CharacterRecipe
from ...humanoid.recognition.recognise import require_humanoid
from ...model import edits
from ...model.avatar import Avatar
from ..pipeline import registry
from ..pipeline.sidecars import read_sidecar
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver

_TEXTURE_SIDE, _NEAR_M = 2048, 0.01
_PICTURES = {".png", ".jpg", ".jpeg", ".webp"}


def create(
    report: Report,
    settings: Settings,
    target: Path,
    source: Path | None = None,
    parts: Path | None = None,
    seed: int | None = None,
) -> Steps[None]:
    destination = check_target(target, [source] if source else [], settings)
    if seed is not None and seed < 0:
        raise SettingsError("The seed must be 0 or more.")
    if source and source.suffix.lower() not in {".toml", ".xml"}:
        raise SettingsError(f'"{source}" is no recipe or look; give a .toml file, or the .mpegv.xml file of an export.')
    if source and source.suffix.lower() == ".xml":
        chosen = recipe.from_look(read_sidecar(source), seed, report)
    else:
        chosen = (
            recipe.from_toml(source, seed) if source else CharacterRecipe() if seed is None else recipe.from_seed(seed)
        )
    avatar = yield from created(chosen, parts, lambda path: open_source(path, Settings(), report), report)
    yield from deliver(avatar, destination, settings, report, discard_scene=True)


def created(
    chosen: CharacterRecipe, folder: Path | None, read: Callable[[Path], Steps[Avatar]], report: Report
) -> Steps[Avatar]:
    """`folder` is a library, whose files `read` opens."""
    if folder and not folder.is_dir():
        raise AvaportError(f'"{folder}" is no folder; name the one that holds "hair", "top", "legs" and "shoes".')
    parts = {}
    for slot in recipe.SLOTS:
        if folder and (part := (yield from _part(folder, slot, getattr(chosen, slot), read))):
            parts[slot] = part
    measures = yield from offload("Meeting the measures", partial(matching.measures_for, chosen, parts))
    avatar = yield from offload(
        "Making the character", partial(assembling.character, chosen, measures, parts, _TEXTURE_SIDE)
    )
    reached = matching.lengths_of(require_humanoid(avatar))
    rows = {name: (reached.get(name, 0), wanted) for name, wanted in chosen.lengths.items()}
    if rows:
        report.findings["Lengths"] = {name: f"{now:.3f} m, for {wanted:.3f} m" for name, (now, wanted) in rows.items()}
    if missed := [name for name, (now, wanted) in rows.items() if abs(now - wanted) > _NEAR_M]:
        report.warn(f"The sliders come no nearer than 1 cm to {', '.join(missed)}; the report has the figures.")
    return avatar


def _part(folder: Path, slot: str, choice: str, read: Callable[[Path], Steps[Avatar]]) -> Steps[library.Part | None]:
    name, _, variant = choice.partition(".")
    if not (path := library.files_in(folder, slot, set(registry.READ)).get(name)):
        return None
    pictures = library.files_in(folder, slot, _PICTURES)
    if variant and choice not in pictures:
        raise AvaportError(f'"{path.name}" has no variant "{variant}"; put "{choice}.png" beside it.')
    texture, mask = (
        library.picture_at(pictures[n]) if n in pictures else None for n in (variant and choice, f"{name}.mask")
    )
    scale, lift = yield from offload("Measuring", lambda _: assembling.default_placement())
    avatar = edits.transform((yield from read(path)), np.eye(3), 1 / scale, np.array([0, 0, -lift / scale]))
    return library.Part(avatar, texture, mask)
