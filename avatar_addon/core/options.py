"""One settings object for the panel, the command line and scripts."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from .errors import SettingsError

TEXTURE_MODES = ("auto", "keep", "webp", "jpeg", "none")
TOLERANCE_RANGE_MM = (0.01, 100.0)
_BYTE_UNITS = {"": 1, "b": 1, "k": 10**3, "kb": 10**3, "m": 10**6, "mb": 10**6, "kib": 2**10, "mib": 2**20}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is the command line's option of the same name; docs/command-line.md explains them."""

    tolerance: float = 1.0
    textures: str = "auto"
    object: str | None = None
    clips: tuple[str, ...] | None = None
    nla: bool = False
    bake_deformation: bool = False
    bake_materials: bool = False
    run_scripts: bool = False
    preview: bool = False
    force: bool = False

    profile: str | None = None
    triangles: int | str | None = None
    protect: str | None = None
    symmetry: bool = False
    bones: int | None = None
    pin: tuple[str, ...] = ()
    influences: int | None = None
    frames: int | str | None = None
    join: bool = False
    materials: int | None = None
    texture_size: int | None = None
    max_size: int | str | None = None
    lods: int = 1

    def __post_init__(self) -> None:
        low, high = TOLERANCE_RANGE_MM
        if not isinstance(self.tolerance, int | float) or not low <= self.tolerance <= high:
            raise SettingsError(f"The tolerance must be a number from {low:g} to {high:g} mm, not {self.tolerance!r}.")
        if self.textures not in TEXTURE_MODES:
            raise SettingsError(f'Textures must be one of {", ".join(TEXTURE_MODES)}, not "{self.textures}".')
        for name in ("bones", "influences", "materials", "texture_size", "lods"):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, int) or value < 1):
                raise SettingsError(
                    f"{name.replace('_', ' ').capitalize()} must be a whole number from 1, not {value!r}."
                )
        if self.lods > 8:
            raise SettingsError(f"At most 8 levels of detail can be written, not {self.lods}.")
        for name in (field.name for field in fields(self) if field.type is bool):
            if isinstance(getattr(self, name), str):
                raise SettingsError(f"Give {name} as True or False, not as text.")
        for name in ("clips", "pin"):
            if isinstance(getattr(self, name), str):
                raise SettingsError(f"Give {name} as a list of names, not as one string.")
        amount(self.triangles, 100, "Triangles")
        amount(self.frames, 100, "Frames")
        byte_count(self.max_size)

    @staticmethod
    def from_options(options: dict[str, Any]) -> "Settings":
        """An option that is None takes its default."""
        if unknown := options.keys() - Settings.names():
            raise SettingsError(f'There is no option "{min(unknown)}"; there are {", ".join(Settings.names())}.')
        return Settings(**{name: _plain(value) for name, value in options.items() if value is not None})

    @staticmethod
    def names() -> list[str]:
        return [field.name for field in fields(Settings)]


def _plain(value: Any) -> Any:
    """Scripts also pass paths, NumPy's numbers, and names in any kind of collection."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else value


def amount(wanted: int | str | None, whole: int, what: str = "The amount") -> int:
    """Resolve a count such as 3000, or a share such as "25%", of `whole`. None is all of it."""
    if wanted is None:
        return whole
    text = str(wanted).strip()
    if re.fullmatch(r"[0-9]{1,12}", text) and int(text) > 0:
        return min(int(text), whole)
    share = re.fullmatch(r"([0-9]*\.?[0-9]+) *%", text)
    if share and 0 < float(share[1]) <= 100:
        return min(whole, max(1, math.floor(whole * float(share[1]) / 100 + 1e-9)))
    raise SettingsError(f'{what} must be a count such as 3000 or a share such as 25%, not "{wanted}".')


def byte_count(wanted: int | str | None) -> int | None:
    if wanted is None:
        return None
    match = re.fullmatch(r"([0-9]{0,15}\.?[0-9]{1,15}) *([a-z]*)", str(wanted).strip().lower())
    if not match or match[2] not in _BYTE_UNITS or float(match[1]) * _BYTE_UNITS[match[2]] < 1:
        raise SettingsError(f'The size must be in bytes, or like 200kB or 1.5MB, not "{wanted}".')
    return int(float(match[1]) * _BYTE_UNITS[match[2]])
