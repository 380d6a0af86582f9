"""What the names of meshes and materials, and the bones, say of each triangle before any colour is known."""

import re
from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import TINY, Array
from ....humanoid.measuring import HEAD
from ....humanoid.roles import SIDES
from .paintwork import Paintwork

_HAIR = re.compile(r"(?<!c)hair|wig|beard|m[o]?ustache|髪", re.IGNORECASE)
_EYE = re.compile(r"eye(?!.?(lid|brow|lash|line|wear|glass|shadow|patch))|iris|瞳", re.IGNORECASE)
_IRIS = re.compile(r"iris|瞳", re.IGNORECASE)
_BROW = re.compile(r"brow(?!n)|眉", re.IGNORECASE)
_HEADGEAR = re.compile(
    r"helm|(?<![a-z])(hat|cap)(?![a-z])|(?-i:Hat|Cap)(?![a-z])|hood|crown|mask|visor|glasses|headwear", re.IGNORECASE
)
_SKIN = re.compile(r"skin(?!n)|flesh|肌", re.IGNORECASE)
_GARMENT = re.compile(r"cloth|outfit|shirt|jacket|dress|skirt|trousers|pants|jeans|shoe|boot|服", re.IGNORECASE)
_NEVER_SKIN = re.compile(r"teeth|tooth|tongue|lash|eye.?line|歯|舌", re.IGNORECASE)

# Places are shares of the head's box: depths from its front, and heights from its bottom. A direction is the least
# cosine between a triangle's normal and that way.
_BOX_PERCENTILES = [2, 98]
_FACE_FORWARDS = 0.3
_FACE_DEPTH = 0.5
_FACE_TOP = 0.65
_CROWN_BOTTOM = 0.6
_CROWN_UP_OR_BACK = 0.5


def on_both_sides(*parts: str) -> tuple[str, ...]:
    return tuple(side + part for side in SIDES for part in parts)


UPPER_TRUNK = ("spine", "chest", "upperChest")


@dataclass(frozen=True)
class Parts:
    """(T,) masks."""

    head: Array
    """Without headgear."""
    hair: Array
    eyes: Array
    irises: Array
    brows: Array
    skin: Array
    garments: Array
    """With headgear."""
    never_skin: Array
    face: Array
    """The front of the head, which must do where the head has no fit."""
    crown: Array

    @staticmethod
    def of(paintwork: Paintwork) -> "Parts | None":
        """None if nothing of the head is bare."""
        headgear = paintwork.called(_HEADGEAR)
        head = paintwork.on(*HEAD) & ~headgear
        if not head.any():
            return None
        low, high = np.percentile(paintwork.centres[head], _BOX_PERCENTILES, axis=0)
        _, depth, height = ((paintwork.centres - low) / np.maximum(high - low, TINY)).T
        _, backwards, upwards = paintwork.normals.T
        is_in_front = (-backwards > _FACE_FORWARDS) & (depth < _FACE_DEPTH) & (height < _FACE_TOP)
        is_on_top = (height > _CROWN_BOTTOM) & ((upwards > _CROWN_UP_OR_BACK) | (backwards > _CROWN_UP_OR_BACK))

        skin = paintwork.called(_SKIN)
        brows = paintwork.called(_BROW) & head & ~skin
        hair = paintwork.called(_HAIR) & ~brows
        eyes = (paintwork.on(*on_both_sides("Eye")) | paintwork.called(_EYE)) & head & ~brows & ~skin
        garments = (paintwork.called(_GARMENT) & ~skin) | headgear
        never_skin = hair | eyes | brows | paintwork.called(_NEVER_SKIN)
        return Parts(
            head=head,
            hair=hair,
            eyes=eyes,
            irises=paintwork.called(_IRIS) & eyes,
            brows=brows,
            skin=skin & ~never_skin,
            garments=garments,
            never_skin=never_skin,
            face=head & ~never_skin & is_in_front,
            crown=head & is_on_top,
        )
