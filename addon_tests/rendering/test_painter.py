"""Edges, shadows and the order of what is blended. addon_tests/player/test_same_picture.py judges the materials."""

from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import chain, mesh_of
from avatar_addon.geometry import framing
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.material import Material
from avatar_addon.model.mesh import ShapeKey
from avatar_addon.rendering.painter import Painter

SIDE = 64
FRONT = framing.View(framing.looking(np.eye(3)), np.zeros(3), 2.0)


def card(name, half_side, nearness=0.0, turn=0.0, material=0):
    """A square that faces the viewer."""
    angles = turn + np.pi / 4 + np.arange(4) * np.pi / 2
    points = np.sqrt(2) * half_side * np.column_stack([np.cos(angles), np.zeros(4), np.sin(angles)]) - (0, nearness, 0)
    return replace(mesh_of(points, [range(4)], name), slots=(material,))


def painted(meshes, materials, side=SIDE, **options):
    return Painter(Avatar("Cards", chain(), meshes, materials), 16, **options).picture(FRONT, (side, side)).astype(int)


def test_edges_are_smooth_and_cover_the_true_area_with_no_seam():
    pixels = painted((card("Card", 0.5, turn=0.3),), (Material("Red", (1, 0, 0), unlit=True),))
    alphas = pixels[..., 3]
    assert set(alphas.ravel()) == {0, 64, 128, 191, 255}
    assert alphas.sum() / 255 == pytest.approx((SIDE / 2) ** 2, abs=3)
    assert (alphas[22:42, 22:42] == 255).all()
    assert (pixels[alphas > 0, :3] == (255, 0, 0)).all()


def test_the_key_light_casts_a_soft_shadow_down_and_to_the_right():
    cards = (card("Wall", 1), card("Blind", 0.2, nearness=0.8))
    lit, shadowed = (painted(cards, (Material("Grey", (0.5,) * 3),), 200, casts_shadows=on) for on in (False, True))
    darkening = (lit - shadowed)[..., 0]
    rows, columns = np.nonzero(darkening > darkening.max() / 2)
    # The light comes from (-1, 1.2, 2), and a unit is 100 pixels.
    assert (columns.mean(), rows.mean()) == pytest.approx((100 + 40, 100 - 48), abs=2)
    assert len(rows) == pytest.approx(40**2, rel=0.15)
    assert darkening.max() > 15
    assert np.abs(np.diff(darkening, axis=1)).max() < 0.75 * darkening.max()
    assert not darkening[100:].any()


@pytest.mark.parametrize("order", [1, -1])
def test_what_is_blended_goes_from_the_back_whatever_the_meshes_order(order):
    glasses = tuple(
        Material(name, colour, alpha=0.5, alpha_mode="blend", unlit=True)
        for name, colour in (("Red", (1, 0, 0)), ("Blue", (0, 0, 1)))
    )
    cards = (card("Near", 0.5, nearness=0.1, turn=0.2), card("Far", 0.5, turn=0.2, material=1))[::order]
    middle = painted(cards, glasses)[24:40, 24:40]
    assert np.abs(middle - (170, 0, 85, 191)).max() <= 2


def test_a_shape_key_turns_the_normals_with_the_surface():
    flat = card("Card", 0.5)
    offsets = np.outer(flat.positions[:, 0], (0, 1, 0))
    keyed = replace(flat, shape_keys=(replace(ShapeKey.of("Turn", offsets), value=1.0),))
    turned = replace(mesh_of(flat.positions + offsets, [range(4)]), slots=(0,))
    before, by_key, wanted = (painted((mesh,), (Material("White"),))[32, 32, 0] for mesh in (flat, keyed, turned))
    assert abs(by_key - wanted) <= 1 < 8 < abs(before - wanted)


def test_an_avatar_with_nothing_to_draw_gives_an_empty_picture():
    assert not painted((), ()).any()
