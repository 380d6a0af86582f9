"""What every component can do: follow an edit of the things that it names. `model/edits.py` makes the edits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self, TypeAlias

import numpy as np

from ...geometry.arrays import Array, length, unit

ShapeKeyName: TypeAlias = tuple[str, str]
"""The names of a mesh and of one of its keys."""
Vector: TypeAlias = tuple[float, float, float]


def vector(values: Array | Sequence[float]) -> Vector:
    return float(values[0]), float(values[1]), float(values[2])


@dataclass(frozen=True)
class BoneEdit:
    kept: Mapping[str, str]
    """The new name of each bone that is still there."""
    merged: Mapping[str, str] = field(default_factory=dict)
    """For a bone that is gone, the one that took its skin."""

    def carrier(self, bone: str) -> str:
        """The bone that now carries what this one did; empty if none does."""
        return self.kept.get(bone) or self.merged.get(bone, "")


@dataclass(frozen=True)
class MeshEdit:
    meshes: Mapping[str, str]
    """The new name of each mesh that is still there. Meshes that were joined get the same."""
    keys: Mapping[ShapeKeyName, ShapeKeyName]
    """Likewise for each shape key."""


@dataclass(frozen=True)
class MaterialEdit:
    successors: Mapping[str, tuple[str, ...]]
    """For each material that is still in use, those that now cover its faces."""


@dataclass(frozen=True)
class ClipEdit:
    kept: Mapping[str, str]
    """The new name of each clip that is still there."""
    cuts: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """For a clip of which only a part is left, by its old name: that part, in seconds from its start."""


@dataclass(frozen=True)
class Move:
    """A change of the rest pose, as (4, 4) matrices in world space."""

    whole: Array
    bones: Mapping[str, Array]
    """For what each bone carries; `whole` is part of them."""

    def point(self, bone: str, point: Vector) -> Vector:
        return vector(self._matrix(bone)[:3] @ (*point, 1.0))

    def direction(self, bone: str, direction: Vector) -> Vector:
        """With no bone, as the whole avatar turns."""
        turned = self._matrix(bone)[:3, :3] @ direction
        return vector(unit(turned) * length(np.array(direction)))

    def scale(self, bone: str) -> float:
        """The even scale that changes volumes as much."""
        volume = abs(np.linalg.det(self._matrix(bone)[:3, :3]))
        return float(np.cbrt(volume))

    def _matrix(self, bone: str) -> Array:
        return self.bones.get(bone, self.whole)


@dataclass(frozen=True)
class Component:
    """A subclass overrides the methods for what it refers to. Points are in world space at rest."""

    title: ClassVar[str] = ""
    """What a warning calls it where a format lacks it. One that only describes the avatar has none."""

    def follow_bones(self, edit: BoneEdit) -> Self:
        return self

    def follow_meshes(self, edit: MeshEdit) -> Self:
        return self

    def follow_materials(self, edit: MaterialEdit) -> Self:
        return self

    def follow_clips(self, edit: ClipEdit) -> Self:
        return self

    def follow_move(self, move: Move) -> Self:
        return self

    def merged(self, other: Self, source: str) -> Self:
        """With that of an avatar called `source`, which has been added to this one's under names of its own.

        What holds for an avatar as a whole stays as the first has it.
        """
        return self

    def needed_bones(self) -> set[str]:
        """Those that it cannot do without, though they may move no skin."""
        return set()
