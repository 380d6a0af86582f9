"""The hairstyles, each as a mesh of cards and its textures. Lengths are metres on a usual skull."""

from dataclasses import replace

import numpy as np

from ....geometry.arrays import Array
from ....geometry.signals import fade
from ....geometry.surface import Surface
from ....humanoid.template.base import Shape
from ....humanoid.template.skull import Skull
from ....model.mesh import Mesh, Skin
from ..painting import Textures
from ..sheets import joined
from . import strands
from .combing import Loose, Tied, fringe, loose_cards, tied_cards
from .cropping import Curls, Short, curl_cards, short_cards
from .dome import Dome

STYLES: dict[str, Short | Curls | Loose | Tied] = {
    "short": Short(top=0.075, sides=0.026, volume=0.012, rings=5, parting=0.42),
    "cropped": Short(top=0.03, sides=0.018, volume=0.006, rings=3),
    "curls": Curls(thickness=0.036),
    "bob": Loose(drop=0.135, volume=0.016, parting=0, wave=0.002, has_fringe=True),
    "shoulder-length": Loose(drop=0.21, volume=0.017, parting=0.26, wave=0.008),
    "long": Loose(drop=0.36, volume=0.015, parting=-0.1, wave=0.007),
    "ponytail": Tied(elevation=28, volume=0.011, tail=0.3),
    "bun": Tied(elevation=52, volume=0.012),
}
"""Their order decides what a seed gives."""

_TOON_CARD_STEP = 2
_TOON_WIDENING = 1.45
_TOON_FRINGES = {"short": 11, "cropped": 20, "ponytail": 6, "bun": 6}
"""Degrees above the brows. They hide the hairline, which is bare and square on a toon's large forehead."""
_TOON_FRINGE_VOLUME = 0.016
_CHEST_WEIGHT = 0.85  # of hair that lies on the body
_CHEST_WEIGHT_FADE = (0.1, 0.24)  # below the middle of the skull: where there is none, and where it is full


def hair(shape: Shape, name: str, body: Surface, most_triangles: int, *, is_toon: bool) -> Mesh:
    """In the style of that name. `body` is what it must not enter."""
    style = STYLES[name]
    dome = Dome(shape, covers_ears=isinstance(style, Loose))
    match style:
        case Short():
            parts = short_cards(style, dome)
        case Curls():
            parts = curl_cards(style, dome)
        case Loose():
            parts = loose_cards(style, dome, body)
        case Tied():
            parts = tied_cards(style, dome)
    if is_toon:
        if name in _TOON_FRINGES:
            parts.append(fringe(_TOON_FRINGE_VOLUME, dome, _TOON_FRINGES[name]))
        parts = [cards.bolder(_TOON_CARD_STEP, _TOON_WIDENING) for cards in parts]
    share = most_triangles / sum(cards.triangle_count for cards in parts)
    parts = [cards.thinned(share) for cards in parts]
    mesh = joined([cards.mesh() for cards in parts if len(cards.lines)])
    return replace(mesh, skin=_skin(shape, dome.skull, mesh.positions))


def hair_textures(name: str, colour: Array, greying: float, side: int, *, is_toon: bool) -> Textures:
    """For the style of that name, or for a beard."""
    if isinstance(STYLES.get(name), Curls):
        return strands.curl_textures(colour, side, is_toon=is_toon)
    if is_toon:
        return strands.toon_textures(colour, side)
    is_long = isinstance(STYLES.get(name), Loose | Tied)
    return strands.strand_textures(colour, greying, strands.LONG if is_long else strands.SHORT, side)


def _skin(shape: Shape, skull: Skull, points: Array) -> Skin:
    """What hangs low follows the chest more than the head."""
    none, full = (skull.middle[2] - depth * skull.size for depth in _CHEST_WEIGHT_FADE)
    on_chest = _CHEST_WEIGHT * fade(points[:, 2], none, full)
    bones = [shape.skeleton.names.index(role) for role in ("head", "upperChest")]
    return Skin.from_rows(np.tile(bones, (len(points), 1)), np.column_stack([1 - on_chest, on_chest]))
