"""How the bones of a glTF stand while no clip plays, where that is not the pose in which its skin was bound."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import unit
from ..clip import Clip
from ..skeleton import Skeleton
from .component import BoneEdit, Component, Move, Vector, vector

_NOISE = 5e-5
"""A smaller change in a quaternion or a scale, or in a translation as a fraction of the avatar's size, is rounding."""
_DECIMALS = 5
"""Of quaternions and scales, which keeps the stored text short."""


@dataclass(frozen=True)
class BonePose:
    """A change from rest in the bone's own axes, as a clip holds it."""

    translation: Vector = (0.0, 0.0, 0.0)
    rotation: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    scale: Vector = (1.0, 1.0, 1.0)


@dataclass(frozen=True)
class Stance(Component):
    """The avatar rests in its bind pose, from which clips bend it rightly. A glTF gets this pose back in its nodes."""

    bones: Mapping[str, BonePose] = field(default_factory=dict)
    """Those that are not at rest, by name."""

    @staticmethod
    def of(skeleton: Skeleton, pose: Clip, size: float) -> "Stance":
        """From a clip's first frame. `size` is the avatar's."""
        bones = {}
        for bone, name in enumerate(skeleton.names):
            translation = pose.translations[0, bone]
            rotation = pose.rotations[0, bone]
            scale = pose.scales[0, bone]
            is_moved = np.abs(translation).max() > _NOISE * size
            if is_moved or np.abs([*rotation[1:], *(scale - 1)]).max() > _NOISE:
                bones[name] = BonePose(
                    translation=vector(translation * is_moved),
                    rotation=tuple(rotation.round(_DECIMALS).tolist()),
                    scale=vector(scale.round(_DECIMALS)),
                )
        return Stance(bones)

    def as_clip(self, skeleton: Skeleton) -> Clip:
        """Of one frame."""
        clip = Clip.still("", np.zeros(1), len(skeleton))
        for bone, name in enumerate(skeleton.names):
            pose = self.bones.get(name, BonePose())
            clip.translations[0, bone] = pose.translation
            clip.rotations[0, bone] = unit(np.array(pose.rotation)) if any(pose.rotation) else rotations.NO_TURN
            clip.scales[0, bone] = pose.scale
        return clip

    def follow_bones(self, edit: BoneEdit) -> Self:
        return replace(self, bones={edit.kept[name]: pose for name, pose in self.bones.items() if name in edit.kept})

    def follow_move(self, move: Move) -> Self:
        """A new rest pose takes its place."""
        if any(not np.allclose(matrix, move.whole) for matrix in move.bones.values()):
            return replace(self, bones={})
        bones = {}
        for name, pose in self.bones.items():
            bones[name] = replace(pose, translation=vector(np.array(pose.translation) * move.scale(name)))
        return replace(self, bones=bones)
