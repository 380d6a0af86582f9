"""The programs that a glTF is written for. `readers.toml` says what each opens."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

QUANTISATION = "KHR_mesh_quantization"
MESHOPT = "EXT_meshopt_compression"
MESHOPT_NAMES = (MESHOPT, "KHR_meshopt_compression")
"""Both are read, and the first is written."""
DRACO = "KHR_draco_mesh_compression"
WEBP = "EXT_texture_webp"
KTX2 = "KHR_texture_basisu"


@dataclass(frozen=True)
class ReaderProfile:
    extensions: frozenset[str] = frozenset()
    influences: int | None = None
    flat_shading: bool = False
    resets_pose: bool = False

    def opens(self, extension: str) -> bool:
        return extension in self.extensions


def load(name: str, *, for_vrm: bool) -> ReaderProfile:
    with Path(__file__).with_name("readers.toml").open("rb") as file:
        table = tomllib.load(file)[name]
    of_vrm = table.pop("vrm", {})
    if for_vrm:
        table |= of_vrm
    return ReaderProfile(**table | {"extensions": frozenset(table["extensions"])})
