"""A character in a moment, for while a slider is dragged: its true shape, with clothes and hair only as colours."""

from dataclasses import replace

import numpy as np

from ...model.avatar import Avatar
from ...model.material import Material, from_hex
from ...model.mesh import Skin
from . import base, hair, wardrobe
from .assembling import shape_of
from .recipe import CharacterRecipe


def sketch(recipe: CharacterRecipe) -> Avatar:
    """Its faces and materials are the same for every recipe, apart from their slots and colours."""
    shape, slots = shape_of(recipe, {}), ("skin", "hair_colour", "shoes_colour", "legs_colour", "top_colour", "eyes")
    mesh, eyes = (
        shape.mesh("Preview", "body", "helper-l-eye", "helper-r-eye"),
        base.quads_of("helper-l-eye", "helper-r-eye")[0],
    )
    on_head = shape.points[:, 2] > shape.joints["neck"][2]
    painted = np.where(on_head & (hair.scalp(shape, shape.points) > 0) & (recipe.hair != "none"), 1, 0)
    for number, slot in enumerate(("shoes", "legs", "top"), 2):
        piece = wardrobe.PIECES[slot].get(getattr(recipe, slot).partition(".")[0]) or wardrobe.BASE_LAYERS.get(slot)
        if piece:
            painted[wardrobe.covers(shape, piece) > 0] = number
    painted[eyes] = 5
    colours = (from_hex(getattr(recipe, slot)) for slot in slots)
    materials = tuple(
        Material(f"Preview {slot}", tuple(c.tolist())) for slot, c in zip(slots, colours, strict=True) if c is not None
    )
    mesh = replace(
        mesh,
        positions=mesh.positions * recipe.height / mesh.positions[mesh.corners, 2].max(),
        face_slots=np.sort(painted[mesh.corners].reshape(-1, 4))[:, 2],
        slots=tuple(range(len(slots))),
        skin=Skin.none(len(mesh.positions)),
    )
    return Avatar("Character Preview", meshes=(mesh.without_loose_vertices(),), materials=materials)
