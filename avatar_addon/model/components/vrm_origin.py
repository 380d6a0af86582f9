"""That an avatar came as a VRM."""

from dataclasses import dataclass
from typing import Literal

from .component import Component


@dataclass(frozen=True)
class VrmOrigin(Component):
    """Its maker has chosen its T-pose and its expressions, so they are left alone."""

    version: Literal[0, 1] | None = None
