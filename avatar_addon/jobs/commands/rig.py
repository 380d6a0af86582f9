"""`avaport rig`."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.errors import SettingsError
from ...core.options import Settings, options_of_stages
from ...core.report import Report
from ...core.steps import Steps
from ...create.rigging import markers as marker_files
from ...geometry.arrays import Array
from ..command import Command, flag, output, positional
from ..pipeline import registry
from ..pipeline.sources import open_source
from ..pipeline.targets import check_target, deliver
from ..steps.making.rig import Rig
from ..steps.runner import run_steps

_FROM_Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
"""Where a file's X, Y and Z point once it is read."""
_Y_UP_ENDINGS = {".glb", ".gltf", ".vrm", ".obj", ".fbx", *registry.READ[".x3d"].endings}


def _direction_of(axis: str, source: Path) -> Array:
    """(3,) in Blender's axes, from the name of one of the file's."""
    match = re.fullmatch(r"([+-]?)([xyz])", axis.strip().lower())
    if not match:
        raise SettingsError(f'"{axis}" is no axis; give X, Y or Z, with a minus sign for the other way.')
    directions = _FROM_Y_UP if source.suffix.lower() in _Y_UP_ENDINGS else np.eye(3)
    return directions["xyz".index(match[2])] * (-1 if match[1] == "-" else 1)


@dataclass(frozen=True, kw_only=True)
class RigCommand(Command):
    """Give the bare mesh of a person or a four-legged animal a skeleton and weights."""

    source: Path = positional("MESH")
    target: Path = output()
    markers: Path | None = flag("--markers", "FILE", "a TOML file of joints that overrule the guess", default=None)
    up: str | None = flag("--up", "AXIS", "which of the file's axes is up: X, Y, Z, or as in --up=-Z", default=None)

    manual = "making.md#rigging"
    options = options_of_stages("reading", "adapting", "writing") - {"bone_map"}

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        destination = check_target(self.target, [self.source], settings)
        joints = marker_files.read(self.markers) if self.markers else {}
        up = None if self.up is None else _direction_of(self.up, self.source)
        avatar = yield from open_source(self.source, settings, report)
        avatar = yield from run_steps(avatar, report, Rig(joints, up))
        yield from deliver(avatar, destination, settings, report, discard_scene=True)
