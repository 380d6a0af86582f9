"""Bones that do not take on all of their parent's rotation and scale."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

from .component import BoneEdit, Component


@dataclass(frozen=True)
class Inherits:
    """Blender's Inherit Rotation and Inherit Scale."""

    rotation: bool = True
    scale: Literal["FULL", "FIX_SHEAR", "ALIGNED", "AVERAGE", "NONE", "NONE_LEGACY"] = "FULL"


@dataclass(frozen=True)
class Inheritance(Component):
    """It only matters for new poses. An avatar's clips are always for bones that inherit everything."""

    bones: Mapping[str, Inherits] = field(default_factory=dict)

    def follow_bones(self, edit: BoneEdit) -> Self:
        return type(self)({edit.kept[name]: inherits for name, inherits in self.bones.items() if name in edit.kept})

    def merged(self, other: Self, source: str) -> Self:
        return type(self)({**other.bones, **self.bones})
