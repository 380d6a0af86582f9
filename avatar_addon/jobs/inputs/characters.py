"""Generate a character from a recipe, with the parts of a user's library."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ...core.errors import AvaportError, SettingsError
from ...core.report import Report
from ...core.steps import Steps, offload
from ...create.characters import assembling, library, matching, recipe
from ...create.characters.recipe import CharacterRecipe
from ...create.springs.springing import sprung
from ...humanoid.recognition.recognise import require_humanoid
from ...model import edits
from ...model.avatar import Avatar
from ..pipeline import registry
from ..pipeline.sidecars import read_sidecar

_Opener: TypeAlias = Callable[[Path], Steps[Avatar]]
_TEXTURE_SIDE = 1024
_NEAR_ENOUGH_M = 0.01
_PICTURE_ENDINGS = {".png", ".jpg", ".jpeg", ".webp"}


def read_recipe(source: Path | None, seed: int | None, report: Report) -> CharacterRecipe:
    """From a recipe's file, a sidecar, or nothing. The seed chooses what is left open."""
    if seed is not None and seed < 0:
        raise SettingsError("The seed must be 0 or more.")
    if source is None:
        return CharacterRecipe() if seed is None else recipe.from_seed(seed)
    match source.suffix.lower():
        case ".toml":
            return recipe.from_toml(source, seed)
        case ".xml":
            return recipe.from_look(read_sidecar(source), seed, report)
    raise SettingsError(f'"{source}" is no recipe or look; give a .toml file, or the .mpegv.xml file of an export.')


def make_character(chosen: CharacterRecipe, folder: Path | None, open_part: _Opener, report: Report) -> Steps[Avatar]:
    """`folder` is a library, whose files `open_part` opens."""
    parts = (yield from _library_parts(chosen, folder, open_part)) if folder else {}
    measures = yield from offload("Meeting the measures", partial(matching.measures_for, chosen, parts))
    assemble = partial(assembling.character, chosen, measures, parts, _TEXTURE_SIDE)
    avatar = yield from offload("Making the character", assemble)
    _report_lengths(avatar, chosen, report)
    if not parts and not assembling.has_hanging_parts(chosen):
        return avatar
    return (yield from offload("Adding springs", lambda _: _with_springs(avatar)))


def _with_springs(avatar: Avatar) -> Avatar:
    return sprung(avatar, require_humanoid(avatar), may_add_bones=True).avatar


def _report_lengths(avatar: Avatar, chosen: CharacterRecipe, report: Report) -> None:
    reached = matching.lengths_of(require_humanoid(avatar))
    missed = []
    for name, wanted in chosen.lengths.items():
        length = reached.get(name, 0)
        report.findings.setdefault("Lengths", {})[name] = f"{length:.3f} m, for {wanted:.3f} m"
        if abs(length - wanted) > _NEAR_ENOUGH_M:
            missed.append(name)
    if missed:
        report.warn(f"The sliders come no nearer than 1 cm to {', '.join(missed)}; the report has the figures.")


def _library_parts(chosen: CharacterRecipe, folder: Path, open_part: _Opener) -> Steps[dict[str, library.Part]]:
    if not folder.is_dir():
        raise AvaportError(f'"{folder}" is no folder; name the one that holds "hair", "top", "legs" and "shoes".')
    parts = {}
    for slot in recipe.SLOTS:
        part = yield from _library_part(folder, slot, getattr(chosen, slot), open_part)
        if part:
            parts[slot] = part
    return parts


def _library_part(folder: Path, slot: str, choice: str, open_part: _Opener) -> Steps[library.Part | None]:
    """`choice` is a file's name, and may have a variant of its texture after a dot."""
    name, _, variant = choice.partition(".")
    path = library.files_in(folder, slot, set(registry.READ)).get(name)
    if not path:
        return None
    pictures = library.files_in(folder, slot, _PICTURE_ENDINGS)
    if variant and choice not in pictures:
        raise AvaportError(f'"{path.name}" has no variant "{variant}"; put "{choice}.png" beside it.')
    texture = library.picture_at(pictures[choice]) if variant else None
    mask_file = pictures.get(f"{name}.mask")
    mask = library.picture_at(mask_file) if mask_file else None

    # Parts are made on the default character, and are fitted in the space of the base mesh.
    scale, lift = yield from offload("Measuring", lambda _: assembling.default_placement())
    as_made = yield from open_part(path)
    on_base = edits.transform(as_made, np.eye(3), 1 / scale, np.array([0, 0, -lift / scale]))
    return library.Part(on_base, texture, mask)
