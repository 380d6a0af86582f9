"""A character in a moment, for while a slider is dragged: its true shape, with clothes and hair only as colours."""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ...humanoid.template import base
from ...humanoid.template.base import Shape
from ...humanoid.template.skull import Skull
from ...model.avatar import Avatar
from ...model.material import Material, from_hex
from ...model.mesh import Skin
from .assembling import shape_of
from .clothes import wardrobe
from .recipe import CharacterRecipe

_COLOURS = ("skin", "hair_colour", "shoes_colour", "legs_colour", "top_colour", "eyes")
"""The recipe's field for each slot. A later one covers an earlier."""
_EYES = ("helper-l-eye", "helper-r-eye")


def sketch(recipe: CharacterRecipe) -> Avatar:
    """Its faces and materials are the same for every recipe, apart from their slots and colours."""
    shape = shape_of(recipe, {})
    mesh = shape.mesh("Preview", "body", *_EYES)
    corner_slots = np.sort(_vertex_slots(recipe, shape)[mesh.corners].reshape(-1, 4))
    mesh = replace(
        mesh,
        positions=mesh.positions * recipe.height / mesh.positions[mesh.corners, 2].max(),
        face_slots=corner_slots[:, -2],  # a face is covered if two of its corners are
        slots=tuple(range(len(_COLOURS))),
        skin=Skin.none(len(mesh.positions)),
    )
    materials = []
    for name in _COLOURS:
        colour = from_hex(getattr(recipe, name))
        if colour is not None:
            materials.append(Material(f"Preview {name}", tuple(colour.tolist())))
    return Avatar("Character Preview", meshes=(mesh.without_loose_vertices(),), materials=tuple(materials))


def _vertex_slots(recipe: CharacterRecipe, shape: Shape) -> Array:
    """(V,) indices into `_COLOURS`."""
    slots = np.zeros(len(shape.points), int)
    if recipe.hair != "none":
        on_head = shape.points[:, 2] > shape.joints["neck"][2]
        on_scalp = on_head & (Skull.of(shape).inside_hairline(shape.points) > 0)
        slots[on_scalp] = _COLOURS.index("hair_colour")
    for slot in wardrobe.INNERMOST_FIRST:
        name, _, _ = getattr(recipe, slot).partition(".")
        piece = wardrobe.PIECES[slot].get(name) or wardrobe.BASE_LAYERS.get(slot)
        if piece:
            slots[wardrobe.coverage(shape, piece) > 0] = _COLOURS.index(slot + "_colour")
    slots[base.quads_of(*_EYES)] = _COLOURS.index("eyes")
    return slots
