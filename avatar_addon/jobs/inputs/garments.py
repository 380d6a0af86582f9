"""Open a garment that is given as FILE or as FILE:OBJECT."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...create.dressing.parts import part_called
from ...model.avatar import Avatar
from ..pipeline import registry
from ..pipeline.sources import open_source


def file_and_part(given: Path) -> tuple[Path, str]:
    """The part is empty for a whole file. Both may have colons of their own, so the file's ending tells which it is."""
    text = str(given)
    if os.path.isfile(text) and registry.format_of(given):  # noqa: PTH113 - Path's raises on a name that is too long
        return given, ""
    for index, letter in enumerate(text):
        if letter == ":" and registry.format_of(Path(text[:index])):
            return Path(text[:index]), text[index + 1 :]
    return given, ""


def open_garment(path: Path, part: str, report: Report) -> Steps[Avatar]:
    """It is named after its file, since messages and credits speak of it and a rig's name is seldom telling."""
    garment = None
    if part and not registry.source_format(path).read:
        # A scene may hold several characters, and the object says which. A material's name, or a fault, goes on below.
        with suppress(AvaportError):
            garment = yield from open_source(path, Settings(clips=(), object=part), report)
    if not garment:
        garment = yield from open_source(path, Settings(clips=()), report)
    garment = replace(garment, name=path.name)
    return replace(part_called(garment, part), name=f"{path.name}:{part}") if part else garment
